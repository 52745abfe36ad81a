//! Offers to run a command again after the sandbox got in its way, with the least that would let it through.

use std::collections::HashSet;
use std::path::Path;

use super::ShellCommand;
use crate::exec::{self, SandboxDenial};
use crate::policy::{Action, Needs, Ruling};
use crate::protocol::{Level, Mode, Prompt};
use crate::runtime::{Approval, Authorizer, CallHandle, Jobs, TurnEnv};
use crate::text;

/// One offer to run one command again.
pub(super) struct Retry<'a> {
    pub env: &'a TurnEnv,
    pub authorizer: &'a Authorizer,
    pub jobs: &'a Jobs,
    pub call: &'a CallHandle,
}

impl Retry<'_> {
    /// Returns whether the command should run again. If so, it has been given what it lacked.
    pub async fn approve(&self, command: &mut ShellCommand, denial: &SandboxDenial) -> bool {
        if let SandboxDenial::Write { path, .. } = denial
            && self.jobs.runner().allow_build_output(path).await
        {
            return true;
        }
        let needs = match denial {
            SandboxDenial::Network | SandboxDenial::Services(_) => Needs::Network,
            SandboxDenial::Write { .. } | SandboxDenial::Files(_) => Needs::Unsandboxed,
        };
        // Where the mode, a rule or the profile forbids the wide grant, the narrow one is not offered either.
        let action = self.authorizer.analyzer(&HashSet::new()).command(&command.script, Some(needs));
        let action = Action { needs: Some(needs), ..action };
        if self.authorizer.decide(&action).await.ruling == Ruling::Deny {
            return false;
        }
        if let SandboxDenial::Services(ports) = denial {
            return self.open_ports(command, ports, denial).await;
        }
        if !self.authorizer.is_attended() {
            return false;
        }
        self.env.events.notify(Level::Warning, format!("That failed because {}.", denial.describe()));
        let question = match denial {
            SandboxDenial::Write { grant, .. } => return self.grant_write(command, grant).await,
            SandboxDenial::Network => "Run it again with the network?",
            _ => "Run it again outside the sandbox?",
        };
        let approval = Approval { action: &action, question, subject: &command.text };
        let Ok(permit) = self.authorizer.authorize(approval, self.call).await else { return false };
        command.confinement = permit.confinement;
        true
    }

    async fn open_ports(&self, command: &ShellCommand, ports: &[u16], denial: &SandboxDenial) -> bool {
        let permissions = self.authorizer.permissions();
        if ports.iter().any(|port| exec::is_port_denied(&permissions.rules(), *port)) {
            return false;
        }
        let addresses: Vec<String> = ports.iter().map(|port| format!("localhost:{port}")).collect();
        let addresses = text::list(&addresses, ports.len());
        if permissions.mode() == Mode::Bypass {
            self.env.events.notify(Level::Info, format!("Opened {addresses} to the sandbox for this turn."));
        } else if self.authorizer.is_attended() {
            let question = format!("Open {addresses} to the sandbox, and run it again?");
            let reason = format!("{}; any command could reach it until the end of this turn", denial.describe());
            if !self.ask(command, question, reason, ports.iter().copied().map(exec::host_rule).collect()).await {
                return false;
            }
        } else {
            let advice = denial.advice(&command.text);
            self.env.events.notify(Level::Warning, format!("`{}`: {advice}.", text::fit(&command.text, 80)));
            return false;
        }
        self.jobs.runner().open_ports(ports).await;
        true
    }

    async fn grant_write(&self, command: &mut ShellCommand, grant: &Path) -> bool {
        if self.authorizer.permissions().mode() != Mode::Bypass {
            let question = format!("Run it again with write access to {}?", grant.display());
            let reason = "it could change anything there, which undo cannot take back".to_owned();
            if !self.ask(command, question, reason, Vec::new()).await {
                return false;
            }
        }
        command.confinement.also_writable.push(grant.to_owned());
        true
    }

    async fn ask(&self, command: &ShellCommand, title: String, reason: String, rules: Vec<String>) -> bool {
        let prompt = Prompt::Permission {
            call: self.call.info(),
            title,
            subject: command.text.clone(),
            reason,
            rules: rules.clone(),
            // A port comes with a rule and takes one key. A write outside the workspace is on the must-confirm list.
            must_confirm: rules.is_empty(),
        };
        self.authorizer.ask(prompt, &rules).await.is_ok()
    }
}
