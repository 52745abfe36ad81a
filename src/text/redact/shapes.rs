//! Recognises secrets that were never learnt, by their own shape or by the name that they are assigned to.

use std::ops::Range;

use crate::text::pattern;

/// Returns whether a variable of this name usually holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).collect();
    let last = words.last().copied().unwrap_or_default();
    let describes_one =
        ["FILE", "PATH", "DIR", "URL", "URI", "NAME", "ID", "LENGTH", "TYPE", "HELPER", "HEADER"].contains(&last);
    let secret_word = |word: &&str| {
        ["SECRET", "TOKEN", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY"].iter().any(|end| word.ends_with(end))
    };
    let short_form = words.len() > 1 && ["KEY", "PASS", "PWD", "PAT", "AUTH", "CREDENTIALS", "DSN"].contains(&last);
    !describes_one && !words.contains(&"PUBLIC") && (words.iter().any(secret_word) || short_form)
}

/// Returns whether the name can only be that of a secret, unlike `SORT_KEY` or `TOKEN_LIFETIME`.
pub fn is_surely_secret(name: &str) -> bool {
    pattern!(r"(?i)(secret|token|passw(or)?d|passphrase|_pass|(api|access|secret|private)_?key)$").is_match(name)
}

/// Returns where the secrets in `text` are. `in_private_key` carries over from one piece of text to the next.
pub fn find(text: &str, in_private_key: &mut bool) -> Vec<Range<usize>> {
    let issued = pattern!(
        r"(?x-u) (?: \b | \\[nrt] ) (
            sk-[A-Za-z0-9_-]{20,} | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | whsec_[A-Za-z0-9]{24,}
          | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_[A-Za-z0-9_]{30,} | glpat-[A-Za-z0-9_-]{20,}
          | xox[abeprs]-[A-Za-z0-9-]{16,} | A[KS]IA[A-Z0-9]{16}\b | AIza[A-Za-z0-9_-]{35}
          | (?:npm|hf)_[A-Za-z0-9]{30,} | pypi-AgE[A-Za-z0-9_-]{30,} | SG\.[\w-]{20,}\.[\w-]{20,}
          | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,} | ya29\.[\w-]{30,} | django-insecure-[!\x23-&(-~]{20,} )
          | hooks\.slack\.com/services/([\w/]{20,})"
    );
    let not_a_css_class = |token: &regex::Match| pattern!(r"[A-Z]|[a-z]\d|\d[a-z\d]{3}").is_match(token.as_str());
    let tokens = issued.captures_iter(text).filter_map(|groups| groups.get(1).or(groups.get(2)));
    let mut found: Vec<_> = tokens.filter(not_a_css_class).map(|token| token.range()).collect();

    if text.contains("://") || text.contains("Bearer ") || text.contains("Basic ") {
        let login = pattern!(
            r"(?-u)://[\w.%+-]*:([\w.%+~!*=&^-][\w.%+~!*=&^$-]{5,})@|(?:Bearer|ion: Basic) ([\w.~+/-]{20,}=*)"
        );
        let values = login.captures_iter(text).filter_map(|groups| groups.get(1).or(groups.get(2)));
        found.extend(values.filter(|value| !is_wording(value.as_str())).map(|value| value.range()));
    }
    found.extend(assigned_values(text));
    if *in_private_key || text.contains("PRIVATE KEY") {
        found.extend(private_key_bodies(text, in_private_key));
    }
    found
}

/// Returns whether `value` reads as an identifier or a phrase.
pub fn is_wording(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.-".contains(&byte))
}

/// Finds the value in `DB_PASSWORD=value`, and in `api_key: "value"` where the value looks random.
fn assigned_values(text: &str) -> impl Iterator<Item = Range<usize>> {
    let name = pattern!(
        r"(?-u)(?:SECRET|[sS]ecret|TOKEN|[tT]oken|PASSW(?:OR)?D|[pP]assword|(?:API|ACCESS|SECRET|PRIVATE)_?KEY|(?:api|access|secret)_?[kK]ey)\b"
    );
    let value = pattern!(r#"^["']?[ \t]*[:=][ \t]*(["']?)([[:alnum:]_+/=.~!@#%^&*-]{8,})(["'\s\\]|$)"#);
    name.find_iter(text).filter_map(move |name| {
        let groups = value.captures(&text[name.end()..])?;
        let secret = groups.get(2)?;
        let digits = secret.as_str().bytes().filter(u8::is_ascii_digit).count();
        let shouted = name.as_str().bytes().all(|byte| !byte.is_ascii_lowercase());
        let environment_style = shouted && secret.start() == 1 + groups[1].len();
        let is_reference = pattern!(r"^(%\w+%|[a-z_]+(\.[A-Z_][A-Z\d_]*)+)$").is_match(secret.as_str());
        let is_amount = digits == secret.len() && name.as_str() == "TOKEN";
        let may_be_code = groups[1].is_empty() && !(groups[0].starts_with(':') && name.as_str().ends_with("assword"));
        let is_base64 = secret.len() >= 40 && digits > 0 && !secret.as_str().contains(['_', '.']);
        let random =
            is_base64 || digits >= 3 && digits < secret.len() && secret.len() >= if may_be_code { 24 } else { 12 };
        (random || (environment_style && !is_wording(secret.as_str()) && !is_reference && !is_amount))
            .then(|| name.end() + secret.start()..name.end() + secret.end())
    })
}

fn private_key_bodies(text: &str, inside: &mut bool) -> Vec<Range<usize>> {
    let begin = pattern!(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----");
    // Long runs anywhere, as in a quoted or prefixed line; a short one only as a key's whole last line.
    let body = pattern!(r"[A-Za-z0-9+/]{32,}=*|[A-Za-z0-9+/]+=+\s*$|^\s*[A-Za-z0-9+/]+\s*$");
    let mut found = Vec::new();
    let mut offset = 0;
    for whole in text.split_inclusive('\n') {
        let line = whole.trim_end();
        let start = begin.find(line).map(|header| header.end());
        if start.is_some() || *inside {
            let from = start.unwrap_or(0);
            let end = line[from..].find("-----END").map(|at| from + at);
            let before = found.len();
            let runs = body.find_iter(&line[from..end.unwrap_or(line.len())]);
            found.extend(runs.map(|run| offset + from + run.start()..offset + from + run.end()));
            let header = line.is_empty() || line.contains(": ");
            *inside = end.is_none() && (start.is_some() || header || found.len() > before);
        }
        offset += whole.len();
    }
    found
}
