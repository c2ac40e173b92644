//! The central mass index of Cook, Buja and Cabrera (1993), large when many points are near the
//! center: one minus the holes index.

use pp_numeric::{Matrix, Result, simd};

use super::holes::Holes;
use crate::{Context, Index, Parameters, Properties};

struct CentralMass;

pub fn build_index(_: &Parameters) -> Result<impl Index + use<>> {
    Ok(CentralMass)
}

impl Index for CentralMass {
    fn properties(&self) -> Properties {
        Holes.properties()
    }

    fn evaluate(
        &self,
        view: &Matrix,
        mut gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        let holes = Holes.evaluate(view, gradient.as_deref_mut(), context)?;
        if let Some(gradient) = gradient {
            simd::map_in_place(gradient.as_mut_slice(), |slope| -slope);
        }
        Ok(1.0 - holes)
    }
}
