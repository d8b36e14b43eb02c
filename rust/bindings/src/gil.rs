//! This is the one way from Python into the kernels. It releases the GIL, watches for Ctrl-C and maps errors.

use std::sync::OnceLock;

use haarvest_core::workers::Workers;
use haarvest_core::{Error, Result};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;

pub fn without_gil<T: Send>(
    py: Python,
    threads: Option<usize>,
    work: impl FnOnce(Workers) -> Result<T> + Send,
) -> PyResult<T> {
    let raised = OnceLock::new();
    let interrupted = || Python::attach(|py| py.check_signals()).map_err(|error| raised.set(error)).is_err();
    let workers = Workers::new(threads, &interrupted);
    let result = py.detach(|| work(workers));
    raised.into_inner().map_or_else(|| result.map_err(to_python), Err)
}

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Invalid(cause) => PyValueError::new_err(cause),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
    }
}
