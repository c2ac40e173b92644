//! Moving windows of adjacent groups.

use std::ops::Range;

use crate::Scatterplot;

/// For each group, the range of groups that contain the `half_width` rows on either side of its
/// middle row. At the ends of the data a window keeps its size and is no longer centered.
///
/// Windows are ranges of *unwrapped indices*. Without a period these are group indices. With a
/// period the groups are repeated for three cycles, and the windows are those of the middle cycle.
pub(crate) struct Windows<'a> {
    scatterplot: &'a Scatterplot,
    pub half_width: usize,
    group: usize,
    window: Range<usize>,
}

impl<'a> Windows<'a> {
    /// Windows of about `span` times the number of rows, and of at least five rows.
    pub fn from_span(scatterplot: &'a Scatterplot, span: f64) -> Self {
        Self::new(
            scatterplot,
            ((0.5 * span * scatterplot.row_count() as f64 + 0.5) as usize).max(2),
        )
    }

    pub fn new(scatterplot: &'a Scatterplot, half_width: usize) -> Self {
        let max_half_width = if scatterplot.period.is_some() {
            (scatterplot.row_count() - 1) / 2
        } else {
            scatterplot.row_count()
        };
        Self { scatterplot, half_width: half_width.min(max_half_width), group: 0, window: 0..0 }
    }
}

impl Iterator for Windows<'_> {
    type Item = Range<usize>;

    #[inline(always)]
    fn next(&mut self) -> Option<Range<usize>> {
        let (row_count, group_count) =
            (self.scatterplot.row_count(), self.scatterplot.group_count());
        if self.group == group_count {
            return None;
        }
        let group_rows = self.scatterplot.row_range(self.group..self.group + 1);
        self.group += 1;
        let middle = (group_rows.start + group_rows.end - 1) / 2;
        let size = (group_rows.start + group_rows.end) / 2 + 1 - middle + 2 * self.half_width;
        let row_window = if self.scatterplot.period.is_some() {
            row_count + middle - self.half_width..row_count + middle - self.half_width + size
        } else {
            let start = middle.saturating_sub(self.half_width).min(row_count.saturating_sub(size));
            start..row_count.min(start + size)
        };
        let Some(starts) = self.scatterplot.group_starts() else { return Some(row_window) };
        let first_row = |index: usize| {
            let (cycle, group) = split_unwrapped_index(index, group_count);
            cycle * row_count + starts[group]
        };
        while first_row(self.window.start + 1) <= row_window.start {
            self.window.start += 1;
        }
        while first_row(self.window.end) < row_window.end {
            self.window.end += 1;
        }
        Some(self.window.clone())
    }
}

/// Splits an unwrapped index into its cycle and its index within that cycle.
#[inline(always)]
pub(crate) fn split_unwrapped_index(index: usize, cycle_len: usize) -> (usize, usize) {
    let cycle = usize::from(index >= cycle_len) + usize::from(index >= 2 * cycle_len);
    (cycle, index - cycle * cycle_len)
}
