//! These checked conversions lead between NumPy's arrays and the kernels' slices and views.

use haarvest_core::image::View;
use numpy::ndarray::Dimension;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyReadonlyArray, PyReadonlyArrayDyn, PyReadwriteArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::gil::to_python;

/// Borrows an image of shape (rows, columns) or (rows, columns, 3), with any strides.
pub fn view<'a>(pixels: &'a PyReadonlyArrayDyn<u8>) -> PyResult<View<'a>> {
    let (shape, strides) = match (pixels.shape(), pixels.strides()) {
        (&[rows, columns], &[down, right]) => ([rows, columns, 1], [down, right, 0]),
        (&[rows, columns, colours], &[down, right, next]) => ([rows, columns, colours], [down, right, next]),
        _ => return Err(PyValueError::new_err("an image has two or three axes")),
    };
    // SAFETY: the shape and strides are the array's own, and it stays borrowed.
    unsafe { View::new(pixels.data(), shape, strides) }.map_err(to_python)
}

/// Returns the values in C order. `as_slice` alone would also accept Fortran order.
pub fn values<'a, T: Element, D: Dimension>(array: &'a PyReadonlyArray<T, D>) -> PyResult<&'a [T]> {
    let slice = (array.is_c_contiguous() && array.data().is_aligned()).then(|| array.as_slice().ok()).flatten();
    slice.ok_or_else(|| PyValueError::new_err("the array must be aligned and in C order"))
}

pub fn values_mut<'a, T: Element, D: Dimension>(array: &'a mut PyReadwriteArray<T, D>) -> PyResult<&'a mut [T]> {
    values(array)?;
    Ok(array.as_slice_mut()?)
}

/// Returns the values in runs of `N`, which must be the length of the last axis.
pub fn rows<'a, const N: usize, T: Element, D: Dimension>(array: &'a PyReadonlyArray<T, D>) -> PyResult<&'a [[T; N]]> {
    if array.shape().last() != Some(&N) {
        return Err(PyValueError::new_err(format!("the last axis must have length {N}, in {:?}", array.shape())));
    }
    Ok(values(array)?.as_chunks().0)
}

pub fn table<const N: usize, T: Element>(py: Python<'_>, rows: Vec<[T; N]>) -> PyResult<Bound<'_, PyArray2<T>>> {
    let count = rows.len();
    PyArray1::from_vec(py, rows.into_flattened()).reshape([count, N])
}
