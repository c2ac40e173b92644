//! The Kolmogorov-Smirnov distance from the normal of the same mean and variance: `sup |F - Φ|`.
//! It has only a one-dimensional form, and no useful gradient.

use pp_numeric::{Matrix, Result, normal};

use crate::{Context, Index, Parameters, Properties};

struct KolmogorovSmirnov;

pub fn build_index(_: &Parameters) -> Result<impl Index + use<>> {
    Ok(KolmogorovSmirnov)
}

impl Index for KolmogorovSmirnov {
    fn properties(&self) -> Properties {
        Properties { differentiable: false, ..Properties::affine(1) }
    }

    /// Exact without a full sort: histogram counts bound the distance within each bin, and only the
    /// bins that could contain the supremum are sorted.
    fn evaluate(&self, view: &Matrix, _: Option<&mut Matrix>, _: Context<'_>) -> Result<f64> {
        const HISTOGRAM_EXTENT: f64 = 4.0;
        let (projection, point_count) = (view.as_slice(), view.column_count() as f64);
        let bin_count = (4.0 * point_count.sqrt()) as usize;
        let bins_per_unit = bin_count as f64 / (2.0 * HISTOGRAM_EXTENT);
        let find_bin =
            |y: f64| (((y + HISTOGRAM_EXTENT) * bins_per_unit) as u32 as usize).min(bin_count - 1);
        let mut cumulative_counts = vec![0; bin_count + 1];
        projection.iter().for_each(|&y| cumulative_counts[find_bin(y) + 1] += 1);
        (0..bin_count).for_each(|bin| cumulative_counts[bin + 1] += cumulative_counts[bin]);

        let mut expected: Vec<f64> = (0..=bin_count)
            .map(|edge| normal::cdf(edge as f64 / bins_per_unit - HISTOGRAM_EXTENT))
            .collect();
        (expected[0], expected[bin_count]) = (0.0, 1.0);
        let cdf_difference = |empirical_edge: usize, normal_edge: usize| {
            cumulative_counts[empirical_edge] as f64 / point_count - expected[normal_edge]
        };
        let max_edge_distance =
            (0..bin_count).map(|edge| cdf_difference(edge, edge).abs()).fold(0.0, f64::max);
        let may_contain_supremum: Vec<bool> = (0..bin_count)
            .map(|bin| {
                cdf_difference(bin + 1, bin).max(-cdf_difference(bin, bin + 1)) > max_edge_distance
            })
            .collect();

        let mut candidates: Vec<f64> =
            projection.iter().copied().filter(|&y| may_contain_supremum[find_bin(y)]).collect();
        candidates.sort_unstable_by(f64::total_cmp);
        Ok(candidates.into_iter().fold(max_edge_distance, |distance, y| {
            let rank = &mut cumulative_counts[find_bin(y)];
            let deficit = normal::cdf(y) - *rank as f64 / point_count;
            *rank += 1;
            distance.max(deficit).max(1.0 / point_count - deficit)
        }))
    }
}
