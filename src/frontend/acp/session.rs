//! The task that stands between the editor and the agent of one session.
//!
//! An editor's request ends when the agent is idle again. So each request sends [`Command::AwaitIdle`] after its own
//! command, and each [`Event::Idle`] answers the oldest request that waits.

use std::collections::VecDeque;

use agent_client_protocol::ErrorCode;
use agent_client_protocol::v1::{Responder, schema};
use tokio::sync::mpsc;

use super::editor::{Editor, refuse, respond};
use super::menus::{Choice, Menus};
use super::message::MessageReader;
use super::prompts::{Prompts, Reply};
use super::transcript::Transcript;
use crate::frontend::slash::{self, Request};
use crate::protocol::{Answer, Command, Event, Prompt, PromptId, Report, StopReason};

/// A message from the editor.
pub enum Input {
    Prompt(Vec<schema::ContentBlock>, Responder),
    Choose(Choice, Responder),
    Cancel,
}

pub struct Session {
    commands: mpsc::UnboundedSender<Command>,
    transcript: Transcript,
    prompts: Prompts,
    menus: Menus,
    reader: MessageReader,
    waiting: VecDeque<Waiting>,
    /// The model's question, which the user's next message answers.
    open_question: Option<PromptId>,
}

/// A request that waits for the agent to be idle.
enum Waiting {
    Prompt {
        responder: Responder,
        is_cancelled: bool,
    },
    Choice(Responder),
    /// A prompt that was ended early, so that the user could answer a question.
    Ended,
}

impl Session {
    pub fn new(editor: Editor, menus: Menus, commands: mpsc::UnboundedSender<Command>) -> Self {
        Self {
            commands,
            transcript: Transcript::new(editor.clone()),
            reader: MessageReader::new(editor.folder()),
            prompts: Prompts::new(editor),
            menus,
            waiting: VecDeque::new(),
            open_question: None,
        }
    }

    pub fn replay(&mut self, events: Vec<Event>) {
        self.transcript.replay(events);
    }

    pub async fn run(mut self, mut inputs: mpsc::UnboundedReceiver<Input>, mut events: mpsc::UnboundedReceiver<Event>) {
        let was_closed = loop {
            tokio::select! {
                input = inputs.recv() => match input {
                    Some(Input::Prompt(blocks, responder)) => self.start_prompt(blocks, responder),
                    Some(Input::Choose(choice, responder)) => self.choose(&choice, responder),
                    Some(Input::Cancel) => self.cancel(),
                    None => break true,
                },
                event = events.recv() => match event {
                    Some(event) => self.observe(event),
                    None => break false,
                },
                (id, reply) = self.prompts.next_reply(self.transcript.calls()) => self.pass_reply(id, reply),
            }
        };
        for waiting in self.waiting {
            match waiting {
                Waiting::Prompt { responder, .. } if was_closed => end(responder, schema::StopReason::Cancelled),
                Waiting::Prompt { responder, .. } | Waiting::Choice(responder) => {
                    refuse(responder, ErrorCode::INTERNAL_ERROR, "the session has ended");
                }
                Waiting::Ended => {}
            }
        }
    }

    fn send(&self, command: Command) {
        // If the agent has gone, its events end, and so does this task.
        _ = self.commands.send(command);
    }

    fn send_and_wait(&mut self, command: Command, waiting: Waiting) {
        self.send(command);
        self.send(Command::AwaitIdle);
        self.waiting.push_back(waiting);
    }

    fn start_prompt(&mut self, blocks: Vec<schema::ContentBlock>, responder: Responder) {
        let message = match self.reader.read(blocks) {
            Ok(message) => message,
            Err(error) => return refuse(responder, ErrorCode::INVALID_PARAMS, format!("{error:#}")),
        };
        self.transcript.begin_reply();
        match self.command_for(message) {
            Ok(command) => self.send_and_wait(command, Waiting::Prompt { responder, is_cancelled: false }),
            Err(why) => {
                self.transcript.remark(&why);
                end(responder, schema::StopReason::EndTurn);
            }
        }
    }

    /// The error is a message for the user.
    fn command_for(&mut self, message: String) -> Result<Command, String> {
        let Some(invocation) = slash::parse(&message) else {
            return Ok(match self.open_question.take() {
                Some(id) => Command::Answer(id, Answer::Text(message)),
                None => Command::Send(message),
            });
        };
        if self.open_question.is_some() {
            return Err("Answer the question first.".to_owned());
        }
        match invocation.resolve(self.menus.custom_commands())? {
            Request::Agent(command) if invocation.is_in_editors() => Ok(command),
            _ => Err(format!("/{} works only in the terminal.", invocation.name)),
        }
    }

