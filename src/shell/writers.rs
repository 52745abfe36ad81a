//! Programs that change or delete the files that they are given.

use super::args::{has_flag, is_one_of, operands, option_value, texts};
use super::{Effects, Touch, Word};
use crate::text::pattern;

/// Returns `None` if `program` is not one of these programs.
pub fn effects(program: &str, words: &[Word]) -> Option<Effects> {
    let args = texts(words);
    let effects = Effects::default();
    Some(match program {
        "rm" | "unlink" | "shred" | "trash" => effects.touching(Touch::Delete, operands(words, "")),
        "touch" | "mkdir" | "rmdir" | "tee" | "truncate" => {
            let mut files = operands(words, "-m -s -d -t -r");
            files.retain(|file| !is_one_of(&file.text, "/dev/null /dev/stdout /dev/stderr"));
            effects.touching(Touch::Write, files)
        }
        "chmod" | "chown" | "chgrp" => {
            // The first operand is the mode or the owner, unless a mode such as `-x` was taken for an option.
            let mode_looks_like_option = args.iter().any(|arg| pattern!("^-[rwx]+$").is_match(arg));
            effects.touching(Touch::Write, operands(words, "").into_iter().skip(usize::from(!mode_looks_like_option)))
        }
        "cp" | "mv" | "ln" | "install" | "rsync" => copy(program, words),
        "perl" if has_flag(&args, "i", &[]) => effects.touching(Touch::Write, operands(words, "-e -pe -ne")),
        "dd" => {
            let value_of = |key| words.iter().find_map(|word| Some(word.with_text(word.text.strip_prefix(key)?)));
            let output = value_of("of=").filter(|file| file.text != "/dev/null");
            effects.touching(Touch::Read, &value_of("if=")).touching(Touch::Write, &output)
        }
        _ => return None,
    })
}

/// Programs of the form `name SOURCE… TARGET`.
fn copy(program: &str, words: &[Word]) -> Effects {
    let mut sources = operands(words, "-t --target-directory -m --exclude");
    // To rsync, `-t` means to keep the times.
    let target_option = if program == "rsync" { None } else { option_value(words, "t", "target-directory") };
    let target = target_option.or_else(|| sources.pop().cloned());
    let source_touch = match program {
        "mv" => Touch::MoveAway,
        "ln" => Touch::List,
        _ => Touch::Read,
    };
    Effects::default().touching(source_touch, sources).touching(Touch::Write, &target)
}
