//! Forward growth of a model, one step at a time, with early stopping on held-out loss.
//!
//! The loop is the same for every method. A [`GrowthPath`] owns the fold models and their scores,
//! and decides which size is the best so far.

use pp_numeric::{Result, Runtime};

/// The models of every fold at each size from 0 up to the current one.
pub trait GrowthPath {
    /// Adds one step to every fold model and scores the result.
    ///
    /// Returns `false` if the step was discarded and must be tried again, as after enlarging the
    /// training subsample. That may happen only finitely often.
    fn try_grow(&mut self, runtime: &Runtime) -> Result<bool>;

    /// The best size so far. Return the current size to disable early stopping.
    fn find_best_size(&self) -> usize;

    /// The number of steps past `best_size` after which growth stops.
    fn max_steps_without_improvement(&self, best_size: usize) -> usize;

    /// Refits the current size on a larger training subsample. Returns `false` if none is left.
    ///
    /// Called when the current size is not the best, since a term may be undetectable on few rows.
    fn try_enlarge_subsample(&mut self, _runtime: &Runtime) -> Result<bool> {
        Ok(false)
    }

    /// Whether the current size fits well enough that no further step is needed.
    fn has_reached_target(&self) -> bool {
        false
    }
}

/// Why growth stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    /// The allowed number of steps past the best size brought no improvement.
    NoImprovement,
    /// The size reached `max_size` before early stopping applied.
    MaxSize,
    /// [`GrowthPath::has_reached_target`] returned `true`.
    TargetReached,
}

/// Grows `path` from size 0 to at most `max_size`, and reports `max_size` units of progress.
pub fn grow_path(
    path: &mut impl GrowthPath,
    max_size: usize,
    runtime: &Runtime,
) -> Result<StopReason> {
    runtime.plan_work(max_size);
    let mut size = 0;
    let stop_reason = loop {
        let best_size = path.find_best_size();
        if best_size < size && size < max_size && path.try_enlarge_subsample(runtime)? {
            continue;
        }
        if best_size < size && size - best_size >= path.max_steps_without_improvement(best_size) {
            break StopReason::NoImprovement;
        }
        if size == max_size {
            break StopReason::MaxSize;
        }
        if path.has_reached_target() {
            break StopReason::TargetReached;
        }
        if path.try_grow(runtime)? {
            size += 1;
            runtime.advance_progress(1);
        }
    };
    runtime.advance_progress(max_size - size);
    Ok(stop_reason)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A path with a given held-out loss at each size.
    #[derive(Default)]
    struct MockPath {
        losses: Vec<f64>,
        /// Replaces `losses` when the subsample is enlarged.
        losses_on_more_rows: Option<Vec<f64>>,
        discarded_step_count: usize,
        target_loss: f64,
        size: usize,
    }

    impl GrowthPath for MockPath {
        fn try_grow(&mut self, _: &Runtime) -> Result<bool> {
            if self.discarded_step_count > 0 {
                self.discarded_step_count -= 1;
                return Ok(false);
            }
            self.size += 1;
            Ok(true)
        }

        fn find_best_size(&self) -> usize {
            (0..=self.size).min_by(|&a, &b| self.losses[a].total_cmp(&self.losses[b])).unwrap()
        }

        fn max_steps_without_improvement(&self, _: usize) -> usize {
            2
        }

        fn try_enlarge_subsample(&mut self, _: &Runtime) -> Result<bool> {
            Ok(self.losses_on_more_rows.take().map(|losses| self.losses = losses).is_some())
        }

        fn has_reached_target(&self) -> bool {
            self.losses[self.size] < self.target_loss
        }
    }

    fn create_path() -> MockPath {
        MockPath { losses: vec![9.0, 5.0, 6.0, 4.0, 7.0, 8.0, 1.0], ..MockPath::default() }
    }

    fn run_growth(mut path: MockPath, max_size: usize) -> (StopReason, usize) {
        (grow_path(&mut path, max_size, &Runtime::serial()).unwrap(), path.size)
    }

    #[test]
    fn continues_after_one_worse_step_and_stops_after_two() {
        assert_eq!(run_growth(create_path(), 6), (StopReason::NoImprovement, 5));
    }

    #[test]
    fn early_stopping_takes_precedence_at_max_size() {
        assert_eq!(run_growth(create_path(), 5), (StopReason::NoImprovement, 5));
        assert_eq!(run_growth(create_path(), 4), (StopReason::MaxSize, 4));
        assert_eq!(run_growth(create_path(), 0), (StopReason::MaxSize, 0));
    }

    #[test]
    fn discarded_steps_do_not_count() {
        let path = MockPath { discarded_step_count: 3, ..create_path() };
        assert_eq!(run_growth(path, 4), (StopReason::MaxSize, 4));
    }

    #[test]
    fn enlarges_the_subsample_before_stopping() {
        let losses_on_more_rows = Some(vec![9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0]);
        let path = MockPath { losses_on_more_rows, ..create_path() };
        assert_eq!(run_growth(path, 6), (StopReason::MaxSize, 6));
    }

    #[test]
    fn stops_at_the_target_loss() {
        let path = MockPath { target_loss: 4.5, ..create_path() };
        assert_eq!(run_growth(path, 6), (StopReason::TargetReached, 3));
    }
}
