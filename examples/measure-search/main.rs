//! Measures `find_code`'s ranking and its encoder on real code. `docs/performance.md` has the commands.
#![allow(dead_code, unused_imports, reason = "the program's own modules are included whole")]

#[path = "../../src/context/embed/mod.rs"]
mod embed;
#[path = "../../src/logging.rs"]
mod logging;
#[path = "../../src/net/http.rs"]
mod net;
#[path = "../../src/platform/mod.rs"]
mod platform;
mod questions;
#[path = "../../src/context/retrieval/mod.rs"]
mod retrieval;
#[path = "../../src/text/mod.rs"]
mod text;
mod config {
    pub(crate) fn env_var(name: &str) -> Option<String> {
        std::env::var(name).ok()
    }
}
mod context {
    pub(crate) use crate::embed;
}

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use candle_core::{DType, Device, Tensor};
use candle_transformers::models::bert::BertModel;

use self::embed::encoder::Encoder;
use self::embed::{Embedder, Source};
use self::questions::Corpus;

const TIMED_TEXTS: usize = 240;
const TIMED_RUNS: usize = 3;
/// A question counts as answered if one of this many best passages answers it.
const TOP_RESULTS: usize = 5;
const EMBEDDING_WEIGHTS: [f32; 7] = [0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 1.0];

fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [job, model, roots @ ..] if job == "descriptions" => measure_recall(model, roots, questions::from_descriptions),
        [job, model, roots @ ..] if job == "subjects" => measure_recall(model, roots, questions::from_patch_subjects),
        [job, model, root] if job == "encoder" => time_encoders(Path::new(model), Path::new(root)),
        _ => bail!("usage: descriptions MODEL ROOT… | subjects MODEL ROOT… | encoder MODEL ROOT > TOKENS"),
    }
}

/// Prints the recall on each project in `roots`, for each weight of the embeddings.
fn measure_recall(model: &str, roots: &[String], load_corpus: fn(&Path) -> Corpus) -> Result<()> {
    let cache = std::env::temp_dir().join("measure-search");
    std::fs::create_dir_all(&cache)?;
    let embedder = Embedder::new(Source::Folder(model.into()), cache, |message| eprintln!("{message}"));
    println!(
        "recall@{TOP_RESULTS} with the embeddings' weight at {EMBEDDING_WEIGHTS:?}; find_code uses {}",
        retrieval::EMBEDDING_WEIGHT
    );
    let mut total_hits = [0; EMBEDDING_WEIGHTS.len()];
    let mut total_questions = 0;
    for root in roots {
        let corpus = load_corpus(Path::new(root));
        let hits = EMBEDDING_WEIGHTS.map(|weight| count_hits(&corpus, &embedder, weight));
        let questions = corpus.questions.len();
        let recall = hits.map(|hits| hits as f32 / questions as f32);
        println!("{recall:.2?}  {questions} questions, {} passages: {root}", corpus.passages.len());
        for (total, hits) in total_hits.iter_mut().zip(hits) {
            *total += hits;
        }
        total_questions += questions;
    }
    let recall = total_hits.map(|hits| hits as f32 / total_questions as f32);
    println!("{recall:.2?}  all {total_questions} questions");
    Ok(())
}

/// Counts the questions that have an answer among the best passages.
fn count_hits(corpus: &Corpus, embedder: &Embedder, embedding_weight: f32) -> usize {
    let passages: Vec<_> = corpus.passages.iter().collect();
    let mut hits = 0;
    for question in &corpus.questions {
        let deadline = Instant::now() + Duration::from_secs(3600);
        let (ranking, _) = retrieval::rank(&question.text, &passages, embedder, embedding_weight, deadline);
        if ranking.iter().take(TOP_RESULTS).any(|passage| question.answers.contains(passage)) {
            hits += 1;
        }
    }
    hits
}

/// Compares the speed and the results of our encoder with those of candle's own BERT.
/// It also prints the tokens, so that `benches/onnx_encoder.py` can be timed on the same input.
fn time_encoders(model: &Path, root: &Path) -> Result<()> {
    let encoder = Encoder::load(model)?;
    let corpus = questions::from_descriptions(root);
    let texts: Vec<&str> = corpus.passages.iter().take(TIMED_TEXTS).map(|passage| &*passage.embedding_text).collect();
    let tokens: Vec<Vec<u32>> = texts.iter().map(|text| encoder.tokenize(text)).collect::<Result<_>>()?;

    let bytes = std::fs::read(model.join("model.safetensors"))?;
    let weights = candle_nn::VarBuilder::from_buffered_safetensors(bytes, DType::F32, &Device::Cpu)?;
    let bert = BertModel::load(weights, &serde_json::from_str(&text::read(&model.join("config.json"))?)?)?;
    let encode_with_bert = |tokens: &Vec<u32>| -> Result<Vec<f32>> {
        let ids = Tensor::new(&tokens[..], &Device::Cpu)?.unsqueeze(0)?;
        Ok(bert.forward(&ids, &ids.zeros_like()?, None)?.mean(1)?.get(0)?.to_vec1()?)
    };

    let ours = time_on_one_thread(|| {
        let batches = texts.chunks(embed::BATCH_SIZE).map(|batch| encoder.encode(batch));
        Ok(batches.collect::<Result<Vec<_>>>()?.concat())
    })?;
    let stock = time_on_one_thread(|| tokens.iter().map(encode_with_bert).collect())?;
    let token_count = tokens.concat().len() as f32;
    let pairs = ours.vectors.iter().flatten().zip(stock.vectors.iter().flatten());
    let difference = pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    eprintln!(
        "tokens a second: ours {:.0}, stock candle {:.0}; {} vectors differ by at most {difference:.6}",
        token_count / ours.fastest.as_secs_f32(),
        token_count / stock.fastest.as_secs_f32(),
        ours.vectors.len()
    );
    println!("{}", serde_json::to_string(&tokens)?);
    Ok(())
}

/// The fastest of several runs of an encoder, and what it computed.
struct Timing {
    fastest: Duration,
    vectors: Vec<Vec<f32>>,
}

fn time_on_one_thread(encode: impl Fn() -> Result<Vec<Vec<f32>>> + Sync) -> Result<Timing> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let mut timing = Timing { fastest: Duration::MAX, vectors: Vec::new() };
    for _ in 0..TIMED_RUNS {
        let start = Instant::now();
        timing.vectors = pool.install(&encode)?;
        timing.fastest = timing.fastest.min(start.elapsed());
    }
    Ok(timing)
}
