//! Private views. What both kinds must do is tested with each: overlays, and the copies that `--sandbox landlock` uses.

use crate::model::*;
use crate::world::*;

const BROKEN_TEST: &str = "echo 'not ok 2 - long broken'; status=1\n";

/// Generates a test for each kind of view from a function that takes a shop.
macro_rules! with_both_kinds {
    ($($scenario:ident),* $(,)?) => {
        $(mod $scenario {
            #[test]
            fn in_an_overlay() {
                let mut world = crate::world::World::shop(&[]);
                if world.has_full_sandbox() {
                    super::$scenario(&mut world);
                }
            }

            #[test]
            fn in_a_copy() {
                if let Some(mut world) = super::shop_with_copies() {
                    super::$scenario(&mut world);
                }
            }
        })*
    };
}

with_both_kinds!(
    an_old_failure_is_told_from_a_new_one,
    a_diff_is_tested_before_it_is_approved,
    what_a_view_writes_reaches_neither_the_project_nor_the_caches,
    a_variable_that_names_the_project_leads_to_the_views_code,
    a_link_and_a_generated_file_that_name_the_project_lead_to_the_views_code,
    a_view_has_the_ignored_files_the_secrets_git_and_the_projects_neighbours,
);

fn shop_with_copies() -> Option<World> {
    let world = World::shop(&[]);
    world.configure("sandbox = 'landlock'");
    if world.has_sandbox("private views (copies)") { Some(world) } else { None }
}

/// Gives the shop a working `cart.sh`, and tests that load it with `load` and then run `more`.
fn set_up(world: &World, load: &str, more: &str) {
    world.write("cart.sh", format!("{FIX}\n"));
    world.write("test.sh", TESTS.replace(". ./cart.sh", load));
    world.write("more.sh", more);
    world.write(".gitignore", "deps\n.env\n");
    world.sh("git add -A && git commit -qm 'set up'");
}

fn change_total(world: &World, new: &str) -> Run {
    let old = world.text("cart.sh");
    world.exec(vec![read("cart.sh"), replace("cart.sh", old.trim(), new)], &["--max-iterations", "1"])
}

fn harmless_change(world: &World) -> Run {
    change_total(world, &format!("{} #", world.text("cart.sh").trim()))
}

/// If the view ran the real tree's code, the breaking change would fail there too, and pass for an old failure.
fn assert_the_view_runs_its_own_code(world: &World) {
    harmless_change(world).ends(0, "preexisting_failures");
    change_total(world, BUG).ends(1, "failed");
}

fn an_old_failure_is_told_from_a_new_one(world: &mut World) {
    set_up(world, ". ./cart.sh", BROKEN_TEST);
    assert_the_view_runs_its_own_code(world);
}

fn a_diff_is_tested_before_it_is_approved(world: &mut World) {
    set_up(world, ". ./cart.sh", "");
    let mut screen =
        world.tui(vec![read("cart.sh"), replace("cart.sh", FIX, BUG)], &["Change the total.", "--check", "sh test.sh"]);
    screen.wait("adds (new with this diff)");
    assert_eq!(world.sh("git status --porcelain"), "");
}

fn what_a_view_writes_reaches_neither_the_project_nor_the_caches(world: &mut World) {
    let real = world.repo.display();
    let writes = format!("echo x >> deps/lib; touch new \"$HOME/.cache/new\" {real}/absolute; rm test.sh");
    set_up(world, ". ./cart.sh", &format!("grep -q marker cart.sh && {{ {writes}; }} 2>/dev/null\n"));
    world.write("deps/lib", "lib\n");
    let mut screen = world.tui(
        vec![read("cart.sh"), replace("cart.sh", FIX, &format!("{FIX} # marker"))],
        &["Add a marker.", "--check", "sh test.sh"],
    );
    screen.wait("it passes");
    assert_eq!(world.sh("git status --porcelain; cat deps/lib; ls ../.cache"), "lib\n");
}

fn a_variable_that_names_the_project_leads_to_the_views_code(world: &mut World) {
    world.env.push(("SHOP".to_owned(), world.repo.display().to_string()));
    set_up(world, ". \"$SHOP/cart.sh\"", BROKEN_TEST);
    assert_the_view_runs_its_own_code(world);
}

fn a_link_and_a_generated_file_that_name_the_project_lead_to_the_views_code(world: &mut World) {
    set_up(world, ". deps/shop/cart.sh; . \"$(cat deps/shop.pth)/cart.sh\"", BROKEN_TEST);
    world.sh("mkdir deps && ln -s \"$PWD\" deps/shop && pwd > deps/shop.pth");
    assert_the_view_runs_its_own_code(world);
}

fn a_view_has_the_ignored_files_the_secrets_git_and_the_projects_neighbours(world: &mut World) {
    let needs = "cat deps/lib .env ../lib/data > /dev/null && git log -1 > /dev/null || exit 9\n. ./cart.sh";
    set_up(world, needs, BROKEN_TEST);
    world.write("deps/lib", "lib\n");
    world.write(".env", "TOKEN=heron-4f81c2d9a7\n");
    world.write("../lib/data", "data\n");
    harmless_change(world).ends(0, "preexisting_failures");
    lacks(world.stored(), &["heron-4f81c2d9a7"]);
}

