//! The fit of models that grow term by term, by Newton steps or by Friedman's alternating fit.

use pp_numeric::{Matrix, Result, Runtime, ensure, linalg, simd};

use crate::alternating::AlternatingEngine;
use crate::canonical::{self, Importances};
use crate::engine::{DirectionSpace, Engine};
use crate::fit::{FitOptions, WorkingTable};
use crate::huber::{self, HuberWeighting};
use crate::joint::JointEngine;
use crate::loss::Loss;
use crate::model::Model;
use crate::options::{SearchOptions, TermCount};
use crate::sample::Sample;
use crate::screening;
use crate::search::{Member, search_models};
use crate::source::{RemoteRows, RowTransform};
use crate::standardize::{ColumnScaling, Standardizer};
use crate::whitening::Whitening;

/// The limit on the rows that center, scale and rank the terms of the selected model. The other
/// models of the path use a tenth as many.
const MAX_CANONICAL_ROWS: usize = 10_000;
/// The limit on the terms of the models that guide column screening.
const MAX_SCREENING_TERMS: usize = 10;

/// A member, with its engine if that can continue on other rows.
type FittedMember<'a> = (Member, Option<JointEngine<'a>>);

/// Runs the search on a whitened `sample` of a table of `row_count` rows.
fn fit_whitened<'a>(
    sample: &Sample,
    row_count: usize,
    space: DirectionSpace<'a>,
    options: FitOptions,
    baseline_losses: &[f64],
    runtime: &Runtime,
) -> Result<Vec<FittedMember<'a>>> {
    let mut search = options.search;
    if let Some(directions) = space.fixed_directions {
        search.term_count = TermCount::Exactly(directions.row_count());
    }
    let is_constant = |y: &[f64]| y.iter().all(|&value| value == y[0]);
    if sample.column_count() == 0 || sample.y.iter_rows().all(is_constant) {
        search.term_count = TermCount::Exactly(0);
    }
    let model = Model {
        intercept: search.loss.apply_link(&sample.compute_response_means()),
        terms: Vec::new(),
    };
    if let Some(options) = options.alternating {
        let members = search_models(
            &AlternatingEngine { options, space, model },
            sample,
            search,
            &[],
            runtime,
        )?;
        return Ok(members.into_iter().map(|(member, _)| (member, None)).collect());
    }
    let search_joint = |search, baseline_losses| {
        let engine = JointEngine::new(model.clone(), search, row_count, space);
        search_models(&engine, sample, search, baseline_losses, runtime)
    };
    // The baseline is the loss of one model, so one model decides for an average.
    let is_average = search.member_count > 1;
    if is_average
        && !baseline_losses.is_empty()
        && search_joint(SearchOptions { member_count: 1, ..search }, baseline_losses)?.is_empty()
    {
        return Ok(Vec::new());
    }
    let members = search_joint(search, if is_average { &[] } else { baseline_losses })?;
    Ok(members.into_iter().map(|(member, engine)| (member, Some(engine))).collect())
}

/// Runs [`fit_whitened`] once, or repeatedly under Huber's weights, which then stay in `sample`.
fn fit_members<'a>(
    sample: &mut Sample,
    row_count: usize,
    space: DirectionSpace<'a>,
    options: FitOptions,
    baseline_losses: &[f64],
    runtime: &Runtime,
) -> Result<(Vec<FittedMember<'a>>, Option<HuberWeighting>)> {
    let Some(threshold) = options.huber_threshold else {
        return Ok((
            fit_whitened(sample, row_count, space, options, baseline_losses, runtime)?,
            None,
        ));
    };
    let (members, weighting) = huber::fit_reweighted(sample, threshold, runtime, |sample| {
        let members = fit_whitened(sample, row_count, space, options, &[], runtime)?;
        let models: Vec<_> = members.iter().map(|(member, _)| member.model()).collect();
        let average = Model::average_members(&models);
        Ok((members, average))
    })?;
    Ok((members, Some(weighting)))
}

