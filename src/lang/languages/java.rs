//! Java and Kotlin, with Maven and Gradle.

use crate::lang::LineKind::{Diagnostic, FailedTest, MissingDependency, StoppedEarly, Totals};
use crate::lang::probes::Probes;
use crate::lang::{Cache, Grammar, KeepGoing, Language, Package, Report, Tool, is_listed};
use crate::text::pattern;

pub static JAVA: Language = Language {
    name: "Java and Kotlin",
    extensions: "java kt",
    manifests: "pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
    settings: "gradle.properties maven.config junit-platform.properties testng.xml",
    test_files: "*Test.java *Tests.java *Test.kt *Tests.kt",
    caches: &[
        Cache::under_home(".m2/repository"),
        Cache {
            moved_by: &[("GRADLE_USER_HOME", "")],
            shared_parts: &["caches", "daemon", "native"],
            protected_parts: &["init.d", "init.gradle", "gradle.properties"],
            required_by: "build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
            ..Cache::under_home(".gradle")
        },
    ],
    grammars: &[Grammar {
        name: "Java",
        extensions: "java",
        language: || tree_sitter_java::LANGUAGE.into(),
        is_exact: true,
        tests: TESTS,
        probes: &PROBES,
        doc_tests: |_, _| Vec::new(),
    }],
    tools: &[
        Tool::test("mvn test").only_when(are_plain_options).reporting(MAVEN_REPORT),
        Tool::test("mvn package").only_when(are_plain_options).same_job_as("mvn test").reporting(MAVEN_REPORT),
        Tool::test("mvn verify").only_when(are_plain_options).including("mvn test").reporting(MAVEN_REPORT),
        Tool::test("gradle test").only_when(are_plain_options).reporting(GRADLE_REPORT),
        Tool::test("gradle check").only_when(are_plain_options).including("gradle test").reporting(GRADLE_REPORT),
        Tool::test("gradle build")
            .only_when(are_plain_options)
            .same_job_as("gradle check")
            .including("gradle test")
            .reporting(GRADLE_REPORT),
    ],
    normalize,
    usual_checks,
    output: &[
        // Maven.
        (Totals, r"^(?:\[\w+\] )?Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+(?:, Flakes: \d+)?$"),
        (Totals, r"^\[INFO\] (?:No tests to run|Tests are skipped)\."),
        (FailedTest, r"^(?:\[ERROR\] )?([^\s:]+)\s+(?:-- )?Time elapsed: .* <<< (?:FAILURE|ERROR)!"),
        (Diagnostic, r"^\[ERROR\] (?<file>\S+\.\w+):\[(?<line>\d+),\d+\] (?<message>.+)"),
        (
            StoppedEarly,
            r"^\[INFO\] .* \.+ SKIPPED$|COMPILATION ERROR|Compilation failed|The forked VM terminated without",
        ),
        (
            MissingDependency,
            r"^\[ERROR\] .*(?:Plugin (\S+) or one of its dependencies could not|the artifact (\S+) has not been)",
        ),
        (MissingDependency, r"^\[ERROR\] .*Could not (?:find|transfer) artifact (\S+)"),
        // Gradle.
        (Totals, r"^\d+ tests? completed, \d+ failed"),
        (FailedTest, r"^([^\s>]+ > .+) FAILED$"),
        (Diagnostic, r"^e: (?:file://)?(?<file>\S+\.kts?):(?<line>\d+):\d+ (?<message>.+)"),
        (MissingDependency, r"> Could not (?:resolve|find) ([\w.-]+:[\w.-]+)"),
    ],
    keep_going: KeepGoing {
        edits: &[(r"(^|[ /])(mvnw?) ", r"\1\2 -fae "), (r"(^|[ /])(gradlew?) ", r"\1\2 --continue ")],
        builders: "javac|kotlinc",
        ..KeepGoing::DEFAULT
    },
    ..Language::DEFAULT
};

const MAVEN_REPORT: Report = Report::Always("*/target/*-reports/TEST-*.xml");
const GRADLE_REPORT: Report = Report::Always("*/build/test-results/*.xml");

