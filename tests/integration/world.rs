//! A home folder and a repository. Not under the temp folder, which the sandbox leaves writable.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::model::{Model, Step, read, replace};

pub const BINARY: &str = env!("CARGO_BIN_EXE_coder-tui");
pub const KEY: &str = "test-key-7f3a9c51d2e8";
pub const BUG: &str = "total() { echo $(($1 - $2)); }";
pub const FIX: &str = "total() { echo $(($1 + $2)); }";
/// Its tests speak TAP, so that they need nothing but a shell.
pub const TESTS: &str = ". ./cart.sh\nif [ \"$(total 2 3)\" = 5 ]; then echo 'ok 1 - adds'; else echo 'not ok 1 - adds'; status=1; fi\n[ -f more.sh ] && . ./more.sh\nexit ${status:-0}\n";

pub struct World {
    pub _root: tempfile::TempDir,
    pub repo: PathBuf,
    pub state: PathBuf,
    pub aside: &'static str,
    pub env: Vec<(String, String)>,
}

pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
    pub model: Model,
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

#[track_caller]
pub fn lacks(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    parts.iter().for_each(|part| assert!(!text.contains(part), "{part:?} is in:\n{text}"));
}

pub fn fix() -> Vec<Step> {
    vec![read("cart.sh"), replace("cart.sh", BUG, FIX)]
}

pub fn numbered_lines() -> String {
    (1..=40).map(|number| format!("line {number}\n")).collect()
}

impl World {
    pub fn without_git(files: &[(&str, &str)]) -> Self {
        let root =
            tempfile::Builder::new().prefix(".coder-tui-test-").tempdir_in(std::env::home_dir().unwrap()).unwrap();
        let [repo, state, home] =
            ["home/shop", "state", "home"].map(|name| root.path().canonicalize().unwrap().join(name));
        [&repo, &state].iter().for_each(|folder| std::fs::create_dir_all(folder).unwrap());
        std::fs::write(
            home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        )
        .unwrap();
        let own = |name: &str, usual: &str| {
            std::env::var(name).unwrap_or(std::env::home_dir().unwrap().join(usual).display().to_string())
        };
        let env = [
            ("PATH", own("PATH", "")),
            ("CARGO_HOME", own("CARGO_HOME", ".cargo")),
            ("RUSTUP_HOME", own("RUSTUP_HOME", ".rustup")),
            ("HOME", home.display().to_string()),
            ("CODER_TUI_HOME", state.display().to_string()),
            ("OPENAI_API_KEY", KEY.into()),
            ("HF_HUB_OFFLINE", "1".into()),
            ("TERM", "xterm".into()),
        ];
        let world = Self {
            _root: root,
            repo,
            state,
            aside: "A summary.",
            env: env.map(|(name, value)| (name.to_owned(), value)).into(),
        };
        files.iter().for_each(|(name, text)| world.write(name, text));
        world
    }

    pub fn new(files: &[(&str, &str)]) -> Self {
        let world = Self::without_git(files);
        world.sh("git init -q && git add -A && git commit -q --allow-empty -m start");
        world
    }

    /// A project whose one test fails until `fix` has run.
    pub fn shop(more: &[(&str, &str)]) -> Self {
        Self::new(
            &[
                &[("cart.sh", &*format!("{BUG}\n")), ("test.sh", TESTS), ("AGENTS.md", "Test with `sh test.sh`.\n")],
                more,
            ]
            .concat(),
        )
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.repo.join(name).parent().unwrap()).unwrap();
        std::fs::write(self.repo.join(name), content).unwrap();
    }

    pub fn configure(&self, toml: &str) {
        std::fs::write(self.state.join("config.toml"), toml).unwrap();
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

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let output = self.command("sh").args(["-c", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn stored(&self) -> String {
        self.sh("find \"$CODER_TUI_HOME\" -type f -exec cat {} + 2>/dev/null; true")
    }

    pub fn spawn(&self, model: &Model, args: &[&str]) -> Child {
        self.command(BINARY)
            .args(args.iter().map(|arg| arg.replace("{url}", &model.url)))
            .env("OPENAI_BASE_URL", &model.url)
            .spawn()
            .unwrap()
    }

    pub fn run(&self, args: &[&str], steps: Vec<Step>, input: &[u8]) -> Run {
        let model = Model::start(steps, self.aside);
        let mut child = self.spawn(&model, args);
        child.stdin.take().unwrap().write_all(input).ok();
        let output = child.wait_with_output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        lacks(&err, &["panicked"]);
        model.requests();
        Run { code: output.status.code().unwrap(), out, err, model }
    }

    pub fn cli(&self, args: &[&str]) -> Run {
        self.run(args, vec![], b"")
    }

    pub fn exec(&self, steps: Vec<Step>, flags: &[&str]) -> Run {
        self.run(&[&["exec", "Make the change.", "--json"], flags].concat(), steps, b"")
    }

    /// Some systems forbid the namespaces that private views need. CI insists on them.
    pub fn has_full_sandbox(&self) -> bool {
        let has_it = self.cli(&["doctor"]).out.contains("✓ private views");
        assert!(has_it || std::env::var_os("CI").is_none(), "CI needs user namespaces");
        has_it
    }

    pub fn has_process(&self, word: &str) -> bool {
        let is_it = |process: &Path| {
            process.join("cwd").read_link().is_ok_and(|cwd| cwd == self.repo)
                && std::fs::read_to_string(process.join("cmdline")).is_ok_and(|line| line.contains(word))
        };
        std::fs::read_dir("/proc").into_iter().flatten().flatten().any(|process| is_it(&process.path()))
    }
}

impl Run {
    #[track_caller]
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("no report (exit {}): {}", self.code, self.err))
    }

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
