//! The options that the caller chooses.

use pp_numeric::Matrix;

use crate::start::StartDensity;

/// The model family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// A composition of invertible maps that make the data standard normal.
    Gaussianize,
    /// A product of marginal densities, with one axis for each dimension.
    Product,
    /// A start density times ridge factors.
    Factors(FactorVariant, StartDensity),
}

impl Method {
    /// The density of the model with no terms.
    pub(crate) fn start_density(self) -> StartDensity {
        match self {
            Self::Factors(_, start) => start,
            Self::Gaussianize | Self::Product => StartDensity::Normal,
        }
    }
}

/// Whether a ridge factor modifies the model or the data during the fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FactorVariant {
    /// It multiplies the model, which is compared with the data.
    Synthetic {
        /// Whether earlier factors are refitted as later ones are added.
        backfit: bool,
    },
    /// It divides the weights of the data, which are compared with the start density.
    Analytic,
}

/// The specification of a density fit.
#[derive(Clone, Debug)]
pub struct DensityOptions {
    /// The model family.
    pub method: Method,
    /// The number of terms, or `None` to select it by cross-validation.
    pub term_count: Option<usize>,
    /// The upper limit of that selection.
    pub max_term_count: usize,
    /// The number of models to average.
    pub member_count: usize,
    /// Fixed directions in the units of the table, one for each term. They replace the search.
    pub directions: Option<Matrix>,
    /// Whether isolated outliers are excluded from the fit.
    pub exclude_outliers: bool,
    /// Whether the limits of the columns are detected.
    pub detect_bounds: bool,
    /// The seed of all random streams.
    pub seed: u64,
}

impl DensityOptions {
    /// Whether the form of the model is selected from the data. It can then begin with maps of the
    /// bounded columns and of a mixture. Every other model is the documented function of its terms.
    pub(crate) fn is_adaptive(&self) -> bool {
        self.method == Method::Gaussianize && self.term_count.is_none() && self.directions.is_none()
    }
}
