//! The keys of the settings file, and the values that each takes.

use std::net::IpAddr;

use tonic::transport::Uri;
use wa_proto::COMMANDS;

use super::proxy::Proxy;
use crate::permissions::{self, Level, Permissions};

/// A setting with a whole number as its value.
pub struct NumberKey {
    pub name: &'static str,
    pub default: u32,
    pub min: u32,
    pub doc: &'static str,
    pub slot: fn(&mut ProfileSettings) -> &mut u32,
}

macro_rules! settings {
    ($($name:ident = $default:literal, from $min:literal, $doc:literal;)*) => {
        /// The settings that apply to one profile.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct ProfileSettings {
            $(#[doc = $doc] pub $name: u32,)*
            pub endpoint: Endpoint,
            pub permissions: Permissions,
        }

        impl Default for ProfileSettings {
            fn default() -> Self {
                Self {
                    $($name: $default,)*
                    endpoint: Endpoint { server: Server::WhatsApp, proxy: None },
                    permissions: Permissions::default(),
                }
            }
        }

        pub const NUMBER_KEYS: &[NumberKey] = &[$(NumberKey {
            name: stringify!($name),
            default: $default,
            min: $min,
            doc: $doc,
            slot: |settings| &mut settings.$name,
        }),*];
    };
}

settings! {
    sends_per_hour = 30, from 0, "The most counted writes in any sliding hour; 0 turns the limit off.";
    requests_per_minute = 60, from 0, "The pace of requests to WhatsApp after a burst of 20; 0 turns it off.";
    keep_runs_for_days = 30, from 0, "How long run records are kept.";
    keep_events = 200_000, from 1, "How many changes the feed keeps for `watch --after`.";
    keepalive_seconds = 20, from 1, "After this much silence the server is pinged; after as much again the connection is replaced.";
    min_free_megabytes = 64, from 0, "With less free disk, the profile disconnects and messages wait at WhatsApp.";
    workflow_lease = 300, from 1, "After this many seconds without word from its runner, a workflow's scope is abandoned.";
}

/// Where a profile connects to, and by which way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub server: Server,
    pub proxy: Option<Proxy>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Server {
    WhatsApp,
    /// A simulator on this machine.
    Loopback {
        url: String,
        /// Its host and port, which also serve its media.
        authority: String,
    },
}

impl Server {
    pub const WHATSAPP_URL: &str = "wss://web.whatsapp.com/ws/chat";

    fn parse(url: &str) -> Option<Self> {
        if url == Self::WHATSAPP_URL {
            return Some(Self::WhatsApp);
        }
        let uri: Uri = url.parse().ok()?;
        let (host, authority) = (uri.host()?, uri.authority()?.as_str());
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        let is_loopback = host == "localhost" || address.is_ok_and(|ip| ip.is_loopback());
        (uri.scheme_str() == Some("ws") && is_loopback && !authority.contains('@'))
            .then(|| Self::Loopback { url: url.to_owned(), authority: authority.to_owned() })
    }

    pub fn url(&self) -> &str {
        match self {
            Self::WhatsApp => Self::WHATSAPP_URL,
            Self::Loopback { url, .. } => url,
        }
    }
}

impl ProfileSettings {
    /// Whether these allow anything that `before` did not: a command, more sends, another server or
    /// proxy, or the loss of records.
    pub fn loosens(&self, before: &Self) -> bool {
        let as_limit = |number: u32| if number == 0 { u32::MAX } else { number };
        let allows_more = COMMANDS.iter().any(|command| {
            self.permissions.decide(command).level > before.permissions.decide(command).level
        });
        allows_more
            || as_limit(self.sends_per_hour) > as_limit(before.sends_per_hour)
            || as_limit(self.requests_per_minute) > as_limit(before.requests_per_minute)
            || self.endpoint != before.endpoint
            || self.keep_runs_for_days < before.keep_runs_for_days
            || self.keep_events < before.keep_events
    }

    /// Sets one dotted key. An error says what is wrong, to follow the key's name.
    pub fn set(&mut self, key: &str, value: &toml_edit::Value) -> Result<(), String> {
        if let Some(number) = NUMBER_KEYS.iter().find(|number| number.name == key) {
            let parsed = value.as_integer().and_then(|integer| u32::try_from(integer).ok());
            *(number.slot)(self) =
                parsed.filter(|&parsed| parsed >= number.min).ok_or_else(|| {
                    format!("takes a whole number from {}, without quotes", number.min)
                })?;
        } else if key == "endpoint" {
            self.endpoint.server = value.as_str().and_then(Server::parse).ok_or(
                "takes a ws:// address on loopback, such as \"ws://127.0.0.1:8080/ws/chat\"; \
                 leave it out for WhatsApp",
            )?;
        } else if key == "proxy" {
            self.endpoint.proxy = match value.as_str().unwrap_or_default() {
                Proxy::NONE => None,
                url => Some(Proxy::parse(url)?),
            };
        } else if let Some(path) = key.strip_prefix("permissions.") {
            if !permissions::is_key(path) {
                return Err("names no command; `wa commands` lists them".to_owned());
            }
            let level = value.as_str().and_then(Level::parse);
            let level = level.ok_or(r#"takes "deny", "readonly", "ask" or "allow""#)?;
            self.permissions.0.insert(path.to_owned(), level);
        } else {
            let numbers: Vec<_> = NUMBER_KEYS.iter().map(|number| number.name).collect();
            return Err(format!(
                "is no setting; there are {}, endpoint, proxy and permissions.KEY",
                numbers.join(", ")
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_can_stand_in_for_whatsapp() {
        for url in ["ws://127.0.0.1:1/ws/chat", "ws://localhost:1", "ws://[::1]:1/"] {
            assert_eq!(Server::parse(url).unwrap().url(), url);
        }
        for url in
            ["ws://example.com", "ws://127.0.0.1@example.com", "ws://127.0.0.1.example.com", ""]
        {
            assert_eq!(Server::parse(url), None, "{url}");
        }
    }
}
