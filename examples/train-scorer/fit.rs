//! Trains the line scorer.
//!
//! The loss is the cross-entropy between a softmax over a log's lines and an equal share for each marked line.
//! Several small models are trained separately and averaged, which makes the result steadier on so few repositories.

use anyhow::Result;
use candle_core::{Device, Tensor};

use crate::compress::features::FEATURE_COUNT;
use crate::compress::scorer::{Scorer, WINDOWS, Window, ngram_scale};
use crate::compress::template::{BUCKETS, MENTIONS_FAILURE};
use crate::data::{FeatureTable, Log};

const MODELS: usize = 4;
const EPOCHS: usize = 5;
const DROPOUT: f32 = 0.1;
const HIDDEN_UNITS: usize = 16;
/// In each step, about this many of a log's unmarked lines are sampled to stand for all of them.
const SAMPLED_LINES: f32 = 400.0;

/// A value for each of the windows.
type PerWindow = [f32; WINDOWS.len()];

/// Trains a scorer on the logs that have marked lines.
pub fn fit(logs: &[&Log]) -> Result<Scorer> {
    let logs: Vec<&Log> = logs.iter().copied().filter(|log| !log.marked.is_empty()).collect();
    let models: Vec<Model> = std::thread::scope(|scope| {
        let logs = &logs;
        let threads: Vec<_> = (0..MODELS as u64).map(|seed| scope.spawn(move || Model::train(seed, logs))).collect();
        threads.into_iter().map(|thread| thread.join().expect("training does not panic")).collect()
    });

    // The linear models are averaged. The networks become one wide network whose output is their average.
    let words = (0..BUCKETS * WINDOWS.len())
        .map(|index| models.iter().map(|model| model.words.values[index]).sum::<f32>() / MODELS as f32);
    let hidden = models.iter().flat_map(|model| model.hidden.values.iter().copied());
    let output = models.iter().flat_map(|model| &model.output.values).map(|weight| weight / MODELS as f32);
    let matrix = |values: Vec<f32>, rows: usize| Tensor::from_vec(values, (rows, ()), &Device::Cpu);
    Ok(Scorer {
        words: matrix(words.collect(), BUCKETS)?,
        hidden: matrix(hidden.collect(), MODELS * HIDDEN_UNITS)?,
        output: matrix(output.collect(), 1)?,
    })
}

/// Weights that are optimized with AdaGrad.
struct Weights {
    values: Vec<f32>,
    squared_gradients: Vec<f32>,
    learning_rate: f32,
    weight_decay: f32,
}

impl Weights {
    fn new(values: Vec<f32>, learning_rate: f32, weight_decay: f32) -> Self {
        Self { squared_gradients: vec![0.01; values.len()], values, learning_rate, weight_decay }
    }

    fn update(&mut self, index: usize, gradient: f32) {
        let gradient = gradient + self.weight_decay * self.values[index];
        self.squared_gradients[index] += gradient * gradient;
        self.values[index] -= self.learning_rate * gradient / self.squared_gradients[index].sqrt();
    }
}

/// A sampled line, with the values from the forward pass that the backward pass needs.
struct Sample {
    line: usize,
    inputs: [f32; FEATURE_COUNT],
    activations: [f32; HIDDEN_UNITS],
    logit: f32,
}

/// One of the models that are averaged. Its weights are laid out as those of [`Scorer`] are.
struct Model {
    words: Weights,
    hidden: Weights,
    output: Weights,
    random: fastrand::Rng,
}

