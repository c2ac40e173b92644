//! The penalized spline (Eilers and Marx 1996): least squares plus λ times the squared second
//! differences of the coefficients. One pass over the points; the rest costs O(coefficients).

use std::ops::Range;

use crate::band::{BandFactorization, BandMatrix};
use crate::spline_tails::{Tail, choose_knot_range};
use crate::{Scatterplot, Spline, TailPoints};

struct SplineOptions {
    /// The range of log λ, with the weights scaled to a total of one per coefficient.
    log_penalty_range: (f64, f64),
    /// The limit on the default number of segments, which bounds the cost of selecting λ.
    max_default_segments: f64,
    /// The minimum number of segments per requested degree of freedom, so that the penalty and
    /// not the knots determines the smoothness.
    segments_per_df: f64,
}

const OPTIONS: SplineOptions = SplineOptions {
    log_penalty_range: (-18.0, 27.0),
    max_default_segments: 400.0,
    segments_per_df: 3.0,
};

/// A fitted smoothing spline.
#[derive(Clone, Debug)]
pub struct SplineFit {
    /// The curve between the knots.
    pub spline: Spline,
    /// The curve beyond the knots, at each end that has points there.
    pub tail_points: TailPoints,
    /// The trace of the smoother matrix.
    pub df: f64,
}

/// The normal equations of a spline's coefficients.
pub struct SplineSystem {
    template: Spline,
    tails: [Option<Tail>; 2],
    /// The index of the unknown for each coefficient. A periodic spline repeats three coefficients,
    /// and its unknowns alternate between the two ends so that the matrices stay banded. The
    /// unknowns of the tails are the first and the last.
    unknowns: Vec<usize>,
    gram: BandMatrix,
    roughness: BandMatrix,
    right_side: Vec<f64>,
    /// The weighted sum of y².
    squares: f64,
    /// The factor that gives the weights a total of one per unknown.
    weight_scale: f64,
    /// The dimension of the null space of the penalty.
    null_dimension: usize,
}

/// Weighted sums over the points of each piece, where `t` is the position within the piece, or
/// the fraction of the length of a tail.
struct PieceSums {
    /// The sums of t⁰..t⁶.
    powers: Vec<[f64; 7]>,
    /// The sums of y t⁰..y t³.
    moments: Vec<[f64; 4]>,
    /// The sum of y² over all pieces.
    squares: f64,
}

impl PieceSums {
    fn from_points(
        template: &Spline,
        tails: [Option<Tail>; 2],
        x: &[f64],
        y: &[f64],
        weights: &[f64],
        weight_scale: f64,
    ) -> Self {
        let segment_count = template.segment_count();
        let mut powers = vec![[0.0; 7]; segment_count + 2];
        let mut moments = vec![[0.0; 4]; segment_count + 2];
        let mut squares = 0.0;
        let (mut positions, mut pieces) = ([0.0; 256], [0; 256]);
        for ((x, y), weights) in x.chunks(256).zip(y.chunks(256)).zip(weights.chunks(256)) {
            positions[..x.len()].copy_from_slice(x);
            template.locate_pieces(&mut positions[..x.len()], &mut pieces);
            for (((&t, &piece), &y), &weight) in positions.iter().zip(&pieces).zip(y).zip(weights) {
                let t = match tails {
                    [Some(tail), _] if piece == 0 => (t - 1.0) / tail.length,
                    [_, Some(tail)] if piece as usize > segment_count => t / tail.length,
                    _ => t,
                };
                let mut term = weight_scale * weight;
                squares += term * y * y;
                for power in 0..7 {
                    powers[piece as usize][power] += term;
                    if power < 4 {
                        moments[piece as usize][power] += term * y;
                    }
                    term *= t;
                }
            }
        }
        Self { powers, moments, squares }
    }
}

impl SplineSystem {
    /// Accumulates the normal equations of points in any order, for a spline with the knots of
    /// `template`.
    pub fn new(template: Spline, periodic: bool, x: &[f64], y: &[f64], weights: &[f64]) -> Self {
        Self::with_tails(template, [None; 2], periodic, x, y, weights)
    }

