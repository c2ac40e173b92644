//! Affine-equivariant directions for outlyingness, and the least outlying half of the points.

use pp_index::Parameters;
use pp_numeric::whitening::{Moments, Whitening, compute_whitening_matrix};
use pp_numeric::{Matrix, Result, Runtime, linalg, order, random, simd};
use pp_search::outlyingness::{ProjectionScales, ScaleRule, Spread};
use pp_search::{Projector, SEARCH_PROGRESS_UNITS, Search, SearchBudget, WhitenedData};

use crate::geometry::compute_mean;
use crate::mahalanobis::{MahalanobisMetric, compute_point_directions};

/// A point more than this many standard deviations from a majority is separated from it.
pub const SEPARATION_CUTOFF: f64 = 3.5;

struct SamplerTuning {
    /// Directions through the most distant points, and as many through random ones, in each round.
    point_direction_count: usize,
    /// Rounds that recompute those directions under the metric of the least outlying half.
    refinement_round_count: u64,
    /// Points above this multiple of the median outlyingness would dominate the cluster search.
    max_relative_outlyingness: f64,
    /// Rough nanoseconds for all hyperplanes. Each costs the cube of the dimension.
    hyperplane_budget: f64,
    /// Caps the hyperplanes in few dimensions, since every scored row is projected on each.
    max_hyperplane_count: usize,
    /// One coarse kernel: a finer one finds spurious clusters in few points.
    entropy_bandwidth: f64,
    /// A cluster that matters here is large and one-sided, so most starts converge to it...
    high_dimension_start_count: usize,
    /// ...and above this dimension that many replace the default, which grows with the dimension.
    high_dimension: usize,
    /// The local maxima of entropy that are kept, for data with several clusters.
    cluster_direction_count: usize,
    /// A projection is one-sided if one tail has this many times the separated points of the other.
    min_tail_ratio: usize,
}

const TUNING: SamplerTuning = SamplerTuning {
    point_direction_count: 16,
    refinement_round_count: 2,
    max_relative_outlyingness: 8.0,
    hyperplane_budget: 8e5,
    max_hyperplane_count: 400,
    entropy_bandwidth: 0.25,
    high_dimension_start_count: 64,
    high_dimension: 30,
    cluster_direction_count: 3,
    min_tail_ratio: 4,
};

/// Generates directions for a set of points.
pub struct DirectionSampler<'a> {
    /// The points. Each coordinate has about unit scale.
    pub points: &'a Matrix,
    /// The variance added to each coordinate.
    pub variance_floors: &'a [f64],
    /// The seed of the random directions.
    pub seed: u64,
    /// Threads and cancellation.
    pub runtime: &'a Runtime,
}

/// The result of [`DirectionSampler::sample_directions`].
pub struct SampledDirections {
    /// The median and the MAD along each direction.
    pub scales: ProjectionScales,
    /// The indices of the least outlying half of the points, ascending.
    pub central_half: Vec<usize>,
    /// The center and the scale of the majority, along directions with a cluster on one side.
    pub majority_scales: ProjectionScales,
}

