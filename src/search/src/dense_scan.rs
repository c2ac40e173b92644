//! A dense scan of directions in low dimensions, for structure that no coarse contrast detects,
//! such as the hyperplanes of a poor random number generator.

use std::f64::consts::PI;

use pp_numeric::{Matrix, Result, linalg, random};

use crate::{Candidate, Search};

pub(crate) struct ScanOptions {
    /// The scan uses the largest bandwidth that is at most this, to resolve fine structure.
    max_bandwidth: f64,
    /// The distance between scanned directions, in bandwidths, so that no peak falls between them.
    spacing: f64,
    /// The number of points used. Fine structure is sharp, so a small sample shows it.
    pub sample_size: usize,
    /// The maximum dimension. The number of directions grows exponentially with it.
    pub max_dimension: usize,
    /// The number of local maxima of the scan that are optimized.
    peak_count: usize,
    /// A direction is kept if its index exceeds this multiple of its index at the largest
    /// bandwidth. The coarse search already finds the others.
    min_fine_to_coarse_ratio: f64,
}

pub(crate) const SCAN_OPTIONS: ScanOptions = ScanOptions {
    max_bandwidth: 0.05,
    spacing: 1.6,
    sample_size: 400,
    max_dimension: 8,
    peak_count: 6,
    min_fine_to_coarse_ratio: 4.0,
};

impl Search<'_> {
    /// Directions whose index comes mostly from fine structure. Returns none if the scan would need
    /// more than `max_evaluations` evaluations, or if the index has no small bandwidth.
    pub(crate) fn scan_directions(
        &self,
        max_evaluations: usize,
        seed: u64,
    ) -> Result<Vec<Candidate>> {
        let bandwidths = self.list_bandwidths(1);
        let Some(&bandwidth) =
            bandwidths[1..].iter().find(|&&bandwidth| bandwidth <= SCAN_OPTIONS.max_bandwidth)
        else {
            return Ok(Vec::new());
        };
        let Some(directions) = cover_hemisphere(
            self.dimension(),
            SCAN_OPTIONS.spacing * bandwidth,
            max_evaluations,
            seed,
        ) else {
            return Ok(Vec::new());
        };
        let frame =
            |index: usize| Matrix::from_rows(directions.column_count(), [directions.row(index)]);
        let values =
            self.runtime.map(directions.row_count(), self.estimate_step_cost(1), |index| {
                self.evaluate_frame(&frame(index), bandwidth)
            })?;
        let mut order = pp_numeric::order::argsort(&values);
        order.drain(..order.len().saturating_sub(20 * SCAN_OPTIONS.peak_count));
        let candidate = |index: usize| Candidate {
            value: values[index],
            bandwidth,
            ..self.create_candidate(frame(index))
        };
        let mut peaks = self.merge_duplicates(order.into_iter().map(candidate).collect())?;
        peaks.truncate(SCAN_OPTIONS.peak_count);

        let mut fine_candidates = Vec::new();
        for peak in self.run_successive_halving(peaks, SCAN_OPTIONS.peak_count / 2)? {
            if peak.value
                > SCAN_OPTIONS.min_fine_to_coarse_ratio
                    * self.evaluate_frame(&peak.frame, bandwidths[0])?.max(0.0)
            {
                fine_candidates.push(Candidate { start_count: 1, ..peak });
            }
        }
        Ok(fine_candidates)
    }
}

/// Randomly rotated directions about `spacing` apart that cover a hemisphere, or `None` if that
/// needs more than `max_evaluations` of them.
fn cover_hemisphere(
    dimension: usize,
    spacing: f64,
    max_evaluations: usize,
    seed: u64,
) -> Option<Matrix> {
    // The area of the hemisphere, by the recurrence from dimension `d` to `d + 2`.
    let base_dimension = 2 + dimension % 2;
    let area = (base_dimension..dimension)
        .step_by(2)
        .fold(PI * (base_dimension - 1) as f64, |area, d| area * 2.0 * PI / d as f64);
    // Random directions leave gaps that a lattice does not.
    let required_count =
        area / spacing.powi(dimension as i32 - 1) * if dimension > 3 { 2.0 } else { 1.0 };
    if dimension < 2
        || required_count.is_nan()
        || required_count > max_evaluations as f64
        || dimension > SCAN_OPTIONS.max_dimension
    {
        return None;
    }
    let (count, generator) = (required_count.ceil() as usize, &mut random::create_stream(seed, 0));
    let lattice = (0..count).map(|index| {
        let fraction = (index as f64 + 0.5) / count as f64;
        let azimuth = PI * (3.0 - 5f64.sqrt()) * index as f64;
        let radius = (1.0 - fraction * fraction).sqrt();
        match dimension {
            2 => vec![(PI * fraction).cos(), (PI * fraction).sin()],
            3 => vec![radius * azimuth.cos(), radius * azimuth.sin(), fraction],
            _ => random::sample_frame(generator, 1, dimension).into_vec(),
        }
    });
    let lattice = Matrix::from_rows(dimension, lattice);
    Some(linalg::matrix_product(
        lattice.view(),
        random::sample_frame(generator, dimension, dimension).view(),
    ))
}
