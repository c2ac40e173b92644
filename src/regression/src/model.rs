//! A sum of ridge terms: `output(x) = intercept + Σ loadings * ridge(direction · x)`.

use pp_numeric::faer::{Accum, MatRef};
use pp_numeric::{Matrix, Result, Runtime, Table, linalg, simd};
use pp_smooth::Spline;
use pp_smooth::spline::evaluate_cubic;
use serde::{Deserialize, Serialize};

/// One ridge term.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Term {
    /// One entry per column.
    pub direction: Vec<f64>,
    /// The function of the projection. It carries the term's amplitude.
    pub ridge: Spline,
    /// One entry per output. The vector has unit norm.
    pub loadings: Vec<f64>,
}

/// A sum of ridge terms, shared by all outputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// One entry per output.
    pub intercept: Vec<f64>,
    /// The terms. All their splines have the same number of coefficients.
    pub terms: Vec<Term>,
}

impl Model {
    /// The average of `models`, as one model with all their terms.
    pub fn average_members(models: &[&Self]) -> Self {
        let member_weight = 1.0 / models.len() as f64;
        let mut average_model =
            Self { intercept: vec![0.0; models[0].output_count()], terms: Vec::new() };
        for model in models {
            simd::add_scaled(&mut average_model.intercept, member_weight, &model.intercept);
            average_model.terms.extend_from_slice(&model.terms);
        }
        average_model.terms.iter_mut().for_each(|term| {
            simd::map_in_place(&mut term.ridge.coefficients, |c| member_weight * c)
        });
        average_model
    }

    /// The number of outputs.
    pub fn output_count(&self) -> usize {
        self.intercept.len()
    }

    /// The directions, `terms x column_count`.
    pub fn stack_directions(&self, column_count: usize) -> Matrix {
        Matrix::from_rows(column_count, self.terms.iter().map(|term| &term.direction))
    }

    /// The loadings, `terms x outputs`.
    pub fn stack_loadings(&self) -> Matrix {
        Matrix::from_rows(self.output_count(), self.terms.iter().map(|term| &term.loadings))
    }

    /// The outputs (`outputs x rows`) from the ridge functions' values (`terms x rows`).
    pub(crate) fn combine_terms(&self, values: &Matrix) -> Matrix {
        let mut outputs = Matrix::zeros(self.output_count(), values.column_count());
        outputs.iter_rows_mut().zip(&self.intercept).for_each(|(row, &value)| row.fill(value));
        if self.output_count() == 1 {
            for (term, values) in self.terms.iter().zip(values.iter_rows()) {
                simd::add_scaled(outputs.row_mut(0), term.loadings[0], values);
            }
        } else {
            let loadings = self.stack_loadings();
            let loadings = loadings.view().transpose();
            linalg::multiply_into(outputs.view_mut(), Accum::Add, loadings, values.view());
        }
        outputs
    }

    /// The ridge functions' values (`terms x rows`) at `x` (`columns x rows`).
    pub(crate) fn evaluate_terms(&self, x: MatRef<'_, f64>) -> Matrix {
        let mut values = linalg::matrix_product(self.stack_directions(x.nrows()).view(), x);
        self.terms.iter().zip(values.iter_rows_mut()).for_each(|(term, z)| term.ridge.evaluate(z));
        values
    }

    /// The outputs at `table - center`, `rows x outputs`.
    pub fn predict(&self, table: &Table<'_>, center: &[f64], runtime: &Runtime) -> Result<Matrix> {
        let output_count = self.output_count();
        let block_len = table.block_row_count().min((32_768 / self.terms.len().max(1)).max(256));
        let mut predicted = Matrix::zeros(table.row_count(), output_count);
        let cost = (block_len * (table.column_count() + 2 * self.terms.len())) as f64;
        let directions = self.stack_directions(table.column_count());
        let polynomials: Vec<_> =
            self.terms.iter().map(|term| term.ridge.compute_pieces()).collect();
        let chunks = predicted.as_mut_slice().chunks_mut(block_len * output_count);
        runtime.map_items(chunks, cost, |block_index, chunk| {
            let mut block = table.read_block(
                block_index * block_len..block_index * block_len + chunk.len() / output_count,
            );
            for (column, column_center) in block.iter_rows_mut().zip(center) {
                simd::map_in_place(column, |value| value - column_center);
            }
            let mut values = linalg::matrix_product(directions.view(), block.view());
            let mut pieces = vec![0; block.column_count()];
            for ((term, polynomials), z) in
                self.terms.iter().zip(&polynomials).zip(values.iter_rows_mut())
            {
                term.ridge.locate_pieces(z, &mut pieces);
                for (z, &piece) in z.iter_mut().zip(&pieces) {
                    *z = evaluate_cubic(&polynomials[piece as usize], *z);
                }
            }
            let outputs = self.combine_terms(&values);
            for (output, values) in outputs.iter_rows().enumerate() {
                chunk
                    .chunks_exact_mut(output_count)
                    .zip(values)
                    .for_each(|(row, &y)| row[output] = y);
            }
            Ok(())
        })?;
        Ok(predicted)
    }
}
