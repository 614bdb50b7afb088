//! Calls the daemon over its Unix socket.

pub mod launch;
pub mod log;
pub mod systemd;

use std::{env, io};

use futures::{Stream, StreamExt, stream};
use hyper_util::rt::TokioIo;
use nix::unistd::geteuid;
use prost::Message;
use prost::bytes::Bytes;
use serde_json::Value;
use tokio::net::UnixStream;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status, Streaming};
use wa_common::step::step;
use wa_common::{Error, Paths, Reason, Result};
use wa_proto::codec::Encoded;
use wa_proto::v1::{Call, Notes};

use crate::job::{Job, Turn};

/// One connection. It never reconnects, so no request can be sent twice.
#[derive(Clone)]
pub struct Daemon(Channel);

impl Daemon {
    /// Connects, and starts the daemon if none runs.
    pub async fn reach(job: &Job) -> Result<Self> {
        if let Some(daemon) = Self::connect(job).await? {
            return Ok(daemon);
        }
        if env::var_os("WA_AUTOSTART").is_some_and(|value| value == "0") {
            let message = "The daemon does not run, and WA_AUTOSTART=0 keeps wa from starting it.";
            let start = step(None, "daemon start", &[], "To start it");
            return Err(Error::new(Reason::DaemonUnavailable, message).next(start));
        }
        launch::start(job).await
    }

    /// Connects if a daemon runs. Where systemd holds the socket, connecting alone would start one.
    pub async fn running(job: &Job) -> Result<Option<Self>> {
        if launch::is_running(&job.paths)? { Self::connect(job).await } else { Ok(None) }
    }

    async fn connect(job: &Job) -> Result<Option<Self>> {
        job.trail.enter(format!("connecting to {}", job.paths.socket().display()));
        let Some(socket) = open_socket(&job.paths).await? else { return Ok(None) };
        let mut socket = Some(socket);
        let once = tower::service_fn(move |_| {
            std::future::ready(
                socket.take().map(TokioIo::new).ok_or(io::Error::from(io::ErrorKind::NotConnected)),
            )
        });
        // A daemon that closes the socket at once is on its way out.
        Ok(Endpoint::from_static("http://localhost")
            .connect_with_connector(once)
            .await
            .ok()
            .map(Self))
    }

    /// Runs the job's command, and gives its answer as JSON.
    pub async fn answer(&self, job: &Job) -> Result<Value> {
        decode(job, &self.open(job).await?.last().await?)
    }

    /// Runs the job's command, and gives its answer as its response type.
    pub async fn ask<A: Message + Default>(&self, job: &Job) -> Result<A> {
        typed(self.open(job).await?.last().await?)
    }

    /// Sends the job's command.
    pub async fn open(&self, job: &Job) -> Result<Frames> {
        let request = (job.command.encode)(job.arguments.clone(), call(job)?).map_err(|cause| {
            Error::new(Reason::InvalidValue, format!("An argument has the wrong form: {cause}."))
        })?;
        job.trail.submit(job.command, &job.call);
        self.stream(job, job.command.method, stream::iter([request])).await
    }

    /// Sends encoded requests to a method. The first must carry [`call`].
    pub async fn stream(
        &self,
        job: &Job,
        method: &'static str,
        requests: impl Stream<Item = Vec<u8>> + Send + 'static,
    ) -> Result<Frames> {
        job.trail.enter(format!("calling {method}"));
        let mut grpc = Grpc::new(self.0.clone()).max_decoding_message_size(usize::MAX);
        grpc.ready().await.map_err(|cause| gone().caused_by(cause))?;
        let turn = job.clock.turn();
        let requests = tonic::Request::new(requests.map(Bytes::from));
        match grpc.streaming(requests, PathAndQuery::from_static(method), Encoded).await {
            Ok(response) => {
                Ok(Frames { frames: response.into_inner(), job: job.clone(), _turn: turn })
            }
            Err(status) => Err(failure(job, &status)),
        }
    }
}