impl Model {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut noise = |length: usize, size: f32| (0..length).map(|_| size * (2.0 * random.f32() - 1.0)).collect();
        Self {
            words: Weights::new(vec![0.0; BUCKETS * WINDOWS.len()], 0.2, 0.0001),
            hidden: Weights::new(noise(HIDDEN_UNITS * FEATURE_COUNT, 0.2), 0.05, 0.005),
            output: Weights::new(noise(HIDDEN_UNITS, 0.5), 0.05, 0.005),
            random,
        }
    }

    fn train(seed: u64, logs: &[&Log]) -> Self {
        let mut model = Self::new(seed);
        let mut logs = logs.to_vec();
        for _ in 0..EPOCHS {
            model.random.shuffle(&mut logs);
            for log in &logs {
                model.step(log);
            }
        }
        model
    }

    /// Takes one gradient step on one log.
    fn step(&mut self, log: &Log) {
        // Half of the steps leave out the words, so that the network also works on a log whose words are all new.
        let uses_words = self.random.bool();
        let dropout_mask: [f32; FEATURE_COUNT] =
            std::array::from_fn(|_| f32::from(self.random.f32() >= DROPOUT) / (1.0 - DROPOUT));
        let mut samples = Vec::new();
        for line in 0..log.features.line_count() {
            if self.random.f32() < sampling_probability(log, line) {
                samples.push(self.run_network(&log.features, line, &dropout_mask));
            }
        }
        if uses_words {
            self.add_word_logits(&log.features, &mut samples);
        }
        // A line that is rarely sampled stands for many others, so it gets more weight in the softmax.
        for sample in &mut samples {
            sample.logit -= sampling_probability(log, sample.line).ln();
        }

        let errors = logit_gradients(log, &samples);
        self.update_network(&samples, &errors);
        if uses_words {
            self.update_words(&log.features, &samples, &errors);
        }
    }

    fn run_network(&self, features: &FeatureTable, line: usize, dropout_mask: &[f32; FEATURE_COUNT]) -> Sample {
        let inputs: [f32; FEATURE_COUNT] =
            std::array::from_fn(|column| features.columns[column][line] * dropout_mask[column]);
        let activations: [f32; HIDDEN_UNITS] =
            std::array::from_fn(|unit| dot(&self.hidden.values[unit * FEATURE_COUNT..], &inputs).max(0.0));
        Sample { line, inputs, activations, logit: dot(&self.output.values, &activations) }
    }

    fn add_word_logits(&self, features: &FeatureTable, samples: &mut [Sample]) {
        // Only the templates near a sampled line are needed, so each is computed on first use.
        let mut by_template: Vec<Option<PerWindow>> = vec![None; features.ngrams.len()];
        for sample in samples {
            let mut sum = 0.0;
            for Neighbour { template, window, weight } in neighbours(features, sample.line) {
                let logits = by_template[template].get_or_insert_with(|| self.word_logits(&features.ngrams[template]));
                sum += weight * logits[window];
            }
            sample.logit += sum;
        }
    }

    fn word_logits(&self, ngrams: &[u32]) -> PerWindow {
        std::array::from_fn(|window| {
            let weights = ngrams.iter().map(|bucket| self.words.values[*bucket as usize * WINDOWS.len() + window]);
            ngram_scale(ngrams) * weights.sum::<f32>()
        })
    }

    fn update_network(&mut self, samples: &[Sample], errors: &[f32]) {
        let mut hidden_gradients = vec![0.0; HIDDEN_UNITS * FEATURE_COUNT];
        let mut output_gradients = [0.0; HIDDEN_UNITS];
        for (sample, error) in samples.iter().zip(errors) {
            for unit in (0..HIDDEN_UNITS).filter(|unit| sample.activations[*unit] > 0.0) {
                output_gradients[unit] += error * sample.activations[unit];
                for (gradient, input) in hidden_gradients[unit * FEATURE_COUNT..].iter_mut().zip(sample.inputs) {
                    *gradient += error * self.output.values[unit] * input;
                }
            }
        }
        for (index, gradient) in hidden_gradients.into_iter().enumerate() {
            self.hidden.update(index, gradient);
        }
        for (index, gradient) in output_gradients.into_iter().enumerate() {
            self.output.update(index, gradient);
        }
    }

    fn update_words(&mut self, features: &FeatureTable, samples: &[Sample], errors: &[f32]) {
        let mut by_template: Vec<PerWindow> = vec![[0.0; WINDOWS.len()]; features.ngrams.len()];
        for (sample, error) in samples.iter().zip(errors) {
            for Neighbour { template, window, weight } in neighbours(features, sample.line) {
                by_template[template][window] += error * weight;
            }
        }
        let mut word_gradients = vec![0.0; BUCKETS * WINDOWS.len()];
        for (ngrams, gradients) in features.ngrams.iter().zip(by_template) {
            if gradients == [0.0; WINDOWS.len()] {
                continue;
            }
            for bucket in ngrams {
                for (sum, gradient) in word_gradients[*bucket as usize * WINDOWS.len()..].iter_mut().zip(gradients) {
                    *sum += gradient * ngram_scale(ngrams);
                }
            }
        }
        // The weights of words that are not in this log are left alone, so they do not decay.
        for (index, gradient) in word_gradients.into_iter().enumerate() {
            if gradient != 0.0 {
                self.words.update(index, gradient);
            }
        }
    }
}

/// Marked lines are always sampled. Of the others, those that mention a failure or are near the end are favoured,
/// because they are the hardest to tell from the marked ones.
fn sampling_probability(log: &Log, line: usize) -> f32 {
    if log.is_marked(line) {
        return 1.0;
    }
    let line_count = log.features.line_count();
    let mentions_failure = log.features.columns[MENTIONS_FAILURE][line];
    (SAMPLED_LINES / line_count as f32 + 0.3 * mentions_failure + 50.0 / (line_count - line) as f32).min(1.0)
}

/// Returns the gradient of the loss for each sample's logit: its softmax probability minus its target.
fn logit_gradients(log: &Log, samples: &[Sample]) -> Vec<f32> {
    let max = samples.iter().map(|sample| sample.logit).fold(f32::MIN, f32::max);
    let total: f32 = samples.iter().map(|sample| (sample.logit - max).exp()).sum();
    let target = |sample: &Sample| f32::from(log.is_marked(sample.line)) / log.marked.len() as f32;
    samples.iter().map(|sample| (sample.logit - max).exp() / total - target(sample)).collect()
}

/// A line whose words count towards another line's logit.
struct Neighbour {
    template: usize,
    /// The index of the window that the line is in.
    window: usize,
    weight: f32,
}

fn neighbours(features: &FeatureTable, line: usize) -> impl Iterator<Item = Neighbour> {
    (0..WINDOWS.len()).flat_map(move |window| {
        let Window { lines, weight } = Window::around(line, window, features.line_count());
        features.template_ids[lines].iter().map(move |id| Neighbour { template: *id as usize, window, weight })
    })
}

fn dot(weights: &[f32], values: &[f32]) -> f32 {
    weights.iter().zip(values).map(|(weight, value)| weight * value).sum()
}
