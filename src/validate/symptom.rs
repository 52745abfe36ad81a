//! Signs that a check failed for want of something on this machine.

use crate::text::{self, pattern};

#[derive(Clone, Debug, PartialEq)]
pub enum Symptom {
    Tool(String),
    /// A script, make target or package script that the check names.
    Script(String),
    Dependency(String),
    Network,
}

impl Symptom {
    pub fn in_output(output: &str, exit_code: Option<i32>) -> Option<Self> {
        let output = text::tail(output, 256 << 10);
        let first = |pattern: &regex::Regex| {
            Some(pattern.captures(output)?.iter().skip(1).flatten().next()?.as_str().to_owned())
        };
        let tool = pattern!(
            r"(?mx) ^(?:\S*sh|make\S*|\S*env|\S+\.sh):\ (?:line\ \d+:\ |\d+:\ )?['‘]?([^\s:'’]+)['’]?:\ (?:command\ not\ found|not\ found|No\ such\ file\ or\ directory)$
              | ^\S*python[\d.]*:\ No\ module\ named\ (\S+) | ^error:\ no\ such\ command:\ `(\S+)` | ^error:\ '(\S+)'\ is\ not\ installed | ^error:\ linker\ `(\S+)`\ not\ found"
        );
        let dependency = pattern!(
            r"(?mx) ModuleNotFoundError:\ No\ module\ named\ '([\w-]+) | Cannot\ find\ (?:module|package)\ '([@\w][^']*)' | no\ matching\ package\ named\ `(\S+)`
              | no\ required\ module\ provides\ package\ (\S+); | missing\ go\.sum\ entry\ for\ module\ providing\ package\ (\S+)"
        );
        let offline = pattern!(
            r"(?i)network is unreachable|could not resolve host|temporary failure in name resolution|connection refused|ECONNREFUSED"
        );
        let script = pattern!(
            r#"(?mx) ^make:\ \*\*\*\ No\ rule\ to\ make\ target\ .([^']+)'\. | Missing\ script:\ "([^"]+)" | ^\S*python[\d.]*:\ can't\ open\ file\ '(?:.*/)?([^']+)' | ^sh:\ 0:\ cannot\ open\ (\S+):"#
        );
        let unnamed = matches!(exit_code, Some(126 | 127)).then(|| "the check's program".to_owned());
        let missing = first(tool).or(unnamed).map(Self::Tool).or_else(|| first(dependency).map(Self::Dependency));
        missing.or_else(|| first(script).map(Self::Script)).or(offline.is_match(output).then_some(Self::Network))
    }

    pub fn advice(&self) -> String {
        match self {
            Self::Tool(name) => format!("`{name}` was not found or is not executable; install it, or name another check with --check"),
            Self::Script(name) => format!("the project has no `{name}`; name another check with --check"),
Self::Dependency(name) => format!("the dependency `{name}` is missing; install the project's dependencies"),
            Self::Network => "a service or the network cannot be reached; start it, and open a local port with --allow host:localhost:PORT".to_owned(),
        }
    }
}
