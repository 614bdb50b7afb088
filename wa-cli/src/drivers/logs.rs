//! `daemon logs`.

use std::time::Duration;

use serde_json::json;
use wa_client::{log, systemd};
use wa_common::Result;
use wa_proto::table::Arguments;
use wa_proto::v1::{Lifetime, LogLine, LogList, LogsRequest, Missing, Notes, Page};

use super::Reply;
use crate::console::Counted;
use crate::job::Job;

const POLL: Duration = Duration::from_millis(200);

pub fn lifetime(typed: &Arguments) -> Option<Lifetime> {
    typed.get("follow").is_some_and(|follow| follow != "false").then_some(Lifetime::Persistent)
}

pub async fn run(job: &Job) -> Result<Reply> {
    let request: LogsRequest = job.request()?;
    let mut tail = log::tail(job.paths(), request.lines() as usize)?;
    let elsewhere = job.installation.service().map(|_| Missing {
        field: "items".to_owned(),
        why: "A daemon that systemd runs logs to the journal, and not to this file.".to_owned(),
        step: Some(systemd::step(
            &["journalctl", "--user", "--unit", systemd::SERVICE],
            "To read that",
        )),
    });
    if !request.follow {
        let notes = Notes { missing: elsewhere.into_iter().collect(), ..Notes::default() };
        let page = Page { limit: request.lines(), has_more: tail.has_more, cursor: None };
        let items = tail.lines.into_iter().map(|text| LogLine { text }).collect();
        return Reply::of(&LogList { items, page: Some(page), notes: Some(notes) });
    }
    if let Some(missing) = &elsewhere {
        job.console.warn(&missing.why);
    }
    loop {
        let items: Vec<_> = tail.lines.into_iter().map(|text| json!(LogLine { text })).collect();
        job.console.lines(job.command, &items, Counted::EachAlone).await?;
        tokio::time::sleep(POLL).await;
        tail = log::since(job.paths(), tail.end)?;
    }
}
