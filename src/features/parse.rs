//! Reads the feature list's Markdown, and names a fault by its line.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::LIST;
use super::list::{Feature, Status};
use crate::text::pattern;

const FORMAT: u32 = 1;
const MAX_FEATURES: usize = 2000;
/// The user's own words after a status.
pub const REMARK: &str = r"\s*(<!--.*-->|\(.*\))\s*$";

/// `1h 30m`, `0.5 hours`, `2 days` of eight hours, or a bare number of minutes.
fn minutes(estimate: &str) -> Option<u64> {
    let part = |found: regex::Captures| {
        let unit = match &found[2] {
            "h" => 60.0,
            "d" => 480.0,
            _ => 1.0,
        };
        Some(found[1].parse::<f64>().ok()? * unit)
    };
    // Of a range, the upper end counts.
    let estimate = pattern!(r"[\d.]+ *(-|–|to) *(\d)").replace(estimate, "$2");
    let parts = pattern!(r"(\d+(?:\.\d+)?) *([hd]?)").captures_iter(&estimate).filter_map(part);
    parts.reduce(|sum, part| sum + part).map(|minutes| minutes.min(1e6) as u64)
}

/// The code that an item starts with, or lists; what follows, as in “`a` prints `b`”, is prose.
fn commands(item: &str) -> Vec<String> {
    let start = pattern!(r"(?i)^(?:(?:run|execute) +|[^`]*: +)?(`.*)").captures(item);
    let Some(mut rest) = start.map(|start| start.extract::<1>().1[0]) else { return vec![item.to_owned()] };
    let mut commands = Vec::new();
    while let Some(code) = pattern!(r"^(?:[,; ]|and |then )*(?:``\s?(.+?)\s?``|`([^`]+)`)").captures(rest) {
        let (whole, [command]) = code.extract();
        commands.push(command.to_owned());
        rest = &rest[whole.len()..];
    }
    commands
}

fn fault(line: usize, what: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{LIST}: line {}: {what}", line + 1)
}

/// The field that further lines may belong to, and its indentation.
type Open = Option<(String, usize)>;

impl Feature {
    fn set(&mut self, field: &str, value: &str, line: usize) -> Result<()> {
        let plain = value.trim_matches(['*', '`', ' ', '.']).to_lowercase();
        let number = || pattern!(r"\d+").find(value).and_then(|digits| digits.as_str().parse::<u32>().ok());
        match field {
            "category" => self.category = value.to_owned(),
            "description" => self.description = format!("{} {value}", self.description).trim().to_owned(),
            "change reason" => self.change_reason = value.to_owned(),
            "blocked reason" => (self.blocked_reason, self.reason_line) = (value.to_owned(), Some(line)),
            "status" => {
                let word = pattern!(REMARK).replace(&plain, "");
                let word = word.trim_matches(['*', '`', ' ']).replace([' ', '-'], "_");
                let status = Status::ALL.into_iter().find(|status| status.name() == word);
                ensure!(self.status_line.replace(line).is_none(), "{} has a second status", self.id);
                self.status = status.with_context(|| {
                    format!("`{value}` is not a status; those are {}", Status::ALL.map(Status::name).join(", "))
                })?;
            }
            _ if ["", "none", "n/a", "-", "[]"].contains(&plain.as_str()) => {}
            "priority" => {
                self.priority = number()
                    .or((0..)
                        .zip(["critical", "high", "medium", "low"])
                        .find(|(_, word)| *word == plain)
                        .map(|(rank, _)| rank))
                    .context("a priority is a number, or critical, high, medium or low")?
            }
            "core" => {
                self.is_core = ["no", "false", "yes", "true"]
                    .iter()
                    .position(|word| *word == plain)
                    .context("core is yes or no")?
                    > 1
            }
            "estimate" => self.estimate_minutes = minutes(&plain),
            "dependencies" | "depends on" => {
                self.dependency_line = line;
                let ids: Vec<String> =
                    pattern!(r"(?i)\bF-?(\d+)").captures_iter(value).map(|id| format!("F{}", &id[1])).collect();
                ensure!(!ids.is_empty() || plain.starts_with("none"), "`{value}` names no feature such as F001");
                self.dependencies.extend(ids);
            }
            "steps" => self.steps.push(value.to_owned()),
            "test cases" => self.tests.extend(commands(value)),
            "security checks" => self.security_checks.push(value.to_owned()),
            "acceptance criteria" => self.criteria.push(value.to_owned()),
            _ => {}
        }
        Ok(())
    }

