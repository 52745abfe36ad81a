//! Gives commands the user's npm settings without the logins among them.
//!
//! The sandbox hides `~/.npmrc`, because it may hold tokens. Without it, npm, pnpm and Yarn would turn to the public
//! registry and forget settings such as `ignore-scripts`.

use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::text::pattern;

/// The variable that names the user's settings file.
pub const VARIABLE: &str = "npm_config_userconfig";

/// A temporary copy of `~/.npmrc` without logins.
pub struct PublicNpmrc {
    original: Vec<u8>,
    copy: NamedTempFile,
}

impl PublicNpmrc {
    pub fn new(original: Vec<u8>) -> io::Result<Self> {
        let mut copy = NamedTempFile::with_prefix("coder-tui-npmrc-")?;
        copy.write_all(without_logins(&String::from_utf8_lossy(&original)).as_bytes())?;
        Ok(Self { original, copy })
    }

    /// Says whether the copy still exists, and was made from these contents.
    pub fn is_copy_of(&self, original: &[u8]) -> bool {
        self.original == original && self.copy.path().exists()
    }

    pub fn path(&self) -> &Path {
        self.copy.path()
    }
}

fn without_logins(settings: &str) -> String {
    // A key that begins with `//` is always part of the login for one registry.
    let login_key = pattern!(r"(?i)^//|^_|auth|token|passw|secret|key|^(otp|cert|username)$");
    let login_in_url = pattern!(r"://[^/\s]*@");
    let mut kept = String::new();
    for line in settings.trim_start_matches('\u{feff}').lines().map(str::trim) {
        // A comment may be an old login, and a line without a value may be a pasted token.
        if let Some((key, _)) = line.split_once('=')
            && !line.starts_with([';', '#'])
            && !login_key.is_match(key.trim())
        {
            kept += &login_in_url.replace_all(line, "://");
            kept.push('\n');
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_stay_and_every_form_of_login_goes() {
        let settings = "\u{feff}registry=https://me:pw@npm.example/\r\n@acme:registry=https://npm.example/acme/\n\
            //npm.example/:_authToken=abc\n_auth = abc\n; _authToken=old\nignore-scripts=true\n";
        let expected = "registry=https://npm.example/\n@acme:registry=https://npm.example/acme/\nignore-scripts=true\n";
        assert_eq!(without_logins(settings), expected);
    }
}
