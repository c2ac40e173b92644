//! The fit to a wide table, in which every row is outlying in some direction.

use pp_numeric::whitening::Whitening;
use pp_numeric::{Matrix, Result, Runtime, Table, linalg, order, simd};
use pp_preprocess::profile::ProfiledTable;

use super::fit::{LocationScatter, StahelDonohoFit, StahelDonohoOptions, fit_profiled_table};
use crate::calibration::{Calibration, bound_contamination, split_held_out_folds};
use crate::contributions::split_by_axes;
use crate::geometry::{clip_relative_norms, compute_leading_axes, project_points};
use crate::scaling::ColumnScaling;

/// The cutoff holds its level from about this number of rows for each dimension.
const ROWS_PER_AXIS: usize = 5;
/// Distances of new rows shrink as the row count grows, so each fold omits few rows.
const FOLD_COUNT: usize = 10;
/// Each fold repeats the fit, so folds stop at this many held-out rows.
const MIN_HELD_OUT_COUNT: usize = 200;
/// The smallest variance orthogonal to the axes, in scaled columns, for a table of low rank.
const MIN_RESIDUAL_VARIANCE: f64 = 1e-9;

/// Fits the leading principal axes of the scaled columns, and maps the fit back to those columns. The
/// scatter is isotropic orthogonal to the axes.
pub fn fit_leading_axes(
    columns: &ProfiledTable<'_>,
    options: StahelDonohoOptions,
    runtime: &Runtime,
) -> Result<StahelDonohoFit> {
    let rows: Vec<usize> = (0..columns.table.row_count()).collect();
    let points = columns.read_scaled(&rows);
    let ReducedFit { axes, residual_variance, mut fit } =
        ReducedFit::new(&points, options, runtime)?;
    if !options.skew_adjusted && rows.len() > ROWS_PER_AXIS {
        let mut distances = Vec::new();
        for fold in split_held_out_folds(rows.len(), FOLD_COUNT, MIN_HELD_OUT_COUNT) {
            let training = rescale_points(points.clone(), &fold.training, runtime)?;
            let fold_fit =
                ReducedFit::new(&training.select_columns(&fold.training), options, runtime)?;
            // The residual variance of fitted rows depends on their number; that of new rows does not.
            let fold_fit = ReducedFit { residual_variance, ..fold_fit };
            distances.extend(fold_fit.compute_distances(training.select_columns(&fold.held_out)));
        }
        let max_contamination = bound_contamination(columns, &rows, options.seed, runtime)?;
        fit.calibration = Calibration::from_distances(distances, max_contamination);
    }

    let offset = project_points(&fit.scaling.centers, &axes);
    let (centers, scales) = (columns.profiles.iter().zip(offset.as_slice()))
        .map(|(profile, offset)| (profile.center + profile.scale * offset, profile.scale))
        .unzip();
    let embedding = Embedding::new(&axes, &fit.scaling.scales, residual_variance);
    let mut model = fit.outlyingness_model;
    // The floors are already part of the spreads.
    model.variance_floors = vec![0.0; axes.column_count()];
    model.fixed_scales.directions = embedding.map_directions(&model.fixed_scales.directions);
    model.whitening = embedding.map_whitening(&model.whitening);
    Ok(StahelDonohoFit {
        scaling: ColumnScaling { centers, scales },
        raw_estimate: embedding.map_estimate(&fit.raw_estimate),
        final_estimate: embedding.map_estimate(&fit.final_estimate),
        deepest_point: embedding.map_point(&fit.deepest_point),
        outlyingness_model: model,
        calibration: fit.calibration,
        mostly_identical: columns.mostly_identical(&rows),
        reduced_rank: Some(axes.row_count()),
    })
}

/// Scales `points` by the profiles of those at the indices in `subset`.
fn rescale_points(points: Matrix, subset: &[usize], runtime: &Runtime) -> Result<Matrix> {
    let table = Table::from_columns(points.iter_rows().collect());
    let scaling =
        ColumnScaling::from_profiles(&ProfiledTable::new(&table, subset, false, 0, runtime)?);
    Ok(scaling.transform_block(points))
}

