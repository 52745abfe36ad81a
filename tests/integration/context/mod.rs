//! What the model is sent, and how it is kept small.

mod briefing;
mod tools;

use serde_json::json;

use crate::model::*;
use crate::world::*;

const NOISY: &str = "awk 'BEGIN { for (n = 0; n < 20000; n++) { print \"case \" n \" ok\"; if (n == 9000) print \"refund.c:7:3: error: expected 4210\\n    got 4209\" } }'\nexit 1\n";

#[test]
fn a_buried_failure_survives_and_the_rest_can_be_searched() {
    let world = World::new(&[("noisy.sh", NOISY)]);
    let results = world
        .exec(
            vec![shell("sh noisy.sh"), call("read_output", json!({"id": 1, "pattern": "case 13579 "}))],
            &["--mode", "bypass"],
        )
        .model
        .results();
    has(&results[0], &["error: expected 4210\n    got 4209", "[… lines "]);
    has(&results[1], &["13582\tcase 13579 ok"]);
    assert!(results[0].len() < 8200);
    let piped = world.run(&["compress", "--budget", "500"], vec![], world.sh("sh noisy.sh; true").as_bytes()).out;
    assert!(piped.contains("expected 4210") && piped.chars().count() <= 500);
}

#[test]
fn a_failure_past_the_stored_head_survives() {
    let world = World::new(&[]);
    let flood = "yes | head -n 900000; echo 'FAILED t.py::test_refund - 4209'; yes | head -n 900000; exit 1";
    has(&world.exec(vec![shell(flood)], &[]).model.results()[0], &["test_refund - 4209", "of output omitted"]);
}

#[test]
fn the_odd_line_out_is_kept_in_any_language_and_gaps_count_the_logs_own_lines() {
    let usual = |count: usize| (0..count).map(|n| format!("essai {n}: 2 sur 2\n")).collect::<String>();
    let log = format!("{}\n{}remboursement: 4209 au lieu de 4210\n{}", "word ".repeat(2000), usual(5000), usual(5000));
    let kept = World::new(&[]).run(&["compress", "--budget", "1000"], vec![], log.as_bytes()).out;
    has(&kept, &["remboursement: 4209"]);
    let (gap_end, after_gap) = kept.split_once("[… lines 2-").unwrap().1.split_once("]\n").unwrap();
    assert_eq!(after_gap.lines().next(), log.lines().nth(gap_end.parse().unwrap()));
}

#[test]
fn a_failure_inside_a_one_line_report_is_kept() {
    let world = World::new(&[]);
    let case = |n: usize| format!(r#"{{"name":"case {n}","status":"passed","failureMessages":[]}}"#);
    for place in [403, 1207, 1811, 2500] {
        let mut cases: Vec<String> = (0..3000).map(case).collect();
        cases[place] = r#"{"name":"refund","status":"failed","failureMessages":["Error: 4209"]}"#.to_owned();
        has(&world.run(&["compress"], vec![], cases.join(",").as_bytes()).out, &["Error: 4209"]);
    }
}

#[test]
fn a_large_file_is_paged_with_an_outline() {
    let world = World::new(&[(
        "big.py",
        &(0..900).map(|n| format!("def function_number_{n}():\n    return {n}\n")).collect::<String>(),
    )]);
    let results = world
        .exec(vec![read("big.py"), call("read_file", json!({"path": "big.py", "offset": 1799}))], &[])
        .model
        .results();
    has(&results[0], &["400\t    return 199", "go on with offset", "Outline of the rest"]);
    assert_eq!(results[1], "1799\tdef function_number_899():\n1800\t    return 899\n");
}

#[test]
fn compaction_keeps_the_task_the_rules_the_plan_and_a_chained_archive() {
    let world = World::shop(&[]);
    (0..24).for_each(|n| {
        world.write(
            &format!("f{n}.txt"),
            (0..200).map(|line| format!("file {n} has word number {line}\n")).collect::<String>(),
        );
    });
    let plan = call("update_plan", json!({"steps": [{"text": "Count the herons", "status": "active"}]}));
    let run = world
        .exec(
            [vec![plan], fix(), (0..24).map(|n| read(&format!("f{n}.txt"))).collect()].concat(),
            &["--context-window", "20000"],
        )
        .ends(0, "passed");
    assert!(
        run.model.asides().len() >= 2 && run.model.requests().iter().all(|request| request.to_string().len() < 80_000)
    );
    has(
        run.model.requests().last().unwrap(),
        &["Make the change.", "Test with", "Count the herons", "Files changed: cart.sh", "A summary.", "file 23 has"],
    );
    has(world.sh("head -n1 $CODER_TUI_HOME/sessions/*/0002.mem"), &["\"file\":\"0001.mem\""]);
    let session = run.report()["session"].as_str().unwrap().to_owned();
    lacks(world.exec(vec![], &["--resume", &session]).model.sent(), &["file 0 has"]);
}

#[test]
fn an_overflow_is_compacted_and_going_in_circles_is_stopped() {
    let world = World::new(&[("big.txt", &"many different words on a line of text\n".repeat(400))]);
    assert_eq!(
        world
            .exec(vec![read("big.txt"), call("list_dir", json!({})), error(400, "context_length_exceeded")], &[])
            .ends(0, "not_run")
            .model
            .asides()
            .len(),
        1
    );
    has(
        world.exec(vec![read("big.txt"); 40], &["--context-window", "14000"]).ends(1, "not_run").out,
        &["again and again"],
    );
}

const CODE: [(&str, &str); 3] = [
    ("a.py", "def retry_with_backoff(request):\n    delay = 1\n    while not request.send():\n        sleep(delay)\n"),
    (
        "b.py",
        "def purchase_vehicle(dealer):\n    automobile = dealer.stock.pop()\n    return dealer.invoice(automobile)\n",
    ),
    ("c.py", "def draw_circle(canvas):\n    canvas.fill(colour, radius)\n    return canvas\n"),
];

#[test]
fn find_code_ranks_by_keyword_without_the_model() {
    let result = &World::new(&CODE)
        .exec(vec![call("find_code", json!({"question": "where are requests retried?"}))], &[])
        .model
        .results()[0];
    assert!(result.starts_with("a.py:1-4") && result.contains("by keyword."), "{result}");
}

#[test]
#[ignore = "downloads the embedding model"]
fn find_code_fetches_the_model_and_ranks_by_meaning() {
    let mut world = World::new(&CODE);
    world.env.retain(|(name, _)| name != "HF_HUB_OFFLINE");
    world.env.extend(std::env::vars().filter(|(name, _)| {
        ["HF_", "SSL_"].iter().any(|start| name.starts_with(start)) || name.to_lowercase().ends_with("_proxy")
    }));
    let until_embedded = decide(|request| {
        if request.to_string().contains("keyword and meaning") {
            say("Done.")
        } else {
            call("find_code", json!({"question": "buying a car"}))
        }
    });
    let run = world.exec(vec![until_embedded; 150], &[]);
    has(&run.err, &["Downloading the embedding model"]);
    assert!(run.model.results().last().unwrap().starts_with("b.py"), "{:?}", run.model.results().last());
}
