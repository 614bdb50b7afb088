//! One exchange of MCP over streamable HTTP. There are no sessions, so none can pass from one token
//! to another.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use http_body_util::Full;
use http_body_util::combinators::BoxBody;
use hyper::{Request, Response};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;

use crate::{Session, Tools, nulls};

/// The caller has checked the request's Host, Origin, token and size.
pub fn respond(
    tools: Arc<dyn Tools>,
    request: Request<Vec<u8>>,
) -> BoxFuture<'static, Response<BoxBody<Bytes, Infallible>>> {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let service = StreamableHttpService::new(
        move || Ok(Session(Arc::clone(&tools))),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let request = request.map(|body| Full::new(Bytes::from(without_nulls(body))));
    async move { service.handle(request).await }.boxed()
}

fn without_nulls(body: Vec<u8>) -> Vec<u8> {
    let Ok(mut message) = serde_json::from_slice::<Value>(&body) else { return body };
    if let Some(params) = message.get_mut("params") {
        nulls::drop_from(params);
    }
    message.to_string().into_bytes()
}
