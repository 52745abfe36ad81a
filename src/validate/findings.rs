//! Reads failing tests and diagnostics out of a tool's output. A wrapper such as `make` may hold several tools' output.

use std::collections::HashMap;

use crate::text::{self, pattern};

/// Past this many, a run is not compared one by one.
const MAX_FAULTS: usize = 5000;
pub const STEP_FAILED: &str = "failed step: ";

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// A test's name, or `file:line: message`.
    pub name: String,
    /// What stays the same when lines move.
    key: String,
    pub is_test: bool,
    /// The line of the output that names it, from 0.
    pub line: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub faults: Vec<Fault>,
    /// Tests that passed and that failed, if a runner said.
    pub tally: Option<(u64, u64)>,
    /// The run stopped at a failure, or reports more failures than were recognised.
    pub is_partial: bool,
    /// The steps of a recipe that `make -i` went past.
    failed_steps: Vec<String>,
}

/// What earlier lines said about later ones.
#[derive(Default)]
struct Context<'a> {
    file: &'a str,
    /// A message whose place follows on the next line.
    message: Option<(&'a str, usize)>,
    /// The first fault that has not been given its Go package or Cargo target.
    unplaced: usize,
    unittest_total: u64,
    /// Whether any test passed, of those that `go test -v` has listed for this package.
    go_test_passed: Option<bool>,
    subtests: Vec<(usize, &'a str)>,
    in_recap: bool,
    /// Failing tests by their headings, for a runner that lists no names at the end.
    headings: Vec<(&'a str, usize)>,
    /// Pytest's marks for each test, for a run too quiet to count them.
    marks: Option<String>,
}

fn number(line: &str, words: &str) -> u64 {
    let counts = pattern!(r"(\d+) ([a-z]+)").captures_iter(line);
    counts
        .filter(|count| words.split(' ').any(|word| *word == count[2]))
        .filter_map(|count| count[1].parse::<u64>().ok())
        .fold(0, u64::saturating_add)
}

impl Findings {
    pub fn read(output: &str) -> Self {
        let (mut findings, mut context) = (Self::default(), Context::default());
        let of_interest = pattern!(
            r"(?i)fail|error|warn|pass|ok\b|-->|reformat|^\s*(ran|running|diff in|test|no test|# |[●✖▶ℹ?/])|:\d+|skip|stopping|bail|cover|^make: |^\S+\.\w+$"
        );
        for (index, line) in output.lines().enumerate().filter(|(_, line)| line.len() < 2000) {
            if let Some(hint) = line
                .ends_with(['_', ']'])
                .then(|| pattern!(r"^_+ (\S*test.*?) _+$|^(?:\S+\.py )?([.sxXFE]+) +\[ *\d+%\]$").captures(line))
                .flatten()
            {
                context.headings.extend(hint.get(1).map(|name| (name.as_str(), index)));
                context.marks.get_or_insert_default().extend(hint.get(2).map(|marks| marks.as_str()));
            }
            if let Some(numbered) = line
                .starts_with("  ")
                .then(|| pattern!(r"^ +\d+\) (.+)$").captures(line))
                .flatten()
                .filter(|_| findings.tally.is_none())
            {
                context.headings.push((numbered.extract::<1>().1[0], index));
            }
            let is_passing_test = line.ends_with(" PASSED") || line.ends_with("... ok");
            if !is_passing_test && (of_interest.is_match(line) || pattern!(r"^[A-Z]+\d+ |^[a-z-]+: ").is_match(line)) {
                let _ = findings.test(line, index, &mut context)
                    || findings.summary(line, &mut context)
                    || findings.diagnostic(line, index, &mut context);
            }
        }
        if let Some(marks) = context.marks.filter(|marks| !marks.is_empty() && findings.tally.is_none()) {
            findings.count(marks.matches('.').count() as u64, marks.matches(['F', 'E']).count() as u64);
        }
        if findings.tally.is_some_and(|(_, failed)| failed > 0) && !findings.faults.iter().any(|fault| fault.is_test) {
            for (name, line) in context.headings {
                findings.add(name.to_owned(), name.to_owned(), true, line);
            }
        }
        let named = findings.faults.iter().filter(|fault| fault.is_test).count() as u64;
        findings.is_partial |=
            findings.faults.len() >= MAX_FAULTS || findings.tally.is_some_and(|(_, failed)| failed > named);
        findings
    }

    fn add(&mut self, name: String, key: String, is_test: bool, line: usize) {
        if self.faults.len() < MAX_FAULTS && !self.faults.iter().any(|fault| fault.name == name && fault.key == key) {
            self.faults.push(Fault { name: text::fit(&name, 240), key, is_test, line });
        }
    }

    fn count(&mut self, passed: u64, failed: u64) {
        let (all_passed, all_failed) = self.tally.unwrap_or_default();
        self.tally = Some((all_passed.saturating_add(passed), all_failed.saturating_add(failed)));
    }

    fn test<'a>(&mut self, line: &'a str, index: usize, context: &mut Context<'a>) -> bool {
        let group = |pattern: &regex::Regex| {
            pattern.captures(line).and_then(|groups| groups.iter().skip(1).flatten().next()).map(|group| group.as_str())
        };
        if let Some(file) = group(pattern!(
            r"^(?:FAIL|PASS) +(\S+\.[cm]?[jt]sx?)(?: \(.*\))?$|^\s+Running (?:unittests )?(\S+)|^\s+(Doc-tests \S+)"
        )) {
            context.file = file;
            return true;
        }
        if let Some(title) = group(pattern!(r"^\s*(?:# Subtest:|▶) (.*?)(?: \([\d.]+m?s\))?$")) {
            let depth = line.len() - line.trim_start().len();
            context.subtests.retain(|(outer, _)| *outer < depth);
            context.subtests.push((depth, title));
            return true;
        }
        context.in_recap |= line == "✖ failing tests:";
        let plain = pattern!(
            r"(?x) ^(?:FAILED|ERROR|SUBFAILED\S*)\ (\S+\.(?:py|md|rst)(?:::[^\s\[]+(?:\[.*?\])?)?)(?:\ -\ .*)?$   # pytest
              | ^(?:FAIL|ERROR|UNEXPECTED\ SUCCESS):\ (\w\S*\ \([\w./]*\).*)                            # unittest
              | ^\s*---\ FAIL:\ (\S+)                                                                  # go test
              | ^\ FAIL\ \ (\S.*?)(?:\ \[\ .*\ \])?$                                                   # vitest"
        );
        let (name, key) = if let Some(name) = group(plain) {
            (name.to_owned(), name.to_owned())
        } else if let Some(name) =
            group(pattern!(r"^test (.+?) \.\.\. FAILED|^(\S+) --- FAILED$|^---- (.+) stdout ----$"))
        {
            (name.to_owned(), format!("{} {}", context.file, pattern!(r" \(line \d+\)").replace(name, "")))
        } else if let Some(title) = group(pattern!(r"^  ● (.+)$")).filter(|title| *title != "Console") {
            (format!("{} › {title}", context.file), format!("{} {title}", context.file))
        } else if let Some(title) =
            group(pattern!(r"^\s*not ok \d+ (?:- )?((?:[^#\\]|\\.)+)$|^\s*✖ (.+) \([\d.]+m?s\)$"))
                .filter(|_| !context.in_recap)
        {
            let depth = line.len() - line.trim_start().len();
            let path: Vec<&str> = context
                .subtests
                .iter()
                .filter(|(outer, _)| *outer < depth)
                .map(|(_, title)| *title)
                .chain([title])
                .collect();
            // A file without `test()` calls is reported as one test, whatever fails in it.
            self.is_partial |= pattern!(r"\.[cm]?[jt]s$").is_match(title);
            // Two files may each have a test of this name.
            let twins = self.faults.iter().filter(|fault| fault.name == path.join(" › ")).count();
            (path.join(" › "), format!("{path:?} {twins}"))
        } else {
            return false;
        };
        self.add(name, key, true, index);
        true
    }

    fn summary(&mut self, line: &str, context: &mut Context) -> bool {
        let (passed, failed) =
            (|| number(line, "passed passing xpassed"), || number(line, "failed failing error errors"));
        let counted = pattern!(
            r"(?x) ^test\ result:\  | ^=*\ ?(\d+\ [a-z]+(\ [a-z]+)?(,\ )?)+\ in\ [\d.]+s | ^\s*Tests:?\ +(\d+\ [a-z]|no\ tests) | ^\s+\d+\ (passing|failing)\b
              | ^=*\ ?no\ tests\ ran | ^No\ tests?\ (files\ )?found | ^\?\s+\S+\s+\[no\ test\ files\]
              | ^\t\S+\t+coverage:\ 0\.0% | ^make:\ (Nothing\ to\ be\ done\ for\ .\S*(test|check)|.\S*(test|check)\S*\ is\ up\ to\ date)"
        );
        if counted.is_match(line) {
            self.count(passed(), failed());
        } else if let Some(total) = pattern!(r"^Ran (\d+) tests? in ").captures(line) {
            context.unittest_total = total[1].parse().unwrap_or(0);
            self.count(0, 0);
        } else if pattern!(r"^(OK|FAILED)( \(.*\))?$").is_match(line) {
            let of = |kinds: &regex::Regex| {
                kinds.captures_iter(line).filter_map(|count| count[1].parse::<u64>().ok()).fold(0, u64::saturating_add)
            };
            let (failed, skipped) = (
                of(pattern!(r"(?:\(|, )(?:failures|errors|unexpected successes)=(\d+)")),
                of(pattern!(r"(?:skipped|expected failures)=(\d+)")),
            );
            match std::mem::take(&mut context.unittest_total) {
                0 => {}
                total => self.count(total.saturating_sub(failed).saturating_sub(skipped), failed),
            }
        } else if let Some(count) = pattern!(r"^(?:#|ℹ) (pass|fail) +(\d+)$").captures(line) {
            let tests = count[2].parse().unwrap_or(0);
            if &count[1] == "pass" { self.count(tests, 0) } else { self.count(0, tests) }
        } else if let Some(result) = pattern!(r"^--- (PASS|SKIP): ").captures(line) {
            *context.go_test_passed.get_or_insert_default() |= &result[1] == "PASS";
        } else if let Some(result) = pattern!(r"^(ok|FAIL) *\t(\S+)\s+(.*)").captures(line) {
            // Go counts nothing, so a package stands for its tests.
            let own = &mut self.faults[context.unplaced..];
            for fault in own.iter_mut() {
                fault.key += &result[2];
            }
            let named = own.iter().filter(|fault| fault.is_test).count() as u64;
            self.is_partial |= result[3].contains("failed]");
            let ran_some = context.go_test_passed.take() != Some(false) && !result[3].contains("no tests to run");
            self.count(
                u64::from(&result[1] == "ok" && ran_some),
                if &result[1] == "ok" { 0 } else { named.max(1) },
            );
            context.unplaced = self.faults.len();
        } else if let Some(step) = pattern!(r"^make(?:\[\d+\])?: \[(.*)\] Error \d+ \(ignored\)").captures(line) {
            self.failed_steps.push(step[1].to_owned());
        } else if let Some(cause) =
            pattern!(r"Unhandled (?:Rejection|Errors?)|coverage threshold|Jest: Coverage for \w+|Required test coverage.*not reached")
                .find(line)
        {
            // These fail a run without failing a test.
            self.failed_steps.push(cause.as_str().to_owned());
        } else if let Some(step) = line.strip_prefix(STEP_FAILED) {
            self.failed_steps.push(step.to_owned());
        } else {
            self.is_partial |= pattern!(
                r"^!+ (stopping after|Interrupted)|^Bail out!|^panic: |\(signal: \d+|^Test Suites: .* \d+ of \d+ total"
            )
            .is_match(line);
            return false;
        }
        true
    }

    fn diagnostic<'a>(&mut self, line: &'a str, index: usize, context: &mut Context<'a>) -> bool {
        let in_one_line = pattern!(
            r"(?x) ^(?:vet:\ )?(\S+\.(?:pyi?|go|c|h|cc|cpp|[cm]?[jt]sx?|rs|sh)):(\d+)(?::\d+:|:\d+\ -|:\ error:)\ (.+)  # ruff, mypy, go, compilers
              | ^(\S.*?)\((\d+),\d+\):\ (error\ TS.*)                                                                    # tsc"
        );
        let (file, at, message, index) = if let Some(groups) = in_one_line.captures(line) {
            let (_, [file, at, message]) = groups.extract();
            (file, at, message, index)
        } else if let Some((_, [file, at])) =
            pattern!(r"^\s*--> (.+?):(\d+):\d+").captures(line).map(|groups| groups.extract())
        {
            let Some((message, index)) = context.message.take() else { return true };
            (file, at, message, index)
        } else if let Some((_, [at, message])) =
            pattern!(r"^\s+(\d+):\d+\s+error\s+(.+)").captures(line).map(|groups| groups.extract())
        {
            (context.file, at, message, index)
        } else if let Some((_, [file])) =
            pattern!(r"^(?:[Ww]ould reformat:? (.+)|\[warn\] (\S+)|Diff in (.+?)(?::\d+| at line \d+):|(\S+\.go))$")
                .captures(line)
                .map(|groups| groups.extract())
        {
            (file, "", "not formatted", index)
        } else {
            if pattern!(r"^/.*\.\w+$").is_match(line) {
                context.file = line;
            } else if pattern!(r"^(error(\[\w+\])?:|[A-Z]+\d+ |invalid-syntax:|unformatted:|warning|note|help)")
                .is_match(line)
            {
                context.message = Some((line, index));
            }
            return false;
        };
        if !pattern!(r"^(warning|note|help)\b").is_match(message) {
            let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
            let place = if at.is_empty() { file.to_owned() } else { format!("{file}:{at}") };
            self.add(
                format!("{place}: {message}"),
                format!("{file} {}", pattern!(r"line \d+").replace_all(&message, "")),
                false,
                index,
            );
        }
        true
    }

    /// The faults that `before` does not account for. Two alike need two before.
    pub fn beyond(&self, before: &Self) -> Vec<Fault> {
        let mut spare: HashMap<&str, usize> = HashMap::new();
        for fault in &before.faults {
            *spare.entry(&fault.key).or_default() += 1;
        }
        let mut is_new = |fault: &&Fault| {
            spare.get_mut(fault.key.as_str()).filter(|left| **left > 0).map(|left| *left -= 1).is_none()
        };
        let steps = self.failed_steps.iter().filter(|step| !before.failed_steps.contains(step));
        let mut new: Vec<Fault> = self.faults.iter().filter(&mut is_new).cloned().collect();
        if new.is_empty() {
            new.extend(steps.map(|step| Fault { name: step.clone(), key: step.clone(), is_test: false, line: 0 }));
        }
        new
    }

    pub fn ran_no_test(&self) -> bool {
        self.tally == Some((0, 0))
    }

    /// `12 passed, 1 failed`, or `3 problems`.
    pub fn headline(&self) -> Option<String> {
        let problems = self.faults.iter().filter(|fault| !fault.is_test).count();
        match self.tally {
            Some((0, 0)) | None if problems > 0 => Some(text::count(problems, "problem")),
            Some((0, 0)) => Some("no test ran".to_owned()),
            Some((passed, 0)) => Some(format!("{passed} passed")),
            Some((0, failed)) => Some(format!("{failed} failed")),
            Some((passed, failed)) => Some(format!("{passed} passed, {failed} failed")),
            None => None,
        }
    }
}
