//! Calls the daemon as a program would, with no `wa` in between.

use std::sync::Arc;

use futures::{StreamExt, stream};
use serde_json::Value;
use tonic::Status;
use wa_client::{Client, Daemon, Installation};
use wa_common::Error;
use wa_proto::Command;
use wa_proto::v1::Call;

use crate::{Bed, PROFILE};

impl Bed {
    /// Runs `work` on a connection for [`PROFILE`], with every question answered. The daemon must
    /// run.
    pub fn connected<T>(&self, work: impl AsyncFnOnce(Daemon) -> T) -> T {
        self.connected_as(None, work)
    }

    /// The same, with a bearer token.
    pub fn connected_as<T>(&self, token: Option<&str>, work: impl AsyncFnOnce(Daemon) -> T) -> T {
        let call = Call { profile: PROFILE.to_owned(), allow_dangerous: true, ..Call::default() };
        let client = Client::new(Arc::new(Installation::without_start(self.paths.clone())), call);
        let client = Client { token: token.map(str::to_owned), ..client };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { work(client.reach().await.expect("the daemon runs")).await })
    }

    /// Runs a command, and returns its envelope.
    pub fn grpc(&self, path: &str, arguments: Value) -> Result<Value, Error> {
        let command = Command::by_path(path).expect("a command");
        let arguments = serde_json::from_value(arguments).unwrap();
        self.connected(async |daemon| daemon.envelope(command, arguments).await)
    }

    /// The last frame of the answer to an encoded request.
    pub fn grpc_bytes(
        &self,
        method: &'static str,
        request: Vec<u8>,
    ) -> Result<Vec<u8>, Box<Status>> {
        self.grpc_frames(method, request, |_| {})
    }

    /// The same, and shows each frame to `see` as it comes.
    pub fn grpc_frames(
        &self,
        method: &'static str,
        request: Vec<u8>,
        mut see: impl FnMut(&[u8]),
    ) -> Result<Vec<u8>, Box<Status>> {
        self.connected(async |daemon| {
            let mut frames = daemon.send_encoded(method, stream::iter([request]).boxed()).await?;
            let mut last = Vec::new();
            while let Some(frame) = frames.message().await? {
                see(&frame);
                last = frame.into();
            }
            Ok(last)
        })
    }
}
