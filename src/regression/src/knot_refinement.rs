//! More knots for a ridge function that the engines' knots cannot resolve.
//!
//! The residuals are binned finely along the leading terms and along single columns. Where the bins
//! explain much of them, a penalized spline is fitted, with the size and the penalty of least
//! held-out loss. It then joins its term, or becomes a new one.

use pp_numeric::{Matrix, Result, Runtime, simd};
use pp_smooth::{Spline, SplineSystem};

use crate::canonical::{self, Importances};
use crate::loss::Loss;
use crate::model::{Model, Term};
use crate::sample::{Sample, combine_rows};
use crate::search::Member;
use crate::standardize::Standardizer;

/// The limit on the rows, which is about ten for each segment of the finest spline.
const MAX_ROWS: usize = 20_000;
/// The limit on rows x columns, which keeps the test cheap beside the fit.
const MAX_VALUES: usize = 60_000;
/// The number of leading terms along which the residuals are binned.
const MAX_CANDIDATE_TERMS: usize = 3;
/// The numbers of segments that are tried. The last resolves about 300 cycles.
const SEGMENT_COUNTS: [usize; 4] = [32, 128, 512, 2048];
/// The fraction of the squared residuals that finer knots must remove.
const MIN_EXPLAINED_FRACTION: f64 = 0.1;

/// Rows in the user's units, about the columns' centers.
pub struct KnotRefiner(Sample);

/// The largest fraction of the squared `residuals` that bins of `z` explain, beyond four standard
/// errors above what they explain of noise.
fn score_bins(z: &[f64], residuals: &[f64]) -> f64 {
    let (low, high) = simd::min_max(z);
    if low == high {
        return 0.0;
    }
    let mut bins = vec![[0.0; 2]; 512];
    for (z, residual) in z.iter().zip(residuals) {
        let bin = &mut bins[((z - low) * (511.9 / (high - low))) as u32 as usize % 512];
        *bin = [bin[0] + residual, bin[1] + 1.0];
    }
    let (total, row_count) = (simd::dot(residuals, residuals), z.len() as f64);
    let score_width = |width: usize| {
        let (mut explained, mut bin_count) = (0.0, 0.0f64);
        for [sum, count] in bins
            .chunks(width)
            .map(|bins| [0, 1].map(|i| bins.iter().map(|bin| bin[i]).sum::<f64>()))
        {
            (explained, bin_count) =
                (explained + sum * sum / count.max(1.0), bin_count + count.min(1.0));
        }
        explained / total - (bin_count + 4.0 * (2.0 * bin_count).sqrt()) / row_count
    };
    [1, 4, 16].map(score_width).into_iter().fold(0.0, f64::max)
}

/// Returns the spline of `residuals` on `z`, if it removes enough of them on held-out rows.
fn fit_fine_spline(
    z: &[f64],
    residuals: &[f64],
    weights: &[f64],
    runtime: &Runtime,
) -> Result<Option<Spline>> {
    let ((low, high), split) = (simd::min_max(z), z.len() * 3 / 4);
    let create_system = |segment_count: usize, row_count: usize| {
        let order = pp_numeric::order::argsort(&z[..row_count]);
        let [z, y, weights] = [z, residuals, weights]
            .map(|values| order.iter().map(|&row| values[row]).collect::<Vec<_>>());
        SplineSystem::new(Spline::zero(low, high, segment_count + 3), false, &z, &y, &weights)
    };
    let compute_loss = |errors: &[f64]| {
        simd::sum_pair_terms(errors, &weights[split..], |error, weight| [weight * error * error])[0]
    };
    let mut best = ((1.0 - MIN_EXPLAINED_FRACTION) * compute_loss(&residuals[split..]), None);
    for segment_count in SEGMENT_COUNTS {
        let system = create_system(segment_count, split);
        for log_penalty in (-6..=6).map(|step| 1.5 * f64::from(step)) {
            runtime.check_cancellation()?;
            let mut errors = z[split..].to_vec();
            system.fit_spline(log_penalty).evaluate(&mut errors);
            simd::add_scaled(&mut errors, -1.0, &residuals[split..]);
            // A finer spline must be clearly better.
            let is_finer = best.1.is_some_and(|(count, _)| count < segment_count);
            if compute_loss(&errors) < best.0 * if is_finer { 0.98 } else { 1.0 } {
                best = (compute_loss(&errors), Some((segment_count, log_penalty)));
            }
        }
    }
    Ok(best.1.map(|(segment_count, log_penalty)| {
        create_system(segment_count, z.len()).fit_spline(log_penalty)
    }))
}

impl KnotRefiner {
    /// Copies the leading rows of a standardized `sample` of one response.
    pub fn new(sample: &Sample, standardizer: &Standardizer) -> Self {
        let row_count = MAX_ROWS.min(MAX_VALUES / sample.column_count());
        let mut rows = sample.all_rows().take_first(row_count.max(1)).to_sample();
        for (values, &scale) in rows.x.iter_rows_mut().zip(&standardizer.x_scaling.scale) {
            simd::map_in_place(values, |value| value * scale);
        }
        let (center, scale) = (standardizer.y_scaling.center[0], standardizer.y_scaling.scale[0]);
        simd::map_in_place(rows.y.row_mut(0), |value| center + value * scale);
        Self(rows)
    }

