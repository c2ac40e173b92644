//! The discriminant index of Lee, Cook, Klinke and Lumley (2005), for labeled data: one minus
//! Wilks's lambda, `1 - det W / det T`. It is the penalized index with no penalty.

use pp_numeric::Result;

use super::pda::Discriminant;
use crate::{Index, Parameters};

pub fn build_index(parameters: &Parameters) -> Result<impl Index + use<>> {
    Ok(Discriminant { labels: parameters.get_labels()?, penalty: 0.0 })
}
