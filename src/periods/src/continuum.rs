//! The noise spectrum under the lines: a running median of the power, which lines do not raise.

use std::f64::consts::LN_2;

use pp_numeric::order;

use crate::sampling::Sampling;
use crate::screen::Spectrum;

/// Widths are in resolution elements, the spacing of independent values of the power.
struct ContinuumOptions {
    /// The half-width relative to the frequency. A centered window is unbiased on a monotone slope.
    relative_half_width: f64,
    min_half_width: f64,
    /// The half-width stops growing here, or at `max_bandwidth_fraction` of the frequency.
    max_half_width: f64,
    max_bandwidth_fraction: f64,
    /// The efficiency of the median of exponential values, relative to their mean.
    median_efficiency: f64,
    /// The limit on values in one median.
    max_sample_count: usize,
}

const OPTIONS: ContinuumOptions = ContinuumOptions {
    relative_half_width: 0.75,
    min_half_width: 6.0,
    max_half_width: 20.0,
    max_bandwidth_fraction: 0.05,
    median_efficiency: 0.7,
    max_sample_count: 400,
};

/// The mean power of the noise, interpolated between knots.
pub struct Continuum {
    /// Pairs of frequency and mean power, in ascending frequency.
    knots: Vec<[f64; 2]>,
    resolution: f64,
}

impl Continuum {
    pub fn new(spectrum: &Spectrum, sampling: &Sampling) -> Self {
        let mut continuum = Self { knots: Vec::new(), resolution: sampling.covered_time.recip() };
        let end = (spectrum.step * (spectrum.power.len() - 1) as f64)
            .min(sampling.regular_step.map_or(f64::INFINITY, |step| 0.5 / step));
        let (start, mut frequency) = ((0.5 * continuum.resolution).min(0.5 * end), 0.0);
        while frequency < end + continuum.compute_half_width(frequency) / 3.0 {
            let half_width = continuum.compute_half_width(frequency);
            let low = (frequency - half_width).min(end - 2.0 * half_width).max(start);
            let high = (low + 2.0 * half_width).min(end);
            let powers =
                &spectrum.power[(low / spectrum.step) as usize..=(high / spectrum.step) as usize];
            let stride = powers.len().div_ceil(OPTIONS.max_sample_count);
            let mut sample: Vec<f64> = powers.iter().step_by(stride).map(|&x| x.into()).collect();
            continuum.knots.push([frequency, (order::median(&mut sample) / LN_2).max(1e-12)]);
            frequency += half_width / 3.0;
        }
        continuum
    }

    fn compute_half_width(&self, frequency: f64) -> f64 {
        (OPTIONS.relative_half_width * frequency)
            .clamp(
                OPTIONS.min_half_width * self.resolution,
                OPTIONS.max_half_width * self.resolution,
            )
            .max(OPTIONS.max_bandwidth_fraction * frequency)
    }

    /// Interpolates the mean power of the noise at `frequency`.
    pub fn get_level(&self, frequency: f64) -> f64 {
        let index = self.knots.partition_point(|knot| knot[0] <= frequency);
        let (before, Some(after)) = (self.knots[index - 1], self.knots.get(index)) else {
            return self.knots[index - 1][1];
        };
        before[1] + (after[1] - before[1]) * (frequency - before[0]) / (after[0] - before[0])
    }

    /// Computes minus the log probability that noise exceeds `power` at `frequency`.
    pub fn compute_surprisal(&self, frequency: f64, power: f64) -> f64 {
        self.discount_for_estimation(frequency, power / self.get_level(frequency))
    }

    /// Converts the tail of an exponential distribution to that of an F distribution, because the
    /// level at `frequency` is estimated.
    pub fn discount_for_estimation(&self, frequency: f64, surprisal: f64) -> f64 {
        let count =
            2.0 * OPTIONS.median_efficiency * self.compute_half_width(frequency) / self.resolution;
        count * (surprisal / count).ln_1p()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn level_follows_a_slope_and_ignores_a_line() {
        let time: Vec<f64> = (0..1000).map(f64::from).collect();
        let mut power: Vec<f32> = (1..=1500).map(|bin| 1e3 / bin as f32).collect();
        power[599] = 1e6;
        let spectrum = Spectrum { step: 1.0 / 3000.0, power };
        let continuum = Continuum::new(&spectrum, &Sampling::new(&[&time], 999.0));
        assert!((continuum.get_level(0.2) * LN_2 / (1e3 / 600.0) - 1.0).abs() < 0.02);
    }
}
