//! Tests the separation of views against the default search of unimodal null tables.

use pp_index::Index;
use pp_numeric::whitening::{Moments, Whitening, regress_on_whitened};
use pp_numeric::{Matrix, Result, Runtime, Table, linalg, simd};
use pp_search::{SEARCH_PROGRESS_UNITS, SearchBudget, WhitenedData};

use super::separation::Separation;
use super::{AutomaticSearch, CoordinateSystem, UnimodalNull};
use crate::moments::compute_mean_and_variance;
use crate::streams::{create_replicate_stream, derive_stage_seed};
use crate::views::finalize::find_best_rotation;
use crate::views::problem::{SearchProblem, ViewOptions};
use crate::views::sample::{ColumnSample, project_and_whiten};

struct StoppingOptions {
    /// The replicates before the first decision, and between later ones.
    batch_sizes: [usize; 2],
    /// After this many exceedances the p-value is clearly large.
    max_exceedances: usize,
    /// A maximum is about Gumbel distributed. The chance that one lies `z` standard deviations above
    /// the mean of 12 others is about `tail_factor * exp(-tail_rate * z)`, for `z` above 2.
    tail_factor: f64,
    tail_rate: f64,
}

const OPTIONS: StoppingOptions =
    StoppingOptions { batch_sizes: [12, 8], max_exceedances: 4, tail_factor: 0.4, tail_rate: 0.8 };

/// One statistic, with its null distribution.
#[derive(Clone, Debug)]
pub struct SeparationTest {
    /// The observed valley volume.
    pub value: f64,
    /// Its p-value.
    pub p_value: f64,
    /// The largest valley volume among the candidates of each replicate.
    pub null_values: Vec<f64>,
}

/// The result of [`test_separation`].
#[derive(Clone, Debug)]
pub struct SeparationTests {
    /// The most separated view, in the table's units.
    pub components: Matrix,
    /// The standard deviation of each column.
    pub scale: Vec<f64>,
    /// The test of that view as a whole, and then of each later axis given the first.
    pub directions: Vec<SeparationTest>,
    /// The p-value of each of the given views.
    pub view_p_values: Vec<f64>,
    /// The number of rows on which the separation was measured.
    pub row_count: usize,
}

/// Searches `table`, and tests its most separated view and each of `views`, which are components in
/// the table's units.
pub fn test_separation(
    table: &Table<'_>,
    index: &dyn Index,
    options: ViewOptions,
    views: &[Matrix],
    max_replicates: usize,
    runtime: &Runtime,
) -> Result<SeparationTests> {
    let (problem, data) = SearchProblem::prepare_table(table, index, options, runtime)?;
    let prepared = &problem.prepared;
    let sample = ColumnSample::draw_rows(prepared, options.budget.seed);
    let search = AutomaticSearch {
        search: problem.create_search(&data, runtime),
        coordinates: prepared,
        sample: &sample,
        excluded: &Matrix::zeros(0, 0),
        axis_count: options.component_count,
        budget: options.budget,
    };
    runtime.plan_work(SEARCH_PROGRESS_UNITS);
    let (frame, separation) = search.find_most_separated()?;
    let test = NullTest { problem: &problem, options, max_replicates, runtime };
    let directions = test.test_directions(&sample, &separation, false)?;
    let view_p_values = (views.iter())
        .map(|components| {
            let value = search.measure_loadings(&problem.compute_loadings(components))?.total;
            Ok(test.compute_p_value(value, &directions[0].null_values))
        })
        .collect::<Result<_>>()?;
    Ok(SeparationTests {
        components: prepared.to_signed_components(&frame),
        scale: prepared.scale().collect(),
        directions,
        view_p_values,
        row_count: sample.row_count(),
    })
}

