//! Correlated noise: white noise plus Ornstein-Uhlenbeck processes (damped random walks). One
//! process gives red noise, and two approximate flicker noise.
//!
//! A Kalman filter gives the exact likelihood at uneven times in one pass. Smooth or integrated
//! noise leaves its innovations autocorrelated, and a second, autoregressive stage whitens those.

mod filter;

use std::array::from_fn;
use std::iter::successors;

use pp_numeric::simd::{self, run_vectorized};
use pp_numeric::{Result, Runtime};

use crate::series::{Series, gather_rows};
use filter::KalmanStep;
pub use filter::{FilterState, FilterStep};

struct NoiseOptions {
    /// The coarse grid of process variances relative to white noise, one for each SIMD lane.
    coarse_variance_ratios: [f64; 8],
    /// The ratio between successive time scales of the coarse grid.
    coarse_timescale_factor: f64,
    /// The ratio between successive time scales and variances of the fine grid.
    fine_grid_factor: f64,
    /// The log likelihood that a second process must add to justify its two parameters.
    second_process_penalty: f64,
    /// A lag-one autocorrelation below this is negligible at any sample size.
    min_autocorrelation: f64,
    /// The limit on the autocorrelation of the innovations, which keeps their whitening finite.
    max_innovation_correlation: f64,
    /// The factor on a time scale that makes a process a random walk over the baseline.
    integration_factor: f64,
}

const OPTIONS: NoiseOptions = NoiseOptions {
    coarse_variance_ratios: [0.03, 0.15, 0.6, 2.5, 10.0, 50.0, 400.0, 1e4],
    coarse_timescale_factor: 4.0,
    fine_grid_factor: 1.7,
    second_process_penalty: 1.0,
    min_autocorrelation: 0.03,
    max_innovation_correlation: 0.999,
    integration_factor: 10.0,
};

/// The order in which the Kalman filter visits the rows.
#[derive(Clone)]
pub struct RowSequence {
    rows: Vec<usize>,
    /// The time since the previous row; infinite where an independent realization starts.
    gaps: Vec<f64>,
}

impl RowSequence {
    fn with_independent_bands(series: &Series) -> Self {
        let mut sequence = Self::from_rows(series, (0..series.len()).collect());
        series.bands.iter().for_each(|band| sequence.gaps[band.rows.start] = f64::INFINITY);
        sequence
    }

    fn from_rows(series: &Series, rows: Vec<usize>) -> Self {
        let gaps = rows.windows(2).map(|pair| series.time[pair[1]] - series.time[pair[0]]);
        Self { gaps: [f64::INFINITY].into_iter().chain(gaps).collect(), rows }
    }

    fn compute_decays(&self, timescale: f64) -> Vec<f64> {
        let mut decays = self.gaps.clone();
        // The bound keeps products of decays from becoming subnormal, which is slow.
        simd::map_in_place(&mut decays, |gap| simd::exp((-gap / timescale).max(-40.0)));
        decays
    }

    /// Computes the log likelihood of each variance ratio for a process of the given `timescale`
    /// added to the `fixed` process, maximized over the overall scale.
    fn compute_log_likelihoods(
        &self,
        sample: NoiseSample,
        timescale: f64,
        ratios: [f64; 8],
        fixed: Process,
    ) -> [f64; 8] {
        let decays = [self.compute_decays(timescale), self.compute_decays(fixed.timescale)];
        run_vectorized(
            #[inline(always)]
            || {
                let [mut first_state, mut second_state, mut squares, mut log_precision] =
                    [[0.0; 8]; 4];
                let mut covariances = [[0.0; 8]; 3];
                for start in (0..self.rows.len()).step_by(8) {
                    let mut product = [1.0; 8];
                    for (index, &row) in (start..start + 8).zip(&self.rows[start..]) {
                        let decay = [decays[0][index], decays[1][index]];
                        let (value, white_variance) =
                            (sample.value[row], sample.white_variance[row]);
                        for lane in 0..8 {
                            let mut covariance =
                                [covariances[0][lane], covariances[1][lane], covariances[2][lane]];
                            let ratio = [ratios[lane], fixed.variance_ratio];
                            let step =
                                KalmanStep::new(&mut covariance, decay, ratio, white_variance);
                            [covariances[0][lane], covariances[1][lane], covariances[2][lane]] =
                                covariance;
                            let mut state = [first_state[lane], second_state[lane]];
                            let innovation = step.compute_innovation(&mut state, value);
                            [first_state[lane], second_state[lane]] = state;
                            squares[lane] += innovation * innovation * step.precision;
                            product[lane] *= step.precision;
                        }
                    }
                    for lane in 0..8 {
                        log_precision[lane] += simd::ln(product[lane]);
                    }
                }
                from_fn(|lane| {
                    0.5 * (log_precision[lane] - self.rows.len() as f64 * squares[lane].ln())
                })
            },
        )
    }
}

