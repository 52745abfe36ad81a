//! `coder-tui features`.

use anyhow::Result;

use super::args::FeaturesCommand;
use super::{ask, print};
use crate::config::Launch;
use crate::features::report::{self, Report};
use crate::features::{Interruption, Overseer, Project};
use crate::frontend::headless;
use crate::protocol::{Event, Status};
use crate::text;

struct Terminal {
    always_agrees: bool,
}

impl Overseer for Terminal {
    fn tell(&self, news: &str) {
        print(&text::printable(&format!("{news}\n"))).ok();
    }

    fn watch(&self, event: &Event) {
        headless::show_progress(event);
    }

    fn agrees(&self, question: &str) -> bool {
        self.always_agrees
            || ask(&format!("{question} [y/N] "))
                .is_some_and(|answer| ["y", "yes"].contains(&answer.to_lowercase().as_str()))
    }
}

pub async fn run(launch: &Launch, command: FeaturesCommand, yes: bool) -> Result<u8> {
    let (settings, terminal) = (launch.resolve()?, Terminal { always_agrees: yes });
    super::start_logging(&launch.home);
    let is_complete = match command {
        FeaturesCommand::Status => return print(&text::printable(&report::board(&settings)?)),
        FeaturesCommand::Report { json: false } => {
            return print(&text::printable(&Report::of(&settings).await?.to_text()));
        }
        FeaturesCommand::Report { json: true } => {
            return print(&format!("{}\n", serde_json::to_string(&Report::of(&settings).await?)?));
        }
        FeaturesCommand::Init { spec } => Project::open(settings.clone(), &terminal)?.init(spec).await.map(|()| true),
        FeaturesCommand::Run { limit, retries } => {
            Project::open(settings.clone(), &terminal)?.run(limit.unwrap_or(usize::MAX), retries).await
        }
    };
    match is_complete {
        Ok(is_complete) => print(&text::printable(&format!("\n{}", report::board(&settings)?)))
            .map(|_| if is_complete { 0 } else { Status::Blocked.exit_code() }),
        Err(error) if error.is::<Interruption>() => {
            eprintln!("{}", text::printable(&error.to_string()));
            Ok(Status::Blocked.exit_code())
        }
        Err(error) => Err(error),
    }
}
