//! Gathers the facts about a read or a command, resolving every path.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Outside;
use crate::config::Access;
use crate::shell::{self, Hazard, Part, Reach, Script, Touch, Word};
use crate::workspace::{Workspace, follow_links, follow_parent_links, kinds};

/// A larger folder counts as holding files that the agent did not create.
const MAX_FILES_EXAMINED: usize = 5000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Needs {
    Network,
    Unsandboxed,
}

#[derive(Debug, Default)]
pub struct Action {
    pub programs: Vec<Program>,
    pub files: Vec<FileUse>,
    pub is_edit: bool,
    pub unclear: Option<String>,
    pub side_effect: Option<String>,
    pub needs: Option<Needs>,
    /// A check that the user named.
    pub is_users_check: bool,
    pub runs_download: bool,
    pub outside: Option<Outside>,
}

#[derive(Debug)]
pub struct Program {
    pub part: Part,
    pub class: Class,
    pub hazard: Option<Hazard>,
    pub wants_network: bool,
    pub writes_git: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    ReadOnly,
    Check,
    Other,
}

#[derive(Debug)]
pub struct FileUse {
    pub access: Access,
    pub path: PathBuf,
    /// What a rule's glob is matched against: the path relative to the workspace where it is inside.
    pub name: String,
    /// The name before links were followed, for deny rules.
    pub alias: String,
    /// Why this is on the must-confirm list.
    pub concern: Option<String>,
    /// The program that uses it, and the word that names it. None for a tool's own use or a redirection.
    pub by: Option<(usize, String)>,
    pub opening: Opening,
    /// Changed, ignored, and no build's cache.
    pub is_ignored: bool,
}

/// What the sandbox must give up for a confirmed use of a file.
#[derive(Debug, PartialEq)]
pub enum Opening {
    Nothing,
    Reveal,
    Writable(PathBuf),
    Everything,
}

pub struct ActionAnalyzer<'a> {
    pub workspace: &'a Workspace,
    /// Files that the agent created, and so may delete.
    pub created: &'a HashSet<PathBuf>,
    /// Whether a `kill` would stay inside our own PID namespace, and whether any process of ours is running there.
    pub own_processes: Option<bool>,
}

impl Action {
    pub fn outside(what: Outside) -> Self {
        Self { outside: Some(what), ..Self::default() }
    }

    pub fn is_read_only(&self) -> bool {
        let only_reads = self.programs.iter().all(|program| program.class == Class::ReadOnly)
            && self.files.iter().all(|file| file.access == Access::Read);
        only_reads && self.unclear.is_none() && self.side_effect.is_none() && self.needs.is_none()
    }
}

