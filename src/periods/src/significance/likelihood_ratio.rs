//! The test of a Fourier series against white or correlated noise.
//!
//! The statistic is the likelihood ratio of `H` harmonics at the selected frequency, with the noise
//! fitted both with and without them. Rice's formula for upcrossings bounds the probability that
//! noise reaches it anywhere in the range, with a Bonferroni correction over `H`. The bound holds
//! however the frequency was selected, and needs no simulation. Values are first replaced by normal
//! scores, so that heavy tails are not mistaken for a signal. Where the whitened residuals still
//! have excess power around a harmonic, its contribution is divided by that excess.

use pp_numeric::{Matrix, Result, Runtime, linalg, normal, order, simd};

use super::rice::compute_rice_bound;
use super::{Hypothesis, NullModel};
use crate::cholesky::IncrementalCholesky;
use crate::continuum::Continuum;
use crate::harmonics::{compute_cos_sin, evaluate_series};
use crate::noise::{
    FilterState, FilterStep, NoiseModel, NoiseSample, RowSequence, is_autocorrelated,
    list_row_sequences,
};
use crate::sampling::MAX_CYCLES;
use crate::screen::Spectrum;
use crate::series::{Series, compute_mean_and_variance};
use crate::target::Target;
use crate::trend::write_legendre_basis;

struct TestOptions {
    /// With fewer residual degrees of freedom no test is possible, and the p-value is one.
    min_degrees_of_freedom: f64,
    /// Fixed-point iterations for each band's excess variance.
    jitter_steps: usize,
    /// Fewer points give too noisy a continuum.
    min_points_for_continuum: usize,
    /// With fewer cycles, the test depends on the memory of the noise beyond the baseline.
    max_slow_cycles: f64,
    /// The exponent on excess power in the whitened residuals. A running median understates the top
    /// of a bump, where the search ends, and more so the higher the bump is.
    excess_exponent: f64,
    /// Values with a higher lag-one autocorrelation are only winsorized. They have no heavy tail of
    /// independent values, and normal scores would put cusps at their extrema.
    max_scored_correlation: f64,
}

const OPTIONS: TestOptions = TestOptions {
    min_degrees_of_freedom: 4.0,
    jitter_steps: 5,
    min_points_for_continuum: 64,
    max_slow_cycles: 8.0,
    excess_exponent: 1.4,
    max_scored_correlation: 0.9,
};

pub struct LikelihoodRatioTest<'a> {
    series: &'a Series,
    hypothesis: Hypothesis,
    /// Normal scores, on the scale of each point's noise.
    value: Vec<f64>,
    /// The variance of each point under the null hypothesis, of order one.
    variance: Vec<f64>,
}

/// The fits of 0, 1, 2, ... harmonics under one noise model.
struct NestedFits {
    log_likelihoods: Vec<f64>,
    /// The likelihoods of the residual space alone (REML). Unlike `log_likelihoods`, they compare
    /// noise models without crediting one for the columns that are fitted.
    restricted_log_likelihoods: Vec<f64>,
    cholesky: IncrementalCholesky,
}

impl<'a> LikelihoodRatioTest<'a> {
    pub fn new(target: &Target<'a>, mut hypothesis: Hypothesis) -> Self {
        let series = target.series;
        let (mut value, mut variance) = (target.value.clone(), series.error_variance.clone());
        for band in &series.bands {
            let rows = band.rows.clone();
            let (value, variance) = (&mut value[rows.clone()], &mut variance[rows.clone()]);
            let (mut jitter, winsorized) = (target.variance, &target.winsorized[rows]);
            for _ in 0..OPTIONS.jitter_steps {
                jitter = band
                    .update_jitter(jitter, winsorized, variance, |value| value * value)
                    .max(1e-6 * target.variance);
            }
            simd::map_in_place(variance, |error_variance| {
                (error_variance + jitter) / (band.quartile_variance + jitter)
            });
            let center = order::median(&mut value.to_vec());
            simd::update_elements(value, variance, |value, variance| {
                (value - center) / variance.sqrt()
            });
            let squares = simd::dot(winsorized, winsorized);
            let lagged = simd::dot(&winsorized[1..], &winsorized[..winsorized.len() - 1]);
            if lagged > OPTIONS.max_scored_correlation * squares {
                value.copy_from_slice(winsorized);
                let scale = (squares / value.len() as f64).sqrt();
                simd::update_elements(value, variance, |value, variance| {
                    value / (scale * variance.sqrt())
                });
            } else {
                convert_to_normal_scores(value);
            }
            simd::update_elements(value, variance, |score, variance| score * variance.sqrt());
        }
        hypothesis.harmonic_count = hypothesis.harmonic_count.min(series.len() / 4).max(1);
        Self { series, hypothesis, value, variance }
    }

    /// The number of columns for the constants and the trend.
    fn nuisance_count(&self) -> usize {
        self.series.bands.len() * (self.hypothesis.trend_degree + 1)
    }

