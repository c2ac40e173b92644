//! Conversion of a table to a shuffled, whitened sample, and of a fitted model back to its units.

use pp_numeric::random::{self, RngExt, SliceRandom};
use pp_numeric::whitening::Whitening;
use pp_numeric::{Matrix, Result, Runtime, Table, ensure, linalg, simd};
use pp_preprocess::isolated_outliers;
use pp_preprocess::prepared::sample_profile_rows;
use pp_preprocess::profile::ProfiledTable;
use pp_preprocess::repeated_rows::{RepeatedRows, find_repeated_rows};

use crate::bounds::{BoundMap, Limits, find_limits, fit_bound_maps};
use crate::cross_validation::FittedTerms;
use crate::member::{Member, ModelForm};
use crate::options::DensityOptions;
use crate::sample::WeightedSample;
use crate::shrinkage::shrink_correlations;

struct PreparationOptions {
    /// Each member holds a square matrix of this size, and the cost of a term is linear in it.
    max_column_count: usize,
    /// In column scales, the minimum dequantization width of a column with few distinct values.
    min_discrete_width: f64,
    /// In column scales, the standard deviation of a dependent column given the other columns.
    residual_deviation: f64,
    /// The floor of a weight relative to the largest, which keeps its square from underflowing.
    min_relative_weight: f64,
    /// A row with more than `row_count / this` duplicates is a mode of the density, and keeps them.
    duplicate_limit_divisor: usize,
    /// The lower bound of that limit, for small tables.
    min_duplicate_limit: usize,
}

const PREPARATION: PreparationOptions = PreparationOptions {
    max_column_count: 1000,
    min_discrete_width: 0.1,
    residual_deviation: 1e-5,
    min_relative_weight: 1e-100,
    duplicate_limit_divisor: 50,
    min_duplicate_limit: 4,
};

/// What was done to a table before its density was fitted.
pub struct PreparationReport {
    /// The indices of the excluded rows.
    pub outliers: Vec<usize>,
    /// The dequantization width of each column, in its own units.
    pub resolution: Vec<f64>,
    /// The support of each column.
    pub limits: Vec<Limits>,
    /// The number of rows whose weight was added to that of a duplicate.
    pub merged_row_count: usize,
    /// The columns that are constant, or linear functions of earlier ones.
    pub dependent_columns: Vec<usize>,
    /// With too few rows for the columns, the fraction by which the correlations were shrunk.
    pub shrinkage: Option<f64>,
    /// Whether more than half of the rows are identical.
    pub is_mostly_identical: bool,
}

/// A table that is ready to be fitted.
pub struct PreparedTable {
    /// The inlier rows in random order, whitened within their numerical rank.
    pub sample: WeightedSample,
    pub report: PreparationReport,
    /// The map from the coordinates of `sample` to scaled columns.
    pub loadings: Matrix,
    /// The map from scaled columns to the coordinates of `sample`.
    whitening: Matrix,
    bound_maps: Vec<BoundMap>,
    center: Vec<f64>,
    scale: Vec<f64>,
}

