//! Lets several sessions keep to one cost limit.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// What each session has spent, or is about to spend, in US dollars. Clones share it.
#[derive(Clone, Default)]
pub struct SharedBudget(Arc<Mutex<HashMap<String, f64>>>);

impl SharedBudget {
    /// Lets `session` spend `total` in all, if the sum of all sessions then stays within `limit`.
    /// Otherwise the error is what the others have spent or reserved.
    pub fn reserve(&self, session: &str, total: f64, limit: f64) -> Result<(), f64> {
        let mut sessions = self.0.lock();
        let others: f64 = sessions.iter().filter(|(other, _)| *other != session).map(|(_, amount)| amount).sum();
        if others + total > limit {
            return Err(others);
        }
        sessions.insert(session.to_owned(), total);
        Ok(())
    }

    /// Takes note of a reply that cost more than was reserved for it.
    pub fn note_spent(&self, session: &str, total: f64) {
        let mut sessions = self.0.lock();
        let amount = sessions.entry(session.to_owned()).or_default();
        *amount = amount.max(total);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_that_are_under_way_count_against_the_limit() {
        let budget = SharedBudget::default();
        assert_eq!(budget.reserve("one", 0.5, 1.0), Ok(()));
        assert_eq!(budget.reserve("two", 0.75, 1.0), Err(0.5));
        assert_eq!(budget.reserve("one", 0.75, 1.0), Ok(()));
        budget.note_spent("one", 1.0);
        assert_eq!(budget.reserve("two", 0.25, 1.0), Err(1.0));
    }
}
