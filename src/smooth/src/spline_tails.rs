//! The range of a smoothing spline's knots, and the lines that fit the x beyond it.
//!
//! Uniform knots cannot span an extreme x, and on the spline's tangent that x would determine the
//! slope at its end. It is fitted by a *tail* instead: a line from the end of the spline, with its
//! own slope. The change of slope has the penalty of a natural cubic spline over that distance,
//! `3 (Δ slope)² / length`. A straight line thus has no penalty, every row has its full weight, and
//! the influence of an extreme x on the other rows decreases with its distance.

use crate::Spline;

/// The knots extend beyond the middle 80% of x by at most this multiple of its range.
const MAX_KNOT_EXTENSION: f64 = 10.0;

/// The `(x, y)` through which the low and the high tail pass. An end without one has its tangent.
pub type TailPoints = [Option<(f64, f64)>; 2];

/// The first and the last knot for at least two distinct `x` in ascending order.
pub(crate) fn choose_knot_range(x: &[f64]) -> (f64, f64) {
    let trimmed = if x.len() > 5 { x.len().div_ceil(10) } else { 0 };
    let (lower, upper) = (x[trimmed], x[x.len() - 1 - trimmed]);
    let extension = MAX_KNOT_EXTENSION * (upper - lower);
    let mut first = x.partition_point(|&x| x < lower - extension);
    let mut last = x.partition_point(|&x| x <= upper + extension) - 1;
    // A tail fits a single x as well as knots do, so no single x gets over half of the knots.
    if first == 0 && last > 1 && x[1] - x[0] > x[last] - x[1] {
        first = 1;
    }
    if last == x.len() - 1 && last > first + 1 && x[last] - x[last - 1] > x[last - 1] - x[first] {
        last -= 1;
    }
    (x[first], x[last])
}

/// A line from one end of a spline. Its unknown is its value at `x`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tail {
    pub x: f64,
    /// The signed distance from the end knot to `x`, in segments.
    pub length: f64,
}

impl Tail {
    /// The low and the high tail that `template` needs to cover x from `min_x` to `max_x`.
    pub fn cover_range(template: &Spline, min_x: f64, max_x: f64) -> [Option<Self>; 2] {
        let segments_per_unit = template.segments_per_unit();
        // A length of at least one segment bounds the penalty.
        let create_tail = |knot: f64, distance: f64, sign: f64| {
            let length = sign * (distance * segments_per_unit).max(1.0);
            (distance > 0.0).then_some(Self { x: knot + length / segments_per_unit, length })
        };
        [
            create_tail(template.low, template.low - min_x, -1.0),
            create_tail(template.high, max_x - template.high, 1.0),
        ]
    }

    /// The basis polynomials in the fraction of the tail's length, in the order of
    /// [`Tail::order_terms`].
    pub fn compute_basis(&self) -> [[f64; 4]; 4] {
        let end_basis = [1.0 / 6.0, 4.0 / 6.0, 1.0 / 6.0].map(|b| [b, -b, 0.0, 0.0]);
        self.order_terms(end_basis, [0.0, 1.0, 0.0, 0.0])
    }

    /// The linear form whose square is the tail's penalty, in the order of [`Tail::order_terms`].
    pub fn compute_penalty_form(&self) -> [f64; 4] {
        let scale = (3.0 / self.length.abs()).sqrt();
        let end_terms = [(1.0 / 6.0, -0.5), (4.0 / 6.0, 0.0), (1.0 / 6.0, 0.5)]
            .map(|(value, slope)| -scale * (value / self.length + slope));
        self.order_terms(end_terms, scale / self.length)
    }

    /// Orders the terms of the three end coefficients and of the tail's unknown by their x.
    fn order_terms<T>(&self, [a, b, c]: [T; 3], own: T) -> [T; 4] {
        if self.length < 0.0 { [own, a, b, c] } else { [a, b, c, own] }
    }
}

/// Replaces each of `queries` by the value of `spline`, or of the tail that it lies in.
pub(crate) fn evaluate_with_tails(spline: &Spline, tail_points: TailPoints, queries: &mut [f64]) {
    if tail_points == [None; 2] {
        return spline.evaluate(queries);
    }
    let (x, knots) = (queries.to_vec(), [spline.low, spline.high]);
    let mut knot_values = knots;
    spline.evaluate(&mut knot_values);
    spline.evaluate(queries);
    for (value, x) in queries.iter_mut().zip(x) {
        let end = usize::from(x > spline.high);
        if let Some((tail_x, tail_y)) = tail_points[end].filter(|_| end == 1 || x < spline.low) {
            let fraction = (x - knots[end]) / (tail_x - knots[end]);
            *value = knot_values[end] + fraction * (tail_y - knot_values[end]);
        }
    }
}
