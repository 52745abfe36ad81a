//! C and C++, with CMake and Meson. Their makefiles are read like any other, in `shell.rs`.

use std::num::NonZero;

use crate::lang::LineKind::{FailedTest, MissingDependency, StoppedEarly, TestProgram, Totals};
use crate::lang::package::quote;
use crate::lang::probes::Probes;
use crate::lang::tool::has_option;
use crate::lang::{Cache, Grammar, KeepGoing, Language, Package, Tool};
use crate::text::pattern;

/// So many CMake files are searched for tests.
const MAX_SEARCHED_FILES: usize = 200;

pub static C: Language = Language {
    name: "C and C++",
    extensions: "c h cc cpp cxx hh hpp hxx",
    manifests: "CMakeLists.txt meson.build",
    settings: "*.cmake CMakePresets.json meson_options.txt meson.options Makefile.am configure.ac",
    test_files: "*_unittest.cc *_unittest.cpp *Test.cpp *Tests.cpp",
    rebuildable_markers: "CMakeCache.txt meson-private",
    caches: &[Cache { moved_by: &[("CCACHE_DIR", "")], ..Cache::DEFAULT }],
    grammars: &[Grammar {
        name: "C",
        extensions: "c h",
        language: || tree_sitter_c::LANGUAGE.into(),
        is_exact: false,
        tests: TESTS,
        probes: &PROBES,
        doc_tests: |_, _| Vec::new(),
    }],
    tools: &[
        Tool::test("ctest").after_a_build(),
        Tool::test("meson test").only_when(|args| !has_option(args, "--wrapper --gdb --no-rebuild")),
        Tool::build("cmake --build").only_when(|args| only_match(args, pattern!(r"^(\w[\w/-]*|\.|--parallel|-j\d*)$"))),
        Tool::build("cmake -S . -B").only_when(|args| only_match(args, pattern!(r"^(\w[\w/-]*|-D\w*TEST\w*=ON)$"))),
        Tool::build("meson setup").only_when(|args| only_match(args, pattern!(r"^\w[\w/-]*$"))),
        Tool::lint("clang-tidy"),
        Tool::lint("cppcheck"),
        Tool::format("clang-format").formatting("c h cc cpp cxx hh hpp hxx", |start, file| {
            format!("{start} --assume-filename={}", quote(&file.to_string_lossy()))
        }),
    ],
    usual_checks: |package| cmake_check(package).or_else(|| meson_check(package)).into_iter().collect(),
    output: &[
        // CTest.
        (TestProgram, r"^ *\d+/\d+ Test +#\d+: (?<passed>.+?) \.* +Passed "),
        (TestProgram, r"^ *\d+/\d+ Test +#\d+: (?<skipped>.+?) \.*\*\*\*(?:Skipped|Not Run \(Disabled\))"),
        (TestProgram, r"^ *\d+/\d+ Test +#\d+: (?<failed>.+?) \.+.*\*\*\*"),
        (Totals, r"^No tests were found!!!|^No tests defined\.$"),
        // Meson.
        (TestProgram, r"^ *\d+/\d+ (?<passed>.+?) +(?:OK|EXPECTEDFAIL) +[\d.]+s"),
        (TestProgram, r"^ *\d+/\d+ (?<skipped>.+?) +SKIP +[\d.]+s"),
        (TestProgram, r"^ *\d+/\d+ (?<failed>.+?) +(?:FAIL|ERROR|TIMEOUT|UNEXPECTEDPASS) +[\d.]+s"),
        // GoogleTest and Unity.
        (Totals, r"^\[  (?:PASSED  \] (?<passed>\d+)|FAILED  \] (?<failed>\d+)|SKIPPED \] (?<skipped>\d+)) tests?"),
        (FailedTest, r"^\[  FAILED  \] ([^\s,]+)"),
        (FailedTest, r"^(?:\S*/)?(\S+\.c):\d+:(\w+):FAIL"),
        (
            StoppedEarly,
            r"^\S+\.[ch][a-z]{0,2}:\d+:\d+: (?:fatal )?error: |ld returned 1 exit status|linker command failed",
        ),
        (StoppedEarly, r"^\S+: .*: Assertion .* failed\.$"),
        (MissingDependency, r"fatal error: (\S+): No such file or directory|ld: cannot find -l([\w+-]+)"),
        (MissingDependency, r#"Could NOT find (\w+) \(missing|ERROR: Dependency "(\S+)" not found"#),
    ],
    keep_going: KeepGoing {
        edits: &[
            (r"(ctest[^&;]*) --output-on-failure", r"\1"),
            (r"(^|[ /])ctest( |$)", r"\1ctest --output-on-failure\2"),
            (" --stop-on-failure", ""),
        ],
        builders: r"cc|gcc|clang|(c|g|clang)\+\+|ld|ninja|cmake|meson (setup|compile)",
        ..KeepGoing::DEFAULT
    },
    ..Language::DEFAULT
};

/// C has no mark for a test, so each function of a test file that takes nothing is taken for one.
const TESTS: &str = r#"
((function_definition
   declarator: (function_declarator declarator: (identifier) @name parameters: (_) @parameters)
   body: (_) @body) @test
 (#match? @parameters "^\\((void( ?\\*\\* ?\\w+)?)?\\)$") (#not-match? @name "^(main|set[Uu]p|tear[Dd]own)$"))
((call_expression function: (identifier) @callee) @skip (#match? @callee "^(TEST_IGNORE|SKIP|skip$)"))
"#;

const PROBES: Probes = Probes {
    query: r#"
(compound_statement (_) @statement)
(case_statement [(declaration) (statement)] @statement)
(preproc_if (statement) @statement)
(preproc_ifdef (statement) @statement)
(preproc_elif (statement) @statement)
(preproc_else (statement) @statement)
[(function_definition) (case_statement) (else_clause)] @guard
(if_statement consequence: (_) @bare)
(else_clause (_) @bare)
(for_statement body: (_) @bare)
(while_statement body: (_) @bare)
(labeled_statement (statement) @bare)
[(preproc_def) (preproc_function_def)] @declaration
"#,
    statement: r#"{ static char probe_done; if (!probe_done) { probe_done = 1; probe_close(probe_creat("{mark}", 384)); } } "#,
    // No header file is included, as that would come before the macros by which a file chooses its features.
    header: r#"#pragma GCC diagnostic ignored "-Wdeclaration-after-statement"
#ifndef PROBE_SYMBOL
#define PROBE_QUOTE(prefix) #prefix
#define PROBE_SYMBOL(prefix, name) PROBE_QUOTE(prefix) name
extern int probe_creat(const char *, unsigned) __asm__(PROBE_SYMBOL(__USER_LABEL_PREFIX__, "creat"));
extern int probe_close(int) __asm__(PROBE_SYMBOL(__USER_LABEL_PREFIX__, "close"));
#endif
#line 1
"#,
    looks_for_runner: r#"getenv\("(CTEST|GTEST|MESON_TEST)"#,
    ..Probes::DEFAULT
};

fn only_match(args: &[&str], allowed: &regex::Regex) -> bool {
    args.iter().all(|arg| allowed.is_match(arg))
}

/// Builds and then tests, in one check: CTest by itself would run the old programs.
fn cmake_check(package: &Package) -> Option<String> {
    if !package.has("CMakeLists.txt") || package.is_below("CMakeLists.txt") {
        return None;
    }
    let files = package.files_named("CMakeLists.txt *.cmake").take(MAX_SEARCHED_FILES);
    let scripts = files.map(|file| package.read(file)).collect::<Vec<_>>().join("\n");
    let has_tests = pattern!(r"(?im)^[^#\n]*\b(enable_testing *\(|add_test *\(|include *\( *CTest)").is_match(&scripts);
    let mut steps = Vec::new();
    let folder = match configured_folder(package, "CMakeCache.txt") {
        Some(folder) => folder,
        None if has_tests => {
            let folder = unused_folder(package);
            steps.push(format!("cmake -S . -B {folder}{}", test_options(&package.read("CMakeLists.txt"))));
            folder.to_owned()
        }
        None => return None,
    };
    let jobs = std::thread::available_parallelism().map_or(1, NonZero::get);
    steps.push(format!("cmake --build {folder} -j{jobs}"));
    if has_tests {
        steps.push(format!("ctest --test-dir {folder} --output-on-failure"));
    }
    Some(steps.join(" && "))
}

/// Returns the arguments that turn on the options by which a project's tests are built.
fn test_options(script: &str) -> String {
    let option = pattern!(r"(?m)^\s*(?i:option) *\(\s*((?:[A-Za-z0-9]+_)?(?:(?:BUILD|ENABLE|WITH)_)?TEST(?:S|ING)?)\s");
    option.captures_iter(script).map(|option| format!(" -D{}=ON", &option[1])).collect()
}

fn meson_check(package: &Package) -> Option<String> {
    if !package.has("meson.build") || package.is_below("meson.build") {
        return None;
    }
    let test = |folder: &str| format!("meson test -C {folder} --print-errorlogs");
    Some(match configured_folder(package, "meson-private") {
        Some(folder) => test(&folder),
        None => format!("meson setup {0} && {1}", unused_folder(package), test(unused_folder(package))),
    })
}

/// Returns the build folder that was configured last, one or two levels down, which is known by its `marker`.
fn configured_folder(package: &Package, marker: &str) -> Option<String> {
    let top = glob::Pattern::escape(package.folder().to_str()?);
    let patterns = ["", "*/", "*build*/*/", "out/*/", "out/build/*/"].map(|below| format!("{top}/{below}{marker}"));
    let markers = patterns.iter().flat_map(|pattern| glob::glob(pattern)).flatten().flatten();
    let newest = markers.max_by_key(|marker| marker.metadata().and_then(|metadata| metadata.modified()).ok())?;
    let folder = newest.parent()?.strip_prefix(package.folder()).ok()?.to_str()?;
    Some(if folder.is_empty() { ".".to_owned() } else { quote(folder) })
}

/// Returns a name for a new build folder. Some projects keep scripts of their own in `build`.
fn unused_folder(package: &Package) -> &'static str {
    if package.has("build") { "build-tests" } else { "build" }
}
