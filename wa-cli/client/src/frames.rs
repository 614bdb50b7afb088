//! What the daemon sends in answer to one call.

use std::marker::PhantomData;

use prost::Message;
use prost::bytes::Bytes;
use tonic::{Code, Status, Streaming};
use wa_common::step::step;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::Progress;
use wa_proto::{Command, Noted, rpc};

use crate::Client;
use crate::limit::Turn;

/// The encoded frames, apart from those that report progress, which go to the client's hook.
pub struct Frames {
    pub(crate) frames: Streaming<Bytes>,
    pub(crate) command: &'static Command,
    pub(crate) client: Client,
    pub(crate) _turn: Turn,
}

impl Frames {
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        loop {
            let frame = match self.frames.message().await {
                Ok(Some(frame)) => frame,
                Ok(None) => return Ok(None),
                Err(status) => return Err(failure(&self.client, self.command, &status)),
            };
            self.client.limit.progressed();
            match self.progress_in(&frame) {
                Some(progress) => (self.client.on_progress)(&progress),
                None => return Ok(Some(frame)),
            }
        }
    }

    pub async fn last(mut self) -> Result<Bytes> {
        let mut last = None;
        while let Some(frame) = self.next().await? {
            last = Some(frame);
        }
        last.ok_or_else(|| self.client.trail.lost(gone()))
    }

    pub fn typed<A>(self) -> Answers<A> {
        Answers { frames: self, answer: PhantomData }
    }

    fn progress_in(&self, frame: &Bytes) -> Option<Progress> {
        if !self.command.streams && !self.client.call.progress {
            return None;
        }
        Noted::decode(frame.clone()).ok()?.notes?.progress
    }
}

/// The frames as the command's response type.
pub struct Answers<A> {
    frames: Frames,
    answer: PhantomData<A>,
}

impl<A: Message + Default> Answers<A> {
    pub async fn next(&mut self) -> Result<Option<A>> {
        self.frames.next().await?.map(A::decode).transpose().map_err(mismatch)
    }

    pub async fn last(self) -> Result<A> {
        A::decode(self.frames.last().await?).map_err(mismatch)
    }
}

pub(crate) fn failure(client: &Client, command: &Command, status: &Status) -> Error {
    match (Error::from_status(status), status.code()) {
        (Some(verdict), _) => verdict,
        (None, Code::Unimplemented) => {
            outdated(&format!("The running daemon is too old for `{}`.", command.path))
        }
        (None, Code::OutOfRange) => {
            Error::new(Reason::InputTooLarge, "The request is larger than the daemon takes.")
        }
        (None, _) => client.trail.lost(gone().caused_by(status.message())),
    }
}

fn gone() -> Error {
    let logs = step(None, rpc::DaemonLogs, &[], "To see why");
    Error::new(Reason::DaemonUnavailable, "The daemon stopped before it answered.").next(logs)
}

pub(crate) fn mismatch(cause: impl std::fmt::Display) -> Error {
    outdated("The running daemon's answer does not fit this version of wa.").caused_by(cause)
}

fn outdated(problem: &str) -> Error {
    let restart = step(None, rpc::DaemonRestart, &[], "To replace it");
    Error::new(Reason::DaemonOutdated, problem).next(restart)
}
