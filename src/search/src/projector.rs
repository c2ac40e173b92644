//! The linear operator from directions to projected data.

use pp_numeric::faer::Accum;
use pp_numeric::{Matrix, Result, Runtime, linalg};

/// A linear map from directions to projected points: a matrix for a table, a convolution for a
/// series. The search works best when the points are approximately whitened.
pub trait Projector: Sync {
    /// The number of points.
    fn point_count(&self) -> usize;

    /// The length of a direction.
    fn dimension(&self) -> usize;

    /// Writes to each row of `view` the projection on that row of `frame`.
    fn project_points(&self, frame: &Matrix, view: &mut Matrix, runtime: &Runtime) -> Result<()>;

    /// The adjoint of [`Projector::project_points`]: for each row of `weights`, the weighted sum of points.
    fn apply_adjoint(&self, weights: &Matrix, runtime: &Runtime) -> Result<Matrix>;

    /// The points at `indices`, with one coordinate in each row.
    fn gather_points(&self, indices: &[usize]) -> Matrix;
}

/// The columns of a matrix as points, in full precision.
impl Projector for Matrix {
    fn point_count(&self) -> usize {
        self.column_count()
    }

    fn dimension(&self) -> usize {
        self.row_count()
    }

    fn project_points(&self, frame: &Matrix, view: &mut Matrix, _: &Runtime) -> Result<()> {
        linalg::multiply_into(view.view_mut(), Accum::Replace, frame.view(), self.view());
        Ok(())
    }

    fn apply_adjoint(&self, weights: &Matrix, _: &Runtime) -> Result<Matrix> {
        Ok(linalg::matrix_product(weights.view(), self.view().transpose()))
    }

    fn gather_points(&self, indices: &[usize]) -> Matrix {
        self.select_columns(indices)
    }
}
