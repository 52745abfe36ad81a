//! Runs a BERT model, and averages its output over the tokens of each text.
//!
//! The texts of a batch are concatenated instead of padded, so that no work is spent on padding.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::Config;
use tokenizers::{Tokenizer, TruncationParams};

use super::kernels::RowOp;
use crate::text;

/// The length of the texts that MiniLM was trained on.
const MAX_TOKENS: usize = 128;
/// A text is cut to this length before it is tokenized, to save work on tokens that would be dropped.
const MAX_TEXT_BYTES: usize = 1500;
const MAX_FILE_BYTES: u64 = 1 << 30;
/// The fingerprint covers only this much of the end of the weights, so that loading stays fast.
const FINGERPRINTED_BYTES: usize = 1 << 20;

/// A loaded model with its tokenizer.
pub struct Encoder {
    fingerprint: String,
    tokenizer: Tokenizer,
    dimensions: usize,
    word_embeddings: Tensor,
    /// Every token has the same type, so the embedding of that type is already added to these.
    position_embeddings: Tensor,
    embedding_norm: LayerNorm,
    layers: Vec<TransformerLayer>,
}

impl Encoder {
    /// Loads `config.json`, `model.safetensors` and `tokenizer.json` from `folder`.
    pub fn load(folder: &Path) -> Result<Self> {
        let read = |name: &str| text::read_bytes(&folder.join(name), MAX_FILE_BYTES).with_context(|| name.to_owned());
        let config: Config = serde_json::from_slice(&read("config.json")?)?;
        let bytes = read("model.safetensors")?;
        let mut tokenizer = Tokenizer::from_bytes(read("tokenizer.json")?).map_err(|error| anyhow!(error))?;
        tokenizer
            .with_padding(None)
            .with_truncation(Some(TruncationParams { max_length: MAX_TOKENS, ..Default::default() }))
            .map_err(|error| anyhow!(error))?;

        let weights = VarBuilder::from_slice_safetensors(&bytes, DType::F32, &Device::Cpu)?;
        let table = |name: &str| weights.get_unchecked(&format!("embeddings.{name}_embeddings.weight"));
        let layer = |index: usize| TransformerLayer::load(&weights.pp(format!("encoder.layer.{index}")), &config);
        let hash = blake3::hash(&bytes[bytes.len().saturating_sub(FINGERPRINTED_BYTES)..]);
        Ok(Self {
            fingerprint: hash.to_hex()[..8].to_owned(),
            tokenizer,
            dimensions: config.hidden_size,
            word_embeddings: table("word")?,
            position_embeddings: table("position")?.broadcast_add(&table("token_type")?.get(0)?)?,
            embedding_norm: LayerNorm::load(&weights.pp("embeddings"), &config)?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
        })
    }

    /// Returns a short hash that tells this model from another, whose embeddings would not be comparable.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// Returns the length of an embedding.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        let text = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        let encoding = self.tokenizer.encode_fast(text, true).map_err(|error| anyhow!(error))?;
        Ok(encoding.get_ids().to_vec())
    }

    /// Returns the embedding of each text.
    pub fn encode(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let mut tokens = Vec::new();
        let mut positions = Vec::new();
        let mut spans = Vec::new();
        for text in texts {
            let text_tokens = self.tokenize(text)?;
            spans.push(tokens.len()..tokens.len() + text_tokens.len());
            positions.extend(0..text_tokens.len() as u32);
            tokens.extend(text_tokens);
        }

        let words = self.word_embeddings.index_select(&Tensor::new(tokens, &Device::Cpu)?, 0)?;
        let positions = self.position_embeddings.index_select(&Tensor::new(positions, &Device::Cpu)?, 0)?;
        let mut hidden = self.embedding_norm.add_and_normalize(&words, &positions)?;
        for layer in &self.layers {
            hidden = layer.forward(&hidden, &spans)?;
        }
        spans.iter().map(|span| mean_of_rows(&hidden, span)).collect()
    }
}

/// Averages some rows of a matrix, as a product with a row of equal weights.
fn mean_of_rows(matrix: &Tensor, rows: &Range<usize>) -> Result<Vec<f32>> {
    let weights = Tensor::full(1.0 / rows.len() as f32, (1, rows.len()), &Device::Cpu)?.contiguous()?;
    Ok(weights.matmul(&matrix.narrow(0, rows.start, rows.len())?)?.get(0)?.to_vec1()?)
}

