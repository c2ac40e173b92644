//! The marginal densities of data and model along one direction, and the curves fitted to them.

use std::f64::consts::TAU;

use pp_numeric::binning::Grid;
use pp_numeric::{Matrix, Result, Runtime, normal, simd};
use pp_smooth::density::KernelDensity;

use crate::curve::Curve;
use crate::sample::WeightedSample;

struct MarginalOptions {
    /// The grid covers at least this distance from the center, so that it holds the model's mass.
    min_grid_radius: f64,
    /// Refinement stops below this bandwidth, which bounds the grid size.
    min_bandwidth: f64,
    /// The ratio of successive candidate bandwidths.
    bandwidth_ratio: f64,
    /// In nats over the sample, the gain that each refinement must add.
    refinement_penalty: f64,
    /// The same for each free coordinate of the direction. A search can align a few points by
    /// chance, and a smaller bandwidth needs each coordinate to that much more precision.
    refinement_penalty_per_coordinate: f64,
    /// The weight of the density ratio, mixed with one, in the leave-one-out gain. It bounds the
    /// loss at an isolated point.
    gain_ratio_weight: f64,
    /// The weight of the identity in a normalizing map, which keeps it increasing between data.
    min_map_slope: f64,
    /// The number of damped maps that `fit_composite_map` composes.
    composite_pass_count: usize,
    /// The damping of each of those maps.
    composite_damping: f64,
    /// The composite has this many coefficients for each of the first map, to resolve later maps.
    composite_oversampling: usize,
}

const MARGINAL: MarginalOptions = MarginalOptions {
    min_grid_radius: 3.0,
    min_bandwidth: 0.01,
    bandwidth_ratio: 0.6,
    refinement_penalty: 0.5,
    refinement_penalty_per_coordinate: 0.7,
    gain_ratio_weight: 0.8,
    min_map_slope: 0.1,
    composite_pass_count: 3,
    composite_damping: 0.2,
    composite_oversampling: 4,
};

/// Returns the largest candidate bandwidth for a whitened sample of this effective size.
pub fn compute_max_bandwidth(sample_size: f64) -> f64 {
    sample_size.powf(-0.2)
}

/// Returns the expectation of a kernel estimate on `grid` under the standard normal.
pub fn compute_smoothed_normal(grid: &Grid) -> Vec<f64> {
    let (origin, step) = (grid.first_coordinate(0), grid.step());
    let variance = 1.0 + step * step;
    let (peak_density, exponent_scale) = ((TAU * variance).sqrt().recip(), -0.5 / variance);
    // Padding to whole SIMD vectors is faster than a scalar remainder.
    let mut values: Vec<f64> = (0..grid.cell_count().next_multiple_of(simd::LANES))
        .map(|index| origin + index as f64 * step)
        .collect();
    simd::map_in_place(
        &mut values,
        #[inline(always)]
        move |position| {
            peak_density * simd::exp((exponent_scale * position * position).max(-200.0))
        },
    );
    values.truncate(grid.cell_count());
    values
}

/// Kernel estimates of the data and the model on one grid, whose step is the bandwidth.
pub struct Marginals {
    pub bandwidth: f64,
    /// The leave-one-out estimate of the mean log likelihood that a term would gain.
    pub expected_gain: f64,
    origin: f64,
    /// The effective size of the data.
    sample_size: f64,
    /// The peak density of one point of the model's sample. Lower densities are not resolved.
    model_resolution: f64,
    data_density: Vec<f64>,
    model_density: Vec<f64>,
}

impl Marginals {
    /// Estimates the marginals along `direction` at the bandwidth of the largest penalized gain.
    ///
    /// A `model` of `None` is the standard normal. `free_coordinate_count` is the number of
    /// coordinates of `direction` that were optimized on `data`.
    pub fn select_bandwidth(
        data: &WeightedSample,
        model: Option<&WeightedSample>,
        direction: &[f64],
        free_coordinate_count: usize,
        runtime: &Runtime,
    ) -> Result<Self> {
        let data = data.project_onto(direction);
        let model = model.map(|model| model.project_onto(direction));
        let estimate_at = |bandwidth| Self::new(&data, model.as_ref(), bandwidth, runtime);
        let sample_size = data.effective_size();
        let penalty = (MARGINAL.refinement_penalty_per_coordinate * free_coordinate_count as f64
            + MARGINAL.refinement_penalty)
            / sample_size;
        let mut best = estimate_at(compute_max_bandwidth(sample_size))?;
        while best.bandwidth > MARGINAL.min_bandwidth {
            let refined = estimate_at(MARGINAL.bandwidth_ratio * best.bandwidth)?;
            if refined.expected_gain - penalty <= best.expected_gain {
                break;
            }
            best = refined;
        }
        Ok(best)
    }

