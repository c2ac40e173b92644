//! The separation of two classes in a projection.

use pp_index::estimators::{Scale, trimmed_mean};
use pp_index::{Context, Index, Invariance, Properties};
use pp_numeric::{Matrix, Result, simd};

/// What a direction maximizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    /// (6.1), whose maximum is Fisher's direction.
    Fisher,
    /// (6.2): the difference of the medians over the MAD of both classes together.
    TotalMad,
    /// The difference of the medians over the MAD of the deviations from each class's median.
    WithinMad,
    /// [`Criterion::WithinMad`] with the interquartile mean instead of each median, which has a
    /// much smaller variance in a small sample.
    Robust,
}

impl Criterion {
    /// The fraction trimmed from each tail for the initial class centers.
    pub(super) fn center_trim(self) -> f64 {
        if self == Self::Fisher { 0.0 } else { 0.5 }
    }

    /// With fewer rows for `column_count` columns, some direction separates any classes by chance.
    pub(super) fn count_required_rows(self, column_count: usize) -> usize {
        let rows_per_column = match self {
            Self::Fisher => 2,
            Self::TotalMad | Self::WithinMad => 5,
            Self::Robust => 10,
        };
        rows_per_column * column_count + 3
    }
}

/// A robust criterion as an index. A positive bandwidth widens each median to a trimmed mean.
pub struct SeparationIndex {
    /// The number of points of the first class, which precede those of the second.
    pub first_count: usize,
    /// Whether the MAD is of the deviations from each class's center.
    pub is_within_class: bool,
}

impl Index for SeparationIndex {
    fn properties(&self) -> Properties {
        // The ratio is already affine invariant, and standardizing would not be robust.
        Properties { invariance: Invariance::Location, ..Properties::affine(1) }
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        let (trim, point_count) = (0.5 - context.bandwidth, view.column_count());
        let classes = [0..self.first_count, self.first_count..point_count];
        let mut center_gradient = vec![0.0; point_count];
        let centers = classes.clone().map(|class| {
            trimmed_mean(&view.as_slice()[class.clone()], trim, Some(&mut center_gradient[class]))
        });
        let mut values = view.as_slice().to_vec();
        if self.is_within_class {
            for (class, center) in classes.clone().into_iter().zip(centers) {
                simd::map_in_place(&mut values[class], |value| value - center);
            }
        }
        let difference = centers[1] - centers[0];
        let mut scale_gradient = vec![0.0; point_count];
        let mad = Scale::Mad.estimate_scale(&values, context.bandwidth, Some(&mut scale_gradient));
        let scale = mad + 1e-6 * difference.abs() + 1e-300;
        let value = difference.abs() / scale;
        if let Some(gradient) = gradient {
            for (class, sign) in classes.into_iter().zip([-1.0, 1.0]) {
                let scale_term = match self.is_within_class {
                    true => value * simd::sum(&scale_gradient[class.clone()]),
                    false => 0.0,
                };
                let center_derivative = sign * difference.signum() + scale_term;
                for point in class {
                    gradient[(0, point)] = (center_derivative * center_gradient[point]
                        - value * scale_gradient[point])
                        / scale;
                }
            }
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{assert_gradient_matches, sample_normal_points};

    #[test]
    fn gradient_matches_finite_differences() {
        let mut view = sample_normal_points(1, 41);
        simd::map_in_place(&mut view.as_mut_slice()[17..], |value| value + 2.0);
        for is_within_class in [false, true] {
            let index = SeparationIndex { first_count: 17, is_within_class };
            assert_gradient_matches(&index, &view, 0.25);
        }
    }
}
