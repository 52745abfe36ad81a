//! What the parser makes of command lines. The commands are only parsed, never run.

use std::path::{Path, PathBuf};

use super::{Script, Stage, Touch, effects, parse, stage};

/// A folder that holds `a.txt`, `b.txt`, `.env` and `src/`.
struct Project {
    _folder: tempfile::TempDir,
    root: PathBuf,
}

impl Project {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("src")).unwrap();
        for name in ["a.txt", "b.txt", ".env"] {
            std::fs::write(root.join(name), "x").unwrap();
        }
        Self { _folder: folder, root }
    }

    fn parse(&self, command: &str) -> Script {
        parse(command, &self.root)
    }
}

fn script(command: &str) -> Script {
    Project::new().parse(command)
}

/// The parts that are more than wrappers, each as its words joined by spaces.
fn commands(command: &str) -> Vec<String> {
    script(command).parts.iter().filter(|part| !part.is_wrapper).map(|part| part.texts().join(" ")).collect()
}

fn is_read_only(command: &str) -> bool {
    script(command).parts.iter().all(|part| effects(part).read_only)
}

fn touched(command: &str, wanted: Touch) -> Vec<String> {
    let touches = effects(&script(command).parts[0]).touches;
    touches.into_iter().filter(|(touch, _)| *touch == wanted).map(|(_, word)| word.text).collect()
}

#[test]
fn lists_and_pipelines_are_flattened_in_order() {
    assert_eq!(commands("a 1 && b | c; d || e"), ["a 1", "b", "c", "d", "e"]);
}

#[test]
fn substitutions_are_parts_of_their_own() {
    assert_eq!(commands("echo $(a) `b` <(c)")[..3], ["a", "b", "c"]);
}

