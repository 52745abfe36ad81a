//! The trained model that scores the lines of a log. `examples/train-scorer` trains it.
//!
//! A line's logit is the sum of two parts: a small neural network over its numeric features, and a linear model over
//! the words in and around it.

use std::ops::Range;
use std::sync::LazyLock;

use candle_core::{DType, Device, Error, Result, Tensor};
use rayon::prelude::*;

use super::features::{FEATURE_COUNT, Features};
use crate::logging::LogError;

const WEIGHTS: &[u8] = include_bytes!("../../../assets/line-scorer.safetensors");
/// The first and last offset of each group of lines whose words count towards a line's score: the line itself, those
/// above, those below, and all those nearby. Each window has its own weights.
pub const WINDOWS: [(isize, isize); 4] = [(0, 0), (-3, -1), (1, 3), (-12, 12)];
/// Lines and templates are scored in batches of this size, to limit the memory that a huge log needs.
const BATCH_SIZE: usize = 1024;
/// This is above 1 because the model is overconfident on kinds of log that it has not seen.
const TEMPERATURE: f32 = 1.3;
/// The model knows only English words, but a rare line is worth keeping in any language.
const RARE_LINE_BONUS: f32 = 0.01;
/// Spreads a line's score to its neighbours, so that they tend to be kept together.
const SMOOTHING_KERNEL: [f32; 7] = [0.04, 0.08, 0.16, 0.44, 0.16, 0.08, 0.04];
/// The account of a failure is often longer than the kernel. So this share of each score is spread further, and falls
/// by [`WIDE_DECAY`] with each line.
const WIDE_SHARE: f32 = 0.4;
const WIDE_DECAY: f32 = 0.88;

/// The model's weights.
pub struct Scorer {
    /// The linear model, of shape buckets × windows.
    pub words: Tensor,
    /// The network's hidden layer, of shape hidden units × features.
    pub hidden: Tensor,
    /// The network's output layer, of shape 1 × hidden units.
    pub output: Tensor,
}

/// One of the [`WINDOWS`], placed around a line.
pub struct Window {
    pub lines: Range<usize>,
    /// The weight of each line, which is lower in a wider window.
    pub weight: f32,
}

/// The n-grams of a batch of templates.
#[derive(Default)]
struct NgramBatch {
    buckets: Vec<u32>,
    /// For each n-gram, the index of its template in the batch.
    owners: Vec<u32>,
    /// The [`ngram_scale`] of each template.
    scales: Vec<f32>,
}

impl Scorer {
    /// Returns the model that is compiled into the program.
    pub fn built_in() -> Result<&'static Self> {
        static SCORER: LazyLock<Option<Scorer>> =
            LazyLock::new(|| Scorer::load(WEIGHTS).log_error("cannot load the line scorer"));
        SCORER.as_ref().ok_or_else(|| Error::msg("the line scorer's weights cannot be read"))
    }

    fn load(safetensors: &[u8]) -> Result<Self> {
        let tensors = candle_core::safetensors::load_buffer(safetensors, &Device::Cpu)?;
        let tensor = |name: &str| match tensors.get(name) {
            Some(tensor) => tensor.to_dtype(DType::F32),
            None => Err(Error::msg(format!("there is no tensor `{name}`"))),
        };
        Ok(Self { words: tensor("words")?, hidden: tensor("hidden")?, output: tensor("output")? })
    }

    /// Estimates what share of the failure's explanation each line holds. The scores add up to about 1.
    pub fn score(&self, lines: &[&str]) -> Result<Vec<f32>> {
        let mut batch = NgramBatch::default();
        let mut word_logits = Vec::new();
        let features = Features::new(lines, |ngrams| {
            batch.push(ngrams);
            if batch.scales.len() == BATCH_SIZE {
                word_logits.push(self.word_logits(std::mem::take(&mut batch)));
            }
        });
        if !batch.scales.is_empty() {
            word_logits.push(self.word_logits(batch));
        }
        let word_logits: Vec<Vec<f32>> = word_logits.into_iter().collect::<Result<_>>()?;

        let logits = (0..lines.len().div_ceil(BATCH_SIZE))
            .into_par_iter()
            .map(|batch| batch * BATCH_SIZE..lines.len().min((batch + 1) * BATCH_SIZE))
            .map(|batch| self.logits(&features, &word_logits, batch))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let rare_lines = features.rare_lines();
        // These are freed early to lower the peak memory on a huge log.
        drop(features);
        drop(word_logits);

        let mut scores = smoothed_softmax(&logits);
        for line in rare_lines {
            scores[line] += RARE_LINE_BONUS;
        }
        Ok(spread_widely(&scores))
    }

    /// Returns the logit of each of `lines`. `word_logits` holds the result of [`Self::word_logits`] for each batch.
    fn logits(&self, features: &Features, word_logits: &[Vec<f32>], lines: Range<usize>) -> Result<Vec<f32>> {
        let inputs = Tensor::from_vec(features.columns(lines.clone()), (FEATURE_COUNT, lines.len()), &Device::Cpu)?;
        let activations = self.hidden.matmul(&inputs)?.relu()?;
        let mut logits = self.output.matmul(&activations)?.flatten_all()?.to_vec1::<f32>()?;
        for (line, logit) in lines.zip(&mut logits) {
            let mut from_words = 0.0;
            for index in 0..WINDOWS.len() {
                let window = Window::around(line, index, features.template_ids.len());
                let ids = features.template_ids[window.lines].iter().map(|id| *id as usize);
                let sum: f32 =
                    ids.map(|id| word_logits[id / BATCH_SIZE][id % BATCH_SIZE * WINDOWS.len() + index]).sum();
                from_words += window.weight * sum;
            }
            *logit = (*logit + from_words) / TEMPERATURE;
        }
        Ok(logits)
    }

    /// Applies the linear model to a batch. The result is a flattened matrix of templates × windows.
    fn word_logits(&self, batch: NgramBatch) -> Result<Vec<f32>> {
        let weights = self.words.index_select(&Tensor::new(batch.buckets, &Device::Cpu)?, 0)?;
        let zeros = Tensor::zeros((batch.scales.len(), WINDOWS.len()), DType::F32, &Device::Cpu)?;
        let sums = zeros.index_add(&Tensor::new(batch.owners, &Device::Cpu)?, &weights, 0)?;
        let scales = Tensor::new(batch.scales, &Device::Cpu)?.unsqueeze(1)?;
        sums.broadcast_mul(&scales)?.flatten_all()?.to_vec1()
    }
}

