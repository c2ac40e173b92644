//! The search for the filter that maximizes an index, and the choice among its local maxima.

use std::ops::Range;

use pp_index::{Index, Parameters};
use pp_numeric::{Result, Runtime, simd};
use pp_optimize::StopReason;
use pp_search::{Candidate, Projector, Search};

use crate::initial_filters::{create_identity_filter, create_initial_filters};
use crate::lags::LagProjector;

/// No smooth modulation of normal noise reaches this kurtosis.
pub const MIN_IMPULSIVE_KURTOSIS: f64 = 6.0;

pub struct SearchOptions {
    /// The convergence tolerance, as an angle in whitened coordinates. It equals the relative
    /// change of the output.
    pub tolerance: f64,
    /// The tolerance on a subsample, whose optimum is at least this far from that of all windows.
    subsample_tolerance: f64,
    /// The accepted ratio of the gain on all windows to the gain on the subsample. Outside it, the
    /// subsample has been overfitted or has missed rare impulses.
    gain_ratio: Range<f64>,
    /// An output whose squared autocorrelations sum to more than this is not a white source.
    max_autocorrelation_energy: f64,
    /// The decrease of that sum for which an impulsive output counts as whiter. An echo of a tenth
    /// of each impulse adds 0.01.
    min_whiteness_gain: f64,
    /// The exclusive upper bound on the lags in that sum, which limits its cost.
    max_lag: usize,
    /// The samples required for each lag, so that sampling error contributes little to the sum.
    samples_per_lag: usize,
    /// A filter is recentered if its energy centroid is off center by this fraction of its size.
    max_centroid_offset: f64,
    /// The iterations after which a recentered filter must exceed the original.
    recenter_iterations: usize,
}

pub const OPTIONS: SearchOptions = SearchOptions {
    tolerance: 4e-3,
    subsample_tolerance: 0.02,
    gain_ratio: 0.6..1.5,
    max_autocorrelation_energy: 3.0,
    min_whiteness_gain: 0.01,
    max_lag: 32,
    samples_per_lag: 20,
    max_centroid_offset: 0.15,
    recenter_iterations: 6,
};

/// Maximizes `index`, starting from Wiggins's solution and from the whitening filters.
///
/// If the output is impulsive and Wiggins's is whiter, returns Wiggins's solution.
pub fn maximize_index(
    lags: &LagProjector,
    index: &dyn Index,
    runtime: &Runtime,
) -> Result<Candidate> {
    let optimum = maximize_with_tolerance(lags, index, OPTIONS.tolerance, runtime)?;
    let statistics = OutputStatistics::new(lags, &optimum, runtime)?;
    let max_energy = statistics.autocorrelation_energy - OPTIONS.min_whiteness_gain;
    let is_kurtosis_index =
        (optimum.value + 3.0 - statistics.kurtosis).abs() < 1e-6 * statistics.kurtosis;
    if is_kurtosis_index || statistics.kurtosis < MIN_IMPULSIVE_KURTOSIS || max_energy < 0.0 {
        return Ok(optimum);
    }
    // Most samples of a sparse source are noise. An index of the whole distribution gains more by
    // suppressing that noise than by shortening the impulses, which leaves its output correlated.
    let wiggins =
        maximize_with_tolerance(lags, &*create_kurtosis_index()?, OPTIONS.tolerance, runtime)?;
    if OutputStatistics::new(lags, &wiggins, runtime)?.autocorrelation_energy > max_energy {
        return Ok(optimum);
    }
    let adapted_index = pp_index::adapt_to_data(index, || Ok(1.0))?;
    let search = Search::new(lags, adapted_index.as_deref().unwrap_or(index), runtime);
    let start =
        Candidate { bandwidth: optimum.bandwidth, ..search.create_candidate(wiggins.frame) };
    Ok(Candidate { stop_reason: wiggins.stop_reason, ..evaluate_candidate(&search, start)? })
}

fn create_kurtosis_index() -> Result<Box<dyn Index>> {
    pp_index::create_index("kurtosis", &Parameters::default())
}

