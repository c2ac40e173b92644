//! Signals as one flat array, and the filter windows that lie entirely inside them.
//!
//! A series is an image with one row. Channels are stored consecutively, so a tap is at a fixed
//! offset from the start of its window, and series, channels and images use the same code.

use std::ops::Range;

use pp_numeric::{Result, ensure};

/// The limit on the filter size. The cost of whitening is cubic in the number of taps.
const MAX_TAPS: usize = 2048;

/// The shapes of the signals and of the filter.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The number of signals.
    pub channel_count: usize,
    /// The rows and columns of each signal.
    pub signal_shape: [usize; 2],
    /// The rows and columns of the filter.
    pub filter_shape: [usize; 2],
}

/// Ranges of consecutive window start indices, in ascending order.
pub type WindowRanges = Vec<Range<usize>>;

/// Returns the total number of windows in `ranges`.
pub fn count_windows(ranges: &[Range<usize>]) -> usize {
    ranges.iter().map(Range::len).sum()
}

impl Layout {
    /// Returns an error if the filter is empty, exceeds the tap limit or is larger than the signal.
    pub fn check_filter_shape(&self) -> Result<()> {
        let tap_count = self.tap_count();
        ensure!(
            (1..=MAX_TAPS).contains(&tap_count),
            "the filter has {tap_count} taps; the limit is {MAX_TAPS}"
        );
        let Self { filter_shape, signal_shape, .. } = self;
        ensure!(
            filter_shape[0] <= signal_shape[0] && filter_shape[1] <= signal_shape[1],
            "the filter is larger than the series: {filter_shape:?} taps for {signal_shape:?} \
             samples; with several channels, each column is a channel and each row a sample"
        );
        Ok(())
    }

    /// Whether the signals are series rather than images.
    pub fn is_series(&self) -> bool {
        self.signal_shape[0] == 1
    }

    /// The number of filter taps.
    pub fn tap_count(&self) -> usize {
        self.filter_shape[0].saturating_mul(self.filter_shape[1])
    }

    /// The number of samples in one channel.
    pub fn channel_length(&self) -> usize {
        self.signal_shape[0] * self.signal_shape[1]
    }

    /// The shape of the valid convolution of one channel.
    pub fn output_shape(&self) -> [usize; 2] {
        [0, 1].map(|axis| self.signal_shape[axis] + 1 - self.filter_shape[axis])
    }

    /// The index of the tap at the center of the filter.
    pub fn center_tap(&self) -> usize {
        self.filter_shape[0] / 2 * self.filter_shape[1] + self.filter_shape[1] / 2
    }

    /// The offset of each tap from the start of its window.
    pub fn tap_offsets(&self) -> Vec<usize> {
        let width = self.filter_shape[1];
        (0..self.tap_count()).map(|tap| tap / width * self.signal_shape[1] + tap % width).collect()
    }

    /// Every window that lies inside a channel, as one range for each output row.
    pub fn valid_windows(&self) -> WindowRanges {
        let [row_count, column_count] = self.output_shape();
        (0..self.channel_count * row_count)
            .map(|row| {
                row / row_count * self.channel_length() + row % row_count * self.signal_shape[1]
            })
            .map(|start| start..start + column_count)
            .collect()
    }

    /// Returns the `windows` that cover none of the `excluded_samples`.
    pub fn exclude_samples(
        &self,
        windows: &[Range<usize>],
        excluded_samples: &[Range<usize>],
    ) -> WindowRanges {
        let mut gaps = WindowRanges::new();
        for samples in excluded_samples {
            for row_offset in (0..self.filter_shape[0]).map(|row| row * self.signal_shape[1]) {
                let start = samples.start.saturating_sub(row_offset + self.filter_shape[1] - 1);
                gaps.push(start..samples.end.saturating_sub(row_offset));
            }
        }
        gaps.sort_by_key(|gap| gap.start);
        let (mut remaining, mut gaps, mut gap_end) = (Vec::new(), gaps.into_iter().peekable(), 0);
        for range in windows {
            while let Some(gap) = gaps.next_if(|gap| gap.start < range.end) {
                remaining.push(gap_end.max(range.start)..gap.start);
                gap_end = gap_end.max(gap.end);
            }
            remaining.push(gap_end.max(range.start)..range.end);
        }
        remaining.retain(|range| !range.is_empty());
        remaining
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exclude_samples_removes_exactly_the_windows_that_cover_them() {
        let layout = Layout { channel_count: 2, signal_shape: [6, 9], filter_shape: [2, 3] };
        let excluded = [0..1, 21..23, 26..27, 70..71, 107..108];
        let is_retained = |start: &usize| {
            let is_excluded =
                |offset| excluded.iter().any(|samples| samples.contains(&(start + offset)));
            !layout.tap_offsets().into_iter().any(is_excluded)
        };
        let expected: Vec<usize> =
            layout.valid_windows().into_iter().flatten().filter(is_retained).collect();
        let actual = layout.exclude_samples(&layout.valid_windows(), &excluded);
        assert_eq!(actual.into_iter().flatten().collect::<Vec<_>>(), expected);
    }
}
