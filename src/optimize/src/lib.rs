//! Optimizers on the sphere, on frames and on products of spheres.
//!
//! An optimizer depends only on an [`Objective`] and a [`Manifold`], not on the data. All
//! optimizers maximize.

mod budget;
mod interface;
mod lbfgs;
mod manifold;
mod rosenbrock;

pub use budget::Budget;
pub use interface::{Objective, Optimum, StopReason};
pub use lbfgs::maximize_lbfgs;
pub use manifold::Manifold;
pub use rosenbrock::maximize_rosenbrock;

#[cfg(test)]
mod tests {
    use pp_numeric::{Error, Matrix, Result, random};

    use super::*;

    type Optimizer = fn(&mut dyn Objective, &Manifold, Matrix, Budget) -> Result<Optimum>;
    const OPTIMIZERS: [Optimizer; 2] = [maximize_lbfgs, maximize_rosenbrock];
    const BUDGET: Budget = Budget { max_evaluations: 5000, tolerance: 1e-7, initial_step: 0.3 };

    /// The sum of `(column + 1) * entry²`, whose maxima are sums of eigenvalues.
    fn evaluate_rayleigh_quotient(point: &Matrix, gradient: Option<&mut Matrix>) -> Result<f64> {
        let slope = Matrix::from_fn(point.row_count(), point.column_count(), |i, j| {
            2.0 * (j + 1) as f64 * point[(i, j)]
        });
        let value = pp_numeric::simd::dot(slope.as_slice(), point.as_slice()) / 2.0;
        if let Some(gradient) = gradient {
            *gradient = slope;
        }
        Ok(value)
    }

    #[test]
    fn each_optimizer_finds_the_leading_eigenvalues_on_each_manifold() {
        let cases = [
            (Manifold::Frames, 1, 6.0),
            (Manifold::Frames, 2, 11.0),
            (Manifold::Subspaces, 3, 15.0),
            (Manifold::Spheres(vec![2, 4]), 1, 8.0),
        ];
        for optimizer in OPTIMIZERS {
            for (manifold, row_count, expected) in &cases {
                let start = random::sample_frame(&mut random::create_stream(0, 0), *row_count, 6);
                let optimum =
                    optimizer(&mut evaluate_rayleigh_quotient, manifold, start, BUDGET).unwrap();
                assert!((optimum.value - expected).abs() < 1e-8, "{manifold:?}: {optimum:?}");
                assert_eq!(optimum.stop_reason, StopReason::Converged);
            }
        }
    }

    #[test]
    fn exhausted_budget_and_objective_error_are_reported() {
        for optimizer in OPTIMIZERS {
            let start = random::sample_frame(&mut random::create_stream(0, 0), 1, 6);
            let small_budget = Budget { max_evaluations: 3, ..BUDGET };
            let optimum = optimizer(
                &mut evaluate_rayleigh_quotient,
                &Manifold::Frames,
                start.clone(),
                small_budget,
            )
            .unwrap();
            assert_eq!(
                (optimum.stop_reason, optimum.evaluation_count),
                (StopReason::OutOfEvaluations, 3)
            );
            let mut failing = |_: &Matrix, _: Option<&mut Matrix>| Err(Error::Cancelled);
            assert!(optimizer(&mut failing, &Manifold::Frames, start, BUDGET).is_err());
        }
    }
}
