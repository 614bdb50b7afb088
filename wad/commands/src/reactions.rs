//! Reacting to a message.

use unicode_segmentation::UnicodeSegmentation;
use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wad_archive::resolve::Target;
use wad_engine::{Addon, Attempt, Body, Outgoing};
use wad_profile::Context;

use super::message_writes::{changed, live_message};
use super::send::{first, send};
use crate::{Done, Performed, Repeat, Write};

impl Write for rpc::ReactionsAdd {
    type Plan = Outgoing;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<Outgoing> {
        let chat = first(targets)?;
        let typed = request.emoji.trim();
        let name = typed.strip_prefix(':').and_then(|rest| rest.strip_suffix(':'));
        let named = name.and_then(|name| emojis::get_by_shortcode(&name.to_lowercase()));
        let emoji = named.map_or(typed, |emoji| emoji.as_str());
        let is_letter = emoji.is_ascii() || emoji.chars().all(char::is_alphanumeric);
        if is_letter || emoji.graphemes(true).count() != 1 {
            let error = Error::new(
                Reason::InvalidValue,
                "A reaction is one emoji, such as 👍, or its name on GitHub, such as :+1:.",
            );
            return Err(error.detail("argument", "emoji"));
        }
        Ok(Body::Addon(live_message(cx, chat, &request.id)?, Addon::React(emoji.to_owned())).into())
    }

    async fn perform(attempt: &Attempt, addon: Outgoing) -> Result<Performed> {
        send(attempt, addon).await
    }

    async fn answer(cx: &Context, request: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, &request.id, done)
    }
}

impl Write for rpc::ReactionsRemove {
    type Plan = Outgoing;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<Outgoing> {
        let chat = first(targets)?;
        Ok(Body::Addon(live_message(cx, chat, &request.id)?, Addon::React(String::new())).into())
    }

    async fn perform(attempt: &Attempt, addon: Outgoing) -> Result<Performed> {
        send(attempt, addon).await
    }

    async fn answer(cx: &Context, request: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, &request.id, done)
    }
}
