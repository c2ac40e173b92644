//! Hyvärinen's approximation to negentropy, FastICA's default: `(mean ln cosh y - E ln cosh ν)²`
//! for standard normal `ν`. It has only a one-dimensional form.

use std::f64::consts::LN_2;

use pp_numeric::{Matrix, Result, simd};

use crate::{Context, Index, Parameters, Properties};

/// `E ln cosh ν`.
const NORMAL_MEAN: f64 = 0.374_567_207_491_438;

struct LogCosh;

pub fn build_index(_: &Parameters) -> Result<impl Index + use<>> {
    Ok(LogCosh)
}

impl Index for LogCosh {
    fn properties(&self) -> Properties {
        Properties::affine(1)
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        _: Context<'_>,
    ) -> Result<f64> {
        let (projection, point_count) = (view.as_slice(), view.column_count() as f64);
        let [total] = simd::sum_terms(
            projection,
            #[inline(always)]
            |y| [y.abs() + simd::ln(1.0 + simd::exp(-2.0 * y.abs()))],
        );
        let excess = total / point_count - LN_2 - NORMAL_MEAN;
        if let Some(gradient) = gradient {
            let factor = 2.0 * excess / point_count;
            simd::update_elements(
                gradient.as_mut_slice(),
                projection,
                #[inline(always)]
                |_, y| factor * (1.0 - 2.0 / (1.0 + simd::exp(2.0 * y))),
            );
        }
        Ok(excess * excess)
    }
}
