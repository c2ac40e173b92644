//! Iterative reconstruction: calibration from the sinogram, then sweeps that alternate with total
//! variation denoising.

use pp_numeric::{Matrix, Result, Runtime, simd};

use crate::axis::{fit_moments, match_opposite_projections};
use crate::beam::Detector;
use crate::dead_bins::BinDefects;
use crate::image::{compute_relative_change, compute_support, copy_image, update_rows};
use crate::noise::estimate_noise_level;
use crate::scan::Scan;
use crate::sweep::{Method, Solver};
use crate::total_variation::Denoiser;
use crate::truncation::{EdgeSignal, classify_edge_signal, extend_detector};

struct SolverOptions {
    /// The relative residual at which the projections count as matched.
    matched_residual: f64,
    /// The default relaxation is this divided by the angles per pixel of image width, and at most
    /// 1. Every projection contains the low frequencies, so many angles need smaller corrections.
    relaxation_scale: f64,
    /// A residual above this fraction of the previous one has reached the noise floor.
    noise_floor_ratio: f64,
    /// Each such sweep adds this to the divisor of the relaxation. Corrections of a constant size
    /// would keep fitting the noise of the last angles.
    damping_step: f64,
    /// The limit on the relative change of a regularized image, as a multiple of `tolerance`.
    change_per_tolerance: f64,
}

const SOLVER_OPTIONS: SolverOptions = SolverOptions {
    matched_residual: 1e-9,
    relaxation_scale: 0.6,
    noise_floor_ratio: 0.9,
    damping_step: 1.0,
    change_per_tolerance: 0.2,
};

/// The options of [`reconstruct`].
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The type of correction.
    pub method: Method,
    /// The width and height of the image.
    pub size: usize,
    /// Whether the image is zero outside its inscribed circle.
    pub circle: bool,
    /// The coordinate of the rotation axis, in bins. The default is estimated.
    pub center: Option<f64>,
    /// The standard deviation of the noise in a ray of mean weight. The default is estimated.
    pub noise_level: Option<f64>,
    /// The fraction of each correction that is applied. The default decreases with the angle count.
    pub relaxation: Option<f64>,
    /// Iteration stops when a sweep reduces the residual by less than this fraction.
    pub tolerance: f64,
    /// The maximum number of sweeps over the angles.
    pub max_sweeps: usize,
}

/// The reason that iteration stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    /// The projections are matched.
    Matched,
    /// The residual, or the regularized image, stopped changing to within `tolerance`.
    Stalled,
    /// `max_sweeps` was reached.
    SweepLimit,
}

/// The properties of the scan that the reconstruction assumed.
pub struct Calibration {
    /// The coordinate of the rotation axis, in bins.
    pub center: f64,
    /// The standard deviation of the noise in a ray of mean weight.
    pub noise_level: f64,
    /// The bins that were excluded as defective, in ascending order.
    pub dead_bins: Vec<usize>,
    /// Whether the sample is wider than the detector.
    pub is_truncated: bool,
}

/// The result of [`reconstruct`].
pub struct Reconstruction {
    /// The reconstructed image, centered on the rotation axis.
    pub image: Matrix,
    /// After each sweep, the norm of the residual divided by the norm of the sinogram.
    pub residuals: Vec<f64>,
    /// The reason that iteration stopped.
    pub stop_reason: StopReason,
    /// The properties of the scan, as given or estimated.
    pub calibration: Calibration,
}

/// Finds an image whose projections at `angles` are the rows of `sinogram`.
///
/// `weights` are proportional to inverse variances. A ray that is NaN or has weight 0 is missing.
pub fn reconstruct(
    sinogram: &Matrix,
    weights: Option<&Matrix>,
    angles: &[f64],
    options: Options,
    runtime: &Runtime,
) -> Result<Reconstruction> {
    let mut scan = Scan::new(sinogram, weights, angles, runtime)?;
    let calibration = calibrate_scan(&mut scan, options, runtime)?;
    let output_support = compute_support(options.size, options.circle);
    let (mut support, mut center) = (output_support.clone(), calibration.center);
    if calibration.is_truncated {
        center += extend_detector(&mut scan, runtime)? as f64;
        support = compute_support(scan.bin_count(), true);
    }
    let method = match options.method {
        Method::Additive { min, max } => {
            Method::Additive { min: min / scan.scale, max: max / scan.scale }
        }
        Method::Multiplicative => Method::Multiplicative,
    };
    let detector = Detector { bin_count: scan.bin_count(), center };
    let noise_level = calibration.noise_level / scan.scale;
    let solver = Solver::new(&scan, detector, &support, method, noise_level, runtime)?;

    let (angle_count, size) = (scan.angles.len() as f64, support.len() as f64);
    let relaxation = (options.relaxation)
        .unwrap_or((SOLVER_OPTIONS.relaxation_scale * size / angle_count).min(1.0));
    let denoiser = (noise_level > SOLVER_OPTIONS.matched_residual)
        .then(|| Denoiser::new(&support, method, noise_level, scan.angles.len()));
    let (fitted, residuals, stop_reason) =
        iterate_sweeps(&solver, denoiser, relaxation, options, runtime)?;

    let margin = support.len() / 2 - options.size / 2;
    let mut image = Matrix::zeros(options.size, options.size);
    update_rows(&mut image, runtime, |row, pixels| {
        let columns = output_support[row].clone();
        let source = &fitted.row(margin + row)[margin..][columns.clone()];
        simd::update_elements(&mut pixels[columns], source, |_, value| value * scan.scale);
    })?;
    Ok(Reconstruction { image, residuals, stop_reason, calibration })
}

