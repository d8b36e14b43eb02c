use haarvest_core::image::{self, Affine, Border, Canvas};
use haarvest_core::workers::Workers;
use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyArray3, PyArrayDyn, PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;

use crate::arrays::{values, values_mut, view};
use crate::gil::{to_python, without_gil};
use crate::records::record;

/// Owns an image's pixels, ready to be scanned or cut from many times.
#[pyclass(frozen)]
pub struct Pyramid(pub image::Pyramid<'static>);

#[pymethods]
impl Pyramid {
    #[new]
    fn new(py: Python, pixels: PyReadonlyArrayDyn<u8>, with_colour: bool) -> PyResult<Self> {
        let view = view(&pixels)?;
        without_gil(py, Some(1), |workers| Ok(Self(image::Pyramid::new(view, with_colour, workers)?.into_owned())))
    }

    fn oriented(&self, py: Python, swap: bool, mirror_x: bool, mirror_y: bool) -> PyResult<Self> {
        without_gil(py, Some(1), |_| self.0.oriented([swap, mirror_x, mirror_y]).map(Self))
    }

    fn without_colour(&self) -> PyResult<Self> {
        self.0.without_colour().map(Self).map_err(to_python)
    }

    /// Returns the grey image at its own size, for the cascade engine, which makes its own levels.
    fn grey<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<u8>>> {
        let plane = self.0.grey.whole();
        let rows: Vec<_> = (0..plane.height()).map(|y| plane.row(y)).collect();
        PyArray1::from_vec(py, rows.concat()).reshape([plane.height(), plane.width()])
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

pub fn borrow_all<'a>(images: &'a [Bound<Pyramid>]) -> Vec<&'a image::Pyramid<'static>> {
    images.iter().map(|image| &image.get().0).collect()
}

record! {
    /// The fields are the core's. `border` is 0 to repeat the edge, 1 to mirror it, and 2 to show `background`.
    pub struct Augmentation {
        image: u32,
        map: [[f32; 3]; 2],
        visible: [f32; 4],
        border: u32,
        background: u32,
        background_corner: [f32; 2],
        gamma: f32,
        gain: f32,
        offset: f32,
        illumination: [f32; 2],
        blur: f32,
        noise: f32,
        saturation: f32,
        colour_cast: [f32; 2],
    }
}

pub fn augmentations(fields: &PyReadonlyArray1<Augmentation>, images: usize) -> PyResult<Vec<image::Augmentation>> {
    let checked = |one: &Augmentation| {
        let Augmentation { gamma, gain, offset, illumination, blur, noise, saturation, colour_cast, .. } = *one;
        let border = match one.border {
            0 => Border::Repeated,
            1 => Border::Mirrored,
            _ => Border::Background(one.background as usize, one.background_corner.map(f64::from)),
        };
        let map = Affine(std::array::from_fn(|term| one.map.as_flattened()[term].into()));
        let (image, visible) = (one.image as usize, one.visible.map(f64::from));
        image::Augmentation {
            image,
            map,
            visible,
            border,
            gamma,
            gain,
            offset,
            illumination,
            blur,
            noise,
            saturation,
            colour_cast,
        }
        .checked(images)
    };
    values(fields)?.iter().map(checked).collect::<Result<_, _>>().map_err(to_python)
}

/// Returns this many augmentations that change nothing.
#[pyfunction]
fn new_augmentations(py: Python<'_>, count: usize) -> Bound<'_, PyArray1<Augmentation>> {
    let (map, visible) = ([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]], [0.0, 0.0, 1e8, 1e8]);
    let unchanged = Augmentation { map, visible, gamma: 1.0, gain: 1.0, saturation: 1.0, ..Default::default() };
    PyArray1::from_vec(py, vec![unchanged; count])
}

/// Returns each augmentation as a grey patch.
#[pyfunction]
fn render_patches<'py>(
    py: Python<'py>,
    images: Vec<Bound<Pyramid>>,
    fields: PyReadonlyArray1<Augmentation>,
    width: std::num::NonZeroU16,
    height: std::num::NonZeroU16,
) -> PyResult<Bound<'py, PyArray3<u8>>> {
    let (images, augmentations) = (borrow_all(&images), augmentations(&fields, images.len())?);
    let (width, height) = (usize::from(width.get()), usize::from(height.get()));
    let patches = PyArray3::zeros(py, [augmentations.len(), height, width], false);
    let mut writable = patches.readwrite();
    let out = values_mut(&mut writable)?;
    without_gil(py, Some(1), |_: Workers| {
        let mut canvas = Canvas::new(width, height);
        for (augmentation, out) in augmentations.iter().zip(out.chunks_mut(width * height)) {
            out.copy_from_slice(canvas.grey(&images, augmentation));
        }
        Ok(())
    })?;
    Ok(patches)
}

/// Returns the image sampled along an affine map, with its border repeated.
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
    module.add_function(wrap_pyfunction!(new_augmentations, module)?)?;
    module.add_function(wrap_pyfunction!(render_patches, module)?)?;
    module.add_function(wrap_pyfunction!(warp, module)?)
}
