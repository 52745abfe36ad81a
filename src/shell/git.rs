//! What git's subcommands do, and which of them must be confirmed.

use std::path::{Path, PathBuf};

use super::args::{base_name, has_flag, is_one_of, operands, option_value, texts};
use super::{Effects, Hazard, Part, Reach, Risk, Touch, Word, substitutions, variables};
use crate::text::pattern;
use crate::workspace::follow_links;

/// The subcommands that can change something, yet need no confirming unless [`hazard`] says so.
const OTHER_SUBCOMMANDS: &str = "add apply archive bisect branch bundle check-attr checkout cherry clean clone diff-files diff-index
    fetch format-patch fsck gc hash-object help init lfs ls-remote merge-file merge-tree mv notes range-diff reflog remote reset restore
    rm show-branch sparse-checkout stash submodule switch symbolic-ref tag update-index var verify-commit whatchanged worktree write-tree";

/// The options with which a subcommand runs a program, or writes somewhere, of the command line's choosing.
const PROGRAM_OPTIONS: [&str; 8] =
    ["upload-pack", "receive-pack", "exec", "template", "config", "separate-git-dir", "output", "repo"];

/// A git command, past its global options.
pub struct GitCall<'a> {
    pub subcommand: &'a str,
    pub args: Vec<&'a str>,
    words: &'a [Word],
}

impl<'a> GitCall<'a> {
    /// Returns `None` if the part is no git command, or has no subcommand.
    pub fn of(part: &'a Part) -> Option<Self> {
        if part.program() != "git" {
            return None;
        }
        let (subcommand, words) = part.words[subcommand_index(&part.words)..].split_first()?;
        Some(Self { subcommand: &subcommand.text, args: texts(words), words })
    }

    pub fn has_flag(&self, short: &str, long: &[&str]) -> bool {
        has_flag(&self.args, short, long)
    }

    pub fn operands(&self) -> Vec<&'a str> {
        self.operand_words().into_iter().map(|word| word.text.as_str()).collect()
    }

    fn operand_words(&self) -> Vec<&'a Word> {
        let valued = match self.subcommand {
            "clone" => "-b --branch -o --origin -j --jobs --depth --filter --reference --shallow-since",
            "fetch" | "pull" | "push" => "-j --jobs -o --depth --deepen --filter -s --strategy -X",
            "merge" | "stash" => "-m --message -s --strategy -X --strategy-option",
            "worktree" => "-b -B --reason",
            _ => "",
        };
        operands(self.words, valued)
    }
}

/// The folder that a command works in if it starts in `start`: for git, the one that its `-C` options lead to.
pub fn git_folder(words: &[impl AsRef<str>], start: &Path) -> PathBuf {
    let mut folder = start.to_owned();
    if words.first().is_some_and(|program| base_name(program.as_ref()) == "git") {
        for pair in words[..subcommand_index(words)].windows(2).filter(|pair| pair[0].as_ref() == "-C") {
            folder.push(pair[1].as_ref());
        }
    }
    follow_links(&folder)
}

pub fn is_git_config(words: &[String]) -> bool {
    words[0] == "git" && words.get(subcommand_index(words)).is_some_and(|subcommand| subcommand == "config")
}

/// Whether the options before the subcommand only choose a folder, name the author, or switch off an editor or a pager.
pub fn has_harmless_git_options(words: &[&str]) -> bool {
    let is_harmless_setting = |setting: &str| {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        pattern!(r"(?i)^(user\.(name|email)|(color|advice)\..*|commit\.gpgsign|core\.quotepath)$").is_match(key)
            || (is_one_of(key, "core.editor core.pager sequence.editor") && variables::is_idle_program(value))
    };
    let mut options = &words[1..subcommand_index(words)];
    loop {
        options = match options {
            [] => return true,
            ["-C", _, rest @ ..] | ["--no-pager" | "-P" | "--no-optional-locks", rest @ ..] => rest,
            ["-c", setting, rest @ ..] if is_harmless_setting(setting) => rest,
            _ => return false,
        };
    }
}

/// Whether git runs no program but its own, its hooks, and those of its settings.
pub fn is_self_contained(words: &[&str]) -> bool {
    let Some((subcommand, args)) = words[subcommand_index(words)..].split_first() else { return false };
    let letters = match *subcommand {
        "rebase" => "x",
        "clone" => "uc",
        "submodule" | "bisect" if args.contains(&"foreach") || args.contains(&"run") => return false,
        _ => "",
    };
    // Each word is looked at alone, because a `--` may be the value of another option.
    has_harmless_git_options(words) && !args.iter().any(|arg| has_flag(&[arg], letters, &PROGRAM_OPTIONS))
}

