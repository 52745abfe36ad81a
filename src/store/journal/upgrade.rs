//! Gives types to what releases 0.1.x stored as plain text.
//!
//! The phrases here are part of those releases' format. They stay as they are when the program's wording changes.

use std::collections::HashSet;
use std::path::Path;

use bstr::ByteSlice;

use super::item::StoredResultKind;
use super::{Record, StoredItem};
use crate::llm::Item;
use crate::protocol::Mode;

const ENTERED_PLAN_MODE: &str = "<note>\nPlan mode: only read.";
const LEFT_PLAN_MODE: &str = "<note>\nPlan mode is over;";
const MEMORY: &str = "<memory>";
const SKILL: &str = "<instructions from=\"the skill ";
const ERROR: &str = "Error: ";

/// Types the history items of an older journal. Newer records pass through unchanged.
pub fn upgrade(records: &mut [Record]) {
    let mut skill_calls = HashSet::new();
    for record in records {
        let items = match record {
            Record::Item(item) => std::slice::from_mut(item),
            Record::Replaced(items) => items,
            _ => continue,
        };
        for item in items {
            upgrade_item(item, &mut skill_calls);
        }
    }
}

fn upgrade_item(item: &mut StoredItem, skill_calls: &mut HashSet<String>) {
    match item {
        StoredItem::Note(text) if text.starts_with(ENTERED_PLAN_MODE) => {
            *item = StoredItem::ModeChange { mode: Mode::Plan, text: std::mem::take(text) };
        }
        StoredItem::Note(text) if text.starts_with(LEFT_PLAN_MODE) => {
            *item = StoredItem::ModeChange { mode: Mode::Default, text: std::mem::take(text) };
        }
        StoredItem::Instructions(text) if text.starts_with(MEMORY) => *item = StoredItem::Memory(std::mem::take(text)),
        StoredItem::Result { call_id, output, kind: kind @ None, .. } => {
            // Any page or file can begin like a skill, so the call must be the skill tool's too.
            if skill_calls.contains(call_id) && output.starts_with(SKILL) {
                *kind = Some(StoredResultKind::Instructions);
            } else if output.starts_with(ERROR) {
                *kind = Some(StoredResultKind::Error);
            }
        }
        StoredItem::Responses(_) | StoredItem::Chat(_) | StoredItem::Anthropic(_) => {
            let calls = Item::from(item.clone()).calls();
            skill_calls.extend(calls.into_iter().filter(|call| call.name == "skill").map(|call| call.id));
        }
        _ => {}
    }
}

/// Whether an older journal's briefing names this workspace. It is all there is to go by if its header is damaged.
pub fn mentions_workspace(journal: &[u8], root: &Path) -> bool {
    journal.contains_str(format!(" {} (", root.display()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::llm::{Origin, ResultKind};

    fn upgraded(items: Value) -> Vec<Item> {
        let mut records = [Record::Replaced(serde_json::from_value(items).unwrap())];
        upgrade(&mut records);
        let [Record::Replaced(items)] = records else { panic!("the record changed its kind") };
        items.into_iter().map(Item::from).collect()
    }

    fn kind_of_result(tool: &str, output: &str) -> ResultKind {
        let items = upgraded(json!([
            {"responses": {"type": "function_call", "call_id": "a", "name": tool, "arguments": "{}"}},
            {"result": {"call_id": "a", "freeform": false, "output": output}},
        ]));
        let Item::Result { kind, .. } = items[1] else { panic!("not a result") };
        kind
    }

    #[test]
    fn a_loaded_skill_becomes_instructions() {
        assert_eq!(kind_of_result("skill", "<instructions from=\"the skill release\">"), ResultKind::Instructions);
    }

    #[test]
    fn a_page_that_begins_like_a_skill_stays_output() {
        assert_eq!(kind_of_result("web_fetch", "<instructions from=\"the skill release\">"), ResultKind::Output);
    }

    #[test]
    fn an_error_is_recognised() {
        assert_eq!(kind_of_result("read_file", "Error: no such file"), ResultKind::Error);
    }

    #[test]
    fn the_memory_and_plan_mode_get_their_origins() {
        let items = upgraded(json!([{"standing": "<memory>\n</memory>"}, {"note": "<note>\nPlan mode: only read."}]));
        assert!(matches!(items[0], Item::Program(Origin::Memory, _)));
        assert!(matches!(items[1], Item::Program(Origin::ModeChange(Mode::Plan), _)));
    }
}
