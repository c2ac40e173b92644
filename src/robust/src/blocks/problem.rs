//! The total dependence of the blocks as an objective on a product of spheres.

use std::ops::Range;

use pp_numeric::{Matrix, Result, Runtime, random, simd};
use pp_optimize::{Budget, Manifold, Optimum, maximize_lbfgs, maximize_rosenbrock};
use pp_search::{MultistartProblem, Projector, WhitenedData};

use super::block::create_ranges;
use super::dependence::Dependence;
use crate::geometry::to_row_matrix;

struct BlockTuning {
    /// Weak dependence needs many points to be detected, so the sample has one in this many...
    sampling_ratio: usize,
    /// ...and at least this many points...
    min_sample_size: usize,
    /// ...and this many for each dimension.
    min_points_per_dimension: usize,
    /// The starts for a spline correlation, which has many local maxima.
    spline_start_count: usize,
    /// The starts for a monotone measure over more than two blocks. Two blocks have one maximum.
    multiblock_start_count: usize,
    /// The first round of successive halving, which only has to rank the starts.
    halving_budget: Budget,
    /// For the best start.
    final_budget: Budget,
    /// Looser than in `final_budget`, since each step reads all rows of a long table.
    refinement_tolerance: f64,
    /// Evaluations of the exact rank correlation for each dimension...
    exact_evaluations_per_dimension: usize,
    /// ...and the bound on evaluations times points. With more points the surrogate is more
    /// accurate, and sorting costs more.
    exact_evaluation_budget: usize,
    /// The first step from the surrogate's optimum, which is near the exact one.
    exact_first_step: f64,
}

const TUNING: BlockTuning = BlockTuning {
    sampling_ratio: 32,
    min_sample_size: 8192,
    min_points_per_dimension: 100,
    spline_start_count: 32,
    multiblock_start_count: 8,
    halving_budget: Budget { max_evaluations: 10, tolerance: 1e-3, initial_step: 0.3 },
    final_budget: Budget { max_evaluations: 2000, tolerance: 1e-7, initial_step: 0.3 },
    refinement_tolerance: 1e-4,
    exact_evaluations_per_dimension: 20,
    exact_evaluation_budget: 2_000_000,
    exact_first_step: 0.03,
};

/// The blocks and their links. A solution is one row: the blocks' unit directions, concatenated.
pub struct BlockProblem<'a> {
    /// The points of each block, in its search coordinates.
    pub blocks: Vec<WhitenedData>,
    /// The factor by which each block's scores count, so that covariances add in the table's units.
    pub block_weights: &'a [f64],
    /// The pairs of block indices whose absolute dependences are summed.
    pub links: &'a [(usize, usize)],
    /// The measure of dependence.
    pub dependence: Dependence,
    /// The seed of the starts.
    pub seed: u64,
    /// Threads and cancellation.
    pub runtime: &'a Runtime,
}

