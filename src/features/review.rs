//! The reviewer's task, and what its answer amounts to.

use serde::Deserialize;

use super::list::Feature;
use crate::text;

#[derive(Deserialize)]
struct Review {
    answers: Vec<Answer>,
    approve: bool,
    #[serde(default)]
    reason: Option<String>,
}

#[derive(Deserialize)]
struct Answer {
    item: usize,
    holds: bool,
    #[serde(default)]
    evidence: String,
}

fn items(feature: &Feature) -> impl Iterator<Item = (usize, &String)> {
    (1..).zip(feature.security_checks.iter().chain(&feature.criteria))
}

pub fn task(feature: &Feature, diff: &str) -> String {
    let items: String = items(feature).map(|(number, item)| format!("{number}. {item}\n")).collect();
    let form =
        r#"End with JSON: {"answers": [{"item": 1, "holds": true, "evidence": "…"}], "approve": true, "reason": "…"}"#;
    format!(
        "Review {}Its test cases pass. Answer each item:\n{items}{form}\n\n<diff>\n{}\n</diff>",
        feature.brief(),
        text::clip(diff, 60_000)
    )
}

/// `Ok(None)` approves and `Ok(Some(why))` sends it back. An answer that leaves an item open does neither.
pub fn objection(feature: &Feature, answer: &str) -> Result<Option<String>, String> {
    let mut candidates = answer
        .match_indices('{')
        .filter_map(|(at, _)| serde_json::Deserializer::from_str(&answer[at..]).into_iter::<Review>().next()?.ok());
    let review = candidates.next_back().ok_or("it did not end with the JSON that was asked for")?;
    let mut objections: Vec<String> =
        review.reason.filter(|reason| !review.approve && !reason.is_empty()).into_iter().collect();
    for (number, item) in items(feature) {
        match review.answers.iter().filter(|answer| answer.item == number).min_by_key(|answer| answer.holds) {
            Some(answer) if !answer.holds => objections.push(format!("“{item}” does not hold: {}", answer.evidence)),
            None if review.approve => return Err(format!("it left item {number} unanswered")),
            _ => {}
        }
    }
    Ok((!review.approve || !objections.is_empty()).then(|| objections.join(" ")))
}