impl Window {
    /// Places `WINDOWS[index]` around `line`, in a log of `line_count` lines.
    pub fn around(line: usize, index: usize, line_count: usize) -> Self {
        let (first, last) = WINDOWS[index];
        let start = line.saturating_add_signed(first).min(line_count);
        let end = line.saturating_add_signed(last + 1).min(line_count);
        Self { lines: start..end, weight: ((last - first + 1) as f32).powf(-0.75) }
    }
}

impl NgramBatch {
    fn push(&mut self, ngrams: &[u32]) {
        self.buckets.extend(ngrams);
        self.owners.resize(self.buckets.len(), self.scales.len() as u32);
        self.scales.push(ngram_scale(ngrams));
    }
}

/// Returns the factor for the sum of a template's weights, which keeps a long line from outweighing a short one.
pub fn ngram_scale(ngrams: &[u32]) -> f32 {
    (ngrams.len().max(1) as f32).sqrt().recip()
}

fn smoothed_softmax(logits: &[f32]) -> Vec<f32> {
    let max = logits.iter().copied().fold(f32::MIN, f32::max);
    let weights: Vec<f32> = logits.iter().map(|logit| (logit - max).exp()).collect();
    let total: f32 = weights.iter().sum();
    let mut scores = Vec::with_capacity(weights.len());
    for line in 0..weights.len() {
        let mut sum = 0.0;
        for (offset, factor) in SMOOTHING_KERNEL.iter().enumerate() {
            if let Some(neighbour) = (line + offset).checked_sub(SMOOTHING_KERNEL.len() / 2)
                && let Some(weight) = weights.get(neighbour)
            {
                sum += factor * weight;
            }
        }
        scores.push(sum / total);
    }
    scores
}

fn spread_widely(scores: &[f32]) -> Vec<f32> {
    // With this factor, what a line gives to itself and to both sides adds up to its share.
    let factor = WIDE_SHARE * (1.0 - WIDE_DECAY) / (1.0 + WIDE_DECAY);
    let mut spread: Vec<f32> = scores.iter().map(|score| (1.0 - WIDE_SHARE + factor) * score).collect();
    let mut from_above = 0.0;
    let mut from_below = 0.0;
    for (down, up) in (0..scores.len()).zip((0..scores.len()).rev()) {
        spread[down] += factor * from_above;
        spread[up] += factor * from_below;
        from_above = WIDE_DECAY * (from_above + scores[down]);
        from_below = WIDE_DECAY * (from_below + scores[up]);
    }
    spread
}
