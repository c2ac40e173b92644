//! The whitened lag vectors of §18, as a projector for the search.

use std::ops::Range;

use pp_numeric::simd::{self, add_scaled, dot};
use pp_numeric::whitening::compute_whitening_matrix;
use pp_numeric::{Matrix, Result, Runtime, linalg};
use pp_search::Projector;

use crate::convolution::Convolution;
use crate::layout::{Layout, WindowRanges, count_windows};

struct LagOptions {
    /// The fraction of the variance added to the covariance diagonal, so that whitening does not
    /// amplify rounding error.
    ridge: f64,
    /// A subsample keeps one segment in this many.
    subsample_stride: usize,
    /// The minimum subsample size for each tap, below which the filter overfits it.
    min_subsample_windows_per_tap: usize,
    /// The minimum subsample size, below which a search on all windows is cheap enough.
    min_subsample_windows: usize,
}

const OPTIONS: LagOptions = LagOptions {
    ridge: 1e-9,
    subsample_stride: 4,
    min_subsample_windows_per_tap: 100,
    min_subsample_windows: 8192,
};

/// The windows of a signal. Taps are in window order, which is the reverse of convolution order.
pub struct LagProjector<'a> {
    pub values: &'a [f64],
    pub layout: Layout,
    pub windows: WindowRanges,
    pub convolution: Convolution,
    covariance: Matrix,
    /// Row `k` is the unit-variance error filter for predicting tap `k` from the earlier taps.
    pub whitener: Matrix,
}

impl<'a> LagProjector<'a> {
    /// `values` should be approximately centered and of order one.
    pub fn new(
        values: &'a [f64],
        layout: Layout,
        windows: WindowRanges,
        runtime: &Runtime,
    ) -> Result<Self> {
        let convolution = Convolution::new(values, layout, &windows, runtime)?;
        let mut covariance = compute_covariance(values, layout, &windows, &convolution, runtime)?;
        let ridge = OPTIONS.ridge * covariance[(0, 0)] + f64::MIN_POSITIVE.sqrt();
        (0..layout.tap_count()).for_each(|tap| covariance[(tap, tap)] += ridge);
        let whitener = compute_whitening_matrix(&covariance, 0..layout.tap_count(), runtime)?;
        Ok(Self { values, layout, windows, convolution, covariance, whitener })
    }

    /// Returns evenly spaced segments of the windows in the same whitened coordinates, or `None` if
    /// they would be too few, or not less than half of all windows.
    pub fn subsample_windows(&self, runtime: &Runtime) -> Result<Option<Self>> {
        let segment_length = 2 * self.convolution.block_capacity();
        let spacing = OPTIONS.subsample_stride * segment_length;
        let mut windows = WindowRanges::new();
        for range in &self.windows {
            let starts = (range.start / spacing * spacing..range.end).step_by(spacing);
            windows.extend(
                starts.map(|start| start.max(range.start)..range.end.min(start + segment_length)),
            );
        }
        windows.retain(|range| !range.is_empty());
        let min_count = (OPTIONS.min_subsample_windows_per_tap * self.layout.tap_count())
            .max(OPTIONS.min_subsample_windows)
            .max(spacing);
        if !(min_count..self.window_count() / 2).contains(&count_windows(&windows)) {
            return Ok(None);
        }
        let convolution = Convolution::new(self.values, self.layout, &windows, runtime)?;
        let (covariance, whitener) = (self.covariance.clone(), self.whitener.clone());
        Ok(Some(Self { windows, convolution, covariance, whitener, ..*self }))
    }

    /// The number of windows.
    pub fn window_count(&self) -> usize {
        self.convolution.window_count()
    }

    /// Converts a direction in whitened coordinates to filter taps.
    pub fn direction_to_taps(&self, direction: &[f64]) -> Vec<f64> {
        let mut taps = vec![0.0; self.layout.tap_count()];
        for (row, &coordinate) in self.whitener.iter_rows().zip(direction) {
            add_scaled(&mut taps, coordinate, row);
        }
        taps
    }

    /// Converts filter taps to a one-row frame in whitened coordinates.
    pub fn taps_to_frame(&self, taps: &[f64]) -> Matrix {
        let direction = self.whiten_window(&self.compute_cross_covariance(taps));
        Matrix::from_vec(1, self.dimension(), direction)
    }