/// A fit to the scores on the leading axes.
struct ReducedFit {
    axes: Matrix,
    /// Of each direction orthogonal to the axes.
    residual_variance: f64,
    fit: StahelDonohoFit,
}

impl ReducedFit {
    fn new(points: &Matrix, options: StahelDonohoOptions, runtime: &Runtime) -> Result<Self> {
        let rows: Vec<usize> = (0..points.column_count()).collect();
        let axis_count = (rows.len() / ROWS_PER_AXIS).max(1);
        let mut axes =
            compute_leading_axes(&clip_relative_norms(points.clone()), axis_count, runtime)?.1;
        if axes.row_count() == 0 {
            axes = Matrix::from_fn(1, points.row_count(), |_, column| f64::from(column == 0));
        }
        let (scores, residuals) = split_by_axes(points.clone(), &axes);
        let table = Table::from_columns(scores.iter_rows().collect());
        let profiled_scores = ProfiledTable::new(&table, &rows, true, options.seed, runtime)?;
        let fit = fit_profiled_table(&profiled_scores, &rows, options, runtime)?;
        let residual_rank = (points.row_count() - axes.row_count()).max(1);
        let median_square = order::median(&mut linalg::squared_column_norms(&residuals));
        let residual_variance = (median_square / residual_rank as f64).max(MIN_RESIDUAL_VARIANCE);
        Ok(Self { axes, residual_variance, fit })
    }

    fn compute_distances(&self, points: Matrix) -> Vec<f64> {
        let (scores, residuals) = split_by_axes(points, &self.axes);
        let scaled = self.fit.scaling.transform_block(scores);
        let mut distances = self.fit.final_estimate.whitening.compute_squared_distances(&scaled);
        simd::update_elements(
            &mut distances,
            &linalg::squared_column_norms(&residuals),
            |square, residual| (square + residual / self.residual_variance).sqrt(),
        );
        distances
    }
}

/// The linear map from scaled scores to scaled columns. Both bases have a row for each axis.
struct Embedding {
    point_basis: Matrix,
    direction_basis: Matrix,
    /// The projection orthogonal to the axes.
    complement: Matrix,
    axes: Matrix,
    residual_variance: f64,
}

impl Embedding {
    fn new(axes: &Matrix, scales: &[f64], residual_variance: f64) -> Self {
        let (rank, dimension) = (axes.row_count(), axes.column_count());
        Self {
            point_basis: Matrix::from_fn(rank, dimension, |i, j| axes[(i, j)] * scales[i]),
            direction_basis: Matrix::from_fn(rank, dimension, |i, j| axes[(i, j)] / scales[i]),
            complement: split_by_axes(Matrix::identity(dimension), axes).1,
            axes: axes.clone(),
            residual_variance,
        }
    }

    fn map_point(&self, point: &[f64]) -> Vec<f64> {
        project_points(point, &self.point_basis).into_vec()
    }

    fn map_points(&self, points: &Matrix) -> Matrix {
        linalg::matrix_product(self.point_basis.view().transpose(), points.view())
    }

    fn map_directions(&self, directions: &Matrix) -> Matrix {
        linalg::matrix_product(directions.view(), self.direction_basis.view())
    }

    fn map_whitening(&self, whitening: &Whitening) -> Whitening {
        Whitening {
            center: self.map_point(&whitening.center),
            weights: self.map_directions(&whitening.weights),
        }
    }

    fn map_estimate(&self, estimate: &LocationScatter) -> LocationScatter {
        let left_product = self.map_points(&estimate.scatter);
        let mut scatter = linalg::matrix_product(left_product.view(), self.point_basis.view());
        simd::add_scaled(
            scatter.as_mut_slice(),
            self.residual_variance,
            self.complement.as_slice(),
        );
        // The whitened scores are placed along the axes, where the complement is zero.
        let Whitening { center, weights } = self.map_whitening(&estimate.whitening);
        let axes = self.axes.view().subrows(0, weights.row_count());
        let mut weights = linalg::matrix_product(axes.transpose(), weights.view());
        let factor = self.residual_variance.sqrt().recip();
        simd::add_scaled(weights.as_mut_slice(), factor, self.complement.as_slice());
        LocationScatter { whitening: Whitening { center, weights }, scatter }
    }
}
