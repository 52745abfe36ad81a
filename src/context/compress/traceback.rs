//! Finds the tracebacks in a log, in the two orders in which languages print them: the message last, as in Python, or
//! first, as in most others.

use std::ops::Range;

use super::template;
use crate::text::pattern;

/// A message is looked for this far above its first frame. A diff or a few lines of source may lie between.
const MAX_LINES_ABOVE_FRAMES: usize = 30;
/// The frames further from the fault than this are the test runner's.
const MAX_FRAMES: usize = 8;
const MAX_PANIC_LINES: usize = 10;

/// The account of one error.
pub struct Traceback {
    /// All of its lines.
    pub span: Range<usize>,
    /// The lines that make it whole: the message, the places and their source. The most telling come first.
    pub essentials: Vec<usize>,
    /// It is equal for tracebacks that have the same message, but for numbers, and that were raised at the same place.
    pub cause: Vec<u8>,
}

pub fn find(lines: &[&str]) -> Vec<Traceback> {
    let start = pattern!(r"Traceback \(most recent call last\):$|^_+ .*[^\W_].* _+$|^thread .* panicked at ");
    let mut tracebacks: Vec<Traceback> = Vec::new();
    let mut index = 0;
    while let Some(line) = lines.get(index) {
        let found = if !start.is_match(line) {
            let floor = tracebacks.last().map_or(0, |previous| previous.span.end);
            frames_below_message(lines, index, floor)
        } else if line.starts_with('_') {
            pytest_section(lines, index)
        } else if line.starts_with("thread") {
            rust_panic(lines, index)
        } else {
            python_traceback(lines, index)
        };
        index = found.as_ref().map_or(index + 1, |traceback| traceback.span.end);
        tracebacks.extend(found);
    }
    tracebacks
}

fn cause(message: &str, place: &str) -> Vec<u8> {
    [template::normalize(message), place.trim().into()].concat()
}

