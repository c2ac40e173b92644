//! The selection of a frequency under a regular cadence, where the spectrum of the noise can be
//! measured.
//!
//! Every choice is a comparison of evidence against that noise: `lines` selects the strongest line
//! that the noise does not explain, and `subharmonics` lengthens its period while the lines in
//! between are real too.

mod evidence;
mod lines;
mod subharmonics;

use pp_numeric::{Result, Runtime};

use crate::aliases::{self, Alternative};
use crate::constraints::SearchConstraints;
use crate::fit::{ComponentFit, HarmonicLimits};
use crate::search::Selection;
use crate::target::Target;
use evidence::LineSpectrum;

/// The limit on successive lengthenings, each by a prime factor.
const MAX_LENGTHENINGS: usize = 6;

/// Selects the best component of `target`. Returns `None` if no peak is available in the range.
pub fn select_component(
    target: &Target,
    constraints: SearchConstraints,
    runtime: &Runtime,
) -> Result<Option<Selection>> {
    let (range, sampling) = (constraints.range, &target.series.sampling);
    let spectrum = LineSpectrum::new(target, range, runtime)?;
    let Some((line, mut alternatives)) =
        lines::select_line(target, &spectrum, constraints, runtime)?
    else {
        return Ok(None);
    };
    // Aliased harmonics would absorb the lines that reveal a longer period.
    let fit_below_nyquist = |frequency: f64, min_count: usize| {
        let limits = HarmonicLimits { min_count, max_count: sampling.count_unaliased(frequency) };
        ComponentFit::fit_within_limits(target, frequency, range, limits)
    };
    let mut min_harmonics = line.harmonic_count;
    let mut fit = fit_below_nyquist(line.frequency, min_harmonics);
    let mut aliases =
        aliases::rank_nearby_aliases(target, &spectrum.raw, &mut fit, range, runtime)?;
    if !aliases.is_empty() {
        let resolution = sampling.get_run_resolution();
        alternatives.retain(|other| (other.frequency - line.frequency).abs() > resolution);
    }
    for _ in 0..MAX_LENGTHENINGS {
        let multiples = subharmonics::compare_multiples(target, &fit, constraints, runtime)?;
        let best = multiples.iter().max_by(|left, right| left.1.total_cmp(&right.1));
        let Some(&(multiple, log_odds)) = best.filter(|best| best.1 > 0.0) else {
            alternatives.extend(multiples.iter().map(|&(multiple, log_odds)| Alternative {
                log_odds,
                frequency: fit.frequency / multiple as f64,
            }));
            break;
        };
        alternatives.push(Alternative { log_odds: -log_odds, frequency: fit.frequency });
        aliases.iter_mut().for_each(|alias| alias.frequency /= multiple as f64);
        min_harmonics *= multiple;
        fit = fit_below_nyquist(fit.frequency / multiple as f64, min_harmonics);
    }
    alternatives.extend(aliases);
    // A line that is a harmonic of the selected period is no alternative to it, unless the
    // comparison of multiples was close.
    alternatives.retain(|other| {
        let order = (other.frequency / fit.frequency).round();
        order < 2.0
            || other.log_odds < 0.0
            || (other.frequency - order * fit.frequency).abs() * sampling.baseline > 1.0
    });
    fit.limits.max_count = sampling.count_identifiable_harmonics(fit.frequency);
    fit.design_effect = fit.estimate_design_effect(target);
    fit.refine_selected(target, range, runtime)?;
    Ok(Some(Selection {
        fit,
        alternatives,
        spectrum: spectrum.raw,
        doubtful_evidence: (!line.is_significant()).then_some(line.evidence),
    }))
}