/// Estimates the properties that `options` omits, and excludes the dead bins from `scan`.
fn calibrate_scan(scan: &mut Scan, options: Options, runtime: &Runtime) -> Result<Calibration> {
    let defects = BinDefects::detect(scan, runtime)?;
    // A stripe would bias the axis, and the axis decides whether a stripe is a defect.
    let without_stripes = scan.exclude_bins(&defects.list_candidates(), runtime)?;
    let repaired = without_stripes.as_ref().unwrap_or(scan);
    let edge_signal = classify_edge_signal(repaired, runtime)?;
    let is_truncated = edge_signal == EdgeSignal::Truncated;
    let moments = fit_moments(repaired, runtime)?;
    let centroid = moments.as_ref().and_then(|moments| moments.center);
    let center = match (options.center, edge_signal) {
        (Some(center), _) => Some(center),
        (None, EdgeSignal::Absent) => centroid,
        (None, EdgeSignal::Weak) => match_opposite_projections(repaired, runtime)?.or(centroid),
        (None, EdgeSignal::Truncated) => match_opposite_projections(repaired, runtime)?,
    };
    let center = center.unwrap_or(Detector::new_centered(scan.bin_count()).center);
    let noise_level = match (options.noise_level, moments) {
        (Some(noise_level), _) => noise_level,
        (None, Some(moments)) => {
            scan.scale * estimate_noise_level(repaired, moments.noise_level, runtime)?
        }
        (None, None) => 0.0,
    };
    let dead_bins = defects.list_dead_bins(center);
    if let Some(remaining) = scan.exclude_bins(&dead_bins, runtime)? {
        *scan = remaining;
    }
    Ok(Calibration { center, noise_level, dead_bins, is_truncated })
}

/// Returns the final image, the residual after each sweep, and the stop reason.
fn iterate_sweeps(
    solver: &Solver,
    mut denoiser: Option<Denoiser>,
    initial_relaxation: f64,
    Options { tolerance, max_sweeps, .. }: Options,
    runtime: &Runtime,
) -> Result<(Matrix, Vec<f64>, StopReason)> {
    let mut image = solver.create_initial_image(runtime)?;
    let mut residuals: Vec<f64> = Vec::new();
    let mut damping = 1.0;
    runtime.plan_work(max_sweeps);
    let stop_reason = loop {
        let relaxation = initial_relaxation / damping;
        let mut updated = copy_image(&image, runtime)?;
        // Imputed rays only initialize the components that the measured rays do not determine.
        solver.run_sweep(&mut updated, relaxation, f64::from(residuals.is_empty()), runtime)?;
        if let Some(denoiser) = &mut denoiser {
            denoiser.denoise_image(&mut updated, relaxation, runtime)?;
        }
        let residual = solver.compute_residual(&updated, runtime)?;
        let previous_residual = residuals.last().copied().unwrap_or(f64::INFINITY);
        runtime.advance_progress(1);
        let mut has_stalled = residual > (1.0 - tolerance) * previous_residual;
        if denoiser.is_some() {
            // The penalty may raise the residual, so the image itself must also have converged.
            let change = compute_relative_change(&updated, &image, runtime)?;
            has_stalled &= change < SOLVER_OPTIONS.change_per_tolerance * tolerance;
            if residual > SOLVER_OPTIONS.noise_floor_ratio * previous_residual {
                damping += SOLVER_OPTIONS.damping_step;
            }
        } else if residual > previous_residual {
            break StopReason::Stalled;
        }
        image = updated;
        residuals.push(residual);
        if residual <= SOLVER_OPTIONS.matched_residual {
            break StopReason::Matched;
        } else if has_stalled {
            break StopReason::Stalled;
        } else if residuals.len() >= max_sweeps {
            break StopReason::SweepLimit;
        }
    };
    Ok((image, residuals, stop_reason))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project;

    #[test]
    fn two_margins_give_the_additive_and_independence_tables() {
        let (runtime, angles, size) = (&Runtime::serial(), [0.0, 90.0], 9);
        let table = Matrix::from_fn(size, size, |row, column| (1 + row * column % 5) as f64);
        let row_sums: Vec<f64> = table.iter_rows().map(simd::sum).collect();
        let column_sums: Vec<f64> = table.transposed().iter_rows().map(simd::sum).collect();
        let total = simd::sum(&row_sums);
        let sinogram = project(&table, &angles, 13, runtime).unwrap();
        let additive = Method::Additive { min: f64::NEG_INFINITY, max: f64::INFINITY };
        for method in [additive, Method::Multiplicative] {
            let options = Options {
                method,
                size,
                circle: false,
                center: None,
                noise_level: None,
                relaxation: None,
                tolerance: 0.03,
                max_sweeps: 10,
            };
            let result = reconstruct(&sinogram, None, &angles, options, runtime).unwrap();
            assert_eq!(result.stop_reason, StopReason::Matched);
            for (row, row_sum) in row_sums.iter().enumerate() {
                for (column, column_sum) in column_sums.iter().enumerate() {
                    let expected = match method {
                        Method::Additive { .. } => (row_sum + column_sum) / 9.0 - total / 81.0,
                        Method::Multiplicative => row_sum * column_sum / total,
                    };
                    assert!((result.image[(row, column)] - expected).abs() < 1e-9);
                }
            }
        }
    }
}
