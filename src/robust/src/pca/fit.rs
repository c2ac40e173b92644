//! The stages of a fit: reduce the table to its span, fit there, and map back to its units.

use pp_index::estimators::Scale;
use pp_numeric::{Result, Runtime, Table, ensure, order, random, simd};
use pp_preprocess::profile::ProfiledTable;

use super::calibration::{FittedRows, PcaCalibration, calibrate_distances};
use super::options::{PcaOptions, TUNING};
use super::pursuit::pursue_components;
use super::reduction::SpanReduction;
use super::refit::refit_to_inliers;
use super::subspace::Subspace;
use crate::calibration::bound_contamination;
use crate::stuck_columns::shrink_stuck_scales;

/// With many components, the limit on the smaller of the row count and the column count, whose cube
/// is then the cost.
const MAX_DIMENSION: usize = 3000;

/// The fitted components.
#[derive(Clone, Debug)]
pub struct PcaFit {
    /// Its center is in the table's units. The rest is in columns divided by `column_units`.
    pub subspace: Subspace,
    /// The scale of each column if they are standardized, and otherwise 1.
    pub column_units: Vec<f64>,
    /// What gives the cutoffs.
    pub calibration: PcaCalibration,
    /// Each component's fraction of the total variance of the inliers.
    pub variance_ratios: Vec<f64>,
    /// The scale of each column.
    pub column_scales: Vec<f64>,
    /// Whether more than half of the rows are identical.
    pub mostly_identical: bool,
}

/// Fits the components: at most as many as the rank of the table.
pub fn fit_robust_pca(
    table: &Table<'_>,
    mut options: PcaOptions,
    runtime: &Runtime,
) -> Result<PcaFit> {
    let (row_count, column_count) = (table.row_count(), table.column_count());
    ensure!(
        options.component_count <= column_count,
        "n_components={} exceeds the {column_count} feature(s) of X",
        options.component_count
    );
    let is_large = options.uses_iteration(row_count.min(TUNING.min_sample_size), column_count);
    ensure!(
        is_large || row_count.min(column_count) <= MAX_DIMENSION,
        "X has {row_count} rows and {column_count} columns; with n_components={}, one of the two must be at most {MAX_DIMENSION}",
        options.component_count
    );
    let span_size = if is_large { 0 } else { 2 * column_count.min(row_count) };
    let generator = &mut random::create_stream(options.seed, 0);
    let sample =
        random::sample_indices(generator, row_count, TUNING.min_sample_size.max(span_size));
    let mut columns = ProfiledTable::new(table, &sample, true, options.seed, runtime)?;
    if options.standardize {
        replace_scales_by_mads(&mut columns, &sample);
        shrink_stuck_scales(&mut columns, &sample);
    }
    let reduction = SpanReduction::new(&columns, &sample, options, runtime)?;
    options.component_count = options.component_count.min(reduction.max_component_count());
    let (points, axes) = (&reduction.transform_table(runtime)?, reduction.search_axes());

    let mostly_identical = columns.mostly_identical(&sample);
    if mostly_identical {
        // Every robust scale is zero, and only the minority of the rows defines any direction.
        (options.scale, options.refit) = (Scale::TrimmedDeviation(0.0), false);
    }
    let max_contamination = bound_contamination(&columns, &sample, options.seed, runtime)?;
    let (subspace, refit_inliers) = match options.refit {
        true => refit_to_inliers(points, axes, &sample, max_contamination, options, runtime)
            .map(|fit| (fit.0, Some(fit.1)))?,
        false => (pursue_components(points, axes, options, &TUNING.final_budget, runtime)?, None),
    };
    let distances = &subspace.compute_point_distances(points, runtime)?;
    let inliers = &refit_inliers.unwrap_or_else(|| match options.scale {
        Scale::TrimmedDeviation(0.0) => (0..row_count).collect(),
        _ => subspace.select_inliers(distances, row_count, max_contamination),
    });
    let residual_variance =
        inliers.iter().map(|&row| distances.orthogonal[row].powi(2)).sum::<f64>()
            / (inliers.len().max(2) - 1) as f64;
    let total_variance =
        (simd::dot(&subspace.scales, &subspace.scales) + residual_variance).max(f64::MIN_POSITIVE);
    let rows = FittedRows { subspace: &subspace, points, distances, inliers, max_contamination };
    Ok(PcaFit {
        calibration: calibrate_distances(&rows, options, reduction.scaling.unit, runtime)?,
        variance_ratios: subspace
            .scales
            .iter()
            .map(|scale| scale * scale / total_variance)
            .collect(),
        subspace: reduction.to_table_units(subspace),
        column_units: reduction.scaling.column_units,
        column_scales: columns.profiles.iter().map(|profile| profile.scale).collect(),
        mostly_identical,
    })
}

/// A profile's scale breaks down at 15% of outliers, which would then shrink their own column.
fn replace_scales_by_mads(columns: &mut ProfiledTable<'_>, sample: &[usize]) {
    let mut block = columns.table.gather_rows(sample.iter().copied());
    for (profile, values) in columns.profiles.iter_mut().zip(block.iter_rows_mut()) {
        let scale = order::MAD_TO_SD * order::median_and_mad(values).1;
        if scale.is_normal() && !profile.is_few_valued() {
            profile.scale = scale;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{assert_close, borrow_as_table, sample_normal_points};

    #[test]
    fn outliers_determine_the_classical_component_but_not_the_refitted_one() {
        let mut points = sample_normal_points(3, 400);
        simd::map_in_place(points.row_mut(0), |value| 5.0 * value);
        simd::map_in_place(&mut points.row_mut(2)[..40], |value| value + 100.0);
        for (scale, refit, expected) in [
            (Scale::TrimmedDeviation(0.0), false, [0.0, 0.0, 1.0]),
            (Scale::Mad, true, [1.0, 0.0, 0.0]),
        ] {
            let options =
                PcaOptions { component_count: 1, scale, refit, standardize: false, seed: 0 };
            let fit =
                fit_robust_pca(&borrow_as_table(&points), options, &Runtime::serial()).unwrap();
            assert_close(fit.subspace.components.as_slice(), &expected, 0.05);
        }
    }
}
