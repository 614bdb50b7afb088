//! Tells `wa chat` when to look again. Unlike the feed, this covers history, the link and the journal.

use std::sync::Arc;
use std::time::Duration;

use wa_common::{Error, Result};
use wa_proto::{rpc, v1};
use wad_profile::Context;

use crate::Handler;

/// A backlog commits hundreds of times a second, and a screen reads again after each frame.
const PAUSE: Duration = Duration::from_millis(100);

impl Handler for rpc::ChatStirs {
    async fn handle(cx: &Arc<Context>, request: v1::StirsRequest) -> Result<v1::StirAnswer> {
        let mut link = cx.whole_profile()?.engine.changes();
        let mut commits = cx.commits()?;
        let mut progress = cx.journal()?.progress();
        let mut frame = v1::StirAnswer { archive: true, journal: true, ..Default::default() };
        let mut left = request.count;
        loop {
            link.mark_unchanged();
            frame.item = Some(cx.account_of(cx.name()?));
            left = left.map(|left| left - 1);
            if left == Some(0) {
                return Ok(frame);
            }
            cx.emit(&frame).await;
            tokio::time::sleep(PAUSE).await;
            frame = v1::StirAnswer::default();
            tokio::select! {
                Ok(()) = link.changed() => {}
                Ok(()) = commits.changed() => frame.archive = true,
                Ok(()) = progress.changed() => frame.journal = true,
                else => return Err(Error::daemon_stopping()),
            }
            frame.archive |= commits.borrow_and_update().has_changed();
            frame.journal |= progress.borrow_and_update().has_changed();
        }
    }
}
