//! Stored clipping and monotone transforms of single columns (Huber's section 1).
//!
//! A [`Table`] applies them as it is read, so a table is never copied for their sake.

use pp_numeric::{Matrix, Result, Runtime, Table, ValueMap, order, random, simd};

/// The tuning values of clipping and of the transforms.
pub struct ColumnMapOptions {
    /// The rows that bounds and transforms are estimated from; enough for `tail_fraction`.
    pub sample_size: usize,
    /// The fraction of each tail that does not influence the bounds.
    pub tail_fraction: f64,
    /// In a short column, this many values of each tail do not, up to a tenth of the column.
    pub min_tail_count: usize,
    /// The bounds lie this many central ranges beyond that range, since tails often carry signal.
    /// For normal data that is about 8 standard deviations from the mean.
    pub margin: f64,
    /// `Auto` compresses a column whose central range reaches past this many robust scales.
    /// Normal and uniform columns stay below 4, and an exponential one near 6.
    pub heavy_tail_scales: f64,
    /// The compression is close to linear within this many robust scales of the median.
    pub linear_scales: f64,
}

const OPTIONS: ColumnMapOptions = ColumnMapOptions {
    sample_size: 4096,
    tail_fraction: 0.002,
    min_tail_count: 3,
    margin: 1.0,
    heavy_tail_scales: 4.5,
    linear_scales: 1.0,
};

/// Which monotone transform to fit to each column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransformChoice {
    /// None.
    Identity,
    /// [`Transform::Asinh`] for heavy-tailed columns only.
    Auto,
    /// [`Transform::Power`] by maximum likelihood.
    Power,
}

/// A monotone function `f` with `f(0) = 0` and `f'(0) = 1`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transform {
    /// `z`.
    Identity,
    /// `asinh z`.
    Asinh,
    /// Yeo and Johnson's (2000) transform with this exponent.
    Power(f64),
}

/// `x -> center + scale * f((clamp(x, low, high) - center) / scale)`, which keeps the column's
/// units near its center.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ColumnMap {
    /// The lower clip bound.
    pub low: f64,
    /// The upper clip bound.
    pub high: f64,
    /// The fixed point of the transform.
    pub center: f64,
    /// The unit of the transform's argument.
    pub scale: f64,
    /// `f`.
    pub transform: Transform,
}

/// The location, scale and central range of the present values of a column.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ColumnRange {
    pub median: f64,
    pub minimum: f64,
    pub maximum: f64,
    /// The order statistics that leave out the extreme tails, or the extremes if those are equal.
    pub central: (f64, f64),
}

impl ColumnRange {
    /// Measures `values`, which has no NaN and gets reordered. `read_column` is read only if the
    /// sample is nearly constant, as for a rare flag.
    pub fn measure(values: &mut Vec<f64>, read_column: impl Iterator<Item = f64>) -> Self {
        let mut read_column = read_column.filter(|value| !value.is_nan());
        if values.is_empty() {
            values.extend(read_column.by_ref().take(OPTIONS.sample_size));
        }
        if values.is_empty() {
            values.push(0.0);
        }
        let count = values.len();
        let tail_count = ((OPTIONS.tail_fraction * count as f64) as usize)
            .max(OPTIONS.min_tail_count.min(count / 10));
        let (mut minimum, mut maximum) = simd::min_max(values);
        let median = order::select_rank(values, count / 2);
        let low = order::select_rank(&mut values[..=count / 2], tail_count);
        let high = order::select_rank(&mut values[count / 2..], count - 1 - tail_count - count / 2);
        if low < high {
            return Self { median, minimum, maximum, central: (low, high) };
        }
        for value in read_column {
            (minimum, maximum) = (minimum.min(value), maximum.max(value));
        }
        Self { median, minimum, maximum, central: (minimum, maximum) }
    }

    /// The clip bounds.
    pub fn compute_bounds(&self) -> (f64, f64) {
        let (low, high) = self.central;
        let margin = OPTIONS.margin * (high - low);
        (low - margin, high + margin)
    }
}

impl ColumnMap {
    /// The map that changes nothing.
    pub const IDENTITY: Self = Self {
        low: f64::NEG_INFINITY,
        high: f64::INFINITY,
        center: 0.0,
        scale: 1.0,
        transform: Transform::Identity,
    };

