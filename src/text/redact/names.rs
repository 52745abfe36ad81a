//! What the name of a variable or setting says about its value.

use crate::text::pattern;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NameKind {
    /// `DB_PASSWORD` or `smtpPass`. A person may have chosen the value, so it can be any word.
    Password,
    /// `GITHUB_TOKEN` or `apiKey`.
    Credential,
    /// `STRIPE_KEY` or `TOKEN_FOR_CI`, but also `SORT_KEY`.
    Suggestive,
    /// `DB_HOST` or `PASSWORD_FILE`: the value describes something, and gives no access to it.
    Descriptive,
    Unknown,
}

impl NameKind {
    pub fn of(name: &str) -> Self {
        let name = snake_case(name);
        let name = name.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit());
        let password = pattern!(r"(passw(or)?d|passphrase|passcode|requirepass|(^|_)(pass|pwd?))$");
        let credential = pattern!(
            r"(secret|token|(api|access|secret|private|signing|encryption|master)_?key|(^|_)(pin|psk|salt|auth|authorization))$"
        );
        let descriptive = pattern!(
            r"(?x) (^|_) public (_|$) | (^|_)
              ( (file|path|dir|url|uri|name|type|host|port|origin|domain|region|model|version|user|email|header)s?
              | id | length | helper | hostname | username | login | machine | database | db | schema | bucket | zone | env
              | environment | level | mode | format | driver | provider | engine | module | class | image | tag | branch
              | locale | lang | language | timezone | tz | charset | encoding | algorithm | title | description | prefix
              | endpoint | address | registry | project | timeout | size | limit | opts | options | flags ) $"
        );
        let suggestive = pattern!(r"(secret|token|passw(or)?d|passphrase|api_?key)_|_(key|pat|credentials|dsn)$");
        if password.is_match(name) {
            Self::Password
        } else if descriptive.is_match(name) {
            Self::Descriptive
        } else if credential.is_match(name) {
            Self::Credential
        } else if suggestive.is_match(name) {
            Self::Suggestive
        } else {
            Self::Unknown
        }
    }

    /// Returns whether the name can only be that of a secret.
    pub fn is_secret(self) -> bool {
        matches!(self, Self::Password | Self::Credential)
    }
}

/// Spells `dbPassword`, `db.password` and `DB-PASSWORD` alike, as `db_password`.
pub fn snake_case(name: &str) -> String {
    let mut spelled = String::with_capacity(name.len() + 2);
    let mut follows_lowercase = false;
    for c in name.chars() {
        if c.is_ascii_uppercase() && follows_lowercase {
            spelled.push('_');
        }
        spelled.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { '_' });
        follows_lowercase = c.is_ascii_lowercase();
    }
    spelled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_word_decides_in_any_spelling() {
        for (name, kind) in [
            ("SMTP_PW", NameKind::Password),
            ("spring.datasource.password", NameKind::Password),
            ("PGPASSWORD", NameKind::Password),
            ("dbPass2", NameKind::Password),
            ("//registry.example/:_authToken", NameKind::Credential),
            ("SORT_KEY", NameKind::Suggestive),
            ("PASSWORD_FILE", NameKind::Descriptive),
            ("STRIPE_PUBLIC_KEY", NameKind::Descriptive),
            ("bypass", NameKind::Unknown),
            ("MAX_TOKENS", NameKind::Unknown),
        ] {
            assert_eq!(NameKind::of(name), kind, "{name}");
        }
    }
}