struct TransformerLayer {
    heads: usize,
    query_key_value: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    intermediate: Linear,
    output: Linear,
    output_norm: LayerNorm,
}

impl TransformerLayer {
    fn load(weights: &VarBuilder, config: &Config) -> Result<Self> {
        Ok(Self {
            heads: config.num_attention_heads,
            query_key_value: Linear::load(&weights.pp("attention.self"), &["query", "key", "value"])?,
            attention_output: Linear::load(weights, &["attention.output.dense"])?,
            attention_norm: LayerNorm::load(&weights.pp("attention.output"), config)?,
            intermediate: Linear::load(weights, &["intermediate.dense"])?,
            output: Linear::load(weights, &["output.dense"])?,
            output_norm: LayerNorm::load(&weights.pp("output"), config)?,
        })
    }

    /// `input` has a row for each token. `spans` has the rows of each text, whose tokens attend only to one another.
    fn forward(&self, input: &Tensor, spans: &[Range<usize>]) -> Result<Tensor> {
        let projected = self.query_key_value.forward(input)?;
        let mut attended = Vec::with_capacity(spans.len());
        for span in spans {
            attended.push(self.self_attention(&projected.narrow(0, span.start, span.len())?)?);
        }
        let attention = self.attention_output.forward(&Tensor::cat(&attended, 0)?)?;
        let hidden = self.attention_norm.add_and_normalize(input, &attention)?;
        let feed_forward = self.output.forward(&self.intermediate.forward_with_gelu(&hidden)?)?;
        self.output_norm.add_and_normalize(&hidden, &feed_forward)
    }

    /// Computes the attention within one text. Each row of `projected` holds a token's query, key and value.
    fn self_attention(&self, projected: &Tensor) -> Result<Tensor> {
        let tokens = projected.dim(0)?;
        let dimensions = projected.dim(1)? / 3;
        let head_size = dimensions / self.heads;
        // The heads are strided views of `projected`, so splitting them copies nothing.
        let parts = projected.reshape((tokens, 3, self.heads, head_size))?.permute((1, 2, 0, 3))?;
        let queries = parts.get(0)?;
        let keys = parts.get(1)?;
        let values = parts.get(2)?;
        let weights = queries.matmul(&keys.t()?)?;
        weights.inplace_op1(&RowOp::Softmax { scale: (head_size as f32).sqrt().recip() })?;
        Ok(weights.matmul(&values)?.transpose(0, 1)?.reshape((tokens, dimensions))?)
    }
}

struct Linear {
    /// The weights, of shape inputs × outputs.
    weights: Tensor,
    bias: Vec<f32>,
}

impl Linear {
    /// Loads one or more layers that take the same input as a single layer, which needs only one matrix product.
    fn load(weights: &VarBuilder, names: &[&str]) -> Result<Self> {
        let concatenate = |part: &str| {
            let tensors = names.iter().map(|name| weights.pp(name).get_unchecked(part));
            Tensor::cat(&tensors.collect::<Result<Vec<_>, _>>()?, 0)
        };
        Ok(Self { weights: concatenate("weight")?.t()?.contiguous()?, bias: concatenate("bias")?.to_vec1()? })
    }

    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let output = input.matmul(&self.weights)?;
        output.inplace_op1(&RowOp::AddBias(&self.bias))?;
        Ok(output)
    }

    fn forward_with_gelu(&self, input: &Tensor) -> Result<Tensor> {
        let output = input.matmul(&self.weights)?;
        output.inplace_op1(&RowOp::AddBiasThenGelu(&self.bias))?;
        Ok(output)
    }
}

struct LayerNorm {
    gain: Vec<f32>,
    offset: Vec<f32>,
    epsilon: f32,
}

impl LayerNorm {
    fn load(weights: &VarBuilder, config: &Config) -> Result<Self> {
        Ok(Self {
            gain: weights.get_unchecked("LayerNorm.weight")?.to_vec1()?,
            offset: weights.get_unchecked("LayerNorm.bias")?.to_vec1()?,
            epsilon: config.layer_norm_eps as f32,
        })
    }

    fn add_and_normalize(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let sum = (a + b)?;
        sum.inplace_op1(&RowOp::LayerNorm { gain: &self.gain, offset: &self.offset, epsilon: self.epsilon })?;
        Ok(sum)
    }
}
