//! The multimodality of a one-dimensional projection, and the best threshold for cutting it.
//!
//! The measure is the relative entropy `∫ f ln(f / g)` of a kernel estimate `f` from the nearest
//! unimodal density `g`. Multiplied by the point count, it is a log likelihood ratio. Skewness and
//! heavy tails do not contribute to it.

use std::f64::consts::{E, TAU};

use pp_index::{Context, Index, Properties};
use pp_numeric::{Matrix, Result, Runtime, simd};
use pp_smooth::density::KernelDensity;

use super::unimodal::fit_unimodal;
use crate::moments::compute_mean_and_variance;

struct ValleyOptions {
    /// The bandwidth schedule in standard deviations. The first is always used.
    bandwidths: [f64; 4],
    /// A narrower bandwidth needs this value of `point_count * bandwidth`, or it resolves noise.
    min_points_per_bandwidth: f64,
    /// The density is offset by this many points under a kernel, so that outliers are not modes.
    offset_point_count: f64,
    /// The measure is 0 for every unimodal projection. Adding this multiple of the negentropy gives
    /// the optimizer a gradient there.
    negentropy_weight: f64,
    /// On a uniform density, noise adds about `noise_bias / bandwidth` nats to the summed index.
    noise_bias: f64,
    /// Noise adds `1 / (4 √π)` nats to the evidence for each well-populated bin.
    noise_bias_per_bin: f64,
    /// The multiple-testing penalty in nats, for each unit of log bandwidth below the widest.
    bandwidth_penalty: f64,
    /// The threshold is the centroid of this lowest fraction of a valley's depth, which has less
    /// variance than the location of the minimum.
    centroid_depth_fraction: f64,
}

const OPTIONS: ValleyOptions = ValleyOptions {
    bandwidths: [0.24, 0.12, 0.06, 0.03],
    min_points_per_bandwidth: 12.0,
    offset_point_count: 2.0,
    negentropy_weight: 0.2,
    noise_bias: 0.7,
    noise_bias_per_bin: 0.141,
    bandwidth_penalty: 1.5,
    centroid_depth_fraction: 0.2,
};

/// The projection index that the split search maximizes.
pub struct ValleyIndex;

impl Index for ValleyIndex {
    fn properties(&self) -> Properties {
        Properties::affine(1)
    }

    fn list_bandwidths(&self, point_count: usize, _: usize) -> Vec<f64> {
        let [widest, narrower @ ..] = OPTIONS.bandwidths;
        let is_supported =
            |bandwidth: &f64| point_count as f64 * bandwidth >= OPTIONS.min_points_per_bandwidth;
        std::iter::once(widest).chain(narrower.into_iter().filter(is_supported)).collect()
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        let Context { bandwidth, runtime } = context;
        let grid = GridDensity::new(view, bandwidth, runtime)?;
        let mut derivatives = grid.compute_log_ratios(&fit_unimodal(&grid.densities));
        let relative_entropy = bandwidth * simd::dot(&grid.densities, &derivatives);
        let mut log_densities = grid.densities.clone();
        simd::map_in_place(&mut log_densities, |density| {
            simd::ln(density - grid.offset + 1e-30).max(-70.0)
        });
        let [log_density_sum] =
            simd::sum_pair_terms(&grid.densities, &log_densities, |density, log_density| {
                [(density - grid.offset) * log_density]
            });
        let normal_entropy = 0.5 * (TAU * E * (1.0 + bandwidth * bandwidth)).ln();
        let negentropy = bandwidth * log_density_sum + normal_entropy;
        if let Some(gradient) = gradient {
            simd::add_scaled(&mut derivatives, OPTIONS.negentropy_weight, &log_densities);
            grid.estimate.write_gradient(&[(None, &derivatives)], gradient)?;
        }
        let noise_bias = OPTIONS.noise_bias / (bandwidth * grid.point_count);
        Ok(relative_entropy + OPTIONS.negentropy_weight * negentropy - noise_bias)
    }
}

/// A threshold on a projection.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    /// The threshold, in the units of the projection.
    pub threshold: f64,
    /// The log likelihood ratio of the valley, minus the bandwidth penalty.
    pub evidence: f64,
    /// The density in the valley, for the projection scaled to unit variance.
    pub density: f64,
}