    fn new(
        data: &WeightedSample,
        model: Option<&WeightedSample>,
        bandwidth: f64,
        runtime: &Runtime,
    ) -> Result<Self> {
        let grid = create_common_grid(data, model, bandwidth, runtime)?;
        let model_density = match model {
            Some(WeightedSample { points, weights }) => {
                KernelDensity::from_grid(grid.clone(), points, weights.as_deref(), runtime)?
                    .evaluate_on_grid(None)
            }
            None => compute_smoothed_normal(&grid),
        };
        let (origin, sample_size) = (grid.first_coordinate(0), data.effective_size());
        let estimate =
            KernelDensity::from_grid(grid, &data.points, data.weights.as_deref(), runtime)?;
        let data_density = estimate.evaluate_on_grid(None);
        // Interpolation from the grid multiplies the variance of a point's own kernel by 1.25.
        let kernel_peak = (bandwidth * (1.25 * TAU).sqrt()).recip();
        let (self_density, floor) = (kernel_peak / sample_size, sample_size.recip());
        // Without this term, Monte Carlo noise in the model's estimate would count as a gain.
        let model_resolution = model.map_or(0.0, |model| kernel_peak / model.effective_size());
        let mut gains = data_density.clone();
        simd::update_elements(
            &mut gains,
            &model_density,
            #[inline(always)]
            move |data, model| {
                let weight = MARGINAL.gain_ratio_weight;
                let leave_one_out = (data - self_density).max(0.0) + floor;
                simd::ln(1.0 - weight + weight * leave_one_out / (model + floor + model_resolution))
            },
        );
        Ok(Self {
            bandwidth,
            expected_gain: simd::dot(&gains, estimate.counts()) / data.len() as f64,
            origin,
            sample_size,
            model_resolution,
            data_density,
            model_density,
        })
    }

    /// Returns the relative entropy of the data from the model.
    pub fn compute_relative_entropy(&self) -> f64 {
        let floor = 0.1 / self.sample_size;
        let [sum] = simd::sum_pair_terms(&self.data_density, &self.model_density, |data, model| {
            [(data + floor) * ((data + floor) / (model + floor)).ln()]
        });
        self.bandwidth * sum
    }

    /// Returns the logarithm of the factor `f_a / g_a`. The factor is shrunk toward one by
    /// `damping`, and further where both densities are below that of about one point.
    ///
    /// It is one where the model's sample has no points. Factors above one there would go
    /// undetected and compound, and could move nearly all of the mass far from the data.
    pub fn fit_log_factor(&self, damping: f64) -> Curve {
        let floor = self.sample_size.recip() + 0.3 * self.model_resolution;
        let support_threshold = 0.2 * self.model_resolution + f64::MIN_POSITIVE;
        let compute_log_ratio = |(&data, &model): (&f64, &f64)| {
            let shrinkage = (1.0 - damping) * model / (model + support_threshold);
            (shrinkage * (data - model) / (model + floor)).ln_1p()
        };
        let mut coefficients: Vec<f64> =
            self.data_density.iter().zip(&self.model_density).map(compute_log_ratio).collect();
        // Zero slopes at both ends keep the product integrable under any start density.
        let count = coefficients.len();
        coefficients[..2].fill(0.0);
        coefficients[count - 2..].fill(0.0);
        Curve { origin: self.origin, step: self.bandwidth, coefficients }
    }

