//! `coder-tui doctor`: prints the settings in force, what the sandbox enforces, and anything that is wrong.

use anyhow::Result;

use super::{EXIT_SUCCESS, console};
use crate::config::{Launch, Profile, SandboxChoice, Settings};
use crate::exec::{JobRunner, SandboxKind};
use crate::frontend::tui;
use crate::text::redact::Redactor;
use crate::workspace::git::GitConfig;
use crate::workspace::{Workspace, library};
use crate::{platform, tools, validate};

/// The lines of the output, each marked as in order or as a problem.
#[derive(Default)]
struct Checklist {
    text: String,
}

impl Checklist {
    fn ok(&mut self, line: &str) {
        self.text += &format!("✓ {line}\n");
    }

    fn advise(&mut self, advice: &str) {
        self.text += &format!("→ {advice}\n");
    }

    fn problem(&mut self, line: &str) {
        self.text += &format!("✗ {line}\n");
    }
}

pub async fn run(launch: &Launch) -> Result<u8> {
    let settings = launch.resolve()?;
    // A bad key binding or theme would keep the interface from starting, so it is an error here too.
    tui::Keys::of(&settings)?;
    if let Some(name) = &settings.ui.theme {
        tui::Theme::named(name, &settings)?;
    }

    let redactor = Redactor::shared();
    let workspace = Workspace::of(&settings);
    let mut checklist = Checklist::default();
    checklist.ok(&format!("workspace: {}", settings.root.display()));
    checklist.ok(&format!("config: {}", launch.home.config_file().display()));
    checklist.ok(&format!("state: {}", launch.home.state.display()));
    if GitConfig::read(&settings.root).is_none() {
        checklist.problem("git: it is missing, too old or cannot read its settings; version 2.30 or later is needed");
    }
    report_model(&settings, &mut checklist);
    report_checks(&workspace, &mut checklist);
    for notice in &settings.notices {
        checklist.problem(notice);
    }
    match platform::require_shell() {
        Ok(()) => report_sandbox(JobRunner::new(&settings, &redactor), settings.sandbox, &mut checklist).await,
        Err(error) => checklist.problem(&error.to_string()),
    }
    for profile in Profile::all(&settings).into_values() {
        if let Err(error) = profile.and_then(tools::with_known_tools) {
            checklist.problem(&format!("{error:#}"));
        }
    }
    let (_, skill_errors) = library::skills(&workspace);
    for error in &skill_errors {
        checklist.problem(error);
    }
    console::print(&redactor.mask(&checklist.text))?;
    Ok(EXIT_SUCCESS)
}

fn report_model(settings: &Settings, checklist: &mut Checklist) {
    let endpoint = &settings.endpoint;
    checklist.ok(&format!("model: {} at {} (not contacted)", endpoint.model, endpoint.base_url));
    if endpoint.lacks_key() {
        checklist.problem(&format!("API key: missing; set {}", endpoint.key_variable));
    } else if endpoint.login_file.is_some() {
        checklist.ok("API key: none; signed in with ChatGPT");
    } else if endpoint.key.is_some() {
        checklist.ok("API key: set");
    } else {
        checklist.ok("API key: none, and none required");
    }
}

fn report_checks(workspace: &Workspace, checklist: &mut Checklist) {
    let commands: Vec<String> = validate::root_checks(workspace).into_iter().map(|check| check.command).collect();
    if commands.is_empty() {
        checklist.problem("checks found: none; name one with --check");
    } else {
        checklist.ok(&format!("checks found: {}", commands.join("; ")));
    }
}

async fn report_sandbox(runner: JobRunner, choice: SandboxChoice, checklist: &mut Checklist) {
    for (is_enforced, line) in runner.describe_sandbox().await {
        if is_enforced {
            checklist.ok(&line);
        } else {
            checklist.problem(&line);
        }
    }
    for cure in cures(runner.sandbox_kind().await, choice) {
        checklist.advise(&cure);
    }
    runner.shut_down().await;
}

/// Says how to get a stronger sandbox, if the system and not the user chose a weaker one.
fn cures(kind: SandboxKind, choice: SandboxChoice) -> Vec<String> {
    let candidates = SandboxKind::candidates(choice);
    let mut cures = Vec::new();
    if kind != SandboxKind::Namespaces && candidates.contains(&SandboxKind::Namespaces) {
        let program = std::env::current_exe().unwrap_or_default();
        let profile =
            format!("abi <abi/4.0>, profile coder-tui \"{}\" flags=(unconfined) {{ userns, }}", program.display());
        cures.push(format!(
            "On Ubuntu 24.04 and later, AppArmor withholds the full sandbox. To allow it for this program alone:\n    \
             echo {} | sudo tee /etc/apparmor.d/coder-tui\n    sudo apparmor_parser -r /etc/apparmor.d/coder-tui",
            shlex::try_quote(&profile).unwrap_or_default()
        ));
    }
    if kind == SandboxKind::LandlockWithoutBroker {
        cures.push("In Docker, start the container with --cap-add SYS_PTRACE to have sockets confined.".to_owned());
    }
    cures
}