#[test]
fn a_pointer_that_is_not_known_makes_the_result_unknown() {
    let Some(world) = shop_with_copies() else { return };
    // The path is kept outside the project, where nothing rewrites it.
    set_up(&world, ". \"$(cat \"$HOME/where\")/cart.sh\"", "");
    world.sh("pwd > \"$HOME/where\"");
    let mut screen =
        world.tui(vec![read("cart.sh"), replace("cart.sh", FIX, BUG)], &["Change the total.", "--check", "sh test.sh"]);
    screen.wait("Not tested: in a copy").wait("real cart.sh");
}

#[test]
fn a_test_that_only_the_copy_breaks_does_not_excuse_a_new_failure() {
    let Some(world) = shop_with_copies() else { return };
    // In a copy both tests fail, whatever the code.
    let load = ". ./cart.sh; case $PWD in */views/*) total() { :; }; echo 'not ok 2 - knows its place';; esac";
    set_up(&world, load, "");
    change_total(&world, BUG).ends(1, "failed");
}

#[test]
fn a_warm_copy_follows_the_project_and_forgets_what_a_command_did_to_it() {
    let Some(world) = shop_with_copies() else { return };
    let demands = "[ \"$(cat deps/*)\" = \"$(cat \"$HOME/expected\")\" ] || exit 9\n. ./cart.sh";
    let damage = "case $PWD in */views/*) echo junk > deps/junk; echo junk > deps/kept; chmod 0 deps;; esac\n";
    set_up(&world, demands, &format!("{damage}{BROKEN_TEST}"));
    world.sh(
        "mkdir deps && echo 1 > deps/changed && echo 2 > deps/gone && echo 3 > deps/kept && cat deps/* > ../expected",
    );
    harmless_change(&world).ends(0, "preexisting_failures");

    // The new version has the size and the time of the old one.
    world.sh("cp -p deps/changed ../time && echo 4 > deps/changed && touch -r ../time deps/changed");
    world.sh("rm deps/gone && cat deps/* > ../expected");
    harmless_change(&world).ends(0, "preexisting_failures");
}

#[test]
fn a_copy_keeps_modification_times_so_that_nothing_is_built_again() {
    let Some(world) = shop_with_copies() else { return };
    set_up(&world, "[ deps/a -nt deps/b ] && [ deps/c -nt deps/b ] || exit 9\n. ./cart.sh", BROKEN_TEST);
    world.sh("mkdir deps && touch -t 202001010000 deps/b && touch -t 202101010000 deps/a deps/c");
    harmless_change(&world).ends(0, "preexisting_failures");
}

#[test]
fn a_build_folder_that_is_too_large_is_built_in_the_copy() {
    let Some(world) = shop_with_copies() else { return };
    set_up(&world, ". ./cart.sh", BROKEN_TEST);
    world.write("deps/CACHEDIR.TAG", "");
    std::fs::File::create(world.repo.join("deps/huge")).unwrap().set_len(3 << 30).unwrap();
    harmless_change(&world).ends(0, "preexisting_failures");
    assert_eq!(world.sh("find \"$CODER_TUI_HOME\" -name huge"), "");
}

#[test]
fn a_project_that_is_too_large_to_copy_is_refused_with_the_reason() {
    let Some(world) = shop_with_copies() else { return };
    set_up(&world, ". ./cart.sh", "");
    world.write("deps/lib", "");
    std::fs::File::create(world.repo.join("deps/huge")).unwrap().set_len(3 << 30).unwrap();
    let mut screen =
        world.tui(vec![read("cart.sh"), replace("cart.sh", FIX, BUG)], &["Change the total.", "--check", "sh test.sh"]);
    screen.wait("too large to copy");
}

#[test]
fn a_project_in_the_temp_folder_is_safe_from_its_copy() {
    let Some(mut world) = shop_with_copies() else { return };
    let temp = tempfile::tempdir().unwrap();
    let moved = temp.path().canonicalize().unwrap().join("shop");
    world.sh(&format!("cp -R . '{}' && echo '{0}' > \"$HOME/where\"", moved.display()));
    world.repo = moved;
    let writes = "echo x > \"$(mktemp)\" || exit 9; touch \"$(cat \"$HOME/where\")/new\" 2> /dev/null";
    set_up(&world, ". ./cart.sh", &format!("grep -q marker cart.sh && {{ {writes}; }}\n"));
    let mut screen = world.tui(
        vec![read("cart.sh"), replace("cart.sh", FIX, &format!("{FIX} # marker"))],
        &["Add a marker.", "--check", "sh test.sh"],
    );
    screen.wait("it passes");
    assert!(!world.exists("new"));
}

#[test]
fn an_editable_install_outside_the_project_leads_to_the_copy() {
    let Some(mut world) = shop_with_copies() else { return };
    world.env.push(("VIRTUAL_ENV".to_owned(), world.repo.with_file_name("env").display().to_string()));
    world.write("../env/lib/python3.12/site-packages/shop.pth", format!("{}\n", world.repo.display()));
    // Like Python, this prefers the variable to the file.
    set_up(&world, ". \"${PYTHONPATH:-$(cat \"$VIRTUAL_ENV\"/lib/*/*/shop.pth)}/cart.sh\"", BROKEN_TEST);
    assert_the_view_runs_its_own_code(&world);
}
