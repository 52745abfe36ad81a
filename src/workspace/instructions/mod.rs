//! The user's and the project's instruction files, such as `AGENTS.md`.

mod loader;
mod places;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use self::loader::{Loader, Owner};
pub use self::places::file_in;
use super::{Workspace, kinds};
use crate::text::pattern;
use crate::text::redact::Redactor;

/// Stands in for the text of a file that the model was sent earlier.
const WITHDRAWN: &str = "(This file no longer applies.)";

/// Says whether the user's rules let a file be read.
type MayRead = Box<dyn Fn(&Path) -> bool + Send + Sync>;

/// Keeps the model's picture of the instruction files true.
#[derive(Default)]
pub struct Instructions {
    /// The folders whose instructions apply, beside those from the top of the repository down to the workspace.
    visited: BTreeSet<PathBuf>,
    /// The masked text that the model last got of each file, by the file's name.
    sent: BTreeMap<String, String>,
    warned: HashSet<String>,
    may_read: Option<MayRead>,
}

/// What has to be passed on so that the model has the files as they are.
pub struct Update {
    /// It is empty if nothing has changed.
    pub for_model: String,
    pub warnings: Vec<String>,
}

impl Instructions {
    /// Keeps imports from reading what the user's rules deny.
    pub fn set_read_rules(&mut self, may_read: impl Fn(&Path) -> bool + Send + Sync + 'static) {
        self.may_read = Some(Box::new(may_read));
    }

    /// Starts afresh from the instructions that a history holds, as after a rewind or a resume.
    pub fn recall<'a>(&mut self, workspace: &Workspace, history: impl Iterator<Item = &'a str>) {
        self.visited.clear();
        self.sent.clear();
        let section = pattern!(r#"(?s)<instructions from="([^"\n]+)">\n(.*?)\n</instructions>"#);
        for found in history.flat_map(|text| section.captures_iter(text)) {
            let (_, [name, body]) = found.extract();
            let path = workspace.locate(name);
            // Skills and MCP servers give instructions too.
            if places::is_markdown(&path) || path.is_file() {
                self.sent.insert(name.to_owned(), body.to_owned());
                if let Some(folder) = places::folder_of(&path) {
                    self.visit(workspace, folder);
                }
            }
        }
    }

    /// Makes the instructions of the folders that lead to `path` apply. Returns whether any of them is new.
    pub fn visit(&mut self, workspace: &Workspace, path: &Path) -> bool {
        let mut has_more = false;
        for folder in folders_down_to(workspace, path) {
            if !workspace.root.starts_with(folder)
                && !self.visited.contains(folder)
                && !places::in_folder(folder).is_empty()
            {
                self.visited.insert(folder.to_owned());
                has_more = true;
            }
        }
        has_more
    }

    /// Reads the files, and returns those that are new, changed or gone since the model last heard. The user's own come
    /// first, and then the project's from the top down.
    pub fn update(&mut self, workspace: &Workspace, redactor: &Redactor) -> Update {
        let may_read = |path: &Path| self.may_read.as_ref().is_none_or(|may_read| may_read(path));
        let mut loader = Loader::new(workspace, &may_read);
        for file in places::users_own(workspace) {
            loader.load(&file, Owner::User);
        }
        for folder in folders_down_to(workspace, &workspace.root) {
            for file in places::in_folder(folder).into_iter().chain(places::rules_in(folder)) {
                loader.load(&file, Owner::Project);
            }
        }
        for file in self.visited.iter().flat_map(|folder| places::in_folder(folder)) {
            loader.load(&file, Owner::Project);
        }
        let Loader { sections, mut warnings, .. } = loader;

        let gone = self.sent.keys().filter(|name| !sections.iter().any(|section| section.name == **name));
        let gone: Vec<String> = gone.cloned().collect();
        let mut for_model = String::new();
        for name in gone {
            for_model += &self.tell(name, WITHDRAWN);
        }
        for section in sections {
            for_model += &self.tell(section.name, &redactor.mask(&section.body));
        }
        warnings.retain(|warning| self.warned.insert(warning.clone()));
        Update { for_model, warnings }
    }

    /// Returns what tells the model that a file has this text, or nothing if it knows.
    fn tell(&mut self, name: String, body: &str) -> String {
        let preface = match self.sent.insert(name.clone(), body.to_owned()) {
            Some(earlier) if earlier == body => return String::new(),
            Some(_) => "This replaces the earlier text of the file:\n",
            None => "",
        };
        format!("\n\n{preface}<instructions from=\"{name}\">\n{body}\n</instructions>")
    }
}

/// The outermost folder whose instructions count.
fn top(workspace: &Workspace) -> &Path {
    workspace.git.as_ref().map_or(&workspace.root, |git| &git.top)
}

/// The folders from the top down to `path`. What lies in a dependency's folder is not the project's word.
fn folders_down_to<'a>(workspace: &Workspace, path: &'a Path) -> Vec<&'a Path> {
    let top = top(workspace);
    let folders: Vec<&Path> = path.ancestors().take_while(|folder| folder.starts_with(top)).collect();
    folders.into_iter().rev().take_while(|folder| *folder == top || !kinds::is_rebuildable(folder)).collect()
}