impl ActionAnalyzer<'_> {
    /// `path` as the model wrote it.
    pub fn read(&self, path: &str, lists: bool) -> Action {
        let file = self.file(&self.workspace.locate(path), if lists { Touch::List } else { Touch::Read });
        Action { files: vec![file], ..Action::default() }
    }

    pub fn command(&self, script: &Script, needs: Option<Needs>) -> Action {
        let (unclear, side_effect) = (script.unclear.clone(), script.side_effect.clone());
        let mut action =
            Action { unclear, side_effect, needs, runs_download: script.runs_download, ..Action::default() };
        for (index, part) in script.parts.iter().enumerate() {
            let effects = shell::effects(part);
            let first_file = action.files.len();
            let mut uses = |touch: Touch, word: &Word| {
                let files = self.files(word, &part.folders, touch);
                action
                    .files
                    .extend(files.into_iter().map(|file| FileUse { by: Some((index, word.text.clone())), ..file }));
            };
            let stays_inside = effects.touches.iter().filter(|(touch, _)| *touch == Touch::Write).all(|(_, to)| {
                to.is_literal
                    && part.folders.iter().all(|folder| self.workspace.contains(&follow_links(&folder.join(&to.text))))
            });
            for (touch, word) in &effects.touches {
                uses(if *touch == Touch::MoveAway && !stays_inside { Touch::Delete } else { *touch }, word);
            }
            if effects.touches.is_empty() && !effects.read_only {
                // What an unknown program does with a file is unknown, but naming a private one is reason to ask.
                let names_private_file = |word: &&Word| {
                    word.is_literal
                        && part.folders.iter().any(|folder| self.is_private(&follow_links(&folder.join(&word.text))))
                };
                for word in part.words.iter().skip(1).filter(names_private_file) {
                    uses(Touch::Read, word);
                }
            }
            // Without operands, a reader works on its folder.
            if effects.read_only && !part.is_wrapper && part.program() != "cd" {
                action.files.extend(
                    part.folders
                        .iter()
                        .map(|folder| self.file(folder, Touch::List))
                        .filter(|file| file.concern.is_some()),
                );
            }
            let class = if effects.read_only && part.variable.is_none() {
                Class::ReadOnly
            } else if is_check(part) && part.folders.iter().all(|folder| self.workspace.contains(folder)) {
                Class::Check
            } else {
                Class::Other
            };
            let hazard = self.hazard(script, part, &action.files[first_file..]);
            action.programs.push(Program {
                part: part.clone(),
                class,
                hazard,
                wants_network: effects.wants_network,
                writes_git: effects.writes_git,
            });
        }
        for redirect in &script.redirects {
            if !redirect.target.is_literal {
                action
                    .side_effect
                    .get_or_insert_with(|| format!("the file {} is only known at run time", redirect.target.text));
            } else if redirect.target.text.starts_with("/dev/tcp/") || redirect.target.text.starts_with("/dev/udp/") {
                action.side_effect = Some("it opens a network connection".to_owned());
            } else {
                action.files.extend(self.files(
                    &redirect.target,
                    &redirect.folders,
                    if redirect.writes { Touch::Write } else { Touch::Read },
                ));
            }
        }
        action
    }

    fn hazard(&self, script: &Script, part: &Part, files: &[FileUse]) -> Option<Hazard> {
        let words = part.plain_words();
        let words: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        if part.program() == "rm"
            && words.iter().any(|word| crate::text::pattern!(r"^-\w*[rR]|^--recursive").is_match(word))
            && self.wipes_home(files)
        {
            return Some(Hazard::Prohibited("it deletes the root or the home folder"));
        }
        // Only the disk can tell `git checkout src` from a change of branch.
        if let ["git", "checkout", .., name] = words[..]
            && !words.contains(&"-b")
            && part.folders.iter().any(|folder| folder.join(name).exists())
        {
            return shell::hazard(&["git", "checkout", "--", name]);
        }
        match shell::hazard(&words)? {
            Hazard::Kills => {
                let by_job =
                    words[0] == "kill" && words[1..].iter().all(|word| word.starts_with(['%', '-']) || *word == "$!");
                let confined = self.own_processes.is_some_and(|running| running || script.backgrounds);
                let foreign = Hazard::Confirm {
                    reason: "it may end processes that this session did not start",
                    reach: Reach::Host,
                };
                (!(confined || (by_job && script.backgrounds))).then_some(foreign)
            }
            // An option such as `-c alias.x=…` could make a confirmed command do anything on the host.
            Hazard::Confirm { reason, reach: Reach::Host }
                if part.variable.is_some() || part.texts().contains(&"-c") =>
            {
                Some(Hazard::Confirm { reason, reach: Reach::Sandbox })
            }
            hazard => Some(hazard),
        }
    }

    /// `/`, the home folder, or everything in one of them, as with `~/*`.
    fn wipes_home(&self, files: &[FileUse]) -> bool {
        let deletes =
            |path: &Path| files.iter().any(|file| file.access == Access::Delete && path.starts_with(&file.path));
        let is_emptied = |folder: &Path| {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let visible: Vec<_> =
                entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")).collect();
            deletes(folder)
                || deletes(&folder.join("*"))
                || (files.len() > 1 && !visible.is_empty() && visible.iter().all(|entry| deletes(&entry.path())))
        };
        is_emptied(Path::new("/")) || self.workspace.user_home.as_deref().is_some_and(is_emptied)
    }

    fn files(&self, word: &Word, folders: &[PathBuf], touch: Touch) -> Vec<FileUse> {
        if word.is_literal {
            return folders.iter().map(|folder| self.file(&folder.join(&word.text), touch)).collect();
        }
        let concern = Some(format!("it deletes {}, which cannot be checked beforehand", word.text));
        let (name, alias) = (word.text.clone(), word.text.clone());
        let unknown = FileUse {
            access: Access::Delete,
            path: PathBuf::from("?"),
            name,
            alias,
            concern,
            by: None,
            is_ignored: true,
            opening: Opening::Nothing,
        };
        (touch == Touch::Delete).then_some(unknown).into_iter().collect()
    }

    fn is_credential(&self, path: &Path) -> bool {
        let outside_or_home = !self.workspace.contains(path) || self.workspace.is_home();
        self.workspace.is_own_state(path)
            || (outside_or_home
                && kinds::credential_paths(self.workspace).iter().any(|folder| path.starts_with(folder)))
    }

    fn is_private(&self, path: &Path) -> bool {
        let is_outside = || !self.workspace.contains(path) && !kinds::is_open_to_read(self.workspace, path);
        (path.is_file() && (kinds::is_secret(path) || is_outside())) || (path.exists() && self.is_credential(path))
    }

    pub(super) fn file(&self, named: &Path, touch: Touch) -> FileUse {
        let workspace = self.workspace;
        let through_link = named.as_os_str().as_encoded_bytes().ends_with(b"/");
        let path = if matches!(touch, Touch::Delete | Touch::MoveAway) && !through_link {
            follow_parent_links(named)
        } else {
            follow_links(named)
        };
        let name = workspace.show(&path);
        let (inside, temporary) = (workspace.contains(&path), kinds::is_temporary(workspace, &path.join("_")));
        let relative = workspace.folders().find_map(|folder| path.strip_prefix(folder).ok()).unwrap_or(&path);
        let (access, verb) = match touch {
            Touch::List | Touch::Read => (Access::Read, "reads"),
            Touch::Write | Touch::MoveAway => (Access::Edit, "changes"),
            Touch::Delete => (Access::Delete, "deletes"),
        };
        let writable_folder = || {
            let mut folders = path.ancestors().skip(usize::from(touch != Touch::Write || path.is_file()));
            Opening::Writable(folders.find(|folder| folder.exists()).unwrap_or(&path).to_owned())
        };
        let (concern, opening) = match access {
            Access::Read if self.is_credential(&path) => {
                (Some("which may hold credentials".to_owned()), Opening::Reveal)
            }
            Access::Read if touch == Touch::Read && kinds::is_secret(&path) && !path.is_dir() => {
                (Some("which may hold secrets".to_owned()), Opening::Nothing)
            }
            Access::Read if inside || kinds::is_open_to_read(workspace, &path) => (None, Opening::Nothing),
            Access::Read => (Some("outside the workspace".to_owned()), Opening::Nothing),
            _ if self.is_credential(&path) => (Some("which may hold credentials".to_owned()), Opening::Everything),
            _ if temporary
                && (touch == Touch::Write || kinds::is_temporary(workspace, &path))
                && !workspace.root.starts_with(&path) =>
            {
                (None, Opening::Nothing)
            }
            _ if !inside => (Some("outside the workspace".to_owned()), writable_folder()),
            Access::Delete if self.is_disposable(&path) => (None, Opening::Nothing),
            _ => {
                let guarded = relative.starts_with(".git") || relative.starts_with(".coder");
                let protection = kinds::protection(relative).map(|kind| format!("which is {kind}"));
                let foreign = (access == Access::Delete).then(|| "which this session did not create".to_owned());
                (protection.or(foreign), if guarded { Opening::Everything } else { Opening::Nothing })
            }
        };
        let concern = concern.map(|why| format!("it {verb} {name}, {why}"));
        let is_ignored = access != Access::Read && workspace.is_ignored(&path) && !self.is_disposable(&path);
        FileUse {
            access,
            is_ignored,
            alias: workspace.show(&follow_parent_links(named)),
            path,
            name,
            concern,
            by: None,
            opening,
        }
    }

    /// Absent, a build's cache, or made by this session alone.
    pub(super) fn is_disposable(&self, path: &Path) -> bool {
        let in_cache = |path: &Path| {
            path.ancestors().take_while(|folder| *folder != self.workspace.root).any(kinds::is_rebuildable)
        };
        if path.symlink_metadata().is_err()
            || in_cache(path)
            || path.extension().is_some_and(|extension| extension == "pyc")
        {
            return true;
        }
        if path.is_symlink() {
            return self.created.contains(path);
        }
        let entries = ignore::WalkBuilder::new(path)
            .standard_filters(false)
            .filter_entry(|entry| !kinds::is_rebuildable(entry.path()))
            .build();
        let mut entries = entries.enumerate();
        entries.all(|(count, entry)| {
            count < MAX_FILES_EXAMINED
                && entry.is_ok_and(|entry| entry.path().is_dir() || self.created.contains(entry.path()))
        })
    }
}

fn is_check(part: &Part) -> bool {
    let harmless_variable = part
        .variable
        .as_deref()
        .is_none_or(|name| ["PYTHONPATH", "RUSTFLAGS", "RUSTDOCFLAGS", "CGO_ENABLED"].contains(&name));
    harmless_variable && part.words.iter().all(|word| word.is_literal) && shell::stage(&part.texts()).is_some()
}
