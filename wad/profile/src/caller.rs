//! The other end of a request, and the grant that it acts under.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use wa_common::{Error, ProfileName, Reason, Result};
use wa_proto::v1::Call;
use wad_outbox::Fence;
use wad_outbox::queue::EntryKind;

use crate::{ActiveGrant, Daemon};

#[derive(Clone, Default)]
pub struct Caller {
    /// Takes the frames that come before the answer. Without it they are dropped.
    pub frames: Option<mpsc::Sender<Bytes>>,
    /// Cancelled when the caller goes away.
    pub gone: CancellationToken,
    pub fence: Option<Fence>,
    /// The bearer token of its request.
    pub token: Option<String>,
    /// `None` for the socket's owner, who has every right.
    pub grant: Option<Arc<ActiveGrant>>,
    pub origin: Origin,
}

/// Where a request comes from. Only the daemon's own workers can give any but the first.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Caller,
    /// The outbox queues a message to the owner about a draft.
    Notice,
    /// A message leaves the outbox.
    Outbox(EntryKind),
    /// The daemon walks a detached scope.
    Scheduler,
}

impl Origin {
    pub fn is_outbox(self) -> bool {
        matches!(self, Self::Outbox(_))
    }

    /// The settings name its chat, and the limits on drafts bound its number.
    pub fn is_notice(self) -> bool {
        matches!(self, Self::Notice | Self::Outbox(EntryKind::Notice))
    }
}

impl Caller {
    /// Finds the grant, unless that is known, and makes the call say no more than the grant does.
    pub fn identify(&mut self, daemon: &Daemon, call: &mut Call) -> Result<()> {
        if self.grant.is_none() {
            if let Some(token) = &self.token {
                self.grant = Some(daemon.grant_of_token(token)?);
            } else if !call.grant.is_empty() {
                let profile = daemon.profile(&ProfileName::parse(&call.profile)?)?;
                self.grant = Some(profile.grant_named(&call.grant)?);
            }
        }
        let Some(grant) = &self.grant else { return Ok(()) };
        let name = &grant.stored.name;
        if call.profile.is_empty() {
            call.profile = grant.profile.to_string();
        }
        if call.profile != grant.profile.as_str() {
            let message =
                format!("The grant {name} is for the profile {}. Use that one.", grant.profile);
            return Err(Error::new(Reason::GrantInvalid, message));
        }
        if !call.grant.is_empty() && call.grant != *name {
            let message = format!("This caller has the grant {name}, and can name no other.");
            return Err(Error::new(Reason::GrantInvalid, message));
        }
        call.agent = true;
        if !self.may_confirm() {
            call.yes = false;
            call.allow_dangerous = false;
        }
        Ok(())
    }

    /// Whether its yes counts. Without a token it is the owner's own process, which has asked them.
    pub fn may_confirm(&self) -> bool {
        self.token.is_none() || self.grant.as_ref().is_some_and(|grant| grant.stored.may_confirm)
    }
}
