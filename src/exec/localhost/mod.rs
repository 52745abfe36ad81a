//! Makes the sandbox's `localhost` and the user's behave as one.
//!
//! With namespaces the sandbox has a network of its own. A [`Bridge`] joins the two, one port at a time: it publishes
//! the servers that commands start, and opens those of the user's services that a `host:` rule names.

mod bridge;
mod listeners;
mod relay;
mod servers;

pub use bridge::{Bridge, SocketSource};
pub use listeners::host_ports;
pub use servers::{Server, ServerWatch, Side};
