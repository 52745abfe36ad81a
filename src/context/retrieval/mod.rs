//! Ranks passages for a question, by combining keyword search (BM25) with the similarity of their embeddings.

mod passage;
mod terms;

use std::sync::Arc;
use std::time::Instant;

pub use passage::{Passage, split};

use crate::context::embed::Embedder;

/// BM25's `k1`: how quickly more occurrences of a term stop adding to the score.
const BM25_K1: f32 = 1.2;
/// BM25's `b`: how much a long passage is penalized.
const BM25_B: f32 = 0.75;
/// The default weight of the embeddings in the combined score. BM25 has the rest.
pub const EMBEDDING_WEIGHT: f32 = 0.4;
/// Only this many of the best passages by BM25 are embedded and ranked, which limits the background work.
const MAX_CANDIDATES: usize = 20_000;

/// Returns the indexes of the passages from best to worst, and the number of them that had an embedding by `deadline`.
/// A passage that has neither a matching term nor an embedding is left out.
pub fn rank(
    question: &str,
    passages: &[&Passage],
    embedder: &Embedder,
    embedding_weight: f32,
    deadline: Instant,
) -> (Vec<usize>, usize) {
    let bm25_scores = bm25(question, passages);
    let mut candidates: Vec<usize> = (0..passages.len()).collect();
    candidates.sort_by(|a, b| bm25_scores[*b].total_cmp(&bm25_scores[*a]));
    candidates.truncate(MAX_CANDIDATES);

    let texts: Vec<Arc<str>> = candidates.iter().map(|index| passages[*index].embedding_text.clone()).collect();
    let similarities = embedder.similarities(question, &texts, deadline);
    let candidate_scores: Vec<Option<f32>> = candidates.iter().map(|index| Some(bm25_scores[*index])).collect();
    let by_keywords = z_scores(&candidate_scores);
    let by_embedding = z_scores(&similarities);

    let mut ranked = Vec::new();
    for (position, index) in candidates.into_iter().enumerate() {
        if bm25_scores[index] > 0.0 || similarities[position].is_some() {
            let score = (1.0 - embedding_weight) * by_keywords[position] + embedding_weight * by_embedding[position];
            ranked.push((index, score));
        }
    }
    ranked.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let embedded_count = similarities.iter().flatten().count();
    (ranked.into_iter().map(|(index, _)| index).collect(), embedded_count)
}

fn bm25(question: &str, passages: &[&Passage]) -> Vec<f32> {
    let passage_count = passages.len() as f32;
    let average_length = passages.iter().map(|passage| passage.word_count).sum::<f32>() / passage_count;
    let mut scores = vec![0.0; passages.len()];
    for term in terms::question_terms(question) {
        let counts: Vec<f32> = passages.iter().map(|passage| passage.terms.count(term)).collect();
        let matching_passages = counts.iter().filter(|count| **count > 0.0).count() as f32;
        let idf = ((passage_count + 1.0) / (matching_passages + 0.5)).ln();
        for ((score, count), passage) in scores.iter_mut().zip(counts).zip(passages) {
            let length_factor = 1.0 - BM25_B + BM25_B * passage.word_count / average_length;
            *score += idf * count / (count + BM25_K1 * length_factor);
        }
    }
    scores
}

/// Converts scores to standard deviations from their mean, so that scores of different kinds can be added.
/// An unknown score counts as the mean.
fn z_scores(scores: &[Option<f32>]) -> Vec<f32> {
    let known = || scores.iter().flatten();
    let count = known().count().max(1) as f32;
    let mean = known().sum::<f32>() / count;
    let variance = known().map(|score| (score - mean).powi(2)).sum::<f32>() / count;
    let deviation = variance.sqrt().max(1e-6);
    scores.iter().map(|score| score.map_or(0.0, |score| (score - mean) / deviation)).collect()
}
