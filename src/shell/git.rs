//! What git's subcommands do, and which of them must be confirmed.

use std::path::Path;

use super::args::{are_literal, has_flag, is_one_of, operands, option_value, texts};
use super::{Effects, Hazard, Part, Reach, Touch, Word};
use crate::text::pattern;

/// The subcommands that can change something, yet need no confirming unless [`hazard`] says so.
const OTHER_SUBCOMMANDS: &str = "add apply archive bisect branch bundle check-attr checkout cherry clean clone diff-files diff-index
    fetch format-patch fsck gc hash-object help init lfs ls-remote merge-file merge-tree mv notes range-diff reflog remote reset restore
    rm show-branch sparse-checkout stash submodule switch symbolic-ref tag update-index var verify-commit whatchanged worktree write-tree";

/// The index of the subcommand in `words`, past options such as `-C DIR`.
pub fn subcommand_index(words: &[Word]) -> usize {
    let mut at = 1;
    while let Some(option) = words.get(at).filter(|word| word.text.starts_with('-') && word.text != "--version") {
        at += if is_one_of(&option.text, "-C -c --git-dir --work-tree --namespace --config-env") { 2 } else { 1 };
    }
    at.min(words.len())
}

pub fn effects(part: &Part) -> Effects {
    let (global, rest) = part.words.split_at(subcommand_index(&part.words));
    let Some((subcommand, words)) = rest.split_first() else { return Effects::default() };
    let args = texts(words);
    let folder = option_value(global, "C", "-");
    // Another option, such as `-c`, can name a pager or a helper to run.
    let has_plain_options = global[1..]
        .iter()
        .all(|word| is_one_of(&word.text, "-C --no-pager -P --no-optional-locks") || Some(word) == folder.as_ref());
    let runs_or_writes =
        has_flag(&args, "O", &["open-files-in-pager", "ext-diff"]) || args.iter().any(|arg| arg.starts_with("--outp"));
    let read_only =
        are_literal(&part.words) && has_plain_options && !runs_or_writes && only_reads(&subcommand.text, &args);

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
        "mv" => effects.touching(Touch::Write, &files),
        "diff" | "show" | "blame" | "log" | "cat-file" => effects.touching(Touch::Read, &files),
        "grep" => effects.touching(Touch::Read, files.iter().skip(usize::from(!args.contains(&"-e")))),
        _ => effects,
    }
}

/// The file that an operand would name, seen from outside the `folder` of `-C`. `HEAD:.env` names a file too.
fn as_file(operand: &Word, folder: Option<&Word>) -> Word {
    let path = operand.text.split_once(':').map_or(operand.text.as_str(), |(_, path)| path.trim_start_matches('/'));
    let base = folder.map_or("", |folder| &folder.text);
    operand.with_text(&Path::new(base).join(path).to_string_lossy())
}

fn only_reads(subcommand: &str, args: &[&str]) -> bool {
    let always_reading =
        "status diff log show blame grep ls-files ls-tree rev-parse rev-list describe shortlog cat-file
        merge-base show-ref for-each-ref check-ignore name-rev diff-tree count-objects version --version";
    let listing = "-a -r -v -vv -av -avv -l -n --all --remotes --list --verbose --show-current --merged --no-merged --contains --points-at";
    match subcommand {
        "branch" | "tag" => {
            let is_listing =
                |arg: &&str| is_one_of(arg, listing) || arg.starts_with("--sort=") || arg.starts_with("--format=");
            let takes_operand =
                args.iter().any(|arg| is_one_of(arg, "-l --list --contains --merged --no-merged --points-at"));
            args.iter().all(|arg| is_listing(arg) || (takes_operand && !arg.starts_with('-')))
        }
        "stash" | "worktree" => matches!(args, ["list", ..] | ["show", ..]),
        "remote" => matches!(args, [] | ["-v"] | ["get-url", ..]),
        "reflog" => !args.iter().any(|arg| is_one_of(arg, "expire delete drop write")),
        "config" => {
            let args = if let ["--global" | "--local" | "--system", rest @ ..] = args { rest } else { args };
            matches!(args, ["--get" | "--get-all" | "--get-regexp" | "get", _] | ["--list" | "-l" | "list"])
                || matches!(args, [key] if key.contains('.') && !key.starts_with('-'))
        }
        _ => is_one_of(subcommand, always_reading),
    }
}

/// Why a git command must be confirmed, if it must. `args` start with the subcommand.
pub fn hazard(args: &[&str]) -> Option<Hazard> {
    let (subcommand, args) = args.split_first()?;
    let confirm = |reason, reach| Some(Hazard::Confirm { reason, reach });
    let inside = |reason| confirm(reason, Reach::Sandbox);
    let discards = "it discards uncommitted work";
    let names_files = args.iter().any(|arg| *arg == "--" || *arg == "." || arg.contains('*'))
        || args.iter().filter(|arg| !arg.starts_with('-')).count() > 1
        || args.iter().any(|arg| pattern!(r"\.[A-Za-z]+$|/$").is_match(arg) && !arg.ends_with(".x"));
    match *subcommand {
        _ if only_reads(subcommand, args) && !args.is_empty() => None,
        "push" => confirm("it publishes commits", Reach::Host),
        "commit" | "merge" | "cherry-pick" | "revert" | "am" | "pull" | "commit-tree" => inside("it makes commits"),
        "rebase" | "filter-branch" | "filter-repo" | "update-ref" | "replace" | "prune" => {
            inside("it rewrites history")
        }
        "gc" if has_flag(args, "", &["prune"]) => inside("it rewrites history"),
        "reflog" if !args.is_empty() => inside("it rewrites history"),
        "reset" if has_flag(args, "", &["hard", "merge", "keep"]) => inside(discards),
        "reset" if args.iter().any(|arg| arg.contains(['~', '^']) || *arg == "--soft") => inside("it rewrites history"),
        "clean" if !has_flag(args, "n", &["dry-run"]) => inside("it deletes untracked files"),
        "restore" if !has_flag(args, "S", &["staged"]) || has_flag(args, "W", &["worktree"]) => inside(discards),
        "checkout" if has_flag(args, "fB", &["force"]) || (names_files && !has_flag(args, "b", &[])) => {
            inside(discards)
        }
        "switch" if has_flag(args, "fC", &["force", "discard-changes"]) => inside(discards),
        "checkout-index" | "read-tree" => inside(discards),
        "apply" if has_flag(args, "R", &["reverse"]) && !has_flag(args, "", &["check", "cached"]) => inside(discards),
        "stash" if !matches!(args, ["pop" | "apply", ..]) => inside("it takes away or drops uncommitted work"),
        "branch" | "tag" if has_flag(args, "dDfM", &["delete", "force"]) => {
            inside("it deletes or moves a branch or tag")
        }
        "worktree" if matches!(args, ["remove" | "prune", ..]) => confirm("it deletes a worktree", Reach::Host),
        "config" => confirm("it changes git's configuration", Reach::Host),
        "remote" if matches!(args, ["add" | "remove" | "rm" | "rename" | "set-url", ..]) => {
            confirm("it changes git's configuration", Reach::Host)
        }
        _ if is_one_of(subcommand, OTHER_SUBCOMMANDS)
            || only_reads(subcommand, args)
            || subcommand.starts_with('-') =>
        {
            None
        }
        _ => inside("it may be an alias for anything"),
    }
}
