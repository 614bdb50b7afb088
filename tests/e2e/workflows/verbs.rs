//! Starting, listing, showing, resuming, cancelling and purging.

use super::*;

#[test]
fn answer_records_and_resume_advances() {
    let flow = Flow::new(RELEASE);
    let ran = flow.verb("run job.toml --wf-run-id rel-1");
    let scope = blocked(&ran);
    assert_eq!(
        [&scope["state"], &scope["status"], &scope["gates"][0]["question"]],
        ["waiting", "blocked", "Release 2.1?"]
    );
    assert!(ran.stdout.contains("wa sandbox workflows answer rel-1 approval"), "{ran:?}");
    blocked(&flow.verb("resume rel-1"));

    flow.verb(&format!("answer rel-1 approval --input {PROD}")).ok();
    let ready = flow.show("rel-1");
    assert_eq!([&ready["state"], &ready["status"]], ["ready", "blocked"]);
    assert_eq!((gates(&ready), flow.texts()), (vec![], vec![]));

    for _ in 0..2 {
        let done = flow.verb("resume rel-1").item();
        assert_eq!(
            [&done["state"], &done["result"]],
            [&json!("completed"), &json!({"announced": true})]
        );
        assert_eq!((flow.logged(), flow.texts()), (vec!["build".into()], vec!["2.1 on 3".into()]));
    }
}

#[test]
fn show_has_the_graph_the_position_the_branches_and_each_steps_inputs_and_result() {
    let flow = Flow::new(RELEASE);
    let parked = flow.park("rel-1");
    assert_eq!(parked, flow.show("rel-1"));
    assert_eq!(parked["position"], json!(["approval"]));
    assert_eq!(parked["gates"][0]["schema"]["required"], json!(["environment", "replicas"]));
    assert_eq!(column(&json!({"items": parked["graph"]}), "kind"), ["exec", "gate", "run"]);
    assert_eq!(
        parked["graph"][1]["edges"],
        json!([{"when": "nodes.approval.environment == 'prod'", "to": ["announce"]}, {"to": ["end"]}])
    );

    let done = flow.verb(&format!("resume rel-1 --input {PROD}")).item();
    assert_eq!(
        step(&done, "build")["result"],
        json!({"stdout": "2.1", "exit_code": 0, "json": 2.1})
    );
    assert_eq!(step(&done, "approval")["chose"], json!(["announce"]));
    assert_eq!(
        step(&done, "announce")["inputs"],
        json!({"chat": "Bob Sample", "text": "2.1 on 3"})
    );
    assert_eq!(
        step(&done, "announce")["result"]["item"]["message"]["id"],
        flow.sim.received()[0].id
    );
}

#[test]
fn a_parked_scope_outlives_its_file_and_the_daemon() {
    let flow = Flow::new(RELEASE);
    flow.park("rel-1");
    flow.write("job", &RELEASE.replace(" on ", " edited "));
    flow.kill_daemon();
    flow.verb(&format!("resume rel-1 --input {PROD}")).ok();
    assert_eq!(flow.texts(), ["2.1 on 3"]);
}

#[test]
fn list_shows_live_scopes_until_a_state_is_named() {
    let flow = Flow::new(RELEASE);
    flow.write("other", "start = 'sign'\nnodes.sign = { gate = 'Sign?', next = 'end' }");
    for id in ["waiting", "ready", "done", "dropped"] {
        flow.park(id);
    }
    blocked(&flow.verb("run other.toml --wf-run-id signing"));
    flow.verb(&format!("answer ready approval --input {PROD}")).ok();
    flow.verb(&format!("resume done --input {PROD}")).ok();
    flow.verb("cancel dropped").ok();

    assert_eq!(flow.ids(""), ["signing", "ready", "waiting"]);
    assert_eq!(flow.ids("--state ready"), ["ready"]);
    assert_eq!(flow.ids("--state completed"), ["done"]);
    assert_eq!(flow.ids("--blocked-on approval"), ["waiting"]);
    assert_eq!(flow.ids("--workflow other"), ["signing"]);
    assert_eq!(
        flow.ids("--finished --all --limit 2"),
        ["signing", "dropped", "done", "ready", "waiting"]
    );
    let row = flow.verb("list --state waiting --workflow job --json=id,workflow,state,gates").ok();
    assert_eq!(
        row["items"],
        json!([{"id": "waiting", "workflow": "job", "state": "waiting", "gates": ["approval"]}])
    );
}

