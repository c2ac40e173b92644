//! Conversion of a network to a sum of ridge terms with cubic splines.

use pp_numeric::{Matrix, Result, linalg, simd};
use pp_smooth::Spline;

use super::curves::{LAST_KNOT, interpolate_curve};
use super::network::Network;
use super::problem::Problem;
use super::rows::CELL_COUNT;
use super::tuning::TUNING;
use crate::loss::Loss;
use crate::model::{Model, Term};

/// The grid has two more cells at each end, in which a curve is constant.
const SPLINE_SIZE: usize = CELL_COUNT + 7;

/// The spline through `get_value(i)` at the grid points from `low` to `high`, constant beyond.
///
/// With `preserve_shape` the coefficients are those values (Schoenberg), which keeps a monotone
/// curve monotone. Otherwise they are corrected for the B-splines' smoothing.
fn create_spline(
    low: f64,
    high: f64,
    preserve_shape: bool,
    get_value: impl Fn(usize) -> f64,
) -> Spline {
    let values: Vec<f64> =
        (0..SPLINE_SIZE + 2).map(|k| get_value(k.saturating_sub(4).min(CELL_COUNT))).collect();
    let correction = if preserve_shape { 0.0 } else { 1.0 / 6.0 };
    let coefficients =
        values.windows(3).map(|v| v[1] + correction * (2.0 * v[1] - v[0] - v[2])).collect();
    let margin = 2.0 * (high - low) / CELL_COUNT as f64;
    Spline { low: low - margin, high: high + margin, coefficients }
}

/// Factors `slopes` (`outputs x columns`) into its `count` leading pairs of direction and loadings.
fn factor_slopes(slopes: &Matrix, count: usize) -> Result<Vec<(Vec<f64>, Vec<f64>)>> {
    if slopes.row_count() > slopes.column_count() {
        let pairs = factor_slopes(&slopes.transposed(), count)?;
        return Ok(pairs.into_iter().map(|(first, second)| (second, first)).collect());
    }
    let (values, vectors) = linalg::compute_symmetric_eigen(&linalg::matrix_product(
        slopes.view(),
        slopes.view().transpose(),
    ))?;
    let directions = linalg::matrix_product(vectors.view(), slopes.view());
    let leading = pp_numeric::order::argsort(&values).into_iter().rev().take(count);
    Ok(leading.map(|index| (directions.row(index).to_vec(), vectors.row(index).to_vec())).collect())
}

impl Problem {
    /// The model on the sample's columns that equals `network`, up to the rounding of its corners.
    pub fn export_model(&self, network: &Network) -> Result<Model> {
        let mut network = network.clone();
        self.enforce_monotonicity(&mut network);
        let (factors, preserve_shape) = (&self.input_map.column_factors, !self.signs.is_empty());
        let (column_count, output_count) = (factors.len(), network.linear.row_count());
        let mut terms = Vec::new();
        let mut add_term = |direction, mut ridge: Spline, mut loadings: Vec<f64>| {
            let norm = linalg::normalize(&mut loadings);
            simd::map_in_place(&mut ridge.coefficients, |value| value * norm);
            terms.push(Term { direction, ridge, loadings });
        };
        if self.linear_term_count > 0 {
            let mut slopes = Matrix::from_fn(output_count, column_count, |k, j| {
                f64::from(network.linear[(k, j)]) * factors[j]
            });
            if self.loss == Loss::Logistic && output_count > 1 {
                // A slope that all logits share has no effect.
                let means: Vec<f64> = (0..column_count)
                    .map(|j| simd::sum(&slopes.column(j)) / output_count as f64)
                    .collect();
                slopes.iter_rows_mut().for_each(|row| simd::add_scaled(row, -1.0, &means));
            }
            for (direction, loadings) in factor_slopes(&slopes, self.linear_term_count)? {
                let limit = 3.0 * simd::dot(&direction, &direction).sqrt().max(1e-9);
                let mut line = Spline::zero(-limit, limit, SPLINE_SIZE);
                line.coefficients = (0..SPLINE_SIZE).map(|k| line.greville_abscissa(k)).collect();
                add_term(direction, line, loadings);
            }
        }
        let [free, axes] = &network.term_sets;
        let convert_row =
            |row: &[f32]| row.iter().map(|&value| f64::from(value)).collect::<Vec<_>>();
        for (term, curve) in free.curves.iter_rows().enumerate() {
            let mut direction = convert_row(&network.directions.column(term));
            let (shift, limit) =
                (direction.pop().expect("the constant input"), f64::from(TUNING.projection_limit));
            // An entry that the lasso held at zero leaves a trace in the average of the iterates.
            let threshold = if self.fixed_directions.is_some() { 0.0 } else { 1e-4 };
            simd::update_elements(&mut direction, factors, |entry, factor| {
                if entry.abs() < threshold { 0.0 } else { entry * factor }
            });
            let get_value =
                |point| interpolate_curve(curve, point as f32 * LAST_KNOT / CELL_COUNT as f32);
            add_term(
                direction,
                create_spline(-limit - shift, limit - shift, preserve_shape, get_value),
                convert_row(free.loadings.row(term)),
            );
        }
        for (term, axis) in self.input_map.axes.iter().enumerate() {
            let direction =
                (0..column_count).map(|column| f64::from(column == axis.column)).collect();
            let get_value = |point| interpolate_curve(axes.curves.row(term), axis.positions[point]);
            add_term(
                direction,
                create_spline(axis.low, axis.high, preserve_shape, get_value),
                convert_row(axes.loadings.row(term)),
            );
        }
        Ok(Model { intercept: convert_row(&network.linear.column(column_count)), terms })
    }
}
