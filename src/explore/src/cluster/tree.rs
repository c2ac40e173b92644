//! Grows the cluster tree best-first, and refines its leaves.

use pp_numeric::{Error, Result, Runtime, Table, ensure, random};
use pp_preprocess::prepared::Rank;
use pp_preprocess::repeated_rows::find_repeated_rows;

use super::censoring::find_censored_rows;
use super::mixture::{Mixture, refine_clusters};
use super::options::{ClusterOptions, SPLIT_OPTIONS, StoppingRule};
use super::split::{Partition, Split, SplitFinder, prepare_table};
use super::summary::{Cluster, summarize_clusters};
use crate::streams::derive_stage_seed;

/// The result of [`build_tree`].
#[derive(Clone, Debug)]
pub struct ClusterTree {
    /// The index into `clusters` of each row.
    pub labels: Vec<usize>,
    /// The leaves of the tree.
    pub clusters: Vec<Cluster>,
    /// Each split with the index of its parent cluster. Split `i` moved the rows above its
    /// threshold from the parent to cluster `i + 1`.
    pub splits: Vec<(usize, Split)>,
    /// The model that assigns the labels. Without it, they follow the hyperplanes of `splits`.
    pub mixture: Option<Mixture>,
    /// The rank of the search for the first split.
    pub rank: Rank,
    /// The number of rows that are copies of earlier rows, and add no evidence.
    pub repeated_count: usize,
    /// Whether more than half of the rows are identical.
    pub mostly_identical: bool,
}

/// A cluster, and its best split if it has one.
struct Leaf {
    rows: Vec<usize>,
    partition: Option<Partition>,
}

/// Clusters the rows of `table`. The splits are found on its distinct rows.
pub fn build_tree(
    table: &Table<'_>,
    options: ClusterOptions,
    runtime: &Runtime,
) -> Result<ClusterTree> {
    let mut tree = match find_repeated_rows(table, None, runtime)? {
        None => fit_tree(table, options, runtime)?,
        Some(repeated) => {
            let block = table.gather_rows(repeated.distinct_rows.iter().copied());
            let tree =
                fit_tree(&Table::from_columns(block.iter_rows().collect()), options, runtime)?;
            ClusterTree {
                labels: repeated.distinct_indices.iter().map(|&index| tree.labels[index]).collect(),
                repeated_count: table.row_count() - repeated.distinct_rows.len(),
                mostly_identical: repeated.has_majority_row(),
                ..tree
            }
        }
    };
    tree.clusters = summarize_clusters(table, &tree.labels, tree.splits.len() + 1, runtime)?;
    Ok(tree)
}

/// Grows the tree, and refines it by a mixture. The result has no `clusters` yet.
fn fit_tree(table: &Table<'_>, options: ClusterOptions, runtime: &Runtime) -> Result<ClusterTree> {
    let prepared = prepare_table(table, options.seed, runtime)?;
    let (rank, mostly_identical) = (prepared.rank(), prepared.mostly_identical);
    drop(prepared);
    let is_censored = &find_censored_rows(table, runtime)?;
    let finder = SplitFinder { options, is_censored, uses_mixture: true, runtime };
    let (mut labels, mut splits) = grow_tree(table, finder)?;
    let mut mixture = None;
    if !splits.is_empty() {
        let directions = Vec::from_iter(splits.iter().map(|(_, split)| &split.direction[..]));
        let ClusterOptions { min_cluster_size, seed, .. } = options;
        match refine_clusters(table, &labels, &directions, min_cluster_size, seed, runtime)? {
            Some((fitted, refined_labels)) => (mixture, labels) = (Some(fitted), refined_labels),
            // No mixture keeps every cluster, as when they have one or two rows each.
            None => {
                (labels, splits) = grow_tree(table, SplitFinder { uses_mixture: false, ..finder })?;
            }
        }
    }
    let clusters = Vec::new();
    Ok(ClusterTree { labels, clusters, splits, mixture, rank, repeated_count: 0, mostly_identical })
}

