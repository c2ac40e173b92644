//! The holes index of Cook, Buja and Cabrera (1993), large when the center is empty:
//! `(1 - mean exp(-|y|²/2)) / (1 - exp(-k/2))`. A spherical shell scores 1.

use pp_numeric::{Matrix, Result, simd};

use crate::statistics::compute_radial_mean;
use crate::{Context, Index, Parameters, Properties};

pub(super) struct Holes;

pub fn build_index(_: &Parameters) -> Result<impl Index + use<>> {
    Ok(Holes)
}

impl Index for Holes {
    fn properties(&self) -> Properties {
        Properties::affine(usize::MAX)
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        _: Context<'_>,
    ) -> Result<f64> {
        let factor = 1.0 / (1.0 - (-0.5 * view.row_count() as f64).exp());
        Ok(compute_radial_mean(
            view,
            gradient,
            #[inline(always)]
            |squared_norm| {
                let kernel = factor * simd::exp(-0.5 * squared_norm);
                (factor - kernel, 0.5 * kernel)
            },
        ))
    }
}
