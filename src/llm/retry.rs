//! Decides how long to wait before the next attempt, and when to give up.

use std::time::{Duration, Instant};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const MAX_WAIT: Duration = Duration::from_secs(30);
/// With the doubling waits, these take about half a minute.
const MAX_BRIEF_RETRIES: u32 = 6;
/// For this many attempts the server's own delay is taken at its word, however short.
const MAX_EAGER_ATTEMPTS: u32 = 3;

/// How long a fault is worth waiting for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    /// The fault is of a kind that passes, and an attempt costs nothing.
    WholeSpan,
    /// The fault may be there to stay, or each attempt may be billed.
    Brief,
}

/// The retries of one request.
pub struct Retries {
    span: Duration,
    first_failure: Option<Instant>,
    failures: u32,
    brief_retries: u32,
}

impl Retries {
    pub fn new(span: Duration) -> Self {
        Self { span, first_failure: None, failures: 0, brief_retries: 0 }
    }

    pub fn failures(&self) -> u32 {
        self.failures
    }

    /// Counts a failure, and returns the wait before the next attempt, or `None` if there is to be none.
    pub fn next_wait(&mut self, requested: Option<Duration>, patience: Patience) -> Option<Duration> {
        let remaining = self.span.saturating_sub(self.first_failure.get_or_insert_with(Instant::now).elapsed());
        self.failures += 1;
        if patience == Patience::Brief {
            self.brief_retries += 1;
        }
        if remaining.is_zero()
            || self.brief_retries > MAX_BRIEF_RETRIES
            || requested.is_some_and(|wait| wait > remaining)
        {
            return None;
        }
        Some(match requested {
            Some(wait) if self.failures <= MAX_EAGER_ATTEMPTS => wait,
            _ => self.backoff().max(requested.unwrap_or_default()).min(remaining),
        })
    }

    /// Doubles with each failure, less a random part of up to a quarter, so that many clients do not retry in step.
    fn backoff(&self) -> Duration {
        let doubled = FIRST_WAIT.saturating_mul(2u32.saturating_pow(self.failures - 1));
        doubled.min(MAX_WAIT).mul_f64(1.0 - fastrand::f64() / 4.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPAN: Duration = Duration::from_secs(600);

    #[test]
    fn a_passing_fault_is_not_limited_by_a_count() {
        let mut retries = Retries::new(SPAN);
        assert!((0..100).all(|_| retries.next_wait(None, Patience::WholeSpan).is_some_and(|wait| wait <= MAX_WAIT)));
    }

    #[test]
    fn a_doubtful_fault_gets_half_a_minute() {
        let mut retries = Retries::new(SPAN);
        let total: Duration = std::iter::from_fn(|| retries.next_wait(None, Patience::Brief)).sum();
        assert!((23..=32).contains(&total.as_secs()), "{total:?}");
    }

    #[test]
    fn a_requested_wait_beyond_the_span_is_not_begun() {
        assert_eq!(Retries::new(SPAN).next_wait(Some(SPAN * 2), Patience::WholeSpan), None);
    }

    #[test]
    fn a_server_that_keeps_asking_for_no_wait_is_not_hammered() {
        let mut retries = Retries::new(SPAN);
        let last = (0..5).filter_map(|_| retries.next_wait(Some(Duration::ZERO), Patience::WholeSpan)).last();
        assert!(last > Some(Duration::from_secs(5)));
    }
}