/// Returns the cut with the most evidence over `bandwidths` that has at least `min_side_size`
/// points on each side. If there is none, the cut is at the mean, with evidence -∞ and density 1.
pub fn find_best_cut(
    scores: &[f64],
    bandwidths: &[f64],
    min_side_size: usize,
    runtime: &Runtime,
) -> Result<Cut> {
    let point_count = scores.len() as f64;
    let (mean, variance) = compute_mean_and_variance(scores);
    let deviation = variance.sqrt();
    let mut best = Cut { threshold: mean, evidence: f64::NEG_INFINITY, density: 1.0 };
    let standardized =
        Matrix::from_fn(1, scores.len(), |_, point| (scores[point] - mean) / deviation);
    for &bandwidth in bandwidths.iter().filter(|_| deviation > 0.0) {
        let grid = GridDensity::new(&standardized, bandwidth, runtime)?;
        if let Some(cut) = grid.find_deepest_valley((min_side_size as f64 - 0.5) / point_count) {
            let penalty = OPTIONS.bandwidth_penalty * (bandwidths[0] / bandwidth).ln();
            let evidence = point_count * cut.evidence - penalty;
            if evidence > best.evidence {
                best = Cut { threshold: mean + deviation * cut.threshold, evidence, ..cut };
            }
        }
    }
    Ok(best)
}

/// The kernel density of a standardized projection on a grid, plus a constant offset.
struct GridDensity<'a> {
    estimate: KernelDensity<'a>,
    densities: Vec<f64>,
    offset: f64,
    point_count: f64,
}

impl<'a> GridDensity<'a> {
    fn new(projection: &'a Matrix, bandwidth: f64, runtime: &'a Runtime) -> Result<Self> {
        let estimate = KernelDensity::new(projection, bandwidth, 0.0, runtime)?;
        let point_count = projection.column_count() as f64;
        let offset = OPTIONS.offset_point_count / (point_count * bandwidth * TAU.sqrt());
        let mut densities = estimate.evaluate_on_grid(None);
        simd::map_in_place(&mut densities, |density| density + offset);
        Ok(Self { estimate, densities, offset, point_count })
    }

    /// Returns `ln(f / g)` for the unimodal fit `g`: the derivative of the relative entropy in `f`.
    fn compute_log_ratios(&self, unimodal_fit: &[f64]) -> Vec<f64> {
        let mut log_ratios = unimodal_fit.to_vec();
        simd::update_elements(&mut log_ratios, &self.densities, |fitted, density| {
            simd::ln(density / fitted)
        });
        log_ratios
    }

    /// Returns the cut at the deepest local minimum that has at least `min_side_fraction` of the
    /// points on each side, with the evidence for one point.
    fn find_deepest_valley(&self, min_side_fraction: f64) -> Option<Cut> {
        let (densities, envelope) = (&self.densities, self.compute_unimodal_envelope());
        let compute_depth =
            |bin: usize| (envelope[bin] / densities[bin]).ln() * envelope[bin].sqrt();
        let mut cumulative_mass = 0.0;
        let valley_bin = (0..densities.len())
            .filter(|&bin| {
                let mass = (densities[bin] - self.offset) * self.estimate.cell_volume();
                cumulative_mass += mass;
                let is_local_minimum = (bin.saturating_sub(1)..densities.len().min(bin + 2))
                    .all(|neighbor| densities[neighbor] >= densities[bin]);
                is_local_minimum
                    && compute_depth(bin) > 1e-9
                    && cumulative_mass.min(1.0 - cumulative_mass + mass) >= min_side_fraction
            })
            .max_by(|&left, &right| compute_depth(left).total_cmp(&compute_depth(right)))?;
        Some(Cut {
            threshold: self.compute_valley_centroid(valley_bin, envelope[valley_bin]),
            evidence: self.compute_valley_evidence(valley_bin),
            density: densities[valley_bin],
        })
    }

    /// Returns the smallest unimodal upper bound: the minimum of the prefix and suffix maxima.
    fn compute_unimodal_envelope(&self) -> Vec<f64> {
        let update_maximum = |maximum: &mut f64, &density: &f64| {
            *maximum = maximum.max(density);
            Some(*maximum)
        };
        let prefix_maxima: Vec<f64> = self.densities.iter().scan(0.0, update_maximum).collect();
        let mut envelope: Vec<f64> =
            self.densities.iter().rev().scan(0.0, update_maximum).collect();
        envelope.reverse();
        simd::update_elements(&mut envelope, &prefix_maxima, f64::min);
        envelope
    }

