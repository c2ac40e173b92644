//! End-to-end searches on data with a known optimal direction.

use pp_index::Parameters;
use pp_numeric::{Matrix, Runtime, random};

use crate::{Candidate, Search, SearchBudget};

const BUDGET: SearchBudget = SearchBudget { start_count: None, view_count: 2, seed: 0 };

/// Six unit-variance coordinates, of which coordinate 2 is bimodal and the others are normal.
fn create_bimodal_points(point_count: usize) -> Matrix {
    let mut points = random::sample_normal_matrix(&mut random::create_stream(1, 0), 6, point_count);
    for (index, value) in points.row_mut(2).iter_mut().enumerate() {
        *value = 0.28 * *value + if index % 2 == 0 { 0.96 } else { -0.96 };
    }
    points
}

fn find_entropy_views(points: &Matrix, axis_count: usize) -> pp_numeric::Result<Vec<Candidate>> {
    let index = pp_index::create_index("entropy", &Parameters::default())?;
    Search::new(points, &*index, &Runtime::serial()).find_best_views(axis_count, BUDGET)
}

#[test]
fn best_view_contains_the_bimodal_coordinate() {
    // 9,000 points take the path that searches a sample first.
    for (point_count, axis_count) in [(500, 1), (500, 2), (9000, 1)] {
        let views = find_entropy_views(&create_bimodal_points(point_count), axis_count).unwrap();
        let squared_cosine: f64 = views[0].frame.iter_rows().map(|axis| axis[2] * axis[2]).sum();
        assert!(squared_cosine > 0.98, "{point_count} points, {axis_count} axes: {squared_cosine}");
        assert!(views.is_sorted_by(|better, worse| better.value >= worse.value));
    }
}

#[test]
fn axis_count_is_limited_to_the_dimension() {
    let points = create_bimodal_points(50).transposed().column_range(0..2).transposed();
    assert_eq!(find_entropy_views(&points, 2).unwrap()[0].frame, Matrix::identity(2));
    assert!(find_entropy_views(&points, 3).is_err());
}
