//! The entry point of every call into Rust: it releases the GIL, supports cancellation and converts
//! panics to exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pp_numeric::{Error, Observer, Runtime};
use pyo3::exceptions::{PyArithmeticError, PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::allocator::reuse_pages_during;

/// The attributes of `projpursuit._runtime.Run`.
#[derive(FromPyObject)]
pub struct Run {
    n_threads: Option<usize>,
    report: Py<PyAny>,
}

impl Run {
    /// Runs `job` with the GIL released.
    pub fn run_job<T: Send>(
        self,
        py: Python<'_>,
        job: impl FnOnce(&Runtime) -> pp_numeric::Result<T> + Send,
    ) -> PyResult<T> {
        let report = self.report;
        let observer: Observer = Box::new(move |fraction| {
            call_python(|py| {
                py.check_signals()?;
                report.call1(py, (fraction,)).map(drop)
            })
        });
        let runtime = Runtime::new(self.n_threads, Some(observer)).map_err(to_python_error)?;
        let outcome =
            py.detach(|| reuse_pages_during(|| catch_unwind(AssertUnwindSafe(|| job(&runtime)))));
        match outcome {
            Ok(result) => result.map_err(to_python_error),
            Err(panic) => {
                let message = (panic.downcast_ref::<String>().map(String::as_str))
                    .or_else(|| panic.downcast_ref::<&str>().copied())
                    .unwrap_or("no message");
                Err(PyRuntimeError::new_err(format!(
                    "internal error in projpursuit, please report it: {message}"
                )))
            }
        }
    }
}

/// Calls Python from a job. An exception ends the job and is re-raised unchanged.
pub fn call_python<T>(callback: impl FnOnce(Python<'_>) -> PyResult<T>) -> pp_numeric::Result<T> {
    Python::attach(callback).map_err(|error| Error::External(Box::new(error)))
}

/// Converts an error to a Python exception.
pub fn to_python_error(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        Error::Numerical(_) => PyArithmeticError::new_err(error.to_string()),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::External(cause) => match cause.downcast::<PyErr>() {
            Ok(exception) => *exception,
            Err(other) => PyRuntimeError::new_err(other.to_string()),
        },
    }
}

/// Returns the value of the option called `name`. Python validates option names first.
pub fn parse_option<T>(
    name: &str,
    options: impl IntoIterator<Item = (&'static str, T)>,
) -> PyResult<T> {
    (options.into_iter().find(|option| option.0 == name))
        .map(|option| option.1)
        .ok_or_else(|| PyValueError::new_err(format!("unknown option {name:?}")))
}
