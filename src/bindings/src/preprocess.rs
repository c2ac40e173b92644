//! Clipping, column transforms, imputation and the encoding of categories.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pp_numeric::Matrix;
use pp_preprocess::column_map::{ColumnMaps, TransformChoice};
use pp_preprocess::imputation::{Fill, Imputer, Mixture};
use pp_preprocess::levels::{self, Targets};
use pyo3::prelude::*;

use crate::arrays::{Array, TableValues, Vector, to_array, to_matrix};
use crate::call::{Run, parse_option};

type MixtureInput<'py> =
    (PyReadonlyArray1<'py, f64>, PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>);
type MixtureOutput<'py> = (Vector<'py>, Array<'py>, Array<'py>);

/// The clip bounds and the transform of each column, one to a row.
#[pyfunction]
fn fit_column_maps<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    clip: bool,
    transform: &str,
    run: Run,
) -> PyResult<Array<'py>> {
    use TransformChoice::{Auto, Identity, Power};
    let choice =
        parse_option(transform, [("identity", Identity), ("auto", Auto), ("power", Power)])?;
    let table = values.as_table()?;
    let maps = run.run_job(py, |runtime| ColumnMaps::fit(&table, clip, choice, runtime))?;
    Ok(to_array(py, maps.to_matrix()))
}

/// A copy of the table in C order, with its column maps applied.
#[pyfunction]
fn materialize_table<'py>(py: Python<'py>, values: TableValues<'py>) -> PyResult<Array<'py>> {
    let table = values.as_table()?;
    let matrix = py.detach(|| {
        let (row_count, step) = (table.row_count(), table.block_row_count());
        let mut rows = Vec::with_capacity(row_count * table.column_count());
        for start in (0..row_count).step_by(step) {
            let block = table.read_block(start..row_count.min(start + step));
            rows.extend_from_slice(block.transposed().as_slice());
        }
        Matrix::from_vec(row_count, table.column_count(), rows)
    });
    Ok(to_array(py, matrix))
}

/// The values that `column_maps` sends to `images`.
#[pyfunction]
fn invert_column_maps<'py>(
    py: Python<'py>,
    images: PyReadonlyArray2<'py, f64>,
    column_maps: PyReadonlyArray2<'py, f64>,
) -> PyResult<Array<'py>> {
    let (maps, mut values) = (ColumnMaps::from_values(column_maps.as_slice()?), to_matrix(&images));
    py.detach(|| {
        for row in values.iter_rows_mut() {
            row.iter_mut().zip(&maps.0).for_each(|(value, map)| *value = map.invert_value(*value));
        }
    });
    Ok(to_array(py, values))
}

/// The column statistics of the imputer, and the weights, means and precision of each block.
#[pyfunction]
fn fit_imputer<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    has_missing: bool,
    use_mixture: bool,
    run: Run,
) -> PyResult<(Array<'py>, Vec<MixtureOutput<'py>>)> {
    let table = values.as_table()?;
    let imputer =
        run.run_job(py, |runtime| Imputer::fit(&table, has_missing, use_mixture, runtime))?;
    let convert_block = |Mixture { weights, means, precision }| {
        (numpy::PyArray1::from_vec(py, weights), to_array(py, means), to_array(py, precision))
    };
    Ok((to_array(py, imputer.columns), imputer.blocks.into_iter().map(convert_block).collect()))
}

/// The `incomplete` columns, one to a row, filled by conditional means or, given `seed`, by draws.
#[pyfunction]
fn fill_missing<'py>(
    py: Python<'py>,
    values: TableValues<'py>,
    incomplete: Vec<usize>,
    imputer: (PyReadonlyArray2<'py, f64>, Vec<MixtureInput<'py>>),
    seed: Option<u64>,
    run: Run,
) -> PyResult<Array<'py>> {
    let convert_block = |(weights, means, precision): &MixtureInput<'_>| Mixture {
        weights: weights.as_array().to_vec(),
        means: to_matrix(means),
        precision: to_matrix(precision),
    };
    let blocks = imputer.1.iter().map(convert_block).collect();
    let (table, imputer) = (values.as_table()?, Imputer { columns: to_matrix(&imputer.0), blocks });
    let fill = seed.map_or(Fill::Mean, Fill::Draw);
    let filled =
        run.run_job(py, |runtime| imputer.fill_columns(&table, &incomplete, fill, runtime))?;
    Ok(to_array(py, filled))
}

/// For each column of codes and its level count: the values of the levels, and of the rows.
#[pyfunction]
fn fit_target_encodings<'py>(
    py: Python<'py>,
    columns: Vec<(PyReadonlyArray1<'py, i32>, usize)>,
    responses: PyReadonlyArray2<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    groups: Option<PyReadonlyArray1<'py, i64>>,
    seed: u64,
    run: Run,
) -> PyResult<Vec<(Array<'py>, Array<'py>)>> {
    let responses = to_matrix(&responses).transposed();
    let weights = weights.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
    let groups = groups.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
    let columns = (columns.iter().map(|(codes, count)| Ok((codes.as_slice()?, *count))))
        .collect::<PyResult<Vec<_>>>()?;
    let encodings =
        run.run_job(py, |runtime| {
            let cost = 5.0 * responses.as_slice().len() as f64;
            let targets = Targets::new(responses, weights, groups, seed);
            runtime.map_items(columns, cost, |_, (codes, count)| {
                Ok(targets.encode_levels(codes, count))
            })
        })?;
    Ok((encodings.into_iter())
        .map(|encoding| {
            (to_array(py, encoding.level_values), to_array(py, encoding.training_values))
        })
        .collect())
}

/// `level_values[codes].T`, in C order.
#[pyfunction]
fn look_up_levels<'py>(
    py: Python<'py>,
    codes: PyReadonlyArray1<'py, i32>,
    level_values: PyReadonlyArray2<'py, f64>,
) -> PyResult<Array<'py>> {
    let (codes, level_values) = (codes.as_slice()?, to_matrix(&level_values));
    Ok(to_array(py, py.detach(|| levels::look_up_levels(codes, &level_values))))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_column_maps, module)?)?;
    module.add_function(wrap_pyfunction!(materialize_table, module)?)?;
    module.add_function(wrap_pyfunction!(invert_column_maps, module)?)?;
    module.add_function(wrap_pyfunction!(fit_imputer, module)?)?;
    module.add_function(wrap_pyfunction!(fill_missing, module)?)?;
    module.add_function(wrap_pyfunction!(fit_target_encodings, module)?)?;
    module.add_function(wrap_pyfunction!(look_up_levels, module)?)
}
