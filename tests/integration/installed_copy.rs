//! Python tests that pass on an installed copy of the project say nothing about a change to it.

use crate::model::*;
use crate::world::*;

const TEST: &str = "import unittest\nimport shop\n\n\nclass Total(unittest.TestCase):\n    def test_total(self):\n        \
    self.assertEqual(shop.TOTAL, 1)\n";
const PACKAGES: &str = "$(echo .venv/lib/*/site-packages)";

/// A project with its code in `src`, and an environment that `install` fills.
fn shop(install: &str) -> World {
    let world = World::new(&[
        ("src/shop/__init__.py", "from .cart import TOTAL\n"),
        ("src/shop/cart.py", "TOTAL = 1\n"),
        ("src/shop/unused.py", "NAME = 'a'\n"),
        ("test_shop.py", TEST),
        ("Makefile", "test:\n\tpython3 -m unittest\n"),
        (".gitignore", ".venv\n"),
    ]);
    world.sh(&format!("python3 -m venv --without-pip .venv && {install}"));
    world
}

fn break_it() -> Vec<Step> {
    vec![read("src/shop/cart.py"), replace("src/shop/cart.py", "TOTAL = 1", "TOTAL = 2")]
}

#[test]
fn a_pass_on_another_checkout_or_a_plain_install_is_no_pass() {
    let other_checkout = format!("cp -r src ../other && realpath ../other > {PACKAGES}/shop.pth");
    for install in [other_checkout, format!("cp -r src/shop {PACKAGES}")] {
        let world = shop(&install);
        if world.has_full_sandbox() {
            let run = world.exec(break_it(), &[]).ends(0, "not_run");
            has(run.out, &["do not load src/shop", "pip install -e ."]);
        }
    }
}

#[test]
fn the_review_does_not_call_such_a_run_a_pass() {
    let world = shop(&format!("cp -r src/shop {PACKAGES}"));
    if world.has_full_sandbox() {
        world.tui(break_it(), &["Change it."]).wait("do not load src/shop");
    }
}

/// The tests use an installed copy, and one of them has always failed.
fn shop_with_an_old_failure() -> World {
    let world = shop(&format!("cp -r src/shop {PACKAGES}"));
    world.write("test_shop.py", format!("{TEST}\n    def test_old(self):\n        self.fail()\n"));
    world.sh("git commit -qam 'Add a failing test'");
    world
}

#[test]
fn an_old_failure_does_not_hide_the_copy_from_the_review() {
    let world = shop_with_an_old_failure();
    if world.has_full_sandbox() {
        world.tui(break_it(), &["Change it."]).wait("do not load src/shop");
    }
}

#[test]
fn an_old_failure_is_not_taken_for_a_sign_that_the_package_was_loaded() {
    let world = shop_with_an_old_failure();
    if world.has_full_sandbox() {
        has(world.exec(break_it(), &[]).ends(0, "not_run").err, &["it does not"]);
    }
}

#[test]
fn the_review_of_a_commands_change_notices_the_copy_too() {
    let world = shop(&format!("cp -r src/shop {PACKAGES}"));
    if world.has_full_sandbox() {
        let steps = vec![shell("echo 'TOTAL = 2' > src/shop/cart.py")];
        world.tui(steps, &["--mode", "review", "Change it."]).wait("Changed while").wait("do not load src/shop");
    }
}

#[test]
fn a_copy_that_the_tests_do_not_use_changes_nothing() {
    let mut world = shop(&format!("cp -r src/shop {PACKAGES}"));
    world.env.push(("PYTHONPATH".into(), "src".into()));
    let steps = vec![read("src/shop/unused.py"), replace("src/shop/unused.py", "NAME = 'a'", "NAME = 'b'")];
    world.exec(steps, &[]).ends(0, "passed");
}

#[test]
fn a_copy_that_was_installed_after_the_change_is_as_good() {
    let world = shop(&format!("cp -r src/shop {PACKAGES}"));
    world.sh(&format!("echo '# Checked.' | tee -a src/shop/cart.py >> {PACKAGES}/shop/cart.py"));
    world.cli(&["verify", "--json"]).ends(0, "passed");
}

#[test]
fn without_a_private_view_the_doubt_is_stated() {
    let world = shop(&format!("cp -r src/shop {PACKAGES}"));
    has(
        world.exec(break_it(), &["--sandbox", "off", "--mode", "bypass"]).out,
        &["may have tested the copy of src/shop"],
    );
}
