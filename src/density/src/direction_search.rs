//! The search for the direction of the largest marginal relative entropy.

use std::borrow::Cow;

use pp_index::Parameters;
use pp_numeric::random::{self, RngExt, Stream};
use pp_numeric::whitening::Whitening;
use pp_numeric::{Matrix, Result, Runtime, linalg, simd};
use pp_search::{Candidate, Projector, SEARCH_PROGRESS_UNITS, Search, SearchBudget, WhitenedData};

use crate::divergence::DivergenceIndex;
use crate::marginal::{Marginals, compute_max_bandwidth};
use crate::points::project_points;
use crate::sample::WeightedSample;
use crate::term::Term;

/// The budget and the thresholds of the search for each term.
#[derive(Clone, Copy)]
pub struct DirectionSearchOptions {
    /// The new starts that are scored, in addition to the warm starts.
    start_count: usize,
    /// The best starts, which enter successive halving.
    candidate_count: usize,
    /// The optimizer steps for the best candidate.
    step_count: usize,
    /// The step length, in bandwidths, at which the optimizer has converged.
    tolerance: f64,
    /// The optimum is refined if the selected bandwidth is below this fraction of the search's.
    refinement_bandwidth_ratio: f64,
    /// Above this dimension, a random start is too far from any structure to converge to it.
    max_random_start_dimension: usize,
    /// The cosine above which an optimum is attributed to the queued start.
    min_queued_start_cosine: f64,
}

impl DirectionSearchOptions {
    /// For a model of many terms, in which a later term compensates for a poor direction.
    pub const FAST: Self = Self {
        start_count: 4,
        candidate_count: 1,
        step_count: 6,
        tolerance: 0.03,
        refinement_bandwidth_ratio: 0.7,
        max_random_start_dimension: 40,
        min_queued_start_cosine: 0.8,
    };
    /// For a model of few terms.
    pub const THOROUGH: Self =
        Self { start_count: 16, candidate_count: 4, step_count: 20, ..Self::FAST };
}

/// Finds successive directions, and keeps the best candidates of each search as warm starts.
pub struct DirectionSearch {
    options: DirectionSearchOptions,
    /// The directions of the input columns, along which structure often lies.
    column_directions: Matrix,
    warm_starts: Vec<Matrix>,
    /// The secondary optima of the last global search, best last. Each search tries one.
    queued_starts: Vec<Matrix>,
    /// Whether the last search converged near its queued start.
    was_queued_start_selected: bool,
    search_count: usize,
    generator: Stream,
}

impl DirectionSearch {
    pub fn new(
        options: DirectionSearchOptions,
        column_directions: Matrix,
        generator: Stream,
    ) -> Self {
        Self {
            options,
            column_directions,
            warm_starts: Vec::new(),
            queued_starts: Vec::new(),
            was_queued_start_selected: false,
            search_count: 0,
            generator,
        }
    }

    /// Adds the least normal directions of `data` to the starts, by a full multi-start search.
    pub fn run_global_search(&mut self, data: &WeightedSample, runtime: &Runtime) -> Result<()> {
        let whitened = WhitenedData::from_columns(&self.select_batch(data, 4).points, runtime)?;
        let view_count = (data.dimension() / 4).clamp(4, 32).min(data.dimension());
        let seed = self.generator.random();
        let views = find_least_normal_views(&whitened, None, view_count, seed, runtime)?;
        self.warm_starts.extend(views.iter().take(4).map(|view| view.frame.clone()));
        self.queued_starts = views.into_iter().skip(1).rev().map(|view| view.frame).collect();
        Ok(())
    }

    /// Returns the direction of the next term.
    ///
    /// A global search precedes the first term. In high dimensions it is repeated whenever even the
    /// last of its optima was selected.
    pub fn find_term_direction(
        &mut self,
        data: &WeightedSample,
        model: Option<&WeightedSample>,
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let is_queue_exhausted = self.queued_starts.is_empty()
            && self.was_queued_start_selected
            && self.column_directions.column_count() > self.options.max_random_start_dimension;
        if self.search_count == 0 || is_queue_exhausted {
            self.run_global_search(data, runtime)?;
        }
        self.run_local_search(data, model, runtime)
    }

    /// Returns the unit direction in which `data` differ most from `model`, or from the standard
    /// normal if that is `None`.
    pub fn run_local_search(
        &mut self,
        data: &WeightedSample,
        model: Option<&WeightedSample>,
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let (options, dimension) = (self.options, data.dimension());
        if dimension == 1 {
            return Ok(vec![1.0]);
        }
        self.search_count += 1;
        let data = self.select_batch(data, 1);
        let model = model.map(|model| self.select_batch(model, 2));
        let points = concatenate_points(&data, model.as_deref(), runtime)?;
        let index = DivergenceIndex::new(&data, model.as_deref());
        let search = Search::new(&points, &index, runtime);

        let queued_start = if self.search_count > 1 { self.queued_starts.pop() } else { None };
        let starts = self.generate_starts(queued_start.clone(), dimension);
        let mut candidates = search.rank_candidates(
            starts.into_iter().map(|start| search.create_candidate(start)).collect(),
        )?;
        let mut eliminated = candidates.split_off(options.candidate_count.min(candidates.len()));
        if candidates.len() > 1 {
            candidates =
                search.run_successive_halving(candidates, options.candidate_count.div_ceil(2))?;
        }
        let maximize_candidate = |candidate, bandwidth: f64| {
            search.maximize_locally(candidate, options.step_count, options.tolerance * bandwidth)
        };
        let mut best = maximize_candidate(candidates.remove(0), index.bandwidth)?;
        let direction = best.frame.as_slice();
        let Marginals { bandwidth, .. } =
            Marginals::select_bandwidth(&data, model.as_deref(), direction, dimension, runtime)?;
        if bandwidth < options.refinement_bandwidth_ratio * best.bandwidth {
            best = maximize_candidate(Candidate { bandwidth, ..best }, bandwidth)?;
        }

        self.was_queued_start_selected = queued_start.is_some_and(|start| {
            simd::dot(start.as_slice(), best.frame.as_slice()).abs()
                > options.min_queued_start_cosine
        });
        candidates.append(&mut eliminated);
        candidates.truncate(2 * options.candidate_count);
        self.warm_starts = (candidates.into_iter().map(|candidate| candidate.frame))
            .chain([best.frame.clone()])
            .collect();
        Ok(best.frame.into_vec())
    }

