//! Commits a feature's own changes. The user's other work, staged or not, stays out of the commit and is not touched.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::edit::{Content, FileEdit, merge};
use crate::logging::LogError;
use crate::text::{self, pattern};

const MAX_ERROR_LENGTH: usize = 600;
/// The references under this name keep git from pruning the work that was undone.
const UNDONE_REFS: &str = "refs/coder-tui/undone";

/// The git repository in which a workspace lies.
pub struct Repository<'a> {
    /// The workspace's root, which may be a subfolder of the repository.
    root: &'a Path,
}

/// The mark in a commit's subject that says which feature it completes.
pub fn closing_mark(id: &str) -> String {
    format!("[Closes #{id}]")
}

pub struct Commit {
    /// The short hash.
    pub hash: String,
    pub subject: String,
}

impl Commit {
    /// The id of the feature that it completes, if any.
    pub fn closed_feature(&self) -> Option<String> {
        Some(pattern!(r"\[Closes #(F\d+)\]").captures(&self.subject)?[1].to_owned())
    }
}

impl<'a> Repository<'a> {
    pub fn at(root: &'a Path) -> Self {
        Self { root }
    }

    pub fn exists(&self) -> bool {
        self.query(&["rev-parse", "--git-dir"]).is_some()
    }

    /// The hash of the current commit, or `None` before the first commit.
    pub fn head(&self) -> Option<String> {
        self.query(&["rev-parse", "--verify", "HEAD"])
    }

    pub fn branch(&self) -> Option<String> {
        self.query(&["branch", "--show-current"])
    }

    /// The last few commits, one a line.
    pub fn recent_commits(&self) -> String {
        self.query(&["log", "-5", "--format=%h %s"]).unwrap_or_default()
    }

    /// The short hash of the commit since `base_commit` that completes the feature, if there is one.
    pub fn closing_commit(&self, id: &str, base_commit: &str) -> Option<String> {
        let range = if base_commit.is_empty() { "HEAD".to_owned() } else { format!("{base_commit}..HEAD") };
        self.query(&["log", "-1", "--format=%h", "-F", &format!("--grep={}", closing_mark(id)), &range])
    }

    /// The short hashes of all commits that have completed the feature, oldest first.
    pub fn closing_commits(&self, id: &str) -> Vec<String> {
        self.query_lines(&["log", "--reverse", "--format=%h", "-F", &format!("--grep={}", closing_mark(id))])
    }

    /// The commits of this branch after `commit`, oldest first.
    pub fn commits_since(&self, commit: &str) -> Vec<Commit> {
        let lines = self.query_lines(&["log", "--reverse", "--first-parent", "--format=%h %s", &format!("{commit}..")]);
        let parse = |line: &String| {
            let (hash, subject) = line.split_once(' ').unwrap_or((line, ""));
            Commit { hash: hash.to_owned(), subject: subject.to_owned() }
        };
        lines.iter().map(parse).collect()
    }

    pub fn is_ancestor(&self, commit: &str) -> bool {
        self.run(&["merge-base", "--is-ancestor", commit, "HEAD"], b"").is_ok()
    }

    /// The workspace's files that a commit changes.
    pub fn files_of(&self, commit: &str) -> Vec<String> {
        let show = ["-c", "core.quotePath=false", "show", "--first-parent", "--relative", "--name-only", "--format="];
        self.query_lines(&[&show[..], &[commit]].concat())
    }

    /// Whether any commit has had a file or folder with this name, whatever its extension.
    pub fn has_ever_held(&self, name: &str) -> bool {
        let [file, folder] = [".*", "/**"].map(|ending| format!(":(glob)**/{name}{ending}"));
        self.query(&["log", "-1", "--format=%h", "--", &file, &folder]).is_some()
    }

    /// Removes the edits that conflict with the user's uncommitted work, and returns the names of their files.
    pub fn remove_conflicting(&self, edits: &mut Vec<FileEdit>) -> Vec<String> {
        let mut conflicting = Vec::new();
        for (name, edit) in self.committable(edits) {
            if self.content_to_commit(name, edit).is_none() {
                conflicting.push(name.to_owned());
            }
        }
        edits.retain(|edit| !conflicting.iter().any(|name| edit.path == self.root.join(name)));
        conflicting
    }

    /// Commits `edits` on top of the current commit. It uses a temporary index, so what the user has staged stays out.
    pub fn commit(&self, edits: &[FileEdit], message: &str) -> Result<()> {
        let temp_dir = tempfile::tempdir()?;
        let index = temp_dir.path().join("index");
        self.stage(&index, edits)?;
        self.run_with_index(Some(&index), &["commit", "--quiet", "--allow-empty", "--file=-"], message.as_bytes())?;
        Ok(())
    }

