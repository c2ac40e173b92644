//! Column screening for wide tables.
//!
//! A Newton step costs the square of the number of columns, so the engines use a working set: the
//! columns that are significantly associated with the residuals, the leading principal components,
//! and partial least squares (PLS) components.

use pp_numeric::{Matrix, Result, Runtime, linalg, order, random, simd};

use crate::loss::Loss;
use crate::model::Model;
use crate::options::{SearchOptions, TermCount};
use crate::pls::{PlsComponent, fit_pls_component};
use crate::proposal::Residuals;
use crate::sample::Sample;

struct ScreeningOptions {
    /// The limit on principal components, and on PLS components. It bounds their cost.
    max_components: usize,
    /// The limit on rounds, each of which fits a model and scores every column.
    max_rounds: usize,
    /// The limit on selected columns, beyond which Newton steps are too slow.
    max_columns: usize,
    /// The limit on the rows that score the columns. Principal components use a quarter of it.
    max_rows: usize,
    /// The χ² that a PLS component needs. Noise rarely reaches it.
    min_pls_chi_square: f64,
    /// The χ² that a column needs however few are tested, and its cost in comparison with PLS.
    min_column_chi_square: f64,
    /// The margin on the largest eigenvalue of noise, for its sampling error.
    noise_edge_factor: f64,
}

const OPTIONS: ScreeningOptions = ScreeningOptions {
    max_components: 24,
    max_rounds: 8,
    max_columns: 300,
    max_rows: 20_000,
    min_pls_chi_square: 12.0,
    min_column_chi_square: 6.0,
    noise_edge_factor: 1.3,
};

/// Whether a table needs a working set even for the first-order engine, whose sparse random
/// directions would rarely meet the relevant columns. Indicators are not counted: their linear
/// slopes are all that they can have on their own.
pub fn is_very_wide(sample: &Sample) -> bool {
    let has_three_values = |values: &&[f64]| {
        let second = values.iter().find(|&&value| value != values[0]);
        second.is_some_and(|&second| {
            values.iter().any(|&value| value != values[0] && value != second)
        })
    };
    let row_count = sample.row_count();
    is_wide(row_count, sample.column_count()) && {
        let column_count = sample.x.iter_rows().filter(has_three_values).count();
        column_count > OPTIONS.max_columns
            || (is_wide(row_count, column_count) && 2 * column_count > row_count)
    }
}

/// Whether a table needs a working set.
pub fn is_wide(row_count: usize, column_count: usize) -> bool {
    column_count > OPTIONS.max_columns
        || (column_count > 100 && 3 * row_count < column_count * column_count)
}

/// The principal components whose variance exceeds that of noise, as rows scaled to give unit
/// variance. They carry a signal that is spread over many correlated columns, as in spectra.
fn find_principal_components(sample: &Sample, seed: u64, runtime: &Runtime) -> Result<Matrix> {
    let (column_count, row_count) =
        (sample.column_count(), sample.row_count().min(OPTIONS.max_rows / 4));
    let x = sample.x.view().subcols(0, row_count);
    let stream = &mut random::create_stream(seed, 1);
    let mut basis =
        random::sample_frame(stream, OPTIONS.max_components.min(row_count), column_count);
    for _ in 0..3 {
        runtime.check_cancellation()?;
        basis =
            linalg::matrix_product(linalg::matrix_product(basis.view(), x).view(), x.transpose());
        linalg::orthonormalize(&mut basis);
    }
    let scores = linalg::matrix_product(basis.view(), x);
    let (eigenvalues, rotation) = linalg::compute_symmetric_eigen(&linalg::matrix_product(
        scores.view(),
        scores.view().transpose(),
    ))?;
    let axes = linalg::matrix_product(rotation.view(), basis.view());
    // The eigenvalues of d independent columns on n rows reach (1 + √(d/n))² (Marchenko and Pastur)
    // times the mean variance that the larger components leave.
    let noise_edge =
        OPTIONS.noise_edge_factor * (1.0 + (column_count as f64 / row_count as f64).sqrt()).powi(2);
    let (mut components, mut remaining_variance) =
        (Matrix::zeros(0, column_count), column_count as f64);
    for (axis, eigenvalue) in axes.iter_rows().zip(eigenvalues) {
        let variance = eigenvalue / row_count as f64;
        if variance <= (noise_edge * remaining_variance / column_count as f64).max(1e-6) {
            break;
        }
        remaining_variance -= variance;
        components.push_row(&axis.iter().map(|entry| entry / variance.sqrt()).collect::<Vec<_>>());
    }
    Ok(components)
}

