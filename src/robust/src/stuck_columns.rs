//! Columns that have one value in nearly all rows.

use pp_preprocess::profile::ProfiledTable;

/// A value that fewer rows than this fraction depart from is stuck.
const MAX_DEPARTURE_FRACTION: f64 = 0.05;
/// A column that is stuck at 0 and has more other values than this is sparse, not faulty.
const MAX_FAULT_VALUE_COUNT: usize = 3;
/// The distance of the nearest departure from a stuck value, in scales: beyond every cutoff.
const DEPARTURE_DISTANCE: f64 = 100.0;

/// Shrinks the scale of each stuck column, so that its other values are outliers.
///
/// A profile takes such a column's scale from its departures, which makes them typical. That is right
/// for an indicator (0 and 1, 1 and 2, or -1 and 1) and for a sparse column, which keep their scales.
pub fn shrink_stuck_scales(columns: &mut ProfiledTable<'_>, sample: &[usize]) {
    let table = columns.table;
    for (column, profile) in columns.profiles.iter_mut().enumerate() {
        if !profile.is_few_valued() {
            continue;
        }
        let mut departures: Vec<f64> = (sample.iter())
            .map(|&row| (table.get(row, column) - profile.center).abs())
            .filter(|&departure| departure > 0.0)
            .collect();
        if departures.len() as f64 >= MAX_DEPARTURE_FRACTION * sample.len() as f64 {
            continue;
        }
        departures.sort_unstable_by(f64::total_cmp);
        departures.dedup();
        let Some(&nearest) = departures.first() else { continue };
        let is_indicator = nearest == 1.0 || nearest == 2.0;
        let is_sparse = profile.center == 0.0 && departures.len() > MAX_FAULT_VALUE_COUNT;
        if !is_indicator && !is_sparse {
            profile.scale = (nearest / DEPARTURE_DISTANCE).max(f64::MIN_POSITIVE);
            profile.rounding = 0.0;
        }
    }
}
