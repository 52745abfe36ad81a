//! What a request costs.

use crate::config::{Endpoint, Prices};
use crate::protocol::Usage;

/// Above this much input, every token of a GPT-5.5 request has the higher price.
const LONG_INPUT: u64 = 272_000;
/// Anthropic charges this much more for a token that it writes to its cache.
const CACHE_WRITE_SURCHARGE: f64 = 0.25;

/// In US dollars, where the model's price is known.
pub fn cost(endpoint: &Endpoint, usage: &Usage, cache_writes: u64) -> Option<f64> {
    let (input, cached, output) = if usage.input_tokens > LONG_INPUT { (10.0, 1.0, 45.0) } else { (5.0, 0.5, 30.0) };
    let is_known = endpoint.model == "gpt-5.5" || endpoint.model.starts_with("gpt-5.5-20");
    let Prices { input, cached, output } =
        endpoint.prices.or(is_known.then_some(Prices { input, cached: Some(cached), output }))?;
    let fresh =
        usage.input_tokens.saturating_sub(usage.cached_tokens) as f64 + CACHE_WRITE_SURCHARGE * cache_writes as f64;
    Some(
        (fresh * input + usage.cached_tokens as f64 * cached.unwrap_or(input) + usage.output_tokens as f64 * output)
            / 1e6,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_tokens_are_priced_once_and_long_input_reprices_all() {
        let usage = |input_tokens| Usage { input_tokens, cached_tokens: 100_000, output_tokens: 1000, cost_usd: None };
        let of = |model: &str| Endpoint { model: model.to_owned(), ..Endpoint::default() };
        assert_eq!(cost(&of("gpt-5.5"), &usage(200_000), 0), Some(0.58));
        assert_eq!(cost(&of("gpt-5.5"), &usage(300_000), 0), Some(2.145));
        assert_eq!(cost(&of("gpt-5.5-pro"), &usage(200_000), 0), None);
    }
}
