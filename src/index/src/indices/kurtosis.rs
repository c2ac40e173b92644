//! Signed excess kurtosis, as in Wiggins's deconvolution: `mean |y|⁴ - k(k + 2)`. For several axes
//! this is Mardia's measure.

use pp_numeric::{Matrix, Result};

use crate::statistics::compute_radial_mean;
use crate::{Context, Index, Parameters, Properties};

struct Kurtosis;

pub fn build_index(_: &Parameters) -> Result<impl Index + use<>> {
    Ok(Kurtosis)
}

impl Index for Kurtosis {
    fn properties(&self) -> Properties {
        Properties::affine(usize::MAX)
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        _: Context<'_>,
    ) -> Result<f64> {
        let normal_kurtosis = (view.row_count() * (view.row_count() + 2)) as f64;
        Ok(compute_radial_mean(view, gradient, |squared_norm| {
            (squared_norm * squared_norm, 2.0 * squared_norm)
        }) - normal_kurtosis)
    }
}
