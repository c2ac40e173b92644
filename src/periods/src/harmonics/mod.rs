//! Moments and Fourier series at uneven times, by whichever of two kernels is faster.

mod basis;
mod binned;
mod recurrence;

pub use basis::{CosSin, Moments, compute_cos_sin, expand_product};

/// Computes the moments of `value` at one frequency.
pub fn compute_moments(
    time: &[f64],
    value: &[f64],
    weight: &[f64],
    frequency: f64,
    harmonic_count: usize,
) -> Moments {
    match binned::is_faster(time.len(), harmonic_count) {
        true => binned::compute_moments(time, value, weight, frequency, harmonic_count),
        false => recurrence::compute_moments(time, value, weight, frequency, harmonic_count),
    }
}

/// Writes a Fourier series to `value` and its phase derivative to `slope`. `terms[0]` is the
/// constant.
pub fn write_series(
    time: &[f64],
    frequency: f64,
    terms: &[CosSin],
    value: &mut [f64],
    slope: &mut [f64],
) {
    match binned::is_faster(time.len(), terms.len().saturating_sub(1)) {
        true => binned::write_series(time, frequency, terms, value, slope),
        false => recurrence::write_series(time, frequency, terms, value, slope),
    }
}

/// Evaluates a Fourier series at each time. `terms[0]` is the constant.
pub fn evaluate_series(time: &[f64], frequency: f64, terms: &[CosSin]) -> Vec<f64> {
    let mut value = vec![0.0; time.len()];
    write_series(time, frequency, terms, &mut value, &mut vec![0.0; time.len()]);
    value
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    const FREQUENCY: f64 = 0.37;

    fn create_samples(count: u32, spacing: f64) -> [Vec<f64>; 3] {
        let time: Vec<f64> = (0..count).map(|i| f64::from(i * i) * spacing - 90.0).collect();
        let value = time.iter().map(|time| time.sin()).collect();
        let weight = time.iter().map(|time| 2.0 + time.cos()).collect();
        [time, value, weight]
    }

    fn evaluate_basis(time: f64, column: usize) -> f64 {
        let angle = TAU * FREQUENCY * time * (column / 2 + 1) as f64;
        [angle.cos(), angle.sin()][column % 2]
    }

    fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
        assert_eq!(actual.len(), expected.len());
        for (actual, expected) in actual.iter().zip(expected) {
            assert!((actual - expected).abs() < tolerance, "{actual} differs from {expected}");
        }
    }

    #[test]
    fn moments_match_direct_sums() {
        let [time, value, weight] = create_samples(37, 0.173);
        let moments = compute_moments(&time, &value, &weight, FREQUENCY, 3);
        for row in 0..6 {
            let sum_products = |other: &dyn Fn(usize) -> f64| -> f64 {
                (0..37).map(|i| weight[i] * evaluate_basis(time[i], row) * other(i)).sum()
            };
            let expected = sum_products(&|i| value[i]);
            assert_close(&[moments.value[row / 2 + 1][row % 2]], &[expected], 1e-10);
            for column in 0..=row {
                let expected = sum_products(&|i| evaluate_basis(time[i], column));
                assert_close(&[moments.compute_gram_entry(row, column)], &[expected], 1e-10);
            }
        }
    }

    #[test]
    fn series_and_slope_match_closed_form() {
        let [time, ..] = create_samples(37, 0.173);
        let (mut value, mut slope) = (vec![0.0; 37], vec![0.0; 37]);
        let terms = [[1.0, 0.0], [0.0, 0.0], [0.0, 3.0]];
        write_series(&time, FREQUENCY, &terms, &mut value, &mut slope);
        for (row, &time) in time.iter().enumerate() {
            assert_close(&[value[row]], &[1.0 + 3.0 * evaluate_basis(time, 3)], 1e-11);
            assert_close(&[slope[row]], &[6.0 * TAU * evaluate_basis(time, 2)], 1e-10);
        }
    }

    #[test]
    fn binned_kernel_matches_recurrence() {
        let [time, value, weight] = create_samples(150, 0.0173);
        for harmonic_count in [5, 8, 64] {
            let [actual, expected] = [binned::compute_moments, recurrence::compute_moments]
                .map(|kernel| kernel(&time, &value, &weight, FREQUENCY, harmonic_count));
            assert_close(actual.weight.as_flattened(), expected.weight.as_flattened(), 1e-8);
            assert_close(actual.value.as_flattened(), expected.value.as_flattened(), 1e-9);
            assert_close(&[actual.sum_of_squares], &[expected.sum_of_squares], 1e-11);
            let [actual, expected] =
                [binned::write_series, recurrence::write_series].map(|kernel| {
                    let (mut value, mut slope) = (vec![0.0; 150], vec![0.0; 150]);
                    kernel(&time, FREQUENCY, &expected.value, &mut value, &mut slope);
                    (value, slope)
                });
            assert_close(&actual.0, &expected.0, 1e-8);
            assert_close(&actual.1, &expected.1, 1e-5);
        }
    }
}
