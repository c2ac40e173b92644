//! Stahel-Donoho outlyingness, Huber's (6.3): the greatest `|aᵀx - med aᵀX| / mad aᵀX` over
//! directions `a`. Scales are standard deviations for normal data.

use pp_numeric::{Matrix, Result, Runtime, linalg, order, simd};

/// The number of directions projected at once, which bounds the memory for projections.
const BATCH_SIZE: usize = 16;
/// The minimum scale along a unit direction, for coordinates of about unit scale.
const MIN_SCALE: f64 = 1e-9;

/// The scale estimator of a projection. The center is always the median.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScaleRule {
    /// The median absolute deviation.
    Mad,
    /// A separate median deviation on each side, so that a long tail is not flagged as outlying.
    Skewed,
    /// The maximum of the MAD and a scale from the 85% quantile of the absolute deviations. Its
    /// breakdown point is 15%, but it does not collapse on one of two clusters or on tied values.
    MadOrQuantile,
}

/// The center of a projection, and its scale on either side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// The median.
    pub center: f64,
    /// The scale of the values below the center.
    pub lower_scale: f64,
    /// The scale of the values above the center.
    pub upper_scale: f64,
}

impl Spread {
    /// The distance of `value` from the center, in units of the scale on its side.
    #[inline(always)]
    pub fn compute_outlyingness(&self, value: f64) -> f64 {
        let deviation = value - self.center;
        (deviation * self.upper_scale.recip()).max(-deviation * self.lower_scale.recip())
    }
}

impl ScaleRule {
    /// The center and scales of `projection`.
    pub fn measure_spread(self, projection: &[f64], scratch: &mut Vec<f64>) -> Spread {
        const NORMAL_ABS_QUANTILE_85: f64 = 1.439_531_470_938_456;
        if self == Self::Skewed {
            let center = order::median_with_scratch(projection, scratch);
            let negated: Vec<f64> = projection.iter().map(|value| -value).collect();
            let below = center - select_quantile(projection, 0.25, scratch);
            let above = -select_quantile(&negated, 0.25, scratch) - center;
            return Spread {
                center,
                lower_scale: order::MAD_TO_SD * below,
                upper_scale: order::MAD_TO_SD * above,
            };
        }
        let mut deviations = projection.to_vec();
        let (center, mad) = order::estimate_center_and_deviation(&mut deviations, |values| {
            order::median_with_scratch(values, scratch)
        });
        let quantile_scale = match self {
            Self::MadOrQuantile => {
                select_quantile(&deviations, 0.85, scratch) / NORMAL_ABS_QUANTILE_85
            }
            _ => 0.0,
        };
        let scale = quantile_scale.max(order::MAD_TO_SD * mad);
        Spread { center, lower_scale: scale, upper_scale: scale }
    }

    /// [`ScaleRule::measure_spread`] of the projection on `direction`, inflated as if each
    /// coordinate had independent noise with the variance in `variance_floors`, which may be empty.
    /// The scales are positive.
    pub fn measure_floored_spread(
        self,
        projection: &[f64],
        direction: &[f64],
        variance_floors: &[f64],
        scratch: &mut Vec<f64>,
    ) -> Spread {
        let Spread { center, lower_scale: below, upper_scale: above } =
            self.measure_spread(projection, scratch);
        let noise_variance: f64 = direction
            .iter()
            .zip(variance_floors)
            .map(|(component, floor)| component * component * floor)
            .sum();
        let min_scale = (MIN_SCALE * simd::dot(direction, direction).sqrt()).max(1e-300);
        let inflate = |scale: f64| (scale * scale + noise_variance).sqrt().max(min_scale);
        Spread { center, lower_scale: inflate(below), upper_scale: inflate(above) }
    }
}

/// The order statistic at `probability`, with the rank rounded down.
fn select_quantile(values: &[f64], probability: f64, scratch: &mut Vec<f64>) -> f64 {
    let rank = (probability * (values.len() - 1) as f64) as usize;
    order::select_rank_range(values, rank..=rank, scratch)[0]
}

/// Directions, each with the spread of some points along it.
#[derive(Clone, Debug)]
pub struct ProjectionScales {
    /// One direction in each row.
    pub directions: Matrix,
    /// One for each direction.
    pub spreads: Vec<Spread>,
}

