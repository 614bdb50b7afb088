//! The workflow file as a command, with its `--wf-*` flags.

use super::*;

/// Runs `./job.toml` itself. The shell's `exec` would only fail while another thread's fork still
/// holds the file open for writing, so `env` is called as the kernel would call it.
fn job(flow: &Flow, flags: &str) -> Ran {
    let text = fs::read_to_string(flow.folder().join("job.toml")).unwrap();
    let (program, argument) = text.lines().next().unwrap()[2..].split_once(' ').unwrap();
    Running::start(
        flow.program(program).args([argument, "./job.toml"]).args(flags.split_whitespace()),
        "",
    )
    .finish()
}

#[test]
fn the_file_is_the_job() {
    let flow = Flow::new(RELEASE);
    let id = blocked(&job(&flow, ""))["id"].take();
    assert_eq!(
        job(&flow, "--wf-status --json=id,state,gates").ok()["items"],
        json!([{"id": id, "state": "waiting", "gates": ["approval"]}])
    );
    assert_eq!(job(&flow, "--wf-show").item(), flow.show(id.as_str().unwrap()));
    assert_eq!(job(&flow, &format!("--wf-resume --wf-input {PROD}")).item()["id"], id);
    assert_eq!(flow.texts(), ["2.1 on 3"]);
    assert_eq!(column(&job(&flow, "--wf-status").ok(), "state"), ["completed"]);
}

#[test]
fn a_name_is_looked_up_only_in_the_workflows_folder() {
    let flow = Flow::new(SEND);
    flow.verb("run job").fails(6, "workflow.not-found");
    flow.install();
    flow.verb("run job").ok();
    assert_eq!(flow.texts(), ["hello"]);
}

#[test]
fn an_omitted_id_is_never_guessed() {
    let flow = Flow::new(RELEASE);
    let none = job(&flow, "--wf-resume").fails(6, "workflow.not-found");
    assert!(none["message"].to_string().contains("--wf-status"));
    flow.park("a");
    flow.park("b");
    for flags in [&format!("--wf-resume --wf-input {PROD}"), "--wf-show"] {
        let several = job(&flow, flags).fails(2, "workflow.ambiguous");
        assert_eq!(column(&json!({"items": several["details"]["candidates"]}), "id"), ["b", "a"]);
    }
    job(&flow, &format!("--wf-resume b --wf-input {PROD}")).ok();
    assert_eq!(blocked(&job(&flow, "--wf-resume"))["id"], "a");
    assert_eq!(job(&flow, "--wf-show b").item()["state"], "completed");
}

#[test]
fn an_unknown_id_or_a_stray_flag_creates_nothing() {
    let flow = Flow::new(RELEASE);
    job(&flow, "--wf-resume typo").fails(6, "workflow.not-found");
    for flags in [
        "--wf-input {}",
        "--wf-gate approval",
        "--wf-retry-epilogue",
        "--wf-status --wf-resume",
        "--wf-resume a --wf-run-id a",
    ] {
        job(&flow, flags).fails(2, "usage.conflicting-options");
    }
    job(&flow, "--wf-run-id ../a").fails(2, "usage.invalid-value");
    job(&flow, "--scope-id a").fails(2, "usage.unknown-option");
    flow.wa(&["chats", "list", "--wf-status"]).fails(2, "usage.unknown-option");
    assert_eq!((flow.ids("--finished"), flow.logged()), (vec![], vec![]));
}

#[test]
fn a_chosen_id_makes_the_start_idempotent() {
    let flow = Flow::new(RELEASE);
    let start = r#"--wf-run-id a --input {"n":1}"#;
    blocked(&job(&flow, start));
    blocked(&job(&flow, start));
    job(&flow, r#"--wf-run-id a --input {"n":2}"#).fails(2, "workflow.conflict");
    flow.write("other", RELEASE);
    for flag in ["--wf-run-id", "--wf-resume"] {
        flow.verb(&format!("run other.toml {flag} a")).fails(2, "workflow.conflict");
    }
    flow.verb(&format!("answer a approval --input {PROD}")).ok();
    flow.write("job", "[broken by an edit");
    job(&flow, start).ok();
    job(&flow, start).ok();
    assert_eq!((flow.logged().len(), flow.texts().len()), (1, 1));
}
