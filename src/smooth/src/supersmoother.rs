//! Friedman's supersmoother (1984): running lines whose span is cross-validated at each x.

use pp_numeric::{Result, Runtime};

use crate::Scatterplot;
use crate::running_lines::{cross_validate_span, fit_running_lines};
use crate::window::Windows;
use crate::window_regression::WindowRegression;

/// The short, medium and long spans (Friedman's tweeter, midrange and woofer).
pub(crate) const SPANS: [f64; 3] = [0.05, 0.2, 0.5];

/// The fitted value of each group. `bass`, from 0 to 10, biases the selection toward the long span.
pub(crate) fn fit_supersmoother(
    scatterplot: &Scatterplot,
    bass: f64,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let [short_span, medium_span, long_span] = SPANS;
    let mut fits =
        runtime.map(SPANS.len(), 8.0 * scatterplot.row_count() as f64, |span_index| {
            Ok(cross_validate_span(scatterplot, SPANS[span_index], f64::abs))
        })?;

    let mut spans = Vec::with_capacity(scatterplot.group_count());
    let errors = [&fits[0].1, &fits[1].1, &fits[2].1].map(Vec::as_slice);
    let regression = WindowRegression::new(scatterplot, |group| {
        [errors[0][group], errors[1][group], errors[2][group]]
    });
    regression.for_each_fit(Windows::from_span(scatterplot, medium_span), |_, _, fit| {
        let local_errors = fit.value;
        let (mut span, mut min_error) = (short_span, local_errors[0]);
        for span_index in 1..3 {
            (span, min_error) = if local_errors[span_index] < min_error {
                (SPANS[span_index], local_errors[span_index])
            } else {
                (span, min_error)
            };
        }
        if bass > 0.0 && min_error > 0.0 && min_error < local_errors[2] {
            span += (long_span - span) * (min_error / local_errors[2]).powf(10.0 - bass);
        }
        spans.push(span);
    });
    runtime.check_cancellation()?;

    let mut interpolated = std::mem::take(&mut fits[0].1);
    WindowRegression::new(scatterplot, |group| [spans[group]]).for_each_fit(
        Windows::from_span(scatterplot, medium_span),
        |group, _, fit| {
            let span_offset = fit.value[0].clamp(short_span, long_span) - medium_span;
            let (other_index, fraction) = if span_offset >= 0.0 {
                (2, span_offset * (1.0 / (long_span - medium_span)))
            } else {
                (0, span_offset * (1.0 / (short_span - medium_span)))
            };
            interpolated[group] =
                (1.0 - fraction) * fits[1].0[group] + fraction * fits[other_index].0[group];
        },
    );
    runtime.check_cancellation()?;
    Ok(fit_running_lines(scatterplot, &interpolated, short_span))
}
