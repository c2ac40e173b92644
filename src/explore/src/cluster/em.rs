//! Expectation-maximization for a mixture of multivariate t distributions.
//!
//! With `ν` degrees of freedom in `d` dimensions, a point at squared Mahalanobis distance `δ` has
//! density proportional to `(1 + δ / ν)^(-(ν + d) / 2)`, and weight `(ν + d) / (ν + δ)` in the
//! component's mean and scatter.

use pp_numeric::whitening::Whitening;
use pp_numeric::{Error, Matrix, Result, Runtime, linalg, simd};

use super::options::MIXTURE_OPTIONS;

/// A point with a smaller responsibility is skipped in a component's moments.
const MIN_RESPONSIBILITY: f64 = 1e-5;

/// One component of a mixture.
#[derive(Clone, Debug)]
pub struct Component {
    /// The logarithm of its proportion times the determinant of `whitening.weights`.
    pub log_factor: f64,
    /// Its mean, and the inverse square root of its scatter matrix.
    pub whitening: Whitening,
}

/// The components of a mixture.
#[derive(Clone, Debug)]
pub struct ComponentSet {
    /// The components, in the order of their labels.
    pub components: Vec<Component>,
    /// The degrees of freedom of every component.
    pub degrees_of_freedom: f64,
}

/// The result of an E step. Each matrix has a row for each component and a column for each point.
pub struct Posterior {
    pub responsibilities: Matrix,
    /// The weight of each point in the moments, before its responsibility.
    tail_weights: Matrix,
    /// The log density of each point, up to a constant that depends on the dimension.
    log_densities: Vec<f64>,
}

impl Posterior {
    fn from_labels(labels: &[usize], component_count: usize) -> Self {
        let responsibilities = Matrix::from_fn(component_count, labels.len(), |label, point| {
            f64::from(labels[point] == label)
        });
        Self { tail_weights: responsibilities.clone(), responsibilities, log_densities: Vec::new() }
    }

    /// Returns the most probable component of each point.
    pub fn assign_labels(&self) -> Vec<usize> {
        let mut best = vec![(0, 0.0); self.responsibilities.column_count()];
        for (label, row) in self.responsibilities.iter_rows().enumerate() {
            for (best, &value) in best.iter_mut().zip(row).filter(|(best, value)| **value > best.1)
            {
                *best = (label, value);
            }
        }
        best.into_iter().map(|(label, _)| label).collect()
    }
}

impl ComponentSet {
    /// The E step. `points` has one coordinate in each row.
    pub(super) fn compute_posterior(
        &self,
        points: &Matrix,
        runtime: &Runtime,
    ) -> Result<Posterior> {
        let (freedom, point_count) = (self.degrees_of_freedom, points.column_count());
        let exponent = freedom + points.row_count() as f64;
        let mut responsibilities = Matrix::zeros(0, point_count);
        let mut tail_weights = Matrix::zeros(0, point_count);
        let mut maxima = vec![f64::NEG_INFINITY; point_count];
        for Component { log_factor, whitening } in &self.components {
            runtime.check_cancellation()?;
            let mut values = whitening.compute_squared_distances(points);
            simd::map_in_place(&mut values, |distance| exponent / (freedom + distance.min(1e300)));
            tail_weights.push_row(&values);
            simd::map_in_place(&mut values, |weight| {
                log_factor + 0.5 * exponent * simd::ln(weight)
            });
            simd::update_elements(&mut maxima, &values, f64::max);
            responsibilities.push_row(&values);
        }
        let mut sums = vec![0.0; point_count];
        for row in responsibilities.iter_rows_mut() {
            simd::update_elements(row, &maxima, |value, maximum| simd::exp(value - maximum));
            simd::add_scaled(&mut sums, 1.0, row);
        }
        for row in responsibilities.iter_rows_mut() {
            simd::update_elements(row, &sums, |value, sum| value / sum);
        }
        simd::update_elements(&mut maxima, &sums, |maximum, sum| maximum + simd::ln(sum));
        Ok(Posterior { responsibilities, tail_weights, log_densities: maxima })
    }
}

/// Weighted points to fit a mixture to.
pub struct EmProblem<'a> {
    /// One coordinate in each row.
    pub points: &'a Matrix,
    /// The weight of each point. Their mean is 1.
    pub weights: &'a [f64],
    /// The positive definite matrix that is added to every scatter matrix.
    pub covariance_floor: &'a Matrix,
    pub runtime: &'a Runtime,
}

/// A fitted mixture.
pub struct EmFit {
    pub components: ComponentSet,
    /// The scatter matrix of each component.
    pub scatters: Vec<Matrix>,
    /// The mean log density of the points, up to a constant that depends on the dimension.
    pub log_likelihood: f64,
    /// The most probable component of each point.
    pub labels: Vec<usize>,
}