    /// Commits these files as they are, and no others.
    pub fn commit_files(&self, names: &[String], message: &str) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let pathspecs: String = names.iter().map(|name| format!(":(literal){name}\0")).collect();
        for command in [&["add"][..], &["commit", "--quiet", "--message", message]] {
            self.run(&[command, &["--pathspec-from-file=-", "--pathspec-file-nul"]].concat(), pathspecs.as_bytes())?;
        }
        Ok(())
    }

    /// Makes a commit of `edits` that is on no branch and runs no hook, and returns its short hash.
    pub fn keep(&self, edits: &[FileEdit], id: &str, message: &str) -> Result<String> {
        let temp_dir = tempfile::tempdir()?;
        let index = temp_dir.path().join("index");
        self.stage(&index, edits)?;
        let tree = text::decode(&self.run_with_index(Some(&index), &["write-tree"], b"")?).trim().to_owned();
        let mut args = vec!["commit-tree", "--no-gpg-sign", &tree];
        if self.head().is_some() {
            args.extend(["-p", "HEAD"]);
        }
        let commit = text::decode(&self.run(&args, message.as_bytes())?).trim().to_owned();
        let hash = self.query(&["rev-parse", "--short", &commit]).unwrap_or(commit);
        self.run(&["update-ref", &format!("{UNDONE_REFS}/{id}-{hash}"), &hash], b"")?;
        Ok(hash)
    }

    /// Writes an index that holds the current commit with `edits` on top.
    fn stage(&self, index: &Path, edits: &[FileEdit]) -> Result<()> {
        let git = |args: &[&str], input: &[u8]| self.run_with_index(Some(index), args, input);

        git(&["read-tree", if self.head().is_some() { "HEAD" } else { "--empty" }], b"")?;
        let subfolder = self.query(&["rev-parse", "--show-prefix"]).unwrap_or_default();
        for (name, edit) in self.committable(edits) {
            let (git_mode, bytes) = match self.content_to_commit(name, edit).unwrap_or_else(|| edit.after.clone()) {
                Content::File { bytes, mode } => {
                    let is_executable = mode & 0o100 != 0;
                    (if is_executable { "100755" } else { "100644" }, bytes.to_vec())
                }
                Content::Link(target) => ("120000", target.into_os_string().into_encoded_bytes()),
                _ => {
                    git(&["update-index", "--force-remove", "--", name], b"")?;
                    continue;
                }
            };
            let object = self.run(&["hash-object", "-w", "--stdin", "--path", name], &bytes)?;
            let index_entry = format!("{git_mode} {}\t{subfolder}{name}\n", text::decode(&object).trim());
            git(&["update-index", "--add", "--index-info"], index_entry.as_bytes())?;
        }
        Ok(())
    }

    /// Brings the real index up to the new commit for these files alone. Otherwise they would show as staged changes.
    pub fn update_index(&self, edits: &[FileEdit]) -> Result<()> {
        let pathspecs: String = self.committable(edits).iter().map(|(name, _)| format!(":(literal){name}\0")).collect();
        if !pathspecs.is_empty() {
            self.run(&["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"], pathspecs.as_bytes())?;
        }
        Ok(())
    }

    /// The edits that belong in a commit, each with its file's name: those that are not ignored and not under `.ai/`.
    fn committable<'e>(&self, edits: &'e [FileEdit]) -> Vec<(&'e str, &'e FileEdit)> {
        let mut committable = Vec::new();
        for edit in edits {
            let Some(name) = edit.path.strip_prefix(self.root).ok().and_then(Path::to_str) else { continue };
            if !name.starts_with(".ai/") && !self.is_ignored(name) {
                committable.push((name, edit));
            }
        }
        committable
    }

    fn is_ignored(&self, name: &str) -> bool {
        self.run(&["check-ignore", "--quiet", "--", name], b"").is_ok()
    }

    /// The file as it was last committed, with `edit` merged in. Returns `None` if the edit conflicts with the user's
    /// uncommitted work.
    fn content_to_commit(&self, name: &str, edit: &FileEdit) -> Option<Content> {
        let committed = match self.run(&["cat-file", "--filters", &format!("HEAD:./{name}")], b"") {
            Ok(bytes) if edit.before.bytes().is_some() => edit.before.with_bytes(bytes),
            Ok(_) => edit.before.clone(),
            // The file is not in the last commit, or there is no commit yet.
            Err(_) => Content::Absent,
        };
        merge(&edit.before, &committed, &edit.after)
    }

    /// Returns what a git command prints, or `None` if it prints nothing. A failure is also `None`, as that is how git
    /// says that it has no answer, for example before the first commit.
    fn query(&self, args: &[&str]) -> Option<String> {
        let output = self.run(args, b"").ok()?;
        let answer = text::decode(&output).trim().to_owned();
        if answer.is_empty() { None } else { Some(answer) }
    }

    fn query_lines(&self, args: &[&str]) -> Vec<String> {
        self.query(args).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    fn run(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.run_with_index(None, args, input)
    }

    fn run_with_index(&self, index: Option<&Path>, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut git = Command::new("git");
        git.args(args).current_dir(self.root).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Git runs the project's hooks, which must not see the API keys.
        for variable in crate::exec::API_KEY_VARIABLES {
            git.env_remove(variable);
        }
        if let Some(index) = index {
            git.env("GIT_INDEX_FILE", index);
        }
        let mut child = git.spawn().context("cannot run git")?;
        if let Some(mut stdin) = child.stdin.take() {
            // If git has stopped reading, its own error below says more than this one.
            stdin.write_all(input).log_error("cannot write to git");
        }
        let output = child.wait_with_output()?;
        ensure!(
            output.status.success(),
            "git {} failed: {}",
            args[0],
            text::tail(&text::decode(&[output.stdout, output.stderr].concat()), MAX_ERROR_LENGTH).trim()
        );
        Ok(output.stdout)
    }
}
