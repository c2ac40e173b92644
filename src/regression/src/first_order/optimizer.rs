//! Minibatch steps: Adam with smoothed curve gradients, shrinkage, and averaging of the iterates.

use pp_numeric::faer::Accum;
use pp_numeric::linalg::multiply_into_f32;
use pp_numeric::random::{self, SliceRandom};
use pp_numeric::{Matrix, Result, Runtime, simd};

use super::curves::KNOT_COUNT;
use super::network::{Batch, Network};
use super::problem::Problem;
use super::tuning::TUNING;

/// The weight of the latest squared gradient in its moving average.
const VARIANCE_RATE: f32 = 0.02;
/// Added to moving averages, which would otherwise decay to slow subnormal numbers or to zero.
const TINY: f32 = 1e-20;

/// The Matérn kernel of this `length` in knots, plus `roughness` times a short exponential one. A
/// gradient that is multiplied by it fits the broad shape of a curve first, and its details later.
pub fn create_smoothing_kernel(length: f32, roughness: f32) -> Matrix<f32> {
    Matrix::from_fn(KNOT_COUNT, KNOT_COUNT, |i, j| {
        let distance = i.abs_diff(j) as f32;
        (1.0 + distance / length) * (-distance / length).exp() + roughness * (-distance).exp()
    })
}

/// The step of one array of parameters.
#[derive(Clone, Copy)]
struct StepRule {
    rate: f32,
    /// The fraction of the array's mean squared gradient in each parameter's. With 0, as in Adam,
    /// a parameter that only fits noise moves as fast as any other.
    pooling: f32,
    /// The soft threshold, as a fraction of `rate`.
    lasso: f32,
}

