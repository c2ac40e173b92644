//! The three ways in which a model gets the directions of its terms.

use pp_numeric::Matrix;

use crate::curve::Curve;
use crate::direction_search::DirectionSearch;
use crate::term::Term;

pub enum DirectionSource {
    /// One search in each step.
    Search(Box<DirectionSearch>),
    /// Unit rows, whose terms are all fitted in the first step.
    Fixed(Matrix),
    /// The coordinate axes of a product density, one in each step.
    Axes { dimension: usize },
}

impl DirectionSource {
    /// Returns the `terms` of the first `step_count` steps. A product's other axes get the identity.
    pub fn select_terms(&self, terms: &[Term], step_count: usize) -> Vec<Term> {
        match *self {
            Self::Fixed(_) if step_count > 0 => terms.to_vec(),
            Self::Axes { dimension } if step_count > 0 => {
                let identity_terms = (step_count..dimension).map(|axis| Term {
                    direction: create_unit_vector(axis, dimension),
                    curve: Curve::create_identity(),
                });
                terms[..step_count].iter().cloned().chain(identity_terms).collect()
            }
            _ => terms[..step_count].to_vec(),
        }
    }
}

pub fn create_unit_vector(axis: usize, dimension: usize) -> Vec<f64> {
    (0..dimension).map(|index| f64::from(index == axis)).collect()
}
