//! Corrects the indentation of added lines when a patch's context was indented differently from the file.

/// How one context line is indented in the patch, and how in the file.
pub struct IndentPair<'a> {
    pub patch: &'a str,
    pub file: &'a str,
}

/// The white space at the start of a line.
pub fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// Gives added lines the file's indentation, going by how the context lines differ.
pub fn reindent(lines: &mut [String], pairs: &[IndentPair]) {
    let Some(first) = lines.iter().find(|line| !line.trim().is_empty()).map(|line| indentation(line)) else { return };
    let is_like_patch = pairs.iter().any(|pair| pair.patch == first);
    let is_like_file = pairs.iter().any(|pair| pair.file == first);
    if is_like_file && !is_like_patch {
        return;
    }
    let spaces_for_a_tab = pairs
        .iter()
        .find(|pair| pair.patch.starts_with(' ') && pair.file.starts_with('\t'))
        .map(|pair| " ".repeat((pair.patch.len() / pair.file.len()).max(1)));
    for line in lines.iter_mut().filter(|line| !line.trim().is_empty()) {
        let own = indentation(line);
        let candidates = pairs.iter().rev().filter(|pair| own.starts_with(pair.patch));
        let Some(closest) = candidates.max_by_key(|pair| pair.patch.len()) else { continue };
        let mut extra = own[closest.patch.len()..].to_owned();
        if let Some(spaces) = &spaces_for_a_tab {
            extra = extra.replace(spaces, "\t");
        }
        *line = format!("{}{extra}{}", closest.file, line.trim_start());
    }
}
