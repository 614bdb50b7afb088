//! A reply or a reaction, as a line of the feed gives it.

use wa_proto::v1::ChangeKind;
use wad_archive::Reader;
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::Change;
use wad_archive::store::TxResult;
use wad_archive::tables::ME;
use wad_workflow::reply;

pub struct Remark {
    /// Its own message.
    pub id: MessageId,
    pub chat: ChatId,
    pub by: ChatId,
    pub is_owners: bool,
    pub at_ms: i64,
    /// The message that it quotes or reacts to. Only the owner's yes or no can be without.
    pub about: Option<MessageId>,
    pub said: Said,
}

pub enum Said {
    Text(String),
    /// Empty if the reaction was taken back.
    Emoji(String),
}

pub fn of(reader: &Reader<'_>, change: &Change) -> TxResult<Option<Remark>> {
    if !matches!(change.kind(), ChangeKind::Message | ChangeKind::Reaction) {
        return Ok(None);
    }
    let Some(id) = change.message_id.as_deref() else { return Ok(None) };
    let chat = reader.party(change.chat)?;
    let actor = reader.party(change.actor)?;
    let sender = reader.party(change.sender)?;
    let is = |no, party: u32| reader.party(no).is_ok_and(|it| it.no == party);
    let rows = reader.rows_with_id(chat.no, id)?;
    let Some((place, row)) = rows.into_iter().find(|(_, row)| is(row.sender, sender.no)) else {
        return Ok(None);
    };
    let remark = |id: &str, at_ms, about: Option<&str>, said| Remark {
        id: MessageId::new(id),
        chat: chat.chat_id(),
        by: actor.chat_id(),
        is_owners: actor.no == ME,
        at_ms,
        about: about.map(MessageId::new),
        said,
    };
    if change.kind() == ChangeKind::Reaction {
        let Some(mark) = row.reactions.into_iter().find(|mark| is(mark.by, actor.no)) else {
            return Ok(None);
        };
        let said = Said::Emoji(mark.emoji);
        return Ok(mark.via.map(|via| remark(&via, mark.at_ms, Some(&row.id), said)));
    }
    let text = row.content.text.unwrap_or_default();
    let about = row.content.reply_to.as_deref();
    let may_be_answer = about.is_some() || (actor.no == ME && reply::yes_or_no(&text).is_some());
    // An edit does not tell which device made it.
    if !may_be_answer || row.edited_at_ms.is_some() {
        return Ok(None);
    }
    Ok(Some(remark(&row.id, i64::from(place.time) * 1000, about, Said::Text(text))))
}
