//! `package_search` asks a registry through the user's own package manager, so that their mirror and login apply.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{has_rule_for, parse_arguments, spec};
use super::web::packages::Ecosystem;
use super::{Audience, CallDescription, PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::exec::{Confinement, JobSpec};
use crate::llm::{Call, ToolSpec};
use crate::policy::{Action, Outside};
use crate::protocol::CallKind;
use crate::runtime::{Approval, CallHandle, Runtime};
use crate::text;

const NAME: &str = "package_search";
const TIMEOUT: Duration = Duration::from_secs(30);
/// The files in the home folder that name a private registry, and hold its login.
const REGISTRY_SETTINGS: [&str; 3] = [".npmrc", ".netrc", ".cargo/credentials.toml"];

pub struct PackageSearch;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Args {
    ecosystem: Ecosystem,
    /// For Python, an exact name
    query: String,
}

impl Tool for PackageSearch {
    fn spec(&self) -> ToolSpec {
        spec::<Args>(NAME, "Find packages, with their latest versions.")
    }

    fn is_offered(&self, to: &Audience) -> bool {
        has_rule_for(to.rules, NAME)
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        Ok(Box::new(parse_arguments::<Args>(call)?))
    }
}

#[async_trait]
impl PreparedCall for Args {
    fn describe(&self) -> CallDescription {
        CallDescription::new(CallKind::Fetch, format!("search the registry for “{}”", self.query))
    }

    async fn authorize(&mut self, context: &ToolContext, call: &mut CallHandle) -> Result<(), ToolError> {
        let action = Action::outside(Outside::Registry);
        let approval = Approval { action: &action, question: "Search the registry?", subject: &self.query };
        context.runtime.authorizer.authorize(approval, call).await?;
        if context.runtime.env.redactor.mask(&self.query) != self.query {
            return Err(ToolError::failed("that query holds a secret"));
        }
        Ok(())
    }

    async fn run(self: Box<Self>, context: &ToolContext, _call: &mut CallHandle) -> Result<ToolOutput, ToolError> {
        let Runtime { services, env, .. } = context.runtime;
        let mut confinement = Confinement { network: true, ..Confinement::default() };
        if let Some(home) = &env.workspace.user_home {
            confinement.revealed = REGISTRY_SETTINGS.map(|name| home.join(name)).into();
        }
        let mut last_output = String::new();
        for command in self.ecosystem.commands(&self.query).map_err(ToolError::failed)? {
            // It runs away from the workspace, whose own files could put another program in the client's place.
            let spec = JobSpec::new(&command, Path::new("/"), &confinement);
            let job = services.jobs.runner().start(spec).await.map_err(ToolError::failed)?;
            job.finish(TIMEOUT, &env.cancel, drop).await;
            let packages = self.ecosystem.packages(&job.output());
            if !packages.is_empty() {
                return Ok(ToolOutput::new(packages.join("\n"), text::count(packages.len(), "package")));
            }
            last_output = text::tail(&job.output(), 500).to_owned();
        }
        Err(ToolError::Failed(format!("no package found. {last_output}")))
    }
}
