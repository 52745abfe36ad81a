//! Reads the feature list's Markdown, line by line. Every error names its line.

use anyhow::{Result, ensure};

use super::fields::{self, Field};
use super::{Feature, error_at};
use crate::text::pattern;

const FORMAT_VERSION: u32 = 1;
const MAX_FEATURES: usize = 2000;

pub fn parse(lines: &[String]) -> Result<Vec<Feature>> {
    let mut parser = Parser::default();
    for (index, line) in lines.iter().enumerate() {
        if !line.trim().is_empty() {
            parser.read_line(line, index).map_err(|error| error_at(index, error))?;
        }
    }
    parser.finish()
}

#[derive(Default)]
struct Parser {
    /// The features that have been read to their end.
    features: Vec<Feature>,
    /// The feature that is being read. There is none under a heading such as `## Notes`.
    current: Option<FeatureParser>,
    /// The line on which the code block that is still open began.
    open_code_block: Option<usize>,
    /// The line on which the HTML comment that is still open began.
    open_comment: Option<usize>,
}

impl Parser {
    fn read_line(&mut self, line: &str, index: usize) -> Result<()> {
        let trimmed = line.trim();
        ensure!(!trimmed.contains('\r'), "its lines end in CR alone; save it with LF or CRLF");
        check_format_version(line)?;

        let in_code_block = self.open_code_block.is_some();
        if self.open_comment.is_some() || (!in_code_block && trimmed.starts_with("<!--")) {
            self.open_comment = if line.contains("-->") { None } else { self.open_comment.or(Some(index)) };
        } else if trimmed.starts_with("```") {
            self.open_code_block = if in_code_block { None } else { Some(index) };
        } else if in_code_block {
            if let Some(current) = &mut self.current {
                current.read_code_line(trimmed);
            }
        } else if let Some(feature) = parse_feature_heading(line, index) {
            self.end_feature();
            ensure!(self.features.len() < MAX_FEATURES, "a list has at most {MAX_FEATURES} features");
            self.current = Some(FeatureParser { feature, heading_level: heading_level(line), open_field: None });
        } else if pattern!(r"^\s*#+\s").is_match(line) {
            match &mut self.current {
                Some(current) if heading_level(line) > current.heading_level => current.read_subheading(line),
                _ => self.end_feature(),
            }
        } else if let Some(current) = &mut self.current {
            current.read_line(line, index)?;
        } else {
            // Test cases outside a feature mean that its heading was not recognised, and it would silently be skipped.
            ensure!(
                !pattern!(r"(?i)^\W*test[ _]cases\W*:").is_match(line),
                "these test cases are under no heading such as `## F001: Title`"
            );
        }
        Ok(())
    }

    fn end_feature(&mut self) {
        if let Some(current) = self.current.take() {
            self.features.push(current.feature);
        }
    }

    fn finish(mut self) -> Result<Vec<Feature>> {
        if let Some(index) = self.open_code_block.or(self.open_comment) {
            return Err(error_at(index, "this code block or comment is never closed"));
        }
        self.end_feature();
        Ok(self.features)
    }
}

/// Reads the lines under one feature's heading.
struct FeatureParser {
    feature: Feature,
    heading_level: usize,
    open_field: Option<OpenField>,
}

/// The field to which the next lines may belong.
#[derive(Clone, Copy)]
struct OpenField {
    /// `None` under a subheading that names no field.
    field: Option<Field>,
    indent: usize,
}

impl FeatureParser {
    /// A subheading such as `### Test cases` opens that field.
    fn read_subheading(&mut self, line: &str) {
        self.open_field = Some(OpenField { field: Field::named(line.trim_matches(['#', '*', ':', ' '])), indent: 0 });
    }

    /// Among the test cases, each line of a code block is a command. Other code blocks are ignored.
    fn read_code_line(&mut self, line: &str) {
        let field = self.open_field.and_then(|open| open.field);
        if field == Some(Field::TestCases) && !line.starts_with('#') {
            self.feature.tests.push(line.trim_start_matches("$ ").to_owned());
        }
    }

