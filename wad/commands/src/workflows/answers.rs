//! The worker that follows the archive's feed for replies and reactions that answer a gate.

use std::sync::Arc;

use serde_json::json;
use wa_common::{Error, Result};
use wa_proto::v1::{Call, ChangeKind};
use wa_proto::{Rpc, rpc};
use wad_archive::Reader;
use wad_archive::facts::Fact;
use wad_archive::feed::Position;
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::{Change, Content};
use wad_archive::store::{TxResult, disk};
use wad_archive::tables::{ME, NOBODY};
use wad_outbox::{Operation, cursors};
use wad_profile::{ActiveGrant, Caller, Daemon, FeedCursor, Profile};
use wad_runtime::{Lag, Supervision, Worker};
use wad_workflow::gate::{Amendment, Asked, Gate};
use wad_workflow::scope::{Scope, owner_of};
use wad_workflow::store::StoredScope;
use wad_workflow::{reply, sight};

use super::scopes_of;

/// Of the worker and its cursor, which begins with the first question.
pub const NAME: &str = "answers";
/// Two programs that answer each other must not use up the hourly limit.
const MAX_FOLLOW_UPS: usize = 10;

/// A reply or a reaction.
struct Remark {
    /// Its own message.
    id: MessageId,
    chat: ChatId,
    by: ChatId,
    /// The message that it quotes or reacts to.
    about: MessageId,
    said: Said,
}

enum Said {
    Text(String),
    Emoji(String),
}

pub struct Answers {
    daemon: Arc<Daemon>,
    profile: Arc<Profile>,
    cursor: FeedCursor,
}

impl Worker for Answers {
    fn name(&self) -> &str {
        NAME
    }

