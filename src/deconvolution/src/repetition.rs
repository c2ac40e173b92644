//! Estimates of the repetition rate of impulses, from the spectrum of a series or of its envelope.
//!
//! Frequencies are in cycles per sample. Samples that were excluded from the fit are zero.

use pp_numeric::fourier::{FrequencyRange, plan_fft};
use pp_numeric::{Result, Runtime, simd};
use rustfft::num_complex::Complex32;

use crate::harmonics::{self, HarmonicSeries, Spectrum};

struct RepetitionOptions {
    /// The bands are the whole spectrum, its halves, and so on for this many levels.
    band_levels: usize,
    /// The minimum width of a band in bins, which is one window of the noise level estimate.
    min_band_width: usize,
    /// The limit on the relative power of one waveform harmonic, so that a tone does not outscore
    /// an impulse train, which has many.
    max_harmonic_power: f64,
    /// The limit on the grid points per bin of the waveform scan, which bounds its cost.
    max_oversampling: f64,
    /// The power is compressed above this multiple of the mean magnitude. It is 2.4 standard
    /// deviations of normal noise, in which squares detect weak impulses best.
    compression_knee: f64,
}

const OPTIONS: RepetitionOptions = RepetitionOptions {
    band_levels: 4,
    min_band_width: 64,
    max_harmonic_power: 6.0,
    max_oversampling: 64.0,
    compression_knee: 3.0,
};

/// Returns the FFT of `values`, zero-padded to at least twice their length.
fn compute_padded_fft(values: impl ExactSizeIterator<Item = f64>) -> Vec<Complex32> {
    let fft_size = (2 * values.len()).next_power_of_two();
    let mut buffer: Vec<Complex32> = values.map(|value| (value as f32).into()).collect();
    buffer.resize(fft_size, Complex32::ZERO);
    plan_fft(fft_size).process(&mut buffer);
    buffer
}

/// Adds the power of the lower half of `transform` to `power`.
fn accumulate_power(power: &mut Vec<f64>, transform: &[Complex32]) {
    power.resize(transform.len() / 2, 0.0);
    simd::update_elements(power, &transform[..transform.len() / 2], |sum, value| {
        sum + f64::from(value.norm_sqr())
    });
}

/// Returns the squares of `channel`, compressed logarithmically above a multiple of the mean
/// magnitude.
///
/// The impulses of a fault on a rotating part vary in size with the load. Uncompressed, the largest
/// of each revolution dominates, and the shaft rate and its sidebands exceed the impulse rate.
fn compute_compressed_power(channel: &[f64]) -> Vec<f64> {
    let [included_count, magnitude] =
        simd::sum_terms(channel, |value| [f64::from(value != 0.0), value.abs()]);
    let knee = (OPTIONS.compression_knee * magnitude / included_count.max(1.0)).max(1e-100);
    let mut envelope = channel.to_vec();
    simd::map_in_place(
        &mut envelope,
        #[inline(always)]
        |value| {
            if value == 0.0 {
                0.0
            } else {
                simd::ln(1.0 + (value / knee).powi(2)).max(f64::MIN_POSITIVE)
            }
        },
    );
    envelope
}

/// Returns the strongest harmonic series in the instantaneous power of `channels`.
pub fn find_output_harmonics(
    channels: &[Vec<f64>],
    range: FrequencyRange,
) -> Option<HarmonicSeries> {
    let (mut power, mut total_second, mut total_fourth) = (Vec::new(), 0.0, f64::MIN_POSITIVE);
    for channel in channels {
        let envelope = compute_compressed_power(channel);
        let [included_count, sum, second, fourth] = simd::sum_terms(&envelope, |value| {
            [f64::from(value != 0.0), value, value * value, value.powi(4)]
        });
        total_second += second;
        total_fourth += fourth;
        let centered = (envelope.iter())
            .map(|&value| if value == 0.0 { 0.0 } else { value - sum / included_count });
        accumulate_power(&mut power, &compute_padded_fft(centered));
    }
    let fft_size = 2 * power.len();
    // A few large values align by chance far more often than the spectrum's tail implies: each one
    // after the first is in phase, at the harmonics' resolution, once in `2 * harmonic_count`.
    let effective_event_count = total_second * total_second / total_fourth;
    let max_log_odds =
        (effective_event_count - 1.0) * (2.0 * harmonics::OPTIONS.harmonic_count as f64).ln();
    Spectrum::new(power, fft_size, channels[0].len()).find_harmonic_series(range, 1, max_log_odds)
}

/// A frequency band, and the harmonic series in the spectrum of its envelope.
#[derive(Clone, Copy)]
pub struct BandEnvelope {
    pub band: FrequencyRange,
    pub harmonics: HarmonicSeries,
}

