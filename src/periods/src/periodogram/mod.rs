//! Periodograms at given frequencies. The power is a fraction of the weighted variance.

mod fold;
mod normalized;
mod sinusoid;

use pp_numeric::{Result, Runtime, ensure, simd};
use pp_smooth::{Scatterplot, Smoother};

use crate::sampling::compute_baseline;
use fold::{MAX_BINS, MAX_CYCLES};
use normalized::NormalizedSeries;

/// The limit on points times frequencies for a method without an FFT: about an hour of work.
const MAX_WORK: f64 = 1e13;

/// The model that is fitted to the folded series.
#[derive(Clone, Copy)]
pub enum Method {
    /// The means of this many equal phase bins, with phase zero at the earliest time.
    Fold(usize),
    /// A constant and this many harmonics.
    Sinusoid(usize),
    /// Any periodic smoother.
    Smoother(Smoother),
}

/// Computes the power at each of `frequencies`. All inputs must be finite, and errors positive.
pub fn compute_periodogram(
    time: &[f64],
    value: &[f64],
    error: Option<&[f64]>,
    frequencies: &[f64],
    method: Method,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    check_limits(time, frequencies, method)?;
    let mut power = vec![0.0; frequencies.len()];
    let Some(series) = NormalizedSeries::new(time, value, error) else { return Ok(power) };
    runtime.plan_work(frequencies.len());
    match method {
        Method::Fold(bin_count) => {
            ensure!(
                (2..=MAX_BINS).contains(&bin_count),
                "bins must be from 2 to {MAX_BINS}; got {bin_count}"
            );
            fold::write_power(&series, frequencies, bin_count, &mut power, runtime)?
        }
        Method::Sinusoid(harmonic_count) => {
            sinusoid::write_power(&series, frequencies, harmonic_count, &mut power, runtime)?
        }
        Method::Smoother(smoother) => {
            power = runtime.map(frequencies.len(), 100.0 * time.len() as f64, |index| {
                compute_smoother_power(&series, frequencies[index], smoother, runtime)
            })?
        }
    }
    simd::map_in_place(&mut power, |power| power.clamp(0.0, 1.0));
    Ok(power)
}

/// Rejects a request whose phases would lose precision, or that would run for hours.
fn check_limits(time: &[f64], frequencies: &[f64], method: Method) -> Result<()> {
    let cycles = compute_baseline(time)? * simd::min_max(frequencies).1;
    ensure!(
        cycles <= MAX_CYCLES,
        "the highest frequency has {cycles:.3e} cycles between the first time and the last, and \
         the limit is {MAX_CYCLES:.1e}; check time for outliers, or lower the frequencies"
    );
    let relative_cost = match method {
        Method::Fold(_) => 1.0,
        Method::Sinusoid(_) => 0.0,
        Method::Smoother(_) => 100.0,
    };
    ensure!(
        relative_cost * time.len() as f64 * frequencies.len() as f64 <= MAX_WORK,
        "folding {} points at {} frequencies would take hours; use fewer frequencies, or \
         method=\"sinusoid\" on an even grid",
        time.len(),
        frequencies.len()
    );
    Ok(())
}

/// Computes `1 - Σ w r²`, where `r` is the residual of `smoother` on the folded series.
fn compute_smoother_power(
    series: &NormalizedSeries,
    frequency: f64,
    smoother: Smoother,
    runtime: &Runtime,
) -> Result<f64> {
    let phase: Vec<f64> = series.time.iter().map(|time| (time * frequency).fract()).collect();
    let scatterplot = Scatterplot::new(&phase, &series.value, Some(&series.weight), Some(1.0))?;
    let mut residual = smoother.smooth_scatterplot(&scatterplot, runtime)?.fitted;
    simd::add_scaled(&mut residual, -1.0, &series.value);
    runtime.advance_progress(1);
    Ok(1.0 - simd::sum_pair_terms(&series.weight, &residual, |w, r| [w * r * r])[0])
}
