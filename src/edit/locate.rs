//! Finds the one place where a hunk belongs.

use std::collections::BTreeSet;
use std::ops::Range;

use super::document::Replacement;
use super::patch::{Hunk, Mark};

/// From strict to loose. The first that matches anywhere decides, and its match must be unique.
const COMPARISONS: [fn(&str) -> String; 4] =
    [str::to_owned, |line| line.trim_end().to_owned(), |line| line.trim().to_owned(), fold];
const IGNORES_INDENTATION: usize = 2;

pub struct Located {
    pub replacements: Vec<Replacement>,
    /// Where the next hunk may start: its context may overlap this one's.
    pub next: usize,
    pub loosely: bool,
    pub reaches_end: bool,
}

pub enum Miss {
    Ambiguous(Vec<usize>),
    OutOfOrder(usize),
    NoAnchor(String),
    /// With the start of the most similar lines, if any are similar.
    Nowhere(Option<usize>),
}

/// A file's lines, as they are and with secrets masked. A patch may quote either.
pub struct Lines<'a> {
    pub texts: &'a [String],
    pub shown: &'a [String],
    normalised: [std::cell::OnceCell<Vec<(String, String)>>; 4],
}

fn fold(line: &str) -> String {
    let plain = line.chars().map(|c| match c {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        c if c.is_whitespace() => ' ',
        c => c,
    });
    plain.collect::<String>().trim().to_owned()
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

impl<'a> Lines<'a> {
    pub fn new(texts: &'a [String], shown: &'a [String]) -> Self {
        Self { texts, shown, normalised: Default::default() }
    }

    pub fn locate(&self, hunk: &Hunk, from: usize) -> Result<Located, Miss> {
        match self.locate_whole(hunk, from) {
            Err(Miss::Nowhere(_) | Miss::OutOfOrder(_)) if hunk.loose_blanks > 0 => {
                self.locate_whole(&hunk.without_loose_blanks(), from)
            }
            Ok(_) | Err(_) if hunk.loose_blanks > 0 && hunk.old_lines().len() == hunk.loose_blanks => {
                self.locate_whole(&hunk.without_loose_blanks(), from)
            }
            found => found,
        }
    }

    fn locate_whole(&self, hunk: &Hunk, from: usize) -> Result<Located, Miss> {
        let old = hunk.old_lines();
        let anchors = self.anchors(&hunk.anchors)?;
        if old.is_empty() {
            let places = match &anchors {
                Some(anchors) if !hunk.at_end => {
                    anchors.iter().map(|anchor| anchor + 1).filter(|at| *at >= from).collect()
                }
                _ => vec![self.texts.len()],
            };
            return match places[..] {
                [at] => Ok(self.replacements(hunk, at, 0)),
                [] => Err(Miss::OutOfOrder(anchors.into_iter().flatten().next().unwrap_or(0))),
                _ => Err(Miss::Ambiguous(places.iter().map(|at| at - 1).collect())),
            };
        }
        let mut too_early = None;
        for comparison in 0..COMPARISONS.len() {
            let mut matches = self.matches(&old, comparison);
            if let Some(last) = matches.last().copied().filter(|at| hunk.at_end && at + old.len() == self.texts.len()) {
                matches = vec![last];
            } else if hunk.at_end
                && !self.only_blanks_from(matches.last().map_or(0, |at| at + old.len()))
                && matches.len() > 1
            {
                return Err(Miss::Ambiguous(matches));
            }
            too_early = too_early.or(matches.first().copied());
            matches.retain(|at| *at >= from);
            let chosen: Vec<usize> = match &anchors {
                Some(anchors) => self.under_anchors(anchors, &matches),
                None => matches,
            };
            match chosen[..] {
                [] if too_early.is_some() && comparison == 0 && anchors.is_none() => break,
                [] => {}
                [at] => return Ok(self.replacements(hunk, at, comparison)),
                _ => return Err(Miss::Ambiguous(chosen)),
            }
        }
        Err(too_early.map_or_else(|| Miss::Nowhere(self.nearest(&old)), Miss::OutOfOrder))
    }

    fn only_blanks_from(&self, at: usize) -> bool {
        self.texts[at..].iter().all(|line| line.trim().is_empty())
    }

    fn matches(&self, old: &[&str], comparison: usize) -> Vec<usize> {
        let normalise = COMPARISONS[comparison];
        let both =
            || self.texts.iter().zip(self.shown).map(|(text, shown)| (normalise(text), normalise(shown))).collect();
        let lines = self.normalised[comparison].get_or_init(both);
        let wanted: Vec<String> = old.iter().map(|line| normalise(line)).collect();
        let equal = |window: &[(String, String)]| {
            window.iter().zip(&wanted).all(|((text, shown), line)| text == line || shown == line)
        };
        lines.windows(old.len()).enumerate().filter(|(_, window)| equal(window)).map(|(at, _)| at).collect()
    }

    /// The lines that the last anchor may mean, each anchor narrowing the next.
    fn anchors(&self, anchors: &[String]) -> Result<Option<Vec<usize>>, Miss> {
        let mut outer: Option<Vec<usize>> = None;
        for anchor in anchors {
            let wanted = fold(anchor);
            let whole_words = |line: &str| {
                let continues =
                    |at: usize| line[at + wanted.len()..].starts_with(|c: char| c.is_alphanumeric() || c == '_');
                line.match_indices(&wanted).any(|(at, _)| !continues(at))
            };
            let tests: [&dyn Fn(&str) -> bool; 3] =
                [&|line| line == wanted, &|line| line.starts_with(&wanted) && whole_words(line), &whole_words];
            let found = tests.iter().map(|test| {
                let lines: Vec<usize> = (0..self.shown.len()).filter(|at| test(&fold(&self.shown[*at]))).collect();
                outer.as_ref().map_or(lines.clone(), |outer| self.under_anchors(outer, &lines))
            });
            outer =
                Some(found.into_iter().find(|lines| !lines.is_empty()).ok_or_else(|| Miss::NoAnchor(anchor.clone()))?);
        }
        Ok(outer)
    }

    /// The matches inside the anchors' blocks or, if there are none, all those below an anchor.
    fn under_anchors(&self, anchors: &[usize], matches: &[usize]) -> Vec<usize> {
        let within = |block: Range<usize>| {
            &matches[matches.partition_point(|at| *at < block.start)..matches.partition_point(|at| *at < block.end)]
        };
        let inside: BTreeSet<usize> = anchors.iter().flat_map(|anchor| within(self.block(*anchor))).copied().collect();
        if inside.is_empty() { within(anchors[0]..usize::MAX).to_vec() } else { inside.into_iter().collect() }
    }

    /// What a line heads: the more indented lines after it, or a section up to the next heading like it.
    fn block(&self, head: usize) -> Range<usize> {
        let line = &self.texts[head];
        let heading = line.chars().next().filter(|first| "[#".contains(*first));
        let ends = |text: &String| match heading {
            Some(first) => text.starts_with(first),
            // A long signature closes with a bracket at the head's own depth.
            None => {
                indentation(text).len() <= indentation(line).len()
                    && text.trim_start().starts_with(|c| !"){".contains(c))
                    && text.trim() != "where"
            }
        };
        let length = self.texts[head + 1..].iter().position(ends).unwrap_or(self.texts.len());
        head..head + 1 + length.max(1)
    }

    fn replacements(&self, hunk: &Hunk, start: usize, comparison: usize) -> Located {
        let old = hunk.old_lines();
        let depths: Vec<(&str, &str)> = old
            .iter()
            .zip(&self.texts[start..])
            .filter(|(line, _)| comparison >= IGNORES_INDENTATION && !line.trim().is_empty())
            .map(|(line, actual)| (indentation(line), indentation(actual)))
            .collect();
        let (mut replacements, mut at) = (Vec::<Replacement>::new(), start);
        for (mark, text) in &hunk.lines {
            if *mark != Mark::Keep && replacements.last().is_none_or(|last| last.range.end != at) {
                replacements.push(Replacement { range: at..at, lines: Vec::new() });
            }
            at += usize::from(*mark != Mark::Add);
            match (mark, replacements.last_mut()) {
                (Mark::Remove, Some(last)) => last.range.end = at,
                (Mark::Add, Some(last)) => last.lines.push(text.clone()),
                _ => {}
            }
        }
        for replacement in replacements.iter_mut() {
            reindent(&mut replacement.lines, &depths);
        }
        let next = replacements.last().map_or(at, |last| last.range.end);
        Located { replacements, next, loosely: comparison >= IGNORES_INDENTATION, reaches_end: at == self.texts.len() }
    }

    /// Where the lines most like `old` start.
    pub fn nearest(&self, old: &[&str]) -> Option<usize> {
        let sample: Vec<(usize, &str)> =
            old.iter().map(|line| line.trim()).enumerate().filter(|(_, line)| !line.is_empty()).take(6).collect();
        let likeness = |at: usize| -> f64 {
            let pairs = sample.iter().filter_map(|(offset, line)| Some((*line, self.shown.get(at + offset)?.trim())));
            pairs
                .filter(|(line, actual)| line.len().max(actual.len()) < 500)
                .map(|(line, actual)| strsim::sorensen_dice(line, actual))
                .sum()
        };
        let scored = (0..self.shown.len().min(30_000)).rev().map(|at| (likeness(at), at));
        scored.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(score, _)| *score > 0.2).map(|(_, at)| at)
    }
}

