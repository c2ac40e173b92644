//! The selection of a frequency at uneven times, where the sampling couples the harmonics: screen
//! the spectrum, rank the peaks by their fits, refine the best, and select the fundamental.

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime, simd};

use crate::aliases::{Alternative, LOG_EVIDENCE_MARGIN, rank_nearby_aliases};
use crate::constraints::{SAME_PEAK_CYCLES, SearchConstraints, is_near};
use crate::family;
use crate::fit::ComponentFit;
use crate::screen::Spectrum;
use crate::search::Selection;
use crate::series::gather_rows;
use crate::target::Target;

struct SearchOptions {
    /// Frequency ratios at which a strong peak may be a harmonic or subharmonic of the signal.
    related_ratios: [f64; 6],
    /// From this many points the screen's harmonic sums already propose those frequencies.
    min_points_to_skip_ratios: usize,
    /// The log evidence of a rejected fit, so that it is selected only if there is no other.
    rejected_log_evidence: f64,
    /// The limit on robust steps for one candidate, which starts near its optimum.
    max_refinement_steps: usize,
    /// Peaks within this many cycles over the baseline of a stronger fit that is held at a bound of
    /// the range are its sidelobes.
    sidelobe_cycles: f64,
    /// A long series first ranks its peaks on a sample of about this many rows.
    sample_row_count: usize,
    /// If the best has this log evidence there, those with under `min_evidence_fraction` of it are
    /// not fitted to all rows.
    min_sample_evidence: f64,
    min_evidence_fraction: f64,
}

const OPTIONS: SearchOptions = SearchOptions {
    related_ratios: [2.0, 3.0, 0.5, 1.0 / 3.0, 1.5, 2.0 / 3.0],
    min_points_to_skip_ratios: 5000,
    rejected_log_evidence: -1000.0,
    max_refinement_steps: 8,
    sidelobe_cycles: 3.0,
    sample_row_count: 4000,
    min_sample_evidence: 200.0,
    min_evidence_fraction: 0.6,
};

impl SearchConstraints<'_> {
    /// Whether `fit` is invalid as an additional component.
    fn rejects_fit(&self, target: &Target, fit: &ComponentFit) -> bool {
        self.is_occupied(target, fit.frequency)
            || family::is_spurious_fit(
                fit,
                self.allows_several_components,
                target.series.sampling.regular_step,
            )
    }
}

/// Selects the best component of `target`. Returns `None` if no peak is available in the range.
pub fn select_component(
    target: &Target,
    constraints: SearchConstraints,
    runtime: &Runtime,
) -> Result<Option<Selection>> {
    let (row_count, range) = (target.series.len(), constraints.range);
    let spectrum = Spectrum::with_harmonics(target, range, runtime)?;
    // A short series has many false peaks, and each is cheap to reject.
    let peaks =
        spectrum.find_peaks(range, row_count, (20_000 / row_count).clamp(3, 48), runtime)?;
    let peaks = prune_peaks_on_sample(target, peaks, range, runtime)?;
    let mut candidates = rank_peaks(target, peaks, constraints, runtime)?;
    remove_edge_fits(target, &mut candidates, range);
    if candidates.is_empty() {
        return Ok(None);
    }
    let mut fits = refine_candidates(target, candidates, constraints, runtime)?;
    let best_evidence = fits[0].log_evidence;
    let mut alternatives: Vec<_> = (fits.iter())
        .map(|fit| Alternative {
            log_odds: fit.log_evidence - best_evidence,
            frequency: fit.frequency,
        })
        .collect();
    let mut best = fits.swap_remove(0);
    let aliases = rank_nearby_aliases(target, &spectrum, &mut best, range, runtime)?;
    if !aliases.is_empty() {
        best.refine_robustly(target, range, OPTIONS.max_refinement_steps, runtime)?;
        alternatives.extend(aliases);
    }
    let (mut fit, mut members) = select_fundamental(target, best, constraints, runtime)?;
    members.append(&mut alternatives);
    fit.refine_selected(target, range, runtime)?;
    Ok(Some(Selection { fit, alternatives: members, spectrum, doubtful_evidence: None }))
}

