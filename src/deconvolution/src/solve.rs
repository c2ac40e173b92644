//! The deconvolution pipeline: select the windows, optimize the filter, and compute its statistics.

use std::ops::Range;

use pp_index::Index;
use pp_numeric::{Result, Runtime, ensure, order, simd};
use pp_optimize::StopReason;
use pp_search::Candidate;

use crate::convolution::Convolution;
use crate::diagnosis::{Diagnosis, compute_rate_range, diagnose_impulses};
use crate::lags::{LagProjector, gather_samples};
use crate::layout::{Layout, WindowRanges, count_windows};
use crate::outliers::{find_constant_segments, find_outliers};
use crate::search::{compute_kurtosis, maximize_index};
use crate::significance::{NoiseTest, evaluate_index};
use crate::wavelet::estimate_wavelet;

struct WindowOptions {
    /// The windows required for each tap, so that their covariance has full rank.
    min_windows_per_tap: usize,
    /// The limit on outlier detection passes. A very large outlier masks smaller ones.
    max_outlier_passes: usize,
    /// The minimum number of samples excluded on each side of the peak of a transient.
    min_transient_radius: usize,
    /// The noise replicates that decide whether the signal has structure apart from its transients.
    noise_replicates: usize,
    /// The windows for each tap in a preliminary, cheaper set of those replicates.
    preliminary_windows_per_tap: usize,
}

const WINDOW_OPTIONS: WindowOptions = WindowOptions {
    min_windows_per_tap: 2,
    max_outlier_passes: 4,
    min_transient_radius: 16,
    noise_replicates: 3,
    preliminary_windows_per_tap: 200,
};

/// The options of [`deconvolve`].
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The index of the output that is maximized.
    pub index: &'a dyn Index,
    /// The shortest and longest impulse period, in samples, to optimize for instead.
    pub period_range: Option<[f64; 2]>,
    /// Whether to exclude isolated events and constant segments from the fit.
    pub robust: bool,
}

/// The result of [`deconvolve`].
pub struct Deconvolution {
    /// The taps, in convolution order.
    pub filter: Vec<f64>,
    /// The value subtracted from each channel before filtering.
    pub centers: Vec<f64>,
    /// The valid convolution of each channel, with unit variance over the fitted windows.
    pub output: Vec<f64>,
    /// The estimated wavelet, with a positive peak at its center.
    pub wavelet: Vec<f64>,
    /// Output `[r, c]` corresponds to the wavelet peak at signal `[r + delay[0], c + delay[1]]`.
    pub delay: [usize; 2],
    /// The index of the center samples of the fitted windows.
    pub input_index_value: f64,
    /// The index of the output of the fitted windows.
    pub index_value: f64,
    /// The kurtosis of the center samples of the fitted windows.
    pub input_kurtosis: f64,
    /// The kurtosis of the output of the fitted windows.
    pub kurtosis: f64,
    /// The impulses per sample in the output, if their repetition is significant.
    pub rate: Option<f64>,
    /// Whether the filter was optimized for a rate instead of for the index.
    pub is_rate_targeted: bool,
    /// The samples that were excluded as isolated events, in ascending order.
    pub outliers: Vec<usize>,
    /// The number of fitted windows.
    pub window_count: usize,
    /// Whether the final local optimization converged.
    pub converged: bool,
}

