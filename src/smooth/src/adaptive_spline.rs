//! A smoothing spline whose knots follow the data.
//!
//! The default knots are few and uniform. Where the residuals are serially correlated, the knots
//! are refined, and where x is crowded, they are also tried at quantiles of x. An information
//! criterion decides.

use pp_numeric::{Result, Runtime, simd};

use crate::penalized_spline::fit_penalized_spline;
use crate::{Curve, Scatterplot, SplineFit};

struct AdaptationOptions {
    /// The factor between successive numbers of segments.
    refinement_factor: usize,
    /// The most segments, which bounds the cost of selecting the penalty.
    max_segment_count: usize,
    /// Akaike's penalty times 1.4, which corrects its tendency to overfit (Kim and Gu 2004).
    penalty_per_df: f64,
    /// Past this, the knots and not the penalty limit the fit.
    max_df_per_segment: f64,
    /// The numbers of adjacent residuals that are summed. Short blocks detect short cycles, and
    /// long ones a weak signal.
    block_lengths: [usize; 3],
    /// The standard score of those sums' variance above which the residuals hold signal.
    min_score: f64,
    /// x is crowded if one of 32 equal intervals holds this many times its part of the points.
    min_crowding: f64,
}

const OPTIONS: AdaptationOptions = AdaptationOptions {
    refinement_factor: 4,
    max_segment_count: 100_000,
    penalty_per_df: 2.8,
    max_df_per_segment: 0.6,
    block_lengths: [2, 8, 64],
    min_score: 3.5,
    min_crowding: 6.0,
};

/// A spline of x, or of a monotone function of x.
pub struct AdaptiveSpline {
    /// The spline, of the scaled y.
    pub fit: SplineFit,
    /// If present, the spline's argument is the polyline through `(quantiles[k], k)`.
    pub quantiles: Option<Vec<f64>>,
    /// Its value at each distinct x.
    pub values: Vec<f64>,
}

/// Selects the knots and the penalty.
pub(crate) fn fit_adaptive_spline(
    scatterplot: &Scatterplot,
    runtime: &Runtime,
) -> Result<AdaptiveSpline> {
    let (uniform, uniform_score) = refine_knots(scatterplot, runtime)?;
    let Some(quantiles) = list_crowded_quantiles(scatterplot) else { return Ok(uniform) };
    let ranks: Vec<f64> = (0..quantiles.len()).map(|rank| rank as f64).collect();
    let mut warped = scatterplot.clone();
    Curve::Polyline { x: &quantiles, y: &ranks }.evaluate(None, &mut warped.x);
    let (spline, score) = refine_knots(&warped, runtime)?;
    let is_better = score + (scatterplot.row_count() as f64).ln() < uniform_score;
    Ok(if is_better { AdaptiveSpline { quantiles: Some(quantiles), ..spline } } else { uniform })
}

/// The best spline on uniform knots, and its score.
fn refine_knots(scatterplot: &Scatterplot, runtime: &Runtime) -> Result<(AdaptiveSpline, f64)> {
    let max_segment_count = OPTIONS.max_segment_count.min(scatterplot.group_count());
    let (mut best, mut min_segment_count) = (None::<(AdaptiveSpline, f64)>, 0);
    loop {
        runtime.check_cancellation()?;
        let fit = fit_penalized_spline(scatterplot, None, min_segment_count);
        runtime.check_cancellation()?;
        let mut values = scatterplot.x.clone();
        Curve::Spline(&fit.spline, fit.tail_points).evaluate(None, &mut values);
        let (score, is_exact, has_signal) = assess_residuals(scatterplot, &values, fit.df);
        let segment_count = fit.spline.segment_count();
        let is_saturated = !is_exact && fit.df > OPTIONS.max_df_per_segment * segment_count as f64;
        // Knots that are still too coarse for a cycle gain nothing, so a worse fit ends no search.
        if best.as_ref().is_none_or(|(_, best_score)| score < *best_score) {
            best = Some((AdaptiveSpline { fit, quantiles: None, values }, score));
        }
        if !(has_signal || is_saturated) || segment_count >= max_segment_count {
            return Ok(best.expect("one fit was made"));
        }
        min_segment_count = max_segment_count.min(OPTIONS.refinement_factor * segment_count);
    }
}

/// The information criterion of a fit, whether it is exact, and whether its residuals are serially correlated.
fn assess_residuals(scatterplot: &Scatterplot, values: &[f64], df: f64) -> (f64, bool, bool) {
    let row_count = scatterplot.row_count() as f64;
    let squares: f64 = (values.iter().zip(&scatterplot.weight).enumerate())
        .map(|(group, (value, weight))| {
            weight * scatterplot.average_over_group(group, |y, _| (y - value).powi(2))
        })
        .sum();
    // The scaled y spans a range of 2, so an error of 1e-5 is an exact fit.
    let floor = 1e-10 * simd::sum(&scatterplot.weight);
    let residuals: Vec<f64> = (values.iter().zip(&scatterplot.y).zip(&scatterplot.weight))
        .map(|((value, y), weight)| weight.sqrt() * (y - value))
        .collect();
    let is_correlated = |length: usize| {
        // The cross products within blocks have mean 0 under independence, whatever the variances.
        let (mut total, mut variance) = (0.0, 0.0);
        for block in residuals.chunks(length) {
            let [sum, squares, fourths] = block
                .iter()
                .fold([0.0; 3], |[a, b, c], r| [a + r, b + r * r, c + (r * r) * (r * r)]);
            total += sum * sum - squares;
            variance += 2.0 * (squares * squares - fourths);
        }
        total > OPTIONS.min_score * variance.sqrt()
    };
    let has_signal = squares > floor && OPTIONS.block_lengths.into_iter().any(is_correlated);
    (
        row_count * squares.max(floor).ln() + OPTIONS.penalty_per_df * df,
        squares <= floor,
        has_signal,
    )
}

/// Evenly spaced order statistics of x, unless uniform knots already serve every part of it.
fn list_crowded_quantiles(scatterplot: &Scatterplot) -> Option<Vec<f64>> {
    let (x, last) = (&scatterplot.x, scatterplot.group_count() - 1);
    if scatterplot.period.is_some() || last < 30 {
        return None;
    }
    let crowded_count = (OPTIONS.min_crowding * x.len() as f64 / 32.0) as usize;
    let width = (x[last] - x[0]) / 32.0;
    let is_crowded = x.iter().zip(&x[crowded_count..]).any(|(low, high)| high - low < width);
    let interval_count = (0.5 * (last as f64).sqrt()).min(200.0) as usize;
    is_crowded.then(|| (0..=interval_count).map(|k| x[k * last / interval_count]).collect())
}
