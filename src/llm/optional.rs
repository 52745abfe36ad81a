//! The parts of a request that the work can go on without, and how a refusal of each is recognised.

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::config::Effort;
use crate::text::pattern;

/// Something that a server refused, and that stays out of the requests to it. Journals store this, so its names stay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    Feature(Feature),
    /// The MCP tool of this name.
    Tool(String),
    /// The reasoning in the history's items that have these fingerprints.
    Reasoning(Vec<u64>),
    /// The images that have these fingerprints.
    Images(Vec<u64>),
}

/// An optional part of a request. If a refusal could be about several, the first in this order is left out first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feature {
    ReasoningSummary,
    Effort(Effort),
    /// The fields in which a Chat Completions server gets its reasoning back.
    ReasoningFields,
    /// The reasoning that the history holds so far. Later reasoning is sent again.
    EarlierReasoning,
    EncryptedReasoning,
    /// Asks Anthropic to skip a thought whose past has changed, instead of refusing the request.
    BlockBinding,
    ThinkingDisplay,
    AdaptiveThinking,
    BudgetedThinking,
    Reasoning,
    LongReplies,
    Caching,
    ParallelCalls,
    StreamedUsage,
    HostedSearch,
    StrictSchemas,
    FreeformTools,
    ImagesInResults,
    /// The images that the history holds so far.
    Images,
    CurrentApiVersion,
}

impl Feature {
    /// Matches a refusal that is about this feature. Servers share no codes for that, but they name the field.
    pub fn mention(self) -> &'static Regex {
        match self {
            Self::ReasoningSummary => pattern!("(?i)summar"),
            Self::Effort(_) => pattern!("(?i)effort|output_config|support thinking"),
            Self::ReasoningFields => {
                pattern!(
                    r"(?is)reasoning.*(unsupported|not (permitted|allowed|supported))|(extra|unknown|unrecognized).*reasoning"
                )
            }
            Self::EarlierReasoning => {
                pattern!(
                    r"(?i)encrypted|signature|reasoning_(content|details)|\brs_|(thinking|reasoning)\W* (block|item)"
                )
            }
            Self::EncryptedReasoning => pattern!(r"(?i)encrypted|\binclude\b"),
            Self::BlockBinding => pattern!(r"(?i)binding|\bbeta\b"),
            Self::ThinkingDisplay => pattern!("(?i)display|summarized"),
            Self::AdaptiveThinking => pattern!("(?i)adaptive|thinking"),
            Self::BudgetedThinking => pattern!("(?i)thinking|budget_tokens"),
            Self::Reasoning => pattern!("(?i)reasoning"),
            Self::LongReplies => pattern!("(?i)max_tokens"),
            Self::Caching => pattern!("(?i)cach(e|ing)"),
            Self::ParallelCalls => pattern!("(?i)parallel"),
            Self::StreamedUsage => pattern!("(?i)stream_options|include_usage"),
            Self::HostedSearch => pattern!("(?i)web.?search"),
            Self::StrictSchemas => pattern!(r"(?i)\bstrict\b"),
            Self::FreeformTools => pattern!(r"(?i)custom|grammar|\blark\b|(must|should) be \W?function"),
            Self::ImagesInResults => pattern!("(?i)output of tool|(tool|call).?(result|output)|expected a string"),
            Self::Images => pattern!(r"(?i)image|\bvision\b|multi.?modal"),
            Self::CurrentApiVersion => pattern!("(?i)anthropic.version"),
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::ReasoningSummary | Self::ThinkingDisplay => "summaries of the model's reasoning",
            Self::Effort(_) => "the effort setting",
            Self::ReasoningFields | Self::EncryptedReasoning => "sending the model's reasoning back to it",
            Self::EarlierReasoning => "the model's earlier reasoning",
            Self::BlockBinding => "the option to skip outdated thinking",
            Self::AdaptiveThinking => "adaptive thinking",
            Self::BudgetedThinking | Self::Reasoning => "reasoning",
            Self::LongReplies => "long replies",
            Self::Caching => "the settings of the prompt cache",
            Self::ParallelCalls => "parallel tool calls",
            Self::StreamedUsage => "token counts, so no cost is counted",
            Self::HostedSearch => "the provider's web search",
            Self::StrictSchemas => "strict tool schemas",
            Self::FreeformTools => "the grammar of apply_patch",
            Self::ImagesInResults => "images inside tool results; they follow as messages",
            Self::Images => "the images",
            Self::CurrentApiVersion => "the current version of the API",
        }
    }
}

impl Omission {
    /// Names what is left out, for the user.
    pub fn describe(&self) -> String {
        match self {
            Self::Feature(feature) => feature.describe().to_owned(),
            Self::Tool(name) => format!("the tool {name}"),
            Self::Reasoning(_) => Feature::EarlierReasoning.describe().to_owned(),
            Self::Images(_) => "the images that the provider does not take".to_owned(),
        }
    }
}