/// Returns the band of the whitened `channels` whose envelope has the most significant harmonics.
/// Band-pass filtering removes the noise of the other bands without fitting any taps to the data.
pub fn find_periodic_band(
    channels: &[Vec<f64>],
    range: FrequencyRange,
    runtime: &Runtime,
) -> Result<Option<BandEnvelope>> {
    let length = channels[0].len();
    let transforms = runtime.map(channels.len(), 20.0 * length as f64, |channel| {
        Ok(compute_padded_fft(channels[channel].iter().copied()))
    })?;
    let fft_size = transforms[0].len();
    let bands: Vec<(usize, usize)> = (0..OPTIONS.band_levels)
        .map(|level| fft_size >> (level + 1))
        .filter(|&width| width >= OPTIONS.min_band_width)
        .flat_map(|width| {
            (0..=fft_size / 2 - width).step_by(width / 2).map(move |start| (start, width))
        })
        .collect();
    let cost = 5.0 * (fft_size * channels.len()) as f64;
    let envelopes = runtime.map(bands.len(), cost, |band_index| {
        let (start, width) = bands[band_index];
        let band = FrequencyRange {
            low: start as f64 / fft_size as f64,
            high: (start + width) as f64 / fft_size as f64,
        };
        Ok(compute_envelope_spectrum(&transforms, start, width, length)
            .find_harmonic_series(range, bands.len(), f64::INFINITY)
            .map(|harmonics| BandEnvelope { band, harmonics }))
    })?;
    Ok((envelopes.into_iter().flatten())
        .max_by(|left, right| left.harmonics.log_odds.total_cmp(&right.harmonics.log_odds)))
}

/// Returns the spectrum of the squared envelope of the `width` bins from `start`, summed over the
/// `transforms` of channels with `length` samples.
fn compute_envelope_spectrum(
    transforms: &[Vec<Complex32>],
    start: usize,
    width: usize,
    length: usize,
) -> Spectrum {
    let fft_size = transforms[0].len();
    let (fft, envelope_length) = (plan_fft(2 * width), 2 * width * length / fft_size);
    let mut power = Vec::new();
    for transform in transforms {
        let mut buffer: Vec<Complex32> = transform[start..][..width]
            .iter()
            .map(|value| value.conj() / fft_size as f32)
            .collect();
        buffer.resize(2 * width, Complex32::ZERO);
        fft.process(&mut buffer);
        let (envelope, padding) = buffer.split_at_mut(envelope_length);
        let energy: f64 = envelope.iter().map(|value| f64::from(value.norm_sqr())).sum();
        let mean = energy / envelope_length as f64;
        simd::map_in_place(envelope, |value| (value.norm_sqr() - mean as f32).into());
        padding.fill(Complex32::ZERO);
        fft.process(&mut buffer);
        accumulate_power(&mut power, &buffer);
    }
    // The spectrum of the envelope decays to zero at the bandwidth.
    power.truncate(width * 3 / 4);
    Spectrum::new(power, fft_size, length)
}

/// Returns the frequency whose harmonics have the most power in the whitened `channels` themselves:
/// the peak of the MOMEDA spectrum. It detects exactly periodic impulses at noise levels where the
/// envelope does not.
pub fn find_waveform_rate(
    channels: &[Vec<f64>],
    range: FrequencyRange,
    runtime: &Runtime,
) -> Result<f64> {
    let mut power = Vec::new();
    for channel in channels {
        accumulate_power(&mut power, &compute_padded_fft(channel.iter().copied()));
    }
    let fft_size = 2 * power.len();
    let spectrum = Spectrum::new(power, fft_size, channels[0].len());
    let oversampling = (0.5 / range.high).clamp(1.0, OPTIONS.max_oversampling).floor();
    let compute_score = |position: f64| {
        let bins = spectrum.iter_harmonic_bins(position).take(2 * oversampling as usize);
        let (sum, count) = bins.fold((0.0, 0.0f64), |(sum, count), bin| {
            (sum + spectrum.relative_power[bin].min(OPTIONS.max_harmonic_power) - 1.0, count + 1.0)
        });
        sum / count.max(1.0).sqrt()
    };
    let compare_scores = |left: &(f64, f64), right: &(f64, f64)| left.0.total_cmp(&right.0);
    let low = range.low * spectrum.fft_size;
    let step_count = ((range.high - range.low) * spectrum.fft_size * oversampling) as usize + 1;
    let chunk_maxima = runtime.map_ranges(step_count, 4096, oversampling, |steps| {
        let positions = steps.map(|step| low + step as f64 / oversampling);
        Ok(positions.map(|position| (compute_score(position), position)).max_by(compare_scores))
    })?;
    let best = chunk_maxima.into_iter().flatten().max_by(compare_scores);
    Ok(best.map_or(low, |(_, position)| position) / spectrum.fft_size)
}

#[cfg(test)]
mod tests {
    use pp_numeric::random;

    use super::*;

    const RANGE: FrequencyRange = FrequencyRange { low: 1.0 / 300.0, high: 1.0 / 20.0 };

    /// Returns unit normal noise plus an impulse of `amplitude` every 97 samples.
    fn simulate_impulse_train(amplitude: f64) -> [Vec<f64>; 1] {
        let noise = random::sample_normal_matrix(&mut random::create_stream(0, 0), 1, 20_000);
        let mut channel = noise.as_slice().to_vec();
        channel.iter_mut().step_by(97).for_each(|value| *value += amplitude);
        [channel]
    }

    #[test]
    fn impulse_train_is_significant_at_its_rate() {
        let harmonics = find_output_harmonics(&simulate_impulse_train(6.0), RANGE).unwrap();
        assert!(harmonics.is_significant() && harmonics.is_impulsive);
        assert!((harmonics.frequency * 97.0 - 1.0).abs() < 1e-3);
    }

    #[test]
    fn noise_is_not_significant() {
        let harmonics = find_output_harmonics(&simulate_impulse_train(0.0), RANGE);
        assert!(harmonics.is_none_or(|harmonics| !harmonics.is_significant()));
    }
}
