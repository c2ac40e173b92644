//! Trimmed means, from the mean to the median.

use pp_numeric::{Matrix, Result, order, simd};

use crate::{Context, Index, Invariance, Properties};

/// The mean after removing the fraction `trim` of the values from each tail; 0.5 gives the median.
/// If `gradient` is given, writes the derivative with respect to each value.
pub fn trimmed_mean(values: &[f64], trim: f64, gradient: Option<&mut [f64]>) -> f64 {
    let trim_count = ((trim * values.len() as f64) as usize).min((values.len() - 1) / 2);
    if trim_count == 0 {
        gradient.into_iter().for_each(|slopes| slopes.fill((values.len() as f64).recip()));
        return simd::sum(values) / values.len() as f64;
    }
    let scratch = &mut Vec::new();
    let retained =
        order::select_rank_range(values, trim_count..=values.len() - 1 - trim_count, scratch);
    if let Some(gradient) = gradient {
        let (low, high) = (retained[0], retained[retained.len() - 1]);
        simd::update_elements(gradient, values, |_, value| {
            f64::from((value >= low) & (value <= high))
        });
        let weight = simd::sum(gradient).recip();
        simd::map_in_place(gradient, |indicator| indicator * weight);
    }
    simd::sum(retained) / retained.len() as f64
}

/// A trimmed mean as an index. Negating the direction negates it.
pub struct Location {
    /// The fraction trimmed from each tail.
    pub trim: f64,
}

impl Index for Location {
    fn properties(&self) -> Properties {
        super::create_univariate_properties(Invariance::Unknown)
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        let trim = self.trim.min(0.5 - context.bandwidth);
        Ok(trimmed_mean(view.as_slice(), trim, gradient.map(Matrix::as_mut_slice)))
    }
}
