//! The wavelet that a filter inverts, estimated as the cross-covariance of the signal and the
//! output. For a white output this is the least-squares estimate.

use pp_numeric::{Result, Runtime, simd};

use crate::lags::LagProjector;

/// Returns the wavelet of `taps`, and the row and column of its peak within a window.
///
/// `output` is the centered output of `taps`, with unit variance. The wavelet has the shape of the
/// filter, with the peak at the center.
pub fn estimate_wavelet(
    lags: &LagProjector,
    taps: &[f64],
    output: &[f64],
    runtime: &Runtime,
) -> Result<(Vec<f64>, [usize; 2])> {
    let shape = lags.layout.filter_shape;
    let unravel_tap = |tap: usize| [tap / shape[1], tap % shape[1]];
    let covariances = lags.compute_cross_covariance(taps);
    let peak_tap = (0..taps.len())
        .max_by(|&left, &right| covariances[left].abs().total_cmp(&covariances[right].abs()));
    let peak = unravel_tap(peak_tap.expect("a filter has at least one tap"));
    let wavelet = runtime.map(taps.len(), 0.2 * output.len() as f64, |tap| {
        let position = unravel_tap(tap);
        let lag =
            [0, 1].map(|axis| (position[axis] + peak[axis]) as isize - (shape[axis] / 2) as isize);
        let is_inside_window = (0..2).all(|axis| (0..shape[axis] as isize).contains(&lag[axis]));
        Ok(if is_inside_window {
            covariances[lag[0] as usize * shape[1] + lag[1] as usize]
        } else {
            compute_lagged_covariance(lags, output, lag)
        })
    })?;
    Ok((wavelet, peak))
}

/// Returns the covariance of `output` with the sample at the given lag from each window start.
/// Samples outside the signal count as zero.
fn compute_lagged_covariance(
    lags: &LagProjector,
    output: &[f64],
    [row_lag, column_lag]: [isize; 2],
) -> f64 {
    let [height, width] = lags.layout.signal_shape;
    let (mut sum, mut remaining) = (0.0, output);
    for range in &lags.windows {
        let outputs = remaining.split_off(..range.len()).expect("one output per window");
        let (row, column) = (range.start / width, (range.start % width) as isize + column_lag);
        if (0..height as isize).contains(&((row % height) as isize + row_lag)) {
            let samples = &lags.values[row.wrapping_add_signed(row_lag) * width..][..width];
            let outputs = outputs.get((-column).max(0) as usize..).unwrap_or_default();
            let samples = samples.get(column.max(0) as usize..).unwrap_or_default();
            let overlap = outputs.len().min(samples.len());
            sum += simd::dot(&outputs[..overlap], &samples[..overlap]);
        }
    }
    sum / output.len() as f64
}
