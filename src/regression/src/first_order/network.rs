//! The parameters of the first-order engine, and their gradient on a minibatch.
//!
//! `output = linear · x + Σ loadings * curve(direction · x) + Σ loadings * curve(axis position)`.
//! A pass costs rows x terms x columns.

use pp_numeric::faer::Accum;
use pp_numeric::linalg::multiply_into_f32;
use pp_numeric::{Matrix, Result, Runtime, simd};
use serde::{Deserialize, Serialize};

use super::curves::{CurveBatch, KNOT_COUNT, LAST_KNOT};
use super::rows::Rows;
use super::tuning::TUNING;
use crate::loss::Loss;

/// The rows of a batch that is only evaluated.
const EVALUATION_BATCH_LEN: usize = 128;

/// Curves and their loadings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TermSet {
    /// `terms x knots`.
    pub curves: Matrix<f32>,
    /// `terms x outputs`. With one output they stay 1.
    pub loadings: Matrix<f32>,
}

/// The parameters, or an array of the same shape such as their gradient. The inputs are the scaled
/// columns and a one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network {
    /// `outputs x inputs`.
    pub linear: Matrix<f32>,
    /// `inputs x free terms`.
    pub directions: Matrix<f32>,
    /// The terms whose directions are trained, then those on the axes.
    pub term_sets: [TermSet; 2],
}

impl Network {
    pub fn zeros(input_count: usize, output_count: usize, term_counts: [usize; 2]) -> Self {
        Self {
            linear: Matrix::zeros(output_count, input_count),
            directions: Matrix::zeros(input_count, term_counts[0]),
            term_sets: term_counts.map(|count| TermSet {
                curves: Matrix::zeros(count, KNOT_COUNT),
                loadings: Matrix::zeros(count, output_count),
            }),
        }
    }

    pub fn create_zeros(&self) -> Self {
        Self::zeros(self.linear.column_count(), self.linear.row_count(), self.count_terms())
    }

    pub fn count_terms(&self) -> [usize; 2] {
        self.term_sets.each_ref().map(|set| set.curves.row_count())
    }

    /// Replaces each parameter by `update(parameter, that of other)`.
    #[inline]
    pub fn update_parameters(&mut self, other: &Self, update: impl Fn(f32, f32) -> f32 + Copy) {
        let update_matrix = |target: &mut Matrix<f32>, source: &Matrix<f32>| {
            simd::update_elements(target.as_mut_slice(), source.as_slice(), update);
        };
        update_matrix(&mut self.linear, &other.linear);
        update_matrix(&mut self.directions, &other.directions);
        for (set, other) in self.term_sets.iter_mut().zip(&other.term_sets) {
            update_matrix(&mut set.curves, &other.curves);
            update_matrix(&mut set.loadings, &other.loadings);
        }
    }

    /// The weighted loss of each of the rows at `indices`.
    pub fn compute_losses(
        &self,
        rows: &Rows,
        indices: &[u32],
        loss: Loss,
        runtime: &Runtime,
    ) -> Result<Vec<f64>> {
        let mut batch = Batch::new(self, EVALUATION_BATCH_LEN.min(indices.len()));
        let mut losses = Vec::with_capacity(indices.len());
        for indices in indices.chunks(EVALUATION_BATCH_LEN) {
            runtime.check_cancellation()?;
            losses.extend_from_slice(
                &batch.run_forward_pass(self, rows, indices, loss)[..indices.len()],
            );
        }
        Ok(losses)
    }

