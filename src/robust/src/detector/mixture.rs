//! Ensembles of mixtures of Student's t distributions, scored by their most likely components.

use pp_numeric::whitening::Whitening;
use pp_numeric::{Matrix, linalg, simd};

use super::options::TUNING;
use super::prototypes::{find_column_minima, group_indices};
use crate::contributions::{Precision, normalize_columns, split_by_axes};
use crate::geometry::subtract_center;

/// One component, in the coordinates of its ensemble's axes.
#[derive(Clone, Debug)]
pub struct Component {
    /// Its center and its scatter.
    pub whitening: Whitening,
    /// The log determinant of its scatter minus twice the log of its weight, for each column.
    pub penalty: f64,
}

/// The mean over mixtures of the least `ln(ν + distance²) + penalty` among their components.
#[derive(Clone, Debug)]
pub struct MixtureEnsemble {
    /// Orthonormal rows, for a table with too many columns for a full covariance. The residual from
    /// them is isotropic about the origin.
    pub axes: Option<Matrix>,
    /// The inverse variance of that residual in each direction.
    pub residual_precision: f64,
    /// The components of each mixture.
    pub mixtures: Vec<Vec<Component>>,
}

/// Points in the coordinates of an ensemble.
pub(super) struct ReducedPoints {
    pub coordinates: Matrix,
    /// The squared distance of each point from the axes, times the residual precision.
    pub residual_squares: Vec<f64>,
}

impl ReducedPoints {
    /// The cost of each point, in a row for each of `components`.
    pub fn compute_costs(&self, components: &[Component]) -> Matrix {
        let degrees_of_freedom = TUNING.degrees_of_freedom;
        let costs = components.iter().map(|&Component { ref whitening, penalty }| {
            let mut costs = whitening.compute_squared_distances(&self.coordinates);
            simd::update_elements(&mut costs, &self.residual_squares, |square, residual| {
                simd::ln(degrees_of_freedom + square + residual) + penalty
            });
            costs
        });
        Matrix::from_rows(self.residual_squares.len(), costs)
    }
}

impl MixtureEnsemble {
    /// The score of each of `points`.
    pub(super) fn score_points(&self, points: &Matrix) -> Vec<f64> {
        let reduced = self.reduce_points(points);
        let mut scores = vec![0.0; points.column_count()];
        for components in &self.mixtures {
            let minima = find_column_minima(&reduced.compute_costs(components)).0;
            simd::add_scaled(&mut scores, (self.mixtures.len() as f64).recip(), &minima);
        }
        scores
    }

    /// The mean fractional contributions to the distances from the most likely components.
    pub(super) fn compute_contributions(&self, points: &Matrix) -> Matrix {
        let reduced = self.reduce_points(points);
        let mut totals = Matrix::zeros(points.row_count(), points.column_count());
        for components in &self.mixtures {
            let labels = find_column_minima(&reduced.compute_costs(components)).1;
            for (component, group) in
                components.iter().zip(group_indices(&labels, components.len()))
            {
                if group.is_empty() {
                    continue;
                }
                let Whitening { center, weights } = self.lift_whitening(&component.whitening);
                let residual = self.axes.as_ref().map(|axes| (axes, self.residual_precision));
                let contributions =
                    Precision { weights: &weights, residual }.compute_contributions(
                        &subtract_center(points.select_columns(&group), &center),
                    );
                for (totals, values) in totals.iter_rows_mut().zip(contributions.iter_rows()) {
                    group.iter().zip(values).for_each(|(&point, value)| totals[point] += value);
                }
            }
        }
        normalize_columns(totals)
    }

    pub(super) fn reduce_points(&self, points: &Matrix) -> ReducedPoints {
        let Some(axes) = &self.axes else {
            let residual_squares = vec![0.0; points.column_count()];
            return ReducedPoints { coordinates: points.clone(), residual_squares };
        };
        let (coordinates, residuals) = split_by_axes(points.clone(), axes);
        let mut residual_squares = linalg::squared_column_norms(&residuals);
        simd::map_in_place(&mut residual_squares, |square| square * self.residual_precision);
        ReducedPoints { coordinates, residual_squares }
    }

    /// Maps `whitening` from the coordinates of the axes to the columns.
    fn lift_whitening(&self, whitening: &Whitening) -> Whitening {
        let Some(axes) = &self.axes else { return whitening.clone() };
        Whitening {
            center: crate::geometry::project_points(&whitening.center, axes).into_vec(),
            weights: linalg::matrix_product(whitening.weights.view(), axes.view()),
        }
    }
}
