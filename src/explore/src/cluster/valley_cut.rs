//! Cuts one cluster at the best valley of a projection.

use pp_numeric::whitening::regress_on_whitened;
use pp_numeric::{Matrix, Result, Runtime, Table, linalg, order, random};
use pp_preprocess::prepared::PreparedTable;
use pp_search::{Projector, Search, WhitenedData};

use super::hyperplane::Hyperplane;
use super::options::{ClusterOptions, SPLIT_OPTIONS};
use super::split::TestResult;
use super::valley::{Cut, ValleyIndex, find_best_cut};
use super::valley_search::{ValleySearch, choose_subspace_sizes};

/// A hyperplane through a density valley. One of its sides may be empty.
pub struct ValleyCut {
    pub hyperplane: Hyperplane,
    /// The test against a unimodal density.
    pub test: TestResult,
    /// The density in the valley, for the projection scaled to unit variance.
    pub density: f64,
}

/// Searches `prepared`, which holds the rows of `table`, possibly dequantized. The threshold is
/// relative to `center`. `is_censored` flags the rows that have a clipped value.
pub fn find_valley_cut(
    table: &Table<'_>,
    is_censored: &[bool],
    center: &[f64],
    prepared: &PreparedTable<'_>,
    options: ClusterOptions,
    runtime: &Runtime,
) -> Result<ValleyCut> {
    let data = prepared.build_search_data(runtime)?;
    let subspace_sizes = choose_subspace_sizes(data.point_count(), data.dimension());
    let axes = if subspace_sizes.iter().any(|&size| size < data.dimension()) {
        compute_principal_axes(prepared, &data)?
    } else {
        Matrix::identity(data.dimension())
    };
    let search = Search {
        min_bandwidth: prepared.compute_min_bandwidth(),
        ..Search::new(&data, &ValleyIndex, runtime)
    };
    let ClusterOptions { min_cluster_size, seed, .. } = options;
    let valley_search =
        ValleySearch { search, subspace_sizes: &subspace_sizes, min_cluster_size, seed };
    let (mut frame, cut, mut test) = valley_search.find_best_valley(&axes)?;
    let mut bandwidths = search.list_bandwidths(1);
    let is_central_valley = (SPLIT_OPTIONS.max_tail_density..1.0).contains(&cut.density);
    if test.evidence < SPLIT_OPTIONS.min_informative_evidence && !is_central_valley {
        // There is at most a gap in a tail. Cut the first principal component at its mean, which
        // is the threshold for an empty list of bandwidths.
        frame =
            Matrix::from_rows(data.dimension(), [compute_principal_axes(prepared, &data)?.row(0)]);
        bandwidths.clear();
    }
    // The search altered tied values, so the threshold is recomputed on the original ones.
    let direction = prepared.to_signed_components(&frame);
    let scores = table.project_rows(center, &direction, runtime)?.into_vec();
    let find_cut = |scores: &[f64]| find_best_cut(scores, &bandwidths, min_cluster_size, runtime);
    let Cut { threshold, evidence, .. } = find_cut(&scores)?;
    if is_censored.contains(&true) {
        let uncensored: Vec<f64> = (scores.iter().zip(is_censored))
            .filter_map(|(&score, &is_censored)| (!is_censored).then_some(score))
            .collect();
        let min_evidence = SPLIT_OPTIONS.min_uncensored_evidence_fraction * evidence;
        if uncensored.is_empty() || find_cut(&uncensored)?.evidence < min_evidence {
            test = TestResult { evidence: 0.0, p_value: 1.0 };
        }
    }
    let labels = scores.iter().map(|&score| usize::from(score > threshold)).collect();
    let hyperplane = Hyperplane { direction: direction.into_vec(), threshold, labels };
    Ok(ValleyCut { hyperplane, test, density: cut.density })
}

/// Returns the principal axes of the standardized columns in the coordinates of `data`, by
/// decreasing variance.
fn compute_principal_axes(prepared: &PreparedTable<'_>, data: &WhitenedData) -> Result<Matrix> {
    let max_count = SPLIT_OPTIONS.max_principal_axis_point_count;
    let points =
        random::sample_indices(&mut random::create_stream(0, 0), data.point_count(), max_count);
    let mixing =
        regress_on_whitened(&prepared.read_standardized(&points), &data.gather_points(&points));
    let gram = linalg::matrix_product(mixing.view().transpose(), mixing.view());
    let (variances, axes) = linalg::compute_symmetric_eigen(&gram)?;
    let axis_order = order::argsort(&variances).into_iter().rev();
    Ok(Matrix::from_rows(axes.column_count(), axis_order.map(|axis| axes.row(axis))))
}
