//! What a request costs.

use crate::protocol::Usage;

/// Above this much input, every token of the request has the higher price.
const LONG_INPUT: u64 = 272_000;

/// In US dollars, where the model's price is known.
pub fn cost(model: &str, usage: &Usage) -> Option<f64> {
    if model != "gpt-5.5" && !model.starts_with("gpt-5.5-20") {
        return None;
    }
    let (input, cached, output) = if usage.input_tokens > LONG_INPUT { (10.0, 1.0, 45.0) } else { (5.0, 0.5, 30.0) };
    let fresh = usage.input_tokens.saturating_sub(usage.cached_tokens);
    Some((fresh as f64 * input + usage.cached_tokens as f64 * cached + usage.output_tokens as f64 * output) / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_tokens_are_priced_once_and_long_input_reprices_all() {
        let usage = |input_tokens| Usage { input_tokens, cached_tokens: 100_000, output_tokens: 1000, cost_usd: None };
        assert_eq!(cost("gpt-5.5", &usage(200_000)), Some(0.58));
        assert_eq!(cost("gpt-5.5", &usage(300_000)), Some(2.145));
        assert_eq!(cost("gpt-5.5-pro", &usage(200_000)), None);
    }
}