#[test]
fn a_failed_step_exits_with_its_own_code_and_runs_again() {
    let flow = Flow::new(
        r#"start = "first"
        nodes.first = { exec = ["sh", "-c", "echo first >> log"], next = "second" }
        nodes.second = { exec = ["sh", "-c", "echo second >> log; echo why >&2; [ -e go ] || exit 42"], next = "end" }"#,
    );
    let ran = flow.verb("run job.toml --wf-run-id a");
    let error = ran.fails(42, "workflow.program-failed");
    assert_eq!(ran.stderr.lines().count(), 1);
    assert_eq!(
        ["id", "step", "state", "stderr"].map(|key| &error["details"][key]),
        ["a", "second", "failed", "why"]
    );
    assert_eq!(flow.ids("--state failed"), ["a"]);
    flow.touch("go");
    assert_eq!(step(&flow.verb("resume a").item(), "second")["attempts"], 2);
    assert_eq!(flow.logged(), ["first", "second", "second"]);
}

#[test]
fn a_failed_epilogue_stalls_until_it_is_retried() {
    let flow = Flow::new(&format!(
        "{SEND}[epilogue]\nexec = ['sh', '-c', 'echo body >> log; cat go']\nresult = {{ expr = 'epilogue.exit_code' }}"
    ));
    flow.verb("run job.toml --wf-run-id a").fails(1, "workflow.program-failed");
    flow.verb("resume a --retry-epilogue").fails(1, "workflow.program-failed");
    flow.touch("go");
    assert_eq!(
        flow.verb("resume a").fails(1, "workflow.program-failed")["details"]["state"],
        "stalled"
    );
    assert_eq!((flow.ids("--state stalled"), flow.logged().len()), (vec!["a".into()], 2));
    assert_eq!(flow.verb("run job.toml --wf-resume --wf-retry-epilogue").item()["result"], 0);
    assert_eq!((flow.logged().len(), flow.texts().len()), (3, 1));
}

