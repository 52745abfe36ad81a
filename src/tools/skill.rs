//! `skill` loads a skill's instructions, or one of its other files.

use std::path::Path;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{parse_arguments, spec};
use super::{Audience, CallDescription, PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::llm::{Call, ResultKind, ToolSpec};
use crate::protocol::CallKind;
use crate::runtime::CallHandle;
use crate::text;
use crate::workspace::library::Skill;
use crate::workspace::{follow_links, kinds};

const MAX_ENTRIES_VISITED: usize = 200;

pub struct LoadSkill;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    name: String,
    /// One of the skill's other files
    file: Option<String>,
}

impl Tool for LoadSkill {
    fn spec(&self) -> ToolSpec {
        spec::<Args>("skill", "Load one of the listed skills, when the task fits its description.")
    }

    fn is_offered(&self, to: &Audience) -> bool {
        to.has_skills
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        Ok(Box::new(parse_arguments::<Args>(call)?))
    }
}

#[async_trait]
impl PreparedCall for Args {
    fn describe(&self) -> CallDescription {
        CallDescription::new(CallKind::Read, format!("skill {}", self.name))
    }

    async fn run(self: Box<Self>, context: &ToolContext, _call: &mut CallHandle) -> Result<ToolOutput, ToolError> {
        let Some(skill) = context.skills.iter().find(|skill| skill.name.eq_ignore_ascii_case(&self.name)) else {
            let names: Vec<&str> = context.skills.iter().map(|skill| skill.name.as_str()).collect();
            return Err(ToolError::Failed(format!(
                "there is no such skill for you to load; there are {}",
                text::list(&names, 50)
            )));
        };
        let folder = follow_links(&skill.folder);
        let (text, kind) = match &self.file {
            Some(file) => (read_file(&folder, file)?, ResultKind::Output),
            None => (instructions(skill, &folder), ResultKind::Instructions),
        };
        let summary = text::count(text.lines().count(), "line");
        Ok(ToolOutput { kind, ..ToolOutput::new(text, summary) })
    }
}

fn read_file(folder: &Path, file: &str) -> Result<String, ToolError> {
    let path = follow_links(&folder.join(file));
    if !path.starts_with(folder) || kinds::is_secret(&path) {
        return Err(ToolError::failed("that file is not part of the skill"));
    }
    text::read(&path).map_err(ToolError::failed)
}

fn instructions(skill: &Skill, folder: &Path) -> String {
    let mut text = format!("<instructions from=\"the skill {}\">\n{}\n</instructions>", skill.name, skill.body);
    let other_files: Vec<String> = ignore::Walk::new(folder)
        .flatten()
        .take(MAX_ENTRIES_VISITED)
        .filter(|entry| entry.path().is_file() && !entry.file_name().eq_ignore_ascii_case("SKILL.md"))
        .filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.display().to_string()))
        .collect();
    if !other_files.is_empty() {
        let names = text::list(&other_files, 50);
        text += &format!("\n[Its other files, in {}, which this tool reads by `file`: {names}]", folder.display());
    }
    text
}