#[inline(always)]
fn sum_values(values: &[f32], transform: impl Fn(f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for chunk in chunks {
        lanes = std::array::from_fn(|lane| lanes[lane] + transform(chunk[lane]));
    }
    lanes.iter().sum::<f32>() + rest.iter().map(|&value| transform(value)).sum::<f32>()
}

/// A network in training.
#[derive(Clone)]
pub struct Trainer {
    network: Network,
    /// The average of the iterates, with more weight on the later ones. It is the fitted model.
    pub average: Network,
    momenta: Network,
    /// The moving averages of the squared gradients. A curve has one, in its first entry.
    variances: Network,
    step_count: usize,
    seed: u64,
}

impl Trainer {
    pub fn new(network: Network, seed: u64) -> Self {
        let zeros = network.create_zeros();
        Self {
            average: network.clone(),
            network,
            momenta: zeros.clone(),
            variances: zeros,
            step_count: 0,
            seed,
        }
    }

    /// Takes steps over `row_count` rows drawn from `indices`, without replacement within an epoch.
    /// The rates fall linearly by the fraction `rate_decay`. `correction` is added to each gradient.
    pub fn run_steps(
        &mut self,
        problem: &Problem,
        indices: &mut [u32],
        row_count: usize,
        rate_decay: f32,
        correction: Option<&Network>,
        runtime: &Runtime,
    ) -> Result<()> {
        let batch_len = problem.batch_len.min(indices.len());
        let (mut batch, mut gradient) =
            (Batch::new(&self.network, batch_len), self.network.create_zeros());
        let (step_count, steps_per_epoch) =
            (row_count.div_ceil(batch_len), indices.len() / batch_len);
        let factor = 1.0 / (problem.mean_weight * batch_len as f64);
        for step in 0..step_count {
            runtime.check_cancellation()?;
            if step % steps_per_epoch == 0 {
                indices.shuffle(&mut random::create_stream(self.seed, 1 + self.step_count as u64));
            }
            let batch_indices = &indices[step % steps_per_epoch * batch_len..][..batch_len];
            batch.run_forward_pass(&self.network, &problem.rows, batch_indices, problem.loss);
            batch.run_backward_pass(&self.network, problem.loss, factor, &mut gradient);
            if let Some(correction) = correction {
                gradient
                    .update_parameters(correction, |gradient, correction| gradient + correction);
            }
            let rate_factor = 1.0 - rate_decay * step as f32 / step_count as f32;
            simd::run_vectorized(
                #[inline(always)]
                || self.apply_gradient(problem, &mut gradient, rate_factor),
            );
        }
        Ok(())
    }

    #[inline(always)]
    fn apply_gradient(&mut self, problem: &Problem, gradient: &mut Network, rate_factor: f32) {
        let tuning = &TUNING;
        self.step_count += 1;
        let Self { network, momenta, variances, .. } = self;
        let variance_rate = VARIANCE_RATE.max(1.0 / self.step_count as f32);
        let momentum = tuning.momentum;
        let update_array = |rule: StepRule,
                            values: &mut Matrix<f32>,
                            gradient: &Matrix<f32>,
                            momenta: &mut Matrix<f32>,
                            variances: &mut Matrix<f32>| {
            let (variances, momenta) = (variances.as_mut_slice(), momenta.as_mut_slice());
            simd::update_elements(variances, gradient.as_slice(), move |v, g| {
                v + variance_rate * (g * g + TINY - v)
            });
            let floor = rule.pooling * sum_values(variances, |v| v) / variances.len() as f32;
            let (rate, threshold) = (rule.rate * rate_factor, rule.rate * rate_factor * rule.lasso);
            simd::run_vectorized(
                #[inline(always)]
                move || {
                    let moments = momenta.iter_mut().zip(&*variances);
                    for ((value, gradient), (mean, variance)) in
                        values.as_mut_slice().iter_mut().zip(gradient.as_slice()).zip(moments)
                    {
                        *mean = momentum * *mean + (1.0 - momentum) * gradient + TINY;
                        let moved = *value
                            - rate * *mean / ((1.0 - rule.pooling) * variance + floor).sqrt();
                        let size = moved.abs() - threshold;
                        *value = if size > 0.0 { size } else { 0.0 }.copysign(moved);
                    }
                },
            );
        };
        let column_count = network.linear.column_count() - 1;
        for (gradient, slopes) in gradient.linear.iter_rows_mut().zip(network.linear.iter_rows()) {
            for (gradient, slope) in gradient[..column_count].iter_mut().zip(slopes) {
                *gradient =
                    problem.linear_penalty.map_or(0.0, |penalty| *gradient + penalty * slope);
            }
        }
        let rule =
            StepRule { rate: tuning.linear_rate * problem.output_scale, pooling: 0.1, lasso: 0.0 };
        update_array(
            rule,
            &mut network.linear,
            &gradient.linear,
            &mut momenta.linear,
            &mut variances.linear,
        );
        if problem.fixed_directions.is_none() {
            let rule = StepRule {
                rate: tuning.direction_rate,
                pooling: 0.02,
                lasso: problem.direction_lasso,
            };
            update_array(
                rule,
                &mut network.directions,
                &gradient.directions,
                &mut momenta.directions,
                &mut variances.directions,
            );
        }
        for (index, set) in network.term_sets.iter_mut().enumerate() {
            let (gradient, momenta, variances) = (
                &gradient.term_sets[index],
                &mut momenta.term_sets[index],
                &mut variances.term_sets[index],
            );
            if set.loadings.column_count() > 1 {
                let rule = StepRule { rate: tuning.loading_rate, pooling: 0.3, lasso: 0.0 };
                update_array(
                    rule,
                    &mut set.loadings,
                    &gradient.loadings,
                    &mut momenta.loadings,
                    &mut variances.loadings,
                );
            }
            let term_count = set.curves.row_count();
            let mut smoothed = Matrix::zeros(term_count, KNOT_COUNT);
            multiply_into_f32(
                smoothed.view_mut(),
                Accum::Replace,
                gradient.curves.view(),
                problem.kernels[index].view(),
            );
            simd::update_elements(
                momenta.curves.as_mut_slice(),
                smoothed.as_slice(),
                move |mean, g| momentum * mean + (1.0 - momentum) * g + TINY,
            );
            let mut mean_variance = 0.0;
            for (variance, smoothed) in variances.curves.iter_rows_mut().zip(smoothed.iter_rows()) {
                let square = sum_values(smoothed, |g| g * g) / KNOT_COUNT as f32 + TINY;
                variance[0] += variance_rate * (square - variance[0]);
                mean_variance += variance[0] / term_count as f32;
            }
            let rate = rate_factor * tuning.curves[index].rate;
            let pooling = tuning.curves[index].pooling;
            let (curves, means) = (
                set.curves.as_mut_slice().as_chunks_mut::<KNOT_COUNT>().0,
                momenta.curves.as_slice().as_chunks::<KNOT_COUNT>().0,
            );
            for ((curve, means), variance) in
                curves.iter_mut().zip(means).zip(variances.curves.iter_rows())
            {
                let step = rate * problem.output_scale
                    / (variance[0] + pooling * (mean_variance - variance[0])).sqrt();
                let center = sum_values(curve, |value| value) / KNOT_COUNT as f32;
                let shrinkage = rate * tuning.curve_decay;
                *curve = std::array::from_fn(|knot| {
                    curve[knot] - shrinkage * (curve[knot] - center) - step * means[knot]
                });
            }
        }
        problem.enforce_monotonicity(network);
        let rate = (tuning.averaging_exponent + 1.0)
            / (self.step_count as f32 + tuning.averaging_exponent);
        self.average
            .update_parameters(network, move |mean, value| mean + rate * (value - mean) + TINY);
    }
}
