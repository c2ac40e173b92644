//! Tests on the distribution of a fit's power over its harmonics. `powers[0]` is the fundamental.

use pp_numeric::simd;

use super::options::OPTIONS;
use crate::fit::ComponentFit;

fn select_multiples(powers: &[f64], multiple: usize) -> impl Iterator<Item = &f64> {
    powers.iter().skip(multiple - 1).step_by(multiple)
}

/// Whether the harmonics whose order is divisible by `multiple` have nearly all of the power.
fn is_dominant(powers: &[f64], multiple: usize) -> bool {
    let threshold = if multiple <= 3 {
        OPTIONS.reversible_dominant_fraction
    } else {
        OPTIONS.dominant_fraction
    };
    select_multiples(powers, multiple).sum::<f64>() / simd::sum(powers) > threshold
}

/// Returns the highest available multiple of the frequency that dominates `fit`, or 1.
pub fn find_dominant_multiple(fit: &ComponentFit, is_available: impl Fn(usize) -> bool) -> usize {
    let mut powers = fit.compute_harmonic_powers();
    // Power at a multiple that another component occupies is only that component's residual.
    if let Some(occupied) = (2..=powers.len()).find(|&multiple| is_dominant(&powers, multiple))
        && !is_available(occupied)
    {
        powers[occupied - 1] = 0.0;
    }
    (2..=powers.len())
        .rfind(|&multiple| is_dominant(&powers, multiple) && is_available(multiple))
        .unwrap_or(1)
}

/// Whether the harmonics of `fit` belong to unrelated signals instead of one shape.
///
/// Under a cadence of `regular_step`, harmonics above the Nyquist frequency can alias to any
/// frequency. And any small set of sinusoids lies near the harmonics of some low frequency.
pub fn is_spurious_fit(
    fit: &ComponentFit,
    allows_several_components: bool,
    regular_step: Option<f64>,
) -> bool {
    let powers = fit.compute_harmonic_powers();
    let max_power = simd::min_max(&powers).1;
    let resolved_count =
        regular_step.map_or(0, |step| (0.5 / (step * fit.frequency) + 1e-9) as usize);
    let is_aliased = resolved_count > 0
        && powers.iter().take(resolved_count).all(|&power| 3.0 * power < max_power);
    is_aliased || has_isolated_harmonics(&powers, allows_several_components)
}

/// Whether the power lies in a few harmonics and not in the fundamental. Harmonics 2 and 3 together
/// count as one shape, unless they may be fitted as separate components.
fn has_isolated_harmonics(powers: &[f64], allows_several_components: bool) -> bool {
    let mut orders: Vec<usize> = (1..=powers.len()).collect();
    orders.sort_by(|left, right| powers[right - 1].total_cmp(&powers[left - 1]));
    let [strongest, second_strongest, ..] = orders[..] else { return false };
    if let Some(multiple) = (2..=strongest).find(|&multiple| is_dominant(powers, multiple)) {
        let reduced: Vec<f64> = select_multiples(powers, multiple).copied().collect();
        return has_isolated_harmonics(&reduced, allows_several_components);
    }
    let total_power = simd::sum(powers);
    let effective_count = total_power * total_power / simd::dot(powers, powers);
    let lacks_fundamental = powers[0] < OPTIONS.min_fundamental_fraction * total_power
        && (allows_several_components || strongest.max(second_strongest) > 3);
    effective_count < 4.0 && (lacks_fundamental || strongest > 4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_fundamental_is_one_shape_only_for_a_single_component() {
        assert!(!has_isolated_harmonics(&[0.0, 1.0, 0.8], false));
        assert!(has_isolated_harmonics(&[0.0, 1.0, 0.8], true));
        assert!(has_isolated_harmonics(&[0.0, 0.0, 1.0, 0.0, 0.8], false));
        assert!(!has_isolated_harmonics(&[1.0, 0.25, 0.11, 0.06], true));
    }
}
