//! Scale estimators, each consistent for the standard deviation of a normal distribution.

use pp_numeric::{Matrix, Result, normal, order, simd};

use super::qn::estimate_qn;
use super::trimmed_mean;
use crate::{Context, Index, Invariance, Properties};

/// A scale estimator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// The standard deviation after trimming this fraction from each tail.
    TrimmedDeviation(f64),
    /// The median absolute deviation from the median.
    Mad,
    /// Rousseeuw and Croux's Qn: about the first quartile of the distances between pairs.
    Qn,
}

impl Scale {
    /// The decreasing bandwidths at which a search should optimize this estimator.
    pub fn bandwidth_schedule(self) -> &'static [f64] {
        if self == Self::Mad { &super::BANDWIDTH_SCHEDULE } else { &[0.0] }
    }

    /// The scale of `values`. If `gradient` is given, writes the derivative with respect to each
    /// value.
    pub fn estimate_scale(
        self,
        values: &[f64],
        bandwidth: f64,
        gradient: Option<&mut [f64]>,
    ) -> f64 {
        match self {
            Self::TrimmedDeviation(trim) => estimate_trimmed_deviation(values, trim, gradient),
            Self::Mad => estimate_mad(values, 0.5 - bandwidth, gradient),
            Self::Qn => estimate_qn(values, gradient),
        }
    }
}

impl Index for Scale {
    fn properties(&self) -> Properties {
        super::create_univariate_properties(Invariance::Location)
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        Ok(self.estimate_scale(
            view.as_slice(),
            context.bandwidth,
            gradient.map(Matrix::as_mut_slice),
        ))
    }
}

fn estimate_trimmed_deviation(values: &[f64], trim: f64, gradient: Option<&mut [f64]>) -> f64 {
    let trim_count = (trim * values.len() as f64) as usize;
    let scratch = &mut Vec::new();
    let (retained, factor) = match trim_count {
        0 => (values, 1.0),
        _ => {
            let trimmed_fraction = trim_count as f64 / values.len() as f64;
            let cutoff = normal::quantile(trimmed_fraction);
            let variance =
                1.0 + 2.0 * cutoff * normal::density(cutoff) / (1.0 - 2.0 * trimmed_fraction);
            (
                order::select_rank_range(
                    values,
                    trim_count..=values.len() - 1 - trim_count,
                    scratch,
                ),
                variance.recip(),
            )
        }
    };
    let mean = simd::sum(retained) / retained.len() as f64;
    let weight = factor / (retained.len() - 1).max(1) as f64;
    let scale =
        (weight * simd::sum_terms(retained, |value| [(value - mean) * (value - mean)])[0]).sqrt();
    if let Some(gradient) = gradient {
        let ((low, high), slope) =
            (simd::min_max(retained), if scale > 0.0 { weight / scale } else { 0.0 });
        simd::update_elements(gradient, values, |_, value| {
            if (value >= low) & (value <= high) { slope * (value - mean) } else { 0.0 }
        });
    }
    scale
}

fn estimate_mad(values: &[f64], trim: f64, mut gradient: Option<&mut [f64]>) -> f64 {
    let mut center_gradient = gradient.as_ref().map(|_| vec![0.0; values.len()]);
    // The first trimmed mean is the center and the second is the deviation.
    let mut buffers = [center_gradient.as_deref_mut(), gradient.as_deref_mut()];
    let mut gradients = buffers.iter_mut().map(Option::take);
    let (center, scale) = order::estimate_center_and_deviation(&mut values.to_vec(), |values| {
        trimmed_mean(values, trim, gradients.next().flatten())
    });
    if let (Some(gradient), Some(center_gradient)) = (gradient, center_gradient) {
        simd::update_elements(gradient, values, |weight: f64, value| {
            (order::MAD_TO_SD * weight).copysign(value - center)
        });
        simd::add_scaled(gradient, -simd::sum(gradient), &center_gradient);
    }
    order::MAD_TO_SD * scale
}

#[cfg(test)]
mod tests {
    use pp_numeric::random;

    use super::*;

    #[test]
    fn scales_are_normal_consistent_and_gradients_match_finite_differences() {
        let generator = &mut random::create_stream(0, 0);
        let values = random::sample_normal_matrix(generator, 1, 20_000).into_vec();
        // The gradient of Qn is averaged over nearby pairs, so it is tested with a smooth
        // perturbation.
        let perturbation: Vec<f64> =
            values.iter().map(|value| value.sin() + 0.3 * value * value).collect();
        for scale in
            [Scale::TrimmedDeviation(0.0), Scale::TrimmedDeviation(0.2), Scale::Mad, Scale::Qn]
        {
            assert!((scale.estimate_scale(&values, 0.0, None) - 1.0).abs() < 0.02, "{scale:?}");
            let mut gradient = vec![0.0; values.len()];
            let estimate = scale.estimate_scale(&values, 0.1, Some(&mut gradient));
            let mut perturbed = values.clone();
            simd::add_scaled(&mut perturbed, 1e-3, &perturbation);
            let slope = (scale.estimate_scale(&perturbed, 0.1, None) - estimate) / 1e-3;
            assert!((slope / simd::dot(&gradient, &perturbation) - 1.0).abs() < 0.02, "{scale:?}");
        }
    }
}
