//! `watch`: prints the feed.

use serde_json::json;
use wa_client::{Feed, FeedEvent};
use wa_common::Result;
use wa_proto::table::Arguments;
use wa_proto::v1::Lifetime;

use super::Reply;
use crate::console::Counted;
use crate::job::Job;

pub fn lifetime(typed: &Arguments) -> Option<Lifetime> {
    typed.contains_key("count").then_some(Lifetime::OneShot)
}

pub async fn run(job: &Job) -> Result<Reply> {
    let mut feed = Feed::open(job.client(), job.request()?).await?;
    match (print(job, &mut feed).await, feed.position()) {
        (Ok(()), _) => Ok(Reply::PRINTED),
        (Err(error), Some(position)) => Err(error.detail("cursor", position)),
        (Err(error), None) => Err(error),
    }
}

async fn print(job: &Job, feed: &mut Feed) -> Result<()> {
    let counted =
        if job.lifetime == Lifetime::Persistent { Counted::EachAlone } else { Counted::Together };
    while let Some(event) = feed.next().await? {
        match event {
            FeedEvent::Change(change) => {
                job.console.lines(job.command, &[json!(change)], counted).await?
            }
            FeedEvent::Position(_) => {}
            FeedEvent::DaemonStopped => {
                job.console
                    .warn("The daemon stopped. Waiting for it to come back; no line will be lost.");
            }
        }
    }
    Ok(())
}
