//! An HTTP server with limits on its clients, around a set of routes.
//!
//! hyper's server is generic, and large. Nothing public here is, so it is compiled in this crate
//! alone, which a release does not optimise.

mod body;
mod form;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_io_timeout::TimeoutWriter;
use wa_common::{Error, Reason};

pub use self::body::{Chunks, MAX_BODY_BYTES, ResponseBody, read_whole, streamed, whole};
pub use self::form::{Form, Part};

pub type Request = hyper::Request<Chunks>;
pub type Response = hyper::Response<ResponseBody>;

/// With a connection to the daemon each, these fit the usual limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 256;
/// So many more are told that there is no room. Any further ones are closed.
const MAX_TURNED_AWAY: usize = 64;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For a request's head, and so also for a connection that is idle.
const HEAD_PATIENCE: Duration = Duration::from_secs(10);
const WRITE_PATIENCE: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(2);
const ACCEPT_AGAIN_AFTER: Duration = Duration::from_millis(100);

pub trait Routes: Send + Sync {
    /// The future is dropped when the client goes away.
    fn respond(&self, request: Request) -> BoxFuture<'_, Response>;

    fn refuse(&self, error: &Error) -> Response;
}

/// Never completes.
pub fn serve(listener: TcpListener, routes: Arc<dyn Routes>) -> BoxFuture<'static, Infallible> {
    accept_all(listener, routes).boxed()
}

async fn accept_all(listener: TcpListener, routes: Arc<dyn Routes>) -> Infallible {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let doorway = Arc::new(Semaphore::new(MAX_TURNED_AWAY));
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // The client has left already, or files are short for now.
            tokio::time::sleep(ACCEPT_AGAIN_AFTER).await;
            continue;
        };
        if let Ok(place) = Arc::clone(&places).try_acquire_owned() {
            tokio::spawn(converse(socket, Arc::clone(&routes), place));
        } else if let Ok(place) = Arc::clone(&doorway).try_acquire_owned() {
            tokio::spawn(converse(socket, Arc::new(Busy(Arc::clone(&routes))), place));
        }
    }
}

async fn converse(mut socket: TcpStream, routes: Arc<dyn Routes>, _place: OwnedSemaphorePermit) {
    // Without it, answers are only slower.
    socket.set_nodelay(true).ok();
    let mut timed = TimeoutWriter::new(&mut socket);
    timed.set_timeout(Some(WRITE_PATIENCE));
    let service = service_fn(move |request: hyper::Request<_>| {
        let routes = Arc::clone(&routes);
        async move { Ok::<_, Infallible>(routes.respond(request.map(body::chunks)).await) }
    });
    let served = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_PATIENCE)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(Box::pin(timed)), service)
        .await;
    if served.is_ok() {
        // Closing over a body that was not read would reset the connection, and a client that is
        // still sending would never see why it was refused.
        let linger = async {
            socket.shutdown().await?;
            tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
        };
        tokio::time::timeout(LINGER, linger).await.ok();
    }
}

struct Busy(Arc<dyn Routes>);

impl Routes for Busy {
    fn respond(&self, _: Request) -> BoxFuture<'_, Response> {
        let message = format!("The gateway has {MAX_CONNECTIONS} connections open. Try again.");
        let mut response = self.refuse(&Error::new(Reason::HttpBusy, message));
        let close = hyper::header::HeaderValue::from_static("close");
        response.headers_mut().insert(hyper::header::CONNECTION, close);
        std::future::ready(response).boxed()
    }

    fn refuse(&self, error: &Error) -> Response {
        self.0.refuse(error)
    }
}
