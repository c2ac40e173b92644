//! The location, scale and resolution of each column, and blocks of a table on a common scale.

use std::sync::LazyLock;

use pp_numeric::{Matrix, Result, Runtime, Table, normal, order, simd};
use pp_search::outlyingness::ScaleRule;

struct ProfileOptions {
    /// A column is few-valued if two rows are tied in it with a higher probability, as with eleven
    /// equally frequent values, or with one value in 30% of the rows.
    max_tie_probability: f64,
    /// With at most this many levels, the MAD of a few-valued column can vanish on a subset.
    max_coarse_level_count: usize,
    /// A value of a few-valued column this many scales from the median is an outlier, not a level.
    max_level_distance: f64,
    /// The size of the lookup table of normal quantiles.
    normal_score_count: usize,
    /// The rounding step is the gap between adjacent values at the quantile `1 / this`.
    step_quantile_divisor: usize,
    /// The fraction `1 / this` of the gaps must equal the step.
    step_support_divisor: usize,
    /// So must this many gaps, if there are as many.
    min_step_support: usize,
    /// The relative difference up to which two gaps are equal. It admits single-precision input.
    step_tolerance: f64,
    /// Values with more decimals are rounded too finely to matter.
    max_decimal_count: i32,
}

const OPTIONS: ProfileOptions = ProfileOptions {
    max_tie_probability: 0.09,
    max_coarse_level_count: 10,
    max_level_distance: 50.0,
    normal_score_count: 4096,
    step_quantile_divisor: 10,
    step_support_divisor: 5,
    min_step_support: 3,
    step_tolerance: 1e-3,
    max_decimal_count: 8,
};

/// The statistics of one column, from a sample of the rows.
pub struct ColumnProfile {
    /// Its median.
    pub center: f64,
    /// A robust, positive scale.
    pub scale: f64,
    /// The step of the lattice that its values fill, in units of `scale`, or zero.
    pub rounding: f64,
    /// The last decimal place that its values use, in units of `scale`, or zero. Unlike `rounding`,
    /// it is known even if the values are sparse on their lattice.
    pub(crate) decimal_step: f64,
    /// The fraction of the pairs of distinct rows that are tied in it.
    pub(crate) tie_probability: f64,
    /// Whether all rows of the table, not only the sample, have one value.
    pub(crate) is_constant: bool,
    /// Whether its MAD can vanish on half of the rows: it has a majority value, or few levels.
    is_coarse: bool,
    /// For a few-valued column: each scaled value, with its cumulative fraction of the rows.
    levels: Option<Vec<(f64, f64)>>,
}

impl ColumnProfile {
    /// `all_values` is read only if `sample` is constant.
    fn new(sample: &mut [f64], all_values: impl Iterator<Item = f64>) -> Self {
        sample.sort_unstable_by(f64::total_cmp);
        let row_count = sample.len() as f64;
        let value_counts: Vec<(f64, f64)> =
            sample.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f64)).collect();
        let tied_pair_count: f64 =
            value_counts.iter().map(|(_, count)| count * (count - 1.0)).sum();
        let tie_probability = tied_pair_count / (row_count * (row_count - 1.0)).max(1.0);
        let is_few_valued = tie_probability > OPTIONS.max_tie_probability;
        let spread = ScaleRule::MadOrQuantile.measure_spread(sample, &mut Vec::new());
        let (center, mut scale, mut is_constant) = (spread.center, spread.upper_scale, false);
        if is_few_valued || scale == 0.0 {
            let get_deviation = |value: f64| (value != center).then(|| (value - center).abs());
            let mut deviations = Vec::from_iter(sample.iter().copied().filter_map(get_deviation));
            if deviations.is_empty() {
                deviations.extend(all_values.filter_map(get_deviation));
            }
            is_constant = deviations.is_empty();
            scale = if is_constant { 1.0 } else { scale.max(order::median(&mut deviations)) };
        }
        let scale = scale.clamp(f64::MIN_POSITIVE, f64::MAX);
        let mut cumulative_fraction = 0.0;
        let create_level = |&(value, count): &(f64, f64)| {
            cumulative_fraction += count / row_count;
            ((value - center) * scale.recip(), cumulative_fraction)
        };
        Self {
            center,
            scale,
            rounding: estimate_lattice_step(&value_counts) / scale,
            decimal_step: find_decimal_step(&value_counts) / scale,
            tie_probability,
            is_constant,
            is_coarse: value_counts.iter().any(|&(_, count)| 2.0 * count > row_count)
                || (is_few_valued && value_counts.len() <= OPTIONS.max_coarse_level_count),
            levels: is_few_valued.then(|| value_counts.iter().map(create_level).collect()),
        }
    }

    /// Whether ties are frequent in the column.
    pub fn is_few_valued(&self) -> bool {
        self.levels.is_some()
    }
}

/// Returns the smallest frequent gap between adjacent distinct values, or zero.
fn estimate_lattice_step(value_counts: &[(f64, f64)]) -> f64 {
    let mut gaps: Vec<f64> = value_counts.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
    let gap_count = gaps.len();
    if gap_count == 0 {
        return 0.0;
    }
    let step = order::select_rank(&mut gaps, gap_count / OPTIONS.step_quantile_divisor);
    let support =
        gaps.iter().filter(|&&gap| (gap - step).abs() < OPTIONS.step_tolerance * step).count();
    let min_support = (gap_count / OPTIONS.step_support_divisor).max(OPTIONS.min_step_support);
    if support >= min_support.min(gap_count) { step } else { 0.0 }
}

