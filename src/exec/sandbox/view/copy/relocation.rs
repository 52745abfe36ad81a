//! Translates between the project's real paths and those of its copy, in paths and in text.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::text::{find_path, pattern};

/// A copy's path is the original's with a prefix.
#[derive(Clone, Serialize, Deserialize)]
pub struct Relocation {
    prefix: String,
    /// The folders that are copied. None lies inside another.
    originals: Vec<PathBuf>,
}

impl Relocation {
    pub fn new(prefix: &Path, originals: Vec<PathBuf>) -> io::Result<Self> {
        let prefix = prefix.to_str().ok_or_else(|| io::Error::other("the state folder's path is not UTF-8"))?;
        Ok(Self { prefix: prefix.to_owned(), originals })
    }

    pub fn originals(&self) -> &[PathBuf] {
        &self.originals
    }

    /// Returns the place of any absolute path in the copy's tree.
    pub fn in_tree(&self, path: &Path) -> PathBuf {
        Path::new(&self.prefix).join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Returns the copy of `path`, or `path` itself if it is not copied.
    pub fn path(&self, path: &Path) -> PathBuf {
        if self.originals.iter().any(|folder| path.starts_with(folder)) { self.in_tree(path) } else { path.to_owned() }
    }

    /// Returns the copy of `path` if it exists and no link is on the way to it, which could lead out of the copy.
    pub fn real_copy(&self, path: &Path) -> Option<PathBuf> {
        let copy = self.in_tree(path);
        if copy.canonicalize().ok()? == copy { Some(copy) } else { None }
    }

    /// Makes the real paths in `text` point at the copy. Returns `None` if there are none.
    pub fn text(&self, text: &[u8]) -> Option<Vec<u8>> {
        let starts = self.find_originals(text);
        if starts.is_empty() {
            return None;
        }
        let mut relocated = Vec::new();
        let mut copied_to = 0;
        for start in starts {
            relocated.extend_from_slice(&text[copied_to..start]);
            relocated.extend_from_slice(self.prefix.as_bytes());
            copied_to = start;
        }
        relocated.extend_from_slice(&text[copied_to..]);
        Some(relocated)
    }

    /// Relocates a variable's value. Returns `None` if it does not change.
    pub fn value(&self, value: &OsStr) -> Option<OsString> {
        self.text(value.as_bytes()).map(OsString::from_vec)
    }

    /// Relocates a shell command, unless the shell would read something into the prefix.
    pub fn command(&self, command: &str) -> String {
        match self.text(command.as_bytes()) {
            Some(relocated) if pattern!(r"^[\w./+-]+$").is_match(&self.prefix) => relocated.to_str_lossy().into_owned(),
            _ => command.to_owned(),
        }
    }

    /// Turns the copy's paths in `text` back into the real ones.
    pub fn restore(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.prefix), "/")
    }

    /// Returns the first real path that `text` names.
    pub fn first_original_in(&self, text: &str) -> Option<PathBuf> {
        let rest = &text[*self.find_originals(text.as_bytes()).first()?..];
        let folder = self.originals.iter().filter_map(|folder| folder.to_str()).find(|name| rest.starts_with(name))?;
        let below = pattern!(r"^[\w./@+-]*").find(&rest[folder.len()..])?;
        Some(format!("{folder}{}", below.as_str()).into())
    }

    /// Says whether a copied folder has a name like `/app`, which in a program's text may as well be part of a URL.
    pub fn is_ambiguous(&self) -> bool {
        self.originals.iter().any(|folder| folder.parent() == Some(Path::new("/")))
    }

    /// Returns where each real path begins, in order.
    fn find_originals(&self, text: &[u8]) -> Vec<usize> {
        let mut starts = Vec::new();
        for folder in &self.originals {
            starts.extend(find_path(text, folder));
        }
        starts.retain(|start| !text[*start..].starts_with(self.prefix.as_bytes()));
        starts.sort_unstable();
        starts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shop() -> Relocation {
        Relocation::new(Path::new("/state/tree"), vec!["/home/me/shop".into()]).unwrap()
    }

    #[test]
    fn each_way_of_writing_a_real_path_is_relocated() {
        for form in ["{}", "/usr/lib:{}/src:{}", "#!{}/bin/python", "'{}'", "file://{}/a", "cc -I{}/include", "x={}\n"]
        {
            let text = form.replace("{}", "/home/me/shop");
            assert_eq!(shop().command(&text), form.replace("{}", "/state/tree/home/me/shop"));
            assert_eq!(shop().restore(&shop().command(&text)), text);
        }
    }

    #[test]
    fn a_path_that_only_contains_the_name_is_left_alone() {
        for text in
            ["/home/me/shop-old", "/home/me/shop.git", "/mnt/home/me/shop", "./home/me/shop", "/a/-b/home/me/shop"]
        {
            assert_eq!(shop().text(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn a_path_of_the_copy_is_not_taken_for_a_real_one() {
        let output = "at /state/tree/home/me/shop/test.py\nPermission denied: '/home/me/shop/src/cart.py'";
        assert_eq!(shop().first_original_in(output), Some("/home/me/shop/src/cart.py".into()));
    }

    #[test]
    fn a_command_is_left_alone_if_the_prefix_would_need_quotes() {
        let relocation = Relocation::new(Path::new("/my state/tree"), vec!["/home/me/shop".into()]).unwrap();
        assert_eq!(relocation.command("ls /home/me/shop"), "ls /home/me/shop");
    }
}
