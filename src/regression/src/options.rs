//! The options that the search and the engines share.

use crate::loss::Loss;

/// How many terms to fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TermCount {
    /// This many.
    Exactly(usize),
    /// As many as lower the held-out loss, up to this many.
    AtMost(usize),
}

/// The options of the search over the number of terms.
#[derive(Clone, Copy, Debug)]
pub struct SearchOptions {
    /// The loss.
    pub loss: Loss,
    /// The number of terms of each member.
    pub term_count: TermCount,
    /// The number of models to average.
    pub member_count: usize,
    /// Whether to fit every size of the path to convergence, and not only the selected one.
    pub converge_every_size: bool,
    /// With [`TermCount::Exactly`], growth stops early once the mean training loss is below this.
    pub target_loss: f64,
    /// The seed of the folds and of the proposals.
    pub seed: u64,
}
