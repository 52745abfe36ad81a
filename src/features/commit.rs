//! One commit of a feature's own changes. The user's other work, staged or not, stays out of it and as it is.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::edit::{Content, FileEdit, merge};
use crate::text;

pub struct Git<'a> {
    pub root: &'a Path,
}

impl Git<'_> {
    fn run(&self, index: Option<&Path>, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut git = Command::new("git");
        for key in crate::exec::OWN_KEYS {
            git.env_remove(key);
        }
        git.envs(index.map(|index| ("GIT_INDEX_FILE", index))).args(args).current_dir(self.root);
        let mut child = git
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("cannot run git")?;
        child.stdin.take().map(|mut stdin| stdin.write_all(input));
        let output = child.wait_with_output()?;
        ensure!(
            output.status.success(),
            "git {} failed: {}",
            args[0],
            text::tail(&text::decode(&[output.stdout, output.stderr].concat()), 600).trim()
        );
        Ok(output.stdout)
    }

    /// Empty where git has no answer, as before the first commit.
    pub fn ask(&self, args: &[&str]) -> String {
        self.run(None, args, b"").map(|output| text::decode(&output).trim().to_owned()).unwrap_or_default()
    }

    /// The commit since `base` that closes the feature, if a run was killed just after making it.
    pub fn closing(&self, id: &str, base: &str) -> Option<String> {
        let range = if base.is_empty() { "HEAD".to_owned() } else { format!("{base}..HEAD") };
        Some(self.ask(&["log", "-1", "--format=%h", "-F", &format!("--grep=[Closes #{id}]"), &range]))
            .filter(|hash| !hash.is_empty())
    }

    /// The committed file with the feature's change. `None` where that cannot be told from the user's uncommitted work.
    fn own_part(&self, name: &str, change: &FileEdit) -> Option<Content> {
        let committed = self.run(None, &["cat-file", "--filters", &format!("HEAD:./{name}")], b"").ok();
        let committed = committed.map_or(Content::Absent, |bytes| {
            if change.before.bytes().is_some() { change.before.with_bytes(bytes) } else { change.before.clone() }
        });
        merge(&change.before, &committed, &change.after)
    }

    /// Takes out the changes that are tangled with the user's, and returns their names.
    pub fn set_aside_tangled(&self, changes: &mut Vec<FileEdit>) -> Vec<String> {
        let tangled: Vec<String> = self
            .named(changes)
            .filter(|(name, change)| self.own_part(name, change).is_none())
            .map(|(name, _)| name.to_owned())
            .collect();
        changes.retain(|change| !tangled.iter().any(|name| change.path == self.root.join(name)));
        tangled
    }

    /// Built in an index of its own, from the last commit and the feature's changes.
    pub fn commit(&self, changes: &[FileEdit], message: &str) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let index = scratch.path().join("index");
        self.run(
            Some(&index),
            &["read-tree", if self.ask(&["rev-parse", "--verify", "HEAD"]).is_empty() { "--empty" } else { "HEAD" }],
            b"",
        )?;
        let prefix = self.ask(&["rev-parse", "--show-prefix"]);
        for (name, change) in self.named(changes) {
            let (mode, bytes) = match self.own_part(name, change).unwrap_or(Content::Absent) {
                Content::File { bytes, mode } => (if mode & 0o100 == 0 { "100644" } else { "100755" }, bytes.to_vec()),
                Content::Link(target) => ("120000", target.into_os_string().into_encoded_bytes()),
                _ => {
                    self.run(Some(&index), &["update-index", "--force-remove", "--", name], b"")?;
                    continue;
                }
            };
            let object = self.run(None, &["hash-object", "-w", "--stdin", "--path", name], &bytes)?;
            self.run(
                Some(&index),
                &["update-index", "--add", "--index-info"],
                format!("{mode} {}\t{prefix}{name}\n", text::decode(&object).trim()).as_bytes(),
            )?;
        }
        self.run(Some(&index), &["commit", "--quiet", "--allow-empty", "--file=-"], message.as_bytes()).map(drop)
    }

    /// Brings the real index up to the new commit, for these files alone.
    pub fn refresh(&self, changes: &[FileEdit]) -> Result<()> {
        let names: String = self.named(changes).map(|(name, _)| format!(":(literal){name}\0")).collect();
        if !names.is_empty() {
            self.run(None, &["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"], names.as_bytes())?;
        }
        Ok(())
    }

    fn named<'c>(&self, changes: &'c [FileEdit]) -> impl Iterator<Item = (&'c str, &'c FileEdit)> {
        let named =
            changes.iter().filter_map(|change| Some((change.path.strip_prefix(self.root).ok()?.to_str()?, change)));
        named.filter(|(name, _)| {
            !name.starts_with(".ai/") && self.run(None, &["check-ignore", "--quiet", "--", name], b"").is_err()
        })
    }
}
