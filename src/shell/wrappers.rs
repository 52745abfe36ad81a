//! Programs that run other programs.

use super::{Part, Word, among, has_flag};
use crate::text::pattern;
use crate::workspace::follow_links;

const SHELLS: &str = "sh bash zsh dash ksh ash fish";
/// No file name, even one that looks like an option, makes these write or run anything.
const SEARCHERS: &str = "grep egrep fgrep";

pub enum Inner {
    Part(Part),
    Source(String),
    Unknown,
}

/// What `part` starts. Marks it as a mere wrapper if it does nothing else.
pub fn look_inside(part: &mut Part) -> Vec<Inner> {
    let (inner, transparent) = match part.texts()[1..] {
        _ if among(part.program(), SHELLS) => (shell(part), true),
        _ if part.program() == "find" => (find_actions(part), false),
        _ if among(part.program(), "eval watch") => (vec![source(&part.words[1..])], part.program() == "eval"),
        [_, ..] if part.program() == "trap" => (vec![source(&part.words[1..2])], false),
        ["-v" | "-V", ..] if part.program() == "command" => (Vec::new(), false),
        _ => prefixed(part),
    };
    part.is_wrapper = transparent && !inner.is_empty() && part.is_standard_program();
    inner
}

fn source(words: &[Word]) -> Inner {
    match words.iter().all(|word| word.is_literal) {
        true => Inner::Source(words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ")),
        false => Inner::Unknown,
    }
}

fn shell(part: &Part) -> Vec<Inner> {
    let args = &part.texts()[1..];
    let is_option =
        |at: usize| args[at].starts_with(['-', '+']) || (at > 0 && pattern!(r"^[-+]\w*[oO]$").is_match(args[at - 1]));
    let operand = (0..args.len()).find(|at| !is_option(*at));
    let options = &args[..operand.unwrap_or(args.len())];
    match (operand, &part.heredoc) {
        _ if has_flag(options, "", &["version", "help"]) => Vec::new(),
        _ if has_flag(options, "", &["rcfile", "init-file"]) => vec![Inner::Unknown],
        (Some(at), _) if has_flag(options, "c", &[]) => vec![source(&part.words[at + 1..at + 2])],
        (Some(at), _) if part.words[at + 1].is_literal && !has_flag(options, "s", &[]) => Vec::new(),
        (None, Some(script)) => vec![Inner::Source(script.clone())],
        _ => vec![Inner::Unknown],
    }
}

fn find_actions(find: &Part) -> Vec<Inner> {
    let actions = find.words.split(|word| among(&word.text, "-exec -execdir -ok -okdir")).skip(1);
    let inner = |words: &[Word]| {
        let words = words.iter().take_while(|word| !among(&word.text, "; +"));
        // The files lie under the folders that `find` is judged on, so this is no more than `grep -r`.
        let searches = words.clone().next().is_some_and(|program| among(&program.text, SEARCHERS));
        let words = words.filter(|word| !(searches && word.text == "{}"));
        let words = words.map(|word| if word.text.contains("{}") { Word::unknown(&word.text) } else { word.clone() });
        Inner::Part(Part { words: words.collect(), folders: find.folders.clone(), ..Part::default() })
    };
    actions.map(inner).collect()
}

/// Wrappers of the form `name [options] [operands] command…`.
fn prefixed(part: &Part) -> (Vec<Inner>, bool) {
    let words = part.texts();
    // The wrapper's own words, its options that take a value, its operands, and whether it does nothing else.
    let (own, valued, operands, transparent) = match (part.program(), words.get(1).copied().unwrap_or_default()) {
        ("env", _) => (1, "-u --unset -C --chdir", 0, true),
        ("timeout", _) => (1, "-s --signal -k --kill-after", 1, true),
        ("nice" | "ionice" | "stdbuf", _) => (1, "-n -c -i -o -e --adjustment", 0, true),
        ("time", _) => (1, "-f -o --format --output", 0, !has_flag(&words[1..words.len().min(2)], "oaf", &["output"])),
        ("command" | "builtin" | "exec" | "busybox", _) => (1, "-a", 0, true),
        ("xargs", _) => (1, "-I -n -P -d -L -s -E -a --max-args --max-procs --delimiter --arg-file", 0, true),
        ("nohup" | "setsid" | "coproc" | "strace" | "unbuffer", _) => (1, "-o -e", 0, false),
        ("flock" | "taskset" | "chroot", _) => (1, "-w", 1, false),
        ("sudo" | "doas", _) => (1, "-u -g", 0, false),
        ("npx" | "bunx", _) => (1, "-p --package", 0, true),
        ("uv" | "poetry" | "pdm" | "pipenv", "run") | ("pnpm" | "yarn" | "npm" | "bundle", "exec") => {
            (2, "--with --group --extra --python -p --package", 0, true)
        }
        _ => return (Vec::new(), false),
    };
    let mut inner = Part {
        heredoc: part.heredoc.clone(),
        folders: part.folders.clone(),
        variable: part.variable.clone(),
        ..Part::default()
    };
    let (mut at, is_env) = (own, part.program() == "env");
    while let Some(word) = words.get(at).filter(|word| word.starts_with('-') || (is_env && word.contains('='))) {
        if is_env && pattern!(r"^-\w*S|^--s|^-\w*C.|^-\w+C|^--c.*=").is_match(word) {
            return (vec![Inner::Unknown], false);
        }
        match (*word, words.get(at + 1)) {
            ("-C" | "--chdir", Some(to)) => {
                for folder in &mut inner.folders {
                    *folder = follow_links(&folder.join(to));
                }
            }
            (assignment, _) if !assignment.starts_with('-') => inner.set_variable(assignment),
            _ => {}
        }
        at += if among(word, valued) { 2 } else { 1 };
    }
    at += operands;
    if at >= words.len() {
        return (Vec::new(), false);
    }
    inner.words = part.words[at..].to_vec();
    inner.prefix = [part.prefix.clone(), words[..at].iter().map(|word| word.to_string()).collect()].concat();
    if part.program() == "xargs" {
        let placeholder = words[..at].iter().position(|word| *word == "-I").map(|flag| words[flag + 1]);
        let placeholder = placeholder.or(words[..at].iter().find_map(|word| word.strip_prefix("-I"))).unwrap_or("{}");
        for word in &mut inner.words {
            word.is_literal &= !word.text.contains(placeholder);
        }
        inner.words.push(Word::unknown("…"));
    }
    let options_are_known = part.words[..at].iter().all(|word| word.is_literal || word.text.contains('='));
    let inner = if options_are_known { vec![Inner::Part(inner)] } else { vec![Inner::Part(inner), Inner::Unknown] };
    (inner, transparent)
}

/// Whether these stages of a pipeline print only names of files under the folders that they are judged on.
pub fn list_files(stages: &[Part]) -> bool {
    let lists = |part: &Part| match (part.program(), &part.texts()[1..]) {
        ("find", args) => !args.iter().any(|arg| among(arg, "-printf -ls -exec -execdir -ok -okdir")),
        ("git", args) => args.first() == Some(&"ls-files") && !has_flag(args, "", &["format"]),
        ("grep" | "rg", args) => {
            args.iter().any(|arg| pattern!("^(-[rinwEFIZ0]*l[rinwEFIZ0]*|--files)$").is_match(arg))
        }
        _ => false,
    };
    let filters = |part: &Part| match part.texts()[..] {
        ["sort" | "head"] | ["grep", "-v", _] => true,
        ["head", count] | ["head", "-n", count] => count.parse::<i32>().is_ok(),
        _ => false,
    };
    let is_plain = |part: &Part| part.is_standard_program() && part.words.iter().all(|word| word.is_literal);
    stages.iter().all(is_plain)
        && stages.split_first().is_some_and(|(first, rest)| lists(first) && rest.iter().all(filters))
}

/// After [`list_files`], `xargs grep` is no more than `grep -r`.
pub fn search_listed_files(stage: &mut [Part]) {
    if let [xargs, search] = stage
        && xargs.program() == "xargs"
        && search.prefix.iter().skip(1).all(|option| among(option, "-0 -r --null --no-run-if-empty"))
        && among(search.program(), SEARCHERS)
    {
        search.words.pop();
    }
}

pub fn downloads(part: &Part) -> bool {
    among(part.program(), "curl wget fetch http aria2c")
}

fn is_interpreter(part: &Part) -> bool {
    among(part.program(), SHELLS)
        || pattern!(r"^(python[\d.]*|node|perl|ruby|php|source|\.|eval)$").is_match(part.program())
}

impl Part {
    /// The file that holds the code that it runs, if the command names one.
    pub fn script(&self) -> Option<&Word> {
        match is_interpreter(self) {
            true => self.words.iter().skip(1).find(|word| !word.text.starts_with('-')),
            false => self.words.first().filter(|word| word.text.contains('/')),
        }
    }
}

/// A shell or interpreter that takes its program from standard input.
pub fn runs_its_input(part: &Part) -> bool {
    let args = &part.texts()[1.min(part.words.len())..];
    let has_program = args.iter().any(|arg| !arg.starts_with('-') && *arg != "/dev/stdin");
    is_interpreter(part) && (!has_program || args.contains(&"-") || args.contains(&"-s"))
}

/// As in `bash <(curl …)` or `sh -c "$(curl …)"`.
pub fn runs_substitution(part: &Part) -> bool {
    let program = part.words.iter().skip(1).find(|word| !word.text.starts_with('-'));
    is_interpreter(part) && program.is_none_or(|word| !word.is_literal)
}
