//! What the models of one fit share: the rows, the set of terms, the constraints and the start.

use pp_numeric::random::{self, RngExt, Stream};
use pp_numeric::{Matrix, Result, Runtime, simd};

use super::curves::{KNOT_COUNT, LAST_KNOT};
use super::linear::{LinearFit, LinearProblem};
use super::network::Network;
use super::optimizer::create_smoothing_kernel;
use super::rows::{Axis, CELL_COUNT, InputMap, Rows};
use super::tuning::TUNING;
use crate::loss::Loss;
use crate::options::{SearchOptions, TermCount};
use crate::sample::{Sample, combine_rows, compute_mean_and_std};

/// Restrictions on a model, in terms of the sample's columns.
#[derive(Clone, Debug)]
pub struct Constraints {
    /// For each column, 1 or -1 if the output must not fall or rise with it, and otherwise 0.
    pub signs: Vec<i8>,
    /// If set, the only directions allowed, in order.
    pub fixed_directions: Option<Matrix>,
}

pub struct Problem {
    pub loss: Loss,
    pub input_map: InputMap,
    pub rows: Rows,
    pub mean_weight: f64,
    pub batch_len: usize,
    /// The size of the outputs' unexplained variation, which is the unit of their steps.
    pub output_scale: f32,
    /// The loss that equals one unit of log likelihood, under the linear model.
    pub dispersion: f64,
    /// The ridge penalty for each row, or `None` if the linear slopes stay 0.
    pub linear_penalty: Option<f32>,
    pub direction_lasso: f32,
    /// The gradient smoothers of the free curves and of those on the axes.
    pub kernels: [Matrix<f32>; 2],
    /// The number of ridge terms that the linear slopes are exported as.
    pub linear_term_count: usize,
    free_term_count: usize,
    pub continuous_column_count: usize,
    /// As in [`Constraints`], but empty if all are 0.
    pub signs: Vec<i8>,
    /// On the scaled columns, with projections of unit variance.
    pub fixed_directions: Option<Matrix>,
    /// The cumulative probabilities with which columns enter an initial direction.
    cumulative_relevances: Vec<f64>,
}

/// The linear coefficients for all rows, and without the held-out rows of each fold.
pub type LinearStarts = (Matrix, Vec<Matrix>);

impl Problem {
    pub fn new(
        sample: &Sample,
        constraints: &Constraints,
        options: SearchOptions,
        folds: &[std::ops::Range<usize>],
        runtime: &Runtime,
    ) -> Result<(Self, LinearStarts)> {
        let (loss, column_count, output_count) =
            (options.loss, sample.column_count(), sample.output_count());
        let mut input_map = InputMap::from_sample(sample);
        let mut rows = input_map.convert_sample(sample);
        let linear_problem = LinearProblem::new(&rows, sample, loss, &constraints.signs, runtime)?;
        let has_slopes =
            options.term_count != TermCount::Exactly(0) && constraints.fixed_directions.is_none();
        let linear = linear_problem.fit_model(has_slopes, runtime)?;
        let fold_starts = runtime.map(folds.len(), 1e6, |index| {
            linear_problem.refit_without_rows(&linear, folds[index].clone(), runtime)
        })?;

        let mut axes = rank_axes(sample, &linear, runtime)?;
        let cumulative_relevances = compute_cumulative_relevances(&linear, &axes);
        let continuous_column_count = axes.iter().filter(|(axis, _)| axis.is_continuous).count();
        axes.sort_by_key(|(axis, _)| constraints.signs[axis.column] == 0);
        let (linear_term_count, axis_count, free_term_count) = match options.term_count {
            TermCount::Exactly(count) => (0, 0, count),
            TermCount::AtMost(count) => {
                let free_output_count =
                    output_count - usize::from(loss == Loss::Logistic && output_count > 1);
                let rank = if linear.penalty.is_finite() {
                    free_output_count.min(column_count).min(count)
                } else {
                    0
                };
                let axis_count = axes.len().min((count - rank).div_ceil(2)).min(TUNING.max_axes);
                (rank, axis_count, (count - rank - axis_count).min(TUNING.max_free_terms))
            }
        };
        input_map.axes = axes.into_iter().take(axis_count).map(|(axis, _)| axis).collect();
        rows.positions = input_map.compute_positions(sample);

        let scale_direction = |direction: &[f64]| {
            let deviation =
                compute_mean_and_std(&combine_rows(&sample.x, direction), &sample.weights)
                    .1
                    .max(1e-9);
            direction
                .iter()
                .zip(&input_map.column_factors)
                .map(|(entry, factor)| entry / factor / deviation)
                .collect::<Vec<_>>()
        };
        let fixed_directions = (constraints.fixed_directions.as_ref()).map(|directions| {
            Matrix::from_rows(column_count, directions.iter_rows().map(scale_direction))
        });
        let (row_count, total_weight) = (sample.row_count() as f32, simd::sum(&sample.weights));
        let problem = Self {
            loss,
            mean_weight: total_weight / f64::from(row_count),
            batch_len: ((TUNING.batch_factor * row_count.sqrt()) as usize)
                .next_multiple_of(16)
                .clamp(16, 256),
            output_scale: match loss {
                Loss::Squared => linear.dispersion.sqrt() as f32,
                Loss::Logistic => TUNING.logit_scale,
                Loss::Tweedie(_) | Loss::Quantile(_) => TUNING.other_output_scale,
            },
            dispersion: linear.dispersion,
            linear_penalty: (linear_term_count > 0)
                .then_some((linear.penalty / total_weight) as f32),
            direction_lasso: TUNING.direction_lasso
                * (250.0 * column_count as f32 / row_count).powf(TUNING.lasso_exponent).min(4.0),
            kernels: TUNING
                .curves
                .each_ref()
                .map(|curve| create_smoothing_kernel(curve.smoothing_length, curve.roughness)),
            linear_term_count,
            free_term_count,
            continuous_column_count,
            signs: if constraints.signs.iter().any(|&sign| sign != 0) {
                constraints.signs.clone()
            } else {
                Vec::new()
            },
            input_map,
            rows,
            fixed_directions,
            cumulative_relevances,
        };
        Ok((problem, (linear.coefficients, fold_starts)))
    }

