//! Asks the repository what a git command will need, so that git never stops halfway because of the sandbox.

use std::cell::LazyCell;
use std::path::PathBuf;

use super::action::FileUse;
use super::requirements::{Requirements, Rewrites};
use crate::exec::Purpose;
use crate::shell::{self, GitCall, Part, Risk, Touch, Word};
use crate::text::{self, pattern};
use crate::workspace::git::{self, GitConfig, Repository};
use crate::workspace::{Workspace, follow_links, kinds};

/// One git command, in the repository that it will find.
pub struct PlannedGit<'a> {
    part: &'a Part,
    workspace: &'a Workspace,
    call: GitCall<'a>,
    /// The folder that it runs in or, if an earlier command of the line has yet to make that, the nearest one above.
    folder: PathBuf,
    does_folder_exist: bool,
    repository: Option<Repository>,
    config: LazyCell<GitConfig, Box<dyn FnOnce() -> GitConfig>>,
}

impl<'a> PlannedGit<'a> {
    pub fn new(part: &'a Part, workspace: &'a Workspace) -> Option<Self> {
        let call = GitCall::of(part)?;
        let folder = shell::git_folder(&part.texts(), part.folders.first()?);
        let existing = folder.ancestors().find(|folder| folder.is_dir())?.to_owned();
        let read_config = {
            let folder = existing.clone();
            move || GitConfig::read(&folder).unwrap_or_default()
        };
        let repository = Repository::around(&existing);
        Some(Self {
            part,
            workspace,
            call,
            does_folder_exist: existing == folder,
            folder: existing,
            repository,
            config: LazyCell::new(Box::new(read_config)),
        })
    }

    pub fn requirements(&self) -> Requirements {
        let mut requirements = Requirements {
            variable_prefixes: "GIT_ SSH_ GNUPG",
            is_separable: !self.continues_with_commands(),
            ..Requirements::default()
        };
        if shell::effects(self.part).read_only {
            requirements.writes_git_scratch = self.has_filters();
            return requirements;
        }
        requirements.rewrites = self.rewrites();
        let rewrites_tree = !matches!(requirements.rewrites, Rewrites::Nothing);
        let needs = [
            (Purpose::Logins, self.contacts_remote() || (rewrites_tree && self.downloads_on_checkout())),
            (Purpose::Signing, self.signs()),
            (Purpose::GitSettings, self.writes_settings()),
            (Purpose::WholeTree, self.writes_beyond_workspace(&requirements.rewrites)),
        ];
        requirements.purposes =
            needs.into_iter().filter(|(_, is_needed)| *is_needed).map(|(purpose, _)| purpose).collect();
        requirements
    }

    fn query(&self, args: &[&str]) -> Option<String> {
        git::query(&self.folder, args)
    }

    fn risk(&self) -> Option<Risk> {
        shell::hazard(&self.part.texts())?.risk().cloned()
    }

    fn has_filters(&self) -> bool {
        self.is_guarded() && self.config.matching(pattern!(r"^filter\..*\.(clean|smudge|process)$")).next().is_some()
    }

    /// Whether the sandbox protects this repository's settings. In any other, such as a clone in the temp folder, the
    /// settings are files like the rest.
    fn is_guarded(&self) -> bool {
        self.repository.as_ref().is_some_and(|repository| {
            self.workspace.git.as_ref().is_some_and(|own| repository.common.starts_with(&own.common))
                || self.workspace.folders().any(|folder| *folder == repository.top)
        })
    }

    /// Whether a rebase in progress has shell commands left to run.
    fn continues_with_commands(&self) -> bool {
        let Some(repository) = self.repository.as_ref().filter(|_| self.call.subcommand == "rebase") else {
            return false;
        };
        let todo = text::read(&repository.dir.join("rebase-merge/git-rebase-todo")).unwrap_or_default();
        pattern!(r"(?m)^\s*(exec|x)\s").is_match(&todo)
    }

    fn contacts_remote(&self) -> bool {
        let operands = self.call.operands();
        match (self.call.subcommand, &operands[..]) {
            ("push", _) | ("lfs", ["fetch" | "pull" | "push" | "lock" | "locks" | "unlock", ..])
                if self.has_own_lfs_server() =>
            {
                true
            }
            ("fetch" | "pull" | "push" | "clone" | "ls-remote", _) => self.is_beyond_sandbox(operands.first().copied()),
            ("remote", ["update" | "show" | "prune" | "set-head", ..]) => self.is_beyond_sandbox(None),
            ("remote", ["add", ..]) => self.call.has_flag("f", &["fetch"]),
            ("lfs", ["fetch" | "pull" | "push" | "lock" | "locks" | "unlock", ..]) => self.is_beyond_sandbox(None),
            ("submodule", ["add" | "update", ..]) => true,
            _ => false,
        }
    }

