//! The account's name, about text, privacy settings and blocks.

use serde_json::json;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{self, Audience, PrivacySetting};
use wad_archive::facts::PartyChange;
use wad_archive::ids::{ChatId, Server};
use wad_archive::tables::ME;
use wad_runtime::clock::now_ms;
use whatsapp_rust::privacy_settings::{PrivacyCategory, PrivacyValue};
use whatsapp_rust::wacore::iq::blocklist::UpdateBlocklistSpec;
use whatsapp_rust::wacore::iq::mex_operations::update_text_status;
use whatsapp_rust::wacore::store::commands::DeviceCommand;
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::{MexRequest, schemas};

use super::Session;
use super::decode::chat_id;
use super::directory::jid;
use crate::Attempt;

const AUDIENCES: [(Audience, PrivacyValue); 6] = [
    (Audience::All, PrivacyValue::All),
    (Audience::Contacts, PrivacyValue::Contacts),
    (Audience::ContactsExcept, PrivacyValue::ContactBlacklist),
    (Audience::None, PrivacyValue::None),
    (Audience::MatchLastSeen, PrivacyValue::MatchLastSeen),
    (Audience::Known, PrivacyValue::Known),
];

fn category(setting: PrivacySetting) -> PrivacyCategory {
    match setting {
        PrivacySetting::LastSeen | PrivacySetting::Unspecified => PrivacyCategory::Last,
        PrivacySetting::Online => PrivacyCategory::Online,
        PrivacySetting::Photo => PrivacyCategory::Profile,
        PrivacySetting::About => PrivacyCategory::Status,
        PrivacySetting::ReadReceipts => PrivacyCategory::ReadReceipts,
        PrivacySetting::Groups => PrivacyCategory::GroupAdd,
        PrivacySetting::Calls => PrivacyCategory::CallAdd,
        PrivacySetting::Messages => PrivacyCategory::Messages,
    }
}

/// The values that a setting can be given here. A list of exceptions needs the phone.
pub fn audiences(setting: PrivacySetting) -> Vec<Audience> {
    // The engine would also send `contacts`, which neither whatsmeow nor Baileys has for calls.
    if setting == PrivacySetting::Calls {
        return vec![Audience::All, Audience::Known];
    }
    let taken = AUDIENCES.into_iter().filter(|(_, value)| category(setting).is_valid_value(value));
    taken.map(|(audience, _)| audience).filter(|it| *it != Audience::ContactsExcept).collect()
}

impl Session {
    pub async fn privacy(&self) -> Result<v1::Privacy> {
        let all = self.ask(self.client.fetch_privacy_settings()).await?;
        let of = |setting| {
            let value = all.get_value(&category(setting));
            let known = AUDIENCES.into_iter().find(|(_, known)| Some(known) == value);
            known.map_or(Audience::Unspecified, |(audience, _)| audience).into()
        };
        Ok(v1::Privacy {
            last_seen: of(PrivacySetting::LastSeen),
            online: of(PrivacySetting::Online),
            photo: of(PrivacySetting::Photo),
            about: of(PrivacySetting::About),
            read_receipts: of(PrivacySetting::ReadReceipts),
            groups: of(PrivacySetting::Groups),
            calls: of(PrivacySetting::Calls),
            messages: of(PrivacySetting::Messages),
        })
    }

    pub async fn set_privacy(
        &self,
        attempt: &Attempt,
        setting: PrivacySetting,
        audience: Audience,
    ) -> Result<()> {
        let value = AUDIENCES.into_iter().find(|(known, _)| *known == audience);
        let (_, value) = value.ok_or_else(|| Error::bug("no audience"))?;
        let setting = self.client.set_privacy_setting(category(setting), value);
        self.change(attempt, setting).await.map(drop)
    }

    /// The engine learns only at a login whether the owner hides that they have read a message.
    pub(super) async fn heed_read_receipt_setting(&self) -> Result<()> {
        let is_hidden = self.privacy().await?.read_receipts() == Audience::None;
        let switch = DeviceCommand::SetReadReceiptsDisabled(is_hidden);
        self.client.persistence_manager().process_command(switch).await;
        Ok(())
    }

    /// The engine's own method reports success even where the server refused.
    pub async fn set_name(&self, attempt: &Attempt, name: String) -> Result<()> {
        self.require_state_keys().await?;
        let account = self.shared.wiring.archive.read(|reader| Ok(reader.party(ME)?.chat_id()))?;
        let mut value =
            Box::new(wa::SyncActionValue { timestamp: Some(now_ms()), ..Default::default() });
        value.push_name_setting.get_or_insert_default().name = Some(name.clone());
        self.mutate(attempt, &schemas::SETTING_PUSH_NAME, &[], &value).await?;
        let keys = self.client.persistence_manager();
        keys.process_command(DeviceCommand::SetPushName(name.clone())).await;
        self.record_change(&account, now_ms(), PartyChange::PushName(name));
        Ok(())
    }

    /// The engine's own method sends an older request, which whatsmeow has given up.
    pub async fn set_about(&self, attempt: &Attempt, text: &str) -> Result<()> {
        let text = if text.is_empty() { None } else { Some(text) };
        let input = json!({ "input": { "text": text, "ephemeral_duration_sec": 0 } });
        let request = MexRequest::new(update_text_status::NAME, update_text_status::DOC_ID, input);
        let answer = self.change(attempt, self.client.mex().mutate(request)).await?;
        if answer.has_errors() {
            let message = "WhatsApp did not take the about text. Its own apps allow 50 characters.";
            return Err(Error::new(Reason::ProviderRefused, message));
        }
        Ok(())
    }

    pub async fn blocked(&self) -> Result<Vec<ChatId>> {
        let entries = self.ask(self.client.blocking().get_blocklist()).await?;
        Ok(entries.iter().filter_map(|entry| chat_id(&entry.jid)).collect())
    }

    pub async fn set_blocked(&self, attempt: &Attempt, blocked: bool) -> Result<()> {
        // The list takes LIDs only.
        let mut person = attempt.chat()?.id.clone();
        if person.server() == Server::Phone {
            person = self.look_up(&person).await?.id;
        }
        if person.server() != Server::Lid {
            let message = "WhatsApp did not give the id that a block needs. Use the phone.";
            return Err(Error::new(Reason::InvalidResponse, message));
        }
        let phone = self.shared.wiring.archive.read(|reader| {
            Ok(reader.party_of(&person)?.and_then(|it| it.phone_id.as_deref().map(ChatId::stored)))
        })?;
        let request = match (blocked, phone) {
            (true, Some(phone)) => {
                UpdateBlocklistSpec::block_with_pn(&jid(&person)?, &jid(&phone)?)
            }
            (true, None) => UpdateBlocklistSpec::block(&jid(&person)?),
            (false, _) => UpdateBlocklistSpec::unblock(&jid(&person)?),
        };
        self.change(attempt, self.client.execute(request)).await.map(drop)
    }
}
