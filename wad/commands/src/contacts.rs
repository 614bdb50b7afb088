//! People: the address book, aliases, and who has a number.

use std::rc::Rc;
use std::sync::Arc;

use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::{rpc, v1};
use wad_archive::Reader;
use wad_archive::facts::{Fact, PartyChange, Source};
use wad_archive::ids::ChatId;
use wad_archive::records::Party;
use wad_archive::resolve::Target;
use wad_archive::store::TxResult;
use wad_archive::tables::PartyNo;
use wad_profile::Context;
use wad_runtime::clock::now_ms;

use crate::Handler;
use crate::members::only_people;
use crate::paging::Pager;

fn answer(cx: &Context, person: &str) -> Result<v1::ContactAnswer> {
    let contact = cx.read(|reader| Ok(reader.contact(&*reader.resolve_contact(person)?)))?;
    Ok(v1::ContactAnswer { item: Some(contact), notes: None })
}

/// The id of a number that an argument must be.
pub fn number(text: &str) -> Result<ChatId> {
    ChatId::of_argument(text).filter(|id| id.phone().is_some()).ok_or_else(|| {
        let message = format!(
            "{} is no phone number. Write it with its country code, as +15550100002.",
            quoted(text)
        );
        Error::new(Reason::InvalidValue, message)
    })
}

impl Handler for rpc::ContactsList {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::ListContactsRequest,
    ) -> Result<v1::ContactList> {
        // The cursor names the last person and not their name, which is a user's text.
        let pager = Pager::<PartyNo>::new(request.paging.as_ref())?;
        let found = cx.read(|reader| {
            let all = reader.contacts(request.name())?;
            let last = pager.after.and_then(|after| all.iter().position(|(_, no)| *no == after));
            let page = all.iter().skip(last.map_or(0, |last| last + 1)).take(pager.wanted());
            page.map(|&(_, no)| Ok((no, reader.contact(&*reader.party(no)?)))).collect()
        })?;
        let (items, page) = pager.finish(cx, found);
        Ok(v1::ContactList { items, page, notes: None })
    }
}

impl Handler for rpc::ContactsShow {
    async fn handle(cx: &Arc<Context>, request: v1::ContactRequest) -> Result<v1::ContactAnswer> {
        answer(cx, &request.person)
    }
}

impl Handler for rpc::ContactsLookup {
    async fn handle(cx: &Arc<Context>, request: v1::LookupRequest) -> Result<v1::ContactAnswer> {
        let number = number(&request.number)?;
        if cx.caller.grant.is_some() {
            // Its answer would tell of someone whose chat does not exist for the grant.
            cx.look(|reader| reader.resolve_target(&request.number))?;
        }
        let person = cx.session().await?.look_up(&number).await?;
        answer(cx, person.id.as_str())
    }
}

impl Handler for rpc::ContactsProfile {
    async fn handle(
        cx: &Arc<Context>,
        request: v1::ContactRequest,
    ) -> Result<v1::ContactProfileAnswer> {
        let person =
            known_or_looked_up(cx, &request.person, |it, name| it.resolve_contact(name)).await?;
        only_people(&[Target::of(&person)])?;
        let profile = cx.session().await?.contact_profile(&person.chat_id()).await?;
        let item = v1::ContactProfile { name: person.name(), id: person.id, ..profile };
        Ok(v1::ContactProfileAnswer { item: Some(item), notes: None })
    }
}

/// Whom `resolve` finds, or else who has the number. A grant learns of nobody new.
pub async fn known_or_looked_up(
    cx: &Context,
    typed: &str,
    resolve: fn(&Reader<'_>, &str) -> TxResult<Rc<Party>>,
) -> Result<Party> {
    let find = |text: &str| cx.look(|reader| Ok(Party::clone(&*resolve(reader, text)?)));
    match (find(typed), number(typed)) {
        (Err(error), Ok(number)) if error.is(Reason::ChatNotFound) && cx.caller.grant.is_none() => {
            find(cx.session().await?.look_up(&number).await?.id.as_str())
        }
        (found, _) => found,
    }
}

impl Handler for rpc::ContactsAlias {
    async fn handle(cx: &Arc<Context>, request: v1::AliasRequest) -> Result<v1::ContactAnswer> {
        // With --remove there is none, and the empty alias removes it.
        let name = request.name().trim();
        if name.eq_ignore_ascii_case("me") {
            let message = "`me` is the account. Choose another alias.";
            return Err(Error::new(Reason::InvalidValue, message));
        }
        let id = cx.read(|reader| Ok(reader.resolve_person(&request.person)?.chat_id()))?;
        let changes = if cx.call.agent {
            vec![PartyChange::AgentAlias(name.to_owned())]
        } else {
            vec![PartyChange::Alias(name.to_owned()), PartyChange::AgentAlias(String::new())]
        };
        let fact = |change| Fact::Party { id: id.clone(), at_ms: now_ms(), change };
        let facts: Vec<_> = changes.into_iter().map(fact).collect();
        // Not through the queue, which would apply it later even after an error.
        cx.whole_profile()?.archive.write(|writer| writer.ingest(Source::Live, &facts))?;
        answer(cx, id.as_str())
    }
}
