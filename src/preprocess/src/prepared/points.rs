//! The inlier rows in search coordinates.

use std::ops::Range;

use pp_numeric::whitening::Whitening;
use pp_numeric::{Matrix, Result, Runtime, random};
use pp_search::{Projector, WhitenedData};

use super::statistics::ColumnMoments;
use super::{CoordinateMap, Coordinates, PreparedTable};
use crate::profile::standardize_values;

struct PointOptions {
    /// The sample size for the first principal component. It bounds the memory on long tables.
    max_spread_point_count: usize,
    /// A kernel with this bandwidth, in rounding steps, smooths the lattice of a rounded column.
    bandwidth_per_step: f64,
}

const OPTIONS: PointOptions =
    PointOptions { max_spread_point_count: 1 << 16, bandwidth_per_step: 0.4 };

impl PreparedTable<'_> {
    /// Returns the points to search.
    pub fn build_search_data(&self, runtime: &Runtime) -> Result<WhitenedData> {
        let Coordinates { map, observed, searched, .. } = &self.coordinates;
        let read_block = |range: Range<usize>| self.columns.read_for_search(&self.rows[range]);
        match map {
            CoordinateMap::Whitened { weights, .. } => {
                let whitening =
                    Whitening { center: searched.means.clone(), weights: weights.clone() };
                let read_points = |range| whitening.transform_block(&read_block(range));
                WhitenedData::new(self.rows.len(), self.dimension(), 1.0, read_points, runtime)
            }
            CoordinateMap::Scaled(factors) => {
                let scale = (factors.iter())
                    .map(|&(column, factor)| factor * observed.deviations[column])
                    .fold(0.0, f64::max);
                let read_points = |range| {
                    let block = read_block(range);
                    Matrix::from_fn(factors.len(), block.column_count(), |axis, point| {
                        let (column, factor) = factors[axis];
                        (block[(column, point)] - observed.means[column]) * factor
                    })
                };
                WhitenedData::new(self.rows.len(), self.dimension(), scale, read_points, runtime)
            }
        }
    }

    /// Projects the search points on each of `frames`, in double precision.
    pub fn project(&self, frames: &[&Matrix], runtime: &Runtime) -> Result<Vec<Matrix>> {
        let directions = frames.iter().flat_map(|frame| frame.iter_rows());
        let map = Whitening {
            center: self.coordinates.searched.means.clone(),
            weights: self.to_column_weights(&Matrix::from_rows(self.dimension(), directions)),
        };
        let block_size = self.columns.table.block_row_count();
        let mut projections: Vec<Matrix> =
            frames.iter().map(|frame| Matrix::zeros(frame.row_count(), self.rows.len())).collect();
        let mut strips: Vec<Vec<&mut [f64]>> = Vec::new();
        strips.resize_with(self.rows.len().div_ceil(block_size), Vec::new);
        for projection in &mut projections {
            for (strip, slices) in strips.iter_mut().zip(projection.strips_mut(block_size)) {
                strip.extend(slices);
            }
        }
        let cost = (block_size * map.center.len()) as f64;
        runtime.map_items(strips, cost, |block_index, strip| {
            let rows = &self.rows[block_index * block_size..][..strip[0].len()];
            let scores = map.transform_block(&self.columns.read_for_search(rows));
            for (target, source) in strip.into_iter().zip(scores.iter_rows()) {
                target.copy_from_slice(source);
            }
            Ok(())
        })?;
        Ok(projections)
    }

    /// Returns the standard deviation of the first principal component of `data`.
    pub fn compute_principal_deviation(&self, data: &WhitenedData) -> Result<f64> {
        if let CoordinateMap::Whitened { .. } = self.coordinates.map {
            return Ok(1.0);
        }
        let generator = &mut random::create_stream(0, 0);
        let points =
            random::sample_indices(generator, data.point_count(), OPTIONS.max_spread_point_count);
        pp_index::compute_principal_deviation(&data.gather_points(&points))
    }

    /// Returns the smallest bandwidth that does not resolve the lattice of a rounded column.
    ///
    /// A column's step is largest in the standardized residual of that column on the others.
    pub fn compute_min_bandwidth(&self) -> f64 {
        let Coordinates { map, observed, .. } = &self.coordinates;
        let compute_max_weight = |column: usize| match map {
            CoordinateMap::Whitened { weights, .. } => {
                weights.iter_rows().map(|row| row[column].powi(2)).sum::<f64>().sqrt()
            }
            _ if observed.deviations[column] > 0.0 => observed.deviations[column].recip(),
            _ => 0.0,
        };
        let max_step = (self.columns.profiles.iter().enumerate())
            .filter(|&(column, _)| !self.columns.is_scored(column))
            .map(|(column, profile)| profile.rounding * compute_max_weight(column))
            .fold(0.0, f64::max);
        OPTIONS.bandwidth_per_step * max_step
    }

    /// Returns the standardized columns of the given search `points`, with any normal scores.
    pub fn read_standardized(&self, points: &[usize]) -> Matrix {
        let rows: Vec<usize> = points.iter().map(|&point| self.rows[point]).collect();
        standardize_block(self.columns.read_for_search(&rows), &self.coordinates.searched)
    }

    /// [`PreparedTable::read_standardized`] without normal scores.
    pub fn standardize_observed(&self, points: &[usize]) -> Matrix {
        let rows: Vec<usize> = points.iter().map(|&point| self.rows[point]).collect();
        standardize_block(self.columns.read_scaled(&rows), &self.coordinates.observed)
    }
}

fn standardize_block(mut block: Matrix, moments: &ColumnMoments) -> Matrix {
    for (column, values) in block.iter_rows_mut().enumerate() {
        let deviation = moments.deviations[column];
        let divisor = if deviation > 0.0 { deviation } else { 1.0 };
        standardize_values(values, moments.means[column], divisor);
    }
    block
}
