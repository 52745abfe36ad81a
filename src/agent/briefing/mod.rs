//! What the model is told at the start of a conversation: the repository's facts, its instructions and the memory.
//! When any of that changes, the change is appended, so that the provider's cache holds.

pub mod piped_input;

use anyhow::Result;

use super::conversation::Conversation;
use super::role::Role;
use crate::config::Profile;
use crate::llm::{Item, Origin};
use crate::logging::LogError;
use crate::protocol::Level;
use crate::runtime::{Services, TurnEnv};
use crate::workspace::library::{self, Skill};
use crate::workspace::overview;
use crate::{text, validate};

const MAX_DESCRIPTION_COLUMNS: usize = 1000;

const DISPOSABLE: &str = "<note>\nThis machine is disposable, and nobody is there to ask. There is no sandbox: use the \
    network, install packages and change files outside the workspace as the task needs. A command that you start with \
    background: true stays running after your turn.\n</note>";

/// Briefs the model if the conversation is new, and otherwise brings it up to date. Returns the skills that the role
/// may load.
pub fn brief(conversation: &mut Conversation, env: &TurnEnv, role: &Role, services: &Services) -> Vec<Skill> {
    conversation.set_read_filter(services.permissions.read_filter(&env.workspace));
    let (mut skills, mut faults) = library::skills(&env.workspace);
    skills.retain(|skill| !skill.is_for_user_only);
    let wanted_skills = role.profile().and_then(|profile| profile.skills.as_ref());
    if let Some(wanted) = wanted_skills {
        skills.retain(|skill| wanted.contains(&skill.name));
    }
    if !conversation.history().items().is_empty() {
        renew_date(conversation);
        renew_memory(conversation, services);
        return skills;
    }

    let mut lists = String::new();
    if role.may_delegate() {
        lists += &tagged("agents", &list_agents(env, &mut faults));
    } else {
        // The main agent's briefing has named the faulty skills already.
        faults.clear();
    }
    lists += &tagged("skills", &skills.iter().map(|skill| entry(&skill.name, &skill.description)).collect::<String>());
    if let (Some(profile), Some(wanted)) = (role.profile(), wanted_skills) {
        let missing = wanted.iter().filter(|name| !skills.iter().any(|skill| skill.name == **name));
        faults.extend(missing.map(|name| profile.error_at(name, &format!("there is no skill `{name}`")).to_string()));
    }
    for fault in faults {
        env.events.notify(Level::Warning, fault);
    }

    let briefing = tokio::task::block_in_place(|| {
        let mut checks = role.required_checks(&env.settings);
        if checks.is_empty() {
            checks = validate::root_checks(&env.workspace).into_iter().map(|check| check.command).collect();
        }
        overview::describe(&env.workspace, &checks) + &lists
    });
    conversation.push_instructions(&briefing);
    if env.settings.launch.flags.is_disposable {
        conversation.push(Item::Program(Origin::Instructions, DISPOSABLE.to_owned()));
    }
    if let Err(error) = send_memory(conversation, env, role, services) {
        env.events.notify(Level::Warning, format!("Going on without the memory: {error:#}."));
    }
    skills
}

fn send_memory(conversation: &mut Conversation, env: &TurnEnv, role: &Role, services: &Services) -> Result<()> {
    let mut memory = services.memory.open()?;
    if let Some(index) = memory.index()? {
        push_memory(conversation, &index);
    }
    if role.may_delegate()
        && let Some(warning) = memory.overflow_warning()
    {
        env.events.notify(Level::Warning, warning);
    }
    Ok(())
}

/// Tells the model what the user has added to the memory, rewritten or forgotten since it was sent the index.
pub fn renew_memory(conversation: &mut Conversation, services: &Services) {
    let Some(memory) = services.memory.open().log_error("cannot open the memory") else { return };
    let sent = conversation.history().items().iter().filter_map(|item| match item {
        Item::Program(Origin::Memory, text) => Some(text.as_str()),
        _ => None,
    });
    if let Some(news) = memory.news(&sent.collect::<Vec<_>>()) {
        push_memory(conversation, &news);
    }
}

fn push_memory(conversation: &mut Conversation, text: &str) {
    conversation.push(Item::Program(Origin::Memory, format!("<memory>\n{text}</memory>")));
}

/// Tells the model the date, if it has not been told today's.
fn renew_date(conversation: &mut Conversation) {
    let today = overview::today();
    let items = conversation.history().items();
    if !items.iter().any(|item| matches!(item, Item::Program(_, text) if text.contains(&today))) {
        conversation.push_note(&format!("Today is {today}."));
    }
}

fn list_agents(env: &TurnEnv, faults: &mut Vec<String>) -> String {
    let mut list = String::new();
    for (name, profile) in Profile::all(&env.settings) {
        match profile {
            Ok(profile) => list += &entry(&name, &profile.description),
            Err(error) => faults.push(format!("Skipped an agent: {error:#}")),
        }
    }
    list
}

fn entry(name: &str, description: &str) -> String {
    format!("- {name}: {}\n", text::fit(&description.replace('\n', " "), MAX_DESCRIPTION_COLUMNS))
}

fn tagged(tag: &str, list: &str) -> String {
    if list.is_empty() { String::new() } else { format!("\n<{tag}>\n{list}</{tag}>") }
}
