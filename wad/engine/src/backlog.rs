//! Keeps asking for the backlog until the server says that it has ended, and keeps that word from the
//! engine until it has decrypted all of it.
//!
//! The server sends it in windows, on request. The engine stops asking once it has as many stanzas
//! as were announced. If more wait, they and every later message would stay at the server.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::task::block_in_place;
use whatsapp_rust::wacore::types::events::{Event, EventHandler, EventInterest, EventKind};
use whatsapp_rust::{Client, NodeBuilder};

use crate::keys::KeyStore;
use crate::redelivery::Redeliveries;

/// As many stanzas as the engine asks for.
const WINDOW: u32 = 200;
/// How long a backlog may stand still while the engine is still asking for it.
const PATIENCE: Duration = Duration::from_secs(3);
/// The same once it has stopped, which only tells one window from the next.
const GAP: Duration = Duration::from_millis(200);
/// Decrypting stands still for this long only if it needs an answer that lies behind the end.
const STANDSTILL: Duration = Duration::from_secs(1);
/// Well within the time after which a silent connection is given up.
const LONGEST_HOLD: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(5);

struct Backlog {
    /// While it is open, how many of its announced stanzas have yet to come.
    outstanding: watch::Sender<Option<u64>>,
    keys: Arc<KeyStore>,
}

impl EventHandler for Backlog {
    fn handle_event(&self, event: Arc<Event>) {
        let Event::RawNode(stanza) = &*event else { return };
        let node = stanza.get();
        let bulletin = |tag| if node.tag == "ib" { node.get_optional_child(tag) } else { None };
        if let Some(preview) = bulletin("offline_preview") {
            self.outstanding.send_replace(Some(preview.attrs().optional_u64("count").unwrap_or(0)));
        } else if bulletin("offline").is_some() {
            self.outstanding.send_replace(None);
            hold_end(&self.keys.redeliveries);
        } else if node.tag == "success" {
            self.outstanding.send_replace(None);
        } else if node.get_attr("offline").is_some() {
            self.outstanding.send_modify(|left| *left = left.map(|count| count.saturating_sub(1)));
        }
    }

    fn interest(&self) -> EventInterest {
        EventInterest::of(&[EventKind::RawNode])
    }
}

/// Listens from this call on, so that no announcement can precede the task's start.
pub fn ask_to_the_end(client: Arc<Client>, keys: Arc<KeyStore>) -> impl Future<Output = ()> {
    let (sender, mut outstanding) = watch::channel(None);
    let subscription = client.subscribe_handler(Arc::new(Backlog { outstanding: sender, keys }));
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

/// The engine commits 400 messages at a time until it reads the backlog's end, and from then on each
/// by itself. Its reader is far ahead of its decrypting, so this stops the reader at that stanza.
fn hold_end(backlog: &Redeliveries) {
    let began = Instant::now();
    let mut moved = began;
    let mut unread = backlog.unread();
    while unread > 0 && moved.elapsed() < STANDSTILL && began.elapsed() < LONGEST_HOLD {
        // Handlers of events are not async.
        block_in_place(|| thread::sleep(LOOK_EVERY));
        if std::mem::replace(&mut unread, backlog.unread()) != unread {
            moved = Instant::now();
        }
    }
}
