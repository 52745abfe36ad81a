//! Programs that only read, unless an option makes them write a file or run another program.

use super::args::{are_literal, has_flag, is_one_of, operands, option_value, texts};
use super::{Effects, Touch, Word, substitutions, variables};
use crate::text::pattern;

/// No argument makes these show a file's content or change anything.
const ALWAYS_HARMLESS: &str = "echo true false : pwd whoami id uname nproc basename dirname seq sleep which type tr
    expr printenv realpath readlink uptime free df ps pgrep exit wait locale arch groups jobs";

/// These take every operand as a file to read.
const PLAIN_READERS: &str = "cat head tail nl tac rev paste join comm diff cmp od hexdump strings column fold expand
    cksum md5sum sha1sum sha256sum shasum base64";

/// Returns `None` if `program` is not one of these programs.
pub fn effects(program: &str, words: &[Word]) -> Option<Effects> {
    if let Some(effects) = without_content(program, words) {
        return Some(effects);
    }
    let mut effects = with_content(program, words)?;
    // A word that is only known at run time could be any option, or any file.
    effects.read_only &= words.iter().all(substitutions::is_known_or_readable);
    Some(effects)
}

/// Programs that show no file's content, whatever their arguments.
fn without_content(program: &str, words: &[Word]) -> Option<Effects> {
    let args = texts(words);
    let read_only = match program {
        _ if is_one_of(program, ALWAYS_HARMLESS) => true,
        "ls" | "stat" | "du" | "wc" | "cd" | "pushd" => {
            let effects = Effects::read_only_if(!has_flag(&args, "", &["files0-from"]));
            return Some(effects.touching(Touch::List, operands(words, "")));
        }
        // With `-v`, these two evaluate or set a variable.
        "printf" => words.first().is_some_and(|word| word.is_literal && word.text != "-v"),
        "test" | "[" => !args.contains(&"-v"),
        "env" | "hostname" => args.is_empty(),
        "read" => args.iter().all(|arg| *arg == "-r" || variables::is_scripts_own(arg)),
        "command" => matches!(args[..], ["-v" | "-V", ..]),
        "set" => args.iter().all(|arg| pattern!(r"^([-+][euxo]+|pipefail)$").is_match(arg)),
        "date" => {
            let prints = pattern!(r"^(-I|--iso|--date=|-[udR]$|--utc$)");
            are_literal(words)
                && args.iter().all(|arg| !arg.starts_with('-') || prints.is_match(arg))
                && operands(words, "-d").iter().all(|format| format.text.starts_with('+'))
        }
        _ => return None,
    };
    Some(Effects::read_only_if(read_only))
}

fn with_content(program: &str, words: &[Word]) -> Option<Effects> {
    let args = texts(words);
    Some(match program {
        _ if is_one_of(program, PLAIN_READERS) => Effects::read_only_if(!has_flag(&args, "", &["output"]))
            .touching(Touch::Read, operands(words, ""))
            .touching(Touch::Read, &files_in_options(words)),
        "cut" => Effects::read_only_if(true).touching(Touch::Read, operands(words, "-d -f -c -b")),
        "less" | "more" => Effects::default().touching(Touch::Read, operands(words, "")),
        "grep" | "egrep" | "fgrep" | "rg" => grep(program, words),
        "jq" => {
            let filter_count = usize::from(!has_flag(&args, "f", &["from-file"]));
            let files = operands(words, "--indent").into_iter().skip(filter_count);
            Effects::read_only_if(true).touching(Touch::Read, files)
        }
        "sort" | "tree" => {
            let writing_letters = if program == "tree" { "oR" } else { "o" };
            Effects::read_only_if(!has_flag(&args, writing_letters, &["output", "compress-program", "files0-from"]))
                .touching(Touch::Read, operands(words, "-o -k -t -L -I -P"))
                .touching(Touch::Write, &option_value(words, "o", "output"))
        }
        // A second operand is the output.
        "uniq" | "xxd" => {
            let files = operands(words, "-f -s -w -l");
            Effects::read_only_if(files.len() < 2)
                .touching(Touch::Read, files.first().copied())
                .touching(Touch::Write, files.get(1).copied())
        }
        "file" => Effects::read_only_if(!has_flag(&args, "C", &["compile"])).touching(Touch::Read, operands(words, "")),
        "sed" => sed(words),
        "awk" | "gawk" => awk(words),
        "find" => find(words),
        _ => return None,
    })
}

/// The files that are named inside an option, as in `grep --file=FILE`.
fn files_in_options(words: &[Word]) -> Vec<Word> {
    let options = [("f", "file"), ("", "from-file"), ("", "to-file")];
    options.into_iter().filter_map(|(short, long)| option_value(words, short, long)).collect()
}

