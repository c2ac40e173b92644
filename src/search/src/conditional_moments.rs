//! Starting directions computed from conditional means and variances, without optimization.

use pp_numeric::{Matrix, Result, linalg, order, random, simd};

use crate::Search;
use crate::whitened_data::compute_binary_scale;

struct MomentOptions {
    /// The number of overlapping slices of the first axis: enough to resolve a few clusters.
    slice_count: usize,
    /// The distance between slices, in standard deviations.
    slice_spacing: f64,
    /// The standardized scores are clipped to this bound, which limits the influence of outliers.
    max_score: f64,
    /// The number of power iterations. The result is only a start, so it need not converge.
    power_iterations: usize,
}

const OPTIONS: MomentOptions =
    MomentOptions { slice_count: 7, slice_spacing: 0.6, max_score: 2.5, power_iterations: 12 };

impl Search<'_> {
    /// Alternative sets of directions that complete a view with `first_axis`. Each set lists its
    /// best direction first.
    ///
    /// The second axis of three clusters, a curve or a ring has little marginal structure, so a
    /// search in many dimensions misses it. It is visible in the mean or the variance conditional
    /// on the first axis.
    pub(crate) fn propose_second_axes(
        &self,
        first_axis: &Matrix,
        seed: u64,
    ) -> Result<Vec<Matrix>> {
        let mut scores = self.project_on_free_axes(first_axis)?.into_vec();
        let point_count = scores.len() as f64;
        let mean = simd::sum(&scores) / point_count;
        let deviation = (simd::sum_terms(&scores, |score| [(score - mean).powi(2)])[0]
            / point_count)
            .sqrt()
            .max(1e-300);
        simd::map_in_place(&mut scores, |score| {
            ((score - mean) / deviation).clamp(-OPTIONS.max_score, OPTIONS.max_score)
        });
        let mean_directions = self.compute_sir_directions(first_axis, &scores)?;
        let mut alternatives = vec![mean_directions.clone()];
        for variance_direction in
            self.compute_hessian_directions(first_axis, &scores, seed)?.iter_rows()
        {
            let directions = [variance_direction].into_iter().chain(mean_directions.iter_rows());
            alternatives.push(Matrix::from_rows(first_axis.column_count(), directions));
        }
        Ok(alternatives)
    }

    /// The directions whose variance changes most with the scores, and with their squares:
    /// principal Hessian directions, by power iteration.
    fn compute_hessian_directions(
        &self,
        first_axis: &Matrix,
        scores: &[f64],
        seed: u64,
    ) -> Result<Matrix> {
        let point_count = scores.len() as f64;
        let means =
            simd::sum_terms(scores, |score| [score, score * score]).map(|sum| sum / point_count);
        let mut directions = random::sample_normal_matrix(
            &mut random::create_stream(seed, 4),
            2,
            first_axis.column_count(),
        );
        for _ in 0..OPTIONS.power_iterations {
            let mut view = self.project_on_free_axes(&directions)?;
            simd::update_elements(view.row_mut(0), scores, |value, score| {
                value * (score - means[0])
            });
            simd::update_elements(view.row_mut(1), scores, |value, score| {
                value * (score * score - means[1])
            });
            directions = self.sum_weighted_points(&view)?;
            for direction in directions.iter_rows_mut() {
                linalg::remove_projections(direction, first_axis.iter_rows());
                linalg::normalize(direction);
            }
        }
        Ok(directions)
    }

    /// The directions whose mean changes most with the scores: sliced inverse regression.
    fn compute_sir_directions(&self, first_axis: &Matrix, scores: &[f64]) -> Result<Matrix> {
        let last_slice = (OPTIONS.slice_count - 1) as f64;
        let mut weights = Matrix::zeros(OPTIONS.slice_count, scores.len());
        for (slice, row) in weights.iter_rows_mut().enumerate() {
            simd::update_elements(row, scores, |_, score| {
                let position =
                    (score / OPTIONS.slice_spacing + 0.5 * last_slice).max(0.0).min(last_slice);
                (1.0 - (position - slice as f64).abs()).max(0.0)
            });
        }
        let mut means = self.compute_group_means(weights)?;
        means
            .iter_rows_mut()
            .for_each(|mean| linalg::remove_projections(mean, first_axis.iter_rows()));
        let gram = linalg::matrix_product(means.view(), means.view().transpose());
        let (eigenvalues, eigenvectors) = linalg::compute_symmetric_eigen(&gram)?;
        let directions = linalg::matrix_product(eigenvectors.view(), means.view());
        let descending = order::argsort(&eigenvalues).into_iter().rev();
        Ok(Matrix::from_rows(first_axis.column_count(), descending.map(|row| directions.row(row))))
    }

    /// The means of up to `max_classes` classes. A supervised index has its optimum near their
    /// span.
    pub(crate) fn compute_class_means(
        &self,
        labels: &[usize],
        max_classes: usize,
    ) -> Result<Matrix> {
        let class_count =
            labels.iter().max().map_or(0, |last_slice| last_slice + 1).min(max_classes);
        let mut means = Matrix::zeros(0, self.dimension());
        for class in 0..class_count {
            let members =
                Matrix::from_fn(1, labels.len(), |_, point| f64::from(labels[point] == class));
            means.push_row(self.compute_group_means(members)?.as_slice());
        }
        Ok(means)
    }

    /// For each row of membership weights, the group mean minus the overall mean, times the square
    /// root of the group size.
    fn compute_group_means(&self, mut weights: Matrix) -> Result<Matrix> {
        let point_count = weights.column_count() as f64;
        for row in weights.iter_rows_mut() {
            let size = simd::sum(row);
            simd::map_in_place(row, |weight| {
                (weight - size / point_count) / (point_count * (size + 1.0)).sqrt()
            });
        }
        self.sum_weighted_points(&weights)
    }

    /// Projects the points on `frame`, without the fixed axes.
    fn project_on_free_axes(&self, frame: &Matrix) -> Result<Matrix> {
        let mut view = Matrix::zeros(frame.row_count(), self.projector.point_count());
        self.projector.project_points(
            &Search { fixed_axes: None, ..*self }.lift_frame(frame),
            &mut view,
            self.runtime,
        )?;
        Ok(view)
    }

    /// The weighted sums of the points in subspace coordinates, with a common scale of about one.
    fn sum_weighted_points(&self, weights: &Matrix) -> Result<Matrix> {
        let sums = self.projector.apply_adjoint(weights, self.runtime)?;
        let scale = compute_binary_scale(&sums);
        let sums = sums.map(|sum| sum / scale);
        Ok(match self.subspace {
            Some(basis) => linalg::matrix_product(sums.view(), basis.view().transpose()),
            None => sums,
        })
    }
}