/// Finds the single filter that makes all the channels in `values` least normal.
pub fn deconvolve(
    values: &[f64],
    layout: Layout,
    options: Options,
    runtime: &Runtime,
) -> Result<Deconvolution> {
    layout.check_filter_shape()?;
    let (window_count, required_count) =
        (count_windows(&layout.valid_windows()), count_required_windows(layout));
    ensure!(
        window_count >= required_count,
        "a filter of {} taps needs at least {required_count} outputs, and the series gives \
         {window_count}; shorten the filter",
        layout.tap_count()
    );
    let rate_range = compute_rate_range(layout, options.period_range)?;
    let signal = StandardizedSignal::new(values, layout)?;
    runtime.plan_work(3);

    let mut windows = layout.valid_windows();
    if options.robust {
        let constant_segments = find_constant_segments(values, layout);
        windows = try_exclude_samples(layout, &windows, &constant_segments).unwrap_or(windows);
    }
    let lags = LagProjector::new(&signal.values, layout, windows, runtime)?;
    let mut selection = WindowSelection { lags, outliers: Vec::new() };
    let transients =
        if options.robust { selection.exclude_point_outliers(runtime)? } else { Vec::new() };
    runtime.advance_progress(1);

    let blind_optimum = match selection.fit_without_transients(transients, options, runtime)? {
        Some(optimum) => optimum,
        None => maximize_index(&selection.lags, options.index, runtime)?,
    };
    runtime.advance_progress(1);

    let diagnosis = match rate_range {
        Some(range) => {
            let is_specified = options.period_range.is_some();
            diagnose_impulses(&selection.lags, blind_optimum, range, is_specified, runtime)?
        }
        None => Diagnosis::from_blind_optimum(blind_optimum, None),
    };
    build_result(&signal, selection, diagnosis, options.index, runtime)
}

/// The values minus the median of each channel, divided by a common scale.
struct StandardizedSignal {
    values: Vec<f64>,
    centers: Vec<f64>,
    scale: f64,
}

impl StandardizedSignal {
    fn new(original: &[f64], layout: Layout) -> Result<Self> {
        let (mut values, mut centers) = (original.to_vec(), Vec::new());
        let length = layout.channel_length();
        for (centered, channel) in values.chunks_mut(length).zip(original.chunks(length)) {
            let center = order::median(centered);
            simd::update_elements(centered, channel, |_, value| value - center);
            centers.push(center);
        }
        let (min, max) = simd::min_max(&values);
        let scale = max.max(-min);
        ensure!(scale > 0.0, "the series is constant, so it cannot be deconvolved");
        simd::map_in_place(&mut values, |value| value / scale);
        Ok(Self { values, centers, scale })
    }
}

fn count_required_windows(layout: Layout) -> usize {
    WINDOW_OPTIONS.min_windows_per_tap * layout.tap_count() + 2
}

/// Returns the `windows` that cover none of the `samples`, or `None` if `samples` is empty or fewer
/// than twice the required windows would remain.
fn try_exclude_samples(
    layout: Layout,
    windows: &[Range<usize>],
    samples: &[Range<usize>],
) -> Option<WindowRanges> {
    let remaining = layout.exclude_samples(windows, samples);
    let has_enough = count_windows(&remaining) >= 2 * count_required_windows(layout);
    (!samples.is_empty() && has_enough).then_some(remaining)
}

/// The windows to fit, and the isolated events that were excluded from them.
struct WindowSelection<'a> {
    lags: LagProjector<'a>,
    outliers: Vec<usize>,
}

impl<'a> WindowSelection<'a> {
    /// Returns the projector without the samples within `radius` of `centers`, if that is possible.
    fn try_exclude_neighborhoods(
        &self,
        centers: &[usize],
        radius: usize,
        runtime: &Runtime,
    ) -> Result<Option<LagProjector<'a>>> {
        let LagProjector { values, layout, .. } = self.lags;
        let samples: Vec<_> = centers
            .iter()
            .map(|&center| center.saturating_sub(radius)..center + radius + 1)
            .collect();
        try_exclude_samples(layout, &self.lags.windows, &samples)
            .map(|windows| LagProjector::new(values, layout, windows, runtime))
            .transpose()
    }

    /// Excludes the point outliers, and returns the transients detected in the last pass.
    fn exclude_point_outliers(&mut self, runtime: &Runtime) -> Result<Vec<usize>> {
        let mut transients = Vec::new();
        for _ in 0..WINDOW_OPTIONS.max_outlier_passes {
            let detected = find_outliers(&self.lags, runtime)?;
            transients = detected.transients;
            match self.try_exclude_neighborhoods(&detected.point_outliers, 0, runtime)? {
                Some(lags) => self.lags = lags,
                None => break,
            }
            self.outliers.extend(detected.point_outliers);
        }
        Ok(transients)
    }

    /// Excludes `transients` and returns the optimum without them, if they are interference: that
    /// is, if a period was specified or the rest of the signal has structure of its own.
    fn fit_without_transients(
        &mut self,
        transients: Vec<usize>,
        options: Options,
        runtime: &Runtime,
    ) -> Result<Option<Candidate>> {
        let radius = self.lags.layout.filter_shape[1].max(WINDOW_OPTIONS.min_transient_radius);
        let Some(lags) = self.try_exclude_neighborhoods(&transients, radius, runtime)? else {
            return Ok(None);
        };
        let optimum = maximize_index(&lags, options.index, runtime)?;
        if options.period_range.is_none()
            && !exceeds_noise(optimum.value, &lags, options.index, runtime)?
        {
            return Ok(None);
        }
        self.lags = lags;
        self.outliers.extend(transients);
        Ok(Some(optimum))
    }
}

