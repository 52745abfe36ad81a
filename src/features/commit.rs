//! Commits a feature's own changes. The user's other work, staged or not, stays out of the commit and is not touched.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::edit::{Content, FileEdit, merge};
use crate::logging::LogError;
use crate::text;

const MAX_ERROR_LENGTH: usize = 600;

/// The git repository in which a workspace lies.
pub struct Repository<'a> {
    /// The workspace's root, which may be a subfolder of the repository.
    root: &'a Path,
}

/// The mark in a commit's subject that says which feature it completes.
pub fn closing_mark(id: &str) -> String {
    format!("[Closes #{id}]")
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

    /// The last few commits, one a line.
    pub fn recent_commits(&self) -> String {
        self.query(&["log", "-5", "--format=%h %s"]).unwrap_or_default()
    }

    /// The short hash of the commit since `base_commit` that completes the feature, if there is one.
    pub fn closing_commit(&self, id: &str, base_commit: &str) -> Option<String> {
        let range = if base_commit.is_empty() { "HEAD".to_owned() } else { format!("{base_commit}..HEAD") };
        self.query(&["log", "-1", "--format=%h", "-F", &format!("--grep={}", closing_mark(id)), &range])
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
        let git = |args: &[&str], input: &[u8]| self.run_with_index(Some(&index), args, input);

        git(&["read-tree", if self.head().is_some() { "HEAD" } else { "--empty" }], b"")?;
        let subfolder = self.query(&["rev-parse", "--show-prefix"]).unwrap_or_default();
        for (name, edit) in self.committable(edits) {
            let (git_mode, bytes) = match self.content_to_commit(name, edit) {
                Some(Content::File { bytes, mode }) => {
                    let is_executable = mode & 0o100 != 0;
                    (if is_executable { "100755" } else { "100644" }, bytes.to_vec())
                }
                Some(Content::Link(target)) => ("120000", target.into_os_string().into_encoded_bytes()),
                _ => {
                    git(&["update-index", "--force-remove", "--", name], b"")?;
                    continue;
                }
            };
            let object = self.run(&["hash-object", "-w", "--stdin", "--path", name], &bytes)?;
            let index_entry = format!("{git_mode} {}\t{subfolder}{name}\n", text::decode(&object).trim());
            git(&["update-index", "--add", "--index-info"], index_entry.as_bytes())?;
        }
        git(&["commit", "--quiet", "--allow-empty", "--file=-"], message.as_bytes())?;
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
