//! Posting and deleting a status update.

use wa_common::{Error, Reason, Result};
use wa_proto::{rpc, v1};
use wad_archive::Reader;
use wad_archive::ids::{ChatId, MessageId};
use wad_archive::records::Row;
use wad_archive::resolve::Target;
use wad_archive::store::TxResult;
use wad_archive::tables::Place;
use wad_engine::{Addon, Attempt, Body, Outgoing, StoredMessage};
use wad_media::Form;
use wad_profile::Context;

use super::attachments::{self, Wanted, discard_after_replay};
use super::download::chat_or_status;
use super::members::only_people;
use super::send::sent_in;
use crate::{Done, Performed, Repeat, Write};

impl Write for rpc::StatusesPost {
    type Plan = Outgoing;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(
        cx: &Context,
        request: &v1::PostStatusRequest,
        viewers: &[Target],
    ) -> Result<Outgoing> {
        only_people(viewers)?;
        let text = request.text.clone();
        let wanted = Wanted { name: None, form: None, converted: request.convert };
        let uploads = attachments::take(cx, &request.file)?;
        let Some(file) = attachments::examine(cx, uploads, &wanted)?.pop() else {
            return Ok(Body::Text(text.unwrap_or_default()).into());
        };
        if !matches!(file.about.form, Form::Photo | Form::Video) {
            let message = "A status takes a JPEG or PNG photo of up to 16 MB, or an MP4 video of up \
                           to 100 MB. With ffmpeg installed, --convert makes one.";
            return Err(Error::new(Reason::WrongFormat, message));
        }
        Ok(Body::File { file, caption: text }.into())
    }

    async fn perform(attempt: &Attempt, status: Outgoing) -> Result<Performed> {
        let named = attempt.targets.iter().map(|viewer| viewer.id.clone()).collect();
        let (ack, audience) = status.post(attempt, named).await?;
        // A deletion has to reach the same people, whatever becomes of the address book.
        let ids: Vec<_> = audience.iter().map(ChatId::as_str).collect();
        Ok(Performed::SentWithMemo(ack, ids.join(" ").into_bytes()))
    }

    async fn answer(
        cx: &Context,
        request: v1::PostStatusRequest,
        done: Done,
    ) -> Result<v1::SendAnswer> {
        discard_after_replay(cx, &request.file, &done)?;
        sent_in(cx, done, &ChatId::status(), String::new())
    }
}

impl Write for rpc::StatusesDelete {
    /// With the people who got the status, if that is known.
    type Plan = (Outgoing, Vec<ChatId>);
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(cx: &Context, request: &Self::Request, _: &[Target]) -> Result<Self::Plan> {
        let status = cx.look(|reader| {
            let (place, row) = find(reader, &request.id)?;
            StoredMessage::load(reader, place, row)
        })?;
        if !status.is_own() {
            let problem = "Someone else posted that status. `statuses list --from me` shows yours.";
            return Err(Error::new(Reason::NotOwnMessage, problem));
        }
        let audience = cx.journal()?.audience_of(&MessageId::new(&status.row.id))?;
        if audience.is_empty() {
            let why = "Who got the status is not known, so the deletion goes to today's audience.";
            cx.missing("message.deleted", why, None);
        }
        Ok((Body::Addon(status, Addon::Revoke).into(), audience))
    }

    async fn perform(attempt: &Attempt, (deletion, audience): Self::Plan) -> Result<Performed> {
        Ok(Performed::Sent(deletion.post(attempt, audience).await?.0))
    }

    async fn answer(cx: &Context, request: Self::Request, done: Done) -> Result<Self::Response> {
        let message = cx.look(|reader| {
            let (place, row) = find(reader, &request.id)?;
            reader.message(place, row)
        });
        let Done { operation, replayed, .. } = done;
        // The deletion happened, whatever has become of its row.
        let item = v1::MessageWrite { operation_id: operation.id, replayed, message: message.ok() };
        Ok(v1::MessageWriteAnswer { item: Some(item), notes: None })
    }
}

fn find(reader: &Reader<'_>, id: &str) -> TxResult<(Place, Row)> {
    reader.find(&*chat_or_status(reader, ChatId::status().as_str())?, id)
}
