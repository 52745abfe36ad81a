//! `coder-tui models`: lists the catalogue of models, and downloads a newer one on request.

use anyhow::{Context, Result};
use clap::Args;

use super::{EXIT_SUCCESS, console};
use crate::config::{Effort, Launch, ModelInfo, env_var};
use crate::llm::models::download_catalog;
use crate::text;

const CATALOG_URL: &str = "https://models.dev/api.json";
/// Names a mirror of the catalogue.
const CATALOG_URL_VARIABLE: &str = "CODER_TUI_CATALOG_URL";
const HEADINGS: [&str; 7] = ["  model", "input", "cached", "write", "output", "window", "efforts"];

#[derive(Args)]
pub struct ModelsArgs {
    /// First download the current prices and context windows from models.dev
    #[arg(long)]
    refresh: bool,
}

pub async fn run(launch: &Launch, args: ModelsArgs) -> Result<u8> {
    if args.refresh {
        let url = env_var(CATALOG_URL_VARIABLE).unwrap_or(CATALOG_URL.to_owned());
        download_catalog(&url).await.with_context(|| format!("cannot refresh from {url}"))?.store(&launch.home)?;
    }
    let endpoint = launch.resolve()?.endpoint;
    let mut rows = vec![HEADINGS.map(str::to_owned)];
    for (name, info) in endpoint.catalog.models() {
        let marker = if *name == endpoint.model { '*' } else { ' ' };
        rows.push(row(format!("{marker} {name}"), info));
    }
    let name_width = rows.iter().map(|row| text::width(&row[0])).max().unwrap_or(0);
    let mut table = String::new();
    for [name, input, cached, write, output, window, efforts] in rows {
        table += &format!("{name:name_width$} {input:>6} {cached:>6} {write:>6} {output:>6} {window:>8}  {efforts}\n");
    }
    console::print(&format!(
        "{table}\nUS dollars for a million tokens, as of {}. A long request may cost more.\n\
         `coder-tui models --refresh` downloads the current figures.\n",
        endpoint.catalog.date()
    ))?;
    Ok(EXIT_SUCCESS)
}

fn row(name: String, info: &ModelInfo) -> [String; 7] {
    let cell = |number: Option<f64>| number.map_or("?".to_owned(), |number| number.to_string());
    let efforts = match &info.efforts {
        None => "?".to_owned(),
        Some(efforts) if efforts.is_empty() => "-".to_owned(),
        Some(efforts) => efforts.iter().map(Effort::to_string).collect::<Vec<_>>().join(" "),
    };
    [
        name,
        cell(info.prices.map(|prices| prices.input)),
        cell(info.prices.and_then(|prices| prices.cached)),
        cell(info.prices.and_then(|prices| prices.cache_write)),
        cell(info.prices.map(|prices| prices.output)),
        cell(info.context_window.map(|tokens| tokens.get() as f64)),
        efforts,
    ]
}
