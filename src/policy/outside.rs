//! The rulings on calls that leave the program.

use super::decide::{PolicyContext, Ruling};
use crate::config::Rule;
use crate::protocol::Mode;

#[derive(Debug)]
pub enum Outside {
    Mcp(String),
    Site { host: String, port: u16 },
    Registry,
}

impl Outside {
    fn is_named_by(&self, rule: &Rule) -> bool {
        match (self, rule) {
            (Self::Mcp(name), Rule::Command(words)) => *words == [name.as_str()],
            (Self::Site { .. }, Rule::Command(words)) => *words == ["web_fetch"],
            (Self::Registry, Rule::Command(words)) => *words == ["package_search"],
            (Self::Site { host, port }, rule) => rule.names_site(host, *port),
            _ => false,
        }
    }

    /// Denying is loose: a whole server, a trailing `*`, or a name as its server spells it.
    fn is_of_server(&self, rule: &Rule) -> bool {
        let (Self::Mcp(name), Rule::Command(words)) = (self, rule) else { return false };
        let start = words[0].trim_end_matches('*').replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let rest = name.strip_prefix(&start).filter(|_| start.starts_with("mcp__"));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("__") || words[0].ends_with('*'))
    }

    pub(super) fn rule(&self, PolicyContext { mode, rules, .. }: PolicyContext) -> (Ruling, String) {
        let under_domain = |rule: &Rule| matches!((self, rule), (Self::Site { host, .. }, Rule::Host { name, port: None }) if host.trim_end_matches('.').ends_with(&format!(".{name}")));
        let covers = |rule: &Rule| self.is_named_by(rule) || under_domain(rule) || self.is_of_server(rule);
        if let Some(entry) = rules.denying().find(|entry| covers(&entry.rule)) {
            return (Ruling::Deny, format!("the rule `{}` ({}) denies it", entry.text, entry.source.name()));
        }
        let is_allowed = mode == Mode::Bypass || rules.allowing().any(|entry| self.is_named_by(&entry.rule));
        match self {
            Self::Mcp(_) if mode == Mode::Plan => (Ruling::Deny, "plan mode only reads".to_owned()),
            _ if is_allowed => (Ruling::Allow, String::new()),
            Self::Mcp(_) => (Ruling::Ask, "an MCP tool runs outside the sandbox".to_owned()),
            _ => (Ruling::Ask, "this leaves the machine".to_owned()),
        }
    }

    pub(super) fn own_rule(&self) -> String {
        match self {
            Self::Mcp(name) => name.clone(),
            Self::Site { host, port: 80 | 443 } => format!("host:{host}"),
            Self::Site { host, port } => format!("host:{host}:{port}"),
            Self::Registry => "package_search".to_owned(),
        }
    }
}
