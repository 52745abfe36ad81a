//! Decides whether a failed run is the fault of the machine, which the user must mend, or of the code.

use crate::exec::ViewFile;
use crate::text::{self, pattern};
use crate::validate::findings::Failure;
use crate::validate::symptom::Symptom;
use crate::validate::{Check, Run};

/// A shorter name would be found in almost any task.
const MIN_NAME_BYTES: usize = 3;
/// The shell's exit code for a file that may not be executed.
const NOT_EXECUTABLE: i32 = 126;

/// A failed run, with what is known about the turn.
pub struct Blame<'a> {
    /// The user's request and the plan.
    pub task: &'a str,
    /// Each changed file as it was before the turn.
    pub before: &'a [ViewFile],
    pub check: &'a Check,
    pub run: &'a Run,
}

impl Blame<'_> {
    /// Whether the output shows any sign that the machine is at fault.
    pub fn may_be_environment(&self) -> bool {
        self.run.sandbox_denial.is_some() || self.symptom().is_some()
    }

    /// Returns what the user must do, if the machine and not the turn made the check fail.
    pub fn environment_advice(&self, baseline: Option<&Run>) -> Option<String> {
        let symptom = self.symptom();
        let advice = match (&self.run.sandbox_denial, &symptom) {
            (Some(denial), _) => denial.advice(&self.check.body),
            (None, Some(symptom)) if self.predates_turn(symptom, baseline) && self.symptom_explains_run() => {
                symptom.advice()
            }
            _ => return None,
        };
        // Without its service a test fails in any way at all. Only a run that lacked it too can show the code at fault.
        if self.run.refused_service().is_some() {
            let is_comparable = baseline.is_some_and(|baseline| baseline.refused_service().is_some());
            return if is_comparable && self.breaks_working_tests(baseline) { None } else { Some(advice) };
        }
        let lacks_program = matches!(symptom, Some(Symptom::MissingProgram(_)));
        // If the task is to fix a test that needs the network, being offline is no excuse.
        let must_work_offline = symptom == Some(Symptom::NoNetwork)
            && self.run.findings.failures.iter().any(|failure| self.is_named_in_task(failure));
        let is_code_at_fault = self.breaks_working_tests(baseline)
            || (!lacks_program && self.fails_an_assertion(baseline))
            || must_work_offline;
        if is_code_at_fault { None } else { Some(advice) }
    }

    /// Whether the task names a failing test by its own name, its function or its file.
    pub fn is_named_in_task(&self, failure: &Failure) -> bool {
        if !failure.is_test {
            return false;
        }
        let own_name = pattern!(r"::| [›>] ").split(&failure.name).last().unwrap_or_default();
        let mut names = vec![own_name];
        names.extend(pattern!(r"\btest_\w+|\bTest[A-Z_]\w*").find_iter(&failure.name).map(|name| name.as_str()));
        for part in pattern!(r"::| [›>] | \(|\)|\[.*").split(&failure.name) {
            let file_name = part.rsplit('/').next().unwrap_or(part);
            names.extend([part, file_name].into_iter().filter(|name| name.contains('.')));
        }
        names.into_iter().any(|name| self.task_mentions(name))
    }

    /// Returns the run's symptom, unless what is missing is the agent's own to write.
    fn symptom(&self) -> Option<Symptom> {
        match self.run.symptom()? {
            Symptom::MissingDependency(name) | Symptom::MissingScript(name) if self.is_own_module(&name) => None,
            symptom => Some(symptom),
        }
    }

    fn predates_turn(&self, symptom: &Symptom, baseline: Option<&Run>) -> bool {
        if self.run.exit_reason.code() == Some(NOT_EXECUTABLE) && !self.changed_the_checks_script() {
            return true;
        }
        match (baseline, symptom) {
            (Some(baseline), _) => baseline.symptom().as_ref() == Some(symptom),
            (None, Symptom::MissingDependency(name)) => !self.introduced(name),
            (None, _) => true,
        }
    }

    /// A missing piece does not explain a run in which other tests work, unless it is the user's check's one failure.
    fn symptom_explains_run(&self) -> bool {
        !self.run.has_passing_tests() || (self.check.is_from_user && self.run.findings.failures.len() <= 1)
    }

    /// Whether tests can pass on this machine, and one fails that did not before the turn.
    fn breaks_working_tests(&self, baseline: Option<&Run>) -> bool {
        let findings = &self.run.findings;
        let has_new_failure = match baseline {
            Some(baseline) => findings.new_since(&baseline.findings).iter().any(|failure| failure.is_test),
            // With nothing to compare with, a failure after a change is taken to be new.
            None => !self.before.is_empty() && findings.failures.iter().any(|failure| failure.is_test),
        };
        has_new_failure && (self.run.has_passing_tests() || baseline.is_some_and(Run::has_passing_tests))
    }

    /// A failed assertion is the code's doing, whatever else went wrong, unless it is an old failure.
    fn fails_an_assertion(&self, baseline: Option<&Run>) -> bool {
        let is_excused = !self.check.is_from_user
            && baseline.is_some_and(|baseline| self.run.findings.new_since(&baseline.findings).is_empty());
        !is_excused && pattern!(r"(?m)^(E +)?AssertionError|^E +assert ").is_match(&self.run.output)
    }

    fn changed_the_checks_script(&self) -> bool {
        let mut file_names = self.before.iter().filter_map(|(path, _)| path.file_name());
        file_names.any(|name| has_word_in_any_case(&self.check.body, &name.to_string_lossy()))
    }

    /// Whether a changed file names this module, and none of them did before the turn.
    fn introduced(&self, module: &str) -> bool {
        self.before.iter().all(|(_, before)| !has_word_in_any_case(&before.text(), module))
            && self.before.iter().any(|(path, _)| text::read(path).is_ok_and(|now| has_word_in_any_case(&now, module)))
    }

    /// Whether the task is about this module, or the project itself holds it.
    fn is_own_module(&self, name: &str) -> bool {
        let is_changed = self.before.iter().any(|(path, _)| path.with_extension("").iter().any(|part| part == name));
        let is_in_project = [name, &format!("{name}.py")].iter().any(|file| self.check.folder.join(file).exists());
        self.task_mentions(name) || is_changed || is_in_project
    }

    fn task_mentions(&self, name: &str) -> bool {
        name.len() >= MIN_NAME_BYTES && has_word_in_any_case(self.task, name)
    }
}

fn has_word_in_any_case(text: &str, word: &str) -> bool {
    crate::text::has_word(&text.to_lowercase(), &word.to_lowercase())
}
