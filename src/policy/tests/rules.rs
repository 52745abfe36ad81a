//! A rule covers what the user looked at, and no more.

use super::{Project, each};
use crate::policy::Ruling::{Allow, Ask, Confirm, Deny};
use crate::policy::{Reason, Ruling};
use crate::protocol::Mode;

const REMOTE_CHANGES: &str = r#"gh pr merge 7 ¦ gh -R a/b pr close 7 ¦ gh pr --body view merge 7 ¦ gh repo delete --yes ¦ gh pr brand-new-verb
    ¦ gh some-extension list ¦ gh repo deploy-key delete 3 ¦ gh workflow run ci.yml ¦ gh pr "$VERB" 7 ¦ gh pr comment 7 --body --help
    ¦ gh api -X DELETE repos/a/b ¦ gh api repos/a/b/issues -f title=x ¦ gh api --method=PATCH x ¦ gh api -XPUT x ¦ gh api x --input body.json
    ¦ gh api graphql -f query='mutation { x }' ¦ gh api graphql -F query=@q.graphql ¦ glab mr merge 7 ¦ glab api -X POST x
    ¦ kubectl apply -f a.txt ¦ kubectl -n get delete pod x ¦ kubectl rollout restart deploy/web ¦ kubectl exec web -- ls ¦ helm upgrade web .
    ¦ terraform apply ¦ terraform -chdir=src destroy ¦ terraform state rm x ¦ tofu import a b ¦ pulumi up ¦ aws s3 rm s3://b/k
    ¦ aws --profile p ec2 terminate-instances ¦ gcloud compute instances delete vm ¦ gcloud run deploy ¦ az group create -n x ¦ heroku run ls
    ¦ vercel --prod ¦ npx wrangler@3 deploy ¦ fly deploy ¦ npm publish ¦ npm -w web publish ¦ pnpm -r publish ¦ yarn npm publish
    ¦ npm --otp 1 --silent unpublish x ¦ npm dist-tag add x@1 latest ¦ cargo +nightly publish ¦ cargo yank ¦ python3 -m twine upload dist/x
    ¦ gem push x.gem ¦ dotnet nuget push x ¦ ./mvnw clean deploy ¦ docker push x ¦ docker buildx build --push .
    ¦ curl -X DELETE https://example.invalid/x ¦ curl -sd a=1 https://example.invalid ¦ wget --post-data=x example.invalid
    ¦ ssh example.invalid ls ¦ rsync -a src example.invalid:src"#;

const NO_REMOTE_CHANGES: &str = r#"gh pr view 7 ¦ gh -R a/b pr list ¦ gh pr checks --watch ¦ gh run list ¦ gh release view v1 ¦ gh search code merge
    ¦ gh --version ¦ gh pr merge --help ¦ gh auth status ¦ gh api repos/a/b --jq .name ¦ gh api -X GET search/issues -f q=x
    ¦ gh api graphql -f query='query { viewer { login } }' ¦ glab mr view 7 ¦ kubectl -n prod get pods ¦ kubectl rollout status deploy/web
    ¦ helm template . ¦ terraform plan ¦ terraform fmt ¦ terraform state list ¦ aws s3 ls ¦ aws ec2 describe-instances
    ¦ gcloud compute instances list ¦ heroku apps:info ¦ wrangler dev ¦ npm view publish ¦ npm publish --dry-run ¦ npm create vite
    ¦ docker build . ¦ dotnet publish ¦ curl -fsSL https://example.invalid ¦ curl -G -d q=1 https://example.invalid
    ¦ curl -X POST http://localhost:3000/x ¦ rsync -a src/ copy ¦ mkdir release"#;

#[track_caller]
fn assert_in_auto_mode(project: &Project, commands: &str, allow: &[&str], expected: Ruling) {
    let wrong: Vec<&str> =
        each(commands).filter(|command| project.ruling(command, Mode::Auto, allow, &[]) != expected).collect();
    assert!(wrong.is_empty(), "not {expected:?}: {wrong:#?}");
}