impl DirectionSampler<'_> {
    /// The subset size that gives an estimate the highest breakdown point.
    pub fn half_size(&self) -> usize {
        let point_count = self.points.column_count();
        (point_count + self.points.row_count()).div_ceil(2).min(point_count)
    }

    /// Generates directions from the points at the indices in `subset`.
    ///
    /// Hyperplanes through random points detect distant outliers in few dimensions. A search by
    /// entropy detects clusters, which mask each other under every distance and shrink every MAD.
    pub fn sample_directions(&self, subset: &[usize]) -> Result<SampledDirections> {
        let mut scales = self.measure_scales(self.sample_hyperplane_normals(subset))?;
        scales.extend(self.measure_scales(self.sample_point_directions(subset, 0)?)?);
        let outlyingness = self.compute_relative_outlyingness(&scales);
        let moderate: Vec<usize> = (subset.iter().copied())
            .filter(|&point| outlyingness[point] < TUNING.max_relative_outlyingness)
            .collect();
        let searched = if moderate.len() >= self.half_size() { &moderate } else { subset };
        let cluster_directions = self.find_cluster_directions(searched)?;

        let projections = linalg::matrix_product(cluster_directions.view(), self.points.view());
        let spreads = (projections.iter_rows().zip(cluster_directions.iter_rows()))
            .map(|(projection, direction)| self.measure_shortest_half(projection, direction))
            .collect();
        let majority_scales = ProjectionScales { spreads, directions: cluster_directions.clone() };
        let separations = majority_scales.compute_outlyingness(self.points).0;
        scales.extend(self.measure_scales(cluster_directions)?);
        for round in 1..=TUNING.refinement_round_count {
            let central_half = self.select_central_half(&scales, &separations);
            scales
                .extend(self.measure_scales(self.sample_point_directions(&central_half, round)?)?);
        }
        Ok(SampledDirections {
            central_half: self.select_central_half(&scales, &separations),
            scales,
            majority_scales: select_one_sided(&majority_scales, &projections),
        })
    }

    /// The weights of affine-invariant coordinates: whitened by `metric`, then rotated so that the
    /// first points of `anchors` determine the axes.
    fn compute_invariant_basis(&self, metric: &MahalanobisMetric, anchors: &[usize]) -> Matrix {
        let whitening = &metric.whitening;
        let anchors: Vec<usize> =
            anchors.iter().copied().cycle().take(whitening.weights.row_count()).collect();
        let mut rotation =
            whitening.transform_block(&self.points.select_columns(&anchors)).transposed();
        linalg::orthonormalize(&mut rotation);
        linalg::matrix_product(rotation.view(), whitening.weights.view())
    }

    /// The metric of the points at the indices in `subset`.
    pub fn fit_metric(&self, subset: &[usize]) -> Result<MahalanobisMetric> {
        let moments = Moments::from_block(&self.points.select_columns(subset));
        MahalanobisMetric::from_moments(&moments, 1.0, self.variance_floors, self.runtime)
    }

    /// The median and the MAD of the points along each of `directions`.
    pub fn measure_scales(&self, directions: Matrix) -> Result<ProjectionScales> {
        let Self { points, variance_floors, runtime, .. } = *self;
        ProjectionScales::from_points(points, directions, ScaleRule::Mad, variance_floors, runtime)
    }

    /// The outlyingness of each point, divided by its median.
    fn compute_relative_outlyingness(&self, scales: &ProjectionScales) -> Vec<f64> {
        let outlyingness = scales.compute_outlyingness(self.points).0;
        let median = order::median_with_scratch(&outlyingness, &mut Vec::new()).max(0.1);
        outlyingness.iter().map(|value| value / median).collect()
    }

    fn select_central_half(&self, scales: &ProjectionScales, separations: &[f64]) -> Vec<usize> {
        // Two standard deviations from the majority count as much as the median outlyingness.
        let combined: Vec<f64> = (self.compute_relative_outlyingness(scales).iter())
            .zip(separations)
            .map(|(outlyingness, separation)| outlyingness.max(0.5 * separation))
            .collect();
        let mut indices = order::argsort(&combined);
        indices.truncate(self.half_size());
        indices.sort_unstable();
        indices
    }

    /// Stahel's directions: the normals of hyperplanes through random points of `subset`.
    fn sample_hyperplane_normals(&self, subset: &[usize]) -> Matrix {
        let dimension = self.points.row_count();
        let cost = 4.0 * self.points.column_count() as f64 + 3.0 * (dimension as f64 + 4.0).powi(3);
        let normal_count = match subset.len() < dimension {
            true => 0,
            false => ((TUNING.hyperplane_budget / cost) as usize).min(TUNING.max_hyperplane_count),
        };
        let generator = &mut random::create_stream(self.seed, 1);
        let normals = (0..normal_count).map(|_| {
            let vertices = random::sample_indices(generator, subset.len(), dimension);
            let get_coordinate =
                |vertex: usize, axis: usize| self.points[(axis, subset[vertices[vertex]])];
            // The last edge is zero, so Gram-Schmidt replaces it by the normal.
            let mut edges = Matrix::from_fn(dimension, dimension, |vertex, axis| {
                get_coordinate(vertex, axis) - get_coordinate(dimension - 1, axis)
            });
            linalg::orthonormalize(&mut edges);
            edges.row(dimension - 1).to_vec()
        });
        Matrix::from_rows(dimension, normals)
    }

    /// Under the metric of `subset`: the directions through the most distant points, through random
    /// points, and through the mean of all points.
    fn sample_point_directions(&self, subset: &[usize], round: u64) -> Result<Matrix> {
        let whitening = self.fit_metric(subset)?.whitening;
        let point_count = self.points.column_count();
        let mut indices = order::argsort(&whitening.compute_squared_distances(self.points));
        indices.drain(..point_count.saturating_sub(TUNING.point_direction_count));
        let generator = &mut random::create_stream(self.seed, 2 + round);
        indices.extend(random::sample_indices(
            generator,
            point_count,
            TUNING.point_direction_count,
        ));
        let mut directions =
            compute_point_directions(&whitening, &self.points.select_columns(&indices));
        if subset.len() < point_count {
            let mean = Matrix::from_vec(self.points.row_count(), 1, compute_mean(self.points));
            directions.push_row(compute_point_directions(&whitening, &mean).as_slice());
        }
        Ok(directions)
    }

    /// The least normal directions of the points in `subset`, and that of any tight cluster.
    pub fn find_cluster_directions(&self, subset: &[usize]) -> Result<Matrix> {
        let (metric, dimension) = (self.fit_metric(subset)?, self.points.row_count());
        let weights = match metric.rank == dimension {
            true => self.compute_invariant_basis(&metric, subset),
            false => compute_whitening_matrix(&metric.scatter, 0..dimension, self.runtime)?,
        };
        if weights.row_count() == 0 {
            return Ok(weights);
        }
        let whitening = Whitening { center: metric.whitening.center, weights };
        let whitened = whitening.transform_block(&self.points.select_columns(subset));
        let data = WhitenedData::from_columns(&whitened, self.runtime)?;
        let numbers = [("bandwidth".to_owned(), TUNING.entropy_bandwidth)].into();
        let entropy =
            pp_index::create_index("entropy", &Parameters { values: numbers, labels: None })?;
        self.runtime.plan_work(SEARCH_PROGRESS_UNITS);
        let budget = SearchBudget {
            start_count: (data.dimension() > TUNING.high_dimension)
                .then_some(TUNING.high_dimension_start_count),
            view_count: TUNING.cluster_direction_count,
            seed: self.seed,
        };
        let views = Search::new(&data, &*entropy, self.runtime).find_best_views(1, budget)?;
        let mut directions =
            Matrix::from_rows(data.dimension(), views.iter().map(|view| view.frame.as_slice()));
        directions.push_row(&find_tight_cluster_direction(&whitened));
        Ok(linalg::matrix_product(directions.view(), whitening.weights.view()))
    }

    /// The center and the scale of the shortest half of the `projection` on `direction`.
    fn measure_shortest_half(&self, projection: &[f64], direction: &[f64]) -> Spread {
        let mut sorted = projection.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let intervals = sorted.iter().zip(&sorted[projection.len() / 2..]);
        let (low, high) = intervals
            .min_by(|left, right| (left.1 - left.0).total_cmp(&(right.1 - right.0)))
            .expect("the projection is not empty");
        let added_variance: f64 = (direction.iter().zip(self.variance_floors))
            .map(|(weight, floor)| weight * weight * floor)
            .sum();
        let scale = (0.5 * order::MAD_TO_SD * (high - low)).hypot(added_variance.sqrt()).max(1e-9);
        Spread { center: 0.5 * (low + high), lower_scale: scale, upper_scale: scale }
    }
}