const TESTS: &str = r#"
((method_declaration
   (modifiers [(marker_annotation name: (_) @mark) (annotation name: (_) @mark)])
   name: (_) @name body: (_) @body) @test
 (#match? @mark "Test(Factory|Template)?$"))
((method_declaration name: (_) @name body: (_) @body) @test (#match? @name "^test"))
((method_declaration (modifiers) @marks) @skip (#match? @marks "@(\\w+\\.)*(Disabled|Ignore)|enabled *= *false"))
((class_declaration (modifiers) @marks) @skip (#match? @marks "@(\\w+\\.)*(Disabled|Ignore)"))
((method_invocation name: (_) @callee) @skip (#match? @callee "^assume[A-Z]"))
"#;

const PROBES: Probes = Probes {
    query: r#"
(block (_) @statement)
(constructor_body (_) @statement)
(switch_block_statement_group (statement) @statement)
[(method_declaration) (constructor_declaration) (compact_constructor_declaration) (catch_clause) (finally_clause)
 (switch_block_statement_group)] @guard
(if_statement consequence: (_) @bare)
(if_statement alternative: (_) @bare)
(for_statement body: (_) @bare)
(enhanced_for_statement body: (_) @bare)
(while_statement body: (_) @bare)
(lambda_expression body: (expression) @opaque)
(switch_rule [(expression_statement) (throw_statement)] @opaque)
(explicit_constructor_invocation) @first
"#,
    statement: r#"if (System.getProperty("probe{id}") == null) { System.setProperty("probe{id}", ""); new java.io.File("{mark}").mkdir(); } "#,
    looks_for_runner: r#""org\.(junit|testng)|"surefire\.|"org\.gradle\.test"#,
    ..Probes::DEFAULT
};

/// Puts the goal first, as both programs take options before it, and drops what does not change which tests run.
fn normalize<'a>(words: &[&'a str]) -> Option<Vec<&'a str>> {
    let program = match *words.first()? {
        "mvn" | "mvnw" => "mvn",
        "gradle" | "gradlew" => "gradle",
        _ => return None,
    };
    let mut normalized = vec![program];
    let mut args = words[1..].iter().copied().peekable();
    while let Some(arg) = args.next() {
        let names_usual_file = is_listed(arg, "-f --file") && args.next_if_eq(&"pom.xml").is_some();
        if is_listed(arg, "test package verify check build") {
            normalized.insert(1, arg);
        } else if arg != "clean" && !names_usual_file {
            normalized.push(arg);
        }
    }
    Some(normalized)
}

/// Another option or a further goal could skip the tests, run any plugin or publish the package.
fn are_plain_options(args: &[&str]) -> bool {
    let plain = "-B --batch-mode -q --quiet -V --show-version -e --errors -o --offline -ntp --no-transfer-progress
        -fae --fail-at-end --continue --no-daemon --stacktrace --info --console=plain";
    args.iter().all(|arg| is_listed(arg, plain) || pattern!(r"^(-Dtest|--tests)=[\w.#*,]+$").is_match(arg))
}

/// A module is tested from the top of its build, which builds the modules that it needs.
fn usual_checks(package: &Package) -> Vec<String> {
    let program = |wrapper: &str, installed: &str| {
        if package.has(wrapper) { format!("./{wrapper}") } else { installed.to_owned() }
    };
    if package.has("pom.xml") {
        if !is_maven_module(package) {
            return vec![format!("{} -B test", program("mvnw", "mvn"))];
        }
    } else if JAVA.has_manifest_in(package.folder()) {
        let settings = "settings.gradle settings.gradle.kts";
        if package.has(settings) || !package.is_below(settings) {
            return vec![format!("{} test", program("gradlew", "gradle"))];
        }
    }
    Vec::new()
}

fn is_maven_module(package: &Package) -> bool {
    let source = package.read("pom.xml");
    let Ok(pom) = roxmltree::Document::parse(&source) else { return false };
    let has_parent = pom.root_element().children().any(|element| element.has_tag_name("parent"));
    has_parent && package.is_below("pom.xml")
}