    pub fn compute_bound(&self, null_model: NullModel, runtime: &Runtime) -> Result<f64> {
        let (series, row_count) = (self.series, self.series.len() as f64);
        let degrees_of_freedom =
            row_count - self.nuisance_count() as f64 - self.hypothesis.removed_parameter_count;
        if degrees_of_freedom < OPTIONS.min_degrees_of_freedom {
            return Ok(1.0);
        }
        let sequences = list_row_sequences(series);
        let white_fits = self.fit_harmonics(NoiseModel::new_white(&sequences[0]), runtime)?;
        let log_likelihoods = match null_model {
            NullModel::White => white_fits.log_likelihoods,
            NullModel::Correlated => self.fit_correlated_noise(&sequences, white_fits, runtime)?,
        };
        let weight: Vec<f64> = self.variance.iter().map(|variance| variance.recip()).collect();
        let time_deviation = compute_mean_and_variance(&series.time, &weight).1.sqrt();
        // The level is distributed log-uniformly over the frequencies, like the prior of the
        // search.
        let Hypothesis { frequency, range, .. } = self.hypothesis;
        let width = frequency * (range.high / range.low).ln();
        let bounds = (1..log_likelihoods.len()).map(|harmonic_count| {
            let log_unexplained =
                2.0 * (log_likelihoods[0] - log_likelihoods[harmonic_count]) / row_count;
            let level_fraction = 1.0 / (harmonic_count * (harmonic_count + 1)) as f64;
            compute_rice_bound(
                log_unexplained,
                harmonic_count as f64,
                degrees_of_freedom,
                width * time_deviation,
            ) / level_fraction
        });
        Ok(bounds.fold(1.0, f64::min).max(f64::MIN_POSITIVE))
    }

    /// Returns the log likelihood of each harmonic count under the null model of the noise, plus
    /// what a model that is white or fitted to their residuals gains over it.
    fn fit_correlated_noise(
        &self,
        sequences: &[RowSequence],
        white_fits: NestedFits,
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let fit_noise = |value: &[f64]| {
            NoiseModel::fit_sample(
                self.series,
                sequences,
                NoiseSample { value, white_variance: &self.variance },
                runtime,
            )
        };
        let null_noise = fit_noise(&self.value)?;
        let mut null_fits = self.fit_harmonics(null_noise, runtime)?;
        let is_slow =
            self.hypothesis.frequency * self.series.sampling.baseline < OPTIONS.max_slow_cycles;
        for noise in null_noise.list_integrated_models().into_iter().filter(|_| is_slow) {
            let fits = self.fit_harmonics(noise, runtime)?;
            if fits.restricted_log_likelihoods[0] > null_fits.restricted_log_likelihoods[0] {
                null_fits = fits;
            }
        }
        let coefficients = null_fits
            .cholesky
            .solve_prefix(self.nuisance_count() + 2 * self.hypothesis.harmonic_count);
        let mut terms = vec![[0.0; 2]];
        terms.extend(coefficients[self.nuisance_count()..].as_chunks().0);
        let mut residual = evaluate_series(&self.series.time, self.hypothesis.frequency, &terms);
        simd::update_elements(&mut residual, &self.value, |fitted, value| value - fitted);
        let alternative_noise = fit_noise(&residual)?;
        let alternative_fits = self.fit_harmonics(alternative_noise, runtime)?;
        let compute_log_likelihood = |order: usize| {
            let [null, white, alternative] = [&null_fits, &white_fits, &alternative_fits]
                .map(|fits| fits.restricted_log_likelihoods[order]);
            null_fits.log_likelihoods[order] + null.max(white).max(alternative) - null
        };
        let sample = NoiseSample { value: &residual, white_variance: &self.variance };
        let continuum = self.fit_continuum(alternative_noise, sample, runtime)?;
        let mut log_likelihoods = vec![compute_log_likelihood(0)];
        for order in 1..=self.hypothesis.harmonic_count {
            let mut increase = compute_log_likelihood(order) - compute_log_likelihood(order - 1);
            let line =
                self.series.sampling.fold_frequency(order as f64 * self.hypothesis.frequency);
            if let (Some(continuum), Some(line)) = (&continuum, line)
                && increase > 0.0
            {
                let excess = continuum.get_level(line).max(1.0).powf(OPTIONS.excess_exponent);
                increase = continuum.discount_for_estimation(line, increase / excess);
            }
            log_likelihoods.push(log_likelihoods[order - 1] + increase);
        }
        Ok(log_likelihoods)
    }