/// The splits in order, each with the index of its parent cluster.
type Splits = Vec<(usize, Split)>;

/// Repeatedly makes the best split of any leaf. Returns the leaf of each row, and the splits.
fn grow_tree(table: &Table<'_>, finder: SplitFinder<'_>) -> Result<(Vec<usize>, Splits)> {
    let SplitFinder { options, runtime, .. } = finder;
    let requested_count = match options.stopping_rule {
        StoppingRule::ClusterCount(count) => Some(count),
        StoppingRule::SignificanceLevel(_) => None,
    };
    let needs_split = |leaf_count: usize| requested_count.is_none_or(|count| leaf_count < count);
    let rows = Vec::from_iter(0..table.row_count());
    let partition = if needs_split(1) { finder.find_partition(table, &rows)? } else { None };
    let (mut leaves, mut splits) = (vec![Leaf { rows, partition }], Vec::new());
    let mut total_gain = 0.0;
    while needs_split(leaves.len())
        && let Some((parent, partition)) = take_best_partition(&mut leaves)
    {
        let Partition { split, sides, gain, is_location_split, .. } = partition;
        let is_minor = total_gain > 0.0 && gain < SPLIT_OPTIONS.min_gain_fraction * total_gain;
        if requested_count.is_none() && is_minor && !is_location_split {
            continue;
        }
        total_gain += gain.max(0.0);
        let children_need_split = needs_split(leaves.len() + 1);
        let stage_seed = derive_stage_seed(options.seed, splits.len());
        let cost = 100.0 * (sides[0].len().min(sides[1].len()) * table.column_count()) as f64;
        // Large sides run serially, because each of them parallelizes internally.
        let cost = if cost < 1e7 { cost } else { 0.0 };
        let mut children = runtime.map_items(sides, cost, |side, rows| {
            if !children_need_split {
                return Ok(Leaf { rows, partition: None });
            }
            let seed = random::derive_seed(stage_seed, side as u64);
            let options = ClusterOptions { seed, ..options };
            search_leaf(table, rows, SplitFinder { options, ..finder })
        })?;
        leaves.extend(children.pop());
        leaves[parent] = children.remove(0);
        splits.push((parent, split));
    }
    if let Some(count) = requested_count {
        ensure!(
            leaves.len() == count,
            "n_clusters={count} is too large for X: after {} cluster(s), none has two distinct rows",
            leaves.len()
        );
    }
    let mut labels = vec![0; table.row_count()];
    for (label, leaf) in leaves.iter().enumerate() {
        leaf.rows.iter().for_each(|&row| labels[row] = label);
    }
    Ok((labels, splits))
}

/// Removes the partition with the most gain from its leaf, and returns it with the leaf's index.
/// Significant ones go first, and ties go to the largest leaf.
fn take_best_partition(leaves: &mut [Leaf]) -> Option<(usize, Partition)> {
    let (_, _, best_index) = (leaves.iter().enumerate())
        .filter_map(|(index, leaf)| {
            let partition = leaf.partition.as_ref()?;
            Some(((partition.is_significant, partition.gain), leaf.rows.len(), index))
        })
        .max_by(|left, right| left.partial_cmp(right).unwrap_or(std::cmp::Ordering::Equal))?;
    Some((best_index, leaves[best_index].partition.take()?))
}

/// Returns the leaf of the given `rows` of `table`, which are whitened separately.
fn search_leaf(table: &Table<'_>, rows: Vec<usize>, finder: SplitFinder<'_>) -> Result<Leaf> {
    let block = table.gather_rows(rows.iter().copied());
    match finder.find_partition(&Table::from_columns(block.iter_rows().collect()), &rows) {
        Ok(partition) => Ok(Leaf { rows, partition }),
        // All rows are identical.
        Err(Error::Invalid(_)) => Ok(Leaf { rows, partition: None }),
        Err(error) => Err(error),
    }
}
