//! `/permissions` shows, adds and removes rules.

use anyhow::{Result, anyhow, ensure};

use crate::config::RuleSource;
use crate::protocol::{Event, Level};
use crate::runtime::{Permissions, Services};

const USAGE: &str = "/permissions allow RULE or deny RULE adds one for this session; allow-project and deny-project keep it; remove RULE drops it.";

pub fn run(services: &Services, words: &str) {
    let permissions = &services.permissions;
    let (verb, rule) = words.trim().split_once(' ').unwrap_or((words.trim(), ""));
    let rule = rule.trim();
    let result = match verb {
        "" => return show(services),
        "allow" => add(permissions, rule, true, RuleSource::Session),
        "deny" => add(permissions, rule, false, RuleSource::Session),
        "allow-project" => add(permissions, rule, true, RuleSource::Saved),
        "deny-project" => add(permissions, rule, false, RuleSource::Saved),
        "remove" | "remove-project" => remove(permissions, rule),
        _ => Err(anyhow!(USAGE)),
    };
    match result {
        Ok(done) => services.events.notify(Level::Info, done),
        Err(error) => services.events.notify(Level::Error, format!("{error:#}")),
    }
}

fn show(services: &Services) {
    let mut rules = String::new();
    for entry in services.permissions.rules().0 {
        rules += &format!("{:6} {:40} {}\n", verb(entry.allows), entry.text, entry.source.name());
    }
    if rules.is_empty() {
        rules += "No rules.\n";
    }
    let text = format!("Mode: {}\n\n{rules}\n{USAGE}", services.permissions.mode().name());
    services
        .events
        .show(Event::ShowText { title: "Permissions".to_owned(), text: services.redactor.mask(&text).into_owned() });
}

fn add(permissions: &Permissions, rule: &str, allows: bool, source: RuleSource) -> Result<String> {
    permissions.add_rule(rule, allows, source)?;
    Ok(format!("Added: {} `{rule}` ({}).", verb(allows), source.name()))
}

fn remove(permissions: &Permissions, rule: &str) -> Result<String> {
    let sources = permissions.remove_rule(rule)?;
    ensure!(!sources.is_empty(), "there is no rule `{rule}`");
    match sources.iter().find(|source| matches!(source, RuleSource::Project | RuleSource::User)) {
        Some(config) => Ok(format!("Removed `{rule}` for this session; it is still in {}.", config.name())),
        None => Ok(format!("Removed `{rule}`.")),
    }
}

fn verb(allows: bool) -> &'static str {
    if allows { "allow" } else { "deny" }
}
