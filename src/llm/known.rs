//! What a session has learnt about a server and its model.

use std::collections::HashSet;

use super::Omission;

/// The lessons from earlier requests to one model at one address.
#[derive(Clone, Default)]
pub struct Known {
    pub omissions: Vec<Omission>,
    /// The most tokens that the server has said that it takes.
    pub context_window: Option<u64>,
    /// The size of the words in the largest request that it has answered.
    pub largest_request_bytes: usize,
    /// Whether the server has ever answered, even with an error. If not, the address may be wrong.
    pub was_reached: bool,
    /// What the user has been told already.
    pub told: HashSet<String>,
}
