//! Shell scripts, and the makefiles and justfiles that hold shell commands for a project in any language.
//!
//! Makefiles are read here and not by `make -n`, which would run their `$(shell …)` calls before anyone permits it.

use std::collections::HashMap;
use std::path::Path;

use regex::Captures;

use crate::lang::LineKind::{FailedStep, MissingProgram, MissingScript, StoppedEarly, Totals};
use crate::lang::package::{quote, read_or_empty};
use crate::lang::probes::Probes;
use crate::lang::recipe::RecipeLine;
use crate::lang::{Grammar, KeepGoing, Language, RecipeBook, RecipeCall, RecipeRunner, Tool};
use crate::text::pattern;

const MAX_INCLUDED_FILES: usize = 20;
/// How deeply a variable may refer to others.
const MAX_EXPANSIONS: usize = 8;
const MAX_EXPANDED_BYTES: usize = 16 << 10;

pub static SHELL: Language = Language {
    name: "Shell",
    extensions: "sh bash bats",
    manifests: "Makefile makefile GNUmakefile justfile Justfile .justfile",
    settings: "*.mk *.just test*.sh *test.sh *tests.sh check*.sh",
    test_files: "*.bats",
    grammars: &[Grammar {
        name: "Shell",
        extensions: "sh bash",
        language: || tree_sitter_bash::LANGUAGE.into(),
        is_exact: false,
        tests: "",
        probes: &PROBES,
        doc_tests: |_, _| Vec::new(),
    }],
    tools: &[Tool::lint("shellcheck"), Tool::test("bats")],
    recipe_runners: &[
        RecipeRunner {
            parse_call: |words| parse_call(words.strip_prefix(&["make"])?),
            load: |folder| load(folder, &["GNUmakefile", "makefile", "Makefile"], Dialect::Make),
            command: |_, name| format!("make {}", quote(name)),
        },
        RecipeRunner {
            parse_call: |words| parse_call(words.strip_prefix(&["just"])?),
            load: |folder| load(folder, &["justfile", "Justfile", ".justfile"], Dialect::Just),
            command: |_, name| format!("just {}", quote(name)),
        },
    ],
    output: &[
        (Totals, r"^make: (?:Nothing to be done for .\S*(?:test|check)|.\S*(?:test|check)\S* is up to date)"),
        (FailedStep, r"^make(?:\[\d+\])?: \[(.*)\] Error \d+ \(ignored\)"),
        (StoppedEarly, r"^Bail out!|\(signal: \d+|Segmentation fault|\(core dumped\)"),
        (
            MissingProgram,
            r"^(?:\S*sh|make\S*|\S*env|\S+\.sh): (?:line \d+: |\d+: )?(?:'|‘)?([^\s:']+?)(?:'|’)?: (?:command not found|not found|No such file or directory)$",
        ),
        (MissingProgram, r"[Cc]ommand not found: (\S+)$"),
        (MissingScript, r"^make: \*\*\* No rule to make target .([^']+)'\.|^sh: 0: cannot open (\S+):"),
    ],
    keep_going: KeepGoing {
        shell_edits: &[
            (r"(^|[;&] +)make( |$)", r#"\1make SHELL="$KEEP_GOING"\2"#),
            (r"(^|[;&] +)just( |$)", r#"\1just --shell "$KEEP_GOING"\2"#),
        ],
        ..KeepGoing::DEFAULT
    },
    ..Language::DEFAULT
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Make,
    Just,
}

fn parse_call<'a>(args: &[&'a str]) -> Option<RecipeCall<'a>> {
    let mut call = RecipeCall::default();
    let mut args = args.iter().copied();
    while let Some(arg) = args.next() {
        if pattern!(r"^(-[sk]|-j\d*|\d+|--silent)$").is_match(arg) {
            continue;
        }
        match arg {
            // The recipes of another file are not known.
            "-f" | "--file" | "--justfile" => return None,
            "-C" => call.folder = args.next(),
            _ if arg.starts_with('-') || arg.contains('=') => call.has_overrides = true,
            _ => call.names.push(arg),
        }
    }
    call.has_overrides |= call.folder.is_some();
    Some(call)
}

