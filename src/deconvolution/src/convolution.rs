//! Matrix-free products with the lag matrix, whose rows are the windows of a signal.
//!
//! The signal is split into overlapping blocks and transformed once (overlap-save). A product then
//! takes one FFT for every two blocks, one as the real part and one as the imaginary part, so its
//! cost is almost independent of the number of taps.

use std::ops::Range;
use std::sync::Arc;

use pp_numeric::fourier::plan_fft;
use pp_numeric::{Result, Runtime, simd};
use rustfft::Fft;
use rustfft::num_complex::Complex64;

use crate::layout::{Layout, count_windows};

/// The number of spectrum values that one parallel task processes.
const TASK_SIZE: usize = 1 << 13;

/// Returns the valid convolution of each channel with `filter`.
pub fn convolve(
    values: &[f64],
    layout: Layout,
    filter: &[f64],
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    layout.check_filter_shape()?;
    let taps: Vec<f64> = filter.iter().rev().copied().collect();
    Convolution::new(values, layout, &layout.valid_windows(), runtime)?
        .compute_output(&taps, runtime)
}

/// Consecutive windows within one block.
struct Segment {
    /// The start of the first window, relative to the block.
    start: usize,
    len: usize,
    /// Whether the block is the imaginary part of its pair.
    is_imaginary: bool,
}

impl Segment {
    /// Writes `values` to this segment's component of `buffer`, beginning at its start.
    fn write_values(&self, values: &[f64], buffer: &mut [Complex64]) {
        let target = &mut buffer[self.start..][..values.len()];
        if self.is_imaginary {
            simd::update_elements(target, values, |old, value| Complex64::new(old.re, value));
        } else {
            simd::update_elements(target, values, |old, value| Complex64::new(value, old.im));
        }
    }
}

/// A part of the signal that fits in one FFT.
struct Block {
    /// The signal index of the first sample.
    origin: usize,
    segments: Vec<Segment>,
}

/// Assigns `windows` to blocks that each contain at most `capacity` window starts.
fn partition_windows(windows: &[Range<usize>], capacity: usize) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for range in windows {
        let mut start = range.start;
        while start < range.end {
            if blocks.last().is_none_or(|block| start >= block.origin + capacity) {
                blocks.push(Block { origin: start, segments: Vec::new() });
            }
            let is_imaginary = blocks.len().is_multiple_of(2);
            let block = blocks.last_mut().expect("a block was pushed");
            let len = range.end.min(block.origin + capacity) - start;
            block.segments.push(Segment { start: start - block.origin, len, is_imaginary });
            start += len;
        }
    }
    blocks
}

/// Two blocks that are transformed together.
struct BlockPair {
    /// The conjugated and normalized transform.
    spectrum: Vec<Complex64>,
    segments: Vec<Segment>,
}

impl BlockPair {
    /// Transforms one or two `blocks` of `values`, and takes their segments.
    fn new(blocks: &mut [Block], values: &[f64], max_offset: usize, fft: &dyn Fft<f64>) -> Self {
        let fft_size = fft.len();
        let (mut spectrum, mut segments) = (vec![Complex64::ZERO; fft_size], Vec::new());
        for block in blocks {
            // Only the covered samples are copied: an excluded outlier would reduce the precision.
            for segment in &block.segments {
                let covered = &values[block.origin + segment.start..][..segment.len + max_offset];
                segment.write_values(covered, &mut spectrum);
            }
            segments.append(&mut block.segments);
        }
        fft.process(&mut spectrum);
        simd::map_in_place(&mut spectrum, |value| value.conj() / fft_size as f64);
        Self { spectrum, segments }
    }
}

/// The input of one parallel task.
struct Task {
    pairs: Vec<BlockPair>,
    window_count: usize,
}

/// The lag matrix of a set of windows, as a linear operator.
pub struct Convolution {
    tap_offsets: Vec<usize>,
    fft: Arc<dyn Fft<f64>>,
    tasks: Vec<Task>,
    window_count: usize,
}

impl Convolution {
    pub fn new(
        values: &[f64],
        layout: Layout,
        windows: &[Range<usize>],
        runtime: &Runtime,
    ) -> Result<Self> {
        let tap_offsets = layout.tap_offsets();
        let max_offset = tap_offsets[tap_offsets.len() - 1];
        let fft_size = (4 * max_offset)
            .max(256)
            .next_power_of_two()
            .min((values.len() + 1).next_power_of_two());
        let mut blocks = partition_windows(windows, fft_size - max_offset);
        let fft = plan_fft(fft_size);
        let task_blocks = blocks.chunks_mut(2 * TASK_SIZE.div_ceil(fft_size));
        let tasks = runtime.map_items(task_blocks, 4.0 * TASK_SIZE as f64, |_, blocks| {
            let pairs: Vec<BlockPair> = blocks
                .chunks_mut(2)
                .map(|pair| BlockPair::new(pair, values, max_offset, &*fft))
                .collect();
            let segments = pairs.iter().flat_map(|pair| &pair.segments);
            Ok(Task { window_count: segments.map(|segment| segment.len).sum(), pairs })
        })?;
        Ok(Self { tap_offsets, fft, tasks, window_count: count_windows(windows) })
    }

