//! Evaluation of a fitted smoother at new x.

use crate::spline_tails::evaluate_with_tails;
use crate::{Spline, TailPoints};

/// A function of x. Without a period it is extrapolated linearly beyond the data.
#[derive(Clone, Copy, Debug)]
pub enum Curve<'a> {
    /// Linear interpolation between points in ascending order of x.
    Polyline {
        /// The distinct abscissas.
        x: &'a [f64],
        /// The value at each of `x`.
        y: &'a [f64],
    },
    /// A cubic spline and its tails.
    Spline(&'a Spline, TailPoints),
}

/// `x` modulo `period`, in `[0, period)`.
#[inline]
pub(crate) fn wrap_to_period(x: f64, period: f64) -> f64 {
    let wrapped = x.rem_euclid(period);
    if wrapped < period { wrapped } else { 0.0 }
}

impl Curve<'_> {
    /// Replaces each element of `queries` by the value of the curve at it.
    pub fn evaluate(&self, period: Option<f64>, queries: &mut [f64]) {
        if let Some(period) = period {
            queries.iter_mut().for_each(|query| *query = wrap_to_period(*query, period));
        }
        match *self {
            Self::Spline(spline, tail_points) => evaluate_with_tails(spline, tail_points, queries),
            Self::Polyline { x, y } => queries
                .iter_mut()
                .for_each(|query| *query = interpolate_linearly(x, y, period, *query)),
        }
    }
}

fn interpolate_linearly(x: &[f64], y: &[f64], period: Option<f64>, query: f64) -> f64 {
    let last = x.len() - 1;
    if last == 0 {
        return y[0];
    }
    // Extrapolate with the chord of the outer tenth of the points: the slope of the last segment
    // alone is mostly noise.
    let chord_span = last.div_ceil(10);
    let point = |i: usize| (x[i], y[i]);
    let (anchor, neighbor) = match (x.partition_point(|&x| x <= query), period) {
        (0, Some(period)) => (point(0), (x[last] - period, y[last])),
        (0, None) => (point(0), point(chord_span)),
        (next, _) if next <= last => (point(next - 1), point(next)),
        (_, Some(period)) => (point(last), (x[0] + period, y[0])),
        (_, None) => (point(last), point(last - chord_span)),
    };
    anchor.1 + (query - anchor.0) / (neighbor.0 - anchor.0) * (neighbor.1 - anchor.1)
}
