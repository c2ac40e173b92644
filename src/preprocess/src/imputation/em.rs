//! The EM fit of a normal mixture with one covariance to standardized rows with missing values.

use pp_numeric::linalg::{self, Cholesky};
use pp_numeric::whitening::Moments;
use pp_numeric::{Matrix, Result, Runtime, random, simd};

use super::posterior::{Conditioner, Posterior};
use super::{Mixture, OPTIONS};

/// Added to each variance. It is below the rank tolerance of whitening, so that an exact relation
/// between columns is still exact after imputation.
const MIN_RIDGE: f64 = 1e-12;
/// The fraction of the total covariance kept within components. It bounds the likelihood of
/// columns with few values.
const MIN_WITHIN_FRACTION: f64 = 1e-3;

struct Estimate {
    mixture: Mixture,
    log_determinant: f64,
    /// Of the estimate that this one was updated from.
    log_likelihood: f64,
}

/// Fits `columns`, one to a row. Without `iterate`, the moments of the complete rows are the fit.
pub fn fit_mixture(
    columns: &Matrix,
    iterate: bool,
    use_mixture: bool,
    runtime: &Runtime,
) -> Result<Mixture> {
    let (width, row_count) = (columns.row_count(), columns.column_count());
    let moments = compute_initial_moments(columns);
    let means = Matrix::from_rows(width, [moments.mean()]);
    let mut best = create_estimate(vec![1.0], means, moments.covariance(), row_count)?;
    if !iterate {
        return Ok(best.mixture);
    }
    let rows = columns.transposed();
    let mut filled = rows.clone();
    let run_em = |mut estimate: Estimate, filled: &mut Matrix| -> Result<Estimate> {
        for _ in 0..OPTIONS.iteration_count {
            runtime.check_cancellation()?;
            estimate = update_estimate(&estimate, &rows, filled)?;
        }
        Ok(estimate)
    };
    best = run_em(best, &mut filled)?;
    let compute_score = |estimate: &Estimate| {
        let parameter_count = estimate.mixture.weights.len() * (width + 1);
        estimate.log_likelihood - 0.5 * parameter_count as f64 * (row_count as f64).ln()
    };
    let max_count =
        if use_mixture { row_count as f64 / (3.0 * OPTIONS.min_component_rows) } else { 0.0 };
    for count in OPTIONS.component_counts.into_iter().filter(|&count| count as f64 <= max_count) {
        let start = partition_rows(&filled, count)?;
        let candidate = run_em(start, &mut filled)?;
        if compute_score(&candidate) <= compute_score(&best) {
            break;
        }
        best = candidate;
    }
    Ok(best.mixture)
}

/// The moments of the complete rows if they are many, since those hold exact relations exactly.
fn compute_initial_moments(columns: &Matrix) -> Moments {
    if simd::all_finite(columns.as_slice()) {
        return Moments::from_block(columns);
    }
    let complete: Vec<usize> = (0..columns.column_count())
        .filter(|&row| columns.iter_rows().all(|column| !column[row].is_nan()))
        .collect();
    match complete.len() >= 3 * columns.row_count() + 10 {
        true => Moments::from_block(&columns.select_columns(&complete)),
        false => Moments::from_block(&columns.map(|x| if x.is_nan() { 0.0 } else { x })),
    }
}

fn create_estimate(
    weights: Vec<f64>,
    means: Matrix,
    covariance: Matrix,
    row_count: usize,
) -> Result<Estimate> {
    let width = covariance.row_count();
    // With fewer than ten rows for each column, the regression on the others needs shrinkage.
    let ridge = (0.3 * (width as f64 / row_count as f64 - 0.1)).max(MIN_RIDGE);
    let factorize = |ridge: f64| {
        Cholesky::new(&Matrix::from_fn(width, width, |i, j| {
            covariance[(i, j)] + if i == j { ridge } else { 0.0 }
        }))
    };
    let cholesky = factorize(ridge).or_else(|_| factorize(ridge + 1e-6))?;
    let mixture = Mixture { weights, means, precision: cholesky.inverse() };
    Ok(Estimate { mixture, log_determinant: cholesky.log_determinant(), log_likelihood: 0.0 })
}

