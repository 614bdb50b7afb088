//! The engine's HTTP client. A sender chooses the URLs of media, so only WhatsApp's hosts are
//! reachable through it, or on a loopback endpoint only that endpoint.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ureq::http::Uri;
use wa_common::settings::Endpoint;
use whatsapp_rust::async_trait;
use whatsapp_rust::http::UreqHttpClient;
use whatsapp_rust::store::persistence_manager::PersistenceManager;
use whatsapp_rust::wacore::net::{
    HttpClient, HttpRequest, HttpResponse, StreamingHttpResponse, UploadBody,
};

const VERSION_URL: &str = "https://web.whatsapp.com/sw.js";
const DOMAINS: [&str; 2] = [".whatsapp.net", ".whatsapp.com"];

pub struct Fenced {
    inner: UreqHttpClient,
    endpoint: Endpoint,
    keys: Arc<PersistenceManager>,
}

impl Fenced {
    pub fn new(endpoint: Endpoint, keys: Arc<PersistenceManager>) -> Self {
        let patience = Some(Duration::from_secs(30));
        // A redirect could lead anywhere, so none is followed.
        let mut config = ureq::Agent::config_builder()
            .max_redirects(0)
            .input_buffer_size(64 << 10)
            .output_buffer_size(64 << 10)
            .timeout_connect(patience)
            .timeout_per_read(patience)
            .timeout_per_write(patience)
            .timeout_recv_response(patience);
        if endpoint != Endpoint::WhatsApp {
            config = config.proxy(None);
        }
        Self { inner: UreqHttpClient::with_agent(config.build().into()), endpoint, keys }
    }

    fn admit(&self, request: HttpRequest) -> Result<HttpRequest> {
        Ok(HttpRequest { url: admitted(&self.endpoint, &request.url)?, ..request })
    }

    /// The engine does not connect without a web version, and the last one usually still works.
    async fn version(&self, request: HttpRequest) -> HttpResponse {
        if self.endpoint == Endpoint::WhatsApp
            && let Ok(answer) = self.inner.execute(request).await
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

fn admitted(endpoint: &Endpoint, url: &str) -> Result<String> {
    let uri: Uri = url.parse()?;
    let authority = uri.authority().context("the URL has no host")?.as_str();
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let (scheme, allowed) = match endpoint {
        Endpoint::WhatsApp => {
            let is_bare_host = !authority.contains([':', '@']);
            ("https", is_bare_host && DOMAINS.iter().any(|domain| authority.ends_with(domain)))
        }
        Endpoint::Loopback { authority: own, .. } => ("http", authority == own),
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
        self.inner.execute(self.admit(request)?).await
    }

    fn supports_streaming(&self) -> bool {
        true
    }

    fn execute_streaming(&self, request: HttpRequest) -> Result<StreamingHttpResponse> {
        self.inner.execute_streaming(self.admit(request)?)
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
        self.inner.execute_upload(self.admit(request)?, body, length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_endpoints_hosts_are_admitted() {
        let real = |url| admitted(&Endpoint::WhatsApp, url).ok();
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
        let sim = Endpoint::Loopback { url: String::new(), authority: "127.0.0.1:9".into() };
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
