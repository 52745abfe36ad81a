//! `/permissions`.

use anyhow::{Result, bail, ensure};

use super::desk::Desk;
use crate::config::{Rules, Source};
use crate::protocol::{Event, Level};

const USAGE: &str = "/permissions allow RULE or deny RULE adds one for this session; allow-project and deny-project keep it; remove RULE drops it.";

pub fn add(desk: &Desk, rule: &str, allows: bool, source: Source) -> Result<()> {
    desk.rules.lock().add(rule, allows, source)?;
    if source == Source::Saved {
        Rules::change_saved(&desk.settings(), |saved| saved.add(rule, allows, source))?;
    }
    Ok(())
}

fn remove(desk: &Desk, rule: &str) -> Result<String> {
    let mut rules = desk.rules.lock();
    let removed: Vec<Source> = rules.0.extract_if(.., |entry| entry.text == rule).map(|entry| entry.source).collect();
    ensure!(!removed.is_empty(), "there is no rule `{rule}`");
    if removed.contains(&Source::Saved) {
        Rules::change_saved(&desk.settings(), |saved| {
            saved.0.retain(|entry| entry.text != rule);
            Ok(())
        })?;
    }
    let lasting = removed.iter().find(|source| matches!(source, Source::Project | Source::User));
    Ok(format!(
        "Removed `{rule}`{}.",
        lasting.map(|source| format!(" for this session; it is still in {}", source.name())).unwrap_or_default()
    ))
}

pub fn change(desk: &Desk, words: &str) {
    let (verb, rule) = words.trim().split_once(' ').map_or((words.trim(), ""), |(verb, rule)| (verb, rule.trim()));
    let source = if verb.ends_with("-project") { Source::Saved } else { Source::Session };
    let changed = || match verb.trim_end_matches("-project") {
        kind @ ("allow" | "deny") => {
            add(desk, rule, kind == "allow", source).map(|()| format!("Added: {kind} `{rule}` ({}).", source.name()))
        }
        "remove" => remove(desk, rule),
        _ => bail!(USAGE),
    };
    if verb.is_empty() {
        let line = |entry: &crate::config::RuleEntry| {
            format!("{:6} {:40} {}\n", if entry.allows { "allow" } else { "deny" }, entry.text, entry.source.name())
        };
        let rules = Some(desk.rules.lock().0.iter().map(line).collect::<String>()).filter(|rules| !rules.is_empty());
        let text = format!("Mode: {}\n\n{}\n{USAGE}", desk.mode().name(), rules.unwrap_or("No rules.\n".to_owned()));
        return desk
            .show(Event::ShowText { title: "Permissions".to_owned(), text: desk.redactor.mask(&text).into_owned() });
    }
    match changed() {
        Ok(done) => desk.notify(Level::Info, done),
        Err(error) => desk.notify(Level::Error, format!("{error:#}")),
    }
}
