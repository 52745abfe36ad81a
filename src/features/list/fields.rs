//! A feature's fields, and how the value of each is read. People write these by hand, so the reading is lenient.

use anyhow::{Context, Result, bail, ensure};

use super::{Feature, Status};
use crate::text::pattern;

const MINUTES_PER_WORKDAY: f64 = 8.0 * 60.0;
const MAX_ESTIMATE_MINUTES: f64 = 1e6;
/// The ways of saying that a field has no value.
const EMPTY_VALUES: [&str; 5] = ["", "none", "n/a", "-", "[]"];
/// The fields for which a misspelt name is an error, because ignoring it would change how the feature is built.
const SPELL_CHECKED_NAMES: [&str; 6] =
    ["status", "priority", "dependencies", "test cases", "security checks", "acceptance criteria"];

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Category,
    Description,
    Priority,
    Core,
    Status,
    Estimate,
    Dependencies,
    Steps,
    TestCases,
    SecurityChecks,
    AcceptanceCriteria,
    ChangeReason,
    BlockedReason,
}

impl Field {
    /// The field with this name, in any letter case and with `_` or a space between its words.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().replace('_', " ").as_str() {
            "category" => Self::Category,
            "description" => Self::Description,
            "priority" => Self::Priority,
            "core" => Self::Core,
            "status" => Self::Status,
            "estimate" => Self::Estimate,
            "dependencies" | "depends on" => Self::Dependencies,
            "steps" => Self::Steps,
            "test cases" => Self::TestCases,
            "security checks" => Self::SecurityChecks,
            "acceptance criteria" => Self::AcceptanceCriteria,
            "change reason" => Self::ChangeReason,
            "blocked reason" => Self::BlockedReason,
            _ => return None,
        })
    }

    /// Whether list items may follow the field's name.
    pub fn is_list(self) -> bool {
        matches!(
            self,
            Self::Dependencies | Self::Steps | Self::TestCases | Self::SecurityChecks | Self::AcceptanceCriteria
        )
    }

    /// Stores a value of this field, or one more item of it, in `feature`.
    pub fn store(self, value: &str, line_index: usize, feature: &mut Feature) -> Result<()> {
        let plain = value.trim_matches(['*', '`', ' ', '.']).to_lowercase();
        match self {
            Self::Category => feature.category = value.to_owned(),
            Self::Description => feature.description = format!("{} {value}", feature.description).trim().to_owned(),
            Self::ChangeReason => feature.change_reason = value.to_owned(),
            Self::BlockedReason => {
                feature.blocked_reason = value.to_owned();
                feature.lines.blocked_reason = Some(line_index);
            }
            Self::Status => {
                ensure!(feature.lines.status.is_none(), "{} has a second status", feature.id);
                feature.lines.status = Some(line_index);
                feature.status = parse_status(&plain).with_context(|| {
                    format!("`{value}` is not a status; those are {}", Status::ALL.map(Status::name).join(", "))
                })?;
            }
            _ if EMPTY_VALUES.contains(&plain.as_str()) => {}
            Self::Priority => feature.priority = parse_priority(&plain)?,
            Self::Core => feature.is_core = parse_core(&plain)?,
            Self::Estimate => feature.estimate_minutes = parse_minutes(&plain),
            Self::Dependencies => {
                let ids = feature_ids_in(value);
                ensure!(!ids.is_empty() || plain.starts_with("none"), "`{value}` names no feature such as F001");
                feature.dependencies.extend(ids);
                feature.lines.dependencies = line_index;
            }
            Self::Steps => feature.steps.push(value.to_owned()),
            Self::TestCases => feature.tests.extend(parse_commands(value)),
            Self::SecurityChecks => feature.security_checks.push(value.to_owned()),
            Self::AcceptanceCriteria => feature.criteria.push(value.to_owned()),
        }
        Ok(())
    }
}

