//! Tests two groups against one Gaussian copula, which allows any distribution of each column.
//!
//! Under that null the normal scores of the columns are multivariate normal. Their whitened
//! principal components are then distributed as a whitened normal sample, whatever the column
//! count, so the null distribution of a mixture's likelihood ratio depends only on its dimension.

use pp_numeric::{Matrix, Result, Runtime, Table, linalg, normal, random, simd};

use super::coordinates::compute_leading_axes;
use super::em::EmProblem;
use super::options::{MIXTURE_OPTIONS, SPLIT_OPTIONS};
use super::split::TestResult;
use super::ties::convert_to_normal_scores;

/// Fits two components to the normal scores of `table`, from `labels`, and tests them against one.
pub fn test_against_copula(
    table: &Table<'_>,
    labels: &[usize],
    seed: u64,
    runtime: &Runtime,
) -> Result<TestResult> {
    let generator = &mut random::create_stream(seed, 41);
    let rows = random::sample_indices(generator, labels.len(), SPLIT_OPTIONS.copula_sample_size);
    let mut scores = table.gather_rows(rows.iter().copied());
    convert_to_normal_scores(&mut scores, generator, runtime)?;
    let max_dimension = (rows.len() / SPLIT_OPTIONS.copula_points_per_dimension)
        .clamp(1, SPLIT_OPTIONS.max_copula_dimension);
    let (variances, axes) = compute_leading_axes(&scores, max_dimension, runtime)?;
    let dimension = variances.len();
    if dimension < 2 {
        return Ok(TestResult { evidence: 0.0, p_value: 1.0 });
    }
    let mut points = linalg::matrix_product(axes.view(), scores.view());
    for (values, variance) in points.iter_rows_mut().zip(&variances) {
        simd::map_in_place(values, |value| value / variance.sqrt());
    }
    let problem = EmProblem {
        points: &points,
        weights: &vec![1.0; rows.len()],
        covariance_floor: &Matrix::identity(dimension).map(|one| one * MIXTURE_OPTIONS.ridge),
        runtime,
    };
    let start = Vec::from_iter(rows.iter().map(|&row| labels[row]));
    let fit = problem.fit_from_labels(&start, 2, MIXTURE_OPTIONS.max_step_count)?;
    let log_ratio = rows.len() as f64 * (fit.log_likelihood - problem.compute_null_likelihood()?);
    let parameter_count = problem.count_component_parameters();
    let freedom = parameter_count
        * (SPLIT_OPTIONS.copula_freedom_per_parameter
            + SPLIT_OPTIONS.copula_small_sample_factor
                * (dimension as f64 / rows.len() as f64).sqrt());
    Ok(TestResult {
        evidence: (log_ratio - 0.5 * freedom).max(0.0),
        p_value: compute_chi_square_tail(2.0 * log_ratio, freedom),
    })
}

/// Wilson and Hilferty's approximation: the cube root of a chi-square variable is nearly normal.
fn compute_chi_square_tail(statistic: f64, freedom: f64) -> f64 {
    let variance = 2.0 / (9.0 * freedom);
    normal::cdf((1.0 - variance - (statistic / freedom).cbrt()) / variance.sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chi_square_tail_matches_tabulated_quantiles() {
        assert!((compute_chi_square_tail(23.209, 10.0) - 0.01).abs() < 2e-4);
        assert!((compute_chi_square_tail(43.773, 30.0) - 0.05).abs() < 2e-4);
    }
}
