//! Names people in a request that puts them into a group, as whatsmeow does.
//!
//! The engine leaves out the number beside a LID, and writes a privacy token as hexadecimal text.

use wa_common::{Error, Result};
use wad_archive::ids::ChatId;
use whatsapp_rust::request::InfoQuery;
use whatsapp_rust::wacore::iq::spec::IqSpec;
use whatsapp_rust::wacore::iq::tctoken::{TcTokenConfig, is_tc_token_expired_with};
use whatsapp_rust::wacore_binary::{Node, NodeContent, NodeRef};
use whatsapp_rust::{Jid, NodeBuilder};

use super::Session;
use super::directory::jid;

/// A request of the engine's that names nobody, and the people to put into it.
pub(super) struct WithNewcomers<S> {
    request: S,
    participants: Vec<Node>,
}

impl<S: IqSpec> IqSpec for WithNewcomers<S> {
    type Response = S::Response;

    fn build_iq(&self) -> InfoQuery<'static> {
        let mut query = self.request.build_iq();
        if let Some(NodeContent::Nodes(actions)) = &mut query.content
            && let Some(action) = actions.first_mut()
        {
            let settings = action.children().unwrap_or_default();
            action.content = Some(NodeContent::Nodes([&self.participants, settings].concat()));
        }
        query
    }

    fn parse_response(&self, response: &NodeRef<'_>) -> anyhow::Result<Self::Response> {
        self.request.parse_response(response)
    }
}

impl Session {
    pub(super) async fn with_newcomers<S>(
        &self,
        request: S,
        people: &[ChatId],
    ) -> Result<WithNewcomers<S>> {
        let mut participants = Vec::new();
        for person in people {
            participants.push(self.newcomer(person).await?);
        }
        Ok(WithNewcomers { request, participants })
    }

    async fn newcomer(&self, person: &ChatId) -> Result<Node> {
        let id = jid(person)?;
        let mut node = NodeBuilder::new("participant").attr("jid", &id);
        let archive = &self.shared.wiring.archive;
        let party = archive.read(|reader| Ok(reader.party_of(person)?.as_deref().cloned()))?;
        if let Some(number) = party.as_ref().and_then(|party| party.phone())
            && id.is_lid()
        {
            node = node.attr("phone_number", Jid::pn(number));
        }
        // The token shows that they know the account, which their privacy settings may demand.
        let token = self.client.tc_token().get(&id.user).await.map_err(Error::bug)?;
        if let Some(token) = token
            && !token.token.is_empty()
            && !is_tc_token_expired_with(token.token_timestamp, &TcTokenConfig::default())
        {
            node = node.children([NodeBuilder::new("privacy").bytes(token.token).build()]);
        }
        Ok(node.build())
    }
}
