//! Compares two failed runs by their text, for a suite whose failing tests cannot be read by name.

use super::Run;
use crate::text::pattern;

/// A shell reports a death by signal as this plus the signal's number.
const SIGNAL_EXIT_CODES: std::ops::Range<i32> = 129..160;

/// Whether two outputs are the same but for times, paths, line numbers, order, and what a build says as it works.
pub fn is_same(one: &str, other: &str) -> bool {
    let comparable = |output: &str| {
        let mut lines: Vec<String> = results_in(output).map(without_volatile_parts).collect();
        lines.sort();
        lines
    };
    comparable(one) == comparable(other)
}

/// Whether the suite went on to its end, so that its failures cannot be hiding others.
///
/// A suite that counts its tests says so itself. Of any other, we ask that it printed a result after its last failure.
pub fn ran_to_end(run: &Run) -> bool {
    let was_killed = run.exit_reason.code().is_none_or(|code| SIGNAL_EXIT_CODES.contains(&code));
    let crashed = pattern!(r"(?m)Segmentation fault|core dumped|\bAborted\b|^Bail out!").is_match(&run.output);
    if was_killed || crashed || run.findings.stopped_early {
        return false;
    }
    if run.findings.passed_count() + run.findings.failed_count() > 0 {
        return true;
    }
    let Some(last) = results_in(&run.output).last() else { return false };
    let is_total = pattern!(
        r"(?i)\d+ (of \d+ )?(tests?|checks?|cases?|assertions?|pass|fail|error|ok)|(tests?|passed|failed|failures|errors):? +\d+(\W|$)"
    );
    let is_success = pattern!(r"(?i)\b(ok|pass(ed)?|good|success|done|finished)\b|[✓✔]");
    let is_failure = pattern!(r"(?i)fail|error|broken|not ok|assert|[✗✘]");
    let has_named_a_failure = results_in(&run.output).any(|line| is_failure.is_match(line));
    is_total.is_match(last) || (has_named_a_failure && is_success.is_match(last) && !is_failure.is_match(last))
}

/// Leaves out what compilers, build tools and launchers say, which depends on what was built before.
fn results_in(output: &str) -> impl Iterator<Item = &str> {
    let from_the_build = pattern!(
        r"(?x) ^\s* (\[[\d\s/%]+\]\s*)? (Building|Compiling|Linking|Built\ target|Scanning|Consolidate|Generating|Finished\ `|Fresh|Re-running)
         | ^(g?make(\[\d+\])?|ninja): | ^(cc|gcc|clang|[cg]\+\+|clang\+\+|ar|ranlib|ld|javac)\  | ^--\ (Configuring|Generating|Build)
         | ^\S+:\d+(:\d+)?:\ (warning|note): | ^\S+:\ In\ function | ^\s+\d*\s*\|  | ^npm\ (ERR!|error) | ^failed\ step:"
    );
    output.lines().filter(move |line| !line.trim().is_empty() && !from_the_build.is_match(line))
}

fn without_volatile_parts(line: &str) -> String {
    let accidents = pattern!(
        r"(?x) \d+(\.\d+)?\s*(ns|[µu]s|ms|s|secs?|seconds?|min|m)\b | \d{4}-\d\d-\d\d[T\ ]? | \d+:\d\d(:\d\d)?([.,]\d+)? | \b0x[0-9a-f]{6,}\b
         | (?:^|[\s'\x22(=])/[\w./+-]*/ | \btmp[\w.-]+ | (?:\.[a-z]\w*)(:\d+)+ | \bline\ \d+ | (?i:\b(pid|seed)\W+\d+) | ^\s*\d+/\d+\s"
    );
    accidents.replace_all(line.trim(), "").into_owned()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::exec::ExitReason;

    fn ends(code: i32, output: &str) -> bool {
        ran_to_end(&Run::new(ExitReason::Exited(code), Arc::new(output.to_owned()), None))
    }

    #[test]
    fn times_paths_and_line_numbers_make_no_difference() {
        assert!(is_same("BROKEN net at /a/b/suite.c:12 (3 ms)\n", "BROKEN net at /view/suite.c:14 (41 ms)\n"));
    }

    #[test]
    fn a_rebuild_makes_no_difference() {
        assert!(is_same("[ 50%] Building C object a.o\ncc -o suite suite.c\nBROKEN net\n", "BROKEN net\n"));
    }

    #[test]
    fn another_value_is_another_failure() {
        assert!(!is_same("net: got 89\n", "net: got 88\n"));
    }

    #[test]
    fn a_result_that_is_missing_is_a_difference() {
        assert!(!is_same("BROKEN net\ngood twice\n", "BROKEN net\n"));
    }

    #[test]
    fn a_suite_that_goes_on_past_its_failure_ran_to_its_end() {
        assert!(ends(2, "BROKEN: net\ngood: twice\nmake: *** [Makefile:3: test] Error 1\n"));
    }

    #[test]
    fn a_suite_that_prints_a_total_ran_to_its_end() {
        assert!(ends(1, "good: twice\nBROKEN: net\n1 of 2 checks broke\n"));
    }

    #[test]
    fn a_suite_whose_last_word_is_a_failure_may_have_stopped_there() {
        assert!(!ends(1, "good: twice\nBROKEN: net\n"));
    }

    #[test]
    fn a_suite_that_crashed_did_not_run_to_its_end() {
        assert!(!ends(139, "BROKEN: net\ngood: twice\n"));
    }
}
