//! One fitted density: its evaluation, its map to the normal, and its sampler.

use std::f64::consts::TAU;
use std::ops::Range;

use pp_numeric::random::{self, Stream};
use pp_numeric::{Matrix, Result, Runtime, Table, linalg, simd};

use crate::bounds::BoundMap;
use crate::mixture::Mixture;
use crate::particles::{BATCH_SIZE, Particles};
use crate::points::{add_logarithms, compute_squared_norms};
use crate::radial_map::RadialMap;
use crate::start::StartDensity;
use crate::term::{Term, compute_log_product};

/// The number of slopes that are multiplied before one logarithm is taken.
const SLOPES_PER_LOGARITHM: usize = 16;
/// The Metropolis rounds that decorrelate the draws from a factor model.
const SAMPLING_ROUND_COUNT: usize = 3;
/// Scaled values are clamped to this magnitude, so that squared norms stay finite.
const MAX_SCALED_VALUE: f64 = 1e100;

/// The meaning of the terms of a [`Member`].
#[derive(Clone, Debug)]
pub enum ModelForm {
    /// Maps that, followed by this radial map, make the data standard normal.
    Maps(RadialMap),
    /// Log factors.
    Factors {
        /// The density that they multiply.
        start: StartDensity,
        /// The log integral before the first factor and after each.
        log_integrals: Vec<f64>,
    },
}

/// A density of the whitened coordinates `whitening * (x - center) / scale`, where `x` is a row
/// after the `bound_maps`.
///
/// The terms model the first `rank` coordinates. The others are the residuals of constant and
/// linearly dependent columns, and are standard normal.
#[derive(Clone, Debug)]
pub struct Member {
    /// In order of application.
    pub bound_maps: Vec<BoundMap>,
    /// One value for each column.
    pub center: Vec<f64>,
    /// One value for each column.
    pub scale: Vec<f64>,
    /// A square matrix.
    pub whitening: Matrix,
    /// The length of the terms' directions.
    pub rank: usize,
    /// For maps: a density whose map to the normal precedes the terms.
    pub mixture: Option<Mixture>,
    /// In order of application.
    pub terms: Vec<Term>,
    /// The meaning of the terms.
    pub form: ModelForm,
}

impl Member {
    /// Returns the log density of each row, without the Jacobian of the affine map: one column or,
    /// if `is_staged`, one for each number of terms from zero.
    pub fn compute_log_density(
        &self,
        table: &Table<'_>,
        is_staged: bool,
        runtime: &Runtime,
    ) -> Result<Matrix> {
        let first_stage = if is_staged { 0 } else { self.terms.len() };
        self.map_blocks(table, self.terms.len() + 1 - first_stage, runtime, |rows| {
            let (points, residuals, mut offsets) = self.whiten_block(table.read_block(rows));
            let mut stages = match &self.form {
                ModelForm::Maps(radial_map) => self.score_maps(points, *radial_map, first_stage),
                ModelForm::Factors { start, log_integrals } => {
                    self.score_factors(&points, *start, log_integrals, first_stage)
                }
            };
            if residuals.row_count() > 0 {
                let log_densities = StartDensity::Normal.compute_log_density(&residuals);
                simd::add_scaled(&mut offsets, 1.0, &log_densities);
            }
            stages.iter_rows_mut().for_each(|stage| simd::add_scaled(stage, 1.0, &offsets));
            stages
        })
    }

    /// Returns the images of the rows under the maps.
    pub fn gaussianize_rows(
        &self,
        table: &Table<'_>,
        radial_map: RadialMap,
        runtime: &Runtime,
    ) -> Result<Matrix> {
        self.map_blocks(table, table.column_count(), runtime, |rows| {
            let (mut points, residuals, _) = self.whiten_block(table.read_block(rows));
            self.mixture.iter().for_each(|mixture| _ = mixture.apply_map(&mut points));
            self.terms.iter().for_each(|term| _ = term.apply_map(&mut points));
            radial_map.apply_map(&mut points);
            residuals.iter_rows().for_each(|coordinates| points.push_row(coordinates));
            points
        })
    }

