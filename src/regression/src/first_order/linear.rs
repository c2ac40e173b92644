//! The start of every fit: a generalized linear model with a ridge penalty.
//!
//! The penalty maximizes the marginal likelihood of the loss's quadratic approximation (MacKay), so
//! no single held-out row decides it. Conjugate gradient steps are preconditioned by the columns'
//! covariance, and cost rows x columns x outputs.

use pp_numeric::faer::{Accum, MatRef};
use pp_numeric::linalg::{self, multiply_into_f32};
use pp_numeric::{Matrix, Result, Runtime, simd};

use super::rows::Rows;
use super::tuning::TUNING;
use crate::loss::Loss;
use crate::sample::Sample;

/// The limit on the rows. Minibatch steps continue on all of them.
const MAX_ROWS: usize = 50_000;
/// Above this many columns the covariance is taken as diagonal, since decomposing it is cubic.
const MAX_DECOMPOSED_COLUMNS: usize = 500;
/// The number of times that the penalty is chosen, and the limit on the steps after each.
const ROUND_COUNT: usize = 3;
const MAX_STEPS: usize = 5;
/// The gain in log likelihood for each output below which steps stop.
const TOLERANCE: f64 = 0.05;

/// A linear model, with its predictions on the rows of its problem.
#[derive(Clone)]
pub struct LinearFit {
    /// `outputs x inputs`. The last input is the constant.
    pub coefficients: Matrix,
    /// The factor on half the squared slopes. It is infinite if no slope is significant.
    pub penalty: f64,
    /// The loss that equals one unit of log likelihood.
    pub dispersion: f64,
    /// `outputs x rows`, as are the next two.
    outputs: Matrix,
    /// The weighted first and second derivatives of the loss.
    pub gradients: Matrix,
    curvatures: Matrix,
    loss: f64,
}

impl LinearFit {
    /// The precision of a slope along a column of unit variance, averaged over the outputs.
    pub fn compute_slope_precision(&self) -> f64 {
        simd::sum(self.curvatures.as_slice())
            / (self.dispersion * self.curvatures.row_count() as f64)
    }
}

/// The rows of a linear fit, and the eigendecomposition of their weighted scatter matrix.
pub struct LinearProblem<'a> {
    x: MatRef<'a, f32>,
    sample: &'a Sample,
    loss: Loss,
    weights: &'a [f64],
    /// For each column, the sign that its slope must have, or 0.
    signs: &'a [i8],
    eigenvalues: Vec<f64>,
    eigenvectors: Option<Matrix>,
}

impl<'a> LinearProblem<'a> {
    pub fn new(
        rows: &'a Rows,
        sample: &'a Sample,
        loss: Loss,
        signs: &'a [i8],
        runtime: &Runtime,
    ) -> Result<Self> {
        let (row_count, column_count) = (sample.row_count().min(MAX_ROWS), sample.column_count());
        let weights = &sample.weights[..row_count];
        let is_decomposed = (1..=MAX_DECOMPOSED_COLUMNS).contains(&column_count);
        let size = if is_decomposed { column_count } else { 0 };
        let (mut gram, mut eigenvalues) =
            (Matrix::<f32>::zeros(size, size), vec![0.0; column_count]);
        for start in (0..row_count).step_by(512) {
            runtime.check_cancellation()?;
            let mut block = Matrix::<f32>::zeros(512.min(row_count - start), column_count);
            for row in 0..block.row_count() {
                let root_weight = weights[start + row].sqrt() as f32;
                for (entry, x) in block.row_mut(row).iter_mut().zip(rows.x.row(start + row)) {
                    *entry = x * root_weight;
                }
                if !is_decomposed {
                    simd::update_elements(&mut eigenvalues, block.row(row), |total, x| {
                        total + f64::from(x * x)
                    });
                }
            }
            if is_decomposed {
                linalg::accumulate_lower_gram(
                    gram.view_mut(),
                    Accum::Add,
                    block.view().transpose(),
                );
            }
        }
        let mut eigenvectors = None;
        if is_decomposed {
            let scatter = Matrix::from_fn(size, size, |i, j| f64::from(gram[(i.max(j), i.min(j))]));
            let (values, vectors) = linalg::compute_symmetric_eigen(&scatter)?;
            (eigenvalues, eigenvectors) = (values, Some(vectors));
        }
        // Smaller eigenvalues are rounding errors of single precision.
        let floor = 1e-6 * simd::sum(weights);
        simd::map_in_place(&mut eigenvalues, |value| value.max(floor));
        Ok(Self {
            x: rows.x.view().subrows(0, row_count),
            sample,
            loss,
            weights,
            signs,
            eigenvalues,
            eigenvectors,
        })
    }