    fn with_tails(
        template: Spline,
        tails: [Option<Tail>; 2],
        periodic: bool,
        x: &[f64],
        y: &[f64],
        weights: &[f64],
    ) -> Self {
        let (coefficient_count, segment_count) =
            (template.coefficients.len(), template.segment_count());
        let [low_count, high_count] = tails.map(|tail| usize::from(tail.is_some()));
        let (size, width) = if periodic {
            (segment_count, 6)
        } else {
            (low_count + coefficient_count + high_count, 3)
        };
        let interleave = |k: usize| if 2 * k < size { 2 * k } else { 2 * (size - k) - 1 };
        let unknowns: Vec<usize> = (0..coefficient_count)
            .map(|k| if periodic { interleave(k % size) } else { low_count + k })
            .collect();
        let tail_unknowns = |end: usize| std::array::from_fn(|k| end * (size - 4) + k);

        let weight_scale = size as f64 / pp_numeric::simd::sum(weights);
        let PieceSums { powers, moments, squares } =
            PieceSums::from_points(&template, tails, x, y, weights, weight_scale);

        let (mut gram, mut right_side) = (BandMatrix::zeros(size, width), vec![0.0; size]);
        let dot = |a: &[f64; 4], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        for (piece, (sums, moments)) in powers.iter().zip(&moments).enumerate() {
            let (rows, basis): ([usize; 4], _) = match tails {
                [Some(tail), _] if piece == 0 => (tail_unknowns(0), tail.compute_basis()),
                [_, Some(tail)] if piece > segment_count => {
                    (tail_unknowns(1), tail.compute_basis())
                }
                _ => {
                    let (first, basis) = template.piece_basis(piece);
                    (std::array::from_fn(|k| unknowns[first + k]), *basis)
                }
            };
            for (&row, left) in rows.iter().zip(&basis) {
                right_side[row] += dot(left, moments);
                let partial_products = std::array::from_fn(|b| dot(left, &sums[b..]));
                for (&column, other) in rows.iter().zip(&basis) {
                    gram.add_entry(row, column, dot(&partial_products, other));
                }
            }
        }
        let mut roughness = BandMatrix::zeros(size, width);
        for triple in unknowns.windows(3).take(size) {
            roughness.add_outer_product(triple, &[1.0, -2.0, 1.0]);
        }
        for (end, tail) in tails.iter().enumerate() {
            if let Some(tail) = tail {
                roughness.add_outer_product(&tail_unknowns(end), &tail.compute_penalty_form());
            }
        }
        Self {
            template,
            tails,
            unknowns,
            gram,
            roughness,
            right_side,
            squares,
            weight_scale,
            null_dimension: 2 - usize::from(periodic),
        }
    }

    fn factorize_system(&self, log_penalty: f64) -> BandFactorization {
        self.gram.factorize_sum(log_penalty.exp(), &self.roughness)
    }

    /// The fitted spline for the given log λ.
    pub fn fit_spline(&self, log_penalty: f64) -> Spline {
        self.solve_system(log_penalty).0
    }

    fn solve_system(&self, log_penalty: f64) -> (Spline, TailPoints) {
        let solution = self.factorize_system(log_penalty).solve(&self.right_side);
        let coefficients = self.unknowns.iter().map(|&unknown| solution[unknown]).collect();
        let tail_points = [0, 1]
            .map(|end| self.tails[end].map(|tail| (tail.x, solution[end * (solution.len() - 1)])));
        (Spline { coefficients, ..self.template }, tail_points)
    }

    /// The trace of the smoother matrix.
    fn compute_degrees_of_freedom(&self, log_penalty: f64) -> f64 {
        self.factorize_system(log_penalty).compute_inverse_band().trace_of_product(&self.gram)
    }

    fn find_log_penalty_for_df(&self, df: f64) -> f64 {
        let (mut low, mut high) = OPTIONS.log_penalty_range;
        for _ in 0..40 {
            let middle = (low + high) / 2.0;
            *(if self.compute_degrees_of_freedom(middle) > df { &mut low } else { &mut high }) =
                middle;
        }
        low
    }

