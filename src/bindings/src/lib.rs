//! The Python extension module: convert, release the GIL, call, map errors.

mod allocator;
mod arrays;
mod calibration;
mod call;
mod cluster;
mod deconvolution;
mod density;
mod detector;
mod explore;
mod indices;
mod linear;
mod outliers;
mod periods;
mod preprocess;
mod regression;
mod robust;
mod smooth;
mod tomography;
mod tour;

use pyo3::prelude::*;

type RegisterSubmodule = fn(&Bound<'_, PyModule>) -> PyResult<()>;

/// One submodule for each family of methods, each with a stub in `_core/`.
#[rustfmt::skip]
const SUBMODULES: &[(&str, RegisterSubmodule)] = &[
    ("cluster", cluster::register),
    ("explore", explore::register),
    ("indices", indices::register),
    ("linear", linear::register),
    ("tomography", tomography::register),
    ("density", density::register),
    ("deconvolution", deconvolution::register),
    ("detector", detector::register),
    ("periods", periods::register),
    ("preprocess", preprocess::register),
    ("regression", regression::register),
    ("outliers", outliers::register),
    ("robust", robust::register),
    ("smooth", smooth::register),
    ("tour", tour::register),
];

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // A panic becomes a Python exception, so suppress its message. The hook affects only this
    // library.
    std::panic::set_hook(Box::new(|_| {}));
    module.setattr("__version__", env!("CARGO_PKG_VERSION"))?;
    let py = module.py();
    let sys_modules = py.import("sys")?.getattr("modules")?;
    for (name, register) in SUBMODULES {
        let path = format!("projpursuit._core.{name}");
        let submodule = PyModule::new(py, &path)?;
        register(&submodule)?;
        module.setattr(*name, &submodule)?;
        sys_modules.set_item(path, submodule)?;
    }
    Ok(())
}
