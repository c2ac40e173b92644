//! The constraint manifolds of the optimizers.

use pp_numeric::{Matrix, linalg, simd};

/// The constraint on the rows of a point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Manifold {
    /// No constraint. Step lengths suit a point of about unit norm.
    Euclidean,
    /// Orthonormal rows (Stiefel). With one row, the sphere.
    Frames,
    /// Orthonormal rows of which only the span matters (Grassmann).
    Subspaces,
    /// One row partitioned into blocks of these lengths, each of unit norm.
    Spheres(Vec<usize>),
}

impl Manifold {
    /// Maps any point onto the manifold.
    pub fn retract(&self, point: &mut Matrix) {
        match self {
            Self::Euclidean => {}
            Self::Frames | Self::Subspaces => linalg::orthonormalize(point),
            Self::Spheres(lengths) => {
                for block in iter_block_ranges(lengths) {
                    linalg::normalize(&mut point.as_mut_slice()[block]);
                }
            }
        }
    }

    /// The retraction of `point + length * direction`.
    pub fn take_step(&self, point: &Matrix, length: f64, direction: &[f64]) -> Matrix {
        let mut moved = point.clone();
        simd::add_scaled(moved.as_mut_slice(), length, direction);
        self.retract(&mut moved);
        moved
    }

    /// Projects `vector`, which has the layout of `point`, onto the tangent space at `point`.
    pub fn project_to_tangent(&self, point: &Matrix, vector: &mut [f64]) {
        let column_count = point.column_count();
        match self {
            Self::Euclidean => {}
            Self::Subspaces => {
                vector
                    .chunks_exact_mut(column_count)
                    .for_each(|row| linalg::remove_projections(row, point.iter_rows()));
            }
            Self::Frames => {
                let inner_products =
                    Matrix::from_fn(point.row_count(), point.row_count(), |i, j| {
                        simd::dot(&vector[i * column_count..][..column_count], point.row(j))
                    });
                for (i, row) in vector.chunks_exact_mut(column_count).enumerate() {
                    for (j, axis) in point.iter_rows().enumerate() {
                        simd::add_scaled(
                            row,
                            -(inner_products[(i, j)] + inner_products[(j, i)]) / 2.0,
                            axis,
                        );
                    }
                }
            }
            Self::Spheres(lengths) => {
                for block in iter_block_ranges(lengths) {
                    linalg::remove_projections(
                        &mut vector[block.clone()],
                        [&point.as_slice()[block]],
                    );
                }
            }
        }
    }
}

fn iter_block_ranges(lengths: &[usize]) -> impl Iterator<Item = std::ops::Range<usize>> {
    lengths.iter().scan(0, |end, length| {
        *end += length;
        Some(*end - length..*end)
    })
}
