//! The whole fit, from the user's table to models in the user's units.

use pp_numeric::{Matrix, Result, Runtime, ensure};

use crate::alternating::AlternatingOptions;
use crate::canonical::{self, Importances};
use crate::first_order::{Constraints, ValidatedFit};
use crate::growth_fit::{convert_directions, fit_by_growth, select_working_columns};
use crate::huber::{self, HuberWeighting};
use crate::knot_refinement::KnotRefiner;
use crate::loss::Loss;
use crate::options::{SearchOptions, TermCount};
use crate::sample::Sample;
use crate::screening;
use crate::search::Member;
use crate::source::{RowTransform, Source};
use crate::standardize::{ColumnScaling, Standardizer, TrainingData};

/// Growth takes a few milliseconds up to this value of rows x (parameters of a term)².
const MAX_CHEAP_GROWTH_COST: usize = 1_500_000;
/// Past this many columns, growth is tried only if the first-order engine found a strongly
/// nonlinear function: one with less than this fraction of the linear model's held-out loss.
const MAX_NARROW_COLUMNS: usize = 24;
const MAX_NONLINEAR_LOSS_RATIO: f64 = 0.7;
/// Below this fraction there is so little noise that the precision of Newton steps decides the error.
const MAX_NOISELESS_LOSS_RATIO: f64 = 0.1;
/// More classes than this need too many terms for growth to be cheap, or its model small.
const MAX_GROWN_CLASSES: usize = 6;
/// Finer knots are tested only up to this many columns, past which few rows would remain for it.
const MAX_REFINED_COLUMNS: usize = 100;

/// The options of a fit.
#[derive(Clone, Copy, Debug)]
pub struct FitOptions {
    /// The loss, the number of terms and the number of members.
    pub search: SearchOptions,
    /// Friedman's alternating fit, instead of the joint engine. It requires a squared loss.
    pub alternating: Option<AlternatingOptions>,
    /// If set, rows are reweighted with this Huber threshold, in robust standard deviations.
    pub huber_threshold: Option<f64>,
}

impl FitOptions {
    fn uses_default_algorithm(&self) -> bool {
        self.alternating.is_none()
            && self.huber_threshold.is_none()
            && !self.search.converge_every_size
    }
}

/// Fitted models of `table - scaling.center`, in the user's units.
#[derive(Clone, Debug)]
pub struct FitResult {
    /// The centers and scales of the columns.
    pub scaling: ColumnScaling,
    /// The models to average, each with its importances.
    pub members: Vec<(Member, Importances)>,
}

/// How the columns that the engines use derive from the user's table, and what restricts a model.
pub struct WorkingTable<'a> {
    pub standardizer: Standardizer,
    /// The working columns, as rows of coefficients on the standardized ones.
    pub basis: Matrix,
    pub constraints: Constraints,
    /// The fixed directions in the user's units.
    pub directions: Option<&'a Matrix>,
    pub source: Option<Source<'a>>,
}

/// Cross-validates the first-order engine, repeatedly if under Huber's weights.
fn validate_first_order(
    table: &WorkingTable<'_>,
    sample: &mut Sample,
    options: FitOptions,
    runtime: &Runtime,
) -> Result<(ValidatedFit, Option<HuberWeighting>)> {
    let validate =
        |sample: &Sample| ValidatedFit::new(sample, &table.constraints, options.search, runtime);
    let Some(threshold) = options.huber_threshold else { return Ok((validate(sample)?, None)) };
    let (fit, weighting) = huber::fit_reweighted(sample, threshold, runtime, |sample| {
        let fit = validate(sample)?;
        let model = fit.problem.export_model(fit.get_fold_network())?;
        Ok((fit, model))
    })?;
    Ok((fit, Some(weighting)))
}