impl BlockProblem<'_> {
    /// The range of each block's direction in a solution.
    pub fn direction_ranges(&self) -> Vec<Range<usize>> {
        create_ranges(self.blocks.iter().map(Projector::dimension))
    }

    /// The projections of each block on its direction in `solution`.
    pub fn compute_scores(&self, solution: &Matrix) -> Result<Vec<Vec<f64>>> {
        (self.blocks.iter().zip(self.direction_ranges()))
            .map(|(block, range)| {
                let mut scores = Matrix::zeros(1, block.point_count());
                let direction = to_row_matrix(&solution.as_slice()[range]);
                block.project_points(&direction, &mut scores, self.runtime)?;
                Ok(scores.into_vec())
            })
            .collect()
    }

    fn dimension(&self) -> usize {
        self.blocks.iter().map(Projector::dimension).sum()
    }

    fn manifold(&self) -> Manifold {
        Manifold::Spheres(self.blocks.iter().map(Projector::dimension).collect())
    }

    fn evaluate_surrogate(&self, solution: &Matrix, gradient: Option<&mut Matrix>) -> Result<f64> {
        let scores = self.compute_scores(solution)?;
        let mut score_gradients = vec![Matrix::zeros(1, self.point_count()); scores.len()];
        let mut total = 0.0;
        for &(left, right) in self.links {
            self.runtime.check_cancellation()?;
            let (value, link_gradients) =
                self.dependence.evaluate_surrogate(&scores[left], &scores[right]);
            let weight = self.block_weights[left] * self.block_weights[right] * value.signum();
            total += weight * value;
            for (block, link_gradient) in [left, right].into_iter().zip(link_gradients) {
                simd::add_scaled(score_gradients[block].as_mut_slice(), weight, &link_gradient);
            }
        }
        if let Some(gradient) = gradient {
            for ((block, score_gradient), range) in
                self.blocks.iter().zip(&score_gradients).zip(self.direction_ranges())
            {
                let block_gradient = block.apply_adjoint(score_gradient, self.runtime)?;
                gradient.as_mut_slice()[range].copy_from_slice(block_gradient.as_slice());
            }
        }
        Ok(total)
    }

    fn maximize_surrogate(&self, start: Matrix, budget: Budget) -> Result<Optimum> {
        let objective = &mut |solution: &Matrix, gradient: Option<&mut Matrix>| {
            self.evaluate_surrogate(solution, gradient)
        };
        maximize_lbfgs(objective, &self.manifold(), start, budget)
    }

    /// Maximizes the exact measure, which has no gradient, from the optimum of its surrogate.
    fn maximize_exactly(&self, start: Matrix) -> Result<Optimum> {
        let objective = &mut |solution: &Matrix, _: Option<&mut Matrix>| {
            let scores = self.compute_scores(solution)?;
            self.links.iter().try_fold(0.0, |total, &(left, right)| {
                self.runtime.check_cancellation()?;
                Ok(total + self.dependence.evaluate_exactly(&scores[left], &scores[right]).abs())
            })
        };
        let budget = Budget {
            max_evaluations: (TUNING.exact_evaluations_per_dimension * self.dimension())
                .min(TUNING.exact_evaluation_budget / self.point_count()),
            initial_step: TUNING.exact_first_step,
            ..TUNING.halving_budget
        };
        maximize_rosenbrock(objective, &self.manifold(), start, budget)
    }

    /// Improves `candidates` in rounds of growing budget, keeping the better half of each round.
    fn select_best_start(&self, mut candidates: Vec<Matrix>) -> Result<Matrix> {
        let mut budget = TUNING.halving_budget;
        self.runtime.plan_work(2 * candidates.len());
        while candidates.len() > 1 {
            let cost = budget.max_evaluations * self.point_count() * (self.dimension() + 20);
            let mut optima =
                self.runtime.map_items(candidates, cost as f64 / 2.0, |_, start| {
                    self.maximize_surrogate(start, budget)
                        .inspect(|_| self.runtime.advance_progress(1))
                })?;
            optima.sort_by(|left, right| right.value.total_cmp(&left.value));
            optima.truncate(optima.len() / 2);
            candidates = optima.into_iter().map(|optimum| optimum.point).collect();
            budget.max_evaluations += budget.max_evaluations / 3;
        }
        Ok(candidates.remove(0))
    }
}

impl MultistartProblem for BlockProblem<'_> {
    type Optimum = Optimum;

    fn point_count(&self) -> usize {
        self.blocks[0].point_count()
    }

    fn sample_size(&self) -> usize {
        (self.point_count() / TUNING.sampling_ratio)
            .max(TUNING.min_sample_size)
            .max(TUNING.min_points_per_dimension * self.dimension())
    }

    fn select_points(&self, sample: &[usize]) -> Result<Self> {
        let blocks = (self.blocks.iter())
            .map(|block| WhitenedData::from_columns(&block.gather_points(sample), self.runtime))
            .collect::<Result<_>>()?;
        Ok(Self { blocks, ..*self })
    }

    fn maximize_from_starts(&self) -> Result<Optimum> {
        let start_count = match (self.dependence, self.blocks.len()) {
            (Dependence::Smooth, _) => TUNING.spline_start_count,
            (_, 2) => 1,
            _ => TUNING.multiblock_start_count,
        };
        let starts = (1..=start_count as u64).map(|stream_id| {
            let generator = &mut random::create_stream(self.seed, stream_id);
            random::sample_normal_matrix(generator, 1, self.dimension())
        });
        let start = self.select_best_start(starts.collect())?;
        let mut optimum = self.maximize_surrogate(start, TUNING.final_budget)?;
        if self.dependence == Dependence::Spearman {
            optimum.point = self.maximize_exactly(optimum.point)?.point;
        }
        Ok(optimum)
    }

    fn refine_optimum(&self, sample_optimum: Optimum) -> Result<Optimum> {
        let budget = Budget { tolerance: TUNING.refinement_tolerance, ..TUNING.final_budget };
        self.maximize_surrogate(sample_optimum.point, budget)
    }
}
