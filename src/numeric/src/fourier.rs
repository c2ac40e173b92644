//! FFT plans in single and double precision, and frequency ranges.

use std::cell::RefCell;
use std::sync::Arc;

use rustfft::{Fft, FftNum, FftPlanner};

/// Plans up to this length are cached, since creating one costs as much as many transforms.
const MAX_CACHED_LENGTH: usize = 1 << 20;

/// A closed range of frequencies.
#[derive(Clone, Copy, Debug)]
pub struct FrequencyRange {
    /// The lowest frequency.
    pub low: f64,
    /// The highest frequency.
    pub high: f64,
}

impl FrequencyRange {
    /// Converts the range to a new time unit, whose length in the old unit is `unit`.
    pub fn in_unit(&self, unit: f64) -> Self {
        Self { low: self.low * unit, high: self.high * unit }
    }

    /// Whether `frequency` is in the range.
    pub fn contains(&self, frequency: f64) -> bool {
        (self.low..=self.high).contains(&frequency)
    }

    /// The frequency in the range that is nearest to `frequency`.
    pub fn clamp(&self, frequency: f64) -> f64 {
        frequency.clamp(self.low, self.high)
    }
}

/// `f32` for screening, or `f64`.
pub trait Real: FftNum {
    /// Rounds `value` to this type.
    fn round_from_f64(value: f64) -> Self;
    /// [`plan_fft`], not generic so that the planner is compiled in this crate only.
    fn plan_fft(length: usize) -> Arc<dyn Fft<Self>>;
}

macro_rules! impl_real {
    ($type:ty) => {
        impl Real for $type {
            #[inline(always)]
            fn round_from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(never)]
            fn plan_fft(length: usize) -> Arc<dyn Fft<Self>> {
                thread_local!(static PLANNER: RefCell<FftPlanner<$type>> = FftPlanner::new().into());
                match length {
                    ..=MAX_CACHED_LENGTH => PLANNER.with_borrow_mut(|cache| cache.plan_fft_inverse(length)),
                    _ => FftPlanner::new().plan_fft_inverse(length),
                }
            }
        }
    };
}
impl_real!(f32);
impl_real!(f64);

/// Plans the transform with the kernel `exp(+2πi jk / length)`.
pub fn plan_fft<T: Real>(length: usize) -> Arc<dyn Fft<T>> {
    T::plan_fft(length)
}
