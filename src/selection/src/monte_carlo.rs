//! Monte Carlo p-values for statistics that are maximized by a search.

use pp_numeric::{Result, Runtime};

/// After this many exceedances the p-value is clearly large, with a relative error of about 20%.
const DEFAULT_MAX_EXCEEDANCES: usize = 20;

/// A p-value and its null distribution.
#[derive(Clone, Debug)]
pub struct Significance {
    /// `(1 + exceedances) / (1 + replicates)`.
    pub p_value: f64,
    /// The statistic of each replicate that was counted.
    pub null_values: Vec<f64>,
}

/// The sampling plan of a sequential Monte Carlo test.
#[derive(Clone, Copy, Debug)]
pub struct ReplicatePlan {
    /// The maximum number of replicates.
    pub max_count: usize,
    /// Sampling stops once this many replicates reach the observed value (Besag and Clifford 1991).
    pub max_exceedances: usize,
    /// The estimated cost of one replicate, in nanoseconds.
    pub cost: f64,
    /// The progress units that each replicate reports itself, if any.
    pub progress_units: usize,
}

impl ReplicatePlan {
    /// A plan that estimates the p-value at any magnitude.
    pub fn new(max_count: usize, cost: f64) -> Self {
        Self { max_count, max_exceedances: DEFAULT_MAX_EXCEEDANCES, cost, progress_units: 0 }
    }

    /// A plan for a decision at `level`: sampling stops once the p-value must exceed `level`.
    pub fn with_decision_level(self, level: f64) -> Self {
        Self {
            max_exceedances: (level * (1 + self.max_count) as f64 + 1e-9).max(1.0) as usize,
            ..self
        }
    }

    /// Compares `observed` with the replicates. The stopping point is independent of the thread
    /// count.
    pub fn run_test(
        self,
        observed: f64,
        runtime: &Runtime,
        compute_replicate: impl Fn(usize) -> Result<f64> + Sync,
    ) -> Result<Significance> {
        let Self { max_count, max_exceedances, cost, progress_units } = self;
        runtime.plan_work(max_count * (1 + progress_units));
        let (mut null_values, mut exceedances, mut drawn_count) = (Vec::new(), 0, 0);
        while drawn_count < max_count && exceedances < max_exceedances {
            let batch_size = (drawn_count / 2)
                .max(max_exceedances)
                .next_multiple_of(2)
                .min(max_count - drawn_count);
            let values = runtime.map(batch_size, cost, |index| {
                compute_replicate(drawn_count + index).inspect(|_| runtime.advance_progress(1))
            })?;
            drawn_count += batch_size;
            for value in values {
                if exceedances < max_exceedances {
                    // The tolerance counts a replicate that equals `observed` up to rounding.
                    exceedances += usize::from(value >= observed - 1e-6 * observed.abs());
                    null_values.push(value);
                }
            }
        }
        runtime.advance_progress((max_count - drawn_count) * (1 + progress_units));
        Ok(Significance {
            p_value: (1 + exceedances) as f64 / (1 + null_values.len()) as f64,
            null_values,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p_value_counts_exceedances_and_sampling_stops_early() {
        let every_tenth = |index: usize| Ok(f64::from(index % 10 == 9));
        let run_test = |observed, max_count| {
            ReplicatePlan::new(max_count, 0.0)
                .run_test(observed, &Runtime::serial(), every_tenth)
                .unwrap()
        };
        assert_eq!(run_test(2.0, 199).p_value, 1.0 / 200.0);
        assert_eq!(run_test(1.0, 99).p_value, 10.0 / 100.0);
        assert_eq!(run_test(1.0, 9999).p_value, 21.0 / 201.0);
        let decision_plan = ReplicatePlan::new(199, 0.0).with_decision_level(0.01);
        assert_eq!(
            decision_plan.run_test(1.0, &Runtime::serial(), every_tenth).unwrap().p_value,
            3.0 / 21.0
        );
    }
}