    /// Returns the whitened coordinates whose images under the maps are the rows.
    pub fn degaussianize_rows(
        &self,
        table: &Table<'_>,
        radial_map: RadialMap,
        runtime: &Runtime,
    ) -> Result<Matrix> {
        self.map_blocks(table, table.column_count(), runtime, |rows| {
            let (mut points, residuals) = self.split_at_rank(table.read_block(rows));
            self.apply_inverse_maps(radial_map, &mut points);
            residuals.iter_rows().for_each(|coordinates| points.push_row(coordinates));
            points
        })
    }

    /// Returns `count` random rows of the first `rank` whitened coordinates.
    pub fn sample_rows(&self, count: usize, seed: u64, runtime: &Runtime) -> Result<Matrix> {
        let mut rows = Matrix::zeros(count, self.rank);
        runtime.plan_work(count);
        let batches = rows.as_mut_slice().chunks_mut(BATCH_SIZE * self.rank);
        let batch_cost = BATCH_SIZE as f64 * self.estimate_row_cost();
        runtime.map_items(batches, batch_cost, |batch_index, batch| {
            let count = batch.len() / self.rank;
            let generator = random::create_stream(seed, batch_index as u64);
            let points = self.sample_batch(count, generator, runtime)?;
            batch.copy_from_slice(&points.transposed().as_slice()[..batch.len()]);
            runtime.advance_progress(count);
            Ok(())
        })?;
        Ok(rows)
    }

    /// Returns at least `count` points. Sequential Monte Carlo always returns a full batch.
    fn sample_batch(
        &self,
        count: usize,
        mut generator: Stream,
        runtime: &Runtime,
    ) -> Result<Matrix> {
        Ok(match self.form {
            ModelForm::Maps(radial_map) => {
                let mut points =
                    StartDensity::Normal.sample_points(self.rank, count, &mut generator);
                self.apply_inverse_maps(radial_map, &mut points);
                points
            }
            ModelForm::Factors { start, .. } if self.terms.is_empty() => {
                start.sample_points(self.rank, count, &mut generator)
            }
            ModelForm::Factors { start, .. } => {
                let mut particles = Particles::new(start, self.rank, BATCH_SIZE, generator);
                particles.apply_factors(start, &self.terms, runtime)?;
                particles.resample_and_move(
                    &|points| Ok(compute_log_product(start, &self.terms, points)),
                    SAMPLING_ROUND_COUNT,
                    runtime,
                )?;
                particles.sample.points
            }
        })
    }

    fn apply_inverse_maps(&self, radial_map: RadialMap, points: &mut Matrix) {
        radial_map.apply_inverse_map(points);
        self.terms.iter().rev().for_each(|term| term.apply_inverse_map(points));
        self.mixture.iter().for_each(|mixture| mixture.apply_inverse_map(points));
    }

    /// Returns a row of log densities for each number of maps from `first_stage`.
    fn score_maps(&self, mut points: Matrix, radial_map: RadialMap, first_stage: usize) -> Matrix {
        let count = points.column_count();
        let mut stages = Matrix::zeros(0, count);
        let mut log_scales = vec![-0.5 * self.rank as f64 * TAU.ln(); count];
        if let Some(mixture) = &self.mixture {
            if self.terms.is_empty() && radial_map == RadialMap::IDENTITY {
                return Matrix::from_vec(1, count, mixture.compute_posteriors(&points).0);
            }
            simd::add_scaled(&mut log_scales, 1.0, &mixture.apply_map(&mut points));
        }
        let mut slope_products = vec![1.0; count];
        for stage in 0..=self.terms.len() {
            if stage >= first_stage || (stage + 1).is_multiple_of(SLOPES_PER_LOGARITHM) {
                add_logarithms(&mut log_scales, &slope_products);
                slope_products.fill(1.0);
            }
            if stage >= first_stage {
                let mut squared_norms = compute_squared_norms(&points);
                let mut log_densities = log_scales.clone();
                radial_map.map_squared_norms(&mut squared_norms, &mut log_densities, self.rank);
                simd::add_scaled(&mut log_densities, -0.5, &squared_norms);
                stages.push_row(&log_densities);
            }
            if let Some(term) = self.terms.get(stage) {
                let slopes = term.apply_map(&mut points);
                simd::update_elements(&mut slope_products, &slopes, |product, slope| {
                    product * slope
                });
            }
        }
        stages
    }

