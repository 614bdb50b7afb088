//! The groups and channels whose details must be fetched. They are, one by one and at a gentle pace.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use wa_common::{Result, locked};
use wad_archive::ids::{ChatId, Server};

use super::Session;

const GAP: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Wanted {
    state: Mutex<State>,
    added: Notify,
}

#[derive(Default)]
struct State {
    /// Chats that need no second look.
    described: HashSet<ChatId>,
    queue: VecDeque<(ChatId, Need)>,
    changed_at: HashMap<ChatId, Instant>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    IfUnknown,
    Anyway,
}

impl Wanted {
    /// A message came in this group or channel.
    pub fn met(&self, chat: ChatId) {
        if !locked(&self.state).described.contains(&chat) {
            self.add(chat, Need::IfUnknown);
        }
    }

    /// The engine handles notices side by side, so of several in a row the last may not have won.
    pub fn changed(&self, group: ChatId) {
        let before = locked(&self.state).changed_at.insert(group.clone(), Instant::now());
        if before.is_some_and(|before| before.elapsed() < GAP) {
            self.add(group, Need::Anyway)
        } else {
            self.met(group)
        }
    }

    pub fn has_changed_since(&self, group: &ChatId, moment: Instant) -> bool {
        locked(&self.state).changed_at.get(group).is_some_and(|changed| *changed > moment)
    }

    fn add(&self, chat: ChatId, need: Need) {
        let mut state = locked(&self.state);
        let entry = (chat, need);
        if !state.queue.contains(&entry) {
            state.queue.push_back(entry);
            self.added.notify_one();
        }
    }
}

pub async fn fetch(session: Session) -> Result<()> {
    let wanted = &session.shared.wanted;
    let archive = &session.shared.wiring.archive;
    loop {
        let Some((chat, need)) = locked(&wanted.state).queue.pop_front() else {
            wanted.added.notified().await;
            continue;
        };
        let is_known = archive.read(|reader| match reader.party_of(&chat)? {
            Some(party) if chat.server() == Server::Group => Ok(reader.roster(party.no)?.is_some()),
            party => Ok(party.is_some_and(|party| party.title.text().is_some())),
        })?;
        let mut pause = Duration::ZERO;
        if need == Need::Anyway || !is_known {
            pause = match session.refresh(&chat).await {
                Err(error) if error.is_safe_to_retry() => {
                    wanted.add(chat, need);
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                    continue;
                }
                // A refusal is final: the account has left the group.
                _ => GAP,
            };
        }
        locked(&wanted.state).described.insert(chat);
        tokio::time::sleep(pause).await;
    }
}
