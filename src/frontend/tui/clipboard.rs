//! The desktop's clipboard, reached through the platform's own programs.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::logging::LogError;

const READ_TIMEOUT: Duration = Duration::from_secs(5);
const PNG_SIGNATURE: &[u8] = b"\x89PNG";
const PNG_SIGNATURE_IN_HEX: &str = "89504E47";
const PRINT_WINDOWS_IMAGE: &str = "Add-Type -AssemblyName System.Windows.Forms, System.Drawing; \
    $image = [Windows.Forms.Clipboard]::GetImage(); \
    if ($image) { $png = New-Object IO.MemoryStream; $image.Save($png, [Drawing.Imaging.ImageFormat]::Png); \
    [Console]::Out.Write([BitConverter]::ToString($png.ToArray()).Replace('-', '')) }";

#[derive(Clone, Copy)]
enum Desktop {
    MacOs,
    /// Windows, seen from WSL.
    Windows,
    Wayland,
    X11,
}

impl Desktop {
    fn detect() -> Option<Self> {
        if cfg!(target_os = "macos") {
            return Some(Self::MacOs);
        }
        let signs = [("WSL_DISTRO_NAME", Self::Windows), ("WAYLAND_DISPLAY", Self::Wayland), ("DISPLAY", Self::X11)];
        signs.into_iter().find(|(variable, _)| is_set(variable)).map(|(_, desktop)| desktop)
    }

    /// The command that prints the clipboard's image as a PNG, either as it is or in hexadecimal.
    fn image_reader(self) -> &'static [&'static str] {
        match self {
            Self::MacOs => &["osascript", "-e", "the clipboard as «class PNGf»"],
            Self::Windows => &["powershell.exe", "-NoProfile", "-STA", "-Command", PRINT_WINDOWS_IMAGE],
            Self::Wayland => &["wl-paste", "--type", "image/png"],
            Self::X11 => &["xclip", "-selection", "clipboard", "-target", "image/png", "-out"],
        }
    }

    fn how_to_get_reader(self) -> &'static str {
        match self {
            Self::MacOs | Self::Windows => "put it on your PATH",
            Self::Wayland => "install the package wl-clipboard",
            Self::X11 => "install the package xclip",
        }
    }

    /// The command that copies its input. Windows needs none, as its terminal does that itself.
    fn text_writer(self) -> Option<&'static [&'static str]> {
        match self {
            Self::MacOs => Some(&["pbcopy"]),
            Self::Windows => None,
            Self::Wayland => Some(&["wl-copy"]),
            Self::X11 => Some(&["xclip", "-selection", "clipboard"]),
        }
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

/// Returns the clipboard's image as a PNG. An error tells the user why there is none.
pub async fn read_image() -> Result<Vec<u8>> {
    let desktop = Desktop::detect()
        .context("There is no desktop here to take an image from. Save it to a file, and attach that with @.")?;
    let words = desktop.image_reader();
    let program = words[0];
    let mut command = tokio::process::Command::new(program);
    command.args(&words[1..]).stdin(Stdio::null()).kill_on_drop(true);
    let output = match tokio::time::timeout(READ_TIMEOUT, command.output()).await {
        Ok(Ok(output)) => output,
        Ok(Err(error)) if error.kind() == io::ErrorKind::NotFound => {
            bail!("Pasting an image needs {program}, which is missing; {}.", desktop.how_to_get_reader())
        }
        Ok(Err(error)) => bail!("Cannot run {program}: {error}."),
        Err(_) => bail!("{program} did not answer within {} s.", READ_TIMEOUT.as_secs()),
    };
    if let Some(png) = png_in(output.stdout) {
        return Ok(png);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = complaint.trim().lines().next().unwrap_or_default();
    ensure!(complaint.is_empty(), "Found no image on the clipboard ({program}: {complaint}).");
    bail!("Found no image on the clipboard.")
}

fn png_in(output: Vec<u8>) -> Option<Vec<u8>> {
    if output.starts_with(PNG_SIGNATURE) {
        return Some(output);
    }
    let printed = String::from_utf8(output).ok()?;
    let hex = printed.trim_start_matches("«data PNGf").trim_end().trim_end_matches('»');
    if !hex.starts_with(PNG_SIGNATURE_IN_HEX) {
        return None;
    }
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok()).collect()
}

/// Copies `text` in the background. This backs up the request to the terminal, which some terminals ignore, and which
/// tmux by default does not pass on.
pub fn write_text(text: String) {
    let mut writers = Vec::from_iter(Desktop::detect().and_then(Desktop::text_writer));
    if is_set("TMUX") {
        writers.push(&["tmux", "load-buffer", "-w", "-"]);
    }
    std::thread::spawn(move || {
        for words in writers {
            feed(words, &text).with_context(|| words[0]).log_error("cannot copy through a program");
        }
    });
}

fn feed(words: &[&str], input: &str) -> io::Result<()> {
    let mut command = Command::new(words[0]);
    // Some of these stay to serve the clipboard, and must outlive a Ctrl+C in this terminal.
    command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let mut child = command.spawn()?;
    let written = child.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(input.as_bytes()));
    child.wait()?;
    written
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_read_from_what_each_platform_prints() {
        for printed in [&b"\x89PNG\r"[..], "«data PNGf89504E470D»\n".as_bytes(), b"89504E470D"] {
            assert_eq!(png_in(printed.to_vec()).unwrap(), b"\x89PNG\r");
        }
    }

    #[test]
    fn text_on_the_clipboard_is_no_image() {
        assert_eq!(png_in(b"cafe".to_vec()), None);
    }
}