    /// Fits the penalty and the coefficients. Without `has_slopes`, fits only the intercept.
    pub fn fit_model(&self, has_slopes: bool, runtime: &Runtime) -> Result<LinearFit> {
        let intercept = self.loss.apply_link(&self.sample.compute_response_means());
        let coefficients = Matrix::from_fn(intercept.len(), self.x.ncols(), |k, j| {
            if j + 1 == self.x.ncols() { intercept[k] } else { 0.0 }
        });
        let outputs = self.compute_outputs(&coefficients);
        let mut constant =
            self.evaluate_model(coefficients, outputs, self.weights, f64::INFINITY, 1.0);
        constant.dispersion = self.estimate_dispersion(&constant, 1.0);
        let constant = self.minimize_loss(constant, self.weights, MAX_STEPS, runtime)?;
        if !has_slopes || self.eigenvalues.is_empty() {
            return Ok(constant);
        }
        // For a squared loss the approximation is exact, and one round suffices.
        let mut fit = constant.clone();
        for round in 0..if self.loss == Loss::Squared { 1 } else { ROUND_COUNT } {
            let (penalty, evidence, effective_df) = self.choose_penalty(&fit);
            if round == 0 && evidence < TUNING.min_gain {
                return Ok(constant);
            }
            fit.penalty = penalty;
            fit = self.minimize_loss(fit, self.weights, MAX_STEPS, runtime)?;
            fit.dispersion = self.estimate_dispersion(&fit, effective_df);
        }
        Ok(fit)
    }

    /// Refits `fit` without the rows of `held_out`, under the same penalty.
    pub fn refit_without_rows(
        &self,
        fit: &LinearFit,
        held_out: std::ops::Range<usize>,
        runtime: &Runtime,
    ) -> Result<Matrix> {
        let (mut weights, mut fit) = (self.weights.to_vec(), fit.clone());
        let held_out = held_out.start.min(weights.len())..held_out.end.min(weights.len());
        weights[held_out].fill(0.0);
        fit = self.evaluate_model(
            fit.coefficients,
            fit.outputs,
            &weights,
            fit.penalty,
            fit.dispersion,
        );
        Ok(self.minimize_loss(fit, &weights, 2, runtime)?.coefficients)
    }

    fn compute_outputs(&self, coefficients: &Matrix) -> Matrix {
        let mut outputs = Matrix::zeros(coefficients.row_count(), self.x.nrows());
        let coefficients = coefficients.map(|value| value as f32);
        multiply_into_f32(
            outputs.view_mut(),
            Accum::Replace,
            coefficients.view(),
            self.x.transpose(),
        );
        outputs.map(f64::from)
    }

    /// The gradient of the unpenalized loss with respect to the coefficients.
    fn compute_gradient(&self, fit: &LinearFit) -> Matrix {
        let mut gradient = Matrix::zeros(fit.outputs.row_count(), self.x.ncols());
        let gradients = fit.gradients.map(|value| value as f32);
        multiply_into_f32(gradient.view_mut(), Accum::Replace, gradients.view(), self.x);
        gradient.map(f64::from)
    }

    fn evaluate_model(
        &self,
        coefficients: Matrix,
        outputs: Matrix,
        weights: &[f64],
        penalty: f64,
        dispersion: f64,
    ) -> LinearFit {
        let get_response = |k| &self.sample.y.row(k)[..weights.len()];
        let mut gradients = outputs.clone();
        let loss =
            simd::dot(&self.loss.compute_means_and_losses(&mut gradients, get_response), weights);
        let mut curvatures = gradients.clone();
        for (k, (means, curvatures)) in
            gradients.iter_rows_mut().zip(curvatures.iter_rows_mut()).enumerate()
        {
            for (mean, weight) in curvatures.iter_mut().zip(weights) {
                *mean = weight * self.loss.compute_curvature(*mean);
            }
            self.loss.convert_means_to_gradients(means, get_response(k));
            simd::update_elements(means, weights, |gradient, weight| gradient * weight);
        }
        LinearFit { coefficients, penalty, dispersion, outputs, gradients, curvatures, loss }
    }

