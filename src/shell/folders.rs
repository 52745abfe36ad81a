//! Follows `cd` through a script. After a branch the shell may be in any of several folders.

use std::path::{Path, PathBuf};

use crate::config;
use crate::workspace::follow_links;

/// A script that could be in more folders than this is too hard to follow.
const MAX_FOLDERS: usize = 8;

/// The folders that the shell may be in at one point of a script. There is always at least one.
#[derive(Clone, PartialEq)]
pub struct Folders(Vec<PathBuf>);

/// The shell may be in more folders than are followed.
pub struct TooManyFolders;

impl Folders {
    pub fn new(folders: &[PathBuf]) -> Self {
        Self(folders.to_vec())
    }

    /// Where a `cd` without arguments goes.
    pub fn home() -> Self {
        Self(vec![config::user_home().unwrap_or_else(|| "/".into())])
    }

    /// The folder that the shell is in if every `cd` happened.
    pub fn likeliest(&self) -> &Path {
        &self.0[0]
    }

    pub fn is_certain(&self) -> bool {
        self.0.len() == 1
    }

    pub fn all_exist(&self) -> bool {
        self.0.iter().all(|folder| folder.is_dir())
    }

    pub fn to_vec(&self) -> Vec<PathBuf> {
        self.0.clone()
    }

    pub fn change_to(&mut self, path: &str) {
        for folder in &mut self.0 {
            *folder = follow_links(&folder.join(path));
        }
    }

    /// Adds the folders of another way through the script.
    pub fn merge(&mut self, other: Self) -> Result<(), TooManyFolders> {
        for folder in other.0 {
            if !self.0.contains(&folder) {
                self.0.push(folder);
            }
        }
        if self.0.len() > MAX_FOLDERS {
            self.0.truncate(MAX_FOLDERS);
            return Err(TooManyFolders);
        }
        Ok(())
    }
}
