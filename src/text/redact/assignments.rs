//! Finds values that are assigned to a name such as `password` or `api_key`, in any syntax.
//!
//! In text of unknown origin, `password = form.password` is far more common than a real password, so only a value that
//! looks like one is masked. In a settings file, the name is enough.

use std::ops::Range;
use std::path::Path;

use super::known::Known;
use super::names::NameKind;
use super::values::{Entry, is_distinctive, is_mixed, is_reference, is_wording, url_passwords};
use crate::text::pattern;

const MAX_NAME_BYTES: usize = 80;
/// This bounds the work for each name in a very long line.
const MAX_VALUE_BYTES: usize = 4096;

/// The language of a settings file.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// YAML, INI and the like, where a value needs no quotes.
    Data,
    /// `settings.py` and the like, where anything without quotes is an expression.
    Code,
}

struct Assignment<'a> {
    text: &'a str,
    name: Range<usize>,
    kind: NameKind,
    value: Range<usize>,
    is_quoted: bool,
}

/// Returns where `text`, which may be source code, assigns something that looks like a real secret.
pub fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    assignments(text).filter(Assignment::looks_real).map(|assignment| assignment.value)
}

/// Returns what to mask for the passwords and other credentials in the settings file at `path`.
pub fn in_settings(path: &Path, text: &str, syntax: Syntax) -> Vec<Known> {
    let folder = path.parent().unwrap_or(path);
    let mut entries = Vec::new();
    for assignment in assignments(text) {
        let is_in_connection_string = text[..assignment.name.start].ends_with([';', '&', '?']);
        if assignment.is_quoted || syntax == Syntax::Data || is_in_connection_string {
            entries.push(assignment.entry());
        }
    }
    if syntax == Syntax::Data {
        // Redis and others put only a space after the name.
        let directive = pattern!(r#"(?mR)^[ \t]*((\w*(?:[pP]assword|requirepass))[ \t]+["']?)([^\s"'=:]+)["']?$"#);
        for groups in directive.captures_iter(text) {
            let (_, [label, name, value]) = groups.extract();
            entries.push(Entry { name, kind: NameKind::Password, label, value });
        }
    }
    let mut secrets = url_passwords(text);
    for entry in entries.into_iter().filter(is_real_setting) {
        secrets.extend(entry.secrets(folder));
    }
    secrets
}

fn is_real_setting(entry: &Entry) -> bool {
    let value = entry.value;
    // A version, a route, a nested structure or a YAML alias.
    let is_something_else = pattern!(r"^[v^~<>=]*\d+\.[\dx]+([.-]|$)|^\.?/[\w./-]*$|^\w+://|^[{\[|>]|^[*&][a-z_-]+$");
    // As in `forgot_password: Forgot it?` and `password: Your password`.
    let is_sentence = pattern!(r"^\P{Ll}\S* ").is_match(value) && !entry.name.eq_ignore_ascii_case("password");
    let is_label = is_sentence || pattern!(r"(?i)password.* | .*password").is_match(value);
    if is_something_else.is_match(value) || is_label {
        return false;
    }
    // Names like these are also used for other things, as in `id-token: write` and `first_pass: lint`.
    let is_plainly_a_password =
        pattern!(r"(?i)(passw(or)?d|phrase|pwd?|requirepass|^pass|(?-i:_PASS)|(db|smtp|mail).?pass)\d?$");
    is_plainly_a_password.is_match(entry.name) || (is_mixed(value) && is_distinctive(entry.kind, value))
}

fn assignments(text: &str) -> impl Iterator<Item = Assignment<'_>> {
    let name_ending = pattern!(
        r"(?i-u)(?:passw(?:or)?d|passphrase|pass|pwd?|secret|token|(?:api|access|secret|private)[_.-]?key)\d?\b"
    );
    name_ending.find_iter(text).filter_map(|ending| Assignment::after(text, ending.end()))
}