/// Fails if the line starts with a label that is one typing mistake away from an important field's name.
pub fn check_spelling(line: &str) -> Result<()> {
    let Some(found) = pattern!(r"^(?:[-*+]\s+)?\**([\w ]+)\**:").captures(line) else { return Ok(()) };
    let label = found[1].to_lowercase();
    for name in SPELL_CHECKED_NAMES {
        ensure!(strsim::damerau_levenshtein(name, &label) != 1, "there is no field `{label}`; did you mean `{name}`?");
    }
    Ok(())
}

/// The user's own words at the end of a status line, in parentheses or a comment, with the spaces before them.
pub fn status_remark(text: &str) -> &str {
    pattern!(r"\s*(<!--.*-->|\(.*\))\s*$").find(text).map_or("", |remark| remark.as_str())
}

fn parse_status(value: &str) -> Option<Status> {
    let without_remark = value.strip_suffix(status_remark(value))?;
    let name = without_remark.trim_matches(['*', '`', ' ']).replace([' ', '-'], "_");
    Status::ALL.into_iter().find(|status| status.name() == name)
}

fn parse_priority(value: &str) -> Result<u32> {
    if let Some(digits) = pattern!(r"\d+").find(value)
        && let Ok(number) = digits.as_str().parse()
    {
        return Ok(number);
    }
    match value {
        "critical" => Ok(0),
        "high" => Ok(1),
        "medium" => Ok(2),
        "low" => Ok(3),
        _ => bail!("a priority is a number, or critical, high, medium or low"),
    }
}

fn parse_core(value: &str) -> Result<bool> {
    match value {
        "yes" | "true" => Ok(true),
        "no" | "false" => Ok(false),
        _ => bail!("core is yes or no"),
    }
}

/// Reads an estimate such as `1h 30m`, `0.5 hours`, `2 days` or a bare number of minutes. Of a range, the end counts.
fn parse_minutes(estimate: &str) -> Option<u64> {
    let estimate = pattern!(r"[\d.]+ *(-|–|to) *(\d)").replace(estimate, "$2");
    let mut total = None;
    for part in pattern!(r"(\d+(?:\.\d+)?) *([hd]?)").captures_iter(&estimate) {
        let Ok(number) = part[1].parse::<f64>() else { continue };
        let minutes_per_unit = match &part[2] {
            "h" => 60.0,
            "d" => MINUTES_PER_WORKDAY,
            _ => 1.0,
        };
        total = Some(total.unwrap_or(0.0) + number * minutes_per_unit);
    }
    total.map(|minutes: f64| minutes.min(MAX_ESTIMATE_MINUTES) as u64)
}

fn feature_ids_in(text: &str) -> Vec<String> {
    pattern!(r"(?i)\bF-?(\d+)").captures_iter(text).map(|id| format!("F{}", &id[1])).collect()
}

/// Reads the commands of a test case: the code spans that it starts with, perhaps after "Run" or a label.
///
/// What follows them is prose, so in "`a` prints `b`" only `a` is a command. Any other item is a command as a whole.
fn parse_commands(item: &str) -> Vec<String> {
    let Some(found) = pattern!(r"(?i)^(?:(?:run|execute) +|[^`]*: +)?(`.*)").captures(item) else {
        return vec![item.to_owned()];
    };
    let (_, [mut rest]) = found.extract();
    let mut commands = Vec::new();
    while let Some(code_span) = pattern!(r"^(?:[,; ]|and |then )*(?:``\s?(.+?)\s?``|`([^`]+)`)").captures(rest) {
        let (whole, [command]) = code_span.extract();
        commands.push(command.to_owned());
        rest = &rest[whole.len()..];
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_estimate_is_read_in_any_unit() {
        for (estimate, minutes) in [("1h 30m (rough)", 90), ("0.5 hours", 30), ("2 days", 960), ("10-20", 20)] {
            assert_eq!(parse_minutes(estimate), Some(minutes), "{estimate}");
        }
    }

    #[test]
    fn code_in_the_prose_after_a_command_is_not_run() {
        assert_eq!(parse_commands("Run `a`, `b` prints `c`"), ["a", "b"]);
    }
}
