//! The original Friedman-Tukey index, Huber's (5.21), divided by `(R n)²` so that it estimates
//! (5.18). The kernel's width `R` is the same for every projection, by default a tenth of the
//! largest standard deviation of the full data, so the index is not scale invariant.

use pp_numeric::linalg::{self, Cholesky};
use pp_numeric::whitening::Moments;
use pp_numeric::{Matrix, Result, simd};

use super::friedman_tukey::{Radius, evaluate_univariate, integrate_squared_density};
use crate::{Context, Index, Invariance, Parameters, Properties, statistics};

#[derive(Clone, Copy)]
struct FriedmanTukey1974 {
    radius: Option<f64>,
    trim: f64,
    data_scale: f64,
}

pub fn build_index(parameters: &Parameters) -> Result<impl Index + use<>> {
    Ok(FriedmanTukey1974 {
        radius: parameters.get_optional("radius"),
        trim: parameters.get_required("trim")?,
        data_scale: 1.0,
    })
}

impl Index for FriedmanTukey1974 {
    fn properties(&self) -> Properties {
        Properties { invariance: Invariance::Location, ..Properties::affine(2) }
    }

    fn with_data_scale(&self, data_scale: f64) -> Option<Box<dyn Index>> {
        Some(Box::new(Self { data_scale, ..*self }))
    }

    fn evaluate(
        &self,
        view: &Matrix,
        mut gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        let radius = self.radius.unwrap_or(0.1 * self.data_scale);
        if view.row_count() == 1 {
            return Ok(evaluate_univariate(
                view.as_slice(),
                gradient,
                Radius::Fixed(radius),
                self.trim,
            ));
        }
        let mut scaled = statistics::center_view(view);
        simd::map_in_place(scaled.as_mut_slice(), |value| value / self.data_scale);
        let Ok(covariance) = Cholesky::new(&Moments::from_block(&scaled).covariance()) else {
            gradient.into_iter().for_each(|gradient| gradient.as_mut_slice().fill(0.0));
            return Ok(f64::NEG_INFINITY);
        };
        let area = (0.5 * covariance.log_determinant()).exp();
        let density_integral = integrate_squared_density(
            &scaled,
            gradient.as_deref_mut(),
            radius / self.data_scale,
            context.runtime,
        )?;
        if let Some(gradient) = gradient {
            *gradient = statistics::center_view(gradient);
            let log_area_gradient =
                linalg::matrix_product(covariance.inverse().view(), scaled.view());
            let (factor, area_weight) =
                (area / self.data_scale, density_integral / view.column_count() as f64);
            simd::update_elements(
                gradient.as_mut_slice(),
                log_area_gradient.as_slice(),
                |slope, log_area_gradient| factor * (slope + area_weight * log_area_gradient),
            );
        }
        Ok(area * density_integral)
    }
}
