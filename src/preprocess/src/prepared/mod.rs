//! The map from a table to the coordinates that are searched: inlier rows, rank and whitening.

mod directions;
mod points;
mod principal_components;
mod statistics;
mod whitening;

use pp_index::Invariance;
use pp_numeric::{Matrix, Result, Runtime, Table, ensure, random};

use self::statistics::ColumnMoments;
use crate::isolated_outliers::find_isolated_outliers;
use crate::profile::ProfiledTable;
use crate::repeated_rows::{RepeatedRows, find_repeated_rows};

/// The most columns for which a covariance matrix is formed. It takes quadratic memory, and
/// whitening takes cubic time.
pub const MAX_COVARIANCE_COLUMNS: usize = 5000;

struct SampleOptions {
    /// The rows that suffice for the medians, scales and levels of the columns.
    min_row_count: usize,
    /// The rows for each column that suffice for the covariance of the outlier search.
    rows_per_column: usize,
    /// With fewer distinct rows, the table is discrete even if they have no ties.
    min_distinct_row_count: usize,
}

const SAMPLE: SampleOptions =
    SampleOptions { min_row_count: 2048, rows_per_column: 10, min_distinct_row_count: 100 };

/// What is done to the columns before the search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scaling {
    /// Whitening without the isolated outliers, and with few-valued columns as normal scores.
    Robust,
    /// Whitening by the mean and the covariance of all rows.
    Classical,
    /// Each column to unit variance.
    Standardize,
    /// Centering only.
    Off,
}

/// The properties of the projection index that affect the preprocessing.
#[derive(Clone, Copy)]
pub struct IndexRequirements<'a> {
    /// Its invariance class.
    pub invariance: Invariance,
    /// The class of each row. The majority of a class is never excluded.
    pub labels: Option<&'a [usize]>,
    /// Whether a few-valued column would maximize it by itself.
    pub seeks_non_normality: bool,
}

/// The options of [`PreparedTable::with_options`].
#[derive(Clone, Copy, Debug)]
pub struct PreparationOptions {
    /// What is done to the columns.
    pub scaling: Scaling,
    /// Whether [`Scaling::Robust`] excludes the isolated outliers.
    pub exclude_outliers: bool,
    /// The rank is not reduced below this, unless the columns are linearly dependent.
    pub min_dimension: usize,
    /// The seed of the row sample and of the normal scores.
    pub seed: u64,
}

/// The number of search coordinates, and why it is less than the number of columns.
#[derive(Clone, Copy, Debug)]
pub struct Rank {
    /// The number of non-constant columns.
    pub varying_count: usize,
    /// The number of search coordinates.
    pub dimension: usize,
    /// The number of directions removed because their variance is only rounding error.
    pub rounding_count: usize,
    /// Whether the coordinates are the leading principal components of a wide table.
    pub is_wide: bool,
}

/// The linear map from the scaled columns to the search coordinates.
enum CoordinateMap {
    /// `weights` has a row for each coordinate. A wide table has no `covariance` of its columns.
    Whitened { weights: Matrix, covariance: Option<Matrix> },
    /// The index and the factor of each varying column. Its size is linear in the column count.
    Scaled(Vec<(usize, f64)>),
}

/// A coordinate map, with the statistics of the scaled columns that it was fitted to.
struct Coordinates {
    map: CoordinateMap,
    /// The moments of the observed values.
    observed: ColumnMoments,
    /// The moments after few-valued columns are replaced by normal scores.
    searched: ColumnMoments,
    rounding_count: usize,
}

impl Coordinates {
    /// For a search that uses no normal scores.
    fn from_observed(map: CoordinateMap, observed: ColumnMoments) -> Self {
        Self { map, searched: observed.clone(), observed, rounding_count: 0 }
    }
}

/// A table with its outliers, its rank and its search coordinates.
pub struct PreparedTable<'a> {
    columns: ProfiledTable<'a>,
    /// The indices of the rows that are searched.
    rows: Vec<usize>,
    /// The indices of the excluded rows, in ascending order.
    pub outliers: Vec<usize>,
    /// Whether more than half of the rows are identical.
    pub mostly_identical: bool,
    coordinates: Coordinates,
}

impl<'a> PreparedTable<'a> {
    /// [`PreparedTable::with_options`] for a search of at most two directions.
    pub fn new(
        table: &'a Table<'a>,
        requirements: IndexRequirements<'_>,
        scaling: Scaling,
        seed: u64,
        runtime: &Runtime,
    ) -> Result<Self> {
        let options =
            PreparationOptions { scaling, exclude_outliers: true, min_dimension: 2, seed };
        Self::with_options(table, requirements, options, runtime)
    }

