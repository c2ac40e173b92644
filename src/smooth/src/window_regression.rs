//! Weighted linear regression in moving windows.

use std::array::from_fn;
use std::ops::Range;

use pp_numeric::simd;

use crate::Scatterplot;
use crate::window::{Windows, split_unwrapped_index};

/// The number of windows whose regressions are solved together.
const BATCH_SIZE: usize = 64;

/// Weighted sums of 1, x, x², y and xy, for `N` responses at once.
#[derive(Clone, Copy)]
struct Moments<const N: usize> {
    weight: f64,
    x: f64,
    xx: f64,
    y: [f64; N],
    xy: [f64; N],
}

impl<const N: usize> Moments<N> {
    const ZERO: Self = Self { weight: 0.0, x: 0.0, xx: 0.0, y: [0.0; N], xy: [0.0; N] };

    #[inline(always)]
    fn from_point(weight: f64, x: f64, y: [f64; N]) -> Self {
        let moment = weight * x;
        Self {
            weight,
            x: moment,
            xx: moment * x,
            y: from_fn(|response_index| weight * y[response_index]),
            xy: from_fn(|response_index| moment * y[response_index]),
        }
    }

    #[inline(always)]
    fn add_moments(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            x: self.x + other.x,
            xx: self.xx + other.xx,
            y: from_fn(|response_index| self.y[response_index] + other.y[response_index]),
            xy: from_fn(|response_index| self.xy[response_index] + other.xy[response_index]),
        }
    }

    /// The least-squares line at `x`. Its slope is zero if the variance of x is negligible.
    #[inline(always)]
    fn fit_line_at(&self, x: f64) -> WindowFit<N> {
        let inverse_weight = 1.0 / self.weight;
        let center = self.x * inverse_weight;
        let centered_squares = self.xx - center * self.x;
        let slope_weight =
            if centered_squares > 1e-11 * self.xx { (x - center) / centered_squares } else { 0.0 };
        let mean: [f64; N] = from_fn(|response_index| self.y[response_index] * inverse_weight);
        WindowFit {
            value: from_fn(|response_index| {
                mean[response_index]
                    + slope_weight * (self.xy[response_index] - center * self.y[response_index])
            }),
            mean,
            leverage: inverse_weight + slope_weight * (x - center),
        }
    }
}

/// The regression line of a window, evaluated at the window's group.
pub(crate) struct WindowFit<const N: usize> {
    pub value: [f64; N],
    /// The window's weighted mean.
    pub mean: [f64; N],
    /// The derivative of `value` with respect to the y of a row of unit weight in that group.
    pub leverage: f64,
}

/// The moments and fits of a batch of windows as a struct of arrays, so that the divisions
/// vectorize.
struct Batch<const N: usize> {
    /// The sums of 1, x and x², and the x at which the line is evaluated.
    x: [[f64; BATCH_SIZE]; 4],
    y: [[f64; BATCH_SIZE]; N],
    xy: [[f64; BATCH_SIZE]; N],
    value: [[f64; BATCH_SIZE]; N],
    mean: [[f64; BATCH_SIZE]; N],
    leverage: [f64; BATCH_SIZE],
}

impl<const N: usize> Batch<N> {
    const EMPTY: Self = {
        let zeros = [[0.0; BATCH_SIZE]; N];
        Self {
            x: [[1.0; BATCH_SIZE]; 4],
            y: zeros,
            xy: zeros,
            value: zeros,
            mean: zeros,
            leverage: [0.0; BATCH_SIZE],
        }
    };

    #[inline(always)]
    fn set_moments(&mut self, i: usize, sums: Moments<N>, query: f64) {
        (self.x[0][i], self.x[1][i], self.x[2][i], self.x[3][i]) =
            (sums.weight, sums.x, sums.xx, query);
        for response_index in 0..N {
            (self.y[response_index][i], self.xy[response_index][i]) =
                (sums.y[response_index], sums.xy[response_index]);
        }
    }

