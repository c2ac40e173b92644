//! The first stage of the search: peaks of sums of harmonics of one Fourier spectrum.
//!
//! The spectrum `|Σ w y exp(2πi f t)|²` ignores how the sampling couples the harmonics, so it only
//! proposes candidates. Its cost is that of an FFT over the grid, for any number of points.

use std::cmp::Ordering;

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime, simd};

use crate::nufft::Nufft;
use crate::target::Target;

struct ScreenOptions {
    /// Grid points in `1 / baseline`, the width of a peak, so that no peak falls between them.
    oversampling: f64,
    /// The spectrum extends to this harmonic of the highest frequency. Lower frequencies get more
    /// harmonics at no extra cost.
    min_harmonics: usize,
    /// A peak below this fraction of the highest one with as many harmonics is not worth a fit.
    min_relative_height: f32,
}

const OPTIONS: ScreenOptions =
    ScreenOptions { oversampling: 3.0, min_harmonics: 4, min_relative_height: 0.4 };

/// The largest instantiation of [`add_odd_harmonics`].
const MAX_HARMONICS: usize = 32;
/// Positions summed at a time; a multiple of `MAX_HARMONICS`.
const CHUNK_SIZE: usize = 4096;

/// Power at the multiples of `step`, of mean one under white noise.
#[derive(Clone)]
pub struct Spectrum {
    pub step: f64,
    pub power: Vec<f32>,
}

impl Spectrum {
    /// Computes the spectrum up to the lowest harmonics of every frequency in `range`.
    pub fn with_harmonics(
        target: &Target,
        range: FrequencyRange,
        runtime: &Runtime,
    ) -> Result<Self> {
        Self::new(target, OPTIONS.min_harmonics as f64 * range.high, runtime)
    }

    /// Computes the spectrum of the winsorized values up to `max_frequency`.
    ///
    /// The coherent sum over the bands, which is most sensitive in sparse data, has weight 2/3. The
    /// incoherent sum, which detects bands that are out of phase, has weight 1/3.
    pub fn new(target: &Target, max_frequency: f64, runtime: &Runtime) -> Result<Self> {
        let (series, mut amplitude) = (target.series, target.winsorized.clone());
        simd::update_elements(&mut amplitude, &target.weight, |value, weight| value * weight);
        let step = 1.0 / (OPTIONS.oversampling * series.sampling.baseline);
        let frequency_count = (max_frequency / step) as usize + 2 * MAX_HARMONICS;
        let transform =
            Nufft::<f32, 4>::new(step, frequency_count, series.len() / series.bands.len());
        let block_size = transform.block_size();
        let norm = simd::dot(&amplitude, &amplitude).sqrt().max(f64::MIN_POSITIVE);
        simd::map_in_place(&mut amplitude, |value| value / norm);
        let bands = &series.bands;
        let mut power = vec![0.0; frequency_count.next_multiple_of(block_size)];
        let cost = (5 * (block_size * bands.len() + series.len())) as f64;
        runtime.map_items(power.chunks_mut(block_size), cost, |block_index, power| {
            let first = step * (block_index * block_size) as f64;
            let mut coherent_sums = Vec::new();
            for band in bands {
                runtime.check_cancellation()?;
                let sums = transform.compute_sums(
                    &series.time[band.rows.clone()],
                    &amplitude[band.rows.clone()],
                    first,
                    1,
                );
                simd::update_elements(power, &sums, |power, sum| power + sum.norm_sqr());
                match coherent_sums.is_empty() {
                    true => coherent_sums = sums,
                    false => {
                        simd::update_elements(&mut coherent_sums, &sums, |sum, term| sum + term)
                    }
                }
            }
            if bands.len() > 1 {
                simd::update_elements(power, &coherent_sums, |incoherent, sum| {
                    (incoherent + 2.0 * sum.norm_sqr()) / 3.0
                });
            }
            Ok(())
        })?;
        power.truncate(frequency_count / MAX_HARMONICS * MAX_HARMONICS);
        Ok(Self { step, power })
    }

