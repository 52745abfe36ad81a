//! `coder-tui policy check`: says what would happen to a command, and why. It never runs the command.

use std::collections::HashSet;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use serde::{Deserialize, Serialize};

use super::args::GlobalArgs;
use super::{EXIT_SUCCESS, console};
use crate::config::{Rules, Settings};
use crate::exec::{JobRunner, SandboxKind};
use crate::policy::{self, Action, Bounds, Needs, PolicyContext, Ruling};
use crate::protocol::Mode;
use crate::runtime::SessionFacts;
use crate::text::redact::Redactor;
use crate::workspace::Workspace;
use crate::{shell, text};

const MAX_INPUT_BYTES: u64 = 64 << 20;

const CHECK_HELP: &str = "\
Examples:
  coder-tui policy check 'git push origin main'
  coder-tui policy check --mode auto --allow 'git push' 'git push --force'

The mode is `default` unless you give --mode. The exit code is 0 whatever the decision.";

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Say whether a command would be allowed, asked about or denied, and why, without running it
    #[command(after_help = CHECK_HELP)]
    Check(CheckArgs),
}

#[derive(Args)]
pub struct CheckArgs {
    /// The command line, in quotes
    command: Option<String>,
    /// Print the answer as JSON. Without a command, answer each line {"command": "…"} of standard input
    #[arg(long)]
    json: bool,
    /// Judge it as if the model had said that it needs this
    #[arg(long, value_name = "WHAT", requires = "command")]
    needs: Option<Needs>,
}

#[derive(Deserialize)]
struct Question {
    command: String,
    needs: Option<Needs>,
}

#[derive(Serialize)]
struct Answer {
    decision: &'static str,
    reason: String,
    /// The rules that a prompt would offer.
    rules: Vec<String>,
}

pub async fn run(global: GlobalArgs, PolicyCommand::Check(args): PolicyCommand) -> Result<u8> {
    let mut launch = global.into_interactive_launch()?;
    launch.flags.mode.get_or_insert(Mode::Default);
    let settings = launch.resolve()?;
    for notice in &settings.notices {
        console::warn(notice);
    }
    let questions = match args.command {
        Some(command) => vec![Question { command, needs: args.needs }],
        None if args.json => read_questions()?,
        None => bail!("name a command, or pass --json to read commands from standard input"),
    };
    let runner = JobRunner::new(&settings, &Redactor::shared());
    let sandbox = runner.sandbox_kind().await;
    runner.shut_down().await;

    let workspace = Workspace::of(&settings);
    for question in questions {
        let answer = judge(&question, &settings, &workspace, sandbox);
        if args.json {
            console::print_verbatim(&format!("{}\n", serde_json::to_string(&answer)?))?;
        } else if answer.rules.is_empty() {
            console::print(&format!("{}: {}\n", answer.decision, answer.reason))?;
        } else {
            let flags = policy::as_flags(&answer.rules);
            console::print(&format!("{}: {}\nTo allow it: {flags}\n", answer.decision, answer.reason))?;
        }
    }
    Ok(EXIT_SUCCESS)
}

fn read_questions() -> Result<Vec<Question>> {
    let input = console::read_stdin(MAX_INPUT_BYTES)?;
    let mut questions = Vec::new();
    for (index, line) in text::decode(&input).lines().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
        let question = serde_json::from_str(line);
        questions.push(question.with_context(|| format!("line {} is not {{\"command\": \"…\"}}", index + 1))?);
    }
    Ok(questions)
}

/// Judges the command as the first of a new session in the TUI.
fn judge(question: &Question, settings: &Settings, workspace: &Workspace, sandbox: SandboxKind) -> Answer {
    let profile = settings.profile.as_ref();
    let profiles_checks = profile.iter().flat_map(|profile| &profile.checks);
    let required_checks: Vec<String> = settings.checks.iter().chain(profiles_checks).cloned().collect();
    let facts = SessionFacts {
        workspace,
        created: &HashSet::new(),
        sandbox,
        has_processes: false,
        required_checks: &required_checks,
    };
    let action = facts.analyze(&shell::parse(&question.command, &workspace.root), question.needs);
    let context = PolicyContext {
        is_disposable: false,
        mode: settings.mode,
        rules: &settings.rules,
        has_sandbox: sandbox != SandboxKind::None,
        attended: true,
        bounds: &profile.map_or_else(Bounds::default, |profile| Bounds::default().narrowed(profile)),
    };
    let decision = policy::decide(&action, context);
    let ask = |reason| Answer { decision: "ask", reason, rules: policy::rules_for(&action, context) };
    match decision.ruling {
        Ruling::Allow => Answer { decision: "allow", reason: why_allowed(&action, context), rules: Vec::new() },
        Ruling::Classify => ask(format!("{}; the classifier may allow it without asking", decision.explanation())),
        Ruling::Ask | Ruling::Confirm => ask(decision.explanation()),
        Ruling::Deny => Answer { decision: "deny", reason: decision.reason.to_string(), rules: Vec::new() },
    }
}

/// Finds what the permission rests on, by taking away the rules and then the mode.
fn why_allowed(action: &Action, context: PolicyContext) -> String {
    let is_allowed_without_rules = |mode| {
        policy::decide(action, PolicyContext { mode, rules: &Rules::default(), ..context }).ruling == Ruling::Allow
    };
    if !is_allowed_without_rules(context.mode) {
        "a rule allows it".to_owned()
    } else if !is_allowed_without_rules(Mode::Default) {
        format!("{} mode does not ask about it", context.mode.name())
    } else if action.is_read_only() {
        "it only reads".to_owned()
    } else {
        "it only checks or inspects the project".to_owned()
    }
}
