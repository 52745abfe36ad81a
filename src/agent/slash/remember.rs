//! `/remember` adds the user's own words to the project's memory.

use crate::agent::inbox::Inbox;
use crate::protocol::Level;
use crate::runtime::Services;
use crate::store::memory::Author;

pub fn run(services: &Services, inbox: &Inbox, text: &str) {
    match services.memory.open().and_then(|mut memory| memory.add(text, Author::User, &services.redactor)) {
        Ok(id) => {
            services.events.notify(Level::Info, format!("Remembered as {id}, for later sessions too."));
            // The running conversation was sent the memory at its start, and so has not seen this.
            inbox.push_note(format!("The user asks you to remember: {text}"));
        }
        Err(error) => services.events.notify(Level::Error, format!("Not remembered: {error:#}.")),
    }
}
