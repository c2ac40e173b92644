//! Multivariate location by pursuit of a Class I index (Huber's Example 4.1).

use pp_index::estimators::BANDWIDTH_SCHEDULE;
use pp_index::{Context, Index};
use pp_numeric::{Matrix, Result, Runtime, Table, linalg, random};
use pp_search::{Candidate, MultistartProblem, Search, maximize_with_subsampling};

use crate::geometry::{scale_to_unit_range, to_row_matrix};

struct LocationTuning {
    /// The rows on which the starts of a long table are ranked.
    sample_size: usize,
    /// Random starts, each used with both signs because the index is odd.
    random_start_count: usize,
    /// The steps at each bandwidth.
    step_count: usize,
    /// In radians. The error of the estimate is the angular error times its distance from zero.
    tolerance: f64,
    /// The optimum of a sample is only a start.
    sample_tolerance: f64,
    /// Looser than `tolerance`, since each step reads all rows of a long table.
    refinement_tolerance: f64,
}

const TUNING: LocationTuning = LocationTuning {
    sample_size: 16_384,
    random_start_count: 3,
    step_count: 100,
    tolerance: 1e-10,
    sample_tolerance: 1e-4,
    refinement_tolerance: 1e-6,
};

/// The unit direction `a` that maximizes `index(aᵀx)` over the rows `x`, and that maximum.
pub fn estimate_location(
    table: &Table<'_>,
    index: &dyn Index,
    seed: u64,
    runtime: &Runtime,
) -> Result<(Vec<f64>, f64)> {
    // The index depends on the origin, so the rows are neither centered nor in single precision.
    let points = table.read_block(0..table.row_count());
    let context = Context { bandwidth: 0.0, runtime };
    let starts = &create_starts(&points, index, seed, context)?;
    let problem = LocationProblem { points, index, starts, tolerance: TUNING.tolerance, runtime };
    let best = maximize_with_subsampling(&problem, seed, 1)?;
    if index.properties().differentiable {
        // Far from the origin, values determine the direction to only half of their digits. At the
        // maximum the gradient is parallel to the direction, and has full precision.
        let points = &problem.points;
        let project = |direction: &Matrix| linalg::matrix_product(direction.view(), points.view());
        let mut derivatives = Matrix::zeros(1, table.row_count());
        index.evaluate(&project(&best.frame), Some(&mut derivatives), context)?;
        let mut gradient = linalg::matrix_product(derivatives.view(), points.view().transpose());
        let is_nonzero = linalg::normalize(gradient.as_mut_slice()) > 0.0;
        let value = index.evaluate(&project(&gradient), None, context)?;
        if is_nonzero && value >= best.value * (1.0 - 1e-13) {
            return Ok((gradient.into_vec(), value));
        }
    }
    Ok((best.frame.into_vec(), best.value))
}

/// Random directions with both signs, and the direction of the coordinatewise estimate.
fn create_starts(
    points: &Matrix,
    index: &dyn Index,
    seed: u64,
    context: Context<'_>,
) -> Result<Vec<Matrix>> {
    let mut coordinatewise = (points.iter_rows())
        .map(|column| index.evaluate(&to_row_matrix(column), None, context))
        .collect::<Result<Vec<f64>>>()?;
    scale_to_unit_range(&mut coordinatewise);
    let generator = &mut random::create_stream(seed, 0);
    let random_starts =
        random::sample_normal_matrix(generator, TUNING.random_start_count, points.row_count());
    Ok((random_starts.iter_rows().map(to_row_matrix))
        .flat_map(|start| [start.clone(), start.map(|weight| -weight)])
        .chain([to_row_matrix(&coordinatewise)])
        .collect())
}

struct LocationProblem<'a> {
    points: Matrix,
    index: &'a dyn Index,
    starts: &'a [Matrix],
    tolerance: f64,
    runtime: &'a Runtime,
}

impl LocationProblem<'_> {
    fn anneal_starts(&self, starts: Vec<Matrix>, tolerance: f64) -> Result<Candidate> {
        let is_differentiable = self.index.properties().differentiable;
        let bandwidths = if is_differentiable { &BANDWIDTH_SCHEDULE[..] } else { &[0.0] };
        let search = Search::new(&self.points, self.index, self.runtime);
        search.anneal_candidates(starts, bandwidths, TUNING.step_count, tolerance)
    }
}

impl MultistartProblem for LocationProblem<'_> {
    type Optimum = Candidate;

    fn point_count(&self) -> usize {
        self.points.column_count()
    }

    fn sample_size(&self) -> usize {
        TUNING.sample_size
    }

    fn select_points(&self, sample: &[usize]) -> Result<Self> {
        let points = self.points.select_columns(sample);
        Ok(Self { points, tolerance: TUNING.sample_tolerance, ..*self })
    }

    fn maximize_from_starts(&self) -> Result<Candidate> {
        self.anneal_starts(self.starts.to_vec(), self.tolerance)
    }

    fn refine_optimum(&self, sample_optimum: Candidate) -> Result<Candidate> {
        self.anneal_starts(vec![sample_optimum.frame], TUNING.refinement_tolerance)
    }
}

#[cfg(test)]
mod tests {
    use pp_index::estimators::Location;

    use super::*;
    use crate::geometry::{compute_mean, subtract_center};
    use crate::test_support::{assert_close, borrow_as_table, sample_normal_points};

    #[test]
    fn pursuit_of_the_mean_gives_the_mean_with_and_without_subsampling() {
        for row_count in [50, 2 * TUNING.sample_size + 1] {
            let points = subtract_center(sample_normal_points(2, row_count), &[-3.0, 1.0]);
            let (table, index) = (borrow_as_table(&points), Location { trim: 0.0 });
            let (direction, value) =
                estimate_location(&table, &index, 0, &Runtime::serial()).unwrap();
            let location: Vec<f64> = direction.iter().map(|weight| value * weight).collect();
            assert_close(&location, &compute_mean(&points), 1e-9);
        }
    }
}
