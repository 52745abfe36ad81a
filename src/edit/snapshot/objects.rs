//! Reads a repository's objects, without writing to the repository and without reading its config.
//!
//! Git is run in an empty repository of our own, with only the object folder pointed at the user's. So no filter,
//! fetch or replacement comes into play, and it still works when a command has removed the working tree.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, BufRead, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::{create_private_dir, write_private};
use crate::logging::LogError;
use crate::workspace::entries;
use crate::workspace::git::{GitCommand, ObjectFormat, ObjectId, Repository};

/// Reading every file of a large repository from a slow disk takes minutes.
const TIMEOUT: Duration = Duration::from_secs(600);
/// Each open pack costs two file descriptors. Git joins its packs when there are 50.
const MAX_HELD_PACKS: usize = 60;

/// The start of the name of a temporary folder in which deleted packs are put together again.
pub const RESCUE_FOLDER_PREFIX: &str = "rescue-";

/// The object store of one repository.
pub struct Objects {
    folder: PathBuf,
    /// Our own empty repository.
    empty_repository: PathBuf,
    /// The pack files and their indexes. An open file stays readable after it has been deleted.
    held_packs: Vec<(PathBuf, File)>,
}

impl Objects {
    pub fn open(repository: &Repository, state_folder: &Path) -> io::Result<Self> {
        let format = repository.object_format();
        let empty_repository = state_folder.join(format!("git-{}", format.name()));
        if !empty_repository.join("HEAD").exists() {
            let config = match format {
                ObjectFormat::Sha1 => "[core]\nbare = true\n",
                ObjectFormat::Sha256 => {
                    "[core]\nbare = true\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
                }
            };
            create_private_dir(&empty_repository.join("refs"))?;
            write_private(&empty_repository.join("config"), config.as_bytes())?;
            write_private(&empty_repository.join("HEAD"), b"ref: refs/heads/main\n")?;
        }
        Ok(Self { folder: repository.common.join("objects"), empty_repository, held_packs: Vec::new() })
    }

    fn git(&self, objects: &Path, args: &[&str]) -> GitCommand {
        GitCommand::new(&self.empty_repository, args)
            .env("GIT_DIR", &self.empty_repository)
            .env("GIT_OBJECT_DIRECTORY", objects)
            .timeout(TIMEOUT)
    }

    /// The id that each file's exact bytes have, in hexadecimal. The list ends early at a file that cannot be read.
    /// The paths must be absolute, and free of line breaks.
    pub fn hash_files(&self, paths: &[&Path]) -> Vec<String> {
        let mut input = Vec::new();
        for path in paths {
            input.extend_from_slice(path.as_os_str().as_bytes());
            input.push(b'\n');
        }
        self.output_lines(&["hash-object", "--no-filters", "--stdin-paths"], input)
    }

    /// The size of each object, or `None` for one that is missing. The list ends early if git fails.
    pub fn sizes(&self, ids: &[ObjectId]) -> Vec<Option<u64>> {
        let lines = self.output_lines(&["cat-file", "--buffer", "--batch-check=%(objectsize)"], one_a_line(ids));
        lines.iter().map(|line| line.parse().ok()).collect()
    }

    fn output_lines(&self, args: &[&str], input: Vec<u8>) -> Vec<String> {
        let mut lines = Vec::new();
        if !input.is_empty() {
            let read = |output: &mut dyn BufRead| {
                lines.extend(output.lines().map_while(Result::ok));
                Ok(())
            };
            self.git(&self.folder, args).input(input).stream(read).log_error("cannot ask git about files");
        }
        lines
    }

    /// Calls `found` with the content of each object that still exists, in the repository or in a held pack.
    pub fn read(&self, ids: &[ObjectId], found: &mut dyn FnMut(ObjectId, Vec<u8>)) {
        let mut missing: HashSet<ObjectId> = ids.iter().copied().collect();
        self.read_from(&self.folder, &mut missing, found).log_error("cannot read old content from git");
        if !missing.is_empty() && self.held_packs.iter().any(|(path, _)| !path.exists()) {
            self.read_from_held_packs(&mut missing, found).log_error("cannot read old content from deleted packs");
        }
    }

    fn read_from(
        &self,
        objects: &Path,
        missing: &mut HashSet<ObjectId>,
        found: &mut dyn FnMut(ObjectId, Vec<u8>),
    ) -> io::Result<()> {
        let ids: Vec<ObjectId> = missing.iter().copied().collect();
        let command = self.git(objects, &["cat-file", "--buffer", "--batch=%(objectsize)"]).input(one_a_line(&ids));
        command.stream(|output| {
            for id in ids {
                let mut header = String::new();
                output.read_line(&mut header)?;
                // For an object that it lacks, git prints "ID missing".
                let Ok(size) = header.trim_end().parse::<usize>() else { continue };
                let mut content = vec![0; size + 1];
                output.read_exact(&mut content)?;
                content.pop();
                missing.remove(&id);
                found(id, content);
            }
            Ok(())
        })
    }

    fn read_from_held_packs(
        &self,
        missing: &mut HashSet<ObjectId>,
        found: &mut dyn FnMut(ObjectId, Vec<u8>),
    ) -> io::Result<()> {
        let state_folder = self.empty_repository.parent().unwrap_or(&self.empty_repository);
        let objects = tempfile::TempDir::with_prefix_in(RESCUE_FOLDER_PREFIX, state_folder)?;
        let packs = objects.path().join("pack");
        std::fs::create_dir(&packs)?;
        for (path, file) in &self.held_packs {
            let mut file: &File = file;
            file.rewind()?;
            io::copy(&mut file, &mut File::create(packs.join(path.file_name().unwrap_or_default()))?)?;
        }
        self.read_from(objects.path(), missing, found)
    }

    /// Opens the packs as they are now, so that what is in them can be read even if a command deletes them.
    pub fn hold_packs(&mut self) {
        self.held_packs.clear();
        let packs = entries(&self.folder.join("pack")).filter(|path| path.extension().is_some_and(|end| end == "pack"));
        for pack in packs.take(MAX_HELD_PACKS) {
            for path in [pack.with_extension("idx"), pack] {
                if let Some(file) = File::open(&path).log_error("cannot open one of git's packs") {
                    self.held_packs.push((path, file));
                }
            }
        }
    }

    /// The ids, in hexadecimal, of the objects that are in no pack. Returns `None` if there are more than `limit`.
    pub fn loose_ids(&self, limit: usize) -> Option<HashSet<String>> {
        let mut ids = HashSet::new();
        for prefix in (0..=u8::MAX).map(|byte| format!("{byte:02x}")) {
            for file in entries(&self.folder.join(&prefix)) {
                ids.insert(format!("{prefix}{}", file.file_name().unwrap_or_default().display()));
            }
            if ids.len() > limit {
                return None;
            }
        }
        Some(ids)
    }
}

fn one_a_line(ids: &[ObjectId]) -> Vec<u8> {
    let mut lines = String::new();
    for id in ids {
        // Writing to a string cannot fail.
        _ = writeln!(lines, "{id}");
    }
    lines.into_bytes()
}
