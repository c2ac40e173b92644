//! The affine-invariant Friedman-Tukey index, Huber's (5.18) to (5.20): a trimmed standard
//! deviation times `∫ f²`, where `f` has a box kernel whose width is a multiple of that deviation.
//!
//! One axis is scored exactly. For several axes, the scale is the untrimmed `sqrt det covariance`
//! and the kernel is the Gaussian with the variance of the box; both are rotation invariant.

use pp_numeric::{Matrix, Result, Runtime, order, simd};
use pp_smooth::density::KernelDensity;

use crate::{Context, Index, Parameters, Properties};

struct FriedmanTukey {
    radius: Option<f64>,
    trim: f64,
}

pub fn build_index(parameters: &Parameters) -> Result<impl Index + use<>> {
    Ok(FriedmanTukey {
        radius: parameters.get_optional("radius"),
        trim: parameters.get_required("trim")?,
    })
}

impl Index for FriedmanTukey {
    fn properties(&self) -> Properties {
        Properties::affine(3)
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        // The default radius grows with the dimension so that a kernel still covers enough points.
        let radius = self.radius.unwrap_or([0.1, 0.5, 1.0][view.row_count() - 1]);
        match view.row_count() {
            1 => Ok(evaluate_univariate(
                view.as_slice(),
                gradient,
                Radius::Relative(radius),
                self.trim,
            )),
            _ => integrate_squared_density(view, gradient, radius, context.runtime),
        }
    }
}

/// The width of the box kernel.
#[derive(Clone, Copy)]
pub(super) enum Radius {
    /// In the units of the data.
    Fixed(f64),
    /// In trimmed standard deviations.
    Relative(f64),
}

/// `σ Σ (R - |y_i - y_j|)₊ / (R n)²` over all pairs, including those with `i = j`.
pub(super) fn evaluate_univariate(
    projection: &[f64],
    gradient: Option<&mut Matrix>,
    radius: Radius,
    trim: f64,
) -> f64 {
    let indices = order::argsort(projection);
    let median = projection[indices[projection.len() / 2]];
    let sorted: Vec<f64> = indices.iter().map(|&index| projection[index] - median).collect();
    let trim_count = (trim * projection.len() as f64) as usize;
    let retained = trim_count..projection.len() - trim_count;
    let mean = simd::sum(&sorted[retained.clone()]) / retained.len() as f64;
    let [squares] = simd::sum_terms(&sorted[retained.clone()], |y| [(y - mean) * (y - mean)]);
    let scale = (squares / retained.len() as f64).sqrt();
    let width = match radius {
        Radius::Fixed(width) => width,
        Radius::Relative(multiple) => multiple * scale,
    };
    if scale == 0.0 {
        gradient.into_iter().for_each(|gradient| gradient.as_mut_slice().fill(0.0));
        return f64::NEG_INFINITY;
    }

    // The coefficient of a point in Σ |y_i - y_j| is determined by its number of neighbors within
    // `width` above it, minus the number below.
    let (mut low, mut high, mut pair_count) = (0, 0, 0.0);
    let mut coefficients = Vec::with_capacity(projection.len());
    for (rank, y) in sorted.iter().enumerate() {
        while y - sorted[low] >= width {
            low += 1;
        }
        while high < sorted.len() && sorted[high] - y < width {
            high += 1;
        }
        pair_count += (high - low) as f64;
        coefficients.push(2.0 * ((high - 1 - rank) as f64 - (rank - low) as f64));
    }
    let kernel_sum = pair_count + simd::dot(&coefficients, &sorted) / width;
    let factor = scale / width / (projection.len() as f64).powi(2);
    if let Some(gradient) = gradient {
        let log_scale_derivative = match radius {
            Radius::Fixed(_) => kernel_sum,
            Radius::Relative(_) => pair_count - kernel_sum,
        };
        for (rank, &index) in indices.iter().enumerate() {
            let log_scale_gradient =
                if retained.contains(&rank) { (sorted[rank] - mean) / squares } else { 0.0 };
            gradient[(0, index)] =
                factor * (coefficients[rank] / width + log_scale_derivative * log_scale_gradient);
        }
    }
    factor * kernel_sum
}

/// `∫ f²` for points of about unit scale.
pub(super) fn integrate_squared_density(
    view: &Matrix,
    gradient: Option<&mut Matrix>,
    radius: f64,
    runtime: &Runtime,
) -> Result<f64> {
    let estimate = KernelDensity::new(view, radius / 12f64.sqrt(), 0.0, runtime)?;
    let mut density = estimate.evaluate_on_grid(None);
    let value = simd::dot(&density, &density) * estimate.cell_volume();
    if let Some(gradient) = gradient {
        simd::map_in_place(&mut density, |height| 2.0 * height);
        estimate.write_gradient(&[(None, &density)], gradient)?;
    }
    Ok(value)
}
