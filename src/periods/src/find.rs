//! The entry point of the period search, and its result in the caller's units.

use pp_numeric::fourier::FrequencyRange;
use pp_numeric::{Result, Runtime, ensure, simd};

use crate::family::BinaryPrior;
use crate::fit::ComponentFit;
use crate::harmonics::{CosSin, evaluate_series};
use crate::model::{Model, Options};
use crate::series::{Observations, Series, compute_mean_and_variance};
use crate::target::Target;
use crate::uncertainty::estimate_frequency_error;

/// The minimum number of points in the non-constant bands, without a trend.
const MIN_POINTS: usize = 5;

/// One periodic component.
pub struct Component {
    /// The period, in the unit of the times.
    pub period: f64,
    /// The standard error of `period`.
    pub period_error: f64,
    /// Other periods that the data do not exclude, most likely first.
    pub alternatives: Vec<f64>,
    /// Each band's Fourier series in `(time - epoch) / period`; the constant is zero.
    pub terms: Vec<Vec<CosSin>>,
    /// Half the distance from the minimum of the curve to its maximum, in the band where it is largest.
    pub amplitude: f64,
    /// The fractional part of `time / period` at the maximum of that band's curve.
    pub phase: f64,
    /// Whether the caller gave the period.
    pub is_known: bool,
    /// The fraction of the variance about the trend that this component explains.
    pub variance_explained: f64,
    /// The effective number of parameters.
    pub parameter_count: f64,
    /// The highest harmonic of its shape.
    pub harmonic_count: usize,
    /// The false-alarm probability after the stronger components are removed, if requested.
    pub p_value: Option<f64>,
    /// Pairs of frequency and power: the downsampled spectrum in which it was detected.
    pub spectrum: Vec<[f64; 2]>,
}

/// The result of [`find_periods`].
pub struct Periods {
    /// The components, strongest first. A constant series has none.
    pub components: Vec<Component>,
    /// Each band's coefficients of the Legendre polynomials in `2 (time - epoch) / baseline`.
    pub trend: Vec<Vec<f64>>,
    /// The midpoint of the baseline.
    pub epoch: f64,
    /// The time from the first point to the last.
    pub baseline: f64,
    /// The frequencies searched.
    pub range: FrequencyRange,
    /// Whether every band is constant.
    pub is_constant: bool,
    /// Whether backfitting converged.
    pub converged: bool,
}

/// Finds the periodic components of a series.
pub fn find_periods(data: Observations, options: Options, runtime: &Runtime) -> Result<Periods> {
    let series = Series::new(data)?;
    let [min_period, max_period] =
        [options.min_period, options.max_period].map(|period| Some(period? / series.time_unit));
    let range = series.sampling.resolve_range(min_period, max_period)?;
    let binary_prior = match options.binary {
        Some(true) => BinaryPrior::Known,
        None if data.error.is_some() && series.sampling.regular_step.is_none() => {
            BinaryPrior::Possible
        }
        _ => BinaryPrior::Unlikely,
    };
    let mut model = Model::new(&series, options, range, binary_prior);
    if !series.bands.is_empty() {
        let (count, min_count) = (series.len(), MIN_POINTS + options.trend_degree.unwrap_or(0));
        ensure!(
            count >= min_count,
            "a period needs at least {min_count} points; there are {count}"
        );
        model.fit_components(runtime)?;
    }
    Ok(Periods {
        components: export_components(&model, runtime)?,
        trend: export_trend(&model),
        epoch: series.epoch,
        baseline: series.sampling.baseline * series.time_unit,
        range: range.in_unit(series.time_unit.recip()),
        is_constant: series.bands.is_empty(),
        converged: model.converged,
    })
}

