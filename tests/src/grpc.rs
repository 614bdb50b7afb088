//! Calls the daemon as a script would, with no `wa` in between.

use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::UnixStream;
use tonic::client::Grpc;
use tonic::transport::Endpoint;
use tonic::{Request, Status};
use wa_common::Error;
use wa_proto::Command;
use wa_proto::codec::Encoded;
use wa_proto::v1::Call;

use crate::{Bed, PROFILE};

impl Bed {
    /// Runs a command for [`PROFILE`] with every question answered, and returns its envelope.
    /// The daemon must run.
    pub fn grpc(&self, path: &str, arguments: Value) -> Result<Value, Error> {
        let command = Command::by_path(path).expect("a command");
        let call = Call { profile: PROFILE.to_owned(), allow_dangerous: true, ..Call::default() };
        let request = (command.encode)(serde_json::from_value(arguments).unwrap(), call).unwrap();
        match self.grpc_bytes(command.method, request) {
            Ok(answer) => Ok((command.decode)(&answer).unwrap()),
            Err(status) => Err(Error::from_status(&status).unwrap_or_else(|| panic!("{status}"))),
        }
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
        let socket = self.paths.socket();
        let connect = tower::service_fn(move |_| {
            let socket = socket.clone();
            async move { UnixStream::connect(socket).await.map(TokioIo::new) }
        });
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(
            async {
                let channel =
                    Endpoint::from_static("http://localhost").connect_with_connector(connect).await;
                let mut grpc = Grpc::new(channel.expect("the daemon runs"));
                grpc.ready().await.unwrap();
                let call = grpc.server_streaming(
                    Request::new(request.into()),
                    method.parse().unwrap(),
                    Encoded,
                );
                let (mut frames, mut last) = (call.await?.into_inner(), Vec::new());
                while let Some(frame) = frames.message().await? {
                    see(&frame);
                    last = frame.into();
                }
                Ok(last)
            },
        )
    }
}
