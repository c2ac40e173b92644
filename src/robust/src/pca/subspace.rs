//! An affine subspace, and the distances of rows within it and from it.

use pp_numeric::{Matrix, Result, Runtime, Table, linalg, simd};

use super::options::TUNING;
use crate::calibration::{NormalTheory, REJECTION_LEVEL};
use crate::contributions::{Precision, split_by_axes};
use crate::cutoffs::compute_hotelling_cutoff;
use crate::geometry::{project_points, scale_coordinates, subtract_center};
use crate::scaling::ColumnScaling;

/// A smaller scale, relative to the largest, is rounding error.
const MIN_RELATIVE_SCALE: f64 = 1e-9;
/// Keeps the products of a wide table efficient.
const MIN_BLOCK_ROW_COUNT: usize = 64;

/// A center, orthonormal axes and the scale along each.
#[derive(Clone, Debug)]
pub struct Subspace {
    /// The center.
    pub center: Vec<f64>,
    /// One axis in each row, in descending order of scale.
    pub components: Matrix,
    /// The scale along each axis.
    pub scales: Vec<f64>,
}

/// The two distances: a vector of each for a set of rows, or a cutoff for each.
#[derive(Clone, Copy, Debug)]
pub struct SubspaceDistances<T> {
    /// From the center within the subspace, in units of its scales.
    pub score: T,
    /// From the subspace.
    pub orthogonal: T,
}

impl Subspace {
    /// The distances of each row of `table`, whose columns are divided by `column_units`. The center
    /// is in the table's units.
    pub fn compute_distances(
        &self,
        table: &Table<'_>,
        column_units: &[f64],
        runtime: &Runtime,
    ) -> Result<SubspaceDistances<Vec<f64>>> {
        let factors: Vec<f64> = column_units.iter().map(|unit| unit.recip()).collect();
        let blocks = runtime.map_ranges(
            table.row_count(),
            table.block_row_count().max(MIN_BLOCK_ROW_COUNT),
            3.0 * table.column_count() as f64,
            |range| {
                let offsets = subtract_center(table.read_block(range), &self.center);
                Ok(self.compute_offset_distances(scale_coordinates(offsets, &factors)))
            },
        )?;
        let (score, orthogonal) = (blocks.into_iter())
            .flat_map(|block| block.score.into_iter().zip(block.orthogonal))
            .unzip();
        Ok(SubspaceDistances { score, orthogonal })
    }

    /// For each row of `table`, each column's fraction of the sum of the two squared distances, both
    /// relative to their `cutoffs`.
    pub fn compute_contributions(
        &self,
        table: &Table<'_>,
        column_units: &[f64],
        cutoffs: SubspaceDistances<f64>,
        runtime: &Runtime,
    ) -> Result<Matrix> {
        let unit = self.get_largest_scale();
        let scales = column_units
            .iter()
            .map(|column_unit| (unit * column_unit).max(f64::MIN_POSITIVE))
            .collect();
        let invert = |scale: f64| scale.max(MIN_RELATIVE_SCALE).recip();
        let factors: Vec<f64> =
            self.scales.iter().map(|scale| invert(cutoffs.score * scale / unit)).collect();
        let weights = &scale_coordinates(self.components.clone(), &factors);
        let residual = Some((&self.components, invert(cutoffs.orthogonal / unit).powi(2)));
        let cost = 20.0 * table.column_count() as f64;
        ColumnScaling { centers: self.center.clone(), scales }.stack_blocks(
            table,
            cost,
            runtime,
            |offsets| Ok(Precision { weights, residual }.compute_contributions(offsets)),
        )
    }

    /// Maps a subspace from the coordinates along the orthonormal `axes` to their space.
    pub(super) fn lift_from_axes(self, axes: &Matrix) -> Self {
        Self {
            center: project_points(&self.center, axes).into_vec(),
            components: linalg::matrix_product(self.components.view(), axes.view()),
            scales: self.scales,
        }
    }

    /// The distances of each of `points`, computed in parallel blocks.
    pub(super) fn compute_point_distances(
        &self,
        points: &Matrix,
        runtime: &Runtime,
    ) -> Result<SubspaceDistances<Vec<f64>>> {
        let table = Table::from_columns(points.iter_rows().collect());
        self.compute_distances(&table, &vec![1.0; points.row_count()], runtime)
    }

    /// The distances of each point of one block.
    pub(super) fn compute_block_distances(&self, block: Matrix) -> SubspaceDistances<Vec<f64>> {
        self.compute_offset_distances(subtract_center(block, &self.center))
    }

    /// The unit in which squares do not overflow.
    fn get_largest_scale(&self) -> f64 {
        self.scales.iter().copied().fold(f64::MIN_POSITIVE, f64::max)
    }

    fn compute_offset_distances(&self, mut offsets: Matrix) -> SubspaceDistances<Vec<f64>> {
        let unit = self.get_largest_scale();
        simd::map_in_place(offsets.as_mut_slice(), |value| (value / unit).clamp(-1e100, 1e100));
        let (mut scores, residuals) = split_by_axes(offsets, &self.components);
        for (component_scores, scale) in scores.iter_rows_mut().zip(&self.scales) {
            let factor = (scale / unit).max(MIN_RELATIVE_SCALE).recip();
            simd::map_in_place(component_scores, |score| score * factor);
        }
        let compute_norms = |matrix: &Matrix, unit: f64| {
            let squares = linalg::squared_column_norms(matrix);
            squares.into_iter().map(|square| unit * square.sqrt()).collect()
        };
        SubspaceDistances {
            score: compute_norms(&scores, 1.0),
            orthogonal: compute_norms(&residuals, unit),
        }
    }

    /// The indices of the `distances` within both cutoffs of normal theory, for a fit to `row_count`
    /// rows.
    pub(super) fn select_inliers(
        &self,
        distances: &SubspaceDistances<Vec<f64>>,
        row_count: usize,
        max_contamination: f64,
    ) -> Vec<usize> {
        let (SubspaceDistances { score, orthogonal }, level) = (distances, REJECTION_LEVEL / 2.0);
        let stride = orthogonal.len().div_ceil(TUNING.min_sample_size);
        let sample: Vec<f64> = orthogonal.iter().copied().step_by(stride).collect();
        let theory = NormalTheory::from_norms(&sample, max_contamination);
        let max_orthogonal = theory.compute_cutoff(level).max(1e-6 * self.scales[0]);
        let max_score = compute_hotelling_cutoff(self.scales.len(), row_count, level).sqrt();
        (0..score.len())
            .filter(|&row| score[row] <= max_score && orthogonal[row] <= max_orthogonal)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::assert_close;

    #[test]
    fn distances_from_a_line_match_their_closed_forms() {
        let components = Matrix::from_rows(2, [[0.6, 0.8]]);
        let subspace = Subspace { center: vec![1.0, 1.0], components, scales: vec![2.0] };
        let points = Matrix::from_rows(2, [[4.0, 5.0], [5.0, -2.0]]);
        let distances = subspace.compute_point_distances(&points, &Runtime::serial()).unwrap();
        assert_close(&distances.score, &[2.5, 0.0], 1e-12);
        assert_close(&distances.orthogonal, &[0.0, 5.0], 1e-12);
    }
}
