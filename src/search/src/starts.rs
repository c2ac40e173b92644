//! Starting candidates for the multistart search, with one axis or several.

use std::ops::Range;

use pp_index::{Invariance, Parameters};
use pp_numeric::{Matrix, Result, linalg, random};

use crate::dense_scan::SCAN_OPTIONS;
use crate::fixed_point::{BATCH_SIZE, PointSource, propose_fixed_point_directions};
use crate::options::OPTIONS;
use crate::{Candidate, SEARCH_PROGRESS_UNITS, Search, SearchBudget};

/// The progress units of the proposal stage.
const PROPOSAL_WORK: usize = 2 * SEARCH_PROGRESS_UNITS / 5;

impl Search<'_> {
    /// Unnormalized starting directions, computed from the points in `sample`.
    pub(crate) fn propose_directions(
        &self,
        sample: &[usize],
        budget: SearchBudget,
    ) -> Result<Matrix> {
        if let Some(labels) = self.index.labels() {
            return self.propose_class_directions(labels, budget);
        }
        let start_count = (budget.start_count)
            .unwrap_or_else(|| choose_start_count(sample.len(), self.dimension()));
        let read_block = |range: Range<usize>| {
            let points = self.projector.gather_points(&sample[range]);
            match self.subspace {
                Some(basis) => linalg::matrix_product(basis.view(), points.view()),
                None => points,
            }
        };
        let work_after =
            |batch_count: usize| batch_count * PROPOSAL_WORK / start_count.div_ceil(BATCH_SIZE);
        let on_batch_done =
            |batch: usize| self.runtime.advance_progress(work_after(batch + 1) - work_after(batch));
        let points = PointSource {
            count: sample.len(),
            dimension: self.dimension(),
            scale: self.estimate_coordinate_scale(sample),
            read_block: &read_block,
        };
        let seed = random::derive_seed(budget.seed, 0);
        propose_fixed_point_directions(&points, start_count, seed, self.runtime, on_batch_done)
    }

    /// Random directions and the class means. Unsupervised contrasts do not locate classes.
    fn propose_class_directions(&self, labels: &[usize], budget: SearchBudget) -> Result<Matrix> {
        let generator = &mut random::create_stream(budget.seed, 3);
        let random_count = budget.start_count.unwrap_or(4);
        let mut proposals = random::sample_normal_matrix(generator, random_count, self.dimension());
        for mean in self.compute_class_means(labels, BATCH_SIZE)?.iter_rows() {
            if mean.iter().any(|&component| component != 0.0) {
                proposals.push_row(mean);
            }
        }
        self.runtime.advance_progress(PROPOSAL_WORK);
        Ok(proposals)
    }

    /// Scored, distinct starts with `axis_count` axes, in decreasing order of value.
    /// `candidate_count` is the number that the caller will keep.
    pub(crate) fn create_starts(
        &self,
        proposals: &Matrix,
        axis_count: usize,
        candidate_count: usize,
        seed: u64,
    ) -> Result<Vec<Candidate>> {
        if axis_count == 1 {
            return self.rank_directions(proposals, seed);
        }
        // An index of unknown invariance may not be defined for one axis.
        let entropy = pp_index::create_index("entropy", &Parameters::default())?;
        let ranking_search = match self.index.properties().invariance {
            Invariance::Unknown => Search { index: &*entropy, ..*self },
            _ => *self,
        };
        let directions = ranking_search.rank_directions(proposals, seed)?;
        let mut starts = self.combine_directions(&directions, axis_count, candidate_count, seed);
        let (best_axis, generator) = (&directions[0].frame, &mut random::create_stream(seed, 5));
        for other_axes in self.propose_second_axes(best_axis, seed)? {
            let axes = best_axis.iter_rows().chain(other_axes.iter_rows());
            starts.push(self.create_candidate(self.complete_frame(axes, axis_count, generator)));
        }
        self.rank_candidates(starts)
    }

    /// The distinct proposals and any results of the dense scan, in decreasing order of value.
    fn rank_directions(&self, proposals: &Matrix, seed: u64) -> Result<Vec<Candidate>> {
        // The signs alternate, for an index that depends on the sign.
        let starts = proposals.iter_rows().enumerate().map(|(index, direction)| {
            let sign = if (index + index / BATCH_SIZE).is_multiple_of(2) { 1.0 } else { -1.0 };
            let frame = Matrix::from_rows(direction.len(), [direction]);
            self.create_candidate(frame.map(|component| sign * component))
        });
        let mut directions = self.rank_candidates(starts.collect())?;
        if self.dimension() > SCAN_OPTIONS.max_dimension || self.list_bandwidths(1).len() <= 1 {
            return Ok(directions);
        }
        let sample = random::sample_indices(
            &mut random::create_stream(seed, 1),
            self.projector.point_count(),
            SCAN_OPTIONS.sample_size,
        );
        let max_evaluations = 40 * proposals.row_count().max(32);
        let scanned = self.run_on_sample(&sample, |search| {
            search.scan_directions(max_evaluations, random::derive_seed(seed, 1))
        })?;
        if scanned.is_empty() {
            return Ok(directions);
        }
        let mut best_candidate = directions[0].clone();
        self.reduce_bandwidth(&mut best_candidate)?;
        let scanned = self.rank_candidates(scanned)?.into_iter();
        directions.extend(scanned.filter(|candidate| candidate.value > best_candidate.value));
        self.merge_duplicates(directions)
    }

    /// Starts with several axes: pairs of the best `directions`, completed with the next best.
    /// Some random frames are added, for structure that no single axis shows.
    fn combine_directions(
        &self,
        directions: &[Candidate],
        axis_count: usize,
        candidate_count: usize,
        seed: u64,
    ) -> Vec<Candidate> {
        let bandwidths = self.list_bandwidths(axis_count);
        let max_bandwidth =
            directions.iter().map(|direction| direction.bandwidth).fold(0.0, f64::max);
        let generator = &mut random::create_stream(seed, 2);
        let pairs = (1..directions.len())
            .flat_map(|second| (0..second).map(move |first| vec![first, second]))
            .take(candidate_count + candidate_count / 2);
        let pairs_with_best = (0..directions.len().min(candidate_count))
            .map(|second| vec![0, second])
            .skip(1 + candidate_count / 2);
        let selections = pairs.chain(pairs_with_best).map(|mut selection| {
            let unused = (0..directions.len()).filter(|index| !selection.contains(index));
            selection.extend(unused.take(axis_count).collect::<Vec<_>>());
            selection
        });
        let partly_random = (0..candidate_count / 2).map(|index| vec![0; index % 2]);
        (selections.chain(partly_random))
            .map(|selection| {
                let axes = selection.iter().map(|&index| directions[index].frame.as_slice());
                let frame = self.complete_frame(axes, axis_count, generator);
                // A direction from the dense scan has no structure at a large bandwidth.
                let is_from_scan = (selection.first())
                    .is_some_and(|&first| directions[first].bandwidth < max_bandwidth);
                Candidate {
                    bandwidth: bandwidths[if is_from_scan { bandwidths.len() - 1 } else { 0 }],
                    ..self.create_candidate(frame)
                }
            })
            .collect()
    }

    /// A frame of the first linearly independent `directions`, completed with random ones.
    fn complete_frame<'d>(
        &self,
        directions: impl Iterator<Item = &'d [f64]>,
        axis_count: usize,
        generator: &mut random::Stream,
    ) -> Matrix {
        let mut frame = Matrix::zeros(0, self.dimension());
        for direction in directions {
            let mut direction = direction.to_vec();
            linalg::normalize(&mut direction);
            linalg::remove_projections(&mut direction, frame.iter_rows());
            if frame.row_count() < axis_count
                && linalg::normalize(&mut direction) > OPTIONS.min_orthogonal_norm
            {
                frame.push_row(&direction);
            }
        }
        let missing_count = axis_count - frame.row_count();
        let random_axes = random::sample_normal_matrix(generator, missing_count, self.dimension());
        random_axes.iter_rows().for_each(|axis| frame.push_row(axis));
        frame
    }
}

/// The default number of proposals. With `point_count > dimension²`, nearly every start finds the
/// structure that exists, so fewer are needed.
fn choose_start_count(point_count: usize, dimension: usize) -> usize {
    let sparsity = ((dimension * dimension) as f64 / point_count as f64).min(1.0);
    ((dimension as f64 * (1.5 + 3.5 * sparsity)) as usize)
        .clamp(2 * BATCH_SIZE, 512)
        .next_multiple_of(2 * BATCH_SIZE)
}