    /// Estimates the spectrum of the whitened `residual`, which is one if `noise` is correct.
    /// Returns `None` for white residuals, and for harmonics above the Nyquist frequency of uneven
    /// times, where the sampling spreads any excess evenly.
    fn fit_continuum(
        &self,
        noise: NoiseModel,
        residual: NoiseSample,
        runtime: &Runtime,
    ) -> Result<Option<Continuum>> {
        let (series, Hypothesis { frequency, harmonic_count, .. }) = (self.series, self.hypothesis);
        let sampling = &series.sampling;
        if series.len() < OPTIONS.min_points_for_continuum
            || sampling.fold_frequency(frequency).is_none()
            || !is_autocorrelated(series, residual.value)
        {
            return Ok(None);
        }
        let max_frequency = (2.0 * harmonic_count as f64 * frequency
            + 16.0 / sampling.covered_time)
            .min(sampling.get_nyquist_frequency())
            .min(MAX_CYCLES / sampling.baseline);
        let whitened = Target::new(series, noise.whiten_sample(residual));
        Ok(Some(Continuum::new(&Spectrum::new(&whitened, max_frequency, runtime)?, sampling)))
    }

    /// Computes the Gram matrix of the whitened columns: the trend, the harmonics, then the values.
    fn compute_whitened_gram(&self, filter: &[FilterStep], runtime: &Runtime) -> Result<Matrix> {
        let (series, nuisance_count, band_width) =
            (self.series, self.nuisance_count(), self.hypothesis.trend_degree + 1);
        let size = nuisance_count + 2 * self.hypothesis.harmonic_count;
        let (mut states, mut gram) =
            (vec![FilterState::default(); size + 1], Matrix::zeros(size + 1, size + 1));
        for steps in filter.chunks(512) {
            runtime.check_cancellation()?;
            let mut block = Matrix::zeros(steps.len(), size + 1);
            for (step, entries) in steps.iter().zip(block.iter_rows_mut()) {
                let (row, time) = (step.row, series.time[step.row]);
                let band = series.bands.partition_point(|band| band.rows.end <= row);
                write_legendre_basis(series, time, &mut entries[band * band_width..][..band_width]);
                let (fundamental, mut harmonic) =
                    (compute_cos_sin(time * self.hypothesis.frequency), [1.0, 0.0]);
                for pair in entries[nuisance_count..size].as_chunks_mut().0 {
                    let [cos, sin] = harmonic;
                    harmonic = [
                        cos * fundamental[0] - sin * fundamental[1],
                        sin * fundamental[0] + cos * fundamental[1],
                    ];
                    *pair = harmonic;
                }
                entries[size] = self.value[row];
                for (entry, state) in entries.iter_mut().zip(&mut states) {
                    *entry = step.whiten_value(state, *entry);
                }
            }
            let products = linalg::matrix_product(block.view().transpose(), block.view());
            simd::add_scaled(gram.as_mut_slice(), 1.0, products.as_slice());
        }
        Ok(gram)
    }

    /// Fits each harmonic count by generalized least squares.
    fn fit_harmonics(&self, noise: NoiseModel, runtime: &Runtime) -> Result<NestedFits> {
        let (series, nuisance_count) = (self.series, self.nuisance_count());
        let size = nuisance_count + 2 * self.hypothesis.harmonic_count;
        let filter = noise.build_whitening_filter(&self.variance);
        let gram = self.compute_whitened_gram(&filter, runtime)?;
        let log_normalizer: f64 = filter.iter().map(FilterStep::compute_log_scale).sum();
        let (total, mut cholesky, mut log_likelihoods) =
            (gram[(size, size)], IncrementalCholesky::default(), Vec::new());
        let (mut residual_squares, mut log_determinant) = (total, 0.0);
        let mut restricted_log_likelihoods = Vec::new();
        for column in 0..size {
            let (decrease, pivot_ratio) =
                cholesky.push_column(gram.row(column), gram[(size, column)], 1e-9);
            residual_squares -= decrease;
            log_determinant += pivot_ratio.ln();
            if column + 1 >= nuisance_count && (column + 1 - nuisance_count).is_multiple_of(2) {
                let log_squares = residual_squares.max(1e-14 * total).max(f64::MIN_POSITIVE).ln();
                let log_likelihood = log_normalizer - 0.5 * series.len() as f64 * log_squares;
                log_likelihoods.push(log_likelihood);
                restricted_log_likelihoods.push(
                    log_likelihood + 0.5 * ((column + 1) as f64 * log_squares - log_determinant),
                );
            }
        }
        Ok(NestedFits { log_likelihoods, restricted_log_likelihoods, cholesky })
    }
}

/// Replaces each value by the normal quantile of its rank. Ties get their mean rank.
pub fn convert_to_normal_scores(values: &mut [f64]) {
    let (original, mut lower_count) = (values.to_vec(), 0);
    for tied in order::argsort(values).chunk_by(|&left, &right| original[left] == original[right]) {
        let score =
            normal::quantile((lower_count as f64 + tied.len() as f64 / 2.0) / values.len() as f64);
        tied.iter().for_each(|&row| values[row] = score);
        lower_count += tied.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tied_values_get_equal_scores() {
        let mut values = [5.0, 1.0, 5.0, 9.0];
        convert_to_normal_scores(&mut values);
        assert!(values[0].abs() < 1e-12 && values[0] == values[2]);
        assert!((values[3] - normal::quantile(0.875)).abs() < 1e-12);
    }
}
