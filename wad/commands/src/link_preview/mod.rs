//! Fetches the title, the description and the picture of a link.

mod page;
mod public;

use std::io::Read;
use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8};
use fluent_uri::{Iri, IriRef};
use linkify::{LinkFinder, LinkKind};
use ureq::unversioned::transport::DefaultConnector;
use ureq::{Agent, Body, ResponseExt};
use wa_common::VERSION;
use wa_common::settings::{Endpoint, Server};
use wad_engine::LinkPreview;

use self::page::Summary;
use self::public::{PrivateAddress, PublicResolver};

/// For the page and its picture together.
pub const TIME_LIMIT: Duration = Duration::from_secs(6);
const MAX_REDIRECTS: u32 = 5;
/// The rest of a page is not read.
const MAX_PAGE_BYTES: u64 = 1 << 20;
const MAX_PICTURE_BYTES: u64 = 5 << 20;

/// Why a text goes alone. The journal keeps the number.
#[derive(Clone, Copy)]
pub enum Miss {
    NoLink = 1,
    Proxy = 2,
    PrivateAddress = 3,
    NoAnswer = 4,
    NoTitle = 5,
}

impl Miss {
    pub fn memo(self) -> Vec<u8> {
        vec![self as u8]
    }

    pub fn of_memo(memo: &[u8]) -> Option<Self> {
        let all = [Self::NoLink, Self::Proxy, Self::PrivateAddress, Self::NoAnswer, Self::NoTitle];
        all.into_iter().find(|miss| miss.memo() == memo)
    }

    pub fn why(self) -> &'static str {
        match self {
            Self::NoLink => "it has no http:// or https:// link",
            Self::Proxy => {
                "wa cannot tell a private address behind a proxy, and does not go round it"
            }
            Self::PrivateAddress => "the link leads to a private address",
            Self::NoAnswer => "the page did not come in time, or came with an error",
            Self::NoTitle => "the link leads to no page with a title",
        }
    }
}

/// A preview that may be fetched, once the write has passed its guards.
pub struct Order {
    pub endpoint: Endpoint,
    pub patience: Duration,
}

impl Order {
    /// Of the first link in `text`.
    pub async fn fetch(self, text: &str) -> Result<LinkPreview, Miss> {
        let link = first_link(text).ok_or(Miss::NoLink)?.to_owned();
        if self.endpoint.proxy.is_some() {
            return Err(Miss::Proxy);
        }
        let simulator = match self.endpoint.server {
            Server::WhatsApp => None,
            Server::Loopback { authority, .. } => Some(authority),
        };
        let config = Agent::config_builder()
            .user_agent(format!("wa/{VERSION} (link preview)"))
            .proxy(None)
            .max_redirects(MAX_REDIRECTS);
        let resolver = PublicResolver { simulator };
        let agent = Agent::with_parts(config.build(), DefaultConnector::default(), resolver);
        let browser = Browser { agent, deadline: Instant::now() + self.patience };
        let fetching = tokio::task::spawn_blocking(move || browser.preview(link));
        fetching.await.unwrap_or(Err(Miss::NoAnswer))
    }
}

fn first_link(text: &str) -> Option<&str> {
    let is_web = |link: &&str| {
        let scheme = link.split(':').next().unwrap_or_default();
        ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web))
    };
    let mut finder = LinkFinder::new();
    let links = finder.kinds(&[LinkKind::Url]).links(text).map(|link| link.as_str());
    // Markup may close right after it.
    links.map(|link| link.trim_end_matches(['*', '~'])).find(is_web)
}

struct Browser {
    agent: Agent,
    deadline: Instant,
}

impl Browser {
    fn preview(&self, link: String) -> Result<LinkPreview, Miss> {
        let (address, body) = self.get(&link, "text/html")?;
        if !matches!(body.mime_type(), Some("text/html" | "application/xhtml+xml")) {
            return Err(Miss::NoTitle);
        }
        let charset = body.charset().and_then(|name| Encoding::for_label(name.as_bytes()));
        let html = start_of(body, MAX_PAGE_BYTES)?;
        let Summary { title, description, picture } =
            Summary::of(&charset.unwrap_or(UTF_8).decode(&html).0);
        let title = title.ok_or(Miss::NoTitle)?;
        let thumbnail = picture.and_then(|picture| self.thumbnail(&address, &picture));
        Ok(LinkPreview { link, title, description, thumbnail })
    }

    fn thumbnail(&self, page: &str, picture: &str) -> Option<Vec<u8>> {
        let page = Iri::parse(page).ok()?;
        let picture = picture.replace(' ', "%20");
        let address = IriRef::parse(picture.as_str()).ok()?.resolve_against(&page).ok()?;
        let (_, body) =
            self.get(address.to_uri().as_str(), "image/jpeg,image/png,image/webp").ok()?;
        wad_media::picture::thumbnail(&start_of(body, MAX_PICTURE_BYTES).ok()?)
    }

    /// The address after any redirects, and what is there.
    fn get(&self, address: &str, accepted: &str) -> Result<(String, Body), Miss> {
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        let request = self.agent.get(address).header("Accept", accepted);
        match request.config().timeout_global(Some(time_left)).build().call() {
            Ok(answer) => Ok((answer.get_uri().to_string(), answer.into_body())),
            Err(ureq::Error::Other(cause)) if cause.is::<PrivateAddress>() => {
                Err(Miss::PrivateAddress)
            }
            Err(_) => Err(Miss::NoAnswer),
        }
    }
}

fn start_of(body: Body, most: u64) -> Result<Vec<u8>, Miss> {
    let mut bytes = Vec::new();
    body.into_reader().take(most).read_to_end(&mut bytes).map_err(|_| Miss::NoAnswer)?;
    Ok(bytes)
}
