//! The calls on one connection.

use futures::{Stream, StreamExt, stream};
use prost::Message;
use prost::bytes::Bytes;
use serde_json::Value;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::metadata::MetadataValue;
use tonic::transport::Channel;
use tonic::{Status, Streaming};
use wa_common::{Error, Reason, Result, arguments};
use wa_proto::codec::Encoded;
use wa_proto::table::Arguments;
use wa_proto::v1::{Call, UploadAnswer, UploadHints, UploadRequest};
use wa_proto::{Command, Request, Rpc};

use crate::frames::{failure, mismatch};
use crate::{Answers, Client, Frames};

const UPLOAD: &str = "/wa.v1.Files/Upload";

/// One connection. It never reconnects, so no request can be sent twice.
#[derive(Clone)]
pub struct Daemon {
    pub(crate) channel: Channel,
    pub(crate) client: Client,
}

impl Daemon {
    /// Runs a command, and gives its answer.
    pub async fn call<R: Rpc>(&self, command: R, request: R::Request) -> Result<R::Response> {
        self.stream(command, request).await?.last().await
    }

    /// Runs a command that sends frames ahead of its answer.
    pub async fn stream<R: Rpc>(
        &self,
        _: R,
        mut request: R::Request,
    ) -> Result<Answers<R::Response>> {
        *request.call_mut() = self.call_for(R::command(), &request.encode_to_vec())?;
        Ok(self.submit(R::command(), request.encode_to_vec()).await?.typed())
    }

    /// Runs a command that is known only at run time, and gives its answer as JSON.
    pub async fn envelope(&self, command: &'static Command, arguments: Arguments) -> Result<Value> {
        self.decode(command, &self.open(command, arguments).await?.last().await?)
    }

    /// The same, frame by frame.
    pub async fn open(&self, command: &'static Command, arguments: Arguments) -> Result<Frames> {
        let request = (command.encode)(arguments, self.client.call_now()?).map_err(|cause| {
            Error::new(Reason::InvalidValue, format!("An argument has the wrong form: {cause}."))
        })?;
        self.submit(command, request).await
    }

    /// A frame of a command as JSON.
    pub fn decode(&self, command: &Command, frame: &[u8]) -> Result<Value> {
        (command.decode)(frame).map_err(|cause| self.client.trail.after_success(mismatch(cause)))
    }

    /// Hands over a file for a command. The answer's token stands for it.
    pub async fn upload(
        &self,
        command: &'static Command,
        hints: UploadHints,
        chunks: impl Stream<Item = Vec<u8>> + Send + 'static,
    ) -> Result<UploadAnswer> {
        let call = Some(self.client.call_now()?);
        let mut first = UploadRequest {
            call,
            command: command.path.to_owned(),
            hints: Some(hints),
            data: Vec::new(),
        };
        let requests = chunks
            .map(move |data| UploadRequest { data, ..std::mem::take(&mut first) }.encode_to_vec());
        self.exchange(command, UPLOAD, requests.boxed()).await?.typed().last().await
    }

    /// Sends bytes as they are, and leaves the frames and the status as they come.
    pub async fn send_encoded(
        &self,
        method: &'static str,
        requests: stream::BoxStream<'static, Vec<u8>>,
    ) -> Result<Streaming<Bytes>, Status> {
        let mut grpc = Grpc::new(self.channel.clone()).max_decoding_message_size(usize::MAX);
        grpc.ready().await.map_err(|cause| Status::unavailable(cause.to_string()))?;
        let mut requests = tonic::Request::new(requests.map(Bytes::from));
        if let Some(token) = &self.client.token {
            // What no header can hold is no token, and the daemon says so of this stand-in.
            let unusable = MetadataValue::from_static("Bearer");
            let credentials = format!("Bearer {}", token.trim()).parse().unwrap_or(unusable);
            requests.metadata_mut().insert("authorization", credentials);
        }
        Ok(grpc.streaming(requests, PathAndQuery::from_static(method), Encoded).await?.into_inner())
    }

    /// It names the arguments in use, so that a daemon that is too old for one refuses.
    fn call_for(&self, command: &Command, request: &[u8]) -> Result<Call> {
        let (_, arguments) = arguments::of_request(command, request)?;
        let call = self.client.call_now()?;
        Ok(Call { uses: call.uses_with(&arguments), ..call })
    }

    async fn submit(&self, command: &'static Command, request: Vec<u8>) -> Result<Frames> {
        self.client.trail.submit(command, &self.client.call);
        self.exchange(command, command.method, stream::iter([request]).boxed()).await
    }

    async fn exchange(
        &self,
        command: &'static Command,
        method: &'static str,
        requests: stream::BoxStream<'static, Vec<u8>>,
    ) -> Result<Frames> {
        self.client.trail.enter(format!("calling {method}"));
        let turn = self.client.limit.turn();
        match self.send_encoded(method, requests).await {
            Ok(frames) => Ok(Frames { frames, command, client: self.client.clone(), _turn: turn }),
            Err(status) => Err(failure(&self.client, command, &status)),
        }
    }
}