/// Values of mean zero, and the relative variances of their white noise.
#[derive(Clone, Copy)]
pub struct NoiseSample<'a> {
    pub value: &'a [f64],
    pub white_variance: &'a [f64],
}

/// The covariance `variance_ratio * exp(-|Δt| / timescale)`, in units of the white noise variance.
#[derive(Clone, Copy)]
struct Process {
    timescale: f64,
    variance_ratio: f64,
}

const ZERO_PROCESS: Process = Process { timescale: 1.0, variance_ratio: 0.0 };

/// A covariance up to its scale: white noise plus up to two processes along a sequence of rows.
#[derive(Clone, Copy)]
pub struct NoiseModel<'a> {
    sequence: &'a RowSequence,
    processes: [Process; 2],
    /// The autocorrelation of the Kalman innovations is `exp(-|Δt| / innovation_timescale)`.
    innovation_timescale: f64,
    log_likelihood: f64,
}

impl<'a> NoiseModel<'a> {
    pub fn new_white(sequence: &'a RowSequence) -> Self {
        Self {
            sequence,
            processes: [ZERO_PROCESS; 2],
            innovation_timescale: 0.0,
            log_likelihood: f64::NEG_INFINITY,
        }
    }

    /// Fits the processes, and then the autocorrelation of their innovations if it is significant.
    pub fn fit_sample(
        series: &Series,
        sequences: &'a [RowSequence],
        sample: NoiseSample,
        runtime: &Runtime,
    ) -> Result<Self> {
        let mut model = Self::fit_processes(series, sequences, sample, runtime)?;
        let innovations = gather_rows(&model.whiten_sample(sample), &model.sequence.rows);
        // The first innovation is the initial level, which says nothing of the steps.
        let (earlier, later) = (
            &innovations[1..innovations.len().max(2) - 1],
            &innovations[2.min(innovations.len())..],
        );
        let correlation = simd::dot(earlier, later) / simd::dot(later, later);
        if correlation > (3.0 / (series.len() as f64).sqrt()).max(OPTIONS.min_autocorrelation) {
            model.innovation_timescale = -series.sampling.median_gap
                / correlation.min(OPTIONS.max_innovation_correlation).ln();
        }
        Ok(model)
    }

    /// Returns this model with its processes turned into random walks, and with its innovations
    /// too. The steps keep their variance. A fit to detrended values underestimates this memory.
    pub fn list_integrated_models(self) -> [Self; 2] {
        let factor = OPTIONS.integration_factor;
        let mut walk = self;
        let slowest = usize::from(
            self.processes[1].variance_ratio > 0.0
                && self.processes[1].timescale > self.processes[0].timescale,
        );
        walk.processes[slowest].timescale *= factor;
        walk.processes[slowest].variance_ratio *= factor;
        [walk, Self { innovation_timescale: factor * self.innovation_timescale, ..walk }]
    }

    /// Whitens the values of `sample`, to an unknown common variance.
    pub fn whiten_sample(&self, sample: NoiseSample) -> Vec<f64> {
        let (mut whitened, mut state) = (sample.value.to_vec(), FilterState::default());
        for step in self.build_whitening_filter(sample.white_variance) {
            whitened[step.row] = step.whiten_value(&mut state, sample.value[step.row]);
        }
        whitened
    }

