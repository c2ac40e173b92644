//! The outlyingness of any point, from directions and scales that reveal no row.

use pp_numeric::whitening::Whitening;
use pp_numeric::{Matrix, Result, Runtime, linalg, random, simd};
use pp_search::outlyingness::{ProjectionScales, ScaleRule, Spread};

use crate::geometry::{compute_principal_axes, compute_spatial_signs};
use crate::mahalanobis::compute_point_directions;

struct SummaryTuning {
    /// Every scored row is projected on each. In two dimensions they are half a degree apart.
    random_direction_count: usize,
    /// The rounding step, in scales, times the square root of the reference row count. The rounding
    /// error is then about a sixteenth of the standard error of a median or a MAD.
    rounding_step: f64,
}

const TUNING: SummaryTuning = SummaryTuning { random_direction_count: 384, rounding_step: 0.25 };

/// What outlyingness is measured against. Coordinates are scaled columns.
#[derive(Clone, Debug)]
pub struct OutlyingnessModel {
    /// The points whose medians and MADs are used, in a model from a format 1 file. Without them,
    /// `fixed_scales` must come from [`Self::summarize_reference`].
    pub reference: Option<Matrix>,
    /// The variance added to each coordinate.
    pub variance_floors: Vec<f64>,
    /// How the scale of a projection is estimated.
    pub scale_rule: ScaleRule,
    /// The directions that are used for every point.
    pub fixed_scales: ProjectionScales,
    /// The whitening of the inliers.
    pub whitening: Whitening,
}

impl OutlyingnessModel {
    /// The model of the `reference` points, which it does not keep.
    pub(super) fn from_reference(
        reference: &Matrix,
        variance_floors: &[f64],
        scale_rule: ScaleRule,
        whitening: &Whitening,
        runtime: &Runtime,
    ) -> Result<Self> {
        let directions = Matrix::zeros(0, reference.row_count());
        let mut model = Self {
            reference: None,
            variance_floors: variance_floors.to_vec(),
            scale_rule,
            fixed_scales: ProjectionScales { directions, spreads: Vec::new() },
            whitening: whitening.clone(),
        };
        model.fixed_scales = model.summarize_reference(reference, runtime)?;
        Ok(model)
    }

    /// The outlyingness of each point of `block`, and its direction as a row, scaled so that the
    /// point's projection exceeds the median by its outlyingness.
    ///
    /// The maximum over fixed directions underestimates the supremum more with each dimension. So
    /// each point adds one direction: the one that maximizes its distance from the inliers.
    pub fn measure_outlyingness(
        &self,
        block: &Matrix,
        runtime: &Runtime,
    ) -> Result<(Vec<f64>, Matrix)> {
        let (mut outlyingness, best_fixed) = self.fixed_scales.compute_outlyingness(block);
        let point_scales = self.measure_point_scales(block, runtime)?;
        let mut directions = Matrix::zeros(0, block.row_count());
        for (row, point) in block.transposed().iter_rows().enumerate() {
            let point_outlyingness = point_scales.spreads[row]
                .compute_outlyingness(simd::dot(point_scales.directions.row(row), point));
            let (scales, index) = match point_outlyingness > outlyingness[row] {
                true => (&point_scales, row),
                false => (&self.fixed_scales, best_fixed[row]),
            };
            outlyingness[row] = outlyingness[row].max(point_outlyingness);
            let (direction, spread) = (scales.directions.row(index), scales.spreads[index]);
            let is_below = simd::dot(direction, point) < spread.center;
            let scale = if is_below { -spread.lower_scale } else { spread.upper_scale };
            directions.push_row(&direction.iter().map(|weight| weight / scale).collect::<Vec<_>>());
        }
        Ok((outlyingness, directions))
    }

