//! Evaluation of an index on a view: standardization, sums over axes and bandwidth selection.

use pp_numeric::{Matrix, Result, Runtime};

use crate::{Context, Index, Invariance, compute_principal_deviation, standardization};

/// The bandwidths at which [`score_view`] may be called for a view of this shape. Those below
/// `min_bandwidth` are omitted, but at least one is returned.
pub fn select_bandwidths(
    index: &dyn Index,
    point_count: usize,
    axis_count: usize,
    min_bandwidth: f64,
) -> Vec<f64> {
    let mut schedule = index.list_bandwidths(
        point_count,
        if axis_count > index.properties().max_joint_axes { 1 } else { axis_count },
    );
    schedule
        .truncate(schedule.iter().filter(|&&bandwidth| bandwidth >= min_bandwidth).count().max(1));
    schedule
}

/// Scores a view at one bandwidth. `view` may be standardized in place, which does not change its
/// score. An affine-invariant index returns minus infinity for a view with zero variance in some
/// direction.
pub fn score_view(
    index: &dyn Index,
    view: &mut Matrix,
    mut gradient: Option<&mut Matrix>,
    context: Context<'_>,
) -> Result<f64> {
    let properties = index.properties();
    if view.row_count() > properties.max_joint_axes {
        let mut total = 0.0;
        for axis in 0..view.row_count() {
            let mut projection = Matrix::from_rows(view.column_count(), [view.row(axis)]);
            let mut slope = gradient.as_ref().map(|_| Matrix::zeros(1, view.column_count()));
            total += score_view(index, &mut projection, slope.as_mut(), context)?;
            if let (Some(gradient), Some(slope)) = (&mut gradient, slope) {
                gradient.row_mut(axis).copy_from_slice(slope.as_slice());
            }
        }
        return Ok(total);
    }
    if properties.invariance != Invariance::Affine {
        return index.evaluate(view, gradient, context);
    }
    let Some(standardization) = standardization::standardize_view(view, context.runtime)? else {
        gradient.into_iter().for_each(|gradient| gradient.as_mut_slice().fill(0.0));
        return Ok(f64::NEG_INFINITY);
    };
    let value = index.evaluate(view, gradient.as_deref_mut(), context)?;
    if let Some(gradient) = gradient {
        standardization.backpropagate_gradient(view, gradient, context.runtime)?;
    }
    Ok(value)
}

/// The maximum of [`score_view`] over `bandwidths`, and the bandwidth that attains it.
pub fn score_at_best_bandwidth(
    index: &dyn Index,
    view: &mut Matrix,
    bandwidths: &[f64],
    runtime: &Runtime,
) -> Result<(f64, f64)> {
    let mut best = (f64::NEG_INFINITY, bandwidths[0]);
    let is_joint = view.row_count() <= index.properties().max_joint_axes;
    for &bandwidth in bandwidths {
        let context = Context { bandwidth, runtime };
        // After one finite score, a jointly scored view is already standardized.
        let value = match is_joint && best.0.is_finite() {
            true => index.evaluate(view, None, context)?,
            false => score_view(index, view, None, context)?,
        };
        if value > best.0 {
            best = (value, bandwidth);
        }
    }
    Ok(best)
}

/// [`Index::with_data_scale`], calling `compute_scale` only if the index depends on the scale.
pub fn adapt_to_data(
    index: &dyn Index,
    compute_scale: impl FnOnce() -> Result<f64>,
) -> Result<Option<Box<dyn Index>>> {
    Ok(if index.with_data_scale(1.0).is_some() {
        index.with_data_scale(compute_scale()?)
    } else {
        None
    })
}

/// The index of a view that is the full data, not a projection of it, and optionally its gradient.
pub fn evaluate_standalone(
    index: &dyn Index,
    view: &Matrix,
    gradient: Option<&mut Matrix>,
    runtime: &Runtime,
) -> Result<f64> {
    let adapted = adapt_to_data(index, || compute_principal_deviation(view))?;
    let index = adapted.as_deref().unwrap_or(index);
    let schedule = select_bandwidths(index, view.column_count(), view.row_count(), 0.0);
    let (value, bandwidth) = score_at_best_bandwidth(index, &mut view.clone(), &schedule, runtime)?;
    if gradient.is_some() {
        score_view(index, &mut view.clone(), gradient, Context { bandwidth, runtime })?;
    }
    Ok(value)
}