/// Removes the `peaks` that are clearly weaker than the best on a sample of a long series.
fn prune_peaks_on_sample(
    target: &Target,
    mut peaks: Vec<f64>,
    range: FrequencyRange,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let (series, stride) = (target.series, target.series.len() / OPTIONS.sample_row_count);
    if stride < 4 {
        return Ok(peaks);
    }
    // The varying offset keeps the sample from aliasing a nearly regular cadence.
    let bands = series.bands.iter().map(|band| &band.rows);
    let rows: Vec<usize> = bands
        .flat_map(|rows| {
            let blocks = rows.clone().step_by(stride).enumerate();
            blocks.map(|(index, start)| (start + index * index / 7 % stride).min(rows.end - 1))
        })
        .collect();
    let sample = series.select_rows(&rows);
    let sample = Target::new(&sample, gather_rows(&target.value, &rows));
    let evidences = runtime.map(peaks.len(), 15.0 * rows.len() as f64, |index| {
        let fit = ComponentFit::fit_approximately(&sample, peaks[index], range, 1.0);
        Ok(if fit.is_held_at_bound(range) { 0.0 } else { fit.log_evidence })
    })?;
    let best_evidence = simd::min_max(&evidences).1;
    if best_evidence >= OPTIONS.min_sample_evidence {
        let best = peaks[evidences.iter().position(|&value| value == best_evidence).unwrap_or(0)];
        // The selection of the fundamental tests the weaker subharmonics of the best again.
        let is_subharmonic =
            |peak: f64| is_near(target, &[2.0 * peak, 3.0 * peak], best, 2.0 * SAME_PEAK_CYCLES);
        let mut evidences = evidences.into_iter();
        peaks.retain(|&peak| {
            evidences.next() >= Some(OPTIONS.min_evidence_fraction * best_evidence)
                && !is_subharmonic(peak)
        });
    }
    Ok(peaks)
}

/// Removes the fits that a bound of `range` holds, and their sidelobes. `fits` is best first.
fn remove_edge_fits(target: &Target, fits: &mut Vec<ComponentFit>, range: FrequencyRange) {
    let mut edges = Vec::new();
    fits.retain(|fit| {
        // The lowest peaks are not sidelobes: a trend, not a line, holds a fit at that bound.
        let has_sidelobes =
            fit.frequency * target.series.sampling.baseline > OPTIONS.sidelobe_cycles;
        edges.extend((fit.is_held_at_bound(range) && has_sidelobes).then_some(fit.frequency));
        !fit.is_held_at_bound(range)
            && !is_near(target, &edges, fit.frequency, OPTIONS.sidelobe_cycles)
    });
}

/// Returns approximate fits of the best `peaks` and of their related frequencies, best first.
fn rank_peaks(
    target: &Target,
    peaks: Vec<f64>,
    constraints: SearchConstraints,
    runtime: &Runtime,
) -> Result<Vec<ComponentFit>> {
    let design_effect = ComponentFit::fit_approximately(target, peaks[0], constraints.range, 1.0)
        .estimate_design_effect(target);
    let mut ranking = Ranking {
        target,
        constraints,
        design_effect,
        evaluated_frequencies: Vec::new(),
        fits: Vec::new(),
    };
    ranking.add_frequencies(peaks, runtime)?;
    let best_fits = ranking.fits.iter().take(3);
    let related =
        best_fits.flat_map(|fit| list_related_frequencies(target, fit.frequency)).collect();
    ranking.add_frequencies(related, runtime)?;
    Ok(ranking.fits)
}

/// Refines the competitive ones of the ranked `candidates`, and returns them best first.
fn refine_candidates(
    target: &Target,
    mut candidates: Vec<ComponentFit>,
    constraints: SearchConstraints,
    runtime: &Runtime,
) -> Result<Vec<ComponentFit>> {
    // Approximate fits are not robust and have few harmonics, so their ranking gets a wide margin.
    let best_evidence = candidates[0].log_evidence;
    let threshold = best_evidence - (0.3 * best_evidence).max(2.0 * LOG_EVIDENCE_MARGIN);
    let design_effect = candidates[0].estimate_design_effect(target);
    candidates.retain(|fit| fit.log_evidence >= threshold);
    let mut fits =
        runtime.map_items(candidates, 100.0 * target.series.len() as f64, |_, mut fit| {
            fit.design_effect = design_effect;
            fit.refine_robustly(target, constraints.range, OPTIONS.max_refinement_steps, runtime)?;
            Ok(fit)
        })?;
    if fits.iter().any(|fit| !constraints.rejects_fit(target, fit)) {
        fits.retain(|fit| !constraints.rejects_fit(target, fit));
    }
    sort_by_evidence(&mut fits);
    Ok(fits)
}

fn sort_by_evidence(fits: &mut [ComponentFit]) {
    fits.sort_by(|left, right| right.log_evidence.total_cmp(&left.log_evidence));
}

/// Lists the simple rational multiples of `frequency`, and its lowest aliases under a regular
/// cadence.
fn list_related_frequencies(target: &Target, frequency: f64) -> Vec<f64> {
    let mut related = Vec::new();
    if target.series.len() < OPTIONS.min_points_to_skip_ratios {
        related.extend(OPTIONS.related_ratios.map(|ratio| ratio * frequency));
    }
    if let Some(sample_rate) = target.series.sampling.regular_step.map(f64::recip) {
        related.extend([frequency % sample_rate, sample_rate - frequency % sample_rate]);
    }
    related
}

