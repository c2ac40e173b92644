//! The volume of the valleys of a kernel density: `∫ (g - f)`, where `g` is the smallest function
//! above `f` that is unimodal along each of a family of parallel lines. A plane scores the mean over
//! four families: its two axes and their diagonals.
//!
//! It is zero for a density with convex level sets, however skewed or heavy-tailed, and positive
//! for separated groups, holes and curves.

use std::f64::consts::PI;

use pp_numeric::{Matrix, Result, Runtime};
use pp_smooth::density::KernelDensity;

use crate::{Context, Index, Parameters, Properties};

struct Valley {
    bandwidth: Option<f64>,
}

pub fn build_index(parameters: &Parameters) -> Result<impl Index + use<>> {
    Ok(Valley { bandwidth: parameters.get_optional("bandwidth") })
}

/// Returns the default bandwidth: two thirds of the normal reference rule of a plane, which
/// oversmooths a multimodal density.
pub fn choose_valley_bandwidth(point_count: usize) -> f64 {
    (0.65 * (point_count as f64).powf(-1.0 / 6.0)).max(0.1)
}

impl Index for Valley {
    fn properties(&self) -> Properties {
        Properties { rotation_invariant: false, ..Properties::affine(2) }
    }

    fn list_bandwidths(&self, point_count: usize, _: usize) -> Vec<f64> {
        vec![self.bandwidth.unwrap_or_else(|| choose_valley_bandwidth(point_count))]
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        let estimate = KernelDensity::new(view, context.bandwidth, 0.0, context.runtime)?;
        let (density, offsets) = (estimate.evaluate_on_grid(None), list_line_offsets(&estimate));
        let weight = (offsets.len() as f64).recip();
        let (mut total, mut derivatives) = (0.0, vec![0.0; density.len()]);
        for offset in offsets {
            for (cell, peak) in find_bounding_peaks(&estimate, &density, offset).enumerate() {
                total += weight * (density[peak] - density[cell]);
                derivatives[peak] += weight;
                derivatives[cell] -= weight;
            }
        }
        if let Some(gradient) = gradient {
            estimate.write_gradient(&[(None, &derivatives)], gradient)?;
        }
        Ok(total * estimate.cell_volume())
    }
}

/// Returns the valley volume of a standardized `view` of one or two axes for each family of lines,
/// those along the axes first.
///
/// Each peak is first lowered by `noise_margin` in the square root of the point count under a
/// kernel, a scale on which sampling error has a standard deviation of 0.5.
pub fn measure_valleys(
    view: &Matrix,
    bandwidth: f64,
    noise_margin: f64,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let estimate = KernelDensity::new(view, bandwidth, 0.0, runtime)?;
    let density = estimate.evaluate_on_grid(None);
    let kernel_volume = estimate.cell_volume() * (4.0 * PI).sqrt().powi(view.row_count() as i32);
    let margin = noise_margin / (kernel_volume * view.column_count() as f64).sqrt();
    let lowered: Vec<f64> =
        density.iter().map(|value| (value.max(0.0).sqrt() - margin).max(0.0).powi(2)).collect();
    let measure_family = |offset| {
        let peaks = find_bounding_peaks(&estimate, &density, offset);
        let depths = peaks.zip(&density).map(|(peak, value)| (lowered[peak] - value).max(0.0));
        depths.sum::<f64>() * estimate.cell_volume()
    };
    Ok(list_line_offsets(&estimate).into_iter().map(measure_family).collect())
}

/// Returns the step of each family of lines, in rows and columns of the grid.
fn list_line_offsets(estimate: &KernelDensity<'_>) -> Vec<(usize, isize)> {
    match estimate.grid().strides().len() {
        1 => vec![(1, 0)],
        _ => vec![(1, 0), (0, 1), (1, 1), (1, -1)],
    }
}

/// Returns for each cell the lower of two cells: the highest at or before it on its line, and the
/// highest at or after it.
fn find_bounding_peaks<'a>(
    estimate: &KernelDensity<'_>,
    density: &'a [f64],
    (row_step, column_step): (usize, isize),
) -> impl Iterator<Item = usize> + use<'a> {
    let width = estimate.grid().strides()[0];
    let step = (row_step * width).strict_add_signed(column_step);
    // The cells whose successor on the line is in the grid.
    let columns = usize::from(column_step < 0)..width - usize::from(column_step > 0);
    let cells = (0..density.len() / width - row_step)
        .flat_map(|row| columns.clone().map(move |column| row * width + column));
    let mut before = Vec::from_iter(0..density.len());
    let mut after = before.clone();
    cells.clone().for_each(|cell| {
        if density[before[cell]] > density[cell + step] {
            before[cell + step] = before[cell];
        }
    });
    cells.rev().for_each(|cell| {
        if density[after[cell + step]] > density[cell] {
            after[cell] = after[cell + step];
        }
    });
    let select_lower = |(left, right): (usize, usize)| {
        if density[left] < density[right] { left } else { right }
    };
    before.into_iter().zip(after).map(select_lower)
}