/// The directions whose `projections` have their separated points mostly in one tail. The others
/// are only peaked, so their shortest half underestimates the scale.
fn select_one_sided(scales: &ProjectionScales, projections: &Matrix) -> ProjectionScales {
    let is_one_sided = |&index: &usize| {
        let Spread { center, upper_scale: above, .. } = scales.spreads[index];
        let [lower_count, upper_count] = [-1.0, 1.0].map(|sign| {
            let is_separated = |&value: &&f64| sign * (value - center) > SEPARATION_CUTOFF * above;
            projections.row(index).iter().filter(is_separated).count()
        });
        lower_count.max(upper_count) > TUNING.min_tail_ratio * lower_count.min(upper_count)
    };
    let selected: Vec<usize> = (0..projections.row_count()).filter(is_one_sided).collect();
    let directions = selected.iter().map(|&index| scales.directions.row(index));
    ProjectionScales {
        directions: Matrix::from_rows(scales.directions.column_count(), directions),
        spreads: selected.iter().map(|&index| scales.spreads[index]).collect(),
    }
}

/// The direction of the mean of the innermost sixteenth of the `whitened` points.
///
/// Whitening in many dimensions maps a tight cluster, however distant, nearer to the center than
/// any other point. Every projection is then peaked, so the entropy search misses the cluster.
fn find_tight_cluster_direction(whitened: &Matrix) -> Vec<f64> {
    let mut innermost = order::argsort(&linalg::squared_column_norms(whitened));
    innermost.truncate(whitened.column_count().div_ceil(16));
    let mut direction: Vec<f64> =
        whitened.select_columns(&innermost).iter_rows().map(simd::sum).collect();
    if linalg::normalize(&mut direction) == 0.0 {
        direction[0] = 1.0;
    }
    direction
}
