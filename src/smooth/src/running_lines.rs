//! Running lines: at each x, the weighted least-squares line through its nearest rows in rank.

use crate::Scatterplot;
use crate::window::Windows;
use crate::window_regression::WindowRegression;

/// The running line of one value per group.
pub(crate) fn fit_running_lines(scatterplot: &Scatterplot, values: &[f64], span: f64) -> Vec<f64> {
    let mut fitted = Vec::with_capacity(values.len());
    WindowRegression::new(scatterplot, |group| [values[group]])
        .for_each_fit(Windows::from_span(scatterplot, span), |_, _, fit| fitted.push(fit.value[0]));
    fitted
}

/// For each sorted row, the running line of y fitted without that row.
pub(crate) fn fit_leave_one_out(scatterplot: &Scatterplot, span: f64) -> Vec<f64> {
    let mut fitted = Vec::with_capacity(scatterplot.row_count());
    let regression = WindowRegression::new(scatterplot, |group| [scatterplot.y[group]]);
    regression.for_each_fit(Windows::from_span(scatterplot, span), |group, window, fit| {
        for row in scatterplot.row_range(group..group + 1) {
            let (y, weight) = scatterplot.row(row);
            fitted.push(regression.predict_leave_one_out(group, &window, &fit, y, weight));
        }
    });
    fitted
}

/// For each group, the running line of y and the mean `loss` of its leave-one-out residuals.
pub(crate) fn cross_validate_span(
    scatterplot: &Scatterplot,
    span: f64,
    loss: impl Fn(f64) -> f64,
) -> (Vec<f64>, Vec<f64>) {
    let (mut fitted, mut errors) = (
        Vec::with_capacity(scatterplot.group_count()),
        Vec::with_capacity(scatterplot.group_count()),
    );
    let regression = WindowRegression::new(scatterplot, |group| [scatterplot.y[group]]);
    regression.for_each_fit(Windows::from_span(scatterplot, span), |group, window, fit| {
        fitted.push(fit.value[0]);
        let error =
            |y, weight| loss(y - regression.predict_leave_one_out(group, &window, &fit, y, weight));
        errors.push(scatterplot.average_over_group(group, error));
    });
    (fitted, errors)
}
