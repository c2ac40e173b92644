//! Counts the well-separated modes of a view's density.
//!
//! Entropy rewards compressing one cluster as much as separating two, and often prefers the
//! compression by a small margin. Among views of similar index value, the one with more modes is
//! the more informative (Huber's section 5).

use std::f64::consts::PI;

use pp_numeric::{Matrix, Result, Runtime, order};
use pp_smooth::density::KernelDensity;

struct ModeOptions {
    /// The minimum fraction of the points in a mode, so that outliers are not counted.
    min_mass: f64,
    /// The maximum density at the saddle between two modes, as a fraction of the lower mode.
    max_saddle_ratio: f64,
    /// The minimum drop from mode to saddle in the square root of the point count under a kernel.
    /// That statistic has a standard deviation of 0.5, so this is 2.5 standard deviations.
    min_root_count_drop: f64,
}

const OPTIONS: ModeOptions =
    ModeOptions { min_mass: 0.05, max_saddle_ratio: 0.6, min_root_count_drop: 1.25 };

/// Returns the number of well-separated modes in the kernel density of a standardized projection.
///
/// This is a watershed with union-find: grid cells are visited by decreasing density. Where two
/// components meet, the lower one is merged into the higher unless the saddle is deep enough.
pub fn count_modes(projection: &Matrix, bandwidth: f64, runtime: &Runtime) -> Result<usize> {
    let estimate = KernelDensity::new(projection, bandwidth, 0.0, runtime)?;
    let (density, strides) = (estimate.evaluate_on_grid(None), estimate.grid().strides());
    let kernel_volume =
        estimate.cell_volume() * (4.0 * PI).sqrt().powi(projection.row_count() as i32);
    let compute_root_count =
        |bin: usize| (density[bin] * kernel_volume * projection.column_count() as f64).sqrt();
    let is_separated = |mode: usize, saddle: usize| {
        density[saddle] < OPTIONS.max_saddle_ratio * density[mode]
            && compute_root_count(mode) - compute_root_count(saddle) > OPTIONS.min_root_count_drop
    };
    let occupied_bins: Vec<usize> = (0..density.len()).filter(|&bin| density[bin] > 0.0).collect();
    let sort_keys: Vec<f64> = occupied_bins.iter().map(|&bin| -density[bin]).collect();

    // The root of each component is its mode, and is its own parent. Unvisited bins have no parent.
    let mut parents = vec![None; density.len()];
    let mut masses = vec![0.0; density.len()];
    for bin in order::argsort(&sort_keys).into_iter().map(|rank| occupied_bins[rank]) {
        let neighbors = strides.iter().flat_map(|&stride| [bin.wrapping_sub(stride), bin + stride]);
        let mut roots: Vec<usize> =
            neighbors.filter_map(|neighbor| find_root(&parents, neighbor)).collect();
        roots.sort_by(|&left, &right| {
            density[right].total_cmp(&density[left]).then(left.cmp(&right))
        });
        roots.dedup();
        let highest_root = *roots.first().unwrap_or(&bin);
        parents[bin] = Some(highest_root);
        masses[highest_root] += density[bin] * estimate.cell_volume();
        for &root in roots.iter().skip(1).filter(|&&root| !is_separated(root, bin)) {
            parents[root] = Some(highest_root);
            masses[highest_root] += masses[root];
        }
    }
    let is_mode = |&bin: &usize| parents[bin] == Some(bin) && masses[bin] >= OPTIONS.min_mass;
    Ok(occupied_bins.into_iter().filter(is_mode).count())
}

/// Returns the root of the component of `bin`, or `None` if `bin` is unvisited or out of range.
fn find_root(parents: &[Option<usize>], mut bin: usize) -> Option<usize> {
    loop {
        let parent = (*parents.get(bin)?)?;
        if parent == bin {
            return Some(bin);
        }
        bin = parent;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::sample_normal_points;

    #[test]
    fn mode_count_equals_cluster_count() {
        let noise = sample_normal_points(2, 600);
        for cluster_count in 1..=4 {
            let spread = if cluster_count == 1 { 1.0 } else { 0.2 };
            let projection = Matrix::from_fn(2, 600, |axis, point| {
                spread * noise[(axis, point)] + 1.5 * ((point % cluster_count) >> axis & 1) as f64
            });
            assert_eq!(count_modes(&projection, 0.2, &Runtime::serial()).unwrap(), cluster_count);
        }
    }

    #[test]
    fn a_mode_below_the_minimum_mass_is_not_counted() {
        let noise = sample_normal_points(2, 1000);
        for (cluster_size, expected) in [(40, 1), (60, 2)] {
            let projection = Matrix::from_fn(2, 1000, |axis, point| {
                0.2 * noise[(axis, point)] + 2.0 * f64::from(point < cluster_size)
            });
            assert_eq!(count_modes(&projection, 0.2, &Runtime::serial()).unwrap(), expected);
        }
    }
}
