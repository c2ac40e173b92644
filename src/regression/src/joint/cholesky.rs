//! A Cholesky factor that can be inverted alone, at a third of the cost of the full inverse.

use pp_numeric::faer::dyn_stack::{MemBuffer, MemStack};
use pp_numeric::faer::linalg::cholesky::llt::factor::{
    cholesky_in_place, cholesky_in_place_scratch,
};
use pp_numeric::faer::linalg::triangular_inverse::invert_lower_triangular;
use pp_numeric::faer::{Mat, Par};
use pp_numeric::{Error, Matrix, Result, simd};

/// The lower triangle L of `L Lᵀ`.
pub(super) struct CholeskyFactor(Mat<f64>);

impl CholeskyFactor {
    /// Factorizes the leading `size` rows and columns, of which only the lower triangle is read.
    pub fn new(size: usize, matrix: Matrix) -> Result<Self> {
        let mut lower = Mat::zeros(size, size);
        // In strips, so that the transposition stays in the first-level cache.
        for start in (0..size).step_by(16) {
            for column in 0..size.min(start + 16) {
                let rows = start.max(column)..size.min(start + 16);
                let entries = lower.col_as_slice_mut(column)[rows.clone()].iter_mut();
                entries.zip(rows).for_each(|(entry, row)| *entry = matrix[(row, column)]);
            }
        }
        let mut scratch =
            MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
        cholesky_in_place(
            lower.as_mut(),
            Default::default(),
            Par::Seq,
            MemStack::new(&mut scratch),
            Default::default(),
        )
        .map_err(|_| Error::Numerical("a Cholesky factorization"))?;
        Ok(Self(lower))
    }

    /// Replaces `x` by `(L Lᵀ)⁻¹ x`.
    pub fn solve_in_place(&self, x: &mut [f64]) {
        for j in 0..x.len() {
            let (column, (head, rest)) = (&self.0.col_as_slice(j)[j..], x.split_at_mut(j + 1));
            head[j] /= column[0];
            simd::add_scaled(rest, -head[j], &column[1..]);
        }
        for j in (0..x.len()).rev() {
            let column = &self.0.col_as_slice(j)[j..];
            x[j] = (x[j] - simd::dot(&column[1..], &x[j + 1..])) / column[0];
        }
    }

    /// `L⁻¹`.
    pub fn invert_factor(&self) -> Mat<f64> {
        let mut inverse = Mat::zeros(self.0.nrows(), self.0.nrows());
        invert_lower_triangular(inverse.as_mut(), self.0.as_ref(), Par::Seq);
        inverse
    }
}