    /// The total loss of `rows`, and its gradient.
    pub fn sum_gradient(&self, rows: &Rows, loss: Loss, runtime: &Runtime) -> Result<(f64, Self)> {
        let indices: Vec<u32> = (0..rows.weights.len() as u32).collect();
        let mut batch = Batch::new(self, EVALUATION_BATCH_LEN);
        let (mut total_loss, mut total, mut gradient) =
            (0.0, self.create_zeros(), self.create_zeros());
        for indices in indices.chunks(EVALUATION_BATCH_LEN) {
            runtime.check_cancellation()?;
            total_loss += simd::sum(&batch.run_forward_pass(self, rows, indices, loss));
            batch.run_backward_pass(self, loss, 1.0, &mut gradient);
            total.update_parameters(&gradient, |total, addend| total + addend);
        }
        Ok((total_loss, total))
    }
}

/// The scratch space of a pass over a fixed number of rows.
pub struct Batch {
    /// `rows x inputs`.
    x: Matrix<f32>,
    weights: Vec<f64>,
    curves: [CurveBatch; 2],
    /// `outputs x rows`, as are the next two. The backward pass replaces them by their gradient.
    outputs: Matrix<f32>,
    means: Matrix,
    y: Matrix,
}

impl Batch {
    pub fn new(network: &Network, row_count: usize) -> Self {
        let output_count = network.linear.row_count();
        Self {
            x: Matrix::zeros(row_count, network.linear.column_count()),
            weights: vec![0.0; row_count],
            curves: network.count_terms().map(|count| CurveBatch::new(row_count, count)),
            outputs: Matrix::zeros(output_count, row_count),
            means: Matrix::zeros(output_count, row_count),
            y: Matrix::zeros(output_count, row_count),
        }
    }

    /// Returns the weighted losses of the rows at `indices`, padded with zeros to the batch length.
    pub fn run_forward_pass(
        &mut self,
        network: &Network,
        rows: &Rows,
        indices: &[u32],
        loss: Loss,
    ) -> Vec<f64> {
        for (slot, &index) in indices.iter().enumerate() {
            let index = index as usize;
            self.x.row_mut(slot).copy_from_slice(rows.x.row(index));
            self.curves[1].positions.row_mut(slot).copy_from_slice(rows.positions.row(index));
            self.weights[slot] = rows.weights[index];
            for (output, &y) in rows.y.row(index).iter().enumerate() {
                self.y[(output, slot)] = y.into();
            }
        }
        self.weights[indices.len()..].fill(0.0);
        let [free, axes] = &mut self.curves;
        multiply_into_f32(
            free.positions.view_mut(),
            Accum::Replace,
            self.x.view(),
            network.directions.view(),
        );
        let scale = LAST_KNOT / 2.0 / TUNING.projection_limit;
        free.run_forward_pass(&network.term_sets[0].curves, scale, LAST_KNOT / 2.0);
        axes.run_forward_pass(&network.term_sets[1].curves, 1.0, 0.0);
        multiply_into_f32(
            self.outputs.view_mut(),
            Accum::Replace,
            network.linear.view(),
            self.x.view().transpose(),
        );
        for (batch, set) in self.curves.iter().zip(&network.term_sets) {
            let (loadings, values) =
                (set.loadings.view().transpose(), batch.values.view().transpose());
            multiply_into_f32(self.outputs.view_mut(), Accum::Add, loadings, values);
        }
        simd::update_elements(self.means.as_mut_slice(), self.outputs.as_slice(), |_, output| {
            output.into()
        });
        let mut losses =
            loss.compute_means_and_losses(&mut self.means, |output| self.y.row(output));
        simd::update_elements(&mut losses, &self.weights, |loss, weight| loss * weight);
        losses
    }

