//! The usual driver: one call to the daemon, or one for each page under `--all`.

use serde_json::Value;
use wa_common::Result;

use super::Reply;
use crate::console::{Counted, JsonItems, items_of};
use crate::job::Job;

const PAGE_SIZE_FOR_ALL: u64 = 1000;

pub async fn run(job: &Job) -> Result<Reply> {
    read(job, Pages::Forwards).await
}

/// For a list whose cursor leads to earlier items, so that `--all` gives them in one order.
pub async fn run_backwards(job: &Job) -> Result<Reply> {
    read(job, Pages::Backwards).await
}

/// A person is shown each chat's last message.
pub async fn list_chats(job: &Job) -> Result<Reply> {
    let mut job = job.clone();
    if !job.console.is_machine() {
        job.arguments.entry("last_message").or_insert(true.into());
    }
    run(&job).await
}

#[derive(PartialEq)]
enum Pages {
    Forwards,
    Backwards,
}

async fn read(job: &Job, order: Pages) -> Result<Reply> {
    let daemon = job.client().reach().await?;
    if !job.all_pages {
        return Ok(job.send_to(&daemon).await?.into());
    }
    let mut job = job.clone();
    let most = job.command.arg("limit").and_then(|limit| limit.max).unwrap_or(u64::MAX);
    job.arguments.entry("limit").or_insert(PAGE_SIZE_FOR_ALL.min(most).into());

    // Pages wait in their encoded form, which takes a tenth of the memory.
    let mut held = Vec::new();
    let mut items = Vec::new();
    let mut texts = job.console.json_items();
    let mut missing = Vec::new();
    let mut size = 0;
    let mut last = loop {
        let frame = daemon.open(job.command, job.arguments.clone()).await?.last().await?;
        let mut page = daemon.decode(job.command, &frame)?;
        job.console.check_growth(&mut size, items_of(&mut page))?;
        for entry in page["missing"].as_array().into_iter().flatten() {
            if !missing.contains(entry) {
                missing.push(entry.clone());
            }
        }
        match order {
            Pages::Forwards => deliver(&job, &mut page, &mut items, &mut texts).await?,
            Pages::Backwards => held.push(frame),
        }
        match page["page"].get("cursor").filter(|_| page["page"]["has_more"] == true) {
            Some(cursor) => job.arguments.insert("cursor".to_owned(), cursor.clone()),
            None => break page,
        };
    };
    while let Some(frame) = held.pop() {
        deliver(&job, &mut daemon.decode(job.command, &frame)?, &mut items, &mut texts).await?;
    }
    last["items"] = items.into();
    last["missing"] = missing.into();
    Ok(Reply { items: texts, ..last.into() })
}

/// Prints a page's items as lines, or adds them to those of the one answer.
async fn deliver(
    job: &Job,
    page: &mut Value,
    gathered: &mut Vec<Value>,
    texts: &mut Option<JsonItems>,
) -> Result<()> {
    let items = items_of(page);
    if job.console.wants_lines() {
        return job.console.lines(job.command, items, Counted::Together).await;
    }
    match texts {
        Some(texts) => texts.extend(&job.console, items),
        None => gathered.extend(items.iter_mut().map(Value::take)),
    }
    Ok(())
}
