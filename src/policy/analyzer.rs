//! Gathers the facts about a read, an edit or a command, resolving every path on the way.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::action::{Action, Class, FileUse, Needs, Operand, Program};
use super::checks::{self, CheckKind};
use super::edits;
use super::files::FileClassifier;
use super::requirements::Requirements;
use super::variables::is_plain_setting;
use crate::config::Access;
use crate::edit::FileEdit;
use crate::shell::{self, Effects, Hazard, Part, Reach, Redirect, Risk, Script, Touch, Word};
use crate::text::pattern;
use crate::workspace::{Workspace, follow_links, kinds};

/// Turns what the model asked for into an [`Action`].
pub struct ActionAnalyzer<'a> {
    pub workspace: &'a Workspace,
    /// The files that the agent created, and so may delete.
    pub created: &'a HashSet<PathBuf>,
    /// Whether any process of ours is running in the sandbox's own PID namespace. It is `None` if the command would
    /// not run in one, so that a `kill` could reach the user's processes.
    pub own_processes: Option<bool>,
}

impl ActionAnalyzer<'_> {
    /// A read of `path`, spelled as the model wrote it. With `lists`, only names are read, not content.
    pub fn read(&self, path: &str, lists: bool) -> Action {
        let touch = if lists { Touch::List } else { Touch::Read };
        Action { files: vec![self.classifier().classify(&self.workspace.locate(path), touch)], ..Action::default() }
    }

    /// Changes to files, whether an edit tool proposes them or a command turned out to have made them.
    pub fn edit(&self, edits: &[FileEdit]) -> Action {
        Action { files: edits::file_uses(self.workspace, self.created, edits), is_edit: true, ..Action::default() }
    }

    pub fn command(&self, script: &Script, needs: Option<Needs>) -> Action {
        let mut action = Action {
            line: self.line(script),
            unclear: script.unclear.clone(),
            side_effect: script.side_effect.clone(),
            assigned: script.assigned.clone(),
            needs,
            runs_download: script.runs_download,
            is_beyond_undo: self.workspace.is_home(),
            ..Action::default()
        };
        for (index, part) in script.parts.iter().chain(&exporting_part(script)).enumerate() {
            let effects = shell::effects(part);
            let files = self.files_of_part(index, part, &effects);
            let check = if effects.read_only { None } else { checks::recognize(part, self.workspace) };
            action.programs.push(Program {
                part: part.clone(),
                class: self.class(part, &effects, check),
                check,
                hazard: self.hazard(script, part, &files),
                wants_network: effects.wants_network,
                writes_git: effects.writes_git,
                requirements: Requirements::of(part, self.workspace),
            });
            action.files.extend(files);
        }
        for redirect in &script.redirects {
            self.add_redirect(&mut action, redirect);
        }
        action
    }

    fn classifier(&self) -> FileClassifier<'_> {
        FileClassifier::new(self.workspace, self.created)
    }

    fn line(&self, script: &Script) -> String {
        if script.folder == self.workspace.root {
            return script.source.trim().to_owned();
        }
        format!("cd {} && {}", self.workspace.show(&script.folder), script.source.trim())
    }

    fn class(&self, part: &Part, effects: &Effects, check: Option<CheckKind>) -> Class {
        let has_plain_settings = part.variable.is_none()
            || part.assignments.iter().all(|variable| is_plain_setting(variable, &part.folders, self.workspace));
        if effects.read_only && part.variable.is_none() && (part.is_wrapper || !part.is_launched) {
            Class::ReadOnly
        } else if has_plain_settings && (effects.read_only || check.is_some()) {
            Class::Check
        } else {
            Class::Other
        }
    }

    fn files_of_part(&self, index: usize, part: &Part, effects: &Effects) -> Vec<FileUse> {
        let classifier = self.classifier();
        let mut files = Vec::new();
        for (touch, word) in self.touches(part, effects) {
            for file in classifier.classify_word(word, &part.folders, touch) {
                files.push(FileUse { operand: Some(Operand { program: index, word: word.text.clone() }), ..file });
            }
        }
        // A reader without operands works on the folder that it runs in.
        if effects.read_only && !part.is_wrapper && part.program() != "cd" {
            let folders = part.folders.iter().map(|folder| classifier.classify(folder, Touch::List));
            files.extend(folders.filter(|folder| folder.concern.is_some()));
        }
        files
    }

    /// The words of the part that name files, each with what happens to the file.
    fn touches<'w>(&self, part: &'w Part, effects: &'w Effects) -> Vec<(Touch, &'w Word)> {
        let resolve = |word: &Word| -> Vec<PathBuf> {
            part.folders.iter().map(|folder| follow_links(&folder.join(&word.text))).collect()
        };
        if effects.touches.is_empty() && !effects.read_only {
            // We cannot know what an unknown program does with a file, but naming a private one is reason to ask.
            let is_private =
                |word: &&Word| word.is_literal && resolve(word).iter().any(|path| self.classifier().is_private(path));
            return part.words.iter().skip(1).filter(is_private).map(|word| (Touch::Read, word)).collect();
        }
        let is_inside = |word: &Word| word.is_literal && resolve(word).iter().all(|path| self.workspace.contains(path));
        let writes_outside = effects.touches.iter().any(|(touch, word)| *touch == Touch::Write && !is_inside(word));
        let mut touches = Vec::new();
        for (touch, word) in &effects.touches {
            // A file that is moved out of the workspace is as good as deleted.
            let touch = if *touch == Touch::MoveAway && writes_outside { Touch::Delete } else { *touch };
            touches.push((touch, word));
        }
        touches
    }

    fn add_redirect(&self, action: &mut Action, redirect: &Redirect) {
        let target = &redirect.target;
        if !target.is_literal {
            action.side_effect.get_or_insert_with(|| format!("the file {} is only known at run time", target.text));
        } else if target.text.starts_with("/dev/tcp/") || target.text.starts_with("/dev/udp/") {
            action.side_effect = Some("it opens a network connection".to_owned());
        } else {
            let touch = if redirect.writes { Touch::Write } else { Touch::Read };
            for mut file in self.classifier().classify_word(target, &redirect.folders, touch) {
                if self.is_checks_log(action, redirect, &file.path) {
                    file.operand = Some(Operand { program: redirect.parts.end - 1, word: target.text.clone() });
                }
                action.files.push(file);
            }
        }
    }

    /// Whether the redirection only keeps a check's output in the temp folder. What another program writes there could
    /// be code, which a later check would run unreviewed.
    fn is_checks_log(&self, action: &Action, redirect: &Redirect, path: &Path) -> bool {
        let writers = &action.programs[redirect.parts.clone()];
        let is_check = |program: &Program| matches!(program.check, Some(CheckKind::Of(_)));
        let is_silent = |program: &Program| {
            program.part.is_wrapper || program.part.program() == "cd" || checks::activates_environment(&program.part)
        };
        writers.last().is_some_and(is_check)
            && writers.iter().all(|program| is_check(program) || is_silent(program))
            && kinds::is_temporary(self.workspace, path)
            && pattern!(r"\.(log|txt|out|err)$").is_match(&path.to_string_lossy())
    }

    /// The hazard that the part's words show, corrected by what only the disk or the rest of the line can tell.
    fn hazard(&self, script: &Script, part: &Part, files: &[FileUse]) -> Option<Hazard> {
        let words = part.plain_words();
        let words: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        let is_recursive = || words.iter().any(|word| pattern!(r"^-\w*[rR]|^--recursive").is_match(word));
        if part.program() == "rm" && is_recursive() && self.wipes_root_or_home(files) {
            return Some(Hazard::Prohibited("it deletes the root or the home folder"));
        }
        // Only the disk can tell a path from a branch in `git checkout src` and `git reset src`.
        let exists = |name: &str| part.folders.iter().any(|folder| folder.join(name).symlink_metadata().is_ok());
        match words[..] {
            ["git", "checkout", .., name] if !words.contains(&"-b") && exists(name) => {
                return shell::hazard(&["git", "checkout", "--", name]);
            }
            ["git", "reset", name] | ["git", "reset", "-q" | "--quiet", name] if exists(name) => return None,
            _ => {}
        }
        match shell::hazard(&words)? {
            Hazard::Kills if self.kills_only_own_processes(script, &words) => None,
            Hazard::Kills => Some(Hazard::Confirm { risk: Risk::EndsOthersProcesses, reach: Reach::Host }),
            Hazard::Confirm { risk: Risk::InstallsGlobally, .. } if installs_into_environment(script, part) => None,
            // A variable, or an option such as `-c alias.x=…`, could make the command do anything on the host.
            Hazard::Confirm { risk, reach: Reach::Host } if part.variable.is_some() || part.texts().contains(&"-c") => {
                Some(Hazard::Confirm { risk, reach: Reach::Sandbox })
            }
            hazard => Some(hazard),
        }
    }

    fn kills_only_own_processes(&self, script: &Script, words: &[&str]) -> bool {
        let is_confined = self.own_processes.is_some_and(|any_running| any_running || script.backgrounds);
        let names_only_jobs =
            words[0] == "kill" && words[1..].iter().all(|word| word.starts_with(['%', '-']) || *word == "$!");
        is_confined || (names_only_jobs && script.backgrounds)
    }

    fn wipes_root_or_home(&self, files: &[FileUse]) -> bool {
        wipes(files, Path::new("/")) || self.workspace.user_home.as_deref().is_some_and(|home| wipes(files, home))
    }
}

