//! The trained line scorer. It adds two opinions of each line: a small network's, from the numeric features,
//! and a linear one, from the words in and around the line.

use std::ops::Range;
use std::sync::OnceLock;

use candle_core::{DType, Device, Result, Tensor};
use rayon::prelude::*;

use super::features::{Features, NUMERIC};

/// The lines whose words count, each window with weights of its own: the line, above, below, and all around.
pub const WINDOWS: [(isize, isize); 4] = [(0, 0), (-3, -1), (1, 3), (-12, 12)];
/// Bounds the memory that a huge log needs.
const BATCH: usize = 1024;
/// Above 1, as the model is too sure of itself on logs of a kind that it has not seen.
const TEMPERATURE: f32 = 1.3;
/// The model knows English words only, but the odd line out tells in any language.
const ODDITY_SHARE: f32 = 0.01;
const SMOOTHING: [f32; 7] = [0.04, 0.08, 0.16, 0.44, 0.16, 0.08, 0.04];

pub struct Scorer {
    /// Buckets × windows.
    pub words: Tensor,
    /// Hidden units × numeric features.
    pub hidden: Tensor,
    /// 1 × hidden units.
    pub output: Tensor,
}

/// The hashed words of a batch of templates, each with its template's place in the batch.
#[derive(Default)]
struct Grams {
    buckets: Vec<u32>,
    owners: Vec<u32>,
    /// For each template.
    scales: Vec<f32>,
}

/// The lines of a window around `at`, and the weight of each.
pub fn window(index: usize, at: usize, length: usize) -> (Range<usize>, f32) {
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
    pub fn shares(&self, lines: &[&str]) -> Result<Vec<f32>> {
        let (mut waiting, mut batches) = (Grams::default(), Vec::new());
        let features = Features::of(lines, |grams| {
            waiting.push(grams);
            if waiting.scales.len() == BATCH {
                batches.push(self.of_words(std::mem::take(&mut waiting)));
            }
        });
        batches.extend((!waiting.scales.is_empty()).then(|| self.of_words(waiting)));
        let by_template = batches.into_iter().collect::<Result<Vec<_>>>()?;
        let of_batch =
            |batch: usize| self.logits(&features, &by_template, batch * BATCH..lines.len().min((batch + 1) * BATCH));
        let logits =
            (0..lines.len().div_ceil(BATCH)).into_par_iter().map(of_batch).collect::<Result<Vec<_>>>()?.concat();
        let oddities = features.oddities();
        drop((features, by_template));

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
        let mut shares: Vec<f32> = (0..weights.len()).map(smoothed).collect();
        for at in oddities {
            shares[at] += ODDITY_SHARE;
        }
        Ok(shares)
    }

    /// `by_template` holds what `of_words` gave for each batch of templates.
    fn logits(&self, features: &Features, by_template: &[Vec<f32>], lines: Range<usize>) -> Result<Vec<f32>> {
        let inputs = Tensor::from_vec(features.columns(lines.clone()), (NUMERIC, lines.len()), &Device::Cpu)?;
        let of_numbers = self.output.matmul(&self.hidden.matmul(&inputs)?.relu()?)?.flatten_all()?.to_vec1::<f32>()?;
        let of_window = |index: usize, at: usize| {
            let (lines, weight) = window(index, at, features.templates.len());
            let of_template =
                |number: &u32| by_template[*number as usize / BATCH][*number as usize % BATCH * WINDOWS.len() + index];
            weight * features.templates[lines].iter().map(of_template).sum::<f32>()
        };
        let of_words = |at: usize| (0..WINDOWS.len()).map(|index| of_window(index, at)).sum::<f32>();
        Ok(lines.zip(of_numbers).map(|(at, of_numbers)| (of_numbers + of_words(at)) / TEMPERATURE).collect())
    }

    /// Templates × windows.
    fn of_words(&self, Grams { buckets, owners, scales }: Grams) -> Result<Vec<f32>> {
        let weights = self.words.index_select(&Tensor::new(buckets, &Device::Cpu)?, 0)?;
        let zeros = Tensor::zeros((scales.len(), WINDOWS.len()), DType::F32, &Device::Cpu)?;
        let sums = zeros.index_add(&Tensor::new(owners, &Device::Cpu)?, &weights, 0)?;
        sums.broadcast_mul(&Tensor::new(scales, &Device::Cpu)?.unsqueeze(1)?)?.flatten_all()?.to_vec1()
    }
}

impl Grams {
    fn push(&mut self, grams: &[u32]) {
        self.buckets.extend(grams);
        self.owners.resize(self.buckets.len(), self.scales.len() as u32);
        self.scales.push((grams.len().max(1) as f32).sqrt().recip());
    }
}
