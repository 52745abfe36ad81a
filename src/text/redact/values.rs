//! Decides where a value from a secret file, a settings file or the environment is masked.
//!
//! A value that is distinctive is masked everywhere. One that also occurs in ordinary code, such as `shop`, is masked
//! only where it can be told to be that value: after its name, or alone on a line.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::known::{Known, Place};
use super::names::{NameKind, snake_case};
use super::shapes;
use crate::text::pattern;

/// One value, as a file has it.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// Empty for a value that has no name, as in a key file.
    pub name: &'a str,
    pub kind: NameKind,
    /// The file's text just before the value, such as `port: `.
    pub label: &'a str,
    pub value: &'a str,
}

impl Entry<'_> {
    /// Returns what to mask for this entry of a file in `folder`.
    pub fn secrets(&self, folder: &Path) -> Vec<Known> {
        let value = self.value.trim();
        if let Some(groups) = pattern!(r"^(\$\{[\w.]+:-?)([^?{}][^{}]*)\}$").captures(value) {
            // The default in `${NAME:-default}` is a real value.
            let (_, [label, value]) = groups.extract();
            return Entry { label, value, ..*self }.secrets(folder);
        }
        // Package managers print their registry's address, and the model must see where packages come from.
        if snake_case(self.name).ends_with("registry") && is_address(value) {
            return embedded_secrets(value);
        }
        let is_small_number = pattern!(r"^[\d.]{1,5}$").is_match(value) && !self.kind.is_secret();
        let is_harmless = is_switch(value) || is_small_number || (is_common(value) && !self.kind.is_secret());
        if is_reference(value) || is_harmless || !value.contains(char::is_alphanumeric) {
            return Vec::new();
        }
        let mut secrets = Vec::new();
        if !self.label.is_empty() {
            secrets.push(Known::within(self.label, self.value.trim_end(), "", Place::AsWord));
        }
        if is_common(value) || snake_case(self.name) == snake_case(value) {
            return secrets;
        }
        for spelling in spellings(value) {
            for line in spelling.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("-----")) {
                secrets.extend(embedded_secrets(line));
                if !names_a_file(line, folder) {
                    secrets.extend(self.places(line).into_iter().map(|place| Known::new(line, place)));
                }
            }
        }
        secrets
    }

    fn places(&self, value: &str) -> Vec<Place> {
        if is_distinctive(self.kind, value) {
            let could_be_part_of_a_word = value.chars().all(char::is_numeric) || value.chars().all(char::is_alphabetic);
            return vec![if could_be_part_of_a_word && value.len() < 16 { Place::AsWord } else { Place::Anywhere }];
        }
        let mut places = Vec::new();
        if self.kind.is_secret() && !self.name.is_empty() {
            let last_part = self.name.rsplit(['.', ':']).next().unwrap_or(self.name);
            places.push(Place::AfterName(last_part.to_owned()));
        }
        if value.len() >= if self.kind.is_secret() { 4 } else { 8 } {
            places.push(Place::AloneOnLine);
        }
        places
    }
}

/// Returns what to mask for an environment variable. Most variables are no secrets, so the name must suggest one.
pub fn of_variable(name: &str, value: &str) -> Vec<Known> {
    let mut secrets = url_passwords(value);
    let kind = NameKind::of(name);
    let is_a_path = value.starts_with('/') && Path::new(value).exists();
    if (kind.is_secret() || kind == NameKind::Suggestive) && !is_a_path && !is_reference(value) {
        let lines = value.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
        for line in lines.filter(|line| line.len() >= 8 && is_distinctive(kind, line)) {
            secrets.push(Known::new(line, Place::Anywhere));
        }
    }
    secrets
}

/// Returns whether `value` is unlikely to occur in text other than as this value. The surer the name, the less it takes.
pub fn is_distinctive(kind: NameKind, value: &str) -> bool {
    let length = value.chars().count();
    match kind {
        NameKind::Password | NameKind::Credential => {
            let is_camel_case = pattern!(r"[a-z][A-Z]").is_match(value);
            length >= 12 || (length >= 8 && (is_camel_case || !is_wording(value))) || (length >= 6 && is_mixed(value))
        }
        NameKind::Suggestive | NameKind::Unknown => {
            !is_address(value) && (length >= 16 || (length >= 8 && is_mixed(value)))
        }
        NameKind::Descriptive => false,
    }
}

/// Returns whether `value` reads as an identifier or a phrase.
pub fn is_wording(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.- ".contains(&byte))
}

/// Returns whether `value` has letters, and also a digit or a symbol that names and paths do not have.
pub fn is_mixed(value: &str) -> bool {
    value.contains(char::is_alphabetic) && value.contains(|c: char| !c.is_alphabetic() && !"_-./:, ".contains(c))
}

