//! The input of the search: sorted by band and time, and standardized within each band.

use std::ops::Range;

use pp_numeric::{Result, ensure, order, simd};

use crate::sampling::{Sampling, compute_baseline};

/// The bound on standardized values and errors, which keeps their sums of squares accurate.
const MAX_STANDARDIZED: f64 = 1e6;
/// The minimum noise variance in standardized units, so that exact data do not divide by zero.
pub const MIN_VARIANCE: f64 = 1e-12;

/// A series as the caller provides it. All numbers are finite, and the rows are in any order.
#[derive(Clone, Copy)]
pub struct Observations<'a> {
    /// The time of each measurement.
    pub time: &'a [f64],
    /// The measurements.
    pub value: &'a [f64],
    /// The positive standard error of each value.
    pub error: Option<&'a [f64]>,
    /// The zero-based band index of each value.
    pub band: Option<&'a [usize]>,
}

impl Observations<'_> {
    /// Checks that all columns have the same length.
    pub(crate) fn check_lengths(&self) -> Result<()> {
        let row_count = self.time.len();
        for (name, length) in [
            ("value", Some(self.value.len())),
            ("error", self.error.map(<[_]>::len)),
            ("band", self.band.map(<[_]>::len)),
        ] {
            let length = length.unwrap_or(row_count);
            ensure!(length == row_count, "{name} has {length} rows; time has {row_count}");
        }
        Ok(())
    }

    /// Returns the row indices of each band, in time order.
    fn group_rows_by_band(&self) -> Vec<Vec<usize>> {
        let band_count = self.band.and_then(|band| band.iter().max()).map_or(1, |last| last + 1);
        let mut band_rows = vec![Vec::new(); band_count];
        for row in argsort_times(self.time) {
            band_rows[self.band.map_or(0, |band| band[row])].push(row);
        }
        band_rows
    }
}

/// One non-constant band.
pub struct Band {
    /// Its index in the observations.
    pub input_index: usize,
    pub rows: Range<usize>,
    /// The divisor of its standardized values.
    pub scale: f64,
    /// The lower quartile of its squared errors.
    pub quartile_variance: f64,
}

impl Band {
    /// Takes one fixed-point step toward the maximum-likelihood `jitter`: the variance of this
    /// band in excess of `error_variance`. `to_square` maps `values` to squared residuals.
    pub fn update_jitter(
        &self,
        jitter: f64,
        values: &[f64],
        error_variance: &[f64],
        to_square: impl Fn(f64) -> f64,
    ) -> f64 {
        let [excess, total_weight] =
            simd::sum_pair_terms(values, error_variance, |value, variance| {
                let weight = (variance + jitter).powi(-2);
                [weight * (to_square(value) - variance), weight]
            });
        (excess / total_weight).max(0.25 * self.quartile_variance)
    }
}

/// The standardized observations.
pub struct Series {
    /// The times relative to `epoch`, in units of `time_unit`.
    pub time: Vec<f64>,
    pub value: Vec<f64>,
    /// The squared errors, or zeros.
    pub error_variance: Vec<f64>,
    /// The row indices of all bands, in time order.
    pub time_order: Vec<usize>,
    /// The non-constant bands. A constant band has no information on the period, and no rows here.
    pub bands: Vec<Band>,
    /// The center subtracted from each band of the observations.
    pub centers: Vec<f64>,
    /// The midpoint of the baseline.
    pub epoch: f64,
    /// A power of two near the baseline, so that squared times neither overflow nor round.
    pub time_unit: f64,
    pub sampling: Sampling,
}

impl Series {
    pub fn new(data: Observations) -> Result<Self> {
        data.check_lengths()?;
        let baseline = compute_baseline(data.time)?;
        let epoch = simd::min_max(data.time).0 + baseline / 2.0;
        let time_unit = baseline.log2().floor().exp2();
        let band_rows = data.group_rows_by_band();

        let (mut time, mut value, mut error_variance) = (Vec::new(), Vec::new(), Vec::new());
        let (mut bands, mut centers) = (Vec::new(), vec![0.0; band_rows.len()]);
        for (input_index, rows) in band_rows.iter().enumerate().filter(|(_, rows)| !rows.is_empty())
        {
            let values = gather_rows(data.value, rows);
            let errors = data.error.map_or(vec![0.0; rows.len()], |error| gather_rows(error, rows));
            let quartile_error = order::quantile(&mut errors.clone(), 0.25);
            let (center, scale) = estimate_center_and_scale(&values, &errors, quartile_error);
            centers[input_index] = center;
            if scale > 0.0 {
                let to_variance = |error: f64| (error / scale).min(MAX_STANDARDIZED).powi(2);
                let (start, quartile_variance) = (time.len(), to_variance(quartile_error));
                let band_rows = start..start + rows.len();
                bands.push(Band { input_index, rows: band_rows, scale, quartile_variance });
                time.extend(rows.iter().map(|&row| (data.time[row] - epoch) / time_unit));
                value.extend(values.iter().map(|value| {
                    ((value - center) / scale).clamp(-MAX_STANDARDIZED, MAX_STANDARDIZED)
                }));
                error_variance.extend(errors.into_iter().map(to_variance));
            }
        }
        let band_times: Vec<&[f64]> = bands.iter().map(|band| &time[band.rows.clone()]).collect();
        let sampling = Sampling::new(&band_times, baseline / time_unit);
        let time_order = argsort_times(&time);
        Ok(Self {
            time,
            value,
            error_variance,
            time_order,
            bands,
            centers,
            epoch,
            time_unit,
            sampling,
        })
    }

