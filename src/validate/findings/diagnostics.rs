//! Reads the errors of compilers, linters and formatters.

use std::path::Path;

use super::{Failure, Findings, Line};
use crate::lang;
use crate::text::pattern;

struct Diagnostic<'a> {
    file: &'a str,
    line_number: Option<&'a str>,
    message: Line<'a>,
}

#[derive(Default)]
pub struct DiagnosticReader<'a> {
    /// The file whose problems eslint is listing.
    file: &'a str,
    /// A message whose location follows on a later line, as rustc and ruff print them.
    message: Option<Line<'a>>,
}

impl<'a> DiagnosticReader<'a> {
    pub fn read(&mut self, line: Line<'a>, findings: &mut Findings) {
        let Some(Diagnostic { file, line_number, message }) = self.parse(line) else { return };
        if !pattern!(r"^(warning|note|help)\b").is_match(message.text) {
            findings.add(Failure::diagnostic(file, line_number, message));
        }
    }

    fn parse(&mut self, line: Line<'a>) -> Option<Diagnostic<'a>> {
        let in_one_line = pattern!(r"^(?:vet: )?(\S+\.\w+):(\d+)(?::\d+:|:\d+ -|: error:) (.+)");
        if let Some(groups) = in_one_line.captures(line.text).filter(|groups| lang::is_source(Path::new(&groups[1]))) {
            let (_, [file, number, text]) = groups.extract();
            return Some(Diagnostic { file, line_number: Some(number), message: Line { text, ..line } });
        }
        if let Some(groups) = pattern!(r"^\s*--> (.+?):(\d+):\d+").captures(line.text) {
            let (_, [file, number]) = groups.extract();
            return Some(Diagnostic { file, line_number: Some(number), message: self.message.take()? });
        }
        if let Some(groups) = pattern!(r"^\s+(\d+):\d+\s+error\s+(.+)").captures(line.text) {
            let (_, [number, text]) = groups.extract();
            return Some(Diagnostic { file: self.file, line_number: Some(number), message: Line { text, ..line } });
        }
        let unformatted =
            pattern!(r"^(?:[Ww]ould reformat:? (.+)|\[warn\] (\S+)|Diff in (.+?)(?::\d+| at line \d+):|(\S+\.go))$");
        if let Some(file) = line.capture(unformatted) {
            return Some(Diagnostic { file, line_number: None, message: Line { text: "not formatted", ..line } });
        }

        let message = pattern!(r"^(error(\[\w+\])?:|[A-Z]+\d+ |invalid-syntax:|unformatted:|warning|note|help)");
        if pattern!(r"^/.*\.\w+$").is_match(line.text) {
            self.file = line.text;
        } else if message.is_match(line.text) {
            self.message = Some(line);
        }
        None
    }
}
