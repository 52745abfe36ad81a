//! Matches a line of a tool's output against the patterns of all languages.

use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Captures, Regex, RegexBuilder, RegexSet, RegexSetBuilder};

/// What a line of output says. Unless a variant says otherwise, its pattern's groups hold the name of what it is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// A runner's totals. They are read from the groups `passed`, `failed` and `skipped`, or else from the line's words.
    Totals,
    FailedTest,
    /// The result of a whole test program, whose name is in the group `passed`, `failed` or `skipped`.
    TestProgram,
    /// The heading of a list of failing tests.
    FailuresHeading,
    /// The heading of a list of other tests, such as skipped ones.
    OtherHeading,
    /// A test in the list under the latest heading.
    ListedTest,
    /// A compiler's or linter's message, with the groups `file`, `line` and `message`.
    Diagnostic,
    /// Something that fails the run without failing a test.
    FailedStep,
    /// The run ended before all tests had run.
    StoppedEarly,
    MissingProgram,
    MissingDependency,
    /// The script or recipe that the command names does not exist.
    MissingScript,
}

/// A kind of line, and a regular expression for it. Classes such as `\w` match ASCII only.
pub type Pattern = (LineKind, &'static str);

/// A line that a pattern matched.
pub struct OutputLine<'a> {
    pub kind: LineKind,
    text: &'a str,
    groups: Captures<'a>,
}

impl<'a> OutputLine<'a> {
    pub fn group(&self, name: &str) -> Option<&'a str> {
        self.text.get(self.groups.name(name)?.range())
    }

    /// Returns all the groups that matched, joined by spaces.
    pub fn name(&self) -> String {
        let groups = self.groups.iter().skip(1).flatten();
        groups.filter_map(|group| self.text.get(group.range())).collect::<Vec<_>>().join(" ")
    }
}

/// One pass over a line finds its pattern. A pattern is compiled by itself only once its groups are needed.
struct Matcher {
    set: RegexSet,
    patterns: Vec<(Pattern, OnceLock<Regex>)>,
}

static MATCHER: LazyLock<Matcher> = LazyLock::new(|| {
    let patterns = || super::all().flat_map(|language| language.output).copied();
    let set = RegexSetBuilder::new(patterns().map(|(_, source)| source)).unicode(false).build();
    Matcher {
        set: set.expect("the patterns in the source are valid"),
        patterns: patterns().map(|pattern| (pattern, OnceLock::new())).collect(),
    }
});

/// Returns what the line says, by each pattern that matches it.
pub fn read_line(text: &str) -> Vec<OutputLine<'_>> {
    let mut meanings = Vec::new();
    if MATCHER.set.is_match(text.as_bytes()) {
        for index in &MATCHER.set.matches(text.as_bytes()) {
            let ((kind, source), regex) = &MATCHER.patterns[index];
            let compile = || RegexBuilder::new(source).unicode(false).build().expect("the set holds the same pattern");
            let groups = regex.get_or_init(compile).captures(text.as_bytes());
            meanings.extend(groups.map(|groups| OutputLine { kind: *kind, text, groups }));
        }
    }
    meanings
}

/// Returns a test's name without its file and class: `c` for `a::b::c`, and for unittest's `c (a.b.c)`.
pub fn short_test_name(test: &str) -> &str {
    match test.split_once(" (") {
        Some((name, path)) if path.ends_with(&format!(".{name})")) => name,
        _ => test.rsplit("::").next().unwrap_or(test),
    }
}
