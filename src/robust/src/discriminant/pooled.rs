//! Splits of many classes, which share one robust within-class covariance.
//!
//! A pair of many classes has a small fraction of the rows. Its covariance is therefore shrunk
//! toward the pooled one, and the direction has a closed form.

use pp_numeric::whitening::compute_whitening_matrix;
use pp_numeric::{Matrix, Result, Runtime, linalg, order, simd};
use pp_preprocess::profile::ProfiledTable;

use super::calibration::Split;
use super::class_points::{ClassPoints, compute_scatter, subtract_class_centers};
use super::criterion::Criterion;
use super::shrinkage::{solve_from_gram, solve_from_residuals};
use crate::geometry::project_points;

/// A class is clipped no nearer than this multiple of its median distance, so that a class with a
/// large covariance keeps its shape.
const MIN_CUTOFF_RATIO: f64 = 1.5;
/// The fraction of the between-class variance that is added to the within-class variance. It
/// retains a column that is constant within each class.
const BETWEEN_CLASS_WEIGHT: f64 = 1e-6;

/// What the splits need of each class.
pub struct PooledClasses {
    classes: ClassPoints,
    criterion: Criterion,
    /// Whitens the pooled covariance of the clipped points.
    whitening: Matrix,
    /// The clipped class means, whitened.
    means: Matrix,
    /// The clipped residuals, whitened.
    residuals: Matrix,
    /// The Gram matrix of each class's residuals, unless that needs more memory than they do.
    grams: Option<Vec<Matrix>>,
}

impl PooledClasses {
    pub fn new(
        classes: ClassPoints,
        criterion: Criterion,
        columns: &ProfiledTable<'_>,
        seed: u64,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (dimension, point_count) = (classes.points.row_count(), classes.points.column_count());
        let centers = classes.compute_centers(criterion.center_trim());
        let (mut distances, cutoff) = match criterion {
            Criterion::Fisher => (vec![0.0; point_count], 1.0),
            _ => classes.compute_robust_distances(&centers, columns, seed, runtime)?,
        };
        for range in &classes.ranges {
            let class = &mut distances[range.clone()];
            let class_cutoff = cutoff.max(MIN_CUTOFF_RATIO * order::median(&mut class.to_vec()));
            simd::map_in_place(class, |distance| distance / class_cutoff);
        }
        let (means, residuals) = classes.compute_clipped_residuals(&centers, &distances, 1.0);
        let mut scatter = compute_scatter(&residuals, runtime)?;
        let between = compute_scatter(&means, runtime)?;
        simd::add_scaled(scatter.as_mut_slice(), BETWEEN_CLASS_WEIGHT, between.as_slice());
        let whitening = compute_whitening_matrix(&scatter, 0..dimension, runtime)?;
        let [means, residuals] = [means, residuals]
            .map(|points| linalg::matrix_product(whitening.view(), points.view()));
        let compute_gram = |class: usize| {
            let range = &classes.ranges[class];
            let block = residuals.view().subcols(range.start, range.len());
            Ok(linalg::matrix_product(block, block.transpose()))
        };
        let class_count = classes.ranges.len();
        let class_cost = (point_count * dimension * dimension / (10 * class_count)) as f64;
        let grams = (class_count * dimension <= point_count)
            .then(|| runtime.map(class_count, class_cost, compute_gram))
            .transpose()?;
        Ok(Self { classes, criterion, whitening, means, residuals, grams })
    }

    /// Fits the split between the classes with the indices `first` and `second`.
    pub fn fit_split(&self, first: usize, second: usize) -> Result<Split> {
        let ranges = [first, second].map(|class| self.classes.ranges[class].clone());
        let point_count = ranges[0].len() + ranges[1].len();
        let difference = subtract_class_centers(&self.means, first, second);
        let whitened = if let Some(grams) = &self.grams {
            let mut gram = grams[first].clone();
            simd::add_scaled(gram.as_mut_slice(), 1.0, grams[second].as_slice());
            solve_from_gram(difference, gram, point_count)?
        } else {
            let indices: Vec<usize> = ranges.iter().cloned().flatten().collect();
            solve_from_residuals(difference, &self.residuals.select_columns(&indices))?
        };
        let direction = project_points(&whitened, &self.whitening).into_vec();
        let mut projection = vec![0.0; point_count];
        let (first_part, second_part) = projection.split_at_mut(ranges[0].len());
        for (values, &weight) in self.classes.points.iter_rows().zip(&direction) {
            simd::add_scaled(first_part, weight, &values[ranges[0].clone()]);
            simd::add_scaled(second_part, weight, &values[ranges[1].clone()]);
        }
        Ok(Split::calibrate(direction, projection, ranges[0].len(), self.criterion))
    }
}
