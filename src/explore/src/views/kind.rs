//! Classifies what a view shows.

use pp_index::choose_valley_bandwidth;
use pp_numeric::{Matrix, Result, Runtime, linalg, simd};

use super::modes::count_modes;
use super::sample::ColumnSample;

struct KindOptions {
    /// A point further than this many standard deviations from the center is an outlier.
    outlier_distance: f64,
    /// The fraction of the variance that the outliers must hold to be what the view shows.
    min_outlier_variance: f64,
}

const OPTIONS: KindOptions = KindOptions { outlier_distance: 4.0, min_outlier_variance: 0.15 };

/// The dominant structure of a view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ViewKind {
    /// At least two well-separated density modes.
    Groups,
    /// One connected distribution: a curve, a hole or a trend.
    Relation,
    /// One mode, and a few distant points.
    Outliers,
}

/// Classifies the first two axes of the view of `sample` on `loadings`.
pub(super) fn classify_view(
    sample: &ColumnSample,
    loadings: &Matrix,
    runtime: &Runtime,
) -> Result<ViewKind> {
    let mut plane = Matrix::from_rows(loadings.column_count(), loadings.iter_rows().take(2));
    plane.iter_rows_mut().for_each(|axis| {
        let (low, high) = simd::min_max(axis);
        simd::map_in_place(axis, |loading| loading / high.max(-low));
    });
    // A degenerate view varies only in the few rows that the sample lacks.
    let Some(view) = sample.project_groups(&plane, runtime)? else { return Ok(ViewKind::Outliers) };
    let bandwidth = choose_valley_bandwidth(view.column_count());
    if count_modes(&view, bandwidth, runtime)? > 1 {
        return Ok(ViewKind::Groups);
    }
    let squares = linalg::squared_column_norms(&view);
    let outlier_sum: f64 = squares.iter().filter(|&&s| s > OPTIONS.outlier_distance.powi(2)).sum();
    let shows_outliers = outlier_sum > OPTIONS.min_outlier_variance * simd::sum(&squares);
    Ok(if shows_outliers { ViewKind::Outliers } else { ViewKind::Relation })
}