    async fn run(&mut self, _: &Supervision) -> Result<()> {
        let mut commits = self.profile.archive.commits();
        // A stopping daemon would refuse its replies. The lines stay for the next one.
        while !self.daemon.stopping.is_cancelled() {
            commits.mark_unchanged();
            if self.read_some()? {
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
    pub fn new(daemon: Arc<Daemon>, profile: Arc<Profile>) -> Self {
        Self { daemon, cursor: FeedCursor::new(Arc::clone(&profile), NAME), profile }
    }

    /// Tells whether there were any lines.
    fn read_some(&mut self) -> Result<bool> {
        if self.profile.outbox.store().is_damaged() {
            return Ok(false);
        }
        let lines = self.cursor.read(remark)?;
        for (position, remark) in &lines {
            if let Some(remark) = remark {
                self.hear(remark, *position)?;
            }
            self.cursor.pass(*position)?;
        }
        Ok(!lines.is_empty())
    }

    fn hear(&self, remark: &Remark, at: Position) -> Result<()> {
        let Some(question) = self.profile.outbox.operation_of(&remark.about)? else {
            return Ok(());
        };
        let Some((id, name)) = owner_of(&question.id) else { return Ok(()) };
        // One scope that cannot be read must not hold up the answers to all others.
        let mut stored = match StoredScope::find(&scopes_of(&self.profile), id) {
            Ok(Some(stored)) => stored,
            Err(error) if disk::is_transient(&error) => return Err(error),
            _ => return Ok(()),
        };
        let Some(asked) = self.terms(&stored.scope, name, &question, remark)? else {
            return Ok(());
        };
        let grant = match self.profile.grant_of(stored.scope.starter.grant.as_ref()) {
            Ok(grant) => grant,
            Err(error) if disk::is_transient(&error) => return Err(error),
            // No step of this scope will run again.
            Err(_) => return Ok(()),
        };
        let operation = stored.scope.fresh_operation(name);
        let follow_up = stored.update_with(
            |tx| cursors::save(tx, NAME, at),
            |scope, _, _| {
                let is_open = scope.pending().any(|(step, _)| step.name == name);
                let Some(gate) = &mut scope.step_mut(name).gate else { return Ok(None) };
                let text = answer(gate, is_open, remark);
                let mut follow_up = None;
                if let Some(asked) = &mut gate.asked
                    && asked.follow_ups.len() < MAX_FOLLOW_UPS
                    && text.is_some()
                {
                    asked.follow_ups.push(operation.clone());
                    follow_up = text;
                }
                if let Said::Text(_) = remark.said {
                    sight::note_message(scope, name);
                }
                Ok(follow_up)
            },
        )?;
        if let Some(text) = follow_up {
            self.follow_up(&remark.chat, text, operation, asked, grant);
        }
        Ok(())
    }

    /// The terms of the gate's question, if the remark counts as an answer to it.
    fn terms(
        &self,
        scope: &Scope,
        gate: &str,
        quoted: &Operation,
        remark: &Remark,
    ) -> Result<Option<Asked>> {
        let Some(step) = scope.step(gate) else { return Ok(None) };
        let Some(Gate { asked: Some(asked), question, .. }) = &step.gate else { return Ok(None) };
        // A thumb on "still missing" only says that it was seen.
        let is_follow_up =
            asked.follow_ups.contains(&quoted.id) && matches!(remark.said, Said::Text(_));
        if step.operation.as_ref() != Some(&quoted.id) && !is_follow_up {
            return Ok(None);
        }
        let counts = self.profile.archive.read(|reader| {
            let is_among = |id, ids: &[String]| {
                ids.iter().try_fold(false, |found, other| {
                    TxResult::Ok(found || reader.is_same(id, &ChatId::stored(other))?)
                })
            };
            // They must have seen what the gate asks: not an edit, and not another text that
            // someone sent under the question's operation id.
            let chat = reader.party_of(&remark.chat)?.map_or(NOBODY, |chat| chat.no);
            let rows = reader.rows_with_id(chat, remark.about.as_str())?;
            let asks =
                |shown: &Content| is_follow_up || shown.text().starts_with(question.as_str());
            // While its ack is missing, the question is still a draft.
            let draft = reader.draft(&remark.about)?;
            let drafted = draft.map(|it| wad_engine::facts_of_draft(&remark.about, &it, it.at));
            let is_intact = rows.iter().any(|(_, row)| {
                row.sender == ME && row.edited_at_ms.is_none() && asks(&row.content)
            }) || drafted
                .iter()
                .flatten()
                .any(|it| matches!(it, Fact::Message(it) if asks(&it.content)));
            Ok(is_intact
                && is_among(&remark.chat, &quoted.chats)?
                && is_among(&remark.by, &asked.from)?)
        })?;
        Ok((counts && !self.came_through_wa(&remark.id)?).then(|| asked.clone()))
    }

    /// Another profile may be a second device of the same account, or an approver's account.
    fn came_through_wa(&self, message: &MessageId) -> Result<bool> {
        let names = self.daemon.paths.profiles();
        for profile in names.iter().filter_map(|name| self.daemon.profile(name).ok()) {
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

    fn follow_up(
        &self,
        chat: &ChatId,
        text: String,
        operation_id: String,
        asked: Asked,
        grant: Option<Arc<ActiveGrant>>,
    ) {
        let arguments =
            json!({"chat": chat.as_str(), "text": text}).as_object().cloned().unwrap_or_default();
        let Asked { yes, permissions, .. } = asked;
        let call = Call {
            profile: self.profile.name.to_string(),
            operation_id,
            yes,
            permissions,
            ..Call::default()
        };
        let send = Arc::clone(&self.daemon).invoke(
            rpc::MessagesSend::command(),
            arguments,
            call,
            Caller { grant, ..Caller::default() },
        );
        self.daemon.tasks.spawn(async {
            if let Err(error) = send.await {
                tracing::warn!(reason = error.reason(), "the reply to an answer was not sent");
            }
        });
    }
}

fn remark(reader: &Reader<'_>, change: &Change) -> TxResult<Option<Remark>> {
    let is_remark = matches!(change.kind(), ChangeKind::Message | ChangeKind::Reaction);
    let Some(id) = change.message_id.as_deref().filter(|_| is_remark) else { return Ok(None) };
    let chat = reader.party(change.chat)?;
    let actor = reader.party(change.actor)?;
    let sender = reader.party(change.sender)?;
    let is = |no, party: u32| reader.party(no).is_ok_and(|it| it.no == party);
    let rows = reader.rows_with_id(chat.no, id)?;
    let Some((_, row)) = rows.into_iter().find(|(_, row)| is(row.sender, sender.no)) else {
        return Ok(None);
    };
    let parts = if change.kind() == ChangeKind::Reaction {
        let mark = row.reactions.into_iter().find(|mark| is(mark.by, actor.no));
        mark.and_then(|mark| Some((mark.via?, row.id, Said::Emoji(mark.emoji))))
    } else {
        // An edit does not tell which device made it.
        let quoted = row.content.reply_to.filter(|_| row.edited_at_ms.is_none());
        quoted.map(|about| (row.id, about, Said::Text(row.content.text.unwrap_or_default())))
    };
    Ok(parts.map(|(id, about, said)| Remark {
        id: MessageId::new(&id),
        chat: chat.chat_id(),
        by: actor.chat_id(),
        about: MessageId::new(&about),
        said,
    }))
}

/// Does what `workflows answer` does, and gives what the person should be told.
fn answer(gate: &mut Gate, is_open: bool, remark: &Remark) -> Option<String> {
    let read = match &remark.said {
        Said::Text(text) => reply::text(&gate.schema, text),
        Said::Emoji(emoji) => Ok(reply::reaction(&gate.schema, emoji)?),
    };
    let fields = match read {
        Ok(fields) if is_open => fields,
        Err(unclear) if is_open => {
            return Some(format!(
                "Nothing was recorded: {unclear}.\n\n{}",
                reply::instructions(&gate.schema)
            ));
        }
        // Someone who changes their mind must learn that it came too late.
        late => {
            let answer = gate.answer.clone().unwrap_or_default();
            let differs = late.is_ok_and(|fields| {
                fields.iter().any(|(key, value)| answer.get(key) != Some(value))
            });
            return differs.then(|| "Nothing was recorded: this question is closed.".to_owned());
        }
    };
    let amended =
        gate.amend(&Amendment { by: Some(remark.by.to_string()), ..Amendment::of(fields) });
    match amended.and_then(|()| gate.schema.judge(&gate.draft)) {
        Ok(_) if gate.answer.is_some() => None,
        Ok(verdict) => Some(format!("Saved so far, but {}.", verdict.describe())),
        Err(error) => Some(error.message().to_owned()),
    }
}