/// The index of the first line after `start` for which `ends` holds, or the number of lines.
fn first_after(lines: &[&str], start: usize, ends: impl Fn(&str) -> bool) -> usize {
    (start + 1..lines.len()).find(|index| ends(lines[*index])).unwrap_or(lines.len())
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn python_traceback(lines: &[&str], start: usize) -> Option<Traceback> {
    let message = first_after(lines, start, |line| indent(line) <= indent(lines[start]));
    let place = lines[start..message].iter().rfind(|line| line.trim_start().starts_with("File "))?;
    let cause = cause(lines.get(message)?, place);
    Some(Traceback { span: start..message + 1, essentials: (start..=message).rev().collect(), cause })
}

/// pytest lists each function whole, and marks the lines that matter with `>` and `E`.
fn pytest_section(lines: &[&str], start: usize) -> Option<Traceback> {
    let end = first_after(lines, start, |line| pattern!(r"^(_+|={3,}|-{3,}) .*[^\W_].* [-=_]+$").is_match(line));
    let is_place = |index: &usize| pattern!(r"^\S+\.\w+:\d+:( |$)").is_match(lines[*index]);
    let place = (start..end).rfind(is_place)?;
    let errors: Vec<usize> = (start..end).filter(|index| lines[*index].starts_with("E ")).collect();
    // Of chained errors, the last is the one that failed the test.
    let message = *errors.iter().rfind(|index| !lines[**index - 1].starts_with("E "))?;
    // In the short style, the source line follows its place.
    let is_source =
        |index: &usize| lines[*index].starts_with('>') || is_place(&(index - 1)) && lines[index - 1].contains(": in ");

    let mut essentials = vec![message, place, start];
    essentials.extend((start + 1..end).rev().filter(|index| is_place(index) || is_source(index)));
    essentials.extend(errors);
    Some(Traceback { span: start..end, essentials, cause: cause(lines[message], lines[place]) })
}

fn rust_panic(lines: &[&str], start: usize) -> Option<Traceback> {
    let ends = |line: &str| {
        line.is_empty() || ["note: ", "stack backtrace", "thread '"].iter().any(|word| line.starts_with(word))
    };
    let end = first_after(&lines[..lines.len().min(start + MAX_PANIC_LINES)], start, ends);
    let (_, place) = lines[start].split_once(" panicked at ")?;
    Some(Traceback { span: start..end, essentials: (start..end).collect(), cause: cause(lines[end - 1], place) })
}

/// Reads the frames that begin at `first`, with the message above them, which is not above `floor`.
fn frames_below_message(lines: &[&str], first: usize, floor: usize) -> Option<Traceback> {
    let frame = pattern!(
        r"(?x) ^\s+at\ .*(:\d+\)?|:line\ \d+|\((<anonymous>|native|Native\ Method|Unknown\ Source)\))(\ \{|\ ~?\[.*\])?$  # JavaScript, Java, .NET
          | ^\s*(from\ |\#\ )?\S+:\d+:in\   # Ruby
          | ^\s+\S+\.go:\d+(\ \+0x\w+)?$    # Go
          | ^\#\d+\ \S+\(\d+\):            # PHP"
    );
    let is_frame = |index: usize| lines.get(index).is_some_and(|line| frame.is_match(line));
    if !is_frame(first) {
        return None;
    }
    let is_message = pattern!(r"(Error|Exception)\b|^panic: |^\s*(● |\d+\) )");
    let above = floor.max(first.saturating_sub(MAX_LINES_ABOVE_FRAMES))..=first;
    let message = above
        .rev()
        .find(|index| is_message.is_match(lines[*index]) && (*index < first || indent(lines[first]) == 0))?;

    // Go names each function on a line of its own.
    let mut frames = vec![first];
    let mut end = first + 1;
    while let Some(next) =
        (end..end + 2).find(|index| is_frame(*index) && (*index == end || lines[*index].contains(".go:")))
    {
        frames.push(next);
        end = next + 1;
    }
    let shown_end = frames.get(MAX_FRAMES - 1).map_or(end, |last| last + 1);
    let mut essentials = vec![message, first];
    essentials.extend((message..first).filter(|index| lines[*index].trim_start().starts_with('>')));
    essentials.extend(message..shown_end);
    Some(Traceback { span: message..end, essentials, cause: cause(lines[message], lines[first]) })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The essential lines of the log's only traceback, in the log's order.
    fn essentials(log: &str) -> Vec<&str> {
        let lines: Vec<&str> = log.lines().collect();
        let [traceback] = &find(&lines)[..] else { panic!("there is not exactly one traceback") };
        let kept = lines.iter().enumerate().filter(|(index, _)| traceback.essentials.contains(index));
        kept.map(|(_, line)| line.trim()).collect()
    }

    #[test]
    fn a_python_traceback_ends_with_its_message() {
        let log = "x\nTraceback (most recent call last):\n  File \"a.py\", line 2, in f\n    g()\nKeyError: 1\ny";
        assert_eq!(essentials(log)[1..], ["File \"a.py\", line 2, in f", "g()", "KeyError: 1"]);
    }

    #[test]
    fn a_pytest_section_loses_its_listings() {
        let log = "__ test_a __\n    def test_a():\n>       f()\n\nt.py:2: \n_ _ _ _\n    def f():\n>       g()\nE       KeyError\n\na.py:9: KeyError\n=== 1 failed ===";
        assert_eq!(
            essentials(log),
            ["__ test_a __", ">       f()", "t.py:2:", ">       g()", "E       KeyError", "a.py:9: KeyError"]
        );
    }

    #[test]
    fn frames_are_joined_to_the_message_above_them() {
        for (message, frame) in [
            ("TypeError: x is null", "    at total (src/cart.js:5:3)"),
            ("java.lang.IllegalStateException: empty", "\tat shop.Cart.total(Cart.java:5)"),
            ("NoMethodError: undefined method", "    lib/cart.rb:5:in `total'"),
            ("panic: empty", "\t/shop/cart.go:5 +0x1d"),
        ] {
            assert_eq!(essentials(&format!("x\n{message}\n{frame}\n\ny")), [message, frame.trim()]);
        }
    }

    #[test]
    fn a_rust_panic_ends_before_its_note() {
        let log = "thread 'a' panicked at src/a.rs:3:5:\nno total\nnote: run with `RUST_BACKTRACE=1`";
        assert_eq!(essentials(log), ["thread 'a' panicked at src/a.rs:3:5:", "no total"]);
    }

    #[test]
    fn a_log_that_is_cut_off_has_no_traceback() {
        assert!(find(&["Traceback (most recent call last):", "  File \"a.py\", line 2"]).is_empty());
    }
}
