//! A model that plays every role, and small projects for it to work on.

use serde_json::Value;

use crate::model::*;
use crate::world::*;

/// What a request asks of which role.
pub struct Asked<'a> {
    pub role: &'a str,
    pub task: &'a str,
    /// Whether the role has already made a call in this session.
    pub has_acted: bool,
}

impl<'a> Asked<'a> {
    pub fn of(request: &'a Value) -> Self {
        let instructions = request["instructions"].as_str().unwrap();
        let items = request["input"].as_array().unwrap();
        Self {
            role: instructions.rsplit("the agent `").next().unwrap().split('`').next().unwrap(),
            task: items.iter().filter_map(|item| item["content"].as_str()).find(|text| !text.starts_with('<')).unwrap(),
            has_acted: items.iter().any(|item| item["output"].is_string()),
        }
    }

    /// Whether the role is about to start on the feature with this number.
    pub fn starts(&self, role: &str, number: u32) -> bool {
        self.role == role && !self.has_acted && self.task.split(':').next().unwrap().ends_with(&format!("F00{number}"))
    }

    pub fn is_retry(&self) -> bool {
        self.task.contains("<to_fix>")
    }
}

pub fn approve() -> Step {
    say(r#"{"answers": [{"item": 1, "holds": true}], "approve": true}"#)
}

/// A script in which `act` chooses each step. Where it does not, the reviewer approves and the others say "Done.".
pub fn team(act: impl Fn(&Asked) -> Option<Step> + Send + Sync + 'static) -> Vec<Step> {
    let step = decide(move |request| {
        let asked = Asked::of(request);
        act(&asked).unwrap_or_else(|| if asked.role == "reviewer" { approve() } else { say("Done.") })
    });
    vec![step; 200]
}

/// A team whose developer of each feature writes `partN.txt`, for which [`part`] tests.
pub fn builders() -> Vec<Step> {
    team(write_part)
}

pub fn write_part(asked: &Asked) -> Option<Step> {
    let number = (1..=9).find(|number| asked.starts("developer", *number))?;
    Some(shell(&format!("echo done > part{number}.txt")))
}

/// A feature that is not core, with one test case and one criterion.
pub fn feature(number: u32, status: &str, test: &str) -> String {
    format!(
        "## F00{number}: Part {number}\n- Priority: {number}\n- Status: {status}\n- Test cases:\n  - `{test}`\n\
         - Acceptance criteria:\n  - It is done\n\n"
    )
}

/// A pending feature whose test case looks for `partN.txt`.
pub fn part(number: u32) -> String {
    feature(number, "pending", &format!("grep -q done part{number}.txt"))
}

/// A repository with this feature list and these other files.
pub fn project(list: &[String], files: &[(&str, &str)]) -> World {
    World::new(&[&[(".ai/feature_list.md", list.concat().as_str()), (".gitignore", "__pycache__/\n")], files].concat())
}

pub fn run(world: &World, steps: Vec<Step>, flags: &[&str]) -> Run {
    world.run(&[&["features", "run", "--yes"], flags].concat(), steps, b"")
}

/// The task of each session of a role, in order.
pub fn tasks_of(run: &Run, role: &str) -> Vec<String> {
    let requests = run.model.requests();
    let opens_session =
        |request: &&Value| request["input"].as_array().unwrap().iter().all(|item| item["role"] != "assistant");
    let asked = requests.iter().filter(opens_session).map(Asked::of);
    asked.filter(|asked| asked.role == role && !asked.has_acted).map(|asked| asked.task.to_owned()).collect()
}

#[track_caller]
pub fn ends_with_code(run: &Run, code: i32) {
    assert_eq!(run.code, code, "{}\n{}", run.out, run.err);
}