    /// Refines at most one term of `member`. With `can_add`, that may be a new term on one column.
    /// Returns whether the member changed.
    fn refine_member(
        &self,
        member: &mut Member,
        importances: &mut Importances,
        standardizer: &Standardizer,
        can_add: bool,
        runtime: &Runtime,
    ) -> Result<bool> {
        let (rows, y_scale) = (&self.0, standardizer.y_scaling.scale[0]);
        let (mut model, column_count) = (member.collect_selected_terms(), rows.column_count());
        let mut residuals =
            rows.all_rows().predict_means(&model, Loss::Squared, runtime)?.into_vec();
        simd::update_elements(&mut residuals, rows.y.row(0), |fitted, y| (y - fitted) / y_scale);
        let mut best = (MIN_EXPLAINED_FRACTION, None);
        for (index, term) in model.terms.iter().enumerate().take(MAX_CANDIDATE_TERMS) {
            let score = score_bins(&combine_rows(&rows.x, &term.direction), &residuals);
            if score > best.0 {
                best = (score, Some((index, term.direction.clone())));
            }
        }
        for (column, &scale) in standardizer.x_scaling.scale.iter().enumerate().filter(|_| can_add)
        {
            // A new term must be clearly better than a refined one.
            let score = 0.9 * score_bins(rows.x.row(column), &residuals);
            if score > best.0 && scale > 0.0 {
                let direction = (0..column_count).map(|j| f64::from(j == column) / scale).collect();
                best = (score, Some((model.terms.len(), direction)));
            }
        }
        let Some((index, direction)) = best.1 else { return Ok(false) };
        let Some(mut ridge) = fit_fine_spline(
            &combine_rows(&rows.x, &direction),
            &residuals,
            &rows.weights,
            runtime,
        )?
        else {
            return Ok(false);
        };
        simd::map_in_place(&mut ridge.coefficients, |value| value * y_scale);
        if let Some(term) = model.terms.get(index) {
            let size = ridge.coefficients.len().max(term.ridge.coefficients.len());
            ridge = ridge.interpolate_on_knots(ridge.low, ridge.high, size);
            simd::add_scaled(
                &mut ridge.coefficients,
                1.0,
                &term.ridge.interpolate_on_knots(ridge.low, ridge.high, size).coefficients,
            );
        }
        // In units of the response's deviation, squares cannot overflow.
        simd::map_in_place(&mut ridge.coefficients, |value| value / y_scale);
        let mut refined = Model {
            intercept: vec![0.0],
            terms: vec![Term { direction, ridge, loadings: vec![1.0] }],
        };
        let deviation = canonical::canonicalize_model(&mut refined, rows, None, false);
        simd::map_in_place(&mut refined.terms[0].ridge.coefficients, |value| value * y_scale);
        model.intercept[0] += refined.intercept[0] * y_scale;
        let replaced = index..model.terms.len().min(index + 1);
        model.terms.splice(replaced.clone(), refined.terms);
        importances.terms.splice(replaced, deviation);
        let scale = &standardizer.x_scaling.scale;
        let to_standardized =
            Matrix::from_fn(column_count, column_count, |i, j| f64::from(i == j) * scale[i]);
        importances.columns = canonical::compute_column_importances(&model, rows, &to_standardized);
        simd::map_in_place(&mut importances.columns, |slope| slope / y_scale);
        let loss =
            rows.all_rows().compute_mean_loss(&model, Loss::Squared, runtime)? / y_scale / y_scale;
        member.replace_selected_terms(model, loss);
        Ok(true)
    }

    /// Refines the members, up to `max_term_count` terms each, and then gives all their paths one
    /// length and all their splines one size. The first member decides whether the rest are tested.
    pub fn refine_members(
        &self,
        members: &mut [(Member, Importances)],
        standardizer: &Standardizer,
        max_term_count: usize,
        runtime: &Runtime,
    ) -> Result<()> {
        let (step_count, is_single) = (members[0].0.path.len(), members.len() == 1);
        for (index, (member, importances)) in members.iter_mut().enumerate() {
            let can_add =
                member.term_count < if is_single { max_term_count } else { step_count - 1 };
            if !self.refine_member(member, importances, standardizer, can_add, runtime)?
                && index == 0
            {
                return Ok(());
            }
        }
        let mut ridges: Vec<&mut Spline> =
            (members.iter_mut().flat_map(|(member, _)| &mut member.path))
                .flat_map(|step| step.model.terms.iter_mut().map(|term| &mut term.ridge))
                .collect();
        let size = ridges.iter().map(|ridge| ridge.coefficients.len()).max().unwrap_or(0);
        for ridge in ridges.iter_mut().filter(|ridge| ridge.coefficients.len() < size) {
            **ridge = ridge.interpolate_on_knots(ridge.low, ridge.high, size);
        }
        Ok(())
    }
}
