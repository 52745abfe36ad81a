//! The reviewer's task, and how its answer is read.

use serde::Deserialize;

use super::list::Feature;
use crate::text;

const MAX_DIFF_LENGTH: usize = 60_000;
const ANSWER_FORMAT: &str =
    r#"End with JSON: {"answers": [{"item": 1, "holds": true, "evidence": "…"}], "approve": true, "reason": "…"}"#;

/// What the reviewer's message amounts to.
#[derive(Debug, PartialEq)]
pub enum ReviewOutcome {
    Approved,
    /// The feature goes back to the developer, with these objections.
    Rejected(String),
    /// The message does not count as a review, for this reason.
    Incomplete(String),
}

/// The JSON with which the reviewer ends its message.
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

pub fn task(feature: &Feature, diff: &str) -> String {
    let items: String = numbered_items(feature).map(|(number, item)| format!("{number}. {item}\n")).collect();
    format!(
        "Review {}Its test cases pass. Answer each item:\n{items}{ANSWER_FORMAT}\n\n<diff>\n{}\n</diff>",
        feature.definition(),
        text::clip(diff, MAX_DIFF_LENGTH)
    )
}

/// Reads the reviewer's message. An approval counts only if every item is answered and holds.
pub fn outcome(feature: &Feature, message: &str) -> ReviewOutcome {
    let Some(review) = last_review_in(message) else {
        return ReviewOutcome::Incomplete("it did not end with the JSON that was asked for".to_owned());
    };
    let mut objections = Vec::new();
    if !review.approve
        && let Some(reason) = review.reason
        && !reason.is_empty()
    {
        objections.push(reason);
    }
    for (number, item) in numbered_items(feature) {
        let answers: Vec<&Answer> = review.answers.iter().filter(|answer| answer.item == number).collect();
        if let Some(answer) = answers.iter().find(|answer| !answer.holds) {
            objections.push(format!("“{item}” does not hold: {}", answer.evidence));
        } else if answers.is_empty() && review.approve {
            return ReviewOutcome::Incomplete(format!("it left item {number} unanswered"));
        }
    }
    if review.approve && objections.is_empty() {
        ReviewOutcome::Approved
    } else {
        ReviewOutcome::Rejected(objections.join(" "))
    }
}

/// What the reviewer must answer: the security checks and then the acceptance criteria, numbered from 1.
fn numbered_items(feature: &Feature) -> impl Iterator<Item = (usize, &String)> {
    (1..).zip(feature.security_checks.iter().chain(&feature.criteria))
}

/// Finds the last JSON object in the message that has the shape of a review.
fn last_review_in(message: &str) -> Option<Review> {
    for (start, _) in message.rmatch_indices('{') {
        if let Some(Ok(review)) = serde_json::Deserializer::from_str(&message[start..]).into_iter().next() {
            return Some(review);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome_of(message: &str) -> ReviewOutcome {
        outcome(&Feature { criteria: vec!["It works".to_owned()], ..Feature::default() }, message)
    }

    #[test]
    fn an_approval_is_found_among_prose() {
        let message = r#"I read {this}. {"answers": [{"item": 1, "holds": true}], "approve": true} Thanks."#;
        assert_eq!(outcome_of(message), ReviewOutcome::Approved);
    }

    #[test]
    fn an_item_that_does_not_hold_outweighs_an_approval() {
        let message = r#"{"answers": [{"item": 1, "holds": false, "evidence": "it crashes"}], "approve": true}"#;
        assert_eq!(outcome_of(message), ReviewOutcome::Rejected("“It works” does not hold: it crashes".to_owned()));
    }

    #[test]
    fn an_approval_that_skips_an_item_does_not_count() {
        assert!(matches!(outcome_of(r#"{"answers": [], "approve": true}"#), ReviewOutcome::Incomplete(_)));
    }
}
