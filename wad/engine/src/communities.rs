//! Making a community, and the groups that it holds.

use wa_common::{Error, Reason, Result, details};
use wa_proto::v1;
use wad_archive::facts::PartyChange;
use wad_archive::ids::ChatId;
use wad_runtime::clock::now_ms;
use whatsapp_rust::request::InfoQuery;
use whatsapp_rust::wacore::iq::groups::{GroupCreateIq, LinkSubgroupsIq, UnlinkSubgroupsIq};
use whatsapp_rust::wacore_binary::{NodeContent, NodeRef};
use whatsapp_rust::{GroupCreateOptions, GroupDescription, NodeBuilder};

use super::decode::groups::named_group;
use super::decode::{chat_id, label};
use super::directory::jid;
use super::groups::explain;
use super::{Session, errors};
use crate::Attempt;

const CONFLICT: u32 = 409;

impl Session {
    pub async fn create_community(
        &self,
        attempt: &Attempt,
        title: String,
        description: Option<String>,
    ) -> Result<ChatId> {
        let too_long = |cause| Error::new(Reason::InputTooLarge, format!("{cause}. Shorten it."));
        let mut options = GroupCreateOptions::new(&title);
        options.is_parent = true;
        options.closed = true;
        // Only a group has such a rule.
        options.member_link_mode = None;
        options.description =
            description.map(GroupDescription::new).transpose().map_err(too_long)?;
        let made = self.change(attempt, self.client.execute(GroupCreateIq::new(options))).await?;
        let id = chat_id(&made.id);
        let id = id.ok_or_else(|| errors::unknown("WhatsApp did not name the new community"))?;
        self.record_notice(&id, PartyChange::Title(title));
        self.record_notice(&id, PartyChange::Active(now_ms() / 1000));
        self.record_notice(&id, PartyChange::Community(Some(id.clone())));
        Ok(id)
    }

    /// Asks as whatsmeow and Baileys do. The engine's own query leaves declared variables out.
    pub async fn community_groups(&self, community: &ChatId) -> Result<Vec<v1::CommunityGroup>> {
        let request = Some(NodeContent::Nodes(vec![NodeBuilder::new("sub_groups").build()]));
        let query = InfoQuery::get("w:g2", jid(community)?, request);
        let answer = self.ask(self.client.send_iq(query)).await.map_err(explain)?;
        let listed = answer.get().get_optional_child("sub_groups").and_then(NodeRef::children);
        Ok(listed.unwrap_or_default().iter().filter_map(shown).collect())
    }

    /// Puts the write's target into the community, or takes it out.
    pub async fn link_group(
        &self,
        attempt: &Attempt,
        community: &ChatId,
        links: bool,
    ) -> Result<()> {
        let group = &attempt.chat()?.id;
        attempt.dispatcher.may_reach(std::slice::from_ref(community))?;
        let parent = jid(community)?;
        let children = [jid(group)?];
        let answers = if links {
            let request = self.client.execute(LinkSubgroupsIq::new(&parent, &children));
            self.change(attempt, request).await.map_err(explain)?.groups
        } else {
            let request = self.client.execute(UnlinkSubgroupsIq::new(&parent, &children, false));
            self.change(attempt, request).await.map_err(explain)?.groups
        };
        let wanted = links.then(|| community.clone());
        // The request succeeds, and says for each group whether it did.
        if let Some(code) = answers.iter().find_map(|answer| answer.error) {
            // An earlier try may have done it.
            let now = self.ask(self.client.groups().get_metadata(&children[0])).await;
            if !now.is_ok_and(|now| now.parent_group_jid.as_ref().and_then(chat_id) == wanted) {
                return Err(refused(code, links));
            }
        }
        self.record_notice(group, PartyChange::Community(wanted));
        Ok(())
    }
}

fn shown(group: &NodeRef<'_>) -> Option<v1::CommunityGroup> {
    let mut attributes = group.attrs();
    Some(v1::CommunityGroup {
        id: named_group(group)?.to_string(),
        title: label(&attributes.optional_string("subject").unwrap_or_default()),
        member_count: attributes.optional_u64("size").and_then(|size| size.try_into().ok()),
        announcements: group.get_optional_child("default_sub_group").is_some(),
    })
}

fn refused(code: u32, links: bool) -> Error {
    let advice = match (code, links) {
        (CONFLICT, true) => "It is in another community. Unlink it there first",
        (_, true) => "The account must be an admin of both",
        (_, false) => "`communities show` lists the groups, and the announcements cannot leave",
    };
    let message = format!("WhatsApp refused that for the group, with the code {code}. {advice}.");
    Error::new(Reason::ProviderRefused, message).detail(details::SERVER_CODE.key, code)
}
