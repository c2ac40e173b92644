//! The search for the direction of largest difference, for one assignment of points to samples.

use std::sync::Arc;

use pp_numeric::whitening::Moments;
use pp_numeric::{Matrix, Result, Runtime, linalg, random};
use pp_search::{
    Candidate, MultistartProblem, Projector, Search, WhitenedData, maximize_with_subsampling,
};

use super::index::{Difference, DifferenceIndex};
use crate::geometry::to_row_matrix;

/// Every permutation repeats the search, so all budgets are small.
struct TwoSampleTuning {
    /// The points, half from each sample, on which the starts of a long table are ranked.
    sample_size: usize,
    /// A difference in distribution gets two random starts for each dimension, up to this number.
    max_random_start_count: usize,
    /// The steps from each start.
    step_count: usize,
    /// The steps on all points of a long table.
    refinement_step_count: usize,
    /// In radians. The statistic is quadratic in the angular error.
    tolerance: f64,
}

const TUNING: TwoSampleTuning = TwoSampleTuning {
    sample_size: 4096,
    max_random_start_count: 20,
    step_count: 12,
    refinement_step_count: 4,
    tolerance: 5e-3,
};

/// Whitened points and their assignment to two samples.
pub struct TwoSampleProblem<'a> {
    data: Arc<WhitenedData>,
    is_first: Vec<bool>,
    index: DifferenceIndex,
    seed: u64,
    runtime: &'a Runtime,
}

impl<'a> TwoSampleProblem<'a> {
    /// `is_first` says whether each point of `data` is in the first sample.
    pub fn new(
        data: Arc<WhitenedData>,
        is_first: Vec<bool>,
        difference: Difference,
        seed: u64,
        runtime: &'a Runtime,
    ) -> Self {
        let samples = [true, false]
            .map(|flag| (0..is_first.len()).filter(|&point| is_first[point] == flag).collect());
        Self { data, is_first, index: DifferenceIndex { samples, difference }, seed, runtime }
    }

    /// The direction of largest difference.
    pub fn maximize_difference(&self) -> Result<Candidate> {
        if self.index.difference != Difference::Location {
            return maximize_with_subsampling(self, self.seed, 2);
        }
        let search = self.create_search();
        search.maximize_locally(search.create_candidate(self.compute_mean_difference()?), 0, 0.0)
    }

    fn create_search(&self) -> Search<'_> {
        Search::new(&*self.data, &self.index, self.runtime)
    }

    /// For whitened points, this direction maximizes the difference in location.
    fn compute_mean_difference(&self) -> Result<Matrix> {
        let [first_size, second_size] = self.index.samples.each_ref().map(|s| s.len() as f64);
        let weights = Matrix::from_fn(1, self.is_first.len(), |_, point| {
            if self.is_first[point] { 1.0 / first_size } else { -1.0 / second_size }
        });
        self.data.apply_adjoint(&weights, self.runtime)
    }

    /// The extreme principal axes of the smaller sample, which nearly maximize the difference in
    /// scale. For a difference in distribution, the mean difference precedes them.
    fn compute_moment_starts(&self) -> Result<Vec<Matrix>> {
        let mut starts = Vec::new();
        if self.index.difference == Difference::Distribution {
            starts.push(self.compute_mean_difference()?);
        }
        let dimension = self.data.dimension();
        let smaller =
            self.index.samples.iter().min_by_key(|sample| sample.len()).expect("two samples");
        let read_block = |range| self.data.gather_points(&smaller[range]);
        let moments = Moments::from_blocks(smaller.len(), dimension, read_block, self.runtime)?;
        let axes = linalg::compute_symmetric_eigen(&moments.covariance())?.1;
        starts.extend([axes.row(0), axes.row(dimension - 1)].map(to_row_matrix));
        Ok(starts)
    }
}

impl MultistartProblem for TwoSampleProblem<'_> {
    type Optimum = Candidate;

    fn point_count(&self) -> usize {
        self.is_first.len()
    }

    fn sample_size(&self) -> usize {
        TUNING.sample_size
    }

    /// Stratified, so that a small sample is not lost.
    fn draw_sample(&self, generator: &mut random::Stream) -> Vec<usize> {
        let mut indices = Vec::new();
        for sample in &self.index.samples {
            let drawn = random::sample_indices(generator, sample.len(), self.sample_size() / 2);
            indices.extend(drawn.into_iter().map(|index| sample[index]));
        }
        indices
    }

    fn select_points(&self, sample: &[usize]) -> Result<Self> {
        let data = WhitenedData::from_columns(&self.data.gather_points(sample), self.runtime)?;
        let is_first = sample.iter().map(|&point| self.is_first[point]).collect();
        Ok(Self::new(Arc::new(data), is_first, self.index.difference, self.seed, self.runtime))
    }

    fn maximize_from_starts(&self) -> Result<Candidate> {
        let (mut starts, dimension) = (self.compute_moment_starts()?, self.data.dimension());
        if self.index.difference == Difference::Distribution {
            let start_count = (2 * dimension).min(TUNING.max_random_start_count);
            let generator = &mut random::create_stream(self.seed, 1);
            let directions = random::sample_normal_matrix(generator, start_count, dimension);
            starts.extend(directions.iter_rows().map(to_row_matrix));
        }
        let search = self.create_search();
        search.anneal_candidates(
            starts,
            &search.list_bandwidths(1),
            TUNING.step_count,
            TUNING.tolerance,
        )
    }

    fn refine_optimum(&self, sample_optimum: Candidate) -> Result<Candidate> {
        let search = self.create_search();
        let starts = self.compute_moment_starts()?.into_iter().chain([sample_optimum.frame]);
        let candidates = starts.map(|frame| search.create_candidate(frame)).collect();
        let best = search.rank_candidates(candidates)?.remove(0);
        search.maximize_locally(best, TUNING.refinement_step_count, TUNING.tolerance)
    }
}
