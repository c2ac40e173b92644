//! The difference between two samples in a projection.

use pp_index::estimators::Scale;
use pp_index::{Context, Index, Properties};
use pp_numeric::{Matrix, Result, simd};
use pp_smooth::density::KernelDensity;

/// Added to each standard deviation, so that its logarithm is finite for a constant sample.
const SCALE_OFFSET: f64 = 1e-3;

/// The kind of difference that is maximized. The pooled sample has unit variance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    /// Huber's (6.1): the distance between the means.
    Location,
    /// The absolute logarithm of the ratio of the standard deviations.
    Scale,
    /// The L2 distance between kernel estimates of the densities.
    Distribution,
}

/// A [`Difference`] as an index.
pub struct DifferenceIndex {
    /// The indices of the points of each sample.
    pub samples: [Vec<usize>; 2],
    /// The kind of difference.
    pub difference: Difference,
}

impl Index for DifferenceIndex {
    fn properties(&self) -> Properties {
        Properties::affine(1)
    }

    fn list_bandwidths(&self, _: usize, _: usize) -> Vec<f64> {
        let smaller_size = self.samples[0].len().min(self.samples[1].len()) as f64;
        vec![(1.2 * smaller_size.powf(-0.2)).max(0.25)]
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        let projections = self.samples.each_ref().map(|sample| view.select_columns(sample));
        // The index's gradient is `factor` times that of the first sample's term, and `-factor`
        // times that of the second's.
        let mut term_gradients = projections.clone();
        let (value, factor) = if self.difference == Difference::Distribution {
            let output = gradient.is_some().then_some(&mut term_gradients);
            let distance = compute_density_distance(view, &projections, output, context)?;
            (distance, distance.max(1e-100).recip())
        } else {
            let compute_term = match self.difference {
                Difference::Location => compute_mean_term,
                _ => compute_log_scale_term,
            };
            let [first, second] = [0, 1]
                .map(|i| compute_term(projections[i].as_slice(), term_gradients[i].as_mut_slice()));
            ((first - second).abs(), (first - second).signum())
        };
        if let Some(gradient) = gradient {
            for ((sample, term_gradient), factor) in
                self.samples.iter().zip(&term_gradients).zip([factor, -factor])
            {
                for (&point, derivative) in sample.iter().zip(term_gradient.as_slice()) {
                    gradient[(0, point)] = factor * derivative;
                }
            }
        }
        Ok(value)
    }
}

fn compute_mean_term(values: &[f64], gradient: &mut [f64]) -> f64 {
    gradient.fill(1.0 / values.len() as f64);
    simd::sum(values) / values.len() as f64
}

fn compute_log_scale_term(values: &[f64], gradient: &mut [f64]) -> f64 {
    let scale =
        Scale::TrimmedDeviation(0.0).estimate_scale(values, 0.0, Some(gradient)) + SCALE_OFFSET;
    simd::map_in_place(gradient, |derivative| derivative / scale);
    scale.ln()
}

/// The L2 distance between the densities of the two `projections`. `gradients` receive, for each
/// sample, the gradient of the inner product of its density with the fixed difference of the two.
fn compute_density_distance(
    pooled: &Matrix,
    projections: &[Matrix; 2],
    gradients: Option<&mut [Matrix; 2]>,
    context: Context<'_>,
) -> Result<f64> {
    // The range of the pooled sample gives both estimates the same grid.
    let (min, max) = simd::min_max(pooled.as_slice());
    let estimate_density = |projection| {
        KernelDensity::new(projection, context.bandwidth, max.max(-min), context.runtime)
    };
    let densities = [estimate_density(&projections[0])?, estimate_density(&projections[1])?];
    let mut difference = densities[0].evaluate_on_grid(None);
    simd::add_scaled(&mut difference, -1.0, &densities[1].evaluate_on_grid(None));
    for (density, gradient) in densities.iter().zip(gradients.into_iter().flatten()) {
        density.write_gradient(&[(None, &difference)], gradient)?;
    }
    Ok((simd::dot(&difference, &difference) * densities[0].cell_volume()).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{assert_gradient_matches, sample_normal_points};

    #[test]
    fn gradients_match_finite_differences() {
        for difference in [Difference::Location, Difference::Scale, Difference::Distribution] {
            let samples = [(0..12).collect(), (12..30).collect()];
            let index = DifferenceIndex { samples, difference };
            assert_gradient_matches(&index, &sample_normal_points(1, 30), 0.5);
        }
    }
}