impl EmProblem<'_> {
    /// Runs at most `max_step_count` steps from `labels`, each of which is below `component_count`.
    pub fn fit_from_labels(
        &self,
        labels: &[usize],
        component_count: usize,
        max_step_count: usize,
    ) -> Result<EmFit> {
        let mut posterior = Posterior::from_labels(labels, component_count);
        let (mut previous_likelihood, mut step_count) = (f64::NEG_INFINITY, 0);
        loop {
            let (components, scatters) = self.fit_components(&posterior)?;
            posterior = components.compute_posterior(self.points, self.runtime)?;
            let log_likelihood =
                simd::dot(&posterior.log_densities, self.weights) / labels.len() as f64;
            step_count += 1;
            if step_count >= max_step_count
                || (log_likelihood - previous_likelihood).abs() < MIXTURE_OPTIONS.tolerance
            {
                let labels = posterior.assign_labels();
                return Ok(EmFit { components, scatters, log_likelihood, labels });
            }
            previous_likelihood = log_likelihood;
        }
    }

    /// Returns the log likelihood of a single component.
    pub fn compute_null_likelihood(&self) -> Result<f64> {
        let labels = vec![0; self.weights.len()];
        Ok(self.fit_from_labels(&labels, 1, MIXTURE_OPTIONS.max_step_count)?.log_likelihood)
    }

    /// Returns the number of parameters that one more component adds.
    pub fn count_component_parameters(&self) -> f64 {
        let dimension = self.points.row_count();
        (dimension * (dimension + 3) / 2 + 1) as f64
    }

    /// The M step. Each scatter matrix is shrunk towards the pooled one.
    fn fit_components(&self, posterior: &Posterior) -> Result<(ComponentSet, Vec<Matrix>)> {
        let (dimension, total) = (self.points.row_count(), self.weights.len() as f64);
        let component_count = posterior.responsibilities.row_count();
        let cost = 0.2 * (dimension * dimension) as f64 * total / component_count as f64;
        let moments = self.runtime.map(component_count, cost, |label| {
            let Posterior { responsibilities, tail_weights, .. } = posterior;
            Ok(self.compute_moments(responsibilities.row(label), tail_weights.row(label)))
        })?;
        let mut pooled = Matrix::zeros(dimension, dimension);
        for (count, _, scatter) in &moments {
            simd::add_scaled(pooled.as_mut_slice(), count / total, scatter.as_slice());
        }
        let prior_count = MIXTURE_OPTIONS.prior_count_per_dimension * dimension as f64;
        let (mut components, mut scatters) = (Vec::new(), Vec::new());
        for (count, mean, mut scatter) in moments {
            let shrinkage = prior_count / (prior_count + count);
            simd::update_elements(scatter.as_mut_slice(), pooled.as_slice(), |own, pooled| {
                own + shrinkage * (pooled - own)
            });
            simd::add_scaled(scatter.as_mut_slice(), 1.0, self.covariance_floor.as_slice());
            let whitening = Whitening::new(mean, &scatter, self.runtime)?;
            if whitening.weights.row_count() < dimension {
                return Err(Error::Numerical("the factorization of a cluster's covariance"));
            }
            // The whitening matrix is triangular.
            let log_determinant: f64 =
                (0..dimension).map(|axis| whitening.weights[(axis, axis)].ln()).sum();
            components
                .push(Component { log_factor: (count / total).ln() + log_determinant, whitening });
            scatters.push(scatter);
        }
        let degrees_of_freedom = MIXTURE_OPTIONS.degrees_of_freedom;
        Ok((ComponentSet { components, degrees_of_freedom }, scatters))
    }

    /// Returns the weighted count, the mean and the scatter matrix of one component.
    fn compute_moments(
        &self,
        responsibilities: &[f64],
        tail_weights: &[f64],
    ) -> (f64, Vec<f64>, Matrix) {
        let count = simd::dot(responsibilities, self.weights).max(MIN_RESPONSIBILITY);
        let members = Vec::from_iter(
            (0..self.weights.len()).filter(|&point| responsibilities[point] > MIN_RESPONSIBILITY),
        );
        let dimension = self.points.row_count();
        if members.is_empty() {
            return (count, vec![0.0; dimension], Matrix::zeros(dimension, dimension));
        }
        let mut weights = Vec::from_iter(
            (members.iter()).map(|&i| self.weights[i] * responsibilities[i] * tail_weights[i]),
        );
        let total = simd::sum(&weights);
        let mut block = self.points.select_columns(&members);
        let mean = Vec::from_iter(block.iter_rows().map(|row| simd::dot(row, &weights) / total));
        simd::map_in_place(&mut weights, |weight| (weight / total).sqrt());
        for (row, mean) in block.iter_rows_mut().zip(&mean) {
            simd::update_elements(row, &weights, |value, root| (value - mean) * root);
        }
        (count, mean, linalg::matrix_product(block.view(), block.view().transpose()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::sample_normal_points;

    #[test]
    fn em_recovers_the_means_and_proportions_from_a_poor_start() {
        let mut points = sample_normal_points(2, 4000);
        points.row_mut(0)[..1000].iter_mut().for_each(|value| *value += 6.0);
        let problem = EmProblem {
            points: &points,
            weights: &[1.0; 4000],
            covariance_floor: &Matrix::identity(2).map(|value| 1e-6 * value),
            runtime: &Runtime::serial(),
        };
        let start = Vec::from_iter(points.row(0).iter().map(|&value| usize::from(value > 1.0)));
        let fit = problem.fit_from_labels(&start, 2, 100).unwrap();
        for (component, expected) in fit.components.components.iter().zip([0.0, 6.0]) {
            assert!((component.whitening.center[0] - expected).abs() < 0.1);
        }
        assert!(fit.labels.iter().sum::<usize>().abs_diff(1000) < 15);
    }
}
