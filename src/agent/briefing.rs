//! What the model is told at the start of a conversation: the repository's facts, its instructions and the memory.

use super::conversation::Conversation;
use super::role::Role;
use crate::config::Profile;
use crate::llm::{Item, Origin};
use crate::protocol::Level;
use crate::runtime::{ProjectMemory, TurnEnv};
use crate::workspace::library::{self, Skill};
use crate::workspace::overview;
use crate::{text, validate};

const MAX_DESCRIPTION_COLUMNS: usize = 1000;

const DISPOSABLE: &str = "<note>\nThis machine is disposable, and nobody is there to ask. There is no sandbox: use the \
    network, install packages and change files outside the workspace as the task needs. A command that you start with \
    background: true stays running after your turn.\n</note>";

/// Briefs the model if the conversation is new. Returns the skills that the role may load.
pub fn brief(conversation: &mut Conversation, env: &TurnEnv, role: &Role, memory: &ProjectMemory) -> Vec<Skill> {
    let (mut skills, mut faults) = library::skills(&env.workspace);
    let wanted_skills = role.profile().and_then(|profile| profile.skills.as_ref());
    if let Some(wanted) = wanted_skills {
        skills.retain(|skill| wanted.contains(&skill.name));
    }
    if !conversation.history().items().is_empty() {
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
        overview::describe(&env.workspace, &checks) + &lists + &conversation.take_top_instructions()
    });
    conversation.push_instructions(briefing);
    if env.settings.launch.flags.is_disposable {
        conversation.push(Item::Program(Origin::Instructions, DISPOSABLE.to_owned()));
    }
    match memory.open().and_then(|mut memory| memory.index()) {
        Ok(Some(index)) => conversation.push(Item::Program(Origin::Memory, format!("<memory>\n{index}</memory>"))),
        Ok(None) => {}
        Err(error) => env.events.notify(Level::Warning, format!("Going on without the memory: {error:#}.")),
    }
    skills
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