/// Fits the members of `fit` to all rows, and converts them to the user's units.
fn finish_first_order(
    table: &WorkingTable<'_>,
    sample: &Sample,
    fit: &ValidatedFit,
    huber_weighting: Option<HuberWeighting>,
    options: SearchOptions,
    runtime: &Runtime,
) -> Result<Vec<(Member, Importances)>> {
    let WorkingTable { standardizer, basis, .. } = table;
    let trainers =
        runtime.map(options.member_count, 1e6, |index| fit.finish_member(index, runtime))?;
    let transform = RowTransform {
        standardizer: standardizer.clone(),
        to_whitened: basis.clone(),
        huber_weighting,
    };
    let mut networks = Vec::new();
    for trainer in trainers {
        networks.push(match table.source {
            Some(source) => fit.refit_to_all_rows(
                trainer,
                |request| source.sum_gradient(&transform, request),
                runtime,
            )?,
            None => trainer.average,
        });
    }
    let mut members = fit.create_members(networks, sample, basis, options, runtime)?;
    for (member, _) in &mut members {
        for (size, step) in member.path.iter_mut().enumerate() {
            step.model = standardizer.convert_to_user_units(&step.model, options.loss);
            if let Some(directions) = table.directions.filter(|_| size > 0) {
                let direction =
                    Matrix::from_rows(directions.column_count(), [directions.row(size - 1)]);
                canonical::align_with_fixed_directions(
                    &mut step.model,
                    &direction,
                    &standardizer.x_scaling.scale,
                );
            }
        }
    }
    Ok(members)
}

/// The engines that a fit may use.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EngineChoice {
    /// Growth term by term, for a given size or given directions, and for the classical algorithms.
    Growth,
    /// Only the first-order engine supports these losses and constraints.
    FirstOrder,
    /// The first-order engine, unless a grown model is as accurate.
    Either,
}

fn choose_engine(data: TrainingData<'_>, options: FitOptions) -> EngineChoice {
    let search = options.search;
    if data.monotonic_signs.is_some() || matches!(search.loss, Loss::Tweedie(_) | Loss::Quantile(_))
    {
        EngineChoice::FirstOrder
    } else if matches!(search.term_count, TermCount::AtMost(_))
        && data.directions.is_none()
        && options.uses_default_algorithm()
    {
        EngineChoice::Either
    } else {
        EngineChoice::Growth
    }
}

fn fit_members(
    table: &WorkingTable<'_>,
    mut sample: Sample,
    mut options: FitOptions,
    choice: EngineChoice,
    runtime: &Runtime,
) -> Result<Vec<(Member, Importances)>> {
    let is_degenerate = sample.column_count() == 0
        || sample.y.iter_rows().all(|y| y.iter().all(|&value| value == y[0]));
    if choice == EngineChoice::Growth || (choice == EngineChoice::Either && is_degenerate) {
        return fit_by_growth(table, sample, options, &[], runtime);
    }
    if is_degenerate || table.directions.is_some() {
        options.search.term_count =
            TermCount::Exactly(table.directions.map_or(0, Matrix::row_count));
    }
    let (fit, huber_weighting) = validate_first_order(table, &mut sample, options, runtime)?;
    if choice == EngineChoice::Either && is_growth_worth_trying(&sample, &fit) {
        let members =
            fit_by_growth(table, sample.clone(), options, &fit.list_leading_losses(), runtime)?;
        // Simplification can remove every term of a grown model that was selected with some.
        if members.iter().any(|(member, _)| member.term_count > 0) {
            return Ok(members);
        }
    }
    finish_first_order(table, &sample, &fit, huber_weighting, options.search, runtime)
}

/// Whether to grow a small model as well. A Newton step costs rows x (terms x columns)², and gains
/// on smooth functions of continuous columns. Its priors assume independent rows.
fn is_growth_worth_trying(sample: &Sample, fit: &ValidatedFit) -> bool {
    let (row_count, column_count) = (sample.row_count(), sample.column_count());
    let is_cheap = row_count * (column_count + 15).pow(2) <= MAX_CHEAP_GROWTH_COST;
    let is_continuous = 3 * fit.problem.continuous_column_count >= 2 * column_count;
    let is_promising =
        column_count <= MAX_NARROW_COLUMNS || fit.compute_loss_ratio() < MAX_NONLINEAR_LOSS_RATIO;
    let has_many_classes =
        fit.problem.loss == Loss::Logistic && sample.output_count() > MAX_GROWN_CLASSES;
    sample.group_starts.is_empty()
        && !has_many_classes
        && !screening::is_wide(row_count, column_count)
        && (is_cheap
            || fit.compute_loss_ratio() < MAX_NOISELESS_LOSS_RATIO
            || (is_continuous && is_promising))
}

