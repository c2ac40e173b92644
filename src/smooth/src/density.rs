//! Gaussian kernel density estimates in one to three dimensions, in O(points + cells).
//!
//! The points are binned on a grid whose step is the bandwidth, then convolved along each axis with
//! a Gaussian of the kernel's variance minus the variance that binning adds.

use pp_numeric::binning::{BINNING_VARIANCE, Grid, MAX_CELL_OFFSET};
use pp_numeric::{Matrix, Result, Runtime, ensure, simd};

const STENCIL_RADIUS: usize = 3;
type Stencil = [f64; 2 * STENCIL_RADIUS + 1];

/// A kernel density estimate of points that are near the origin and of about unit scale.
pub struct KernelDensity<'a> {
    points: &'a Matrix,
    weights: Option<&'a [f64]>,
    bandwidth: f64,
    grid: Grid,
    counts: Vec<f64>,
    runtime: &'a Runtime,
}

impl<'a> KernelDensity<'a> {
    /// Bins the columns of `points`. The grid covers at least `±min_extent` on each axis.
    pub fn new(
        points: &'a Matrix,
        bandwidth: f64,
        min_extent: f64,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        Self::from_grid(
            Self::create_grid(points, bandwidth, min_extent, runtime)?,
            points,
            None,
            runtime,
        )
    }

    /// The grid that [`KernelDensity::new`] would use.
    pub fn create_grid(
        points: &Matrix,
        bandwidth: f64,
        min_extent: f64,
        runtime: &Runtime,
    ) -> Result<Grid> {
        let min_bandwidth = 4.0 / MAX_CELL_OFFSET[points.row_count() - 1];
        ensure!(
            bandwidth >= min_bandwidth,
            "bandwidth={bandwidth:.2e} standard deviations is too narrow for a view of {} dimensions; the minimum is {min_bandwidth:.2e}",
            points.row_count()
        );
        Grid::from_points(points, bandwidth, min_extent, STENCIL_RADIUS, runtime)
    }

    /// Bins points that lie within a grid from [`KernelDensity::create_grid`], so that several
    /// estimates can share it. The `weights`, if given, must have mean one.
    pub fn from_grid(
        grid: Grid,
        points: &'a Matrix,
        weights: Option<&'a [f64]>,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        let counts = match weights {
            Some(weights) => grid.bin_weighted(points, |point| weights[point], runtime)?,
            None => grid.bin_points(points, runtime)?,
        };
        Ok(Self { points, weights, bandwidth: grid.step(), counts, grid, runtime })
    }

    /// The total weight in each cell, before convolution.
    pub fn counts(&self) -> &[f64] {
        &self.counts
    }

    /// The grid of the estimate.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The volume of a cell, which converts sums over the grid to integrals.
    pub fn cell_volume(&self) -> f64 {
        self.bandwidth.powi(self.points.row_count() as i32)
    }

    /// The density at each cell or, given an axis, its derivative along that axis.
    pub fn evaluate_on_grid(&self, derivative: Option<usize>) -> Vec<f64> {
        self.convolve_field(
            &self.counts,
            derivative,
            1.0 / (self.points.column_count() as f64 * self.cell_volume()),
        )
    }

    /// Writes the gradient of an integral over the grid with respect to each coordinate of each
    /// point. Each of `parts` is an argument of [`KernelDensity::evaluate_on_grid`] and the
    /// derivative of the integrand with respect to that field.
    pub fn write_gradient(
        &self,
        parts: &[(Option<usize>, &[f64])],
        gradient: &mut Matrix,
    ) -> Result<()> {
        // The kernel is even and its derivative odd, so each is its own adjoint up to sign.
        let potential = (parts.iter())
            .map(|&(axis, field)| {
                self.convolve_field(field, axis, if axis.is_some() { -1.0 } else { 1.0 })
            })
            .reduce(|mut total, part| {
                simd::add_scaled(&mut total, 1.0, &part);
                total
            })
            .expect("parts is not empty");
        let factor = 1.0 / self.points.column_count() as f64;
        self.grid.write_gradient(self.points, &potential, factor, gradient, self.runtime)?;
        if let Some(weights) = self.weights {
            for row in gradient.iter_rows_mut() {
                simd::update_elements(row, weights, |slope, weight| slope * weight);
            }
        }
        Ok(())
    }

    fn convolve_field(
        &self,
        field: &[f64],
        derivative: Option<usize>,
        mut factor: f64,
    ) -> Vec<f64> {
        let mut result: Option<Vec<f64>> = None;
        for (axis, stride) in self.grid.strides().into_iter().enumerate() {
            let mut stencil = get_gaussian_stencil();
            for (tap, weight) in stencil.iter_mut().enumerate() {
                *weight *= factor;
                if derivative == Some(axis) {
                    *weight *= (tap as f64 - STENCIL_RADIUS as f64)
                        / ((1.0 - BINNING_VARIANCE) * self.bandwidth);
                }
            }
            factor = 1.0;
            result = Some(correlate_axis(result.as_deref().unwrap_or(field), stride, stencil));
        }
        result.expect("a grid has an axis")
    }
}

