//! What well-known programs do with their arguments. An unknown program may do anything.

use super::{Part, Word, among, git, has_flag, operands};
use crate::text::pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// Names and sizes, not content.
    List,
    Read,
    Write,
    /// Moved elsewhere within the same call's `Write`.
    MoveAway,
    Delete,
}

#[derive(Debug, Default)]
pub struct Effects {
    pub read_only: bool,
    pub touches: Vec<(Touch, Word)>,
    pub wants_network: bool,
    pub writes_git: bool,
}

impl Effects {
    pub(super) fn touching<'a>(mut self, touch: Touch, words: impl IntoIterator<Item = &'a Word>) -> Self {
        self.touches.extend(words.into_iter().filter(|word| word.text != "-").map(|word| (touch, word.clone())));
        self
    }

    pub(super) fn reading_if(read_only: bool) -> Self {
        Self { read_only, ..Self::default() }
    }
}

pub fn effects(part: &Part) -> Effects {
    if part.is_wrapper {
        return Effects::reading_if(true);
    }
    let Some((_, words)) = part.words.split_first() else { return Effects::default() };
    let (program, args) = (part.program(), &part.texts()[1..]);
    let mut effects = match program {
        "git" => git::effects(part),
        _ => silent(program, words, args)
            .or_else(|| reader(program, words, args))
            .or_else(|| writer(program, words, args))
            .unwrap_or_else(|| other(program, words, args)),
    };
    effects.read_only &= part.is_standard_program();
    effects
}

/// Programs that show no file's content, whatever their arguments.
fn silent(program: &str, words: &[Word], args: &[&str]) -> Option<Effects> {
    let harmless = "echo true false : pwd whoami id uname nproc basename dirname seq sleep which type tr expr printenv
        realpath readlink uptime free df ps pgrep exit wait locale arch groups jobs";
    let known = words.iter().all(|word| word.is_literal);
    Some(match program {
        _ if among(program, harmless) => Effects::reading_if(true),
        "ls" | "stat" | "du" | "wc" | "cd" | "pushd" => {
            Effects::reading_if(!has_flag(args, "", &["files0-from"])).touching(Touch::List, operands(words, &[]))
        }
        "printf" => Effects::reading_if(words.first().is_some_and(|word| word.is_literal && word.text != "-v")),
        "test" | "[" => Effects::reading_if(!args.contains(&"-v")),
        "env" | "hostname" => Effects::reading_if(args.is_empty()),
        "command" => Effects::reading_if(matches!(args, ["-v" | "-V", ..])),
        "set" => Effects::reading_if(args.iter().all(|arg| pattern!(r"^([-+][euxo]+|pipefail)$").is_match(arg))),
        "date" => Effects::reading_if(known && args.iter().all(|arg| arg.starts_with('+') || among(arg, "-u -R -I"))),
        _ => return None,
    })
}

