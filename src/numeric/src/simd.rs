//! Vector instructions chosen at run time, behind plain slice functions.
//!
//! Kernels are ordinary loops that the compiler vectorizes once for each instruction set. Sums use
//! a fixed number of accumulators, so their results are bit-identical for every instruction set.

use pulp::{Simd, WithSimd};

/// The number of accumulators in a sum: enough to hide the latency of an addition.
pub const LANES: usize = 16;

/// Runs `kernel` compiled for the widest instruction set of this processor. Only inlined code
/// benefits, so mark the closure and its callees `#[inline(always)]`.
#[inline]
pub fn run_vectorized<R>(kernel: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(kernel)
}

/// An optimization barrier that makes the compiler vectorize within each chunk of a loop, not
/// across chunks with gather instructions.
#[inline(always)]
pub fn insert_vectorization_barrier() {
    std::hint::black_box(());
}

/// The sums over `values` of each of the `N` outputs of `terms`.
#[inline]
pub fn sum_terms<const N: usize>(values: &[f64], terms: impl Fn(f64) -> [f64; N]) -> [f64; N] {
    sum_pair_terms(
        values,
        values,
        #[inline(always)]
        |value, _| terms(value),
    )
}

/// [`sum_terms`] over two slices of equal length.
#[inline]
pub fn sum_pair_terms<const N: usize>(
    left: &[f64],
    right: &[f64],
    terms: impl Fn(f64, f64) -> [f64; N],
) -> [f64; N] {
    assert_eq!(left.len(), right.len(), "left and right must have equal lengths");
    run_vectorized(
        #[inline(always)]
        || {
            let (left, left_rest) = left.as_chunks::<LANES>();
            let (right, right_rest) = right.as_chunks::<LANES>();
            let mut partial = [[0.0; LANES]; N];
            for (a, b) in left.iter().zip(right) {
                for lane in 0..LANES {
                    for (total, term) in partial.iter_mut().zip(terms(a[lane], b[lane])) {
                        total[lane] += term;
                    }
                }
            }
            let mut totals = [0.0; N];
            if !left.is_empty() {
                totals = partial.map(|lanes| lanes.iter().sum());
            }
            for (&a, &b) in left_rest.iter().zip(right_rest) {
                for (total, term) in totals.iter_mut().zip(terms(a, b)) {
                    *total += term;
                }
            }
            totals
        },
    )
}

/// The sum of `values`.
pub fn sum(values: &[f64]) -> f64 {
    sum_terms(values, |value| [value])[0]
}

/// Whether no value is NaN or infinite. Several segments are read concurrently, because the
/// hardware prefetcher stops at each page boundary.
pub fn all_finite(values: &[f64]) -> bool {
    const SEGMENT_COUNT: usize = 4;
    let (chunks, _) = values.as_chunks::<8>();
    let length = chunks.len() / SEGMENT_COUNT;
    let segments: [_; SEGMENT_COUNT] =
        std::array::from_fn(|segment| &chunks[segment * length..][..length]);
    let zeros = run_vectorized(
        #[inline(always)]
        || {
            let mut zeros = [[0.0; 8]; SEGMENT_COUNT];
            for chunk_index in 0..length {
                for (zeros, segment) in zeros.iter_mut().zip(segments) {
                    *zeros =
                        std::array::from_fn(|lane| zeros[lane] + 0.0 * segment[chunk_index][lane]);
                }
                insert_vectorization_barrier();
            }
            zeros
        },
    );
    zeros
        .as_flattened()
        .iter()
        .chain(&values[8 * SEGMENT_COUNT * length..])
        .all(|value| value.is_finite())
}

/// The inner product.
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    sum_pair_terms(left, right, |a, b| [a * b])[0]
}

/// `target[i] = update(target[i], source[i])`.
#[inline]
pub fn update_elements<T: Copy, S: Copy>(
    target: &mut [T],
    source: &[S],
    update: impl Fn(T, S) -> T,
) {
    assert_eq!(target.len(), source.len(), "target and source must have equal lengths");
    run_vectorized(
        #[inline(always)]
        move || {
            let (chunks, rest) = target.as_chunks_mut::<LANES>();
            let (sources, source_rest) = source.as_chunks::<LANES>();
            for (chunk, source) in chunks.iter_mut().zip(sources) {
                let mut elements = *chunk;
                for lane in 0..LANES {
                    elements[lane] = update(elements[lane], source[lane]);
                }
                *chunk = elements;
                insert_vectorization_barrier();
            }
            for (element, &value) in rest.iter_mut().zip(source_rest) {
                *element = update(*element, value);
            }
        },
    );
}

