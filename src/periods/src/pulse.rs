//! Narrow periodic pulses, such as transits, whose power is spread over too many harmonics.
//!
//! A box has three parameters at any width. The search anchors it on each of the strongest single
//! events, which fixes the phase, and scans the period. The statistic omits the anchor, so that one
//! event is never a period.

use std::f64::consts::{PI, TAU};
use std::iter::successors;

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime};

use crate::harmonics::CosSin;
use crate::series::Series;

struct PulseOptions {
    /// The limits on the width, as a fraction of the period. Wider shapes suit a Fourier series.
    min_duty_cycle: f64,
    max_duty_cycle: f64,
    /// The limit on the width as a fraction of the observed time, which keeps noise from fitting.
    max_width_fraction: f64,
    /// The ratio between successive widths.
    width_factor: f64,
    anchor_count: usize,
    /// The limit on boxes from which their scale under noise is estimated.
    max_scale_sample_count: usize,
    /// The scan sums this many cycles on each side of the anchor, so its cost does not grow with
    /// the baseline. Refinement then doubles that reach until it covers the series.
    scan_reach: f64,
    /// The limit on cells of the time grid.
    max_cell_count: f64,
    /// The harmonics of the exported curve, for each width in a period, and their limit.
    harmonics_per_width: f64,
    max_harmonics: usize,
}

const OPTIONS: PulseOptions = PulseOptions {
    min_duty_cycle: 0.0007,
    max_duty_cycle: 0.06,
    max_width_fraction: 0.02,
    width_factor: 1.5,
    anchor_count: 6,
    max_scale_sample_count: 2000,
    scan_reach: 10.0,
    max_cell_count: 4e6,
    harmonics_per_width: 4.0,
    max_harmonics: 2048,
};

/// A periodic box.
#[derive(Clone, Copy)]
pub struct Pulse {
    /// The time of the center of one event.
    center: f64,
    pub period: f64,
    width: f64,
    /// 1 for a peak and -1 for a dip.
    sign: f64,
}

impl Pulse {
    /// Computes the Fourier series of a box of unit height, with Lanczos factors against ringing.
    pub fn compute_terms(&self) -> Vec<CosSin> {
        let (duty_cycle, sinc) = (self.width / self.period, |x: f64| (PI * x).sin() / (PI * x));
        let count =
            ((OPTIONS.harmonics_per_width / duty_cycle) as usize).min(OPTIONS.max_harmonics);
        let terms = (1..=count).map(|order| order as f64).map(|order| {
            let size = 2.0 * duty_cycle * sinc(order * duty_cycle) * sinc(order / count as f64);
            let (sin, cos) = (TAU * order * self.center / self.period).sin_cos();
            [size * cos, size * sin]
        });
        [[0.0; 2]].into_iter().chain(terms).collect()
    }

    /// Estimates the standard error of the frequency. `information` is the squared signal-to-noise
    /// ratio of all events together. An edge is located to within the cadence, or the time in
    /// which the step exceeds the noise.
    pub fn estimate_frequency_error(&self, series: &Series, information: f64) -> f64 {
        let sampling = &series.sampling;
        let event_count = (sampling.covered_time / self.period).max(2.0);
        let timing_error = (0.5 * sampling.median_gap)
            .hypot(3.0 * self.width * event_count / information.max(event_count));
        timing_error * (12.0 / event_count).sqrt() / (sampling.baseline * self.period)
    }
}

/// Cumulative sums of white noise scores on an even grid of times.
pub struct PulseSearch {
    /// The sum and the count of the scores before each cell.
    cumulative: Vec<[f64; 2]>,
    start: f64,
    cell_width: f64,
    baseline: f64,
    min_width: f64,
    max_width: f64,
}

impl PulseSearch {
    /// `scores` are independent and standard normal, if the series has no pulses.
    pub fn new(series: &Series, scores: &[f64]) -> Self {
        let baseline = series.sampling.baseline;
        let min_width = series.sampling.median_gap.max(3.0 * baseline / OPTIONS.max_cell_count);
        let cell_width = min_width / 3.0;
        let start = -0.5 * (baseline + cell_width);
        let mut cumulative = vec![[0.0; 2]; (baseline / cell_width) as usize + 4];
        for (time, score) in series.time.iter().zip(scores) {
            let cell = &mut cumulative[((time - start) / cell_width) as usize + 1];
            *cell = [cell[0] + score, cell[1] + 1.0];
        }
        let mut total = [0.0; 2];
        for cell in &mut cumulative {
            total = [total[0] + cell[0], total[1] + cell[1]];
            *cell = total;
        }
        let max_width = OPTIONS.max_width_fraction * series.sampling.covered_time;
        Self { cumulative, start, cell_width, baseline, min_width, max_width }
    }