#[track_caller]
fn assert_suggestions(project: &Project, cases: &[(&str, &str)]) {
    let suggested: Vec<String> = cases.iter().map(|(command, _)| project.suggestion(command).join(", ")).collect();
    assert_eq!(suggested, cases.iter().map(|(_, rule)| *rule).collect::<Vec<_>>());
}

#[test]
fn a_change_to_something_remote_must_be_confirmed() {
    assert_in_auto_mode(&Project::new(), REMOTE_CHANGES, &[], Confirm);
}

#[test]
fn a_remote_tools_other_commands_need_no_confirming() {
    let project = Project::online();
    let confirmed: Vec<&str> =
        each(NO_REMOTE_CHANGES).filter(|command| project.ruling(command, Mode::Auto, &[], &[]) == Confirm).collect();
    assert_eq!(confirmed, [""; 0]);
}

#[test]
fn a_broad_rule_does_not_lift_a_remote_change() {
    let broad = [
        "gh",
        "net:gh pr",
        "unsandboxed:gh repo",
        "net:gh api",
        "net:kubectl rollout",
        "terraform",
        "net:npm",
        "aws s3",
    ];
    assert_in_auto_mode(&Project::new(), REMOTE_CHANGES, &broad, Confirm);
}

#[test]
fn a_rule_that_names_the_verb_lifts_only_that_verb() {
    let project = Project::new();
    assert_in_auto_mode(&project, "gh pr merge 7 --squash ¦ gh pr merge", &["gh pr merge"], Allow);
    assert_in_auto_mode(&project, "gh pr close 7", &["gh pr merge"], Confirm);
}

#[test]
fn a_rule_for_reading_does_not_cover_showing_a_secret() {
    let rules = ["net:gh auth status", "net:kubectl get"];
    assert_in_auto_mode(
        &Project::new(),
        "gh auth status --show-token ¦ gh auth token ¦ kubectl get secrets",
        &rules,
        Confirm,
    );
}

#[test]
fn an_unknown_tools_changing_verb_must_be_confirmed_once_it_has_the_network() {
    let commands = "acme deploy ¦ acme db drop main ¦ npm run deploy:prod ¦ make release";
    assert_in_auto_mode(&Project::new(), commands, &[], Allow);
    assert_in_auto_mode(&Project::new(), commands, &["net:acme", "net:npm", "net:make"], Confirm);
    assert_in_auto_mode(&Project::online(), "acme deploy now ¦ acme list", &["net:acme deploy", "net:acme"], Allow);
}

#[test]
fn the_rule_offered_for_a_remote_tool_reaches_its_verb() {
    assert_suggestions(
        &Project::online(),
        &[
            ("gh pr view 7 --json title", "net:gh pr view"),
            ("gh pr merge 7 --admin", "net:gh pr merge"),
            ("gh run list", "net:gh run list"),
            ("gh api repos/a/b", "net:gh api"),
            ("gh api -X DELETE repos/a/b", "net:gh api -X DELETE repos/a/b"),
            ("kubectl -n test get pods", "net:kubectl -n test get"),
            ("aws s3 ls s3://b", "net:aws s3 ls"),
            ("gcloud compute instances list --zone z", "net:gcloud compute instances list"),
        ],
    );
}

#[test]
fn the_rule_offered_for_an_unknown_tool_reaches_its_verb() {
    assert_suggestions(
        &Project::new(),
        &[
            ("acme ticket view 7", "acme ticket view"),
            ("acme ticket show login-bug", "acme ticket show"),
            ("acme release view v1.0", "acme release view"),
            ("acme widget frobnicate 7", "acme widget frobnicate"),
            ("acme --profile test db --json peek", "acme --profile test db --json peek"),
            ("acme --all", "acme --all $"),
            ("./tool.sh a.txt", "./tool.sh"),
            ("python3 manage.py showmigrations", "python3 manage.py showmigrations"),
            ("npm run dev", "npm run dev"),
            ("touch x", "touch"),
        ],
    );
}

#[test]
fn the_rule_offered_for_git_reaches_its_second_verb() {
    assert_suggestions(
        &Project::new(),
        &[
            ("git commit -m x", "git commit"),
            ("git stash pop", "git stash pop"),
            ("git config user.name Test", "git config user.name"),
            ("git reset origin/main", "git reset origin/main"),
        ],
    );
}

