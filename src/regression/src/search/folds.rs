//! The training and held-out rows of each fold model.

use pp_selection::folds::Fold;

use super::tuning::TUNING;
use crate::options::{SearchOptions, TermCount};
use crate::sample::Sample;

/// The number of consecutive fold models that hold out the same rows.
///
/// The members of an average come in pairs, which measures the gain from averaging.
pub fn count_models_per_fold(options: SearchOptions) -> usize {
    options.member_count.min(2)
}

/// The rows of each fold model. Small tables need all the folds to rank the sizes.
pub fn assign_folds(sample: &Sample, options: SearchOptions) -> Vec<Fold> {
    let row_count = sample.row_count();
    let is_validated = matches!(options.term_count, TermCount::AtMost(_));
    if sample.limit_fold_count(2) < 2 || (options.member_count == 1 && !is_validated) {
        return vec![Fold::new(0, 0, row_count); options.member_count];
    }
    let (fold_count, models_per_fold) =
        (sample.limit_fold_count(TUNING.fold_count), count_models_per_fold(options));
    let (mut model_count, mut max_held_out_len) = (options.member_count, 0);
    if is_validated {
        let used_fold_count =
            (TUNING.min_held_out_rows * fold_count).div_ceil(row_count).min(fold_count);
        model_count =
            model_count.max(models_per_fold * used_fold_count).next_multiple_of(models_per_fold);
        max_held_out_len = (models_per_fold * TUNING.max_held_out_rows).div_ceil(model_count);
    }
    let assign_fold = |model_index: usize| {
        let mut fold = sample.create_fold(fold_count, model_index / models_per_fold % fold_count);
        fold.held_out.len = fold.held_out.len.min(max_held_out_len);
        // The two models of a pair skip different eighths of the training rows, so that they differ.
        let skipped_len = if models_per_fold > 1 { fold.training.len / 8 } else { 0 };
        fold.training.start += model_index % models_per_fold * skipped_len;
        fold.training.len -= skipped_len;
        fold
    };
    (0..model_count).map(assign_fold).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::loss::Loss;

    #[test]
    fn no_model_trains_on_its_held_out_rows() {
        for (row_count, member_count, expected_count) in
            [(103, 1, 5), (103, 3, 10), (9000, 1, 1), (9000, 3, 4)]
        {
            let options = SearchOptions {
                loss: Loss::Squared,
                term_count: TermCount::AtMost(5),
                member_count,
                converge_every_size: false,
                target_loss: 0.0,
                seed: 0,
            };
            let zeros = pp_numeric::Matrix::zeros(1, row_count);
            let folds =
                assign_folds(&Sample::new(zeros.clone(), zeros, vec![1.0; row_count]), options);
            assert_eq!(folds.len(), expected_count);
            for Fold { training, held_out } in folds {
                let held_out_rows = held_out.start..held_out.start + held_out.len;
                let mut training_rows = (0..training.len).map(|i| (training.start + i) % row_count);
                assert!(held_out.len >= row_count / 5 && training.len > row_count / 2);
                assert!(training_rows.all(|row| !held_out_rows.contains(&row)));
            }
        }
    }
}
