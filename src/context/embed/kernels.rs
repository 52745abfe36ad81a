//! Fused, in-place tensor operations for the encoder.
//!
//! Each is compiled for several instruction sets, and the best that the processor has is chosen at run time.

use candle_core::{CpuStorage, InplaceOp1, Layout, Result};

/// The number of `f32` values in the widest SIMD register.
const LANES: usize = 16;

/// An operation that is applied to each row of a tensor.
pub enum RowOp<'a> {
    AddBias(&'a [f32]),
    AddBiasThenGelu(&'a [f32]),
    /// Takes the softmax of the row multiplied by `scale`.
    Softmax {
        scale: f32,
    },
    LayerNorm {
        gain: &'a [f32],
        offset: &'a [f32],
        epsilon: f32,
    },
}

impl InplaceOp1 for RowOp<'_> {
    fn name(&self) -> &'static str {
        "rows"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        let (CpuStorage::F32(values), Some((start, end)), Some(width)) =
            (storage, layout.contiguous_offsets(), layout.dims().last())
        else {
            candle_core::bail!("a row operation needs contiguous f32")
        };
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for row in values[start..end].chunks_exact_mut(*width) {
                    self.apply(row);
                }
            },
        );
        Ok(())
    }
}

// Everything below must be inlined into the closure that `dispatch` compiles for each instruction set.
// That is why it uses plain loops: iterator adapters such as `for_each` would not be inlined.
impl RowOp<'_> {
    #[inline(always)]
    fn apply(&self, row: &mut [f32]) {
        match *self {
            Self::AddBias(bias) => {
                for (value, bias) in row.iter_mut().zip(bias) {
                    *value += bias;
                }
            }
            Self::AddBiasThenGelu(bias) => {
                for (value, bias) in row.iter_mut().zip(bias) {
                    *value = gelu(*value + bias);
                }
            }
            Self::Softmax { scale } => {
                let max = reduce(row, f32::MIN, |a, b| if a > b { a } else { b }, |value| value);
                for value in row.iter_mut() {
                    *value = exp((*value - max) * scale);
                }
                let inverse_sum = sum(row, |value| value).recip();
                for value in row {
                    *value *= inverse_sum;
                }
            }
            Self::LayerNorm { gain, offset, epsilon } => {
                let mean = sum(row, |value| value) / row.len() as f32;
                let variance = sum(row, |value| (value - mean) * (value - mean)) / row.len() as f32;
                let scale = (variance + epsilon).sqrt().recip();
                for ((value, gain), offset) in row.iter_mut().zip(gain).zip(offset) {
                    *value = (*value - mean) * scale * gain + offset;
                }
            }
        }
    }
}

/// Adds up `term` of each value.
#[inline(always)]
fn sum(row: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    reduce(row, 0.0, |a, b| a + b, term)
}

/// Combines `term` of each value. It keeps a separate result for each SIMD lane, because the compiler is not allowed to
/// reorder floating-point operations in order to vectorize them.
#[inline(always)]
fn reduce(row: &[f32], identity: f32, combine: impl Fn(f32, f32) -> f32, term: impl Fn(f32) -> f32) -> f32 {
    let (chunks, rest) = row.as_chunks::<LANES>();
    let mut lanes = [identity; LANES];
    for chunk in chunks {
        for (lane, value) in lanes.iter_mut().zip(chunk) {
            *lane = combine(*lane, term(*value));
        }
    }
    rest.iter().map(|value| term(*value)).chain(lanes).fold(identity, combine)
}

/// Approximates `e^x` for `x <= 0`, as a whole power of two times a Taylor series of the remainder.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding this, 1.5 × 2^23, rounds a number to an integer and leaves that integer in the lowest bits.
    const ROUNDING_BIAS: f32 = 12_582_912.0;
    let x = if x < -80.0 { -80.0 } else { x };
    let rounded = x * std::f32::consts::LOG2_E + ROUNDING_BIAS;
    let rest = x - (rounded - ROUNDING_BIAS) * std::f32::consts::LN_2;
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0)))));
    let power_of_two = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    series * power_of_two
}

/// Computes GELU, approximating the error function by formula 7.1.26 of Abramowitz and Stegun.
#[inline(always)]
fn gelu(x: f32) -> f32 {
    let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let t = 1.0 / (1.0 + 0.327_591_1 * z);
    let erfc = t
        * (0.254_829_6 + t * (-0.284_496_72 + t * (1.421_413_8 + t * (-1.453_152_1 + t * 1.061_405_4))))
        * exp(-z * z);
    0.5 * (x + x.abs() * (1.0 - erfc))
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Tensor};

    use super::*;

    #[test]
    fn gelu_and_softmax_agree_with_candles_own_operations() {
        let input = || {
            Tensor::arange(-111_f32, 111.0, &Device::Cpu).unwrap().affine(0.07, 0.0).unwrap().reshape((6, 37)).unwrap()
        };
        let softmax = candle_nn::ops::softmax_last_dim(&(input() * 3.0).unwrap()).unwrap();
        for (operation, expected) in [
            (RowOp::AddBiasThenGelu(&[0.0; 37]), input().gelu_erf().unwrap()),
            (RowOp::Softmax { scale: 3.0 }, softmax),
        ] {
            let ours = input();
            ours.inplace_op1(&operation).unwrap();
            assert!((ours - expected).unwrap().abs().unwrap().max_all().unwrap().to_scalar::<f32>().unwrap() < 1e-5);
        }
    }
}
