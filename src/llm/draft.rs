//! A request as one server is sent it. It keeps track of its optional parts, so that a refusal can be traced to one.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fault::ApiError;
use super::optional::{Feature, Omission};
use super::{Item, Origin, Request, ToolSpec, anthropic, chat, responses};
use crate::config::{Api, Effort, Endpoint};
use crate::text::pattern;

/// Marks the program's own words inside a tool's result. The system prompt names it.
const NOTE_TAG: &str = "coder-tui";
const IMAGE_LEFT_OUT: &str = "<note>\nAn image was here, but the provider did not take it.\n</note>";

/// The optional parts that a request may have, and those that it has.
pub struct Options<'a> {
    omitted: &'a [Omission],
    used: BTreeSet<Feature>,
    /// Sentences that tell the user where the request departs from the settings.
    pub remarks: Vec<String>,
}

impl Options<'_> {
    /// Returns whether the request may have `feature`. If so, the caller must put it in.
    pub fn add(&mut self, feature: Feature) -> bool {
        let is_allowed = !self.omitted.contains(&Omission::Feature(feature));
        if is_allowed {
            self.used.insert(feature);
        }
        is_allowed
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.used.contains(&feature)
    }
}

/// One attempt's request, before it is put into the form of an API.
pub struct Draft<'a> {
    pub request: &'a Request<'a>,
    pub endpoint: &'a Endpoint,
    /// The history without what is omitted, and with the program's notes inside the results that they follow.
    pub history: Vec<Item>,
    pub tools: Vec<&'a ToolSpec>,
    /// The effort nearest to the wanted one that the model takes.
    pub effort: Effort,
    pub options: Options<'a>,
}

impl<'a> Draft<'a> {
    pub fn new(request: &'a Request<'a>, endpoint: &'a Endpoint, omitted: &'a [Omission]) -> Self {
        let mut options = Options { omitted, used: BTreeSet::new(), remarks: Vec::new() };
        let history = move_notes_into_results(apply_omissions(request.history, omitted));
        if history.iter().any(Item::has_reasoning) {
            options.add(Feature::EarlierReasoning);
        }
        if history.iter().any(Item::is_image) {
            options.add(Feature::Images);
        }
        let tools = request.tools.iter().filter(|tool| !omitted.contains(&Omission::Tool(tool.name.clone()))).collect();

        let effort = endpoint.model_info().nearest_effort(request.effort.unwrap_or(endpoint.effort));
        if request.effort.is_none() && effort != endpoint.effort {
            let model = &endpoint.model;
            options.remarks.push(format!("{model} has no effort `{}`, so it gets `{effort}`.", endpoint.effort));
        }
        Self { request, endpoint, history, tools, effort, options }
    }

    pub fn build_body(&mut self) -> Value {
        match self.endpoint.api {
            Api::Responses => responses::request_body(self),
            Api::Chat => chat::request_body(self),
            Api::Anthropic => anthropic::request_body(self),
        }
    }

    /// Returns the size of the words in the request, which its tokens depend on.
    pub fn text_bytes(&self) -> usize {
        self.request.instructions.len() + self.history.iter().map(|item| item.readable().len()).sum::<usize>()
    }

    /// Returns the optional part of this request that a refusal names, if it names one.
    pub fn culprit(&self, error: &ApiError) -> Option<Omission> {
        // A model's name may have a word such as "thinking" in it.
        let message = error.message.replace(&format!("{} ", self.endpoint.model), "");
        let message = message.replace(&format!("`{}`", self.endpoint.model), "");
        let words = format!("{} {} {message}", error.param, error.codes.join(" "));
        if let Some(tool) = self.named_tool(&words) {
            return Some(Omission::Tool(tool.name.clone()));
        }
        let named_in = |text: &str| self.options.used.iter().copied().find(|feature| feature.mention().is_match(text));
        Some(match named_in(&error.param).or_else(|| named_in(&words))? {
            Feature::EarlierReasoning => Omission::Reasoning(self.fingerprints(Item::is_from_model)),
            Feature::Images => Omission::Images(self.fingerprints(Item::is_image)),
            feature => Omission::Feature(feature),
        })
    }

