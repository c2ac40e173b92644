//! The coordinates in which components are fitted, and the map back to the table's units.

use pp_numeric::{Matrix, Result, Runtime, ensure, linalg, random};
use pp_preprocess::profile::{ProfiledTable, standardize_values};

use super::options::{PcaOptions, TUNING};
use super::subspace::Subspace;
use crate::geometry::{
    approximate_leading_axes, compute_principal_axes, compute_spatial_median,
    compute_spatial_signs, find_leading_sign, subtract_center,
};

/// The non-constant columns, centered and divided by `column_units` and by one common `unit`. A common
/// unit preserves angles, and prevents squares from overflowing.
pub struct CommonScaling<'a> {
    columns: &'a ProfiledTable<'a>,
    varying_columns: Vec<usize>,
    pub column_units: Vec<f64>,
    pub unit: f64,
}

impl<'a> CommonScaling<'a> {
    fn new(columns: &'a ProfiledTable<'a>, standardize: bool) -> Self {
        let (table, profiles) = (columns.table, &columns.profiles);
        let varying_columns: Vec<usize> = (0..table.column_count())
            .filter(|&column| {
                (0..table.row_count()).any(|row| table.get(row, column) != profiles[column].center)
            })
            .collect();
        let column_units: Vec<f64> =
            profiles.iter().map(|profile| if standardize { profile.scale } else { 1.0 }).collect();
        let unit = (varying_columns.iter())
            .map(|&column| profiles[column].scale / column_units[column])
            .fold(0.0, f64::max);
        Self { columns, varying_columns, column_units, unit }
    }

    fn transform_block(&self, mut block: Matrix) -> Matrix {
        for &column in &self.varying_columns {
            let center = self.columns.profiles[column].center;
            standardize_values(
                block.row_mut(column),
                center,
                self.unit * self.column_units[column],
            );
        }
        if self.varying_columns.len() == block.row_count() {
            return block;
        }
        let varying = self.varying_columns.iter().map(|&column| block.row(column));
        Matrix::from_rows(block.column_count(), varying)
    }
}

/// Coordinates about the spatial median. The principal axes of the spatial signs approximate the
/// components. If they span the sample they are the coordinate axes; otherwise the columns are.
pub struct SpanReduction<'a> {
    pub scaling: CommonScaling<'a>,
    spatial_median: Vec<f64>,
    sign_axes: Matrix,
    is_rotated: bool,
}

impl<'a> SpanReduction<'a> {
    pub fn new(
        columns: &'a ProfiledTable<'a>,
        sample: &[usize],
        options: PcaOptions,
        runtime: &Runtime,
    ) -> Result<Self> {
        let scaling = CommonScaling::new(columns, options.standardize);
        ensure!(
            !scaling.varying_columns.is_empty(),
            "X has {} sample(s), and every column is constant",
            columns.table.row_count()
        );
        let reference = scaling.transform_block(columns.table.gather_rows(sample.iter().copied()));
        let spatial_median = compute_spatial_median(&reference, runtime)?;
        let signs = compute_spatial_signs(&subtract_center(reference, &spatial_median));
        let is_rotated = !options.uses_iteration(sample.len(), signs.row_count());
        let sign_axes = if is_rotated {
            compute_principal_axes(&signs, runtime)?.1
        } else {
            let count = options.component_count + TUNING.extra_search_axis_count;
            let generator = &mut random::create_stream(options.seed, 2);
            approximate_leading_axes(
                &signs,
                count,
                TUNING.screening_step_count,
                generator,
                runtime,
            )?
            .1
        };
        ensure!(sign_axes.row_count() > 0, "every column is constant in the reference rows of X");
        Ok(Self { scaling, spatial_median, sign_axes, is_rotated })
    }

    /// The axes within which directions are searched, unless those are all coordinate axes.
    pub fn search_axes(&self) -> Option<&Matrix> {
        (!self.is_rotated).then_some(&self.sign_axes)
    }

    /// The rank of the centered table, or an upper bound on it.
    pub fn max_component_count(&self) -> usize {
        self.sign_axes.row_count().min(self.scaling.columns.table.row_count() - 1)
    }

    /// All rows of the table, as points in the reduced coordinates.
    pub fn transform_table(&self, runtime: &Runtime) -> Result<Matrix> {
        let table = self.scaling.columns.table;
        let dimension =
            if self.is_rotated { self.sign_axes.row_count() } else { self.spatial_median.len() };
        let (row_count, block_size) = (table.row_count(), table.block_row_count());
        let mut points = Matrix::zeros(dimension, row_count);
        let cost_per_block =
            (block_size * table.column_count() * self.sign_axes.row_count()) as f64 / 8.0;
        runtime.map_items(points.strips_mut(block_size), cost_per_block, |index, strip| {
            let range = index * block_size..row_count.min((index + 1) * block_size);
            let scaled = self.scaling.transform_block(table.read_block(range));
            let mut reduced = subtract_center(scaled, &self.spatial_median);
            if self.is_rotated {
                reduced = linalg::matrix_product(self.sign_axes.view(), reduced.view());
            }
            for (output, coordinates) in strip.into_iter().zip(reduced.iter_rows()) {
                output.copy_from_slice(coordinates);
            }
            Ok(())
        })?;
        Ok(points)
    }

    /// Maps the center of `subspace` to the table's units, and its axes and scales to the columns
    /// divided by `column_units`. The largest entry of each component is positive.
    pub fn to_table_units(&self, subspace: Subspace) -> Subspace {
        let CommonScaling { columns, ref varying_columns, ref column_units, unit } = self.scaling;
        let subspace =
            if self.is_rotated { subspace.lift_from_axes(&self.sign_axes) } else { subspace };
        let mut center: Vec<f64> = columns.profiles.iter().map(|profile| profile.center).collect();
        for (index, &column) in varying_columns.iter().enumerate() {
            center[column] +=
                unit * column_units[column] * (self.spatial_median[index] + subspace.center[index]);
        }
        let mut components = Matrix::zeros(subspace.scales.len(), center.len());
        for (component, direction) in
            components.iter_rows_mut().zip(subspace.components.iter_rows())
        {
            let sign = find_leading_sign(direction.iter().copied());
            for (&column, weight) in varying_columns.iter().zip(direction) {
                component[column] = sign * weight;
            }
        }
        let scales = subspace.scales.iter().map(|scale| unit * scale).collect();
        Subspace { center, components, scales }
    }
}