    /// Fixed directions and scales that replace the reference rows, and do not reveal them.
    ///
    /// Directions that a search finds pass through single rows. These are random in affine-invariant
    /// coordinates, and have unit length after whitening. A median or a MAD is the projection of one
    /// or two rows, which neighboring directions would determine, so both are rounded.
    pub fn summarize_reference(
        &self,
        reference: &Matrix,
        runtime: &Runtime,
    ) -> Result<ProjectionScales> {
        let Whitening { center, weights } = &self.whitening;
        let axes = compute_invariant_axes(&self.whitening.transform_block(reference), runtime)?;
        let coefficients = random::sample_normal_matrix(
            &mut random::create_stream(0, 0),
            TUNING.random_direction_count,
            axes.row_count(),
        );
        let mut whitened = linalg::matrix_product(coefficients.view(), axes.view());
        whitened.iter_rows_mut().for_each(|direction| _ = linalg::normalize(direction));
        let directions = linalg::matrix_product(whitened.view(), weights.view());
        let mut scales = self.measure_scales(reference, directions, runtime)?;

        let step = TUNING.rounding_step / (reference.column_count() as f64).sqrt();
        let round_to_step = |value: f64| (value / step).round() * step;
        for (direction, spread) in scales.directions.iter_rows().zip(&mut scales.spreads) {
            let [below, above] = [spread.lower_scale, spread.upper_scale]
                .map(|scale| round_to_step(scale.ln()).exp());
            let (origin, unit) = (simd::dot(direction, center), below.min(above));
            let center = origin + unit * round_to_step((spread.center - origin) / unit);
            *spread = Spread { center, lower_scale: below, upper_scale: above };
        }
        Ok(scales)
    }

    /// The direction of each point of `block`, with the spread of the reference rows along it.
    fn measure_point_scales(&self, block: &Matrix, runtime: &Runtime) -> Result<ProjectionScales> {
        let mut directions = compute_point_directions(&self.whitening, block);
        let Some(reference) = &self.reference else {
            return Ok(self.approximate_point_scales(block, directions));
        };
        directions.iter_rows_mut().for_each(|direction| _ = linalg::normalize(direction));
        self.measure_scales(reference, directions, runtime)
    }

    /// Gives each of `directions` the spread of the fixed direction that is nearest after whitening.
    fn approximate_point_scales(&self, block: &Matrix, mut directions: Matrix) -> ProjectionScales {
        let (fixed, center) = (&self.fixed_scales, &self.whitening.center);
        let origins: Vec<f64> =
            fixed.directions.iter_rows().map(|direction| simd::dot(direction, center)).collect();
        let projections =
            linalg::matrix_product(block.view().transpose(), fixed.directions.view().transpose());
        let squares = self.whitening.compute_squared_distances(block);
        let spreads = (directions.iter_rows_mut().zip(projections.iter_rows()).zip(squares))
            .map(|((direction, projections), square)| {
                simd::map_in_place(direction, |weight| weight / square.sqrt().max(1e-300));
                let (nearest, deviation) = (projections.iter().zip(&origins))
                    .map(|(projection, origin)| projection - origin)
                    .enumerate()
                    .max_by(|left, right| left.1.abs().total_cmp(&right.1.abs()))
                    .expect("the model has a fixed direction");
                let spread = fixed.spreads[nearest];
                let (origin, offset) =
                    (simd::dot(direction, center), spread.center - origins[nearest]);
                match deviation < 0.0 {
                    true => Spread {
                        center: origin - offset,
                        lower_scale: spread.upper_scale,
                        upper_scale: spread.lower_scale,
                    },
                    false => Spread { center: origin + offset, ..spread },
                }
            })
            .collect();
        ProjectionScales { directions, spreads }
    }

    fn measure_scales(
        &self,
        reference: &Matrix,
        directions: Matrix,
        runtime: &Runtime,
    ) -> Result<ProjectionScales> {
        let floors = &self.variance_floors;
        ProjectionScales::from_points(reference, directions, self.scale_rule, floors, runtime)
    }
}

/// Orthonormal axes that rotate with the `whitened` points and depend on no single one: the principal
/// axes of their spatial signs, each oriented by its third moment.
fn compute_invariant_axes(whitened: &Matrix, runtime: &Runtime) -> Result<Matrix> {
    let signs = compute_spatial_signs(whitened);
    let mut axes = compute_principal_axes(&signs, runtime)?.1;
    if axes.row_count() < whitened.row_count() {
        return Ok(Matrix::identity(whitened.row_count()));
    }
    let projections = linalg::matrix_product(axes.view(), signs.view());
    for (axis, projection) in axes.iter_rows_mut().zip(projections.iter_rows()) {
        let [moment] = simd::sum_terms(projection, |value| [value.powi(3)]);
        simd::map_in_place(axis, |weight| weight * moment.signum());
    }
    Ok(axes)
}
