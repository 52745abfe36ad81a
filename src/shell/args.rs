//! Reads a program's arguments by the usual Unix conventions.

use super::Word;

/// The last part of a path.
pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether `word` is in `list`, whose words are separated by white space.
pub fn is_one_of(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|candidate| candidate == word)
}

/// Whether `args` hold one of the `short` letters, alone or bundled, or one of the `long` options, perhaps abbreviated.
pub fn has_flag(args: &[&str], short: &str, long: &[&str]) -> bool {
    args.iter().take_while(|arg| **arg != "--").any(|arg| match arg.strip_prefix("--") {
        Some(option) => {
            let name = before_equals(option);
            !name.is_empty() && long.iter().any(|long| long.starts_with(name))
        }
        None => arg.strip_prefix('-').is_some_and(|letters| letters.contains(|letter| short.contains(letter))),
    })
}

/// Whether `args` hold one of the options in `list`, spelled in full, with or without `=VALUE`.
pub fn has_option(args: &[&str], list: &str) -> bool {
    args.iter().any(|arg| is_one_of(before_equals(arg), list))
}

/// The name in `NAME=VALUE` or `--name=value`.
pub fn before_equals(text: &str) -> &str {
    text.split('=').next().unwrap_or(text)
}

/// The arguments that are not options. `valued` lists the options that take the next argument as their value.
pub fn operands<'a>(args: &'a [Word], valued: &str) -> Vec<&'a Word> {
    let mut found = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        if arg.text == "--" {
            found.extend(args.by_ref());
        } else if is_one_of(&arg.text, valued) {
            args.next();
        } else if !arg.text.starts_with('-') {
            found.push(arg);
        }
    }
    found
}

/// The value of `-o FILE`, `-oFILE`, `--output FILE` or `--output=FILE`. `short` is empty if there is no such form.
pub fn option_value(words: &[Word], short: &str, long: &str) -> Option<Word> {
    words.iter().enumerate().find_map(|(at, word)| match attached_value(&word.text, short, long)? {
        "" => words.get(at + 1).cloned(),
        value => Some(word.with_text(value)),
    })
}

/// What follows the option's name within `arg`, if `arg` is that option.
fn attached_value<'a>(arg: &'a str, short: &str, long: &str) -> Option<&'a str> {
    if let Some(option) = arg.strip_prefix("--") {
        let rest = option.strip_prefix(long)?;
        return if rest.is_empty() { Some(rest) } else { rest.strip_prefix('=') };
    }
    if short.is_empty() {
        return None;
    }
    let (_, rest) = arg.strip_prefix('-')?.split_once(short)?;
    Some(rest)
}

pub fn texts(words: &[Word]) -> Vec<&str> {
    words.iter().map(|word| word.text.as_str()).collect()
}

/// Whether the value of every word is known before the command runs.
pub fn are_literal(words: &[Word]) -> bool {
    words.iter().all(|word| word.is_literal)
}
