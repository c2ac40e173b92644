//! Growth to a given number of terms.

use pp_numeric::{Result, Runtime};
use pp_selection::growth::{GrowthPath, StopReason, grow_path};

use super::path::FoldPath;
use crate::engine::Engine;

struct FixedSizeGrowth<'p, 'a, E> {
    path: &'p mut FoldPath<'a, E>,
    target_size: usize,
}

impl<E: Engine> GrowthPath for FixedSizeGrowth<'_, '_, E> {
    fn try_grow(&mut self, _: &Runtime) -> Result<bool> {
        let path = &mut *self.path;
        let next = path.create_next_stage()?;
        let gain = path.compute_likelihood_gain(
            path.last_stage().training_losses[0],
            next.training_losses[0],
            path.get_subsample(0).len() as f64,
        );
        // A term fitted to noise gains about one unit of log likelihood for each parameter.
        let is_insignificant = gain < path.count_term_parameters() as f64;
        if is_insignificant && path.size() < self.target_size && path.try_enlarge_subsample()? {
            return Ok(false);
        }
        path.stages.push(next);
        Ok(true)
    }

    fn find_best_size(&self) -> usize {
        self.path.size()
    }

    fn max_steps_without_improvement(&self, _: usize) -> usize {
        usize::MAX
    }

    fn has_reached_target(&self) -> bool {
        self.path.last_stage().training_losses[0] < self.path.options.target_loss
    }
}

/// Grows one term past `size` and prunes back, since a late term is often better than an early one.
/// Returns the size reached, which differs from `size` only if the target loss was met.
pub fn grow_to_size<E: Engine>(path: &mut FoldPath<'_, E>, size: usize) -> Result<usize> {
    let (runtime, options) = (path.runtime, path.options);
    let has_extra_term = path.refits_directions() && size > 0 && !options.converge_every_size;
    let mut growth = FixedSizeGrowth { path, target_size: size };
    if grow_path(&mut growth, size + usize::from(has_extra_term), runtime)?
        == StopReason::TargetReached
    {
        return Ok(path.size());
    }
    if has_extra_term {
        let pruned = path.prune_stage(path.last_stage())?;
        for (model_index, engine) in pruned.engines.into_iter().enumerate() {
            let (subsample, pruned_loss) =
                (path.get_subsample(model_index), pruned.training_losses[model_index]);
            let stage = &mut path.stages[size];
            if pruned_loss
                < subsample.compute_mean_loss(
                    stage.engines[model_index].model(),
                    options.loss,
                    runtime,
                )?
            {
                stage.engines[model_index] = engine;
                stage.training_losses[model_index] = pruned_loss;
            }
        }
    }
    Ok(size)
}
