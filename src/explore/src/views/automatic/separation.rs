//! The separation of a view: the volume of its density's valleys, less sampling error.

use pp_index::{choose_valley_bandwidth, measure_valleys};
use pp_numeric::{Matrix, Result, Runtime};

use crate::views::sample::{ColumnSample, project_and_whiten};

struct SeparationOptions {
    /// The noise margin at the default bandwidth, which removes the valleys between tail points.
    noise_margin: f64,
    /// Single axes are also measured at these bandwidths, which resolve RANDU's planes.
    fine_bandwidths: [f64; 3],
    /// Their noise margin: 4 standard deviations, because they have hundreds of cells.
    fine_noise_margin: f64,
    /// They count only if they add more than this to the volume at the default bandwidth.
    min_fine_volume: f64,
    /// The weight of that excess.
    fine_weight: f64,
}

const OPTIONS: SeparationOptions = SeparationOptions {
    noise_margin: 0.5,
    fine_bandwidths: [0.04, 0.02, 0.01],
    fine_noise_margin: 2.0,
    min_fine_volume: 0.3,
    fine_weight: 0.3,
};

/// The valley volumes of one view.
#[derive(Clone, Debug)]
pub struct Separation {
    /// That of the whole view: for three axes, the mean over its coordinate planes.
    pub total: f64,
    /// That along each axis, in its plane with another axis.
    pub by_axis: Vec<f64>,
}

fn select_axes(view: &Matrix, axes: &[usize]) -> Matrix {
    Matrix::from_rows(view.column_count(), axes.iter().map(|&axis| view.row(axis)))
}

/// Measures a whitened `view` at the default bandwidth only.
pub fn measure_planes(view: &Matrix, runtime: &Runtime) -> Result<Separation> {
    let subviews: &[&[usize]] = match view.row_count() {
        1 => &[&[0]],
        2 => &[&[0, 1]],
        _ => &[&[0, 1], &[0, 2], &[1, 2]],
    };
    let bandwidth = choose_valley_bandwidth(view.column_count());
    let mut result = Separation { total: 0.0, by_axis: vec![0.0; view.row_count()] };
    for axes in subviews {
        let volumes =
            measure_valleys(&select_axes(view, axes), bandwidth, OPTIONS.noise_margin, runtime)?;
        result.total += volumes.iter().sum::<f64>() / (volumes.len() * subviews.len()) as f64;
        for (&axis, volume) in axes.iter().zip(volumes) {
            result.by_axis[axis] = volume.max(result.by_axis[axis]);
        }
    }
    Ok(result)
}

/// Measures the view of `sample` on `loadings`, or returns zeros if it is degenerate. Bandwidths
/// below `min_bandwidth` would resolve rounding.
pub fn measure_separation(
    sample: &ColumnSample,
    loadings: &Matrix,
    min_bandwidth: f64,
    runtime: &Runtime,
) -> Result<Separation> {
    let (Some(coarse_view), Some(view)) = (
        sample.project_groups(loadings, runtime)?,
        project_and_whiten(loadings, &sample.searched, runtime)?,
    ) else {
        return Ok(Separation { total: 0.0, by_axis: vec![0.0; loadings.row_count()] });
    };
    let mut result = measure_planes(&coarse_view, runtime)?;
    for axis in 0..view.row_count() {
        let projection = select_axes(&view, &[axis]);
        let bandwidth = choose_valley_bandwidth(view.column_count());
        let coarse_volume = measure_valleys(&projection, bandwidth, 0.0, runtime)?[0];
        for bandwidth in OPTIONS.fine_bandwidths.into_iter().filter(|&h| h >= min_bandwidth) {
            let volume =
                measure_valleys(&projection, bandwidth, OPTIONS.fine_noise_margin, runtime)?[0];
            let excess = volume - coarse_volume - OPTIONS.min_fine_volume;
            result.total = result.total.max(OPTIONS.fine_weight * excess);
        }
    }
    Ok(result)
}
