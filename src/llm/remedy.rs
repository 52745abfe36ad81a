//! Decides, in one place, what is done about a failed attempt.

use std::time::Duration;

use super::draft::Draft;
use super::fault::{ApiError, Fault};
use super::known::Known;
use super::optional::Omission;
use super::retry::Patience;
use crate::config::Endpoint;
use crate::text::pattern;

/// A request with fewer bytes of words than this is not suspected of being too large.
const MIN_SUSPECT_BYTES: usize = 32_000;
/// A smaller number in a message is not a context window.
const MIN_WINDOW_TOKENS: u64 = 2000;

/// What to do next. `words` are the provider's own.
#[derive(Debug, PartialEq)]
pub enum Remedy {
    /// Wait, and send the same request again.
    Retry { words: String, wait: Option<Duration>, patience: Patience },
    /// Send the request without this.
    Omit { words: String, omission: Omission },
    /// Shorten the conversation. `window` is the limit in tokens, if the provider named it.
    Shrink { words: String, window: Option<u64> },
    /// Get a new access token. If that has been tried, stop with this message.
    RenewToken(String),
    /// Stop with this message.
    Stop(String),
}

pub fn choose(fault: Fault, draft: &Draft, known: &Known) -> Remedy {
    match fault {
        Fault::Setup(message) => Remedy::Stop(message),
        Fault::BrokenStream(words) => Remedy::Retry { words, wait: None, patience: Patience::Brief },
        Fault::Unreachable(words) => {
            let patience = if known.was_reached { Patience::WholeSpan } else { Patience::Brief };
            Remedy::Retry { words, wait: None, patience }
        }
        Fault::Api(error) => for_api_error(&error, draft, known),
    }
}

fn for_api_error(error: &ApiError, draft: &Draft, known: &Known) -> Remedy {
    let words = error.words();
    if let Some(remedy) = for_account(error, draft.endpoint) {
        return remedy;
    }
    if is_surely_too_large(error) {
        let window = stated_window(&error.message);
        // Images cost few tokens and many bytes, so they go first unless the limit is one of tokens.
        let is_about_bytes =
            !pattern!("(?i)token|context").is_match(&error.message) && !error.has_code(pattern!("context"));
        return match draft.older_images() {
            Some(omission) if is_about_bytes => Remedy::Omit { words, omission },
            _ => Remedy::Shrink { words, window },
        };
    }
    if let Some(patience) = patience_for(error) {
        if error.should_retry == Some(false) {
            return Remedy::Stop(format!("The provider failed ({words}) and asks not to retry; try again later."));
        }
        return Remedy::Retry { words, wait: error.wait, patience };
    }
    if let Some(omission) = draft.culprit(error) {
        return Remedy::Omit { words, omission };
    }
    if error.status == Some(404) || error.has_code(pattern!("model_not_found")) {
        let model = &draft.endpoint.model;
        return Remedy::Stop(format!(
            "The provider has no such model or address for you ({words}); check --model `{model}` and --base-url."
        ));
    }
    if may_be_too_large(error, draft, known) {
        return Remedy::Shrink { words, window: stated_window(&error.message) };
    }
    Remedy::Stop(format!("The provider refused the request ({words})."))
}

/// Recognises what only the account's owner can mend.
fn for_account(error: &ApiError, endpoint: &Endpoint) -> Option<Remedy> {
    let words = error.words();
    if error.has_code(pattern!("^subscription_sharing_.*limit_exceeded")) {
        return Some(Remedy::Stop(format!(
            "Your ChatGPT plan's usage limit is reached ({words}); see https://chatgpt.com/settings/usage."
        )));
    }
    if error.status == Some(402)
        || error.has_code(pattern!("insufficient_quota|credit_balance|spend_limit|billing"))
        || error.message.contains("credit balance")
    {
        return Some(Remedy::Stop(format!(
            "The account's quota is spent ({words}); add credit or raise its limit, then try again."
        )));
    }
    if error.status != Some(401) && !error.has_code(pattern!("^(invalid_api_key|authentication_error)$")) {
        return None;
    }
    Some(if endpoint.login_file.is_some() {
        Remedy::RenewToken(format!("The provider rejected the ChatGPT sign-in ({words}); run `coder-tui login`."))
    } else {
        Remedy::Stop(format!("The provider rejected the API key ({words}); check {}.", endpoint.key_variable))
    })
}