/// The best approximate fits so far, each on a distinct peak.
struct Ranking<'a> {
    target: &'a Target<'a>,
    constraints: SearchConstraints<'a>,
    design_effect: f64,
    evaluated_frequencies: Vec<f64>,
    fits: Vec<ComponentFit>,
}

impl Ranking<'_> {
    fn add_frequencies(&mut self, frequencies: Vec<f64>, runtime: &Runtime) -> Result<()> {
        let (target, range) = (self.target, self.constraints.range);
        let first_new = self.evaluated_frequencies.len();
        for frequency in frequencies {
            if range.contains(frequency)
                && !is_near(target, &self.evaluated_frequencies, frequency, SAME_PEAK_CYCLES)
            {
                self.evaluated_frequencies.push(frequency);
            }
        }
        let row_count = target.series.len();
        // A fit stores two numbers per row, so batches bound the memory of a long series.
        for batch in self.evaluated_frequencies[first_new..].chunks((1_000_000 / row_count).max(4))
        {
            let mut fits = runtime.map(batch.len(), 3000.0 + 15.0 * row_count as f64, |index| {
                let mut fit = ComponentFit::fit_approximately(
                    target,
                    batch[index],
                    range,
                    self.design_effect,
                );
                if self.constraints.rejects_fit(target, &fit) {
                    fit.log_evidence = fit.log_evidence.min(OPTIONS.rejected_log_evidence);
                }
                Ok(fit)
            })?;
            fits.append(&mut self.fits);
            self.fits = self.select_distinct_fits(fits);
        }
        Ok(())
    }

    fn select_distinct_fits(&self, mut fits: Vec<ComponentFit>) -> Vec<ComponentFit> {
        let max_count = (100_000 / self.target.series.len()).clamp(2, 10);
        let mut selected = Vec::new();
        sort_by_evidence(&mut fits);
        fits.retain(|fit| {
            let is_selected = selected.len() < max_count
                && !is_near(self.target, &selected, fit.frequency, SAME_PEAK_CYCLES)
                && !self.constraints.is_occupied(self.target, fit.frequency);
            selected.extend(is_selected.then_some(fit.frequency));
            is_selected
        });
        fits
    }
}

/// Returns the fit at the fundamental of the family of `fit`, and the members of that family.
fn select_fundamental(
    target: &Target,
    mut fit: ComponentFit,
    constraints: SearchConstraints,
    runtime: &Runtime,
) -> Result<(ComponentFit, Vec<Alternative>)> {
    let (range, design_effect) = (constraints.range, fit.design_effect);
    let fit_frequency = |frequency: f64| {
        let mut fit = ComponentFit::fit_approximately(target, frequency, range, design_effect);
        fit.refine_robustly(target, range, OPTIONS.max_refinement_steps, runtime).map(|()| fit)
    };
    let mut longer_fit = None;
    // The dominant multiple of a very low frequency may have a dominant multiple itself.
    for _ in 0..3 {
        let multiple = family::find_dominant_multiple(&fit, |multiple| {
            constraints.is_available(target, fit.frequency * multiple as f64)
        });
        if multiple == 1 {
            break;
        }
        let shorter = fit_frequency(fit.frequency * multiple as f64)?;
        longer_fit = Some((multiple, fit.log_evidence - shorter.log_evidence));
        fit = shorter;
    }
    let mut members = Vec::new();
    if range.contains(fit.frequency / 2.0) {
        let log_odds = family::compute_multiple_log_odds(
            target,
            &fit,
            longer_fit,
            constraints.binary_prior,
            range,
            runtime,
        )?;
        for (log_odds, frequency) in
            log_odds.into_iter().zip([fit.frequency / 2.0, fit.frequency / 3.0])
        {
            if constraints.is_available(target, frequency) {
                members.push(Alternative { log_odds, frequency });
            }
        }
    }
    members.push(Alternative { log_odds: 0.0, frequency: fit.frequency });
    let best = *(members.iter())
        .max_by(|left, right| left.log_odds.total_cmp(&right.log_odds))
        .expect("members is not empty");
    if best.frequency != fit.frequency {
        let longer = fit_frequency(best.frequency)?;
        if constraints.rejects_fit(target, &longer) {
            return Ok((fit, vec![Alternative { log_odds: 0.0, ..best }]));
        }
        fit = longer;
    }
    members.iter_mut().for_each(|member| member.log_odds -= best.log_odds);
    Ok((fit, members))
}