    /// Returns the covariance of the sample under each tap with the output of `taps`.
    pub fn compute_cross_covariance(&self, taps: &[f64]) -> Vec<f64> {
        self.covariance.iter_rows().map(|row| dot(row, taps)).collect()
    }

    /// Whitens a window, or a linear combination of windows.
    fn whiten_window(&self, window: &[f64]) -> Vec<f64> {
        self.whitener.iter_rows().map(|row| dot(row, window)).collect()
    }

    /// Returns the error filter for predicting the sample under `tap` from all the others.
    pub fn compute_interpolation_filter(&self, tap: usize) -> Vec<f64> {
        self.direction_to_taps(&self.whitener.iter_rows().map(|row| row[tap]).collect::<Vec<_>>())
    }

    /// Returns the output of `taps` at each window, minus its mean.
    pub fn compute_centered_output(&self, taps: &[f64], runtime: &Runtime) -> Result<Vec<f64>> {
        let mut output = self.convolution.compute_output(taps, runtime)?;
        let mean = simd::sum(&output) / output.len() as f64;
        simd::map_in_place(&mut output, |value| value - mean);
        Ok(output)
    }

    /// Writes the centered output of each window to `target`, at the start index of the window.
    pub fn scatter_output(
        &self,
        taps: &[f64],
        target: &mut [f64],
        runtime: &Runtime,
    ) -> Result<()> {
        let output = self.compute_centered_output(taps, runtime)?;
        let mut remaining = &output[..];
        for range in &self.windows {
            let source = remaining.split_off(..range.len()).expect("one output per window");
            target[range.clone()].copy_from_slice(source);
        }
        Ok(())
    }

    /// Returns the centered output of each channel of a series, with zeros at excluded windows.
    pub fn filter_channels(&self, taps: &[f64], runtime: &Runtime) -> Result<Vec<Vec<f64>>> {
        let mut output = vec![0.0; self.values.len()];
        self.scatter_output(taps, &mut output, runtime)?;
        let channels = output.chunks(self.layout.channel_length());
        Ok(channels.map(|channel| channel[..self.layout.output_shape()[1]].to_vec()).collect())
    }

    /// Iterates over the start index of each window.
    pub fn iter_window_starts(&self) -> impl Iterator<Item = usize> {
        self.windows.iter().cloned().flatten()
    }
}

/// Returns the sample at `offset` within each of the `windows`.
pub fn gather_samples(values: &[f64], windows: &[Range<usize>], offset: usize) -> Vec<f64> {
    let mut samples = Vec::with_capacity(count_windows(windows));
    windows.iter().for_each(|range| samples.extend(&values[offset..][range.clone()]));
    samples
}

/// Returns the exact covariance matrix of the windows.
///
/// The sum of products for taps `(i, j)` is that for `(i - 1, j - 1)` plus a boundary correction,
/// so only the first tap of each filter row needs a pass over the signal.
fn compute_covariance(
    values: &[f64],
    layout: Layout,
    windows: &[Range<usize>],
    convolution: &Convolution,
    runtime: &Runtime,
) -> Result<Matrix> {
    let (tap_count, width) = (layout.tap_count(), layout.filter_shape[1]);
    let offsets = layout.tap_offsets();
    let correction = compute_boundary_correction(values, &offsets, windows, runtime)?;
    let mut sums = Matrix::zeros(tap_count, tap_count);
    for tap in (0..tap_count).step_by(width) {
        let samples = gather_samples(values, windows, offsets[tap]);
        for (other, sum) in convolution.apply_adjoint(&samples, runtime)?.into_iter().enumerate() {
            (sums[(tap, other)], sums[(other, tap)]) = (sum, sum);
        }
    }
    let shifted_taps = (0..tap_count).filter(|tap| tap % width > 0);
    for i in shifted_taps.clone() {
        for j in shifted_taps.clone() {
            sums[(i, j)] = sums[(i - 1, j - 1)] + correction[(i - 1, j - 1)];
        }
    }
    let window_count = convolution.window_count() as f64;
    let mut mean = convolution.apply_adjoint(&vec![1.0; convolution.window_count()], runtime)?;
    simd::map_in_place(&mut mean, |sum| sum / window_count);
    Ok(Matrix::from_fn(tap_count, tap_count, |i, j| {
        sums[(i, j)] / window_count - mean[i] * mean[j]
    }))
}

