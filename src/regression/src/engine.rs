//! The interface between the search over the number of terms and a fitting algorithm.

use pp_numeric::random::Stream;
use pp_numeric::{Matrix, Result, Runtime};

use crate::model::Model;
use crate::sample::Subset;
use crate::whitening::Whitening;

/// The directions that terms may have.
#[derive(Clone, Copy, Debug)]
pub struct DirectionSpace<'a> {
    /// The whitening of the sample's columns.
    pub whitening: &'a Whitening,
    /// If set, the only directions allowed, in order: whitened, and of unit norm.
    pub fixed_directions: Option<&'a Matrix>,
}

impl DirectionSpace<'_> {
    pub fn column_count(&self) -> usize {
        self.whitening.column_axes.row_count()
    }
}

/// How much work a refit may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FitBudget {
    /// Sufficient to compare one size with the next.
    Quick,
    /// To convergence.
    Full,
}

/// How a fit ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convergence {
    /// The number of rounds taken.
    pub round_count: usize,
    /// Whether the tolerance was met. If not, the fit stopped at its round limit.
    pub converged: bool,
}

/// A model together with the state of the algorithm that fits it.
pub trait Engine: Clone + Send + Sync {
    fn model(&self) -> &Model;

    /// Whether [`Engine::refit_terms`] changes directions. If not, the order of the terms is final.
    fn refits_directions(&self) -> bool;

    /// Adds a term, without refitting the others.
    fn add_term(
        &mut self,
        subset: Subset<'_>,
        stream: &mut Stream,
        runtime: &Runtime,
    ) -> Result<()>;

    /// Removes the least important term, without refitting the others.
    fn remove_weakest_term(&mut self, subset: Subset<'_>, runtime: &Runtime) -> Result<()>;

    /// Refits the current terms.
    fn refit_terms(
        &mut self,
        subset: Subset<'_>,
        budget: FitBudget,
        runtime: &Runtime,
    ) -> Result<Convergence>;

    /// Removes irrelevant columns from a converged fit, and irrelevant terms if `remove_terms`.
    /// Returns for each column whether it is excluded.
    fn simplify_model(
        &mut self,
        subset: Subset<'_>,
        _remove_terms: bool,
        _: &Runtime,
    ) -> Result<Vec<bool>> {
        Ok(vec![false; subset.column_count()])
    }
}
