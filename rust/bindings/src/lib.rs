//! `haarvest._core` checks and converts arrays around the kernels, and has no logic of its own.

mod arrays;
mod gil;
mod image;
mod opencv;
mod postprocess;
mod records;
mod refine;
mod scan;
mod scorers;

use haarvest_core::Backend;
use haarvest_core::workers::Workers;
use pyo3::prelude::*;

/// Returns the SIMD back ends that this CPU runs, fastest first.
#[pyfunction]
fn backends() -> Vec<&'static str> {
    Backend::available().map(Backend::name).collect()
}

#[pyfunction]
fn backend() -> &'static str {
    Backend::current().name()
}

#[pyfunction]
fn set_backend(name: &str) -> PyResult<()> {
    Backend::force(name).map_err(gil::to_python)
}

/// Returns the cores that the process may use, within its affinity and its container's quota.
#[pyfunction]
fn cores() -> usize {
    Workers::new(None, &|| false).threads()
}

#[pymodule(gil_used = true)]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(backends, module)?)?;
    module.add_function(wrap_pyfunction!(backend, module)?)?;
    module.add_function(wrap_pyfunction!(set_backend, module)?)?;
    module.add_function(wrap_pyfunction!(cores, module)?)?;
    postprocess::register(module)?;
    image::register(module)?;
    opencv::register(module)?;
    refine::register(module)?;
    scan::register(module)?;
    scorers::register(module)
}
