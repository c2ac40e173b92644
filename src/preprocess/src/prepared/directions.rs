//! Converts directions between the search coordinates and the table's units.

use pp_numeric::{Matrix, Result, linalg, simd};

use super::{CoordinateMap, Coordinates, PreparedTable};

impl PreparedTable<'_> {
    /// Returns `frame` as directions in the table's units. After whitening, the inlier rows have
    /// unit variance along each and, if `is_orthogonal`, no correlation between them.
    pub fn to_components(&self, frame: &Matrix, is_orthogonal: bool) -> Matrix {
        let mut weights = self.to_column_weights(frame);
        if let CoordinateMap::Whitened { covariance: Some(covariance), .. } = &self.coordinates.map
            && self.columns.uses_normal_scores
        {
            weights = self.transfer_to_observed_columns(&weights);
            normalize_variances(&mut weights, covariance, is_orthogonal);
        }
        Matrix::from_fn(weights.row_count(), weights.column_count(), |axis, column| {
            weights[(axis, column)] / self.columns.profiles[column].scale
        })
    }

    /// [`PreparedTable::to_components`] of an orthogonal frame, each with its largest loading positive.
    pub fn to_signed_components(&self, frame: &Matrix) -> Matrix {
        let mut components = self.to_components(frame, true);
        for component in components.iter_rows_mut() {
            let sign = self.find_largest_loading(component).signum();
            simd::map_in_place(component, |weight| sign * weight + 0.0);
        }
        components
    }

    /// The inverse of [`PreparedTable::to_components`], up to the norm of each direction. A direction
    /// outside the span of the search coordinates is replaced by its regression on them.
    pub fn to_search_coordinates(&self, components: &Matrix) -> Result<Matrix> {
        let (axis_count, column_count) = (components.row_count(), components.column_count());
        let targets = Matrix::from_fn(axis_count, column_count, |axis, column| {
            components[(axis, column)] * self.columns.profiles[column].scale
        });
        match &self.coordinates.map {
            CoordinateMap::Scaled(factors) => {
                Ok(Matrix::from_fn(axis_count, factors.len(), |axis, coordinate| {
                    let (column, factor) = factors[coordinate];
                    targets[(axis, column)] / factor
                }))
            }
            CoordinateMap::Whitened { weights, covariance } => {
                let axes = self.transfer_to_observed_columns(weights);
                let deviations = &self.coordinates.observed.deviations;
                let images = match covariance {
                    Some(covariance) => linalg::matrix_product(axes.view(), covariance.view()),
                    // Regression on principal components is orthogonal projection of the loadings.
                    None => Matrix::from_fn(axes.row_count(), column_count, |axis, column| {
                        axes[(axis, column)] * deviations[column].powi(2)
                    }),
                };
                let gram = linalg::matrix_product(images.view(), axes.view().transpose());
                let cholesky = linalg::Cholesky::new(&gram)?;
                let products = linalg::matrix_product(targets.view(), images.view().transpose());
                let solutions = products.iter_rows().map(|row| cholesky.solve(row));
                Ok(Matrix::from_rows(axes.row_count(), solutions))
            }
        }
    }

    /// Converts weights on the standardized columns to directions in the table's units.
    pub fn unscale_loadings(&self, loadings: &Matrix) -> Matrix {
        let (mut components, scale) = (loadings.clone(), Vec::from_iter(self.scale()));
        for row in components.iter_rows_mut() {
            let divide = |weight, scale: f64| if scale > 0.0 { weight / scale } else { 0.0 };
            simd::update_elements(row, &scale, divide);
        }
        components
    }

    /// Returns the standardized loading of greatest magnitude of a direction in the table's units.
    pub fn find_largest_loading(&self, component: &[f64]) -> f64 {
        let loadings = component.iter().zip(self.scale()).map(|(weight, scale)| weight * scale);
        loadings.fold(
            0.0,
            |largest, loading| if loading.abs() > largest.abs() { loading } else { largest },
        )
    }

    /// Returns `frame` as weights on the [`PreparedTable::read_standardized`] columns.
    pub fn to_loadings(&self, frame: &Matrix) -> Matrix {
        let mut weights = self.to_column_weights(frame);
        let deviations = &self.coordinates.searched.deviations;
        for row in weights.iter_rows_mut() {
            simd::update_elements(row, deviations, |weight, deviation| weight * deviation);
        }
        weights
    }

    /// Returns `frame` as weights on the scaled columns, with any normal scores.
    pub(super) fn to_column_weights(&self, frame: &Matrix) -> Matrix {
        match &self.coordinates.map {
            CoordinateMap::Whitened { weights, .. } => {
                linalg::matrix_product(frame.view(), weights.view())
            }
            CoordinateMap::Scaled(factors) => {
                let mut weights = Matrix::zeros(frame.row_count(), self.columns.profiles.len());
                for (row, direction) in weights.iter_rows_mut().zip(frame.iter_rows()) {
                    for (&(column, factor), coordinate) in factors.iter().zip(direction) {
                        row[column] = factor * coordinate;
                    }
                }
                weights
            }
        }
    }

    /// Gives each observed column the standardized loading that `weights` gives its normal scores.
    fn transfer_to_observed_columns(&self, weights: &Matrix) -> Matrix {
        let Coordinates { observed, searched, .. } = &self.coordinates;
        Matrix::from_fn(weights.row_count(), weights.column_count(), |axis, column| {
            match weights[(axis, column)] {
                0.0 => 0.0,
                weight => weight * (searched.deviations[column] / observed.deviations[column]),
            }
        })
    }
}

/// Scales each row of `weights` to unit variance under `covariance`. If `is_orthogonal`, each is
/// first decorrelated from the earlier rows by Gram-Schmidt.
fn normalize_variances(weights: &mut Matrix, covariance: &Matrix, is_orthogonal: bool) {
    let mut images = Matrix::zeros(0, weights.column_count());
    for axis in 0..weights.row_count() {
        let mut row = weights.row(axis).to_vec();
        if is_orthogonal {
            for (earlier, image) in weights.iter_rows().zip(images.iter_rows()) {
                let coefficient = simd::dot(&row, image);
                simd::add_scaled(&mut row, -coefficient, earlier);
            }
        }
        let mut image: Vec<f64> =
            covariance.iter_rows().map(|covariances| simd::dot(covariances, &row)).collect();
        let factor = simd::dot(&row, &image).sqrt().recip();
        simd::update_elements(weights.row_mut(axis), &row, |_, weight| factor * weight);
        simd::map_in_place(&mut image, |value| factor * value);
        images.push_row(&image);
    }
}
