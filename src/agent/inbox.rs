//! What the user has asked for while the session was at work.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::protocol::{Command, Event, Level};
use crate::runtime::{EventSink, Foreground, Services};

/// Queues messages and commands in the order in which they came. Clones share the queue.
///
/// The agent takes the messages at the front with its next step. A command waits for the running work to end, and so
/// does all that is behind it: a message that follows `/new` is not for the old conversation.
#[derive(Clone)]
pub struct Inbox {
    queue: Arc<Mutex<VecDeque<Command>>>,
    events: EventSink,
    /// It is told whether a message is next, so that a long check can give way.
    foreground: Foreground,
}

impl Inbox {
    pub fn new(services: &Services) -> Self {
        let foreground = services.jobs.foreground().clone();
        Self { queue: Arc::default(), events: services.events.clone(), foreground }
    }

    pub fn push(&self, command: Command) {
        self.update(|queue| queue.push_back(command));
    }

    pub fn is_empty(&self) -> bool {
        self.queue.lock().is_empty()
    }

    pub fn is_message_next(&self) -> bool {
        self.queue.lock().front().is_some_and(is_message)
    }

    /// Takes the messages that come before any command.
    pub fn take_messages(&self) -> Vec<String> {
        self.update(take_leading_messages)
    }

    /// Takes what is to run next. Messages in a row become one.
    pub fn take_next(&self) -> Option<Command> {
        self.update(|queue| join(take_leading_messages(queue)).map(Command::Send).or_else(|| queue.pop_front()))
    }

    /// Gives the user back what came last: one command, or the messages in a row.
    pub fn hand_back_last(&self) {
        let text = self.update(|queue| {
            if let Some(command) = queue.pop_back_if(|command| !is_message(command)) {
                return command.as_typed();
            }
            let count = queue.iter().rev().take_while(|command| is_message(command)).count();
            join(as_typed(&queue.split_off(queue.len() - count)))
        });
        if let Some(text) = text {
            self.events.show(Event::Unsent(text));
        }
    }

    /// Gives the user back all messages. The commands cannot share a draft with them, so they are only named.
    pub fn hand_back_all(&self) {
        let (messages, commands): (Vec<_>, Vec<_>) = self.update(std::mem::take).into_iter().partition(is_message);
        if let Some(text) = join(as_typed(&messages)) {
            self.events.show(Event::Unsent(text));
        }
        for command in as_typed(&commands) {
            self.events.notify(Level::Warning, format!("Not run: {command}"));
        }
    }

    /// The queue stays locked while the change is told, so that the last word on it is true.
    fn update<T>(&self, change: impl FnOnce(&mut VecDeque<Command>) -> T) -> T {
        let mut queue = self.queue.lock();
        let length_before = queue.len();
        let result = change(&mut queue);
        if queue.len() != length_before {
            self.foreground.set_has_queued_message(queue.front().is_some_and(is_message));
            self.events.send(Event::Queued(as_typed(queue.iter())));
        }
        result
    }
}

fn is_message(command: &Command) -> bool {
    matches!(command, Command::Send(_))
}

fn take_leading_messages(queue: &mut VecDeque<Command>) -> Vec<String> {
    let mut messages = Vec::new();
    while let Some(Command::Send(message)) = queue.pop_front_if(|command| is_message(command)) {
        messages.push(message);
    }
    messages
}

fn as_typed<'a>(commands: impl IntoIterator<Item = &'a Command>) -> Vec<String> {
    commands.into_iter().filter_map(Command::as_typed).collect()
}

fn join(messages: Vec<String>) -> Option<String> {
    if messages.is_empty() { None } else { Some(messages.join("\n\n")) }
}
