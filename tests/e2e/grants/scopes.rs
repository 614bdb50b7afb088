//! Workflows under a grant.

use std::fs;

use serde_json::json;
use wa_tests::{Bed, column};

use super::{Holder, READ_AND_WRITE, texts};

/// Writes `job.toml`: a gate, and then this step.
fn write_job(bed: &Bed, step: &str) {
    let file = format!(
        "version = 1\nname = 'job'\nstart = 'wait'\nnodes.wait = {{ gate = 'Go?', next = 'step' }}\n\
         nodes.step = {{ {step}, next = 'end' }}"
    );
    fs::write(bed.folder().join("job.toml"), file).unwrap();
}

fn start(id: &str) -> [&str; 5] {
    ["workflows", "run", "job.toml", "--wf-run-id", id]
}

fn approve(id: &str) -> [&str; 5] {
    ["workflows", "resume", id, "--input", r#"{"approved":true}"#]
}

#[test]
fn a_grant_sees_and_cancels_only_its_own_scopes() {
    let bed = Bed::linked();
    write_job(&bed, "run = 'chats list'");
    let holder = Holder::new(&bed, "club", &[&READ_AND_WRITE[..], &["--may-confirm"]].concat());
    for id in ["owners", "finished"] {
        assert_eq!(bed.wa(&start(id)).code, 15);
    }
    bed.wa(&approve("finished")).ok();
    assert_eq!(holder.wa(&start("own")).code, 15);

    assert_eq!(column(&holder.wa(&["workflows", "list", "--finished"]).ok(), "id"), ["own"]);
    for verb in ["show", "cancel", "resume", "reclaim"] {
        holder.wa(&["workflows", verb, "owners"]).fails(6, "workflow.not-found");
    }
    holder.wa(&start("owners")).fails(2, "workflow.conflict");
    bed.wa(&start("own")).fails(2, "workflow.conflict");
    holder.wa(&["workflows", "cancel", "own"]).ok();
    assert_eq!(bed.wa(&["workflows", "show", "own"]).item()["grant"], "club");
    let purged = holder.wa(&["workflows", "purge", "--allow-dangerous"]).item();
    assert_eq!(purged["ids"], json!(["own"]));
}

#[test]
fn its_steps_stay_under_it_when_the_owner_resumes() {
    let bed = Bed::linked();
    let holder = Holder::new(&bed, "club", &READ_AND_WRITE);
    fs::write(bed.folder().join("id_rsa"), "a key").unwrap();
    for (id, step, code, reason) in [
        ("read", "run = 'messages list', args.chat = 'Bob Sample'", 6, "chat.not-found"),
        ("program", "exec = ['touch', 'ran']", 5, "permission.denied"),
        (
            "file",
            "run = 'messages send', args = { chat = 'Book club', file = 'id_rsa' }",
            5,
            "file.denied",
        ),
    ] {
        write_job(&bed, step);
        assert_eq!(holder.wa(&start(id)).code, 15);
        bed.wa(&approve(id)).fails(code, reason);
    }
    assert!(!bed.folder().join("ran").exists());

    write_job(
        &bed,
        "run = 'messages send', args = { chat = 'Book club', text = '{{ scope.id }}' }",
    );
    for id in ["in-time", "too-late"] {
        assert_eq!(holder.wa(&start(id)).code, 15);
    }
    bed.wa(&approve("in-time")).ok();
    bed.wa(&["grants", "revoke", "club"]).ok();
    bed.wa(&approve("too-late")).fails(4, "grant.invalid");
    bed.sim.wait_received(2);
    assert_eq!(texts(&bed), ["in-time"]);
}
