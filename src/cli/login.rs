//! `coder-tui login` and `logout`, for ChatGPT and for MCP servers.

use std::io::stdin;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use reqwest::Url;

use super::{EXIT_SUCCESS, console};
use crate::config::{CHATGPT_PROVIDER, Home, Launch, McpServer, env_var};
use crate::llm::chatgpt::{self, SignOut};
use crate::logging::LogError;
use crate::net::oauth::{self, Callback};
use crate::tools::mcp;

const MAX_WAIT: Duration = Duration::from_secs(600);
const INPUT_POLL_INTERVAL: Duration = Duration::from_millis(50);
const MAX_ADDRESS_BYTES: usize = 16 << 10;

#[derive(Args)]
pub struct LoginArgs {
    /// Use the MCP server of this name instead of ChatGPT
    #[arg(long, value_name = "NAME")]
    mcp: Option<String>,
}

pub async fn login(launch: &Launch, args: LoginArgs) -> Result<u8> {
    if let Some(name) = &args.mcp {
        let server = find_server(launch, name)?;
        let callback = Callback::listen(server.oauth.port.unwrap_or(0)).await?;
        let sign_in = mcp::SignIn::begin(&launch.home, &server, callback.url()).await?;
        let answer = ask_user(&format!("Sign in to {name}"), sign_in.url(), &callback).await?;
        sign_in.finish(&answer).await?;
        console::print(&format!("Signed in to {name}.\n"))?;
        return Ok(EXIT_SUCCESS);
    }
    continue_with_chatgpt(&launch.home).await?;
    if launch.resolve().is_ok_and(|settings| settings.endpoint.login_file.is_none()) {
        console::print(&format!(
            "Your settings name an API key or another server, which come first. \
             To use the plan, pass --provider {CHATGPT_PROVIDER}.\n"
        ))?;
    }
    Ok(EXIT_SUCCESS)
}

pub async fn continue_with_chatgpt(home: &Home) -> Result<()> {
    let callback = Callback::listen(chatgpt::SignIn::PREFERRED_PORT).await?;
    let sign_in = chatgpt::SignIn::begin(home, callback.url()).await?;
    let answer = ask_user("Continue with ChatGPT", sign_in.url(), &callback).await?;
    let login = sign_in.finish(&answer).await?;
    let who = login.tokens.and_then(|tokens| tokens.email).map(|email| format!(" as {email}")).unwrap_or_default();
    console::print(&format!("Signed in{who}. Your plan's default model is {}.\n", login.model.unwrap_or_default()))
}

pub async fn logout(launch: &Launch, args: LoginArgs) -> Result<u8> {
    let message = if let Some(name) = &args.mcp {
        let was_signed_in = mcp::sign_out(&launch.home, &find_server(launch, name)?).await?;
        if was_signed_in { format!("Signed out of {name}.") } else { format!("You are not signed in to {name}.") }
    } else {
        match chatgpt::sign_out(&launch.home).await? {
            SignOut::NotSignedIn => "You are not signed in to ChatGPT.".to_owned(),
            SignOut::Revoked => "Signed out of ChatGPT.".to_owned(),
            SignOut::OnlyDeleted(error) => format!(
                "Signed out on this machine, but the tokens could not be revoked ({error:#}). \
                 You can disconnect coder-tui in ChatGPT's settings."
            ),
        }
    };
    console::print(&format!("{message}\n"))?;
    Ok(EXIT_SUCCESS)
}

fn find_server(launch: &Launch, name: &str) -> Result<McpServer> {
    let server = launch.resolve()?.mcp.remove(name);
    server.with_context(|| format!("there is no MCP server `{name}` in your config, or in a trusted project's"))
}

/// Sends the user to `page`, and returns the address that the browser is sent back to.
async fn ask_user(title: &str, page: &Url, callback: &Callback) -> Result<Url> {
    console::warn(&format!(
        "{title}: open this page in a browser.\n\n{page}\n\n\
         If the browser is on another machine, it ends on a page that does not load. Paste that page's address here."
    ));
    open_browser(page);
    let answer = async {
        tokio::select! {
            answer = callback.wait(page) => answer,
            answer = pasted_answer(page) => answer,
        }
    };
    tokio::time::timeout(MAX_WAIT, answer).await.ok().context("the sign-in was not finished within 10 minutes")
}

fn open_browser(page: &Url) {
    let has_desktop = env_var("DISPLAY").or(env_var("WAYLAND_DISPLAY")).is_some();
    let program = match env_var("BROWSER") {
        Some(program) => program,
        None if env_var("SSH_CONNECTION").is_some() => return,
        None if cfg!(target_os = "macos") => "open".to_owned(),
        None if has_desktop => "xdg-open".to_owned(),
        None => return,
    };
    // An MCP server chooses the address, and a desktop would open any other kind with some other program.
    if matches!(page.scheme(), "http" | "https") {
        let mut command = tokio::process::Command::new(program);
        command.arg(page.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().log_error("cannot open a browser");
    }
}

/// At the end of the input it waits for ever, as the browser may still answer.
async fn pasted_answer(page: &Url) -> Url {
    while let Some(line) = read_line().await {
        match Url::parse(line.trim()) {
            Ok(address) if oauth::answers(&address, page) => return address,
            _ if line.trim().is_empty() => {}
            _ => console::warn(
                "That is not the answer to this sign-in. Paste the whole address, which starts with http://127.0.0.1.",
            ),
        }
    }
    std::future::pending().await
}

/// Reads standard input without leaving a blocked thread behind, which would take keys from the screen that opens next.
async fn read_line() -> Option<String> {
    let mut line = Vec::new();
    while line.last() != Some(&b'\n') && line.len() < MAX_ADDRESS_BYTES {
        let mut input = libc::pollfd { fd: libc::STDIN_FILENO, events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one valid `pollfd`, and the count says so.
        if unsafe { libc::poll(&raw mut input, 1, 0) } <= 0 {
            tokio::time::sleep(INPUT_POLL_INTERVAL).await;
            continue;
        }
        let mut byte = [0];
        match nix::unistd::read(stdin(), &mut byte) {
            Ok(1) => line.extend(byte),
            _ if line.is_empty() => return None,
            _ => break,
        }
    }
    Some(String::from_utf8_lossy(&line).into_owned())
}