/// Converts the components of `model` to the caller's units.
fn export_components(model: &Model, runtime: &Runtime) -> Result<Vec<Component>> {
    let (series, options) = (model.series, model.options);
    let Target { winsorized, weight, .. } = model.create_detrended_target();
    let compute_variance = |value: &[f64]| compute_mean_and_variance(value, &weight).1;
    let total_variance = compute_variance(&winsorized).max(f64::MIN_POSITIVE);
    let to_period = |frequency: f64| {
        (series.time_unit / frequency)
            .clamp(options.min_period.unwrap_or(0.0), options.max_period.unwrap_or(f64::INFINITY))
    };
    let p_values = options.significance.then(|| model.test_components(runtime)).transpose()?;
    let mut components = Vec::new();
    for (index, component) in model.components.iter().enumerate() {
        let (fit, degree) = (&component.fit, model.get_trend_degree());
        let known_period = (options.known_periods.iter()).find(|&period| {
            component.is_period_known() && series.time_unit / period == fit.frequency
        });
        let frequency_error = match known_period {
            Some(_) => 0.0,
            None => estimate_frequency_error(series, fit, &model.residual, degree, runtime)?,
        };
        let period = known_period.copied().unwrap_or_else(|| to_period(fit.frequency));
        let terms = export_terms(series, fit);
        let (amplitude, phase) = (terms.iter().map(|terms| measure_amplitude_and_phase(terms)))
            .fold((0.0, 0.0), |best, band| if band.0 > best.0 { band } else { best });
        components.push(Component {
            period,
            period_error: frequency_error.hypot(component.alias_spread) / fit.frequency.powi(2)
                * series.time_unit,
            amplitude,
            phase: ((phase + series.epoch / period).rem_euclid(1.0)).fract(),
            is_known: known_period.is_some(),
            alternatives: component.alternatives.iter().copied().map(to_period).collect(),
            terms,
            variance_explained: (compute_variance(&fit.fitted) / total_variance).min(1.0),
            parameter_count: fit.parameter_count,
            harmonic_count: fit.harmonic_count(),
            p_value: p_values.as_ref().map(|p_values| p_values[index]),
            spectrum: (component.spectrum.iter())
                .map(|&[frequency, power]| [frequency / series.time_unit, power])
                .collect(),
        });
    }
    Ok(components)
}

/// Returns half the range of a Fourier series, and the phase of its maximum.
fn measure_amplitude_and_phase(terms: &[CosSin]) -> (f64, f64) {
    let evaluate_grid = |start: f64, step: f64, count: usize| {
        let phases: Vec<f64> = (0..count).map(|index| start + index as f64 * step).collect();
        evaluate_series(&phases, 1.0, terms).into_iter().zip(phases).collect::<Vec<_>>()
    };
    let coarse_step = 0.125 / terms.len() as f64;
    let coarse = evaluate_grid(0.0, coarse_step, 8 * terms.len());
    let [minimum, maximum] = [-1.0, 1.0].map(|sign: f64| {
        let select_extremum = |points: &[(f64, f64)]| {
            *points
                .iter()
                .max_by(|left, right| (sign * left.0).total_cmp(&(sign * right.0)))
                .expect("the grid is not empty")
        };
        [1.0, 1.0 / 16.0, 1.0 / 256.0].into_iter().fold(select_extremum(&coarse), |best, scale| {
            let half_width = scale * coarse_step;
            select_extremum(&evaluate_grid(best.1 - half_width, half_width / 16.0, 33))
        })
    });
    ((maximum.0 - minimum.0) / 2.0, maximum.1)
}

/// Returns the Fourier series of each input band in the caller's units, with a constant of zero.
fn export_terms(series: &Series, fit: &ComponentFit) -> Vec<Vec<CosSin>> {
    let mut terms = vec![vec![[0.0; 2]]; series.centers.len()];
    for (band, band_terms) in series.bands.iter().zip(&fit.terms) {
        let scaled = band_terms[1..].iter().map(|pair| pair.map(|value| value * band.scale));
        terms[band.input_index].extend(scaled);
    }
    terms
}

/// Returns the trend of each input band in the caller's units, including the components' constants.
fn export_trend(model: &Model) -> Vec<Vec<f64>> {
    let mut trend: Vec<Vec<f64>> = (model.series.centers.iter())
        .map(|&center| [vec![center], vec![0.0; model.get_trend_degree()]].concat())
        .collect();
    for (index, band) in model.series.bands.iter().enumerate() {
        let coefficients = &mut trend[band.input_index];
        simd::add_scaled(coefficients, band.scale, &model.trend[index]);
        for component in &model.components {
            coefficients[0] += band.scale * component.fit.terms[index][0][0];
        }
    }
    trend
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    #[test]
    fn exact_sinusoid_gives_its_period_amplitude_and_mean() {
        let time: Vec<f64> =
            (0..120).map(|row| f64::from(row) + 0.4 * f64::from(row * row).sin()).collect();
        let value: Vec<f64> =
            time.iter().map(|time| 7.0 + 2.0 * (TAU * time / 3.3).sin()).collect();
        let data = Observations { time: &time, value: &value, error: None, band: None };
        let options =
            Options { min_period: Some(1.0), component_count: Some(1), ..Options::default() };
        let result = find_periods(data, options, &Runtime::serial()).unwrap();
        let [cos, sin] = result.components[0].terms[0][1];
        assert!((result.components[0].period - 3.3).abs() < 1e-8);
        assert!((cos.hypot(sin) - 2.0).abs() < 1e-6);
        assert!((result.components[0].amplitude - 2.0).abs() < 1e-6);
        assert!((result.components[0].phase - 0.25).abs() < 1e-4);
        assert!((result.trend[0][0] - 7.0).abs() < 1e-6);
    }
}
