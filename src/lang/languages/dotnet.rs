//! C#, F# and Visual Basic, with the .NET SDK.

use crate::lang::LineKind::{Diagnostic, FailedTest, MissingDependency, StoppedEarly, Totals};
use crate::lang::package::quote;
use crate::lang::tool::has_option;
use crate::lang::{Cache, KeepGoing, Language, Package, Tool};
use crate::text::pattern;

const PROJECTS: &str = "*.csproj *.fsproj *.vbproj";
const SOLUTIONS: &str = "*.sln *.slnx";

pub static DOTNET: Language = Language {
    name: ".NET",
    extensions: "cs fs vb",
    manifests: "*.sln *.slnx *.csproj *.fsproj *.vbproj",
    settings: "*.runsettings Directory.Build.props Directory.Build.targets xunit.runner.json",
    test_files: "*Test.cs *Tests.cs *Tests.fs",
    rebuildable_markers: "project.assets.json",
    caches: &[
        Cache {
            moved_by: &[("NUGET_PACKAGES", "")],
            required_by: "*.sln *.slnx *.csproj *.fsproj *.vbproj",
            ..Cache::under_home(".nuget/packages")
        },
        Cache::under_home(".local/share/NuGet"),
    ],
    tools: &[
        Tool::test("dotnet test").only_when(|args| has_option(args, "--no-build")).after_a_build(),
        Tool::test("dotnet test"),
        Tool::build("dotnet build").only_when(|args| !has_option(args, "-o --output")),
        Tool::format("dotnet format").acts_when(|args| !has_option(args, "--verify-no-changes")),
    ],
    usual_checks,
    output: &[
        (Totals, r"^(?:Passed|Failed|Skipped)! +- Failed: +\d+, Passed: |^No test is available in "),
        (FailedTest, r"^  Failed (\S.*?) \[[<\d].*\]$"),
        (StoppedEarly, r"^The active test run was aborted"),
        (MissingDependency, r"error NU1101: Unable to find package ([\w.]*\w)|error NU1301: .*(https?://\S*\w)"),
        (Diagnostic, r"^\s*(?<file>\S.*?)\((?<line>\d+),\d+\): (?<message>error [A-Z]+\d+.*?)(?: \[\S+\])?$"),
    ],
    keep_going: KeepGoing { builders: "dotnet build", ..KeepGoing::DEFAULT },
    ..Language::DEFAULT
};

/// A project within a solution is tested with the whole solution, as its tests are in another project.
fn usual_checks(package: &Package) -> Vec<String> {
    if let Some(solution) = package.files_named(SOLUTIONS).find(|file| !file.contains('/')) {
        return vec![format!("dotnet test {}", quote(solution))];
    }
    if package.is_below(SOLUTIONS) {
        return Vec::new();
    }
    let test_projects = package.files_named(PROJECTS).filter(|project| is_test_project(&package.read(project)));
    test_projects.map(|project| format!("dotnet test {}", quote(project))).collect()
}

fn is_test_project(source: &str) -> bool {
    let Ok(project) = roxmltree::Document::parse(source) else { return false };
    let test_package = pattern!(r"(?i)^(Microsoft\.NET\.Test\.Sdk|xunit|NUnit|MSTest|TUnit)");
    project.descendants().any(|element| {
        let reference = element.attribute("Include").or_else(|| element.attribute("Sdk"));
        reference.is_some_and(|name| test_package.is_match(name))
            || (element.has_tag_name("IsTestProject") && element.text() == Some("true"))
    })
}
