//! The penalized discriminant index of Lee and Cook (2010), for labeled data with many columns:
//! `1 - det((1 - λ) W + λ I) / det((1 - λ) T + λ I)`, with `W` the covariance within the classes
//! and `T` the total. The penalty `λ` is meant for orthonormal views of standardized columns.

use pp_numeric::linalg::{self, Cholesky};
use pp_numeric::{Matrix, Result, simd};

use crate::{Context, Index, Invariance, Parameters, Properties, statistics};

pub(super) struct Discriminant {
    pub labels: Vec<usize>,
    pub penalty: f64,
}

pub fn build_index(parameters: &Parameters) -> Result<impl Index + use<>> {
    Ok(Discriminant {
        labels: parameters.get_labels()?,
        penalty: parameters.get_required("penalty")?,
    })
}

impl Index for Discriminant {
    fn properties(&self) -> Properties {
        let invariance =
            if self.penalty == 0.0 { Invariance::Affine } else { Invariance::Location };
        Properties { invariance, ..Properties::affine(usize::MAX) }
    }

    fn labels(&self) -> Option<&[usize]> {
        Some(&self.labels)
    }

    fn select_points(&self, indices: &[usize]) -> Option<Box<dyn Index>> {
        let labels = indices.iter().map(|&point| self.labels[point]).collect();
        Some(Box::new(Self { labels, penalty: self.penalty }))
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        _: Context<'_>,
    ) -> Result<f64> {
        assert_eq!(self.labels.len(), view.column_count(), "labels must have one entry per point");
        let total = statistics::center_view(view);
        let within = self.subtract_class_means(total.clone());
        let weight = (1.0 - self.penalty) / view.column_count() as f64;
        let factorize = |deviations: &Matrix| {
            let squares = linalg::matrix_product(deviations.view(), deviations.view().transpose());
            // The minimum ridge keeps the matrix positive definite if the within-class variance is
            // zero in some direction, or is lost to rounding beside a far larger one.
            let ridge = |i, j| {
                f64::from(i == j) * self.penalty.max(1e-12 * (weight * squares[(i, i)]).max(1.0))
            };
            Cholesky::new(&Matrix::from_fn(view.row_count(), view.row_count(), |i, j| {
                weight * squares[(i, j)] + ridge(i, j)
            }))
        };
        let (within_factor, total_factor) = (factorize(&within)?, factorize(&total)?);
        let ratio = (within_factor.log_determinant() - total_factor.log_determinant()).exp();
        if let Some(gradient) = gradient {
            *gradient = linalg::matrix_product(total_factor.inverse().view(), total.view());
            let within_term = linalg::matrix_product(within_factor.inverse().view(), within.view());
            simd::update_elements(
                gradient.as_mut_slice(),
                within_term.as_slice(),
                |total_term, within_term| 2.0 * weight * ratio * (total_term - within_term),
            );
        }
        Ok(1.0 - ratio)
    }
}

impl Discriminant {
    fn subtract_class_means(&self, mut view: Matrix) -> Matrix {
        let class_count = self.labels.iter().max().map_or(0, |last| last + 1);
        let mut counts = vec![0.0; class_count];
        self.labels.iter().for_each(|&label| counts[label] += 1.0);
        for projection in view.iter_rows_mut() {
            let mut means = vec![0.0; class_count];
            projection.iter().zip(&self.labels).for_each(|(value, &label)| means[label] += value);
            simd::update_elements(&mut means, &counts, |sum, count| sum / count);
            projection
                .iter_mut()
                .zip(&self.labels)
                .for_each(|(value, &label)| *value -= means[label]);
        }
        view
    }
}
