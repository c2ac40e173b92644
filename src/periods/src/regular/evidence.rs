//! The evidence for lines against correlated noise, as minus the log of a false-alarm probability.

use std::f64::consts::TAU;

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime};

use crate::continuum::Continuum;
use crate::noise;
use crate::sampling::MAX_CYCLES;
use crate::screen::Spectrum;
use crate::significance::{Hypothesis, NullModel, compute_p_value};
use crate::target::Target;

/// The spectrum extends to this harmonic of the highest frequency, or to the Nyquist frequency.
pub const MAX_HARMONICS: usize = 32;

/// The spectrum of a series, before and after whitening.
///
/// The fitted noise model removes steep slopes, whose leakage would hide the lines. The continuum
/// then corrects what that model misses.
pub struct LineSpectrum {
    pub raw: Spectrum,
    pub whitened: Spectrum,
    pub continuum: Continuum,
    /// The variance of a sinusoid of unit power in `raw`.
    variance_per_power: f64,
}

impl LineSpectrum {
    pub fn new(target: &Target, range: FrequencyRange, runtime: &Runtime) -> Result<Self> {
        let series = target.series;
        let max_frequency = series
            .sampling
            .get_nyquist_frequency()
            .min(MAX_HARMONICS as f64 * range.high)
            .min(MAX_CYCLES / series.sampling.baseline)
            .max(range.high);
        let raw = Spectrum::new(target, max_frequency, runtime)?;
        let whitened = if noise::is_autocorrelated(series, &target.winsorized) {
            let values = noise::whiten_values(series, &target.winsorized, runtime)?;
            Spectrum::new(&Target::new(series, values), max_frequency, runtime)?
        } else {
            raw.clone()
        };
        let continuum = Continuum::new(&whitened, &series.sampling);
        let variance_per_power = 2.0 * target.variance / series.len() as f64;
        Ok(Self { raw, whitened, continuum, variance_per_power })
    }

    /// Computes minus the log probability that noise exceeds the power at `frequency`.
    pub fn compute_surprisal(&self, frequency: f64) -> f64 {
        self.continuum.compute_surprisal(frequency, self.whitened.get_power(frequency))
    }

    /// Returns the variance of the sinusoid at `frequency`, including the noise in it.
    pub fn get_variance(&self, frequency: f64) -> f64 {
        self.variance_per_power * self.raw.get_power(frequency)
    }

    /// Estimates the variance of the sinusoid at `frequency`, in excess of `margin` times the noise.
    pub fn estimate_excess_variance(&self, frequency: f64, margin: f64) -> f64 {
        let noise_fraction =
            self.continuum.get_level(frequency) / self.whitened.get_power(frequency);
        self.get_variance(frequency) * (1.0 - margin * noise_fraction).max(0.0)
    }
}

/// Returns the highest evidence of a prefix of `surprisals`, and the length of that prefix.
///
/// A sum of `n` surprisals is gamma distributed under noise. Its tail has the saddlepoint
/// approximation, and the choice of `n` costs `penalty_exponent * ln n`.
pub fn combine_surprisals(
    surprisals: impl Iterator<Item = f64>,
    penalty_exponent: f64,
) -> (f64, usize) {
    let (mut best, mut sum) = ((0.0, 1), 0.0);
    for (length, surprisal) in (1..).zip(surprisals) {
        sum += surprisal;
        let count = length as f64;
        if sum > count {
            let excess = sum / count - 1.0;
            let evidence = count * (excess - excess.ln_1p())
                + ((TAU * count).sqrt() * excess).max(2.0).ln()
                - penalty_exponent * count.ln();
            if evidence > best.0 {
                best = (evidence, length);
            }
        }
    }
    best
}

/// Computes the evidence by generalized least squares. A line of few cycles needs this, because it
/// has too few neighbors for a continuum.
pub fn compute_exact_evidence(
    target: &Target,
    hypothesis: Hypothesis,
    runtime: &Runtime,
) -> Result<f64> {
    Ok(-compute_p_value(target, hypothesis, NullModel::Correlated, runtime)?.ln())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn combined_evidence_matches_the_gamma_tail() {
        // The tail of a sum of two exponentials is (1 + x) exp(-x).
        let (evidence, length) = combine_surprisals([9.0, 11.0, 0.1].into_iter(), 0.0);
        assert_eq!(length, 2);
        assert!((evidence - (20.0 - 21f64.ln())).abs() < 0.2);
    }
}