    /// Profiles the columns, finds the outliers, and fits the search coordinates.
    pub fn with_options(
        table: &'a Table<'a>,
        requirements: IndexRequirements<'_>,
        options: PreparationOptions,
        runtime: &Runtime,
    ) -> Result<Self> {
        let PreparationOptions { scaling, min_dimension, seed, .. } = options;
        let IndexRequirements { invariance, labels, seeks_non_normality } = requirements;
        let row_count = table.row_count();
        ensure!(row_count > 1, "X has 1 sample, and a view needs at least two rows");
        let sample = sample_profile_rows(row_count, table.column_count(), seed);
        let use_scores = scaling == Scaling::Robust && seeks_non_normality;
        let mut columns = ProfiledTable::new(table, &sample, use_scores, seed, runtime)?;
        let is_whitened = matches!(scaling, Scaling::Robust | Scaling::Classical);
        let is_wide = (is_whitened && table.column_count() > MAX_COVARIANCE_COLUMNS)
            || ((is_whitened || invariance == Invariance::Affine)
                && has_too_few_rows(&columns, min_dimension));
        // A principal component averages many columns, so none of them dominates the index.
        columns.uses_normal_scores &= !is_wide;
        if columns.uses_normal_scores && ties_are_repeated_rows(&columns, &sample, runtime)? {
            columns.uses_normal_scores = false;
        }

        let outliers = if scaling != Scaling::Robust || !options.exclude_outliers {
            Vec::new()
        } else if is_wide {
            principal_components::find_outliers(&columns, labels, options, runtime)?
        } else {
            find_isolated_outliers(&columns, &sample, labels, runtime)?
        };
        let mut excluded = outliers.iter().peekable();
        let mut rows = Vec::with_capacity(row_count);
        rows.extend((0..row_count).filter(|row| excluded.next_if_eq(&row).is_none()));

        let coordinates = if is_wide {
            principal_components::fit_coordinates(&columns, &rows, options, runtime)?
        } else if is_whitened {
            whitening::fit_coordinates(&columns, &rows, min_dimension, runtime)?
        } else {
            let moments = ColumnMoments::from_rows(&columns, &rows, runtime)?;
            let factors = match scaling {
                Scaling::Off => moments.list_factors(|column| columns.profiles[column].scale),
                _ => moments.list_standardizing_factors(),
            };
            Coordinates::from_observed(CoordinateMap::Scaled(factors), moments)
        };
        coordinates.observed.check_variation()?;
        if invariance == Invariance::Unknown {
            rows = (0..row_count).collect();
        }
        let mostly_identical = columns.mostly_identical(&sample);
        Ok(Self { columns, rows, outliers, mostly_identical, coordinates })
    }

    /// The index in the table of each search point.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// The number of search coordinates.
    pub fn dimension(&self) -> usize {
        match &self.coordinates.map {
            CoordinateMap::Whitened { weights, .. } => weights.row_count(),
            CoordinateMap::Scaled(factors) => factors.len(),
        }
    }

    /// The rank of the search coordinates, with the causes of its reduction.
    pub fn rank(&self) -> Rank {
        let Coordinates { map, observed, rounding_count, .. } = &self.coordinates;
        Rank {
            varying_count: observed.list_standardizing_factors().len(),
            dimension: self.dimension(),
            rounding_count: *rounding_count,
            is_wide: matches!(map, CoordinateMap::Whitened { covariance: None, .. }),
        }
    }

    /// Makes the standardized columns the search coordinates. The outliers stay excluded.
    pub fn disable_whitening(&mut self) {
        let factors = self.coordinates.observed.list_standardizing_factors();
        self.coordinates.map = CoordinateMap::Scaled(factors);
    }

    /// The mean of each column over the inlier rows.
    pub fn center(&self) -> Vec<f64> {
        (self.columns.profiles.iter().zip(&self.coordinates.observed.means))
            .map(|(profile, mean)| profile.center + profile.scale * mean)
            .collect()
    }

    /// The standard deviation of each column over the inlier rows.
    pub fn scale(&self) -> impl Iterator<Item = f64> {
        (self.columns.profiles.iter().zip(&self.coordinates.observed.deviations))
            .map(|(profile, deviation)| profile.scale * deviation)
    }
}

/// Returns the indices of the rows from which the columns are profiled.
pub fn sample_profile_rows(row_count: usize, column_count: usize, seed: u64) -> Vec<usize> {
    let sample_size = match column_count {
        count if count > MAX_COVARIANCE_COLUMNS => SAMPLE.min_row_count,
        count => SAMPLE.min_row_count.max(SAMPLE.rows_per_column * count),
    };
    random::sample_indices(&mut random::create_stream(seed, 8), row_count, sample_size)
}

/// Returns whether the columns are few-valued only because whole rows repeat, as in a mixture of
/// sources that are often silent together. Normal scores would destroy their linear relations.
fn ties_are_repeated_rows(
    columns: &ProfiledTable<'_>,
    sample: &[usize],
    runtime: &Runtime,
) -> Result<bool> {
    let block = columns.read_scaled(sample);
    let table = Table::from_columns(block.iter_rows().collect());
    Ok(match find_repeated_rows(&table, None, runtime)? {
        Some(RepeatedRows { distinct_rows: rows, .. })
            if rows.len() >= SAMPLE.min_distinct_row_count =>
        {
            !ProfiledTable::new(&table, &rows, true, 0, runtime)?.uses_normal_scores
        }
        _ => false,
    })
}

/// Returns whether the whitened rows would be a regular simplex, which has a projection of every
/// shape, and fewer coordinates would be kept.
fn has_too_few_rows(columns: &ProfiledTable<'_>, min_dimension: usize) -> bool {
    let varying_count = columns.profiles.iter().filter(|profile| !profile.is_constant).count();
    columns.table.row_count() <= varying_count + 1 && varying_count > min_dimension
}
