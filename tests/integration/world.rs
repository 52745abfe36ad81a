//! The setting of a test: a home folder with a repository in it, and ways to run the program there.
//!
//! It lies under the real home folder, because the sandbox leaves the temp folder writable.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::model::{Model, Step, read, replace};

pub const BINARY: &str = env!("CARGO_BIN_EXE_coder-tui");
/// The API key that the program is given.
pub const KEY: &str = "test-key-7f3a9c51d2e8";
/// The one line of `cart.sh` in [`World::shop`], before and after it is fixed.
pub const BUG: &str = "total() { echo $(($1 - $2)); }";
pub const FIX: &str = "total() { echo $(($1 + $2)); }";
/// The shop's tests. They print TAP, so they need nothing but a shell.
pub const TESTS: &str = ". ./cart.sh\nif [ \"$(total 2 3)\" = 5 ]; then echo 'ok 1 - adds'; else echo 'not ok 1 - adds'; status=1; fi\n[ -f more.sh ] && . ./more.sh\nexit ${status:-0}\n";

/// A temporary home folder, project and state folder.
pub struct World {
    pub _root: tempfile::TempDir,
    pub repo: PathBuf,
    pub state: PathBuf,
    /// What the model answers to a request without tools, such as one for a summary.
    pub aside: &'static str,
    pub env: Vec<(String, String)>,
}

/// A finished run of the program, with the model that it talked to.
pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
    pub model: Model,
}