/// An overflow can come with any status, such as a 429 for a request that is larger than a whole minute's allowance.
fn is_surely_too_large(error: &ApiError) -> bool {
    let phrase = pattern!(
        r"(?i)context.(length|window|size|limit)|(prompt|input|request|payload|body|entity) (is )?too (long|large)"
    );
    error.status == Some(413)
        || error.has_code(pattern!("context_(length|size|window)|request_too_large"))
        || phrase.is_match(&error.message)
}

/// Whether a refusal that names nothing optional could be cured by a shorter conversation. So that the wording does not
/// matter, it is enough that the request is large, and larger than any that the server has taken.
fn may_be_too_large(error: &ApiError, draft: &Draft, known: &Known) -> bool {
    let is_about_something_else = error.has_code(pattern!("policy|content_filter|invalid_prompt|permission"))
        || !pattern!("^(input|messages|prompt|$)").is_match(&error.param)
        || !matches!(error.status, None | Some(400 | 422));
    if is_about_something_else {
        return false;
    }
    let speaks_of_size = pattern!(r"(?i)tokens|token limit|length").is_match(&error.message)
        && pattern!(r"(?i)exceed|too (long|large|many)|(long|great|larg)er than|maximum|reduce|<=")
            .is_match(&error.message);
    speaks_of_size || draft.text_bytes() > known.largest_request_bytes.max(MIN_SUSPECT_BYTES)
}

/// Finds the limit in a message about tokens: the number that it calls so, or else the lower of the two that it compares.
fn stated_window(message: &str) -> Option<u64> {
    if !pattern!("(?i)token|context|prompt").is_match(message) || pattern!("(?i)bytes|characters").is_match(message) {
        return None;
    }
    let message = pattern!(r"(\d),(\d{3})").replace_all(message, "$1$2");
    let numbers_in = |pattern: &regex::Regex| -> Vec<u64> {
        let numbers = pattern.captures_iter(&message).filter_map(|groups| groups[1].parse().ok());
        numbers.filter(|number| *number >= MIN_WINDOW_TOKENS).collect()
    };
    let named =
        numbers_in(pattern!(r"(?i)(?:limit|maximum|allowed|context (?:length|size|window)|>|<=)[a-z :(]{0,24}(\d+)\b"));
    let all = numbers_in(pattern!(r"(?:^|[ (])(\d+)(?:[ ),.]|$)"));
    match (named.last(), all.len()) {
        (Some(limit), _) => Some(*limit),
        (None, 2) => all.into_iter().min(),
        _ => None,
    }
}

