//! What people and groups show of themselves: a picture, an about text, a business's profile.

use wa_common::{Error, Reason, Result, details};
use wa_proto::v1;
use wad_archive::ids::ChatId;
use wad_archive::records::Party;
use wad_archive::tables::ME;
use whatsapp_rust::NodeBuilder;
use whatsapp_rust::request::InfoQuery;
use whatsapp_rust::wacore::iq::business::{BusinessHoursConfig, BusinessProfile};
use whatsapp_rust::wacore::iq::contacts::SetProfilePictureSpec;
use whatsapp_rust::wacore::net::HttpRequest;
use whatsapp_rust::wacore_binary::NodeContent;

use super::decode::label;
use super::directory::jid;
use super::groups::explain;
use super::upload::{host_failure, transfer_failure};
use super::{Session, errors};
use crate::Attempt;

impl Session {
    /// Its id and its JPEG, unless there is none for the account to see.
    pub async fn picture(&self, of: &Party) -> Result<Option<(String, Vec<u8>)>> {
        let found = if of.is_community() {
            self.community_picture(&of.chat_id()).await?
        } else {
            self.await_switches().await;
            let contacts = self.client.contacts();
            let found = self.ask(contacts.get_profile_picture(&jid(&of.chat_id())?, false)).await?;
            found.map(|picture| (picture.id, picture.url))
        };
        let Some((id, url)) = found else { return Ok(None) };
        let answer = self.client.http_client.execute(HttpRequest::get(url)).await;
        let answer = answer.map_err(|cause| transfer_failure(errors::plain(&cause)))?;
        match answer.status_code {
            200 => Ok(Some((id, answer.body))),
            status => Err(host_failure(status)),
        }
    }

    /// Its id and its address. whatsmeow asks the community itself, where the engine has no way to.
    async fn community_picture(&self, community: &ChatId) -> Result<Option<(String, String)>> {
        let picture = NodeBuilder::new("picture").attr("query", "url").attr("type", "image");
        let picture = picture.attr("parent_group_jid", jid(community)?).build();
        let request = NodeBuilder::new("pictures").children([picture]).build();
        let query =
            InfoQuery::get("w:g2", jid(community)?, Some(NodeContent::Nodes(vec![request])));
        let answer = match self.ask(self.client.send_iq(query)).await {
            Err(error) if matches!(error.get(details::SERVER_CODE), Some(401 | 404)) => {
                return Ok(None);
            }
            answer => answer?,
        };
        let picture = answer.get().get_optional_child_by_tag(&["pictures", "picture"]);
        let text = |name| Some(picture?.attrs().optional_string(name)?.into_owned());
        Ok(text("id").zip(text("url")))
    }

    /// Of the write's target: the account or a group. `None` removes it.
    pub async fn set_picture(&self, attempt: &Attempt, jpeg: Option<Vec<u8>>) -> Result<()> {
        let chat = attempt.chat()?;
        let target = if chat.party == Some(ME) { None } else { Some(jid(&chat.id)?) };
        let is_group = target.is_some();
        let request = self.client.execute(SetProfilePictureSpec { target, image_data: jpeg });
        match self.change(attempt, request).await {
            Ok(_) => Ok(()),
            Err(error) if error.get(details::SERVER_CODE) == Some(406) => {
                let message = "WhatsApp did not take the picture. Try one of 192 pixels or more.";
                Err(Error::new(Reason::ProviderRefused, message).with(details::SERVER_CODE, 406u16))
            }
            Err(error) if is_group => Err(explain(error)),
            Err(error) => Err(error),
        }
    }

    /// Without their id and name.
    pub async fn contact_profile(&self, person: &ChatId) -> Result<v1::ContactProfile> {
        let person = jid(person)?;
        self.await_switches().await;
        let contacts = self.client.contacts();
        let answers = self.ask(contacts.get_user_info(std::slice::from_ref(&person))).await?;
        let Some(answer) = answers.into_values().next() else {
            let message = "WhatsApp's answer about that person was empty. Try again later.";
            return Err(Error::new(Reason::InvalidResponse, message));
        };
        let about = filled(answer.status);
        let mut profile = v1::ContactProfile { about, ..Default::default() };
        if answer.is_business {
            let business = self.ask(self.client.get_business_profile(&person)).await?;
            profile.business = business.map(shown);
        }
        Ok(profile)
    }
}

fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty()).map(|text| label(&text))
}

fn shown(business: BusinessProfile) -> v1::BusinessProfile {
    let hours = business.business_hours.business_config.unwrap_or_default();
    v1::BusinessProfile {
        description: filled(Some(business.description)),
        categories: business.categories.iter().map(|category| label(&category.name)).collect(),
        address: filled(business.address),
        email: filled(business.email),
        websites: business.website.iter().map(|site| label(site)).collect(),
        hours: hours.iter().map(opening_hours).collect(),
        time_zone: filled(business.business_hours.timezone),
    }
}

fn opening_hours(stretch: &BusinessHoursConfig) -> v1::OpeningHours {
    let clock = |minutes: u32| format!("{:02}:{:02}", minutes / 60, minutes % 60);
    v1::OpeningHours {
        day: label(stretch.day_of_week.as_str()),
        mode: label(stretch.mode.as_str()),
        opens: stretch.open_time.map(clock),
        closes: stretch.close_time.map(clock),
    }
}
