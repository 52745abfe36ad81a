//! The model's tools. Each lives in one file, which says what the tool takes, when it is offered, what approval it
//! needs and what it does. To add one, implement [`Tool`] in a new file and name it in [`built_in`].

mod apply_patch;
mod ask_user;
mod delegate;
mod edit_call;
mod edit_lines;
mod find_code;
mod find_tools;
mod list_dir;
pub mod mcp;
mod mcp_tool;
mod memory;
mod output;
mod package_search;
mod read_call;
mod read_file;
mod read_output;
mod search;
mod shell;
mod skill;
mod tool;
mod toolbox;
mod update_plan;
mod web;
mod web_fetch;
mod web_search;

use std::sync::Arc;

pub use self::delegate::{SubAgent, SubAgents};
pub use self::output::{ToolError, ToolOutput};
pub use self::read_file::read_mentioned_file;
pub use self::tool::{Audience, CallDescription, PreparedCall, Tool, ToolContext};
pub use self::toolbox::{ToolSet, Toolbox, specs, unknown, with_known_tools};
use crate::context::embed::Embedder;

/// Returns the built-in tools, in the order in which the model is sent them.
fn built_in(embedder: &Arc<Embedder>) -> Vec<Arc<dyn Tool>> {
    vec![
        Arc::new(read_file::ReadFile),
        Arc::new(list_dir::ListDir),
        Arc::new(search::Search),
        Arc::new(find_code::FindCode::new(embedder.clone())),
        Arc::new(read_output::ReadOutput),
        Arc::new(update_plan::UpdatePlan),
        Arc::new(ask_user::AskUser),
        Arc::new(apply_patch::ApplyPatch),
        Arc::new(edit_lines::EditLines),
        Arc::new(shell::Shell),
        Arc::new(delegate::Delegate),
        Arc::new(skill::LoadSkill),
        Arc::new(memory::UseMemory::new(embedder.clone())),
        Arc::new(web_fetch::WebFetch),
        Arc::new(package_search::PackageSearch),
        Arc::new(web_search::WebSearch),
    ]
}
