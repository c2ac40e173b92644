//! The smoother types and their common result.

use pp_numeric::{Result, Runtime, simd};

use crate::adaptive_spline::fit_adaptive_spline;
use crate::friedman_stuetzle::fit_friedman_stuetzle;
use crate::penalized_spline::fit_penalized_spline;
use crate::running_lines::{fit_leave_one_out, fit_running_lines};
use crate::running_median::compute_running_median;
use crate::supersmoother::fit_supersmoother;
use crate::window::Windows;
use crate::{Curve, Scatterplot, SplineFit};

/// A scatterplot smoother. A span is the fraction of the rows in each window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Smoother {
    /// The weighted median of each window.
    RunningMedian {
        /// In `(0, 1]`; a window has at least three rows.
        span: f64,
    },
    /// The line through each window, fitted without the row that it predicts.
    RunningLines {
        /// In `(0, 1]`; a window has at least five rows.
        span: f64,
    },
    /// Friedman's supersmoother.
    Supersmoother {
        /// A fixed span, or `None` to cross-validate one at each x.
        span: Option<f64>,
        /// From 0 to 10; larger values give a smoother curve.
        bass: f64,
    },
    /// Medians of three, then leave-one-out lines at the span of least local variance.
    FriedmanStuetzle,
    /// A penalized cubic spline.
    Spline {
        /// The trace of the smoother matrix, or `None` to choose it by restricted likelihood.
        df: Option<f64>,
    },
    /// [`Smoother::Spline`] with as many knots as the signal needs, uniform or at quantiles of x.
    AdaptiveSpline,
}

/// A smoothed scatterplot.
#[derive(Clone, Debug)]
pub struct SmoothFit {
    /// The fitted value of each row, in input order.
    pub fitted: Vec<f64>,
    /// The curve at each of [`Scatterplot::distinct_x`].
    pub values: Vec<f64>,
    /// The spline, if that was the smoother.
    pub spline: Option<SplineFit>,
    /// If present, the spline's argument is the polyline through `(quantiles[k], k)`.
    pub quantiles: Option<Vec<f64>>,
}

impl Smoother {
    /// Smooths y against x.
    pub fn smooth_scatterplot(
        &self,
        scatterplot: &Scatterplot,
        runtime: &Runtime,
    ) -> Result<SmoothFit> {
        runtime.check_cancellation()?;
        let (mut row_values, mut spline, mut quantiles) = (None, None, None);
        let mut values = match *self {
            Self::RunningMedian { span } => {
                let half_width = ((0.5 * span * scatterplot.row_count() as f64) as usize).max(1);
                compute_running_median(scatterplot, Windows::new(scatterplot, half_width), runtime)?
            }
            Self::RunningLines { span } => {
                let mut rows = row_values.insert(fit_leave_one_out(scatterplot, span)).iter();
                let mut next = |_, _| *rows.next().expect("one value per row");
                (0..scatterplot.group_count())
                    .map(|group| scatterplot.average_over_group(group, &mut next))
                    .collect()
            }
            Self::Supersmoother { span: Some(span), .. } => {
                fit_running_lines(scatterplot, &scatterplot.y, span)
            }
            Self::Supersmoother { span: None, bass } => {
                fit_supersmoother(scatterplot, bass, runtime)?
            }
            Self::FriedmanStuetzle => fit_friedman_stuetzle(scatterplot, runtime)?,
            Self::Spline { df } => {
                let fit = spline.insert(fit_penalized_spline(scatterplot, df, 0));
                let mut values = scatterplot.x.clone();
                Curve::Spline(&fit.spline, fit.tail_points).evaluate(None, &mut values);
                values
            }
            Self::AdaptiveSpline => {
                let adaptive = fit_adaptive_spline(scatterplot, runtime)?;
                (spline, quantiles) = (Some(adaptive.fit), adaptive.quantiles);
                adaptive.values
            }
        };
        if let Some(fit) = &mut spline {
            simd::map_in_place(&mut fit.spline.coefficients, |y| scatterplot.unscale_y(y));
            for (_, y) in fit.tail_points.iter_mut().flatten() {
                *y = scatterplot.unscale_y(*y);
            }
        }
        runtime.check_cancellation()?;
        simd::map_in_place(&mut values, |y| scatterplot.unscale_y(y));
        let mut fitted = vec![0.0; scatterplot.row_count()];
        match (row_values, scatterplot.group_starts()) {
            (Some(rows), _) => scatterplot
                .order
                .iter()
                .zip(rows)
                .for_each(|(&row, y)| fitted[row] = scatterplot.unscale_y(y)),
            (None, None) => {
                scatterplot.order.iter().zip(&values).for_each(|(&row, &y)| fitted[row] = y)
            }
            (None, Some(starts)) => {
                for (bounds, &y) in starts.windows(2).zip(&values) {
                    scatterplot.order[bounds[0]..bounds[1]].iter().for_each(|&row| fitted[row] = y);
                }
            }
        }
        Ok(SmoothFit { fitted, values, spline, quantiles })
    }
}
