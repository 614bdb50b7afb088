//! Keeps asking for the backlog until the server says that it has ended.
//!
//! The server sends it in windows, on request. The engine stops asking once it has as many stanzas
//! as were announced. If more wait, they and every later message would stay at the server.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use whatsapp_rust::wacore::types::events::{Event, EventHandler, EventInterest, EventKind};
use whatsapp_rust::{Client, NodeBuilder};

/// As many stanzas as the engine asks for.
const WINDOW: u32 = 200;
/// How long a backlog may stand still while the engine is still asking for it.
const PATIENCE: Duration = Duration::from_secs(3);
/// The same once it has stopped, which only tells one window from the next.
const GAP: Duration = Duration::from_millis(200);

/// While a backlog is open, how many of its announced stanzas have yet to come.
struct Outstanding(watch::Sender<Option<u64>>);

impl EventHandler for Outstanding {
    fn handle_event(&self, event: Arc<Event>) {
        let Event::RawNode(stanza) = &*event else { return };
        let node = stanza.get();
        let bulletin = |tag| if node.tag == "ib" { node.get_optional_child(tag) } else { None };
        if let Some(preview) = bulletin("offline_preview") {
            self.0.send_replace(Some(preview.attrs().optional_u64("count").unwrap_or(0)));
        } else if bulletin("offline").is_some() || node.tag == "success" {
            self.0.send_replace(None);
        } else if node.get_attr("offline").is_some() {
            self.0.send_modify(|left| *left = left.map(|count| count.saturating_sub(1)));
        }
    }

    fn interest(&self) -> EventInterest {
        EventInterest::of(&[EventKind::RawNode])
    }
}

/// Listens from this call on, so that no announcement can precede the task's start.
pub fn ask_to_the_end(client: Arc<Client>) -> impl Future<Output = ()> {
    let (sender, mut outstanding) = watch::channel(None);
    let subscription = client.subscribe_handler(Arc::new(Outstanding(sender)));
    async move {
        let _subscription = subscription;
        // One request for each standstill, so that a server that has no more is not pestered.
        while outstanding.changed().await.is_ok() {
            let silence = match *outstanding.borrow_and_update() {
                None => continue,
                Some(0) => GAP,
                Some(_) => PATIENCE,
            };
            if tokio::time::timeout(silence, outstanding.changed()).await.is_ok() {
                outstanding.mark_changed();
                continue;
            }
            let request = NodeBuilder::new("offline_batch").attr("count", WINDOW).build();
            if client.send_node(NodeBuilder::new("ib").children([request]).build()).await.is_err() {
                tracing::debug!("the connection ended before its backlog; the next one resumes it");
            }
        }
    }
}
