//! Batched fixed-point proposals: many directions are updated together, with two matrix products in
//! each step.
//!
//! Each direction follows `mean(x g(aᵀx))` for a cheap contrast `g`. FastICA's Newton step
//! converges to the nearest stationary point, which is nearly always noise when there are few
//! points per dimension. Here each contrast is only maximized, in steps of a large fixed angle with
//! momentum. These steps escape the shallow optima of noise and remain only in deep ones; a few
//! short steps then converge. With two clusters in 50 dimensions and 1,000 points, one start in 10
//! finds them, against one in 200 with Newton steps.

use std::ops::Range;

use pp_numeric::faer::Accum;
use pp_numeric::whitening::{Moments, Whitening};
use pp_numeric::{Matrix, Result, Runtime, linalg, random, simd};

/// The number of directions that are updated together.
pub const BATCH_SIZE: usize = 16;
/// The number of points projected at once, so that their projections stay in the L1 cache.
const BLOCK_SIZE: usize = 256;

struct FixedPointOptions {
    /// The step length: large enough to escape shallow optima.
    step_length: f64,
    /// The momentum, which averages out the oscillation that long steps cause.
    momentum: f64,
    /// The limit on the number of long steps, which otherwise grows with the dimension.
    max_steps: usize,
    /// The lengths of the final steps, which converge without momentum.
    final_step_lengths: [f64; 5],
}

const OPTIONS: FixedPointOptions = FixedPointOptions {
    step_length: 0.75,
    momentum: 0.9,
    max_steps: 70,
    final_step_lengths: [0.5, 0.3, 0.2, 0.1, 0.05],
};

/// `g(z) = u (linear + u (square + u cube))`, where `u` is `z` clipped to `±limit`.
#[derive(Clone, Copy)]
struct Contrast {
    limit: f32,
    linear: f32,
    square: f32,
    cube: f32,
}

/// Light tails: balanced clusters, rings and sharp boundaries.
const LIGHT_TAILED: Contrast = Contrast { limit: 4.0, linear: 0.0, square: 0.0, cube: -1.0 };
/// Clusters with a size ratio of about 1:2, which have little skewness and little kurtosis.
const MILDLY_SKEWED: Contrast = Contrast { limit: 3.0, linear: 0.0, square: 1.0, cube: -0.5 };
/// Skewness: unbalanced clusters.
const SKEWED: Contrast = Contrast { limit: 4.0, linear: 0.0, square: 1.0, cube: 0.0 };
/// A sharp central peak, as with `tanh`.
const PEAKED: Contrast = Contrast { limit: 0.7, linear: -1.0, square: 0.0, cube: 0.0 };
/// Heavy tails: small distant groups.
const HEAVY_TAILED: Contrast = Contrast { limit: 6.0, linear: 0.0, square: 0.0, cube: 1.0 };

/// The contrast of each direction in a batch. Contrasts whose optima are harder to find occur more
/// often.
const CONTRASTS: [Contrast; BATCH_SIZE] = [
    LIGHT_TAILED,
    SKEWED,
    MILDLY_SKEWED,
    PEAKED,
    LIGHT_TAILED,
    HEAVY_TAILED,
    MILDLY_SKEWED,
    LIGHT_TAILED,
    SKEWED,
    LIGHT_TAILED,
    MILDLY_SKEWED,
    PEAKED,
    LIGHT_TAILED,
    SKEWED,
    MILDLY_SKEWED,
    LIGHT_TAILED,
];

/// The points for which directions are proposed.
pub struct PointSource<'a> {
    pub count: usize,
    pub dimension: usize,
    /// The approximate magnitude of the coordinates.
    pub scale: f64,
    /// Returns a range of the points, with one coordinate in each row.
    pub read_block: &'a (dyn Fn(Range<usize>) -> Matrix + Sync),
}

impl PointSource<'_> {
    /// The whitening transform, and the whitened points in blocks with one point in each row.
    /// Returns `None` if `count <= dimension`, when any configuration is a projection of the
    /// points.
    fn whiten_blocks(&self, runtime: &Runtime) -> Result<Option<(Whitening, Vec<Matrix<f32>>)>> {
        if self.count <= self.dimension {
            return Ok(None);
        }
        let block = |range| {
            let mut block = (self.read_block)(range);
            simd::map_in_place(block.as_mut_slice(), |value| value / self.scale);
            block
        };
        let moments = Moments::from_blocks(self.count, self.dimension, block, runtime)?;
        let whitening = Whitening::new(moments.mean(), &moments.covariance(), runtime)?;
        let blocks =
            runtime.map_ranges(self.count, BLOCK_SIZE, 3.0 * self.dimension as f64, |range| {
                Ok(whitening.transform_block(&block(range)).map(|value| value as f32).transposed())
            })?;
        Ok((whitening.weights.row_count() > 0).then_some((whitening, blocks)))
    }
}

