//! The files that a search reads, and an account of those that it leaves out.

use std::collections::{BTreeMap, VecDeque};
use std::io::Read;
use std::path::{Path, PathBuf};

use ignore::overrides::{Override, OverrideBuilder};
use ignore::{DirEntry, Walk};

use crate::logging::LogError;
use crate::text;
use crate::tools::read_call::Reader;
use crate::workspace::{IgnoreRules, follow_links, kinds};

/// A larger file is searched only if the model gives its path.
const MAX_FILE_BYTES: u64 = 256 << 20;
const MAX_NAMES: usize = 8;
/// This much of a file tells binary data from text.
const SAMPLE_BYTES: u64 = 8192;

/// A file to search.
pub struct File {
    /// The path without links.
    pub path: PathBuf,
    /// What the model calls it, which may lead through a link.
    pub name: String,
    pub size: u64,
}

/// Why something was not searched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    NotAllowed,
    LeadsOutside,
    TooLarge,
    Unreadable,
}

/// The names of what a search did not read.
#[derive(Default)]
pub struct LeftOut(BTreeMap<Reason, Vec<String>>);

/// A file or folder to walk: the start of the search, or where a link leads.
struct Root {
    path: PathBuf,
    /// The path by which the search came to it.
    alias: PathBuf,
}

/// Walks the start of a search, and then what its links lead to. Each file comes once, so links cannot make a loop.
pub struct Files<'a> {
    reader: &'a Reader,
    start: &'a Path,
    glob: Override,
    walk: Walk,
    current: Root,
    links: VecDeque<Root>,
    /// The roots that have been walked, each with the rules that say what its walk has passed over.
    walked: Vec<(PathBuf, IgnoreRules)>,
}

impl File {
    pub fn is_binary(&self) -> bool {
        let mut sample = Vec::new();
        std::fs::File::open(&self.path)
            .and_then(|file| file.take(SAMPLE_BYTES).read_to_end(&mut sample))
            .log_error("cannot read a matching file");
        text::is_binary(&sample)
    }
}

impl LeftOut {
    pub fn add(&mut self, reason: Reason, name: String) {
        self.0.entry(reason).or_default().push(name);
    }

    /// Returns a line for each reason.
    pub fn describe(&self) -> String {
        let mut lines = String::new();
        for (reason, names) in &self.0 {
            let why = match reason {
                Reason::NotAllowed => "are secret, denied or need approval",
                Reason::LeadsOutside => "are links out of the workspace, to be given as `path`",
                Reason::TooLarge => "are huge, to be given as `path`",
                Reason::Unreadable => "cannot be read",
            };
            lines += &format!("[Not searched, as they {why}: {}.]\n", text::list(names, MAX_NAMES));
        }
        lines
    }
}

impl<'a> Files<'a> {
    /// The error is a message for the model.
    pub fn new(start: &'a Path, glob: Option<&str>, reader: &'a Reader) -> Result<Self, String> {
        let workspace = &reader.env.workspace;
        Ok(Self {
            glob: compile_glob(&workspace.root, glob).map_err(|error| format!("invalid glob: {error}"))?,
            walk: workspace.walker(start).build(),
            current: Root { path: start.to_owned(), alias: start.to_owned() },
            links: VecDeque::new(),
            walked: Vec::new(),
            reader,
            start,
        })
    }

    /// Returns the next file to search, and notes in `left_out` whatever it passes over on the way.
    pub fn next(&mut self, left_out: &mut LeftOut) -> Option<File> {
        loop {
            match self.walk.next() {
                Some(Ok(entry)) => {
                    if let Some(file) = self.consider(&entry, left_out) {
                        return Some(file);
                    }
                }
                Some(Err(ignore::Error::WithPath { path, .. })) => {
                    left_out.add(Reason::Unreadable, self.reader.env.workspace.show(&path));
                }
                Some(Err(error)) => left_out.add(Reason::Unreadable, error.to_string()),
                None => self.enter_next_link()?,
            }
        }
    }

    /// Returns `None` if no link is left that leads to something new.
    fn enter_next_link(&mut self) -> Option<()> {
        let workspace = &self.reader.env.workspace;
        self.walked.push((self.current.path.clone(), IgnoreRules::new(workspace, &self.current.path)));
        loop {
            let link = self.links.pop_front()?;
            // A glob may fit a file by the link's name alone.
            let was_searched = self.was_walked(&link.path) && (link.path.is_dir() || self.fits_glob(&link.path));
            if !was_searched {
                self.walk = workspace.walker(&link.path).build();
                self.current = link;
                return Some(());
            }
        }
    }

    fn was_walked(&self, path: &Path) -> bool {
        self.walked.iter().any(|(root, rules)| path.starts_with(root) && !rules.is_ignored(path, path.is_dir()))
    }

    fn consider(&mut self, entry: &DirEntry, left_out: &mut LeftOut) -> Option<File> {
        let workspace = &self.reader.env.workspace;
        let kind = entry.file_type()?;
        let path = entry.path();
        if kind.is_dir() || (entry.depth() > 0 && self.was_walked(path)) {
            return None;
        }
        let alias = match entry.depth() {
            0 => self.current.alias.clone(),
            _ => self.current.alias.join(path.strip_prefix(&self.current.path).ok()?),
        };
        let name = workspace.show(&alias);
        if kind.is_symlink() {
            let target = follow_links(path);
            let is_wanted = target.is_dir() || (target.is_file() && self.fits_glob(&alias));
            if !is_wanted {
                return None;
            }
            if !workspace.contains(&target) && !target.starts_with(self.start) {
                left_out.add(Reason::LeadsOutside, name);
            } else if !self.reader.filter.allows(path) {
                left_out.add(Reason::NotAllowed, name);
            } else {
                self.links.push_back(Root { path: target, alias });
            }
            return None;
        }
        if !kind.is_file() || !self.fits_glob(&alias) {
            return None;
        }
        let size = entry.metadata().map_or(0, |metadata| metadata.len());
        if path != self.start {
            // Whether a withheld file matches would itself tell something of its content.
            let may_be_withheld = self.reader.has_deny_rules || kinds::is_secret(path) || !workspace.contains(path);
            if may_be_withheld && !self.reader.filter.allows(path) {
                left_out.add(Reason::NotAllowed, name);
                return None;
            }
            if size > MAX_FILE_BYTES {
                left_out.add(Reason::TooLarge, name);
                return None;
            }
        }
        Some(File { path: path.to_owned(), name, size })
    }

    /// The model may mean the glob from the workspace's root, or from the folder that it searches.
    fn fits_glob(&self, path: &Path) -> bool {
        !self.glob.matched(path, false).is_ignore()
            || !self.glob.matched(path.strip_prefix(self.start).unwrap_or(path), false).is_ignore()
    }
}

fn compile_glob(root: &Path, glob: Option<&str>) -> Result<Override, ignore::Error> {
    let mut builder = OverrideBuilder::new(root);
    if let Some(glob) = glob
        && !glob.is_empty()
    {
        builder.add(glob)?;
    }
    builder.build()
}
