//! The rulings on calls that leave the program: MCP tools, web pages and package registries.

use super::Reason;
use super::decide::{PolicyContext, Ruling};
use crate::config::Rule;
use crate::protocol::Mode;

/// Where such a call goes.
#[derive(Debug)]
pub enum Outside {
    /// A tool whose effects the policy cannot see, such as an MCP server's. It asks unless a rule is its name, and is
    /// denied in plan mode.
    Tool {
        name: String,
        /// The reason that the prompt gives.
        why: &'static str,
    },
    Site {
        host: String,
        port: u16,
    },
    Registry,
}

impl Outside {
    pub(super) fn rule(&self, context: PolicyContext) -> (Ruling, Reason) {
        let PolicyContext { mode, rules, .. } = context;
        if let Some(entry) = rules.denying().find(|entry| self.is_denied_by(&entry.rule)) {
            return (Ruling::Deny, Reason::denied_by(entry));
        }
        let is_allowed = mode == Mode::Bypass || rules.allowing().any(|entry| self.is_named_by(&entry.rule));
        match self {
            Self::Tool { .. } if mode == Mode::Plan => (Ruling::Deny, Reason::PlanMode(None)),
            _ if is_allowed => (Ruling::Allow, Reason::Allowed),
            Self::Tool { why, .. } => (Ruling::Ask, Reason::OpaqueTool(why)),
            _ => (Ruling::Ask, Reason::LeavesMachine),
        }
    }

    /// The narrowest rule that allows this call.
    pub(super) fn suggested_rule(&self) -> String {
        match self {
            Self::Tool { name, .. } => name.clone(),
            Self::Site { host, port: 80 | 443 } => format!("host:{host}"),
            Self::Site { host, port } => format!("host:{host}:{port}"),
            Self::Registry => "package_search".to_owned(),
        }
    }

    fn is_named_by(&self, rule: &Rule) -> bool {
        match (self, rule) {
            (Self::Tool { name, .. }, Rule::Command(words)) => *words == [name.as_str()],
            (Self::Site { .. }, Rule::Command(words)) => *words == ["web_fetch"],
            (Self::Registry, Rule::Command(words)) => *words == ["package_search"],
            (Self::Site { host, port }, rule) => rule.matches_host(host, *port),
            _ => false,
        }
    }

    /// A deny rule also covers a site's subdomains, and all the tools of an MCP server.
    fn is_denied_by(&self, rule: &Rule) -> bool {
        let is_covered = match (self, rule) {
            (Self::Site { host, .. }, Rule::Host { name, port: None }) => {
                host.trim_end_matches('.').ends_with(&format!(".{name}"))
            }
            (Self::Tool { name: tool, .. }, Rule::Command(words)) => covers_mcp_tool(&words[0], tool),
            _ => false,
        };
        is_covered || self.is_named_by(rule)
    }
}

/// The rule may name a whole server, end in `*`, or have characters that are replaced in the tool's full name.
fn covers_mcp_tool(rule: &str, tool: &str) -> bool {
    let prefix = rule.trim_end_matches('*').replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let Some(rest) = tool.strip_prefix(&prefix) else { return false };
    prefix.starts_with("mcp__") && (rest.is_empty() || rest.starts_with("__") || rule.ends_with('*'))
}