    /// Copies `bands[index]` into a series of its own.
    pub fn select_band(&self, index: usize) -> Self {
        let band = &self.bands[index];
        Self {
            time: self.time[band.rows.clone()].to_vec(),
            value: self.value[band.rows.clone()].to_vec(),
            error_variance: self.error_variance[band.rows.clone()].to_vec(),
            bands: vec![Band { input_index: 0, rows: 0..band.rows.len(), ..*band }],
            time_order: (0..band.rows.len()).collect(),
            centers: vec![self.centers[band.input_index]],
            ..*self
        }
    }

    /// Copies the given ascending `rows`, which must include the first of each band.
    pub fn select_rows(&self, rows: &[usize]) -> Self {
        let locate = |row: usize| rows.partition_point(|&other| other < row);
        let bands = (self.bands.iter())
            .map(|band| Band { rows: locate(band.rows.start)..locate(band.rows.end), ..*band });
        let time = gather_rows(&self.time, rows);
        Self {
            time_order: argsort_times(&time),
            time,
            value: gather_rows(&self.value, rows),
            error_variance: gather_rows(&self.error_variance, rows),
            bands: bands.collect(),
            centers: self.centers.clone(),
            ..*self
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.time.len()
    }
}

/// Copies the elements of `column` at the indices `rows`.
pub fn gather_rows<T: Copy>(column: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| column[row]).collect()
}

fn argsort_times(time: &[f64]) -> Vec<usize> {
    if time.is_sorted() { (0..time.len()).collect() } else { order::argsort(time) }
}

/// Estimates the weighted mean and standard deviation of the winsorized values.
fn estimate_center_and_scale(value: &[f64], error: &[f64], quartile_error: f64) -> (f64, f64) {
    let mut winsorized = value.to_vec();
    let (low, high) = winsorize_values(&mut winsorized);
    if low == high {
        return (low, 0.0);
    }
    simd::map_in_place(&mut winsorized, |value| (value - low) / (high - low));
    let mut weight = vec![1.0; value.len()];
    if quartile_error > 0.0 {
        simd::update_elements(&mut weight, error, |_, error| {
            1.0 / (1.0 + (error / quartile_error).powi(2))
        });
    }
    let (mean, variance) = compute_mean_and_variance(&winsorized, &weight);
    (low + mean * (high - low), variance.sqrt() * (high - low))
}

/// Computes the mean and variance of values `y` with weights `w`.
pub fn compute_mean_and_variance(value: &[f64], weight: &[f64]) -> (f64, f64) {
    let [total, sum] = simd::sum_pair_terms(weight, value, |w, y| [w, w * y]);
    let mean = sum / total;
    (mean, simd::sum_pair_terms(weight, value, |w, y| [w * (y - mean) * (y - mean)])[0] / total)
}

/// Clips the most extreme values to 20% beyond the range of the others, and returns the bounds.
pub fn winsorize_values(values: &mut [f64]) -> (f64, f64) {
    clip_extremes(values, 0.2)
}

/// Clips the most extreme values to `relative_margin` times the range of the others beyond that
/// range, and returns the bounds.
///
/// At most one value plus one in 200 is clipped at each end, which preserves narrow eclipses. If
/// the others are constant, as in a sparse pulse train, at most one is.
pub fn clip_extremes(values: &mut [f64], relative_margin: f64) -> (f64, f64) {
    let (count, mut scratch) = (values.len(), values.to_vec());
    let mut select_bounds = |rank: usize| {
        (order::select_rank(&mut scratch, rank), order::select_rank(&mut scratch, count - 1 - rank))
    };
    let min_rank = usize::from(count >= 6);
    let (mut low, mut high) = select_bounds(min_rank + count / 200);
    if low == high {
        (low, high) = select_bounds(min_rank);
    }
    let margin = relative_margin * (high - low);
    simd::map_in_place(values, |value| value.max(low - margin).min(high + margin));
    (low - margin, high + margin)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn winsorizing_clips_only_values_beyond_the_margin() {
        let mut values = [-1.0, 0.0, 4.0, 5.0, 10.0, 1e9];
        assert_eq!(winsorize_values(&mut values), (-2.0, 12.0));
        assert_eq!(values, [-1.0, 0.0, 4.0, 5.0, 10.0, 12.0]);
    }

    #[test]
    fn length_mismatch_reports_column_and_lengths() {
        let data = Observations { time: &[0.0; 3], value: &[0.0; 2], error: None, band: None };
        assert_eq!(data.check_lengths().unwrap_err().to_string(), "value has 2 rows; time has 3");
    }
}
