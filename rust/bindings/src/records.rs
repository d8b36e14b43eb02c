//! Records cross the boundary as NumPy's structured arrays, so that both sides use their fields by name.

/// A field is a number, or an array of numbers, for which every bit pattern is valid.
pub trait Field {
    const FORMAT: &str;

    fn shape() -> Vec<usize> {
        Vec::new()
    }
}

impl Field for f32 {
    const FORMAT: &str = "f4";
}

impl Field for u32 {
    const FORMAT: &str = "u4";
}

impl Field for f64 {
    const FORMAT: &str = "f8";
}

impl<T: Field, const N: usize> Field for [T; N] {
    const FORMAT: &str = T::FORMAT;

    fn shape() -> Vec<usize> {
        [vec![N], T::shape()].concat()
    }
}

/// Defines a struct, and the structured dtype that has the same fields.
macro_rules! record {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident { $($field:ident: $kind:ty),* $(,)? }) => {
        $(#[$meta])*
        #[repr(C)]
        #[derive(Clone, Copy, Default)]
        $visibility struct $name { $($visibility $field: $kind),* }

        // SAFETY: the fields are plain numbers, and NumPy lays out an aligned dtype as C does a struct.
        unsafe impl numpy::Element for $name {
            const IS_COPY: bool = true;

            fn get_dtype(py: Python<'_>) -> Bound<'_, numpy::PyArrayDescr> {
                use $crate::records::Field;
                static DTYPE: pyo3::sync::PyOnceLock<Py<numpy::PyArrayDescr>> = pyo3::sync::PyOnceLock::new();
                let define = || -> PyResult<_> {
                    let shape = |sides: Vec<usize>| pyo3::types::PyTuple::new(py, sides);
                    let fields = vec![$((stringify!($field), <$kind>::FORMAT, shape(<$kind>::shape())?)),*];
                    Ok(py.import("numpy")?.call_method1("dtype", (fields, true))?.cast_into()?.unbind())
                };
                DTYPE.get_or_try_init(py, define).expect("NumPy accepts the fields").bind(py).clone()
            }

            fn clone_ref(&self, _: Python<'_>) -> Self {
                *self
            }
        }
    };
}
pub(crate) use record;
