//! The Monte Carlo test of an index value against the same search on normal noise.

use pp_index::Index;
use pp_numeric::{Matrix, Result, Runtime, random};
use pp_selection::monte_carlo::{ReplicatePlan, Significance};

use crate::lags::LagProjector;
use crate::layout::{Layout, WindowRanges};
use crate::search::maximize_index;

/// The search that each replicate repeats.
#[derive(Clone, Copy)]
pub struct NoiseTest<'a> {
    /// The shapes of the noise and of the filter.
    pub layout: Layout,
    /// The number of windows to fit.
    pub window_count: usize,
    /// The index to maximize.
    pub index: &'a dyn Index,
}

impl NoiseTest<'_> {
    /// Compares `observed` with the index that the search reaches on `replicate_count` normal
    /// signals.
    pub fn run_replicates(
        self,
        observed: f64,
        replicate_count: usize,
        seed: u64,
        runtime: &Runtime,
    ) -> Result<Significance> {
        let Self { layout, window_count, index } = self;
        let windows = take_first_windows(layout, window_count);
        // There is no early stopping, because callers also use the mean and range of the values.
        let replicates = ReplicatePlan {
            max_exceedances: replicate_count,
            ..ReplicatePlan::new(replicate_count, 500.0 * window_count as f64)
        };
        replicates.run_test(observed, runtime, |replicate| {
            let stream = &mut random::create_stream(seed, replicate as u64);
            let noise =
                random::sample_normal_matrix(stream, layout.channel_count, layout.channel_length());
            let lags = LagProjector::new(noise.as_slice(), layout, windows.clone(), runtime)?;
            let taps = lags.direction_to_taps(maximize_index(&lags, index, runtime)?.frame.row(0));
            evaluate_index(index, lags.compute_centered_output(&taps, runtime)?, runtime)
        })
    }
}

/// Returns the value of `index` on one series.
pub fn evaluate_index(index: &dyn Index, series: Vec<f64>, runtime: &Runtime) -> Result<f64> {
    pp_index::evaluate_standalone(index, &Matrix::from_vec(1, series.len(), series), None, runtime)
}

fn take_first_windows(layout: Layout, count: usize) -> WindowRanges {
    let (mut windows, mut remaining) = (layout.valid_windows(), count);
    for range in &mut windows {
        range.end = range.start + range.len().min(remaining);
        remaining -= range.len();
    }
    windows.retain(|range| !range.is_empty());
    windows
}
