//! Samplers of data under a null hypothesis of no structure.

use pp_numeric::random::{self, SliceRandom, Stream};
use pp_numeric::whitening::{regress_on_whitened, whiten_points};
use pp_numeric::{Matrix, Result, Runtime, linalg, simd};

use super::automatic::UnimodalNull;
use super::sample::ColumnSample;
use crate::moments::compute_mean_and_variance;

/// The null hypothesis of a significance test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NullModel {
    /// A multivariate normal distribution.
    Normal,
    /// The observed radii, in uniformly random directions.
    Elliptical,
    /// The observed values of each column, permuted independently.
    Independent,
    /// A Gaussian copula of unimodal columns, with the observed skewness.
    Unimodal,
    /// The observed points, with their class labels permuted.
    PermutedLabels,
}

/// Samples replicates with the point count and the covariance of the observed points.
pub struct NullSampler<'a> {
    points: &'a Matrix,
    distribution: Distribution,
    /// The linear map from whitened coordinates to those of `points`.
    mixing: Matrix,
}

enum Distribution {
    Normal,
    Elliptical {
        radii: Vec<f64>,
    },
    Independent {
        /// The part of each table column that is explained by the points.
        columns: Matrix,
        /// The linear map from the columns to the coordinates of the points.
        loadings: Matrix,
    },
    Unimodal {
        sampler: UnimodalNull,
        loadings: Matrix,
    },
    PermutedPoints,
}

impl<'a> NullSampler<'a> {
    /// `points` has one coordinate in each row. `read_columns` is called only for
    /// [`NullModel::Independent`] and [`NullModel::Unimodal`]. It returns the table's columns in the same layout, and the
    /// loadings of each coordinate on them.
    pub fn new(
        null_model: NullModel,
        points: &'a Matrix,
        read_columns: impl FnOnce() -> (Matrix, Matrix),
        runtime: &Runtime,
    ) -> Result<Self> {
        if null_model == NullModel::PermutedLabels {
            let distribution = Distribution::PermutedPoints;
            return Ok(Self { points, distribution, mixing: Matrix::zeros(0, 0) });
        }
        let whitened = whiten_points(points, runtime)?;
        let distribution = match null_model {
            NullModel::Elliptical => Distribution::Elliptical { radii: estimate_radii(&whitened) },
            NullModel::Independent | NullModel::Unimodal => {
                let (columns, loadings) = read_columns();
                let coefficients = regress_on_whitened(&columns, &whitened);
                let columns = linalg::matrix_product(coefficients.view(), whitened.view());
                if null_model == NullModel::Independent {
                    Distribution::Independent { columns, loadings }
                } else {
                    let sample = ColumnSample { observed: columns.clone(), searched: columns };
                    Distribution::Unimodal { sampler: UnimodalNull::new(&sample)?, loadings }
                }
            }
            _ => Distribution::Normal,
        };
        Ok(Self { points, distribution, mixing: regress_on_whitened(points, &whitened) })
    }

    /// Returns one replicate, in the layout of the observed points.
    pub fn sample_replicate(&self, generator: &mut Stream, runtime: &Runtime) -> Result<Matrix> {
        let sample = self.sample_distribution(generator);
        if matches!(self.distribution, Distribution::PermutedPoints) {
            return Ok(sample);
        }
        let whitened = whiten_points(&sample, runtime)?;
        let rank = whitened.row_count().min(self.mixing.column_count());
        Ok(linalg::matrix_product(
            self.mixing.view().subcols(0, rank),
            whitened.view().subrows(0, rank),
        ))
    }

    /// Returns a sample whose mean and covariance are not yet matched to the observed points.
    fn sample_distribution(&self, generator: &mut Stream) -> Matrix {
        let (rank, point_count) = (self.mixing.column_count(), self.points.column_count());
        match &self.distribution {
            Distribution::PermutedPoints => {
                let mut permutation: Vec<usize> = (0..point_count).collect();
                permutation.shuffle(generator);
                self.points.select_columns(&permutation)
            }
            Distribution::Normal => random::sample_normal_matrix(generator, rank, point_count),
            Distribution::Elliptical { radii } => {
                let mut sample = random::sample_normal_matrix(generator, rank, point_count);
                let mut factors = linalg::column_norms(&sample);
                simd::update_elements(&mut factors, radii, |norm, radius| {
                    radius / norm.max(1e-300)
                });
                for coordinate in sample.iter_rows_mut() {
                    simd::update_elements(coordinate, &factors, |value, factor| value * factor);
                }
                sample
            }
            Distribution::Unimodal { sampler, loadings } => {
                let columns = sampler.sample_replicate(generator).searched;
                linalg::matrix_product(loadings.view(), columns.view())
            }
            Distribution::Independent { columns, loadings } => {
                let mut columns = columns.clone();
                columns.iter_rows_mut().for_each(|column| column.shuffle(generator));
                linalg::matrix_product(loadings.view(), columns.view())
            }
        }
    }
}

/// Estimates the population Mahalanobis distances of whitened points, up to a common factor.
///
/// Whitening shrinks the radius of a distant point, and will do so again in each replicate. So each
/// radius is the leave-one-out distance; otherwise heavy tails would count as structure. The sample
/// covariance adds noise to the log radii, also again in each replicate, so they are shrunk toward
/// their mean by the variance of that noise.
fn estimate_radii(whitened: &Matrix) -> Vec<f64> {
    let (point_count, rank) = (whitened.column_count() as f64, whitened.row_count() as f64);
    let mut values = linalg::squared_column_norms(whitened);
    let kurtosis = simd::dot(&values, &values) / (point_count * rank * rank);
    simd::map_in_place(&mut values, |squared_norm| {
        (squared_norm.max(1e-9) / (point_count - 1.0 - squared_norm).max(1e-9)).ln()
    });
    let (mean, variance) = compute_mean_and_variance(&values);
    let noise_variance = 2.0 * kurtosis / (point_count - rank);
    let exponent = 0.5 * (1.0 - noise_variance / variance).max(0.0).sqrt();
    simd::map_in_place(&mut values, |value| (exponent * (value - mean)).exp());
    values
}