    fn fit(values: &[f64], range: ColumnRange, clip: bool, choice: TransformChoice) -> Self {
        let (low, high) = range.compute_bounds();
        let untransformed =
            if clip { Self { low, high, ..Self::IDENTITY } } else { Self::IDENTITY };
        if choice == TransformChoice::Identity {
            return untransformed;
        }
        // Values at the median are left out, so that a zero-inflated column has a scale.
        let center = range.median;
        let mut deviations: Vec<f64> =
            values.iter().map(|value| (value - center).abs()).filter(|&size| size > 0.0).collect();
        if deviations.is_empty() {
            return untransformed;
        }
        let scale = order::MAD_TO_SD * order::median(&mut deviations);
        let extent = (range.central.1 - center).max(center - range.central.0);
        match choice {
            TransformChoice::Power => {
                let standardized: Vec<f64> =
                    values.iter().map(|value| (value.clamp(low, high) - center) / scale).collect();
                let transform = Transform::Power(fit_exponent(&standardized));
                Self { center, scale, transform, ..untransformed }
            }
            _ if extent > OPTIONS.heavy_tail_scales * scale => {
                let scale = OPTIONS.linear_scales * scale;
                Self { center, scale, transform: Transform::Asinh, ..untransformed }
            }
            _ => untransformed,
        }
    }

    /// Replaces each value by its image.
    pub fn map_values(&self, values: &mut [f64]) {
        let Self { low, high, center, scale, transform } = *self;
        let factor = scale.recip();
        let standardize =
            move |x: f64| ((x.max(low).min(high) - center) * factor).clamp(-1e100, 1e100);
        match transform {
            Transform::Identity if *self == Self::IDENTITY => {}
            Transform::Identity => simd::map_in_place(values, |x| x.max(low).min(high)),
            Transform::Asinh => simd::map_in_place(values, |x| {
                let z = standardize(x);
                center + scale * simd::ln(z.abs() + (z * z + 1.0).sqrt()).copysign(z)
            }),
            Transform::Power(exponent) => simd::map_in_place(values, |x| {
                center + scale * apply_power(standardize(x), exponent)
            }),
        }
    }

    /// The value within the bounds whose image is nearest to `image`.
    pub fn invert_value(&self, image: f64) -> f64 {
        let t = (image - self.center) / self.scale;
        let z = match self.transform {
            Transform::Identity => return image.clamp(self.low, self.high),
            Transform::Asinh => t.sinh(),
            Transform::Power(exponent) => {
                let exponent = select_exponent(t, exponent);
                ((exponent * t.abs()).max(f64::EPSILON - 1.0).ln_1p() / exponent)
                    .exp_m1()
                    .copysign(t)
            }
        };
        (self.center + self.scale * z).clamp(self.low, self.high)
    }
}

/// The exponent on the side of `z`, kept away from the removable singularity at 0.
#[inline(always)]
fn select_exponent(z: f64, exponent: f64) -> f64 {
    let exponent = if z >= 0.0 { exponent } else { 2.0 - exponent };
    exponent.abs().max(1e-3).copysign(exponent)
}

#[inline(always)]
fn apply_power(z: f64, exponent: f64) -> f64 {
    let exponent = select_exponent(z, exponent);
    ((simd::exp(exponent * simd::ln(1.0 + z.abs())) - 1.0) / exponent).copysign(z)
}

/// The exponent in [-1, 3] of greatest normal likelihood, which is concave in it.
fn fit_exponent(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    let [log_jacobian] = simd::sum_terms(values, |z| [simd::ln(1.0 + z.abs()).copysign(z)]);
    let log_likelihood = |exponent: f64| {
        let [sum, squares] = simd::sum_terms(values, |z| {
            let image = apply_power(z, exponent);
            [image, image * image]
        });
        exponent * log_jacobian - 0.5 * count * (squares - sum * sum / count).ln()
    };
    let (mut low, mut high) = (-1.0, 3.0);
    for _ in 0..8 {
        let middle = 0.5 * (low + high);
        match log_likelihood(middle + 0.002) > log_likelihood(middle - 0.002) {
            true => low = middle,
            false => high = middle,
        }
    }
    0.5 * (low + high)
}

/// A map for each column of a table.
#[derive(Clone, Debug)]
pub struct ColumnMaps(pub Vec<ColumnMap>);

impl ColumnMaps {
    /// Fits a map to the present values of each column of `table`, in which NaN is missing.
    pub fn fit(
        table: &Table<'_>,
        clip: bool,
        choice: TransformChoice,
        runtime: &Runtime,
    ) -> Result<Self> {
        let sample = sample_rows(table, OPTIONS.sample_size);
        let cost = 10.0 * sample.column_count() as f64;
        let maps = runtime.map(table.column_count(), cost, |column| {
            let (values, range) = measure_column(table, &sample, column);
            Ok(ColumnMap::fit(&values, range, clip, choice))
        })?;
        Ok(Self(maps))
    }

