//! The keyframes of a grand tour.

use std::f64::consts::FRAC_PI_2;

use pp_numeric::{Matrix, random};

use super::geodesic::align_frame;

/// Returns the first two coordinate axes, `view_count - 1` random planes, and the first view again.
pub fn sample_keyframes(dimension: usize, view_count: usize, seed: u64) -> Vec<Matrix> {
    let rotate_first_axes = |angle: f64| {
        let (sine, cosine) = angle.sin_cos();
        let rotation = [[cosine, sine], [-sine, cosine]];
        Matrix::from_fn(2, dimension, |row, column| {
            rotation[row].get(column).copied().unwrap_or(0.0)
        })
    };
    if dimension == 2 {
        // There is only one plane, so the tour is one full rotation within it.
        return (0..=4)
            .map(|quadrant| rotate_first_axes(f64::from(quadrant) * FRAC_PI_2))
            .collect();
    }
    let generator = &mut random::create_stream(seed, 0);
    let mut keyframes = vec![rotate_first_axes(0.0)];
    for index in 1..view_count {
        let frame = random::sample_frame(generator, 2, dimension);
        keyframes.push(align_frame(&frame, &keyframes[index - 1]));
    }
    keyframes.push(rotate_first_axes(0.0));
    keyframes
}
