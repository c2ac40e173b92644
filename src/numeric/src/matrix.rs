//! A dense row-major matrix whose rows are plain slices.

use std::ops::{Index, IndexMut};

use faer::{MatMut, MatRef};
use serde::{Deserialize, Serialize};

/// A dense row-major matrix. Directions, frames and bases are its rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Matrix<T = f64> {
    row_count: usize,
    column_count: usize,
    values: Vec<T>,
}

impl<T: Copy + Default> Matrix<T> {
    /// A matrix of zeros.
    pub fn zeros(row_count: usize, column_count: usize) -> Self {
        Self::from_vec(row_count, column_count, vec![T::default(); row_count * column_count])
    }

    /// Takes ownership of `values`, in row-major order.
    pub fn from_vec(row_count: usize, column_count: usize, values: Vec<T>) -> Self {
        assert_eq!(
            values.len(),
            row_count * column_count,
            "values.len() must equal {row_count} x {column_count}"
        );
        Self { row_count, column_count, values }
    }

    /// The matrix of `entry(row, column)`, evaluated in row-major order.
    pub fn from_fn(
        row_count: usize,
        column_count: usize,
        mut entry: impl FnMut(usize, usize) -> T,
    ) -> Self {
        let mut values = Vec::with_capacity(row_count * column_count);
        for row in 0..row_count {
            values.extend((0..column_count).map(|column| entry(row, column)));
        }
        Self { row_count, column_count, values }
    }

    /// Stacks rows of length `column_count`.
    pub fn from_rows<R: AsRef<[T]>>(
        column_count: usize,
        rows: impl IntoIterator<Item = R>,
    ) -> Self {
        let mut matrix = Self::zeros(0, column_count);
        for row in rows {
            matrix.push_row(row.as_ref());
        }
        matrix
    }

    /// Copies a faer view.
    pub fn from_view(view: MatRef<'_, T>) -> Self {
        Self::from_fn(view.nrows(), view.ncols(), |row, column| view[(row, column)])
    }

    /// Appends a row.
    pub fn push_row(&mut self, row: &[T]) {
        assert_eq!(row.len(), self.column_count, "row.len() must equal column_count");
        self.values.extend_from_slice(row);
        self.row_count += 1;
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The number of columns.
    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// One row.
    #[inline]
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.column_count..][..self.column_count]
    }

    /// One row, mutably.
    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.values[row * self.column_count..][..self.column_count]
    }

    /// Iterates over the rows.
    pub fn iter_rows(&self) -> std::slice::ChunksExact<'_, T> {
        self.values.chunks_exact(self.column_count.max(1))
    }

    /// Iterates mutably over the rows.
    pub fn iter_rows_mut(&mut self) -> std::slice::ChunksExactMut<'_, T> {
        self.values.chunks_exact_mut(self.column_count.max(1))
    }

    /// Splits the matrix into vertical strips of `width` columns, each with one slice for each row.
    pub fn strips_mut(&mut self, width: usize) -> Vec<Vec<&mut [T]>> {
        let mut strips: Vec<_> =
            (0..self.column_count.div_ceil(width)).map(|_| Vec::new()).collect();
        for row in self.iter_rows_mut() {
            strips.iter_mut().zip(row.chunks_mut(width)).for_each(|(strip, part)| strip.push(part));
        }
        strips
    }

    /// The matrix of a range of columns.
    pub fn column_range(&self, range: std::ops::Range<usize>) -> Self {
        Self::from_rows(range.len(), self.iter_rows().map(|row| &row[range.clone()]))
    }

    /// One column.
    pub fn column(&self, column: usize) -> Vec<T> {
        self.iter_rows().map(|row| row[column]).collect()
    }

    /// The matrix of the given columns.
    pub fn select_columns(&self, indices: &[usize]) -> Self {
        Self::from_fn(self.row_count, indices.len(), |row, column| self[(row, indices[column])])
    }

    /// All elements in row-major order.
    pub fn as_slice(&self) -> &[T] {
        &self.values
    }

    /// All elements in row-major order, mutably.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// Returns the elements in row-major order.
    pub fn into_vec(self) -> Vec<T> {
        self.values
    }

    /// A faer view of the matrix.
    pub fn view(&self) -> MatRef<'_, T> {
        MatRef::from_row_major_slice(&self.values, self.row_count, self.column_count)
    }

    /// A mutable faer view of the matrix.
    pub fn view_mut(&mut self) -> MatMut<'_, T> {
        MatMut::from_row_major_slice_mut(&mut self.values, self.row_count, self.column_count)
    }

    /// A transposed copy.
    pub fn transposed(&self) -> Self {
        let mut transposed = Self::zeros(self.column_count, self.row_count);
        transpose_into(&self.values, self.column_count, &mut transposed.values);
        transposed
    }

    /// Applies `convert` to every element.
    pub fn map<U: Copy + Default>(&self, convert: impl Fn(T) -> U) -> Matrix<U> {
        let values = self.values.iter().map(|&value| convert(value)).collect();
        Matrix::from_vec(self.row_count, self.column_count, values)
    }
}

/// Writes the transpose of row-major `source` to `target`, in tiles so that reads stay in cache.
pub(crate) fn transpose_into<T: Copy>(source: &[T], column_count: usize, target: &mut [T]) {
    const TILE_ROWS: usize = 8;
    let Some(row_count) = source.len().checked_div(column_count).filter(|&row_count| row_count > 0)
    else {
        return;
    };
    let tiles = source.chunks_exact(TILE_ROWS * column_count);
    for (index, &value) in tiles.remainder().iter().enumerate() {
        target[index % column_count * row_count
            + row_count / TILE_ROWS * TILE_ROWS
            + index / column_count] = value;
    }
    for (tile_index, tile) in tiles.enumerate() {
        let tile_rows: [&[T]; TILE_ROWS] =
            std::array::from_fn(|row| &tile[row * column_count..][..column_count]);
        for (column, target_row) in (0..column_count).zip(target.chunks_exact_mut(row_count)) {
            target_row.as_chunks_mut().0[tile_index] = tile_rows.map(|source| source[column]);
        }
    }
}

impl Matrix {
    /// The identity of the given size.
    pub fn identity(size: usize) -> Self {
        Self::from_fn(size, size, |row, column| f64::from(row == column))
    }
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    #[inline]
    fn index(&self, (row, column): (usize, usize)) -> &T {
        debug_assert!(column < self.column_count);
        &self.values[row * self.column_count + column]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    #[inline]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        debug_assert!(column < self.column_count);
        &mut self.values[row * self.column_count + column]
    }
}
