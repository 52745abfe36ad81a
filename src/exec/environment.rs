//! The environment variables that a command gets.

use parking_lot::Mutex;
use tokio::process::Command;

/// The variables that hold this program's own API keys. No child process gets them.
pub const API_KEY_VARIABLES: [&str; 2] = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"];

/// A shorter key, such as the `x` that a local server accepts, would match unrelated values.
const MIN_KEY_BYTES: usize = 8;

/// These would run the user's start-up files, change what `cd` does, or lead to the user's terminal.
const REMOVED: [&str; 5] = ["BASH_ENV", "ENV", "CDPATH", "TMUX", "GPG_TTY"];

/// These keep a command from waiting for a person.
const UNATTENDED: [(&str, &str); 14] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("CI", "1"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PYTHONUNBUFFERED", "1"),
    // Python's cached bytecode can outlive an edit that is made within the same second.
    ("PYTHONDONTWRITEBYTECODE", "1"),
];

/// Turns the program's environment into a command's.
pub struct Environment {
    api_keys: Mutex<Vec<String>>,
}

impl Environment {
    pub fn new(api_keys: &[String]) -> Self {
        Self { api_keys: Mutex::new(api_keys.to_vec()) }
    }

    /// From here on, also removes every variable that contains one of these keys.
    pub fn withhold(&self, api_keys: &[String]) {
        self.api_keys.lock().extend_from_slice(api_keys);
    }

    pub fn apply(&self, command: &mut Command) {
        for (name, value) in std::env::vars_os() {
            if self.contains_api_key(&value.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        for name in REMOVED {
            command.env_remove(name);
        }
        command.envs(UNATTENDED);
    }

    fn contains_api_key(&self, value: &str) -> bool {
        self.api_keys.lock().iter().any(|key| key.len() >= MIN_KEY_BYTES && value.contains(key))
    }
}
