//! Makes logs with today's tools: small projects with many sound parts and a planted fault.
//! The label is the tool's own account of the fault, found by the lines that open and close it.

use std::process::Command;

use anyhow::{Context, Result};
use regex::Regex;

use crate::data::Record;

const LOGS_A_TOOL: u64 = 6;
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

struct Tool {
    name: &'static str,
    command: &'static str,
    /// Fixed files, then the one that holds the parts after its text.
    files: &'static [(&'static str, &'static str)],
    /// `NAME` is replaced in both.
    sound: &'static str,
    faulty: &'static str,
    account: &'static str,
}

const TOOLS: [Tool; 6] = [
    Tool {
        name: "cargo",
        command: "cargo test --offline",
        files: &[("Cargo.toml", "[package]\nname = \"shop\"\nedition = \"2024\"\n"), ("src/lib.rs", "")],
        sound: "#[test]\nfn NAME() {}\n",
        faulty: "#[test]\nfn NAME() {\n    assert_eq!(vec![4210, 7], vec![4209, 7], \"totals differ\");\n}\n",
        account: r"(?s)---- \w+ stdout.*?right: [^\n]*",
    },
    Tool {
        name: "pytest",
        command: "pytest -v -rA",
        files: &[("test_shop.py", "import logging\n")],
        sound: "def test_NAME():\n    logging.warning('NAME is slow')\n",
        faulty: "def test_NAME():\n    totals = {'net': 4209}\n    assert totals == {'net': 4210}\n",
        account: r"(?s)___ test_.*?: AssertionError",
    },
    Tool {
        name: "jest",
        command: "jest --verbose",
        files: &[("package.json", "{}"), ("shop.test.js", "")],
        sound: "test('handles NAME', () => { if ('NAME'.endsWith('7')) console.log('NAME') })\n",
        faulty: "test('handles NAME', () => {\n  expect({ net: 4209 }).toEqual({ net: 4210 })\n})\n",
        account: r"(?s)  ● handles.*?at Object[^\n]*",
    },
    Tool {
        name: "tsc",
        command: "tsc --noEmit --strict --traceResolution --pretty shop.ts | sed \"s|$PWD|/shop|g\"",
        files: &[("parts.ts", "export const one = 1\n"), ("shop.ts", "import { one } from './parts'\n")],
        sound: "import './NAME'\n",
        faulty: "const NAME: string = one\n",
        account: r"(?s)[^\n]*error[^\n]*TS2322.*?~[^\n]*",
    },
    Tool {
        name: "go",
        command: "go test -v ./...",
        files: &[("go.mod", "module shop\ngo 1.22\n"), ("shop_test.go", "package shop\nimport \"testing\"\n")],
        sound: "func Test_NAME(t *testing.T) { t.Log(\"checked NAME\") }\n",
        faulty: "func Test_NAME(t *testing.T) { t.Errorf(\"total = %d, want %d\", 4209, 4210) }\n",
        account: r"[^\n]*want 4210\n--- FAIL[^\n]*",
    },
    Tool {
        name: "gcc",
        command: "gcc -Wall -c shop.c",
        files: &[("shop.c", "")],
        sound: "int NAME(void) { int spare; return 0; }\n",
        faulty: "int NAME(void) { return total + 1; }\n",
        account: r"[^\n]*: error: [^\n]*\n[^\n]*\n[^\n]*",
    },
];

pub fn print_logs() -> Result<()> {
    for (tool, seed) in TOOLS.iter().flat_map(|tool| (0..LOGS_A_TOOL).map(move |seed| (tool, seed))) {
        let (folder, mut random) = (tempfile::tempdir()?, fastrand::Rng::with_seed(seed));
        let parts = random.usize(250..700);
        let faulty = random.usize(..parts);
        let part = |at: usize| {
            if at == faulty { tool.faulty } else { tool.sound }.replace(
                "NAME",
                &format!("{}_{}_{at}", WORDS[random.usize(..WORDS.len())], WORDS[random.usize(..WORDS.len())]),
            )
        };
        let parts: String = (0..parts).map(part).collect();
        std::fs::create_dir(folder.path().join("src"))?;
        for (index, (name, text)) in tool.files.iter().enumerate() {
            std::fs::write(
                folder.path().join(name),
                format!("{text}{}", if index + 1 == tool.files.len() { &parts } else { "" }),
            )?;
        }
        let output = Command::new("sh")
            .args(["-c", &format!("({}) 2>&1", tool.command)])
            .env("NO_COLOR", "1")
            .current_dir(&folder)
            .output()?;
        let log = crate::text::decode(&output.stdout).replace(&*folder.path().to_string_lossy(), "/shop");
        let chunk = Regex::new(tool.account)?
            .find(&log)
            .with_context(|| format!("no fault in the output of {}:\n{}", tool.name, crate::text::tail(&log, 2000)))?
            .as_str()
            .to_owned();
        println!("{}", serde_json::to_string(&Record { id: format!("generated/{}/{seed}", tool.name), log, chunk })?);
    }
    Ok(())
}
