//! Making a poll, and voting in one.

use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{self, MessageKind};
use wad_archive::resolve::Target;
use wad_engine::{Addon, Attempt, Body, Outgoing};
use wad_profile::Context;

use super::message_writes::{changed, live_message, not_in_a_channel};
use super::send::{first, send, sent};
use crate::{Done, Performed, Repeat, Write};

const MAX_OPTION_CHARS: usize = 100;

impl Write for rpc::PollsCreate {
    type Plan = Outgoing;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(
        _: &Context,
        request: &v1::CreatePollRequest,
        targets: &[Target],
    ) -> Result<Outgoing> {
        not_in_a_channel(first(targets)?, "polls")?;
        let options: Vec<_> = request.options.iter().map(|it| it.trim().to_owned()).collect();
        for (index, option) in options.iter().enumerate() {
            let number = index + 1;
            if option.chars().count() > MAX_OPTION_CHARS {
                let message =
                    format!("Option {number} has over {MAX_OPTION_CHARS} characters. Shorten it.");
                return Err(Error::new(Reason::InputTooLarge, message));
            }
            // A vote names its choices by their text.
            if options[..index].contains(option) {
                return Err(invalid(format!("Option {number} repeats an earlier one. Change it.")));
            }
        }
        let question = request.question.clone();
        let multiple = request.multiple;
        Ok(Body::Poll { question, options, multiple }.into())
    }

    async fn perform(attempt: &Attempt, poll: Outgoing) -> Result<Performed> {
        send(attempt, poll).await
    }

    async fn answer(cx: &Context, _: v1::CreatePollRequest, done: Done) -> Result<v1::SendAnswer> {
        sent(cx, done)
    }
}

impl Write for rpc::PollsVote {
    type Plan = Outgoing;
    const REPEAT: Repeat = Repeat::SameMessageId;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<Outgoing> {
        let chat = first(targets)?;
        not_in_a_channel(chat, "polls")?;
        let poll = live_message(cx, chat, &request.id)?;
        let content = &poll.row.content;
        if content.kind() != MessageKind::Poll {
            return Err(invalid(
                "That message is no poll. `messages list --kind poll` shows a chat's polls.",
            ));
        }
        let chosen = request.options.iter().map(|typed| choose(&content.options, typed));
        let mut chosen = chosen.collect::<Result<Vec<_>>>()?;
        chosen.sort();
        chosen.dedup();
        if content.selectable > 0 && chosen.len() > content.selectable as usize {
            return Err(invalid(format!(
                "The poll allows {} of its options. Choose fewer.",
                content.selectable
            )));
        }
        Ok(Body::Addon(poll, Addon::Vote(chosen)).into())
    }

    async fn perform(attempt: &Attempt, addon: Outgoing) -> Result<Performed> {
        send(attempt, addon).await
    }

    async fn answer(cx: &Context, request: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, &request.id, done)
    }
}

/// By its name, else by its name in any case if only one fits, else by its number.
fn choose(options: &[String], typed: &str) -> Result<String> {
    let folded = typed.trim().to_lowercase();
    let alike: Vec<_> = options.iter().filter(|it| it.trim().to_lowercase() == folded).collect();
    let chosen = match alike[..] {
        [] => folded.parse::<usize>().ok().and_then(|number| options.get(number.checked_sub(1)?)),
        [only] => Some(only),
        _ => alike.into_iter().find(|it| *it == typed),
    };
    chosen.cloned().ok_or_else(|| {
        invalid(format!("The poll has no option {}. `polls show` lists them.", quoted(typed)))
    })
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(Reason::InvalidValue, message)
}
