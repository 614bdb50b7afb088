//! What others see of the account, and who is blocked.

use std::sync::Arc;

use wa_common::{Error, Reason, Result};
use wa_proto::v1::{self, Audience, PrivacySetting};
use wa_proto::{Named, rpc};
use wad_archive::ids::ChatId;
use wad_archive::resolve::Target;
use wad_archive::tables::ME;
use wad_engine::Attempt;
use wad_profile::Context;

use super::chats::known_chats;
use super::groups::after_some;
use super::members::{only_people, page_of};
use super::send::first;
use crate::paging::Pager;
use crate::{Done, Handler, Performed, Repeat, Write};

impl Write for rpc::AccountUpdate {
    type Plan = v1::UpdateAccountRequest;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(_: &Context, request: &Self::Plan, _: &[Target]) -> Result<Self::Plan> {
        Ok(request.clone())
    }

    async fn perform(attempt: &Attempt, request: Self::Plan) -> Result<Performed> {
        let session = attempt.session().await?;
        let mut applied = Vec::new();
        if let Some(name) = request.name {
            session.set_name(attempt, name.trim().to_owned()).await?;
            applied.push("name");
        }
        if let Some(text) = request.about {
            session.set_about(attempt, &text).await.map_err(|error| after_some(error, &applied))?;
        }
        Ok(Performed::Changed)
    }

    async fn answer(_: &Context, _: Self::Request, done: Done) -> Result<v1::AccountWriteAnswer> {
        Ok(changed(done))
    }
}

impl Handler for rpc::AccountPrivacyShow {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::PrivacyAnswer> {
        Ok(v1::PrivacyAnswer { item: Some(cx.session().await?.privacy().await?), notes: None })
    }
}

impl Write for rpc::AccountPrivacySet {
    type Plan = (PrivacySetting, Audience);
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(_: &Context, request: &v1::SetPrivacyRequest, _: &[Target]) -> Result<Self::Plan> {
        let setting = request.setting();
        let allowed = wad_engine::audiences(request.setting());
        if !allowed.contains(&request.value()) {
            let names: Vec<_> = allowed.iter().map(|audience| audience.name()).collect();
            let message = format!("{} takes one of {}.", setting.name(), names.join(", "));
            return Err(Error::new(Reason::InvalidValue, message).detail("argument", "value"));
        }
        Ok((setting, request.value()))
    }

    async fn perform(attempt: &Attempt, (setting, audience): Self::Plan) -> Result<Performed> {
        attempt.session().await?.set_privacy(attempt, setting, audience).await?;
        Ok(Performed::Changed)
    }

    async fn answer(_: &Context, _: Self::Request, done: Done) -> Result<v1::AccountWriteAnswer> {
        Ok(changed(done))
    }
}

fn changed(done: Done) -> v1::AccountWriteAnswer {
    let item = v1::AccountWrite { operation_id: done.operation.id, replayed: done.replayed };
    v1::AccountWriteAnswer { item: Some(item), notes: None }
}

impl Write for rpc::ContactsBlock {
    type Plan = ();
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(_: &Context, _: &Self::Request, targets: &[Target]) -> Result<()> {
        only_others(targets)
    }

    async fn perform(attempt: &Attempt, (): ()) -> Result<Performed> {
        attempt.session().await?.set_blocked(attempt, true).await?;
        Ok(Performed::Changed)
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed_contact(cx, done)
    }
}

impl Write for rpc::ContactsUnblock {
    type Plan = ();
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(_: &Context, _: &Self::Request, targets: &[Target]) -> Result<()> {
        only_others(targets)
    }

    async fn perform(attempt: &Attempt, (): ()) -> Result<Performed> {
        attempt.session().await?.set_blocked(attempt, false).await?;
        Ok(Performed::Changed)
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed_contact(cx, done)
    }
}

fn only_others(targets: &[Target]) -> Result<()> {
    if first(targets)?.party == Some(ME) {
        return Err(Error::new(Reason::InvalidValue, "That is the account itself."));
    }
    only_people(targets)
}

fn changed_contact(cx: &Context, done: Done) -> Result<v1::ContactWriteAnswer> {
    let contact = Some(contact(cx, &first(&done.targets)?.id)?);
    let item =
        v1::ContactWrite { operation_id: done.operation.id, replayed: done.replayed, contact };
    Ok(v1::ContactWriteAnswer { item: Some(item), notes: None })
}

impl Handler for rpc::ContactsBlocked {
    async fn handle(cx: &Arc<Context>, request: v1::PageRequest) -> Result<v1::ContactList> {
        let pager = Pager::new(request.paging.as_ref())?;
        let blocked = cx.session().await?.blocked().await?;
        let mut ids = known_chats(cx, blocked)?;
        ids.sort();
        let (ids, page) = page_of(cx, pager, ids);
        let items = ids.iter().map(|id| contact(cx, id)).collect::<Result<_>>()?;
        Ok(v1::ContactList { items, page, notes: None })
    }
}

fn contact(cx: &Context, id: &ChatId) -> Result<v1::Contact> {
    cx.look(|reader| Ok(reader.contact(&*reader.party_or_unknown(id)?)))
}