    /// Returns the sum and the count of the scores in one box.
    #[inline]
    fn sum_event(&self, center: f64, width: f64) -> [f64; 2] {
        let (position, half) =
            ((center - self.start) / self.cell_width + 0.5, 0.5 * width / self.cell_width);
        let [before, after] = [position - half, position + half]
            .map(|edge| self.cumulative[(edge as usize).min(self.cumulative.len() - 1)]);
        [after[0] - before[0], after[1] - before[1]]
    }

    /// Lists the sum and the count of each event within `reach` cycles of the anchor.
    fn list_events(&self, pulse: Pulse, reach: f64) -> impl Iterator<Item = [f64; 2]> {
        let [first, last] = [-0.5, 0.5].map(|side| {
            let distance = side * (self.baseline + pulse.width) - pulse.center;
            (distance / pulse.period).clamp(-reach, reach) as i32
        });
        (first..=last).map(move |cycle| {
            self.sum_event(pulse.center + f64::from(cycle) * pulse.period, pulse.width)
        })
    }

    /// Computes the z-score of the events within `reach` cycles, excluding the strongest.
    fn compute_z_score(&self, pulse: Pulse, reach: f64) -> f64 {
        let (mut total, mut strongest) = ([0.0; 2], [0.0; 2]);
        for [sum, count] in self.list_events(pulse, reach) {
            total = [total[0] + pulse.sign * sum, total[1] + count];
            if pulse.sign * sum > strongest[0] {
                strongest = [pulse.sign * sum, count];
            }
        }
        (total[0] - strongest[0]) / (total[1] - strongest[1]).max(1.0).sqrt()
    }

    /// Lists the strongest events that do not overlap, each at its best width. Their period is
    /// `max_period`.
    fn list_anchors(&self, max_period: f64) -> Vec<Pulse> {
        let widths = successors(Some(self.min_width), |width| Some(width * OPTIONS.width_factor));
        let mut events = Vec::new();
        for width in widths
            .take_while(|&width| width <= self.max_width.min(OPTIONS.max_duty_cycle * max_period))
        {
            let step = (width / 4.0).max(self.min_width / 2.0);
            for index in 0..=(self.baseline / step) as usize {
                let center = index as f64 * step - 0.5 * self.baseline;
                let [sum, count] = self.sum_event(center, width);
                if sum * sum > 4.0 * count {
                    let event = Pulse { center, period: max_period, width, sign: sum.signum() };
                    events.push((sum * sum / count, event));
                }
            }
        }
        let mut anchors = Vec::new();
        while anchors.len() < OPTIONS.anchor_count
            && let Some(&(_, best)) = events.iter().max_by(|left, right| left.0.total_cmp(&right.0))
        {
            events
                .retain(|(_, event)| (event.center - best.center).abs() > event.width + best.width);
            anchors.push(best);
        }
        anchors
    }

    /// Scans the periods from `min_period` to that of `anchor`, and refines the best.
    fn scan_periods(&self, anchor: Pulse, min_period: f64, max_period: f64) -> Option<Pulse> {
        let max_period = max_period.min(anchor.width / OPTIONS.min_duty_cycle);
        let periods =
            successors(Some(min_period.max(anchor.width / OPTIONS.max_duty_cycle)), |period| {
                let reach = OPTIONS.scan_reach.min(self.baseline / period);
                Some(period + 0.4 * anchor.width / reach)
            });
        let (_, mut best) = (periods.take_while(|&period| period <= max_period))
            .map(|period| Pulse { period, ..anchor })
            .map(|pulse| (self.compute_z_score(pulse, OPTIONS.scan_reach), pulse))
            .max_by(|left, right| left.0.total_cmp(&right.0))?;
        let (mut reach, cycles) = (OPTIONS.scan_reach, self.baseline / best.period);
        loop {
            best = self.refine_pulse(best, reach.min(cycles).max(1.0), min_period < max_period);
            if reach >= cycles {
                return Some(best);
            }
            reach *= 2.0;
        }
    }

