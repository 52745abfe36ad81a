//! Questions with known answers, taken from what a project's authors wrote.

use std::path::Path;

use crate::retrieval::{Passage, split};
use crate::text::{self, pattern};

const MAX_QUESTIONS: usize = 150;

#[derive(Default)]
pub struct Corpus {
    pub passages: Vec<Passage>,
    /// Each with the passages that answer it.
    pub questions: Vec<(String, Vec<usize>)>,
}

fn sources(root: &Path) -> impl Iterator<Item = (String, String)> {
    let files = ignore::WalkBuilder::new(root).sort_by_file_name(Ord::cmp).build().flatten();
    let named = files.filter_map(move |file| Some((file.path().strip_prefix(root).ok()?.to_str()?.to_owned(), file)));
    let code = named.filter(|(name, _)| {
        pattern!(r"\.(rs|py|c)$").is_match(name) && !pattern!(r"(^|/)(tests?|debian|examples?|contrib)/").is_match(name)
    });
    code.filter_map(|(name, file)| Some((name, text::read(file.path()).ok()?)))
}

/// A function is sought by the first sentence of its documentation, which is removed from all the code.
pub fn from_descriptions(root: &Path) -> Corpus {
    let (mut corpus, documentation) =
        (Corpus::default(), pattern!(r#"(?m)(?:^[ \t]*//[/!].*\n)+|^[ \t]*r?"""(?s:.*?)"""\n"#));
    for (name, source) in sources(root) {
        let (mut bare, mut described, mut from) = (String::new(), Vec::new(), 0);
        for doc in documentation.find_iter(&source) {
            bare += &source[std::mem::replace(&mut from, doc.end())..doc.start()];
            let is_function = pattern!(r"^(\s*#\[.*\n)*.*\bfn ").is_match(&source[doc.end()..])
                || pattern!(r"def [^\n]*:\n$").is_match(text::tail(&bare, 300));
            let words: Vec<&str> = doc
                .as_str()
                .split_whitespace()
                .map(|word| word.trim_matches(['/', '"']))
                .filter(|word| !word.is_empty())
                .collect();
            let sentence = words.split_inclusive(|word| word.ends_with('.')).next().unwrap_or_default();
            let line = bare.lines().count().saturating_sub(usize::from(name.ends_with(".py")));
            described.extend((is_function && (5..40).contains(&sentence.len())).then(|| (sentence.join(" "), line)));
        }
        let first = corpus.passages.len();
        corpus.passages.extend(split(&name, &(bare + &source[from..])));
        let holding = |line: usize| {
            (first..corpus.passages.len()).filter(|at| corpus.passages[*at].lines.contains(&line)).collect()
        };
        corpus.questions.extend(described.into_iter().map(|(sentence, line)| (sentence, holding(line))));
    }
    fastrand::Rng::with_seed(1).shuffle(&mut corpus.questions);
    corpus.questions.truncate(MAX_QUESTIONS);
    corpus
}

/// In an unpacked Debian source package, the code that an upstream commit changed is sought by its subject.
pub fn from_patch_subjects(root: &Path) -> Corpus {
    let (mut corpus, mut names) = (Corpus::default(), Vec::new());
    for (name, source) in sources(root) {
        corpus.passages.extend(split(&name, &source));
        names.resize(corpus.passages.len(), name);
    }
    for patch in
        ignore::Walk::new(root.join("debian/patches")).flatten().filter_map(|file| text::read(file.path()).ok())
    {
        let Some(subject) = pattern!(r"(?m)^Subject: (?:\[.*?\] *)*(.*(?:\n .*)*)").captures(&patch) else { continue };
        let (mut file, mut answers) = (String::new(), Vec::new());
        for found in pattern!(r"(?m)^\+\+\+ [^/]+/(\S+)|^@@ \S+ \+(\d+)").captures_iter(&patch) {
            file = found.get(1).map_or(file, |name| name.as_str().to_owned());
            let line = found.get(2).and_then(|line| line.as_str().parse::<usize>().ok());
            answers.extend((0..names.len()).filter(|at| {
                names[*at] == file && line.is_some_and(|line| corpus.passages[*at].lines.contains(&(line + 2)))
            }));
        }
        corpus.questions.extend((!answers.is_empty()).then(|| (subject[1].replace('\n', ""), answers)));
    }
    corpus
}