/// Refits the members to all `rows`. They run in sequence, so that each pass has all the threads.
fn refit_to_source(
    members: &mut [FittedMember<'_>],
    rows: &mut RemoteRows<'_>,
    sample: &Sample,
    loss: Loss,
    runtime: &Runtime,
) -> Result<()> {
    runtime.plan_work(members.len());
    for (member, engine) in members {
        let Some(engine) = engine else { continue };
        // Huber's weights come first from the fit to the sample, then from the fit to all rows.
        for _ in 0..1 + usize::from(rows.transform.huber_weighting.is_some()) {
            if let Some(weighting) = &mut rows.transform.huber_weighting {
                weighting.model = engine.model().clone();
            }
            member.convergence = engine.refit_to_all_rows(rows, sample, runtime)?;
        }
        let step = &mut member.path[member.term_count];
        step.model = engine.model().clone();
        step.training_loss = sample.all_rows().compute_mean_loss(&step.model, loss, runtime)?;
        runtime.advance_progress(1);
    }
    Ok(())
}

/// Fits the small model that guides screening, and returns it on the unwhitened columns.
fn fit_screening_model(
    mut sample: Sample,
    search: SearchOptions,
    runtime: &Runtime,
) -> Result<Model> {
    let term_count = TermCount::AtMost(MAX_SCREENING_TERMS);
    let search =
        SearchOptions { term_count, member_count: 1, converge_every_size: false, ..search };
    let whitening = Whitening::whiten_sample(&mut sample, search.loss, runtime)?;
    let options = FitOptions { search, alternating: None, huber_threshold: None };
    let space = DirectionSpace { whitening: &whitening, fixed_directions: None };
    let mut model = fit_whitened(&sample, sample.row_count(), space, options, &[], runtime)?[0]
        .0
        .model()
        .clone();
    for term in &mut model.terms {
        term.direction = whitening.map_to_columns(&term.direction);
    }
    Ok(model)
}

/// Returns the columns that the engines use, as rows of coefficients on the standardized ones, and
/// the sample on those columns.
pub fn select_working_columns(
    mut sample: Sample,
    scaling: &ColumnScaling,
    search: SearchOptions,
    is_wide: fn(usize, usize) -> bool,
    runtime: &Runtime,
) -> Result<(Matrix, Sample)> {
    let (column_count, row_count) = (sample.column_count(), sample.row_count());
    let varying: Vec<usize> = (0..column_count).filter(|&j| scaling.scale[j] > 0.0).collect();
    if is_wide(row_count, varying.len()) {
        let fit_sample = |working| fit_screening_model(working, search, runtime);
        return screening::build_working_set(&sample, search, runtime, fit_sample);
    }
    if varying.len() < column_count {
        sample.x = Matrix::from_rows(row_count, varying.iter().map(|&j| sample.x.row(j)));
    }
    Ok((Matrix::from_fn(varying.len(), column_count, |i, j| f64::from(varying[i] == j)), sample))
}

/// Converts `directions` in the user's units to the working columns.
pub fn convert_directions(
    directions: &Matrix,
    scaling: &ColumnScaling,
    basis: &Matrix,
) -> Result<Matrix> {
    ensure!(
        directions.column_count() == scaling.scale.len(),
        "directions has {} columns, but X has {}",
        directions.column_count(),
        scaling.scale.len()
    );
    let mut standardized = directions.clone();
    for (index, row) in standardized.iter_rows_mut().enumerate() {
        simd::update_elements(row, &scaling.scale, |entry, scale| entry * scale);
        let (low, high) = simd::min_max(row);
        ensure!(high.max(-low) > 0.0, "X does not vary along row {index} of directions");
        simd::map_in_place(row, |entry| entry / high.max(-low));
    }
    Ok(linalg::matrix_product(standardized.view(), basis.view().transpose()))
}

/// The maps from the whitened working columns back to the user's table.
struct BackTransform<'a> {
    standardizer: &'a Standardizer,
    /// The working columns, as rows of coefficients on the standardized ones.
    basis: &'a Matrix,
    whitening: &'a Whitening,
    /// The user's fixed directions.
    directions: Option<&'a Matrix>,
}