#[cfg(test)]
mod tests {
    use pp_numeric::whitening::{Moments, Whitening};

    use super::*;
    use crate::test_support::{compute_distance, sample_normal_points};

    const POINT_COUNT: usize = 200;

    /// Anisotropic normal points, of which the first five are scaled by 5.
    fn create_heavy_tailed_points() -> Matrix {
        let noise = sample_normal_points(4, POINT_COUNT);
        Matrix::from_fn(4, POINT_COUNT, |axis, point| {
            noise[(axis, point)] * (1 + axis) as f64 * (1.0 + 4.0 * f64::from(point < 5))
        })
    }

    fn create_sampler(null_model: NullModel, points: &Matrix) -> NullSampler<'_> {
        let read_columns = || (points.clone(), Matrix::identity(4));
        NullSampler::new(null_model, points, read_columns, &Runtime::serial()).unwrap()
    }

    fn compute_mahalanobis_distances(points: &Matrix) -> Vec<f64> {
        linalg::column_norms(&whiten_points(points, &Runtime::serial()).unwrap())
    }

    /// The radii that [`estimate_radii`] documents, with one covariance matrix for each point.
    fn estimate_radii_naively(points: &Matrix) -> Vec<f64> {
        let compute_log_square = |point: usize| {
            let others: Vec<usize> = (0..POINT_COUNT).filter(|&other| other != point).collect();
            let moments = Moments::from_block(&points.select_columns(&others));
            let whitening =
                Whitening::new(moments.mean(), &moments.covariance(), &Runtime::serial());
            whitening.unwrap().compute_squared_distances(&points.select_columns(&[point]))[0].ln()
        };
        let log_squares: Vec<f64> = (0..POINT_COUNT).map(compute_log_square).collect();
        let (mean, variance) = compute_mean_and_variance(&log_squares);
        let distances = compute_mahalanobis_distances(points);
        let kurtosis =
            distances.iter().map(|distance| distance.powi(4)).sum::<f64>() / 200.0 / 16.0;
        let shrinkage = (1.0 - 2.0 * kurtosis / 196.0 / variance).sqrt();
        log_squares.iter().map(|value| (0.5 * shrinkage * (value - mean)).exp()).collect()
    }

    #[test]
    fn every_null_model_preserves_the_covariance() {
        use NullModel::*;
        let points = create_heavy_tailed_points();
        for null_model in [Normal, Elliptical, Independent, Unimodal, PermutedLabels] {
            let replicate = create_sampler(null_model, &points)
                .sample_replicate(&mut random::create_stream(1, 0), &Runtime::serial())
                .unwrap();
            let [expected, actual] =
                [&points, &replicate].map(|block| Moments::from_block(block).covariance());
            assert!(compute_distance(&expected, &actual) < 1e-9, "{null_model:?}");
            assert!(compute_distance(&points, &replicate) > 1.0, "{null_model:?}");
        }
    }

    /// A sample with radii `r`, mean `m` and covariance eigenvalues in `[a, b]` has Mahalanobis
    /// distances in `[(r - |m|) / √b, (r + |m|) / √a]`. The term `|m|` is absolute, so no relative
    /// tolerance holds for the points nearest the center.
    #[test]
    fn an_elliptical_replicate_preserves_the_radius_of_every_point() {
        let points = create_heavy_tailed_points();
        let sampler = create_sampler(NullModel::Elliptical, &points);
        let expected_radii = estimate_radii_naively(&points);
        for seed in 0..20 {
            let create_generator = || random::create_stream(seed, 1);
            let sample = sampler.sample_distribution(&mut create_generator());
            for (radius, expected) in linalg::column_norms(&sample).iter().zip(&expected_radii) {
                assert!((radius / expected - 1.0).abs() < 1e-9);
            }
            let moments = Moments::from_block(&sample);
            let mean_norm = linalg::normalize(&mut moments.mean());
            let eigenvalues = linalg::compute_symmetric_eigen(&moments.covariance()).unwrap().0;
            let (min_variance, max_variance) = simd::min_max(&eigenvalues);
            let replicate = sampler.sample_replicate(&mut create_generator(), &Runtime::serial());
            let distances = compute_mahalanobis_distances(&replicate.unwrap());
            for (distance, radius) in distances.into_iter().zip(&expected_radii) {
                assert!(distance >= (radius - mean_norm) / max_variance.sqrt());
                assert!(distance <= (radius + mean_norm) / min_variance.sqrt());
            }
        }
    }

    #[test]
    fn an_elliptical_replicate_does_not_shrink_the_tails() {
        let generator = &mut random::create_stream(0, 0);
        // Continue the stream after the draws that the points were made from.
        random::sample_normal_matrix(generator, 4, POINT_COUNT);
        let points = create_heavy_tailed_points();
        let sampler = create_sampler(NullModel::Elliptical, &points);
        let replicate = sampler.sample_replicate(generator, &Runtime::serial()).unwrap();
        let [observed, simulated] = [&points, &replicate].map(compute_mahalanobis_distances);
        let tail: Vec<_> = observed.iter().zip(simulated).filter(|pair| *pair.0 > 4.0).collect();
        assert!(tail.len() >= 3);
        assert!(
            tail.iter().all(|(observed, simulated)| (*observed / simulated - 1.0).abs() < 0.25)
        );
    }
}