/// The Gaussian stencil that raises the variance of a binned point to one squared cell.
fn get_gaussian_stencil() -> Stencil {
    static KERNEL: std::sync::LazyLock<Stencil> = std::sync::LazyLock::new(|| {
        let weights: Stencil = std::array::from_fn(|tap| {
            (-0.5 * (tap as f64 - STENCIL_RADIUS as f64).powi(2) / (1.0 - BINNING_VARIANCE)).exp()
        });
        weights.map(|weight| weight / weights.iter().sum::<f64>())
    });
    *KERNEL
}

/// Correlates along the axis of the given `stride` in one flat pass. Reads that wrap around the end
/// of an axis fall in the empty margin.
fn correlate_axis(field: &[f64], stride: usize, stencil: Stencil) -> Vec<f64> {
    let interior_len = field.len() - 2 * STENCIL_RADIUS * stride;
    let mut result = vec![0.0; field.len()];
    let shifted: [&[f64]; 2 * STENCIL_RADIUS + 1] =
        std::array::from_fn(|tap| &field[tap * stride..][..interior_len]);
    let target = &mut result[STENCIL_RADIUS * stride..][..interior_len];
    simd::run_vectorized(
        #[inline(always)]
        move || {
            let [a, b, c, d, e, f, g] = shifted.map(|row| &row[..target.len()]);
            let weights = stencil;
            for i in 0..target.len() {
                target[i] = (weights[0] * a[i] + weights[1] * b[i])
                    + (weights[2] * c[i] + weights[3] * d[i])
                    + (weights[4] * e[i] + weights[5] * f[i])
                    + weights[6] * g[i];
            }
        },
    );
    result
}

#[cfg(test)]
mod tests {
    use pp_numeric::{normal, random};

    use super::*;

    #[test]
    fn weights_are_equivalent_to_repeated_points() {
        let runtime = Runtime::serial();
        let points = Matrix::from_rows(3, [[-0.4, 0.3, 1.1]]);
        let copies = Matrix::from_rows(3, [[-0.4, 1.1, 1.1]]);
        let grid = KernelDensity::create_grid(&points, 0.3, 0.0, &runtime).unwrap();
        let weighted =
            KernelDensity::from_grid(grid, &points, Some(&[1.0, 0.0, 2.0]), &runtime).unwrap();
        let unweighted = KernelDensity::new(&copies, 0.3, 0.0, &runtime).unwrap();
        for (a, b) in weighted.evaluate_on_grid(None).iter().zip(unweighted.evaluate_on_grid(None))
        {
            assert!((a - b).abs() < 1e-14);
        }
    }

    #[test]
    fn the_estimate_matches_a_sum_of_kernels() {
        let (runtime, bandwidth) = (Runtime::serial(), 0.3);
        for dimension in 1..=3 {
            let points =
                random::sample_normal_matrix(&mut random::create_stream(0, 0), dimension, 300);
            let density = KernelDensity::new(&points, bandwidth, 0.0, &runtime).unwrap();
            // Weighting by a normal density is one more convolution, which has a closed form.
            let window = density.grid().tabulate_product(normal::density);
            let actual =
                simd::dot(&density.evaluate_on_grid(None), &window) * density.cell_volume();
            let width = bandwidth.hypot(1.0);
            let expected: f64 = (0..300)
                .map(|point| {
                    points
                        .iter_rows()
                        .map(|row| normal::density(row[point] / width) / width)
                        .product::<f64>()
                })
                .sum();
            assert!((actual / (expected / 300.0) - 1.0).abs() < 1e-4);
        }
    }
}
