//! Small helpers for reading and writing stanzas.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use whatsapp_rust::wacore_binary::{Node, NodeContent, NodeValue};
use whatsapp_rust::{Jid, NodeBuilder, Server};

pub fn node(tag: &'static str) -> NodeBuilder {
    NodeBuilder::new(tag)
}

pub fn leaf(tag: &'static str, bytes: impl Into<Vec<u8>>) -> Node {
    node(tag).bytes(bytes).build()
}

pub fn parent(tag: &'static str, children: impl IntoIterator<Item = Node>) -> Node {
    node(tag).children(children).build()
}

pub fn server_jid() -> Jid {
    Jid::new("", Server::Pn)
}

pub fn notification(kind: &'static str, from: Jid) -> NodeBuilder {
    node("notification").attr("from", from).attr("type", kind).attr("id", new_id()).attr("t", now())
}

/// Seconds since the epoch.
pub fn now() -> i64 {
    whatsapp_rust::wacore::time::now_secs()
}

/// A random id in the style of a phone's message ids.
pub fn new_id() -> String {
    format!("3A{}", hex::encode_upper(rand::random::<[u8; 9]>()))
}

pub trait BuilderExt {
    fn maybe(self, key: &'static str, value: Option<impl Into<NodeValue>>) -> Self;
}

impl BuilderExt for NodeBuilder {
    fn maybe(self, key: &'static str, value: Option<impl Into<NodeValue>>) -> Self {
        match value {
            Some(value) => self.attr(key, value),
            None => self,
        }
    }
}

/// Accessors whose errors say what a stanza lacks.
pub trait NodeExt {
    fn get(&self, key: &str) -> Option<Cow<'_, str>>;
    fn text(&self, key: &str) -> Result<Cow<'_, str>>;
    fn jid(&self, key: &str) -> Result<Jid>;
    fn nodes(&self) -> &[Node];
    fn child(&self, tag: &str) -> Result<&Node>;
    fn bytes(&self) -> Result<&[u8]>;

    fn is(&self, key: &str, value: &str) -> bool {
        self.get(key).as_deref() == Some(value)
    }

    /// The tag of the first child, or nothing.
    fn topic(&self) -> &str {
        self.nodes().first().map_or("", |child| &child.tag)
    }

    /// The content as text. An empty text travels as no content.
    fn string(&self) -> Result<&str> {
        Ok(str::from_utf8(self.bytes().unwrap_or_default())?)
    }

    fn child_bytes(&self, tag: &str) -> Result<&[u8]> {
        self.child(tag)?.bytes()
    }
}

impl NodeExt for Node {
    fn get(&self, key: &str) -> Option<Cow<'_, str>> {
        self.attrs.get(key).map(NodeValue::as_str)
    }

    fn text(&self, key: &str) -> Result<Cow<'_, str>> {
        self.get(key).with_context(|| format!("<{}> has no `{key}`", self.tag))
    }

    fn jid(&self, key: &str) -> Result<Jid> {
        let jid = self.attrs.get(key).and_then(NodeValue::to_jid);
        jid.with_context(|| format!("<{}> has no id in `{key}`", self.tag))
    }

    fn nodes(&self) -> &[Node] {
        self.children().unwrap_or_default()
    }

    fn child(&self, tag: &str) -> Result<&Node> {
        self.get_optional_child(tag).with_context(|| format!("<{}> has no <{tag}>", self.tag))
    }

    fn bytes(&self) -> Result<&[u8]> {
        match &self.content {
            Some(NodeContent::Bytes(bytes)) => Ok(bytes),
            Some(NodeContent::String(text)) => Ok(text.as_bytes()),
            _ => bail!("<{}> has no content", self.tag),
        }
    }
}
