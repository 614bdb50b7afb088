//! Hands each gRPC call to the pipeline. One route serves every command: to a client, a stream of
//! one answer and a unary answer are the same.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::future::{BoxFuture, Ready};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use tokio::sync::mpsc;
use tonic::body::Body;
use tonic::codegen::http;
use tonic::metadata::MetadataMap;
use tonic::server::{Grpc, ServerStreamingService};
use tonic::{Request, Response, Status};
use wa_common::Error;
use wa_proto::codec::{Encoded, MAX_REQUEST_BYTES};
use wa_proto::{COMMANDS, Command};
use wad_profile::{Caller, Daemon};

use super::standard;
use super::upload::{self, Upload};
use crate::pipeline;

/// How far a handler may run ahead of a slow reader.
const FRAMES_AHEAD: usize = 8;

#[derive(Clone)]
pub struct Route {
    daemon: Arc<Daemon>,
}

impl Route {
    pub fn new(daemon: Arc<Daemon>) -> Self {
        Self { daemon }
    }
}

impl tonic::codegen::Service<http::Request<Body>> for Route {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let daemon = Arc::clone(&self.daemon);
        let respond = async move {
            let mut grpc = Grpc::new(Encoded).max_decoding_message_size(MAX_REQUEST_BYTES);
            let method = request.uri().path();
            match COMMANDS.iter().find(|command| command.method == method && !command.local) {
                Some(command) => grpc.server_streaming(Call { daemon, command }, request).await,
                None if method == upload::METHOD => {
                    grpc.client_streaming(Upload(daemon), request).await
                }
                None if standard::serves(method) => standard::call(request).await,
                None => Status::unimplemented("this daemon has no such method").into_http(),
            }
        };
        respond.map(Ok).boxed()
    }
}

/// Credentials in any other form give a token that no grant has, and never the owner's rights.
pub fn bearer_token(metadata: &MetadataMap) -> Option<String> {
    let credentials = metadata.get("authorization")?.to_str().unwrap_or_default();
    match credentials.split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            Some(token.trim().to_owned())
        }
        _ => Some(String::new()),
    }
}

struct Call {
    daemon: Arc<Daemon>,
    command: &'static Command,
}

impl ServerStreamingService<Bytes> for Call {
    type Response = Bytes;
    type ResponseStream = BoxStream<'static, Result<Bytes, Status>>;
    type Future = Ready<Result<Response<Self::ResponseStream>, Status>>;

    fn call(&mut self, request: Request<Bytes>) -> Self::Future {
        let (frames, earlier) = mpsc::channel(FRAMES_AHEAD);
        let token = bearer_token(request.metadata());
        let caller = Caller { frames: Some(frames), token, ..Caller::default() };
        let present = caller.gone.clone().drop_guard();
        let run =
            pipeline::run(Arc::clone(&self.daemon), self.command, request.into_inner(), caller);
        // In a task, so that a caller who hangs up cannot cut a step of it in two.
        let answer = self.daemon.tasks.spawn(run).map(move |joined| {
            drop(present);
            Ok(joined.map_err(Error::bug)??)
        });
        let stream = futures::stream::unfold((earlier, Some(answer.boxed())), next_frame);
        futures::future::ok(Response::new(stream.boxed()))
    }
}

type Pending = (mpsc::Receiver<Bytes>, Option<BoxFuture<'static, Result<Bytes, Status>>>);

/// The frames in order, and the answer last.
async fn next_frame((mut earlier, answer): Pending) -> Option<(Result<Bytes, Status>, Pending)> {
    let mut answer = answer?;
    tokio::select! {
        biased;
        Some(frame) = earlier.recv() => Some((Ok(frame), (earlier, Some(answer)))),
        last = &mut answer => match earlier.try_recv() {
            Ok(frame) => Some((Ok(frame), (earlier, Some(futures::future::ready(last).boxed())))),
            Err(_) => Some((last, (earlier, None))),
        },
    }
}
