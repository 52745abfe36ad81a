//! Looks inside programs that run other programs, such as `env`, `xargs`, `bash -c` and `find -exec`.

use super::args::{are_literal, has_flag, is_one_of, texts};
use super::{Assignment, Part, Word, interpreters, searches};
use crate::lang::toolchains;
use crate::text::pattern;
use crate::workspace::follow_links;

/// What a part starts.
#[derive(Default)]
pub struct Wrapped {
    pub inner: Vec<Inner>,
    /// Whether the outer part does nothing else.
    pub is_transparent: bool,
}

/// One thing that a part starts.
pub enum Inner {
    Part(Part),
    /// Shell code, which has to be parsed in turn.
    Source(String),
    /// Something that is only known at run time.
    Unknown,
}

/// The syntax of a wrapper of the form `name [options] [operands] command…`.
struct PrefixSyntax {
    /// How many words name the wrapper: two for `uv run`.
    name_length: usize,
    /// The options that take the next word as their value.
    valued: &'static str,
    /// How many operands stand before the command, such as the duration of `timeout`.
    operand_count: usize,
    is_transparent: bool,
    /// See [`Part::is_launched`].
    is_launcher: bool,
}

pub fn look_inside(part: &Part) -> Wrapped {
    let args = part.args();
    match part.program() {
        _ if interpreters::is_shell(part) => Wrapped { inner: shell_code(part), is_transparent: true },
        "find" => Wrapped { inner: find_actions(part), is_transparent: false },
        "eval" => Wrapped { inner: vec![source(args)], is_transparent: true },
        "watch" => Wrapped { inner: vec![source(args)], is_transparent: false },
        "trap" if !args.is_empty() => Wrapped { inner: vec![source(&args[..1])], is_transparent: false },
        "command" if matches!(texts(args)[..], ["-v" | "-V", ..]) => Wrapped::default(),
        _ => prefix_syntax(part).map(|syntax| prefixed_command(part, &syntax)).unwrap_or_default(),
    }
}

fn source(words: &[Word]) -> Inner {
    if are_literal(words) { Inner::Source(texts(words).join(" ")) } else { Inner::Unknown }
}

/// The code that a shell is given on its command line or in a here-document. A script in a file is not looked into.
fn shell_code(shell: &Part) -> Vec<Inner> {
    let words = shell.args();
    let args = texts(words);
    let is_option = |at: usize| {
        let is_value_of_dash_o = at > 0 && pattern!(r"^[-+]\w*[oO]$").is_match(args[at - 1]);
        args[at].starts_with(['-', '+']) || is_value_of_dash_o
    };
    let first_operand = (0..args.len()).find(|at| !is_option(*at));
    let options = &args[..first_operand.unwrap_or(args.len())];
    if has_flag(options, "", &["version", "help"]) {
        return Vec::new();
    }
    if has_flag(options, "", &["rcfile", "init-file"]) {
        return vec![Inner::Unknown];
    }
    match (first_operand, &shell.heredoc) {
        (Some(at), _) if has_flag(options, "c", &[]) => vec![source(&words[at..=at])],
        (Some(at), _) if words[at].is_literal && !has_flag(options, "s", &[]) => Vec::new(),
        (None, Some(code)) => vec![Inner::Source(code.clone())],
        _ => vec![Inner::Unknown],
    }
}

/// The commands after `-exec` and its like.
fn find_actions(find: &Part) -> Vec<Inner> {
    let mut actions = Vec::new();
    for action in find.words.split(|word| is_one_of(&word.text, "-exec -execdir -ok -okdir")).skip(1) {
        let mut words: Vec<Word> = action.iter().take_while(|word| !is_one_of(&word.text, "; +")).cloned().collect();
        // The files lie under the folders that `find` is judged on, so this is no more than `grep -r`.
        // Their names start with such a folder, and so none can be taken for an option.
        if words.first().is_some_and(|program| searches::is_safe_searcher(&program.text) || program.text == "rg") {
            words.retain(|word| word.text != "{}");
        }
        mark_unknown(&mut words, "{}");
        actions.push(Inner::Part(Part { words, folders: find.folders.clone(), ..Part::default() }));
    }
    actions
}

/// Marks the words in which `placeholder` will be replaced at run time.
fn mark_unknown(words: &mut [Word], placeholder: &str) {
    for word in words {
        word.is_literal &= !word.text.contains(placeholder);
    }
}

