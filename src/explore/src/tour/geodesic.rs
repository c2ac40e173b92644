//! Interpolation between two-dimensional views.
//!
//! A view is a lower triangular matrix times an orthonormal frame. The plane of the frame moves
//! along a Grassmann geodesic: each principal direction rotates at a constant rate toward its
//! counterpart in the other plane. The frame also rotates at a constant rate within the plane, and
//! the triangular factor, which holds only the angle between the two axes, changes linearly.

use pp_numeric::{Matrix, Result, Runtime, ensure, linalg, simd};

/// The maximum number of values in the frames of one tour: 400 MB.
const MAX_FRAME_VALUES: f64 = 5e7;
/// Two directions are collinear if the sine of their angle is below this.
const COLLINEAR_SINE: f64 = 1e-7;

/// The path from one view to another. Each axis has unit length at both ends.
pub struct Geodesic {
    /// The principal directions of the first plane.
    origin: Matrix,
    /// The unit vectors toward which the principal directions rotate.
    tangent: Matrix,
    /// The rotation angle of each principal direction. Between frames of opposite orientation, the
    /// second exceeds a right angle.
    principal_angles: [f64; 2],
    /// The in-plane angle of the frame from the principal directions, at the start.
    initial_in_plane_angle: f64,
    /// The total change of that angle.
    in_plane_rotation: f64,
    /// For the start and the end, the coordinates of the view's second axis in its frame.
    second_axes: [[f64; 2]; 2],
}

impl Geodesic {
    /// Creates the path between two views, each of two linearly independent rows.
    pub fn new(start: &Matrix, end: &Matrix) -> Self {
        let ((start, start_axis), (end, end_axis)) = (factorize_view(start), factorize_view(end));
        // The SVD of the 2 x 2 matrix [[a, b], [c, d]] as two rotations, in closed form. A
        // reflection makes the second singular value negative.
        let [a, b, c, d] = compute_inner_products(&start, &end);
        let (difference, sum) = ((c + b).atan2(a - d), (c - b).atan2(a + d));
        let origin = rotate_frame(&start, -(sum + difference) / 2.0);
        let mut tangent = rotate_frame(&end, (sum - difference) / 2.0);
        let principal_angles = [0, 1].map(|axis| {
            let cosine = simd::dot(origin.row(axis), tangent.row(axis));
            linalg::remove_projections(tangent.row_mut(axis), origin.iter_rows());
            let sine = linalg::normalize(tangent.row_mut(axis));
            if sine < COLLINEAR_SINE && cosine < 0.0 {
                // The directions are antipodal, so any tangent orthogonal to the plane is valid. In
                // two dimensions there is none, and the axis shrinks through zero length.
                let complement = linalg::orthogonal_complement(&origin);
                tangent.row_mut(axis).fill(0.0);
                if let Some(direction) = complement.iter_rows().next() {
                    tangent.row_mut(axis).copy_from_slice(direction);
                }
            }
            sine.atan2(cosine)
        });
        Self {
            origin,
            tangent,
            principal_angles,
            initial_in_plane_angle: (sum + difference) / 2.0,
            in_plane_rotation: -sum,
            second_axes: [start_axis, end_axis],
        }
    }

    /// Returns the length of the path in radians.
    pub fn compute_length(&self) -> f64 {
        let [start_angle, end_angle] =
            self.second_axes.map(|[parallel, orthogonal]| orthogonal.atan2(parallel));
        let plane_distance = self.principal_angles[0].hypot(self.principal_angles[1]);
        plane_distance.hypot(self.in_plane_rotation).hypot(end_angle - start_angle)
    }

    /// Returns the view at `fraction` of the path, from 0 to 1.
    pub fn interpolate_view(&self, fraction: f64) -> Matrix {
        let principal_frame = Matrix::from_fn(2, self.origin.column_count(), |axis, column| {
            let (sine, cosine) = (fraction * self.principal_angles[axis]).sin_cos();
            cosine * self.origin[(axis, column)] + sine * self.tangent[(axis, column)]
        });
        let angle = self.initial_in_plane_angle + fraction * self.in_plane_rotation;
        let [start, end] = self.second_axes;
        let [parallel, orthogonal] =
            [0, 1].map(|axis| start[axis] + fraction * (end[axis] - start[axis]));
        combine_axes([1.0, 0.0, parallel, orthogonal], &rotate_frame(&principal_frame, angle))
    }
}

/// Returns the orthonormal frame of the plane of `view` that is nearest to `reference`. The
/// geodesic between them has no in-plane rotation.
pub fn align_frame(view: &Matrix, reference: &Matrix) -> Matrix {
    let (reference, mut frame) = (factorize_view(reference).0, factorize_view(view).0);
    // Orthogonal Procrustes for the inner products [[a, b], [c, d]]: reflect if ad - bc < 0.
    let [a, b, c, d] = compute_inner_products(&reference, &frame);
    if a * d < b * c {
        frame = combine_axes([1.0, 0.0, 0.0, -1.0], &frame);
    }
    let [a, b, c, d] = compute_inner_products(&reference, &frame);
    rotate_frame(&frame, (c - b).atan2(a + d))
}

