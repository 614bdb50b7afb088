//! The worker that follows the archive's feed for replies and reactions that answer a gate or a draft.

mod gates;
mod remark;

use wa_common::{Error, Result};
use wad_archive::facts::Fact;
use wad_archive::feed::Position;
use wad_archive::ids::MessageId;
use wad_archive::records::Content;
use wad_archive::tables::ME;
use wad_outbox::queue::EntryKind;
use wad_outbox::{Operation, cursors};
use wad_profile::{FeedCursor, Profile};
use wad_runtime::{Lag, Supervision, Worker};

pub use self::remark::{Remark, Said};
use crate::outbox::courier::Courier;
use crate::outbox::drafts;

/// Of the worker and its cursor, which begins with the first question.
pub const NAME: &str = "answers";

pub struct Answers {
    courier: Courier,
    cursor: FeedCursor,
}

/// To be called before a question leaves, so that the quickest answer is heard.
pub fn listen(profile: &Profile) -> Result<()> {
    let end = profile.archive.read(|reader| Ok(Position::end_of(&reader.header()?)))?;
    profile.outbox.store().write(|tx| cursors::begin(tx, NAME, end))?;
    profile.keep_feed_for_cursors()
}

impl Worker for Answers {
    fn name(&self) -> &str {
        NAME
    }

    async fn run(&mut self, _: &Supervision) -> Result<()> {
        let mut commits = self.courier.profile.archive.commits();
        // A stopping daemon would refuse its replies. The lines stay for the next one.
        while !self.courier.daemon.stopping.is_cancelled() {
            commits.mark_unchanged();
            if self.read_some().await? {
                tokio::task::yield_now().await;
            } else {
                commits.changed().await.map_err(Error::bug)?;
            }
        }
        Ok(())
    }

    fn lag(&self) -> Lag {
        self.cursor.lag()
    }
}

impl Answers {
    pub fn new(courier: Courier) -> Self {
        Self { cursor: FeedCursor::new(courier.profile.clone(), NAME), courier }
    }

    /// Tells whether there were any lines.
    async fn read_some(&mut self) -> Result<bool> {
        if self.courier.profile.outbox.store().is_damaged() {
            return Ok(false);
        }
        let lines = self.cursor.read(remark::of)?;
        for (position, remark) in &lines {
            if let Some(remark) = remark {
                hear(&self.courier, remark, *position).await?;
            }
            self.cursor.pass(*position)?;
        }
        Ok(!lines.is_empty())
    }
}

async fn hear(courier: &Courier, remark: &Remark, at: Position) -> Result<()> {
    let profile = &courier.profile;
    let quoted = match &remark.about {
        Some(about) => match profile.outbox.operation_of(about)? {
            Some(quoted) => Some(quoted),
            None => return Ok(()),
        },
        None => None,
    };
    if came_through_wa(courier, &remark.id)? {
        return Ok(());
    }
    let is_heard = match &quoted {
        None => drafts::hear_unquoted(courier, remark).await?,
        Some(notice) if notice.queued_as() == EntryKind::Notice => {
            let counts = remark.is_owners && is_as_sent(profile, notice, remark, |_| true)?;
            if counts {
                drafts::hear(courier, notice, remark).await?;
            }
            counts
        }
        Some(question) => return gates::hear(profile, question, remark, at),
    };
    if is_heard {
        // Read again after a kill, an answer would be told that it is late.
        profile.outbox.store().write(|tx| cursors::save(tx, NAME, at))?;
    }
    Ok(())
}

/// Whether the person saw what wad sent: in that chat, not edited, and with a content that `fits`.
fn is_as_sent(
    profile: &Profile,
    quoted: &Operation,
    remark: &Remark,
    fits: impl Fn(&Content) -> bool,
) -> Result<bool> {
    let id = MessageId::new(quoted.message_id());
    profile.archive.read(|reader| {
        let rows = reader.rows_with_id(reader.party_or_unknown(&remark.chat)?.no, id.as_str())?;
        let is_stored = rows
            .iter()
            .any(|(_, row)| row.sender == ME && row.edited_at_ms.is_none() && fits(&row.content));
        // While its ack is missing, the message is not in its chat yet.
        let unacknowledged =
            reader.draft(&id)?.map(|it| wad_engine::facts_of_draft(&id, &it, it.at));
        let is_unacknowledged = unacknowledged
            .iter()
            .flatten()
            .any(|fact| matches!(fact, Fact::Message(message) if fits(&message.content)));
        Ok((is_stored || is_unacknowledged) && reader.is_same(&remark.chat, &quoted.chat_id())?)
    })
}

/// Another profile may be a second device of the same account, or an approver's account.
fn came_through_wa(courier: &Courier, message: &MessageId) -> Result<bool> {
    let names = courier.daemon.paths.profiles();
    for profile in names.iter().filter_map(|name| courier.daemon.profile(name).ok()) {
        match profile.outbox.operation_of(message) {
            Ok(Some(_)) => return Ok(true),
            Ok(None) => {}
            // A profile with a damaged journal sends nothing.
            Err(_) if profile.outbox.store().is_damaged() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(false)
}
