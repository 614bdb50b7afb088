//! Posts a status update. It is encrypted for each viewer, so the device must work out who those are.

use futures::FutureExt;
use wa_common::{Error, Reason, Result, details};
use wad_archive::ids::ChatId;
use wad_archive::tables::ME;
use whatsapp_rust::request::InfoQuery;
use whatsapp_rust::wacore::appstate::patch_decode::WAPatchName;
use whatsapp_rust::wacore_binary::NodeContent;
use whatsapp_rust::waproto::codec;
use whatsapp_rust::{Jid, NodeBuilder, Server, StatusPrivacySetting, StatusSendOptions};

use super::Session;
use super::compose::{Composed, Outgoing};
use super::decode::chat_id;
use super::directory::jid;
use super::send::{Stanza, sent};
use super::stored::Naming;
use crate::{Ack, Attempt};

/// Phones draw a text status in white on this.
const BACKGROUND_ARGB: u32 = 0xff12_8c7e;

impl Outgoing {
    /// Shows it to the people who are named, or else to whom the account's status privacy allows.
    /// Also returns who those were.
    pub async fn post(self, attempt: &Attempt, named: Vec<ChatId>) -> Result<(Ack, Vec<ChatId>)> {
        let (privacy, audience) = if named.is_empty() {
            attempt.session().await?.status_viewers().await?
        } else {
            (StatusPrivacySetting::AllowList, named)
        };
        if audience.is_empty() {
            let message = "Nobody would see the status. Name people with --to.";
            return Err(Error::new(Reason::MissingArgument, message));
        }
        attempt.dispatcher.may_reach(&audience)?;
        let viewers = audience.iter().map(jid).collect::<Result<Vec<_>>>()?;

        let chat = ChatId::status();
        let id = attempt.message_id()?;
        let (session, Composed { mut message, .. }) = self.ready(attempt, &chat, id).await?;
        if let Some(text) = message.conversation.take() {
            let card = message.extended_text_message.get_or_insert_default();
            card.text = Some(text);
            card.background_argb = Some(BACKGROUND_ARGB);
            card.text_argb = Some(u32::MAX);
        }
        session.learn_lids(&viewers).await?;
        let lids = session.as_lids(&viewers).await?;
        let devices = session.open_sessions(lids, Naming::Lid).await?;
        let raw = codec::message_to_vec(&message);
        if message.protocol_message.is_set() {
            let stanza =
                session.raw_stanza(id, session.status_deletion(id, &message, devices).await?);
            return Ok((session.deliver(attempt, &chat, raw, stanza).await?, audience));
        }
        let api = session.client.status();
        let options =
            StatusSendOptions { privacy, message_id: Some(id.to_string()), ..Default::default() };
        let sending = async {
            sent(api.send_raw(*message, &viewers, options).await)?;
            session.take_back_unsent_keys(&Jid::status_broadcast()).await;
            Ok(())
        };
        let sending = sending.boxed();
        let ack =
            session.deliver(attempt, &chat, raw, Stanza { ack_id: id.clone(), sending }).await?;
        Ok((ack, audience))
    }
}

impl Session {
    /// The engine silently leaves out a viewer whose LID it does not know.
    async fn learn_lids(&self, viewers: &[Jid]) -> Result<()> {
        let mut numbers = Vec::new();
        for viewer in viewers.iter().filter(|viewer| viewer.is_pn()) {
            if self.client.get_lid_pn_entry(viewer).await.map_err(Error::bug)?.is_none() {
                numbers.push(viewer.clone());
            }
        }
        if !numbers.is_empty() {
            self.ask(self.client.contacts().is_on_whatsapp(&numbers)).await?;
        }
        Ok(())
    }

    /// Without those who are not on WhatsApp.
    async fn as_lids(&self, viewers: &[Jid]) -> Result<Vec<Jid>> {
        let mut lids = Vec::new();
        for viewer in viewers {
            if viewer.is_lid() {
                lids.push(viewer.clone());
            } else if let Some(known) =
                self.client.get_lid_pn_entry(viewer).await.map_err(Error::bug)?
            {
                lids.push(Jid::lid(&*known.lid));
            }
        }
        Ok(lids)
    }

    async fn status_viewers(&self) -> Result<(StatusPrivacySetting, Vec<ChatId>)> {
        let (privacy, listed) = self.status_privacy().await?;
        if privacy == StatusPrivacySetting::AllowList {
            return Ok((privacy, listed));
        }
        // Someone may have been deleted from the address book a moment ago.
        match self.read_state(WAPatchName::CriticalUnblockLow).await {
            // A key to old entries can be missing for good. The others have been read.
            Err(error) if error.is(Reason::KeysMissing) => {}
            read => read?,
        }
        // Someone may be left out under a LID that the archive has not tied to their number.
        let mut left_out = self.blocked().await?;
        left_out.extend(listed);
        for id in left_out.clone() {
            if let Ok(Some(pair)) = self.client.get_lid_pn_entry(&jid(&id)?).await {
                left_out.extend(chat_id(&Jid::pn(&*pair.phone_number)));
                left_out.extend(chat_id(&Jid::lid(&*pair.lid)));
            }
        }
        self.shared.wiring.archive.read(|reader| {
            let mut viewers = Vec::new();
            for (_, no) in reader.contacts("")? {
                let person = reader.party(no)?;
                let is_it = |id: &ChatId| {
                    id.as_str() == person.id || Some(id.as_str()) == person.phone_id.as_deref()
                };
                let is_contact = person.book_name.text().is_some() && person.no != ME;
                viewers
                    .extend((is_contact && !left_out.iter().any(is_it)).then(|| person.chat_id()));
            }
            Ok((privacy, viewers))
        })
    }

    /// The rule that the owner chose on the phone, and the people whom it names.
    async fn status_privacy(&self) -> Result<(StatusPrivacySetting, Vec<ChatId>)> {
        let query = Some(NodeContent::Nodes(vec![NodeBuilder::new("privacy").build()]));
        let query = InfoQuery::get("status", Jid::new("", Server::Pn), query);
        let standard = (StatusPrivacySetting::Contacts, Vec::new());
        let answer = match self.ask(self.client.send_iq(query)).await {
            // The owner never chose one.
            Err(error) if error.get(details::SERVER_CODE) == Some(404) => return Ok(standard),
            answer => answer?,
        };
        let rules = answer.get().get_optional_child("privacy").and_then(|it| it.children());
        let rules = rules.into_iter().flatten().filter(|rule| rule.tag == "list");
        let is_chosen = |rule: &&whatsapp_rust::wacore_binary::NodeRef<'_>| {
            rule.attrs().optional_string("default").is_some_and(|it| it == "true" || it == "1")
        };
        let Some(rule) = rules.clone().find(is_chosen).or(rules.clone().next()) else {
            return Ok(standard);
        };
        let privacy = match rule.attrs().optional_string("type").as_deref() {
            Some("contacts") => return Ok(standard),
            Some("whitelist") => StatusPrivacySetting::AllowList,
            Some("blacklist") => StatusPrivacySetting::DenyList,
            _ => {
                let message =
                    "wa does not know the account's status privacy. Name people with --to.";
                return Err(Error::new(Reason::InvalidResponse, message));
            }
        };
        let people = rule.get_children_by_tag("user");
        Ok((privacy, people.filter_map(|it| chat_id(&it.attrs().optional_jid("jid")?)).collect()))
    }
}