    fn take_line(&mut self, open: &mut Open, line: &str, at: usize, is_code: bool) -> Result<()> {
        let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
        let field = pattern!(r"(?i)^(?:[-*+]\s+)?\**(category|description|priority|core|status|estimate|dependencies|depends on|steps|test[ _]cases|security[ _]checks|acceptance[ _]criteria|(?:change|blocked)[ _]reason)\**\s*:\**\s*(.*)").captures(line);
        let item =
            pattern!(r"^(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s*)?(.*)").captures(line).map(|item| item.extract::<1>().1[0]);
        let list = open.as_ref().filter(|(name, _)| {
            ["dependencies", "depends on", "steps", "test cases", "security checks", "acceptance criteria"]
                .contains(&name.as_str())
        });
        let is_nested = open.as_ref().is_some_and(|(_, own)| indent > *own);
        match (list, field, item) {
            (Some((name, _)), ..) if is_code && name == "test cases" && !line.starts_with('#') => {
                self.tests.push(line.trim_start_matches("$ ").to_owned())
            }
            _ if is_code => {}
            // An item at its field's own depth counts too, unless it is a label of the user's.
            (Some((name, _)), field, Some(item))
                if is_nested || (field.is_none() && !pattern!(r"^[\w *]+:").is_match(item)) =>
            {
                self.set(name, item, at)?
            }
            (_, Some(field), _) => {
                self.set(&open.insert((field[1].to_lowercase().replace('_', " "), indent)).0, &field[2], at)?
            }
            _ if is_nested && open.as_ref().is_some_and(|(name, _)| name == "description") => {
                self.set("description", line, at)?
            }
            _ if is_nested => {}
            _ => {
                *open = None;
                let label =
                    pattern!(r"^(?:[-*+]\s+)?\**([\w ]+)\**:").captures(line).map(|label| label[1].to_lowercase());
                let is_near =
                    |field: &&&str| label.as_ref().is_some_and(|label| strsim::damerau_levenshtein(field, label) == 1);
                if let Some(field) =
                    ["status", "priority", "dependencies", "test cases", "security checks", "acceptance criteria"]
                        .iter()
                        .find(is_near)
                {
                    bail!("there is no field `{}`; did you mean `{field}`?", label.unwrap_or_default());
                }
            }
        }
        Ok(())
    }
}