    /// Interpolates the power at `frequency` by a parabola. It is zero beyond the spectrum.
    pub fn get_power(&self, frequency: f64) -> f64 {
        let bin = ((frequency / self.step).round() as usize).max(1);
        let Some(&[before, center, after]) = self.power.get(bin - 1..bin + 2) else { return 0.0 };
        let shift = (frequency / self.step - bin as f64) as f32;
        let curvature = before + after - 2.0 * center;
        f64::from(center + 0.5 * shift * (after - before + shift * curvature)).max(1e-30)
    }

    /// Lists the interpolated frequencies of the local maxima from `low` to `high`.
    pub fn list_local_maxima(&self, low: f64, high: f64) -> impl Iterator<Item = f64> {
        let last = ((high / self.step) as usize + 1).min(self.power.len() - 2);
        (((low / self.step) as usize).max(1)..=last).filter_map(move |bin| {
            let [before, height, after] = [bin - 1, bin, bin + 1].map(|bin| self.power[bin]);
            let shift = 0.5 * (after - before) / (2.0 * height - before - after);
            let frequency = (bin as f64 + f64::from(shift)) * self.step;
            (height > before && height >= after && (low..=high).contains(&frequency))
                .then_some(frequency)
        })
    }

    /// Returns the frequencies of up to `max_count` peaks for each of 1, 2, 4, ... harmonics, best
    /// first.
    ///
    /// A sum is indexed by the position of its highest harmonic, so that doubling the harmonics
    /// only adds the odd ones, and the grid of the fundamental is refined in proportion.
    pub fn find_peaks(
        &self,
        range: FrequencyRange,
        point_count: usize,
        max_count: usize,
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let level_count =
            (point_count / 10).clamp(OPTIONS.min_harmonics, MAX_HARMONICS).ilog2() as usize + 1;
        let task_size = 16 * CHUNK_SIZE;
        let task_results = runtime.map_ranges(self.power.len(), task_size, 4.0, |positions| {
            let mut best = vec![TopPeaks::new(max_count); level_count];
            for start in positions.step_by(CHUNK_SIZE) {
                self.scan_chunk(start, range, &mut best);
            }
            Ok(best)
        })?;
        let mut frequencies = Vec::new();
        for level in 0..level_count {
            let mut merged = TopPeaks::new(max_count);
            merged.peaks =
                task_results.iter().flat_map(|result| &result[level].peaks).copied().collect();
            merged.discard_weakest();
            merged.peaks.sort_by(compare_scores);
            let max_height = merged.peaks.iter().map(|peak| peak.height).fold(0.0, f32::max);
            merged.peaks.retain(|peak| peak.height >= OPTIONS.min_relative_height * max_height);
            frequencies.extend(merged.peaks.iter().map(|peak| range.clamp(peak.frequency)));
        }
        if frequencies.is_empty() {
            frequencies.push(range.low.midpoint(range.high));
        }
        Ok(frequencies)
    }

    /// Adds the peaks among the `CHUNK_SIZE` positions from `start` to `best`, which has one entry
    /// for each power of two of harmonics.
    fn scan_chunk(&self, start: usize, range: FrequencyRange, best: &mut [TopPeaks]) {
        let mut sums = self.power[start..self.power.len().min(start + CHUNK_SIZE)].to_vec();
        let end = start + sums.len();
        let mut summed_harmonics = 1u32;
        for (level, best) in best.iter_mut().enumerate() {
            let step = self.step / f64::from(1 << level);
            let first = start.max((range.low / step) as usize);
            let last = end.min((range.high / step) as usize + 2);
            if first >= last {
                continue;
            }
            while summed_harmonics < 1 << level {
                summed_harmonics *= 2;
                let kernels = [
                    add_odd_harmonics::<2>,
                    add_odd_harmonics::<4>,
                    add_odd_harmonics::<8>,
                    add_odd_harmonics::<16>,
                    add_odd_harmonics::<32>,
                ];
                kernels[summed_harmonics.ilog2() as usize - 1](&self.power, start, &mut sums);
            }
            best.add_local_maxima(&sums[first - start..last - start], first, step);
        }
    }

