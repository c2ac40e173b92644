//! Statistics of a view that several indices use.

use pp_numeric::whitening::Moments;
use pp_numeric::{Matrix, Result, linalg, simd};

/// Subtracts the mean from each axis.
pub fn center_view(view: &Matrix) -> Matrix {
    let mut centered = view.clone();
    for projection in centered.iter_rows_mut() {
        let mean = simd::sum(projection) / projection.len() as f64;
        simd::map_in_place(projection, |value| value - mean);
    }
    centered
}

/// The standard deviation of the view's first principal component.
pub fn compute_principal_deviation(view: &Matrix) -> Result<f64> {
    let mut centered = center_view(view);
    let (low, high) = simd::min_max(centered.as_slice());
    let magnitude = high.max(-low).max(f64::MIN_POSITIVE);
    simd::map_in_place(centered.as_mut_slice(), |value| value / magnitude);
    Ok(magnitude
        * linalg::compute_symmetric_eigen(&Moments::from_block(&centered).covariance())?.0[0]
            .sqrt())
}

/// The mean over the points of a function of their squared norm. `profile` returns the function and
/// its derivative.
#[inline]
pub fn compute_radial_mean(
    view: &Matrix,
    gradient: Option<&mut Matrix>,
    profile: impl Fn(f64) -> (f64, f64),
) -> f64 {
    let point_count = view.column_count() as f64;
    let mut squared_norms = linalg::squared_column_norms(view);
    let [total] = simd::sum_terms(
        &squared_norms,
        #[inline(always)]
        |squared_norm| [profile(squared_norm).0],
    );
    if let Some(gradient) = gradient {
        let factor = 2.0 / point_count;
        simd::map_in_place(
            &mut squared_norms,
            #[inline(always)]
            |squared_norm| factor * profile(squared_norm).1,
        );
        for (slopes, projection) in gradient.iter_rows_mut().zip(view.iter_rows()) {
            slopes.copy_from_slice(projection);
            simd::update_elements(slopes, &squared_norms, |value, weight| value * weight);
        }
    }
    total / point_count
}
