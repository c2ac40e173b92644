//! The permutation test.

use std::sync::Arc;

use pp_index::Invariance;
use pp_numeric::random::SliceRandom;
use pp_numeric::{Matrix, Result, Runtime, Table, ensure, order, random, simd};
use pp_preprocess::prepared::{IndexRequirements, PreparedTable, Scaling};
use pp_search::Projector;
use pp_selection::monte_carlo::{ReplicatePlan, Significance};

use super::half_space_bound::compute_log_p_value_bound;
use super::index::Difference;
use super::search::TwoSampleProblem;

/// Random streams below this one belong to the preprocessing and the search.
const FIRST_PERMUTATION_STREAM: u64 = 16;

/// When the remaining permutations are skipped because none of them would reach the statistic.
struct EarlyStopOptions {
    /// The permutations that are always run. They show the null distribution of the statistic.
    pilot_count: usize,
    /// The statistic exceeds their maximum by this multiple of their range above the median...
    min_margin: f64,
    /// ...and the half-space bound is below this fraction of the smallest p-value. Stopping then
    /// raises the rejection rate at any level by at most this fraction of it.
    max_relative_bound: f64,
}

const EARLY_STOP: EarlyStopOptions =
    EarlyStopOptions { pilot_count: 32, min_margin: 3.0, max_relative_bound: 1e-3 };

/// The result of a test.
#[derive(Clone, Debug)]
pub struct TwoSampleResult {
    /// The difference along `direction`.
    pub statistic: f64,
    /// In the table's units.
    pub direction: Vec<f64>,
    /// The mean of each column over both samples.
    pub center: Vec<f64>,
    /// The standard deviation of each column over both samples.
    pub column_scales: Vec<f64>,
    /// The number of dimensions that were searched.
    pub rank: usize,
    /// The p-value and the statistic of each permutation.
    pub significance: Significance,
}

/// Tests the first `first_row_count` rows of `table` against the others.
pub fn run_two_sample_test(
    table: &Table<'_>,
    first_row_count: usize,
    difference: Difference,
    permutation_count: usize,
    seed: u64,
    runtime: &Runtime,
) -> Result<TwoSampleResult> {
    ensure!(
        (1..table.row_count()).contains(&first_row_count),
        "each sample needs at least one row; X has {first_row_count} and Y has {}",
        table.row_count() - first_row_count
    );
    let requirements = IndexRequirements {
        invariance: Invariance::Affine,
        labels: None,
        seeks_non_normality: false,
    };
    // The whitening does not depend on the assignment to samples, so permuting is exact.
    let prepared = PreparedTable::new(table, requirements, Scaling::Classical, seed, runtime)?;
    let data = Arc::new(prepared.build_search_data(runtime)?);
    let is_first: Vec<bool> = prepared.rows().iter().map(|&row| row < first_row_count).collect();
    let maximize_difference = |is_first| {
        TwoSampleProblem::new(data.clone(), is_first, difference, seed, runtime)
            .maximize_difference()
    };
    let best = maximize_difference(is_first.clone())?;

    let cost = (100 * data.point_count() * data.dimension()) as f64;
    let compute_replicate = |replicate: usize| {
        let mut permuted = is_first.clone();
        let stream_id = FIRST_PERMUTATION_STREAM + replicate as u64;
        permuted.shuffle(&mut random::create_stream(seed, stream_id));
        Ok(maximize_difference(permuted)?.value)
    };
    let mut projection = Matrix::zeros(1, data.point_count());
    data.project_points(&best.frame, &mut projection, runtime)?;
    let log_bound = compute_log_p_value_bound(projection.as_slice(), &is_first, data.dimension());
    let plan = ReplicatePlan::new(permutation_count, cost);
    let significance = run_permutations(plan, best.value, log_bound, runtime, compute_replicate)?;
    Ok(TwoSampleResult {
        statistic: best.value,
        direction: prepared.to_signed_components(&best.frame).into_vec(),
        center: prepared.center(),
        column_scales: prepared.scale().collect(),
        rank: data.dimension(),
        significance,
    })
}

/// Runs `plan`, or only its first permutations if `observed` is far beyond them and `log_bound`
/// proves that the p-value is below the smallest that `plan` can give.
fn run_permutations(
    plan: ReplicatePlan,
    observed: f64,
    log_bound: f64,
    runtime: &Runtime,
    compute_replicate: impl Fn(usize) -> Result<f64> + Sync,
) -> Result<Significance> {
    let min_p_value = 1.0 / (1 + plan.max_count) as f64;
    let mut pilot_values = Vec::new();
    if plan.max_count > EARLY_STOP.pilot_count
        && log_bound < (EARLY_STOP.max_relative_bound * min_p_value).ln()
    {
        let pilot_plan = ReplicatePlan { max_count: EARLY_STOP.pilot_count, ..plan };
        pilot_values = pilot_plan.run_test(observed, runtime, &compute_replicate)?.null_values;
        let (median, max) =
            (order::median(&mut pilot_values.clone()), simd::min_max(&pilot_values).1);
        if observed - max > EARLY_STOP.min_margin * (max - median) + 1e-6 * observed {
            return Ok(Significance { p_value: min_p_value, null_values: pilot_values });
        }
    }
    plan.run_test(observed, runtime, |replicate| {
        pilot_values.get(replicate).map_or_else(|| compute_replicate(replicate), |&value| Ok(value))
    })
}
