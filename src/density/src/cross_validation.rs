//! The folds on which the number of terms is selected.

use pp_numeric::whitening::Whitening;
use pp_numeric::{Result, Runtime};
use pp_selection::folds::{Fold, RowWindow, compute_fold_range};

use crate::growth::{DensityPath, SizeSelection, StepLimit, StoppingOptions};
use crate::initialization::ModelFactory;
use crate::mixture::Mixture;
use crate::options::{DensityOptions, Method};
use crate::term::Term;

struct FoldOptions {
    /// With fewer folds, each model would lose too many of its training rows.
    min_fold_count: usize,
    /// A fold holds out at least the reciprocal of this fraction, however many members there are.
    max_held_out_divisor: usize,
    /// Folds that are not members are skipped once the others hold out this many rows.
    target_held_out_count: usize,
    /// Above this many rows, a fold uses only its own fraction of the table, so that time and
    /// memory grow as for one model.
    max_fold_row_count: usize,
}

const FOLDS: FoldOptions = FoldOptions {
    min_fold_count: 5,
    max_held_out_divisor: 10,
    target_held_out_count: 4000,
    max_fold_row_count: 20_000,
};

/// Terms, and the maps of the prepared sample that precede them.
pub struct FittedTerms {
    pub map: Whitening,
    pub mixture: Option<Mixture>,
    pub terms: Vec<Term>,
}

/// Selects the number of steps, and returns the model of each fold at that size. There are no fold
/// models if the sample is too small to split.
pub fn cross_validate(
    factory: &ModelFactory<'_>,
    runtime: &Runtime,
) -> Result<(SizeSelection, Vec<FittedTerms>)> {
    let (options, sample) = (factory.options, &factory.prepared.sample);
    let (row_count, dimension) = (sample.len(), sample.dimension());
    let limit = resolve_step_limit(options, dimension);
    let Some(folds) = create_folds(row_count, dimension, options.member_count) else {
        let step_count = if let StepLimit::Exactly(count) = limit { count } else { 0 };
        return Ok((SizeSelection::from_step_count(step_count), Vec::new()));
    };
    let select_rows = |window: RowWindow| sample.select_window(window.start, window.len);
    let initial_models = runtime.map(folds.len(), 1e5, |fold_index| {
        let Fold { training, held_out } = folds[fold_index];
        let model_index = 1 + fold_index as u64;
        factory.create_model(
            &select_rows(training),
            &select_rows(held_out),
            model_index,
            true,
            runtime,
        )
    })?;
    let (maps, mut models): (Vec<_>, Vec<_>) = initial_models.into_iter().unzip();

    let held_out_count = folds.iter().map(|fold| fold.held_out.len).sum::<usize>().min(row_count);
    let held_out_size = held_out_count as f64 * sample.effective_size() / row_count as f64;
    let is_factor_model = matches!(options.method, Method::Factors(..));
    let stopping = StoppingOptions::new(is_factor_model, options.member_count > 1);
    let mut selection = DensityPath::new(&mut models, limit, stopping, held_out_size, dimension)
        .select_size(runtime)?;
    // A product that uses all of its axes is complete.
    selection.reached_limit &= options.method != Method::Product;
    let fitted = (maps.into_iter().zip(&models))
        .map(|(maps, model)| FittedTerms { terms: model.copy_terms(selection.step_count), ..maps })
        .collect();
    Ok((selection, fitted))
}

fn resolve_step_limit(options: &DensityOptions, dimension: usize) -> StepLimit {
    match options.term_count {
        _ if options.directions.is_some() => StepLimit::Exactly(1),
        Some(term_count) => StepLimit::Exactly(term_count),
        None if options.method == Method::Product => StepLimit::AtMost(dimension),
        None => StepLimit::AtMost(options.max_term_count),
    }
}

/// Returns the folds to fit, or `None` if there are too few rows to split.
fn create_folds(row_count: usize, dimension: usize, member_count: usize) -> Option<Vec<Fold>> {
    let fold_count = member_count.max(FOLDS.min_fold_count);
    let fold_row_count =
        row_count.min(FOLDS.max_fold_row_count.max(row_count.div_ceil(fold_count)));
    let held_out_count = fold_row_count / fold_count.min(FOLDS.max_held_out_divisor);
    let training_count = fold_row_count - held_out_count;
    if held_out_count < 2 || training_count < dimension + 4 {
        return None;
    }
    let used_count =
        FOLDS.target_held_out_count.div_ceil(held_out_count).clamp(member_count, fold_count);
    let create_fold = |fold_index| {
        let start = compute_fold_range(row_count, fold_count, fold_index).start;
        Fold::new(start, held_out_count, training_count)
    };
    Some((0..used_count).map(create_fold).collect())
}
