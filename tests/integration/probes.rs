//! Runs each language's probes through its real compiler or interpreter.

use crate::evidence::states;
use crate::world::*;

/// In the first file, `OLD` stands in a function that `check` calls, and further down in one that it does not.
#[track_caller]
fn assert_probes_tell_the_two_apart(files: &[(&str, &str)], check: &str) {
    let (name, source) = files[0];
    let source = source.replace('¶', "\n\n\n\n");
    let world = World::new(
        &[&files[1..], &[(name, &source.replace("OLD", "1")), (".gitignore", "out*\ntarget\n*.lock\n")]].concat(),
    );
    if world.has_full_sandbox() {
        world.write(name, source.replace("OLD", "2"));
        let report = world.cli(&["verify", "--json", "--check", check]).ends(0, "passed").report();
        assert_eq!(states(&report), ["exercised", "untested"], "{report:#}");
    }
}

#[test]
#[ignore = "needs Python"]
fn python() {
    let source = "def used():\n    '''Stays first.'''\n    return OLD\n¶unused = lambda: OLD\n";
    assert_probes_tell_the_two_apart(&[("a.py", source)], "python3 -B -c 'import a; a.used(); assert a.used.__doc__'");
}

#[test]
#[ignore = "needs Node.js"]
fn javascript() {
    let source = "const used = () => OLD\n¶if (!used())\n  console.log(OLD)\n";
    assert_probes_tell_the_two_apart(&[("a.cjs", source)], "node a.cjs");
}

#[test]
#[ignore = "needs tsc"]
fn typescript() {
    let source = "function used(): number {\n  return OLD;\n}\n¶export const unused = (): number => OLD;\nused();\n";
    assert_probes_tell_the_two_apart(&[("a.ts", source)], "tsc --strict --outDir out a.ts && node out/a.js");
}

#[test]
#[ignore = "needs cargo"]
fn rust() {
    let source = "#![no_std]\n#![deny(warnings)]\npub fn used() -> u8 {\n    OLD\n}\n¶#[cfg(windows)]\npub fn unused() -> u8 {\n    OLD\n}\n¶#[test]\nfn runs() {\n    used();\n}\n";
    let manifest = "[package]\nname = \"a\"\nedition = \"2021\"\n[workspace]\n";
    assert_probes_tell_the_two_apart(&[("src/lib.rs", source), ("Cargo.toml", manifest)], "cargo test");
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let source = "package a\n\nfunc used() int {\n\treturn OLD\n}\n¶func unused() int {\n\treturn OLD\n}\n";
    let test = "package a\n\nimport \"testing\"\n\nfunc TestRuns(t *testing.T) { used() }\n";
    assert_probes_tell_the_two_apart(
        &[("a.go", source), ("a_test.go", test), ("go.mod", "module a\ngo 1.21\n")],
        "go test ./...",
    );
}

#[test]
#[ignore = "needs a C compiler"]
fn c() {
    let source = "int main(int count, char **words) {\n    int a = OLD;\n¶    if (count > 1 && words)\n        return OLD;\n    return !a;\n}\n";
    assert_probes_tell_the_two_apart(&[("a.c", source)], "cc -std=c89 -pedantic -Wall -Werror -o out a.c && ./out");
}

#[test]
#[ignore = "needs a JDK"]
fn java() {
    let source = "class A {\n    public static void main(String[] words) {\n        int a = OLD;\n    }\n¶    int unused() {\n        return OLD;\n    }\n}\n";
    assert_probes_tell_the_two_apart(&[("A.java", source)], "java A.java");
}

#[test]
#[ignore = "needs Ruby"]
fn ruby() {
    assert_probes_tell_the_two_apart(&[("a.rb", "def used\n  OLD\nend\n¶def unused\n  OLD\nend\nused\n")], "ruby a.rb");
}

#[test]
#[ignore = "needs PHP"]
fn php() {
    let source =
        "<?php\ndeclare(strict_types=1);\nfunction used() {\n    return OLD;\n}\n¶$unused = fn() => OLD;\nused();\n";
    assert_probes_tell_the_two_apart(&[("a.php", source)], "php a.php");
}
