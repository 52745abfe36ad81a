//! Fits the scorer: a softmax over each log's lines, whose target is an equal share for every marked line.
//! Several small models are trained apart and averaged, which steadies them on so few repositories.

use anyhow::Result;
use candle_core::{Device, Tensor};

use crate::compress::features::{BUCKETS, NUMERIC};
use crate::compress::scorer::{Scorer, WINDOWS, window};
use crate::data::Log;

const MODELS: usize = 4;
const EPOCHS: usize = 5;
const DROPOUT: f32 = 0.1;
const HIDDEN: usize = 16;
/// About this many unmarked lines of a log stand for all of them in a step.
const SAMPLED: f32 = 400.0;

/// Weights with their sums of squared gradients, for AdaGrad.
struct Weights {
    values: Vec<f32>,
    squares: Vec<f32>,
    rate: f32,
    decay: f32,
}

struct Model {
    words: Weights,
    hidden: Weights,
    output: Weights,
    random: fastrand::Rng,
}

impl Weights {
    fn new(values: Vec<f32>, rate: f32, decay: f32) -> Self {
        Self { squares: vec![0.01; values.len()], values, rate, decay }
    }

    fn step(&mut self, at: usize, gradient: f32) {
        let gradient = gradient + self.decay * self.values[at];
        self.squares[at] += gradient * gradient;
        self.values[at] -= self.rate * gradient / self.squares[at].sqrt();
    }
}

pub fn fit(logs: &[&Log]) -> Result<Scorer> {
    let logs: Vec<&Log> = logs.iter().copied().filter(|log| !log.marked.is_empty()).collect();
    let train = |seed: usize| {
        let (mut model, mut logs) = (Model::new(seed as u64), logs.clone());
        for _ in 0..EPOCHS {
            model.random.shuffle(&mut logs);
            for log in logs.iter() {
                model.learn(log);
            }
        }
        model
    };
    let models: Vec<Model> = std::thread::scope(|scope| {
        (0..MODELS)
            .map(|seed| scope.spawn(move || train(seed)))
            .collect::<Vec<_>>()
            .into_iter()
            .flat_map(|thread| thread.join())
            .collect()
    });
    let words = (0..BUCKETS * WINDOWS.len())
        .map(|at| models.iter().map(|model| model.words.values[at]).sum::<f32>() / MODELS as f32);
    let hidden = models.iter().flat_map(|model| model.hidden.values.iter().copied());
    let output = models.iter().flat_map(|model| &model.output.values).map(|weight| weight / MODELS as f32);
    let tensor = |values: Vec<f32>, rows: usize| Tensor::from_vec(values, (rows, ()), &Device::Cpu);
    Ok(Scorer {
        words: tensor(words.collect(), BUCKETS)?,
        hidden: tensor(hidden.collect(), MODELS * HIDDEN)?,
        output: tensor(output.collect(), 1)?,
    })
}

