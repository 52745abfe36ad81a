//! What a project's sessions have learnt. An append-only log is the truth; the index is written from it.

mod index;
mod log;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use log::{Author, Change, Entry, Kind, Standing};

use self::log::Record;
use crate::config::{Home, project_root, write_private};
use crate::text::redact::{MASK, Redactor};
use crate::text::{self, pattern};

const MAX_ENTRY_LENGTH: usize = 500;

/// Masks a secret that prose gives away, as in “the password is …”. Too eager for code, but a note is kept for good.
fn without_stated_secrets(text: &str) -> String {
    let stated = pattern!(
        r"(?i)(\b(?:pass(?:word|phrase)|secret|token|(?:api|access|private)[ _-]?key)(?: [\w.-]+){0,3}? ?(?:is |was |[=:] ?)|\bmysql\w* .*-p)([^\s/]{8,})(\s|$)"
    );
    let masked = stated.replace_all(text, |found: &regex::Captures| {
        let is_random = pattern!(r"\d.*[A-Za-z]|[a-z].*\d{2}").is_match(&found[2])
            && !pattern!(r"^\W*[A-Z\d_]+\W*$").is_match(&found[2]);
        if is_random { format!("{}{MASK}{}", &found[1], &found[3]) } else { found[0].to_owned() }
    });
    masked.into_owned()
}

pub struct Memory {
    pub folder: PathBuf,
    root: PathBuf,
    /// Where under `root` the session works.
    subfolder: PathBuf,
    /// The session, or the command, that makes the changes.
    source: String,
    pub entries: Vec<Entry>,
    /// By session, the latest last.
    pub summaries: Vec<(String, String)>,
    pub damaged: usize,
}

impl Memory {
    pub fn open(home: &Home, workspace: &Path, source: &str) -> Result<Self> {
        let folder_of = |root: &Path| home.workspace(root).join("memory");
        // Version 0.1.0 kept a memory for each folder that it was started in.
        let root = if folder_of(workspace).exists() { workspace } else { project_root(workspace) };
        let mut memory = Self {
            folder: folder_of(root),
            root: root.to_owned(),
            subfolder: workspace.strip_prefix(root).unwrap_or(workspace).to_owned(),
            source: source.to_owned(),
            entries: Vec::new(),
            summaries: Vec::new(),
            damaged: 0,
        };
        let (records, damaged) = log::read(&memory.folder)?;
        for record in records {
            memory.absorb(record);
        }
        Ok(Self { damaged, ..memory })
    }

    fn absorb(&mut self, record: Record) {
        match (&record.change, self.entries.iter_mut().find(|entry| entry.id == record.id)) {
            (Change::Summarised(summary), _) => {
                self.summaries.retain(|(session, _)| *session != record.source);
                self.summaries.push((record.source, summary.clone()));
            }
            (_, Some(entry)) => entry.absorb(record),
            (_, None) => self.entries.extend(Entry::new(record)),
        }
    }

    pub fn change(&mut self, id: &str, change: Change) -> Result<()> {
        let record = Record::now(id, &self.source, change);
        log::append(&self.folder, &record)
            .with_context(|| format!("cannot write the memory in {}", self.folder.display()))?;
        self.absorb(record);
        Ok(index::write(self)?)
    }

    pub fn entry(&self, id: &str) -> Result<&Entry> {
        self.entries
            .iter()
            .find(|entry| entry.id.eq_ignore_ascii_case(id.trim()))
            .with_context(|| format!("there is no entry `{id}`; `coder-tui mem status` lists them"))
    }

