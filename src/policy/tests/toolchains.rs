//! What runs unasked in default mode, and the look-alikes that must not.

use super::{Project, each};
use crate::policy::Ruling::{self, Allow, Ask, Confirm, Deny};
use crate::protocol::Mode;

/// A project with a virtual environment, package scripts and a Makefile.
fn project() -> Project {
    let project = Project::new();
    let root = &project.workspace.root;
    let scripts = r#"{"scripts": {"qa": "eslint . && npm run strict", "strict": "tsc --noEmit", "wipe": "rm -r src && tsc",
        "tidy": "prettier --write .", "hello": "echo hello", "loop": "npm run loop"}}"#;
    for folder in [".venv/bin", "fake/bin", ".git"] {
        std::fs::create_dir_all(root.join(folder)).unwrap();
    }
    for (name, text) in [
        ("package.json", scripts),
        ("Makefile", "all: style\n\tgo vet ./...\nstyle:\n\truff check .\nship: all\n\t./ship.sh\n"),
        (".venv/pyvenv.cfg", ""),
        (".venv/bin/activate", ""),
        ("fake/bin/activate", ""),
    ] {
        std::fs::write(root.join(name), text).unwrap();
    }
    project
}

#[track_caller]
fn assert_rulings(mode: Mode, commands: &str, expected: &[Ruling]) {
    let project = project();
    let wrong: Vec<&str> =
        each(commands).filter(|command| !expected.contains(&project.ruling(command, mode, &[], &[]))).collect();
    assert!(wrong.is_empty(), "not {expected:?}: {wrong:#?}");
}

#[track_caller]
fn assert_reads(commands: &str) {
    assert_rulings(Mode::Plan, commands, &[Allow]);
}

#[track_caller]
fn assert_checks(commands: &str) {
    assert_rulings(Mode::Default, commands, &[Allow]);
    assert_rulings(Mode::Plan, commands, &[Deny]);
}

#[track_caller]
fn assert_asks(commands: &str) {
    assert_rulings(Mode::Default, commands, &[Ask, Confirm]);
}

#[test]
fn a_toolchains_reports_are_reads_unless_they_may_run_the_projects_code() {
    assert_reads(
        "go env GOROOT ¦ go list -m all ¦ go doc fmt ¦ pip list ¦ pip3 show -f x ¦ npm ls ¦ node -v ¦ fd -e rs ¦ tar -tf a.txt",
    );
    assert_checks(
        "cargo tree ¦ cargo +nightly metadata ¦ python3 -m pip freeze ¦ uv pip list ¦ poetry show ¦ pytest --collect-only
        ¦ cargo test --no-run ¦ go mod graph ¦ acme --version ¦ acme user add --help ¦ uv run cat a.txt",
    );
    assert_asks(
        "go env -w A=b ¦ go env --w A=b ¦ go list -toolexec=./x -export ¦ pip list --lo=a.txt ¦ pip install x ¦ npm config set a b
        ¦ fd -Hx rm ¦ fd . /srv ¦ zcat .env ¦ tar -xf a.txt ¦ go mod tidy ¦ uv version 2 ¦ cargo tree --config a=b ¦ npm --prefix /srv ls
        ¦ ./acme --help ¦ python3 tidy --help ¦ yarn wipe --help ¦ go run tool --help ¦ python3 -m json.tool .env",
    );
}

#[test]
fn a_check_is_seen_behind_launchers_filters_and_task_runners() {
    assert_checks(
        "corepack pnpm run test ¦ pnpm --filter web test ¦ pnpm -r build ¦ pnpm -F web exec vitest run ¦ pnpm vitest run
        ¦ yarn workspace web lint ¦ npm -w web run test ¦ bun --filter web build ¦ node --run docs:check ¦ turbo run lint test --filter=web
        ¦ mise run lint ¦ mise exec -- go test ¦ mise x go@1 -- go vet ¦ uv run --with x pytest ¦ uv --directory src run pytest
        ¦ pdm run lint ¦ hatch run pytest ¦ conda run -n x pytest ¦ coverage run -m pytest ¦ make -C src test V=1 ¦ ./gradlew :app:test
        ¦ bash -n a.txt ¦ go build -o /tmp/x . ¦ eslint --config a.txt . ¦ go test $(go list ./...)",
    );
    assert_asks(
        "pnpm --filter web add test ¦ pnpm -C /srv test ¦ pnpm -F web exec rm x ¦ pnpm prettier --check -w --write ¦ bun remove lint
        ¦ mise run lint ::: ship ¦ task lint ship ¦ npm run lint:fix ¦ mise exec -- touch x ¦ mise exec -c 'touch x' -- ls
        ¦ uv run --directory /srv pytest ¦ make -C .. test ¦ make test SHELL=./x ¦ bash -n +n a.txt ¦ go build -o a.txt
        ¦ bun build x.ts --outdir=src ¦ eslint --config /tmp/x.js ¦ cargo test --config a.b=c ¦ go test $(cat a.txt)",
    );
}

