//! Finds the best split of one cluster, and decides whether it is significant.

use pp_index::Invariance;
use pp_numeric::{Result, Runtime, Table};
use pp_preprocess::prepared::{IndexRequirements, PreparationOptions, PreparedTable, Scaling};

use super::bisection::{Starts, fit_bisection};
use super::copula::test_against_copula;
use super::hyperplane::{Hyperplane, fit_hyperplane};
use super::options::{ClusterOptions, SPLIT_OPTIONS, StoppingRule};
use super::ties::dequantize_columns;
use super::valley_cut::{ValleyCut, find_valley_cut};

/// A hyperplane between two sets of clusters.
#[derive(Clone, Debug)]
pub struct Split {
    /// The mean of the parent cluster.
    pub center: Vec<f64>,
    /// The normal vector in the table's units. The parent cluster has unit variance along it.
    pub direction: Vec<f64>,
    /// The standard deviation of each column in the parent cluster.
    pub scale: Vec<f64>,
    /// The value of `(x - center) · direction` on the hyperplane.
    pub threshold: f64,
    /// The log likelihood ratio against one cluster, minus the selection bias of the search.
    pub evidence: f64,
    /// The p-value, if the split was tested.
    pub p_value: Option<f64>,
}

/// The result of one test against a single cluster.
#[derive(Clone, Copy, Debug)]
pub struct TestResult {
    /// The log likelihood ratio, minus its typical value in noise.
    pub evidence: f64,
    pub p_value: f64,
}

/// A split, with the indices of the rows on each side.
pub struct Partition {
    pub split: Split,
    pub sides: [Vec<usize>; 2],
    pub is_significant: bool,
    /// The log likelihood that a second mixture component gains.
    pub gain: f64,
    /// Whether it is a significant valley between groups that differ mainly in location.
    pub is_location_split: bool,
}

/// Searches one cluster.
#[derive(Clone, Copy)]
pub struct SplitFinder<'a> {
    pub options: ClusterOptions,
    /// For each row of the full table, whether it has a clipped value.
    pub is_censored: &'a [bool],
    /// Whether a mixture may choose the sides. Otherwise they follow the hyperplane exactly.
    pub uses_mixture: bool,
    pub runtime: &'a Runtime,
}

impl SplitFinder<'_> {
    /// Returns the best partition of `table`, or `None` if it is not significant or has an empty
    /// side. `rows` holds the index in the full table of each of its rows.
    pub fn find_partition(&self, table: &Table<'_>, rows: &[usize]) -> Result<Option<Partition>> {
        let Self { options, runtime, .. } = *self;
        let (level, is_tested) = match options.stopping_rule {
            StoppingRule::SignificanceLevel(level) => (level, true),
            StoppingRule::ClusterCount(_) => (SPLIT_OPTIONS.candidate_level, false),
        };
        let is_significant = |test: TestResult| test.p_value <= level;
        let prepared = prepare_table(table, options.seed, runtime)?;
        let center = prepared.center();
        let is_censored = Vec::from_iter(rows.iter().map(|&row| self.is_censored[row]));
        let find_cut = |prepared: &PreparedTable<'_>| {
            find_valley_cut(table, &is_censored, &center, prepared, options, runtime)
        };
        let ValleyCut { mut hyperplane, mut test, density } =
            match dequantize_columns(table, options.seed, runtime)? {
                None => find_cut(&prepared)?,
                Some(block) => {
                    let dequantized = Table::from_columns(block.iter_rows().collect());
                    find_cut(&prepare_table(&dequantized, options.seed, runtime)?)?
                }
            };
        let starts = match is_significant(test) {
            true if density < SPLIT_OPTIONS.max_gap_density => Starts::Gap,
            true => Starts::Valley,
            false => Starts::Uninformed,
        };
        let Hyperplane { labels, direction, .. } = &hyperplane;
        let (mut gain, mut is_location_split) = (0.0, is_significant(test));
        if self.uses_mixture
            && let Some(bisection) =
                fit_bisection(table, labels, direction, starts, options, runtime)?
        {
            gain = bisection.gain;
            is_location_split &= bisection.location_gain.max(test.evidence)
                >= SPLIT_OPTIONS.min_location_gain_fraction * gain;
            if !is_significant(test) && bisection.is_separated {
                let copula_test =
                    test_against_copula(table, &bisection.labels, options.seed, runtime)?;
                if copula_test.p_value < test.p_value {
                    test = copula_test;
                }
            }
            if starts != Starts::Gap
                && let Some(fitted) = fit_hyperplane(
                    table,
                    &prepared,
                    bisection.direction,
                    bisection.labels,
                    runtime,
                )?
            {
                hyperplane = fitted;
            }
        }
        let Hyperplane { direction, threshold, labels } = hyperplane;
        let mut sides = [Vec::new(), Vec::new()];
        rows.iter().zip(labels).for_each(|(&row, side)| sides[side].push(row));
        if sides.iter().any(Vec::is_empty) || (is_tested && !is_significant(test)) {
            return Ok(None);
        }
        let split = Split {
            center,
            direction,
            scale: prepared.scale().collect(),
            threshold,
            evidence: test.evidence.max(0.0),
            p_value: is_tested.then_some(test.p_value.max(SPLIT_OPTIONS.min_p_value)),
        };
        Ok(Some(Partition {
            split,
            sides,
            is_significant: is_significant(test),
            gain,
            is_location_split,
        }))
    }
}

/// Whitens all rows of `table` for the valley search.
pub fn prepare_table<'a>(
    table: &'a Table<'a>,
    seed: u64,
    runtime: &Runtime,
) -> Result<PreparedTable<'a>> {
    let requirements = IndexRequirements {
        invariance: Invariance::Affine,
        labels: None,
        seeks_non_normality: true,
    };
    let options = PreparationOptions {
        scaling: Scaling::Robust,
        exclude_outliers: false,
        min_dimension: 1,
        seed,
    };
    PreparedTable::with_options(table, requirements, options, runtime)
}
