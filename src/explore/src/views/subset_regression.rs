//! Least squares on a few columns, chosen by backward elimination.

use pp_numeric::{Matrix, Result, linalg, simd};

/// Added to the diagonal of the Gram matrix, relative to it, so that dependent columns factorize.
const RIDGE: f64 = 1e-13;

/// The regression of a target on some rows of a matrix of centered columns.
pub(super) struct SubsetFit {
    pub columns: Vec<usize>,
    pub coefficients: Vec<f64>,
    pub residuals: Vec<f64>,
    /// The increase of the residual sum of squares if each column is dropped.
    pub drop_costs: Vec<f64>,
}

impl SubsetFit {
    /// Regresses `target` on the rows `columns` of `data`, none of which may be zero.
    pub fn new(data: &Matrix, columns: Vec<usize>, target: &[f64]) -> Result<Self> {
        let design =
            Matrix::from_rows(target.len(), columns.iter().map(|&column| data.row(column)));
        let mut gram = linalg::matrix_product(design.view(), design.view().transpose());
        (0..columns.len()).for_each(|i| gram[(i, i)] *= 1.0 + RIDGE * columns.len() as f64);
        let cholesky = linalg::Cholesky::new(&gram)?;
        let products: Vec<f64> = design.iter_rows().map(|row| simd::dot(row, target)).collect();
        let (coefficients, inverse) = (cholesky.solve(&products), cholesky.inverse());
        let mut residuals = target.to_vec();
        for (row, coefficient) in design.iter_rows().zip(&coefficients) {
            simd::add_scaled(&mut residuals, -coefficient, row);
        }
        let drop_costs =
            (0..columns.len()).map(|i| coefficients[i].powi(2) / inverse[(i, i)]).collect();
        Ok(Self { columns, coefficients, residuals, drop_costs })
    }

    pub fn compute_squared_error(&self) -> f64 {
        simd::dot(&self.residuals, &self.residuals)
    }

    /// Drops the least useful columns until at most `max_count` remain, and then while the residual
    /// sum of squares stays below `max_error`. One column always remains.
    pub fn eliminate_columns(
        mut self,
        data: &Matrix,
        target: &[f64],
        max_count: usize,
        max_error: f64,
    ) -> Result<Self> {
        loop {
            let (count, by_cost) =
                (self.columns.len(), pp_numeric::order::argsort(&self.drop_costs));
            let error = self.compute_squared_error() + self.drop_costs[by_cost[0]];
            if count == 1 || (count <= max_count && error >= max_error) {
                return Ok(self);
            }
            // Far from `max_count`, an eighth of the excess goes at once, which bounds the refits.
            let drop_count = (count.saturating_sub(max_count) / 8).max(1);
            let mut columns =
                Vec::from_iter(by_cost[drop_count..].iter().map(|&i| self.columns[i]));
            columns.sort_unstable();
            self = Self::new(data, columns, target)?;
        }
    }
}