/// Returns the number of directions whose p-value is at most `level`. Planes are tested in turn,
/// each in the residuals of the columns on the earlier ones.
pub fn count_separated_directions(
    table: &Table<'_>,
    index: &dyn Index,
    options: ViewOptions,
    max_replicates: usize,
    level: f64,
    runtime: &Runtime,
) -> Result<usize> {
    let (problem, _) = SearchProblem::prepare_table(table, index, options, runtime)?;
    let mut sample = ColumnSample::draw_rows(&problem.prepared, options.budget.seed);
    let (dimension, mut count) = (problem.prepared.dimension(), 0);
    while count < dimension {
        let seed = derive_stage_seed(options.budget.seed, count);
        let component_count = (dimension - count).min(2);
        let options = ViewOptions { component_count, ..options.with_seed(seed) };
        let test = NullTest { problem: &problem, options, max_replicates, runtime };
        runtime.plan_work(SEARCH_PROGRESS_UNITS);
        let most_separated = test.search_sample(&sample, seed, |search| {
            let (frame, separation) = search.find_most_separated()?;
            Ok((search.coordinates.to_loadings(&frame), separation))
        })?;
        let Some((loadings, separation)) = most_separated else { break };
        let tests = test.test_directions(&sample, &separation, true)?;
        let significant_count = tests.iter().filter(|test| test.p_value <= level).count();
        count += significant_count;
        match project_and_whiten(&loadings, &sample.searched, runtime)? {
            Some(view) if significant_count == component_count => {
                let residuals = sample.compute_residuals(&view);
                sample = ColumnSample { observed: residuals.clone(), searched: residuals };
            }
            _ => break,
        }
    }
    Ok(count)
}

impl AutomaticSearch<'_> {
    /// Returns the candidate with the largest separation, with its axes by decreasing entropy index.
    fn find_most_separated(&self) -> Result<(Matrix, Separation)> {
        let best = (self.rank_views()?.into_iter())
            .max_by(|left, right| left.separation.total.total_cmp(&right.separation.total))
            .expect("the entropy search returns a candidate");
        let mut frame = best.candidate.frame;
        if self.axis_count > 1 && best.separation.total > 0.0 {
            let loadings = self.coordinates.to_loadings(&frame);
            let projection = linalg::matrix_product(loadings.view(), self.sample.searched.view());
            let rotation = find_best_rotation(self.search, &projection, self.budget)?;
            frame = linalg::matrix_product(rotation.view(), frame.view());
        }
        let by_axis = self.measure_loadings(&self.coordinates.to_loadings(&frame))?.by_axis;
        Ok((frame, Separation { by_axis, ..best.separation }))
    }
}

/// The whitened coordinates of a sample that has no table.
struct SampleCoordinates {
    weights: Matrix,
    /// The covariance of each column with each coordinate.
    mixing: Matrix,
}

impl CoordinateSystem for SampleCoordinates {
    fn to_loadings(&self, frame: &Matrix) -> Matrix {
        linalg::matrix_product(frame.view(), self.weights.view())
    }

    fn to_frame(&self, loadings: &Matrix) -> Result<Matrix> {
        Ok(linalg::matrix_product(loadings.view(), self.mixing.view()))
    }
}

struct NullTest<'a> {
    problem: &'a SearchProblem<'a>,
    options: ViewOptions,
    max_replicates: usize,
    runtime: &'a Runtime,
}

