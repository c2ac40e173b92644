//! Starting points for the search that depend only on the covariance of the windows.

use pp_numeric::fourier::plan_fft;
use pp_numeric::simd;
use rustfft::num_complex::Complex64;

use crate::lags::LagProjector;
use crate::layout::Layout;

/// Returns the identity filter and the whitening filters with zero, minimum and maximum phase.
pub fn create_initial_filters(lags: &LagProjector) -> [Vec<f64>; 4] {
    let row = lags.layout.center_tap().min(lags.whitener.row_count() - 1);
    let causal = lags.whitener.row(row).to_vec();
    let anticausal = causal.iter().rev().copied().collect();
    [create_identity_filter(lags.layout), create_zero_phase_whitener(lags), causal, anticausal]
}

/// Returns the filter that leaves the signal unchanged.
pub fn create_identity_filter(layout: Layout) -> Vec<f64> {
    (0..layout.tap_count()).map(|tap| f64::from(tap == layout.center_tap())).collect()
}

/// Returns the symmetric whitening filter.
///
/// The interpolation error filter has zero phase and a gain of 1 / spectrum, so its square root in
/// the frequency domain whitens the signal.
pub fn create_zero_phase_whitener(lags: &LagProjector) -> Vec<f64> {
    let (center, offsets) = (lags.layout.center_tap(), lags.layout.tap_offsets());
    let fft_size = (4 * offsets[offsets.len() - 1] + 4).next_power_of_two();
    let wrap_offset = |tap: usize| (fft_size + offsets[tap] - offsets[center]) % fft_size;
    let (fft, mut gains) = (plan_fft(fft_size), vec![Complex64::ZERO; fft_size]);
    for (tap, weight) in lags.compute_interpolation_filter(center).into_iter().enumerate() {
        gains[wrap_offset(tap)].re = weight;
    }
    fft.process(&mut gains);
    simd::map_in_place(&mut gains, |gain| gain.re.abs().sqrt().into());
    fft.process(&mut gains);
    (0..offsets.len()).map(|tap| gains[wrap_offset(tap)].re).collect()
}