/// Returns whether `value` only says where the real value comes from, as `${DB_PASSWORD}` does.
pub fn is_reference(value: &str) -> bool {
    pattern!(
        r"(?x) ^\$\$?([A-Z_][A-Z\d_]*|[a-z_]+)$ | ^\$\$?[{(] | ^\{\{.*\}\}$ | ^\#?\{\w*\}$ | ^<%.*%>$ | ^<[A-Za-z\x20_-]+>$
          | ^%[\w():.]+%$ | ^%(\(\w+\))?s$ | ^@[\w.]+@$ | ^![A-Za-z]+\x20"
    )
    .is_match(value)
}

/// Returns whether `value` turns something on or off, or names a type.
fn is_switch(value: &str) -> bool {
    pattern!(r"(?i)^(true|false|yes|no|on|off|null|none|nil|0|1|enabled|disabled|required|optional|string|str|text)$")
        .is_match(value)
}

/// Returns whether `value` is a word that every project uses, and so hides nothing.
fn is_common(value: &str) -> bool {
    pattern!(
        r"(?xi) ^( dev(elopment)? | prod(uction)? | staging | test(ing)? | local(host)? | 127\.0\.0\.1 | 0\.0\.0\.0 | default
          | debug | trace | info | warn(ing)? | error | json | utf-?8 | utc | https? | auto | admin | root | user | guest
          | pass(word)? | secret | token | example | postgres(ql)? | mysql | redis | sqlite3? )$"
    )
    .is_match(value)
}

/// Returns whether `value` is a URL, a path, a host, a mail address or a version.
fn is_address(value: &str) -> bool {
    pattern!(
        r"(?x) ^[\w+.-]+:// | ^(\.\.?|~)/ | ^[a-z\d_.@*:-]*/[a-z\d_./*:-]*$ | ^[a-z\d_.@+-]+\.[a-z]{2,}(:\d+)?$
          | ^[v^~]?\d+\.\d"
    )
    .is_match(value)
}

/// Returns whether `value` is the name of something in or above `folder`. Masking it would hide that file's name.
fn names_a_file(value: &str, folder: &Path) -> bool {
    let could_be_a_path = value.len() < 200 && value.contains(char::is_alphanumeric);
    could_be_a_path && (folder.iter().any(|part| part == value) || folder.join(value).exists())
}

/// Returns `value` as it is written, and as a program prints it that has decoded it.
fn spellings(value: &str) -> Vec<String> {
    let mut spellings = vec![value.to_owned()];
    if value.contains("''") {
        spellings.push(value.replace("''", "'"));
    }
    if value.contains('\\') {
        let as_json = serde_json::from_str(&format!("\"{value}\""));
        spellings.push(
            as_json.unwrap_or_else(|_| pattern!(r"\\(.)").replace_all(&value.replace("\\n", "\n"), "$1").into_owned()),
        );
    }
    // Kubernetes, Docker and npm store secrets in base64.
    if let Ok(bytes) = BASE64_STANDARD.decode(value)
        && bytes.len() >= 6
        && bytes.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
    {
        spellings.push(String::from_utf8_lossy(&bytes).into_owned());
    }
    spellings
}

/// Returns the secrets within a longer value, such as a URL or a connection string. A program may print them alone.
pub fn embedded_secrets(value: &str) -> Vec<Known> {
    if pattern!(r"^[A-Za-z0-9+/]{64,}=*$").is_match(value) {
        // A line of a private key has stretches in common with the public one.
        return vec![Known::new(value, Place::Anywhere)];
    }
    let mut secrets = url_passwords(value);
    for run in pattern!(r"[[:alnum:]]{16,}").find_iter(value).map(|run| run.as_str()) {
        // `Pbkdf2PasswordEncoder` is a name, but a random run has digits in several places.
        if pattern!(r"\d[A-Za-z]+\d").is_match(run) {
            secrets.push(Known::new(run, Place::Anywhere));
        }
    }
    for range in shapes::find(value, &mut false) {
        secrets.push(Known::new(&value[range], Place::Anywhere));
    }
    secrets
}

/// Returns the passwords of the URLs in `value`.
pub fn url_passwords(value: &str) -> Vec<Known> {
    let mut secrets = Vec::new();
    for login in pattern!(r"(://[^\s:/@]*:)([^\s/\x22']+)@").captures_iter(value) {
        let (_, [user, password]) = login.extract();
        if is_reference(password) || is_common(password) {
            continue;
        }
        secrets.push(Known::within(user, password, "@", Place::Anywhere));
        let decoded = percent_encoding::percent_decode_str(password).decode_utf8_lossy();
        for spelling in [password, &decoded] {
            if is_mixed(spelling) && is_distinctive(NameKind::Password, spelling) && !spelling.contains('\n') {
                secrets.push(Known::new(spelling, Place::Anywhere));
            }
        }
    }
    secrets
}
