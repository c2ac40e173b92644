//! Sequential Monte Carlo: a weighted sample that tracks a changing target density.

use pp_numeric::random::{RngExt, SliceRandom, Stream};
use pp_numeric::{Matrix, Result, Runtime, simd};

use crate::metropolis::run_metropolis;
use crate::points::{LogDensity, scale_values};
use crate::sample::{WeightedSample, create_weights_only};
use crate::start::StartDensity;
use crate::term::{Term, compute_log_product};

/// The particles of one Monte Carlo run. The bias of its draws is inversely proportional to this.
pub const BATCH_SIZE: usize = 4096;
/// Particles are resampled when their effective size falls below this fraction of their number.
pub const MIN_EFFECTIVE_FRACTION: f64 = 0.6;

/// Weighted draws from an unnormalized target density `g`, and the logarithm of its integral.
///
/// The points are distributed as `g^β`, and have weights `g^(1-β)`. With `β < 1` they cover the
/// tails, where a product of ridge factors can have modes that an untempered sample would miss.
pub struct Particles {
    pub sample: WeightedSample,
    pub log_integral: f64,
    /// `β`.
    inverse_temperature: f64,
    /// `log g` at each point.
    log_densities: Vec<f64>,
    generator: Stream,
}

impl Particles {
    pub fn new(start: StartDensity, dimension: usize, count: usize, mut generator: Stream) -> Self {
        // This costs a quarter of the effective size in any dimension. The t needs no tempering.
        let inverse_temperature = match start {
            StartDensity::Normal => 1.0 - 0.7 / (dimension.max(2) as f64).sqrt(),
            StartDensity::Student => 1.0,
        };
        let points = (start.sample_points(dimension, count, &mut generator))
            .map(|value| value / inverse_temperature.sqrt());
        let log_densities = start.compute_log_density(&points);
        let mut sample = WeightedSample::new(points, None);
        sample.multiply_weights(scale_values(&log_densities, 1.0 - inverse_temperature));
        Self { sample, log_integral: 0.0, inverse_temperature, log_densities, generator }
    }

    /// Multiplies the target by a factor, given by its logarithm at each point.
    pub fn multiply_target(&mut self, log_factors: Vec<f64>) {
        simd::add_scaled(&mut self.log_densities, 1.0, &log_factors);
        self.log_integral += self.sample.multiply_weights(log_factors);
    }

    /// Multiplies the target, which must be `start`, by each of `factors`. Returns the log integral
    /// before the first factor and after each.
    pub fn apply_factors(
        &mut self,
        start: StartDensity,
        factors: &[Term],
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let mut log_integrals = vec![0.0];
        for (index, factor) in factors.iter().enumerate() {
            self.resample_if_degenerate(start, &factors[..index], runtime)?;
            self.multiply_target(factor.evaluate_points(&self.sample.points));
            log_integrals.push(self.log_integral);
        }
        Ok(log_integrals)
    }

    /// Resamples if the effective size is too low. The target must be `start` times `factors`.
    pub fn resample_if_degenerate(
        &mut self,
        start: StartDensity,
        factors: &[Term],
        runtime: &Runtime,
    ) -> Result<()> {
        let (exponent, count) = (self.inverse_temperature, self.sample.len());
        let mut tempered = create_weights_only(count, self.sample.weights.clone());
        let log_ratio =
            tempered.multiply_weights(scale_values(&self.log_densities, exponent - 1.0));
        if tempered.effective_size() < MIN_EFFECTIVE_FRACTION * count as f64 {
            self.sample.weights = tempered.weights;
            let compute_log_tempered = |points: &Matrix| {
                Ok(scale_values(&compute_log_product(start, factors, points), exponent))
            };
            self.resample_and_move(&compute_log_tempered, 1, runtime)?;
            self.log_densities = scale_values(&self.log_densities, exponent.recip());
            let log_weights = scale_values(&self.log_densities, 1.0 - exponent);
            self.log_integral += log_ratio + self.sample.multiply_weights(log_weights);
        }
        Ok(())
    }

    /// Resamples to equal weights, then decorrelates the duplicates by Metropolis moves.
    pub fn resample_and_move(
        &mut self,
        log_density: LogDensity<'_>,
        round_count: usize,
        runtime: &Runtime,
    ) -> Result<()> {
        self.resample_points();
        let Self { sample, generator, .. } = self;
        self.log_densities = run_metropolis(sample, log_density, round_count, generator, runtime)?;
        Ok(())
    }

    /// Systematic resampling, then a shuffle, so that any subset of the result is unbiased.
    fn resample_points(&mut self) {
        let Some(weights) = self.sample.weights.take() else { return };
        let count = weights.len();
        let mut ancestors = Vec::with_capacity(count);
        let mut cumulative_weight = self.generator.random::<f64>();
        for (point, weight) in weights.iter().enumerate() {
            cumulative_weight += weight;
            ancestors.resize((cumulative_weight as usize).min(count), point);
        }
        // Rounding can leave the count one short, and weights that overflowed leave it at zero.
        ancestors.resize(count, ancestors.first().copied().unwrap_or(0));
        ancestors.shuffle(&mut self.generator);
        self.sample.points = self.sample.points.select_columns(&ancestors);
    }
}
