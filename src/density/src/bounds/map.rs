//! An increasing map of one column that is logarithmic near a bound, and linear far from it.
//!
//! With `t = (x - edge) / softness`, it is an affine function of `h(t) = ln(eᵗ - 1)`. Below
//! `m = min_position` it continues as `h(m) - δ - ln(1 + δ / m)` with `δ = m - t`, so that a value
//! beyond the bound has a finite, low density.

use pp_numeric::{Matrix, Result, Runtime, simd};

/// Above this position, `h` is the identity in double precision.
const MAX_POSITION: f64 = 40.0;
/// Bounds `δ`, so that `δ / m` is finite.
const MAX_EXCESS: f64 = 1e200;
/// Newton's method starts within one unit of the root, and converges monotonically.
const NEWTON_STEP_COUNT: usize = 40;

/// The map of one bound, in the units of the table.
#[derive(Clone, Copy, Debug)]
pub struct BoundMap {
    /// The index of the column.
    pub column: usize,
    /// The position of the bound.
    pub edge: f64,
    /// The width of the logarithmic part. It is negative for an upper bound.
    pub softness: f64,
    /// The value at which the map is tangent to the identity.
    pub anchor: f64,
    /// A positive position, below those of the data.
    pub min_position: f64,
}

impl BoundMap {
    /// Maps `values` in place, and adds the logarithms of the slopes to `log_jacobians`.
    pub(crate) fn apply_map(&self, values: &mut [f64], log_jacobians: &mut [f64]) {
        let Self { edge, softness, anchor, min_position, .. } = *self;
        let (anchor_log_slope, factor) = self.compute_normalization();
        let offset = softness * anchor_log_slope;
        let is_beyond = |value: f64| (value - edge) / softness < min_position;
        let beyond: Vec<(usize, f64)> =
            values.iter().copied().enumerate().filter(|entry| is_beyond(entry.1)).collect();
        let (mapped, sums) = (&mut *values, &mut *log_jacobians);
        simd::run_vectorized(
            #[inline(always)]
            move || {
                for (value, sum) in mapped.iter_mut().zip(sums) {
                    let log_slope =
                        compute_log_slope(((*value - edge) / softness).max(min_position));
                    *value = anchor + factor * (*value - anchor + offset - softness * log_slope);
                    *sum += log_slope - anchor_log_slope;
                }
            },
        );
        for (index, value) in beyond {
            let excess = (min_position - (value - edge) / softness).min(MAX_EXCESS);
            values[index] -= factor * softness * (excess / min_position).ln_1p();
            log_jacobians[index] +=
                (min_position + excess).recip().ln_1p() - compute_log_slope(min_position);
        }
    }

    /// Returns the image of one value.
    pub(crate) fn map_value(&self, value: f64) -> f64 {
        let mut values = [value];
        self.apply_map(&mut values, &mut [0.0]);
        values[0]
    }

    /// Returns the value whose image is `mapped`, given the result of `compute_normalization`.
    fn invert_value(&self, mapped: f64, (anchor_log_slope, factor): (f64, f64)) -> f64 {
        let Self { edge, softness, anchor, min_position, .. } = *self;
        let linear = anchor + (mapped - anchor) / factor - softness * anchor_log_slope;
        let image = (linear - edge) / softness;
        let deficit = min_position - compute_log_slope(min_position) - image;
        if image > MAX_POSITION {
            linear
        } else if deficit <= 0.0 {
            edge + softness * image.exp().ln_1p()
        } else {
            // Solves `w + m (eʷ - 1) = deficit` for `w = ln(1 + δ / m)`.
            let deficit = deficit.min(MAX_EXCESS);
            let start = deficit.min((deficit / min_position).ln_1p());
            let root = (0..NEWTON_STEP_COUNT).fold(start, |w, _| {
                w - (w + min_position * w.exp_m1() - deficit) / (1.0 + min_position * w.exp())
            });
            edge + softness * min_position * (1.0 - root.exp_m1())
        }
    }

    /// Returns `ln h'` at the anchor, and `1 / h'` there.
    fn compute_normalization(&self) -> (f64, f64) {
        let position = ((self.anchor - self.edge) / self.softness).max(self.min_position);
        let log_slope = compute_log_slope(position);
        (log_slope, (-log_slope).exp())
    }
}

/// Replaces each of `rows` by its preimage under the sequence of `maps`.
pub fn invert_bound_maps(maps: &[BoundMap], rows: &mut Matrix, runtime: &Runtime) -> Result<()> {
    const BLOCK_SIZE: usize = 1024;
    let (column_count, block_cost) = (rows.column_count(), (40 * BLOCK_SIZE * maps.len()) as f64);
    let blocks = rows.as_mut_slice().chunks_mut(BLOCK_SIZE * column_count);
    runtime.map_items(blocks, block_cost, |_, block| {
        for map in maps.iter().rev() {
            let normalization = map.compute_normalization();
            for value in block.iter_mut().skip(map.column).step_by(column_count) {
                *value = map.invert_value(*value, normalization);
            }
        }
        Ok(())
    })?;
    Ok(())
}

/// Returns `ln h'(t) = -ln(1 - e⁻ᵗ)`, which also equals `t - h(t)`.
#[inline(always)]
fn compute_log_slope(t: f64) -> f64 {
    let series = t * (1.0 - t / 2.0 * (1.0 - t / 3.0 * (1.0 - t / 4.0)));
    -simd::ln(if t < 1e-3 { series } else { 1.0 - simd::exp(-t) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slope_and_inverse_are_exact_on_both_sides_of_the_bound() {
        for softness in [0.1, 50.0, -2.0_f64] {
            let anchor = 1.0 + 3.0 * softness.signum();
            let map = BoundMap { column: 0, edge: 1.0, softness, anchor, min_position: 1e-4 };
            assert!((map.map_value(anchor) - anchor).abs() < 1e-12);
            for value in [-30.0, 0.5, 0.99, 1.0, 1.01, 1.5, 4.0, 30.0] {
                let (mut values, mut log_slopes) = ([value - 1e-8, value, value + 1e-8], [0.0; 3]);
                map.apply_map(&mut values, &mut log_slopes);
                assert!((((values[2] - values[0]) / 2e-8).ln() - log_slopes[1]).abs() < 1e-4);
                assert!(
                    (map.invert_value(values[1], map.compute_normalization()) - value).abs() < 1e-9
                );
            }
        }
    }
}
