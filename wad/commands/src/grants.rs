//! Making, showing and revoking grants.

use std::sync::Arc;

use wa_common::error::quoted;
use wa_common::permissions::{Level, Permissions};
use wa_common::{Error, Reason, Result, grant};
use wa_proto::v1::{self, GrantState};
use wa_proto::{COMMANDS, Span, Time, rpc};
use wad_archive::Reader;
use wad_archive::ids::{ChatId, Server};
use wad_archive::resolve::Target;
use wad_archive::store::{Abort, TxResult};
use wad_outbox::Grant;
use wad_profile::{ActiveGrant, Context, Profile, new_token};
use wad_runtime::clock::now_ms;
use wad_workflow::scope::is_name;

use crate::Handler;
use crate::paging::Pager;

const MAX_NAME_BYTES: usize = 64;
const MAX_YEARS: u64 = 100;

impl Handler for rpc::GrantsCreate {
    async fn handle(cx: &Arc<Context>, request: v1::CreateGrantRequest) -> Result<v1::GrantAnswer> {
        check_name(&request.name, "grant")?;
        Permissions::parse_limits(&request.permission)?;
        let (read, write) = cx.read(|reader| {
            let read = ids(&request.read, |text| source(reader, text))?;
            Ok((read, ids(&request.write, |text| reader.resolve_target(text))?))
        })?;
        let draft = cx.look(|reader| ids(&request.draft, |text| reader.resolve_target(text)))?;
        if let Some(both) = draft.iter().find(|id| write.contains(id)) {
            let message = format!("{both} is given to both --write and --draft. Choose one.");
            return Err(Error::new(Reason::ConflictingOptions, message));
        }
        let (token, token_hash) = new_token(cx.name()?);
        let created_at_ms = now_ms();
        let grant = Grant {
            id: rand::random(),
            token_hash,
            read,
            write,
            draft,
            read_all: request.read_all,
            write_all: request.write_all,
            sends_per_hour: request.sends_per_hour,
            may_confirm: request.may_confirm,
            created_at_ms,
            expires_at_ms: request.expires.map(|length| end(created_at_ms, length)).transpose()?,
            name: request.name,
            permissions: request.permission,
        };
        // First, so that no grant exists whose token nobody got.
        let item = v1::Grant { token: Some(token), ..shown(cx, &grant)? };
        cx.whole_profile()?.outbox.add_grant(&grant)?;
        cx.suggest(cx.step(rpc::McpConfig, &["--grant", &grant.name], "To give it to an agent"));
        Ok(v1::GrantAnswer { item: Some(item), notes: None })
    }
}

/// `thing` is what it would name.
pub fn check_name(name: &str, thing: &str) -> Result<()> {
    if is_name(name, MAX_NAME_BYTES) {
        return Ok(());
    }
    let message = format!(
        "{} cannot name a {thing}. Use letters, digits, `.`, `-` and `_`, and start with a letter \
         or digit.",
        quoted(name)
    );
    Err(Error::new(Reason::InvalidValue, message).detail("argument", "name"))
}

/// A grant that the owner names in an argument.
pub fn named(cx: &Context, profile: &Profile, name: &str) -> Result<Arc<ActiveGrant>> {
    match profile.grant_named(name) {
        Err(error) if error.is(Reason::GrantInvalid) => Err(not_found(cx, name)),
        found => found,
    }
}

/// By the rules of a write, so that no stranger's name draws a grant to their chat. Unlike a
/// write, it may name an imported chat.
fn source(reader: &Reader<'_>, text: &str) -> TxResult<Target> {
    match reader.resolve_target(text) {
        Err(Abort::Refused(error)) if error.is(Reason::InvalidValue) => {
            let chat = reader.resolve_chat(text)?;
            let is_imported = chat.chat_id().server() == Server::Other;
            if is_imported { Ok(Target::of(&chat)) } else { Err(error.into()) }
        }
        outcome => outcome,
    }
}

fn ids(names: &[String], resolve: impl Fn(&str) -> TxResult<Target>) -> TxResult<Vec<String>> {
    let mut ids = Vec::new();
    for name in names {
        let id = resolve(name)?.id.to_string();
        if !ids.contains(&id) {
            ids.push(id);
        }
    }
    Ok(ids)
}

fn end(start_ms: i64, length: Span) -> Result<i64> {
    let length = length.duration();
    if length.is_zero() || length.as_secs() > MAX_YEARS * 365 * 24 * 3600 {
        let message = format!(
            "--expires takes more than 0, and at most {MAX_YEARS} years. Leave it out for a grant \
             that lasts until it is revoked."
        );
        return Err(Error::new(Reason::InvalidValue, message).detail("argument", "expires"));
    }
    Ok(start_ms + length.as_millis() as i64)
}