/// (Σp)² / Σp² for the products p of `errors` and `feature`. If their mean is zero, it is χ² with
/// one degree of freedom, even under heteroscedasticity.
fn compute_score_statistic(errors: &[f64], feature: &[f64]) -> f64 {
    let [sum, squares] = simd::sum_pair_terms(errors, feature, |e, f| [e * f, (e * f).powi(2)]);
    sum * sum / (squares + 1e-300)
}

/// Orthonormal polynomials of degree 0 to 4 in the clipped `column`, and how many are independent.
fn compute_orthonormal_polynomials(column: &[f64]) -> (Matrix, usize) {
    let row_count = column.len();
    let mut polynomials = Matrix::from_fn(5, row_count, |degree, row| {
        column[row].clamp(-2.5, 2.5).powi(degree as i32)
    });
    let mut rank = 0;
    while rank < polynomials.row_count() {
        let (lower, higher) = polynomials.as_mut_slice().split_at_mut(rank * row_count);
        linalg::remove_projections(&mut higher[..row_count], lower.chunks(row_count));
        if linalg::normalize(&mut higher[..row_count]) < 1e-6 {
            break;
        }
        rank += 1;
    }
    (polynomials, rank)
}

/// Each column's largest score statistic: for a polynomial trend in the residuals, for entering
/// the direction of a current term, or for a trend in the residuals' magnitude, which indicates an
/// interaction.
fn score_columns(
    sample: &Sample,
    working: &Sample,
    model: &Model,
    loss: Loss,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let residuals =
        Residuals::new(working.all_rows().take_first(OPTIONS.max_rows), model, loss, runtime)?;
    let row_count = residuals.weights.len();
    let mut slope_errors = linalg::matrix_product(
        model.stack_directions(working.column_count()).view(),
        residuals.x.view(),
    );
    let term_errors =
        linalg::matrix_product(model.stack_loadings().view(), residuals.errors.view());
    for ((projection, term), errors) in
        slope_errors.iter_rows_mut().zip(&model.terms).zip(term_errors.iter_rows())
    {
        term.ridge.evaluate_derivative(projection);
        simd::update_elements(projection, errors, |slope, error| slope * error);
    }
    let mut magnitudes = vec![0.0; row_count];
    for errors in residuals.errors.iter_rows() {
        simd::update_elements(&mut magnitudes, errors, |total, error| total + error.abs());
    }
    let mean_magnitude = simd::sum(&magnitudes) / row_count as f64;
    simd::map_in_place(&mut magnitudes, |magnitude| magnitude - mean_magnitude);

    let cost = (row_count * (4 * model.output_count() + model.terms.len())) as f64;
    runtime.map(sample.column_count(), cost, |column_index| {
        let column = &sample.x.row(column_index)[..row_count];
        let (polynomials, rank) = compute_orthonormal_polynomials(column);
        let iter_features = || polynomials.iter_rows().take(rank).skip(1);
        let trend_scores = residuals.errors.iter_rows().flat_map(|errors| {
            iter_features().map(move |feature| compute_score_statistic(errors, feature))
        });
        let magnitude_scores =
            iter_features().take(2).map(|feature| compute_score_statistic(&magnitudes, feature));
        let direction_scores =
            slope_errors.iter_rows().map(|errors| compute_score_statistic(errors, column));
        Ok(trend_scores.chain(magnitude_scores).chain(direction_scores).fold(0.0, f64::max))
    })
}

