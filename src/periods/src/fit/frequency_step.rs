//! The Gauss-Newton step for the frequency, with the phase as a nuisance parameter.

use pp_numeric::simd;

/// Rows processed at a time, so that the scratch space stays in the cache.
const CHUNK_SIZE: usize = 512;

/// Returns the step and the curvature of the log likelihood in the frequency. `slope` is the
/// derivative of the fit in the phase, so `slope * time` is its derivative in the frequency.
pub fn compute_frequency_step(
    time: &[f64],
    slope: &[f64],
    residual: &[f64],
    weight: &[f64],
) -> (f64, f64) {
    let mut scratch = vec![0.0; 3 * CHUNK_SIZE.min(time.len())];
    let mut sums = [0.0; 5];
    for start in (0..time.len()).step_by(CHUNK_SIZE) {
        let rows = start..time.len().min(start + CHUNK_SIZE);
        let [time, slope, residual, weight] =
            [time, slope, residual, weight].map(|all| &all[rows.clone()]);
        let (weighted_slope, remainder) = scratch.split_at_mut(rows.len());
        let (derivative, weighted_derivative) =
            remainder[..2 * rows.len()].split_at_mut(rows.len());
        for row in 0..rows.len() {
            (weighted_slope[row], derivative[row]) =
                (slope[row] * weight[row], slope[row] * time[row]);
            weighted_derivative[row] = derivative[row] * weight[row];
        }
        let pairs: [(&[f64], &[f64]); 5] = [
            (weighted_slope, slope),
            (weighted_derivative, slope),
            (weighted_derivative, derivative),
            (weighted_slope, residual),
            (weighted_derivative, residual),
        ];
        sums.iter_mut().zip(pairs).for_each(|(sum, (left, right))| *sum += simd::dot(left, right));
    }
    let [phase_curvature, cross_curvature, frequency_curvature, phase_score, frequency_score] =
        sums;
    let mean_time = cross_curvature / phase_curvature.max(f64::MIN_POSITIVE);
    let curvature = (frequency_curvature - mean_time * cross_curvature).max(f64::MIN_POSITIVE);
    ((frequency_score - mean_time * phase_score) / curvature, curvature)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn step_recovers_frequency_offset_despite_phase_offset() {
        let time: Vec<f64> = (0..1300).map(|row| f64::from(row) / 1000.0).collect();
        let slope: Vec<f64> = time.iter().map(|time| (40.0 * time).cos()).collect();
        let weight: Vec<f64> = time.iter().map(|time| 1.0 + time).collect();
        let residual: Vec<f64> =
            time.iter().zip(&slope).map(|(time, slope)| slope * (0.3 + 0.02 * time)).collect();
        assert!((compute_frequency_step(&time, &slope, &residual, &weight).0 - 0.02).abs() < 1e-12);
    }
}