/// Programs that read, unless an option makes them write or run something.
fn reader(program: &str, words: &[Word], args: &[&str]) -> Option<Effects> {
    let known = words.iter().all(|word| word.is_literal);
    let reads =
        |safe: bool, files: &[&Word]| Effects::reading_if(known && safe).touching(Touch::Read, files.iter().copied());
    let plain = "cat head tail nl tac rev cut paste join comm diff cmp od hexdump strings column fold expand cksum
        md5sum sha1sum sha256sum shasum base64";
    Some(match program {
        "cut" => reads(true, &operands(words, &["-d", "-f", "-c", "-b"])),
        "less" | "more" => reads(false, &operands(words, &[])),
        _ if among(program, plain) => {
            reads(!has_flag(args, "", &["output"]), &operands(words, &[])).with_option_files(words)
        }
        "grep" | "egrep" | "fgrep" | "rg" => {
            let valued = [
                "-e",
                "--regexp",
                "-A",
                "-B",
                "-C",
                "-m",
                "-g",
                "--glob",
                "-t",
                "--type",
                "--include",
                "--exclude",
                "--exclude-dir",
            ];
            let has_pattern = has_flag(args, "ef", &["regexp", "file", "files"]);
            let files = operands(words, &valued);
            let runs = program == "rg"
                && (has_flag(args, "z", &["search-zip", "hostname-bin"])
                    || args.iter().any(|arg| pattern!("^--pre(=|$)").is_match(arg)));
            reads(!runs, &files[usize::from(!has_pattern).min(files.len())..]).with_option_files(words)
        }
        "jq" => reads(
            true,
            operands(words, &["--indent"]).get(usize::from(!has_flag(args, "f", &["from-file"]))..).unwrap_or_default(),
        ),
        "sort" | "tree" => {
            let output = option_value(words, "o", "output");
            let safe = !has_flag(
                args,
                if program == "tree" { "oR" } else { "o" },
                &["output", "compress-program", "files0-from"],
            );
            reads(safe, &operands(words, &["-o", "-k", "-t", "-L", "-I", "-P"])).touching(Touch::Write, &output)
        }
        "uniq" | "xxd" => {
            let files = operands(words, &["-f", "-s", "-w", "-l"]);
            reads(files.len() < 2, &files[..files.len().min(1)]).touching(Touch::Write, files.get(1).copied())
        }
        "file" => reads(!has_flag(args, "C", &["compile"]), &operands(words, &[])),
        "sed" => {
            let mut files = operands(words, &["-e", "--expression", "-f"]);
            let mut scripts: Vec<&str> =
                args.windows(2).filter(|pair| among(pair[0], "-e --expression")).map(|pair| pair[1]).collect();
            if scripts.is_empty() && !files.is_empty() {
                scripts.push(&files.remove(0).text);
            }
            let options_known = args
                .iter()
                .all(|arg| !arg.starts_with('-') || pattern!(r"^(-[nErsuz]+|-e|--quiet|--expression)$").is_match(arg));
            let in_place = has_flag(args, "i", &["in-place"]);
            reads(options_known && scripts.iter().all(|script| sed_only_prints(script)), &files)
                .touching(Touch::Write, files.iter().copied().filter(|_| in_place))
        }
        "awk" | "gawk" => {
            let files = operands(words, &["-F", "-v"]);
            let options_known = args.iter().all(|arg| !arg.starts_with('-') || arg.starts_with("-F") || *arg == "-v");
            let acts = pattern!(r"system|getline|ARGV|@|(^|[^|])\|($|[^|])|print(?s:.*)>");
            reads(
                options_known && files.first().is_some_and(|code| !acts.is_match(&code.text)),
                files.get(1..).unwrap_or_default(),
            )
        }
        "find" => find(words, args, known),
        _ => return None,
    })
}

/// Only addresses with `p`, `d`, `q`, `=` or a plain `s///`.
fn sed_only_prints(script: &str) -> bool {
    let commands = pattern!(
        r"(?x) ^ (?: \s* (?: (?:\d+(?:~\d+)?|\$|/(?:[^/\\\[\n]|\\.|\[[^/\]\n]*\])*/) (?:,(?:\+?\d+|\$|/(?:[^/\\\[\n]|\\.)*/))? )? \s* !? \s* \{? \s*
          (?: [pdq=l] | s/(?:[^/\\\[\n]|\\.|\[[^/\]\n]*\])*/(?:[^/\\\n]|\\.)*/[gpiI\d]* | s\|[^|\\\[\n]*\|[^|\\\n]*\|[gpiI\d]* | s\x23[^\x23\\\[\n]*\x23[^\x23\\\n]*\x23[gpiI\d]* ) \s* \}? \s* (?:;\s*\}?|$) )+ $"
    );
    commands.is_match(script)
}

fn find(words: &[Word], args: &[&str], known: bool) -> Effects {
    let starts = words
        .iter()
        .skip_while(|word| among(&word.text, "-L -H -P"))
        .take_while(|word| !word.text.starts_with(['-', '(', '!']));
    let outputs =
        words.windows(2).filter(|pair| among(&pair[0].text, "-fprint -fprint0 -fprintf -fls")).map(|pair| &pair[1]);
    let deletes = args.contains(&"-delete");
    let mut names = args.windows(2).filter(|pair| pair[0] == "-name").map(|pair| pair[1]).peekable();
    let only_caches = names.peek().is_some()
        && names.all(|name| among(name, "*.pyc __pycache__"))
        && !args.iter().any(|arg| among(arg, "! -not -o -or"));
    let found = Word::unknown("the files that it finds");
    Effects::reading_if(known && !deletes && outputs.clone().next().is_none())
        .touching(Touch::List, starts)
        .touching(Touch::Write, outputs)
        .touching(Touch::Delete, (deletes && !only_caches).then_some(&found))
}

