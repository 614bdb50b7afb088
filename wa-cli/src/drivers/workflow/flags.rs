//! The `--wf-*` flags of `workflows run`. Each is a short spelling of another verb, so the job
//! becomes that verb, with its permission and its answer.

use serde_json::{Value, json};
use wa_common::workflow::declared_name;
use wa_common::{Error, Reason, Result};
use wa_proto::{Command, Rpc, rpc};

use super::file;
use crate::job::Job;

const MODES: [&str; 3] = ["wf_resume", "wf_status", "wf_show"];

pub fn rewrite(job: &mut Job) -> Result<()> {
    if !job.command.is(rpc::WorkflowsRun) {
        return Ok(());
    }
    job.arguments.retain(|_, value| *value != false);
    let given = job.arguments.clone();
    let Some(mode) = MODES.into_iter().find(|mode| given.contains_key(*mode)) else {
        return Ok(());
    };

    let (path, text) = file::read(job, given["file"].as_str().unwrap_or_default())?;
    let workflow = declared_name(&text).ok_or_else(|| {
        let message = format!("{path} declares no name. Add `name = \"…\"` at its top.");
        Error::new(Reason::WorkflowInvalid, message).detail("file", &path)
    })?;
    let id = given.get(mode).filter(|id| *id != "");
    match mode {
        "wf_status" => {
            job.all_pages = true;
            turn_into(
                job,
                rpc::WorkflowsList::command(),
                json!({"workflow": workflow, "finished": true}),
            );
        }
        "wf_show" => {
            turn_into(job, rpc::WorkflowsShow::command(), json!({"workflow": workflow, "id": id}))
        }
        _ => {
            let arguments = json!({
                "workflow": workflow,
                "id": id,
                "input": given.get("wf_input"),
                "gate": given.get("wf_gate"),
                "retry_epilogue": given.get("wf_retry_epilogue"),
                "wait": given.get("wait"),
            });
            turn_into(job, rpc::WorkflowsResume::command(), arguments);
        }
    }
    Ok(())
}

fn turn_into(job: &mut Job, command: &'static Command, arguments: Value) {
    job.command = command;
    job.arguments = arguments.as_object().cloned().unwrap_or_default();
    job.arguments.retain(|_, value| !value.is_null());
}