    fn solve_fits(&mut self) {
        simd::run_vectorized(
            #[inline(always)]
            || {
                for i in 0..BATCH_SIZE {
                    let (weight, x, xx) = (self.x[0][i], self.x[1][i], self.x[2][i]);
                    let mut sums = Moments::<N> { weight, x, xx, ..Moments::ZERO };
                    for response_index in 0..N {
                        (sums.y[response_index], sums.xy[response_index]) =
                            (self.y[response_index][i], self.xy[response_index][i]);
                    }
                    let fit = sums.fit_line_at(self.x[3][i]);
                    self.leverage[i] = fit.leverage;
                    for response_index in 0..N {
                        (self.value[response_index][i], self.mean[response_index][i]) =
                            (fit.value[response_index], fit.mean[response_index]);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn get_fit(&self, i: usize) -> WindowFit<N> {
        WindowFit {
            value: from_fn(|response_index| self.value[response_index][i]),
            mean: from_fn(|response_index| self.mean[response_index][i]),
            leverage: self.leverage[i],
        }
    }
}

/// Fits lines to `response(group)` in moving windows.
pub(crate) struct WindowRegression<'a, F> {
    scatterplot: &'a Scatterplot,
    response: F,
    x_scale: f64,
}

impl<'a, const N: usize, F: Fn(usize) -> [f64; N]> WindowRegression<'a, F> {
    pub fn new(scatterplot: &'a Scatterplot, response: F) -> Self {
        let extent = scatterplot
            .period
            .unwrap_or(scatterplot.x[scatterplot.group_count() - 1] - scatterplot.x[0]);
        Self { scatterplot, response, x_scale: 1.0 / extent.max(1e-300) }
    }

    #[inline(always)]
    fn unwrapped_x(&self, index: usize) -> f64 {
        let Some(period) = self.scatterplot.period else { return self.scatterplot.x[index] };
        let (cycle, group) = split_unwrapped_index(index, self.scatterplot.group_count());
        self.scatterplot.x[group] + (cycle as f64 - 1.0) * period
    }

    #[inline(always)]
    fn group_moments(&self, index: usize, origin: f64) -> Moments<N> {
        let group = split_unwrapped_index(index, self.scatterplot.group_count()).1;
        let x = (self.unwrapped_x(index) - origin) * self.x_scale;
        Moments::from_point(self.scatterplot.weight[group], x, (self.response)(group))
    }

    /// Calls `visit(group, window, fit)` for each group in order, in amortized O(1) time each.
    ///
    /// This is a two-stack queue: the moments of a window are a stored suffix sum over its front
    /// plus a running sum over its back. Nothing is subtracted, so a huge value leaves no rounding
    /// error in later windows, and x is measured from a point inside the window.
    #[inline(always)]
    pub fn for_each_fit(
        &self,
        mut windows: Windows<'_>,
        visit: impl FnMut(usize, Range<usize>, WindowFit<N>),
    ) {
        let Scatterplot { x, weight, .. } = self.scatterplot;
        if self.scatterplot.period.is_some() || self.scatterplot.group_starts().is_some() {
            let window = |_| windows.next().expect("a window for each group");
            return self.slide_window(
                window,
                |index, origin| self.group_moments(index, origin),
                visit,
            );
        }
        // Without ties or a period an index is a row, so the inner loops need no index conversion.
        let (half_width, size) = (windows.half_width, x.len().min(2 * windows.half_width + 1));
        let (x, weight, scale) = (x.as_slice(), &weight[..x.len()], self.x_scale);
        let window = |row: usize| {
            let start = row.saturating_sub(half_width).min(x.len() - size);
            start..start + size
        };
        let moments = |row: usize, origin: f64| {
            Moments::from_point(weight[row], (x[row] - origin) * scale, (self.response)(row))
        };
        self.slide_window(window, moments, visit);
    }

    #[inline(always)]
    fn slide_window(
        &self,
        mut get_window: impl FnMut(usize) -> Range<usize>,
        moments: impl Fn(usize, f64) -> Moments<N>,
        mut visit: impl FnMut(usize, Range<usize>, WindowFit<N>),
    ) {
        let mut front: Vec<Moments<N>> = Vec::new();
        let (mut back, mut origin, mut split, mut end) = (Moments::ZERO, 0.0, 0, 0);
        let (mut batch, mut windows) = (Batch::EMPTY, [const { 0..0 }; BATCH_SIZE]);
        for (batch_index, batch_x) in self.scatterplot.x.chunks(BATCH_SIZE).enumerate() {
            for (i, (x, stored_window)) in batch_x.iter().zip(&mut windows).enumerate() {
                let window = get_window(batch_index * BATCH_SIZE + i);
                if window.start >= split {
                    (back, origin, split, end) =
                        (Moments::ZERO, self.unwrapped_x(window.end - 1), window.end, window.end);
                    let mut total = Moments::ZERO;
                    front.resize(window.len(), total);
                    for (offset, sums) in front.iter_mut().enumerate() {
                        total = total.add_moments(moments(split - 1 - offset, origin));
                        *sums = total;
                    }
                }
                while end < window.end {
                    back = back.add_moments(moments(end, origin));
                    end += 1;
                }
                batch.set_moments(
                    i,
                    front[split - 1 - window.start].add_moments(back),
                    (x - origin) * self.x_scale,
                );
                *stored_window = window;
            }
            batch.solve_fits();
            for (i, window) in windows[..batch_x.len()].iter().enumerate() {
                visit(batch_index * BATCH_SIZE + i, window.clone(), batch.get_fit(i));
            }
        }
    }
}

impl<F: Fn(usize) -> [f64; 1]> WindowRegression<'_, F> {
    /// The window's fit at `group`, excluding one of its rows, which has the given `y` and
    /// `weight`.
    #[inline(always)]
    pub fn predict_leave_one_out(
        &self,
        group: usize,
        window: &Range<usize>,
        fit: &WindowFit<1>,
        y: f64,
        weight: f64,
    ) -> f64 {
        let leverage = weight * fit.leverage;
        if leverage < 1.0 - 1e-5 {
            (fit.value[0] - leverage * y) / (1.0 - leverage)
        } else {
            self.refit_leave_one_out(group, window.clone(), y, weight)
        }
    }

    /// Refits from scratch, for a row whose leverage is so near one that the update formula
    /// cancels.
    #[cold]
    fn refit_leave_one_out(&self, group: usize, window: Range<usize>, y: f64, weight: f64) -> f64 {
        let is_other = |index: &usize| {
            split_unwrapped_index(*index, self.scatterplot.group_count()).1 != group
        };
        let Some(neighbor) = window.clone().find(is_other) else { return y };
        let origin = self.unwrapped_x(neighbor);
        let x = (self.scatterplot.x[group] - origin) * self.x_scale;
        let (total, mut sums) = (self.scatterplot.weight[group], Moments::ZERO);
        if total > weight {
            let mean = (total * (self.response)(group)[0] - weight * y) / (total - weight);
            sums = Moments::from_point(total - weight, x, [mean]);
        }
        let others = window.filter(is_other).map(|index| self.group_moments(index, origin));
        others.fold(sums, Moments::add_moments).fit_line_at(x).value[0]
    }
}
