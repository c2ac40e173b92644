//! A scatterplot, sorted once and with its ties merged.

use std::ops::Range;

use pp_numeric::{Result, ensure, order, simd};

use crate::curve::wrap_to_period;

/// Points in ascending order of x. Rows that share an x form one *group*, which no smoother
/// splits, so the order of the rows cannot matter.
///
/// The weights are scaled to at most one and y to a unit range, so that no sum overflows.
#[derive(Clone, Debug)]
pub struct Scatterplot {
    /// The distinct x; with a period, wrapped to `[0, period)`.
    pub(crate) x: Vec<f64>,
    /// Each group's total weight.
    pub(crate) weight: Vec<f64>,
    /// Each group's weighted mean of y.
    pub(crate) y: Vec<f64>,
    pub(crate) period: Option<f64>,
    /// The input index of each sorted row.
    pub(crate) order: Vec<usize>,
    /// `None` if all x are distinct.
    ties: Option<Ties>,
    y_center: f64,
    y_scale: f64,
}

#[derive(Clone, Debug)]
struct Ties {
    /// The first sorted row of each group, and then the number of rows.
    starts: Vec<usize>,
    y: Vec<f64>,
    weight: Vec<f64>,
}

impl Scatterplot {
    /// Sorts finite points with positive weights. With a `period`, x counts modulo it.
    pub fn new(x: &[f64], y: &[f64], weights: Option<&[f64]>, period: Option<f64>) -> Result<Self> {
        ensure!(!x.is_empty(), "x is empty; a smoother needs at least one point");
        ensure!(
            y.len() == x.len() && weights.is_none_or(|weights| weights.len() == x.len()),
            "x, y and weights must have equal lengths; got {}, {} and {:?}",
            x.len(),
            y.len(),
            weights.map(<[f64]>::len)
        );
        let wrapped: Option<Vec<f64>> =
            period.map(|period| x.iter().map(|&x| wrap_to_period(x, period)).collect());
        let x = wrapped.as_deref().unwrap_or(x);
        let order = order::argsort(x);
        let (low, high) = simd::min_max(y);
        let (y_center, y_scale) = (y[order[order.len() / 2]], (high / 2.0 - low / 2.0).max(1e-300));
        let weight = match weights {
            None => vec![1.0; x.len()],
            Some(weights) => {
                let max_weight = simd::min_max(weights).1;
                order.iter().map(|&row| (weights[row] / max_weight).max(1e-100)).collect()
            }
        };
        let mut scatterplot = Self {
            x: order.iter().map(|&row| x[row]).collect(),
            y: order.iter().map(|&row| y[row]).collect(),
            weight,
            period,
            order,
            ties: None,
            y_center,
            y_scale,
        };
        simd::map_in_place(&mut scatterplot.y, |y| (y - y_center) / y_scale);
        if scatterplot.x.windows(2).any(|pair| pair[0] == pair[1]) {
            scatterplot.merge_ties();
        }
        Ok(scatterplot)
    }

    fn merge_ties(&mut self) {
        let row_count = self.x.len();
        let starts: Vec<usize> = (0..=row_count)
            .filter(|&row| row == 0 || row == row_count || self.x[row - 1] != self.x[row])
            .collect();
        self.x.dedup();
        let (y, weight) = (std::mem::take(&mut self.y), std::mem::take(&mut self.weight));
        self.weight =
            starts.windows(2).map(|bounds| weight[bounds[0]..bounds[1]].iter().sum()).collect();
        self.ties = Some(Ties { starts, y, weight });
        self.y =
            (0..self.group_count()).map(|group| self.average_over_group(group, |y, _| y)).collect();
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.order.len()
    }

    /// The number of distinct x.
    pub fn group_count(&self) -> usize {
        self.x.len()
    }

    /// The distinct x in ascending order.
    pub fn distinct_x(&self) -> &[f64] {
        &self.x
    }

    /// Consumes the scatterplot and returns the distinct x.
    pub fn into_distinct_x(self) -> Vec<f64> {
        self.x
    }

    /// The first sorted row of each group, if there are ties.
    pub(crate) fn group_starts(&self) -> Option<&[usize]> {
        self.ties.as_ref().map(|ties| ties.starts.as_slice())
    }

    /// The range of sorted rows in a range of groups.
    #[inline]
    pub(crate) fn row_range(&self, groups: Range<usize>) -> Range<usize> {
        self.group_starts()
            .map_or(groups.clone(), |starts| starts[groups.start]..starts[groups.end])
    }

    /// The y and the weight of a sorted row.
    #[inline]
    pub(crate) fn row(&self, row: usize) -> (f64, f64) {
        match &self.ties {
            None => (self.y[row], self.weight[row]),
            Some(ties) => (ties.y[row], ties.weight[row]),
        }
    }

    /// The weighted mean of `term(y, weight)` over a group's rows.
    #[inline]
    pub(crate) fn average_over_group(
        &self,
        group: usize,
        mut term: impl FnMut(f64, f64) -> f64,
    ) -> f64 {
        let Some(ties) = &self.ties else { return term(self.y[group], self.weight[group]) };
        let group_rows = ties.starts[group]..ties.starts[group + 1];
        let total: f64 =
            group_rows.map(|row| ties.weight[row] * term(ties.y[row], ties.weight[row])).sum();
        total / self.weight[group]
    }

    /// Converts a scaled y to the original units.
    #[inline]
    pub(crate) fn unscale_y(&self, y: f64) -> f64 {
        self.y_center + self.y_scale * y
    }
}
