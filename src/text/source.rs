//! Recognises lines of source code without parsing them.

use super::pattern;

/// Returns whether `line` begins a function, type or module. It knows the keywords of most languages.
pub fn is_definition(line: &str) -> bool {
    pattern!(r"^\s*((pub(\(\w+\))?|export|default|async|unsafe|public|private|protected|static|abstract|final|const) +)*(fn|def|func|function|class|struct|enum|trait|impl|interface|type|mod|module)\b[ <*]").is_match(line)
}