    /// The variance of the gradient over the curvature: the noise variance, for a squared loss.
    fn estimate_dispersion(&self, fit: &LinearFit, effective_df: f64) -> f64 {
        if self.loss == Loss::Logistic {
            return 1.0;
        }
        let (gradients, total_weight) = (fit.gradients.as_slice(), simd::sum(self.weights));
        // Duplicated rows have weights below 1, and count once.
        let weight_ratio = total_weight / simd::dot(self.weights, self.weights);
        let ratio =
            weight_ratio * simd::dot(gradients, gradients) / simd::sum(fit.curvatures.as_slice());
        (ratio / (1.0 - effective_df / total_weight).max(0.1)).max(1e-10)
    }

    /// The slopes of each row of `matrix` in the eigenbasis.
    fn rotate_slopes(&self, matrix: &Matrix) -> Matrix {
        let slopes = matrix.view().subcols(0, self.eigenvalues.len());
        match &self.eigenvectors {
            Some(vectors) => linalg::matrix_product(slopes, vectors.view().transpose()),
            None => Matrix::from_view(slopes),
        }
    }

    fn compute_mean_curvatures(&self, fit: &LinearFit) -> Vec<f64> {
        let total_weight = simd::sum(self.weights);
        fit.curvatures.iter_rows().map(|row| simd::sum(row) / total_weight + 1e-12).collect()
    }

    /// Returns the penalty λ that maximizes `Σ s² / (φ (a + λ)) - ln(1 + a / λ)`, for the scores s
    /// and curvatures a in the eigenbasis. Also returns half that maximum, which is the log Bayes
    /// factor against a constant, and the degrees of freedom of one output. For a squared loss, `fit`
    /// must be the constant, and the noise variance φ is integrated out.
    fn choose_penalty(&self, fit: &LinearFit) -> (f64, f64, f64) {
        let (slopes, gradient) = (
            self.rotate_slopes(&fit.coefficients),
            self.rotate_slopes(&self.compute_gradient(fit)),
        );
        let (mut curvatures, mut scores) = (Vec::new(), Vec::new());
        for (k, mean_curvature) in self.compute_mean_curvatures(fit).into_iter().enumerate() {
            for (j, eigenvalue) in self.eigenvalues.iter().enumerate() {
                curvatures.push(mean_curvature * eigenvalue);
                scores.push(mean_curvature * eigenvalue * slopes[(k, j)] - gradient[(k, j)]);
            }
        }
        let max_penalty = 10.0 * simd::min_max(&curvatures).1;
        let residual_df = (simd::sum(self.weights) - 1.0).max(0.0) * slopes.row_count() as f64;
        let score_penalty = |step: i32| {
            let penalty = max_penalty * 0.7f64.powi(step);
            let [explained, log_determinant, df] =
                simd::sum_pair_terms(&curvatures, &scores, |a, s| {
                    [s * s / (a + penalty), simd::ln(1.0 + a / penalty), a / (a + penalty)]
                });
            let gain = match self.loss {
                Loss::Squared => {
                    -residual_df * (1.0 - explained / (2.0 * fit.loss + 1e-300)).max(1e-6).ln()
                }
                _ => explained / fit.dispersion,
            };
            (penalty, (gain - log_determinant) / 2.0, 1.0 + df / slopes.row_count() as f64)
        };
        (0..60)
            .map(score_penalty)
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .expect("the grid is not empty")
    }