fn check_inputs(data: TrainingData<'_>, options: FitOptions, choice: EngineChoice) -> Result<()> {
    let (row_count, column_count) = (data.x.row_count(), data.x.column_count());
    ensure!(
        row_count > 0 && row_count == data.y.row_count(),
        "X has {row_count} rows and y has {}; expected equal, positive counts",
        data.y.row_count()
    );
    ensure!(
        data.groups.is_none_or(|groups| groups.len() == row_count),
        "groups must have {row_count} entries"
    );
    ensure!(
        options.search.loss == Loss::Squared
            || (options.alternating.is_none() && options.huber_threshold.is_none()),
        "the alternating fit and Huber's weights require a squared loss"
    );
    ensure!(
        choice != EngineChoice::FirstOrder || options.alternating.is_none(),
        "monotonic_cst requires the default smoother, df, optimizer and backfit"
    );
    if let Some(signs) = data.monotonic_signs {
        ensure!(signs.len() == column_count, "monotonic_cst must have {column_count} entries");
        ensure!(data.y.column_count() == 1, "monotonic_cst requires one response or two classes");
        ensure!(data.directions.is_none(), "monotonic_cst cannot be combined with directions");
    }
    Ok(())
}

/// Fits sums of ridge terms.
///
/// With a free number of terms the first-order engine fits first, and a small model that Newton
/// steps grow replaces it if that is as accurate on held-out rows. If `data` is a uniform sample of
/// a `source`, either engine finishes on all rows of the source.
pub fn fit_models(
    data: TrainingData<'_>,
    source: Option<Source<'_>>,
    options: FitOptions,
    runtime: &Runtime,
) -> Result<FitResult> {
    let SearchOptions { loss, seed, term_count, .. } = options.search;
    let choice = choose_engine(data, options);
    check_inputs(data, options, choice)?;
    let (standardizer, sample) = Standardizer::fit_data(data, loss, seed, runtime)?;
    let scaling = standardizer.x_scaling.clone();
    let is_plain = choice != EngineChoice::FirstOrder
        && loss == Loss::Squared
        && sample.output_count() == 1
        && options.uses_default_algorithm();
    let refiner = (is_plain
        && data.directions.is_none()
        && data.groups.is_none()
        && sample.column_count() <= MAX_REFINED_COLUMNS)
        .then(|| KnotRefiner::new(&sample, &standardizer));
    let is_wide = match choice {
        EngineChoice::Either if !screening::is_very_wide(&sample) => |_, _| false,
        EngineChoice::Either | EngineChoice::Growth if data.directions.is_none() => {
            screening::is_wide
        }
        _ => |_, _| false,
    };
    let (basis, sample) =
        select_working_columns(sample, &scaling, options.search, is_wide, runtime)?;
    let get_sign = |row: usize| {
        let column = basis.row(row).iter().position(|&entry| entry != 0.0);
        data.monotonic_signs.zip(column).map_or(0, |(signs, column)| signs[column])
    };
    let constraints = Constraints {
        signs: (0..basis.row_count()).map(get_sign).collect(),
        fixed_directions: data
            .directions
            .map(|directions| convert_directions(directions, &scaling, &basis))
            .transpose()?,
    };
    let table =
        WorkingTable { standardizer, basis, constraints, directions: data.directions, source };
    let mut members = fit_members(&table, sample, options, choice, runtime)?;
    if let Some(refiner) = refiner {
        let (TermCount::AtMost(max_term_count) | TermCount::Exactly(max_term_count)) = term_count;
        refiner.refine_members(&mut members, &table.standardizer, max_term_count, runtime)?;
    }
    Ok(FitResult { scaling, members })
}