/// Returns `None` if the server refuses this request, so that sending it again is of no use.
fn patience_for(error: &ApiError) -> Option<Patience> {
    let is_passing = pattern!(
        "rate_limit|too_many_requests|slow_down|overloaded|capacity|server_error|api_error|timeout|unavailable"
    );
    let is_refusal =
        pattern!("invalid|unsupported|policy|content_filter|permission|not_found|image|mismatch|not_eligible");
    match error.status {
        _ if error.should_retry == Some(true) => Some(Patience::WholeSpan),
        // Some local servers answer 500 to what they cannot do.
        Some(500) if pattern!("(?i)not support|unsupported").is_match(&error.message) => None,
        Some(501 | 505) => None,
        Some(408 | 409 | 429 | 500..) => Some(Patience::WholeSpan),
        Some(_) => None,
        None if error.has_code(is_passing) || error.wait.is_some() => Some(Patience::WholeSpan),
        None if error.has_code(is_refusal) => None,
        None => Some(Patience::Brief),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::config::Api;
    use crate::llm::optional::Feature;
    use crate::llm::{Item, Request, ToolSpec};

    /// Returns the remedy for an error in answer to a request whose message has this many bytes.
    fn remedy_for(api: Api, request_bytes: usize, status: Option<u16>, body: &Value) -> Remedy {
        let tool = |name: &str, is_strict| ToolSpec {
            name: name.to_owned(),
            description: String::new(),
            parameters: json!({"properties": {}}),
            is_strict,
            grammar: None,
        };
        let request = Request {
            instructions: "",
            history: &[Item::User("a".repeat(request_bytes))],
            tools: &[tool("shell", true), tool("mcp__a__find", false), tool("mcp__a__find_all", false)],
            cache_key: "",
            effort: None,
            retry_span: Duration::ZERO,
        };
        let mut endpoint = Endpoint::default();
        endpoint.api = api;
        endpoint.set_model("deep-thinking");
        let mut draft = Draft::new(&request, &endpoint, &[]);
        draft.build_body();
        let error = ApiError::parse(body);
        choose(ApiError { status: status.or(error.status), ..error }.into(), &draft, &Known::default())
    }

    fn refusal(api: Api, message: &str) -> Remedy {
        remedy_for(api, 10, Some(400), &json!({"error": {"message": message}}))
    }

    #[test]
    fn an_overflow_is_recognised_with_its_limit() {
        for (message, limit) in [
            ("prompt is too long: 210000 tokens > 200000 maximum", Some(200_000)),
            ("The input token count (9100) exceeds the maximum number of tokens allowed (8192).", Some(8192)),
            (
                "This model's maximum context length is 32,768 tokens. You requested 40,000 (36,000 in the messages)",
                Some(32_768),
            ),
            ("input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000", Some(200_000)),
            ("`inputs` tokens + `max_new_tokens` must be <= 16384. Given: 17000", Some(16_384)),
            ("Please reduce the length of the messages", None),
            ("The request is too large: 9000000 bytes, limit 4000000", None),
        ] {
            let Remedy::Shrink { window, .. } = refusal(Api::Anthropic, message) else { panic!("{message}") };
            assert_eq!(window, limit, "{message}");
        }
    }

    #[test]
    fn an_unexplained_refusal_is_blamed_on_the_size_only_of_a_large_request() {
        let body = json!({"detail": "Eingabe zu lang"});
        assert!(matches!(remedy_for(Api::Chat, 90_000, Some(400), &body), Remedy::Shrink { .. }));
        assert!(matches!(remedy_for(Api::Chat, 900, Some(400), &body), Remedy::Stop(why) if why.contains("zu lang")));
    }

    #[test]
    fn a_large_request_that_breaks_a_policy_is_not_compacted() {
        let body = json!({"error": {"code": "cyber_policy", "message": "Flagged."}});
        assert!(matches!(remedy_for(Api::Responses, 90_000, Some(400), &body), Remedy::Stop(_)));
    }

    #[test]
    fn a_rate_limit_that_counts_tokens_is_waited_out() {
        let body = json!({"message": "Rate limit on tokens per min: Limit 30000, Used 29000. Try again in 1.5s."});
        let Remedy::Retry { wait, .. } = remedy_for(Api::Responses, 90_000, Some(429), &body) else {
            panic!("no retry")
        };
        assert_eq!(wait, Some(Duration::from_millis(1500)));
    }

    #[test]
    fn a_refusal_is_traced_to_the_optional_part_that_it_names() {
        for (api, message, expected) in [
            (Api::Chat, "Unknown field: stream_options", Omission::Feature(Feature::StreamedUsage)),
            (Api::Anthropic, "max_tokens: 32000 > 8192, the maximum", Omission::Feature(Feature::LongReplies)),
            (Api::Anthropic, "thinking.block_binding: Extra inputs", Omission::Feature(Feature::BlockBinding)),
            (Api::Anthropic, "tools.1.custom.input_schema: invalid", Omission::Tool("mcp__a__find".to_owned())),
            (Api::Responses, "Invalid schema for 'mcp__a__find_all'", Omission::Tool("mcp__a__find_all".to_owned())),
        ] {
            let Remedy::Omit { omission, .. } = refusal(api, message) else { panic!("{message}") };
            assert_eq!(omission, expected);
        }
    }

    #[test]
    fn neither_a_built_in_tool_nor_the_models_name_is_blamed() {
        assert!(matches!(refusal(Api::Anthropic, "tools.0: invalid"), Remedy::Stop(_)));
        assert!(matches!(refusal(Api::Anthropic, "deep-thinking is retired"), Remedy::Stop(_)));
    }

    #[test]
    fn an_unknown_error_inside_a_stream_is_retried_briefly() {
        let remedy = remedy_for(Api::Responses, 10, None, &json!({"code": "hiccup"}));
        assert!(matches!(remedy, Remedy::Retry { patience: Patience::Brief, .. }));
    }
}
