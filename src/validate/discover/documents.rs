//! Finds the commands that a package's documents give for checking it.

use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::files_in;
use crate::text::pattern;
use crate::validate::read_or_empty;
use crate::workspace::instructions;

/// Returns the commands in the package's instructions for agents, such as `AGENTS.md`.
pub fn in_instructions(folder: &Path) -> Vec<String> {
    let Some(file) = instructions::file_in(folder) else { return Vec::new() };
    snippets(&read_or_empty(&file)).into_iter().map(|snippet| snippet.command).collect()
}

/// Returns the commands in its README and guides for contributors.
///
/// A README also shows how to use the product, so only the commands that follow talk of checking count.
pub fn in_guides(folder: &Path) -> Vec<String> {
    let name = pattern!(r"(?i)^(readme|contributing|development|hacking|testing)(\.(md|markdown|rst|txt))?$");
    let mut files: Vec<PathBuf> = files_in(folder, name);
    for place in [".github", "docs"] {
        let is_readme = |file: &PathBuf| file.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("readme"));
        files.extend(files_in(&folder.join(place), name).into_iter().filter(|file| !is_readme(file)));
    }
    let snippets = files.iter().flat_map(|file| snippets(&read_or_empty(file)));
    snippets.filter(|snippet| snippet.is_about_checks).map(|snippet| snippet.command).collect()
}

struct Snippet {
    command: String,
    /// Whether its heading or the text around it speaks of testing or contributing.
    is_about_checks: bool,
}

/// Returns the code in a document that could be a command, but for what the text advises against.
///
/// ReStructuredText has the same indented blocks, underlined headings and backticks, so it is read as Markdown too.
fn snippets(document: &str) -> Vec<Snippet> {
    let mut reader = Reader::default();
    for event in Parser::new(document) {
        match event {
            Event::Start(Tag::Heading { .. } | Tag::Paragraph | Tag::Item) => reader.start_text(),
            Event::End(TagEnd::Heading(_)) => reader.heading.clone_from(&reader.text),
            Event::Start(Tag::CodeBlock(_)) => reader.block = Some(String::new()),
            Event::End(TagEnd::CodeBlock) => reader.end_block(),
            Event::Text(text) => reader.push_text(&text),
            Event::Code(code) => reader.push_code(&code),
            Event::SoftBreak | Event::HardBreak => reader.text.push('\n'),
            _ => {}
        }
    }
    reader.start_text();
    reader.snippets
}

#[derive(Default)]
struct Reader {
    snippets: Vec<Snippet>,
    heading: String,
    /// The prose of the current paragraph or list item, without its code.
    text: String,
    /// The commands that belong to that prose.
    commands: Vec<String>,
    /// The text of the code block that is being read.
    block: Option<String>,
}

impl Reader {
    /// Finishes the commands of the previous paragraph, whose topic is only known at its end.
    fn start_text(&mut self) {
        let topic = pattern!(r"(?i)\b(test|lint|check|develop|contribut|verif|commit|pull request)");
        let is_about_checks = topic.is_match(&self.heading) || topic.is_match(&self.text);
        self.snippets.extend(self.commands.drain(..).map(|command| Snippet { command, is_about_checks }));
        self.text.clear();
    }

    fn push_text(&mut self, text: &str) {
        match &mut self.block {
            Some(block) => block.push_str(text),
            None if text.starts_with("$ ") => self.push_command(text),
            None => self.text.push_str(text),
        }
    }

    fn push_code(&mut self, code: &str) {
        // A single word is more often a tool's name than an order to run it.
        if code.contains([' ', '/']) || pattern!(r"(?i)\brun\b[^.]*$|:\s*$").is_match(&self.text) {
            self.push_command(code);
        }
    }

    fn end_block(&mut self) {
        for line in self.block.take().unwrap_or_default().replace("\\\n", " ").lines() {
            self.push_command(line);
        }
    }

    fn push_command(&mut self, line: &str) {
        let advises_against = pattern!(r"(?i)\b(never|don['’]t|do not|avoid|instead of|rather than|not)\b[^.;\n]*$");
        if !advises_against.is_match(&self.text) {
            let command = line.trim().trim_start_matches("$ ").split(" #").next().unwrap_or_default();
            self.commands.push(command.trim().to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn about_checks(document: &str) -> Vec<String> {
        snippets(document)
            .into_iter()
            .filter(|snippet| snippet.is_about_checks)
            .map(|snippet| snippet.command)
            .collect()
    }

    #[test]
    fn a_block_counts_only_under_talk_of_checking() {
        let readme = "# Use\n\n```\nmake demo\n```\n\nTests\n-----\n\n1. First:\n\n   ```sh\n   # All\n   $ make test  # slow\n   ```\n";
        assert_eq!(about_checks(readme), ["# All", "make test"]);
    }

    #[test]
    fn inline_code_counts_even_if_the_topic_follows_it() {
        assert_eq!(about_checks("Use `rake spec`\nto run the tests."), ["rake spec"]);
    }

    #[test]
    fn a_command_that_the_text_advises_against_is_left_out() {
        assert_eq!(about_checks("Test with `make quick`. Never run\t`make test-live`."), ["make quick"]);
    }

    #[test]
    fn restructured_text_is_read() {
        assert_eq!(about_checks("Testing\n=======\n\nLike so::\n\n  $ pytest tests\n"), ["pytest tests"]);
    }
}
