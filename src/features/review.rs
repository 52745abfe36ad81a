//! The reviewer's task, and how its answer is read.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::list::Feature;
use super::tagged;
use crate::text;

const MAX_DIFF_LENGTH: usize = 60_000;
const ANSWER_FORMAT: &str = r#"End with JSON: {"answers": [{"item": 1, "holds": true, "evidence": "…"}], "approve": true, "reason": "what must change, if you send it back", "remarks": "what later work should improve"}"#;

/// What the reviewer's message amounts to.
#[derive(Debug, PartialEq)]
pub enum ReviewOutcome {
    /// The remarks are on faults that are too small to hold the feature back.
    Approved { remarks: String },
    /// The feature goes back to the developer, with these objections.
    Rejected(String),
    /// The message does not count as a review, for this reason.
    Incomplete(String),
}

/// The JSON with which the reviewer ends its message. A value of another type counts where its meaning is plain.
#[derive(Deserialize)]
struct Review {
    #[serde(default)]
    answers: Vec<Answer>,
    #[serde(alias = "approved", deserialize_with = "yes_or_no")]
    approve: bool,
    #[serde(default, deserialize_with = "any_text")]
    reason: String,
    #[serde(default, deserialize_with = "any_text")]
    remarks: String,
}

#[derive(Deserialize)]
struct Answer {
    #[serde(deserialize_with = "any_text")]
    item: String,
    #[serde(deserialize_with = "yes_or_no")]
    holds: bool,
    #[serde(default, deserialize_with = "any_text")]
    evidence: String,
}

fn any_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    fn text_of(value: Value) -> String {
        match value {
            Value::Null => String::new(),
            Value::String(text) => text,
            Value::Array(items) => items.into_iter().map(text_of).collect::<Vec<_>>().join(" "),
            other => other.to_string(),
        }
    }
    Ok(text_of(Value::deserialize(deserializer)?))
}

fn yes_or_no<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    match any_text(deserializer)?.to_lowercase().as_str() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => Err(serde::de::Error::custom("expected true or false")),
    }
}

/// `context` holds the evidence and the project's standards.
pub fn task(feature: &Feature, context: &str, diff: &str) -> String {
    let items: String = numbered_items(feature).map(|(number, item)| format!("{number}. {item}\n")).collect();
    format!(
        "Review {}Its checks pass. Answer each item:\n{items}Then judge the change's quality, its fit with the \
         architecture, and what the evidence leaves open, and approve only if those are sound too.\n{ANSWER_FORMAT}\n\
         {context}{}",
        feature.definition(),
        tagged("diff", &text::clip(diff, MAX_DIFF_LENGTH))
    )
}

/// Reads the reviewer's message. An approval counts only if every item is answered and holds.
pub fn outcome(feature: &Feature, message: &str) -> ReviewOutcome {
    let Some(review) = last_review_in(message) else {
        return ReviewOutcome::Incomplete("it did not end with the JSON that was asked for".to_owned());
    };
    let mut objections = Vec::new();
    if !review.approve && !review.reason.is_empty() {
        objections.push(review.reason);
    }
    for (number, item) in numbered_items(feature) {
        let answers: Vec<&Answer> = review.answers.iter().filter(|answer| answer.item == number.to_string()).collect();
        if let Some(answer) = answers.iter().find(|answer| !answer.holds) {
            objections.push(format!("“{item}” does not hold: {}", answer.evidence));
        } else if answers.is_empty() && review.approve {
            return ReviewOutcome::Incomplete(format!("it left item {number} unanswered"));
        }
    }
    if !objections.is_empty() {
        ReviewOutcome::Rejected(objections.join(" "))
    } else if review.approve {
        ReviewOutcome::Approved { remarks: review.remarks }
    } else {
        ReviewOutcome::Incomplete("it sent the feature back without saying what must change".to_owned())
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
        assert_eq!(outcome_of(message), ReviewOutcome::Approved { remarks: String::new() });
    }

    #[test]
    fn values_of_another_type_count_where_their_meaning_is_plain() {
        let message =
            r#"{"answers": [{"item": "1", "holds": "Yes"}], "approve": "true", "remarks": ["Long.", "Slow."]}"#;
        assert_eq!(outcome_of(message), ReviewOutcome::Approved { remarks: "Long. Slow.".to_owned() });
    }

    #[test]
    fn poor_quality_sends_back_a_feature_whose_items_hold() {
        let message = r#"{"answers": [{"item": 1, "holds": true}], "approve": false, "reason": "SQL is in the view."}"#;
        assert_eq!(outcome_of(message), ReviewOutcome::Rejected("SQL is in the view.".to_owned()));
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
