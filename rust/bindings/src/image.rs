use haarvest_core::image::{self, Affine, Augmentation, Canvas};
use haarvest_core::workers::Workers;
use numpy::prelude::*;
use numpy::{PyArray3, PyArrayDyn, PyReadonlyArray2, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::arrays::{rows, values_mut, view};
use crate::gil::{to_python, without_gil};

/// An image that is ready to be scanned or cut from many times. It owns its pixels.
#[pyclass(frozen)]
pub struct Pyramid(pub image::Pyramid<'static>);

#[pymethods]
impl Pyramid {
    #[new]
    fn new(py: Python, pixels: PyReadonlyArrayDyn<u8>, with_colour: bool) -> PyResult<Self> {
        let view = view(&pixels)?;
        without_gil(py, Some(1), |workers| Ok(Self(image::Pyramid::new(view, with_colour, workers)?.into_owned())))
    }

    fn turned(&self, py: Python, swap: bool, mirror_x: bool, mirror_y: bool) -> PyResult<Self> {
        without_gil(py, Some(1), |_| self.0.oriented([swap, mirror_x, mirror_y]).map(Self))
    }

    fn greyed(&self) -> PyResult<Self> {
        self.0.without_colour().map(Self).map_err(to_python)
    }

    #[getter]
    fn width(&self) -> usize {
        self.0.width()
    }

    #[getter]
    fn height(&self) -> usize {
        self.0.height()
    }
}

pub fn borrow_all<'a>(pictures: &'a [Bound<Pyramid>]) -> Vec<&'a image::Pyramid<'static>> {
    pictures.iter().map(|picture| &picture.get().0).collect()
}

pub fn augmentations(fields: &PyReadonlyArray2<f32>, pictures: usize) -> PyResult<Vec<Augmentation>> {
    rows(fields)?.iter().map(|&fields| Augmentation::new(fields, pictures).map_err(to_python)).collect()
}

/// Returns each augmentation as a grey patch.
#[pyfunction]
fn draw<'py>(
    py: Python<'py>,
    pictures: Vec<Bound<Pyramid>>,
    fields: PyReadonlyArray2<f32>,
    width: std::num::NonZeroU16,
    height: std::num::NonZeroU16,
) -> PyResult<Bound<'py, PyArray3<u8>>> {
    let (pictures, augmentations) = (borrow_all(&pictures), augmentations(&fields, pictures.len())?);
    let (width, height) = (usize::from(width.get()), usize::from(height.get()));
    let patches = PyArray3::zeros(py, [augmentations.len(), height, width], false);
    let mut writable = patches.readwrite();
    let out = values_mut(&mut writable)?;
    without_gil(py, Some(1), |_: Workers| {
        let mut canvas = Canvas::new(width, height);
        for (augmentation, out) in augmentations.iter().zip(out.chunks_mut(width * height)) {
            out.copy_from_slice(canvas.grey(&pictures, augmentation));
        }
        Ok(())
    })?;
    Ok(patches)
}

/// The image sampled along an affine map, with its border repeated.
#[pyfunction]
fn warp<'py>(
    py: Python<'py>,
    pixels: PyReadonlyArrayDyn<u8>,
    to_source: [f64; 6],
    width: usize,
    height: usize,
    threads: usize,
) -> PyResult<Bound<'py, PyArrayDyn<u8>>> {
    let view = view(&pixels)?;
    let shape = if view.is_colour() { vec![3, height, width] } else { vec![height, width] };
    // The array is allocated by NumPy, which raises MemoryError where Rust would abort.
    let planes = py.import("numpy")?.call_method1("empty", (shape, "uint8"))?.cast_into::<PyArrayDyn<u8>>()?;
    let mut writable = planes.readwrite();
    let out = values_mut(&mut writable)?;
    without_gil(py, Some(threads), |workers| image::warp(view, Affine(to_source), width, out, workers))?;
    drop(writable);
    if view.is_colour() { planes.permute(Some([1, 2, 0].as_slice())) } else { Ok(planes) }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Pyramid>()?;
    module.add_function(wrap_pyfunction!(draw, module)?)?;
    module.add_function(wrap_pyfunction!(warp, module)?)
}
