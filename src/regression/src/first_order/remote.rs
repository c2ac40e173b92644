//! Continuation from a sample to rows that are streamed, or held by other machines.
//!
//! A pass sums the gradient over all rows. Minibatch steps on the sample then follow it: each adds
//! the difference between that gradient and the sample's (Shamir, Srebro and Zhang's DANE).

use pp_numeric::{Result, Runtime, simd};
use serde::{Deserialize, Serialize};

use super::network::Network;
use super::optimizer::Trainer;
use super::rows::InputMap;
use super::training::ValidatedFit;
use crate::loss::Loss;
use crate::sample::Sample;

/// The number of passes. The last one only checks the steps before it.
const PASS_COUNT: usize = 4;

/// A network whose gradient is to be summed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GradientRequest {
    input_map: InputMap,
    network: Network,
    loss: Loss,
}

/// Weighted sums over rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GradientSums {
    weight: f64,
    loss: f64,
    gradient: Network,
}

impl GradientRequest {
    pub fn compute_sums(&self, sample: &Sample, runtime: &Runtime) -> Result<GradientSums> {
        let (loss, gradient) = self.network.sum_gradient(
            &self.input_map.convert_sample(sample),
            self.loss,
            runtime,
        )?;
        Ok(GradientSums { weight: simd::sum(&sample.weights), loss, gradient })
    }
}

impl GradientSums {
    /// The sums over the union of two disjoint sets of rows.
    pub fn merge(mut self, other: Self) -> Self {
        self.gradient.update_parameters(&other.gradient, |a, b| a + b);
        Self { weight: self.weight + other.weight, loss: self.loss + other.loss, ..self }
    }
}

impl ValidatedFit {
    /// Returns the network of least loss on all rows, starting from that of `trainer`.
    pub fn refit_to_all_rows(
        &self,
        mut trainer: Trainer,
        sum_rows: impl Fn(GradientRequest) -> Result<GradientSums>,
        runtime: &Runtime,
    ) -> Result<Network> {
        let problem = &self.problem;
        let mut indices: Vec<u32> = (0..problem.rows.weights.len() as u32).collect();
        let mut best = (f64::INFINITY, trainer.average.clone());
        for pass in 1..=PASS_COUNT {
            let network = trainer.average.clone();
            let sums = sum_rows(GradientRequest {
                input_map: problem.input_map.clone(),
                network: network.clone(),
                loss: problem.loss,
            })?;
            if sums.loss >= best.0 {
                break;
            }
            if pass < PASS_COUNT {
                let (_, mut correction) =
                    network.sum_gradient(&problem.rows, problem.loss, runtime)?;
                let (sample_weight, weight) =
                    (simd::sum(&problem.rows.weights) as f32, sums.weight as f32);
                correction.update_parameters(&sums.gradient, |sample, all| {
                    all / weight - sample / sample_weight
                });
                let row_count = indices.len().max(self.count_round_rows());
                trainer.run_steps(
                    problem,
                    &mut indices,
                    row_count,
                    1.0,
                    Some(&correction),
                    runtime,
                )?;
            }
            best = (sums.loss, network);
        }
        Ok(best.1)
    }
}
