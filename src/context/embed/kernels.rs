//! Fused, in-place operations for the encoder. Each is compiled for several instruction sets, and the best is chosen at run time.

use candle_core::{CpuStorage, InplaceOp1, Layout, Result};

const LANES: usize = 16;

pub enum Rows<'a> {
    AddBias(&'a [f32]),
    BiasGelu(&'a [f32]),
    /// Of each row times this scale.
    Softmax(f32),
    Normalise {
        gain: &'a [f32],
        offset: &'a [f32],
        epsilon: f32,
    },
}

impl InplaceOp1 for Rows<'_> {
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

// Plain loops, as closures would not be inlined into the vectorised copy.
impl Rows<'_> {
    #[inline(always)]
    fn apply(&self, row: &mut [f32]) {
        match *self {
            Self::AddBias(bias) => {
                for (value, bias) in row.iter_mut().zip(bias) {
                    *value += bias;
                }
            }
            Self::BiasGelu(bias) => {
                for (value, bias) in row.iter_mut().zip(bias) {
                    *value = gelu(*value + bias);
                }
            }
            Self::Softmax(scale) => {
                let highest = fold(row, f32::MIN, |a, b| if a > b { a } else { b }, |value| value);
                for value in row.iter_mut() {
                    *value = exp((*value - highest) * scale);
                }
                let share = fold(row, 0.0, |a, b| a + b, |value| value).recip();
                for value in row {
                    *value *= share;
                }
            }
            Self::Normalise { gain, offset, epsilon } => {
                let mean = fold(row, 0.0, |a, b| a + b, |value| value) / row.len() as f32;
                let variance = fold(row, 0.0, |a, b| a + b, |value| (value - mean) * (value - mean)) / row.len() as f32;
                let scale = (variance + epsilon).sqrt().recip();
                for ((value, gain), offset) in row.iter_mut().zip(gain).zip(offset) {
                    *value = (*value - mean) * scale * gain + offset;
                }
            }
        }
    }
}

/// In lanes, since the compiler may not reorder a sum of floats by itself.
#[inline(always)]
fn fold(row: &[f32], start: f32, join: impl Fn(f32, f32) -> f32, term: impl Fn(f32) -> f32) -> f32 {
    let ((chunks, rest), mut lanes) = (row.as_chunks::<LANES>(), [start; LANES]);
    for chunk in chunks {
        for (lane, value) in lanes.iter_mut().zip(chunk) {
            *lane = join(*lane, term(*value));
        }
    }
    rest.iter().map(|value| term(*value)).chain(lanes).fold(start, join)
}

/// For `x <= 0`: a power of two from the exponent's bits, times a Taylor series of the remainder.
#[inline(always)]
fn exp(x: f32) -> f32 {
    const ROUNDER: f32 = 12_582_912.0;
    let x = if x < -80.0 { -80.0 } else { x };
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * std::f32::consts::LN_2;
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0)))));
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// With the error function by formula 7.1.26 of Abramowitz and Stegun.
#[inline(always)]
fn gelu(x: f32) -> f32 {
    let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let t = 1.0 / (1.0 + 0.327_591_1 * z);
    let tail = t
        * (0.254_829_6 + t * (-0.284_496_72 + t * (1.421_413_8 + t * (-1.453_152_1 + t * 1.061_405_4))))
        * exp(-z * z);
    0.5 * (x + x.abs() * (1.0 - tail))
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Tensor};

    use super::*;

    #[test]
    fn they_agree_with_candles_own_operations() {
        let input = || {
            Tensor::arange(-111_f32, 111.0, &Device::Cpu).unwrap().affine(0.07, 0.0).unwrap().reshape((6, 37)).unwrap()
        };
        let softmax = candle_nn::ops::softmax_last_dim(&(input() * 3.0).unwrap()).unwrap();
        for (operation, expected) in
            [(Rows::BiasGelu(&[0.0; 37]), input().gelu_erf().unwrap()), (Rows::Softmax(3.0), softmax)]
        {
            let ours = input();
            ours.inplace_op1(&operation).unwrap();
            assert!((ours - expected).unwrap().abs().unwrap().max_all().unwrap().to_scalar::<f32>().unwrap() < 1e-5);
        }
    }
}
