//! `messages press`: the answer to a business's button or list.

use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::{rpc, v1};
use wad_archive::names::fold;
use wad_archive::resolve::Target;
use wad_engine::{Attempt, Body, Button, Outgoing};
use wad_profile::Context;

use super::message_writes::{live_message, not_in_a_channel, unsupported};
use super::send::{first, send, sent};
use crate::{Done, Performed, Repeat, Write};

impl Write for rpc::MessagesPress {
    type Plan = Outgoing;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(cx: &Context, request: &v1::PressRequest, targets: &[Target]) -> Result<Outgoing> {
        let chat = first(targets)?;
        not_in_a_channel(chat, "buttons")?;
        let message = live_message(cx, chat, &request.id)?;
        let buttons = message.buttons()?;
        if buttons.is_empty() {
            return Err(unsupported("That message has no buttons. Answer it with --reply-to"));
        }
        let button = chosen(buttons, request.button.trim())?;
        if !button.sends_an_answer() {
            return Err(unsupported(
                "That button opens a page, dials or copies on the phone. `messages show` has its value",
            ));
        }
        Ok(Outgoing { reply_to: Some(message), ..Body::Pressed(button).into() })
    }

    async fn perform(attempt: &Attempt, answer: Outgoing) -> Result<Performed> {
        send(attempt, answer).await
    }

    async fn answer(cx: &Context, _: v1::PressRequest, done: Done) -> Result<v1::SendAnswer> {
        sent(cx, done)
    }
}

/// A label wins over a value, which the caller may never have seen.
fn chosen(mut buttons: Vec<Button>, typed: &str) -> Result<Button> {
    let folded = fold(typed);
    let rules: [&dyn Fn(&Button) -> bool; 3] = [
        &|button| button.label.trim() == typed,
        &|button| !folded.is_empty() && fold(&button.label) == folded,
        &|button| button.value.as_deref() == Some(typed),
    ];
    let problem = match rules.into_iter().find(|fits| buttons.iter().any(fits)) {
        Some(fits) => {
            buttons.retain(fits);
            if buttons.len() == 1 {
                return Ok(buttons.remove(0));
            }
            "Give a button's value, since several have the label"
        }
        None => "The message has no button",
    };
    let message = format!("{problem} {}. `messages show` lists them.", quoted(typed));
    Err(Error::new(Reason::InvalidValue, message).detail("argument", "button"))
}