/// `values[i] = transform(values[i])`.
#[inline]
pub fn map_in_place<T: Copy>(values: &mut [T], transform: impl Fn(T) -> T) {
    run_vectorized(
        #[inline(always)]
        move || {
            // Using a copy proves to the compiler that no store aliases what `transform` borrows.
            let (chunks, rest) = values.as_chunks_mut::<LANES>();
            for chunk in chunks {
                let mut elements = *chunk;
                for element in &mut elements {
                    *element = transform(*element);
                }
                *chunk = elements;
                insert_vectorization_barrier();
            }
            for value in rest {
                *value = transform(*value);
            }
        },
    );
}

/// `target += factor * source`.
pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    update_elements(target, source, move |element, value| element + factor * value);
}

/// The minimum and maximum of `values`.
pub fn min_max(values: &[f64]) -> (f64, f64) {
    struct MinMaxKernel<'a>(&'a [f64]);

    impl WithSimd for MinMaxKernel<'_> {
        type Output = (f64, f64);

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> (f64, f64) {
            let (vectors, rest) = S::as_simd_f64s(self.0);
            let mut low = simd.splat_f64s(f64::INFINITY);
            let mut high = simd.splat_f64s(f64::NEG_INFINITY);
            for &vector in vectors {
                (low, high) = (simd.min_f64s(low, vector), simd.max_f64s(high, vector));
            }
            let extremes = (simd.reduce_min_f64s(low), simd.reduce_max_f64s(high));
            rest.iter().fold(extremes, |(low, high), &value| (low.min(value), high.max(value)))
        }
    }

    pulp::Arch::new().dispatch(MinMaxKernel(values))
}

/// Adding this to a number below 2⁵¹ leaves the nearest integer in the low bits.
pub const ROUNDING_OFFSET: f64 = 6_755_399_441_055_744.0;

/// Horner's rule, with the constant term first. An indexed loop is reliably unrolled.
#[inline(always)]
fn evaluate_polynomial<const N: usize>(coefficients: &[f64; N], x: f64) -> f64 {
    let mut total = coefficients[N - 1];
    for term in 2..N + 1 {
        total = total * x + coefficients[N - term];
    }
    total
}

const fn compute_inverse_factorials() -> [f64; 12] {
    let (mut table, mut order) = ([1.0; 12], 1);
    while order < table.len() {
        table[order] = table[order - 1] / order as f64;
        order += 1;
    }
    table
}

/// eˣ to a relative 1e-13, in a form that vectorizes. The argument is clamped to ±700.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-700.0, 700.0);
    let shifted = x * std::f64::consts::LOG2_E + ROUNDING_OFFSET;
    let remainder = x - (shifted - ROUNDING_OFFSET) * std::f64::consts::LN_2;
    let series = evaluate_polynomial(&const { compute_inverse_factorials() }, remainder);
    f64::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 52))
}

/// The logarithm of a positive normal number to 1e-13, in a form that vectorizes.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // x = 2^exponent * mantissa with the mantissa in [√½, √2), where 2 atanh converges fast.
    let offset = x.to_bits().wrapping_sub(std::f64::consts::FRAC_1_SQRT_2.to_bits());
    let exponent = f64::from(((offset >> 32) as i32) >> 20);
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub(offset & (0xfff << 52)));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let odd_coefficients =
        [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0, 2.0 / 11.0, 2.0 / 13.0, 2.0 / 15.0];
    let series = evaluate_polynomial(&odd_coefficients, ratio * ratio);
    exponent * std::f64::consts::LN_2 + ratio * series
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn kernels_match_scalar_code(values in prop::collection::vec(-1e3..1e3f64, 1..200)) {
            let other: Vec<f64> = values.iter().map(|value| value.sin()).collect();
            let expected: f64 = values.iter().zip(&other).map(|(a, b)| a * b).sum();
            prop_assert!((dot(&values, &other) - expected).abs() < 1e-8);
            prop_assert!((sum(&values) - values.iter().sum::<f64>()).abs() < 1e-8);
            let mut sorted = values.clone();
            sorted.sort_by(f64::total_cmp);
            prop_assert_eq!(min_max(&values), (sorted[0], sorted[sorted.len() - 1]));
        }

        #[test]
        fn exp_and_ln_match_the_standard_library(x in -690.0..690.0f64) {
            prop_assert!((exp(x) / x.exp() - 1.0).abs() < 2e-13);
            prop_assert!((ln(x.exp()) - x).abs() < 2e-13);
        }
    }
}
