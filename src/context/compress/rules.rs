//! Scores lines by their nearness to failure words and to the end.

use crate::text::{self, pattern};

pub fn scores(lines: &[&str], query: &str) -> Vec<f32> {
    let alarming = pattern!(r"(?i)\b(error|fail(ed|ure)?|panic(ked)?|fatal|traceback)\b|\w(Error|Exception)\b");
    let mut scores: Vec<f32> = (0..lines.len()).map(|at| 1.0 / (1.0 + (lines.len() - at) as f32 / 10.0)).collect();
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| alarming.is_match(line)) {
        let weight = 1.0 + 0.2 * text::shared_words(query, line).min(3) as f32;
        for near in at.saturating_sub(3)..lines.len().min(at + 12) {
            scores[near] = scores[near].max(weight - 0.05 * near.abs_diff(at) as f32);
        }
    }
    scores
}