/// The job's `Call`, with the time that is left now.
pub fn call(job: &Job) -> Result<Call> {
    match job.clock.left() {
        Some(left) if left.is_zero() => Err(job.trail.timed_out(job.clock.error())),
        left => Ok(Call {
            timeout: left.map(Into::into),
            timeout_is_default: !job.clock.is_given(),
            ..job.call.clone()
        }),
    }
}

/// A frame of the job's command as JSON.
pub fn decode(job: &Job, frame: &[u8]) -> Result<Value> {
    (job.command.decode)(frame).map_err(|cause| job.trail.after_success(mismatch(cause)))
}

pub fn typed<A: Message + Default>(frame: Bytes) -> Result<A> {
    A::decode(frame).map_err(mismatch)
}

/// The daemon's frames, apart from those that report progress, which go to the console.
pub struct Frames {
    frames: Streaming<Bytes>,
    job: Job,
    _turn: Turn,
}

/// Any response, as far as its notes go.
#[derive(Message)]
struct Noted {
    #[prost(message, tag = "15")]
    notes: Option<Notes>,
}

impl Frames {
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let job = &self.job;
        while let Some(frame) =
            self.frames.message().await.map_err(|status| failure(job, &status))?
        {
            job.clock.progressed();
            let noted = (job.command.streams || job.call.progress)
                .then(|| Noted::decode(frame.clone()).ok())
                .flatten();
            match noted.and_then(|noted| noted.notes?.progress) {
                Some(progress) => job.console.progress(&progress),
                None => return Ok(Some(frame)),
            }
        }
        Ok(None)
    }

    pub async fn last(mut self) -> Result<Bytes> {
        let mut last = None;
        while let Some(frame) = self.next().await? {
            last = Some(frame);
        }
        last.ok_or_else(|| self.job.trail.lost(gone()))
    }
}

async fn open_socket(paths: &Paths) -> Result<Option<UnixStream>> {
    use io::ErrorKind::{ConnectionRefused, ConnectionReset, NotADirectory, NotFound, WouldBlock};
    let path = paths.socket();
    let opened = loop {
        match UnixStream::connect(&path).await {
            // Its queue of new connections is full.
            Err(cause) if cause.kind() == WouldBlock => tokio::time::sleep(launch::POLL).await,
            opened => break opened,
        }
    };
    let ours = opened.and_then(|socket| match socket.peer_cred()?.uid() == geteuid().as_raw() {
        true => Ok(socket),
        false => Err(io::Error::other("another user's process listens there")),
    });
    match ours {
        Ok(socket) => Ok(Some(socket)),
        Err(cause)
            if [NotFound, NotADirectory, ConnectionRefused, ConnectionReset]
                .contains(&cause.kind()) =>
        {
            Ok(None)
        }
        Err(cause) => {
            let message = format!(
                "The daemon's socket {} cannot be used: {cause}. Run wa as the user who owns it, \
                 or choose another WA_STATE_DIR.",
                path.display()
            );
            Err(Error::new(Reason::DaemonUnavailable, message))
        }
    }
}

fn failure(job: &Job, status: &Status) -> Error {
    match (Error::from_status(status), status.code()) {
        (Some(verdict), _) => verdict,
        (None, Code::Unimplemented) => {
            outdated(&format!("The running daemon is too old for `{}`.", job.command.path))
        }
        (None, Code::OutOfRange) => {
            Error::new(Reason::InputTooLarge, "The request is larger than the daemon takes.")
        }
        (None, _) => job.trail.lost(gone().caused_by(status.message())),
    }
}

fn gone() -> Error {
    Error::new(Reason::DaemonUnavailable, "The daemon stopped before it answered.").next(step(
        None,
        "daemon logs",
        &[],
        "To see why",
    ))
}

fn mismatch(cause: impl std::fmt::Display) -> Error {
    outdated("The running daemon's answer does not fit this version of wa.").caused_by(cause)
}

fn outdated(problem: &str) -> Error {
    Error::new(Reason::DaemonOutdated, problem).next(step(
        None,
        "daemon restart",
        &[],
        "To replace it",
    ))
}
