//! Reads instruction files, and the files that they import with `@path`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag};

use super::places::is_markdown;
use crate::config::expand_tilde;
use crate::text::{self, pattern};
use crate::workspace::{Workspace, follow_links, kinds};

/// The model is given this much of each file.
const MAX_SENT_BYTES: usize = 64 << 10;
const MAX_FILE_BYTES: u64 = 4 << 20;
/// No further import is followed once they have come to this much.
const MAX_IMPORTED_BYTES: usize = 256 << 10;
const MAX_IMPORT_DEPTH: usize = 5;

/// Whose word a file is. A cloned repository must not pull a private file into the prompt, by a link or an import.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    User,
    Project,
}

/// One file, as the model is given it.
pub struct Section {
    pub name: String,
    pub body: String,
}

/// Collects files in the order in which the model is to read them, each once.
pub struct Loader<'a> {
    workspace: &'a Workspace,
    may_read: &'a dyn Fn(&Path) -> bool,
    loaded: HashSet<PathBuf>,
    imported_bytes: usize,
    pub sections: Vec<Section>,
    /// What the user should know about files that the model is not given in full.
    pub warnings: Vec<String>,
}

impl<'a> Loader<'a> {
    /// `may_read` says whether the user's rules let a file of the project be read.
    pub fn new(workspace: &'a Workspace, may_read: &'a dyn Fn(&Path) -> bool) -> Self {
        Self {
            workspace,
            may_read,
            loaded: HashSet::new(),
            imported_bytes: 0,
            sections: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn load(&mut self, file: &Path, owner: Owner) {
        let target = follow_links(file);
        if self.is_private(&target, owner) {
            let name = self.workspace.show(file);
            self.warnings
                .push(format!("{name} is not used: it links to a file that is secret or outside the project."));
        } else {
            self.load_at_depth(file, owner, 0);
        }
    }

    fn load_at_depth(&mut self, file: &Path, owner: Owner, depth: usize) {
        let target = follow_links(file);
        if !self.loaded.insert(target.clone()) {
            return;
        }
        let name = self.name(file, owner);
        let Some(body) = self.read(file, &name) else { return };
        if depth > 0 {
            self.imported_bytes += body.len();
        }
        let imports = imports(&body);
        self.sections.push(Section { name: name.clone(), body });

        for import in imports {
            let path = follow_links(&target.parent().unwrap_or(&target).join(expand_tilde(Path::new(&import))));
            let obstacle = if !path.is_file() {
                // Most words that start with `@` name a person or a package.
                if !is_markdown(&path) {
                    continue;
                }
                "there is no such file"
            } else if self.loaded.contains(&path) {
                continue;
            } else if self.is_private(&path, owner) || self.is_in_project(&path) && !(self.may_read)(&path) {
                "it is secret, denied or outside the project"
            } else if depth == MAX_IMPORT_DEPTH {
                "the imports are nested too deeply"
            } else if self.imported_bytes >= MAX_IMPORTED_BYTES {
                "too much is imported already"
            } else {
                self.load_at_depth(&path, owner, depth + 1);
                continue;
            };
            self.warnings.push(format!("The import @{import} in {name} is not followed: {obstacle}."));
        }
    }

    fn name(&self, file: &Path, owner: Owner) -> String {
        let name = match self.workspace.user_home.as_ref().and_then(|home| file.strip_prefix(home).ok()) {
            Some(in_home) if owner == Owner::User && !self.is_in_project(file) => format!("~/{}", in_home.display()),
            _ => self.workspace.show(file),
        };
        name.replace(['"', '\n'], " ")
    }

    fn read(&mut self, file: &Path, name: &str) -> Option<String> {
        let bytes = match text::read_bytes(file, MAX_FILE_BYTES) {
            Ok(bytes) => bytes,
            Err(error) => {
                self.warnings.push(format!("Cannot read {name}: {error}."));
                return Some(format!("(not read: {error})"));
            }
        };
        if text::is_binary(&bytes) {
            self.warnings.push(format!("{name} is not used: it is not text. Save it as UTF-8."));
            return None;
        }
        let (body, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            self.warnings.push(format!("{name} is not UTF-8, so the model cannot read parts of it. Save it as UTF-8."));
        }
        if body.len() > MAX_SENT_BYTES {
            let size = text::size(MAX_SENT_BYTES as u64);
            self.warnings.push(format!("Only the first {size} of {name} go to the model."));
        }
        let body = body.replace("\r\n", "\n").replace("</instructions>", "<\\/instructions>");
        Some(text::clip(body.trim(), MAX_SENT_BYTES).into_owned())
    }

    fn is_private(&self, path: &Path, owner: Owner) -> bool {
        // Other programs keep the user's instructions in one folder with their logins.
        let is_own_prose = owner == Owner::User && is_markdown(path);
        kinds::is_secret(path)
            || !is_own_prose && kinds::credential_paths(self.workspace).iter().any(|place| path.starts_with(place))
            || owner == Owner::Project && (!self.is_in_project(path) || path.iter().any(|part| part == ".git"))
    }

    fn is_in_project(&self, path: &Path) -> bool {
        path.starts_with(super::top(self.workspace)) || self.workspace.contains(path)
    }
}

/// The paths that follow an `@` at the start of a word, except in code.
fn imports(markdown: &str) -> Vec<String> {
    let mut code = Vec::new();
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))) {
            code.push(range);
        }
    }
    let mut paths = Vec::new();
    for found in pattern!(r"(?:^|[\s(*])@((?:\\ |\S)+)").captures_iter(markdown) {
        let Some(word) = found.get(1) else { continue };
        if !code.iter().any(|range| range.contains(&word.start())) {
            let path = word.as_str().split('#').next().unwrap_or_default();
            paths.push(path.trim_end_matches(['.', ',', ':', ';', '?', '!', ')', '*']).replace("\\ ", " "));
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_import_ends_before_punctuation() {
        assert_eq!(
            imports("@a.md\nSee @docs/b.md, (@c.md#top) and @my\\ notes.md."),
            ["a.md", "docs/b.md", "c.md", "my notes.md"]
        );
    }

    #[test]
    fn code_and_addresses_import_nothing() {
        assert!(imports("Mail a@b.md about `x @c.md`.\n\n```\n@d.md\n```\n").is_empty());
    }
}
