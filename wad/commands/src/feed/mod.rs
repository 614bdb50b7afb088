//! The change feed.

pub mod file_worker;
mod filter;
mod inbox;
mod stirs;

use std::sync::Arc;

use wa_common::{Error, Result};
use wa_proto::{rpc, v1};
use wad_archive::feed::Position;
use wad_archive::store::disk;
use wad_profile::Context;

pub use self::filter::{Criteria, Filter, start};
use crate::Handler;

/// No snapshot is held while a reader takes its time, so the feed is read in small steps.
const LINES_PER_STEP: usize = 128;

impl Handler for rpc::Watch {
    async fn handle(cx: &Arc<Context>, request: v1::WatchRequest) -> Result<v1::ChangeAnswer> {
        let mut commits = cx.commits()?;
        let (mut position, criteria) = cx.read(|reader| {
            let position = start(reader, request.after.as_deref())?;
            Ok((position, Criteria::resolve(reader, &request, &cx.call.time_zone)?))
        })?;
        let filter = Arc::new(Filter::new(criteria, cx.journal()?));
        let frame = |item, position: Position| v1::ChangeAnswer {
            item,
            position: position.to_string(),
            notes: None,
        };
        cx.emit(&v1::ChangeAnswer { notes: Some(cx.take_notes()), ..frame(None, position) }).await;
        let mut left = request.count;
        loop {
            commits.mark_unchanged();
            let filter = Arc::clone(&filter);
            let step = cx.look_in_turn(move |reader| {
                let changes = reader.changes(position, LINES_PER_STEP)?.into_iter();
                changes.map(|(at, change)| Ok((at, filter.line(reader, at, &change)?))).collect()
            });
            let lines: Result<Vec<_>> = step.await;
            if lines.as_ref().is_err_and(Error::is_disk_fault) {
                tokio::time::sleep(disk::RETRY_AFTER).await;
                continue;
            }
            let lines = lines?;
            let Some(&(last, ref last_line)) = lines.last() else {
                commits.changed().await.map_err(Error::bug)?;
                continue;
            };
            let ends_unseen = last_line.is_none();
            for (at, line) in lines.into_iter().filter(|(_, line)| line.is_some()) {
                left = left.map(|left| left - 1);
                if left == Some(0) {
                    return Ok(frame(line, at));
                }
                cx.emit(&frame(line, at)).await;
            }
            if ends_unseen {
                // So that a client with a narrow filter resumes from here, not from an expired line.
                cx.emit(&frame(None, last)).await;
            }
            position = last;
        }
    }
}
