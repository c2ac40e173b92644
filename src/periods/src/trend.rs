//! A polynomial trend for each band, in the Legendre basis over the baseline.

use std::ops::Range;

use pp_numeric::simd;

use crate::cholesky::IncrementalCholesky;
use crate::harmonics::compute_cos_sin;
use crate::series::Series;
use crate::target::Target;

struct TrendOptions {
    /// The chi-square that each coefficient of an automatic trend must add, beyond the log of the
    /// point count that the Bayesian information criterion requires.
    extra_penalty: f64,
    /// The spacing of the scan of slow sinusoids, in cycles over the baseline.
    scan_step_cycles: f64,
    /// That scan takes every n-th row of a band, so that about this many remain.
    scan_row_count: usize,
}

const OPTIONS: TrendOptions =
    TrendOptions { extra_penalty: 6.0, scan_step_cycles: 0.06, scan_row_count: 400 };

/// Writes the first Legendre polynomials at `x = 2 time / baseline`.
pub fn write_legendre_basis(series: &Series, time: f64, basis: &mut [f64]) {
    let x = 2.0 * time / series.sampling.baseline;
    let (mut previous, mut current) = (0.0, 1.0);
    for (degree, value) in basis.iter_mut().enumerate() {
        let degree = degree as f64;
        *value = current;
        (previous, current) =
            (current, ((2.0 * degree + 1.0) * x * current - degree * previous) / (degree + 1.0));
    }
}

/// Computes one column for each Legendre polynomial up to `degree`.
fn compute_legendre_columns(series: &Series, time: &[f64], degree: usize) -> Vec<Vec<f64>> {
    let (mut columns, scale) = (vec![vec![1.0; time.len()]], 2.0 / series.sampling.baseline);
    for index in 0..degree {
        let (order, mut next) = (index as f64, columns[index].clone());
        let factor = scale * (2.0 * order + 1.0) / (order + 1.0);
        simd::update_elements(&mut next, time, |current, time| factor * time * current);
        simd::add_scaled(&mut next, -order / (order + 1.0), &columns[index.saturating_sub(1)]);
        columns.push(next);
    }
    columns
}

/// Factors the weighted regression of `value` on `columns`, and returns the decrease in the sum of
/// squares from each.
fn regress_columns(
    columns: &[&[f64]],
    value: &[f64],
    weight: &[f64],
) -> (IncrementalCholesky, Vec<f64>) {
    let (mut cholesky, mut weighted) = (IncrementalCholesky::default(), weight.to_vec());
    let decreases = columns.iter().enumerate().map(|(index, column)| {
        weighted.copy_from_slice(weight);
        simd::update_elements(&mut weighted, column, |weight, entry| weight * entry);
        let products: Vec<f64> =
            columns[..=index].iter().map(|other| simd::dot(&weighted, other)).collect();
        let precision = (1e-12 * products[index]).max(f64::MIN_POSITIVE);
        cholesky.push_column(&products, simd::dot(&weighted, value), precision).0
    });
    let decreases = decreases.collect();
    (cholesky, decreases)
}

/// The weighted regression of one band on the `nuisance` columns and then the polynomials.
struct BandRegression<'a> {
    nuisance: Vec<&'a [f64]>,
    polynomials: Vec<Vec<f64>>,
    coefficients: Vec<f64>,
    decreases: Vec<f64>,
}

impl<'a> BandRegression<'a> {
    fn new(
        series: &Series,
        rows: Range<usize>,
        degree: usize,
        [value, weight]: [&[f64]; 2],
        nuisance: &'a [Vec<f64>],
    ) -> Self {
        let polynomials = compute_legendre_columns(series, &series.time[rows.clone()], degree);
        let nuisance: Vec<&[f64]> = nuisance.iter().map(|column| &column[rows.clone()]).collect();
        let columns: Vec<&[f64]> =
            nuisance.iter().copied().chain(polynomials.iter().map(Vec::as_slice)).collect();
        let (cholesky, decreases) = regress_columns(&columns, &value[rows.clone()], &weight[rows]);
        Self {
            coefficients: cholesky.solve_prefix(columns.len()),
            nuisance,
            polynomials,
            decreases,
        }
    }

    fn subtract_polynomial(&self, value: &mut [f64]) {
        for (column, coefficient) in
            self.polynomials.iter().zip(&self.coefficients[self.nuisance.len()..])
        {
            simd::add_scaled(value, -coefficient, column);
        }
    }
}

/// Subtracts each band's weighted least-squares polynomial from `value`, and returns their
/// coefficients. The `nuisance` columns are fitted with it, but not subtracted.
pub fn remove_trend(
    series: &Series,
    degree: usize,
    value: &mut [f64],
    weight: &[f64],
    nuisance: &[Vec<f64>],
) -> Vec<Vec<f64>> {
    let band_coefficients = series.bands.iter().map(|band| {
        let mut fit =
            BandRegression::new(series, band.rows.clone(), degree, [value, weight], nuisance);
        fit.subtract_polynomial(&mut value[band.rows.clone()]);
        fit.coefficients.split_off(nuisance.len())
    });
    band_coefficients.collect()
}