/// Returns the change in the sums of products when every window advances by one sample, which
/// removes the first window of each range and adds the window after its end.
fn compute_boundary_correction(
    values: &[f64],
    offsets: &[usize],
    windows: &[Range<usize>],
    runtime: &Runtime,
) -> Result<Matrix> {
    let mut correction = Matrix::zeros(offsets.len(), offsets.len());
    for ranges in windows.chunks(64) {
        runtime.check_cancellation()?;
        for sign in [1.0, -1.0] {
            let boundaries = Matrix::from_fn(ranges.len(), offsets.len(), |index, tap| {
                let start = if sign > 0.0 { ranges[index].end } else { ranges[index].start };
                values.get(start + offsets[tap]).copied().unwrap_or(0.0)
            });
            let products = linalg::matrix_product(boundaries.view().transpose(), boundaries.view());
            add_scaled(correction.as_mut_slice(), sign, products.as_slice());
        }
    }
    Ok(correction)
}

impl Projector for LagProjector<'_> {
    fn point_count(&self) -> usize {
        self.window_count()
    }

    fn dimension(&self) -> usize {
        self.whitener.row_count()
    }

    fn project_points(&self, frame: &Matrix, view: &mut Matrix, runtime: &Runtime) -> Result<()> {
        frame.iter_rows().zip(view.iter_rows_mut()).try_for_each(|(direction, output)| {
            self.convolution.write_output(&self.direction_to_taps(direction), output, runtime)
        })
    }

    fn apply_adjoint(&self, weights: &Matrix, runtime: &Runtime) -> Result<Matrix> {
        let sums = weights
            .iter_rows()
            .map(|row| Ok(self.whiten_window(&self.convolution.apply_adjoint(row, runtime)?)));
        Ok(Matrix::from_rows(self.dimension(), sums.collect::<Result<Vec<_>>>()?))
    }

    fn gather_points(&self, points: &[usize]) -> Matrix {
        let starts: Vec<usize> = self.iter_window_starts().collect();
        let offsets = self.layout.tap_offsets();
        let windows = Matrix::from_fn(offsets.len(), points.len(), |tap, point| {
            self.values[starts[points[point]] + offsets[tap]]
        });
        linalg::matrix_product(self.whitener.view(), windows.view())
    }
}

#[cfg(test)]
mod tests {
    use pp_numeric::random;
    use pp_numeric::whitening::Moments;

    use super::*;

    fn assert_close(actual: &Matrix, expected: &Matrix) {
        let (actual, expected) = (actual.as_slice(), expected.as_slice());
        assert_eq!(actual.len(), expected.len());
        assert!(actual.iter().zip(expected).all(|(left, right)| (left - right).abs() < 1e-7));
    }

    #[test]
    fn projector_matches_explicit_whitened_lag_matrix() {
        let series = Layout { channel_count: 3, signal_shape: [1, 9000], filter_shape: [1, 17] };
        let image = Layout { channel_count: 1, signal_shape: [40, 50], filter_shape: [3, 4] };
        for layout in [series, image] {
            let (runtime, stream) = (&Runtime::serial(), &mut random::create_stream(0, 0));
            let sample_count = layout.channel_count * layout.channel_length();
            let noise = random::sample_normal_matrix(stream, 1, sample_count + 1);
            let values: Vec<f64> =
                noise.as_slice().windows(2).map(|pair| pair[0] + 0.8 * pair[1] + 0.1).collect();
            let windows = layout.exclude_samples(&layout.valid_windows(), &[700..703, 1500..1501]);
            let lags = LagProjector::new(&values, layout, windows, runtime).unwrap();
            let explicit = lags.gather_points(&(0..lags.window_count()).collect::<Vec<_>>());
            let covariance = Moments::from_block(&explicit).covariance();
            assert_close(&covariance, &Matrix::identity(layout.tap_count()));

            let frame = random::sample_frame(stream, 2, layout.tap_count());
            let mut view = Matrix::zeros(2, lags.window_count());
            lags.project_points(&frame, &mut view, runtime).unwrap();
            assert_close(&view, &linalg::matrix_product(frame.view(), explicit.view()));
            let expected = linalg::matrix_product(view.view(), explicit.view().transpose());
            assert_close(&lags.apply_adjoint(&view, runtime).unwrap(), &expected);
        }
    }
}
