//! Computes what a request costs.

use crate::config::{Endpoint, Prices};
use crate::protocol::Usage;

const GPT_5_5: Prices = Prices { input: 5.0, cached: Some(0.5), output: 30.0 };
const GPT_5_5_LONG_INPUT: Prices = Prices { input: 10.0, cached: Some(1.0), output: 45.0 };
/// If a GPT-5.5 request has more input tokens than this, all its tokens have the higher prices.
const LONG_INPUT_TOKENS: u64 = 272_000;
/// The fraction of the input price that Anthropic adds for a token that it writes to its cache.
const CACHE_WRITE_SURCHARGE: f64 = 0.25;

/// Returns the cost of a request in US dollars, or `None` if the model's prices are not known.
pub fn cost(endpoint: &Endpoint, usage: &Usage, cache_writes: u64) -> Option<f64> {
    let prices = endpoint.prices.or(built_in_prices(&endpoint.model, usage.input_tokens))?;
    let uncached_tokens = usage.input_tokens.saturating_sub(usage.cached_tokens) as f64;
    let input = (uncached_tokens + CACHE_WRITE_SURCHARGE * cache_writes as f64) * prices.input;
    let cached = usage.cached_tokens as f64 * prices.cached.unwrap_or(prices.input);
    let output = usage.output_tokens as f64 * prices.output;
    Some((input + cached + output) / 1e6)
}

fn built_in_prices(model: &str, input_tokens: u64) -> Option<Prices> {
    let is_gpt_5_5 = model == "gpt-5.5" || model.starts_with("gpt-5.5-20");
    if !is_gpt_5_5 {
        return None;
    }
    Some(if input_tokens > LONG_INPUT_TOKENS { GPT_5_5_LONG_INPUT } else { GPT_5_5 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_tokens_are_priced_once_and_long_input_reprices_all() {
        let usage = |input_tokens| Usage { input_tokens, cached_tokens: 100_000, output_tokens: 1000, cost_usd: None };
        let endpoint = |model: &str| Endpoint { model: model.to_owned(), ..Endpoint::default() };
        assert_eq!(cost(&endpoint("gpt-5.5"), &usage(200_000), 0), Some(0.58));
        assert_eq!(cost(&endpoint("gpt-5.5"), &usage(300_000), 0), Some(2.145));
        assert_eq!(cost(&endpoint("gpt-5.5-pro"), &usage(200_000), 0), None);
    }
}