impl Model {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut noise = |length: usize, size: f32| (0..length).map(|_| size * (2.0 * random.f32() - 1.0)).collect();
        Self {
            words: Weights::new(vec![0.0; BUCKETS * WINDOWS.len()], 0.2, 0.0001),
            hidden: Weights::new(noise(HIDDEN * NUMERIC, 0.2), 0.05, 0.005),
            output: Weights::new(noise(HIDDEN, 0.5), 0.05, 0.005),
            random,
        }
    }

    fn learn(&mut self, log: &Log) {
        let (features, length) = (&log.features, log.features.templates.len());
        // Half of the steps go without words, so that the network stands on its own where a log's words are new.
        let uses_words = self.random.bool();
        let kept: [f32; NUMERIC] = std::array::from_fn(|_| f32::from(self.random.f32() >= DROPOUT) / (1.0 - DROPOUT));
        let chance = |at: usize| {
            if log.marked.binary_search(&at).is_ok() {
                1.0
            } else {
                (SAMPLED / length as f32 + 0.3 * features.columns[0][at] + 50.0 / (length - at) as f32).min(1.0)
            }
        };
        let lines: Vec<usize> = (0..length).filter(|at| self.random.f32() < chance(*at)).collect();

        let scale = |template: usize| (features.grams[template].len().max(1) as f32).sqrt().recip();
        let mut by_template: Vec<Option<[f32; WINDOWS.len()]>> = vec![None; features.grams.len()];
        let mut of_template = |template: usize| {
            let sum = |index: usize| {
                scale(template)
                    * features.grams[template]
                        .iter()
                        .map(|gram| self.words.values[*gram as usize * WINDOWS.len() + index])
                        .sum::<f32>()
            };
            *by_template[template].get_or_insert_with(|| std::array::from_fn(sum))
        };
        let neighbours = |at: usize| {
            let windows =
                (0..WINDOWS.len()).filter(move |_| uses_words).map(move |index| (index, window(index, at, length)));
            windows.flat_map(|(index, (lines, weight))| {
                features.templates[lines].iter().map(move |template| (*template as usize, index, weight))
            })
        };
        let inputs: Vec<[f32; NUMERIC]> =
            lines.iter().map(|at| std::array::from_fn(|column| features.columns[column][*at] * kept[column])).collect();
        let activate = |input: &[f32; NUMERIC]| {
            std::array::from_fn(|unit| dot(&self.hidden.values[unit * NUMERIC..], input).max(0.0))
        };
        let active: Vec<[f32; HIDDEN]> = inputs.iter().map(activate).collect();
        let logit = |(at, active): (&usize, &[f32; HIDDEN])| {
            dot(&self.output.values, active)
                + neighbours(*at).map(|(template, index, weight)| weight * of_template(template)[index]).sum::<f32>()
                - chance(*at).ln()
        };
        let logits: Vec<f32> = lines.iter().zip(&active).map(logit).collect();
        let highest = logits.iter().copied().fold(f32::MIN, f32::max);
        let total: f32 = logits.iter().map(|logit| (logit - highest).exp()).sum();

        let (mut of_hidden, mut of_output) = (vec![0.0; HIDDEN * NUMERIC], [0.0; HIDDEN]);
        let mut of_templates = vec![[0.0; WINDOWS.len()]; features.grams.len()];
        for (row, at) in lines.iter().enumerate() {
            let error = (logits[row] - highest).exp() / total
                - f32::from(log.marked.binary_search(at).is_ok()) / log.marked.len() as f32;
            for unit in (0..HIDDEN).filter(|unit| active[row][*unit] > 0.0) {
                of_output[unit] += error * active[row][unit];
                for (gradient, input) in of_hidden[unit * NUMERIC..].iter_mut().zip(inputs[row]) {
                    *gradient += error * self.output.values[unit] * input;
                }
            }
            for (template, index, weight) in neighbours(*at) {
                of_templates[template][index] += error * weight;
            }
        }
        for (at, gradient) in of_hidden.into_iter().enumerate() {
            self.hidden.step(at, gradient);
        }
        for (at, gradient) in of_output.into_iter().enumerate() {
            self.output.step(at, gradient);
        }
        let mut of_words = vec![0.0; if uses_words { BUCKETS * WINDOWS.len() } else { 0 }];
        for (template, gradients) in
            of_templates.iter().enumerate().filter(|(_, gradients)| **gradients != [0.0; WINDOWS.len()])
        {
            for gram in &features.grams[template] {
                for (sum, gradient) in of_words[*gram as usize * WINDOWS.len()..].iter_mut().zip(gradients) {
                    *sum += gradient * scale(template);
                }
            }
        }
        for (at, gradient) in of_words.into_iter().enumerate().filter(|(_, gradient)| *gradient != 0.0) {
            self.words.step(at, gradient);
        }
    }
}

fn dot(weights: &[f32], values: &[f32]) -> f32 {
    weights.iter().zip(values).map(|(weight, value)| weight * value).sum()
}