fn writer(program: &str, words: &[Word], args: &[&str]) -> Option<Effects> {
    let none = Effects::default();
    Some(match program {
        "rm" | "unlink" | "shred" | "trash" => none.touching(Touch::Delete, operands(words, &[])),
        "touch" | "mkdir" | "rmdir" | "tee" | "truncate" => {
            let files = operands(words, &["-m", "-s", "-d", "-t", "-r"]).into_iter();
            none.touching(Touch::Write, files.filter(|file| !among(&file.text, "/dev/null /dev/stdout /dev/stderr")))
        }
        "chmod" | "chown" | "chgrp" => {
            let mode_is_option = args.iter().any(|arg| pattern!("^-[rwx]+$").is_match(arg));
            none.touching(Touch::Write, operands(words, &[]).into_iter().skip(usize::from(!mode_is_option)))
        }
        "cp" | "mv" | "ln" | "install" | "rsync" => {
            let mut sources = operands(words, &["-t", "--target-directory", "-m", "--exclude"]);
            let target = option_value(words, "t", "target-directory")
                .filter(|_| program != "rsync")
                .or_else(|| sources.pop().cloned());
            let source_touch = match program {
                "mv" => Touch::MoveAway,
                "ln" => Touch::List,
                _ => Touch::Read,
            };
            none.touching(source_touch, sources).touching(Touch::Write, &target)
        }
        "perl" if has_flag(args, "i", &[]) => none.touching(Touch::Write, operands(words, &["-e", "-pe", "-ne"])),
        "dd" => {
            let file = |key: &str| {
                words.iter().find_map(|word| Some(Word { text: word.text.strip_prefix(key)?.to_owned(), ..*word }))
            };
            none.touching(Touch::Read, &file("if="))
                .touching(Touch::Write, &file("of=").filter(|word| word.text != "/dev/null"))
        }
        _ => return None,
    })
}

fn other(program: &str, words: &[Word], args: &[&str]) -> Effects {
    let toolchain =
        "cargo rustc python python3 pip node npm pnpm yarn bun go gcc cc clang make java ruby uv ruff mypy pytest tsc";
    let asks_version = among(program, toolchain)
        && (args == ["--version"]
            || matches!(
                (program, args),
                ("go", ["version"]) | ("node" | "npm", ["-v"]) | ("python" | "python3" | "cargo" | "rustc", ["-V"])
            ));
    let subcommand = args.iter().copied().find(|arg| !arg.starts_with(['-', '+'])).unwrap_or_default();
    let wants_network = match program {
        "curl" | "wget" => {
            !args.iter().any(|arg| pattern!(r"^(\w+://)?(localhost|127\.0\.0\.1|\[::1\])([:/]|$)").is_match(arg))
        }
        "ssh" | "scp" | "gh" => true,
        "cargo" => among(subcommand, "fetch add update install search info publish"),
        "go" => among(subcommand, "get install mod"),
        "npm" | "pnpm" | "yarn" | "bun" | "pip" | "pip3" | "uv" | "poetry" | "bundle" | "gem" => {
            among(subcommand, "install i ci add update sync lock download view publish pip")
        }
        _ => args.starts_with(&["-m", "pip", "install"]),
    };
    let sourced = words.iter().take(1).filter(|_| among(program, "source ."));
    let output = option_value(words, if program == "wget" { "O" } else { "o" }, "output");
    let output = output.filter(|word| among(program, "curl wget") && word.text != "/dev/null");
    Effects { read_only: asks_version, wants_network, ..Effects::default() }
        .touching(Touch::Read, sourced)
        .touching(Touch::Write, &output)
}

/// The value of `-o FILE`, `-oFILE`, `--output FILE` or `--output=FILE`.
pub(super) fn option_value(words: &[Word], short: &str, long: &str) -> Option<Word> {
    words.iter().enumerate().find_map(|(at, word)| {
        let attached = match word.text.strip_prefix("--") {
            Some(option) => option
                .strip_prefix(long)
                .filter(|rest| rest.is_empty() || rest.starts_with('='))?
                .trim_start_matches('='),
            None => word.text.strip_prefix('-').filter(|_| !short.is_empty())?.split_once(short)?.1,
        };
        if attached.is_empty() { words.get(at + 1).cloned() } else { Some(Word { text: attached.to_owned(), ..*word }) }
    })
}

impl Effects {
    /// Files named inside an option, as in `grep --file=FILE`.
    fn with_option_files(self, words: &[Word]) -> Self {
        let files =
            [("f", "file"), ("", "from-file"), ("", "to-file")].map(|(short, long)| option_value(words, short, long));
        self.touching(Touch::Read, files.iter().flatten())
    }
}
