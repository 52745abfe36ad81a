//! The trained line scorer. It adds two opinions of each line: a small network's, from the numeric features,
//! and a linear one, from the words in and around the line.

use std::sync::OnceLock;

use candle_core::{DType, Device, Result, Tensor};

use super::features::Features;

/// The lines whose words count, each window with weights of its own: the line, above, below, and all around.
pub const WINDOWS: [(isize, isize); 4] = [(0, 0), (-3, -1), (1, 3), (-12, 12)];
/// Bounds the memory that a huge log needs.
const BATCH: usize = 4096;
/// Above 1, as the model is too sure of itself on logs of a kind that it has not seen.
const TEMPERATURE: f32 = 1.3;
const SMOOTHING: [f32; 7] = [0.04, 0.08, 0.16, 0.44, 0.16, 0.08, 0.04];

pub struct Scorer {
    /// Buckets × windows.
    pub words: Tensor,
    /// Hidden units × numeric features.
    pub hidden: Tensor,
    /// 1 × hidden units.
    pub output: Tensor,
}

/// The lines of a window around `at`, and the weight of each.
pub fn window(index: usize, at: usize, length: usize) -> (std::ops::Range<usize>, f32) {
    let (from, to) = WINDOWS[index];
    (
        at.saturating_add_signed(from).min(length)..at.saturating_add_signed(to + 1).min(length),
        ((to - from + 1) as f32).powf(-0.75),
    )
}

impl Scorer {
    pub fn built_in() -> Result<&'static Self> {
        static LOADED: OnceLock<Option<Scorer>> = OnceLock::new();
        let load = || {
            let tensors = candle_core::safetensors::load_buffer(
                include_bytes!("../../../assets/line-scorer.safetensors"),
                &Device::Cpu,
            )
            .ok()?;
            let tensor = |name: &str| tensors.get(name)?.to_dtype(DType::F32).ok();
            Some(Self { words: tensor("words")?, hidden: tensor("hidden")?, output: tensor("output")? })
        };
        LOADED
            .get_or_init(load)
            .as_ref()
            .ok_or_else(|| candle_core::Error::msg("the line scorer's weights cannot be read"))
    }

    /// How much of the failure each line is expected to be. The shares add up to about 1.
    pub fn shares(&self, features: &Features) -> Result<Vec<f32>> {
        let logits: Vec<f32> = self
            .of_numbers(features)?
            .iter()
            .zip(self.of_words(features)?)
            .map(|(numbers, words)| (numbers + words) / TEMPERATURE)
            .collect();
        let highest = logits.iter().copied().fold(f32::MIN, f32::max);
        let weights: Vec<f32> = logits.iter().map(|logit| (logit - highest).exp()).collect();
        let total: f32 = weights.iter().sum();
        let smoothed = |at: usize| {
            SMOOTHING
                .iter()
                .enumerate()
                .filter_map(|(offset, part)| Some(part * weights.get((at + offset).checked_sub(3)?)?))
                .sum::<f32>()
                / total
        };
        Ok((0..weights.len()).map(smoothed).collect())
    }

    fn of_numbers(&self, features: &Features) -> Result<Vec<f32>> {
        let (length, mut logits) = (features.templates.len(), Vec::new());
        for start in (0..length).step_by(BATCH) {
            let lines = start..length.min(start + BATCH);
            let values = features.columns.iter().map(|column| &column[lines.clone()]).collect::<Vec<_>>().concat();
            let inputs = Tensor::from_vec(values, (features.columns.len(), lines.len()), &Device::Cpu)?;
            logits.extend(self.output.matmul(&self.hidden.matmul(&inputs)?.relu()?)?.flatten_all()?.to_vec1::<f32>()?);
        }
        Ok(logits)
    }

    fn of_words(&self, features: &Features) -> Result<Vec<f32>> {
        let mut by_template: Vec<f32> = Vec::new();
        for templates in features.grams.chunks(BATCH) {
            let owners: Vec<u32> =
                templates.iter().zip(0..).flat_map(|(grams, owner)| std::iter::repeat_n(owner, grams.len())).collect();
            let scales: Vec<f32> = templates.iter().map(|grams| (grams.len().max(1) as f32).sqrt().recip()).collect();
            let weights = self.words.index_select(&Tensor::new(templates.concat(), &Device::Cpu)?, 0)?;
            let sums = Tensor::zeros((templates.len(), WINDOWS.len()), DType::F32, &Device::Cpu)?.index_add(
                &Tensor::new(owners, &Device::Cpu)?,
                &weights,
                0,
            )?;
            by_template.extend(
                sums.broadcast_mul(&Tensor::new(scales, &Device::Cpu)?.unsqueeze(1)?)?
                    .flatten_all()?
                    .to_vec1::<f32>()?,
            );
        }
        let of_window = |index: usize, at: usize| {
            let (lines, weight) = window(index, at, features.templates.len());
            weight
                * features.templates[lines]
                    .iter()
                    .map(|template| by_template[*template as usize * WINDOWS.len() + index])
                    .sum::<f32>()
        };
        Ok((0..features.templates.len()).map(|at| (0..WINDOWS.len()).map(|index| of_window(index, at)).sum()).collect())
    }
}