/// Says that the current test was skipped. It writes past the test harness, which hides what a passing test prints.
pub fn report_skip(why: &str) {
    let line = format!("\nSKIPPED {}: {why}\n", std::thread::current().name().unwrap_or("a test"));
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Waits until `holds` is true, and fails the test after a minute.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Asserts that `text` contains all of `parts`.
#[track_caller]
pub fn has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// Asserts that `text` contains none of `parts`.
#[track_caller]
pub fn lacks(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}

/// The steps with which the model fixes the shop.
pub fn fix() -> Vec<Step> {
    vec![read("cart.sh"), replace("cart.sh", BUG, FIX)]
}

pub fn numbered_lines() -> String {
    (1..=40).map(|number| format!("line {number}\n")).collect()
}

/// The only variables that a test's processes get. The toolchain is the real user's.
fn environment(home: &Path, state: &Path) -> Vec<(String, String)> {
    let real_home = std::env::home_dir().unwrap();
    let real = |name: &str, usual: &str| std::env::var(name).unwrap_or(real_home.join(usual).display().to_string());
    let variables = [
        ("PATH", std::env::var("PATH").unwrap()),
        ("CARGO_HOME", real("CARGO_HOME", ".cargo")),
        ("RUSTUP_HOME", real("RUSTUP_HOME", ".rustup")),
        ("HOME", home.display().to_string()),
        ("CODER_TUI_HOME", state.display().to_string()),
        ("OPENAI_API_KEY", KEY.into()),
        ("HF_HUB_OFFLINE", "1".into()),
        ("TERM", "xterm".into()),
    ];
    variables.map(|(name, value)| (name.to_owned(), value)).into()
}

impl World {
    /// A project with these files, each a name and its text, that is not a repository.
    pub fn without_git(files: &[(&str, &str)]) -> Self {
        let root =
            tempfile::Builder::new().prefix(".coder-tui-test-").tempdir_in(std::env::home_dir().unwrap()).unwrap();
        let home = root.path().canonicalize().unwrap().join("home");
        let state = home.with_file_name("state");
        std::fs::create_dir(&state).unwrap();
        let env = environment(&home, &state);
        let world = Self { _root: root, repo: home.join("shop"), state, aside: "A summary.", env };
        std::fs::create_dir_all(&world.repo).unwrap();
        world.write("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n");
        for (name, text) in files {
            world.write(name, text);
        }
        world
    }

    /// A repository in which these files are committed.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let world = Self::without_git(files);
        world.sh("git init -q && git add -A && git commit -q --allow-empty -m start");
        world
    }

    /// A project whose one test fails until `fix` has run.
    pub fn shop(more: &[(&str, &str)]) -> Self {
        let cart = format!("{BUG}\n");
        let files = [("cart.sh", cart.as_str()), ("test.sh", TESTS), ("AGENTS.md", "Test with `sh test.sh`.\n")];
        Self::new(&[&files, more].concat())
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.repo.join(name).parent().unwrap()).unwrap();
        std::fs::write(self.repo.join(name), content).unwrap();
    }

    /// Writes the user's config file.
    pub fn configure(&self, toml: &str) {
        std::fs::write(self.state.join("config.toml"), toml).unwrap();
    }

    /// Returns a project file's text, which is empty if the file is missing.
    /// Puts a shell script first on the PATH, under the name of `program`. It finds the real one in `$REAL`.
    pub fn stand_in(&mut self, program: &str, script: &str) {
        let real = self.sh(&format!("command -v {program}"));
        self.write(&format!("../bin/{program}"), format!("#!/bin/sh\nREAL={}\n{script}\n", real.trim()));
        self.sh(&format!("chmod +x ../bin/{program}"));
        let path = format!("{}:{}", self.repo.with_file_name("bin").display(), std::env::var("PATH").unwrap());
        self.env.push(("PATH".into(), path));
    }

    pub fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.repo.join(name)).unwrap_or_default()
    }

    pub fn exists(&self, name: &str) -> bool {
        self.repo.join(name).exists()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.env.clone())
            .current_dir(&self.repo)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// Runs a script in the project as the user would, and returns its output. It must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.command("sh").args(["-c", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Returns the contents of every file that the program has stored.
    pub fn stored(&self) -> String {
        self.sh("find \"$CODER_TUI_HOME\" -type f -exec cat {} + 2>/dev/null; true")
    }

    /// Starts the program. `{url}` in an argument stands for the model's address.
    pub fn spawn(&self, model: &Model, args: &[&str]) -> Child {
        self.command(BINARY)
            .args(args.iter().map(|arg| arg.replace("{url}", &model.url)))
            .env("OPENAI_BASE_URL", &model.url)
            .spawn()
            .unwrap()
    }

    /// Runs the program to its end, with a model that follows `steps`.
    pub fn run(&self, args: &[&str], steps: Vec<Step>, input: &[u8]) -> Run {
        let model = Model::start(steps, self.aside);
        let mut child = self.spawn(&model, args);
        // The program may end without reading its input.
        _ = child.stdin.take().unwrap().write_all(input);
        Run::wait_for(child, model)
    }

    /// Runs a subcommand that needs no model.
    pub fn cli(&self, args: &[&str]) -> Run {
        self.run(args, vec![], b"")
    }

    /// Runs one task with `exec --json`.
    pub fn exec(&self, steps: Vec<Step>, flags: &[&str]) -> Run {
        self.run(&[&["exec", "Make the change.", "--json"], flags].concat(), steps, b"")
    }

    /// Says whether this system allows user namespaces. If not, it reports the test as skipped, or fails it in CI.
    pub fn has_full_sandbox(&self) -> bool {
        self.has_sandbox("sandbox: namespaces")
    }

    /// Says whether `doctor` ticks this line. If not, it reports the test as skipped, or fails it in CI.
    pub fn has_sandbox(&self, line: &str) -> bool {
        if self.cli(&["doctor"]).out.contains(&format!("✓ {line}")) {
            return true;
        }
        assert!(std::env::var_os("CI").is_none(), "CI needs {line}");
        report_skip(&format!("this system lacks {line}"));
        false
    }

    /// Runs the program while `path` is locked, as the child of a killed program may leave it. The lock goes once the
    /// program has opened the file. Returns all that the program printed.
    #[cfg(target_os = "linux")]
    pub fn run_past_lingering_lock(&self, path: &Path, args: &[&str]) -> String {
        let lock = std::fs::File::open(path).unwrap();
        lock.lock().unwrap();
        let model = Model::start(vec![], "");
        let mut child = self.spawn(&model, args);
        drop(child.stdin.take());
        let open_files = format!("/proc/{}/fd", child.id());
        until("the program to open the file", || {
            let mut files = std::fs::read_dir(&open_files).into_iter().flatten().flatten();
            files.any(|file| file.path().read_link().is_ok_and(|target| target == path))
                || child.try_wait().unwrap().is_some()
        });
        lock.unlock().unwrap();
        let run = Run::wait_for(child, model);
        run.out + &run.err
    }

    /// Says whether a process runs in the project with `word` in its command line.
    pub fn has_process(&self, word: &str) -> bool {
        let matches = |process: &Path| {
            process.join("cwd").read_link().is_ok_and(|cwd| cwd == self.repo)
                && std::fs::read_to_string(process.join("cmdline")).is_ok_and(|line| line.contains(word))
        };
        std::fs::read_dir("/proc").into_iter().flatten().flatten().any(|process| matches(&process.path()))
    }
}

impl Run {
    /// Waits for the program to end, and asserts that it did not panic or send an invalid request.
    fn wait_for(child: Child, model: Model) -> Self {
        let output = child.wait_with_output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        lacks(&err, &["panicked"]);
        model.assert_requests_are_valid();
        Self { code: output.status.code().unwrap(), out, err, model }
    }

    /// Returns the JSON report.
    #[track_caller]
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("no report (exit {}): {}", self.code, self.err))
    }

    /// Asserts the exit code and the verdict.
    #[track_caller]
    pub fn ends(self, code: i32, verdict: &str) -> Self {
        assert_eq!(
            (self.code, self.report()["verdict"].as_str()),
            (code, Some(verdict)),
            "{:#}\n{}",
            self.report(),
            self.err
        );
        self
    }
}
