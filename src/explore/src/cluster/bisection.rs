//! Divides one cluster by a mixture of two components, and measures their separation.

use pp_numeric::{Matrix, Result, Runtime, Table, linalg, simd};

use super::coordinates::Coordinates;
use super::em::EmFit;
use super::mixture::{Mixture, StratifiedSample};
use super::options::{ClusterOptions, MIXTURE_OPTIONS, SPLIT_OPTIONS};
use super::plateau::is_plateau;

const TWO_MEANS_STEP_COUNT: usize = 5;

/// Two components that are fitted to one cluster.
pub struct Bisection {
    /// The side of each row, 0 or 1.
    pub labels: Vec<usize>,
    /// Fisher's discriminant of the components, in the table's units.
    pub direction: Vec<f64>,
    /// The log likelihood ratio against one component, over all rows, minus its value in noise.
    pub gain: f64,
    /// The gain of two normal components that differ only in location, by as much as these.
    pub location_gain: f64,
    /// Whether the components are far enough apart to be groups without a valley.
    pub is_separated: bool,
}

/// What the initial cut is, which decides how far the fit may depart from it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Starts {
    /// A significant, nearly empty valley. The fit is one M step.
    Gap,
    /// A significant valley. EM starts from it and from two means.
    Valley,
    /// Any other cut. EM also starts from the quadrants of two principal components.
    Uninformed,
}

/// Returns the best fit that leaves enough rows on each side. `labels` are the sides of a cut
/// along `direction`.
pub fn fit_bisection(
    table: &Table<'_>,
    labels: &[usize],
    direction: &[f64],
    starts: Starts,
    options: ClusterOptions,
    runtime: &Runtime,
) -> Result<Option<Bisection>> {
    let sample_size = MIXTURE_OPTIONS.bisection_sample_size;
    let sample = StratifiedSample::new(labels, 2, sample_size, options.seed);
    let block = table.gather_rows(sample.rows.iter().copied());
    let known_labels = (starts != Starts::Uninformed).then_some(&sample.labels[..]);
    let coordinates = Coordinates::new(block, known_labels, &[direction], runtime)?;
    let (points, problem) = (&coordinates.points, sample.create_problem(&coordinates, runtime));
    if points.row_count() == 0 {
        return Ok(None);
    }
    let mut start_labels = vec![sample.labels.clone()];
    if starts != Starts::Gap {
        start_labels.push(find_two_means(points));
        if starts == Starts::Uninformed && points.row_count() > 1 {
            let pairs = points.row(0).iter().zip(points.row(1));
            start_labels.push(pairs.map(|(x, y)| usize::from(x * y > 0.0)).collect());
        }
    }
    let step_count = if starts == Starts::Gap { 1 } else { MIXTURE_OPTIONS.max_step_count };
    let cost = (step_count * points.as_slice().len() * points.row_count()) as f64;
    let fits = runtime
        .map_items(start_labels, cost, |_, start| problem.fit_from_labels(&start, 2, step_count))?;
    let has_two_sides = |fit: &EmFit| {
        let above_count: usize = fit.labels.iter().sum();
        above_count.min(fit.labels.len() - above_count)
            >= options.min_cluster_size.min(MIXTURE_OPTIONS.min_stratum_size)
    };
    // The likelihood alone often prefers a core and its tails to two adjacent groups.
    let candidates = (fits.into_iter().filter(has_two_sides))
        .map(|fit| {
            let (discriminant, separation) = measure_separation(&fit)?;
            Ok((fit.log_likelihood + separation.ln(), fit, discriminant, separation))
        })
        .collect::<Result<Vec<_>>>()?;
    let Some((_, fit, discriminant, separation)) =
        candidates.into_iter().max_by(|left, right| left.0.total_cmp(&right.0))
    else {
        return Ok(None);
    };
    let noise_gain = MIXTURE_OPTIONS.noise_gain_per_parameter
        * problem.count_component_parameters()
        / sample.rows.len() as f64;
    let gain_per_row = fit.log_likelihood - problem.compute_null_likelihood()? - noise_gain;
    let scores = linalg::matrix_product(discriminant.view(), points.view()).into_vec();
    let is_flat = is_plateau(scores, &fit.labels);
    let direction = linalg::matrix_product(discriminant.view(), coordinates.weights.view());
    let labels = Mixture::new(&coordinates, fit.components).predict_labels(table, runtime)?;
    let above_count: usize = labels.iter().sum();
    if above_count.min(labels.len() - above_count) < options.min_cluster_size {
        return Ok(None);
    }
    let row_count = labels.len() as f64;
    let above = above_count as f64 / row_count;
    let label_entropy = -above * above.ln() - (1.0 - above) * (1.0 - above).ln();
    let log_variance_ratio = (above * (1.0 - above) * separation * separation).ln_1p();
    // Estimating the two means adds this to their squared distance.
    let sampling_bias =
        points.row_count() as f64 / (sample.rows.len() as f64 * above * (1.0 - above));
    let min_squared_separation =
        SPLIT_OPTIONS.min_separation.powi(2) + SPLIT_OPTIONS.separation_bias_factor * sampling_bias;
    Ok(Some(Bisection {
        labels,
        direction: direction.into_vec(),
        gain: row_count * gain_per_row,
        location_gain: row_count * (0.5 * log_variance_ratio - label_entropy),
        is_separated: separation * separation >= min_squared_separation && !is_flat,
    }))
}

