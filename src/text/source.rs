//! What can be told of source code without parsing it.

use super::pattern;

/// Whether a line of source code, in most languages, opens a function or a type.
pub fn is_definition(line: &str) -> bool {
    pattern!(r"^\s*((pub(\(\w+\))?|export|default|async|unsafe|public|private|protected|static|abstract|final|const) +)*(fn|def|func|function|class|struct|enum|trait|impl|interface|type|mod|module)\b[ <*]").is_match(line)
}
