//! The stages of a density fit: preparation, cross-validation, refitting and normalization.

use std::f64::consts::TAU;

use pp_numeric::{Result, Runtime, Table, random, simd};

use crate::cross_validation::{FittedTerms, cross_validate};
use crate::growth::SizeSelection;
use crate::initialization::ModelFactory;
use crate::member::{Member, ModelForm};
use crate::mixture::{Component, find_mixture};
use crate::normalization::estimate_log_integrals;
use crate::options::{DensityOptions, Method};
use crate::points::compute_squared_norms;
use crate::prepare::{PreparationReport, PreparedTable};
use crate::radial_map::RadialMap;

/// What a start from a mixture must gain over ridge terms alone, on held-out rows.
struct MixtureMargin {
    /// In nats over all rows.
    min_total_gain: f64,
    /// The fraction of the gain of the terms alone, which averaging the members raises further.
    min_relative_gain: f64,
    /// The same for components of one covariance. Terms fit those nearly as well, and give directions.
    min_homogeneous_relative_gain: f64,
    /// In nats, the heterogeneity below which the components have one covariance.
    max_heterogeneity: f64,
    /// Damped terms give a group of less weight only about half of it, at little cost in likelihood.
    /// A mixture with such a component is therefore selected unless it loses `min_total_gain`.
    max_small_weight: f64,
}

const MIXTURE_MARGIN: MixtureMargin = MixtureMargin {
    min_total_gain: 3.0,
    min_relative_gain: 0.04,
    min_homogeneous_relative_gain: 0.15,
    max_heterogeneity: 0.03,
    max_small_weight: 0.02,
};

/// Even a million normal rows are within this distance plus `√d` of their mean.
const MAX_NORMAL_EXCESS_RADIUS: f64 = 5.0;

/// A fitted density.
pub struct DensityFit {
    /// The densities to average.
    pub members: Vec<Member>,
    /// The mean held-out log likelihood after each step, minus that of zero steps.
    pub path: Vec<f64>,
    /// Whether `max_term_count` was reached before early stopping applied.
    pub reached_term_limit: bool,
    /// The standard error of the logarithm of the density's integral.
    pub normalization_error: f64,
    /// What was done to the table before the fit.
    pub preparation: PreparationReport,
}

/// Estimates the density of the rows of `table`. Any `weights` must be positive.
pub fn fit_density(
    table: &Table<'_>,
    weights: Option<&[f64]>,
    options: &DensityOptions,
    runtime: &Runtime,
) -> Result<DensityFit> {
    let prepared = PreparedTable::new(table, weights, options, runtime)?;
    let mut factory = ModelFactory::new(&prepared, options, runtime)?;
    let (selection, mut models) = select_model(&mut factory, runtime)?;
    if options.member_count == 1 || selection.step_count == 0 || models.is_empty() {
        // The folds' copies of the rows are freed by now, which bounds the peak memory.
        models = vec![fit_all_rows(&factory, selection.step_count, runtime)?];
    }
    models.truncate(options.member_count);

    let (member_count, mut error_variance) = (models.len(), 0.0);
    let mut members = Vec::new();
    for (member_index, model) in models.into_iter().enumerate() {
        let form = match options.method {
            Method::Factors(_, start) => {
                let seed = random::derive_seed(!options.seed, member_index as u64);
                let (log_integrals, error) =
                    estimate_log_integrals(start, &model.terms, member_count, seed, runtime)?;
                error_variance += (error / member_count as f64).powi(2);
                ModelForm::Factors { start, log_integrals }
            }
            _ => ModelForm::Maps(selection.radial_map),
        };
        members.push(prepared.create_member(model, form));
    }
    Ok(DensityFit {
        members,
        path: selection.path,
        reached_term_limit: selection.reached_limit,
        normalization_error: error_variance.sqrt(),
        preparation: prepared.report,
    })
}

/// Cross-validates the ridge terms, and again after a mixture if that alone is expected to beat
/// them. `factory` is left with the mixture only if it was selected.
fn select_model(
    factory: &mut ModelFactory<'_>,
    runtime: &Runtime,
) -> Result<(SizeSelection, Vec<FittedTerms>)> {
    let (selection, models) = cross_validate(factory, runtime)?;
    if !factory.options.is_adaptive() || selection.reached_limit || models.is_empty() {
        return Ok((selection, models));
    }
    let PreparedTable { sample, loadings, .. } = factory.prepared;
    let dimension = sample.dimension() as f64;
    // A distant group can be too small for a term to gain much per row.
    let max_radius = simd::min_max(&compute_squared_norms(&sample.points)).1.sqrt();
    if (selection.step_count, selection.radial_map) == (0, RadialMap::IDENTITY)
        && max_radius < dimension.sqrt() + MAX_NORMAL_EXCESS_RADIUS
    {
        return Ok((selection, models));
    }
    let target_score = selection.score - 0.5 * dimension * TAU.ln();
    let Some(mixture) = find_mixture(sample, loadings, target_score, runtime)? else {
        return Ok((selection, models));
    };
    let min_gain = MIXTURE_MARGIN.min_total_gain / sample.effective_size();
    let is_small = |component: &Component| component.weight < MIXTURE_MARGIN.max_small_weight;
    let relative_gain = match mixture.measure_heterogeneity()? < MIXTURE_MARGIN.max_heterogeneity {
        true => MIXTURE_MARGIN.min_homogeneous_relative_gain,
        false => MIXTURE_MARGIN.min_relative_gain,
    };
    let margin = match mixture.components.iter().any(is_small) {
        true => -min_gain,
        false => min_gain + relative_gain * selection.path[selection.step_count],
    };
    factory.mixture = Some(mixture);
    let alternative = cross_validate(factory, runtime)?;
    if alternative.0.score > selection.score + margin {
        return Ok(alternative);
    }
    factory.mixture = None;
    Ok((selection, models))
}

fn fit_all_rows(
    factory: &ModelFactory<'_>,
    step_count: usize,
    runtime: &Runtime,
) -> Result<FittedTerms> {
    let sample = &factory.prepared.sample;
    // The model is never scored, so one row serves as its held-out sample.
    let held_out = sample.select_window(0, 1);
    let (maps, mut model) = factory.create_model(sample, &held_out, 0, step_count > 0, runtime)?;
    runtime.plan_work(step_count);
    for _ in 0..step_count {
        model.run_step(runtime)?;
        runtime.advance_progress(1);
    }
    Ok(FittedTerms { terms: model.copy_terms(step_count), ..maps })
}
