//! `web_fetch` gets a web page as text. Each site asks, unless a rule allows it.

use async_trait::async_trait;
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use super::tool::{has_rule_against, parse_arguments, spec};
use super::web::{self, Fetched};
use super::{Audience, CallDescription, PreparedCall, Tool, ToolContext, ToolError, ToolOutput};
use crate::context::output::Kind;
use crate::llm::{Call, ToolSpec};
use crate::policy::{Action, Outside};
use crate::protocol::CallKind;
use crate::runtime::{Approval, CallHandle, Denial, Runtime};

const NAME: &str = "web_fetch";
const MAX_REDIRECTS: usize = 5;

pub struct WebFetch;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    url: String,
}

struct Fetch {
    url: Url,
}

impl Tool for WebFetch {
    fn spec(&self) -> ToolSpec {
        spec::<Args>(NAME, "Fetch a web page as text.")
    }

    fn is_offered(&self, to: &Audience) -> bool {
        !has_rule_against(to.rules, NAME)
    }

    fn prepare(&self, call: &Call, _context: &ToolContext) -> Result<Box<dyn PreparedCall>, ToolError> {
        let Args { url } = parse_arguments(call)?;
        Ok(Box::new(Fetch { url: web::parse(&url)? }))
    }
}

#[async_trait]
impl PreparedCall for Fetch {
    fn describe(&self) -> CallDescription {
        CallDescription::new(CallKind::Fetch, format!("fetch {}", self.url))
    }

    async fn authorize(&mut self, context: &ToolContext, call: &mut CallHandle) -> Result<(), ToolError> {
        let Runtime { env, authorizer, .. } = context.runtime;
        let address = self.url.as_str();
        if env.redactor.mask(address) != address {
            return Err(ToolError::failed("that address holds a secret"));
        }
        let (host, port) = self.site();
        let action = Action::outside(Outside::Site { host: host.to_owned(), port });
        authorizer
            .authorize(Approval { action: &action, question: "Fetch this page?", subject: address }, call)
            .await?;
        Ok(())
    }

    /// Each redirect is a call of its own, since it may lead to a site that was not approved.
    async fn run(mut self: Box<Self>, context: &ToolContext, call: &mut CallHandle) -> Result<ToolOutput, ToolError> {
        let mut redirects = 0;
        loop {
            self.url = match self.get(context.runtime).await? {
                Fetched::Page(page) => return Ok(ToolOutput::stored(context, call.id(), &page, Kind::Read)),
                Fetched::Redirect(target) => target,
            };
            redirects += 1;
            if redirects > MAX_REDIRECTS {
                return Err(ToolError::Failed(format!("more than {MAX_REDIRECTS} redirects")));
            }
            call.finish(true, "redirected");
            *call = call.another_attempt();
            call.describe(CallKind::Fetch, self.describe().title, Vec::new());
            self.authorize(context, call).await?;
            call.start();
        }
    }
}

impl Fetch {
    fn site(&self) -> (&str, u16) {
        (self.url.host_str().unwrap_or_default(), self.url.port_or_known_default().unwrap_or(443))
    }

    async fn get(&self, runtime: &Runtime) -> Result<Fetched, ToolError> {
        let (host, port) = self.site();
        // A private address is reached only by a rule that names it.
        let may_be_private =
            runtime.services.permissions.rules().allowing().any(|entry| entry.rule.matches_host(host, port));
        let fetched = runtime.env.cancel.run_until_cancelled(web::fetch(&self.url, may_be_private)).await;
        Ok(fetched.ok_or(Denial::Interrupted)??)
    }
}
