//! The project's own targets, which stand in the list as lines such as `- Coverage target: 80%`.

use crate::text::pattern;

#[derive(Debug, Default, PartialEq)]
pub struct Targets {
    /// The least share of lines that the tests must run.
    pub coverage: Option<Target>,
    /// The greatest share of the features that may have regressed.
    pub regressions: Option<Target>,
    /// The command that writes a coverage report.
    pub coverage_command: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Target {
    Percent(f64),
    /// Text that is no percentage. The gate reports it, since a list that has such a line must still open.
    Unreadable(String),
}

impl Targets {
    /// An indented line belongs to a feature's field, and a line in a comment is switched off. Neither counts.
    pub fn parse(lines: &[String]) -> Self {
        let text = lines.join("\n");
        let text = pattern!(r"(?s)<!--.*?-->").replace_all(&text, "");
        let mut targets = Self::default();
        for found in pattern!(r"(?m)^(?:[-*+] +)?\**([\w ]+?)\**:\** *(\S.*)").captures_iter(&text) {
            let value = found[2].trim();
            match found[1].to_lowercase().replace('_', " ").as_str() {
                "coverage target" => targets.coverage = Target::parse(value),
                "regression target" => targets.regressions = Target::parse(value),
                "coverage command" => targets.coverage_command = Some(value.trim_matches('`').to_owned()),
                _ => {}
            }
        }
        targets
    }
}

impl Target {
    fn parse(value: &str) -> Option<Self> {
        if value.eq_ignore_ascii_case("none") {
            return None;
        }
        let number = pattern!(r"(\d+(?:\.\d+)?) *%").captures(value).and_then(|found| found[1].parse().ok());
        Some(match number {
            Some(percent) if percent <= 100.0 => Self::Percent(percent),
            _ => Self::Unreadable(value.to_owned()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Targets {
        Targets::parse(&text.lines().map(str::to_owned).collect::<Vec<_>>())
    }

    #[test]
    fn targets_are_read_in_any_style() {
        let targets =
            parse("* **Coverage Target:** at least 82.5 %\nregression_target: low\n- Coverage command: `make cov`");
        let expected = Targets {
            coverage: Some(Target::Percent(82.5)),
            regressions: Some(Target::Unreadable("low".to_owned())),
            coverage_command: Some("make cov".to_owned()),
        };
        assert_eq!(targets, expected);
    }

    #[test]
    fn a_criterion_or_a_comment_is_no_target() {
        assert_eq!(parse("  - Coverage target: 80%\n<!--\n- Regression target: 5%\n-->"), Targets::default());
    }
}
