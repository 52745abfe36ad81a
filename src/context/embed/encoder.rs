//! BERT's forward pass with mean pooling. A batch is its texts end to end, so no work goes into padding.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::Config;
use tokenizers::{Tokenizer, TruncationParams};

use super::kernels::Rows;
use crate::text;

/// What MiniLM was trained on.
const MAX_TOKENS: usize = 128;
const MAX_BYTES: usize = 1500;

pub struct Encoder {
    /// Tells this model's cached vectors from another's.
    pub fingerprint: String,
    tokenizer: Tokenizer,
    config: Config,
    words: Tensor,
    /// With the token type's embedding added.
    positions: Tensor,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Dense {
    /// Inputs × outputs.
    weights: Tensor,
    bias: Vec<f32>,
}

struct Norm(Vec<f32>, Vec<f32>);

struct Layer {
    query_key_value: Dense,
    attention_output: Dense,
    attention_norm: Norm,
    widen: Dense,
    narrow: Dense,
    output_norm: Norm,
}

impl Dense {
    /// Several layers over the same input become one.
    fn load(weights: &VarBuilder, names: &[&str]) -> Result<Self> {
        let joined = |part: &str| {
            Tensor::cat(
                &names.iter().map(|name| weights.pp(name).get_unchecked(part)).collect::<Result<Vec<_>, _>>()?,
                0,
            )
        };
        Ok(Self { weights: joined("weight")?.t()?.contiguous()?, bias: joined("bias")?.to_vec1()? })
    }

    fn apply<'a>(&'a self, input: &Tensor, finish: fn(&'a [f32]) -> Rows<'a>) -> Result<Tensor> {
        let output = input.matmul(&self.weights)?;
        output.inplace_op1(&finish(&self.bias))?;
        Ok(output)
    }
}

impl Norm {
    fn load(weights: &VarBuilder) -> Result<Self> {
        Ok(Self(
            weights.get_unchecked("LayerNorm.weight")?.to_vec1()?,
            weights.get_unchecked("LayerNorm.bias")?.to_vec1()?,
        ))
    }
}

impl Encoder {
    pub fn load(folder: &Path) -> Result<Self> {
        let read = |name: &str| text::read_bytes(&folder.join(name), 1 << 30).with_context(|| name.to_owned());
        let (config, bytes): (Config, _) = (serde_json::from_slice(&read("config.json")?)?, read("model.safetensors")?);
        let mut tokenizer = Tokenizer::from_bytes(read("tokenizer.json")?).map_err(|error| anyhow!(error))?;
        tokenizer
            .with_padding(None)
            .with_truncation(Some(TruncationParams { max_length: MAX_TOKENS, ..Default::default() }))
            .map_err(|error| anyhow!(error))?;
        let weights = VarBuilder::from_slice_safetensors(&bytes, DType::F32, &Device::Cpu)?;
        let layer = |index: usize| {
            let weights = weights.pp(format!("encoder.layer.{index}"));
            Ok(Layer {
                query_key_value: Dense::load(&weights.pp("attention.self"), &["query", "key", "value"])?,
                attention_output: Dense::load(&weights, &["attention.output.dense"])?,
                attention_norm: Norm::load(&weights.pp("attention.output"))?,
                widen: Dense::load(&weights, &["intermediate.dense"])?,
                narrow: Dense::load(&weights, &["output.dense"])?,
                output_norm: Norm::load(&weights.pp("output"))?,
            })
        };
        let table = |name: &str| weights.get_unchecked(&format!("embeddings.{name}_embeddings.weight"));
        Ok(Self {
            fingerprint: blake3::hash(&bytes[bytes.len().saturating_sub(1 << 20)..]).to_hex()[..8].to_owned(),
            words: table("word")?,
            positions: table("position")?.broadcast_add(&table("token_type")?.get(0)?)?,
            norm: Norm::load(&weights.pp("embeddings"))?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            tokenizer,
            config,
        })
    }

    pub fn width(&self) -> usize {
        self.config.hidden_size
    }

    pub fn tokens(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self
            .tokenizer
            .encode_fast(&text[..text.floor_char_boundary(MAX_BYTES)], true)
            .map_err(|error| anyhow!(error))?
            .get_ids()
            .to_vec())
    }

    pub fn encode(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let tokens: Vec<Vec<u32>> = texts.iter().map(|text| self.tokens(text)).collect::<Result<_>>()?;
        let spans: Vec<(usize, usize)> = tokens
            .iter()
            .scan(0, |start, own| Some((std::mem::replace(start, *start + own.len()), own.len())))
            .collect();
        let places: Vec<u32> = tokens.iter().flat_map(|own| 0..own.len() as u32).collect();
        let look_up = |table: &Tensor, indexes: Vec<u32>| table.index_select(&Tensor::new(indexes, &Device::Cpu)?, 0);
        let mut state = self.add_and_normalise(
            &look_up(&self.words, tokens.concat())?,
            &look_up(&self.positions, places)?,
            &self.norm,
        )?;
        for layer in &self.layers {
            let projected = layer.query_key_value.apply(&state, Rows::AddBias)?;
            let attended: Vec<Tensor> = spans
                .iter()
                .map(|(start, length)| self.attend(&projected.narrow(0, *start, *length)?))
                .collect::<Result<_>>()?;
            state = self.add_and_normalise(
                &state,
                &layer.attention_output.apply(&Tensor::cat(&attended, 0)?, Rows::AddBias)?,
                &layer.attention_norm,
            )?;
            state = self.add_and_normalise(
                &state,
                &layer.narrow.apply(&layer.widen.apply(&state, Rows::BiasGelu)?, Rows::AddBias)?,
                &layer.output_norm,
            )?;
        }
        let mean = |(start, length): &(usize, usize)| {
            Tensor::full(1.0 / *length as f32, (1, *length), &Device::Cpu)?
                .contiguous()?
                .matmul(&state.narrow(0, *start, *length)?)?
                .get(0)?
                .to_vec1()
        };
        Ok(spans.iter().map(mean).collect::<Result<_, _>>()?)
    }

    fn add_and_normalise(&self, a: &Tensor, b: &Tensor, Norm(gain, offset): &Norm) -> Result<Tensor> {
        let sum = (a + b)?;
        sum.inplace_op1(&Rows::Normalise { gain, offset, epsilon: self.config.layer_norm_eps as f32 })?;
        Ok(sum)
    }

    /// One text's attention. The heads are strided views of its projection, so nothing is copied to split them.
    fn attend(&self, projected: &Tensor) -> Result<Tensor> {
        let (length, heads) = (projected.dim(0)?, self.config.num_attention_heads);
        let size = self.width() / heads;
        let parts = projected.reshape((length, 3, heads, size))?.permute((1, 2, 0, 3))?;
        let weights = parts.get(0)?.matmul(&parts.get(1)?.t()?)?;
        weights.inplace_op1(&Rows::Softmax((size as f32).sqrt().recip()))?;
        Ok(weights.matmul(&parts.get(2)?)?.transpose(0, 1)?.reshape((length, self.width()))?)
    }
}
