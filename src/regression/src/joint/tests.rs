//! The loss, gradient, curvature and Newton step, against naive code and finite differences.

use pp_numeric::{Matrix, Runtime, linalg, random, simd};
use pp_smooth::Spline;

use super::descent::{Objective, Point, apply_step};
use super::newton::Curvature;
use super::prior::Prior;
use crate::engine::DirectionSpace;
use crate::loss::Loss;
use crate::model::{Model, Term};
use crate::sample::{Sample, combine_rows};
use crate::subsampling::SumSource;
use crate::sums::{LossSums, SumRequest};
use crate::whitening::Whitening;

const COLUMN_COUNT: usize = 3;
const SPLINE_SIZE: usize = 8;
const TERM_COUNT: usize = 2;
const TERM_LEN: usize = COLUMN_COUNT + SPLINE_SIZE;
const NOISE_SCALE: f64 = 0.3;
const LOSS_CASES: [(Loss, usize); 4] =
    [(Loss::Squared, 1), (Loss::Squared, 2), (Loss::Logistic, 1), (Loss::Logistic, 3)];

/// Random weighted rows and a random model. Some rows fall on the linear tails of the splines.
struct Problem {
    sample: Sample,
    model: Model,
    loss: Loss,
    whitening: Whitening,
    priors: Vec<Prior>,
}

impl Problem {
    fn new(loss: Loss, output_count: usize, row_count: usize) -> Self {
        let stream = &mut random::create_stream(1, 0);
        let x = random::sample_normal_matrix(stream, COLUMN_COUNT, row_count);
        let y = match loss {
            Loss::Squared => random::sample_normal_matrix(stream, output_count, row_count),
            _ => Matrix::from_fn(output_count, row_count, |k, row| f64::from(row % 3 == k)),
        };
        let weights = (0..row_count).map(|row| 0.5 + (row % 4) as f64 / 4.0).collect();
        let mut sample = Sample { x, y, weights, group_starts: Vec::new() };
        let whitening = Whitening::whiten_sample(&mut sample, loss, &Runtime::serial()).unwrap();
        let mut sample_unit_vector = |len| {
            let mut vector = random::sample_normal_matrix(stream, 1, len).into_vec();
            linalg::normalize(&mut vector);
            vector
        };
        let create_term = |_| Term {
            direction: sample_unit_vector(COLUMN_COUNT),
            ridge: Spline { low: -1.5, high: 2.0, coefficients: sample_unit_vector(SPLINE_SIZE) },
            loadings: if output_count == 1 { vec![1.0] } else { sample_unit_vector(output_count) },
        };
        let model = Model {
            intercept: vec![0.2; output_count],
            terms: (0..TERM_COUNT).map(create_term).collect(),
        };
        let prior = Prior {
            column_precisions: vec![1.0, 20.0, 5.0],
            difference_precisions: [2.0, 3.0, 0.5],
        };
        Self { sample, model, loss, whitening, priors: vec![prior; TERM_COUNT] }
    }

    fn compute_sums(
        &self,
        model: &Model,
        group_size: Option<usize>,
        curvature_sample_weight: f64,
    ) -> LossSums {
        let request = SumRequest { loss: self.loss, group_size, curvature_sample_weight };
        self.sample.all_rows().compute_sums(model, request, &Runtime::serial()).unwrap()
    }

    fn evaluate_objective(&self, model: Model, fixed_directions: Option<&Matrix>) -> Point {
        let sums = self.compute_sums(&model, None, 0.0);
        let objective = Objective {
            rows: &self.sample.all_rows(),
            loss: self.loss,
            priors: &self.priors,
            space: DirectionSpace { whitening: &self.whitening, fixed_directions },
            noise_scale: NOISE_SCALE,
        };
        objective.create_point(model, sums)
    }

    /// The outputs of `model`, term by term, `outputs x rows`.
    fn compute_naive_outputs(&self, model: &Model) -> Matrix {
        let mut outputs = Matrix::from_fn(model.output_count(), self.sample.row_count(), |k, _| {
            model.intercept[k]
        });
        for term in &model.terms {
            let mut values = combine_rows(&self.sample.x, &term.direction);
            term.ridge.evaluate(&mut values);
            for (output, &loading) in outputs.iter_rows_mut().zip(&term.loadings) {
                simd::add_scaled(output, loading, &values);
            }
        }
        outputs
    }
}

#[test]
fn total_loss_matches_its_definition() {
    for (loss, output_count) in LOSS_CASES {
        let problem = Problem::new(loss, output_count, 2500);
        let (outputs, y) = (problem.compute_naive_outputs(&problem.model), &problem.sample.y);
        let compute_row_loss = |row: usize| {
            let pairs = (0..output_count).map(|k| (outputs[(k, row)], y[(k, row)]));
            if loss == Loss::Squared {
                return pairs.map(|(output, y)| (output - y).powi(2) / 2.0).sum::<f64>();
            }
            let normalizer =
                f64::from(output_count == 1) + pairs.clone().map(|pair| pair.0.exp()).sum::<f64>();
            normalizer.ln() - pairs.map(|(output, y)| output * y).sum::<f64>()
        };
        let expected: f64 = (problem.sample.weights.iter().enumerate())
            .map(|(row, weight)| weight * compute_row_loss(row))
            .sum();
        let actual = problem.compute_sums(&problem.model, None, 0.0).loss;
        assert!((actual / expected - 1.0).abs() < 1e-9, "{loss:?}: {actual} != {expected}");
    }
}