    /// Returns the best direction orthogonal to all `terms`, if its gain is significant.
    pub fn find_orthogonal_direction(
        &mut self,
        terms: &[Term],
        data: &WeightedSample,
        model: Option<&WeightedSample>,
        runtime: &Runtime,
    ) -> Result<Option<Vec<f64>>> {
        let term_basis = compute_term_basis(terms, data.dimension());
        let dimension = data.dimension() - term_basis.row_count();
        if dimension == 0 {
            return Ok(None);
        }
        let complement = Whitening {
            center: vec![0.0; data.dimension()],
            weights: linalg::orthogonal_complement(&term_basis),
        };
        let data = data.transform_points(&complement, runtime)?;
        let model = model.map(|model| model.transform_points(&complement, runtime)).transpose()?;
        let generator = random::create_stream(self.generator.random(), 0);
        let direction = Self::new(self.options, Matrix::identity(dimension), generator)
            .find_term_direction(&data, model.as_ref(), runtime)?;
        let Marginals { expected_gain, .. } =
            Marginals::select_bandwidth(&data, model.as_ref(), &direction, dimension, runtime)?;
        // In nats over the sample, a bound on what a search in this dimension gains by chance.
        let chance_gain = 10.0 + 2.0 * dimension as f64;
        let is_significant = expected_gain * data.effective_size() > chance_gain;
        Ok(is_significant.then(|| project_points(&complement.weights, &direction)))
    }

    /// Returns the warm starts, the queued start, and new ones of which a third are input columns.
    fn generate_starts(&mut self, queued_start: Option<Matrix>, dimension: usize) -> Vec<Matrix> {
        let mut starts = std::mem::take(&mut self.warm_starts);
        starts.extend(queued_start);
        for start_index in 0..self.options.start_count {
            let column = self.generator.random_range(0..self.column_directions.row_count());
            starts.push(match start_index % 3 {
                1 => Matrix::from_rows(dimension, [self.column_directions.row(column)]),
                _ => random::sample_normal_matrix(&mut self.generator, 1, dimension),
            });
        }
        starts
    }

    /// Returns `size_multiple` times the points of one local search, from a window that advances
    /// with each search.
    fn select_batch<'a>(
        &self,
        sample: &'a WeightedSample,
        size_multiple: usize,
    ) -> Cow<'a, WeightedSample> {
        let size = size_multiple * (200 * sample.dimension()).max(4096).max(sample.len() / 8);
        if sample.len() > size {
            Cow::Owned(sample.select_window(self.search_count * size, size))
        } else {
            Cow::Borrowed(sample)
        }
    }
}

/// Returns the points of `data` followed by those of `model`.
fn concatenate_points(
    data: &WeightedSample,
    model: Option<&WeightedSample>,
    runtime: &Runtime,
) -> Result<WhitenedData> {
    let Some(model) = model else { return WhitenedData::from_columns(&data.points, runtime) };
    let rows = data.points.iter_rows().zip(model.points.iter_rows());
    let points = Matrix::from_rows(
        data.len() + model.len(),
        rows.map(|(data, model)| [data, model].concat()),
    );
    WhitenedData::from_columns(&points, runtime)
}

/// Orthonormalizes the directions of `terms`, skipping those within 30° of the span so far.
fn compute_term_basis(terms: &[Term], dimension: usize) -> Matrix {
    let mut basis = Matrix::zeros(0, dimension);
    for term in terms {
        let mut direction = term.direction.clone();
        linalg::remove_projections(&mut direction, basis.iter_rows());
        if linalg::normalize(&mut direction) > 0.5 {
            basis.push_row(&direction);
        }
    }
    basis
}

/// Returns up to `view_count` local maxima of the negative entropy, best first.
pub fn find_least_normal_views(
    data: &WhitenedData,
    subspace: Option<&Matrix>,
    view_count: usize,
    seed: u64,
    runtime: &Runtime,
) -> Result<Vec<Candidate>> {
    let bandwidth = compute_max_bandwidth(data.point_count() as f64).max(0.2);
    let parameters = Parameters { values: [("bandwidth".into(), bandwidth)].into(), labels: None };
    let entropy = pp_index::create_index("entropy", &parameters)?;
    let search = Search { subspace, ..Search::new(data, &*entropy, runtime) };
    runtime.plan_work(SEARCH_PROGRESS_UNITS);
    // The starts are capped: later terms and other members can find an optimum that this misses.
    let start_count = Some((data.dimension() + 4).next_multiple_of(16).min(64));
    search.find_best_views(1, SearchBudget { start_count, view_count, seed })
}