    /// The log λ that maximizes the restricted likelihood (REML). `within_variance` is the weighted
    /// sum of squares of y within groups of tied x, per unit of weight.
    fn find_reml_log_penalty(&self, row_count: usize, within_variance: f64) -> f64 {
        let size = self.right_side.len();
        let deviance = |log_penalty: f64| {
            let factor = self.factorize_system(log_penalty);
            let explained =
                pp_numeric::simd::dot(&factor.solve(&self.right_side), &self.right_side);
            let residual_squares = (self.squares - explained).max(1e-13 * self.squares)
                + within_variance * size as f64;
            (row_count - self.null_dimension) as f64 * residual_squares.max(1e-300).ln()
                + factor.log_determinant()
                - (size - self.null_dimension) as f64 * log_penalty
        };
        // Search from the largest penalty, so that a tie selects the smoother curve.
        let find_minimizer = |grid: &mut dyn Iterator<Item = f64>| {
            let start = (f64::INFINITY, 0.0);
            let lower = |a: (f64, f64), b: (f64, f64)| if b.0 < a.0 - 1e-6 { b } else { a };
            grid.map(|log_penalty| (deviance(log_penalty), log_penalty)).fold(start, lower).1
        };
        let (low, high) = (OPTIONS.log_penalty_range.0, self.max_log_penalty());
        let mut step = (high - low) / 16.0;
        let mut best = find_minimizer(&mut (0..=16).map(|k| high - f64::from(k) * step));
        for _ in 0..6 {
            step /= 2.0;
            best = find_minimizer(
                &mut [best, (best + step).min(high), (best - step).max(low)].into_iter(),
            );
        }
        best
    }

    /// The log λ at which the fit between the knots is a line to within 0.001 degrees of freedom.
    fn max_log_penalty(&self) -> f64 {
        (4.0 * (self.right_side.len() as f64).ln() + 3.0).min(OPTIONS.log_penalty_range.1)
    }
}

/// Fits the spline to the scaled y of `scatterplot`.
pub(crate) fn fit_penalized_spline(
    scatterplot: &Scatterplot,
    df: Option<f64>,
    min_segment_count: usize,
) -> SplineFit {
    let (group_count, x) = (scatterplot.group_count(), &scatterplot.x);
    if group_count == 1 {
        let spline = Spline { low: 0.0, high: 1.0, coefficients: vec![scatterplot.y[0]; 4] };
        return SplineFit { spline, tail_points: [None; 2], df: 1.0 };
    }
    let (low, high) =
        scatterplot.period.map_or_else(|| choose_knot_range(x), |period| (0.0, period));
    let default_segment_count =
        (30.0 + 2.0 * (group_count as f64).powf(0.4)).min(OPTIONS.max_default_segments);
    let segment_count = (default_segment_count.max(OPTIONS.segments_per_df * df.unwrap_or(0.0))
        as usize)
        .max(min_segment_count)
        .min(4 * group_count);
    let template = Spline::zero(low, high, segment_count + 3);
    let create_system = |groups: Range<usize>| {
        let [x, y, weights] =
            [x, &scatterplot.y, &scatterplot.weight].map(|values| &values[groups.clone()]);
        let tails = Tail::cover_range(&template, x[0], x[x.len() - 1]);
        SplineSystem::with_tails(
            template.clone(),
            tails,
            scatterplot.period.is_some(),
            x,
            y,
            weights,
        )
    };
    let system = create_system(0..group_count);
    let log_penalty = if let Some(df) = df {
        system.find_log_penalty_for_df(df)
    } else {
        let joint = select_log_penalty(&system, scatterplot, 0..group_count);
        let inner = x.partition_point(|&x| x < low)..x.partition_point(|&x| x <= high);
        if inner.len() == group_count {
            joint
        } else {
            // The likelihood takes an ordinary y at an extreme x as evidence of little curvature
            // everywhere. The tails may therefore lower the penalty, but not raise it.
            let inner_system = create_system(inner.clone());
            let rescaling = (system.weight_scale / inner_system.weight_scale).ln();
            joint.min(select_log_penalty(&inner_system, scatterplot, inner) + rescaling)
        }
    };
    let (spline, tail_points) = system.solve_system(log_penalty);
    SplineFit { spline, tail_points, df: system.compute_degrees_of_freedom(log_penalty) }
}

/// The log λ of restricted likelihood for the `system` of these `groups` of `scatterplot`.
fn select_log_penalty(
    system: &SplineSystem,
    scatterplot: &Scatterplot,
    groups: Range<usize>,
) -> f64 {
    let row_count = scatterplot.row_range(groups.clone()).len();
    if row_count <= system.null_dimension + 1 {
        return system.max_log_penalty();
    }
    let within_group_squares = |group: usize| {
        scatterplot.weight[group]
            * scatterplot.average_over_group(group, |y, _| (y - scatterplot.y[group]).powi(2))
    };
    let total_weight = pp_numeric::simd::sum(&scatterplot.weight[groups.clone()]);
    let within_squares: f64 = groups.map(within_group_squares).sum();
    system.find_reml_log_penalty(row_count, within_squares / total_weight)
}
