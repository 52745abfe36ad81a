//! Text helpers that every other folder uses: decoding, safe display, shortening, wording and secret masking.

mod cleaner;
mod display;
mod file;
mod paths;
pub mod redact;
mod shorten;
mod source;
mod wording;

pub use cleaner::Cleaner;
pub use display::{fit, printable, width};
pub use file::{decode, is_binary, read, read_bytes};
pub use paths::{find_path, replace_path};
pub use shorten::{clip, fold_long_lines, tail};
pub use source::{has_word, is_definition};
pub use wording::{count, duration, list, list_some, nearest, size};

/// Returns a `&'static Regex` for a literal pattern, which is compiled on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a pattern in the source is valid"));
        &*COMPILED
    }};
}
pub(crate) use pattern;
