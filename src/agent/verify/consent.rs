//! Tells whether the user agreed to a failing test's being deleted, skipped or emptied.

use std::path::Path;

use crate::runtime::Consent;
use crate::text::pattern;
use crate::validate::changed_tests::Silenced;

/// They agree by applying a review that showed it, or by asking for it in their message.
pub fn is_agreed(silenced: &Silenced, consent: &Consent) -> bool {
    if was_asked_for(silenced, &consent.all_user_messages()) {
        consent.approve_weakenings([silenced.test.clone()]);
    }
    consent.has_approved_weakening(&silenced.test)
}

/// Whether a sentence of the user's names the test or its file, and orders it removed or skipped.
fn was_asked_for(silenced: &Silenced, request: &str) -> bool {
    let file = Path::new(&silenced.files).file_name().unwrap_or_default().to_string_lossy();
    // A runner puts a test's module before its name, and the case after it.
    let test = pattern!(r"\[.*|^.*(::|\.)").replace_all(&silenced.test, "");
    // “Remove mul and its test” names `test_mul`.
    let subject = pattern!(r"^[Tt]est_?").replace(&test, "");
    pattern!(r"[.;]\s|\n").split(request).filter_map(object_of_order).any(|object| {
        let names_subject = object.contains("test")
            && pattern!(r"\w+").find_iter(object).any(|word| word.as_str().eq_ignore_ascii_case(&subject));
        let names_test = !test.is_empty() && object.contains(&*test);
        object.contains(&*file) || names_test || names_subject
    })
}

/// Returns the part of a sentence that says what to remove or skip, without the purpose that may follow it.
fn object_of_order(sentence: &str) -> Option<&str> {
    if pattern!(r"(?i)\b(not|never|without)\b|n['’]t").is_match(sentence) {
        return None;
    }
    let verb = pattern!(r"(?i)\b(remove|delete|drop|skip)\b").find(sentence)?;
    let after = &sentence[verb.end()..];
    // In “test_a is obsolete, so delete it”, the object comes first.
    let start = if pattern!(r"^ (it|them)\b").is_match(after) { 0 } else { verb.end() };
    let purpose = pattern!(r"(?i)\b(so|because|until|to (make|get|fix)|and (make|get|fix|run))\b").find(after);
    Some(&sentence[start..verb.end() + purpose.map_or(after.len(), |purpose| purpose.start())])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asks(request: &str) -> bool {
        let silenced =
            Silenced { test: "test_mul".into(), files: "tests/test_cart.py".into(), description: String::new() };
        was_asked_for(&silenced, request)
    }

    #[test]
    fn an_order_names_the_test_its_subject_or_its_file() {
        assert!(asks("Skip test_mul for now."));
        assert!(asks("Remove mul and its test."));
        assert!(asks("test_cart.py is obsolete, so delete it."));
    }

    #[test]
    fn a_test_that_is_to_pass_is_not_one_to_remove() {
        assert!(!asks("Remove the debug print so that test_cart.py passes."));
    }
}