fn grep(program: &str, words: &[Word]) -> Effects {
    let args = texts(words);
    let valued = "-e --regexp -A -B -C -m -g --glob --iglob -t --type --type-not --include --exclude --exclude-dir
        --after-context --before-context --context --max-count --max-columns --max-depth --max-filesize --sort";
    let first_operand_is_pattern = !has_flag(&args, "ef", &["regexp", "file", "files"]);
    // In a bundle such as `-g*.gz`, what follows an option that takes a value is that value.
    let runs_helper = program == "rg"
        && (has_flag(&args, "", &["search-zip", "hostname-bin"])
            || args.iter().any(|arg| pattern!("^--pre(=|$)|^-[^-egrtT]*z").is_match(arg)));
    Effects::read_only_if(!runs_helper)
        .touching(Touch::Read, operands(words, valued).into_iter().skip(usize::from(first_operand_is_pattern)))
        .touching(Touch::Read, &files_in_options(words))
}

fn sed(words: &[Word]) -> Effects {
    let args = texts(words);
    let mut files = operands(words, "-e -ne --expression -f");
    let mut scripts: Vec<&str> =
        args.windows(2).filter(|pair| is_one_of(pair[0], "-e -ne --expression")).map(|pair| pair[1]).collect();
    if scripts.is_empty() && !files.is_empty() {
        scripts.push(&files.remove(0).text);
    }
    let is_harmless =
        |arg: &&str| !arg.starts_with('-') || pattern!(r"^(-[nErsuz]+|-n?e|--quiet|--expression)$").is_match(arg);
    let read_only = args.iter().all(is_harmless) && scripts.iter().all(|script| sed_only_prints(script));
    let effects = Effects::read_only_if(read_only).touching(Touch::Read, files.iter().copied());
    if has_flag(&args, "i", &["in-place"]) { effects.touching(Touch::Write, files) } else { effects }
}

/// Whether a sed script has only commands that cannot write a file or run a program.
fn sed_only_prints(script: &str) -> bool {
    let commands = pattern!(
        r"(?x) ^ (?: \s*
            # An optional address or range.
            (?: (?: \d+(?:~\d+)? | \$ | /(?:[^/\\\[\n]|\\.|\[[^/\]\n]*\])*/ )
                (?: , (?: \+?\d+ | \$ | /(?:[^/\\\[\n]|\\.)*/ ) )? )?
            \s* !? \s* \{? \s*
            # A command that prints, drops or quits, or a substitution with a slash, a bar or a hash sign.
            (?: [pdq=lnNPDhHgGx]
              | s/(?:[^/\\\[\n]|\\.|\[[^/\]\n]*\])*/(?:[^/\\\n]|\\.)*/[gpiI\d]*
              | s\|(?:[^|\\\[\n]|\\.|\[[^|\]\n]*\])*\|(?:[^|\\\n]|\\.)*\|[gpiI\d]*
              | s\x23(?:[^\x23\\\[\n]|\\.|\[[^\x23\]\n]*\])*\x23(?:[^\x23\\\n]|\\.)*\x23[gpiI\d]* )
            \s* \}? \s* (?: ;\s*\}? | $ )
        )+ $"
    );
    commands.is_match(script)
}

fn awk(words: &[Word]) -> Effects {
    let operands = operands(words, "-F -v");
    let is_harmless = |arg: &&str| !arg.starts_with('-') || arg.starts_with("-F") || *arg == "-v";
    let runs_or_writes = pattern!(r"system|getline|ARGV|@|print(?s:.*)>|print(?s:.*[^|])?\|($|[^|])");
    let code_only_prints = operands.first().is_some_and(|code| !runs_or_writes.is_match(&code.text));
    Effects::read_only_if(texts(words).iter().all(is_harmless) && code_only_prints)
        .touching(Touch::Read, operands.into_iter().skip(1))
}

/// The commands of `-exec` are parts of their own, and are not counted here.
fn find(words: &[Word]) -> Effects {
    let args = texts(words);
    let start_folders = words
        .iter()
        .skip_while(|word| is_one_of(&word.text, "-L -H -P"))
        .take_while(|word| !word.text.starts_with(['-', '(', '!']));
    let is_output = |pair: &&[Word]| is_one_of(&pair[0].text, "-fprint -fprint0 -fprintf -fls");
    let outputs: Vec<&Word> = words.windows(2).filter(is_output).map(|pair| &pair[1]).collect();
    let deletes = args.contains(&"-delete");
    let effects = Effects::read_only_if(!deletes && outputs.is_empty())
        .touching(Touch::List, start_folders)
        .touching(Touch::Write, outputs);
    if deletes && !finds_only_bytecode(&args) {
        return effects.touching(Touch::Delete, [&Word::unknown("the files that it finds")]);
    }
    effects
}

fn finds_only_bytecode(args: &[&str]) -> bool {
    let names: Vec<&str> = args.windows(2).filter(|pair| pair[0] == "-name").map(|pair| pair[1]).collect();
    !names.is_empty()
        && names.iter().all(|name| is_one_of(name, "*.pyc __pycache__"))
        && !args.iter().any(|arg| is_one_of(arg, "! -not -o -or"))
}
