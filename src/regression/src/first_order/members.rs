//! The members of a first-order fit in canonical form, each with its nested path.

use pp_numeric::{Matrix, Result, Runtime, order, simd};

use super::network::Network;
use super::training::ValidatedFit;
use super::tuning::TUNING;
use crate::canonical::{self, Importances};
use crate::loss::Loss;
use crate::model::Model;
use crate::options::{SearchOptions, TermCount};
use crate::sample::Sample;
use crate::search::{Member, PathStep};

/// The rows that center, scale and rank the terms, divided among the members down to the minimum.
const CANONICAL_ROW_COUNT: usize = 2000;
const MIN_CANONICAL_ROW_COUNT: usize = 500;
/// The limit on the variance of the terms that are left out, as a fraction of all terms' variance.
const MAX_OMITTED_SIGNAL: f64 = 0.02;

/// The mean loss of the first 0, 1, ... terms of `model`, whose ridge functions have `values`.
fn compute_prefix_losses(model: &Model, values: &Matrix, sample: &Sample, loss: Loss) -> Vec<f64> {
    let mut outputs =
        Matrix::from_fn(model.output_count(), sample.row_count(), |k, _| model.intercept[k]);
    let compute_loss = |outputs: &Matrix| {
        let losses = loss.compute_means_and_losses(&mut outputs.clone(), |k| sample.y.row(k));
        simd::dot(&losses, &sample.weights) / simd::sum(&sample.weights)
    };
    let mut losses = vec![compute_loss(&outputs)];
    for (index, term) in model.terms.iter().enumerate() {
        for (outputs, &loading) in outputs.iter_rows_mut().zip(&term.loadings) {
            simd::add_scaled(outputs, loading, values.row(index));
        }
        losses.push(compute_loss(&outputs));
    }
    losses
}

/// Shifts each intercept so that the weighted fraction `level` of the residuals is negative.
fn calibrate_quantiles(
    model: &mut Model,
    sample: &Sample,
    loss: Loss,
    level: f64,
    runtime: &Runtime,
) -> Result<()> {
    let mut residuals = sample.all_rows().predict_means(model, loss, runtime)?;
    simd::update_elements(residuals.as_mut_slice(), sample.y.as_slice(), |fitted, y| y - fitted);
    for (intercept, residuals) in model.intercept.iter_mut().zip(residuals.iter_rows()) {
        let mut remainder = level * simd::sum(&sample.weights);
        let row = order::argsort(residuals).into_iter().find(|&row| {
            remainder -= sample.weights[row];
            remainder <= 0.0
        });
        *intercept += row.map_or(0.0, |row| residuals[row]);
    }
    Ok(())
}

impl ValidatedFit {
    /// Converts `networks` to members on the standardized columns, to which `basis` maps those of
    /// `sample`. Step m of a path holds only the term that it adds.
    pub fn create_members(
        &self,
        networks: Vec<Network>,
        sample: &Sample,
        basis: &Matrix,
        options: SearchOptions,
        runtime: &Runtime,
    ) -> Result<Vec<(Member, Importances)>> {
        let (problem, loss) = (&self.problem, options.loss);
        let (sort_terms, is_validated) = (
            problem.fixed_directions.is_none(),
            matches!(options.term_count, TermCount::AtMost(_)),
        );
        let row_count = (CANONICAL_ROW_COUNT / networks.len())
            .max(MIN_CANONICAL_ROW_COUNT)
            .min(sample.row_count());
        let canonical_rows = sample.gather_rows(
            &(0..row_count).map(|index| index * sample.row_count() / row_count).collect::<Vec<_>>(),
        );
        let compute_path_losses = |model: &Model, rows: &Sample| {
            compute_prefix_losses(model, &model.evaluate_terms(rows.x.view()), rows, loss)
        };
        let mut held_out_losses = Vec::new();
        if is_validated && !self.held_out[0].is_empty() {
            let rows = sample.gather_rows(
                &self.held_out[0]
                    .iter()
                    .take(row_count)
                    .map(|&row| row as usize)
                    .collect::<Vec<_>>(),
            );
            let mut model = problem.export_model(self.get_fold_network())?;
            canonical::canonicalize_model(&mut model, &rows, None, sort_terms);
            held_out_losses = compute_path_losses(&model, &rows);
        }
        runtime.map_items(networks, 1e6, |_, network| {
            let mut model = problem.export_model(&network)?;
            let mut terms =
                canonical::canonicalize_model(&mut model, &canonical_rows, None, sort_terms);
            let training_losses = compute_path_losses(&model, &canonical_rows);
            // The weakest terms are left out while they hold a negligible part of the variance.
            let mut allowance =
                if options.member_count > 1 { 0.0 } else { f64::from(TUNING.negligible_variance) };
            allowance *= if loss == Loss::Squared {
                2.0 * training_losses[terms.len()]
            } else {
                problem.output_scale.powi(2).into()
            };
            // Under heavy noise, even the whole signal is a small part of the variance.
            allowance = allowance.min(MAX_OMITTED_SIGNAL * simd::dot(&terms, &terms)) + 1e-20;
            while let Some(deviation) =
                terms.pop_if(|deviation| is_validated && deviation.powi(2) <= allowance)
            {
                allowance -= deviation * deviation;
            }
            let mut selected = Model {
                intercept: model.intercept.clone(),
                terms: model.terms[..terms.len()].to_vec(),
            };
            if let Loss::Quantile(level) = loss {
                calibrate_quantiles(&mut selected, sample, loss, level, runtime)?;
                model.intercept.clone_from(&selected.intercept);
            }
            let columns = canonical::compute_column_importances(&selected, &canonical_rows, basis);
            let directions = pp_numeric::linalg::matrix_product(
                model.stack_directions(basis.row_count()).view(),
                basis.view(),
            );
            let mut added_terms = model.terms.into_iter().enumerate().map(|(index, term)| {
                crate::model::Term { direction: directions.row(index).to_vec(), ..term }
            });
            let create_step = |(size, training_loss)| PathStep {
                model: Model {
                    intercept: model.intercept.clone(),
                    terms: added_terms.by_ref().take(usize::from(size > 0)).collect(),
                },
                training_loss,
                held_out_loss: held_out_losses.get(size).copied(),
            };
            let path = training_losses.into_iter().enumerate().map(create_step).collect();
            let member = Member {
                path,
                term_count: terms.len(),
                excluded_columns: Vec::new(),
                convergence: self.convergence,
            };
            Ok((member, Importances { terms, columns }))
        })
    }
}
