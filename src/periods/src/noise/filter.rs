//! The steps of the filter that whitens correlated noise.

use pp_numeric::simd;

/// The predicted processes and the previous innovation of one filtered column.
#[derive(Clone, Copy, Default)]
pub struct FilterState {
    processes: [f64; 2],
    innovation: f64,
}

/// Both stages of the whitening filter at one row.
pub struct FilterStep {
    pub row: usize,
    kalman: KalmanStep,
    correlation: f64,
    /// The factors that standardize the output of each stage.
    scales: [f64; 2],
}

impl FilterStep {
    /// `correlation` is that of this row's Kalman innovation with the previous one.
    pub fn new(row: usize, kalman: KalmanStep, correlation: f64) -> Self {
        let scales = [kalman.precision, (1.0 - correlation * correlation).recip()].map(f64::sqrt);
        Self { row, kalman, correlation, scales }
    }

    /// Returns the standardized error in predicting `value` from the earlier rows.
    #[inline(always)]
    pub fn whiten_value(&self, state: &mut FilterState, value: f64) -> f64 {
        let previous = state.innovation;
        state.innovation =
            self.scales[0] * self.kalman.compute_innovation(&mut state.processes, value);
        self.scales[1] * (state.innovation - self.correlation * previous)
    }

    /// Computes this row's term of the log determinant of the filter.
    pub fn compute_log_scale(&self) -> f64 {
        simd::ln(self.scales[0] * self.scales[1])
    }
}

/// The Kalman filter's update at one row.
pub struct KalmanStep {
    decay: [f64; 2],
    gain: [f64; 2],
    /// The reciprocal variance of the row, conditional on the earlier rows.
    pub precision: f64,
}

impl KalmanStep {
    /// Advances `covariance`, the packed 2 x 2 error covariance of the two processes.
    #[inline(always)]
    pub fn new(
        covariance: &mut [f64; 3],
        decay: [f64; 2],
        ratio: [f64; 2],
        white_variance: f64,
    ) -> Self {
        let first = ratio[0] + decay[0] * decay[0] * (covariance[0] - ratio[0]);
        let second = ratio[1] + decay[1] * decay[1] * (covariance[2] - ratio[1]);
        let cross = decay[0] * decay[1] * covariance[1];
        let observed = [first + cross, second + cross];
        let precision = 1.0 / (observed[0] + observed[1] + white_variance);
        let gain = [observed[0] * precision, observed[1] * precision];
        *covariance = [
            first - gain[0] * observed[0],
            cross - gain[0] * observed[1],
            second - gain[1] * observed[1],
        ];
        Self { decay, gain, precision }
    }

    /// Returns `value` minus its prediction from the earlier rows, and updates `state`, which
    /// starts at zero for each filtered column.
    #[inline(always)]
    pub fn compute_innovation(&self, state: &mut [f64; 2], value: f64) -> f64 {
        let predicted = [self.decay[0] * state[0], self.decay[1] * state[1]];
        let innovation = value - predicted[0] - predicted[1];
        *state =
            [predicted[0] + self.gain[0] * innovation, predicted[1] + self.gain[1] * innovation];
        innovation
    }
}