    /// Finds the MCP tool that `words` name, or whose place in the list they give.
    fn named_tool(&self, words: &str) -> Option<&ToolSpec> {
        let is_named = |tool: &&ToolSpec| pattern!(r"[\w-]+").find_iter(words).any(|word| word.as_str() == tool.name);
        if let Some(tool) = self.tools.iter().copied().filter(|tool| !tool.is_strict).find(is_named) {
            return Some(tool);
        }
        let place = pattern!(r"(?:tools|function_declarations)[.\[](\d+)").captures_iter(words).last()?;
        self.tools.get(place[1].parse::<usize>().ok()?).copied().filter(|tool| !tool.is_strict)
    }

    /// Returns the older half of the images that the request still has, or its only one.
    pub fn older_images(&self) -> Option<Omission> {
        let mut images = self.fingerprints(Item::is_image);
        images.retain(|image| !has_image(self.options.omitted, *image));
        images.truncate(images.len().div_ceil(2));
        if images.is_empty() { None } else { Some(Omission::Images(images)) }
    }

    fn fingerprints(&self, is_wanted: impl Fn(&Item) -> bool) -> Vec<u64> {
        let items = self.request.history.iter().enumerate();
        items.filter(|(_, item)| is_wanted(item)).map(|(index, item)| fingerprint(index, item)).collect()
    }
}

/// Identifies an item by its content and its place, so that an image that is read again counts as a new one.
fn fingerprint(index: usize, item: &Item) -> u64 {
    let hash = blake3::hash(format!("{index}{}", serde_json::json!(item)).as_bytes());
    u64::from_le_bytes(std::array::from_fn(|byte| hash.as_bytes()[byte]))
}

fn has_image(omitted: &[Omission], image: u64) -> bool {
    omitted.iter().any(|omission| matches!(omission, Omission::Images(images) if images.contains(&image)))
}

fn apply_omissions(history: &[Item], omitted: &[Omission]) -> Vec<Item> {
    let mut marked: BTreeSet<u64> = BTreeSet::new();
    for omission in omitted {
        if let Omission::Reasoning(items) | Omission::Images(items) = omission {
            marked.extend(items);
        }
    }
    let mut items = Vec::new();
    for (index, item) in history.iter().enumerate() {
        if marked.is_empty() || !marked.contains(&fingerprint(index, item)) {
            items.push(item.clone());
        } else if item.is_image() {
            items.push(Item::Program(Origin::Note, IMAGE_LEFT_OUT.to_owned()));
        } else {
            items.extend(item.without_reasoning());
        }
    }
    items
}

/// Appends the notes that follow a tool's result to that result. As messages in the user's role they would start a new
/// turn, and some models see their reasoning only from the start of the turn.
fn move_notes_into_results(history: Vec<Item>) -> Vec<Item> {
    let opening_tag = format!("<{NOTE_TAG}>");
    let mut items = Vec::new();
    let mut open_result = None;
    for mut item in history {
        match &mut item {
            Item::Result { output, .. } => {
                // No file or page may pose as the program.
                *output = output.replace(&opening_tag, &format!("&lt;{NOTE_TAG}>"));
                open_result = Some(items.len());
            }
            Item::Program(_, note) => {
                if let Some(Item::Result { output, .. }) = open_result.and_then(|index| items.get_mut(index)) {
                    *output += &format!("\n\n{opening_tag}\n{note}\n</{NOTE_TAG}>");
                    continue;
                }
            }
            Item::Image { .. } => {}
            _ => open_result = None,
        }
        items.push(item);
    }
    items
}

/// Groups each tool result with the images that follow it. Every other item is a group of its own, except images that
/// follow each other.
pub fn with_their_images(items: &[Item]) -> impl Iterator<Item = &[Item]> {
    items.chunk_by(|before, item| item.is_image() && matches!(before, Item::Result { .. } | Item::Image { .. }))
}