    /// Returns the increasing map to the standard normal from a mixture of the data and a fraction
    /// `damping` of that normal. The model must be the standard normal.
    pub fn fit_normalizing_map(&self, damping: f64) -> Curve {
        /// The density at zero of a t with three degrees of freedom.
        const PRIOR_PEAK: f64 = 0.37;
        let (step, smoothed_deviation) = (self.bandwidth, self.bandwidth.hypot(1.0));
        // One pseudo-observation with that t density keeps the mass in the tails positive.
        let prior_weight = self.sample_size.recip();
        let masses: Vec<f64> = (self.data_density.iter().zip(&self.model_density).enumerate())
            .map(|(index, (data, model))| {
                let base = 1.0 + (self.origin + index as f64 * step).powi(2) / 3.0;
                (1.0 - damping) * data + damping * model + prior_weight * PRIOR_PEAK / (base * base)
            })
            .collect();
        let total_mass = simd::sum(&masses);
        let origin = self.origin + 0.5 * step;
        let mut cumulative_mass = 0.0;
        let mut coefficients: Vec<f64> = (masses[..masses.len() - 1].iter().enumerate())
            .map(|(index, mass)| {
                cumulative_mass += mass / total_mass;
                let probability = cumulative_mass.clamp(1e-14, 1.0 - 1e-14);
                let normal_score = smoothed_deviation * normal::quantile(probability);
                (1.0 - MARGINAL.min_map_slope) * normal_score
                    + MARGINAL.min_map_slope * (origin + index as f64 * step)
            })
            .collect();
        // The slope is one beyond the data, so that the slopes of many maps do not compound there.
        let last = coefficients.len() - 1;
        (coefficients[0], coefficients[last]) =
            (coefficients[1] - step, coefficients[last - 1] + step);
        Curve { origin, step, coefficients }
    }
}

/// Returns a grid that covers both one-dimensional samples.
fn create_common_grid(
    data: &WeightedSample,
    model: Option<&WeightedSample>,
    bandwidth: f64,
    runtime: &Runtime,
) -> Result<Grid> {
    let extremes: Vec<f64> = std::iter::once(data)
        .chain(model)
        .flat_map(|sample| <[f64; 2]>::from(simd::min_max(sample.points.as_slice())))
        .collect();
    let extremes = Matrix::from_vec(1, extremes.len(), extremes);
    KernelDensity::create_grid(&extremes, bandwidth, MARGINAL.min_grid_radius, runtime)
}

/// Returns one map that makes the data normal along `direction`. It is a composition of damped
/// maps, which fits both sharp edges and long tails, as no single bandwidth can.
pub fn fit_composite_map(
    data: &WeightedSample,
    direction: &[f64],
    runtime: &Runtime,
) -> Result<Curve> {
    let mut projection = data.project_onto(direction);
    let mut composite: Option<Curve> = None;
    for _ in 0..MARGINAL.composite_pass_count {
        let map = Marginals::select_bandwidth(&projection, None, &[1.0], 0, runtime)?
            .fit_normalizing_map(MARGINAL.composite_damping);
        map.evaluate_in_place(projection.points.as_mut_slice());
        let composite = composite.get_or_insert_with(|| {
            let step = map.step / MARGINAL.composite_oversampling as f64;
            let coefficients = (0..MARGINAL.composite_oversampling * map.coefficients.len())
                .map(|index| map.origin + index as f64 * step)
                .collect();
            Curve { origin: map.origin, step, coefficients }
        });
        map.evaluate_in_place(&mut composite.coefficients);
    }
    Ok(composite.expect("composite_pass_count is positive"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn composite_map_of_uniform_data_is_the_normal_quantile_function() {
        let width = 12.0_f64.sqrt();
        let points = Matrix::from_fn(1, 4000, |_, index| width * (index as f64 / 3999.0 - 0.5));
        let data = WeightedSample::new(points, None);
        let map = fit_composite_map(&data, &[1.0], &Runtime::serial()).unwrap();
        for (probability, expected) in [(0.1, -1.2816), (0.5, 0.0), (0.75, 0.6745)] {
            let mut value = [width * (probability - 0.5)];
            map.evaluate_in_place(&mut value);
            assert!((value[0] - expected).abs() < 0.03, "{value:?} differs from {expected}");
        }
    }
}