fn prefix_syntax(part: &Part) -> Option<PrefixSyntax> {
    let first_arg = part.args().first().map_or("", |word| &word.text);
    let transparent =
        |valued| PrefixSyntax { name_length: 1, valued, operand_count: 0, is_transparent: true, is_launcher: false };
    let opaque = |valued| PrefixSyntax { is_transparent: false, ..transparent(valued) };
    Some(match (part.program(), first_arg) {
        ("env", _) => transparent("-u --unset -C --chdir"),
        ("timeout", _) => PrefixSyntax { operand_count: 1, ..transparent("-s --signal -k --kill-after") },
        ("nice" | "ionice" | "stdbuf", _) => transparent("-n -c -i -o -e --adjustment"),
        ("time", _) => {
            let may_write_file = has_flag(&[first_arg], "oaf", &["output"]);
            PrefixSyntax { is_transparent: !may_write_file, ..transparent("-f -o --format --output") }
        }
        ("command" | "builtin" | "exec" | "busybox", _) => transparent("-a"),
        ("xargs", _) => transparent("-I -n -P -d -L -s -E -a --max-args --max-procs --delimiter --arg-file"),
        ("nohup" | "setsid" | "coproc" | "strace" | "unbuffer", _) => opaque("-o -e"),
        ("flock" | "taskset" | "chroot", _) => PrefixSyntax { operand_count: 1, ..opaque("-w") },
        ("sudo" | "doas", _) => opaque("-u -g"),
        ("corepack", tool) if pattern!("^(npm|pnpm|yarn)(@|$)").is_match(tool) => transparent(""),
        _ => return launcher_syntax(part),
    })
}

fn launcher_syntax(part: &Part) -> Option<PrefixSyntax> {
    let words = [vec![part.program()], texts(part.args())].concat();
    let (launcher, name_length) = toolchains::launcher(&words)?;
    let mut operand_count = launcher.operands;
    if launcher.has_separator {
        let before_separator = words[name_length..].iter().position(|word| word.starts_with('-'))?;
        if words[name_length + before_separator] != "--" {
            return None;
        }
        // With no operand before it, the separator is passed over like an option.
        operand_count = if before_separator == 0 { 0 } else { before_separator + 1 };
    }
    Some(PrefixSyntax { name_length, valued: &launcher.valued, operand_count, is_transparent: true, is_launcher: true })
}

/// The command that follows a wrapper's own words.
fn prefixed_command(wrapper: &Part, syntax: &PrefixSyntax) -> Wrapped {
    let words = wrapper.texts();
    let is_env = wrapper.program() == "env";
    let mut inner = Part {
        heredoc: wrapper.heredoc.clone(),
        folders: wrapper.folders.clone(),
        variable: wrapper.variable.clone(),
        assignments: wrapper.assignments.clone(),
        is_launched: wrapper.is_launched || syntax.is_launcher,
        ..Part::default()
    };
    let mut at = syntax.name_length;
    while let Some(word) = words.get(at).filter(|word| word.starts_with('-') || (is_env && word.contains('='))) {
        // `env -S` splits a string by rules of its own, and a folder attached to `-C` is not followed here.
        if is_env && pattern!(r"^-\w*S|^--s|^-\w*C.|^-\w+C|^--c.*=").is_match(word) {
            return Wrapped { inner: vec![Inner::Unknown], is_transparent: false };
        }
        if !word.starts_with('-') {
            inner.set_variable(Assignment::of(&wrapper.words[at]));
        } else if is_one_of(word, "-C --chdir --directory")
            && let Some(path) = words.get(at + 1)
        {
            for folder in &mut inner.folders {
                *folder = follow_links(&folder.join(path));
            }
        }
        at += if is_one_of(word, syntax.valued) { 2 } else { 1 };
    }
    at += syntax.operand_count;
    if at >= words.len() {
        return Wrapped::default();
    }
    let own_words = &words[..at];
    inner.words = wrapper.words[at..].to_vec();
    inner.prefix = wrapper.prefix.iter().cloned().chain(own_words.iter().map(|word| word.to_string())).collect();
    if wrapper.program() == "xargs" {
        mark_unknown(&mut inner.words, xargs_placeholder(own_words));
        inner.words.push(Word::unknown("…"));
    }
    let mut wrapped = Wrapped { inner: vec![Inner::Part(inner)], is_transparent: syntax.is_transparent };
    // An unknown word among the options could turn out to be the program.
    if !wrapper.words[..at].iter().all(|word| word.is_literal || word.text.contains('=')) {
        wrapped.inner.push(Inner::Unknown);
    }
    wrapped
}

fn xargs_placeholder<'a>(options: &[&'a str]) -> &'a str {
    let separate = options.windows(2).find(|pair| pair[0] == "-I").map(|pair| pair[1]);
    separate.or_else(|| options.iter().find_map(|option| option.strip_prefix("-I"))).unwrap_or("{}")
}