    /// Whether the named remote, or else any of the repository's, is out of a sandboxed git's reach.
    fn is_beyond_sandbox(&self, remote: Option<&str>) -> bool {
        // A repository that the line has yet to make may have any remotes.
        if !self.does_folder_exist {
            return true;
        }
        let is_address = |text: &str| pattern!(r"^[^/]+:").is_match(text) && !text.starts_with("file:");
        let urls: Vec<&str> = self
            .config
            .matching(pattern!(r"^remote\..*\.(push)?url$"))
            .filter(|setting| remote.is_none_or(|name| setting.key.starts_with(&format!("remote.{name}."))))
            .map(|setting| setting.value.as_str())
            .collect();
        if urls.is_empty() {
            // A name that is neither a remote nor a path may be one that the line adds first.
            return remote.is_none_or(|name| !name.starts_with("file:") && !self.folder.join(name).exists());
        }
        urls.iter().any(|url| {
            let path = follow_links(&self.folder.join(url.trim_start_matches("file://")));
            let is_writable = self.workspace.contains(&path) || kinds::is_temporary(self.workspace, &path);
            is_address(url) || (self.call.subcommand == "push" && !is_writable)
        })
    }

    /// Git LFS and a partial clone fetch the content of a file only when it is checked out.
    fn downloads_on_checkout(&self) -> bool {
        let Some(repository) = &self.repository else { return false };
        let attributes = text::read(&repository.top.join(".gitattributes")).unwrap_or_default();
        let uses_lfs = self.config.get("filter.lfs.smudge").or(self.config.get("filter.lfs.process")).is_some()
            && (attributes.contains("filter=lfs") || repository.common.join("lfs/objects").is_dir());
        let is_partial = self.config.matching(pattern!(r"^remote\..*\.promisor$")).next().is_some();
        let has_remote = self.config.matching(pattern!(r"^remote\..*\.url$")).next().is_some();
        (uses_lfs && self.has_own_lfs_server())
            || ((uses_lfs || is_partial) && has_remote && self.is_beyond_sandbox(None))
    }

    fn has_own_lfs_server(&self) -> bool {
        self.config.matching(pattern!(r"^(lfs\.(push)?url|remote\..*\.lfs(push)?url)$")).next().is_some()
            || self.repository.as_ref().is_some_and(|repository| repository.top.join(".lfsconfig").exists())
    }

    fn signs(&self) -> bool {
        let call = &self.call;
        match call.subcommand {
            "commit" | "merge" | "rebase" | "cherry-pick" | "revert" | "am" | "pull" | "commit-tree" => {
                let is_asked_for = call.args.iter().any(|arg| pattern!(r"^(-[aenqsv]*S|--gpg-sign)").is_match(arg));
                is_asked_for || (self.config.is_true("commit.gpgsign") && !call.args.contains(&"--no-gpg-sign"))
            }
            "tag" if !call.has_flag("d", &["delete", "no-sign"]) => {
                call.args.iter().any(|arg| pattern!(r"^(-[af]*[su]|--sign|--local-user)").is_match(arg))
                    || self.config.is_true("tag.gpgsign")
                    || self.config.is_true("tag.forcesignannotated")
            }
            _ => false,
        }
    }

    fn writes_settings(&self) -> bool {
        let call = &self.call;
        let operands = call.operands();
        if self.risk() == Some(Risk::ChangesGitSettings) {
            // These install hooks, which only a line that runs wholly outside the sandbox can do.
            return call.subcommand != "lfs";
        }
        self.is_guarded()
            && match (call.subcommand, &operands[..]) {
                ("push", _) => call.has_flag("u", &["set-upstream"]) || self.config.is_true("push.autosetupremote"),
                ("fetch" | "pull", _) => call.has_flag("", &["set-upstream", "filter"]),
                ("switch" | "checkout", _) if call.has_flag("bBcC", &["create", "force-create"]) => {
                    self.sets_upstream(operands.get(1).copied())
                }
                ("switch" | "checkout", [name]) => {
                    call.has_flag("t", &["track"]) || (!call.has_flag("d", &["detach"]) && self.is_only_on_remote(name))
                }
                ("branch", _) => {
                    call.has_flag("umMcCdD", &["set-upstream-to", "unset-upstream", "move", "copy", "delete"])
                        || (!operands.is_empty() && self.sets_upstream(operands.get(1).copied()))
                }
                ("worktree", ["add", _, .., start]) => self.sets_upstream(Some(start)) || self.is_only_on_remote(start),
                ("submodule", ["add" | "init" | "update" | "deinit" | "sync" | "set-url" | "absorbgitdirs", ..]) => {
                    true
                }
                ("sparse-checkout", [verb, ..]) => *verb != "list",
                _ => false,
            }
    }

    /// Whether a new branch that starts at `start` gets an upstream.
    fn sets_upstream(&self, start: Option<&str>) -> bool {
        if self.call.args.contains(&"--no-track") {
            return false;
        }
        let starts_at_remote = start.is_some_and(|start| {
            let remote = start.trim_start_matches("refs/").trim_start_matches("remotes/").split('/').next();
            self.config.get(&format!("remote.{}.url", remote.unwrap_or_default())).is_some() || start.contains('$')
        });
        starts_at_remote
            || self.call.has_flag("t", &["track"])
            || matches!(self.config.get("branch.autosetupmerge"), Some("always" | "inherit"))
    }