#[test]
fn programs_get_text_as_it_is_and_run_where_the_scope_began() {
    let flow = Flow::new(
        r#"start = "wait"
        nodes.wait = { gate = "?", next = "print" }
        [nodes.print]
        exec = ["sh", "-c", 'cat - here; printf "|%s" "$@"; exit 3', "sh", { expr = "input.words" }]
        stdin = "{{ input.words[0] }}"
        allow_failure = true
        branch = [{ when = "nodes.print.exit_code == 3", to = "end" }]
        next = "never"
        [nodes.never]
        exec = ["false"]
        next = "end""#,
    );
    flow.touch("here");
    let input = json!({"words": ["{{ 7*7 }}", "$(id) ; 'x'"]}).to_string();
    blocked(&flow.wa(&["workflows", "run", "job.toml", "--wf-run-id", "a", "--input", &input]));
    let mut elsewhere =
        flow.command(&["workflows", "resume", "a", "--input", r#"{"approved":true}"#]);
    let done = Running::start(elsewhere.current_dir("/"), "").finish().item();
    assert_eq!(step(&done, "print")["result"]["stdout"], "{{ 7*7 }}|{{ 7*7 }}|$(id) ; 'x'");
}

#[test]
fn a_program_that_cannot_finish_fails_its_step() {
    let flow = Flow::new("");
    for (keys, code, reason, is_in_doubt) in [
        ("exec = ['no-such-program']", 2, "workflow.program-failed", false),
        ("exec = ['sh', '-c', 'exit 15']", 2, "workflow.program-failed", false),
        ("exec = ['yes']", 2, "output.too-large", true),
        ("exec = ['sleep', '600'], timeout = '50ms'", 9, "command.timed-out", true),
    ] {
        flow.write("job", &format!("start = 'a'\nnodes.a = {{ {keys}, next = 'end' }}"));
        let error = flow.verb("run job.toml").fails(code, reason);
        assert_eq!(error["retry"]["safe"], false);
        let scope = flow.show(error["details"]["id"].as_str().unwrap());
        assert_eq!(
            (&scope["state"], gates(&scope) == ["a-in-doubt"]),
            (&json!("failed"), is_in_doubt),
            "{keys}"
        );
    }
}

#[test]
fn a_wrong_file_or_input_starts_nothing() {
    let flow = Flow::new(&RELEASE.replace("chat = ", "chta = "));
    let error = flow.verb("run job.toml").fails(2, "workflow.invalid");
    assert_eq!(
        [&error["details"]["line"], &error["details"]["node"]],
        [&json!(17), &json!("announce")]
    );
    flow.write("job", &format!("input.required = ['version']\n{RELEASE}"));
    assert!(
        flow.verb("run job.toml").fails(2, "usage.invalid-value")["message"]
            .to_string()
            .contains("version")
    );
    flow.write("job", &format!("{RELEASE}#{}", "x".repeat(128 << 10)));
    flow.verb("run job.toml").fails(2, "input.too-large");
    flow.verb("run absent.toml").fails(6, "file.not-found");
    assert_eq!((flow.logged(), flow.ids("--finished")), (vec![], vec![]));
}

#[test]
fn a_template_without_bounds_costs_only_its_own_workflow() {
    let flow = Flow::new("");
    let daemon = flow.daemon_pid();
    for template in [
        "([1] * 90000000)|join",
        "([1] * 90000000) ~ ''",
        "(1,) * 90000000",
        "([1] * input.n)|sort",
        "input.n * 'xx' ~ input.n * 'yy'",
    ] {
        flow.write("job", &SEND.replace("hello", &format!("{{{{ {template} }}}}")));
        flow.verb(r#"run job.toml --input {"n":45000000}"#).fails(2, "workflow.invalid");
    }
    flow.write("job", &SEND.replace("hello", &format!("{{{{ {}1 }}}}", "-".repeat(8000))));
    assert!([0, 2].contains(&flow.verb("run job.toml").code));
    assert_eq!(flow.daemon_pid(), daemon);
}

#[test]
fn format_chooses_text_or_json_wherever_it_goes() {
    let flow = Flow::new(RELEASE);
    flow.park("a");
    for verb in ["list", "show a", "resume a"] {
        let table = flow.verb(&format!("{verb} --format table")).stdout;
        assert!(!table.starts_with('{') && table.contains("approval"), "{table}");
        let words = format!("workflows {verb} --format json");
        let terminal =
            wa_tests::Terminal::start(flow.command(&words.split(' ').collect::<Vec<_>>()), 200);
        assert!(terminal.finish().1.starts_with('{'));
    }
    flow.verb("list --format xml").fails(2, "usage.invalid-value");
    flow.verb("list --format table --json").fails(2, "usage.conflicting-options");
}

#[test]
fn an_unknown_id_is_not_found() {
    let flow = Flow::new(RELEASE);
    for verb in
        ["show x", "resume x", "cancel x", "reclaim x", "answer x approval", "gate-tool x history"]
    {
        flow.verb(verb).fails(6, "workflow.not-found");
    }
    flow.verb("resume").fails(2, "usage.missing-argument");
}

#[test]
fn cancel_is_terminal() {
    let flow = Flow::new(RELEASE);
    flow.park("a");
    assert_eq!(flow.verb("cancel a").item()["state"], "cancelled");
    let answer = format!("answer a approval --input {PROD}");
    for verb in [
        "resume a",
        "run job.toml --wf-run-id a",
        "run job.toml --wf-resume a",
        "reclaim a",
        &answer,
    ] {
        flow.verb(verb).fails(2, "workflow.cancelled");
    }
    flow.park("b");
    flow.verb(&format!("resume b --input {PROD}")).ok();
    flow.verb("cancel b").fails(2, "workflow.completed");
}

#[test]
fn purge_deletes_only_finished_scopes_and_ages_them_by_their_results() {
    let flow = Flow::new(RELEASE);
    flow.write("bare", "start = 'sign'\nnodes.sign = { gate = 'Sign?', next = 'end' }");
    for id in ["waiting", "ready", "done"] {
        flow.park(id);
    }
    blocked(&flow.verb("run bare.toml --wf-run-id ageless"));
    flow.verb("cancel ageless").ok();
    flow.verb(&format!("answer ready approval --input {PROD}")).ok();
    flow.verb(&format!("resume done --input {PROD}")).ok();

    flow.verb("purge").fails(7, "confirmation.required");
    let purge = |options: &str| flow.verb(format!("purge --allow-dangerous {options}").trim());
    for live in ["waiting", "ready", "running", "abandoned"] {
        purge(&format!("--state {live}")).fails(2, "usage.invalid-value");
    }
    assert_eq!(purge("--older-than 1h").item()["purged"], 0);
    assert_eq!(purge("--state failed").item()["purged"], 0);
    assert_eq!(purge("--older-than 0s").item()["ids"], json!(["done"]));
    assert_eq!(purge("").item()["ids"], json!(["ageless"]));
    assert_eq!(flow.ids("--finished"), ["ready", "waiting"]);

    flow.park("done");
    flow.verb(&format!("resume done --input {PROD}")).ok();
    assert_eq!(flow.texts().len(), 2, "a reused id starts clean");
}
