//! The list of chats that writes may reach.

use std::sync::Arc;

use wa_common::{Error, Reason, Result};
use wa_proto::{rpc, v1};
use wad_archive::resolve::Target;
use wad_outbox::Recipients;
use wad_profile::Context;

use crate::Handler;
use crate::chats::known_chats;
use crate::paging::Pager;

fn answer(recipients: &Recipients, changed: Option<Target>) -> v1::RecipientAnswer {
    let change = v1::RecipientChange {
        enabled: recipients.0.is_some(),
        count: recipients.0.iter().flatten().map(|_| 1).sum(),
        recipient: changed
            .map(|target| v1::Recipient { id: target.id.to_string(), title: target.title }),
    };
    v1::RecipientAnswer { item: Some(change), notes: None }
}

/// Puts a chat on the list, or takes it off under whichever ids it was listed.
fn change(cx: &Context, chat: &str, listed: bool) -> Result<v1::RecipientAnswer> {
    let profile = cx.whole_profile()?;
    let target = profile.archive.read(|reader| reader.resolve_target(chat))?;
    let recipients = profile.outbox.change_recipients(|recipients| {
        let before = recipients.0.take().unwrap_or_default();
        let mut others = Vec::new();
        for id in &before {
            others.extend(
                (!profile.archive.read(|reader| reader.is_same(id, &target.id))?)
                    .then(|| id.clone()),
            );
        }
        if !listed && others.len() == before.len() {
            let error = Error::new(
                Reason::ChatNotFound,
                format!("{} is not on the recipient list.", target.id),
            );
            return Err(error.next(cx.step(rpc::RecipientsList, &[], "To see the list")));
        }
        others.extend(listed.then(|| target.id.clone()));
        recipients.0 = Some(others);
        Ok(())
    })?;
    Ok(answer(&recipients, Some(target)))
}

impl Handler for rpc::RecipientsList {
    async fn handle(cx: &Arc<Context>, request: v1::PageRequest) -> Result<v1::RecipientList> {
        let pager = Pager::<usize>::new(request.paging.as_ref())?;
        let recipients = cx.journal()?.recipients()?.0;
        match recipients.as_deref() {
            None => {
                cx.suggest(cx.step(rpc::RecipientsAdd, &["CHAT"], "The list is off. To turn it on"))
            }
            Some([]) => cx.suggest(cx.step(
                rpc::RecipientsClear,
                &[],
                "The list refuses every chat. To turn it off",
            )),
            Some(_) => {}
        }
        let known = known_chats(cx, recipients.unwrap_or_default())?;
        let ids = (1..).zip(known).skip(pager.after.unwrap_or(0));
        let found = cx.look(|reader| {
            let shown = |(key, id): (usize, wad_archive::ids::ChatId)| {
                let v1::Person { id, name } = reader.person_by_id(id.as_str())?;
                Ok((key, v1::Recipient { id, title: name }))
            };
            ids.take(pager.wanted()).map(shown).collect()
        })?;
        let (items, page) = pager.finish(cx, found);
        Ok(v1::RecipientList { items, page, notes: None })
    }
}

impl Handler for rpc::RecipientsAdd {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::RecipientRequest,
    ) -> Result<v1::RecipientAnswer> {
        change(cx, &request.chat, true)
    }
}

impl Handler for rpc::RecipientsRemove {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::RecipientRequest,
    ) -> Result<v1::RecipientAnswer> {
        change(cx, &request.chat, false)
    }
}

impl Handler for rpc::RecipientsClear {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::RecipientAnswer> {
        let off = cx.whole_profile()?.outbox.change_recipients(|recipients| {
            recipients.0 = None;
            Ok(())
        })?;
        Ok(answer(&off, None))
    }
}
