//! Communities: a parent group, its announcements, and the groups that are linked to it.

use anyhow::{Result, ensure};
use whatsapp_rust::wacore_binary::Node;

use super::{Group, notice};
use crate::stanza::{BuilderExt, NodeExt, node, parent};
use crate::world::World;
use crate::world::iq::Refusal;
use crate::{GroupId, Person};

impl World {
    /// Makes a community of a group. The server adds the announcements, under the same subject.
    pub fn found_community(&mut self, id: GroupId) -> Result<()> {
        self.group(id)?.is_parent = true;
        let Group { subject, creator, members, .. } = self.group(id)?.clone();
        let announcements = Group {
            members,
            announce_only: true,
            is_announcements: true,
            parent: Some(id),
            ..Group::new(self.next_group_id(), &subject, creator, &[])
        };
        self.found(announcements).map(drop)
    }

    pub(super) fn sub_groups(&self, community: GroupId) -> Node {
        let entry = |group: &Group| {
            let entry = node("group").attr("id", group.id.0).attr("subject", &group.subject);
            let entry = entry.attr("s_t", group.created).attr("size", group.members.len());
            entry
                .children(group.is_announcements.then(|| node("default_sub_group").build()))
                .build()
        };
        parent(
            "sub_groups",
            self.groups.values().filter(|it| it.parent == Some(community)).map(entry),
        )
    }

    /// Takes a `link` or an `unlink`, and answers for each group in it.
    pub(super) fn link_as_asked(
        &mut self,
        by: Person,
        community: GroupId,
        request: &Node,
    ) -> Result<Node> {
        let links = request.tag == "link";
        ensure!(request.is(&format!("{}_type", request.tag), "sub_group"), "unknown kind of link");
        ensure!(self.group(community)?.is_parent, Refusal(400));
        let mut results = Vec::new();
        for asked in request.nodes() {
            let id = GroupId(asked.jid("jid")?.user.parse()?);
            let error = match self.groups.get(&id) {
                None => Some(404),
                Some(group) if group.is_parent || group.is_announcements => Some(406),
                Some(group) if links && !group.admins.contains(&by) => Some(403),
                Some(group) if links && group.parent.is_some() => Some(409),
                Some(group) if !links && group.parent != Some(community) => Some(404),
                Some(_) => None,
            };
            if error.is_none() {
                self.link_group(community, id, by, links)?;
            }
            results.push(node("group").attr("jid", id.jid()).maybe("error", error).build());
        }
        let mut answer = request.clone();
        answer.content = parent("", results).content;
        Ok(answer)
    }

    /// Tells the members of each about the other, in the forms that whatsmeow reads.
    pub fn link_group(
        &mut self,
        community: GroupId,
        id: GroupId,
        by: Person,
        links: bool,
    ) -> Result<()> {
        self.group(id)?.parent = links.then_some(community);
        for (told, other, relation) in
            [(community, id, "sub_group"), (id, community, "parent_group")]
        {
            let action = match links {
                true => node("link").attr("link_type", relation),
                false => node("unlink")
                    .attr("unlink_type", relation)
                    .attr("unlink_reason", "unlink_group"),
            };
            let named =
                node("group").attr("jid", other.jid()).attr("subject", &self.group(other)?.subject);
            self.tell(
                self.members(told),
                &notice(told, by, action.children([named.build()]).build()),
            )?;
        }
        Ok(())
    }
}