    /// Fits the processes by maximum likelihood, with a penalty on the second.
    fn fit_processes(
        series: &Series,
        sequences: &'a [RowSequence],
        sample: NoiseSample,
        runtime: &Runtime,
    ) -> Result<Self> {
        let fit_process =
            |sequence, fixed| Self::fit_process(series, sequence, sample, fixed, runtime);
        let mut single = Self::new_white(&sequences[0]);
        for sequence in sequences {
            single = single.select_likelier(fit_process(sequence, ZERO_PROCESS)?);
        }
        let Process { timescale, variance_ratio } = single.processes[0];
        if variance_ratio == 0.0 || !is_autocorrelated(series, sample.value) {
            return Ok(single);
        }
        // The single process has absorbed the variance of both, so start from a smaller one.
        let start = Process { timescale: timescale / 3.0, variance_ratio: variance_ratio / 2.0 };
        let mut double = fit_process(single.sequence, start)?;
        let penalty = OPTIONS.second_process_penalty;
        for _ in 0..2 {
            if double.log_likelihood > single.log_likelihood - penalty {
                double = double.select_likelier(fit_process(single.sequence, double.processes[0])?);
            }
        }
        Ok(if double.log_likelihood > single.log_likelihood + penalty { double } else { single })
    }

    /// Fits one process in addition to `fixed`, on a coarse grid and then a fine one.
    fn fit_process(
        series: &Series,
        sequence: &'a RowSequence,
        sample: NoiseSample,
        fixed: Process,
        runtime: &Runtime,
    ) -> Result<Self> {
        let search_grid = |timescales: Vec<f64>, ratios: [f64; 8]| {
            let models =
                runtime.map_items(timescales, 12.0 * series.len() as f64, |_, timescale| {
                    let values = sequence.compute_log_likelihoods(sample, timescale, ratios, fixed);
                    Ok(values.into_iter().zip(ratios).map(
                        move |(log_likelihood, variance_ratio)| Self {
                            sequence,
                            processes: [Process { timescale, variance_ratio }, fixed],
                            innovation_timescale: 0.0,
                            log_likelihood,
                        },
                    ))
                });
            models.map(|models| {
                models.into_iter().flatten().fold(Self::new_white(sequence), Self::select_likelier)
            })
        };
        let timescales = successors(Some(series.sampling.median_gap / 4.0), |timescale| {
            Some(timescale * OPTIONS.coarse_timescale_factor)
        });
        let timescales =
            timescales.take_while(|&timescale| timescale < 4.0 * series.sampling.baseline);
        let coarse = search_grid(timescales.collect(), OPTIONS.coarse_variance_ratios)?;
        let Process { timescale, variance_ratio } = coarse.processes[0];
        let factor = OPTIONS.fine_grid_factor;
        // The first ratio is zero, so that the grid includes the model without this process.
        let ratios =
            from_fn(|lane| lane.min(1) as f64 * variance_ratio * factor.powi(lane as i32 - 4));
        let fine = search_grid(vec![timescale / factor, timescale, timescale * factor], ratios)?;
        Ok(coarse.select_likelier(fine))
    }

    fn select_likelier(self, other: Self) -> Self {
        if other.log_likelihood > self.log_likelihood { other } else { self }
    }

    /// Returns the rows in filter order, each with the step that whitens data of this covariance.
    pub fn build_whitening_filter(&self, white_variance: &[f64]) -> Vec<FilterStep> {
        let decays = self.processes.map(|process| self.sequence.compute_decays(process.timescale));
        let ratios = self.processes.map(|process| process.variance_ratio);
        let mut covariance = [0.0; 3];
        let steps = self.sequence.rows.iter().enumerate().map(|(index, &row)| {
            let decay = [decays[0][index], decays[1][index]];
            let kalman = KalmanStep::new(&mut covariance, decay, ratios, white_variance[row]);
            let gap = self.sequence.gaps[index];
            let correlation = match self.innovation_timescale > 0.0 && gap > 0.0 && index > 1 {
                true => {
                    (-gap / self.innovation_timescale).exp().min(OPTIONS.max_innovation_correlation)
                }
                false => 0.0,
            };
            FilterStep::new(row, kalman, correlation)
        });
        steps.collect()
    }