/// Gives added lines the file's indentation where the patch's own was off. `depths` pair the two.
fn reindent(lines: &mut [String], depths: &[(&str, &str)]) {
    let first = lines.iter().find(|line| !line.trim().is_empty()).map(|line| indentation(line));
    let as_in_patch = depths.iter().any(|(patch, _)| Some(*patch) == first);
    let as_in_file = depths.iter().any(|(_, file)| Some(*file) == first);
    if as_in_file && !as_in_patch {
        return;
    }
    let spaces_per_tab = depths.iter().find(|(patch, file)| patch.starts_with(' ') && file.starts_with('\t'));
    let spaces_per_tab = spaces_per_tab.map(|(patch, file)| " ".repeat((patch.len() / file.len()).max(1)));
    for line in lines.iter_mut().filter(|line| !line.trim().is_empty()) {
        let depth = indentation(line);
        if let Some((patch, file)) =
            depths.iter().rev().filter(|(patch, _)| depth.starts_with(patch)).max_by_key(|(patch, _)| patch.len())
        {
            let deeper = &depth[patch.len()..];
            let deeper = spaces_per_tab.as_ref().map_or(deeper.to_owned(), |spaces| deeper.replace(spaces, "\t"));
            *line = format!("{file}{deeper}{}", line.trim_start());
        }
    }
}
