//! `chats mark-read`, which under `--all` is a write for each unread chat.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wa_common::{Error, Reason, Result};
use wa_proto::table::Arguments;
use wa_proto::v1::{Missing, Progress};
use wa_proto::{Rpc, rpc};

use super::{Reply, remote};
use crate::job::Job;

pub fn is_for_all(job: &Job) -> bool {
    job.command.is(rpc::ChatsMarkRead) && job.all_pages
}

pub fn check_alone(job: &Job) -> Result<()> {
    if job.arguments.is_empty() {
        return Ok(());
    }
    Err(Error::new(Reason::ConflictingOptions, "--all takes no chat. Leave one of them out."))
}

pub async fn run(job: &Job) -> Result<Reply> {
    if is_for_all(job) {
        // At the pace, many chats take longer than one command may.
        return job.limit.paused(mark_all(job)).await;
    }
    remote::run(job).await
}

async fn mark_all(job: &Job) -> Result<Reply> {
    let chats = unread(job).await?;
    let mut items = Vec::new();
    let mut missing = Vec::new();
    for (done, chat) in (0..).zip(&chats) {
        let total = Some(chats.len() as u64);
        job.console.progress(&Progress { label: "Marking".to_owned(), done, total, bytes: false });
        let mut one = job.then(job.command, Arguments::from_iter([("chat".into(), json!(chat))]));
        let hash = Sha256::digest(format!("{} {chat}", job.call.operation_id));
        one.call.operation_id = format!("op-{}", hex::encode(&hash[..10]));
        match one.in_time(remote::run(&one)).await {
            Ok(reply) => items.extend(reply.envelope.map(|mut envelope| envelope["item"].take())),
            Err(error) if error.is(Reason::RecipientNotListed) => {
                let why = format!("{chat} stays unread, since it is not on the recipient list.");
                missing.push(Missing { field: "items".to_owned(), why, step: None });
            }
            Err(error) => return Err(error.detail("marked", items.len())),
        }
    }
    Ok(json!({ "items": items, "missing": missing }).into())
}

async fn unread(job: &Job) -> Result<Vec<String>> {
    let arguments = Arguments::from_iter([("unread".into(), true.into())]);
    let mut listing = job.then(rpc::ChatsList::command(), arguments);
    listing.arguments.insert("limit".into(), 10_000.into());
    listing.call.operation_id.clear();
    let list = listing.in_time(remote::run(&listing)).await?.envelope.unwrap_or_default();
    let chats = list["items"].as_array().into_iter().flatten();
    Ok(chats.filter_map(|chat| chat.get("id").and_then(Value::as_str)).map(Into::into).collect())
}