    /// Computes the variance of `Σ contrast * noise`, relative to white noise of equal variance.
    fn compute_variance_inflation(&self, contrast: &[f64]) -> f64 {
        let (mut cross_terms, mut total_variance) = (0.0, 1.0);
        for Process { timescale, variance_ratio } in self.processes {
            let mut decayed_sum = 0.0;
            for (&row, decay) in
                self.sequence.rows.iter().zip(self.sequence.compute_decays(timescale))
            {
                cross_terms += variance_ratio * contrast[row] * decay * decayed_sum;
                decayed_sum = decay * decayed_sum + contrast[row];
            }
            total_variance += variance_ratio;
        }
        1.0 + 2.0 * cross_terms
            / total_variance
            / simd::dot(contrast, contrast).max(f64::MIN_POSITIVE)
    }
}

/// Estimates the factor by which autocorrelation of the standardized `residual` multiplies the
/// variance of `Σ contrast * residual`.
pub fn estimate_variance_inflation(
    series: &Series,
    residual: &[f64],
    contrast: &[f64],
    runtime: &Runtime,
) -> Result<f64> {
    if !is_autocorrelated(series, residual) {
        return Ok(1.0);
    }
    let sequences = list_row_sequences(series);
    let sample = NoiseSample { value: residual, white_variance: &vec![1.0; series.len()] };
    Ok(NoiseModel::fit_processes(series, &sequences, sample, runtime)?
        .compute_variance_inflation(contrast))
}

/// Whitens `value` under the noise model that is fitted to it.
pub fn whiten_values(series: &Series, value: &[f64], runtime: &Runtime) -> Result<Vec<f64>> {
    let (sequences, white_variance) = (list_row_sequences(series), &vec![1.0; series.len()]);
    let sample = NoiseSample { value, white_variance };
    Ok(NoiseModel::fit_sample(series, &sequences, sample, runtime)?.whiten_sample(sample))
}

/// Lists the candidate sequences: independent noise in each band, and noise common to all bands.
pub fn list_row_sequences(series: &Series) -> Vec<RowSequence> {
    let common =
        (series.bands.len() > 1).then(|| RowSequence::from_rows(series, series.time_order.clone()));
    [RowSequence::with_independent_bands(series)].into_iter().chain(common).collect()
}

/// Whether the lag-one autocorrelation of the standardized `residual` exceeds two standard errors.
/// This is a cheap test to run before fitting a model.
pub fn is_autocorrelated(series: &Series, residual: &[f64]) -> bool {
    let threshold = (2.0 / (residual.len() as f64).sqrt()).max(OPTIONS.min_autocorrelation)
        * simd::dot(residual, residual);
    let exceeds_threshold =
        |values: &[f64]| simd::dot(&values[1..], &values[..values.len() - 1]) > threshold;
    exceeds_threshold(residual)
        || (series.bands.len() > 1 && exceeds_threshold(&gather_rows(residual, &series.time_order)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kalman_likelihood_matches_bivariate_normal() {
        let sequence = RowSequence { rows: vec![0, 1], gaps: vec![f64::INFINITY, 0.7] };
        let sample = NoiseSample { value: &[0.4, -1.1], white_variance: &[1.0, 2.0] };
        let (ratios, fixed) =
            (OPTIONS.coarse_variance_ratios, Process { timescale: 5.0, variance_ratio: 0.3 });
        for (actual, ratio) in
            sequence.compute_log_likelihoods(sample, 2.0, ratios, fixed).iter().zip(ratios)
        {
            let (first, second) = (1.3 + ratio, 2.3 + ratio);
            let cross = ratio * (-0.7f64 / 2.0).exp() + 0.3 * (-0.7f64 / 5.0).exp();
            let determinant = first * second - cross * cross;
            let quadratic_form = (0.16 * second + 0.88 * cross + 1.21 * first) / determinant;
            assert!((actual + 0.5 * determinant.ln() + quadratic_form.ln()).abs() < 1e-9);
        }
    }
}