/// The index of the subcommand in `words`, past options such as `-C DIR`.
pub fn subcommand_index(words: &[impl AsRef<str>]) -> usize {
    let mut at = 1;
    while let Some(option) =
        words.get(at).map(AsRef::as_ref).filter(|word| word.starts_with('-') && *word != "--version")
    {
        at += if is_one_of(option, "-C -c --git-dir --work-tree --namespace --config-env") { 2 } else { 1 };
    }
    at.min(words.len())
}

/// How many words it takes to say what a git command does: `git tag`, `git stash pop`, `git config user.name`.
pub fn verb_length(words: &[&str]) -> Option<usize> {
    let at = subcommand_index(words);
    let subcommand = words.get(at)?;
    let args = &words[at + 1..];
    let second_verb = match *subcommand {
        "config" => args.iter().position(|arg| arg.contains('.')),
        "stash" if args.first().is_some_and(|arg| arg.starts_with('-')) => None,
        _ if is_one_of(subcommand, "bisect lfs notes remote sparse-checkout stash submodule worktree") => {
            args.iter().position(|arg| !arg.starts_with('-'))
        }
        _ => None,
    };
    Some(at + 1 + second_verb.map_or(0, |position| position + 1))
}

pub fn effects(part: &Part) -> Effects {
    let (global, rest) = part.words.split_at(subcommand_index(&part.words));
    let Some((subcommand, words)) = rest.split_first() else { return Effects::default() };
    let args = texts(words);
    let folder = option_value(global, "C", "-");
    // Another option, such as `-c core.pager=…`, can name a program to run.
    let has_plain_options = has_harmless_git_options(&part.texts());
    let pager_letter = if subcommand.text == "grep" { "O" } else { "" };
    let runs_or_writes = has_flag(&args, pager_letter, &["open-files-in-pager", "ext-diff"])
        || args.iter().any(|arg| arg.starts_with("--outp"));
    let is_known = global.iter().all(|word| word.is_literal) && words.iter().all(substitutions::is_known_or_revision);
    let read_only = is_known && has_plain_options && !runs_or_writes && only_reads(&subcommand.text, &args);

    let effects = Effects {
        read_only,
        wants_network: is_one_of(&subcommand.text, "fetch pull push clone ls-remote"),
        writes_git: !read_only,
        touches: Vec::new(),
    };
    let folder_touch = if read_only { Touch::List } else { Touch::Write };
    let effects = effects.touching(folder_touch, folder.iter().filter(|folder| folder.text != "."));
    let files: Vec<Word> =
        operands(words, "-m -S -G -e --grep -A -B").into_iter().map(|word| as_file(word, folder.as_ref())).collect();
    match subcommand.text.as_str() {
        "rm" if !args.contains(&"--cached") => effects.touching(Touch::Delete, &files),
        "clone" | "worktree" | "push" => effects.touching(Touch::Write, &written_folder(part, folder.as_ref())),
        "mv" => effects.touching(Touch::Write, &files),
        "diff" | "show" | "blame" | "log" | "cat-file" | "annotate" | "whatchanged" | "diff-files" | "diff-index" => {
            effects.touching(Touch::Read, &files)
        }
        "grep" => effects.touching(Touch::Read, files.iter().skip(usize::from(!args.contains(&"-e")))),
        _ => effects,
    }
}

/// The folder that a clone, a new worktree or a push to a path writes to.
fn written_folder(part: &Part, base: Option<&Word>) -> Option<Word> {
    let call = GitCall::of(part)?;
    let folder = match (call.subcommand, &call.operand_words()[..]) {
        ("clone", [_]) => Word::literal("."),
        ("clone", [.., folder]) => (*folder).clone(),
        ("worktree", [verb, folder, ..]) if verb.text == "add" => (*folder).clone(),
        ("push", [remote, ..]) if remote.text.starts_with(['.', '/']) => (*remote).clone(),
        _ => return None,
    };
    Some(folder.with_text(&Path::new(base.map_or("", |base| &base.text)).join(&folder.text).to_string_lossy()))
}