fn maximize_with_tolerance(
    lags: &LagProjector,
    index: &dyn Index,
    tolerance: f64,
    runtime: &Runtime,
) -> Result<Candidate> {
    let adapted_index = pp_index::adapt_to_data(index, || Ok(1.0))?;
    let search = Search::new(lags, adapted_index.as_deref().unwrap_or(index), runtime);
    if lags.dimension() == 1 {
        let identity = search.create_candidate(lags.taps_to_frame(&[1.0]));
        return evaluate_candidate(&search, identity).map(mark_converged);
    }
    if let Some(optimum) = maximize_from_subsample(lags, &search, tolerance)? {
        return Ok(optimum);
    }
    let filters = create_initial_filters(lags);
    let kurtosis_optimum = maximize_kurtosis(lags, &filters, runtime)?;
    let wiggins = evaluate_candidate(&search, search.create_candidate(kurtosis_optimum.frame))?;
    // Kurtosis cannot find a light-tailed source, such as a uniform or a binary one, so any other
    // index is also maximized from the initial filters.
    let is_other_index =
        (wiggins.value - kurtosis_optimum.value).abs() > 1e-9 * kurtosis_optimum.value.abs();
    let best = if is_other_index {
        select_best_candidate(lags, &search, &filters, &wiggins)?
    } else {
        wiggins.clone()
    };
    let optimum =
        recenter_filter(lags, &search, search.refine_optimum(best, tolerance)?, tolerance)?;
    Ok(if is_tone(lags, &optimum, runtime)? { mark_converged(wiggins) } else { optimum })
}

/// Sets the index value of `candidate` without moving it.
fn evaluate_candidate(search: &Search, candidate: Candidate) -> Result<Candidate> {
    search.maximize_locally(candidate, 0, 0.0)
}

fn mark_converged(candidate: Candidate) -> Candidate {
    Candidate { stop_reason: StopReason::Converged, ..candidate }
}

fn create_candidates(lags: &LagProjector, search: &Search, filters: &[Vec<f64>]) -> Vec<Candidate> {
    filters.iter().map(|taps| search.create_candidate(lags.taps_to_frame(taps))).collect()
}

/// Returns Wiggins's solution: the highest maximum of the kurtosis that is reached from `filters`.
fn maximize_kurtosis(
    lags: &LagProjector,
    filters: &[Vec<f64>],
    runtime: &Runtime,
) -> Result<Candidate> {
    let kurtosis = create_kurtosis_index()?;
    let search = Search::new(lags, &*kurtosis, runtime);
    let candidates = create_candidates(lags, &search, filters);
    Ok(search.run_successive_halving(candidates, 1)?.swap_remove(0))
}

/// Runs successive halving on `filters` and `wiggins`, and returns the best result that is not a
/// tone, or else `wiggins`.
fn select_best_candidate(
    lags: &LagProjector,
    search: &Search,
    filters: &[Vec<f64>],
    wiggins: &Candidate,
) -> Result<Candidate> {
    let mut candidates = create_candidates(lags, search, filters);
    candidates.push(wiggins.clone());
    if !search.index.properties().differentiable {
        candidates = search.rank_candidates(candidates)?;
        candidates.truncate(2);
    }
    for candidate in search.run_successive_halving(candidates, 2)? {
        if !is_tone(lags, &candidate, search.runtime)? {
            return Ok(candidate);
        }
    }
    Ok(wiggins.clone())
}

/// Maximizes the index on a subsample and refines the result on all windows. Returns `None` if
/// there is no subsample, if its gain over the identity filter does not generalize, or if the
/// result is a tone.
fn maximize_from_subsample(
    lags: &LagProjector,
    search: &Search,
    tolerance: f64,
) -> Result<Option<Candidate>> {
    let runtime = search.runtime;
    let Some(subsample) = lags.subsample_windows(runtime)? else { return Ok(None) };
    let subsample_optimum =
        maximize_with_tolerance(&subsample, search.index, OPTIONS.subsample_tolerance, runtime)?;
    let start = search.create_candidate(subsample_optimum.frame);
    let identity =
        search.create_candidate(lags.taps_to_frame(&create_identity_filter(lags.layout))).frame;
    let subsample_search = Search { projector: &subsample, ..*search };
    let expected_gain = subsample_search.evaluate_frame(&start.frame, start.bandwidth)?
        - subsample_search.evaluate_frame(&identity, start.bandwidth)?;
    let start = evaluate_candidate(search, start)?;
    let gain = start.value - search.evaluate_frame(&identity, start.bandwidth)?;
    let Range { start: min_ratio, end: max_ratio } = OPTIONS.gain_ratio;
    if !(min_ratio * expected_gain..max_ratio * expected_gain).contains(&gain) {
        return Ok(None);
    }
    // The optimizer treats a converged start as close to the optimum, which this one is.
    let optimum = search.refine_optimum(mark_converged(start), tolerance)?;
    Ok((!is_tone(lags, &optimum, runtime)?).then_some(optimum))
}

