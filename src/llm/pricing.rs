//! Computes what a request costs.

use serde::Deserialize;

use crate::config::{Endpoint, Prices};
use crate::protocol::Usage;

/// What a token that is written to the cache costs, in multiples of the input price, unless the prices say.
const USUAL_CACHE_WRITE_FACTOR: f64 = 1.25;

/// How much of a request's input was read from the cache or written to it, as both of OpenAI's APIs give it.
#[derive(Default, Deserialize)]
pub struct CacheCounts {
    pub cached_tokens: Option<u64>,
    pub cache_write_tokens: Option<u64>,
}

/// Returns the cost of a request in US dollars, or `None` if the prices are not known.
pub fn cost(endpoint: &Endpoint, usage: &Usage, cache_writes: u64) -> Option<f64> {
    Some(cost_at(endpoint.prices()?, usage, cache_writes))
}

fn cost_at(prices: Prices, usage: &Usage, cache_writes: u64) -> f64 {
    let plain_tokens = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(cache_writes);
    let mut input = plain_tokens as f64 * prices.input
        + usage.cached_tokens as f64 * prices.cached.unwrap_or(prices.input)
        + cache_writes as f64 * prices.cache_write.unwrap_or(prices.input * USUAL_CACHE_WRITE_FACTOR);
    let mut output = usage.output_tokens as f64 * prices.output;
    if let Some(surcharge) = prices.surcharge
        && usage.input_tokens > surcharge.above_tokens
    {
        input *= surcharge.input_factor;
        output *= surcharge.output_factor;
    }
    (input + output) / 1e6
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Catalog;

    fn cost_of(model: &str, input_tokens: u64, cache_writes: u64) -> f64 {
        let usage = Usage { input_tokens, cached_tokens: 100_000, output_tokens: 1000, cost_usd: None };
        cost_at(Catalog::built_in().get(model).unwrap().prices.unwrap(), &usage, cache_writes)
    }

    #[test]
    fn cached_tokens_are_priced_once_and_long_input_reprices_all() {
        assert_eq!(cost_of("gpt-5.5", 200_000, 0), 0.58);
        assert_eq!(cost_of("gpt-5.5", 300_000, 0), 2.145);
    }

    #[test]
    fn a_cache_write_has_its_own_price() {
        assert_eq!(cost_of("gpt-6.2-sol", 200_000, 100_000), 0.27);
    }
}
