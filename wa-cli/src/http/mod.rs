//! `wa http`: the commands of grants as routes, for programs that cannot reach the socket.
//!
//! A request becomes the same [`Job`] that a command line would. No job is made without the
//! request's token, so none has the owner's rights.

mod answer;
mod call;
mod download;
mod events;
mod input;
mod openapi;
mod origin;
mod route;

use std::net::{Ipv4Addr, SocketAddr};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use http_body_util::BodyExt;
use hyper::header::AUTHORIZATION;
use hyper::{HeaderMap, StatusCode};
use serde_json::json;
use tokio::net::TcpListener;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result, grant};
use wa_http::{Request, Response, Routes};
use wa_proto::v1::HttpRequest;
use wa_proto::{Rpc, rpc};

use self::call::Caller;
use self::origin::Hosts;
use self::route::Route;
use crate::console::Counted;
use crate::drivers::Reply;
use crate::job::{Files, Job, Terms};
use crate::mcp;

struct Gateway {
    /// The job of `wa http` itself. It may name no file, and each request takes that over.
    job: Job,
    hosts: Hosts,
    consents: Arc<mcp::Consents>,
    description: OnceLock<Bytes>,
}

pub async fn serve(job: &Job) -> Result<Reply> {
    let request: HttpRequest = job.request()?;
    let hosts = Hosts::parse(&request.host)?;
    let listener = listen(request.listen()).await?;
    let address = listener.local_addr().map_err(Error::bug)?;
    let line = json!({ "url": format!("http://{address}") });
    job.console.lines(job.command, &[line], Counted::EachAlone).await?;
    if !address.ip().is_loopback() {
        job.console.warn(
            "This is not loopback, and HTTP is not encrypted. Unless only this machine's containers \
             can reach it, put a proxy with TLS in front.",
        );
    }
    let mut job = job.clone();
    job.files = Files::under(&[], job.paths())?;
    let gateway = Gateway { job, hosts, consents: Arc::default(), description: OnceLock::new() };
    match wa_http::serve(listener, Arc::new(gateway)).await {}
}

async fn listen(typed: &str) -> Result<TcpListener> {
    let on_loopback = typed.strip_prefix("localhost").unwrap_or(typed);
    let address = match on_loopback.trim_start_matches(':').parse() {
        Ok(port) => SocketAddr::from((Ipv4Addr::LOCALHOST, port)),
        Err(_) => typed.parse().map_err(|_| {
            let message = format!(
                "--listen takes an address and a port, such as 127.0.0.1:8787, not {}.",
                quoted(typed)
            );
            Error::new(Reason::InvalidValue, message).detail("argument", "listen")
        })?,
    };
    TcpListener::bind(address).await.map_err(|cause| {
        let message = format!("wa cannot listen on {address}: {cause}. Choose another --listen.");
        Error::new(Reason::HttpCannotListen, message)
    })
}

impl Routes for Gateway {
    fn respond(&self, request: Request) -> BoxFuture<'_, Response> {
        async {
            let outcome = AssertUnwindSafe(self.try_respond(request)).catch_unwind().await;
            let outcome = outcome.unwrap_or_else(|_| Err(Error::bug("the gateway panicked")));
            answer::guarded(outcome.unwrap_or_else(|error| answer::refusal(&error)))
        }
        .boxed()
    }

    fn refuse(&self, error: &Error) -> Response {
        answer::guarded(answer::refusal(error))
    }
}

impl Gateway {
    async fn try_respond(&self, request: Request) -> Result<Response> {
        self.hosts.check(request.headers())?;
        let route = Route::of(request.uri().path());
        let caller = match route {
            Ok(Route::Description) => None,
            _ => Some(self.authenticate(request.headers()).await?),
        };
        let route = route?;
        if !route.methods().contains(request.method()) {
            return Ok(answer::wrong_method(route.methods()));
        }
        match (route, caller) {
            (Route::Command(profile, command), Some(caller)) => {
                caller.for_profile(profile).run(command, request).await
            }
            (Route::Mcp, Some(caller)) => self.mcp(&caller, request).await,
            _ => {
                let json = self.description.get_or_init(|| openapi::document().to_string().into());
                Ok(answer::json(StatusCode::OK, json.clone()))
            }
        }
    }

    async fn authenticate(&self, headers: &HeaderMap) -> Result<Caller> {
        let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let token = match header.and_then(|header| header.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim(),
            _ => {
                let message = "The request has no token. Send the header `Authorization: Bearer \
                               TOKEN`, with a token from `grants create`.";
                return Err(Error::new(Reason::GrantInvalid, message));
            }
        };
        let profile = grant::profile_of_token(token, self.job.paths())?;
        let caller = Caller::new(&self.job, profile, token);
        let job = caller.job(caller.request(rpc::GrantsCheck::command()), None);
        let check =
            async { job.client().reach().await?.call(rpc::GrantsCheck, Default::default()).await };
        job.in_time(check).await?;
        Ok(caller)
    }

    async fn mcp(&self, caller: &Caller, request: Request) -> Result<Response> {
        if request.headers().contains_key(input::IDEMPOTENCY_KEY) {
            let message = "/mcp takes no Idempotency-Key. Give the tool its `operation_id`.";
            return Err(Error::new(Reason::UnknownOption, message));
        }
        let is_compact = input::pairs(request.uri().query().unwrap_or_default().as_bytes())?
            .iter()
            .any(|(name, value)| name == "compact" && value != "false");
        let job = caller.job(caller.request(rpc::Mcp::command()), None);
        let terms =
            Terms { permissions: Vec::new(), files: job.files.clone(), grant: None, is_compact };
        let tools = mcp::Server { job, terms, consents: Arc::clone(&self.consents) };
        // A tool call by itself does not ask whether the grant may use MCP.
        tools.offer().await?;
        let (head, body) = request.into_parts();
        let request = hyper::Request::from_parts(head, wa_http::read_whole(body).await?);
        let response = wa_mcp::http::respond(Arc::new(tools), request).await;
        Ok(response.map(|body| body.map_err(|never| match never {}).boxed_unsync()))
    }
}
