//! The filter whose output is closest to an impulse train with a given rate.
//!
//! MOMEDA's closed form assumes impulses of one sign at exact times, which a slipping bearing does
//! not produce. It is therefore only one of several starting points. The objective is §19's
//! criterion on the squared output: the dependence of the power on the phase.

use std::f64::consts::TAU;

use pp_index::{Context, Index, Properties};
use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Matrix, Result, Runtime, simd};
use pp_search::{Candidate, Projector, Search};

use crate::initial_filters::{create_identity_filter, create_zero_phase_whitener};
use crate::lags::LagProjector;
use crate::repetition::{BandEnvelope, find_periodic_band, find_waveform_rate};
use crate::search;

struct PeriodicOptions {
    /// The limit on the phase bins in a period, which otherwise has one for each sample.
    max_phase_bins: f64,
    /// Each segment of about this many periods is folded separately, so that the phase may drift.
    periods_per_segment: f64,
    /// The limit on the phases tried for the MOMEDA filter, each of which costs a convolution.
    max_momeda_phases: f64,
}

const OPTIONS: PeriodicOptions =
    PeriodicOptions { max_phase_bins: 64.0, periods_per_segment: 200.0, max_momeda_phases: 32.0 };

/// The variance between phase bins of the mean square of a standardized series.
struct PhaseVariance {
    /// The bin of each window.
    window_bins: Vec<u32>,
    /// The number of windows in each bin.
    bin_counts: Vec<f64>,
}

impl PhaseVariance {
    fn new(lags: &LagProjector, frequency: f64) -> Self {
        let length = lags.layout.channel_length();
        let bins_per_period = frequency.recip().round().min(OPTIONS.max_phase_bins);
        let segment_count =
            (length as f64 * frequency / OPTIONS.periods_per_segment).ceil() as usize;
        let mut bin_counts =
            vec![0.0; lags.layout.channel_count * segment_count * bins_per_period as usize];
        let window_bins = lags.iter_window_starts().map(|start| {
            // The half-sample offset keeps the samples of an integer period off the bin edges.
            let phase = (((start % length) as f64 + 0.5) * frequency).fract();
            let segment = start * segment_count / length;
            let bin = segment * bins_per_period as usize + (phase * bins_per_period) as usize;
            bin_counts[bin] += 1.0;
            bin as u32
        });
        Self { window_bins: window_bins.collect(), bin_counts }
    }
}

impl Index for PhaseVariance {
    fn properties(&self) -> Properties {
        Properties::affine(1)
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        _: Context<'_>,
    ) -> Result<f64> {
        let (output, mut excess_power) = (view.row(0), vec![0.0; self.bin_counts.len()]);
        for (&bin, value) in self.window_bins.iter().zip(output) {
            excess_power[bin as usize] += value * value - 1.0;
        }
        simd::update_elements(&mut excess_power, &self.bin_counts, |sum, count| {
            sum / count.max(1.0)
        });
        let weight = 1.0 / output.len() as f64;
        if let Some(gradient) = gradient {
            let derivatives = gradient.row_mut(0).iter_mut();
            for ((derivative, &bin), value) in derivatives.zip(&self.window_bins).zip(output) {
                *derivative = 4.0 * weight * value * excess_power[bin as usize];
            }
        }
        let [sum_of_squares] =
            simd::sum_pair_terms(&excess_power, &self.bin_counts, |excess, count| {
                [count * excess * excess]
            });
        Ok(weight * sum_of_squares)
    }
}

/// The search for periodic impulses, with the envelope analysis that precedes any fitting of taps.
pub struct PeriodicSearch<'a> {
    lags: &'a LagProjector<'a>,
    range: FrequencyRange,
    whitening_filter: Vec<f64>,
    whitened_channels: Vec<Vec<f64>>,
    envelope: Option<BandEnvelope>,
}

impl<'a> PeriodicSearch<'a> {
    pub fn new(lags: &'a LagProjector, range: FrequencyRange, runtime: &Runtime) -> Result<Self> {
        let whitening_filter = create_zero_phase_whitener(lags);
        let whitened_channels = lags.filter_channels(&whitening_filter, runtime)?;
        let envelope = find_periodic_band(&whitened_channels, range, runtime)?;
        Ok(Self { lags, range, whitening_filter, whitened_channels, envelope })
    }

