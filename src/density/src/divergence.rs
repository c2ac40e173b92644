//! The marginal relative entropy `E(f_a, g_a)` of Huber's (13.3), as a projection index.

use pp_index::{Context, Index, Invariance, Properties};
use pp_numeric::{Matrix, Result, simd};
use pp_smooth::density::KernelDensity;

use crate::marginal::{compute_max_bandwidth, compute_smoothed_normal};
use crate::sample::WeightedSample;

/// The relative entropy of the data from the model, or from the standard normal if that is `None`.
///
/// A view holds the projections of the data followed by those of the model. Both densities have the
/// same bandwidth and the same floor.
pub struct DivergenceIndex<'a> {
    data: &'a WeightedSample,
    model: Option<&'a WeightedSample>,
    pub bandwidth: f64,
    density_floor: f64,
}

impl<'a> DivergenceIndex<'a> {
    pub fn new(data: &'a WeightedSample, model: Option<&'a WeightedSample>) -> Self {
        let sample_size = data.effective_size();
        let bandwidth = compute_max_bandwidth(sample_size);
        let model_resolution =
            model.map_or(0.0, |model| 1.0 / (bandwidth * model.effective_size()));
        Self { data, model, bandwidth, density_floor: 0.5 / sample_size + model_resolution }
    }

    /// Returns the relative entropy, and the log ratio of the two densities on the grid.
    fn compare_densities(
        &self,
        data: &KernelDensity<'_>,
        model_density: &[f64],
    ) -> (f64, Vec<f64>) {
        let (data_density, floor) = (data.evaluate_on_grid(None), self.density_floor);
        let mut log_ratios = data_density.clone();
        simd::update_elements(
            &mut log_ratios,
            model_density,
            #[inline(always)]
            move |data, model| simd::ln((data + floor) / (model + floor)),
        );
        let sum = simd::dot(&data_density, &log_ratios) + floor * simd::sum(&log_ratios);
        (sum * data.cell_volume(), log_ratios)
    }
}

impl Index for DivergenceIndex<'_> {
    fn properties(&self) -> Properties {
        Properties { invariance: Invariance::Unknown, ..Properties::affine(1) }
    }

    fn list_bandwidths(&self, _point_count: usize, _axis_count: usize) -> Vec<f64> {
        vec![self.bandwidth]
    }

    fn evaluate(
        &self,
        view: &Matrix,
        gradient: Option<&mut Matrix>,
        context: Context<'_>,
    ) -> Result<f64> {
        let (runtime, data_count) = (context.runtime, self.data.len());
        let data_weights = self.data.weights.as_deref();
        let grid = KernelDensity::create_grid(view, context.bandwidth, 0.0, runtime)?;
        let Some(model) = self.model else {
            let model_density = compute_smoothed_normal(&grid);
            let data = KernelDensity::from_grid(grid, view, data_weights, runtime)?;
            let (value, log_ratios) = self.compare_densities(&data, &model_density);
            if let Some(gradient) = gradient {
                data.write_gradient(&[(None, &log_ratios)], gradient)?;
            }
            return Ok(value);
        };
        let [data_view, model_view] = <[&[f64]; 2]>::from(view.as_slice().split_at(data_count))
            .map(|values| Matrix::from_rows(values.len(), [values]));
        let data = KernelDensity::from_grid(grid.clone(), &data_view, data_weights, runtime)?;
        let model = KernelDensity::from_grid(grid, &model_view, model.weights.as_deref(), runtime)?;
        let (value, log_ratios) = self.compare_densities(&data, &model.evaluate_on_grid(None));
        if let Some(gradient) = gradient {
            let negative_ratios = log_ratios.iter().map(|&value| -simd::exp(value)).collect();
            let (data_gradient, model_gradient) = gradient.as_mut_slice().split_at_mut(data_count);
            for (density, grid_derivatives, target) in
                [(&data, log_ratios, data_gradient), (&model, negative_ratios, model_gradient)]
            {
                let mut partial_gradient = Matrix::zeros(1, target.len());
                density.write_gradient(&[(None, &grid_derivatives)], &mut partial_gradient)?;
                target.copy_from_slice(partial_gradient.as_slice());
            }
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use pp_numeric::Runtime;
    use pp_numeric::random::{self, RngExt};

    use super::*;

    #[test]
    fn gradient_matches_finite_differences() {
        let (runtime, generator) = (Runtime::serial(), &mut random::create_stream(0, 0));
        let mut create_sample = |count| {
            let weights = (0..count).map(|_| generator.random()).collect();
            WeightedSample::new(Matrix::zeros(1, count), Some(weights))
        };
        let (data, model) = (create_sample(40), create_sample(60));
        for (model, count) in [(None, 40), (Some(&model), 100)] {
            let index = DivergenceIndex { data: &data, model, bandwidth: 0.3, density_floor: 0.01 };
            let context = Context { bandwidth: 0.3, runtime: &runtime };
            let view = random::sample_normal_matrix(generator, 1, count);
            let mut gradient = Matrix::zeros(1, count);
            let value = index.evaluate(&view, Some(&mut gradient), context).unwrap();
            for point in [3, count - 1] {
                let mut perturbed = view.clone();
                perturbed[(0, point)] += 1e-6;
                let expected = (index.evaluate(&perturbed, None, context).unwrap() - value) / 1e-6;
                assert!((expected - gradient[(0, point)]).abs() < 1e-6);
            }
        }
    }
}