/// Adds each band's polynomial with the given `coefficients` to `value`.
pub fn add_trend(series: &Series, coefficients: &[Vec<f64>], value: &mut [f64]) {
    for (band, coefficients) in series.bands.iter().zip(coefficients) {
        let time = &series.time[band.rows.clone()];
        let columns = compute_legendre_columns(series, time, coefficients.len() - 1);
        for (column, &coefficient) in columns.iter().zip(coefficients) {
            simd::add_scaled(&mut value[band.rows.clone()], coefficient, column);
        }
    }
}

/// Selects the degree of the trend of `target` by an information criterion. The sample size is
/// reduced for the lag-one autocorrelation of the residuals.
pub fn select_degree(target: &Target, max_degree: usize, nuisance: &[Vec<f64>]) -> usize {
    let (series, mut residual) = (target.series, target.winsorized.clone());
    let mut decreases = vec![0.0; max_degree];
    for band in &series.bands {
        let data = [target.winsorized.as_slice(), &target.weight];
        let fit = BandRegression::new(series, band.rows.clone(), max_degree, data, nuisance);
        simd::add_scaled(&mut decreases, 1.0, &fit.decreases[nuisance.len() + 1..]);
        fit.subtract_polynomial(&mut residual[band.rows.clone()]);
        for (column, coefficient) in fit.nuisance.iter().zip(&fit.coefficients) {
            simd::add_scaled(&mut residual[band.rows.clone()], -coefficient, column);
        }
    }
    simd::update_elements(&mut residual, &target.weight, |value, weight| value * weight.sqrt());
    let (row_count, band_count) = (series.len() as f64, series.bands.len() as f64);
    let degrees_of_freedom = row_count - band_count * (nuisance.len() + max_degree + 1) as f64;
    let squares = simd::dot(&residual, &residual).max(f64::MIN_POSITIVE);
    let correlation = simd::dot(&residual[1..], &residual[..residual.len() - 1]) / squares;
    // The limit keeps an effective sample of 50 points, so that a steep smooth trend is selected.
    let inflation = ((1.0 + correlation) / (1.0 - correlation)).clamp(1.0, 1.0 + row_count / 50.0);
    let penalty = band_count * (row_count.ln() + OPTIONS.extra_penalty);
    let (mut best, mut score) = ((0.0, 0), 0.0);
    let mut remaining = squares + simd::sum(&decreases);
    for (degree, decrease) in (1..).zip(decreases) {
        let log_ratio = (remaining / (remaining - decrease).max(squares)).ln();
        remaining -= decrease;
        score += degrees_of_freedom.max(0.0) * log_ratio / inflation - penalty;
        if score > best.0 {
            best = (score, degree);
        }
    }
    best.1
}

/// Fits a sinusoid jointly with a polynomial at frequencies from `low` to `high`. Returns the
/// frequency of each local maximum of the variance that it adds, and that variance.
pub fn scan_slow_sinusoids(target: &Target, degree: usize, low: f64, high: f64) -> Vec<[f64; 2]> {
    let (series, step) =
        (target.series, OPTIONS.scan_step_cycles / target.series.sampling.baseline);
    if high <= low {
        return Vec::new();
    }
    let mut variances = vec![0.0; ((high - low) / step) as usize + 4];
    for band in &series.bands {
        // Means of consecutive rows keep the slow part of the series, and average out the rest.
        let size = band.rows.len().div_ceil(OPTIONS.scan_row_count);
        let [time, value, weight] = [&series.time, &target.winsorized, &target.weight].map(|all| {
            let chunks = all[band.rows.clone()].chunks(size);
            chunks.map(|chunk| simd::sum(chunk) / chunk.len() as f64).collect::<Vec<f64>>()
        });
        let polynomials = compute_legendre_columns(series, &time, degree);
        let scale = band.rows.len() as f64 / (series.len() as f64 * simd::sum(&weight));
        for (index, variance) in variances.iter_mut().enumerate() {
            let frequency = low + (index as f64 - 1.0) * step;
            let sinusoid = compute_sinusoid_columns(&time, frequency);
            let columns: Vec<&[f64]> =
                polynomials.iter().chain(&sinusoid).map(Vec::as_slice).collect();
            *variance +=
                scale * simd::sum(&regress_columns(&columns, &value, &weight).1[degree + 1..]);
        }
    }
    let maxima =
        variances.array_windows().enumerate().filter_map(|(index, &[before, peak, after])| {
            let shift = 0.5 * (after - before) / (2.0 * peak - before - after);
            let frequency = low + (index as f64 + shift) * step;
            (peak > before && peak >= after && (low..=high).contains(&frequency))
                .then_some([frequency, peak])
        });
    maxima.collect()
}

/// Computes the cosine and the sine at `frequency` as two columns.
pub fn compute_sinusoid_columns(time: &[f64], frequency: f64) -> [Vec<f64>; 2] {
    let (cos, sin) =
        time.iter().map(|time| <(f64, f64)>::from(compute_cos_sin(time * frequency))).unzip();
    [cos, sin]
}
