use schemars::JsonSchema;
use serde::Deserialize;

use super::Observation;
use crate::llm::ToolSpec;
use crate::text;
use crate::workspace::library::Skill;
use crate::workspace::{follow_links, kinds};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    pub name: String,
    /// One of the skill's other files
    pub file: Option<String>,
}

pub fn spec() -> ToolSpec {
    super::spec::<Args>("skill", "Load one of the listed skills, when the task fits its description.")
}

pub fn run(args: &Args, skills: &[Skill]) -> Result<Observation, String> {
    let names: Vec<&str> = skills.iter().map(|skill| skill.name.as_str()).collect();
    let skill = skills
        .iter()
        .find(|skill| skill.name.eq_ignore_ascii_case(&args.name))
        .ok_or_else(|| format!("there is no such skill; there are {}", text::list(&names, 50)))?;
    let folder = follow_links(&skill.folder);
    let text = match args.file.as_ref().map(|file| follow_links(&folder.join(file))) {
        Some(path) if !path.starts_with(&folder) || kinds::is_secret(&path) => {
            return Err("that file is not part of the skill".to_owned());
        }
        Some(path) => text::read(&path).map_err(|error| error.to_string())?,
        None => {
            let entries = ignore::Walk::new(&folder)
                .flatten()
                .take(200)
                .filter(|entry| entry.path().is_file() && !entry.file_name().eq_ignore_ascii_case("SKILL.md"));
            let files: Vec<String> = entries
                .filter_map(|entry| Some(entry.path().strip_prefix(&folder).ok()?.display().to_string()))
                .collect();
            let more = if files.is_empty() {
                String::new()
            } else {
                format!(
                    "\n[Its other files, in {}, which this tool reads by `file`: {}]",
                    folder.display(),
                    text::list(&files, 50)
                )
            };
            format!("<instructions from=\"the skill {}\">\n{}\n</instructions>{more}", skill.name, skill.body)
        }
    };
    Ok(Observation { summary: text::count(text.lines().count(), "line"), text, ..Observation::default() })
}
