//! Measures `find_code`'s ranking and its encoder on real code. `docs/performance.md` has the commands.
#![allow(dead_code, unused_imports, reason = "the program's own modules are included whole")]

#[path = "../../src/context/embed/mod.rs"]
mod embed;
#[path = "../../src/logging.rs"]
mod logging;
mod questions;
#[path = "../../src/context/retrieval/mod.rs"]
mod retrieval;
#[path = "../../src/text/mod.rs"]
mod text;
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

fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [job, model, roots @ ..] if job == "descriptions" => recall(model, roots, questions::from_descriptions),
        [job, model, roots @ ..] if job == "subjects" => recall(model, roots, questions::from_patch_subjects),
        [job, model, root] if job == "encoder" => time_encoders(Path::new(model), Path::new(root)),
        _ => bail!("usage: descriptions MODEL ROOT… | subjects MODEL ROOT… | encoder MODEL ROOT > TOKENS"),
    }
}

fn recall(model: &str, roots: &[String], corpus_of: fn(&Path) -> Corpus) -> Result<()> {
    let cache = std::env::temp_dir().join("measure-search");
    std::fs::create_dir_all(&cache)?;
    let (embedder, meanings) = (
        Embedder::new(Source::Folder(model.into()), cache, |news| eprintln!("{news}")),
        [0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 1.0],
    );
    println!("recall@5 with the embeddings' part at {meanings:?}; find_code uses {}", retrieval::MEANING);
    let (mut all_hits, mut all_questions) = (meanings.map(|_| 0), 0);
    for root in roots {
        let Corpus { passages, questions } = corpus_of(Path::new(root));
        let passages: Vec<_> = passages.iter().collect();
        let hits = meanings.map(|meaning| {
            let top = |question: &str| {
                retrieval::rank(question, &passages, &embedder, meaning, Instant::now() + Duration::from_secs(3600)).0
            };
            questions
                .iter()
                .filter(|(question, answers)| top(question).iter().take(5).any(|at| answers.contains(at)))
                .count()
        });
        println!(
            "{:.2?}  {} questions, {} passages: {root}",
            hits.map(|hits| hits as f32 / questions.len() as f32),
            questions.len(),
            passages.len()
        );
        for (all, hits) in all_hits.iter_mut().zip(hits) {
            *all += hits;
        }
        all_questions += questions.len();
    }
    println!("{:.2?}  all {all_questions} questions", all_hits.map(|hits| hits as f32 / all_questions as f32));
    Ok(())
}

/// Prints the texts' tokens, for `benches/onnx_encoder.py` to time on the same input.
fn time_encoders(model: &Path, root: &Path) -> Result<()> {
    let (encoder, corpus) = (Encoder::load(model)?, questions::from_descriptions(root));
    let texts: Vec<&str> = corpus.passages.iter().take(TIMED_TEXTS).map(|passage| &*passage.gist).collect();
    let tokens: Vec<Vec<u32>> = texts.iter().map(|text| encoder.tokens(text)).collect::<Result<_>>()?;
    let weights = candle_nn::VarBuilder::from_buffered_safetensors(
        std::fs::read(model.join("model.safetensors"))?,
        DType::F32,
        &Device::Cpu,
    )?;
    let stock = BertModel::load(weights, &serde_json::from_str(&text::read(&model.join("config.json"))?)?)?;
    let by_stock = |tokens: &Vec<u32>| {
        let ids = Tensor::new(&tokens[..], &Device::Cpu)?.unsqueeze(0)?;
        stock.forward(&ids, &ids.zeros_like()?, None)?.mean(1)?.get(0)?.to_vec1::<f32>()
    };
    let best_of_three = |work: &(dyn Fn() -> Vec<Vec<f32>> + Sync)| -> Result<(f32, Vec<Vec<f32>>)> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
        let runs = [(); 3].map(|()| (Instant::now(), pool.install(work), Instant::now()));
        let fastest = runs.iter().map(|(start, _, end)| (*end - *start).as_secs_f32()).fold(f32::MAX, f32::min);
        Ok((tokens.concat().len() as f32 / fastest, runs[0].1.clone()))
    };
    let (our_rate, ours) =
        best_of_three(&|| texts.chunks(embed::BATCH).flat_map(|batch| encoder.encode(batch)).flatten().collect())?;
    let (stock_rate, theirs) = best_of_three(&|| tokens.iter().flat_map(by_stock).collect())?;
    let difference = ours.concat().iter().zip(theirs.concat()).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    eprintln!(
        "tokens a second: ours {our_rate:.0}, stock candle {stock_rate:.0}; {} vectors differ by at most {difference:.6}",
        ours.len()
    );
    println!("{}", serde_json::to_string(&tokens)?);
    Ok(())
}
