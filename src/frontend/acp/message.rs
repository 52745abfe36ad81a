//! Turns the blocks of an editor's prompt into a message such as the user could have typed.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource as Resource};
use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use reqwest::Url;
use tempfile::NamedTempFile;

use super::markdown;
use crate::text;

const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// Files and images become `@` mentions, so that the agent attaches them under its usual rules.
pub struct MessageReader {
    folder: PathBuf,
    /// The editor sends an image's bytes, and a mention needs a file. They are deleted when the session ends.
    images: Vec<NamedTempFile>,
}

impl MessageReader {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), images: Vec::new() }
    }

    pub fn read(&mut self, blocks: Vec<ContentBlock>) -> Result<String> {
        let mut message = String::new();
        let mut excerpts = String::new();
        for block in blocks {
            let words = match block {
                ContentBlock::Text(block) => block.text,
                ContentBlock::ResourceLink(link) => match file_of(&link.uri) {
                    Some(path) => mention(self.shorten(&path)),
                    None => link.uri,
                },
                ContentBlock::Image(image) => self.keep_image(&image.data, &image.mime_type)?,
                ContentBlock::Resource(embedded) => match embedded.resource {
                    // The editor's text may be a selection, or a buffer that is not saved.
                    Resource::TextResourceContents(resource) => {
                        let name = self.name_of(&resource.uri);
                        excerpts +=
                            &format!("\n\n{name}, as the editor has it:\n{}", markdown::fence("", &resource.text));
                        name
                    }
                    Resource::BlobResourceContents(blob) => {
                        self.keep_image(&blob.blob, &blob.mime_type.unwrap_or_default())?
                    }
                    _ => bail!("this kind of attachment is not supported"),
                },
                _ => bail!("a prompt may hold text, files and images, but no audio"),
            };
            append(&mut message, &words);
        }
        let message = message.trim().to_owned() + &excerpts;
        ensure!(!message.is_empty(), "the prompt is empty");
        ensure!(message.len() <= MAX_MESSAGE_BYTES, "the prompt is over {}", text::size(MAX_MESSAGE_BYTES as u64));
        Ok(message)
    }

    fn shorten<'a>(&self, path: &'a Path) -> &'a Path {
        match path.strip_prefix(&self.folder) {
            Ok(inside) if !inside.as_os_str().is_empty() => inside,
            _ => path,
        }
    }

    /// Names a file by its path and any range of lines, and anything else by its address.
    fn name_of(&self, uri: &str) -> String {
        let Some(path) = file_of(uri) else { return uri.to_owned() };
        let range = uri.split_once('#').map(|(_, range)| format!("#{range}")).unwrap_or_default();
        format!("{}{range}", self.shorten(&path).display())
    }

    /// Returns the mention of a new file that holds the image.
    fn keep_image(&mut self, base64: &str, media_type: &str) -> Result<String> {
        let Some(kind @ ("png" | "jpeg" | "gif" | "webp")) = media_type.strip_prefix("image/") else {
            bail!("an attachment must be text, PNG, JPEG, GIF or WebP, and this is `{}`", text::fit(media_type, 80));
        };
        let bytes = base64::engine::general_purpose::STANDARD.decode(base64).context("an image is not base64")?;
        let file = NamedTempFile::with_suffix(format!(".{kind}")).context("cannot store an image")?;
        std::fs::write(&file, bytes).context("cannot store an image")?;
        let mention = mention(file.path());
        self.images.push(file);
        Ok(mention)
    }
}

fn file_of(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

fn mention(path: &Path) -> String {
    let name = path.to_string_lossy();
    if name.contains(char::is_whitespace) { format!("@\"{name}\"") } else { format!("@{name}") }
}

/// Keeps two blocks from running into one word.
fn append(message: &mut String, words: &str) {
    if !message.ends_with(char::is_whitespace) && !words.starts_with(char::is_whitespace) {
        message.push(' ');
    }
    message.push_str(words);
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(blocks: Value) -> Result<String> {
        MessageReader::new(Path::new("/shop")).read(serde_json::from_value(blocks).unwrap())
    }

    #[test]
    fn a_link_to_a_file_becomes_a_mention() {
        let link = |uri: &str| json!({"type": "resource_link", "name": "", "uri": uri});
        let blocks =
            json!([{"type": "text", "text": "See"}, link("file:///shop/my%20cart.py"), link("https://example.com/a")]);
        assert_eq!(read(blocks).unwrap(), "See @\"my cart.py\" https://example.com/a");
    }

    #[test]
    fn a_selection_follows_the_message_with_its_range() {
        let selection = json!({"type": "resource", "resource": {"uri": "file:///shop/cart.py#L2:3", "text": "a = 1"}});
        assert_eq!(
            read(json!([{"type": "text", "text": "Explain "}, selection])).unwrap(),
            "Explain cart.py#L2:3\n\ncart.py#L2:3, as the editor has it:\n```\na = 1\n```"
        );
    }

    #[test]
    fn a_blank_prompt_is_refused() {
        assert_eq!(read(json!([{"type": "text", "text": " \n"}])).unwrap_err().to_string(), "the prompt is empty");
    }
}