impl BackTransform<'_> {
    /// Maps whitened directions to all standardized columns, without the excluded working columns.
    fn compose_maps(&self, is_excluded: impl Fn(usize) -> bool) -> Matrix {
        let basis = Matrix::from_fn(self.basis.row_count(), self.basis.column_count(), |i, j| {
            if is_excluded(i) { 0.0 } else { self.basis[(i, j)] }
        });
        linalg::matrix_product(self.whitening.to_standardized.view(), basis.view())
    }

    /// Puts every model of every path in canonical form, and computes the importances.
    fn convert_members(
        &self,
        members: Vec<FittedMember<'_>>,
        sample: &Sample,
        runtime: &Runtime,
    ) -> Result<Vec<(Member, Importances)>> {
        let Standardizer { x_scaling, y_scaling, .. } = self.standardizer;
        let [large_sample, small_sample] = [MAX_CANONICAL_ROWS, MAX_CANONICAL_ROWS / 10]
            .map(|row_count| sample.all_rows().take_first(row_count).to_sample());
        let (path_map, sort_terms) = (self.compose_maps(|_| false), self.directions.is_none());
        runtime.map_items(members, 1e5, |_, (mut member, _)| {
            let selected_map = self.compose_maps(|column| member.excluded_columns[column]);
            let columns =
                canonical::compute_column_importances(member.model(), &large_sample, &selected_map);
            let mut terms = Vec::new();
            for (term_count, step) in member.path.iter_mut().enumerate() {
                runtime.check_cancellation()?;
                if term_count == member.term_count {
                    terms = canonical::canonicalize_model(
                        &mut step.model,
                        &large_sample,
                        Some(&selected_map),
                        sort_terms,
                    );
                } else {
                    canonical::canonicalize_model(
                        &mut step.model,
                        &small_sample,
                        Some(&path_map),
                        sort_terms,
                    );
                }
                step.model = canonical::convert_to_user_units(&step.model, x_scaling, y_scaling);
                if let Some(directions) = self.directions {
                    canonical::align_with_fixed_directions(
                        &mut step.model,
                        directions,
                        &x_scaling.scale,
                    );
                }
            }
            Ok((member, Importances { terms, columns }))
        })
    }
}

/// Fits the members, in the user's units. Returns none if no size matches `baseline_losses`, the
/// weighted held-out losses of another model on the leading rows, which may be empty.
pub fn fit_by_growth(
    table: &WorkingTable<'_>,
    mut sample: Sample,
    options: FitOptions,
    baseline_losses: &[f64],
    runtime: &Runtime,
) -> Result<Vec<(Member, Importances)>> {
    let WorkingTable { standardizer, basis, directions, source, .. } = table;
    let loss = options.search.loss;
    let whitening = Whitening::whiten_sample(&mut sample, loss, runtime)?;
    let fixed_directions = table.constraints.fixed_directions.as_ref().map(|directions| {
        let mut whitened = linalg::matrix_product(directions.view(), whitening.column_axes.view());
        whitened.iter_rows_mut().for_each(|row| _ = linalg::normalize(row));
        whitened
    });
    let space =
        DirectionSpace { whitening: &whitening, fixed_directions: fixed_directions.as_ref() };
    let row_count = source.map_or(sample.row_count(), |source| source.row_count);
    let (mut members, huber_weighting) =
        fit_members(&mut sample, row_count, space, options, baseline_losses, runtime)?;
    if members.is_empty() {
        return Ok(Vec::new());
    }
    let back_transform =
        BackTransform { standardizer, basis, whitening: &whitening, directions: *directions };
    if let &Some(source) = source {
        let to_whitened = back_transform.compose_maps(|_| false);
        let transform =
            RowTransform { standardizer: standardizer.clone(), to_whitened, huber_weighting };
        let total_weight =
            simd::sum(&sample.weights) * row_count as f64 / sample.row_count() as f64;
        let mut rows = RemoteRows { source, transform, total_weight };
        refit_to_source(&mut members, &mut rows, &sample, loss, runtime)?;
    }
    back_transform.convert_members(members, &sample, runtime)
}