impl PreparedTable {
    pub fn new(
        table: &Table<'_>,
        weights: Option<&[f64]>,
        options: &DensityOptions,
        runtime: &Runtime,
    ) -> Result<Self> {
        let DensityOptions { exclude_outliers, seed, .. } = *options;
        check_table_shape(table)?;
        let profile_rows = sample_profile_rows(table.row_count(), table.column_count(), seed);
        let profiled = ProfiledTable::new(table, &profile_rows, true, seed, runtime)?;
        let mut inliers: Vec<usize> = (0..table.row_count()).collect();
        ensure!(
            (0..table.column_count()).any(|column| !is_constant(table, column, &inliers)),
            "every column of X is constant"
        );
        let outliers = if exclude_outliers {
            isolated_outliers::find_detached_outliers(&profiled, &profile_rows, runtime)?
        } else {
            Vec::new()
        };
        inliers.retain(|row| outliers.binary_search(row).is_err());

        let widths = compute_dequantization_widths(table, &profiled, &inliers);
        let mut scaled = read_sample(table, &profiled, &inliers, weights, &widths, seed, runtime)?;
        let profiles = &profiled.profiles;
        let resolution: Vec<f64> =
            profiles.iter().zip(widths).map(|(profile, width)| width * profile.scale).collect();
        let limits = runtime.map(profiles.len(), 5.0 * inliers.len() as f64, |column| {
            if !options.detect_bounds {
                return Ok(Limits::UNBOUNDED);
            }
            let values: Vec<f64> = inliers.iter().map(|&row| table.get(row, column)).collect();
            Ok(find_limits(&values, profiles[column].scale, resolution[column]))
        })?;
        let bound_maps = match options.is_adaptive() {
            true => fit_bound_maps(&mut scaled, profiles, &limits, runtime)?,
            false => Vec::new(),
        };
        let (mean, mut covariance) = scaled.compute_moments(runtime)?;
        let shrinkage = shrink_correlations(&mut covariance, scaled.len(), scaled.effective_size());
        let whitening = Whitening::new(mean, &covariance, runtime)?;
        ensure!(
            whitening.weights.row_count() > 0,
            "every column of X is constant after its outliers are excluded"
        );
        let report = PreparationReport {
            outliers,
            resolution,
            limits,
            merged_row_count: inliers.len() - scaled.len(),
            dependent_columns: (0..table.column_count())
                .filter(|&column| whitening.weights.iter_rows().all(|row| row[column] == 0.0))
                .collect(),
            shrinkage,
            is_mostly_identical: profiled.mostly_identical(&profile_rows),
        };
        Ok(Self {
            sample: scaled.transform_points(&whitening, runtime)?,
            report,
            bound_maps,
            center: (profiles.iter().zip(&whitening.center))
                .map(|(profile, mean)| profile.center + profile.scale * mean)
                .collect(),
            scale: profiles.iter().map(|profile| profile.scale).collect(),
            loadings: linalg::matrix_product(
                covariance.view(),
                whitening.weights.view().transpose(),
            ),
            whitening: whitening.weights,
        })
    }

    /// Converts `directions` from the units of the table to unit rows in whitened coordinates.
    pub fn whiten_directions(&self, directions: &Matrix) -> Result<Matrix> {
        let mut scaled =
            Matrix::from_fn(directions.row_count(), directions.column_count(), |row, column| {
                directions[(row, column)] * self.scale[column]
            });
        for direction in scaled.iter_rows_mut() {
            let (low, high) = simd::min_max(direction);
            simd::map_in_place(direction, |weight| weight / high.max(-low));
        }
        let mut whitened = linalg::matrix_product(scaled.view(), self.loadings.view());
        for (index, direction) in whitened.iter_rows_mut().enumerate() {
            ensure!(
                linalg::normalize(direction) > PREPARATION.residual_deviation,
                "X has no variance along row {index} of directions (zero-based)"
            );
        }
        Ok(whitened)
    }

    /// Returns the density of the table, given a model of `sample`.
    pub fn create_member(&self, model: FittedTerms, form: ModelForm) -> Member {
        let FittedTerms { map, mixture, terms } = model;
        let mut whitening = linalg::matrix_product(map.weights.view(), self.whitening.view());
        let (rank, column_count) = (whitening.row_count(), self.scale.len());
        for &column in &self.report.dependent_columns {
            let mut residual = vec![0.0; column_count];
            residual[column] = PREPARATION.residual_deviation.recip();
            for (row, loading) in self.whitening.iter_rows().zip(self.loadings.row(column)) {
                simd::add_scaled(&mut residual, -loading / PREPARATION.residual_deviation, row);
            }
            whitening.push_row(&residual);
        }
        let center = (self.center.iter().zip(&self.scale).zip(self.loadings.iter_rows()))
            .map(|((center, scale), loadings)| center + scale * simd::dot(loadings, &map.center))
            .collect();
        let (bound_maps, scale) = (self.bound_maps.clone(), self.scale.clone());
        Member { bound_maps, center, scale, whitening, rank, mixture, terms, form }
    }
}

fn check_table_shape(table: &Table<'_>) -> Result<()> {
    let (column_count, limit) = (table.column_count(), PREPARATION.max_column_count);
    ensure!(table.row_count() > 1, "X has 1 sample; a density needs at least 2 rows");
    ensure!(
        column_count <= limit,
        "X has {column_count} columns, above the limit of {limit} for a density; reduce the \
         columns first, for example by PCA"
    );
    Ok(())
}

fn is_constant(table: &Table<'_>, column: usize, rows: &[usize]) -> bool {
    rows.iter().all(|&row| table.get(row, column) == table.get(rows[0], column))
}

/// Returns the width of the uniform noise for each column, in column scales.
///
/// The likelihood of tied values is unbounded. With noise over the rounding interval, the density
/// estimates the probability of that interval instead.
fn compute_dequantization_widths(
    table: &Table<'_>,
    profiled: &ProfiledTable<'_>,
    rows: &[usize],
) -> Vec<f64> {
    (profiled.profiles.iter().enumerate())
        .map(|(column, profile)| match profile.is_few_valued() {
            true if is_constant(table, column, rows) => 0.0,
            true => profile.rounding.max(PREPARATION.min_discrete_width),
            // The one gap between two rows is not a rounding step.
            false if rows.len() == 2 => 0.0,
            false => profile.rounding,
        })
        .collect()
}