    fn read_line(&mut self, line: &str, index: usize) -> Result<()> {
        let indent = line.len() - line.trim_start().len();
        let line = line.trim();
        let open_field = self.open_field.and_then(|open| open.field);
        let is_nested = self.open_field.is_some_and(|open| indent > open.indent);
        let new_field = parse_field(line);

        if let Some(field) = open_field
            && field.is_list()
            && let Some(item) = parse_list_item(line)
        {
            // An item that is not indented under its field counts too, unless it has a label such as `Owner:`.
            let has_label = new_field.is_some() || pattern!(r"^[\w *]+:").is_match(item);
            if is_nested || !has_label {
                return field.store(item, index, &mut self.feature);
            }
        }
        if let Some((field, value)) = new_field {
            self.open_field = Some(OpenField { field: Some(field), indent });
            return field.store(value, index, &mut self.feature);
        }
        if !is_nested {
            self.open_field = None;
            return fields::check_spelling(line);
        }
        if open_field == Some(Field::Description) {
            return Field::Description.store(line, index, &mut self.feature);
        }
        Ok(())
    }
}

/// Fails on a comment such as `<!-- format: 2 -->` that names a later version of the format.
fn check_format_version(line: &str) -> Result<()> {
    if let Some(found) = pattern!(r"(?i)^<!--\s*format:\s*(\d+)").captures(line) {
        let is_known = found[1].parse().is_ok_and(|version: u32| version <= FORMAT_VERSION);
        ensure!(is_known, "this format needs a newer release");
    }
    Ok(())
}

/// Reads a heading such as `## F001: Title` or `### Feature F-001 – Title`.
fn parse_feature_heading(line: &str, index: usize) -> Option<Feature> {
    let found = pattern!(r"(?i)^\s*#+[\s*\[]*(?:feature\s+)?\**F-?(\d+)\b[\s*\]:.–—-]*(.*)").captures(line)?;
    let (_, [number, title]) = found.extract();
    Some(Feature::new(format!("F{number}"), title.trim_matches(['*', ' ']).to_owned(), index))
}

fn heading_level(line: &str) -> usize {
    line.trim_start().bytes().take_while(|byte| *byte == b'#').count()
}

/// Reads a line such as `- **Priority:** 1` as a field and its value.
fn parse_field(line: &str) -> Option<(Field, &str)> {
    let (_, [name, value]) = pattern!(r"^(?:[-*+]\s+)?\**(\w+(?: \w+)?)\**\s*:\**\s*(.*)").captures(line)?.extract();
    Some((Field::named(name)?, value))
}

/// Returns the text of a bulleted or numbered item, without its checkbox.
fn parse_list_item(line: &str) -> Option<&str> {
    let (_, [text]) = pattern!(r"^(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s*)?(.*)").captures(line)?.extract();
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_text(text: &str) -> Result<Vec<Feature>> {
        parse(&text.lines().map(str::to_owned).collect::<Vec<_>>())
    }

    fn only_feature(text: &str) -> Feature {
        let mut features = parse_text(text).unwrap();
        assert_eq!(features.len(), 1);
        features.remove(0)
    }

    #[test]
    fn a_subheading_opens_a_field() {
        let feature = only_feature("## F002: B\n### Test cases\n- `a`\n### Acceptance criteria\n- It works");
        assert_eq!(feature.tests, ["a"]);
        assert_eq!(feature.criteria, ["It works"]);
    }

    #[test]
    fn a_heading_of_the_same_level_ends_the_feature() {
        assert!(!only_feature("## F002: B\n## Notes\n- Core: yes").is_core);
    }

    #[test]
    fn a_ticket_number_is_not_a_heading() {
        let feature = only_feature("## F002: B\n#42 is the ticket\n- Dependencies: F001 (needs the schema)");
        assert_eq!(feature.dependencies, ["F001"]);
    }

    #[test]
    fn a_code_block_holds_test_cases() {
        assert_eq!(
            only_feature("## F001\n- Test cases:\n```sh\n# F002 comes later\n$ make test\n```").tests,
            ["make test"]
        );
    }

    #[test]
    fn a_misspelt_field_is_named_with_its_line() {
        let error = parse_text("## F001\n- Staus: blocked").unwrap_err().to_string();
        assert!(error.contains("line 2") && error.contains("`status`"), "{error}");
    }
}