    /// A network that equals the `linear` model, with sparse random directions and flat curves.
    pub fn create_network(&self, linear: &Matrix, stream: &mut Stream) -> Network {
        let (output_count, column_count) = (linear.row_count(), linear.column_count() - 1);
        let mut network = Network::zeros(
            column_count + 1,
            output_count,
            [self.free_term_count, self.input_map.axes.len()],
        );
        network.linear = linear.map(|value| value as f32);
        for loadings in network.term_sets.iter_mut().map(|set| &mut set.loadings) {
            *loadings = match output_count {
                1 => loadings.map(|_| 1.0),
                _ => random::sample_normal_matrix(stream, loadings.row_count(), output_count)
                    .map(|value| 0.7 * value as f32),
            };
        }
        for term in 0..self.free_term_count {
            let direction = match &self.fixed_directions {
                Some(directions) => directions.row(term).to_vec(),
                None if term < output_count.min(4)
                    && self.move_slopes_to_term(&mut network, term) =>
                {
                    continue;
                }
                None => self.sample_direction(term, stream),
            };
            for (column, entry) in direction.into_iter().enumerate() {
                network.directions[(column, term)] = entry as f32;
            }
        }
        if self.linear_penalty.is_none() {
            network.linear.iter_rows_mut().for_each(|row| row[..column_count].fill(0.0));
        }
        // A monotone curve cannot cancel part of a slope, so it takes over the slope of its column.
        for (axis, curve) in
            self.input_map.axes.iter().zip(network.term_sets[1].curves.iter_rows_mut())
        {
            if self.signs.get(axis.column).is_some_and(|&sign| sign != 0) {
                let slope = f64::from(std::mem::take(&mut network.linear[(0, axis.column)]))
                    * self.input_map.column_factors[axis.column];
                for (knot, value) in curve.iter_mut().enumerate() {
                    let cell = axis
                        .positions
                        .partition_point(|&position| position < knot as f32)
                        .clamp(1, CELL_COUNT)
                        - 1;
                    let fraction = (knot as f32 - axis.positions[cell])
                        / (axis.positions[cell + 1] - axis.positions[cell]);
                    let x = axis.low
                        + (axis.high - axis.low) * (cell as f64 + f64::from(fraction.min(2.0)))
                            / CELL_COUNT as f64;
                    *value = (slope * x) as f32;
                }
            }
        }
        self.enforce_monotonicity(&mut network);
        network
    }

    /// Points free term `output` along the slopes of that output, so that its curve can learn a
    /// link function. If the model has no linear terms, the curve also takes over those slopes.
    /// Returns `false` if the slopes are zero.
    fn move_slopes_to_term(&self, network: &mut Network, output: usize) -> bool {
        let column_count = network.linear.column_count() - 1;
        let slopes = network.linear.row(output)[..column_count].to_vec();
        let row_count = self.rows.x.row_count().min(256);
        let project_row =
            |row: &[f32]| row.iter().zip(&slopes).map(|(x, slope)| x * slope).sum::<f32>();
        let squares: f32 =
            self.rows.x.iter_rows().take(row_count).map(|row| project_row(row).powi(2)).sum();
        let deviation = (squares / row_count as f32).sqrt();
        if deviation < 1e-6 {
            return false;
        }
        for (column, slope) in slopes.iter().enumerate() {
            network.directions[(column, output)] = slope / deviation;
        }
        if self.linear_penalty.is_none() {
            let set = &mut network.term_sets[0];
            for (knot, value) in set.curves.row_mut(output).iter_mut().enumerate() {
                *value =
                    deviation * TUNING.projection_limit * (2.0 * knot as f32 / LAST_KNOT - 1.0);
            }
            set.loadings.row_mut(output).fill(0.0);
            set.loadings[(output, output)] = 1.0;
        }
        true
    }