/// One EM step. It leaves the conditional means of the rows in `filled`.
fn update_estimate(estimate: &Estimate, rows: &Matrix, filled: &mut Matrix) -> Result<Estimate> {
    let (width, component_count) = (rows.column_count(), estimate.mixture.weights.len());
    let (conditioner, mut posterior) = (Conditioner::new(&estimate.mixture), Posterior::default());
    let (mut counts, mut sums) =
        (vec![0.0; component_count], Matrix::zeros(component_count, width));
    let mut uncertainty = Matrix::zeros(width, width);
    let mut log_likelihood = -0.5 * rows.row_count() as f64 * estimate.log_determinant;
    let mut zero_filled = rows.clone();
    for (row, target) in zero_filled.iter_rows_mut().zip(filled.iter_rows_mut()) {
        conditioner.condition_row(row, &mut posterior);
        log_likelihood += posterior.partial_log_likelihood;
        for (k, &weight) in posterior.probabilities.iter().enumerate().filter(|(_, w)| **w > 0.0) {
            counts[k] += weight;
            simd::add_scaled(sums.row_mut(k), weight, row);
            for (&j, mean) in posterior.missing.iter().zip(posterior.component_mean(k)) {
                sums[(k, j)] += weight * mean;
            }
        }
        posterior.average_fill();
        posterior.add_covariance(&mut uncertainty);
        target.copy_from_slice(row);
        posterior.missing.iter().zip(&posterior.fill).for_each(|(&j, &fill)| target[j] = fill);
    }
    let gram = linalg::matrix_product(zero_filled.view().transpose(), zero_filled.view());
    log_likelihood -= 0.5 * simd::dot(gram.as_slice(), estimate.mixture.precision.as_slice());
    Ok(Estimate { log_likelihood, ..maximize_likelihood(filled, &uncertainty, &counts, &sums)? })
}

/// The M step, from the weight and the weighted sum of the rows in each component.
fn maximize_likelihood(
    filled: &Matrix,
    uncertainty: &Matrix,
    counts: &[f64],
    sums: &Matrix,
) -> Result<Estimate> {
    let (width, row_count) = (filled.column_count(), filled.row_count() as f64);
    let moments = Moments::from_block(&filled.transposed());
    let (overall_mean, mut covariance) = (moments.mean(), moments.covariance());
    simd::add_scaled(covariance.as_mut_slice(), row_count.recip(), uncertainty.as_slice());
    let (mut weights, mut means) = (Vec::new(), Matrix::zeros(0, width));
    for (&count, sum) in counts.iter().zip(sums.iter_rows()) {
        if count < OPTIONS.min_component_rows && counts.len() > 1 {
            continue;
        }
        let mean: Vec<f64> = sum.iter().map(|sum| sum / count).collect();
        let offset: Vec<f64> = mean.iter().zip(&overall_mean).map(|(a, b)| a - b).collect();
        let factor = (MIN_WITHIN_FRACTION - 1.0) * count / row_count;
        for (target, part) in covariance.iter_rows_mut().zip(&offset) {
            simd::add_scaled(target, factor * part, &offset);
        }
        weights.push(count / row_count);
        means.push_row(&mean);
    }
    create_estimate(weights, means, covariance, filled.row_count())
}

/// A start for EM: a few k-means steps from random rows.
fn partition_rows(filled: &Matrix, count: usize) -> Result<Estimate> {
    let width = filled.column_count();
    let seeds = random::sample_indices(&mut random::create_stream(0, 1), filled.row_count(), count);
    let mut sums = Matrix::from_rows(width, seeds.iter().map(|&row| filled.row(row)));
    let mut counts = vec![1.0_f64; count];
    for _ in 0..4 {
        let centers = Matrix::from_fn(count, width, |k, j| sums[(k, j)] / counts[k].max(1.0));
        let squares: Vec<f64> =
            centers.iter_rows().map(|center| simd::dot(center, center)).collect();
        let products = linalg::matrix_product(filled.view(), centers.view().transpose());
        sums.as_mut_slice().fill(0.0);
        counts.fill(0.0);
        for (row, products) in filled.iter_rows().zip(products.iter_rows()) {
            let distance = |k: usize| squares[k] - 2.0 * products[k];
            let nearest =
                (0..count).min_by(|&a, &b| distance(a).total_cmp(&distance(b))).unwrap_or(0);
            counts[nearest] += 1.0;
            simd::add_scaled(sums.row_mut(nearest), 1.0, row);
        }
    }
    maximize_likelihood(filled, &Matrix::zeros(width, width), &counts, &sums)
}
