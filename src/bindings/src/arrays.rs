//! Conversions between numpy arrays and the matrices of the Rust crates.

use numpy::ndarray::Array2;
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2,
    PyUntypedArrayMethods,
};
use pp_numeric::{Matrix, Table};
use pp_preprocess::column_map::ColumnMaps;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// A one-dimensional array returned to Python.
pub type Vector<'py> = Bound<'py, PyArray1<f64>>;
/// A two-dimensional array returned to Python.
pub type Array<'py> = Bound<'py, PyArray2<f64>>;

/// `Table.values` of the Python input layer.
pub struct TableValues<'py> {
    stored: StoredValues<'py>,
    column_maps: Option<ColumnMaps>,
}

impl<'py> FromPyObject<'_, 'py> for TableValues<'py> {
    type Error = PyErr;

    fn extract(values: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let Some(maps) = values.getattr_opt("column_maps")? else {
            return Ok(Self { stored: values.extract()?, column_maps: None });
        };
        let maps =
            ColumnMaps::from_values(maps.extract::<PyReadonlyArray2<'_, f64>>()?.as_slice()?);
        Ok(Self { stored: values.getattr("stored")?.extract()?, column_maps: Some(maps) })
    }
}

impl TableValues<'_> {
    /// Borrows the values.
    pub fn as_table(&self) -> PyResult<Table<'_>> {
        let table = self.stored.as_table()?;
        Ok(match &self.column_maps {
            Some(maps) => table.with_value_map(maps),
            None => table,
        })
    }
}

#[derive(FromPyObject)]
enum StoredValues<'py> {
    Rows(PyReadonlyArray2<'py, f64>),
    Columns(Vec<PyReadonlyArray1<'py, f64>>),
}

impl StoredValues<'_> {
    fn as_table(&self) -> PyResult<Table<'_>> {
        match self {
            Self::Rows(array) if array.is_c_contiguous() => {
                Ok(Table::from_row_major(array.as_slice()?, array.shape()[0], array.shape()[1]))
            }
            Self::Rows(_) => Err(PyValueError::new_err("expected an array in C order")),
            Self::Columns(columns) => {
                let slices = columns.iter().map(|column| column.as_slice());
                Ok(Table::from_columns(slices.collect::<Result<_, _>>()?))
            }
        }
    }
}

/// Copies a small array of any layout.
pub fn to_matrix(array: &PyReadonlyArray2<'_, f64>) -> Matrix {
    let view = array.as_array();
    Matrix::from_fn(view.nrows(), view.ncols(), |row, column| view[(row, column)])
}

/// Copies a vector of a fitted state.
pub fn copy_vector(array: &Vector<'_>) -> Vec<f64> {
    array.readonly().as_array().to_vec()
}

/// Copies a matrix of a fitted state.
pub fn copy_matrix(array: &Array<'_>) -> Matrix {
    to_matrix(&array.readonly())
}

/// Moves a matrix into a numpy array without copying.
pub fn to_array(py: Python<'_>, matrix: Matrix) -> Array<'_> {
    Array2::from_shape_vec((matrix.row_count(), matrix.column_count()), matrix.into_vec())
        .expect("the element count equals row_count * column_count")
        .into_pyarray(py)
}