impl ProjectionScales {
    /// Measures the columns of `points` along each direction; see
    /// [`ScaleRule::measure_floored_spread`].
    pub fn from_points(
        points: &Matrix,
        directions: Matrix,
        rule: ScaleRule,
        variance_floors: &[f64],
        runtime: &Runtime,
    ) -> Result<Self> {
        let parts = runtime.map_ranges(
            directions.row_count(),
            BATCH_SIZE,
            4.0 * points.column_count() as f64,
            |batch| {
                let projected = linalg::matrix_product(
                    directions.view().subrows(batch.start, batch.len()),
                    points.view(),
                );
                let scratch = &mut Vec::new();
                let measure = |(projection, direction_index)| {
                    rule.measure_floored_spread(
                        projection,
                        directions.row(direction_index),
                        variance_floors,
                        scratch,
                    )
                };
                Ok(projected.iter_rows().zip(batch).map(measure).collect::<Vec<_>>())
            },
        )?;
        Ok(Self { directions, spreads: parts.concat() })
    }

    /// Appends the directions and spreads of `other`.
    pub fn extend(&mut self, other: Self) {
        other.directions.iter_rows().for_each(|direction| self.directions.push_row(direction));
        self.spreads.extend(other.spreads);
    }

    /// The outlyingness of each column of `points`, and the index of the direction that attains it.
    pub fn compute_outlyingness(&self, points: &Matrix) -> (Vec<f64>, Vec<usize>) {
        // The low bits of each value store the index of its direction, so one maximum finds both.
        const INDEX_MASK: u64 = (1 << 14) - 1;
        assert!(
            self.spreads.len() as u64 <= INDEX_MASK,
            "at most {INDEX_MASK} directions are supported"
        );
        let mut maxima = vec![0.0; points.column_count()];
        for (batch, spreads) in self.spreads.chunks(BATCH_SIZE).enumerate() {
            let projected = linalg::matrix_product(
                self.directions.view().subrows(batch * BATCH_SIZE, spreads.len()),
                points.view(),
            );
            for (offset, (projection, spread)) in projected.iter_rows().zip(spreads).enumerate() {
                let direction_index = (batch * BATCH_SIZE + offset) as u64;
                let (center, upper_factor, lower_factor) =
                    (spread.center, spread.upper_scale.recip(), -spread.lower_scale.recip());
                simd::update_elements(&mut maxima, projection, move |maximum: f64, value| {
                    let distance = ((value - center) * upper_factor)
                        .max((value - center) * lower_factor)
                        .min(1e300);
                    maximum.max(f64::from_bits(distance.to_bits() & !INDEX_MASK | direction_index))
                });
            }
        }
        (maxima.iter().map(|value| {
            (f64::from_bits(value.to_bits() & !INDEX_MASK), (value.to_bits() & INDEX_MASK) as usize)
        }))
        .unzip()
    }
}

#[cfg(test)]
mod tests {
    use pp_numeric::random;

    use super::*;

    #[test]
    fn outlyingness_of_normal_data_approximates_euclidean_distance() {
        let generator = &mut random::create_stream(0, 0);
        let mut points = random::sample_normal_matrix(generator, 2, 40_000);
        (points[(0, 0)], points[(1, 0)]) = (30.0, -40.0);
        for rule in [ScaleRule::Mad, ScaleRule::Skewed, ScaleRule::MadOrQuantile] {
            let directions = random::sample_normal_matrix(generator, 101, 2);
            let scales =
                ProjectionScales::from_points(&points, directions, rule, &[], &Runtime::serial())
                    .unwrap();
            let (actual, direction_indices) = scales.compute_outlyingness(&points);
            for (point, actual) in actual.iter().enumerate() {
                let distance = points[(0, point)].hypot(points[(1, point)]);
                assert!(
                    (actual - distance).abs() < 0.03 + 0.03 * distance,
                    "{actual} != {distance}"
                );
            }
            let projection = simd::dot(scales.directions.row(direction_indices[0]), &[30.0, -40.0]);
            assert!(
                (scales.spreads[direction_indices[0]].compute_outlyingness(projection) / actual[0]
                    - 1.0)
                    .abs()
                    < 1e-9
            );
        }
    }
}