/// The file that an operand would name, seen from outside the `folder` of `-C`. `HEAD:.env` names a file too.
fn as_file(operand: &Word, folder: Option<&Word>) -> Word {
    let path = operand.text.split_once(':').map_or(operand.text.as_str(), |(_, path)| path.trim_start_matches('/'));
    let base = folder.map_or("", |folder| &folder.text);
    operand.with_text(&Path::new(base).join(path).to_string_lossy())
}

fn only_reads(subcommand: &str, args: &[&str]) -> bool {
    let always_reading = "annotate blame cat-file check-attr check-ignore check-ref-format cherry count-objects describe diff
        diff-files diff-index diff-tree for-each-ref grep log ls-files ls-tree merge-base name-rev patch-id range-diff rev-list
        rev-parse shortlog show show-branch show-ref status var version whatchanged --version";
    let has_only = |options: &regex::Regex| args.iter().all(|arg| !arg.starts_with('-') || options.is_match(arg));
    let operand_count = args.iter().filter(|arg| !arg.starts_with('-')).count();
    match subcommand {
        "branch" | "tag" => {
            let listing = pattern!(
                r"^(-[alrv]+|-n\d*|--(all|remotes|list|verbose|show-current|(no-)?(merged|contains|color|column|abbrev)|points-at)|--(sort|format|color)=.*)$"
            );
            let filters = pattern!("^(-[arv]*l[arv]*|--(list|(no-)?(merged|contains)|points-at))$");
            has_only(listing) && (operand_count == 0 || args.iter().any(|arg| filters.is_match(arg)))
        }
        "stash" | "worktree" | "notes" | "sparse-checkout" => matches!(args, ["list", ..] | ["show", ..]),
        "submodule" => matches!(args, [] | ["status", ..]),
        "remote" => matches!(args, [] | ["-v" | "--verbose" | "show"] | ["get-url", ..] | ["show", "-n", _]),
        "reflog" => !args.iter().any(|arg| is_one_of(arg, "expire delete drop write")),
        "symbolic-ref" => operand_count == 1 && has_only(pattern!("^(-q|--quiet|--short)$")),
        "clean" => has_only(pattern!("^(-[ndfxXq]+|--dry-run|--)$")) && has_flag(args, "n", &["dry-run"]),
        "apply" => {
            has_only(pattern!("^(--check|--stat|--numstat|-v|-R)$"))
                && has_flag(args, "", &["check", "stat", "numstat"])
        }
        "config" => only_reads_config(args),
        _ => is_one_of(subcommand, always_reading),
    }
}

fn only_reads_config(args: &[&str]) -> bool {
    let args = args.strip_prefix(&["-f", ".gitmodules"]).unwrap_or(args);
    let shapes_output = pattern!(
        "^(-z|--(global|local|system|worktree|show-origin|show-scope|name-only|null|includes|all|bool|int|path|type=.*))$"
    );
    // After the key, even a word that looks like an option is the value to set.
    let (options, rest) = args.split_at(args.iter().position(|arg| arg.contains('.')).unwrap_or(args.len()));
    let args: Vec<&str> = options.iter().filter(|arg| !shapes_output.is_match(arg)).chain(rest).copied().collect();
    match args[..] {
        ["--get" | "--get-all" | "--get-regexp" | "get", _] | ["--get-urlmatch", _, _] | ["--list" | "-l" | "list"] => {
            true
        }
        [key] => key.contains('.') && !key.starts_with('-'),
        _ => false,
    }
}

/// Why a git command must be confirmed, if it must.
pub fn hazard(words: &[&str]) -> Option<Hazard> {
    let (subcommand, args) = words[subcommand_index(words)..].split_first()?;
    let risk = risk(subcommand, args)?;
    // Git gets what it needs by a grant of its own, under which it cannot install hooks as `git lfs install` does.
    let needs_host = *subcommand == "lfs" && risk == Risk::ChangesGitSettings;
    Some(Hazard::Confirm { risk, reach: if needs_host { Reach::Host } else { Reach::Sandbox } })
}