    /// The number of windows.
    pub fn window_count(&self) -> usize {
        self.window_count
    }

    /// The number of consecutive windows that fit in one block.
    pub fn block_capacity(&self) -> usize {
        self.fft.len() - self.tap_offsets[self.tap_offsets.len() - 1]
    }

    /// Returns a zeroed FFT buffer and its scratch space.
    fn allocate_buffers(&self) -> [Vec<Complex64>; 2] {
        [self.fft.len(), self.fft.get_inplace_scratch_len()].map(|len| vec![Complex64::ZERO; len])
    }

    /// Splits a slice with one element for each window into one subslice for each task.
    fn split_by_task<S>(&self, mut remaining: S, split_at: impl Fn(S, usize) -> (S, S)) -> Vec<S> {
        let mut chunks = Vec::new();
        for task in &self.tasks {
            let chunk;
            (chunk, remaining) = split_at(remaining, task.window_count);
            chunks.push(chunk);
        }
        chunks
    }

    /// Writes the inner product of `taps` with each window to `output`.
    ///
    /// The spectra are stored conjugated, so that one FFT plan computes both the forward and the
    /// inverse transform. This negates the imaginary block.
    pub fn write_output(&self, taps: &[f64], output: &mut [f64], runtime: &Runtime) -> Result<()> {
        let [mut response, mut scratch] = self.allocate_buffers();
        self.tap_offsets.iter().zip(taps).for_each(|(&offset, &tap)| response[offset].re = tap);
        self.fft.process_with_scratch(&mut response, &mut scratch);
        let chunks = self.split_by_task(output, <[f64]>::split_at_mut);
        runtime.map_items(chunks, 3.0 * TASK_SIZE as f64, |task_index, mut output| {
            let [mut buffer, mut scratch] = self.allocate_buffers();
            for pair in &self.tasks[task_index].pairs {
                simd::run_vectorized(
                    #[inline(always)]
                    || {
                        let factors = response.iter().zip(&pair.spectrum);
                        for (product, (left, right)) in buffer.iter_mut().zip(factors) {
                            *product = left * right;
                        }
                    },
                );
                self.fft.process_with_scratch(&mut buffer, &mut scratch);
                for segment in &pair.segments {
                    let target =
                        output.split_off_mut(..segment.len).expect("one output per window");
                    let source = &buffer[segment.start..][..segment.len];
                    if segment.is_imaginary {
                        simd::update_elements(target, source, |_, value| -value.im);
                    } else {
                        simd::update_elements(target, source, |_, value| value.re);
                    }
                }
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Returns the result of [`Convolution::write_output`] as a new vector.
    pub fn compute_output(&self, taps: &[f64], runtime: &Runtime) -> Result<Vec<f64>> {
        let mut output = vec![0.0; self.window_count];
        self.write_output(taps, &mut output, runtime).map(|()| output)
    }

    /// Returns the weighted sum of the windows.
    pub fn apply_adjoint(&self, weights: &[f64], runtime: &Runtime) -> Result<Vec<f64>> {
        let chunks = self.split_by_task(weights, <[f64]>::split_at);
        let cost = 3.0 * TASK_SIZE as f64;
        let partial_sums = runtime.map_items(chunks, cost, |task_index, mut weights| {
            let [mut buffer, mut scratch] = self.allocate_buffers();
            let mut sums = buffer.clone();
            for pair in &self.tasks[task_index].pairs {
                buffer.fill(Complex64::ZERO);
                for segment in &pair.segments {
                    let source = weights.split_off(..segment.len).expect("one weight per window");
                    segment.write_values(source, &mut buffer);
                }
                self.fft.process_with_scratch(&mut buffer, &mut scratch);
                simd::run_vectorized(
                    #[inline(always)]
                    || {
                        let factors = buffer.iter().zip(&pair.spectrum);
                        for (sum, (left, right)) in sums.iter_mut().zip(factors) {
                            *sum += left * right;
                        }
                    },
                );
            }
            Ok(sums)
        })?;
        let [mut total, mut scratch] = self.allocate_buffers();
        for partial_sum in &partial_sums {
            simd::update_elements(&mut total, partial_sum, |sum, term| sum + term);
        }
        self.fft.process_with_scratch(&mut total, &mut scratch);
        Ok(self.tap_offsets.iter().map(|&offset| total[offset].re).collect())
    }
}