    /// Writes `factor` times the gradient of the last forward pass's total loss.
    pub fn run_backward_pass(
        &mut self,
        network: &Network,
        loss: Loss,
        factor: f64,
        gradient: &mut Network,
    ) {
        loss.convert_means_to_gradients(self.means.as_mut_slice(), self.y.as_slice());
        for (outputs, gradients) in self.outputs.iter_rows_mut().zip(self.means.iter_rows()) {
            for ((output, gradient), weight) in outputs.iter_mut().zip(gradients).zip(&self.weights)
            {
                *output = (gradient * weight * factor) as f32;
            }
        }
        let output_gradients = self.outputs.view();
        multiply_into_f32(
            gradient.linear.view_mut(),
            Accum::Replace,
            output_gradients,
            self.x.view(),
        );
        for ((batch, set), set_gradient) in
            self.curves.iter_mut().zip(&network.term_sets).zip(&mut gradient.term_sets)
        {
            if set.curves.row_count() == 0 {
                continue;
            }
            if self.outputs.row_count() == 1 {
                for (row, &value) in batch.value_gradients.iter_rows_mut().zip(self.outputs.row(0))
                {
                    row.fill(value);
                }
            } else {
                let (transposed, loadings) =
                    (output_gradients.transpose(), set.loadings.view().transpose());
                multiply_into_f32(
                    batch.value_gradients.view_mut(),
                    Accum::Replace,
                    transposed,
                    loadings,
                );
                multiply_into_f32(
                    set_gradient.loadings.view_mut(),
                    Accum::Replace,
                    batch.values.view().transpose(),
                    transposed,
                );
            }
            batch.run_backward_pass(&mut set_gradient.curves);
        }
        let free = &mut self.curves[0];
        simd::update_elements(
            free.slopes.as_mut_slice(),
            free.value_gradients.as_slice(),
            |slope, gradient| slope * gradient,
        );
        multiply_into_f32(
            gradient.directions.view_mut(),
            Accum::Replace,
            self.x.view().transpose(),
            free.slopes.view(),
        );
    }
}

#[cfg(test)]
mod tests {
    use pp_numeric::random;

    use super::*;

    #[test]
    fn gradient_matches_finite_differences() {
        let cases = [(Loss::Squared, 2), (Loss::Logistic, 1), (Loss::Tweedie(1.4), 1)];
        for (loss, output_count) in cases {
            let stream = &mut random::create_stream(0, 0);
            let mut sample_matrix = |row_count, column_count| {
                random::sample_normal_matrix(stream, row_count, column_count).map(|v| v as f32)
            };
            let rows = Rows {
                x: sample_matrix(200, 4),
                positions: sample_matrix(200, 2).map(|value| 15.0 + 4.0 * value),
                y: sample_matrix(200, output_count).map(|value| f32::from(value > 0.0)),
                weights: vec![0.5; 200],
            };
            let mut sample_network = || Network {
                linear: sample_matrix(output_count, 4).map(|value| 0.2 * value),
                directions: sample_matrix(4, 3).map(|value| 0.5 * value),
                term_sets: [3, 2].map(|count| TermSet {
                    curves: sample_matrix(count, KNOT_COUNT).map(|value| 0.2 * value),
                    loadings: sample_matrix(count, output_count)
                        .map(|value| if output_count == 1 { 1.0 } else { value }),
                }),
            };
            let (network, mut step) = (sample_network(), sample_network());
            if output_count == 1 {
                step.term_sets.iter_mut().for_each(|set| set.loadings.as_mut_slice().fill(0.0));
            }
            let sum_gradient = |length: f32| {
                let mut moved = network.clone();
                moved.update_parameters(&step, |value, step| value + length * step);
                moved.sum_gradient(&rows, loss, &Runtime::serial()).unwrap()
            };
            let expected = (sum_gradient(1e-4).0 - sum_gradient(-1e-4).0) / 2e-4;
            let mut products = sum_gradient(0.0).1;
            products.update_parameters(&step, |gradient, step| gradient * step);
            let term_arrays =
                products.term_sets.iter().flat_map(|set| [&set.curves, &set.loadings]);
            let arrays = term_arrays.chain([&products.linear, &products.directions]);
            let actual: f32 = arrays.flat_map(Matrix::as_slice).sum();
            assert!((f64::from(actual) - expected).abs() < 0.2 + 0.02 * expected.abs(), "{actual}");
        }
    }
}