#[test]
fn a_check_may_have_options_for_its_interpreter_and_files_from_a_listing() {
    assert_checks(
        "python -X dev -m pytest ¦ node --import tsx --test ¦ make -j$(nproc) test ¦ go test -bench=. -run=^$
        ¦ go test -run=^$ ./... ¦ git ls-files -z | xargs -0 npx eslint",
    );
    assert_asks(
        "python -X dev x.py ¦ python -X dev -m http.server ¦ node --import ./x.js ¦ node --test --import=data:text/javascript,x
        ¦ cat a.txt | xargs eslint ¦ git ls-files | xargs -a a.txt eslint ¦ git ls-files | xargs eslint --fix",
    );
}

#[test]
fn a_readers_harmless_forms_are_told_from_those_that_act() {
    assert_reads(
        "diff <(git show HEAD:a.txt) a.txt ¦ date -d yesterday +%F ¦ sed -ne 1p a.txt ¦ rg x -g'*.gz' ¦ awk '/a|b/' a.txt",
    );
    assert_asks(
        r#"diff <(cat .env) a.txt ¦ cat '<('$X')' ¦ date 0101 ¦ date -s now ¦ sed -ne 'w x' a.txt ¦ rg -nz x ¦ awk '{print | "sh"}'"#,
    );
}

#[test]
fn a_recipe_of_any_name_is_a_check_if_it_runs_only_checks() {
    assert_checks("npm run qa ¦ pnpm strict ¦ make all");
    assert_asks(
        "npm run wipe ¦ npm run tidy ¦ npm run hello ¦ npm run loop ¦ npm run qa -- -u ¦ npm -w web run qa ¦ make ship",
    );
}

#[test]
fn a_variable_is_judged_by_what_its_value_could_name() {
    assert_checks(
        "GOCACHE=/tmp/c go test ¦ env GOOS=windows GOARCH=arm64 go vet ¦ SHOP_WORKERS=4 timeout 9 pytest ¦ APP_ENV=test npm test
        ¦ GIT_CONFIG_GLOBAL=/dev/null go test ¦ CARGO_TARGET_DIR=$PWD/out cargo test ¦ GOCACHE=$(mktemp -d) go test ¦ TAGS=a,b make test
        ¦ DATABASE_URL=postgres://localhost/shop pytest ¦ RUSTFLAGS='-D warnings' cargo check ¦ PYTHONPATH=src uv run pytest
        ¦ export GOCACHE=/tmp/c; go test ¦ SHOP=1 ls",
    );
    assert_asks(
        "LD_PRELOAD=x.so PYTHONPATH=src pytest ¦ PATH=bin go test ¦ CC=./x go test ¦ CC=rm go test ¦ SHOP='a b' make test
        ¦ NODE_OPTIONS=--import=x npm test ¦ GOFLAGS=-exec=x go test ¦ RUSTFLAGS='-C linker=x' cargo test ¦ RUSTC_WRAPPER=x cargo test
        ¦ OUT_DIR=src make build ¦ GOCACHE=/srv/c go test ¦ UPDATE_SNAPSHOTS=1 npm test ¦ SHOP=$X pytest ¦ BASH_ENV=x timeout 9 make test
        ¦ GIT_EXTERNAL_DIFF=x git diff ¦ GIT_DIR=/tmp/x git log ¦ export PATH=bin; ls ¦ export HOME=/tmp; cat ~/x ¦ SHOP+=1 pytest
        ¦ BASH_ENV=a.txt bash -c ls ¦ SHOP=1 cat .env ¦ export A=$(touch x)",
    );
}

#[test]
fn activating_a_virtual_environment_is_part_of_a_check() {
    assert_checks("source .venv/bin/activate && pytest ¦ . .venv/bin/activate; python -m mypy .");
    assert_asks(
        "source fake/bin/activate && pytest ¦ source a.txt && pytest ¦ source .venv/bin/activate && python x.py",
    );
}

#[test]
fn installing_into_a_virtual_environment_is_no_global_install() {
    assert_rulings(
        Mode::Auto,
        ". .venv/bin/activate && pip install -e . ¦ .venv/bin/python -m pip install x",
        &[Allow],
    );
    assert_rulings(Mode::Auto, ". .venv/bin/activate && pip install --user x", &[Confirm]);
}

