//! A random sample of the standardized columns, and its principal axes.

use pp_numeric::random::{self, SliceRandom};
use pp_numeric::whitening::{Moments, regress_on_whitened, whiten_points};
use pp_numeric::{Matrix, Result, Runtime, linalg, simd};
use pp_preprocess::prepared::PreparedTable;

use crate::moments::compute_mean_and_variance;

struct SampleOptions {
    /// The neighbor search is quadratic in the rows. More rows do not improve its views.
    max_row_count: usize,
    /// The principal axes that are kept. More columns are reduced by subspace iteration.
    max_axis_count: usize,
    /// The trailing axes need not converge: they only span the space that is searched.
    power_iteration_count: usize,
    /// An eigenvalue below this fraction of the largest is floating-point error.
    rank_tolerance: f64,
    /// The two standardizations of a column without normal scores differ by less than this.
    score_tolerance: f64,
    /// A view shows a few-valued column itself if it explains more of its variance than this.
    max_discrete_fraction: f64,
}

const OPTIONS: SampleOptions = SampleOptions {
    max_row_count: 1000,
    max_axis_count: 64,
    power_iteration_count: 3,
    rank_tolerance: 1e-10,
    score_tolerance: 1e-6,
    max_discrete_fraction: 0.85,
};

/// Rows in random order. Both matrices have one standardized column of the table in each row.
#[derive(Clone)]
pub(super) struct ColumnSample {
    /// The values of the table.
    pub observed: Matrix,
    /// The same, with normal scores for the few-valued columns.
    pub searched: Matrix,
}

/// The leading principal components of [`ColumnSample::observed`].
pub(super) struct PrincipalAxes {
    /// The loadings of each axis, as orthonormal rows.
    pub loadings: Matrix,
    pub variances: Vec<f64>,
    /// The centered coordinates of the sample on each axis.
    pub scores: Matrix,
}

impl ColumnSample {
    pub fn draw_rows(prepared: &PreparedTable<'_>, seed: u64) -> Self {
        let generator = &mut random::create_stream(seed, 40);
        let mut points =
            random::sample_indices(generator, prepared.rows().len(), OPTIONS.max_row_count);
        points.shuffle(generator);
        Self {
            observed: prepared.standardize_observed(&points),
            searched: prepared.read_standardized(&points),
        }
    }

    pub fn row_count(&self) -> usize {
        self.observed.column_count()
    }

    /// Returns whether `column` is searched as normal scores.
    pub fn is_discrete(&self, column: usize) -> bool {
        let mut pairs = self.observed.row(column).iter().zip(self.searched.row(column));
        pairs.any(|(observed, searched)| (observed - searched).abs() > OPTIONS.score_tolerance)
    }

    /// Returns the whitened view in which to look for groups, or `None` if it is degenerate.
    ///
    /// The levels of one few-valued column are not groups, but those that many columns share are.
    /// So it shows the observed values, unless it nearly reproduces such a column.
    pub fn project_groups(&self, loadings: &Matrix, runtime: &Runtime) -> Result<Option<Matrix>> {
        match project_and_whiten(loadings, &self.observed, runtime)? {
            Some(view) if self.measure_discrete_fraction(&view) > OPTIONS.max_discrete_fraction => {
                project_and_whiten(loadings, &self.searched, runtime)
            }
            view => Ok(view),
        }
    }

    /// Returns the largest fraction of a few-valued column's variance that a whitened `view` explains.
    fn measure_discrete_fraction(&self, view: &Matrix) -> f64 {
        let measure_column = |column: usize| {
            let values = self.observed.row(column);
            let covariances =
                view.iter_rows().map(|axis| simd::dot(axis, values) / values.len() as f64);
            covariances.map(|value| value * value).sum::<f64>()
                / compute_mean_and_variance(values).1.max(1e-9)
        };
        let columns = (0..self.observed.row_count()).filter(|&column| self.is_discrete(column));
        columns.map(measure_column).fold(0.0, f64::max)
    }

    /// Returns the residuals of the searched columns on a whitened `view`.
    pub fn compute_residuals(&self, view: &Matrix) -> Matrix {
        let mut residuals = center_rows(self.searched.clone());
        let fitted =
            linalg::matrix_product(regress_on_whitened(&residuals, view).view(), view.view());
        simd::add_scaled(residuals.as_mut_slice(), -1.0, fitted.as_slice());
        residuals
    }

    /// Returns at most `max_count` principal axes.
    pub fn compute_principal_axes(
        &self,
        max_count: usize,
        runtime: &Runtime,
    ) -> Result<PrincipalAxes> {
        let columns = center_rows(self.observed.clone());
        let project = |axes: &Matrix| linalg::matrix_product(axes.view(), columns.view());
        let basis = if columns.row_count() <= OPTIONS.max_axis_count {
            Matrix::identity(columns.row_count())
        } else {
            let generator = &mut random::create_stream(0, 41);
            let mut basis =
                random::sample_frame(generator, OPTIONS.max_axis_count, columns.row_count());
            for _ in 0..OPTIONS.power_iteration_count {
                runtime.check_cancellation()?;
                basis = linalg::matrix_product(project(&basis).view(), columns.view().transpose());
                linalg::orthonormalize(&mut basis);
            }
            basis
        };
        let covariance = Moments::from_block(&project(&basis)).covariance();
        let (mut variances, rotation) = linalg::compute_symmetric_eigen(&covariance)?;
        let min_variance = OPTIONS.rank_tolerance * variances[0];
        variances.truncate(variances.partition_point(|&value| value > min_variance).min(max_count));
        let loadings =
            linalg::matrix_product(rotation.view().subrows(0, variances.len()), basis.view());
        Ok(PrincipalAxes { scores: project(&loadings), loadings, variances })
    }
}

/// Returns the whitened projection of `columns` on `loadings`, or `None` if it is degenerate.
pub(super) fn project_and_whiten(
    loadings: &Matrix,
    columns: &Matrix,
    runtime: &Runtime,
) -> Result<Option<Matrix>> {
    let view = whiten_points(&linalg::matrix_product(loadings.view(), columns.view()), runtime)?;
    Ok((view.row_count() == loadings.row_count()).then_some(view))
}

/// Subtracts from each row its mean.
pub(super) fn center_rows(mut matrix: Matrix) -> Matrix {
    for row in matrix.iter_rows_mut() {
        let mean = simd::sum(row) / row.len() as f64;
        simd::map_in_place(row, |value| value - mean);
    }
    matrix
}
