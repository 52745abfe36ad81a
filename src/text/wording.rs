//! Puts numbers, lists and suggestions into the words of a message.

use std::time::Duration;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
/// The Jaro-Winkler similarity above which one word may be a misspelling of another.
const MIN_SIMILARITY: f64 = 0.8;

/// Returns `1 file` or `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Names the first `max_items` and counts the rest, as in `a, b, c and 4 more`.
pub fn list<T: AsRef<str>>(items: &[T], max_items: usize) -> String {
    list_some(&items[..items.len().min(max_items)], items.len())
}

/// Names `items`, and counts the others that make up `total`.
pub fn list_some<T: AsRef<str>>(items: &[T], total: usize) -> String {
    let named = items.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if total > items.len() { format!("{named} and {} more", total - items.len()) } else { named }
}

/// Returns `12 bytes`, `3 KiB` or `1.5 MiB`.
pub fn size(bytes: u64) -> String {
    match bytes {
        0..KIB => format!("{bytes} bytes"),
        KIB..MIB => format!("{} KiB", bytes / KIB),
        _ => format!("{:.1} MiB", bytes as f64 / MIB as f64),
    }
}

/// Returns `0.4 s`, `45 s` or `2 min 5 s`.
pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1} s", time.as_secs_f64()),
        seconds @ 10..120 => format!("{seconds} s"),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}

/// Returns the candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| strsim::jaro_winkler(&word, candidate) > MIN_SIMILARITY)
        .min_by_key(|candidate| (strsim::damerau_levenshtein(&word, candidate), candidate.len().abs_diff(word.len())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_counts_what_it_leaves_out() {
        assert_eq!(list(&["a", "b", "c"], 2), "a, b and 1 more");
    }

    #[test]
    fn a_misspelling_finds_its_word() {
        assert_eq!(nearest("Modle", ["mode", "model", "effort"]), Some("model"));
    }

    #[test]
    fn an_unrelated_word_gets_no_suggestion() {
        assert_eq!(nearest("colour", ["mode", "effort"]), None);
    }
}