/// Returns whether the two rows of `view` are linearly independent.
pub fn spans_plane(view: &Matrix) -> bool {
    simd::dot(view.row(0), view.row(0)) > 0.0 && factorize_view(view).1[1] > COLLINEAR_SINE
}

/// Returns frames at most `max_step` radians apart through all `keyframes`, and the frame index of
/// each keyframe. `column_count` is the width of the table, for the memory limit.
pub fn interpolate_keyframes(
    keyframes: &[Matrix],
    max_step: f64,
    column_count: usize,
    runtime: &Runtime,
) -> Result<(Vec<Matrix>, Vec<usize>)> {
    let iter_segments = || keyframes.array_windows().map(|[start, end]| Geodesic::new(start, end));
    let count_frames = |segment: &Geodesic| (segment.compute_length() / max_step).ceil().max(1.0);
    let total_count: f64 = iter_segments().map(|segment| count_frames(&segment)).sum();
    ensure!(
        total_count * (2 * column_count.max(16)) as f64 <= MAX_FRAME_VALUES,
        "a tour of {total_count} frames of {column_count} columns is past the limit of {MAX_FRAME_VALUES} values; use a larger step or fewer views"
    );
    let mut frames = vec![Geodesic::new(&keyframes[0], &keyframes[0]).interpolate_view(0.0)];
    let mut keyframe_indices = vec![0];
    for segment in iter_segments() {
        runtime.check_cancellation()?;
        let frame_count = count_frames(&segment);
        let fractions = (1..=frame_count as usize).map(|index| index as f64 / frame_count);
        frames.extend(fractions.map(|fraction| segment.interpolate_view(fraction)));
        keyframe_indices.push(frames.len() - 1);
    }
    Ok((frames, keyframe_indices))
}

/// Returns the orthonormal frame of `view`, and the coordinates in it of the normalized second axis.
fn factorize_view(view: &Matrix) -> (Matrix, [f64; 2]) {
    let mut frame = view.clone();
    linalg::orthonormalize(&mut frame);
    let mut second_axis = [0, 1].map(|axis| simd::dot(view.row(1), frame.row(axis)));
    linalg::normalize(&mut second_axis);
    (frame, second_axis)
}

/// Returns `left * rightᵀ` in row-major order.
fn compute_inner_products(left: &Matrix, right: &Matrix) -> [f64; 4] {
    std::array::from_fn(|index| simd::dot(left.row(index / 2), right.row(index % 2)))
}

/// Returns the row-major 2 x 2 matrix `weights` times `view`.
fn combine_axes(weights: [f64; 4], view: &Matrix) -> Matrix {
    Matrix::from_fn(2, view.column_count(), |row, column| {
        weights[2 * row] * view[(0, column)] + weights[2 * row + 1] * view[(1, column)]
    })
}

/// Rotates `frame` within its plane.
fn rotate_frame(frame: &Matrix, angle: f64) -> Matrix {
    let (sine, cosine) = angle.sin_cos();
    combine_axes([cosine, -sine, sine, cosine], frame)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::FRAC_PI_2;

    use pp_numeric::random;

    use super::*;
    use crate::test_support::compute_distance;

    #[test]
    fn a_geodesic_connects_its_endpoints_through_orthonormal_frames() {
        let generator = &mut random::create_stream(0, 0);
        for dimension in (3..9).cycle().take(120) {
            let start = random::sample_frame(generator, 2, dimension);
            let ends = [
                random::sample_frame(generator, 2, dimension),
                combine_axes([0.0, 1.0, 1.0, 0.0], &start),
                rotate_frame(&start, 3.0),
                start.map(|value| -value),
                start.clone(),
            ];
            for end in ends {
                let geodesic = Geodesic::new(&start, &end);
                assert!(compute_distance(&geodesic.interpolate_view(0.0), &start) < 1e-12);
                assert!(compute_distance(&geodesic.interpolate_view(1.0), &end) < 1e-12);
                let frame = geodesic.interpolate_view(0.37);
                let gram = Matrix::from_vec(2, 2, compute_inner_products(&frame, &frame).to_vec());
                assert!(compute_distance(&gram, &Matrix::identity(2)) < 1e-12);
            }
        }
    }

    #[test]
    fn an_aligned_frame_has_acute_principal_angles_and_no_in_plane_rotation() {
        let generator = &mut random::create_stream(1, 0);
        for _ in 0..50 {
            let start = random::sample_frame(generator, 2, 5);
            let end = align_frame(&random::sample_frame(generator, 2, 5), &start);
            let geodesic = Geodesic::new(&start, &end);
            assert!(geodesic.in_plane_rotation.abs() < 1e-12);
            assert!(geodesic.principal_angles.iter().all(|&angle| angle <= FRAC_PI_2));
        }
    }
}
