//! Applying faults and holds.

use std::collections::{HashMap, VecDeque};

use anyhow::Result;
use whatsapp_rust::wacore_binary::Node;

use super::link::{conflict, failure, stream_error};
use super::{LinkId, Step, World};
use crate::media::DownloadFault;
use crate::stanza::now;
use crate::{Fault, Hold, Hosted, Person, Reupload};

/// The reason given for a temporary ban: messages to too many people.
const BAN_CODE: u16 = 101;

#[derive(Clone, Copy)]
pub enum SendFault {
    AckLost,
    AckSilent,
    Nack(u16),
}

/// Each applies to the next link.
#[derive(Default)]
pub struct LinkFaults {
    pub passkey: Option<PasskeyDemand>,
    pub hosted: Option<Hosted>,
    pub is_forged: bool,
    pub has_one_qr_code: bool,
    pub code_refusal: Option<u16>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PasskeyDemand {
    WithOptions,
    Bare,
}

#[derive(Default)]
pub struct Faults {
    pub sends: VecDeque<Option<SendFault>>,
    pub changes: VecDeque<SendFault>,
    pub reuploads: VecDeque<Reupload>,
    /// People who cannot be added to groups, and the code that says why.
    pub unaddable: HashMap<Person, u16>,
    /// A fault that found no connection, and waits for the next login.
    next_login: Option<Node>,
    banned_for_good: bool,
    banned_until: i64,
    restricted_until: i64,
    pub link: LinkFaults,
    pub loses_pointer: bool,
    pub empties_lookup: bool,
    holds: HashMap<Hold, Vec<Step>>,
}

impl Faults {
    pub fn restricted_until(&self) -> Option<i64> {
        Some(self.restricted_until).filter(|until| *until > now())
    }

    pub fn login_refusal(&mut self) -> Option<Node> {
        match self.banned_until - now() {
            _ if self.banned_for_good => Some(failure(403).build()),
            seconds @ 1.. => Some(temporary_ban(seconds)),
            _ => self.next_login.take(),
        }
    }
}

impl World {
    pub fn fault(&mut self, fault: Fault) {
        match fault {
            Fault::AckLost => self.faults.sends.push_back(Some(SendFault::AckLost)),
            Fault::AckSilent => self.faults.sends.push_back(Some(SendFault::AckSilent)),
            Fault::Nack { code } => self.faults.sends.push_back(Some(SendFault::Nack(code))),
            Fault::Spare => self.faults.sends.push_back(None),
            Fault::Refuse { code } => self.faults.changes.push_back(SendFault::Nack(code)),
            Fault::AnswerLost => self.faults.changes.push_back(SendFault::AckLost),
            Fault::Disconnect => {
                let links: Vec<_> = self.links.keys().copied().collect();
                links.into_iter().for_each(|link| self.cut(link));
            }
            Fault::LoggedOut => {
                let mut removed = conflict("device_removed");
                removed.attrs.insert("code", 401);
                self.end_sessions(&removed);
                self.companions.clear();
            }
            Fault::Replaced => self.end_sessions_or_next(conflict("replaced")),
            Fault::Outdated => self.end_sessions_or_next(failure(405).build()),
            Fault::LoginRefused { code } => self.end_sessions_or_next(failure(code).build()),
            Fault::SlowDown => self.end_sessions_or_next(stream_error(429).build()),
            Fault::Banned { seconds } => {
                self.faults.banned_until = now() + i64::from(seconds);
                self.end_sessions(&temporary_ban(seconds.into()));
            }
            Fault::AccountBanned => {
                self.faults.banned_for_good = true;
                self.end_sessions(&failure(403).build());
            }
            Fault::Restricted { seconds } => {
                self.faults.restricted_until = now() + i64::from(seconds);
            }
            Fault::MediaError { status } => {
                self.media.download_faults.push_back(DownloadFault::Status(status))
            }
            Fault::MediaCut => self.media.download_faults.push_back(DownloadFault::Cut),
            Fault::MediaDamaged => self.media.download_faults.push_back(DownloadFault::Damaged),
            Fault::UploadError { status } => self.media.upload_faults.push_back(status),
            Fault::Reupload { answer } => self.faults.reuploads.push_back(answer),
            Fault::PointerLost => self.faults.loses_pointer = true,
            Fault::LookupEmpty => self.faults.empties_lookup = true,
            Fault::Passkey => self.faults.link.passkey = Some(PasskeyDemand::WithOptions),
            Fault::PasskeyBare => self.faults.link.passkey = Some(PasskeyDemand::Bare),
            Fault::Hosted { part } => self.faults.link.hosted = Some(part),
            Fault::ForgedLink => self.faults.link.is_forged = true,
            Fault::OneQrCode => self.faults.link.has_one_qr_code = true,
            Fault::CodeRefused { code } => self.faults.link.code_refusal = Some(code),
            Fault::CodeWithdrawn { manual } => self.withdraw_codes(manual),
        }
    }

    fn end_sessions(&mut self, last_word: &Node) {
        let links: Vec<LinkId> =
            self.companions.values().filter_map(|device| device.link).collect();
        links.into_iter().for_each(|link| self.close_with(link, last_word.clone()));
    }

    fn end_sessions_or_next(&mut self, last_word: Node) {
        if self.status().connected {
            self.end_sessions(&last_word);
        } else {
            self.faults.next_login = Some(last_word);
        }
    }

    pub fn hold(&mut self, hold: Hold) {
        self.faults.holds.entry(hold).or_default();
    }

    pub fn release(&mut self, hold: Hold) {
        for step in self.faults.holds.remove(&hold).unwrap_or_default() {
            let outcome = step(self);
            self.note(outcome);
        }
    }

    pub fn is_held(&self, hold: Hold) -> bool {
        self.faults.holds.contains_key(&hold)
    }

    pub fn held(&self, hold: Hold) -> usize {
        self.faults.holds.get(&hold).map_or(0, Vec::len)
    }

    /// Takes the step now, or when the hold is released.
    pub fn unless_held(
        &mut self,
        hold: Hold,
        step: impl FnOnce(&mut World) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let Some(waiting) = self.faults.holds.get_mut(&hold) else { return step(self) };
        waiting.push(Box::new(step));
        Ok(())
    }

    /// For what cannot be caught up on: counts it as held, if the hold is on.
    pub fn turns_away(&mut self, hold: Hold) -> bool {
        let waiting = self.faults.holds.get_mut(&hold);
        waiting.map(|waiting| waiting.push(Box::new(|_| Ok(())))).is_some()
    }
}

fn temporary_ban(seconds: i64) -> Node {
    failure(402).attr("code", BAN_CODE).attr("expire", seconds).build()
}