fn shown(cx: &Context, grant: &Grant) -> Result<v1::Grant> {
    let chats = |ids: &[String]| -> Result<Vec<_>> {
        cx.look(|reader| {
            let mut chats = Vec::new();
            for id in ids {
                let party = reader.party_or_unknown(&ChatId::stored(id))?;
                chats.push(v1::GrantedChat { id: party.id.clone(), title: party.name() });
            }
            Ok(chats)
        })
    };
    let state = if grant.has_expired(now_ms()) { GrantState::Expired } else { GrantState::Active };
    Ok(v1::Grant {
        name: grant.name.clone(),
        token: None,
        read: chats(&grant.read)?,
        write: chats(&grant.write)?,
        draft: chats(&grant.draft)?,
        read_all: grant.read_all,
        write_all: grant.write_all,
        permissions: grant.permissions.clone(),
        sends_per_hour: grant.sends_per_hour,
        may_confirm: grant.may_confirm,
        created_at: Some(Time::from_seconds(grant.created_at_ms / 1000)),
        expires_at: grant.expires_at_ms.map(|end_ms| Time::from_seconds(end_ms / 1000)),
        state: state.into(),
    })
}

fn not_found(cx: &Context, name: &str) -> Error {
    Error::new(Reason::GrantNotFound, format!("There is no grant {}.", quoted(name))).next(cx.step(
        rpc::GrantsList,
        &[],
        "To see the grants",
    ))
}

impl Handler for rpc::GrantsList {
    async fn handle(cx: &Arc<Context>, request: v1::PageRequest) -> Result<v1::GrantList> {
        let pager = Pager::<String>::new(request.paging.as_ref())?;
        let mut grants = cx.journal()?.grants()?;
        grants.retain(|grant| Some(&grant.name) > pager.after.as_ref());
        let mut found = Vec::new();
        for grant in grants.iter().take(pager.wanted()) {
            found.push((grant.name.clone(), shown(cx, grant)?));
        }
        let (items, page) = pager.finish(cx, found);
        Ok(v1::GrantList { items, page, notes: None })
    }
}

impl Handler for rpc::GrantsShow {
    async fn handle(cx: &Arc<Context>, request: v1::GrantRequest) -> Result<v1::GrantAnswer> {
        let grants = cx.journal()?.grants()?;
        let grant = grants.iter().find(|grant| grant.name == request.name);
        let grant = grant.ok_or_else(|| not_found(cx, &request.name))?;
        Ok(v1::GrantAnswer { item: Some(shown(cx, grant)?), notes: None })
    }
}

impl Handler for rpc::GrantsRevoke {
    async fn handle(cx: &Arc<Context>, request: v1::GrantRequest) -> Result<v1::GrantAnswer> {
        let grant = cx.whole_profile()?.outbox.revoke_grant(&request.name)?;
        let grant = grant.ok_or_else(|| not_found(cx, &request.name))?;
        // It is revoked, whether or not the archive can name its chats.
        let item = shown(cx, &grant).unwrap_or_else(|_| {
            cx.missing("item", "The archive cannot be read, so only the name is shown.", None);
            v1::Grant { name: grant.name, ..Default::default() }
        });
        let item = v1::Grant { state: GrantState::Revoked.into(), ..item };
        Ok(v1::GrantAnswer { item: Some(item), notes: None })
    }
}

impl Handler for rpc::GrantsOffer {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::OfferAnswer> {
        let grant = cx.caller.grant.as_deref();
        let mut offer = v1::Offer::default();
        for command in COMMANDS {
            if let Ok(decision) = cx.permit(command, grant)
                && grant.is_none_or(|grant| grant.has_use_for(command))
            {
                offer.commands.push(command.path.to_owned());
                if decision.level == Level::Readonly {
                    offer.readonly.push(command.path.to_owned());
                }
            }
        }
        Ok(v1::OfferAnswer { item: Some(offer), notes: None })
    }
}

impl Handler for rpc::GrantsCheck {
    async fn handle(cx: &Arc<Context>, _: v1::PlainRequest) -> Result<v1::CheckAnswer> {
        let grant = cx.grant_ref().ok_or_else(grant::unknown_token)?.name;
        Ok(v1::CheckAnswer { item: Some(v1::CheckedToken { grant }), notes: None })
    }
}
