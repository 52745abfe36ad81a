//! `--worktree`: a session in a git worktree of its own.

use crate::model::*;
use crate::world::*;

fn worktrees(world: &World) -> usize {
    world.sh("git worktree list").lines().count() - 1
}

#[test]
fn work_stays_in_the_worktree_and_the_user_is_told_where() {
    let world = World::shop(&[]);
    world.write("draft.txt", "mine");
    let run = world.exec(fix(), &["--worktree", "sum"]).ends(0, "passed");
    let folder = world.repo.with_file_name("shop.sum").display().to_string();
    assert_eq!(run.report()["worktree"], folder);
    has(&run.err, &[&folder, "coder/sum", "without your uncommitted changes"]);
    has(world.text("../shop.sum/cart.sh"), &[FIX]);
    assert_eq!(world.sh("git status --porcelain"), "?? draft.txt\n");

    let again = world.exec(vec![read("cart.sh")], &["--worktree", "sum"]);
    has(&again.model.results()[0], &[FIX]);
    assert_eq!(worktrees(&world), 1);
}

#[test]
fn an_untouched_worktree_is_removed_with_its_branch_even_after_an_error() {
    let world = World::shop(&[(".gitignore", "node_modules\n.env\n"), (".worktreeinclude", ".env\n")]);
    world.write("node_modules/a/index.js", "");
    world.write(".env", "A=1\n");
    has(world.exec(vec![read("cart.sh")], &["--worktree"]).err, &["has been removed"]);
    assert_eq!(world.exec(vec![], &["--worktree", "--agent", "nobody"]).code, 2);
    assert_eq!((worktrees(&world), world.sh("git branch")), (0, "* main\n".to_owned()));
}

#[test]
fn a_commit_or_an_ignored_file_of_its_own_is_work() {
    let world = World::shop(&[(".gitignore", "notes.txt\n")]);
    world.exec(vec![shell("echo idea > notes.txt")], &["--worktree", "notes"]);
    world.exec(vec![shell("git commit -q --allow-empty -m empty")], &["--worktree", "commit", "--mode", "bypass"]);
    assert_eq!((worktrees(&world), world.text("../shop.notes/notes.txt")), (2, "idea\n".to_owned()));
}

#[test]
fn the_task_or_the_command_after_the_flag_is_no_name() {
    let world = World::shop(&[]);
    for args in [["exec", "--worktree", "Fix the sum."], ["--worktree", "exec", "Fix the sum."]] {
        let run = world.run(&args, fix(), b"");
        has(run.model.sent(), &["Fix the sum."]);
        has(run.err, &["coder/task-"]);
    }
}

#[test]
fn a_worktree_that_cannot_be_made_says_why() {
    let world = World::shop(&[]);
    has(world.exec(vec![], &["--worktree=../up"]).err, &["cannot name a worktree"]);
    world.sh("git worktree add -q ../shop.taken");
    has(world.exec(vec![], &["--worktree", "taken"]).err, &["is no worktree that coder-tui made"]);
    has(world.cli(&["undo", "--worktree"]).err, &["only for"]);
    let plain = World::without_git(&[]);
    has(plain.exec(vec![], &["--worktree"]).err, &["not in a git repository"]);
    plain.sh("git init -q");
    has(plain.exec(vec![], &["--worktree"]).err, &["no commit"]);
}

#[test]
fn dependencies_and_included_files_are_copied_and_lead_to_the_worktrees_code() {
    let world = World::shop(&[(".gitignore", "node_modules\n.env\nlocal/\nprivate.txt\n")]);
    world.write(".worktreeinclude", "\u{feff}.env\r\nlocal/*.ini\r\n");
    for name in [".env", "local/a.ini", "local/b.txt", "private.txt"] {
        world.write(name, "A=1\n");
    }
    world.write("node_modules/load.sh", format!(". {}/cart.sh\n", world.repo.display()));
    world.write("test.sh", TESTS.replace("./cart.sh", "./node_modules/load.sh"));
    world.sh("ln -s \"$PWD\" node_modules/shop && git commit -qam load");

    world.exec(fix(), &["--worktree", "w"]).ends(0, "passed");
    let is_copied =
        [".env", "local/a.ini", "local/b.txt", "private.txt"].map(|name| world.exists(&format!("../shop.w/{name}")));
    assert_eq!(is_copied, [true, true, false, false]);
    has(world.text("../shop.w/node_modules/shop/cart.sh"), &[FIX]);
}

#[test]
fn an_editable_install_outside_the_project_imports_the_worktrees_code() {
    let mut world = World::new(&[("src/shop.py", "TOTAL = 1\n")]);
    world.sh("python3 -m venv --without-pip ../env && echo $PWD/src > \"$(echo ../env/lib/*/site-packages)/shop.pth\"");
    let environment = world.repo.with_file_name("env");
    world.env.push(("VIRTUAL_ENV".into(), environment.display().to_string()));
    let check = format!("{}/bin/python -c 'import shop; assert shop.TOTAL == 2'", environment.display());
    let steps = vec![read("src/shop.py"), replace("src/shop.py", "TOTAL = 1", "TOTAL = 2")];
    world.exec(steps, &["--worktree", "--check", &check]).ends(0, "passed");
}

#[test]
fn a_command_can_neither_read_nor_write_the_checkout() {
    let world = World::shop(&[("look.sh", "cat ../shop/cart.sh; touch ../shop/new; git log --format=%s")]);
    if world.has_full_sandbox() {
        let run = world.exec(vec![shell("sh look.sh")], &["--worktree"]);
        lacks(&run.model.results()[0], &[BUG]);
        has(&run.model.results()[0], &["start"]);
        assert!(!world.exists("new"));
    }
}

#[test]
fn trust_rules_and_memory_belong_to_the_repository() {
    let world = World::shop(&[(".coder/config.toml", "check = ['sh test.sh && echo trusted']\n")]);
    world.cli(&["trust"]);
    world.tui(vec![], &[]).wait_until_ready().keys("/remember Prices are in cents.\r").wait("emembered");
    world.sh("for state in $CODER_TUI_HOME/workspaces/*; do echo \"deny = ['uname']\" > $state/rules.toml; done");
    world.sh("git worktree add -q ../by-hand");
    for place in [["--worktree", "ours"], ["-C", "../by-hand"]] {
        let run = world.exec([vec![shell("uname")], fix()].concat(), &place);
        has(&run.report()["commands_run"], &["echo trusted"]);
        has(&run.report()["refused"], &["uname"]);
        has(run.model.sent(), &["Prices are in cents."]);
    }
}

#[test]
fn a_folder_that_only_claims_to_be_a_worktree_gets_no_trust() {
    let world = World::shop(&[(".coder/config.toml", "check = ['sh test.sh && echo trusted']\n")]);
    world.cli(&["trust"]);
    world.sh("git worktree add -q ../real && cp -r ../real ../download");
    has(world.exec(vec![], &["-C", "../download"]).err, &["they are not trusted"]);
}
