//! Calls that leave the machine or the program: MCP tools, web pages and package registries.

use serde_json::{Map, Value};

use super::authorise::Denial;
use super::calls::Outcome;
use super::session::Session;
use crate::config::write_private;
use crate::context::output::{self, Kind};
use crate::exec::{Confinement, JobSpec};
use crate::llm::Item;
use crate::policy::{Action, Outside};
use crate::protocol::{CallId, CallKind};
use crate::text;
use crate::tools::web::{self, Hop};
use crate::tools::web_args::{Fetch, PackageSearch};

const MAX_REDIRECTS: usize = 5;

impl Session {
    pub async fn call_mcp(&mut self, tool: &str, arguments: Map<String, Value>) -> Outcome {
        let subject = format!("{tool} {}", Value::from(arguments.clone()));
        if let Err(denial) =
            self.authorise(tool, &Action::outside(Outside::Mcp(tool.to_owned())), "Call this tool?", &subject).await
        {
            return self.shown(CallKind::Tool, subject, async { denial.into() }).await;
        }
        self.sync_files().await;
        let (id, started) = self.begin_call(CallKind::Tool, subject);
        let called = self
            .cancel
            .run_until_cancelled(tokio::time::timeout(
                self.desk.settings().command_timeout,
                self.desk.mcp.call(tool, arguments),
            ))
            .await;
        self.with_ledger(|change_log| change_log.record_command(false)).await.ok();
        let outcome = match called {
            None => Denial::Interrupted.into(),
            Some(Err(_)) => Outcome::error("the server did not answer in time"),
            Some(Ok(Err(error))) => Outcome::error(format!("{error:#}")),
            Some(Ok(Ok((blocks, failed)))) => {
                let (images, rest): (Vec<&Value>, Vec<&Value>) =
                    blocks.iter().partition(|block| block["type"] == "image");
                let words = |block: &&Value| {
                    block["text"]
                        .as_str()
                        .or(block["resource"]["text"].as_str())
                        .map_or_else(|| text::clip(&block.to_string(), 4000).into_owned(), str::to_owned)
                };
                let mut outcome = self.kept_output(
                    id,
                    &rest.iter().map(words).collect::<Vec<_>>().join("\n"),
                    if failed { Kind::Other } else { Kind::Read },
                );
                let image = |block: &&Value| {
                    Some(Item::Image {
                        media_type: block["mimeType"].as_str()?.to_owned(),
                        base64: block["data"].as_str().filter(|data| data.len() < 5 << 20)?.to_owned(),
                    })
                };
                outcome.observation.images = images.iter().filter_map(image).take(4).collect();
                Outcome { ok: !failed, ..outcome }
            }
        };
        self.end_call(id, started, outcome.ok, outcome.observation.summary.clone());
        outcome
    }

    /// Masks it, stores it for `read_output`, and gives the model its share.
    fn kept_output(&self, id: CallId, text: &str, kind: Kind) -> Outcome {
        let text = self.desk.redactor.mask(text);
        write_private(&super::jobs::output_file(&self.desk, id), text.as_bytes()).ok();
        Outcome::done(
            tokio::task::block_in_place(|| output::for_model(&text, kind, id, &self.focus())),
            text::size(text.len() as u64),
        )
    }

    pub async fn fetch(&mut self, args: Fetch) -> Outcome {
        let mut next = web::parse(&args.url);
        for _ in 0..=MAX_REDIRECTS {
            let url = match next {
                Ok(url) if self.desk.redactor.mask(url.as_str()) == url.as_str() => url,
                Ok(_) => return Outcome::error("that address holds a secret"),
                Err(error) => return Outcome::error(format!("{error:#}")),
            };
            let (host, port) =
                (url.host_str().unwrap_or_default().to_owned(), url.port_or_known_default().unwrap_or(443));
            let action = Action::outside(Outside::Site { host: host.clone(), port });
            if let Err(denial) = self.authorise("web_fetch", &action, "Fetch this page?", url.as_str()).await {
                return self.shown(CallKind::Tool, format!("fetch {url}"), async { denial.into() }).await;
            }
            let may_be_private = self.desk.rules.lock().allowing().any(|entry| entry.rule.names_site(&host, port));
            let (id, started) = self.begin_call(CallKind::Tool, format!("fetch {url}"));
            let outcome = match self.cancel.run_until_cancelled(web::fetch(&url, may_be_private)).await {
                Some(Ok(Hop::Redirect(to))) => {
                    self.end_call(id, started, true, "redirected".to_owned());
                    next = Ok(to);
                    continue;
                }
                Some(Ok(Hop::Page(page))) => self.kept_output(id, &page, Kind::Read),
                Some(Err(error)) => Outcome::error(format!("{error:#}")),
                None => Denial::Interrupted.into(),
            };
            self.end_call(id, started, outcome.ok, outcome.observation.summary.clone());
            return outcome;
        }
        Outcome::error(format!("more than {MAX_REDIRECTS} redirects"))
    }

    pub async fn search_packages(&mut self, PackageSearch { ecosystem, query }: PackageSearch) -> Outcome {
        let title = format!("search the registry for “{query}”");
        let commands = match self
            .authorise("package_search", &Action::outside(Outside::Registry), "Search the registry?", &query)
            .await
        {
            Ok(_) if self.desk.redactor.mask(&query) != query => Err(Outcome::error("that query holds a secret")),
            Ok(_) => ecosystem.commands(&query).map_err(Outcome::error),
            Err(denial) => Err(denial.into()),
        };
        let revealed = self
            .desk
            .workspace
            .user_home
            .iter()
            .flat_map(|home| [".npmrc", ".netrc", ".cargo/credentials.toml"].map(|name| home.join(name)))
            .collect();
        // Away from the workspace, whose own files could put a program in the client's place.
        let (confinement, folder) =
            (Confinement { network: true, revealed, ..Confinement::default() }, std::path::Path::new("/"));
        let searched = async {
            let mut last_words = String::new();
            for command in commands? {
                let job = self
                    .desk
                    .runner
                    .start(JobSpec::new(&command, folder, &confinement))
                    .await
                    .map_err(|error| Outcome::error(error.to_string()))?;
                job.finish(std::time::Duration::from_secs(30), &self.cancel, drop).await;
                if let found @ [_, ..] = &ecosystem.packages(&job.output())[..] {
                    return Ok(Outcome::done(found.join("\n"), text::count(found.len(), "package")));
                }
                last_words = text::tail(&job.output(), 500).to_owned();
            }
            Err(Outcome::error(format!("no package found. {last_words}")))
        };
        self.shown(CallKind::Tool, title, async { searched.await.unwrap_or_else(|outcome| outcome) }).await
    }
}
