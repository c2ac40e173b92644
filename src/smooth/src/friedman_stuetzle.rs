//! The four-pass smoother of Friedman and Stuetzle (1981), as Huber (1985, §20) describes it.

use pp_numeric::{Result, Runtime};

use crate::Scatterplot;
use crate::running_lines::cross_validate_span;
use crate::running_median::compute_running_median;
use crate::supersmoother::SPANS;
use crate::window::Windows;
use crate::window_regression::WindowRegression;

/// The span of the moving average of squared residuals.
const VARIANCE_SPAN: f64 = 0.3;

/// The fitted value of each group.
pub(crate) fn fit_friedman_stuetzle(
    scatterplot: &Scatterplot,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    // 1. Running medians of three. An endpoint has only one neighbor and keeps its value.
    let mut medians = compute_running_median(scatterplot, Windows::new(scatterplot, 1), runtime)?;
    if scatterplot.period.is_none() {
        for end in [0, scatterplot.group_count() - 1] {
            medians[end] = scatterplot.y[end];
        }
    }
    let regression = WindowRegression::new(scatterplot, |group| [medians[group]]);
    let candidates =
        runtime.map(SPANS.len(), 20.0 * scatterplot.row_count() as f64, |span_index| {
            // 2. Squared leave-one-out residuals from lines of constant span, and 3. their moving
            // average. They are residuals of y itself: adjacent medians have correlated errors, which
            // would always favor the shortest span.
            let squares =
                cross_validate_span(scatterplot, SPANS[span_index], |residual| residual * residual)
                    .1;
            let mut candidate = Vec::with_capacity(scatterplot.group_count());
            WindowRegression::new(scatterplot, |group| [squares[group]]).for_each_fit(
                Windows::from_span(scatterplot, VARIANCE_SPAN),
                |_, _, fit| {
                    candidate.push((fit.mean[0], 0.0));
                },
            );
            regression.for_each_fit(
                Windows::from_span(scatterplot, SPANS[span_index]),
                |group, window, fit| {
                    let predict = |_, weight| {
                        regression.predict_leave_one_out(
                            group,
                            &window,
                            &fit,
                            medians[group],
                            weight,
                        )
                    };
                    candidate[group].1 = scatterplot.average_over_group(group, predict);
                },
            );
            Ok(candidate)
        })?;
    // 4. The leave-one-out line through the medians, at the span of least local variance.
    let select_best_fit = |group: usize| {
        let fits = candidates.iter().map(|candidate| candidate[group]);
        fits.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |(_, value)| value)
    };
    Ok((0..scatterplot.group_count()).map(select_best_fit).collect())
}
