//! The editor's menus: modes, models, efforts and slash commands.

use agent_client_protocol::v1::schema::{self, SessionConfigOptionCategory as Category, SessionUpdate};
use clap::ValueEnum;

use super::editor::Editor;
use crate::frontend::slash::BUILT_IN;
use crate::protocol::{Command, Mode, SessionState};

pub const MODE: &str = "mode";
const MODEL: &str = "model";
const EFFORT: &str = "effort";

/// What the user picked, and from which menu.
pub struct Choice {
    pub menu: String,
    pub value: String,
}

/// Keeps the menus in step with the agent's state.
pub struct Menus {
    editor: Editor,
    state: SessionState,
    /// The names and descriptions of the commands that are not built in.
    custom_commands: Vec<(String, String)>,
}

impl Menus {
    pub fn new(editor: Editor, state: SessionState) -> Self {
        Self { editor, state, custom_commands: Vec::new() }
    }

    pub fn set_state(&mut self, state: SessionState) {
        let old_mode = self.state.mode;
        let old_options = self.options();
        self.state = state;
        if self.state.mode != old_mode {
            self.editor
                .update(SessionUpdate::CurrentModeUpdate(schema::CurrentModeUpdate::new(self.state.mode.name())));
        }
        let options = self.options();
        if options != old_options {
            self.editor.update(SessionUpdate::ConfigOptionUpdate(schema::ConfigOptionUpdate::new(options)));
        }
    }

    /// Shows a mode that the agent has been told to take, ahead of its word that it has.
    pub fn expect_mode(&mut self, mode: Mode) {
        self.set_state(SessionState { mode, ..self.state.clone() });
    }

    pub fn custom_commands(&self) -> &[(String, String)] {
        &self.custom_commands
    }

    pub fn set_custom_commands(&mut self, custom: Vec<(String, String)>) {
        let mut commands = Vec::new();
        for command in BUILT_IN.iter().filter(|command| command.is_in_editors) {
            commands.push(available_command(command.name, command.help, command.hint));
        }
        for (name, help) in &custom {
            commands.push(available_command(name, help, Some("arguments")));
        }
        self.editor.update(SessionUpdate::AvailableCommandsUpdate(schema::AvailableCommandsUpdate::new(commands)));
        self.custom_commands = custom;
    }

    /// Bypass is chosen at launch, so it is listed only while it holds.
    fn offered_modes(&self) -> impl Iterator<Item = Mode> {
        Mode::value_variants().iter().copied().filter(|mode| *mode != Mode::Bypass || self.state.mode == Mode::Bypass)
    }

    /// Returns the modes in the form that older editors read.
    pub fn modes(&self) -> schema::SessionModeState {
        let modes =
            self.offered_modes().map(|mode| schema::SessionMode::new(mode.name(), mode.name()).description(help(mode)));
        schema::SessionModeState::new(self.state.mode.name(), modes.collect())
    }

    pub fn options(&self) -> Vec<schema::SessionConfigOption> {
        let SessionState { mode, model, effort, known_models, known_efforts, .. } = &self.state;
        let modes: Vec<_> = self.offered_modes().map(|mode| item(mode.name()).description(help(mode))).collect();
        vec![
            schema::SessionConfigOption::select(MODE, "Mode", mode.name(), modes).category(Category::Mode),
            select(MODEL, "Model", model, known_models).category(Category::Model),
            select(EFFORT, "Effort", effort, known_efforts).category(Category::ThoughtLevel),
        ]
    }

    /// The error is a message for the editor.
    pub fn command_for(&self, Choice { menu, value }: &Choice) -> Result<Command, String> {
        let command = match menu.as_str() {
            MODE => self.offered_modes().find(|mode| mode.name() == value).map(Command::SetMode),
            MODEL if self.state.known_models.contains(value) => Some(Command::SwitchModel(value.clone())),
            EFFORT if self.state.known_efforts.contains(value) => Some(Command::SwitchEffort(value.clone())),
            _ => None,
        };
        command.ok_or_else(|| format!("`{value}` is not offered as the {menu}"))
    }
}

fn available_command(name: &str, help: &str, hint: Option<&str>) -> schema::AvailableCommand {
    let input =
        hint.map(|hint| schema::AvailableCommandInput::Unstructured(schema::UnstructuredCommandInput::new(hint)));
    schema::AvailableCommand::new(name, help).input(input)
}

fn help(mode: Mode) -> Option<String> {
    Some(mode.to_possible_value()?.get_help()?.to_string())
}

fn item(value: &str) -> schema::SessionConfigSelectOption {
    schema::SessionConfigSelectOption::new(value.to_owned(), value)
}

/// The current value is always among those listed, as an editor could not show it otherwise.
fn select(id: &'static str, name: &str, current: &str, values: &[String]) -> schema::SessionConfigOption {
    let mut items: Vec<_> = values.iter().map(|value| item(value)).collect();
    if !values.iter().any(|value| value == current) {
        items.push(item(current));
    }
    schema::SessionConfigOption::select(id, name, current.to_owned(), items)
}
