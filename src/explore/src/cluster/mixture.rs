//! A mixture model of a table's rows, and its fit from initial labels.

use pp_numeric::{Matrix, Result, Runtime, Table, linalg, random, simd};

use super::coordinates::Coordinates;
use super::em::{ComponentSet, EmProblem, Posterior};
use super::options::MIXTURE_OPTIONS;

/// The rows in one block of predictions. It bounds the memory for many components.
const MAX_BLOCK_ROW_COUNT: usize = 1024;

/// A mixture of t distributions in the coordinates `projection * (x - center)`.
#[derive(Clone, Debug)]
pub struct Mixture {
    /// The origin of the coordinates.
    pub center: Vec<f64>,
    /// A row for each coordinate, in the table's units.
    pub projection: Matrix,
    /// The components.
    pub components: ComponentSet,
}

impl Mixture {
    pub(super) fn new(coordinates: &Coordinates, components: ComponentSet) -> Self {
        let (center, projection) = (coordinates.center.clone(), coordinates.weights.clone());
        Self { center, projection, components }
    }

    /// Returns the most probable component of each row.
    pub fn predict_labels(&self, table: &Table<'_>, runtime: &Runtime) -> Result<Vec<usize>> {
        self.map_posteriors(table, runtime, |posterior| posterior.assign_labels())
    }

    /// Returns the posterior probabilities, with a column for each component.
    pub fn predict_probabilities(&self, table: &Table<'_>, runtime: &Runtime) -> Result<Matrix> {
        let values = self.map_posteriors(table, runtime, |posterior| {
            posterior.responsibilities.transposed().into_vec()
        })?;
        Ok(Matrix::from_vec(table.row_count(), self.components.components.len(), values))
    }

    fn map_posteriors<T: Send + Clone>(
        &self,
        table: &Table<'_>,
        runtime: &Runtime,
        convert: impl Fn(Posterior) -> Vec<T> + Sync,
    ) -> Result<Vec<T>> {
        let (dimension, count) = (self.projection.row_count(), self.components.components.len());
        let cost = 0.2 * (dimension * (self.center.len() + count * dimension) + 50 * count) as f64;
        let block_size = table.block_row_count().min(MAX_BLOCK_ROW_COUNT);
        let parts = runtime.map_ranges(table.row_count(), block_size, cost, |range| {
            let mut block = table.read_block(range);
            for (values, center) in block.iter_rows_mut().zip(&self.center) {
                simd::map_in_place(values, |value| value - center);
            }
            let points = linalg::matrix_product(self.projection.view(), block.view());
            Ok(convert(self.components.compute_posterior(&points, runtime)?))
        })?;
        Ok(parts.concat())
    }
}

/// A sample of rows that represents every cluster, however small.
pub struct StratifiedSample {
    pub rows: Vec<usize>,
    /// The cluster of each sampled row.
    pub labels: Vec<usize>,
    /// The inverse sampling probabilities, scaled to a mean of 1.
    pub weights: Vec<f64>,
}

impl StratifiedSample {
    /// Draws about `size` rows, in proportion to the sizes of the clusters in `labels`.
    pub fn new(labels: &[usize], cluster_count: usize, size: usize, seed: u64) -> Self {
        let generator = &mut random::create_stream(seed, 40);
        let mut sample = Self { rows: Vec::new(), labels: Vec::new(), weights: Vec::new() };
        for (label, members) in group_rows(labels, cluster_count).iter().enumerate() {
            let count = (members.len() * size / labels.len()).max(MIXTURE_OPTIONS.min_stratum_size);
            let indices = random::sample_indices(generator, members.len(), count);
            for &index in &indices {
                sample.rows.push(members[index]);
                sample.labels.push(label);
                sample.weights.push(members.len() as f64 / indices.len() as f64);
            }
        }
        let factor = sample.rows.len() as f64 / labels.len() as f64;
        simd::map_in_place(&mut sample.weights, |weight| factor * weight);
        sample
    }

    /// Returns the problem of fitting this sample, from which `coordinates` were computed.
    pub fn create_problem<'a>(
        &'a self,
        coordinates: &'a Coordinates,
        runtime: &'a Runtime,
    ) -> EmProblem<'a> {
        let Coordinates { points, covariance_floor, .. } = coordinates;
        EmProblem { points, weights: &self.weights, covariance_floor, runtime }
    }
}

/// Returns the indices of the rows with each label.
pub fn group_rows(labels: &[usize], cluster_count: usize) -> Vec<Vec<usize>> {
    let mut members = vec![Vec::new(); cluster_count];
    labels.iter().enumerate().for_each(|(row, &label)| members[label].push(row));
    members
}

/// Fits a component for each cluster of `labels`, in coordinates that span the splits' `directions`.
/// Returns the mixture and its labels, or `None` if even its first step leaves a cluster empty.
pub fn refine_clusters(
    table: &Table<'_>,
    labels: &[usize],
    directions: &[&[f64]],
    min_cluster_size: usize,
    seed: u64,
    runtime: &Runtime,
) -> Result<Option<(Mixture, Vec<usize>)>> {
    let count = directions.len() + 1;
    let sample = StratifiedSample::new(labels, count, MIXTURE_OPTIONS.refinement_sample_size, seed);
    let block = table.gather_rows(sample.rows.iter().copied());
    let coordinates = Coordinates::new(block, Some(&sample.labels), directions, runtime)?;
    let problem = sample.create_problem(&coordinates, runtime);
    for (step_count, min_size) in [(MIXTURE_OPTIONS.max_step_count, min_cluster_size), (1, 1)] {
        let fit = problem.fit_from_labels(&sample.labels, count, step_count)?;
        let mixture = Mixture::new(&coordinates, fit.components);
        let labels = mixture.predict_labels(table, runtime)?;
        if group_rows(&labels, count).iter().all(|rows| rows.len() >= min_size) {
            return Ok(Some((mixture, labels)));
        }
    }
    Ok(None)
}