pub fn parse(lines: &[String]) -> Result<Vec<Feature>> {
    let (mut features, mut open, mut in_feature) = (Vec::<Feature>::new(), None, false);
    let (mut fence, mut comment, mut feature_depth) = (None, None, 0);
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        ensure!(!line.trim().contains('\r'), fault(at, "its lines end in CR alone; save it with LF or CRLF"));
        let format = pattern!(r"(?i)^<!--\s*format:\s*(\d+)").captures(line);
        ensure!(
            format.is_none_or(|format| format[1].parse().is_ok_and(|format: u32| format <= FORMAT)),
            fault(at, "this format needs a newer release")
        );
        let heading = pattern!(r"(?i)^\s*#+[\s*\[]*(?:(?:feature\s+)?\**F-?(\d+)\b[\s*\]:.–—-]*(.*))?")
            .captures(line)
            .filter(|heading| fence.is_none() && (heading.get(1).is_some() || pattern!(r"^\s*#+\s").is_match(line)));
        let depth = line.trim_start().bytes().take_while(|byte| *byte == b'#').count();
        if comment.is_some() || (fence.is_none() && line.trim().starts_with("<!--")) {
            comment = comment.or(Some(at)).filter(|_| !line.contains("-->"));
        } else if line.trim().starts_with("```") {
            fence = fence.xor(Some(at));
        } else if heading.as_ref().is_some_and(|heading| heading.get(1).is_none())
            && in_feature
            && depth > feature_depth
        {
            // A heading within a feature may open one of its fields.
            open = Some((line.trim_matches(['#', '*', ':', ' ']).to_lowercase(), 0));
        } else if let Some(heading) = heading {
            (open, in_feature, feature_depth) = (None, heading.get(1).is_some(), depth);
            features.extend(in_feature.then(|| Feature {
                id: format!("F{}", &heading[1]),
                title: heading[2].trim_matches(['*', ' ']).to_owned(),
                priority: 2,
                line: at,
                ..Feature::default()
            }));
            ensure!(features.len() <= MAX_FEATURES, fault(at, format!("a list has at most {MAX_FEATURES} features")));
        } else if let Some(feature) = features.last_mut().filter(|_| in_feature) {
            feature.take_line(&mut open, line, at, fence.is_some()).map_err(|error| fault(at, error))?;
        } else {
            ensure!(
                fence.is_some() || !pattern!(r"(?i)^\W*test[ _]cases\W*:").is_match(line),
                fault(at, "these test cases are under no heading such as `## F001: Title`")
            );
        }
    }
    fence.or(comment).map_or(Ok(features), |at| Err(fault(at, "this code block or comment is never closed")))
}

pub fn check(features: &[Feature]) -> Result<()> {
    ensure!(!features.is_empty(), "{LIST} has no feature; each starts with a heading such as `## F001: Title`");
    let find = |id: &String| features.iter().find(|feature| feature.id == *id);
    for feature in features {
        if let Some(first) = find(&feature.id).filter(|first| first.line != feature.line) {
            bail!(fault(feature.line, format!("the id {} is already used on line {}", feature.id, first.line + 1)));
        }
        if let Some(unknown) = feature.dependencies.iter().find(|id| find(id).is_none()) {
            bail!(fault(
                feature.dependency_line,
                format!("{} depends on {unknown}, which is not in the list", feature.id)
            ));
        }
        ensure!(
            !feature.tests.is_empty(),
            fault(feature.line, format!("{} has no test cases, so nothing could show that it works", feature.id))
        );
    }
    let mut tangled: std::collections::BTreeMap<&String, &Feature> =
        features.iter().map(|feature| (&feature.id, feature)).collect();
    while let free @ [_, ..] = &tangled
        .values()
        .filter(|feature| !feature.dependencies.iter().any(|id| tangled.contains_key(id)))
        .copied()
        .collect::<Vec<_>>()[..]
    {
        for feature in free {
            tangled.remove(&feature.id);
        }
    }
    let mut path: Vec<&Feature> = tangled.values().take(1).copied().collect();
    while let Some(next) = path.last().and_then(|last| last.dependencies.iter().find_map(|id| tangled.get(id))) {
        if let Some(start) = path.iter().position(|feature| feature.id == next.id) {
            let ids: Vec<&str> = path[start..].iter().chain([next]).map(|feature| feature.id.as_str()).collect();
            bail!(fault(next.dependency_line, format!("the dependencies form a cycle: {}", ids.join(" → "))));
        }
        path.push(next);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_read_as_people_write_them() {
        let list = "## F002: B\n#42 is the ticket\n- Estimate: 1h 30m (rough)\n- Dependencies: F001 (needs the schema)\n\
            ### Test cases\n- Run `a`, `b` prints `c`\n### Acceptance criteria\n- It works\n## Notes\n- Core: yes";
        let lines = |text: &str| text.lines().map(str::to_owned).collect::<Vec<_>>();
        let [feature] = &parse(&lines(list)).unwrap()[..] else { panic!() };
        assert_eq!((feature.estimate_minutes, feature.is_core), (Some(90), false));
        assert_eq!(
            [&feature.dependencies, &feature.tests, &feature.criteria].map(|all| all.join("|")),
            ["F001", "a|b", "It works"]
        );
        assert!(parse(&lines("## F001\n- Staus: blocked")).unwrap_err().to_string().contains("line 2"));
    }
}