fn risk(subcommand: &str, args: &[&str]) -> Option<Risk> {
    if only_reads(subcommand, args) {
        return None;
    }
    Some(match (subcommand, args) {
        ("push", _) if overwrites_remote(args) => Risk::OverwritesRemoteHistory,
        ("push", _) | ("lfs", ["push", ..]) => Risk::PublishesCommits,
        ("lfs", [verb @ ("lock" | "unlock"), ..]) => Risk::ChangesRemote(format!("git lfs {verb}")),
        ("commit" | "merge" | "cherry-pick" | "revert" | "am" | "pull" | "commit-tree", _) => Risk::MakesCommits,
        ("rebase" | "filter-branch" | "filter-repo" | "update-ref" | "replace" | "prune" | "reflog", _)
        | ("lfs", ["migrate", "import" | "export", ..]) => Risk::RewritesHistory,
        ("gc", _) if has_flag(args, "", &["prune"]) => Risk::RewritesHistory,
        ("fetch", _) if overwrites_local_branch(args) => Risk::RewritesHistory,
        ("reset", _) if has_flag(args, "", &["hard", "merge", "keep"]) => Risk::DiscardsWork,
        ("reset", _) if reset_target(args).is_some() => Risk::RewritesHistory,
        ("clean", _) if !has_flag(args, "n", &["dry-run"]) => Risk::DeletesUntrackedFiles,
        ("restore", _) if !has_flag(args, "S", &["staged"]) || has_flag(args, "W", &["worktree"]) => Risk::DiscardsWork,
        ("checkout", _) if has_flag(args, "fB", &["force"]) || checks_out_files(args) => Risk::DiscardsWork,
        ("switch", _) if has_flag(args, "fC", &["force", "discard-changes"]) => Risk::DiscardsWork,
        ("checkout-index" | "read-tree", _) => Risk::DiscardsWork,
        ("apply", _) if has_flag(args, "R", &["reverse"]) && !has_flag(args, "", &["check", "cached"]) => {
            Risk::DiscardsWork
        }
        ("stash", ["pop" | "apply", ..]) => return None,
        ("stash", ["drop" | "clear", ..]) => Risk::DropsStash,
        ("stash", _) => Risk::Stashes,
        ("branch" | "tag", _) if has_flag(args, "dDfM", &["delete", "force"]) => Risk::DeletesRef,
        ("worktree", ["remove" | "prune", ..]) => Risk::DeletesWorktree,
        ("config", _)
        | ("remote", ["add" | "remove" | "rm" | "rename" | "set-url" | "set-branches", ..])
        | ("lfs", ["install" | "uninstall" | "update", ..]) => Risk::ChangesGitSettings,
        _ if is_one_of(subcommand, OTHER_SUBCOMMANDS) || subcommand.starts_with('-') => return None,
        _ => Risk::UnknownGitCommand,
    })
}

/// In a refspec, a leading `+` forces and a leading `:` deletes.
fn overwrites_remote(args: &[&str]) -> bool {
    has_flag(args, "fd", &["force-with-lease", "force-if-includes", "delete", "mirror", "prune"])
        || args.iter().any(|arg| arg.starts_with(['+', ':']))
}

fn overwrites_local_branch(fetch_args: &[&str]) -> bool {
    let is_forced = has_flag(fetch_args, "f", &["force"]);
    // The first operand is the remote, whose address may have a colon too.
    fetch_args.iter().filter(|arg| !arg.starts_with('-')).skip(1).any(|refspec| {
        let destination = refspec.split_once(':').map_or("", |(_, destination)| destination);
        let is_branch = !destination.is_empty() && !destination.starts_with("refs/remotes/");
        is_branch && (is_forced || refspec.starts_with('+'))
    })
}

/// The commit that `git reset` moves the branch to, unless it stays where it is. With paths, only the index changes.
/// A lone operand may still turn out to be a path, which only the disk can tell.
fn reset_target<'a>(args: &[&'a str]) -> Option<&'a str> {
    if has_flag(args, "p", &["patch", "pathspec-from-file"]) {
        return None;
    }
    let words: Vec<&str> = args.iter().copied().filter(|arg| *arg == "--" || !arg.starts_with('-')).collect();
    match words[..] {
        [target] | [target, "--"] if !is_one_of(target, "HEAD @ --") => Some(target),
        _ => None,
    }
}

/// Whether the arguments of `git checkout` look like files rather than a branch.
fn checks_out_files(args: &[&str]) -> bool {
    let looks_like_file = |arg: &&str| {
        is_one_of(arg, "-- .")
            || arg.contains('*')
            || (pattern!(r"\.[A-Za-z]+$|/$").is_match(arg) && !arg.ends_with(".x"))
    };
    let operand_count = args.iter().filter(|arg| !arg.starts_with('-')).count();
    !has_flag(args, "b", &[]) && (operand_count > 1 || args.iter().any(looks_like_file))
}
