//! Whether a folded shape is an eclipse, and the resulting prior odds of a doubled period.

use std::f64::consts::TAU;

use pp_numeric::simd;

use super::options::OPTIONS;
use crate::fit::ComponentFit;
use crate::harmonics::{CosSin, compute_cos_sin, evaluate_series};
use crate::series::{MIN_VARIANCE, Series};
use crate::target::Target;

/// The number of phases at which the extremum of a shape is first located.
const GRID_SIZE: usize = 256;

/// The prior belief that the series is the light curve of an eclipsing binary star.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BinaryPrior {
    Unlikely,
    Possible,
    Known,
}

/// Features of a folded shape that do not depend on its sign.
pub struct ShapeFeatures {
    /// The phase of the extremum that is furthest from the mean.
    extremum_phase: f64,
    /// The value half a cycle from the extremum.
    opposite_value: f64,
    /// The fraction of the variance that is odd about the extremum, in excess of the noise.
    asymmetry: f64,
    /// The even amplitude of the second harmonic relative to the first: 0 for a sinusoid, near 1
    /// for a narrow eclipse, and greater if there is a secondary eclipse.
    sharpness: f64,
    /// The odd amplitude of the second harmonic relative to the first.
    skew: f64,
    /// The standard error of `sharpness` and of `skew`.
    standard_error: f64,
}

/// Returns the even and the odd coefficient of each harmonic about `phase`.
fn shift_harmonics(terms: &[CosSin], phase: f64) -> impl Iterator<Item = CosSin> {
    terms.iter().enumerate().skip(1).map(move |(order, [even, odd])| {
        let [cos, sin] = compute_cos_sin(order as f64 * phase);
        [even * cos + odd * sin, odd * cos - even * sin]
    })
}

impl ShapeFeatures {
    pub fn new(target: &Target, fit: &ComponentFit) -> Self {
        let harmonic_count = fit.harmonic_count().clamp(2, 12);
        let power = fit.compute_harmonic_powers().iter().sum::<f64>();
        let terms = fit
            .build_pooled_equations(target.series, &target.value, fit.frequency, harmonic_count)
            .fit_shape(|_| power + MIN_VARIANCE, harmonic_count, 0)
            .to_terms();
        let grid: Vec<f64> = (0..GRID_SIZE).map(|index| index as f64 / GRID_SIZE as f64).collect();
        let values = evaluate_series(&grid, 1.0, &terms);
        let extremum_index = (0..GRID_SIZE)
            .max_by(|&left, &right| values[left].abs().total_cmp(&values[right].abs()))
            .expect("the grid is not empty");
        let (odd_squares, extremum_phase) = (-25..=25)
            .map(|step| grid[extremum_index] + f64::from(step) / (250 * harmonic_count) as f64)
            .map(|phase| {
                (shift_harmonics(&terms, phase).map(|[_, odd]| odd * odd).sum::<f64>(), phase)
            })
            .min_by(|left, right| left.0.total_cmp(&right.0))
            .expect("the range of steps is not empty");
        let even: Vec<f64> =
            shift_harmonics(&terms, extremum_phase).map(|[even, _]| even).collect();
        let fundamental_phase = terms[1][1].atan2(terms[1][0]) / TAU;
        let [_, second_odd] = shift_harmonics(&terms, fundamental_phase)
            .nth(1)
            .expect("harmonic_count is at least 2");
        let noise_variance = 2.5 * fit.design_effect / simd::sum(&fit.weight);
        let excess_squares = odd_squares - 2.0 * (harmonic_count - 1) as f64 * noise_variance;
        Self {
            extremum_phase,
            opposite_value: values[(extremum_index + GRID_SIZE / 2) % GRID_SIZE],
            asymmetry: excess_squares.max(0.0) / (2.0 * power),
            sharpness: even[1] / even[0],
            skew: (second_odd / even[0]).abs(),
            standard_error: noise_variance.sqrt() / even[0].abs(),
        }
    }

    /// Whether the shape is a symmetric dip or pulse, significantly sharper than a sinusoid.
    pub fn is_eclipse(&self) -> bool {
        self.sharpness > (4.0 * self.standard_error).max(0.08)
            && self.skew < 0.2 * self.sharpness + 2.5 * self.standard_error
            && self.asymmetry < 0.03
    }

    /// Whether the shape is one eclipse that is too narrow for a contact binary.
    pub fn is_narrow_eclipse(&self) -> bool {
        self.is_eclipse()
            && self.lacks_secondary()
            && self.sharpness > OPTIONS.max_contact_sharpness
    }

    /// Whether there is no secondary eclipse opposite the extremum.
    pub fn lacks_secondary(&self) -> bool {
        self.sharpness <= 1.0 + 3.0 * self.standard_error
    }

    /// Returns the prior log odds that the period is twice that of this shape.
    ///
    /// A broad eclipse indicates a contact binary, which always has two in each orbit. A shape with
    /// a secondary eclipse already covers a whole orbit.
    pub fn get_doubling_log_odds(&self, prior: BinaryPrior) -> f64 {
        match (prior, self.is_eclipse()) {
            (_, true) if !self.lacks_secondary() => OPTIONS.unlikely_log_odds,
            (BinaryPrior::Known, _) if self.sharpness < 1.0 => OPTIONS.likely_log_odds,
            (BinaryPrior::Possible, true) if self.sharpness < OPTIONS.max_contact_sharpness => {
                OPTIONS.likely_log_odds
            }
            (BinaryPrior::Unlikely, true) => OPTIONS.non_binary_eclipse_log_odds,
            (_, true) => OPTIONS.eclipse_log_odds,
            (_, false) => OPTIONS.unlikely_log_odds,
        }
    }

    /// Returns the log Bayes factor for odd and even eclipses of different depths.
    pub fn test_depth_difference(
        &self,
        series: &Series,
        fit: &ComponentFit,
        residual: &[f64],
    ) -> f64 {
        let prior_variance = OPTIONS.depth_difference_scale * OPTIONS.depth_difference_scale;
        let (mut information, mut score) = (0.0, 0.0);
        for (band, terms) in series.bands.iter().zip(&fit.terms) {
            for row in band.rows.clone() {
                let cycle =
                    series.time[row] * fit.frequency - self.extremum_phase + simd::ROUNDING_OFFSET;
                let sign = 1.0 - 2.0 * (cycle.to_bits() & 1) as f64;
                let regressor = sign * (fit.fitted[row] - terms[0][0] - self.opposite_value);
                let weighted = regressor * fit.weight[row] / fit.design_effect;
                information += weighted * regressor;
                score += weighted * residual[row];
            }
        }
        0.5 * score * score / (information + 1.0 / prior_variance)
            - 0.5 * (information * prior_variance).ln_1p()
    }
}
