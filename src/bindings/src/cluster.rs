//! Divisive clustering.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pp_explore::cluster::{self, ClusterOptions, Component, ComponentSet, StoppingRule};
use pp_numeric::whitening::Whitening;
use pyo3::prelude::*;

use crate::arrays::{Array, TableValues, Vector, to_array, to_matrix};
use crate::call::Run;
use crate::explore::Rank;

#[derive(IntoPyObject)]
struct Split<'py> {
    parent: usize,
    center: Vector<'py>,
    direction: Vector<'py>,
    scale: Vector<'py>,
    threshold: f64,
    evidence: f64,
    p_value: Option<f64>,
}

#[derive(IntoPyObject)]
struct FittedMixture<'py> {
    center: Vec<f64>,
    projection: Array<'py>,
    log_factors: Vec<f64>,
    means: Vec<Vec<f64>>,
    whitening: Vec<Array<'py>>,
    degrees_of_freedom: f64,
}

impl<'py> FittedMixture<'py> {
    fn new(py: Python<'py>, mixture: cluster::Mixture) -> Self {
        let ComponentSet { components, degrees_of_freedom } = mixture.components;
        let log_factors = components.iter().map(|component| component.log_factor).collect();
        let (means, whitening) = (components.into_iter())
            .map(|Component { whitening, .. }| (whitening.center, to_array(py, whitening.weights)))
            .unzip();
        let (center, projection) = (mixture.center, to_array(py, mixture.projection));
        Self { center, projection, log_factors, means, whitening, degrees_of_freedom }
    }
}

/// The attributes of the Python `Mixture`.
#[derive(FromPyObject)]
struct StoredMixture<'py> {
    center: Vec<f64>,
    projection: PyReadonlyArray2<'py, f64>,
    log_factors: Vec<f64>,
    means: Vec<Vec<f64>>,
    whitening: Vec<PyReadonlyArray2<'py, f64>>,
    degrees_of_freedom: f64,
}

impl From<StoredMixture<'_>> for cluster::Mixture {
    fn from(stored: StoredMixture<'_>) -> Self {
        let components = (stored.log_factors.into_iter().zip(stored.means).zip(&stored.whitening))
            .map(|((log_factor, center), weights)| Component {
                log_factor,
                whitening: Whitening { center, weights: to_matrix(weights) },
            })
            .collect();
        Self {
            center: stored.center,
            projection: to_matrix(&stored.projection),
            components: ComponentSet { components, degrees_of_freedom: stored.degrees_of_freedom },
        }
    }
}

#[derive(IntoPyObject)]
struct ClusterTree<'py> {
    labels: Bound<'py, PyArray1<i64>>,
    centers: Vec<Vec<f64>>,
    covariances: Vec<Array<'py>>,
    splits: Vec<Split<'py>>,
    mixture: Option<FittedMixture<'py>>,
    rank: Rank,
    repeated_count: usize,
    mostly_identical: bool,
}

/// Splits a table into `cluster_count` clusters or, if that is `None`, while splits are significant.
#[pyfunction]
fn build_tree<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    cluster_count: Option<usize>,
    level: f64,
    min_cluster_size: usize,
    seed: u64,
    run: Run,
) -> PyResult<ClusterTree<'py>> {
    let table = values.as_table()?;
    let stopping_rule =
        cluster_count.map_or(StoppingRule::SignificanceLevel(level), StoppingRule::ClusterCount);
    let options = ClusterOptions { stopping_rule, min_cluster_size, seed };
    let tree = run.run_job(py, |runtime| cluster::build_tree(&table, options, runtime))?;
    let (centers, covariances) = (tree.clusters.into_iter())
        .map(|cluster| (cluster.center, to_array(py, cluster.covariance)))
        .unzip();
    let convert_split = |(parent, split): (usize, cluster::Split)| Split {
        parent,
        center: split.center.into_pyarray(py),
        direction: split.direction.into_pyarray(py),
        scale: split.scale.into_pyarray(py),
        threshold: split.threshold,
        evidence: split.evidence,
        p_value: split.p_value,
    };
    Ok(ClusterTree {
        labels: convert_labels(py, tree.labels),
        centers,
        covariances,
        splits: tree.splits.into_iter().map(convert_split).collect(),
        mixture: tree.mixture.map(|mixture| FittedMixture::new(py, mixture)),
        rank: tree.rank.into(),
        repeated_count: tree.repeated_count,
        mostly_identical: tree.mostly_identical,
    })
}

/// Returns the posterior probability of each component of `mixture`, for each row.
#[pyfunction]
fn predict_probabilities<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    mixture: StoredMixture<'py>,
    run: Run,
) -> PyResult<Array<'py>> {
    let (table, mixture) = (values.as_table()?, cluster::Mixture::from(mixture));
    Ok(to_array(py, run.run_job(py, |runtime| mixture.predict_probabilities(&table, runtime))?))
}

/// Returns the most probable component of `mixture`, for each row.
#[pyfunction]
fn predict_labels<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    mixture: StoredMixture<'py>,
    run: Run,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let (table, mixture) = (values.as_table()?, cluster::Mixture::from(mixture));
    Ok(convert_labels(py, run.run_job(py, |runtime| mixture.predict_labels(&table, runtime))?))
}

fn convert_labels(py: Python<'_>, labels: Vec<usize>) -> Bound<'_, PyArray1<i64>> {
    Vec::from_iter(labels.into_iter().map(|label| label as i64)).into_pyarray(py)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(predict_labels, module)?)?;
    module.add_function(wrap_pyfunction!(predict_probabilities, module)?)?;
    module.add_function(wrap_pyfunction!(build_tree, module)?)
}
