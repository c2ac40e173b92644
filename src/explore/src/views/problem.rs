//! The options of a view search, and the preprocessed table and index that it runs on.

use pp_index::Index;
use pp_numeric::{Matrix, Result, Runtime, Table, ensure, linalg, simd};
use pp_preprocess::prepared::{IndexRequirements, PreparationOptions, PreparedTable, Scaling};
use pp_search::{Optimizer, Projector, Search, SearchBudget, WhitenedData};

use super::strategy::Strategy;

/// The user's options for a view search.
#[derive(Clone, Copy, Debug)]
pub struct ViewOptions {
    /// The number of directions in a view.
    pub component_count: usize,
    /// How multiple directions are found.
    pub strategy: Strategy,
    /// The local optimizer. `None` selects one by whether the index has a gradient.
    pub optimizer: Option<Optimizer>,
    /// The preprocessing of the columns.
    pub scaling: Scaling,
    /// Whether to rank first, among the near-optimal views, the one with the most density modes.
    pub rank_by_mode_count: bool,
    /// Whether the candidates of the index compete with those from neighbors, by their separation.
    /// It needs whitened coordinates and a joint search of at most three axes.
    pub is_automatic: bool,
    /// The most columns on which one axis may load.
    pub max_nonzero_loadings: Option<usize>,
    /// The number of starts and of returned views, and the seed.
    pub budget: SearchBudget,
}

impl ViewOptions {
    /// Returns these options with another seed.
    pub(super) fn with_seed(self, seed: u64) -> Self {
        Self { budget: SearchBudget { seed, ..self.budget }, ..self }
    }
}

/// A table preprocessed for an index, and the index adapted to that table.
pub(crate) struct SearchProblem<'a> {
    pub prepared: PreparedTable<'a>,
    original_index: &'a dyn Index,
    /// The index restricted to the inlier rows and adapted to their spread, if it depends on them.
    adapted_index: Option<Box<dyn Index>>,
    optimizer: Option<Optimizer>,
    block_row_count: usize,
}

impl<'a> SearchProblem<'a> {
    /// Preprocesses `table`. The search data is returned separately so that it can be freed early.
    pub fn prepare_table(
        table: &'a Table<'a>,
        index: &'a dyn Index,
        options: ViewOptions,
        runtime: &Runtime,
    ) -> Result<(Self, WhitenedData)> {
        // For a supervised index, a binary column is an ordinary predictor.
        let (invariance, labels) = (index.properties().invariance, index.labels());
        let requirements =
            IndexRequirements { invariance, labels, seeks_non_normality: labels.is_none() };
        let preparation = PreparationOptions {
            scaling: options.scaling,
            exclude_outliers: true,
            min_dimension: options.component_count,
            seed: options.budget.seed,
        };
        let prepared = PreparedTable::with_options(table, requirements, preparation, runtime)?;
        let data = prepared.build_search_data(runtime)?;
        ensure!(
            options.component_count <= data.dimension(),
            "n_components={} exceeds the {} independent, non-constant feature(s) of X",
            options.component_count,
            data.dimension()
        );
        let inlier_index = index.select_points(prepared.rows());
        let compute_spread = || prepared.compute_principal_deviation(&data);
        let adapted_index =
            pp_index::adapt_to_data(inlier_index.as_deref().unwrap_or(index), compute_spread)?
                .or(inlier_index);
        let (optimizer, block_row_count) = (options.optimizer, table.block_row_count());
        Ok((
            Self { prepared, original_index: index, adapted_index, optimizer, block_row_count },
            data,
        ))
    }

    /// Returns the index to evaluate on the inlier rows.
    pub fn index(&self) -> &dyn Index {
        self.adapted_index.as_deref().unwrap_or(self.original_index)
    }

    /// Creates a search of `data`: the table's search data, or a replicate of it.
    pub fn create_search<'b>(
        &'b self,
        data: &'b dyn Projector,
        runtime: &'b Runtime,
    ) -> Search<'b> {
        let search = Search::new(data, self.index(), runtime);
        let optimizer = self.optimizer.unwrap_or(search.optimizer);
        Search { min_bandwidth: self.prepared.compute_min_bandwidth(), optimizer, ..search }
    }

    /// Converts directions in the table's units to weights on the standardized columns.
    pub fn compute_loadings(&self, components: &Matrix) -> Matrix {
        let (mut loadings, scale) = (components.clone(), Vec::from_iter(self.prepared.scale()));
        for weights in loadings.iter_rows_mut() {
            simd::update_elements(weights, &scale, |weight, scale| weight * scale);
        }
        loadings
    }

    /// Projects the inlier rows on `components`, a block at a time to bound the memory.
    pub fn project_inliers(&self, components: &Matrix) -> Matrix {
        let (loadings, block_size) = (self.compute_loadings(components), self.block_row_count);
        let points = Vec::from_iter(0..self.prepared.rows().len());
        let mut projection = Matrix::zeros(loadings.row_count(), points.len());
        for (targets, block) in
            projection.strips_mut(block_size).into_iter().zip(points.chunks(block_size))
        {
            let columns = self.prepared.read_standardized(block);
            let scores = linalg::matrix_product(loadings.view(), columns.view());
            for (target, source) in targets.into_iter().zip(scores.iter_rows()) {
                target.copy_from_slice(source);
            }
        }
        projection
    }

    /// Returns the bandwidths of `index` for `projection`, from the widest to the narrowest.
    pub fn select_bandwidths(&self, index: &dyn Index, projection: &Matrix) -> Vec<f64> {
        let (point_count, axis_count) = (projection.column_count(), projection.row_count());
        pp_index::select_bandwidths(
            index,
            point_count,
            axis_count,
            self.prepared.compute_min_bandwidth(),
        )
    }

    /// Returns the maximum of `index` on `projection` over its bandwidths.
    pub fn score_projection(
        &self,
        index: &dyn Index,
        mut projection: Matrix,
        runtime: &Runtime,
    ) -> Result<f64> {
        let bandwidths = self.select_bandwidths(index, &projection);
        Ok(pp_index::score_at_best_bandwidth(index, &mut projection, &bandwidths, runtime)?.0)
    }
}