#[test]
fn penalized_gradient_matches_finite_differences() {
    for (loss, output_count) in LOSS_CASES {
        let problem = Problem::new(loss, output_count, 700);
        let gradient = problem.evaluate_objective(problem.model.clone(), None).gradient;
        assert_eq!(gradient.len(), TERM_COUNT * (TERM_LEN + output_count) + output_count);
        for (index, actual) in gradient.iter().enumerate() {
            let axis: Vec<f64> = (0..gradient.len()).map(|i| f64::from(i == index)).collect();
            let [after, before] = [1e-5, -1e-5].map(|step_length| {
                problem
                    .evaluate_objective(apply_step(&problem.model, step_length, &axis), None)
                    .value
            });
            let expected = (after - before) / 2e-5;
            assert!((actual - expected).abs() < 1e-4, "{loss:?} [{index}]: {actual} != {expected}");
        }
    }
}

#[test]
fn gram_matrix_matches_a_finite_difference_jacobian() {
    for loss in [Loss::Squared, Loss::Logistic] {
        let problem = Problem::new(loss, 1, 700);
        let outputs = problem.compute_naive_outputs(&problem.model).into_vec();
        let differentiate_outputs = |index: usize| {
            let mut model = problem.model.clone();
            let mut parameters = (model.terms.iter_mut())
                .flat_map(|term| term.direction.iter_mut().chain(&mut term.ridge.coefficients))
                .chain(&mut model.intercept);
            *parameters.nth(index).unwrap() += 1e-7;
            let mut derivatives = problem.compute_naive_outputs(&model).into_vec();
            simd::update_elements(&mut derivatives, &outputs, |new, old| (new - old) / 1e-7);
            derivatives
        };
        let jacobian: Vec<_> = (0..=TERM_COUNT * TERM_LEN).map(differentiate_outputs).collect();
        let compute_curvature = |output: f64| match loss {
            Loss::Squared => 1.0,
            _ => 0.25 / (output / 2.0).cosh().powi(2),
        };
        let gram = &problem.compute_sums(&problem.model, Some(TERM_COUNT), f64::INFINITY).grams[0];
        for (i, j) in (0..jacobian.len()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let expected: f64 = (problem.sample.weights.iter().enumerate())
                .map(|(row, weight)| {
                    weight * compute_curvature(outputs[row]) * jacobian[i][row] * jacobian[j][row]
                })
                .sum();
            assert!((gram[(i, j)] - expected).abs() < 2e-3, "{loss:?} ({i}, {j}): {expected}");
        }
    }
}

#[test]
fn subsampling_keeps_the_gradient_and_approximates_the_curvature() {
    let problem = Problem::new(Loss::Squared, 1, 20_000);
    let [exact, subsampled] = [f64::INFINITY, 5000.0]
        .map(|weight| problem.compute_sums(&problem.model, Some(TERM_COUNT), weight));
    assert_eq!(exact.direction_gradient.as_slice(), subsampled.direction_gradient.as_slice());
    let (expected, actual) = (exact.grams[0].as_slice(), subsampled.grams[0].as_slice());
    let [squared_error, squared_norm] =
        simd::sum_pair_terms(actual, expected, |a, b| [(a - b) * (a - b), b * b]);
    let relative_error = (squared_error / squared_norm).sqrt();
    // About 5,000 rows are sampled, so the standard error is about 1.4%.
    assert!(1e-4 < relative_error && relative_error < 0.05, "{relative_error}");
}

#[test]
fn one_newton_step_solves_a_quadratic_problem() {
    // With fixed directions and a squared loss, the objective is quadratic in the other parameters.
    let (problem, runtime) = (Problem::new(Loss::Squared, 1, 700), Runtime::serial());
    let directions = problem.model.stack_directions(COLUMN_COUNT);
    let mut sums = problem.compute_sums(&problem.model, Some(TERM_COUNT), f64::INFINITY);
    let curvature = Curvature::new(&problem.model, &mut sums, TERM_COUNT, false);
    let newton = curvature
        .factorize(&problem.priors, &problem.whitening, NOISE_SCALE, 0.0, &runtime)
        .unwrap();
    let start = problem.evaluate_objective(problem.model.clone(), Some(&directions));
    let end_model = apply_step(&problem.model, -1.0, &newton.solve(&start.gradient));
    let end = problem.evaluate_objective(end_model, Some(&directions));
    let [start_norm, end_norm] =
        [&start, &end].map(|point| simd::dot(&point.gradient, &point.gradient).sqrt());
    assert!(end_norm < 1e-4 * start_norm, "{end_norm} against {start_norm}");
}
