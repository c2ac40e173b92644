//! The direction and the threshold that separate two classes.

use pp_index::estimators::BANDWIDTH_SCHEDULE;
use pp_numeric::whitening::{Whitening, compute_whitening_matrix};
use pp_numeric::{Matrix, Result, Runtime, linalg, order, random, simd};
use pp_preprocess::profile::ProfiledTable;
use pp_search::{Search, WhitenedData};

use super::calibration::Split;
use super::class_points::{ClassPoints, compute_scatter, subtract_class_centers};
use super::criterion::{Criterion, SeparationIndex};
use super::shrinkage::solve_from_residuals;
use crate::geometry::{project_points, to_row_matrix};

struct DiscriminantTuning {
    /// The weight of the between-class scatter that is added to the within-class scatter. It leaves
    /// Fisher's direction unchanged, and retains a column that is constant within each class.
    between_class_weight: f64,
    /// Extra starts for the median criteria, which have many local maxima...
    perturbed_start_count: usize,
    /// ...below this number of points for each dimension.
    smooth_points_per_dimension: usize,
    /// The expected length of the perturbation of a unit start.
    perturbation_length: f64,
    /// The steps at each bandwidth.
    step_count: usize,
    /// In radians.
    tolerance: f64,
    /// Without a covariance, the clip bound exceeds the median norm by this many MADs...
    norm_cutoff_in_mads: f64,
    /// ...and by this factor, since norms concentrate in many dimensions.
    min_norm_cutoff_ratio: f64,
}

const TUNING: DiscriminantTuning = DiscriminantTuning {
    between_class_weight: 1e-3,
    perturbed_start_count: 7,
    smooth_points_per_dimension: 2000,
    perturbation_length: 0.7,
    step_count: 40,
    tolerance: 1e-4,
    norm_cutoff_in_mads: 6.0,
    min_norm_cutoff_ratio: 1.5,
};

/// The points of two classes.
pub struct ClassPair<'a> {
    /// The first class and the second.
    pub classes: ClassPoints,
    /// What the direction maximizes.
    pub criterion: Criterion,
    /// The seed of the samples and the starts.
    pub seed: u64,
    /// Threads and cancellation.
    pub runtime: &'a Runtime,
}

impl ClassPair<'_> {
    /// Fits the split. `columns` is the table that the points were read from.
    pub fn fit_split(&self, columns: &ProfiledTable<'_>) -> Result<Split> {
        let points = &self.classes.points;
        let centers = self.classes.compute_centers(self.criterion.center_trim());
        let varying_count = (points.iter_rows())
            .filter(|column| column.iter().any(|&value| value != column[0]))
            .count();
        let direction =
            match points.column_count() < self.criterion.count_required_rows(varying_count) {
                true => self.compute_shrunk_direction(&centers)?,
                false => self.pursue_direction(&centers, columns)?,
            };
        let projection = project_points(&direction, points).into_vec();
        Ok(Split::calibrate(direction, projection, self.classes.ranges[0].len(), self.criterion))
    }

    /// Maximizes the criterion over all points, starting from Fisher's direction for the clipped points.
    fn pursue_direction(&self, centers: &Matrix, columns: &ProfiledTable<'_>) -> Result<Vec<f64>> {
        let Self { ref classes, criterion, seed, runtime } = *self;
        let (dimension, is_robust) = (classes.points.row_count(), criterion != Criterion::Fisher);
        let (distances, max_distance) = match is_robust {
            true => classes.compute_robust_distances(centers, columns, seed, runtime)?,
            false => (vec![0.0; classes.points.column_count()], f64::INFINITY),
        };
        let (means, residuals) =
            classes.compute_clipped_residuals(centers, &distances, max_distance);
        let difference = subtract_class_centers(&means, 0, 1);
        let mut scatter = compute_scatter(&residuals, runtime)?;
        drop(residuals);
        for (row, entry) in scatter.iter_rows_mut().zip(&difference) {
            simd::add_scaled(row, TUNING.between_class_weight * entry, &difference);
        }
        let weights = compute_whitening_matrix(&scatter, 0..dimension, self.runtime)?;
        let whitening = Whitening { center: vec![0.0; dimension], weights };
        let mut frame = linalg::matrix_product(
            to_row_matrix(&difference).view(),
            whitening.weights.view().transpose(),
        );
        if is_robust && frame.column_count() > 1 {
            frame = self.maximize_criterion(&whitening, frame)?;
        }
        Ok(linalg::matrix_product(frame.view(), whitening.weights.view()).into_vec())
    }

    /// Maximizes a robust criterion from `start`, in the coordinates of `whitening`.
    fn maximize_criterion(&self, whitening: &Whitening, mut start: Matrix) -> Result<Matrix> {
        let points = &self.classes.points;
        let (rank, point_count) = (start.column_count(), points.column_count());
        let read_block = |range| whitening.transform_block(&points.column_range(range));
        let data = WhitenedData::new(point_count, rank, 1.0, read_block, self.runtime)?;
        linalg::orthonormalize(&mut start);
        let is_small = point_count < TUNING.smooth_points_per_dimension * points.row_count();
        let (bandwidths, perturbed_count) = match self.criterion {
            Criterion::Robust => (&BANDWIDTH_SCHEDULE[..1], 0),
            _ if is_small => (&BANDWIDTH_SCHEDULE[..], TUNING.perturbed_start_count),
            _ => (&BANDWIDTH_SCHEDULE[..], 0),
        };
        let generator = &mut random::create_stream(self.seed, 1);
        let noise = random::sample_normal_matrix(generator, perturbed_count, rank);
        let noise_scale = TUNING.perturbation_length / (rank as f64).sqrt();
        let starts = (noise.iter_rows())
            .map(|noise| Matrix::from_fn(1, rank, |_, j| start[(0, j)] + noise_scale * noise[j]))
            .chain([start.clone()])
            .collect();
        let index = SeparationIndex {
            first_count: self.classes.ranges[0].len(),
            is_within_class: self.criterion != Criterion::TotalMad,
        };
        let search = Search::new(&data, &index, self.runtime);
        Ok(search.anneal_candidates(starts, bandwidths, TUNING.step_count, TUNING.tolerance)?.frame)
    }

    /// Fisher's direction for the points clipped by their norms, with a shrunk covariance.
    fn compute_shrunk_direction(&self, centers: &Matrix) -> Result<Vec<f64>> {
        let norms = linalg::column_norms(&self.classes.compute_residuals(centers));
        let (median, mad) = order::median_and_mad(&mut norms.clone());
        let cutoff = match self.criterion {
            Criterion::Fisher => f64::INFINITY,
            _ => (median + TUNING.norm_cutoff_in_mads * mad)
                .max(TUNING.min_norm_cutoff_ratio * median),
        };
        let (means, residuals) = self.classes.compute_clipped_residuals(centers, &norms, cutoff);
        self.runtime.check_cancellation()?;
        solve_from_residuals(subtract_class_centers(&means, 0, 1), &residuals)
    }
}