    /// Maximizes the z-score of all events within `reach` cycles, by a pattern search.
    fn refine_pulse(&self, pulse: Pulse, reach: f64, is_period_free: bool) -> Pulse {
        let compute_score = |pulse: Pulse| {
            let [sum, count] = (self.list_events(pulse, reach + 1.0))
                .fold([0.0; 2], |total, event| [total[0] + event[0], total[1] + event[1]]);
            pulse.sign * sum / count.max(1.0).sqrt()
        };
        let mut best = (compute_score(pulse), pulse);
        for fraction in [0.5, 0.5, 0.25, 0.25, 0.12, 0.12, 0.06] {
            let Pulse { center, period, width, sign } = best.1;
            for index in 0..27 {
                let [shift, stretch, widening] =
                    [1, 3, 9].map(|base| f64::from(index / base % 3 - 1) * fraction * width);
                let trial = Pulse {
                    center: center + shift,
                    period: period + f64::from(u8::from(is_period_free)) * stretch / reach,
                    width: (width + widening).min(self.max_width).max(self.min_width),
                    sign,
                };
                let score = compute_score(trial);
                if score > best.0 {
                    best = (score, trial);
                }
            }
        }
        best.1
    }

    /// Returns the best pulse with a frequency in `scanned`, and its evidence: minus the log of a
    /// Bonferroni bound on the probability that noise gives as strong a one in `searched`.
    pub fn find_pulse(
        &self,
        scanned: FrequencyRange,
        searched: FrequencyRange,
        runtime: &Runtime,
    ) -> Result<Option<(Pulse, f64)>> {
        let (min_period, max_period) = (scanned.high.recip(), scanned.low.recip());
        let pulses = runtime.map_items(self.list_anchors(max_period), 1e6, |_, anchor| {
            let Some(pulse) = self.scan_periods(anchor, min_period, max_period) else {
                return Ok(None);
            };
            // The scan sees more of a long period's events, and so may select a multiple.
            let fractions =
                [1.0, 2.0, 3.0].map(|divisor| Pulse { period: pulse.period / divisor, ..pulse });
            Ok((fractions.into_iter())
                .filter(|other| other.period == pulse.period || other.period >= min_period)
                .map(|pulse| (pulse, -self.compute_log_p_value(pulse, searched)))
                .max_by(|left, right| left.1.total_cmp(&right.1)))
        })?;
        Ok(pulses.into_iter().flatten().max_by(|left, right| left.1.total_cmp(&right.1)))
    }

    /// Estimates the standard deviation of the z-score of one box, which exceeds one if the scores
    /// are still correlated. Values are clipped at three of these, to exclude the events.
    fn estimate_box_scale(&self, width: f64) -> f64 {
        let count = ((2.0 * self.baseline / width) as usize).min(OPTIONS.max_scale_sample_count);
        let squares: Vec<f64> = (0..count)
            .map(|index| {
                self.sum_event(self.baseline * ((index as f64 + 0.5) / count as f64 - 0.5), width)
            })
            .filter(|&[_, count]| count > 0.0)
            .map(|[sum, count]| sum * sum / count)
            .collect();
        let variance = (0..4).fold(1.0, |variance: f64, _| {
            let sum: f64 = squares.iter().map(|square| square.min(9.0 * variance)).sum();
            (sum / squares.len() as f64).max(1.0)
        });
        variance.sqrt()
    }

    /// The trials are the anchors, widths and frequencies, with a log-uniform prior on the last.
    fn compute_log_p_value(&self, pulse: Pulse, range: FrequencyRange) -> f64 {
        let z_score =
            self.compute_z_score(pulse, f64::from(i32::MAX)) / self.estimate_box_scale(pulse.width);
        let z_score = z_score.max(1.0);
        let frequency_count =
            1.0 + z_score * z_score * self.baseline / pulse.width * (range.high / range.low).ln();
        let trial_count = frequency_count * OPTIONS.anchor_count as f64 * z_score * z_score;
        trial_count.ln() - 0.5 * z_score * z_score - (z_score * TAU.sqrt()).ln()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harmonics::evaluate_series;

    #[test]
    fn terms_give_a_box_of_unit_height() {
        let terms = Pulse { center: 0.7, period: 2.0, width: 0.02, sign: 1.0 }.compute_terms();
        let values = evaluate_series(&[2.7, 0.71, 0.2], 0.5, &terms);
        for (actual, expected) in values.iter().zip([1.0, 0.5, 0.0]) {
            assert!((actual + 0.01 - expected).abs() < 0.02, "{actual} differs from {expected}");
        }
    }
}