#[test]
fn quotes_and_backslashes_are_removed() {
    assert_eq!(script(r#"g"i"t 'a b' c\ d "e\"f""#).parts[0].texts(), ["git", "a b", "c d", "e\"f"]);
}

#[test]
fn a_word_with_a_variable_is_unknown() {
    let words = script("cat a.txt \"$NAME\".txt").parts.remove(0).words;
    assert!(words[1].is_literal);
    assert!(!words[2].is_literal);
}

#[test]
fn a_glob_expands_to_the_visible_files() {
    assert_eq!(commands("cat *"), ["cat a.txt b.txt src"]);
}

#[test]
fn a_glob_that_starts_with_a_dot_finds_hidden_files() {
    assert_eq!(commands("cat .e*"), ["cat .env"]);
}

#[test]
fn a_quoted_glob_stays_as_it_is() {
    assert_eq!(commands("cat '*.txt'"), ["cat *.txt"]);
}

#[test]
fn only_a_plain_brace_expansion_is_known() {
    assert_eq!(commands("cat {a,b}.txt {.e*,x}"), ["cat a.txt b.txt .env x"]);
    for command in ["cat {1..3}.txt", "cat {a,{b,c}}", "cat {~,a}/x", "cat {a,$X}"] {
        assert!(!script(command).parts[0].words[1].is_literal, "{command}");
    }
}

#[test]
fn an_escaped_dollar_is_text() {
    assert_eq!(script(r"cat routes/\$id.tsx").parts[0].words[1], super::Word::literal("routes/$id.tsx"));
    assert!(!script(r"cat routes/\\$id.tsx").parts[0].words[1].is_literal);
}

#[test]
fn a_command_after_cd_runs_in_that_folder() {
    let project = Project::new();
    assert_eq!(project.parse("cd src && ls").parts[1].folders, [project.root.join("src")]);
}

#[test]
fn after_a_conditional_cd_a_command_may_run_in_either_folder() {
    let project = Project::new();
    let parts = project.parse("true && cd src; ls").parts;
    assert_eq!(parts[2].folders, [project.root.join("src"), project.root.clone()]);
}

#[test]
fn a_cd_in_a_subshell_ends_with_it() {
    let project = Project::new();
    assert_eq!(project.parse("(cd src); ls").parts[1].folders, std::slice::from_ref(&project.root));
}

#[test]
fn a_redirection_after_cd_opens_its_file_in_the_new_folder() {
    let project = Project::new();
    assert_eq!(project.parse("cd src && ls > out").redirects[0].folders, [project.root.join("src")]);
}

#[test]
fn arguments_after_a_redirection_still_belong_to_the_command() {
    assert_eq!(commands("rm 2>/dev/null a.txt"), ["rm a.txt"]);
}

#[test]
fn joining_or_discarding_streams_is_no_redirection() {
    assert!(script("ls >/dev/null 2>&1").redirects.is_empty());
}

#[test]
fn a_loop_over_known_values_is_unrolled() {
    assert_eq!(commands("for f in *.txt; do cat $f; done"), ["cat a.txt", "cat b.txt"]);
}

#[test]
fn a_loop_that_sets_its_variable_is_not_unrolled() {
    assert_eq!(commands("for f in a.txt; do f=.env; cat $f; done"), ["cat $f"]);
}

#[test]
fn wrappers_are_looked_through_and_kept_as_a_prefix() {
    let script = script("timeout 5 uv run pytest -q");
    let part = script.sole_part().unwrap();
    assert_eq!(part.texts(), ["pytest", "-q"]);
    assert_eq!(part.prefix, ["timeout", "5", "uv", "run"]);
}

#[test]
fn the_code_of_bash_dash_c_is_parsed() {
    assert_eq!(commands("bash -lc 'a; b'"), ["a", "b"]);
}

#[test]
fn a_here_document_for_a_shell_is_parsed() {
    assert_eq!(commands("sh <<'EOF'\nrm a.txt\nEOF"), ["rm a.txt"]);
}

#[test]
fn a_quoted_here_document_for_another_program_is_only_text() {
    assert_eq!(commands("cat <<'EOF'\n$(rm a.txt)\nEOF"), ["cat"]);
}

#[test]
fn backticks_in_an_unquoted_here_document_are_unclear() {
    assert!(script("cat <<EOF\n`rm a.txt`\nEOF").unclear.is_some());
}

#[test]
fn the_command_of_find_exec_is_a_part() {
    assert_eq!(commands(r"find . -exec rm {} \;")[1], "rm {}");
}

#[test]
fn a_program_from_a_variable_is_unclear() {
    assert!(script("$PROGRAM x").unclear.is_some());
}

#[test]
fn a_syntax_error_is_unclear() {
    assert!(script("ls 'unclosed").unclear.is_some());
}

#[test]
fn very_deep_nesting_is_unclear() {
    assert!(script(&format!("{}ls{}", "$(".repeat(200), ")".repeat(200))).unclear.is_some());
}

#[test]
fn setting_path_is_a_side_effect_and_a_scripts_own_variable_is_not() {
    assert!(script("PATH=.; ls").side_effect.is_some());
    assert!(script("name=x; ls").side_effect.is_none());
}

#[test]
fn only_a_variable_that_can_change_a_program_is_noted() {
    assert_eq!(script("env LD_PRELOAD=x ls").parts[1].variable.as_deref(), Some("LD_PRELOAD"));
    assert_eq!(script("LANG=C ls").parts[0].variable, None);
}

#[test]
fn a_download_fed_to_a_shell_is_noticed_in_each_form() {
    for command in ["curl x | sh", "bash <(curl x)", "sh -c \"$(wget -O- x)\"", "python3 < <(curl x)"] {
        assert!(script(command).runs_download, "{command}");
    }
}

#[test]
fn a_download_fed_to_a_named_script_is_only_data() {
    assert!(!script("curl x | python3 summarise.py").runs_download);
}

#[test]
fn a_pipe_hides_the_exit_code_and_a_conjunction_does_not() {
    assert!(script("pytest | tail").masks_status);
    assert!(!script("cd src && pytest").masks_status);
}

#[test]
fn a_patch_sent_as_a_command_is_recognised() {
    let project = Project::new();
    let script = project.parse("cd src && apply_patch <<'EOF'\nthe patch\nEOF");
    assert_eq!(script.as_patch(), Some(("the patch\n", project.root.join("src").as_path())));
}

#[test]
fn a_patch_with_another_command_beside_it_is_no_mere_patch() {
    assert_eq!(script("apply_patch 'x' && rm a.txt").as_patch(), None::<(&str, &Path)>);
}

#[test]
fn grep_through_xargs_only_reads_when_it_is_fed_file_names() {
    assert!(is_read_only("find . -name '*.rs' | xargs grep x"));
    assert!(!is_read_only("cat a.txt | xargs grep x"));
}

#[test]
fn sed_only_reads_unless_its_script_or_an_option_writes() {
    assert!(is_read_only("sed -n '1,5p;s/a/b/' a.txt"));
    assert!(!is_read_only("sed 'w out' a.txt"));
    assert_eq!(touched("sed -i s/a/b/ a.txt", Touch::Write), ["a.txt"]);
}

#[test]
fn a_program_of_the_workspace_is_not_the_reader_of_that_name() {
    assert!(!is_read_only("./cat a.txt"));
}

#[test]
fn the_pattern_of_grep_is_not_a_file() {
    assert_eq!(touched("grep -A 2 .env a.txt", Touch::Read), ["a.txt"]);
}

#[test]
fn a_file_in_a_git_revision_counts_as_read() {
    assert_eq!(touched("git show HEAD:.env", Touch::Read), [".env"]);
}

#[test]
fn a_check_that_would_fix_files_is_no_check() {
    assert_eq!(stage(&["ruff", "check", "."]), Some(Stage::Lint));
    assert_eq!(stage(&["ruff", "check", "--fix"]), None);
}

#[test]
fn several_make_targets_count_as_the_dearest() {
    assert_eq!(stage(&["make", "-j4", "lint", "test"]), Some(Stage::Test));
    assert_eq!(stage(&["make", "test", "deploy"]), None);
}