    /// Returns a row of log densities for each number of factors from `first_stage`.
    fn score_factors(
        &self,
        points: &Matrix,
        start: StartDensity,
        log_integrals: &[f64],
        first_stage: usize,
    ) -> Matrix {
        let mut stages = Matrix::zeros(0, points.column_count());
        let mut log_products = start.compute_log_density(points);
        for (stage, log_integral) in log_integrals.iter().enumerate() {
            if stage >= first_stage {
                let log_densities: Vec<f64> =
                    log_products.iter().map(|value| value - log_integral).collect();
                stages.push_row(&log_densities);
            }
            if let Some(term) = self.terms.get(stage) {
                simd::add_scaled(&mut log_products, 1.0, &term.evaluate_points(points));
            }
        }
        stages
    }

    /// Returns the modeled coordinates and the residual coordinates of a block of the table, and the
    /// log Jacobians of the bound maps.
    fn whiten_block(&self, mut block: Matrix) -> (Matrix, Matrix, Vec<f64>) {
        let mut log_jacobians = vec![0.0; block.column_count()];
        for map in &self.bound_maps {
            map.apply_map(block.row_mut(map.column), &mut log_jacobians);
        }
        for ((column, &center), &scale) in block.iter_rows_mut().zip(&self.center).zip(&self.scale)
        {
            let factor = scale.recip();
            simd::map_in_place(column, move |value| {
                ((value - center) * factor).clamp(-MAX_SCALED_VALUE, MAX_SCALED_VALUE)
            });
        }
        let (points, residuals) =
            self.split_at_rank(linalg::matrix_product(self.whitening.view(), block.view()));
        (points, residuals, log_jacobians)
    }

    /// Returns the first `rank` coordinates, and the others.
    fn split_at_rank(&self, points: Matrix) -> (Matrix, Matrix) {
        let (dimension, count) = (points.row_count(), points.column_count());
        let mut modeled = points.into_vec();
        let residuals = modeled.split_off(self.rank * count);
        (
            Matrix::from_vec(self.rank, count, modeled),
            Matrix::from_vec(dimension - self.rank, count, residuals),
        )
    }

    /// Calls `map_block` on each range of rows, and stacks the transposes of its results.
    fn map_blocks(
        &self,
        table: &Table<'_>,
        output_count: usize,
        runtime: &Runtime,
        map_block: impl Fn(Range<usize>) -> Matrix + Sync,
    ) -> Result<Matrix> {
        // Every term passes over the block twice, so it should fit in the L1 cache.
        let block_size = (table.block_row_count() / 4).next_multiple_of(64);
        let mut result = Matrix::zeros(table.row_count(), output_count);
        runtime.map_items(
            result.as_mut_slice().chunks_mut(block_size * output_count),
            block_size as f64 * self.estimate_row_cost(),
            |block_index, output| {
                let start = block_index * block_size;
                let block = map_block(start..start + output.len() / output_count);
                output.copy_from_slice(block.transposed().as_slice());
                Ok(())
            },
        )?;
        Ok(result)
    }

    /// Returns the approximate time for one row, in nanoseconds.
    fn estimate_row_cost(&self) -> f64 {
        let component_count = self.mixture.as_ref().map_or(0, |mixture| mixture.components.len());
        (4 + self.terms.len()) as f64 * (2.0 + 0.2 * self.rank as f64)
            + (20 * component_count * self.rank + 5 * self.bound_maps.len()) as f64
    }
}
