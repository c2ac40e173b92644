//! The maximum marginal relative entropy between two samples (Huber's section 14).

use pp_numeric::random::{self, SliceRandom};
use pp_numeric::{Matrix, Result, Runtime, linalg};

use crate::direction_search::{DirectionSearch, DirectionSearchOptions};
use crate::marginal::Marginals;
use crate::sample::WeightedSample;

/// The local searches on each half. Each starts from the best candidates of the previous one.
const SEARCH_COUNT: usize = 3;

/// Returns Huber's `E*(f, g)`, from points drawn from each density, and its direction.
///
/// The direction is optimized on half of each sample and evaluated on the other half, so the search
/// adds no bias.
pub fn estimate_max_marginal_entropy(
    f_points: Matrix,
    g_points: Matrix,
    seed: u64,
    runtime: &Runtime,
) -> Result<(f64, Vec<f64>)> {
    let generator = &mut random::create_stream(seed, 0);
    let [f_sample, g_sample] = [f_points, g_points].map(|points| {
        let mut permutation: Vec<usize> = (0..points.column_count()).collect();
        permutation.shuffle(generator);
        WeightedSample::new(points.select_columns(&permutation), None)
    });
    let whitening = f_sample.fit_whitening(runtime)?;
    let f_sample = f_sample.transform_points(&whitening, runtime)?;
    let g_sample = g_sample.transform_points(&whitening, runtime)?;
    let select_halves = |half_index: usize| {
        [&f_sample, &g_sample]
            .map(|sample| sample.select_window(half_index * (sample.len() / 2), sample.len() / 2))
    };
    let results = runtime.map(2, 1e7, |half_index| {
        let [data, model] = select_halves(half_index);
        let mut search = DirectionSearch::new(
            DirectionSearchOptions::THOROUGH,
            Matrix::identity(data.dimension()),
            random::create_stream(seed, 1 + half_index as u64),
        );
        search.run_global_search(&data, runtime)?;
        search.run_global_search(&model, runtime)?;
        let mut direction = Vec::new();
        for _ in 0..SEARCH_COUNT {
            direction = search.run_local_search(&data, Some(&model), runtime)?;
        }
        let [data, model] = select_halves(1 - half_index);
        let marginals = Marginals::select_bandwidth(&data, Some(&model), &direction, 0, runtime)?;
        Ok((marginals.compute_relative_entropy(), direction))
    })?;
    let best_direction = &results[usize::from(results[1].0 > results[0].0)].1;
    let direction = linalg::matrix_product(
        Matrix::from_rows(best_direction.len(), [best_direction]).view(),
        whitening.weights.view(),
    );
    Ok((0.5 * (results[0].0 + results[1].0), direction.into_vec()))
}