fn load(folder: &Path, names: &[&'static str], dialect: Dialect) -> Option<RecipeBook> {
    let mut source = names.iter().map(|name| read_or_empty(&folder.join(name))).find(|source| !source.is_empty())?;
    let mut book = RecipeBook { file: names[0], ..RecipeBook::default() };
    let includes = pattern!(r"(?m)^(?:-?include|import\??) +(.+)").captures_iter(&source);
    let included: Vec<String> = includes.map(|include| include[1].trim_matches(['\'', '"', ' ']).to_owned()).collect();
    for file in included.iter().take(MAX_INCLUDED_FILES) {
        book.is_incomplete = true;
        source = format!("{source}\n{}", read_or_empty(&folder.join(file)));
    }
    let source = source.replace("\\\n", " ");
    let variables = Variables::read(&source, dialect);

    let rule = pattern!(
        r"(?m)^@?([^\s#:=][^\n#:]*?)::?(?:([^=\n][^\n]*))?\n((?:(?:(?:[ \t#]|ifn?(?:eq|def)\b|else\b|endif\b)[^\n]*)?\n)*)"
    );
    for rule in rule.captures_iter(&format!("{source}\n")) {
        let targets = variables.expand(&rule[1]);
        let rest = rule.get(2).map_or("", |rest| rest.as_str()).split('#').next().unwrap_or_default();
        let (prerequisites, inline) = rest.split_once(';').unwrap_or((rest, ""));
        let is_assignment = prerequisites.contains('=') || (dialect == Dialect::Make && targets.contains('='));
        if is_assignment {
            continue;
        }
        let prerequisites = variables.expand(prerequisites);
        // In a justfile, the words after a recipe's name are its parameters.
        let target_count = if dialect == Dialect::Just { 1 } else { usize::MAX };
        for target in targets.split_whitespace().take(target_count) {
            if book.default.is_none() && !target.starts_with('.') {
                book.default = Some(target.to_owned());
            }
            let recipe = book.recipes.entry(target.to_owned()).or_default();
            recipe.before.extend(prerequisites.split_whitespace().map(str::to_owned));
            let indented = rule[3].lines().filter(|line| line.starts_with([' ', '\t']));
            for line in std::iter::once(inline).chain(indented).map(|line| line.trim().trim_start_matches('@')) {
                if !line.is_empty() && !line.starts_with('#') {
                    let command = variables.command(line, target, &prerequisites);
                    recipe.lines.push(RecipeLine { as_written: line.to_owned(), command });
                }
            }
        }
    }
    Some(book)
}

/// The variables that a file sets to plain text.
struct Variables<'a> {
    values: HashMap<&'a str, &'a str>,
    dialect: Dialect,
}

impl<'a> Variables<'a> {
    fn read(source: &'a str, dialect: Dialect) -> Self {
        let mut values = HashMap::new();
        for assignment in pattern!(r"(?m)^(?:export )?([\w.-]+)[ \t]*[:?]*=[ \t]*([^#\n]*)").captures_iter(source) {
            let (_, [name, value]) = assignment.extract();
            let value = if dialect == Dialect::Just { value.trim().trim_matches(['"', '\'']) } else { value.trim() };
            values.entry(name).or_insert(value);
        }
        values.entry("MAKE").or_insert("make");
        values.entry("CC").or_insert("cc");
        Self { values, dialect }
    }

    /// Replaces the references to variables. What only make could compute becomes an unknown variable of the shell.
    fn expand(&self, text: &str) -> String {
        let reference = match self.dialect {
            Dialect::Make => pattern!(r"\$\(([^()]*)\)|\$\{([^{}]*)\}"),
            Dialect::Just => pattern!(r"\{\{ *(.*?) *\}\}"),
        };
        let value = |groups: &Captures| {
            let name = groups.get(1).or_else(|| groups.get(2)).map_or("", |name| name.as_str());
            self.values.get(name).copied().unwrap_or("$UNKNOWN")
        };
        let mut text = text.to_owned();
        for _ in 0..MAX_EXPANSIONS {
            if text.len() > MAX_EXPANDED_BYTES || !reference.is_match(&text) {
                break;
            }
            text = reference.replace_all(&text, value).into_owned();
        }
        text
    }

    /// Returns a line of a recipe as the shell gets it.
    fn command(&self, line: &str, target: &str, prerequisites: &str) -> String {
        if self.dialect == Dialect::Just {
            return self.expand(line.trim_start_matches('-'));
        }
        let first = prerequisites.split_whitespace().next().unwrap_or_default();
        let expand = |text| self.expand(text).replace("$@", target).replace("$<", first).replace("$^", prerequisites);
        // `$$` is the shell's own `$`.
        let command = line.split("$$").map(expand).collect::<Vec<_>>().join("$");
        command.trim_start_matches(['@', '-', '+', ' ']).to_owned()
    }
}

const PROBES: Probes = Probes {
    query: r#"
(program (_) @statement)
(compound_statement "{" (_) @statement)
(subshell (_) @statement)
(do_group (_) @statement)
(if_statement (_) @statement)
(elif_clause (_) @statement)
(else_clause (_) @statement)
(case_item ")" (_) @statement)
[(function_definition) (case_item) (elif_clause) (else_clause)] @guard
"#,
    // The next statement may read `$?`, so the probe hands it on, in a way that `set -e` does not object to.
    statement: r#"(probe_status=$?; : >>'{mark}'; exit "$probe_status") && :; "#,
    looks_for_runner: r"BATS_TEST|SHUNIT_",
    ..Probes::DEFAULT
};
