//! Ranks passages for a question by fusing BM25 with the similarity of their embeddings.

mod passage;

use std::sync::Arc;
use std::time::Instant;

pub use passage::{Passage, split};

use crate::context::embed::Embedder;

const SATURATION: f32 = 1.2;
const LENGTH_PENALTY: f32 = 0.75;
/// The embeddings' part in a fused score.
pub const MEANING: f32 = 0.4;
/// Passages past this rank by BM25 are never embedded, which bounds the background work.
const MAX_EMBEDDED: usize = 20_000;

fn bm25(question: &str, passages: &[&Passage]) -> Vec<f32> {
    let usual_length = passages.iter().map(|passage| passage.length).sum::<f32>() / passages.len() as f32;
    let mut scores = vec![0.0; passages.len()];
    for (term, _) in passage::terms(question) {
        let counts: Vec<f32> = passages.iter().map(|passage| passage.count(term)).collect();
        let holders = counts.iter().filter(|count| **count > 0.0).count() as f32;
        let rarity = ((passages.len() as f32 + 1.0) / (holders + 0.5)).ln();
        for ((score, count), passage) in scores.iter_mut().zip(counts).zip(passages) {
            *score += rarity * count
                / (count + SATURATION * (1.0 - LENGTH_PENALTY + LENGTH_PENALTY * passage.length / usual_length));
        }
    }
    scores
}

/// In standard deviations from the mean. An unknown score counts as the mean.
fn standardised(scores: &[Option<f32>]) -> impl Iterator<Item = f32> {
    let (known, count) = (|| scores.iter().flatten(), scores.iter().flatten().count().max(1) as f32);
    let mean = known().sum::<f32>() / count;
    let deviation = (known().map(|score| (score - mean).powi(2)).sum::<f32>() / count).sqrt().max(1e-6);
    scores.iter().map(move |score| score.map_or(0.0, |score| (score - mean) / deviation))
}

/// The indexes of the passages, best first, and how many of them had an embedding.
pub fn rank(
    question: &str,
    passages: &[&Passage],
    embedder: &Embedder,
    meaning: f32,
    deadline: Instant,
) -> (Vec<usize>, usize) {
    let (by_words, mut order): (_, Vec<usize>) = (bm25(question, passages), (0..passages.len()).collect());
    order.sort_by(|a, b| by_words[*b].total_cmp(&by_words[*a]));
    order.truncate(MAX_EMBEDDED);
    let gists: Vec<Arc<str>> = order.iter().map(|at| passages[*at].gist.clone()).collect();
    let by_meaning = embedder.similarities(question, &gists, deadline);
    let keyword_scores: Vec<Option<f32>> = order.iter().map(|at| Some(by_words[*at])).collect();
    let fused = standardised(&keyword_scores)
        .zip(standardised(&by_meaning))
        .map(|(words, sense)| (1.0 - meaning) * words + meaning * sense);
    let has_evidence =
        |(_, (at, similarity)): &(f32, (&usize, &Option<f32>))| by_words[**at] > 0.0 || similarity.is_some();
    let mut ranked: Vec<(f32, usize)> =
        fused.zip(order.iter().zip(&by_meaning)).filter(has_evidence).map(|(score, (at, _))| (score, *at)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    (ranked.into_iter().map(|(_, at)| at).collect(), by_meaning.iter().flatten().count())
}