impl NullTest<'_> {
    /// Calls `run_search` with the default search of `sample`, unless its rank is too low.
    fn search_sample<T>(
        &self,
        sample: &ColumnSample,
        seed: u64,
        run_search: impl FnOnce(&AutomaticSearch<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let (columns, dimension) = (&sample.searched, self.problem.prepared.dimension());
        let basis = if self.problem.prepared.rank().is_wide
            || columns.row_count() > sample.row_count() / 10
        {
            sample.compute_principal_axes(dimension, self.runtime)?.loadings
        } else {
            Matrix::identity(columns.row_count())
        };
        let scores = linalg::matrix_product(basis.view(), columns.view());
        let moments = Moments::from_block(&scores);
        let whitening = Whitening::new(moments.mean(), &moments.covariance(), self.runtime)?;
        let points = whitening.transform_block(&scores);
        if points.row_count() < self.options.component_count {
            return Ok(None);
        }
        let data = WhitenedData::from_columns(&points, self.runtime)?;
        let search = AutomaticSearch {
            search: self.problem.create_search(&data, self.runtime),
            coordinates: &SampleCoordinates {
                weights: linalg::matrix_product(whitening.weights.view(), basis.view()),
                mixing: regress_on_whitened(columns, &points),
            },
            sample,
            excluded: &Matrix::zeros(0, 0),
            axis_count: self.options.component_count,
            budget: SearchBudget { seed, ..self.options.budget },
        };
        run_search(&search).map(Some)
    }

    /// Returns the largest separation of a view, and of an axis, in one replicate.
    fn search_replicate(&self, null: &UnimodalNull, replicate: usize) -> Result<[f64; 2]> {
        let (seed, mut generator) = create_replicate_stream(self.options.budget.seed, replicate);
        let sample = null.sample_replicate(&mut generator);
        let views = self.search_sample(&sample, seed, |search| search.rank_views())?;
        Ok(views.iter().flatten().fold([0.0; 2], |[total, by_axis], view| {
            [
                total.max(view.separation.total),
                by_axis.max(simd::min_max(&view.separation.by_axis).1),
            ]
        }))
    }

    /// Draws replicates until the first direction is decided or, with `decides_all`, until every
    /// direction up to the first insignificant one is.
    fn test_directions(
        &self,
        sample: &ColumnSample,
        separation: &Separation,
        decides_all: bool,
    ) -> Result<Vec<SeparationTest>> {
        let null = UnimodalNull::new(sample)?;
        let values = std::iter::once(&separation.total).chain(&separation.by_axis[1..]);
        let mut tests: Vec<SeparationTest> = values
            .map(|&value| SeparationTest { value, p_value: 1.0, null_values: Vec::new() })
            .collect();
        let mut count = 0;
        while count < self.max_replicates {
            let size = OPTIONS.batch_sizes[usize::from(count > 0)].min(self.max_replicates - count);
            self.runtime.plan_work(size * SEARCH_PROGRESS_UNITS);
            for maxima in
                self.runtime.map(size, 1e7, |i| self.search_replicate(&null, count + i))?
            {
                for (axis, test) in tests.iter_mut().enumerate() {
                    test.null_values.push(maxima[axis.min(1)]);
                }
            }
            count += size;
            let deciding = &tests[..if decides_all { tests.len() } else { 1 }];
            let open = deciding.iter().find(|test| {
                self.compute_p_value(test.value, &test.null_values) > self.compute_min_p_value()
            });
            if open.is_none_or(|test| {
                count_exceedances(test.value, &test.null_values) >= OPTIONS.max_exceedances
            }) {
                break;
            }
        }
        // The hypotheses are nested, so the p-values must not decrease.
        let mut p_value = 0.0;
        for test in &mut tests {
            p_value = self.compute_p_value(test.value, &test.null_values).max(p_value);
            test.p_value = p_value;
        }
        Ok(tests)
    }

    /// If the replicates stopped early and none reached `value`, the p-value is extrapolated from
    /// their mean and variance, down to the least that all of them could have given.
    fn compute_p_value(&self, value: f64, null_values: &[f64]) -> f64 {
        let exceedance_count = count_exceedances(value, null_values);
        let p_value = (1 + exceedance_count) as f64 / (1 + null_values.len()) as f64;
        let (mean, variance) = compute_mean_and_variance(null_values);
        if exceedance_count > 0 || variance == 0.0 {
            return p_value;
        }
        let tail =
            OPTIONS.tail_factor * (-OPTIONS.tail_rate * (value - mean) / variance.sqrt()).exp();
        tail.max(self.compute_min_p_value()).min(p_value)
    }

    fn compute_min_p_value(&self) -> f64 {
        ((1 + self.max_replicates) as f64).recip()
    }
}

fn count_exceedances(value: f64, null_values: &[f64]) -> usize {
    null_values.iter().filter(|&&null_value| null_value >= value).count()
}