/// Returns the largest of 1, 0.1, 0.01, ... that divides every value, or zero.
fn find_decimal_step(value_counts: &[(f64, f64)]) -> f64 {
    let divides_values = |factor: &f64| {
        value_counts.iter().all(|&(value, _)| (value * factor).round() / factor == value)
    };
    (0..=OPTIONS.max_decimal_count)
        .map(|decimal_count| 10f64.powi(decimal_count))
        .find(divides_values)
        .map_or(0.0, f64::recip)
}

/// A table read through the profiles of its columns.
pub struct ProfiledTable<'a> {
    /// The table.
    pub table: &'a Table<'a>,
    /// The profile of each column.
    pub profiles: Vec<ColumnProfile>,
    /// Whether some few-valued column is searched as normal scores.
    pub(crate) uses_normal_scores: bool,
    seed: u64,
}

impl<'a> ProfiledTable<'a> {
    /// Profiles the columns from the rows of `sample`.
    pub fn new(
        table: &'a Table<'a>,
        sample: &[usize],
        use_normal_scores: bool,
        seed: u64,
        runtime: &Runtime,
    ) -> Result<Self> {
        let mut block = table.gather_rows(sample.iter().copied());
        let cost = 20.0 * sample.len() as f64;
        let profiles = runtime.map_items(block.iter_rows_mut(), cost, |column, values| {
            Ok(ColumnProfile::new(values, (0..table.row_count()).map(|row| table.get(row, column))))
        })?;
        let uses_normal_scores =
            use_normal_scores && profiles.iter().any(ColumnProfile::is_few_valued);
        Ok(Self { table, profiles, uses_normal_scores, seed })
    }

    /// Whether `column` is searched as normal scores.
    pub(crate) fn is_scored(&self, column: usize) -> bool {
        self.uses_normal_scores && self.profiles[column].is_few_valued()
    }

    /// Returns `(value - center) / scale` for the given `rows`, with one column in each row.
    pub fn read_scaled(&self, rows: &[usize]) -> Matrix {
        let mut block = match rows {
            [first, .., last] if rows.windows(2).all(|pair| pair[1] == pair[0] + 1) => {
                self.table.read_block(*first..last + 1)
            }
            _ => self.table.gather_rows(rows.iter().copied()),
        };
        for (values, profile) in block.iter_rows_mut().zip(&self.profiles) {
            standardize_values(values, profile.center, profile.scale);
        }
        block
    }

    /// [`ProfiledTable::read_scaled`], with normal scores for the few-valued columns if requested.
    ///
    /// A few-valued column would maximize any index of non-normality by itself. Each of its values
    /// becomes the normal quantile of a random rank among its ties. The column is then exactly
    /// normal, and keeps its dependence on the others.
    pub fn read_for_search(&self, rows: &[usize]) -> Matrix {
        const SCORE_COUNT: usize = OPTIONS.normal_score_count;
        static NORMAL_SCORES: LazyLock<Vec<f64>> = LazyLock::new(|| {
            let compute_score = |rank| normal::quantile((rank as f64 + 0.5) / SCORE_COUNT as f64);
            (0..SCORE_COUNT).map(compute_score).collect()
        });
        let mut block = self.read_scaled(rows);
        if !self.uses_normal_scores {
            return block;
        }
        for (column, (values, profile)) in block.iter_rows_mut().zip(&self.profiles).enumerate() {
            let Some(levels) = &profile.levels else { continue };
            let key = hash_integer(self.seed.wrapping_add(column as u64));
            for (value, &row) in values.iter_mut().zip(rows) {
                if value.abs() >= OPTIONS.max_level_distance {
                    continue;
                }
                let level = levels.partition_point(|level| level.0 < *value).min(levels.len() - 1);
                let low = level.checked_sub(1).map_or(0.0, |previous| levels[previous].1);
                let bits = hash_integer(key.wrapping_add(row as u64));
                let uniform = (bits >> 11) as f64 / (1u64 << 53) as f64;
                let fraction = low + uniform * (levels[level].1 - low);
                let rank = (fraction * SCORE_COUNT as f64) as usize;
                *value = NORMAL_SCORES[rank.min(SCORE_COUNT - 1)];
            }
        }
        block
    }

    /// Returns the variance to add to each column of `block`, so that its robust scale is positive:
    /// the square of half a step for a coarse column that varies, and otherwise zero.
    pub fn compute_variance_floors(&self, block: &Matrix) -> Vec<f64> {
        let compute_floor = |(profile, values): (&ColumnProfile, &[f64])| {
            let (min, max) = simd::min_max(values);
            let step = if profile.rounding > 0.0 { profile.rounding.min(1.0) } else { 1.0 };
            if profile.is_coarse && min < max { 0.25 * step * step } else { 0.0 }
        };
        self.profiles.iter().zip(block.iter_rows()).map(compute_floor).collect()
    }

    /// Whether more than half of `rows` are identical. Such a row equals the column medians.
    pub fn mostly_identical(&self, rows: &[usize]) -> bool {
        let equals_medians = |&&row: &&usize| {
            (self.profiles.iter().enumerate())
                .all(|(column, profile)| self.table.get(row, column) == profile.center)
        };
        2 * rows.iter().filter(equals_medians).count() > rows.len()
    }
}

/// Computes `(value - center) / scale` in place, clamped so that its square is finite.
pub fn standardize_values(values: &mut [f64], center: f64, scale: f64) {
    let factor = scale.recip();
    simd::map_in_place(values, |value| ((value - center) * factor).clamp(-1e100, 1e100));
}

/// SplitMix64's output function. Unlike a stream, it gives a row the same number in every pass,
/// whichever rows that pass reads.
pub(crate) fn hash_integer(integer: u64) -> u64 {
    let mut bits = integer.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
