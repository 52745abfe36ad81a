//! Generates labelled logs by running real tools on small projects, each with many correct parts and one faulty part.
//! The label is the tool's own report of the fault, which a pattern finds in the log.

use std::process::Command;

use anyhow::{Context, Result};
use regex::Regex;

use crate::data::Record;

const LOGS_PER_TOOL: u64 = 6;
/// The names of the parts are made of these words. Some of them suggest a failure, so as to mislead the scorer.
const WORDS: [&str; 12] = [
    "cart",
    "error",
    "parse",
    "refund",
    "timeout",
    "invoice",
    "missing",
    "token",
    "retry",
    "failure",
    "change_log",
    "user",
];

/// A tool, and the project that it is run on.
struct Tool {
    name: &'static str,
    command: &'static str,
    /// The name and text of each file. The parts are appended to the last one.
    files: &'static [(&'static str, &'static str)],
    /// The source of a part that passes. `NAME` is replaced with a generated name, here and in `faulty_part`.
    correct_part: &'static str,
    faulty_part: &'static str,
    /// Matches the tool's report of the fault.
    report_pattern: &'static str,
}

const TOOLS: [Tool; 6] = [
    Tool {
        name: "cargo",
        command: "cargo test --offline",
        files: &[("Cargo.toml", "[package]\nname = \"shop\"\nedition = \"2024\"\n"), ("src/lib.rs", "")],
        correct_part: "#[test]\nfn NAME() {}\n",
        faulty_part: "#[test]\nfn NAME() {\n    assert_eq!(vec![4210, 7], vec![4209, 7], \"totals differ\");\n}\n",
        report_pattern: r"(?s)---- \w+ stdout.*?right: [^\n]*",
    },
    Tool {
        name: "pytest",
        command: "pytest -v -rA",
        files: &[("test_shop.py", "import logging\n")],
        correct_part: "def test_NAME():\n    logging.warning('NAME is slow')\n",
        faulty_part: "def test_NAME():\n    totals = {'net': 4209}\n    assert totals == {'net': 4210}\n",
        report_pattern: r"(?s)___ test_.*?: AssertionError",
    },
    Tool {
        name: "jest",
        command: "jest --verbose",
        files: &[("package.json", "{}"), ("shop.test.js", "")],
        correct_part: "test('handles NAME', () => { if ('NAME'.endsWith('7')) console.log('NAME') })\n",
        faulty_part: "test('handles NAME', () => {\n  expect({ net: 4209 }).toEqual({ net: 4210 })\n})\n",
        report_pattern: r"(?s)  ● handles.*?at Object[^\n]*",
    },
    Tool {
        name: "tsc",
        command: "tsc --noEmit --strict --traceResolution --pretty shop.ts | sed \"s|$PWD|/shop|g\"",
        files: &[("parts.ts", "export const one = 1\n"), ("shop.ts", "import { one } from './parts'\n")],
        correct_part: "import './NAME'\n",
        faulty_part: "const NAME: string = one\n",
        report_pattern: r"(?s)[^\n]*error[^\n]*TS2322.*?~[^\n]*",
    },
    Tool {
        name: "go",
        command: "go test -v ./...",
        files: &[("go.mod", "module shop\ngo 1.22\n"), ("shop_test.go", "package shop\nimport \"testing\"\n")],
        correct_part: "func Test_NAME(t *testing.T) { t.Log(\"checked NAME\") }\n",
        faulty_part: "func Test_NAME(t *testing.T) { t.Errorf(\"total = %d, want %d\", 4209, 4210) }\n",
        report_pattern: r"[^\n]*want 4210\n--- FAIL[^\n]*",
    },
    Tool {
        name: "gcc",
        command: "gcc -Wall -c shop.c",
        files: &[("shop.c", "")],
        correct_part: "int NAME(void) { int spare; return 0; }\n",
        faulty_part: "int NAME(void) { return total + 1; }\n",
        report_pattern: r"[^\n]*: error: [^\n]*\n[^\n]*\n[^\n]*",
    },
];

/// Prints the generated logs as JSON Lines.
pub fn print_logs() -> Result<()> {
    for tool in &TOOLS {
        for seed in 0..LOGS_PER_TOOL {
            println!("{}", serde_json::to_string(&tool.generate_log(seed)?)?);
        }
    }
    Ok(())
}

impl Tool {
    fn generate_log(&self, seed: u64) -> Result<Record> {
        let folder = tempfile::tempdir()?;
        std::fs::create_dir(folder.path().join("src"))?;
        for (index, (name, text)) in self.files.iter().enumerate() {
            let mut text = (*text).to_owned();
            if index + 1 == self.files.len() {
                text += &self.generate_parts(seed);
            }
            std::fs::write(folder.path().join(name), text)?;
        }

        let output = Command::new("sh")
            .args(["-c", &format!("({}) 2>&1", self.command)])
            .env("NO_COLOR", "1")
            .current_dir(&folder)
            .output()?;
        let log = crate::text::decode(&output.stdout).replace(&*folder.path().to_string_lossy(), "/shop");
        let report = Regex::new(self.report_pattern)?
            .find(&log)
            .with_context(|| format!("no fault in the output of {}:\n{}", self.name, crate::text::tail(&log, 2000)))?;
        let chunk = report.as_str().to_owned();
        Ok(Record { id: format!("generated/{}/{seed}", self.name), log, chunk })
    }

    /// Returns the source of a few hundred parts, one of which is faulty.
    fn generate_parts(&self, seed: u64) -> String {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(250..700);
        let faulty_index = random.usize(..count);
        let mut word = || WORDS[random.usize(..WORDS.len())];
        let mut source = String::new();
        for index in 0..count {
            let part = if index == faulty_index { self.faulty_part } else { self.correct_part };
            source += &part.replace("NAME", &format!("{}_{}_{index}", word(), word()));
        }
        source
    }
}
