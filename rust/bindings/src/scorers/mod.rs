//! Each method has one file, which builds its scanner and exposes the kernels that train it.

mod evolve;
mod forest;
mod haar;
mod hog;

use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    evolve::register(module)?;
    forest::register(module)?;
    haar::register(module)?;
    hog::register(module)
}