    /// Whether git will make a branch of this name from a remote's. A `git fetch` earlier in the line may yet bring it.
    fn is_only_on_remote(&self, name: &str) -> bool {
        let has_remote = self.config.matching(pattern!(r"^remote\..*\.url$")).next().is_some();
        has_remote && !self.call.args.contains(&"--") && !self.folder.join(name).exists() && self.commit(name).is_none()
    }

    fn commit(&self, name: &str) -> Option<String> {
        let id =
            self.query(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])?;
        Some(id.trim().to_owned())
    }

    fn rewrites(&self) -> Rewrites {
        let call = &self.call;
        let operands = call.operands();
        let makes_branch = call.has_flag("bBcC", &["create", "force-create"]);
        let discards = self.risk() == Some(Risk::DiscardsWork);
        let names_files = !operands.is_empty() && operands.iter().all(|name| self.folder.join(name).is_file());
        match (call.subcommand, &operands[..]) {
            ("checkout" | "restore", _) if names_files && (discards || call.subcommand == "checkout") => {
                self.files(operands.iter().map(|name| self.folder.join(name)))
            }
            ("switch" | "checkout" | "restore" | "reset" | "read-tree" | "checkout-index", _) if discards => {
                Rewrites::Unknown
            }
            ("switch" | "checkout", [_]) if makes_branch => Rewrites::Nothing,
            ("switch" | "checkout", [_, target]) if makes_branch => self.difference("HEAD", target),
            ("switch" | "checkout", [target]) => self.difference("HEAD", target),
            ("merge", [target]) => match self.query(&["merge-base", "--end-of-options", "HEAD", target]) {
                Some(base) => self.difference(base.trim(), target),
                None => Rewrites::Unknown,
            },
            ("stash", ["pop" | "apply", which @ ..]) => {
                let stash = which.first().copied().unwrap_or("stash@{0}");
                // A third parent holds untracked files.
                if self.commit(&format!("{stash}^3")).is_some() {
                    return Rewrites::Unknown;
                }
                self.difference(&format!("{stash}^"), stash)
            }
            ("stash", ["drop" | "clear" | "create" | "store", ..]) | ("bisect", ["log" | "terms", ..]) => {
                Rewrites::Nothing
            }
            (
                "switch" | "checkout" | "merge" | "rebase" | "pull" | "stash" | "cherry-pick" | "revert" | "am"
                | "bisect",
                _,
            )
            | ("sparse-checkout", ["set" | "add" | "reapply" | "disable" | "init", ..])
            | ("lfs", ["checkout" | "pull", ..])
            | ("submodule", ["add" | "update" | "deinit", ..]) => Rewrites::Unknown,
            _ => Rewrites::Nothing,
        }
    }

    /// The files that differ between two commits.
    fn difference(&self, from: &str, to: &str) -> Rewrites {
        let to = self.commit(to).or_else(|| self.commit(&format!("refs/remotes/origin/{to}")));
        let (Some(from), Some(to), Some(repository)) = (self.commit(from), to, &self.repository) else {
            return Rewrites::Unknown;
        };
        match git::query(&repository.top, &["diff-tree", "-r", "-z", "--name-only", "--no-renames", &from, &to]) {
            Some(names) => self.files(names.split_terminator('\0').map(|name| repository.top.join(name))),
            None => Rewrites::Unknown,
        }
    }

    fn files(&self, paths: impl Iterator<Item = PathBuf>) -> Rewrites {
        Rewrites::Files(paths.map(|path| FileUse::rewritten(self.workspace, path)).collect())
    }

    /// Opening the folder around a new tree is not enough, as Landlock cannot let a new folder in the home be read.
    fn makes_tree_elsewhere(&self) -> bool {
        let is_elsewhere = |(touch, word): &(Touch, Word)| {
            let path = follow_links(&self.part.folders[0].join(&word.text));
            *touch == Touch::Write && !self.workspace.contains(&path) && !kinds::is_temporary(self.workspace, &path)
        };
        matches!(self.call.subcommand, "clone" | "worktree")
            && shell::effects(self.part).touches.iter().any(is_elsewhere)
    }

    /// Whether git may have to write outside the workspace, as when that is a subfolder, or in `.coder`.
    fn writes_beyond_workspace(&self, rewrites: &Rewrites) -> bool {
        if self.risk() == Some(Risk::DeletesWorktree) || self.makes_tree_elsewhere() {
            return true;
        }
        let Some(repository) = self.repository.as_ref().filter(|_| self.is_guarded()) else { return false };
        let read_only: Vec<PathBuf> =
            self.workspace.folders().map(|folder| folder.join(".coder")).filter(|folder| folder.exists()).collect();
        match rewrites {
            Rewrites::Nothing => false,
            Rewrites::Files(files) => files.iter().any(|file| {
                let path = follow_links(&file.path);
                !self.workspace.contains(&path) || read_only.iter().any(|folder| path.starts_with(folder))
            }),
            Rewrites::Unknown => !self.workspace.contains(&repository.top) || !read_only.is_empty(),
        }
    }
}
