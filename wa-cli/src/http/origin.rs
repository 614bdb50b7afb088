//! Keeps out the requests that a web page can make a browser send.

use std::net::IpAddr;

use hyper::HeaderMap;
use hyper::header::{HOST, ORIGIN};
use hyper::http::uri::Authority;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};

/// The names under which the gateway may be reached. A page can point a name of its own at this
/// machine, but not an address.
pub struct Hosts(Vec<String>);

impl Hosts {
    pub fn parse(typed: &[String]) -> Result<Self> {
        let mut names = vec!["localhost".to_owned()];
        for name in typed {
            names.push(host_of(name).ok_or_else(|| {
                let message =
                    format!("--host takes a name such as wa.example.org, not {}.", quoted(name));
                Error::new(Reason::InvalidValue, message).detail("argument", "host")
            })?);
        }
        Ok(Self(names))
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<()> {
        let named = headers.get(HOST).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let is_own = host_of(named).is_some_and(|host| {
            self.0.contains(&host) || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        });
        if !is_own {
            let message = format!(
                "The gateway does not answer to the Host {}. Its owner adds a name with --host.",
                quoted(named)
            );
            return Err(Error::new(Reason::HttpForeign, message));
        }
        for origin in headers.get_all(ORIGIN) {
            let site = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
            if !site.is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(named)) {
                let message = "The request has the Origin of another site. Call the gateway from \
                               a server, not from a web page.";
                return Err(Error::new(Reason::HttpForeign, message));
            }
        }
        Ok(())
    }
}

fn host_of(authority: &str) -> Option<String> {
    let parsed: Authority = authority.parse().ok()?;
    (!authority.contains('@')).then(|| parsed.host().to_ascii_lowercase())
}