    /// Returns the frequency and power of the maximum in each of `max_count` log-spaced intervals.
    pub fn downsample_power(&self, range: FrequencyRange, max_count: usize) -> Vec<[f64; 2]> {
        let ratio = (range.high / range.low).powf(1.0 / max_count as f64);
        let (mut maxima, mut edge) = (Vec::new(), range.low / self.step);
        for _ in 0..max_count {
            let bins = edge.ceil() as usize..(edge * ratio).ceil() as usize;
            if let Some(argmax) = bins.max_by_key(|&bin| self.power[bin].to_bits()) {
                maxima.push([argmax as f64 * self.step, f64::from(self.power[argmax])]);
            }
            edge *= ratio;
        }
        maxima
    }
}

/// Adds the odd harmonics below `H` to the sums from `start`. Every `H` positions, harmonic
/// `k` advances by `k` bins in the same pattern.
fn add_odd_harmonics<const H: usize>(power: &[f32], start: usize, sums: &mut [f32]) {
    simd::run_vectorized(
        #[inline(always)]
        || {
            for (group, sums) in (start / H..).zip(sums.as_chunks_mut::<H>().0) {
                for k in (1..H).step_by(2) {
                    let bins = &power[group * k..][..=k];
                    for (index, sum) in sums.iter_mut().enumerate() {
                        *sum += bins[(index * k + H / 2) / H];
                    }
                }
            }
        },
    );
}

#[derive(Clone, Copy)]
struct Peak {
    frequency: f64,
    height: f32,
    /// The height plus the log density of a log-uniform prior on the frequency.
    score: f32,
}

/// Orders peaks by descending score.
fn compare_scores(left: &Peak, right: &Peak) -> Ordering {
    right.score.total_cmp(&left.score)
}

/// The `max_count` best peaks so far.
#[derive(Clone)]
struct TopPeaks {
    peaks: Vec<Peak>,
    max_count: usize,
    /// The score that a peak must exceed.
    threshold: f32,
}

impl TopPeaks {
    fn new(max_count: usize) -> Self {
        Self { peaks: Vec::new(), max_count, threshold: f32::NEG_INFINITY }
    }

    /// Adds the local maxima of `sums`, including its endpoints. It starts at position `first`.
    fn add_local_maxima(&mut self, sums: &[f32], first: usize, step: f64) {
        const BLOCK_SIZE: usize = 32;
        let min_penalty = (first.max(1) as f32).ln();
        for (block_index, heights) in sums.chunks(BLOCK_SIZE).enumerate() {
            let threshold = self.threshold + min_penalty;
            if !heights.iter().fold(false, |any, &height| any | (height > threshold)) {
                continue;
            }
            for (index, &height) in
                (block_index * BLOCK_SIZE..).zip(heights).filter(|(_, height)| **height > threshold)
            {
                let before = sums[index.saturating_sub(1)];
                let after = sums[(index + 1).min(sums.len() - 1)];
                if height >= before && height >= after {
                    let curvature = (2.0 * height - before - after).max(f32::MIN_POSITIVE);
                    let shift = 0.5 * (after - before) / curvature;
                    let position = ((first + index) as f64 + f64::from(shift)).max(1.0);
                    let score = height + 0.25 * (after - before) * shift - (position as f32).ln();
                    self.peaks.push(Peak { frequency: position * step, height, score });
                }
            }
            if self.peaks.len() >= 2 * self.max_count {
                self.discard_weakest();
            }
        }
    }

    fn discard_weakest(&mut self) {
        if self.peaks.len() > self.max_count {
            self.threshold =
                self.peaks.select_nth_unstable_by(self.max_count, compare_scores).1.score;
            self.peaks.truncate(self.max_count);
        }
    }
}
