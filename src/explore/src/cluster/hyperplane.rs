//! The hyperplane that best explains a division of the rows.

use pp_numeric::{Matrix, Result, Runtime, Table, order, simd};
use pp_preprocess::prepared::PreparedTable;

use super::coordinates::standardize_column;

/// A threshold on a projection, with the side of each row.
pub struct Hyperplane {
    /// The normal vector in the table's units.
    pub direction: Vec<f64>,
    /// The value of `(x - center) · direction` on the hyperplane.
    pub threshold: f64,
    /// For each row, 1 if it belongs above the threshold, and otherwise 0.
    pub labels: Vec<usize>,
}

/// Scales `direction` to unit variance and a positive largest loading, and finds the threshold that
/// best reproduces `labels`. They are flipped if the direction is. Returns `None` if the
/// projection is constant.
pub fn fit_hyperplane(
    table: &Table<'_>,
    prepared: &PreparedTable<'_>,
    mut direction: Vec<f64>,
    mut labels: Vec<usize>,
    runtime: &Runtime,
) -> Result<Option<Hyperplane>> {
    let frame = Matrix::from_rows(direction.len(), [&direction]);
    let mut scores = table.project_rows(&prepared.center(), &frame, runtime)?.into_vec();
    let (_, deviation) = standardize_column(&mut scores.clone());
    if deviation == 0.0 {
        return Ok(None);
    }
    let factor = prepared.find_largest_loading(&direction).signum() / deviation;
    simd::map_in_place(&mut direction, |weight| factor * weight + 0.0);
    simd::map_in_place(&mut scores, |score| factor * score);
    if factor < 0.0 {
        labels.iter_mut().for_each(|label| *label = 1 - *label);
    }
    let threshold = find_threshold(&scores, &labels);
    Ok(Some(Hyperplane { direction, threshold, labels }))
}

/// Returns the midpoint between adjacent scores that misclassifies the fewest rows.
fn find_threshold(scores: &[f64], labels: &[usize]) -> f64 {
    let (mut error_change, mut best) = (0, (i64::MAX, 0.0));
    for pair in order::argsort(scores).windows(2) {
        error_change += 2 * labels[pair[0]] as i64 - 1;
        if error_change < best.0 && scores[pair[0]] < scores[pair[1]] {
            best = (error_change, scores[pair[0]].midpoint(scores[pair[1]]));
        }
    }
    best.1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_threshold_minimizes_the_errors() {
        assert_eq!(find_threshold(&[5.0, 0.0, 1.0, 2.0, 3.0, 9.0], &[1, 0, 1, 0, 0, 1]), 4.0);
    }
}