    /// A row for each column: `low`, `high`, `center`, `scale`, the transform's code and exponent.
    pub fn to_matrix(&self) -> Matrix {
        let encode_map = |map: &ColumnMap| {
            let (code, exponent) = match map.transform {
                Transform::Identity => (0.0, 1.0),
                Transform::Asinh => (1.0, 1.0),
                Transform::Power(exponent) => (2.0, exponent),
            };
            [map.low, map.high, map.center, map.scale, code, exponent]
        };
        Matrix::from_rows(6, self.0.iter().map(encode_map))
    }

    /// The inverse of [`ColumnMaps::to_matrix`], from its values.
    pub fn from_values(values: &[f64]) -> Self {
        let decode_map = |&[low, high, center, scale, code, exponent]: &[f64; 6]| {
            let transform = match code {
                0.0 => Transform::Identity,
                1.0 => Transform::Asinh,
                _ => Transform::Power(exponent),
            };
            ColumnMap { low, high, center, scale, transform }
        };
        Self(values.as_chunks().0.iter().map(decode_map).collect())
    }
}

impl ValueMap for ColumnMaps {
    fn map_values(&self, column: usize, values: &mut [f64]) {
        self.0[column].map_values(values);
    }
}

/// Up to `size` random rows of `table`, with one column to a row.
pub(crate) fn sample_rows(table: &Table<'_>, size: usize) -> Matrix {
    match table.row_count() {
        row_count if row_count <= size => table.read_block(0..row_count),
        row_count => table.gather_rows(
            random::sample_indices(&mut random::create_stream(0, 0), row_count, size).into_iter(),
        ),
    }
}

/// The present values of a column in `sample`, in any order, and their range.
pub(crate) fn measure_column(
    table: &Table<'_>,
    sample: &Matrix,
    column: usize,
) -> (Vec<f64>, ColumnRange) {
    let mut values = sample.row(column).to_vec();
    values.retain(|value| !value.is_nan());
    let range =
        ColumnRange::measure(&mut values, (0..table.row_count()).map(|row| table.get(row, column)));
    (values, range)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fit_map(values: &[f64], clip: bool, choice: TransformChoice) -> ColumnMap {
        let table = Table::from_columns(vec![values]);
        ColumnMaps::fit(&table, clip, choice, &Runtime::serial()).unwrap().0[0]
    }

    fn sample_normals(count: usize) -> Vec<f64> {
        random::sample_normal_matrix(&mut random::create_stream(1, 0), 1, count).into_vec()
    }

    #[test]
    fn bounds_ignore_three_extreme_values_but_not_four() {
        for (extreme_count, expected_high) in [(3, 2.0 * 96.0 - 3.0), (4, 2e6 - 3.0)] {
            let mut values: Vec<f64> = (0..100).map(f64::from).collect();
            values[100 - extreme_count..].fill(1e6);
            assert_eq!(fit_map(&values, true, TransformChoice::Identity).high, expected_high);
        }
    }

    #[test]
    fn a_flag_outside_the_sample_is_not_clipped() {
        let mut values = vec![0.0; 100_000];
        values[77] = 5.0;
        assert!(fit_map(&values, true, TransformChoice::Auto).high >= 5.0);
    }

    #[test]
    fn auto_compresses_heavy_tails_only() {
        let normals = sample_normals(3000);
        let lognormals: Vec<f64> = normals.iter().map(|z| z.exp()).collect();
        assert_eq!(fit_map(&normals, true, TransformChoice::Auto).transform, Transform::Identity);
        let map = fit_map(&lognormals, false, TransformChoice::Auto);
        let mut images = [0.1, 30.0];
        map.map_values(&mut images);
        for (image, value) in images.into_iter().zip([0.1, 30.0]) {
            let expected = map.center + map.scale * ((value - map.center) / map.scale).asinh();
            assert!((image - expected).abs() < 1e-10);
            assert!((map.invert_value(image) - value).abs() < 1e-9);
        }
    }

    #[test]
    fn the_power_transform_recovers_its_exponent() {
        let truth = ColumnMap { transform: Transform::Power(0.4), ..ColumnMap::IDENTITY };
        let values: Vec<f64> =
            sample_normals(4000).iter().map(|&z| truth.invert_value(z)).collect();
        assert!((fit_exponent(&values) - 0.4).abs() < 0.05);
        let mut images = [3.0, -3.0];
        truth.map_values(&mut images);
        assert!((images[0] - (4f64.powf(0.4) - 1.0) / 0.4).abs() < 1e-10);
        assert!((images[1] + (4f64.powf(1.6) - 1.0) / 1.6).abs() < 1e-10);
    }
}
