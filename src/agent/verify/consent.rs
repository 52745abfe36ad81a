//! Tells whether the user agreed to a failing test's being deleted, skipped or emptied.

use std::path::Path;

use crate::runtime::Consent;
use crate::text::pattern;
use crate::validate::changed_tests::Silenced;

/// They agree by applying a review that showed it, or by asking for it in their message.
pub fn is_agreed(silenced: &Silenced, consent: &Consent) -> bool {
    consent.has_approved_weakening(&silenced.test) || was_asked_for(silenced, &consent.user_messages())
}

/// Whether a sentence of the user's names the test or its file, and orders it removed or skipped.
fn was_asked_for(silenced: &Silenced, request: &str) -> bool {
    let file = Path::new(&silenced.files).file_name().unwrap_or_default().to_string_lossy();
    // A runner puts a test's module before its name, and the case after it.
    let test = pattern!(r"\[.*|^.*(::|\.)").replace_all(&silenced.test, "");
    // “Remove mul and its test” names `test_mul`.
    let subject = pattern!(r"^[Tt]est_?").replace(&test, "");
    pattern!(r"[.;]\s|\n").split(request).any(|sentence| {
        let names_subject = sentence.contains("test")
            && pattern!(r"\w+").find_iter(sentence).any(|word| word.as_str().eq_ignore_ascii_case(&subject));
        let names_test = !test.is_empty() && sentence.contains(&*test);
        let orders_it = pattern!(r"(?i)\b(remove|delete|drop|skip)\b").is_match(sentence)
            && !pattern!(r"(?i)\b(not|never|without)\b|n['’]t").is_match(sentence);
        orders_it && (sentence.contains(&*file) || names_test || names_subject)
    })
}
