//! Finds the grant that a request acts under, and tells when that ends.

use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tokio::sync::watch;
use wa_common::error::quoted;
use wa_common::grant::{self, GrantRules};
use wa_common::permissions::Permissions;
use wa_common::{Error, ProfileName, Reason, Result};
use wa_proto::v1::{Effect, UnderGrant};
use wa_proto::{Command, Rpc, rpc};
use wad_archive::Reader;
use wad_archive::ids::ChatId;
use wad_archive::store::TxResult;
use wad_archive::viewer::{Access, Chats, Viewer};
use wad_outbox::{Grant, GrantRef, Revocations};
use wad_runtime::clock::now_ms;

use crate::{Daemon, Profile};

/// The end of a grant is a time of day, which can be set and which no timer follows.
const LOOK_AT_CLOCK_EVERY: Duration = Duration::from_secs(1);

/// A grant that worked when the request began.
pub struct ActiveGrant {
    pub profile: ProfileName,
    pub stored: Grant,
    pub rules: GrantRules,
    pub(crate) access: Access,
    revocations: watch::Receiver<Revocations>,
    journal_resets: u32,
}

/// A token, and the hash to store.
pub fn new_token(profile: &ProfileName) -> (String, Vec<u8>) {
    let token = grant::token(profile, &hex::encode(rand::random::<[u8; 32]>()));
    let hash = Sha256::digest(&token).to_vec();
    (token, hash)
}

impl Daemon {
    pub fn grant_of_token(&self, token: &str) -> Result<Arc<ActiveGrant>> {
        let name = grant::profile_of_token(token, &self.paths)?;
        let hash = Sha256::digest(token).to_vec();
        self.profile(&name)?
            .find_grant(|grant| grant.token_hash == hash)?
            .ok_or_else(grant::unknown_token)
    }
}

impl Profile {
    pub fn grant_named(&self, name: &str) -> Result<Arc<ActiveGrant>> {
        self.find_grant(|grant| grant.name == name)?.ok_or_else(|| {
            let message = format!(
                "There is no grant {}. The account's owner makes one with `grants create`.",
                quoted(name)
            );
            Error::new(Reason::GrantInvalid, message)
        })
    }

    /// The grant of work that was left for later.
    pub fn grant_of(&self, made_by: Option<&GrantRef>) -> Result<Option<Arc<ActiveGrant>>> {
        let Some(made_by) = made_by else { return Ok(None) };
        let found = self.find_grant(|grant| grant.id == made_by.id)?;
        found.map(Some).ok_or_else(|| revoked(&made_by.name))
    }

    /// Reads the archive for work that runs by itself, as its grant or else the owner sees it.
    pub fn read_for<T>(
        &self,
        grant: Option<&ActiveGrant>,
        work: impl FnOnce(&Reader<'_>) -> TxResult<T>,
    ) -> Result<T> {
        match grant {
            Some(grant) => self.archive.read_as(Viewer::Grant(&grant.access), work),
            None => self.archive.read(work),
        }
    }

    fn find_grant(&self, is_it: impl Fn(&Grant) -> bool) -> Result<Option<Arc<ActiveGrant>>> {
        let revocations = self.outbox.revocations();
        let journal_resets = revocations.borrow().journal_resets;
        let Some(stored) = self.outbox.grants()?.into_iter().find(is_it) else { return Ok(None) };
        let permissions = Permissions::parse_limits(&stored.permissions)?;
        let rules = GrantRules { name: stored.name.clone(), permissions };
        let access = Access {
            read: chats(stored.read_all, &stored.read),
            write: chats(stored.write_all, &stored.write),
            draft: chats(false, &stored.draft),
            reads_statuses: rules.allows(rpc::StatusesList::command()),
        };
        let profile = self.name.clone();
        let grant = ActiveGrant { profile, stored, rules, access, revocations, journal_resets };
        grant.check()?;
        Ok(Some(Arc::new(grant)))
    }
}

fn chats(is_all: bool, ids: &[String]) -> Chats {
    if is_all { Chats::All } else { Chats::Only(ids.iter().map(|id| ChatId::stored(id)).collect()) }
}

fn revoked(name: &str) -> Error {
    let message = format!("The grant {name} was revoked. The account's owner can make a new one.");
    Error::new(Reason::GrantInvalid, message)
}

impl ActiveGrant {
    /// Whether any chat is left for a command that its permissions allow.
    pub fn has_use_for(&self, command: &Command) -> bool {
        let Grant { read, read_all, write, write_all, draft, .. } = &self.stored;
        let reads = *read_all || !read.is_empty();
        let writes = *write_all || !write.is_empty();
        if command.is(rpc::MessagesSend) || command.is_beside(rpc::OutboxList) {
            return writes || !draft.is_empty();
        }
        command.under_grant == UnderGrant::ByName
            || ((writes || !command.is_write()) && (reads || !command.has(Effect::ShowsMessages)))
    }

    pub fn reads(&self, profile: &Profile, chat: &ChatId) -> Result<bool> {
        profile.read_for(Some(self), |reader| reader.reads_id(chat))
    }

    /// Fails once it is revoked or has expired.
    pub fn check(&self) -> Result<()> {
        let name = &self.stored.name;
        let revocations = self.revocations.borrow();
        if revocations.ids.contains(&self.stored.id)
            || revocations.journal_resets != self.journal_resets
        {
            return Err(revoked(name));
        }
        if self.stored.has_expired(now_ms()) {
            let message =
                format!("The grant {name} has expired. The account's owner can make a new one.");
            return Err(Error::new(Reason::GrantExpired, message));
        }
        Ok(())
    }

    /// Completes when [`ActiveGrant::check`] fails.
    pub async fn ended(&self) {
        let mut revocations = self.revocations.clone();
        loop {
            revocations.mark_unchanged();
            if self.check().is_err() {
                return;
            }
            tokio::select! {
                Ok(()) = revocations.changed() => {}
                () = tokio::time::sleep(LOOK_AT_CLOCK_EVERY) => {}
            }
        }
    }
}
