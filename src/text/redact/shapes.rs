//! Recognises secrets that were never learnt, by their own shape or by the name that they are assigned to.

use std::ops::Range;

use super::assignments;
use super::values::is_wording;
use crate::text::pattern;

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
    // `sk-fading-circle-container` has the prefix of a key, but is only words.
    let is_random = |token: &regex::Match| pattern!(r"[A-Z]|[a-z]\d|\d[a-z\d]{3}").is_match(token.as_str());
    let tokens = issued.captures_iter(text).filter_map(|groups| groups.get(1).or(groups.get(2)));
    let mut found: Vec<_> = tokens.filter(is_random).map(|token| token.range()).collect();

    if text.contains("://") || text.contains("Bearer ") || text.contains("Basic ") {
        let login = pattern!(
            r"(?-u)://[\w.%+-]*:([\w.%+~!*=&^-][\w.%+~!*=&^$-]{5,})@|(?:Bearer|ion: Basic) ([\w.~+/-]{20,}=*)"
        );
        let values = login.captures_iter(text).filter_map(|groups| groups.get(1).or(groups.get(2)));
        found.extend(values.filter(|value| !is_wording(value.as_str())).map(|value| value.range()));
    }
    found.extend(assignments::find(text));
    if *in_private_key || text.contains("PRIVATE KEY") {
        found.extend(private_key_bodies(text, in_private_key));
    }
    found
}

/// Finds the base64 between a private key's `BEGIN` and `END` lines.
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
