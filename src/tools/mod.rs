//! The model's tools: their arguments, and the work of those that only observe. The agent authorises and runs them.

pub mod apply_patch;
pub mod ask_user;
pub mod delegate;
pub mod edit_lines;
pub mod find_code;
pub mod list_dir;
pub mod mcp;
pub mod memory;
pub mod read_file;
pub mod read_output;
pub mod search;
pub mod shell;
pub mod skill;
pub mod update_plan;
pub mod web;
pub mod web_args;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::config::Profile;
use crate::llm::{Call, Item, ToolSpec, strict_schema};
use crate::text;
use crate::text::redact::Redactor;
use crate::workspace::Workspace;

pub enum Request {
    Observe(Observer),
    ReadOutput(read_output::Args),
    UpdatePlan(update_plan::Args),
    AskUser(ask_user::Args),
    ApplyPatch(String),
    EditLines(edit_lines::Args),
    Shell(shell::Args),
    Delegate(delegate::Args),
    Skill(skill::Args),
    Memory(memory::Args),
    Fetch(web_args::Fetch),
    PackageSearch(web_args::PackageSearch),
    Mcp(serde_json::Map<String, serde_json::Value>),
}

/// A call that only reads files.
pub enum Observer {
    ReadFile(read_file::Args),
    ListDir(list_dir::Args),
    Search(search::Args),
    FindCode(find_code::Args),
}

/// What an observing tool may use.
pub struct Reader<'a> {
    pub workspace: &'a Workspace,
    pub redactor: &'a Redactor,
    /// For files that a search comes across: whether they may be shown without asking.
    pub may_show: &'a dyn Fn(&Path) -> bool,
    /// The task and the plan, against which long results are ranked.
    pub focus: &'a str,
    pub index: &'a find_code::Index,
    pub cancel: &'a CancellationToken,
}

#[derive(Default)]
pub struct Observation {
    /// For the model.
    pub text: String,
    /// A few words for the user.
    pub summary: String,
    pub file_views: Vec<FileView>,
    /// Sent after the results, as no provider takes them inside one.
    pub images: Vec<Item>,
}

/// Lines of a file, from 0, that the model was shown.
pub struct FileView {
    pub path: PathBuf,
    pub bytes: Arc<[u8]>,
    pub lines: Vec<usize>,
    /// Asked for by name, rather than found by the way.
    pub is_deliberate: bool,
}

fn spec<Args: JsonSchema>(name: &'static str, description: &'static str) -> ToolSpec {
    ToolSpec {
        name: name.to_owned(),
        description: description.to_owned(),
        parameters: strict_schema::<Args>(),
        is_strict: true,
        grammar: None,
    }
}

pub fn specs() -> Vec<ToolSpec> {
    let observing = [read_file::spec(), list_dir::spec(), search::spec(), find_code::spec(), read_output::spec()];
    let acting = [
        update_plan::spec(),
        ask_user::spec(),
        apply_patch::spec(),
        edit_lines::spec(),
        shell::spec(),
        delegate::spec(),
        skill::spec(),
        memory::spec(),
    ];
    observing.into_iter().chain(acting).chain(web_args::specs()).collect()
}

/// The first of `names` that is no tool, and what to say of it.
pub fn unknown(names: &[String]) -> Option<(&str, String)> {
    let known: Vec<String> = specs().into_iter().map(|spec| spec.name).collect();
    let name = names.iter().find(|name| !known.contains(name) && !name.starts_with("mcp__"))?;
    Some((name, format!("there is no tool `{name}`; the tools are {}", known.join(", "))))
}

pub fn with_known_tools(profile: Profile) -> anyhow::Result<Profile> {
    profile
        .tools
        .as_deref()
        .and_then(unknown)
        .map_or(Ok(()), |(name, fault)| Err(profile.fault(name, &fault)))
        .map(|()| profile)
}

