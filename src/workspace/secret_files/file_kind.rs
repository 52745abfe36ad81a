//! Tells by its path whether a file may hold secrets, and teaches them to the redactor.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::logging::LogError;
use crate::text::redact::{Redactor, Syntax};
use crate::text::{self, pattern};
use crate::workspace::kinds;

const MAX_SECRET_FILE_BYTES: u64 = 16 << 20;
/// A larger JSON or XML file is data.
const MAX_SETTINGS_BYTES: u64 = 128 << 10;
/// How many entries of one folder [`learn_secrets_near`] looks at.
const MAX_NEARBY_ENTRIES: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    /// Any value in it may be a secret.
    Secret,
    /// Only the values that it calls a password or another credential are secrets.
    Settings(Syntax),
}

/// Learns one file at once, and returns whether it is a secret file or a settings file. `root` is the workspace.
pub fn learn_secrets_in(root: &Path, path: &Path, redactor: &Redactor) -> bool {
    let Some(kind) = FileKind::of(root, path) else { return false };
    if path.is_file() {
        kind.learn(path, redactor).log_error("cannot learn a file's secrets");
    }
    true
}

/// Learns the secret files in `root`, and in the folders on the way from there to `paths`.
pub fn learn_secrets_near(root: &Path, paths: &[PathBuf], redactor: &Redactor) {
    let mut folders = BTreeSet::from([root]);
    folders.extend(paths.iter().flat_map(|path| path.ancestors()).filter(|folder| folder.starts_with(root)));
    for folder in folders {
        for entry in folder.read_dir().into_iter().flatten().flatten().take(MAX_NEARBY_ENTRIES) {
            if kinds::is_secret(&entry.path()) {
                learn_secrets_in(root, &entry.path(), redactor);
            }
        }
    }
}

impl FileKind {
    pub fn of(root: &Path, path: &Path) -> Option<Self> {
        if kinds::is_secret(path) {
            return Some(Self::Secret);
        }
        let name = path.file_name()?.to_string_lossy();
        let syntax = match path.extension().unwrap_or_default().to_str()? {
            "" if name == "Dockerfile" => Syntax::Data,
            "properties" | "ini" | "cfg" | "conf" | "cnf" | "config" | "toml" | "yml" | "yaml" | "json" | "xml" => {
                Syntax::Data
            }
            "py" | "php" | "js" | "cjs" | "mjs" | "ts" | "rb" | "exs" => {
                let is_named = pattern!(r"(?i)(^|[._-])(config|settings)([._-]|$)").is_match(&name);
                let folder = path.parent()?;
                if !is_named && !folder.ends_with("config") && !folder.ends_with("settings") {
                    return None;
                }
                Syntax::Code
            }
            _ => return None,
        };
        // The passwords in tests and samples are made up, and in a translation "password" is a label.
        let relative = path.strip_prefix(root).map_or(name, Path::to_string_lossy);
        let is_no_setting = pattern!(
            r"(?xi) (^|[/._-]) (tests?|specs?|testdata|fixtures?|mocks?|examples?|samples?|docs?|lock
              |locales?|i18n|l10n|lang|translations?|messages|strings) [/._-]
              | (^|/) (en|de|es|fr|it|ja|ko|nl|pl|pt|ru|zh) ([_-][a-z]{2})? \."
        );
        if is_no_setting.is_match(&relative) { None } else { Some(Self::Settings(syntax)) }
    }

    pub fn learn(self, path: &Path, redactor: &Redactor) -> io::Result<()> {
        let bytes =
            text::read_bytes(path, if self == Self::Secret { MAX_SECRET_FILE_BYTES } else { MAX_SETTINGS_BYTES })?;
        if text::is_binary(&bytes) {
            return Ok(());
        }
        let content = text::decode(&bytes);
        match self {
            Self::Secret => redactor.learn_secret_file(path, &content),
            Self::Settings(syntax) => redactor.learn_settings(path, &content, syntax),
        }
        .map_err(io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind_of(relative: &str) -> Option<FileKind> {
        let root = Path::new("/srv/tests/shop");
        FileKind::of(root, &root.join(relative))
    }

    #[test]
    fn secret_files_are_known_by_their_names() {
        for path in [".env-prod", "api/.env.local", "_netrc", "secrets.prod.yml", "secrets/db_password", "id_rsa_work"]
        {
            assert!(kind_of(path) == Some(FileKind::Secret), "{path}");
        }
    }

    #[test]
    fn samples_and_code_about_secrets_are_no_secret_files() {
        for path in [".env.example", ".env_sample", "secrets.py", "secrets/store.go", "secrets/README", "id_rsa.pub"] {
            assert!(kind_of(path).is_none(), "{path}");
        }
    }

    #[test]
    fn settings_are_data_files_or_code_that_is_named_so() {
        assert!(kind_of("deploy/values.yaml") == Some(FileKind::Settings(Syntax::Data)));
        assert!(kind_of("shop/local_settings.py") == Some(FileKind::Settings(Syntax::Code)));
        assert!(kind_of("shop/views.py").is_none());
    }

    #[test]
    fn fixtures_and_translations_are_no_settings() {
        for path in ["tests/users.json", "config/locales/de.yml", "messages_fr.properties", "package-lock.json"] {
            assert!(kind_of(path).is_none(), "{path}");
        }
    }
}