    /// Returns the centroid of the lowest bins around `valley_bin`, weighted by their squared depth.
    fn compute_valley_centroid(&self, valley_bin: usize, envelope_density: f64) -> f64 {
        let densities = &self.densities;
        let depth = envelope_density - densities[valley_bin];
        let cutoff = densities[valley_bin] + OPTIONS.centroid_depth_fraction * depth;
        let is_below_cutoff = |&bin: &usize| densities[bin] < cutoff;
        let left_bins = (0..valley_bin).rev().take_while(is_below_cutoff);
        let right_bins = (valley_bin..densities.len()).take_while(is_below_cutoff);
        let coordinates = self.estimate.grid().tabulate_product(|coordinate| coordinate);
        let (mut weighted_sum, mut total_weight) = (0.0, 0.0);
        for bin in left_bins.chain(right_bins) {
            let weight = (cutoff - densities[bin]).powi(2);
            weighted_sum += coordinates[bin] * weight;
            total_weight += weight;
        }
        weighted_sum / total_weight
    }

    /// Returns the bias-corrected relative entropy over the bins that the unimodal fit pools with
    /// `valley_bin`. Other valleys do not contribute.
    fn compute_valley_evidence(&self, valley_bin: usize) -> f64 {
        let unimodal_fit = fit_unimodal(&self.densities);
        let log_ratios = self.compute_log_ratios(&unimodal_fit);
        (0..self.densities.len())
            .filter(|&bin| unimodal_fit[bin] == unimodal_fit[valley_bin])
            .map(|bin| {
                let density = self.densities[bin];
                let noise_bias =
                    (1.0 - self.offset / density) * OPTIONS.noise_bias_per_bin / self.point_count;
                density * log_ratios[bin] * self.estimate.cell_volume() - noise_bias
            })
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use pp_numeric::normal;

    use super::*;
    use crate::test_support::sample_normal_points;

    /// Returns evenly spaced quantiles of a normal distribution with unit variance.
    fn create_normal_quantiles(mean: f64, count: usize) -> impl Iterator<Item = f64> {
        (0..count).map(move |rank| mean + normal::quantile((rank as f64 + 0.5) / count as f64))
    }

    fn find_cut(scores: &[f64], min_side_size: usize) -> Cut {
        find_best_cut(scores, &[0.24], min_side_size, &Runtime::serial()).unwrap()
    }

    #[test]
    fn a_symmetric_mixture_is_cut_at_its_midpoint() {
        let scores: Vec<f64> =
            create_normal_quantiles(10.0, 200).chain(create_normal_quantiles(16.0, 200)).collect();
        let cut = find_cut(&scores, 5);
        assert!((cut.threshold - 13.0).abs() < 0.05 && cut.evidence > 10.0, "{cut:?}");
        assert_eq!(find_cut(&scores, 250).evidence, f64::NEG_INFINITY);
    }

    #[test]
    fn a_unimodal_sample_has_no_evidence() {
        let cut = find_cut(&Vec::from_iter(create_normal_quantiles(3.0, 400)), 5);
        assert_eq!(cut.evidence, f64::NEG_INFINITY);
        assert!((cut.threshold - 3.0).abs() < 1e-9);
    }

    #[test]
    fn the_gradient_matches_finite_differences() {
        let noise = sample_normal_points(1, 200);
        let projection =
            Matrix::from_fn(1, 200, |_, point| noise[(0, point)] + 4.0 * f64::from(point % 3 == 0));
        let context = Context { bandwidth: 0.24, runtime: &Runtime::serial() };
        let mut gradient = Matrix::zeros(1, 200);
        pp_index::score_view(&ValleyIndex, &mut projection.clone(), Some(&mut gradient), context)
            .unwrap();
        for point in 0..20 {
            let score_perturbed = |step: f64| {
                let mut perturbed = projection.clone();
                perturbed[(0, point)] += step;
                pp_index::score_view(&ValleyIndex, &mut perturbed, None, context).unwrap()
            };
            let expected = (score_perturbed(1e-5) - score_perturbed(-1e-5)) / 2e-5;
            assert!((expected - gradient[(0, point)]).abs() < 1e-6);
        }
    }
}
