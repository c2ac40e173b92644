//! Period searches of many series, each on one thread.

use std::ops::Range;

use pp_numeric::{Error, Result, Runtime, ensure};

use crate::find::{Periods, find_periods};
use crate::model::Options;
use crate::series::{Observations, gather_rows};

/// Progress units for each group: large, so that the units of each inner search are negligible.
const PROGRESS_UNITS: usize = 1 << 16;
/// The limit on bands in one group.
const MAX_BANDS: usize = 100;

/// The result for one group of rows.
pub struct GroupResult {
    /// The number of rows excluded for a missing value.
    pub missing_count: usize,
    /// The periods without their shapes and spectra, or the error message.
    pub periods: std::result::Result<Periods, String>,
}

/// Searches consecutive groups of `group_lengths` rows. NaN marks a missing value, and an invalid
/// value fails only its own group.
pub fn find_periods_by_group(
    data: Observations,
    group_lengths: &[usize],
    options: Options,
    runtime: &Runtime,
) -> Result<Vec<GroupResult>> {
    data.check_lengths()?;
    let (total_length, row_count) = (group_lengths.iter().sum::<usize>(), data.time.len());
    ensure!(
        total_length == row_count,
        "group_lengths sum to {total_length}; time has {row_count} rows"
    );
    let groups = group_lengths.iter().scan(0, |end, length| {
        *end += length;
        Some(*end - length..*end)
    });
    runtime.plan_work(PROGRESS_UNITS * group_lengths.len());
    runtime.map_items(groups, 1e6, |_, group| {
        let rows = select_complete_rows(data, group.clone());
        let periods = match search_group(data, &rows, options, runtime) {
            Ok(periods) => Ok(periods),
            Err(error @ (Error::Invalid(_) | Error::Numerical(_))) => Err(error.to_string()),
            Err(error) => return Err(error),
        };
        runtime.advance_progress(PROGRESS_UNITS);
        Ok(GroupResult { missing_count: group.len() - rows.len(), periods })
    })
}

fn select_complete_rows(data: Observations, group: Range<usize>) -> Vec<usize> {
    let columns = [Some(data.time), Some(data.value), data.error];
    group.filter(|&row| columns.iter().flatten().all(|column| !column[row].is_nan())).collect()
}

fn search_group(
    data: Observations,
    rows: &[usize],
    options: Options,
    runtime: &Runtime,
) -> Result<Periods> {
    let (time, value) = (gather_rows(data.time, rows), gather_rows(data.value, rows));
    let error = data.error.map(|error| gather_rows(error, rows));
    let band = data.band.map(|band| renumber_bands(gather_rows(band, rows))).transpose()?;
    let group =
        Observations { time: &time, value: &value, error: error.as_deref(), band: band.as_deref() };
    check_group(group)?;
    let mut periods = find_periods(group, options, runtime)?;
    for component in &mut periods.components {
        (component.terms, component.spectrum) = Default::default();
    }
    Ok(periods)
}

/// Numbers the bands of one group from zero, in the order of their indices in the whole frame.
fn renumber_bands(mut band: Vec<usize>) -> Result<Vec<usize>> {
    let mut distinct = band.clone();
    distinct.sort_unstable();
    distinct.dedup();
    let count = distinct.len();
    ensure!(count <= MAX_BANDS, "band has {count} distinct labels; the limit is {MAX_BANDS}");
    band.iter_mut().for_each(|index| *index = distinct.partition_point(|other| other < index));
    Ok(band)
}

fn check_group(group: Observations) -> Result<()> {
    ensure!(
        !group.time.is_empty(),
        "no rows are left: each has a missing time, value, error or band"
    );
    let errors = group.error.unwrap_or_default();
    for (name, column) in [("time", group.time), ("value", group.value), ("error", errors)] {
        ensure!(column.iter().all(|value| value.is_finite()), "{name} has infinity");
    }
    let min_error = errors.iter().copied().fold(1.0, f64::min);
    ensure!(min_error > 0.0, "error must be positive; its minimum is {min_error}");
    Ok(())
}
