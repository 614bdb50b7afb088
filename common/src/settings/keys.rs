//! The keys of the settings file, and the values that each takes.

use std::net::IpAddr;

use toml_edit::Value;
use tonic::transport::Uri;
use wa_proto::COMMANDS;

use super::keep_files::KeepFiles;
use super::proxy::Proxy;
use super::speech::Speech;
use super::values::{self, Problem};
use crate::permissions::{self, Level, Permissions};

const ENDPOINT_FORM: &str = "a ws:// address on loopback, such as \"ws://127.0.0.1:8080/ws/chat\"; \
                             leave it out for WhatsApp";

/// The settings that apply to one profile. docs/settings.md explains each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProfileSettings {
    pub sends_per_hour: u32,
    pub requests_per_minute: u32,
    pub keep_runs_for_days: u32,
    pub keep_events: u32,
    pub keep_files: KeepFiles,
    pub speech: Speech,
    pub chat_read_receipts: bool,
    pub chat_typing: bool,
    pub keepalive_seconds: u32,
    pub min_free_megabytes: u32,
    pub workflow_lease: u32,
    /// As the chat of a write is named.
    pub approval_chat: String,
    pub endpoint: Endpoint,
    pub permissions: Permissions,
}

impl Default for ProfileSettings {
    fn default() -> Self {
        Self {
            sends_per_hour: 30,
            requests_per_minute: 60,
            keep_runs_for_days: 30,
            keep_events: 200_000,
            keep_files: KeepFiles::default(),
            speech: Speech::default(),
            chat_read_receipts: false,
            chat_typing: false,
            keepalive_seconds: 20,
            min_free_megabytes: 64,
            workflow_lease: 300,
            approval_chat: "me".to_owned(),
            endpoint: Endpoint { server: Server::WhatsApp, proxy: None },
            permissions: Permissions::default(),
        }
    }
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
        let host = uri.host()?;
        let authority = uri.authority()?.as_str();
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
    /// Whether these allow anything that `before` did not: a command, more sends, another server,
    /// proxy or chat for approvals, the loss of records, other kept files, or another speech engine.
    pub fn loosens(&self, before: &Self) -> bool {
        let as_limit = |number: u32| if number == 0 { u32::MAX } else { number };
        let allows_more = COMMANDS.iter().any(|command| {
            self.permissions.decide(command).level > before.permissions.decide(command).level
        });
        allows_more
            || as_limit(self.sends_per_hour) > as_limit(before.sends_per_hour)
            || as_limit(self.requests_per_minute) > as_limit(before.requests_per_minute)
            || self.approval_chat != before.approval_chat
            || self.endpoint != before.endpoint
            || self.keep_runs_for_days < before.keep_runs_for_days
            || self.keep_events < before.keep_events
            || self.keep_files != before.keep_files
            || self.speech != before.speech
    }

    /// Each key outside `permissions`, with its value as `config show` gives it.
    pub fn shown(&self) -> Vec<(&'static str, serde_json::Value)> {
        let proxy = self.endpoint.proxy.as_ref().map_or(Proxy::NONE.to_owned(), Proxy::to_string);
        vec![
            ("sends_per_hour", self.sends_per_hour.into()),
            ("requests_per_minute", self.requests_per_minute.into()),
            ("keep_runs_for_days", self.keep_runs_for_days.into()),
            ("keep_events", self.keep_events.into()),
            ("keep_files", self.keep_files.kind_names().into()),
            ("keep_files_max_megabytes", self.keep_files.max_megabytes.into()),
            ("keep_files_total_megabytes", self.keep_files.total_megabytes.into()),
            ("transcribe_voice_notes", self.speech.is_automatic.into()),
            ("speech_model", self.speech.model.as_str().into()),
            ("speech_program", self.speech.program.clone().into()),
            ("chat_read_receipts", self.chat_read_receipts.into()),
            ("chat_typing", self.chat_typing.into()),
            ("keepalive_seconds", self.keepalive_seconds.into()),
            ("min_free_megabytes", self.min_free_megabytes.into()),
            ("workflow_lease", self.workflow_lease.into()),
            ("approval_chat", self.approval_chat.as_str().into()),
            ("endpoint", self.endpoint.server.url().into()),
            ("proxy", proxy.into()),
        ]
    }

    /// Sets one dotted key. The entries of a table come one by one, as `table.entry`.
    pub fn set(&mut self, key: &str, value: &Value) -> Result<(), Problem> {
        if let Some(path) = key.strip_prefix("permissions.") {
            return self.set_permission(path, value);
        }
        match key {
            "sends_per_hour" => self.sends_per_hour = values::number(value, 0)?,
            "requests_per_minute" => self.requests_per_minute = values::number(value, 0)?,
            "keep_runs_for_days" => self.keep_runs_for_days = values::number(value, 0)?,
            "keep_events" => self.keep_events = values::number(value, 1)?,
            "keep_files" => self.keep_files.set_kinds(value)?,
            "keep_files_max_megabytes" => self.keep_files.max_megabytes = values::number(value, 0)?,
            "keep_files_total_megabytes" => {
                self.keep_files.total_megabytes = values::number(value, 0)?
            }
            "transcribe_voice_notes" => self.speech.is_automatic = values::switch(value)?,
            "speech_model" => self.speech.set_model(value)?,
            "speech_program" => self.speech.set_program(value)?,
            "chat_read_receipts" => self.chat_read_receipts = values::switch(value)?,
            "chat_typing" => self.chat_typing = values::switch(value)?,
            "keepalive_seconds" => self.keepalive_seconds = values::number(value, 1)?,
            "min_free_megabytes" => self.min_free_megabytes = values::number(value, 0)?,
            "workflow_lease" => self.workflow_lease = values::number(value, 1)?,
            "approval_chat" => {
                let chat = |text: &str| Some(text.trim().to_owned()).filter(|it| !it.is_empty());
                self.approval_chat = values::text(value, "a chat's name or id, in quotes", chat)?;
            }
            "endpoint" => self.endpoint.server = values::text(value, ENDPOINT_FORM, Server::parse)?,
            "proxy" => {
                self.endpoint.proxy = match value.as_str().unwrap_or_default() {
                    Proxy::NONE => None,
                    url => Some(Proxy::parse(url)?),
                };
            }
            _ => {
                let keys: Vec<_> = self.shown().into_iter().map(|(key, _)| key).collect();
                return Err(format!(
                    "is no setting; there are {} and permissions.KEY",
                    keys.join(", ")
                ));
            }
        }
        Ok(())
    }

    fn set_permission(&mut self, path: &str, value: &Value) -> Result<(), Problem> {
        if !permissions::is_key(path) {
            return Err("names no command; `wa commands` lists them".to_owned());
        }
        let level = values::text(value, r#""deny", "readonly", "ask" or "allow""#, Level::parse)?;
        self.permissions.0.insert(path.to_owned(), level);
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
