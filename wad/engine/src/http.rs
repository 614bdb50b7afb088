//! The engine's HTTP client. A sender chooses the URLs of media, so only WhatsApp's hosts are
//! reachable through it, or on a loopback endpoint only that endpoint.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ureq::http::Uri;
use ureq::{Agent, ProxyProtocol};
use wa_common::settings::proxy::{Protocol, Proxy};
use wa_common::settings::{Endpoint, Server};
use wa_common::{Error, Reason};
use whatsapp_rust::async_trait;
use whatsapp_rust::http::UreqHttpClient;
use whatsapp_rust::store::persistence_manager::PersistenceManager;
use whatsapp_rust::wacore::net::{
    HttpClient, HttpRequest, HttpResponse, StreamingHttpResponse, UploadBody,
};

const VERSION_URL: &str = "https://web.whatsapp.com/sw.js";
const DOMAINS: [&str; 2] = [".whatsapp.net", ".whatsapp.com"];
/// The engine gives up the whole dial after 20 seconds.
const VERSION_PATIENCE: Duration = Duration::from_secs(8);

pub struct Fenced {
    inner: UreqHttpClient,
    for_version: UreqHttpClient,
    endpoint: Endpoint,
    keys: Arc<PersistenceManager>,
}

impl Fenced {
    pub fn new(endpoint: Endpoint, keys: Arc<PersistenceManager>) -> wa_common::Result<Self> {
        let inner = client(&endpoint, None)?;
        let for_version = client(&endpoint, Some(VERSION_PATIENCE))?;
        Ok(Self { inner, for_version, endpoint, keys })
    }

    fn admit(&self, request: HttpRequest) -> Result<HttpRequest> {
        Ok(HttpRequest { url: admitted(&self.endpoint.server, &request.url)?, ..request })
    }

    /// A proxy may let the connection through and still refuse the media hosts.
    fn name_proxy(&self, cause: anyhow::Error) -> anyhow::Error {
        let Some(proxy) = &self.endpoint.proxy else { return cause };
        let problem = match cause.downcast_ref() {
            Some(ureq::Error::ConnectProxyFailed(problem)) => problem.clone(),
            Some(ureq::Error::Io(problem)) => problem.to_string(),
            _ => return cause,
        };
        let message = format!(
            "The connection to WhatsApp's media host through {proxy} failed ({problem}). Check \
             that the proxy allows *.whatsapp.net, and try again."
        );
        Error::new(Reason::Unreachable, message).into()
    }

    /// The engine does not connect without a web version, and the last one usually still works.
    async fn version(&self, mut request: HttpRequest) -> HttpResponse {
        if let Server::Loopback { authority, .. } = &self.endpoint.server {
            request.url = format!("http://{authority}/sw.js");
        }
        if let Ok(answer) = self.for_version.execute(request).await
            && answer
                .body_string()
                .is_ok_and(|body| whatsapp_rust::version::parse_sw_js(&body).is_some())
        {
            return answer;
        }
        let known = self.keys.get_device_snapshot().app_version_tertiary;
        HttpResponse { status_code: 200, body: format!("\"client_revision\":{known},").into() }
    }
}

/// `limit` is for a whole request. Without one, only a silence ends it.
fn client(endpoint: &Endpoint, limit: Option<Duration>) -> wa_common::Result<UreqHttpClient> {
    let patience = Some(Duration::from_secs(30));
    // A redirect could lead anywhere, so none is followed.
    let mut config = Agent::config_builder()
        .max_redirects(0)
        .input_buffer_size(64 << 10)
        .output_buffer_size(64 << 10)
        .timeout_global(limit)
        .timeout_connect(patience)
        .timeout_per_read(patience)
        .timeout_per_write(patience)
        .timeout_recv_response(patience);
    if let Some(proxy) = &endpoint.proxy {
        config = config.proxy(Some(for_ureq(proxy).map_err(Error::bug)?));
    } else if endpoint.server != Server::WhatsApp {
        config = config.proxy(None);
    }
    Ok(UreqHttpClient::with_agent(config.build().into()))
}

/// One that is built so resolves no target here, and makes no exception for `NO_PROXY`.
fn for_ureq(proxy: &Proxy) -> Result<ureq::Proxy, ureq::Error> {
    let protocol = match proxy.protocol {
        Protocol::Http => ProxyProtocol::Http,
        Protocol::Socks5 => ProxyProtocol::Socks5h,
    };
    let mut built = ureq::Proxy::builder(protocol).host(&proxy.host).port(proxy.port);
    if let Some(login) = &proxy.login {
        built = built.username(&login.user).password(&login.password);
    }
    built.build()
}

fn admitted(server: &Server, url: &str) -> Result<String> {
    let uri: Uri = url.parse()?;
    let authority = uri.authority().context("the URL has no host")?.as_str();
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let (scheme, allowed) = match server {
        Server::WhatsApp => {
            let is_bare_host = !authority.contains([':', '@']);
            ("https", is_bare_host && DOMAINS.iter().any(|domain| authority.ends_with(domain)))
        }
        Server::Loopback { authority: own, .. } => ("http", authority == own),
    };
    ensure!(allowed, "the URL's host is not WhatsApp's");
    Ok(format!("{scheme}://{authority}{path}"))
}

#[async_trait]
impl HttpClient for Fenced {
    async fn execute(&self, request: HttpRequest) -> Result<HttpResponse> {
        if request.url == VERSION_URL {
            return Ok(self.version(request).await);
        }
        self.inner.execute(self.admit(request)?).await.map_err(|cause| self.name_proxy(cause))
    }

    fn supports_streaming(&self) -> bool {
        true
    }

    fn execute_streaming(&self, request: HttpRequest) -> Result<StreamingHttpResponse> {
        self.inner.execute_streaming(self.admit(request)?).map_err(|cause| self.name_proxy(cause))
    }

    fn supports_upload_streaming(&self) -> bool {
        true
    }

    fn execute_upload(
        &self,
        request: HttpRequest,
        body: UploadBody,
        length: u64,
    ) -> Result<HttpResponse> {
        let answer = self.inner.execute_upload(self.admit(request)?, body, length);
        answer.map_err(|cause| self.name_proxy(cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_endpoints_hosts_are_admitted() {
        let real = |url| admitted(&Server::WhatsApp, url).ok();
        assert_eq!(
            real("http://mmg.whatsapp.net/v?a=1").unwrap(),
            "https://mmg.whatsapp.net/v?a=1"
        );
        for foreign in [
            "https://example.org/mmg.whatsapp.net",
            "https://mmg.whatsapp.net@example.org/",
            "https://mmg.whatsapp.net.example.org/",
            "https://notwhatsapp.net/",
            "/v/relative",
        ] {
            assert_eq!(real(foreign), None, "{foreign}");
        }
        let sim = Server::Loopback { url: String::new(), authority: "127.0.0.1:9".into() };
        assert_eq!(admitted(&sim, "https://127.0.0.1:9/x").unwrap(), "http://127.0.0.1:9/x");
        assert!(admitted(&sim, "https://mmg.whatsapp.net/x").is_err());
        assert!(admitted(&sim, "https://127.0.0.1:10/x").is_err());
    }

    #[test]
    fn the_engine_reads_the_remembered_version() {
        let parsed = whatsapp_rust::version::parse_sw_js("\"client_revision\":1234,");
        assert_eq!(parsed.map(|version| version.2), Some(1234));
    }
}