/// Returns `rows` scaled, deduplicated, shuffled and dequantized.
fn read_sample(
    table: &Table<'_>,
    profiled: &ProfiledTable<'_>,
    rows: &[usize],
    weights: Option<&[f64]>,
    dequantization_widths: &[f64],
    seed: u64,
    runtime: &Runtime,
) -> Result<WeightedSample> {
    let scaled = read_scaled_points(table, profiled, rows, runtime)?;
    let mut weights = weights.map(|weights| {
        let max_weight = simd::min_max(weights).1;
        (rows.iter().map(|&row| weights[row] / max_weight))
            .map(|weight| weight.max(PREPARATION.min_relative_weight))
            .collect()
    });
    let mut indices = match find_repeated_rows(table, None, runtime)? {
        Some(repeated) => merge_duplicates(&repeated, rows, &mut weights),
        None => (0..rows.len()).collect(),
    };
    indices.shuffle(&mut random::create_stream(seed, 1));

    let mut points = Matrix::zeros(table.column_count(), indices.len());
    let column_cost = 10.0 * table.row_count() as f64;
    runtime.map_items(points.iter_rows_mut(), column_cost, |column, values| {
        values
            .iter_mut()
            .zip(&indices)
            .for_each(|(value, &point)| *value = scaled[(column, point)]);
        let width = dequantization_widths[column];
        if width > 0.0 {
            let generator = &mut random::create_stream(seed, 2 + column as u64);
            values.iter_mut().for_each(|value| *value += width * (generator.random::<f64>() - 0.5));
        }
        Ok(())
    })?;
    let weights = weights.map(|weights| indices.iter().map(|&point| weights[point]).collect());
    Ok(WeightedSample::new(points, weights))
}

fn read_scaled_points(
    table: &Table<'_>,
    profiled: &ProfiledTable<'_>,
    rows: &[usize],
    runtime: &Runtime,
) -> Result<Matrix> {
    let (column_count, strip_width) = (table.column_count(), table.block_row_count());
    let mut points = Matrix::zeros(column_count, rows.len());
    let strip_cost = (2 * strip_width * column_count) as f64;
    runtime.map_items(points.strips_mut(strip_width), strip_cost, |strip_index, strip| {
        let block = profiled.read_scaled(&rows[strip_index * strip_width..][..strip[0].len()]);
        for (target, source) in strip.into_iter().zip(block.iter_rows()) {
            target.copy_from_slice(source);
        }
        Ok(())
    })?;
    Ok(points)
}

/// Adds the weights of duplicates to one representative, and returns the indices into `rows` to
/// keep. A held-out row then has no duplicate among the training rows.
fn merge_duplicates(
    repeated: &RepeatedRows,
    rows: &[usize],
    weights: &mut Option<Vec<f64>>,
) -> Vec<usize> {
    let count = rows.len();
    let get_group = |&index: &usize| repeated.distinct_indices[rows[index]];
    let mut by_group: Vec<usize> = (0..count).collect();
    by_group.sort_by_key(get_group);
    let max_group_size =
        (count / PREPARATION.duplicate_limit_divisor).max(PREPARATION.min_duplicate_limit);
    let mut is_kept = vec![true; count];
    for group in by_group.chunk_by(|first, second| get_group(first) == get_group(second)) {
        if (2..=max_group_size).contains(&group.len()) {
            let weights = weights.get_or_insert_with(|| vec![1.0; count]);
            weights[group[0]] = group.iter().map(|&index| weights[index]).sum();
            group[1..].iter().for_each(|&index| is_kept[index] = false);
        }
    }
    (0..count).filter(|&index| is_kept[index]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn duplicates_are_merged_up_to_the_group_size_limit() {
        let distinct_indices = [vec![0; 4], vec![1; 5], vec![2]].concat();
        let repeated = RepeatedRows { distinct_rows: vec![0, 4, 9], distinct_indices };
        let (rows, mut weights): (Vec<usize>, _) = ((0..10).collect(), None);
        assert_eq!(merge_duplicates(&repeated, &rows, &mut weights), [0, 4, 5, 6, 7, 8, 9]);
        assert_eq!(weights.unwrap(), [vec![4.0], vec![1.0; 9]].concat());
    }
}
