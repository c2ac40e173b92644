//! The frequencies that a new component may take.

use pp_numeric::fourier::FrequencyRange;

use crate::family::BinaryPrior;
use crate::target::Target;

/// Frequencies closer than this many cycles over the baseline are the same peak.
pub const SAME_PEAK_CYCLES: f64 = 0.15;
/// Components closer than this many cycles over the baseline cannot be resolved.
const MIN_SEPARATION_CYCLES: f64 = 0.5;

/// The frequency range, and the constraints from the rest of the model.
#[derive(Clone, Copy)]
pub struct SearchConstraints<'a> {
    pub range: FrequencyRange,
    /// The frequencies of the other components, and of rejected ones.
    pub occupied_frequencies: &'a [f64],
    /// Whether the model may have more components than this one.
    pub allows_several_components: bool,
    pub binary_prior: BinaryPrior,
    /// The degree of the trend that has been subtracted.
    pub trend_degree: usize,
    /// The degree that the trend may reach once the component is fitted.
    pub max_trend_degree: usize,
}

impl SearchConstraints<'_> {
    pub fn is_occupied(&self, target: &Target, frequency: f64) -> bool {
        is_near(target, self.occupied_frequencies, frequency, MIN_SEPARATION_CYCLES)
    }

    pub fn is_available(&self, target: &Target, frequency: f64) -> bool {
        self.range.contains(frequency) && !self.is_occupied(target, frequency)
    }
}

/// Whether `frequency` differs from one of `others` by less than `cycles` over the baseline.
pub fn is_near(target: &Target, others: &[f64], frequency: f64, cycles: f64) -> bool {
    let distance = cycles / target.series.sampling.baseline;
    others.iter().any(|other| (other - frequency).abs() < distance)
}
