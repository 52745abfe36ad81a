//! What the model is given besides its own exchanges: its tools, the repository's facts, and the user's messages.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::session::Session;
use crate::config::{Api, Profile};
use crate::llm::{HOSTED_SEARCH, Item};
use crate::protocol::{Event, Level};
use crate::text::{self, pattern};
use crate::tools::{self, Observer, Reader, read_file};
use crate::workspace::{kinds, library, overview};
use crate::{context, validate};

const MAX_MENTIONS: usize = 10;
const MCP_PATIENCE: Duration = Duration::from_secs(2);

impl Session {
    pub fn system_prompt(&self) -> String {
        let purpose =
            self.role.profile.iter().map(|profile| {
                format!("\nIn this conversation you are the agent `{}`.\n{}\n", profile.name, profile.body)
            });
        std::iter::once(context::SYSTEM_PROMPT.to_owned()).chain(purpose).collect()
    }

    /// Only between turns, as a change of tools costs the provider's cache.
    pub async fn choose_tools(&mut self) {
        let (desk, settings) = (self.desk.clone(), self.desk.settings());
        let was_starting = desk.mcp.is_starting();
        desk.start_servers();
        let patience = if self.tools.is_empty() || !was_starting { MCP_PATIENCE } else { Duration::ZERO };
        let from_servers = self.cancel.run_until_cancelled(desk.mcp.specs(patience)).await.unwrap_or_default();
        if desk.mcp.is_starting() {
            desk.notify(Level::Info, "An MCP server is still starting, so this turn goes without its tools.");
        }
        let lacks_search = self.client.endpoint.api != Api::Responses;
        if lacks_search && self.tools.is_empty() && tools::web_args::is_switched_on(HOSTED_SEARCH, &desk.rules.lock()) {
            desk.notify(Level::Info, "web_search is not offered, as only the Responses API has it.");
        }
        let is_usable = |name: &str| match name {
            "skill" => !self.talk.skills.is_empty(),
            HOSTED_SEARCH if lacks_search => false,
            "web_fetch" | "package_search" | HOSTED_SEARCH => tools::web_args::is_switched_on(name, &desk.rules.lock()),
            _ => true,
        };
        let is_allowed = |name: &str| {
            settings.launch.allowed_tools.as_ref().is_none_or(|allowed| allowed.iter().any(|tool| tool == name))
        };
        self.tools = tools::specs()
            .into_iter()
            .chain(from_servers)
            .filter(|tool| is_usable(&tool.name) && is_allowed(&tool.name) && self.role.offers(&tool.name))
            .collect();
    }

    /// The repository's facts, its instructions and the memory, once at the start.
    pub fn brief(&mut self) {
        let (desk, settings) = (self.desk.clone(), self.desk.settings());
        let (mut skills, faults) = library::skills(&desk.workspace);
        skills.retain(|skill| {
            self.role
                .profile
                .iter()
                .filter_map(|profile| profile.skills.as_ref())
                .all(|wanted| wanted.contains(&skill.name))
        });
        self.talk.skills = skills;
        if !self.talk.history.items().is_empty() {
            return;
        }
        let entry =
            |name: &str, description: &str| format!("- {name}: {}\n", text::fit(&description.replace('\n', " "), 1000));
        let (mut agents, mut faults) = (String::new(), faults);
        for (name, profile) in Profile::all(&settings).into_iter().filter(|_| !self.role.is_sub_agent) {
            profile.map_or_else(
                |error| faults.push(format!("Skipped an agent: {error:#}")),
                |profile| agents += &entry(&name, &profile.description),
            );
        }
        faults.retain(|_| !self.role.is_sub_agent);
        if let Some(profile) = &self.role.profile {
            let missing = profile
                .skills
                .iter()
                .flatten()
                .filter(|name| !self.talk.skills.iter().any(|skill| skill.name == **name));
            faults.extend(missing.map(|name| profile.fault(name, &format!("there is no skill `{name}`")).to_string()));
        }
        for fault in faults {
            desk.notify(Level::Warning, fault);
        }
        let skills: String = self.talk.skills.iter().map(|skill| entry(&skill.name, &skill.description)).collect();
        let lists: String = [("agents", agents), ("skills", skills)]
            .iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(tag, list)| format!("\n<{tag}>\n{list}</{tag}>"))
            .collect();
        let briefing = tokio::task::block_in_place(|| {
            let checks = Some(self.users_checks())
                .filter(|checks| !checks.is_empty())
                .unwrap_or_else(|| validate::at_root(&desk.workspace).into_iter().map(|check| check.command).collect());
            overview::describe(&desk.workspace, &checks) + &lists + &self.talk.instructions.at_start(&desk.workspace)
        });
        self.pass_on_instructions(briefing);
        if let Some(index) = self.recall() {
            self.remember(Item::Standing(index));
        }
    }

    /// The user's message, and the files that it names with `@`.
    pub fn hear(&mut self, text: &str) {
        self.desk.show(Event::UserMessage(text.to_owned()));
        self.remember(Item::User(text.to_owned()));
        self.turn.messages += 1;
        for words in [&mut self.turn.task, &mut self.turn.users_words] {
            *words += &format!("{text}\n");
        }
        let desk = self.desk.clone();
        let mentions =
            pattern!(r#"(?:^|[\s(])@(?:"([^"]+)"|(\S+))"#).captures_iter(text).map(|groups| groups.extract::<1>().1[0]);
        let paths = mentions.filter_map(|word| {
            [word, word.trim_end_matches(['.', ',', ':', ';', '?', '!', ')'])]
                .into_iter()
                .find(|path| desk.workspace.resolve(path).is_file())
        });
        let paths: Vec<&str> = paths.take(MAX_MENTIONS).collect();
        self.learn_secrets(paths.iter().map(|path| desk.workspace.resolve(path)));
        for path in paths {
            let reader = Reader {
                workspace: &desk.workspace,
                redactor: &desk.redactor,
                may_show: &|_| false,
                focus: "",
                index: &desk.index,
                cancel: &self.cancel,
            };
            let read = Observer::ReadFile(read_file::Args { path: path.to_owned(), offset: None, limit: None });
            // Naming a file is the user's consent to its being read, short of a deny rule.
            match self.denial_of_read(path).map_or_else(|| read.run(&reader), Err) {
                Ok(observation) => {
                    self.remember(Item::Note(format!("<file path=\"{path}\">\n{}</file>", observation.text)));
                    for image in observation.images {
                        self.remember(image);
                    }
                    self.absorb(observation.file_views);
                    self.enter(&desk.workspace.resolve(path));
                }
                Err(why) => desk.notify(Level::Warning, format!("Not attached: {why}.")),
            }
        }
    }

    /// Learns the values in the top folder's secret files and in those of `named`, for what cannot wait for the first scan.
    pub fn learn_secrets(&self, named: impl Iterator<Item = PathBuf>) {
        let at_top = self.desk.workspace.root.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        for path in at_top.chain(named).filter(|path| kinds::is_secret(path)) {
            self.desk.redactor.learn_assignments(&text::read(&path).unwrap_or_default());
        }
    }

    /// Passes on the instructions of the folders that the work has entered.
    pub fn enter(&mut self, path: &Path) {
        let instructions = self.talk.instructions.on_the_way_to(&self.desk.workspace, path);
        if !instructions.is_empty() {
            self.pass_on_instructions(instructions.trim().to_owned());
        }
    }

    fn pass_on_instructions(&mut self, text: String) {
        for fault in std::mem::take(&mut self.talk.instructions.faults) {
            self.desk.notify(Level::Warning, fault);
        }
        self.remember(Item::Standing(text));
    }
}