/// Lloyd's algorithm for two means, from the sign of the first coordinate.
fn find_two_means(points: &Matrix) -> Vec<usize> {
    let mut sides = Vec::from_iter(points.row(0).iter().map(|&value| f64::from(value > 0.0)));
    for _ in 0..TWO_MEANS_STEP_COUNT {
        let above_count = simd::sum(&sides);
        let below_count = sides.len() as f64 - above_count;
        let mut scores = vec![0.0; sides.len()];
        for values in points.iter_rows() {
            let above_sum = simd::dot(values, &sides);
            let above = above_sum / above_count.max(1.0);
            let below = (simd::sum(values) - above_sum) / below_count.max(1.0);
            simd::update_elements(&mut scores, values, |score, value| {
                score + (value - 0.5 * (above + below)) * (above - below)
            });
        }
        simd::update_elements(&mut sides, &scores, |_, score| f64::from(score > 0.0));
    }
    sides.into_iter().map(|side| side as usize).collect()
}

/// Returns Fisher's discriminant, and the separation of the components: the distance between their
/// means along it, over their mean standard deviation. For components that cross it is instead the
/// factor by which each is narrower than the other in some direction, if that is greater.
fn measure_separation(fit: &EmFit) -> Result<(Matrix, f64)> {
    let [below, above] = [0, 1].map(|side| &fit.components.components[side].whitening);
    let mut difference = above.center.clone();
    simd::add_scaled(&mut difference, -1.0, &below.center);
    let above_fraction = fit.labels.iter().sum::<usize>() as f64 / fit.labels.len() as f64;
    let mut pooled = fit.scatters[0].map(|value| (1.0 - above_fraction) * value);
    simd::add_scaled(pooled.as_mut_slice(), above_fraction, fit.scatters[1].as_slice());
    let discriminant = linalg::Cholesky::new(&pooled)?.solve(&difference);
    let compute_deviation = |scatter: &Matrix| {
        let image = Vec::from_iter(scatter.iter_rows().map(|row| simd::dot(row, &discriminant)));
        simd::dot(&image, &discriminant).sqrt()
    };
    let mean_deviation = 0.5 * fit.scatters.iter().map(compute_deviation).sum::<f64>();
    let distance = simd::dot(&discriminant, &difference) / mean_deviation;
    let product = linalg::matrix_product(below.weights.view(), fit.scatters[1].view());
    let relative = linalg::matrix_product(product.view(), below.weights.view().transpose());
    let (ratios, _) = linalg::compute_symmetric_eigen(&relative)?;
    let crossing = ratios[0].min(ratios[ratios.len() - 1].recip()).sqrt();
    Ok((Matrix::from_vec(1, difference.len(), discriminant), distance.max(crossing)))
}
