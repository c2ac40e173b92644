//! The [`Index`] trait and the properties that a search reads from it.

use pp_numeric::{Matrix, Result, Runtime};

/// The transformations of projected data under which an index is invariant (Huber's section 4).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariance {
    /// Translation and scaling: Class III. The index receives standardized views.
    Affine,
    /// Translation and reflection.
    Location,
    /// No known invariance. The index always receives every row, in order.
    Unknown,
}

/// The properties of an index that determine how it is searched.
#[derive(Clone, Copy, Debug)]
pub struct Properties {
    /// Its invariance class.
    pub invariance: Invariance,
    /// The maximum number of axes scored jointly. A larger view scores the sum over its axes.
    pub max_joint_axes: usize,
    /// Whether the joint score is invariant to rotation within the view.
    pub rotation_invariant: bool,
    /// Whether it has a gradient.
    pub differentiable: bool,
}

impl Properties {
    /// An affine- and rotation-invariant index with a gradient.
    pub const fn affine(max_joint_axes: usize) -> Self {
        Self {
            invariance: Invariance::Affine,
            max_joint_axes,
            rotation_invariant: true,
            differentiable: true,
        }
    }

    /// Whether the score of a view with this many axes depends only on their span.
    pub fn scores_subspace(&self, axis_count: usize) -> bool {
        self.rotation_invariant && axis_count <= self.max_joint_axes
    }
}

/// The arguments of one evaluation other than the view.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// One of [`Index::list_bandwidths`].
    pub bandwidth: f64,
    /// The runtime for parallel passes over the points.
    pub runtime: &'a Runtime,
}

/// A projection index: larger values mean more structure. Call it through [`crate::score_view`].
pub trait Index: Send + Sync {
    /// The invariance, joint dimension and differentiability of the index.
    fn properties(&self) -> Properties;

    /// The value for a view of at most `properties().max_joint_axes` axes. If `gradient` is given,
    /// also writes the derivative with respect to each element of the view.
    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64>;

    /// The bandwidths over which the index is maximized, in decreasing order. Values at different
    /// bandwidths must be comparable. An index without a kernel has the single entry 0.
    fn list_bandwidths(&self, _point_count: usize, _axis_count: usize) -> Vec<f64> {
        vec![0.0]
    }

    /// The class of each point, if the index uses classes.
    fn labels(&self) -> Option<&[usize]> {
        None
    }

    /// The index restricted to the points at `indices`, or `None` if it stores no per-point data.
    fn select_points(&self, _indices: &[usize]) -> Option<Box<dyn Index>> {
        None
    }

    /// The index for data whose first principal component has the standard deviation `data_scale`,
    /// or `None` if no parameter depends on it.
    fn with_data_scale(&self, _data_scale: f64) -> Option<Box<dyn Index>> {
        None
    }
}