    fn choose(&mut self, choice: &Choice, responder: Responder) {
        match self.menus.command_for(choice) {
            // A mode applies at once, even within a turn.
            Ok(Command::SetMode(mode)) => {
                self.send(Command::SetMode(mode));
                self.menus.expect_mode(mode);
                self.answer_choice(responder);
            }
            Ok(_) if self.waiting.iter().any(|waiting| !matches!(waiting, Waiting::Choice(_))) => {
                refuse(responder, ErrorCode::INVALID_REQUEST, format!("the {} can change between turns", choice.menu));
            }
            Ok(command) => self.send_and_wait(command, Waiting::Choice(responder)),
            Err(why) => refuse(responder, ErrorCode::INVALID_PARAMS, why),
        }
    }

    fn answer_choice(&self, responder: Responder) {
        if responder.method() == schema::AGENT_METHOD_NAMES.session_set_mode {
            respond(responder, schema::SetSessionModeResponse::new());
        } else {
            respond(responder, schema::SetSessionConfigOptionResponse::new(self.menus.options()));
        }
    }

    fn cancel(&mut self) {
        for waiting in &mut self.waiting {
            if let Waiting::Prompt { is_cancelled, .. } = waiting {
                *is_cancelled = true;
            }
        }
        self.send(Command::Interrupt);
    }

    pub fn observe(&mut self, event: Event) {
        match event {
            Event::Idle => self.finish_request(),
            Event::State(state) => self.menus.set_state(state),
            Event::Commands(custom) => self.menus.set_custom_commands(custom),
            Event::Prompt(id, prompt) => self.open_prompt(id, prompt),
            Event::Preview(id, preview) => self.prompts.show_preview(id, preview, self.transcript.calls()),
            Event::ReviewEvidence(id, evidence) => self.prompts.show_evidence(id, evidence, self.transcript.calls()),
            Event::PromptClosed(id) => {
                self.prompts.close(id);
                self.open_question.take_if(|open| *open == id);
            }
            event => self.transcript.show(event),
        }
    }

    fn open_prompt(&mut self, id: PromptId, prompt: Prompt) {
        // An editor cannot show or stop work outside a prompt, so none may start there.
        if !self.waiting.iter().any(|waiting| matches!(waiting, Waiting::Prompt { .. })) {
            return self.send(Command::Answer(id, Answer::Reject { comment: None }));
        }
        match prompt {
            Prompt::Question { question, options, .. } if options.is_empty() => self.ask_in_words(id, &question),
            prompt => self.prompts.open(id, prompt, self.transcript.calls()),
        }
    }

    /// A permission request takes no text. So the editor's prompt ends with the question, while the agent's turn waits.
    fn ask_in_words(&mut self, id: PromptId, question: &str) {
        self.transcript.say(question);
        self.open_question = Some(id);
        for waiting in &mut self.waiting {
            match std::mem::replace(waiting, Waiting::Ended) {
                Waiting::Prompt { responder, is_cancelled } => end(responder, stop_reason(is_cancelled, None)),
                other => *waiting = other,
            }
        }
    }

    fn pass_reply(&mut self, id: PromptId, reply: Reply) {
        match reply {
            Reply::Answer(answer) => self.send(Command::Answer(id, answer)),
            Reply::InWords(question) => self.ask_in_words(id, &question),
            Reply::Cancelled => {
                self.cancel();
                // A prompt that belongs to no turn is not closed by an interrupt.
                self.send(Command::Answer(id, Answer::Reject { comment: None }));
            }
        }
    }

    fn finish_request(&mut self) {
        match self.waiting.pop_front() {
            Some(Waiting::Prompt { responder, is_cancelled }) => match self.transcript.end_turn() {
                // An editor offers to try again after an error.
                Some(report) if report.provider_failed && !is_cancelled => {
                    refuse(responder, ErrorCode::INTERNAL_ERROR, report.blockers.join(" "));
                }
                report => end(responder, stop_reason(is_cancelled, report.as_deref())),
            },
            Some(Waiting::Choice(responder)) => self.answer_choice(responder),
            Some(Waiting::Ended) if self.waiting.is_empty() => drop(self.transcript.end_turn()),
            Some(Waiting::Ended) | None => {}
        }
    }
}

fn stop_reason(is_cancelled: bool, report: Option<&Report>) -> schema::StopReason {
    if is_cancelled {
        schema::StopReason::Cancelled
    } else if report.is_some_and(|report| report.stop_reason == Some(StopReason::StepLimit)) {
        schema::StopReason::MaxTurnRequests
    } else {
        schema::StopReason::EndTurn
    }
}

fn end(responder: Responder, reason: schema::StopReason) {
    respond(responder, schema::PromptResponse::new(reason));
}
