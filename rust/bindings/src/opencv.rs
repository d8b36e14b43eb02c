use haarvest_core::opencv::{self, Group, Model, Search};
use numpy::{Element, PyArray1, PyArray2, PyReadonlyArray2, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{rows, table, values, view};
use crate::gil::without_gil;

/// Boxes (x, y, width, height), the windows in each, and their highest sums in the last stage.
type Found<'py> = (Bound<'py, PyArray2<i32>>, Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<f64>>);

const DETECTION_EPS: f64 = 0.2;

#[pyclass(frozen, module = "haarvest._core")]
struct Cascade(opencv::Cascade);

#[pymethods]
impl Cascade {
    /// Builds a cascade from arrays that are named after the fields of `Model`.
    #[new]
    fn new(arrays: &Bound<PyDict>) -> PyResult<Self> {
        let &[window] = &listed_rows(arrays, "window")?[..] else {
            return Err(PyValueError::new_err("the window must be one width and height"));
        };
        let model = Model {
            window,
            stage_sizes: listed(arrays, "stage_sizes")?,
            stage_thresholds: listed(arrays, "stage_thresholds")?,
            tree_sizes: listed(arrays, "tree_sizes")?,
            nodes: listed_rows(arrays, "nodes")?,
            leaves: listed(arrays, "leaves")?,
            thresholds: listed(arrays, "thresholds")?,
            subsets: listed_rows(arrays, "subsets")?,
            rects: listed_rows(arrays, "rects")?,
            weights: listed_rows(arrays, "weights")?,
            tilted: listed::<u8>(arrays, "tilted")?.into_iter().map(|flag| flag != 0).collect(),
        };
        without_gil(arrays.py(), Some(1), |_| opencv::Cascade::new(model)).map(Self)
    }

    #[staticmethod]
    fn from_xml(py: Python, content: &[u8]) -> PyResult<Self> {
        without_gil(py, Some(1), |_| opencv::Cascade::new(Model::from_xml(content)?)).map(Self)
    }

    fn arrays<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (model, arrays) = (self.0.model().clone(), PyDict::new(py));
        arrays.set_item("window", PyArray1::from_slice(py, &model.window))?;
        arrays.set_item("stage_sizes", PyArray1::from_vec(py, model.stage_sizes))?;
        arrays.set_item("stage_thresholds", PyArray1::from_vec(py, model.stage_thresholds))?;
        arrays.set_item("tree_sizes", PyArray1::from_vec(py, model.tree_sizes))?;
        arrays.set_item("nodes", table(py, model.nodes)?)?;
        arrays.set_item("leaves", PyArray1::from_vec(py, model.leaves))?;
        arrays.set_item("thresholds", PyArray1::from_vec(py, model.thresholds))?;
        arrays.set_item("subsets", table(py, model.subsets)?)?;
        arrays.set_item("rects", table(py, model.rects)?)?;
        arrays.set_item("weights", table(py, model.weights)?)?;
        arrays.set_item("tilted", PyArray1::from_iter(py, model.tilted.into_iter().map(u8::from)))?;
        Ok(arrays)
    }

    #[getter]
    fn window(&self) -> (i32, i32) {
        self.0.model().window.into()
    }

    #[getter]
    fn stages(&self) -> usize {
        self.0.model().stage_sizes.len()
    }

    /// Groups of more than `neighbours` windows in a grey or RGB image; with `None`, the windows themselves.
    #[expect(clippy::too_many_arguments)]
    fn detect<'py>(
        &self,
        py: Python<'py>,
        pixels: PyReadonlyArrayDyn<u8>,
        scale_factor: f64,
        neighbours: Option<i32>,
        min_size: [i32; 2],
        max_size: [i32; 2],
        weigh: bool,
        threads: usize,
    ) -> PyResult<Found<'py>> {
        let (view, search) = (view(&pixels)?, Search { scale_factor, min_size, max_size, weigh });
        let boxes = without_gil(py, Some(threads), |workers| {
            let mut boxes = self.0.scan(&view.grey(opencv::grey, workers)?, search, workers)?;
            if let Some(neighbours) = neighbours {
                boxes = opencv::group(&boxes, neighbours, DETECTION_EPS);
            }
            opencv::clip(&mut boxes, [view.width() as i32, view.height() as i32]);
            Ok(boxes)
        })?;
        found(py, &boxes)
    }
}

#[pyfunction]
fn group_rectangles<'py>(
    py: Python<'py>,
    rects: PyReadonlyArray2<i32>,
    threshold: i32,
    eps: f64,
) -> PyResult<Found<'py>> {
    let boxes: Vec<_> = rows(&rects)?.iter().map(|&rect| Group { rect, count: 1, weight: 0.0 }).collect();
    found(py, &without_gil(py, Some(1), |_| Ok(opencv::group(&boxes, threshold, eps)))?)
}

fn found<'py>(py: Python<'py>, boxes: &[Group]) -> PyResult<Found<'py>> {
    Ok((
        table(py, boxes.iter().map(|group| group.rect).collect())?,
        PyArray1::from_iter(py, boxes.iter().map(|group| group.count)),
        PyArray1::from_iter(py, boxes.iter().map(|group| group.weight)),
    ))
}

fn array<'py, T: Element>(arrays: &Bound<'py, PyDict>, name: &str) -> PyResult<PyReadonlyArrayDyn<'py, T>> {
    let wrong = |_| PyValueError::new_err(format!("{name} must be an array of {}", std::any::type_name::<T>()));
    arrays.as_any().get_item(name)?.extract().map_err(wrong)
}

fn listed<T: Element + Copy>(arrays: &Bound<PyDict>, name: &str) -> PyResult<Vec<T>> {
    let list = array(arrays, name)?;
    if list.ndim() != 1 {
        return Err(PyValueError::new_err(format!("{name} must have one axis, not {}", list.ndim())));
    }
    Ok(values(&list)?.to_vec())
}

fn listed_rows<const N: usize, T: Element + Copy>(arrays: &Bound<PyDict>, name: &str) -> PyResult<Vec<[T; N]>> {
    Ok(rows(&array(arrays, name)?)?.to_vec())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Cascade>()?;
    module.add_function(wrap_pyfunction!(group_rectangles, module)?)
}