#[test]
fn a_checks_output_may_go_to_a_log_in_the_temp_folder() {
    assert_checks("cd src && timeout 9 go test > /tmp/t.log 2>&1; tail /tmp/t.log");
    assert_asks("go test > t.log ¦ go test > /tmp/t.py ¦ echo x > /tmp/t.txt ¦ { echo x; go test; } > /tmp/t.txt");
}

#[test]
fn a_substitution_that_prints_a_harmless_path_or_commit_keeps_a_read() {
    assert_reads(
        r#"rg x $(go env GOMODCACHE)/golang.org/x@v1*/a.go ¦ cat "$(npm root)/x/package.json" ¦ cat $(pwd)/a.txt
        ¦ cat "$(git rev-parse --show-toplevel)/a.txt" ¦ git diff $(git merge-base HEAD main)..HEAD"#,
    );
    assert_asks(
        "cat $(go env GOPATH)/../x ¦ cat $(which none)/etc/x ¦ cat $(go env GOPATH)/.env ¦ cat $(go env GOENV) ¦ cat $(pwd)/.env
        ¦ git show $(git rev-parse HEAD):.env ¦ git diff $(cat a.txt) ¦ git diff $(git branch --show-current)--output x",
    );
}

#[test]
fn gits_reads_are_told_from_the_writes_that_look_like_them() {
    assert_reads(
        "git config --show-origin --get a.b ¦ git config --local --list --show-origin ¦ git clean -nd ¦ git symbolic-ref --short HEAD
        ¦ git log -SFOO ¦ git branch -avv --no-color ¦ git submodule status ¦ git cherry -v ¦ git apply --check a.txt",
    );
    assert_asks(
        "git config --show-origin a.b c ¦ git config a.b --local ¦ git clean -fd -e -n ¦ git clean -f -- -n ¦ git symbolic-ref HEAD x
        ¦ git grep -Ox y ¦ git branch -v new ¦ git tag -a v1 ¦ git submodule update ¦ git apply --check --apply a.txt",
    );
}

#[test]
fn whatever_asks_offers_rules_that_stop_it_asking() {
    let project = project();
    let commands = "SHOP=eu acme status ¦ A='x y' timeout 9 acme ¦ export A='x y'; acme ¦ $X a ¦ rm $X ¦ f() { ls; }; f ¦ ls > $X
        ¦ python3 - <<'E'\nprint(1)\nE ¦ touch 1; mkdir 2; a; b; c; d; e; f; g; h ¦ cat a.txt | xargs sh -c ¦ ls 'unclosed";
    for command in each(commands) {
        let rules = project.suggestion(command);
        let rules: Vec<&str> = rules.iter().map(String::as_str).collect();
        assert_eq!(project.ruling(command, Mode::Default, &rules, &[]), Allow, "{command}: {rules:?}");
        assert_ne!(project.ruling(&format!("{command}\n./other"), Mode::Default, &rules, &[]), Allow, "{command}");
    }
}

#[test]
fn a_rule_covers_only_the_variables_that_it_spells() {
    let project = project();
    assert_eq!(project.suggestion("SHOP=eu acme status"), ["SHOP=eu acme status"]);
    for (command, ruling) in [
        ("env LANG=C SHOP=eu acme status -v", Allow),
        ("SHOP=us acme status", Ask),
        ("SHOP=eu MORE=1 acme status", Ask),
        ("acme status", Ask),
    ] {
        assert_eq!(project.ruling(command, Mode::Default, &["SHOP=eu acme status"], &[]), ruling, "{command}");
    }
    assert_eq!(project.ruling("SHOP=eu acme", Mode::Auto, &[], &["SHOP=eu acme"]), Deny);
}

#[test]
fn a_rule_for_a_line_gives_neither_the_network_nor_a_way_round_a_deny_rule() {
    assert_eq!(project().ruling("$X a", Mode::Default, &["exact:$X a"], &["acme"]), Confirm);
    assert_eq!(project().ruling("$X a", Mode::Bypass, &[], &["exact:$X a"]), Deny);
    assert_eq!(Project::online().ruling("$X a", Mode::Default, &["exact:$X a"], &[]), Ask);
    assert_eq!(Project::online().suggestion("$X a"), ["net:exact:$X a"]);
}

#[test]
fn the_rule_offered_for_a_page_covers_its_site() {
    let project = project();
    let rules = project.suggestion("curl -s http://localhost:8000/a");
    let ruling = |command| project.ruling(command, Mode::Default, &[&rules[0]], &[]);
    assert_eq!(ruling("curl -s http://localhost:8000/b/c"), Allow);
    assert_eq!(ruling("curl -s http://localhost:8001/a"), Ask);
    assert_eq!(ruling("curl -s http://localhost:8000@example.invalid/"), Ask);
}