/// Shifts an off-center filter to the center, and keeps the shift if it increases the index.
///
/// Every delay of the source is a local maximum, and one near an end truncates the filter's tail.
fn recenter_filter(
    lags: &LagProjector,
    search: &Search,
    best: Candidate,
    tolerance: f64,
) -> Result<Candidate> {
    let (taps, shape) = (lags.direction_to_taps(best.frame.row(0)), lags.layout.filter_shape);
    let shift = compute_centroid_offset(&taps, shape);
    if shift == [0, 0] {
        return Ok(best);
    }
    let frame = lags.taps_to_frame(&shift_taps(&taps, shape, shift));
    let start = Candidate { bandwidth: best.bandwidth, ..search.create_candidate(frame) };
    let shifted = search.maximize_locally(start, OPTIONS.recenter_iterations, tolerance)?;
    if shifted.value > best.value { search.refine_optimum(shifted, tolerance) } else { Ok(best) }
}

/// Returns the offset of the energy centroid from the filter center on each axis, or 0 if it is
/// small.
fn compute_centroid_offset(taps: &[f64], shape: [usize; 2]) -> [isize; 2] {
    let energy = simd::dot(taps, taps);
    [0, 1].map(|axis| {
        let coordinates = (0..).map(|tap: usize| [tap / shape[1], tap % shape[1]][axis] as f64);
        let moment: f64 = (taps.iter().zip(coordinates))
            .map(|(weight, coordinate)| weight * weight * coordinate)
            .sum();
        let offset = moment / energy - (shape[axis] - 1) as f64 / 2.0;
        let is_large = offset.abs() > OPTIONS.max_centroid_offset * shape[axis] as f64;
        if is_large { offset.round() as isize } else { 0 }
    })
}

/// Returns the filter whose tap at `position` is that of `taps` at `position + shift`, or zero.
fn shift_taps(taps: &[f64], [height, width]: [usize; 2], shift: [isize; 2]) -> Vec<f64> {
    let get_source_tap = |tap: usize| {
        let row = (tap / width).checked_add_signed(shift[0]).filter(|&row| row < height)?;
        let column = (tap % width).checked_add_signed(shift[1]).filter(|&column| column < width)?;
        Some(taps[row * width + column])
    };
    (0..taps.len()).map(|tap| get_source_tap(tap).unwrap_or(0.0)).collect()
}

/// Returns the fourth standardized moment, which is 3 for normal values.
pub fn compute_kurtosis(values: &[f64]) -> f64 {
    let (count, mean) = (values.len() as f64, simd::sum(values) / values.len() as f64);
    let [second, fourth] =
        simd::sum_terms(values, |value| [(value - mean).powi(2), (value - mean).powi(4)]);
    count * fourth / (second * second).max(f64::MIN_POSITIVE)
}

/// Whether the output is a tone. A sinusoid is far from normal, so most indices have a maximum that
/// isolates one, but §18 assumes a source of independent values.
fn is_tone(lags: &LagProjector, candidate: &Candidate, runtime: &Runtime) -> Result<bool> {
    let statistics = OutputStatistics::new(lags, candidate, runtime)?;
    Ok(statistics.kurtosis < 3.0
        && statistics.autocorrelation_energy > OPTIONS.max_autocorrelation_energy)
}

/// The tail weight and the serial dependence of the output of a filter.
struct OutputStatistics {
    kurtosis: f64,
    /// The sum of the squared autocorrelations at short lags.
    autocorrelation_energy: f64,
}

impl OutputStatistics {
    fn new(lags: &LagProjector, candidate: &Candidate, runtime: &Runtime) -> Result<Self> {
        let taps = lags.direction_to_taps(candidate.frame.row(0));
        let output = lags.compute_centered_output(&taps, runtime)?;
        let energy = simd::dot(&output, &output);
        let autocorrelation_energy = (1..(output.len() / OPTIONS.samples_per_lag)
            .min(OPTIONS.max_lag))
            .map(|lag| (simd::dot(&output[lag..], &output[..output.len() - lag]) / energy).powi(2))
            .sum();
        Ok(Self { kurtosis: compute_kurtosis(&output), autocorrelation_energy })
    }
}
