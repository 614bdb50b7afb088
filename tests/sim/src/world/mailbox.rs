//! What waits for a device: sent in order, and again on each login until acknowledged.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use whatsapp_rust::wacore_binary::Node;

use super::{DeviceId, Step, World};
use crate::control::Windows;
use crate::stanza::{NodeExt, node, parent, server_jid};
use crate::{ACCOUNT, Person, Post};

/// How long a device has to ask for its backlog. whatsmeow never does, and gets it all the same.
const TIME_TO_ASK: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Mail {
    /// Not encrypted yet, because the device may have no keys.
    /// `retry` counts the device's requests for it.
    Post {
        post: Arc<Post>,
        retry: u32,
    },
    Stanza(Arc<Node>),
}

#[derive(Default)]
pub struct Mailbox {
    entries: BTreeMap<u64, Entry>,
    next_position: u64,
    /// Entries before this position were sent on the current link.
    cursor: u64,
    /// The positions of those entries, by the class and id that acknowledge them.
    sent: HashMap<(String, String), VecDeque<u64>>,
    /// Whether a post waits unencrypted. Later ones then wait too, to keep their order.
    has_plain_posts: bool,
    phase: Phase,
    /// How much of the backlog was sent on the current link.
    backlog_sent: usize,
    /// Set if the backlog comes only in the portions that the device asks for.
    windows: Option<Windows>,
}

struct Entry {
    mail: Mail,
    on_ack: Option<Step>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Passive,
    /// The backlog was announced, and has yet to be sent to its end.
    Announced,
    Live,
}

impl Mail {
    fn tag(&self) -> &str {
        match self {
            Self::Post { .. } => "message",
            Self::Stanza(stanza) => &stanza.tag,
        }
    }
}

impl Mailbox {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn messages(&self) -> usize {
        self.count("message")
    }

    fn count(&self, tag: &str) -> usize {
        self.entries.values().filter(|entry| entry.mail.tag() == tag).count()
    }

    /// Starts over for a new link.
    pub fn rewind(&mut self) {
        self.cursor = 0;
        self.sent.clear();
        self.backlog_sent = 0;
        self.phase = Phase::Passive;
    }
}

impl World {
    /// Queues mail. A device that was unlinked meanwhile gets nothing.
    pub(super) fn mail(
        &mut self,
        device: DeviceId,
        mut mail: Mail,
        on_ack: Option<Step>,
    ) -> Result<()> {
        let Some(companion) = self.companions.get_mut(&device) else { return Ok(()) };
        if let Mail::Post { post, retry } = &mail {
            companion.posts.insert(post.id.clone(), Arc::clone(post));
            companion.mailbox.has_plain_posts |= companion.bundle.is_none();
            // Encrypting now keeps the phones' work out of the time that a backlog takes.
            if !companion.mailbox.has_plain_posts {
                mail = Mail::Stanza(self.seal(device, post, *retry)?.into());
            }
        }
        let mailbox = &mut self.companion(device)?.mailbox;
        mailbox.entries.insert(mailbox.next_position, Entry { mail, on_ack });
        mailbox.next_position += 1;
        self.send_live_mail(device)
    }

    pub(super) fn mail_post(&mut self, device: DeviceId, post: impl Into<Arc<Post>>) -> Result<()> {
        self.mail(device, Mail::Post { post: post.into(), retry: 0 }, None)
    }

    pub(super) fn mail_stanza(&mut self, device: DeviceId, stanza: Node) -> Result<()> {
        self.mail(device, Mail::Stanza(stanza.into()), None)
    }

    /// Queues a stanza for every device of the account.
    pub fn announce(&mut self, stanza: &Node) -> Result<()> {
        self.tell([ACCOUNT], stanza)
    }

    /// Queues a stanza for every device of these people.
    pub(super) fn tell(
        &mut self,
        people: impl IntoIterator<Item = Person>,
        stanza: &Node,
    ) -> Result<()> {
        let devices: Vec<_> =
            people.into_iter().flat_map(|person| self.devices_of(person)).collect();
        devices.into_iter().try_for_each(|device| self.mail_stanza(device, stanza.clone()))
    }

    /// Tells a device that just became active how much is waiting.
    pub(super) fn announce_backlog(&mut self, device: DeviceId) -> Result<()> {
        let companion = self.companion(device)?;
        let mailbox = &mut companion.mailbox;
        let (Some(link), Phase::Passive) = (companion.link, mailbox.phase) else { return Ok(()) };
        mailbox.phase = Phase::Announced;
        if mailbox.is_empty() || companion.bundle.is_none() {
            return self.send_backlog(device, usize::MAX);
        }
        let windows = mailbox.windows;
        let total =
            mailbox.entries.len().min(windows.and_then(|it| it.announce).unwrap_or(usize::MAX));
        let counts = ["message", "receipt", "notification", "call"];
        let counts = counts.map(|tag| (tag, mailbox.count(tag).min(total)));
        let preview = node("offline_preview").attr("count", total).attrs(counts);
        self.send(link, bulletin(preview.attr("appdata", 0).build()));
        if windows.is_none() {
            self.in_background(move || {
                std::thread::sleep(TIME_TO_ASK);
                Box::new(move |world| match world.companions.get(&device) {
                    Some(companion) if companion.link == Some(link) => {
                        world.send_backlog(device, usize::MAX)
                    }
                    _ => Ok(()),
                })
            });
        }
        Ok(())
    }