/// Whether `value` exceeds the index that the search reaches on noise by a wide margin.
fn exceeds_noise(
    value: f64,
    lags: &LagProjector,
    index: &dyn Index,
    runtime: &Runtime,
) -> Result<bool> {
    let exceeds_replicates = |window_count: usize| -> Result<bool> {
        let test = NoiseTest { layout: lags.layout, window_count, index };
        let result = test.run_replicates(value, WINDOW_OPTIONS.noise_replicates, 0, runtime)?;
        let (min, max) = simd::min_max(&result.null_values);
        Ok(value > max + (max - min).max(0.5 * max.abs()))
    };
    // The index of noise is higher on fewer windows, so a small test decides the clear cases.
    let preliminary_count = WINDOW_OPTIONS.preliminary_windows_per_tap * lags.layout.tap_count();
    Ok((4 * preliminary_count < lags.window_count() && exceeds_replicates(preliminary_count)?)
        || exceeds_replicates(lags.window_count())?)
}

/// Normalizes the sign and scale of the filter, and computes its output, wavelet and statistics.
fn build_result(
    signal: &StandardizedSignal,
    WindowSelection { lags, mut outliers }: WindowSelection,
    Diagnosis { optimum, rate, is_rate_targeted }: Diagnosis,
    index: &dyn Index,
    runtime: &Runtime,
) -> Result<Deconvolution> {
    let layout = lags.layout;
    let mut taps = lags.direction_to_taps(optimum.frame.row(0));
    let fitted_output = lags.compute_centered_output(&taps, runtime)?;
    let (mut wavelet, delay) = estimate_wavelet(&lags, &taps, &fitted_output, runtime)?;
    let output_scale =
        (simd::dot(&fitted_output, &fitted_output) / fitted_output.len() as f64).sqrt();
    ensure!(
        output_scale > 0.1,
        "the series is nearly constant within the filter length, so no wavelet can be estimated"
    );
    let center_offset = layout.tap_offsets()[layout.center_tap()];
    let fitted_input = gather_samples(&signal.values, &lags.windows, center_offset);

    let sign = wavelet[layout.center_tap()].signum();
    simd::map_in_place(&mut wavelet, |value| value * sign / output_scale * signal.scale);
    simd::map_in_place(&mut taps, |tap| tap * sign / output_scale);
    let all_windows = layout.valid_windows();
    let output = if lags.window_count() == count_windows(&all_windows) {
        lags.convolution.compute_output(&taps, runtime)?
    } else {
        Convolution::new(&signal.values, layout, &all_windows, runtime)?
            .compute_output(&taps, runtime)?
    };
    outliers.sort_unstable();
    Ok(Deconvolution {
        filter: taps.iter().rev().map(|tap| tap / signal.scale).collect(),
        centers: signal.centers.clone(),
        output,
        wavelet,
        delay,
        input_kurtosis: compute_kurtosis(&fitted_input),
        kurtosis: compute_kurtosis(&fitted_output),
        input_index_value: evaluate_index(index, fitted_input, runtime)?,
        index_value: evaluate_index(index, fitted_output, runtime)?,
        rate,
        is_rate_targeted,
        outliers,
        window_count: lags.window_count(),
        converged: optimum.stop_reason == StopReason::Converged,
    })
}