    /// One line, free of secrets.
    pub fn tidied(text: &str, redactor: &Redactor) -> Result<String> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        ensure!(!text.is_empty() && text.len() <= MAX_ENTRY_LENGTH, "an entry has 1 to {MAX_ENTRY_LENGTH} bytes");
        ensure!(
            !without_stated_secrets(&redactor.mask(&text)).contains(MASK),
            "that holds a secret, and secrets are never stored"
        );
        Ok(text)
    }

    /// Saying something again confirms it. Returns the entry's id.
    pub fn add(&mut self, text: &str, by: Author, redactor: &Redactor) -> Result<String> {
        let text = Self::tidied(text, redactor)?;
        if let Some(id) =
            self.entries.iter().find(|entry| entry.text.eq_ignore_ascii_case(&text)).map(|entry| entry.id.clone())
        {
            return self
                .change(&id, if by == Author::User { Change::Overridden(text) } else { Change::Confirmed })
                .map(|()| id);
        }
        let words = text.split(' ').map(|word| {
            word.trim_matches(['`', '\'', '"', '(', ')', ',', ':', ';']).trim_end_matches('.').trim_matches('`')
        });
        let files = words
            .filter(|word| word.contains(['.', '/']) && !word.starts_with('/'))
            .filter_map(|word| {
                [self.subfolder.join(word), word.into()].into_iter().find(|file| self.root.join(file).exists())
            })
            .map(|file| file.display().to_string())
            .collect();
        let is_about_setup =
            pattern!(r"(?i)\b(install\w*|version|port|variable|path|runs? with|needs|requires)\b").is_match(&text);
        let kind = if is_about_setup {
            Kind::Environment
        } else if by == Author::User {
            Kind::Preference
        } else {
            Kind::Lesson
        };
        // Random, as two sessions may add at once.
        let id = std::iter::repeat_with(|| format!("m{:04x}", fastrand::u16(..)))
            .find(|id| self.entry(id).is_err())
            .unwrap_or_default();
        self.change(&id, Change::Added { text, kind, by, files }).map(|()| id)
    }

    /// Weighs the entries about the files that a turn changed by how the turn ended.
    pub fn weigh(&mut self, changed: &[String], passed: bool) -> Result<()> {
        let is_about = |entry: &&Entry| {
            entry.standing() == Standing::Active
                && !entry.was_weighed_by(&self.source)
                && entry
                    .files
                    .iter()
                    .any(|file| changed.iter().any(|changed| self.subfolder.join(changed).starts_with(file)))
        };
        let ids: Vec<String> = self.entries.iter().filter(is_about).map(|entry| entry.id.clone()).collect();
        ids.iter().try_for_each(|id| self.change(id, if passed { Change::Confirmed } else { Change::Implicated }))
    }

    pub fn has_lost_its_files(&self, entry: &Entry) -> bool {
        !entry.files.is_empty() && !entry.files.iter().any(|file| self.root.join(file).exists())
    }

    /// The index for a new session; `None` while there is nothing to tell.
    pub fn index(&mut self) -> Result<Option<String>> {
        let is_stale = |entry: &&Entry| {
            entry.standing() == Standing::Active
                && self.has_lost_its_files(entry)
                && !entry.was_weighed_by(&self.source)
        };
        let stale: Vec<String> = self.entries.iter().filter(is_stale).map(|entry| entry.id.clone()).collect();
        stale.iter().try_for_each(|id| self.change(id, Change::FilesGone))?;
        Ok(index::pages(self).into_iter().next())
    }

    /// Keeps the index as it is now under `tag`. Promoting pins its entries, and accepts the proposed ones.
    pub fn checkpoint(&mut self, tag: &str, promote: bool) -> Result<PathBuf> {
        ensure!(pattern!(r"^\w[\w.-]{0,63}$").is_match(tag), "--tag takes up to 64 letters, digits, `.`, `-` and `_`");
        let file = self.folder.join("checkpoints").join(format!("{tag}.md"));
        ensure!(
            !file.exists(),
            "there is already a checkpoint `{tag}`, and nothing is overwritten; choose another tag"
        );
        let ids: Vec<String> = self
            .entries
            .iter()
            .filter(|entry| promote && entry.standing() != Standing::Demoted)
            .map(|entry| entry.id.clone())
            .collect();
        ids.iter().try_for_each(|id| self.change(id, Change::Promoted(tag.to_owned())))?;
        write_private(&file, index::pages(self).join("\n").as_bytes())?;
        Ok(file)
    }

    pub fn summarise(&mut self, summary: &str) -> Result<()> {
        self.change("", Change::Summarised(text::fit(&without_stated_secrets(&summary.replace('\n', " ")), 600)))
    }
}