    /// The repetition rate of the envelope of the best band, if it is significant.
    pub fn envelope_rate(&self) -> Option<f64> {
        let harmonics = self.envelope?.harmonics;
        harmonics.is_significant().then_some(harmonics.frequency)
    }

    /// Returns the rates to try when none is significant.
    pub fn propose_rates(&self, runtime: &Runtime) -> Result<Vec<f64>> {
        let waveform_rate = find_waveform_rate(&self.whitened_channels, self.range, runtime)?;
        let envelope_rate = self.envelope.map(|envelope| envelope.harmonics.frequency);
        Ok(envelope_rate.into_iter().chain([waveform_rate]).collect())
    }

    /// Returns the best filter for any of `rates`. `blind_frame`, in whitened coordinates, is one
    /// of the starting points.
    pub fn optimize_filter(
        &self,
        rates: &[f64],
        blind_frame: &Matrix,
        runtime: &Runtime,
    ) -> Result<Candidate> {
        let lags = self.lags;
        let optima = runtime.map(rates.len(), 0.0, |rate_index| {
            let index = PhaseVariance::new(lags, rates[rate_index]);
            let search = Search::new(lags, &index, runtime);
            let mut frames = vec![
                blind_frame.clone(),
                lags.taps_to_frame(&create_identity_filter(lags.layout)),
                compute_momeda_frame(lags, rates[rate_index], runtime)?,
            ];
            frames.extend(self.envelope.map(|envelope| {
                lags.taps_to_frame(&apply_band_pass(&self.whitening_filter, envelope.band))
            }));
            let candidates =
                frames.into_iter().map(|frame| search.create_candidate(frame)).collect();
            let best = search.run_successive_halving(candidates, 1)?.swap_remove(0);
            search.refine_optimum(best, search::OPTIONS.tolerance)
        })?;
        let best = optima.into_iter().max_by(|left, right| left.value.total_cmp(&right.value));
        Ok(best.expect("rates is not empty"))
    }
}

/// Returns the MOMEDA filter in whitened coordinates: the sum of the windows one period apart.
/// The best of several phases is used, because a short filter cannot delay by a whole period.
fn compute_momeda_frame(lags: &LagProjector, frequency: f64, runtime: &Runtime) -> Result<Matrix> {
    let (length, tap_count) = (lags.layout.channel_length(), lags.layout.tap_count());
    let phase_count =
        (2.0 / (frequency * tap_count as f64)).ceil().clamp(2.0, OPTIONS.max_momeda_phases);
    let sums = runtime.map(phase_count as usize, 10.0 * lags.window_count() as f64, |phase| {
        let impulse_train = lags.iter_window_starts().map(|start| {
            let cycles = (start % length) as f64 * frequency + phase as f64 / phase_count;
            (1.0 - (cycles - cycles.round()).abs() / frequency).max(0.0) - frequency
        });
        lags.apply_adjoint(
            &Matrix::from_vec(1, lags.window_count(), impulse_train.collect()),
            runtime,
        )
    })?;
    let compute_energy = |sum: &Matrix| simd::dot(sum.as_slice(), sum.as_slice());
    let best = sums
        .into_iter()
        .max_by(|left, right| compute_energy(left).total_cmp(&compute_energy(right)));
    Ok(best.expect("phase_count is at least 2"))
}

/// Convolves `taps` with the ideal band-pass filter of `band`.
fn apply_band_pass(taps: &[f64], band: FrequencyRange) -> Vec<f64> {
    let kernel: Vec<f64> = (0..taps.len())
        .map(|lag| lag as f64 * TAU)
        .map(|angle| match angle {
            0.0 => band.high - band.low,
            _ => ((angle * band.high).sin() - (angle * band.low).sin()) / angle,
        })
        .collect();
    let compute_tap = |target: usize| {
        taps.iter().enumerate().map(|(tap, weight)| weight * kernel[tap.abs_diff(target)]).sum()
    };
    (0..taps.len()).map(compute_tap).collect()
}
