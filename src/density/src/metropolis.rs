//! Metropolis moves for a population of points.
//!
//! Two proposals alternate. Differential evolution adds a multiple of the difference of two other
//! points, which has the shape of the density at any scale and, at a multiple of one, jumps between
//! modes. Preconditioned Crank-Nicolson mixes in a draw from the normal with the population's
//! moments, which keeps the moves large in high dimensions.

use pp_numeric::random::{self, RngExt, Stream};
use pp_numeric::whitening::Whitening;
use pp_numeric::{Matrix, Result, Runtime, linalg, simd};

use crate::points::LogDensity;
use crate::sample::WeightedSample;

/// Moves the equally weighted points of `sample`, and returns `log_density` at their new positions.
pub fn run_metropolis(
    sample: &mut WeightedSample,
    log_density: LogDensity<'_>,
    round_count: usize,
    generator: &mut Stream,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let (dimension, count) = (sample.dimension(), sample.len());
    let normal = NormalProposal::new(sample, generator, runtime)?;
    let step_size_cycle = compute_step_sizes(dimension);
    let points = &mut sample.points;
    let (mut log_densities, mut proposals) = (log_density(points)?, points.clone());
    let moves_per_round = 6 + dimension.min(30) / 2;
    for move_index in 0..round_count * moves_per_round {
        runtime.check_cancellation()?;
        let [first_shift, second_shift, cycle_shift] =
            [(); 3].map(|()| generator.random_range(0..count));
        let step_sizes: Vec<f64> = (0..count)
            .map(|point| step_size_cycle[(point + cycle_shift) % step_size_cycle.len()])
            .collect();
        let mut acceptance = if move_index % 2 == 0 && normal.is_full_rank() {
            normal.propose_points(points, &step_sizes, first_shift, &mut proposals)
        } else {
            propose_differences(points, &step_sizes, [first_shift, second_shift], &mut proposals);
            vec![0.0; count]
        };
        let proposal_log_densities = log_density(&proposals)?;
        simd::add_scaled(&mut acceptance, 1.0, &proposal_log_densities);
        simd::update_elements(
            &mut acceptance,
            &log_densities,
            #[inline(always)]
            |log_numerator, log_denominator| simd::exp(log_numerator - log_denominator),
        );
        let accepted: Vec<usize> =
            (0..count).filter(|&point| generator.random::<f64>() < acceptance[point]).collect();
        let rows = points.iter_rows_mut().zip(proposals.iter_rows());
        for (current, proposed) in
            rows.chain([(&mut log_densities[..], &proposal_log_densities[..])])
        {
            accepted.iter().for_each(|&point| current[point] = proposed[point]);
        }
    }
    Ok(log_densities)
}

/// Returns step sizes around `1.7 / sqrt(dimension)`, the optimum for a normal target.
fn compute_step_sizes(dimension: usize) -> [f64; 8] {
    let base = 1.7 / (dimension as f64).sqrt().max(1.7);
    [1.0, base, base.sqrt(), 0.6 * base, base, 0.3 * base, 0.6 * base, 0.1 * base]
}

/// The preconditioned Crank-Nicolson proposal.
struct NormalProposal {
    whitening: Whitening,
    /// Centered draws with the population's covariance. Every move reuses them with a new shift.
    noise: Matrix,
}

impl NormalProposal {
    fn new(sample: &WeightedSample, generator: &mut Stream, runtime: &Runtime) -> Result<Self> {
        let (mean, covariance) = sample.compute_moments(runtime)?;
        let whitening = Whitening::new(mean, &covariance, runtime)?;
        let root = linalg::matrix_product(covariance.view(), whitening.weights.view().transpose());
        let normals = random::sample_normal_matrix(generator, root.column_count(), sample.len());
        Ok(Self { whitening, noise: linalg::matrix_product(root.view(), normals.view()) })
    }

    fn is_full_rank(&self) -> bool {
        self.whitening.weights.row_count() == self.noise.row_count()
    }

    /// Writes `proposals`, and returns the log Hastings correction of each.
    fn propose_points(
        &self,
        points: &Matrix,
        step_sizes: &[f64],
        shift: usize,
        proposals: &mut Matrix,
    ) -> Vec<f64> {
        let correlations: Vec<f64> =
            step_sizes.iter().map(|step_size| (1.0 - step_size * step_size).sqrt()).collect();
        let rows = proposals.iter_rows_mut().zip(points.iter_rows()).zip(self.noise.iter_rows());
        for (((proposed, current), noise), &mean) in rows.zip(&self.whitening.center) {
            update_from_rotated(proposed, noise, shift, |_, noise| noise);
            for (((value, current), step_size), correlation) in
                proposed.iter_mut().zip(current).zip(step_sizes).zip(&correlations)
            {
                *value = mean + correlation * (current - mean) + step_size * *value;
            }
        }
        let mut corrections = vec![0.0; step_sizes.len()];
        for (factor, points) in [(0.5, &*proposals), (-0.5, points)] {
            let squared_distances = self.whitening.compute_squared_distances(points);
            simd::add_scaled(&mut corrections, factor, &squared_distances);
        }
        corrections
    }
}

/// Writes the differential evolution `proposals`, which are symmetric.
fn propose_differences(
    points: &Matrix,
    step_sizes: &[f64],
    shifts: [usize; 2],
    proposals: &mut Matrix,
) {
    for (proposed, current) in proposals.iter_rows_mut().zip(points.iter_rows()) {
        update_from_rotated(proposed, current, shifts[0], |_, first| first);
        update_from_rotated(proposed, current, shifts[1], |first, second| first - second);
        simd::update_elements(proposed, step_sizes, |difference, step_size| difference * step_size);
        simd::add_scaled(proposed, 1.0, current);
    }
}

/// Sets `target[i]` to `update(target[i], source[(i + shift) % source.len()])`.
fn update_from_rotated(
    target: &mut [f64],
    source: &[f64],
    shift: usize,
    update: impl Fn(f64, f64) -> f64 + Copy,
) {
    let (head, tail) = target.split_at_mut(source.len() - shift);
    simd::update_elements(head, &source[shift..], update);
    simd::update_elements(tail, &source[..shift], update);
}
