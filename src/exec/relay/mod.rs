//! Gives one program of a command line more rights than the rest of the line.
//!
//! A line such as `make test && git push` runs in the ordinary sandbox. There, `git` is a shim that passes its
//! arguments and its standard streams over an inherited socket. If they match a [`ProgramGrant`], the real program is
//! started as a job of its own, confined as the grant says. So `make` never has the logins that `git push` gets.
//!
//! The same works the other way round for git's hooks: a git that runs outside the sandbox finds shims in
//! place of its hooks, and they start the real ones back inside.

mod channel;
pub mod client;
mod extras;
mod git;
mod grant;
mod server;
mod shims;
mod variables;

pub use extras::Extras;
pub use grant::{ProgramGrant, Purpose};
pub use server::Relay;