/// A part that stands for the line's `export`s, so that their variables are judged like those in front of a program.
fn exporting_part(script: &Script) -> Option<Part> {
    if script.exports.is_empty() {
        return None;
    }
    let mut folders: Vec<PathBuf> = script.parts.iter().flat_map(|part| part.folders.clone()).collect();
    folders.push(script.folder.clone());
    folders.sort();
    folders.dedup();
    let mut part = Part { words: vec![Word::literal("export")], folders, is_wrapper: true, ..Part::default() };
    for assignment in &script.exports {
        part.set_variable(assignment.clone());
    }
    Some(part)
}

/// Whether the part is the `pip` of a virtual environment, named by its path or activated earlier in the line.
fn installs_into_environment(script: &Script, part: &Part) -> bool {
    let lies_in_environment = |word: &Word, part: &Part| {
        part.folders.iter().all(|folder| checks::is_in_environment(&folder.join(&word.text)))
    };
    let mut earlier = script.parts.iter().take_while(|other| !std::ptr::eq(*other, part));
    pattern!(r"^(pip|python)[\d.]*$").is_match(part.program())
        && !part.texts().contains(&"--user")
        && (lies_in_environment(&part.words[0], part)
            || earlier.any(|other| checks::activates_environment(other) && lies_in_environment(&other.words[1], other)))
}

/// Whether the deletions among `files` take the folder itself or, as with `~/*`, all that is visible in it.
fn wipes(files: &[FileUse], folder: &Path) -> bool {
    let is_deleted =
        |path: &Path| files.iter().any(|file| file.access == Access::Delete && path.starts_with(&file.path));
    if is_deleted(folder) || is_deleted(&folder.join("*")) {
        return true;
    }
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let visible: Vec<_> = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")).collect();
    files.len() > 1 && !visible.is_empty() && visible.iter().all(|entry| is_deleted(&entry.path()))
}