fn arguments<Args: DeserializeOwned>(call: &Call) -> Result<Args, String> {
    let json = if call.input.trim().is_empty() { "{}" } else { &call.input };
    let parsed = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json));
    parsed.map_err(|error| format!("invalid arguments for {}: {}", call.name, text::clip(&error.to_string(), 500)))
}

/// The error is for the model to act on.
pub fn parse(call: &Call, offered: &[ToolSpec]) -> Result<Request, String> {
    let names: Vec<&str> = offered.iter().map(|spec| spec.name.as_str()).collect();
    Ok(match names.iter().find(|name| **name == call.name).copied() {
        Some("read_file") => Request::Observe(Observer::ReadFile(arguments(call)?)),
        Some("list_dir") => Request::Observe(Observer::ListDir(arguments(call)?)),
        Some("search") => Request::Observe(Observer::Search(arguments(call)?)),
        Some("find_code") => Request::Observe(Observer::FindCode(arguments(call)?)),
        Some("read_output") => Request::ReadOutput(arguments(call)?),
        Some("update_plan") => Request::UpdatePlan(arguments(call)?),
        Some("ask_user") => Request::AskUser(arguments(call)?),
        Some("apply_patch") if call.freeform => Request::ApplyPatch(call.input.clone()),
        Some("apply_patch") => Request::ApplyPatch(arguments::<apply_patch::Args>(call)?.input),
        Some("edit_lines") => Request::EditLines(arguments(call)?),
        Some("delegate") => Request::Delegate(arguments(call)?),
        Some("skill") => Request::Skill(arguments(call)?),
        Some("memory") => Request::Memory(arguments(call)?),
        Some("web_fetch") => Request::Fetch(arguments(call)?),
        Some("package_search") => Request::PackageSearch(arguments(call)?),
        Some(name) if name.starts_with("mcp__") => Request::Mcp(arguments(call)?),
        Some("shell") => Request::Shell(arguments(call)?),
        _ => {
            return Err(format!(
                "there is no tool `{}`; the tools are {}",
                text::fit(&call.name, 80),
                names.join(", ")
            ));
        }
    })
}

impl Observer {
    pub fn path(&self) -> &str {
        match self {
            Self::ReadFile(args) => &args.path,
            Self::FindCode(_) => ".",
            Self::ListDir(list_dir::Args { path, .. }) | Self::Search(search::Args { path, .. }) => {
                path.as_deref().unwrap_or(".")
            }
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::ReadFile(args) => format!("read {}", args.path),
            Self::FindCode(args) => format!("find {}", args.question),
            Self::ListDir(_) => format!("list {}", self.path()),
            Self::Search(args) => format!("search {}", args.pattern),
        }
    }

    pub fn run(&self, reader: &Reader) -> Result<Observation, String> {
        let path = reader.workspace.resolve(self.path());
        let observed = match self {
            _ if !path.exists() => Err(absence(reader.workspace, &path)),
            Self::ReadFile(args) => read_file::run(args, &path, reader),
            Self::FindCode(args) => find_code::run(args, reader),
            Self::ListDir(args) => list_dir::run(args, &path, reader),
            Self::Search(args) => search::run(args, &path, reader),
        };
        observed.map_err(|why| format!("{}: {why}", self.path()))
    }
}

fn absence(workspace: &Workspace, path: &Path) -> String {
    if let Some(error) = path.metadata().err().filter(|error| error.kind() != std::io::ErrorKind::NotFound) {
        return error.to_string();
    }
    let namesakes =
        workspace.walker(&workspace.root).build().flatten().take(if workspace.is_home() { 0 } else { 5000 });
    let namesakes: Vec<String> = namesakes
        .filter(|entry| Some(entry.file_name()) == path.file_name())
        .map(|entry| workspace.show(entry.path()))
        .collect();
    if namesakes.is_empty() {
        "no such file or folder".to_owned()
    } else {
        format!("no such file or folder; there is {}", text::list(&namesakes, 3))
    }
}