    fn precondition_gradient(&self, gradient: &Matrix, fit: &LinearFit) -> Matrix {
        let (mut slopes, curvatures) =
            (self.rotate_slopes(gradient), self.compute_mean_curvatures(fit));
        for (k, curvature) in curvatures.iter().enumerate() {
            simd::update_elements(slopes.row_mut(k), &self.eigenvalues, |slope, eigenvalue| {
                slope / (curvature * eigenvalue + fit.penalty)
            });
        }
        if let Some(vectors) = &self.eigenvectors {
            slopes = linalg::matrix_product(slopes.view(), vectors.view());
        }
        let total_weight = simd::sum(self.weights);
        Matrix::from_fn(gradient.row_count(), gradient.column_count(), |k, j| {
            slopes
                .row(k)
                .get(j)
                .copied()
                .unwrap_or(gradient[(k, j)] / (curvatures[k] * total_weight))
        })
    }

    /// Takes projected Polak-Ribière steps, each a Newton step along its line with backtracking.
    fn minimize_loss(
        &self,
        mut fit: LinearFit,
        weights: &[f64],
        max_steps: usize,
        runtime: &Runtime,
    ) -> Result<LinearFit> {
        let (column_count, output_count) = (self.eigenvalues.len(), fit.outputs.row_count());
        let penalty = if fit.penalty.is_finite() { fit.penalty } else { 0.0 };
        let compute_penalty = |matrix: &Matrix| {
            let squares =
                matrix.iter_rows().map(|row| simd::dot(&row[..column_count], &row[..column_count]));
            penalty * squares.sum::<f64>() / 2.0
        };
        let mut previous: Option<(Matrix, Matrix, f64)> = None;
        for _ in 0..max_steps {
            runtime.check_cancellation()?;
            let mut gradient = self.compute_gradient(&fit);
            for (gradient, coefficients) in
                gradient.iter_rows_mut().zip(fit.coefficients.iter_rows())
            {
                simd::add_scaled(
                    &mut gradient[..column_count],
                    penalty,
                    &coefficients[..column_count],
                );
            }
            let is_at_bound = |j: &usize| {
                fit.coefficients[(0, *j)] == 0.0
                    && gradient[(0, *j)] * f64::from(self.signs[*j]) > 0.0
            };
            let bound_columns: Vec<usize> = (0..column_count).filter(is_at_bound).collect();
            bound_columns.iter().for_each(|&j| gradient[(0, j)] = 0.0);
            let mut step = self.precondition_gradient(&gradient, &fit);
            let norm = simd::dot(step.as_slice(), gradient.as_slice());
            if norm < 2.0 * TOLERANCE * fit.dispersion * output_count as f64 {
                break;
            }
            if let Some((last_step, last_gradient, last_norm)) = &previous {
                let factor =
                    (norm - simd::dot(step.as_slice(), last_gradient.as_slice())) / last_norm;
                simd::add_scaled(step.as_mut_slice(), factor.max(0.0), last_step.as_slice());
            }
            bound_columns.iter().for_each(|&j| step[(0, j)] = 0.0);
            let change = self.compute_outputs(&step);
            let [curvature] =
                simd::sum_pair_terms(change.as_slice(), fit.curvatures.as_slice(), |d, h| {
                    [d * d * h]
                });
            let length = simd::dot(step.as_slice(), gradient.as_slice())
                / (curvature + 2.0 * compute_penalty(&step) + 1e-300);
            let try_step = |halving_count: i32| {
                let (mut coefficients, mut outputs) =
                    (fit.coefficients.clone(), fit.outputs.clone());
                let length = length * 0.5f64.powi(halving_count);
                simd::add_scaled(coefficients.as_mut_slice(), -length, step.as_slice());
                simd::add_scaled(outputs.as_mut_slice(), -length, change.as_slice());
                if self.signs.iter().any(|&sign| sign != 0) {
                    for (slope, &sign) in coefficients.row_mut(0).iter_mut().zip(self.signs) {
                        *slope = if *slope * f64::from(sign) < 0.0 { 0.0 } else { *slope };
                    }
                    outputs = self.compute_outputs(&coefficients);
                }
                let trial = self.evaluate_model(
                    coefficients,
                    outputs,
                    weights,
                    fit.penalty,
                    fit.dispersion,
                );
                let gain = fit.loss - trial.loss + compute_penalty(&fit.coefficients)
                    - compute_penalty(&trial.coefficients);
                (gain > 0.0).then_some(trial)
            };
            let Some(next) = (0..8).find_map(try_step) else { break };
            (fit, previous) = (next, Some((step, gradient, norm)));
        }
        Ok(fit)
    }
}
