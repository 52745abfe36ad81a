//! Git's subcommands.

use super::effects::option_value;
use super::{Effects, Hazard, Part, Reach, Touch, Word, among, has_flag, operands};

/// Besides those that only read, or always need confirming.
const OTHER_SUBCOMMANDS: &str = "add apply archive bisect branch bundle check-attr checkout cherry clean clone diff-files diff-index
    fetch format-patch fsck gc hash-object help init lfs ls-remote merge-file merge-tree mv notes range-diff reflog remote reset restore
    rm show-branch sparse-checkout stash submodule switch symbolic-ref tag update-index var verify-commit whatchanged worktree write-tree";

/// Where the subcommand is, past options such as `-C DIR`.
pub fn subcommand_index(words: &[Word]) -> usize {
    let mut at = 1;
    while let Some(option) = words.get(at).filter(|word| word.text.starts_with('-') && word.text != "--version") {
        at += if among(&option.text, "-C -c --git-dir --work-tree --namespace --config-env") { 2 } else { 1 };
    }
    at.min(words.len())
}

pub fn effects(part: &Part) -> Effects {
    let (global, rest) = part.words.split_at(subcommand_index(&part.words));
    let Some((subcommand, words)) = rest.split_first() else { return Effects::default() };
    let args: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
    let folder = option_value(global, "C", "-");
    // `-c` can name a pager or a helper to run.
    let plain_options = global
        .iter()
        .skip(1)
        .all(|word| among(&word.text, "-C --no-pager -P --no-optional-locks") || Some(word) == folder.as_ref());
    let runs_or_writes =
        has_flag(&args, "O", &["open-files-in-pager", "ext-diff"]) || args.iter().any(|arg| arg.starts_with("--outp"));
    let known = part.words.iter().all(|word| word.is_literal);
    let read_only = known && plain_options && !runs_or_writes && only_reads(&subcommand.text, &args);

    let within = |word: &Word| {
        // `HEAD:.env` names a file too.
        let path = word.text.split_once(':').map_or(word.text.as_str(), |(_, path)| path.trim_start_matches('/'));
        let base = folder.as_ref().map_or("", |folder| &folder.text);
        Word { text: std::path::Path::new(base).join(path).to_string_lossy().into_owned(), ..*word }
    };
    let files: Vec<Word> =
        operands(words, &["-m", "-S", "-G", "-e", "--grep", "-A", "-B"]).into_iter().map(within).collect();
    let effects = Effects {
        read_only,
        wants_network: among(&subcommand.text, "fetch pull push clone ls-remote"),
        writes_git: !read_only,
        touches: Vec::new(),
    };
    let effects = effects.touching(
        if read_only { Touch::List } else { Touch::Write },
        folder.iter().filter(|folder| folder.text != "."),
    );
    match subcommand.text.as_str() {
        "rm" if !args.contains(&"--cached") => effects.touching(Touch::Delete, &files),
        "mv" => effects.touching(Touch::Write, &files),
        "diff" | "show" | "blame" | "log" | "cat-file" => effects.touching(Touch::Read, &files),
        "grep" => effects.touching(Touch::Read, files.iter().skip(usize::from(!args.contains(&"-e")))),
        _ => effects,
    }
}

fn only_reads(subcommand: &str, args: &[&str]) -> bool {
    let always = "status diff log show blame grep ls-files ls-tree rev-parse rev-list describe shortlog cat-file
        merge-base show-ref for-each-ref check-ignore name-rev diff-tree count-objects version --version";
    let listing = "-a -r -v -vv -av -avv -l -n --all --remotes --list --verbose --show-current --merged --no-merged --contains --points-at";
    match subcommand {
        "branch" | "tag" => {
            let is_listing =
                |arg: &&str| among(arg, listing) || arg.starts_with("--sort=") || arg.starts_with("--format=");
            let takes_operand =
                args.iter().any(|arg| among(arg, "-l --list --contains --merged --no-merged --points-at"));
            args.iter().all(|arg| is_listing(arg) || (takes_operand && !arg.starts_with('-')))
        }
        "stash" | "worktree" => matches!(args, ["list", ..] | ["show", ..]),
        "remote" => matches!(args, [] | ["-v"] | ["get-url", ..]),
        "reflog" => !args.iter().any(|arg| among(arg, "expire delete drop write")),
        "config" => {
            let args = if let ["--global" | "--local" | "--system", rest @ ..] = args { rest } else { args };
            matches!(args, ["--get" | "--get-all" | "--get-regexp" | "get", _] | ["--list" | "-l" | "list"])
                || matches!(args, [key] if key.contains('.') && !key.starts_with('-'))
        }
        _ => among(subcommand, always),
    }
}

/// `args` start with the subcommand.
pub fn hazard(args: &[&str]) -> Option<Hazard> {
    let (subcommand, args) = args.split_first()?;
    let confirm = |reason, reach| Some(Hazard::Confirm { reason, reach });
    let inside = |reason| confirm(reason, Reach::Sandbox);
    let discards = "it discards uncommitted work";
    let names_files = args.iter().any(|arg| *arg == "--" || *arg == "." || arg.contains('*'))
        || args.iter().filter(|arg| !arg.starts_with('-')).count() > 1
        || args.iter().any(|arg| crate::text::pattern!(r"\.[A-Za-z]+$|/$").is_match(arg) && !arg.ends_with(".x"));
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
        _ if among(subcommand, OTHER_SUBCOMMANDS) || only_reads(subcommand, args) || subcommand.starts_with('-') => {
            None
        }
        _ => inside("it may be an alias for anything"),
    }
}