    /// From now on, the devices that are linked get their backlogs in windows.
    pub fn send_backlogs_in(&mut self, windows: Windows) -> Result<()> {
        ensure!(!self.companions.is_empty(), "no device is linked; link one first");
        for companion in self.companions.values_mut() {
            companion.mailbox.windows = Some(windows);
        }
        Ok(())
    }

    /// Without windows, the first request gets the whole backlog, since Baileys asks only once.
    pub(super) fn answer_backlog_request(
        &mut self,
        device: DeviceId,
        request: &Node,
    ) -> Result<()> {
        let count = request.text("count")?.parse()?;
        let companion = self.companion(device)?;
        let mailbox = &mut companion.mailbox;
        let (Some(link), Some(windows)) = (companion.link, &mut mailbox.windows) else {
            return self.send_backlog(device, usize::MAX);
        };
        if windows.cut && mailbox.backlog_sent > 0 {
            windows.cut = false;
            self.cut(link);
            return Ok(());
        }
        self.send_backlog(device, count)
    }

    /// Sends at most `limit` entries of the backlog, and says so if they were its last.
    fn send_backlog(&mut self, device: DeviceId, limit: usize) -> Result<()> {
        let companion = self.companion(device)?;
        let (Some(link), Phase::Announced) = (companion.link, companion.mailbox.phase) else {
            return Ok(());
        };
        let count = self.transmit(device, limit)?;
        let companion = self.companion(device)?;
        let mailbox = &mut companion.mailbox;
        mailbox.backlog_sent += count;
        // Nothing can be encrypted for a device without keys. It gets its mail when it has some.
        if mailbox.cursor == mailbox.next_position || companion.bundle.is_none() {
            mailbox.phase = Phase::Live;
            let end = node("offline").attr("count", mailbox.backlog_sent).build();
            self.send(link, bulletin(end));
        }
        Ok(())
    }

    pub(super) fn send_live_mail(&mut self, device: DeviceId) -> Result<()> {
        if self.companion(device)?.mailbox.phase == Phase::Live {
            self.transmit(device, usize::MAX)?;
        }
        Ok(())
    }

    /// Sends at most `limit` entries that the current link has not seen, and counts them.
    fn transmit(&mut self, device: DeviceId, limit: usize) -> Result<usize> {
        let companion = self.companion(device)?;
        let (Some(link), Some(_)) = (companion.link, &companion.bundle) else { return Ok(0) };
        let mailbox = &mut companion.mailbox;
        let offline = mailbox.phase == Phase::Announced;
        let mut waiting = mailbox.entries.range(mailbox.cursor..);
        let unsent = waiting.by_ref().take(limit);
        let unsent: Vec<_> = unsent.map(|(at, entry)| (*at, entry.mail.clone())).collect();
        match waiting.next() {
            Some((position, _)) => mailbox.cursor = *position,
            None => {
                mailbox.cursor = mailbox.next_position;
                mailbox.has_plain_posts = false;
            }
        }
        let count = unsent.len();
        for (position, mail) in unsent {
            let mut stanza = match mail {
                Mail::Post { post, retry } => Arc::new(self.seal(device, &post, retry)?),
                Mail::Stanza(stanza) => stanza,
            };
            let mailbox = &mut self.companion(device)?.mailbox;
            // A redelivery repeats the ciphertext, as it must from a server that cannot read it.
            let sealed = Mail::Stanza(Arc::clone(&stanza));
            mailbox.entries.entry(position).and_modify(|entry| entry.mail = sealed);
            let key = (stanza.tag.to_string(), stanza.text("id")?.into_owned());
            mailbox.sent.entry(key).or_default().push_back(position);
            if offline {
                Arc::make_mut(&mut stanza).attrs.insert("offline", 1);
            }
            self.send(link, stanza);
        }
        Ok(count)
    }

    /// Drops the oldest sent entry with this class and id. Clients acknowledge some things twice.
    pub(super) fn acknowledge(&mut self, device: DeviceId, class: &str, id: &str) -> Result<()> {
        let mailbox = &mut self.companion(device)?.mailbox;
        let positions = mailbox.sent.get_mut(&(class.to_owned(), id.to_owned()));
        let entry = positions.and_then(|positions| mailbox.entries.remove(&positions.pop_front()?));
        entry.and_then(|entry| entry.on_ack).map_or(Ok(()), |step| step(self))
    }
}

fn bulletin(child: Node) -> Node {
    let mut stanza = parent("ib", [child]);
    stanza.attrs.insert("from", server_jid());
    stanza
}
