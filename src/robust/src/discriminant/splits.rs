//! One-versus-one classification by linear splits.

use pp_numeric::{Matrix, Result, Runtime, Table, ensure};
use pp_preprocess::profile::ProfiledTable;

use super::class_pair::ClassPair;
use super::class_points::ClassPoints;
use super::criterion::Criterion;
use super::pooled::PooledClasses;
use crate::reference_rows::sample_reference_rows;

/// The number of splits is quadratic in the number of classes.
const MAX_CLASS_COUNT: usize = 100;
/// With more classes, the splits share one covariance instead of each having its own search.
const MAX_UNPOOLED_CLASS_COUNT: usize = 10;
/// The limit on the smaller of the row count and the column count, whose cube is the cost.
const MAX_DIMENSION: usize = 3000;

/// One split for each pair of classes `(i, j)` with `i < j`, ordered by `j` and then `i`.
#[derive(Clone, Debug)]
pub struct PairwiseSplits {
    /// The median of each column.
    pub center: Vec<f64>,
    /// The scale of each column.
    pub column_scales: Vec<f64>,
    /// In the table's units, toward class `j`, with unit within-class scale.
    pub directions: Matrix,
    /// The projection of `x - center` above which class `j` is more probable.
    pub thresholds: Vec<f64>,
    /// The distance between the two class centers along each direction.
    pub separations: Vec<f64>,
}

/// Fits a split for each pair of classes. `labels` has the class index of each row.
pub fn fit_splits(
    table: &Table<'_>,
    labels: &[usize],
    criterion: Criterion,
    seed: u64,
    runtime: &Runtime,
) -> Result<PairwiseSplits> {
    let class_count = labels.iter().max().map_or(0, |last| last + 1);
    ensure!(
        class_count <= MAX_CLASS_COUNT,
        "y has {class_count} classes, above the limit of {MAX_CLASS_COUNT}"
    );
    let (row_count, column_count) = (table.row_count(), table.column_count());
    ensure!(
        row_count.min(column_count) <= MAX_DIMENSION,
        "X has {row_count} rows and {column_count} columns; one of the two must be at most {MAX_DIMENSION}"
    );
    let sample = sample_reference_rows(row_count, column_count, seed);
    let columns = ProfiledTable::new(table, &sample, false, seed, runtime)?;
    let mut class_rows = vec![Vec::new(); class_count];
    labels.iter().enumerate().for_each(|(row, &label)| class_rows[label].push(row));
    let pairs: Vec<(usize, usize)> =
        (1..class_count).flat_map(|j| (0..j).map(move |i| (i, j))).collect();
    let read_classes = |classes: &[usize]| {
        let rows: Vec<&[usize]> = classes.iter().map(|&class| &class_rows[class][..]).collect();
        ClassPoints::read(&columns, &rows)
    };
    // The median criteria are requested for their own maxima, so they are always searched.
    let is_pooled = class_count > MAX_UNPOOLED_CLASS_COUNT
        && matches!(criterion, Criterion::Robust | Criterion::Fisher)
        && row_count >= class_count + criterion.count_required_rows(column_count);
    let pool_classes = || {
        let classes = read_classes(&Vec::from_iter(0..class_count));
        PooledClasses::new(classes, criterion, &columns, seed, runtime)
    };
    let pooled = is_pooled.then(pool_classes).transpose()?;
    runtime.plan_work(pairs.len());
    let pair_cost = if is_pooled { 2e4 } else { 1e6 };
    let splits = runtime.map(pairs.len(), pair_cost, |index| {
        let (first, second) = pairs[index];
        let split = match &pooled {
            Some(pooled) => pooled.fit_split(first, second),
            None => ClassPair { classes: read_classes(&[first, second]), criterion, seed, runtime }
                .fit_split(&columns),
        };
        split.inspect(|_| runtime.advance_progress(1))
    })?;
    let (center, column_scales): (Vec<f64>, Vec<f64>) =
        columns.profiles.iter().map(|profile| (profile.center, profile.scale)).unzip();
    Ok(PairwiseSplits {
        center,
        directions: Matrix::from_fn(pairs.len(), column_count, |pair, column| {
            splits[pair].direction[column] / column_scales[column]
        }),
        thresholds: splits.iter().map(|split| split.threshold).collect(),
        separations: splits.iter().map(|split| split.separation).collect(),
        column_scales,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::discriminant::SplitClassifier;
    use crate::test_support::{assert_close, borrow_as_table};

    #[test]
    fn equal_classes_with_unit_variance_are_split_at_their_midpoints() {
        let values = [0.0, 1.0, 2.0, 10.0, 11.0, 12.0, 4.0, 5.0, 6.0];
        let (points, runtime) = (Matrix::from_rows(9, [values]), &Runtime::serial());
        let labels = [0, 0, 0, 1, 1, 1, 2, 2, 2];
        let PairwiseSplits { center, directions, thresholds, separations, .. } =
            fit_splits(&borrow_as_table(&points), &labels, Criterion::Fisher, 0, runtime).unwrap();
        assert_close(&separations, &[10.0, 4.0, 6.0], 1e-9);
        let queries = Matrix::from_rows(4, [[2.9, 3.1, 7.9, 8.1]]);
        let classifier = SplitClassifier { center, directions, thresholds, separations };
        let classes = classifier.predict_classes(&borrow_as_table(&queries), runtime);
        assert_eq!(classes.unwrap(), [0, 2, 2, 1]);
    }
}
