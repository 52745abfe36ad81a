//! One feature of the list, and its status.

/// The priority of a feature that does not state one.
const DEFAULT_PRIORITY: u32 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Status {
    #[default]
    Pending,
    /// The developer is working on it.
    InProgress,
    /// It is being tested and reviewed.
    Testing,
    /// An attempt failed, and it is going back to the developer.
    Bug,
    /// It was completed, but its test cases fail again.
    Regression,
    Completed,
    /// It was given up and rolled back. Only the user can reopen it.
    Blocked,
}

impl Status {
    /// Every status, in the order in which the board shows them.
    pub const ALL: [Self; 7] =
        [Self::Regression, Self::Bug, Self::InProgress, Self::Testing, Self::Pending, Self::Blocked, Self::Completed];

    /// The status as it is written in the list.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::InProgress => "in_progress",
            Self::Testing => "testing",
            Self::Bug => "bug",
            Self::Regression => "regression",
            Self::Completed => "completed",
            Self::Blocked => "blocked",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Feature {
    /// Such as `F001`.
    pub id: String,
    pub title: String,
    pub category: String,
    pub description: String,
    /// Features with a lower number are built first.
    pub priority: u32,
    /// A core feature is retested however slow the tests are, cannot be deleted, and changes only with a stated reason.
    pub is_core: bool,
    pub status: Status,
    pub estimate_minutes: Option<u64>,
    /// The ids of the features that must be completed first.
    pub dependencies: Vec<String>,
    pub steps: Vec<String>,
    /// The test cases: shell commands that must all pass.
    pub tests: Vec<String>,
    pub security_checks: Vec<String>,
    /// The acceptance criteria.
    pub criteria: Vec<String>,
    pub change_reason: String,
    pub blocked_reason: String,
    pub lines: FeatureLines,
}

/// Where a feature's parts stand in the file, as line indexes from 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FeatureLines {
    pub heading: usize,
    pub status: Option<usize>,
    pub blocked_reason: Option<usize>,
    /// The last line that names a dependency.
    pub dependencies: usize,
}

impl Feature {
    /// A feature of which only the heading has been read.
    pub fn new(id: String, title: String, heading_line: usize) -> Self {
        let lines = FeatureLines { heading: heading_line, ..FeatureLines::default() };
        Self { id, title, priority: DEFAULT_PRIORITY, lines, ..Self::default() }
    }

    /// What the feature asks for, without its status, as the roles are told it.
    ///
    /// The stored hashes of core features are made from this text. If its form changed, they would all seem edited.
    pub fn definition(&self) -> String {
        let lists = [
            ("Depends on", &self.dependencies),
            ("Steps", &self.steps),
            ("Test cases", &self.tests),
            ("Security checks", &self.security_checks),
            ("Acceptance criteria", &self.criteria),
        ];
        let mut text = format!("{}: {}\n{}\n", self.id, self.title, self.description);
        for (label, items) in lists {
            if !items.is_empty() {
                text += &format!("{label}:\n- {}\n", items.join("\n- "));
            }
        }
        text
    }

    /// What the feature asks for in words, without its test cases.
    pub fn prose(&self) -> String {
        Self { tests: Vec::new(), ..self.clone() }.definition()
    }

    /// Whether the two ask for the same behaviour, whatever their titles, order and dependencies.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        self.description == other.description
            && self.steps == other.steps
            && self.tests == other.tests
            && self.security_checks == other.security_checks
            && self.criteria == other.criteria
    }
}
