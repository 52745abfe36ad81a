//! Builds search questions with known answers, from a project's own documentation or commit subjects.

use std::path::Path;

use crate::retrieval::{Passage, split};
use crate::text::{self, pattern};

const MAX_QUESTIONS: usize = 150;

/// The passages of a project, and questions about them.
#[derive(Default)]
pub struct Corpus {
    pub passages: Vec<Passage>,
    pub questions: Vec<Question>,
}

pub struct Question {
    pub text: String,
    /// The indexes of the passages that answer it.
    pub answers: Vec<usize>,
}

struct SourceFile {
    /// The path relative to the project's root.
    name: String,
    text: String,
}

/// The first sentence of a function's documentation.
struct Description {
    sentence: String,
    /// The index of the function's line, in the code without its documentation.
    line: usize,
}

/// Asks for each function by the first sentence of its documentation. All documentation is removed from the code that
/// is searched, so that the sentence cannot match itself.
pub fn from_descriptions(root: &Path) -> Corpus {
    let mut corpus = Corpus::default();
    for file in source_files(root) {
        let (code, descriptions) = remove_documentation(&file);
        let first_passage = corpus.passages.len();
        corpus.passages.extend(split(&file.name, &code));
        for Description { sentence, line } in descriptions {
            let file_passages = first_passage..corpus.passages.len();
            let answers = file_passages.filter(|index| corpus.passages[*index].lines.contains(&line)).collect();
            corpus.questions.push(Question { text: sentence, answers });
        }
    }
    fastrand::Rng::with_seed(1).shuffle(&mut corpus.questions);
    corpus.questions.truncate(MAX_QUESTIONS);
    corpus
}

/// Returns the file without its Rust doc comments and Python docstrings, and the descriptions that they held.
fn remove_documentation(file: &SourceFile) -> (String, Vec<Description>) {
    let documentation = pattern!(r#"(?m)(?:^[ \t]*//[/!].*\n)+|^[ \t]*r?"""(?s:.*?)"""\n"#);
    let mut code = String::new();
    let mut descriptions = Vec::new();
    let mut copied_up_to = 0;
    for doc in documentation.find_iter(&file.text) {
        code += &file.text[copied_up_to..doc.start()];
        copied_up_to = doc.end();
        let precedes_rust_function = pattern!(r"^(\s*#\[.*\n)*.*\bfn ").is_match(&file.text[doc.end()..]);
        let follows_python_function = pattern!(r"def [^\n]*:\n$").is_match(text::tail(&code, 300));
        let words = first_sentence(doc.as_str());
        if (precedes_rust_function || follows_python_function) && (5..40).contains(&words.len()) {
            let next_line = code.lines().count();
            let line = if file.name.ends_with(".py") { next_line.saturating_sub(1) } else { next_line };
            descriptions.push(Description { sentence: words.join(" "), line });
        }
    }
    code += &file.text[copied_up_to..];
    (code, descriptions)
}

/// Returns the words of the first sentence, without comment markers or quotes.
fn first_sentence(documentation: &str) -> Vec<&str> {
    let words = documentation.split_whitespace().map(|word| word.trim_matches(['/', '"']));
    let mut sentence = Vec::new();
    for word in words.filter(|word| !word.is_empty()) {
        sentence.push(word);
        if word.ends_with('.') {
            break;
        }
    }
    sentence
}

/// Asks for the code that each patch changed by the patch's subject. `root` is an unpacked Debian source package.
pub fn from_patch_subjects(root: &Path) -> Corpus {
    let mut corpus = Corpus::default();
    let mut file_of_passage = Vec::new();
    for file in source_files(root) {
        corpus.passages.extend(split(&file.name, &file.text));
        file_of_passage.resize(corpus.passages.len(), file.name);
    }
    for entry in ignore::Walk::new(root.join("debian/patches")).flatten() {
        let Ok(patch) = text::read(entry.path()) else { continue };
        let Some(subject) = pattern!(r"(?m)^Subject: (?:\[.*?\] *)*(.*(?:\n .*)*)").captures(&patch) else { continue };
        let mut answers = Vec::new();
        let mut changed_file = "";
        for header in pattern!(r"(?m)^\+\+\+ [^/]+/(\S+)|^@@ \S+ \+(\d+)").captures_iter(&patch) {
            if let Some(name) = header.get(1) {
                changed_file = name.as_str();
            } else if let Ok(hunk_start) = header[2].parse::<usize>() {
                // A hunk's lines count from 1, and its first three are context.
                let changed_line = hunk_start + 2;
                for (index, passage) in corpus.passages.iter().enumerate() {
                    if file_of_passage[index] == changed_file && passage.lines.contains(&changed_line) {
                        answers.push(index);
                    }
                }
            }
        }
        if !answers.is_empty() {
            corpus.questions.push(Question { text: subject[1].replace('\n', ""), answers });
        }
    }
    corpus
}

/// Reads a project's Rust, Python and C files, except for its tests, examples and packaging.
fn source_files(root: &Path) -> Vec<SourceFile> {
    let mut files = Vec::new();
    for entry in ignore::WalkBuilder::new(root).sort_by_file_name(Ord::cmp).build().flatten() {
        if let Some(name) = entry.path().strip_prefix(root).ok().and_then(Path::to_str)
            && pattern!(r"\.(rs|py|c)$").is_match(name)
            && !pattern!(r"(^|/)(tests?|debian|examples?|contrib)/").is_match(name)
            && let Ok(text) = text::read(entry.path())
        {
            files.push(SourceFile { name: name.to_owned(), text });
        }
    }
    files
}
