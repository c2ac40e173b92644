//! The fitted detector, and the scores of rows.

use pp_numeric::{Matrix, Result, Runtime, Table, simd};

use super::mixture::MixtureEnsemble;
use super::options::TUNING;
use super::prototypes::PrototypeEnsemble;
use crate::contributions::normalize_columns;
use crate::scaling::ColumnScaling;

/// The ellipsoid, the mixtures and the prototypes.
pub const MEMBER_COUNT: usize = 3;

/// The members, and the maps to their coordinates.
#[derive(Clone, Debug)]
pub struct Members {
    /// From the table's units to standardized columns `z`.
    pub scaling: ColumnScaling,
    /// From `z` to the argument of the compression, `asinh`.
    pub compression_input: ColumnScaling,
    /// From its value to the columns of the mixtures.
    pub compression_output: ColumnScaling,
    /// In standardized columns.
    pub ellipsoid: MixtureEnsemble,
    /// In compressed columns.
    pub mixtures: MixtureEnsemble,
    /// In standardized columns.
    pub prototypes: PrototypeEnsemble,
}

impl Members {
    /// The scores of standardized `points`, in a row for each member.
    pub(super) fn score_points(&self, points: &Matrix) -> Matrix {
        let scores = [
            self.ellipsoid.score_points(points),
            self.mixtures.score_points(&self.compress_points(points)),
            self.prototypes.score_points(points),
        ];
        Matrix::from_rows(points.column_count(), scores)
    }

    fn compress_points(&self, points: &Matrix) -> Matrix {
        let arguments = self.compression_input.transform_block(points.clone());
        self.compression_output.transform_block(compute_asinh(arguments))
    }
}

/// The inverse hyperbolic sine of each element, in a form that vectorizes.
pub(super) fn compute_asinh(mut matrix: Matrix) -> Matrix {
    simd::map_in_place(
        matrix.as_mut_slice(),
        #[inline(always)]
        |value| simd::ln(value.abs() + (value * value + 1.0).sqrt()).copysign(value),
    );
    matrix
}

/// The members, with their scores on a common scale.
#[derive(Clone, Debug)]
pub struct Detector {
    /// The members.
    pub members: Members,
    /// Maps a member's median held-out score to 0, and its upper decile to 1.
    pub score_scaling: ColumnScaling,
}

impl Detector {
    /// The outlyingness of each row: about 1 for a typical row, and positive.
    pub fn compute_outlyingness(&self, table: &Table<'_>, runtime: &Runtime) -> Result<Vec<f64>> {
        let score_block =
            |points: &Matrix| Ok(self.combine_scores(self.members.score_points(points)).0);
        Ok(self
            .members
            .scaling
            .map_blocks(table, self.estimate_cost(), runtime, score_block)?
            .concat())
    }

    /// Each column's fraction of the outlyingness, in a row for each row of `table`.
    pub fn compute_contributions(&self, table: &Table<'_>, runtime: &Runtime) -> Result<Matrix> {
        let members = &self.members;
        members.scaling.stack_blocks(table, 3.0 * self.estimate_cost(), runtime, |points| {
            let member_weights = self.combine_scores(members.score_points(points)).1;
            let parts = [
                members.ellipsoid.compute_contributions(points),
                members.mixtures.compute_contributions(&members.compress_points(points)),
                members.prototypes.compute_contributions(points),
            ];
            Ok(Matrix::from_fn(points.row_count(), points.column_count(), |column, point| {
                (0..MEMBER_COUNT)
                    .map(|i| member_weights[(i, point)] * parts[i][(column, point)])
                    .sum()
            }))
        })
    }

    /// The outlyingness `exp(s / 2)`, where `s` is a soft maximum of the members' scaled `scores`,
    /// and the weight of each member in it.
    pub(super) fn combine_scores(&self, scores: Matrix) -> (Vec<f64>, Matrix) {
        let (mut weights, sharpness) =
            (self.score_scaling.transform_block(scores), TUNING.sharpness);
        let mut maxima = weights.row(0).to_vec();
        weights.iter_rows().for_each(|row| simd::update_elements(&mut maxima, row, f64::max));
        let mut means = vec![0.0; maxima.len()];
        for row in weights.iter_rows_mut() {
            simd::update_elements(row, &maxima, |score, maximum| {
                simd::exp((sharpness * (score - maximum)).max(-700.0))
            });
            simd::add_scaled(&mut means, (MEMBER_COUNT as f64).recip(), row);
        }
        simd::update_elements(&mut maxima, &means, |maximum, mean| {
            let score = maximum + simd::ln(mean) / sharpness;
            // Linear far beyond any cutoff, where the exponential would overflow.
            simd::exp(0.5 * score.clamp(-40.0, 40.0)) * (1.0 + 0.5 * (score - 40.0).max(0.0))
        });
        (maxima, normalize_columns(weights))
    }

    /// Rough nanoseconds for one row.
    fn estimate_cost(&self) -> f64 {
        50.0 * self.members.scaling.centers.len() as f64
    }
}