    fn sample_direction(&self, term: usize, stream: &mut Stream) -> Vec<f64> {
        let relevances = &self.cumulative_relevances;
        let mut direction = vec![0.0; relevances.len()];
        for _ in 0..TUNING.initial_column_count {
            let draw = stream.random::<f64>() * relevances[relevances.len() - 1];
            let column = relevances.partition_point(|&total| total < draw);
            direction[column] = match self.signs.get(column) {
                Some(&sign) if sign != 0 && self.is_monotone_term(term) => sign.into(),
                _ => {
                    if stream.random() {
                        1.0
                    } else {
                        -1.0
                    }
                }
            };
        }
        pp_numeric::linalg::normalize(&mut direction);
        direction.iter().map(|entry| entry * f64::from(TUNING.initial_norm)).collect()
    }

    /// Under constraints, every other free term has a rising curve and entries of the required
    /// signs. The rest have any curve, and no entry for a constrained column.
    fn is_monotone_term(&self, term: usize) -> bool {
        term.is_multiple_of(2) || !self.signs.contains(&0)
    }

    /// Projects `network` onto the constraints. They are convex, so averages satisfy them too.
    pub fn enforce_monotonicity(&self, network: &mut Network) {
        if self.signs.is_empty() {
            return;
        }
        let clamp_entry = |entry: &mut f32, sign: i8| {
            *entry = if *entry * f32::from(sign) > 0.0 { *entry } else { 0.0 }
        };
        let monotone_flags: Vec<bool> =
            (0..self.free_term_count).map(|term| self.is_monotone_term(term)).collect();
        for (column, &sign) in self.signs.iter().enumerate().filter(|(_, sign)| **sign != 0) {
            clamp_entry(&mut network.linear[(0, column)], sign);
            for (entry, &is_monotone) in
                network.directions.row_mut(column).iter_mut().zip(&monotone_flags)
            {
                clamp_entry(entry, sign * i8::from(is_monotone));
            }
        }
        let [free, axes] = &mut network.term_sets;
        let free_signs = monotone_flags.into_iter().map(i8::from);
        let axis_signs = self.input_map.axes.iter().map(|axis| self.signs[axis.column]);
        for (curve, sign) in free
            .curves
            .iter_rows_mut()
            .zip(free_signs)
            .chain(axes.curves.iter_rows_mut().zip(axis_signs))
        {
            if sign != 0 {
                make_curve_monotone(curve, sign.into());
            }
        }
    }
}

/// Replaces `curve` by the mean of its least monotone majorant and its greatest monotone minorant.
fn make_curve_monotone(curve: &mut [f32], sign: f32) {
    let (mut majorant, mut bound) = ([0.0; KNOT_COUNT], f32::MIN);
    for (upper, value) in majorant.iter_mut().zip(&*curve) {
        bound = bound.max(sign * value);
        *upper = bound;
    }
    for (value, upper) in curve.iter_mut().zip(majorant).rev() {
        bound = bound.min(sign * *value);
        *value = sign * (bound + upper) / 2.0;
    }
}

/// The possible axes with their χ², those with most structure in the linear residuals first.
fn rank_axes(sample: &Sample, linear: &LinearFit, runtime: &Runtime) -> Result<Vec<(Axis, f64)>> {
    let cost = 5.0 * linear.gradients.column_count() as f64;
    let axes = runtime.map(sample.column_count(), cost, |column| {
        Ok(Axis::fit_column(column, sample.x.row(column), &linear.gradients))
    })?;
    let mut axes: Vec<_> = axes.into_iter().flatten().collect();
    axes.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(axes)
}

/// Columns that have main effects are the likeliest to interact.
fn compute_cumulative_relevances(linear: &LinearFit, axes: &[(Axis, f64)]) -> Vec<f64> {
    let precision = linear.compute_slope_precision();
    let mut chi_squares = pp_numeric::linalg::squared_column_norms(&linear.coefficients);
    chi_squares.pop();
    simd::map_in_place(&mut chi_squares, |square| 1.0 + square * precision);
    axes.iter().for_each(|(axis, chi_square)| chi_squares[axis.column] += chi_square);
    let mut total = 0.0;
    for value in &mut chi_squares {
        total += value.sqrt();
        *value = total;
    }
    chi_squares
}
