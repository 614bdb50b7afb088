//! Asks WhatsApp who has a number, and what a group or channel is.

use std::time::Instant;

use wa_common::{Error, Reason, Result};
use wad_archive::facts::{Fact, PartyChange, Source};
use wad_archive::ids::{ChatId, Server};
use wad_archive::resolve::Target;
use wad_runtime::clock::now_ms;
use whatsapp_rust::Jid;

use super::decode::{chat_id, groups, same_person, verified_name};
use super::{ChannelName, Session, errors};

pub(super) fn jid(id: &ChatId) -> Result<Jid> {
    id.as_str()
        .parse()
        .map_err(|_| Error::new(Reason::InvalidValue, format!("{id} is no WhatsApp id.")))
}

impl Session {
    /// Runs a request that changes nothing, until the connection is lost.
    pub(super) async fn ask<T, E>(&self, request: impl Future<Output = Result<T, E>>) -> Result<T>
    where
        E: std::error::Error + 'static,
    {
        let answer = self.lost.run_until_cancelled(request).await.ok_or_else(errors::lost)?;
        answer.map_err(|cause| {
            let error = errors::of_request(&cause);
            if error.is(Reason::SlowDown) {
                self.shared.notify(super::Notice::Objection(error.clone()));
            }
            error
        })
    }

    /// Stores what an answer told, without a line in the feed.
    pub(super) async fn learn(&self, facts: Vec<Fact>) -> Result<()> {
        self.shared.wiring.archive.submit(Source::History, facts).stored().await.map(drop)
    }

    /// The person behind a number, under the id that WhatsApp gives.
    pub async fn look_up(&self, number: &ChatId) -> Result<Target> {
        let answers = self.ask(self.client.contacts().is_on_whatsapp(&[jid(number)?])).await?;
        // Only a clear no means that nobody has the number.
        let answer = answers.first().filter(|answer| answer.contact_error.is_none());
        let (answer, id) =
            answer.and_then(|it| Some((it, chat_id(&it.jid)?))).ok_or_else(|| {
                let message =
                    "WhatsApp did not say whether the number has an account. Try again later.";
                Error::new(Reason::InvalidResponse, message)
            })?;
        if !answer.is_registered {
            let message = format!(
                "+{} has no WhatsApp account. Check the number; it needs its country code, without \
                 leading zeros.",
                number.phone().unwrap_or_default()
            );
            return Err(Error::new(Reason::NotOnWhatsapp, message));
        }
        let others = answer.lid.iter().chain(&answer.pn_jid);
        let mut facts: Vec<_> =
            others.filter_map(|other| same_person(&answer.jid, other)).collect();
        facts.push(Fact::Spelling { typed: number.clone(), id: id.clone() });
        let business = answer.verified_name.as_ref().and_then(|it| it.name.as_deref());
        if let Some(change) = business.and_then(verified_name) {
            facts.push(Fact::Party { id: id.clone(), at_ms: now_ms(), change });
        }
        // As news, since the server's word on a number outranks what the archive remembers.
        let archive = &self.shared.wiring.archive;
        archive.submit(Source::Live, facts).stored().await?;
        wa_common::locked(&self.shared.looked_up)
            .insert(number.clone(), wad_runtime::clock::elapsed());
        archive.read(|reader| reader.resolve_target(id.as_str()))
    }

    /// Stores the details of the account's groups and communities, and returns their ids.
    pub async fn describe_groups(&self) -> Result<Vec<ChatId>> {
        let at_ms = now_ms();
        let all = self.ask(self.client.groups().get_participating()).await?;
        self.learn(all.values().flat_map(|group| groups::metadata(group, at_ms)).collect()).await?;
        Ok(all.keys().filter_map(chat_id).collect())
    }

    /// Stores the current details of a group or channel.
    pub async fn refresh(&self, chat: &ChatId) -> Result<()> {
        let at_ms = now_ms();
        let facts = match chat.server() {
            Server::Group => {
                let asked = Instant::now();
                let group = self.ask(self.client.groups().get_metadata(&jid(chat)?)).await?;
                // Dated back, an answer cannot undo a notice that overtook it.
                let is_overtaken = self.shared.wanted.has_changed_since(chat, asked);
                groups::metadata(&group, if is_overtaken { at_ms - 1000 } else { at_ms })
            }
            Server::Channel => {
                let channel = self.channel(&ChannelName::Id(chat.clone())).await?;
                let description = PartyChange::Description(channel.description.unwrap_or_default());
                let fact = |change| Fact::Party { id: chat.clone(), at_ms, change };
                vec![fact(PartyChange::Title(channel.title)), fact(description)]
            }
            _ => return Ok(()),
        };
        self.learn(facts).await
    }
}
