//! The distribution of a distance, from which the cutoff of any level is computed.

use numpy::IntoPyArray;
use pp_robust::calibration::{Calibration, NormalTheory, TailQuantiles};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{Vector, copy_vector};

/// A [`Calibration`], which Python holds as a dictionary.
#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
pub struct CalibrationState<'py> {
    distribution: String,
    parameters: Vector<'py>,
}

impl<'py> CalibrationState<'py> {
    pub fn new(py: Python<'py>, calibration: Calibration) -> Self {
        let (distribution, parameters) = match calibration {
            Calibration::Normal(NormalTheory::Hotelling { rank, row_count }) => {
                ("hotelling", vec![rank as f64, row_count as f64])
            }
            Calibration::Normal(NormalTheory::WilsonHilferty { center, scale }) => {
                ("wilson_hilferty", vec![center, scale])
            }
            Calibration::Empirical(TailQuantiles(quantiles)) => ("empirical", quantiles),
        };
        Self { distribution: distribution.to_owned(), parameters: parameters.into_pyarray(py) }
    }
}

/// The distance that a new clean row exceeds with probability `level`.
#[pyfunction]
pub fn compute_cutoff(calibration: CalibrationState<'_>, level: f64) -> PyResult<f64> {
    let parameters = copy_vector(&calibration.parameters);
    let is_valid = parameters.iter().all(|value| (0.0..f64::INFINITY).contains(value));
    let calibration = match (calibration.distribution.as_str(), &parameters[..]) {
        ("hotelling", &[rank, row_count]) if is_valid && (1.0..1e6).contains(&rank) => {
            let (rank, row_count) = (rank as usize, row_count as usize);
            Calibration::Normal(NormalTheory::Hotelling { rank, row_count })
        }
        ("wilson_hilferty", &[center, scale]) if is_valid => {
            Calibration::Normal(NormalTheory::WilsonHilferty { center, scale })
        }
        ("empirical", [_, ..]) if is_valid => Calibration::Empirical(TailQuantiles(parameters)),
        (distribution, _) => {
            return Err(PyValueError::new_err(format!(
                "invalid calibration: distribution {distribution:?} with parameters {parameters:?}"
            )));
        }
    };
    Ok(calibration.compute_cutoff(level))
}