/// Returns `count` unnormalized starting directions. Calls `on_batch_done` with the index of each
/// completed batch.
pub fn propose_fixed_point_directions(
    points: &PointSource<'_>,
    count: usize,
    seed: u64,
    runtime: &Runtime,
    on_batch_done: impl Fn(usize) + Sync,
) -> Result<Matrix> {
    let (dimension, point_count) = (points.dimension, points.count);
    let Some((whitening, whitened)) = points.whiten_blocks(runtime)? else {
        (0..count.div_ceil(BATCH_SIZE)).for_each(on_batch_done);
        return Ok(random::sample_normal_matrix(
            &mut random::create_stream(seed, 0),
            count,
            dimension,
        ));
    };
    let step_count = (4 + dimension).min(OPTIONS.max_steps);
    let cost = 0.03 * (step_count * BATCH_SIZE * point_count * (dimension + 8)) as f64;
    let batches = runtime.map(count.div_ceil(BATCH_SIZE), cost, |batch_index| {
        let start = random::sample_normal_matrix(
            &mut random::create_stream(seed, batch_index as u64),
            BATCH_SIZE,
            whitening.weights.row_count(),
        );
        let directions = iterate_directions(&whitened, start, step_count, runtime)?;
        on_batch_done(batch_index);
        Ok(linalg::matrix_product(directions.view(), whitening.weights.view()))
    })?;
    Ok(Matrix::from_rows(dimension, batches.iter().flat_map(Matrix::iter_rows).take(count)))
}

fn iterate_directions(
    blocks: &[Matrix<f32>],
    mut directions: Matrix,
    step_count: usize,
    runtime: &Runtime,
) -> Result<Matrix> {
    directions.iter_rows_mut().for_each(|direction| _ = linalg::normalize(direction));
    let mut velocities = Matrix::zeros(BATCH_SIZE, directions.column_count());
    let schedule = std::iter::repeat_n((OPTIONS.step_length, OPTIONS.momentum), step_count)
        .chain(OPTIONS.final_step_lengths.map(|step_length| (step_length, 0.0)));
    for (step_length, momentum) in schedule {
        let mut gradients = compute_gradients(blocks, &directions, runtime)?;
        for ((direction, velocity), gradient) in directions
            .iter_rows_mut()
            .zip(velocities.iter_rows_mut())
            .zip(gradients.iter_rows_mut())
        {
            linalg::remove_projections(gradient, [&*direction]);
            linalg::normalize(gradient);
            linalg::remove_projections(velocity, [&*direction]);
            simd::update_elements(velocity, gradient, |velocity, gradient| {
                momentum * velocity + step_length * gradient
            });
            simd::add_scaled(direction, 1.0, velocity);
            linalg::normalize(direction);
        }
    }
    Ok(directions)
}

/// `Σ x g(aᵀx)` for each direction `a` of a batch, with its own contrast `g`.
fn compute_gradients(
    blocks: &[Matrix<f32>],
    directions: &Matrix,
    runtime: &Runtime,
) -> Result<Matrix> {
    let transposed = directions.map(|value| value as f32).transposed();
    let mut gradients = Matrix::zeros(directions.column_count(), BATCH_SIZE);
    let mut projected = Matrix::zeros(BLOCK_SIZE, BATCH_SIZE);
    let [limit, linear, square, cube] = [
        CONTRASTS.map(|contrast| contrast.limit),
        CONTRASTS.map(|contrast| contrast.linear),
        CONTRASTS.map(|contrast| contrast.square),
        CONTRASTS.map(|contrast| contrast.cube),
    ];
    for (block_index, block) in blocks.iter().enumerate() {
        if block_index % 16 == 0 {
            runtime.check_cancellation()?;
        }
        let (len, block) = (block.row_count(), block.view());
        linalg::multiply_into_f32(
            projected.view_mut().subrows_mut(0, len),
            Accum::Replace,
            block,
            transposed.view(),
        );
        simd::run_vectorized(
            #[inline(always)]
            || {
                for row in projected.as_mut_slice().as_chunks_mut::<BATCH_SIZE>().0 {
                    let mut z = *row;
                    for i in 0..BATCH_SIZE {
                        let u = z[i].max(-limit[i]).min(limit[i]);
                        z[i] = u * (linear[i] + u * (square[i] + u * cube[i]));
                    }
                    *row = z;
                    simd::insert_vectorization_barrier();
                }
            },
        );
        linalg::multiply_into_f32(
            gradients.view_mut(),
            Accum::Add,
            block.transpose(),
            projected.view().subrows(0, len),
        );
    }
    Ok(gradients.transposed().map(f64::from))
}