#[test]
fn a_rule_that_ends_in_a_dollar_covers_no_further_words() {
    let project = Project::new();
    assert_eq!(project.ruling("acme", Mode::Default, &["acme $"], &[]), Allow);
    assert_eq!(project.ruling("acme wipe", Mode::Default, &["acme $"], &[]), Ask);
    assert_eq!(project.ruling("acme", Mode::Auto, &[], &["acme $"]), Deny);
    assert_eq!(project.ruling("acme list", Mode::Auto, &[], &["acme $"]), Allow);
}

#[test]
fn a_rule_for_pushing_does_not_cover_forcing_or_deleting() {
    let commands = "git push --force ¦ git push origin main -f ¦ git push origin +main ¦ git push origin :old ¦ git push -d origin x";
    assert_in_auto_mode(&Project::new(), commands, &["git push"], Confirm);
}

#[test]
fn a_rule_for_stashing_does_not_cover_dropping() {
    assert_in_auto_mode(&Project::new(), "git stash drop ¦ git stash clear", &["git stash"], Confirm);
}

#[test]
fn a_rule_for_a_wrapper_does_not_lift_what_it_wraps() {
    assert_in_auto_mode(&Project::new(), "uv run git push", &["uv run"], Confirm);
}

#[test]
fn a_reset_to_another_commit_must_be_confirmed() {
    let commands = "git reset origin/main ¦ git reset -q 1a2b3c4 ¦ git reset --mixed main -- ¦ git reset --soft v1.0 ¦ git reset @{u}";
    assert_in_auto_mode(&Project::new(), commands, &["git reset"], Confirm);
}

#[test]
fn unstaging_needs_no_confirming() {
    let commands = "git reset ¦ git reset HEAD ¦ git reset a.txt ¦ git reset -q src ¦ git reset HEAD gone.txt ¦ git reset -- gone.txt";
    assert_in_auto_mode(&Project::new(), commands, &[], Allow);
}

#[test]
fn a_dependency_behind_a_workspace_flag_must_be_confirmed() {
    let commands = "pnpm --filter web add x ¦ pnpm -F=web add x ¦ pnpm -r --some-new-flag web add x ¦ yarn workspace web add x
        ¦ yarn --cwd web add x ¦ npm -w web install x ¦ npm --prefix web i x ¦ npm install x -w web ¦ bun --cwd web add x
        ¦ corepack pnpm -C web add x ¦ cargo -C web add x ¦ uv --directory web add x ¦ poetry -C web add x ¦ go -C web get x";
    assert_in_auto_mode(&Project::new(), commands, &[], Confirm);
}

#[test]
fn installing_what_a_workspace_package_lists_needs_no_confirming() {
    let commands =
        "npm install -w web ¦ pnpm --filter web install ¦ pnpm --filter web add -D x ¦ yarn workspace web test";
    assert_in_auto_mode(&Project::new(), commands, &[], Allow);
}

#[test]
fn a_deny_rule_sees_past_an_options_value() {
    assert_eq!(Project::new().ruling("kubectl -n prod delete pod x", Mode::Bypass, &[], &["kubectl delete"]), Deny);
}

#[test]
fn in_the_home_folder_whatever_may_write_asks() {
    let mut project = Project::new();
    project.workspace.user_home = Some(project.workspace.root.clone());
    assert_in_auto_mode(&project, "echo x >> a.txt ¦ python3 tidy.py ¦ make test", &[], Ask);
    assert_in_auto_mode(&project, "cat a.txt ¦ python3 tidy.py", &["python3 tidy.py"], Allow);
    assert_eq!(project.decision("touch x", Mode::Auto, &[], &[]).reason, Reason::BeyondUndo);
}

#[test]
fn overwriting_a_file_too_large_for_undo_must_be_confirmed() {
    let project = Project::new();
    let file = std::fs::File::create(project.workspace.root.join("big.db")).unwrap();
    file.set_len(crate::edit::MAX_FILE_BYTES + 1).unwrap();
    assert_in_auto_mode(&project, "cp a.txt big.db ¦ echo x > big.db", &[], Confirm);
}
