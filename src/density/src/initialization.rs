//! The construction of a model with no terms, for one fold or for all rows.

use pp_numeric::linalg::{self, Cholesky};
use pp_numeric::whitening::{Whitening, compute_whitening_matrix};
use pp_numeric::{Matrix, Result, Runtime, ensure, random};

use crate::cross_validation::FittedTerms;
use crate::direction_search::{DirectionSearch, DirectionSearchOptions};
use crate::direction_source::DirectionSource;
use crate::factors::FactorModel;
use crate::growth::FoldModel;
use crate::maps::MapModel;
use crate::mixture::{Mixture, refit_mixture};
use crate::options::{DensityOptions, Method};
use crate::prepare::PreparedTable;
use crate::product::find_independent_axes;
use crate::sample::WeightedSample;

/// A product's axes are fitted to this many rows, or 100 times the squared dimension. Their error
/// costs about `dimension² / (2 rows)` nats.
const MIN_AXIS_ROW_COUNT: usize = 65_536;

/// The inputs that all models of one fit have in common.
pub struct ModelFactory<'a> {
    pub prepared: &'a PreparedTable,
    pub options: &'a DensityOptions,
    /// A density of `prepared.sample`, from which each model fits the mixture that it begins with.
    pub mixture: Option<Mixture>,
    /// `options.directions` in the coordinates of `prepared.sample`.
    fixed_directions: Option<Matrix>,
}

impl<'a> ModelFactory<'a> {
    pub fn new(
        prepared: &'a PreparedTable,
        options: &'a DensityOptions,
        runtime: &Runtime,
    ) -> Result<Self> {
        let fixed_directions = (options.directions.as_ref())
            .map(|directions| prepared.whiten_directions(directions))
            .transpose()?;
        if let (Method::Product, Some(axes)) = (options.method, &fixed_directions) {
            check_product_axes(axes, runtime)?;
        }
        Ok(Self { prepared, options, mixture: None, fixed_directions })
    }

    /// Returns the maps that precede the terms, and a model with no terms of the mapped data.
    ///
    /// `model_index` selects the random streams. Without `will_grow`, a product's axes are not fitted.
    pub fn create_model(
        &self,
        data: &WeightedSample,
        held_out: &WeightedSample,
        model_index: u64,
        will_grow: bool,
        runtime: &Runtime,
    ) -> Result<(FittedTerms, Box<dyn FoldModel>)> {
        let method = self.options.method;
        let seed = random::derive_seed(self.options.seed, model_index);
        let dimension = data.dimension();
        let mut map = match self.prepared.report.shrinkage {
            // Whitening the sample again would undo the shrinkage.
            Some(_) => {
                Whitening { center: vec![0.0; dimension], weights: Matrix::identity(dimension) }
            }
            None => method.start_density().fit_whitening(data, runtime)?,
        };
        let fixed_directions = (self.fixed_directions.as_ref())
            .map(|directions| transform_directions(directions, &map))
            .transpose()?;
        let directions = match (method, fixed_directions) {
            (Method::Product, fixed_directions) if will_grow => {
                let (axes, directions) = match fixed_directions {
                    Some(axes) => (axes, DirectionSource::Fixed(Matrix::identity(dimension))),
                    None => {
                        let count =
                            data.len().min(MIN_AXIS_ROW_COUNT.max(100 * dimension * dimension));
                        let whitened =
                            data.select_window(0, count).transform_points(&map, runtime)?;
                        let axes = find_independent_axes(&whitened, seed, runtime)?;
                        (axes, DirectionSource::Axes { dimension })
                    }
                };
                map.weights = linalg::matrix_product(axes.view(), map.weights.view());
                directions
            }
            (_, Some(directions)) => DirectionSource::Fixed(directions),
            (_, None) => DirectionSource::Search(Box::new(DirectionSearch::new(
                match method {
                    Method::Gaussianize => DirectionSearchOptions::FAST,
                    _ => DirectionSearchOptions::THOROUGH,
                },
                transform_directions(&self.prepared.loadings, &map)?,
                random::create_stream(seed, 0),
            ))),
        };
        let mixture = (self.mixture.as_ref())
            .map(|mixture| refit_mixture(mixture, data, &map, runtime))
            .transpose()?;
        let data = data.transform_points(&map, runtime)?;
        let held_out = held_out.transform_points(&map, runtime)?;
        let model: Box<dyn FoldModel> = match method {
            Method::Factors(variant, start) => {
                Box::new(FactorModel::new(variant, start, data, held_out, directions, seed))
            }
            _ => {
                let mut model = MapModel::new(data, held_out, directions);
                if let Some(mixture) = mixture.as_ref().filter(|_| will_grow) {
                    model.apply_mixture(mixture, runtime)?;
                }
                Box::new(model)
            }
        };
        Ok((FittedTerms { map, mixture, terms: Vec::new() }, model))
    }
}

/// Returns each direction `a` as the unit vector along `a W⁻¹`, where `W` is the matrix of `map`.
fn transform_directions(directions: &Matrix, map: &Whitening) -> Result<Matrix> {
    let weights = map.weights.view();
    let gram = Cholesky::new(&linalg::matrix_product(weights, weights.transpose()))?;
    let inverse = linalg::matrix_product(weights.transpose(), gram.inverse().view());
    let mut transformed = linalg::matrix_product(directions.view(), inverse.view());
    transformed.iter_rows_mut().for_each(|direction| _ = linalg::normalize(direction));
    Ok(transformed)
}

fn check_product_axes(axes: &Matrix, runtime: &Runtime) -> Result<()> {
    let (axis_count, dimension) = (axes.row_count(), axes.column_count());
    let gram = linalg::matrix_product(axes.view(), axes.view().transpose());
    let rank = compute_whitening_matrix(&gram, 0..axis_count, runtime)?.row_count();
    ensure!(
        rank == axis_count && rank == dimension,
        "method='product' needs {dimension} independent directions for X; directions has \
         {axis_count} rows, of rank {rank}"
    );
    Ok(())
}
