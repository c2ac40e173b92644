//! Simulated data and assertions for the unit tests.

use pp_index::{Context, Index};
use pp_numeric::{Matrix, Runtime, Table, random};

/// Standard normal points.
pub fn sample_normal_points(dimension: usize, point_count: usize) -> Matrix {
    random::sample_normal_matrix(&mut random::create_stream(7, 0), dimension, point_count)
}

/// A table with one row for each point.
pub fn borrow_as_table(points: &Matrix) -> Table<'_> {
    Table::from_columns(points.iter_rows().collect())
}

#[track_caller]
pub fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    assert!(
        actual.iter().zip(expected).all(|(left, right)| (left - right).abs() <= tolerance),
        "{actual:?} differs from {expected:?} by more than {tolerance}"
    );
}

/// The gradient of `function` by central differences.
pub fn differentiate_numerically(values: &[f64], function: impl Fn(&[f64]) -> f64) -> Vec<f64> {
    let evaluate_at = |index: usize, step: f64| {
        let mut perturbed = values.to_vec();
        perturbed[index] += step;
        function(&perturbed)
    };
    (0..values.len()).map(|i| (evaluate_at(i, 1e-6) - evaluate_at(i, -1e-6)) / 2e-6).collect()
}

#[track_caller]
pub fn assert_gradient_matches(index: &dyn Index, view: &Matrix, bandwidth: f64) {
    let context = Context { bandwidth, runtime: &Runtime::serial() };
    let mut gradient = view.clone();
    index.evaluate(view, Some(&mut gradient), context).unwrap();
    let expected = differentiate_numerically(view.as_slice(), |values| {
        index.evaluate(&Matrix::from_rows(values.len(), [values]), None, context).unwrap()
    });
    assert_close(gradient.as_slice(), &expected, 1e-5);
}