impl<'a> Assignment<'a> {
    /// Reads the assignment to the name that ends at `name_end`, if there is one.
    fn after(text: &'a str, name_end: usize) -> Option<Self> {
        let operator = pattern!(
            r#"(?x-u) ^(?: \\?["']? \r?\n [\ \t]* value:          # a Kubernetes variable
                         | \\?["']? \]? [\ \t]* (?: => | := | [:=] )
                         | ["'] [\ \t]+ value=                    # an XML attribute
                         | ["'] \ * ,                             # PHP's define
                         | > ) [\ \t]*                            # an XML element
            "#
        )
        .find(&text[name_end..])?
        .as_str();
        let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
        let name_length = text[..name_end].bytes().rev().take(MAX_NAME_BYTES).take_while(is_name_byte).count();
        let name = name_end - name_length..name_end;
        let before = &text[..name.start];
        let is_element = operator.starts_with('>');
        let is_define = before.trim_end_matches(['"', '\'', ' ']).ends_with("define(");
        if (is_element && !before.ends_with('<')) || (operator.contains(',') && !is_define) {
            return None;
        }

        let start = name_end + operator.len();
        let rest = &text[start..text.floor_char_boundary(start + MAX_VALUE_BYTES)];
        let quoted = pattern!(r#"^(?:"((?:\\.|[^"\\\n])*)"|'((?:''|\\.|[^'\\\n])*)'|\\"([^"\\\n]*)\\")"#);
        let (value, is_quoted) = if is_element {
            (pattern!(r"^([^<\n]+)</").captures(rest)?.get(1)?, true)
        } else if before.ends_with("${") {
            // The default in `${DB_PASSWORD:-default}`.
            (pattern!(r"^-?([^?+{}\n-][^{}\n]*)\}").captures(rest)?.get(1)?, true)
        } else if rest.starts_with(['"', '\'', '\\']) {
            (quoted.captures(rest)?.iter().skip(1).flatten().next()?, true)
        } else {
            (pattern!(r#"^[^\s"'`\\;&,)<>=:][^\s"'`\\;&,)<]*"#).find(rest)?, false)
        };
        let kind = NameKind::of(&text[name.clone()]);
        if !kind.is_secret() {
            return None;
        }
        Some(Self { text, name, kind, value: start + value.start()..start + value.end(), is_quoted })
    }

    fn entry(&self) -> Entry<'a> {
        let text = self.text;
        let mut value = &text[self.value.clone()];
        let indentation = text[..self.name.start].trim_end_matches([' ', '\t', '-']);
        if !self.is_quoted && (indentation.is_empty() || indentation.ends_with('\n')) {
            // A setting on a line of its own runs to the end of that line, or to a comment.
            let rest = &text[self.value.start..];
            value = &rest[..pattern!(r"[ \t]+[#;]|[ \t]*[\r\n]").find(rest).map_or(rest.len(), |end| end.start())];
        }
        let label = text[self.name.start..self.value.start].rsplit('\n').next().unwrap_or_default().trim_start();
        Entry { name: &text[self.name.clone()], kind: self.kind, label, value }
    }

    fn looks_real(&self) -> bool {
        let name = &self.text[self.name.clone()];
        let value = &self.text[self.value.clone()];
        let is_expression = !self.is_quoted && value.contains(['(', '[', '{']);
        // Test runners print `PASS: name`.
        let is_a_result = name.trim_start_matches('-').eq_ignore_ascii_case("pass");
        if value.len() < 8 || value.contains(char::is_whitespace) || is_reference(value) || is_expression || is_a_result
        {
            return false;
        }
        let digits = value.bytes().filter(u8::is_ascii_digit).count();
        let operator = &self.text[self.name.end..self.value.start];
        if !name.contains(char::is_lowercase) && operator.trim_end_matches(['"', '\'']) == "=" {
            // An environment variable, as `env` prints it or a script sets it.
            let is_constant_or_path = pattern!(r"^[a-z_]+(\.[A-Z_][A-Z\d_]*)+$|^[/$][\w./-]*$|\$\{").is_match(value);
            let is_amount = digits == value.len() && name.ends_with("TOKEN");
            return !is_wording(value) && !is_constant_or_path && !is_amount;
        }
        if digits == value.len() || pattern!(r"[{}]|://|^(%|0x[[:xdigit:]]{1,16}$)").is_match(value) {
            return false;
        }
        let is_base64 = digits > 0 && pattern!(r"^[A-Za-z0-9+/]{40,}=*$").is_match(value);
        if is_base64 || (digits >= 3 && value.len() >= 24 && !value.contains('.')) {
            return true;
        }
        if pattern!(r"(?i)pass|pwd|secret|token|key|test|example|dummy|fake|mock|foo|1234|xxx").is_match(value) {
            return false;
        }
        if self.kind != NameKind::Password {
            return self.is_quoted && digits >= 3 && value.len() >= 12;
        }
        let could_be_a_variable =
            value.contains(['_', '.', ':']) || self.text[self.value.end..].starts_with([',', ')']);
        let has_symbol = value.contains(['!', '@', '#', '%', '^', '*']);
        (digits >= 2 || (digits == 1 && has_symbol)) && is_mixed(value) && (self.is_quoted || !could_be_a_variable)
    }
}
