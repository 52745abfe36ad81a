//! Recognises lines of source code without parsing them.

use super::pattern;

/// Returns whether `line` begins a function, type or module. It knows the keywords of most languages.
pub fn is_definition(line: &str) -> bool {
    pattern!(r"^\s*((pub(\(\w+\))?|export|default|async|unsafe|public|private|protected|static|abstract|final|const) +)*(fn|def|func|function|class|struct|enum|trait|impl|interface|type|mod|module)\b[ <*]").is_match(line)
}

/// Whether `text` holds `word`, and not merely as a part of a longer name.
pub fn has_word(text: &str, word: &str) -> bool {
    let is_part_of_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let stands_alone = |start: usize| {
        !text[..start].ends_with(is_part_of_name) && !text[start + word.len()..].starts_with(is_part_of_name)
    };
    !word.is_empty() && text.match_indices(word).any(|(start, _)| stands_alone(start))
}
