//! Posting a status update.

use wa_common::{Error, Reason, Result};
use wa_proto::{rpc, v1};
use wad_archive::ids::ChatId;
use wad_archive::resolve::Target;
use wad_engine::{Attempt, Body, Outgoing};
use wad_media::Form;
use wad_profile::Context;

use super::members::only_people;
use super::outgoing::{attachment, discard_after_replay};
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
        let Some(token) = &request.file else {
            return Ok(Body::Text(text.unwrap_or_default()).into());
        };
        let file = attachment(cx, token, None, None)?;
        if !matches!(file.about.form, Form::Photo | Form::Video) {
            let message = "A status takes a JPEG or PNG photo of up to 16 MB, or an MP4 video of up \
                           to 100 MB. Convert the file.";
            return Err(Error::new(Reason::WrongFormat, message));
        }
        Ok(Body::File { file, caption: text }.into())
    }

    async fn perform(attempt: &Attempt, status: Outgoing) -> Result<Performed> {
        Ok(Performed::Sent(status.post(attempt).await?))
    }

    async fn answer(
        cx: &Context,
        request: v1::PostStatusRequest,
        done: Done,
    ) -> Result<v1::SendAnswer> {
        discard_after_replay(cx, request.file.as_deref(), &done)?;
        sent_in(cx, done, &ChatId::status(), String::new())
    }
}
