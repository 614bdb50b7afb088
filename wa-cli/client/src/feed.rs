//! Follows the feed, and goes on from its last position when the daemon comes back.

use std::time::Duration;

use wa_common::{Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{Change, ChangeAnswer, WatchRequest};

use crate::{Answers, Client, Daemon};

const POLL: Duration = Duration::from_millis(100);

pub struct Feed {
    client: Client,
    /// With `after` and `count` kept up to date, so that it can be sent again at any moment.
    request: WatchRequest,
    daemon: Option<Daemon>,
    frames: Option<Answers<ChangeAnswer>>,
    /// The position behind the change that was given last.
    given: Option<String>,
    has_told_of_stop: bool,
}

pub enum FeedEvent {
    Change(Box<Change>),
    /// The feed has been read up to this cursor, with no change for this reader.
    Position(String),
    /// The next call waits for the daemon, and loses no line.
    DaemonStopped,
}

impl Feed {
    pub async fn open(client: Client, request: WatchRequest) -> Result<Self> {
        let daemon = Some(client.reach().await?);
        Ok(Self { client, request, daemon, frames: None, given: None, has_told_of_stop: false })
    }

    /// Where to go on from. A change counts as read once the next is asked for.
    pub fn position(&self) -> Option<&str> {
        self.request.after.as_deref()
    }

    /// `None` once the request's `count` is reached.
    pub async fn next(&mut self) -> Result<Option<FeedEvent>> {
        if let Some(position) = self.given.take() {
            self.request.after = Some(position);
        }
        while self.request.count != Some(0) {
            let frame = match &mut self.frames {
                Some(frames) => frames.next().await,
                None => {
                    let daemon = self.daemon().await?;
                    self.first_frame(daemon).await
                }
            };
            if frame.is_ok() {
                self.has_told_of_stop = false;
            }
            match frame {
                Ok(None) => break,
                Ok(Some(ChangeAnswer { item: Some(change), .. })) => {
                    self.request.count = self.request.count.map(|left| left - 1);
                    self.given = Some(change.cursor.clone());
                    return Ok(Some(FeedEvent::Change(Box::new(change))));
                }
                Ok(Some(ChangeAnswer { position, .. })) => {
                    self.request.after = Some(position.clone());
                    return Ok(Some(FeedEvent::Position(position)));
                }
                Err(error) if error.is(Reason::DaemonUnavailable) => {
                    self.frames = None;
                    if !std::mem::replace(&mut self.has_told_of_stop, true) {
                        return Ok(Some(FeedEvent::DaemonStopped));
                    }
                }
                // The daemon is back only once it can open the archive.
                Err(error) if self.has_told_of_stop && error.is_disk_fault() => {
                    self.frames = None;
                    tokio::time::sleep(error.stated_wait().unwrap_or(POLL)).await;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    async fn first_frame(&mut self, daemon: Daemon) -> Result<Option<ChangeAnswer>> {
        let frames = daemon.stream(rpc::Watch, self.request.clone()).await?;
        self.frames.insert(frames).next().await
    }

    /// Whoever stopped the daemon meant to, so it is not started again from here.
    async fn daemon(&mut self) -> Result<Daemon> {
        loop {
            if let Some(daemon) = self.daemon.take() {
                return Ok(daemon);
            }
            tokio::time::sleep(POLL).await;
            self.daemon = self.client.running().await?;
        }
    }
}