/// The columns not yet selected whose `scores` are significant, best first, and the best column
/// overall.
///
/// The threshold is one that noise passes in about one table in twenty, so that selecting on all
/// rows does not bias the held-out loss. It falls as discoveries accumulate (Benjamini and Hochberg).
fn select_columns(
    scores: &[f64],
    selected_count: usize,
    row_count: usize,
    model: &Model,
) -> (Vec<usize>, usize) {
    let test_count = (scores.len() * (4 * model.output_count() + 2 + model.terms.len())) as f64;
    let compute_threshold = |discovery_count: usize| {
        let allowance = (1 + discovery_count * discovery_count / 4) as f64;
        (2.0 * (4.0 * test_count / allowance).ln()).max(OPTIONS.min_column_chi_square)
    };
    let [max_per_round, max_total] =
        [40, 3].map(|rows_per_column| (row_count / rows_per_column).clamp(8, OPTIONS.max_columns));
    let ranking: Vec<usize> = order::argsort(scores).into_iter().rev().collect();
    let significant = (ranking.iter().copied().enumerate())
        .take(max_per_round.min(max_total.saturating_sub(selected_count)))
        .take_while(|&(rank, column)| scores[column] >= compute_threshold(selected_count + rank))
        .map(|(_, column)| column);
    (significant.collect(), ranking[0])
}

/// The significant PLS components of the residuals, at most one for each output.
fn find_pls_components(
    sample: &Sample,
    working: &Sample,
    model: &Model,
    loss: Loss,
    runtime: &Runtime,
) -> Result<Vec<PlsComponent>> {
    let Residuals { errors, weights, .. } =
        Residuals::new(working.all_rows(), model, loss, runtime)?;
    let cost = (sample.column_count() * weights.len()) as f64;
    let components = runtime.map(errors.row_count().min(OPTIONS.max_components), cost, |k| {
        fit_pls_component(&sample.x, errors.row(k), &weights, runtime)
    })?;
    let total_weight = simd::sum(&sample.weights);
    let is_significant = |component: &PlsComponent| {
        total_weight * component.explained_fraction > OPTIONS.min_pls_chi_square
    };
    Ok(components.into_iter().flatten().filter(is_significant).collect())
}

/// Returns the working columns, as rows of coefficients on the standardized ones, and the sample on
/// them. `fit_sample` fits a working sample, and returns a model of its unwhitened columns.
pub fn build_working_set(
    sample: &Sample,
    SearchOptions { loss, seed, term_count, .. }: SearchOptions,
    runtime: &Runtime,
    fit_sample: impl Fn(Sample) -> Result<Model>,
) -> Result<(Matrix, Sample)> {
    let (column_count, row_count) = (sample.column_count(), sample.row_count());
    let mut basis = find_principal_components(sample, seed, runtime)?;
    let x = linalg::matrix_product(basis.view(), sample.x.view());
    let mut working = Sample {
        x,
        y: sample.y.clone(),
        weights: sample.weights.clone(),
        group_starts: sample.group_starts.clone(),
    };
    let (mut selected, mut has_pls) = (Vec::<usize>::new(), false);
    for _ in 0..OPTIONS.max_rounds {
        let model = fit_sample(working.clone())?;
        let mut scores = score_columns(sample, &working, &model, loss, runtime)?;
        selected.iter().for_each(|&column| scores[column] = 0.0);
        let (mut new_columns, best_column) =
            select_columns(&scores, selected.len(), row_count, &model);

        // PLS components enter instead of the columns if they explain more.
        let components = if has_pls {
            Vec::new()
        } else {
            find_pls_components(sample, &working, &model, loss, runtime)?
        };
        let pls_fraction =
            components.iter().map(|component| component.explained_fraction).fold(0.0, f64::max);
        let column_score =
            new_columns.iter().map(|&column| scores[column] - OPTIONS.min_column_chi_square).sum();
        if pls_fraction * row_count.min(OPTIONS.max_rows) as f64 > column_score {
            has_pls = true;
            for component in components {
                basis.push_row(&component.direction);
                working.x.push_row(&component.values);
            }
            continue;
        }
        if basis.row_count() + new_columns.len() == 0
            && matches!(term_count, TermCount::Exactly(1..))
        {
            // A fixed, positive number of terms needs at least one column.
            new_columns.push(best_column);
        }
        if new_columns.is_empty() {
            break;
        }
        for column in new_columns {
            selected.push(column);
            basis.push_row(&(0..column_count).map(|j| f64::from(j == column)).collect::<Vec<_>>());
            working.x.push_row(sample.x.row(column));
        }
    }
    Ok((basis, working))
}
