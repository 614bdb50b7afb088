//! What a device asks of groups, and whether its owner may.

use anyhow::{Context, Result, bail, ensure};
use whatsapp_rust::wacore_binary::Node;

use super::{Group, GroupChange, participant};
use crate::stanza::{BuilderExt, NodeExt, new_id, node, now, parent};
use crate::world::World;
use crate::world::iq::Refusal;
use crate::{GroupId, Person};

const SUBJECT_LIMIT: usize = 100;
const DESCRIPTION_LIMIT: usize = 2_048;
const INVITATION_SECONDS: i64 = 3 * 86_400;

const NOT_ADMIN: Refusal = Refusal(401);
const NOT_MEMBER: Refusal = Refusal(403);
const TOO_LONG: Refusal = Refusal(406);

impl World {
    pub(in crate::world) fn answer_group_request(
        &mut self,
        by: Person,
        iq: &Node,
    ) -> Result<Option<Node>> {
        let (to, kind) = (iq.jid("to")?, iq.text("type")?);
        let request = iq.nodes().first().context("an empty query")?;
        if !to.user.is_empty() {
            return self.answer_member(by, GroupId(to.user.parse()?), &kind, request);
        }
        Ok(Some(match (&*kind, &*request.tag) {
            ("get", "participating") => {
                let joined = self.groups.values().filter(|group| group.members.contains(&by));
                parent("groups", joined.map(Group::node))
            }
            ("get", "invite") => self.invited_to(request)?.node(),
            ("set", "invite") => self.join(by, request)?,
            ("set", "create") => self.create_as_asked(by, request)?,
            ("set", "leave") => {
                let id = GroupId(request.child("group")?.jid("id")?.user.parse()?);
                ensure!(self.group(id)?.members.contains(&by), NOT_MEMBER);
                self.change_group(id, by, GroupChange::Remove(by))?;
                request.clone()
            }
            _ => bail!("unknown query"),
        }))
    }

    fn answer_member(
        &mut self,
        by: Person,
        id: GroupId,
        kind: &str,
        request: &Node,
    ) -> Result<Option<Node>> {
        let group = self.group(id)?;
        ensure!(group.members.contains(&by), NOT_MEMBER);
        let open_to_members = match &*request.tag {
            "query" | "sub_groups" | "pictures" => true,
            "subject" | "description" | "ephemeral" | "not_ephemeral" => !group.locked,
            "add" => !group.admins_add,
            _ => false,
        };
        ensure!(open_to_members || group.admins.contains(&by), NOT_ADMIN);
        Ok(Some(match (kind, &*request.tag) {
            ("get", "query") => group.node(),
            ("get", "sub_groups") => {
                ensure!(group.is_parent, Refusal(400));
                self.sub_groups(id)
            }
            ("get", "pictures") => parent("pictures", [self.picture_node(id.into())?]),
            ("set", "links") => {
                parent("links", [self.link_as_asked(by, id, request.child("link")?)?])
            }
            ("set", "unlink") => self.link_as_asked(by, id, request)?,
            ("get", "membership_approval_requests") => {
                let waiting = |person: &Person| {
                    let entry = node("membership_approval_request").attr("jid", person.lid());
                    entry.attr("phone_number", person.pn()).attr("request_time", now()).build()
                };
                parent("membership_approval_requests", group.requests.iter().map(waiting))
            }
            (_, "invite") => {
                if kind == "set" {
                    self.change_group(id, by, GroupChange::ResetLink)?;
                }
                node("invite").attr("code", &self.group(id)?.invite).build()
            }
            ("set", "add" | "remove" | "promote" | "demote") => {
                self.change_people(by, id, request)?
            }
            ("set", "membership_requests_action") => {
                let verdict = request.nodes().first().context("no verdict")?;
                parent("membership_requests_action", [self.change_people(by, id, verdict)?])
            }
            ("set", tag) => {
                let replaces = request.get("prev");
                let in_order = replaces.as_deref() == group.description_id.as_deref();
                ensure!(tag != "description" || in_order, Refusal(409));
                return self.change_group(id, by, setting(request)?).map(|()| None);
            }
            _ => bail!("unknown query"),
        }))
    }

    /// Does to each person what the request's tag says, and tells for whom it failed.
    fn change_people(&mut self, by: Person, id: GroupId, request: &Node) -> Result<Node> {
        let mut results = Vec::new();
        for asked in request.nodes() {
            let person = match self.candidate(asked, request.tag == "add")? {
                Ok(person) => person,
                Err(refused) => {
                    results.push(refused);
                    continue;
                }
            };
            let group = self.group(id)?;
            let (member, waiting) =
                (group.members.contains(&person), group.requests.contains(&person));
            let change = match &*request.tag {
                "add" if member => Err(409),
                "remove" | "promote" | "demote" if !member => Err(404),
                "remove" | "demote" if person == group.creator => Err(406),
                "approve" | "reject" if !waiting => Err(404),
                "add" | "approve" => Ok(Some(GroupChange::Add(person))),
                "remove" => Ok(Some(GroupChange::Remove(person))),
                "promote" => Ok(Some(GroupChange::Promote(person))),
                "demote" => Ok(Some(GroupChange::Demote(person))),
                "reject" => {
                    group.requests.remove(&person);
                    Ok(None)
                }
                other => bail!("unknown action `{other}`"),
            };
            if let Ok(Some(change)) = change {
                self.change_group(id, by, change)?;
            }
            results.push(participant(person).maybe("error", change.err()).build());
        }
        let mut answer = parent("", results);
        answer.tag.clone_from(&request.tag);
        Ok(answer)
    }

    /// The person that a `participant` node names, or the node that says why not.
    fn candidate(&self, asked: &Node, adding: bool) -> Result<Result<Person, Node>> {
        let jid = asked.jid("jid")?;
        let Some(person) = self.directory.by_jid(&jid) else {
            return Ok(Err(node("participant").attr("jid", jid).attr("error", 404).build()));
        };
        if let Ok(token) = asked.child_bytes("privacy") {
            let given = self.tokens.get(&person).map(Vec::as_slice);
            ensure!(given == Some(token), "not the token that {} gave", person.name);
        }
        if let Ok(number) = asked.jid("phone_number") {
            ensure!(jid.is_lid() && number == person.pn(), "not the number of {}", person.name);
        }
        let Some(&code) = self.faults.unaddable.get(&person).filter(|_| adding) else {
            return Ok(Ok(person));
        };
        // Someone whose privacy settings forbid it can still be invited.
        let invitation = node("add_request").attr("code", new_id());
        let invitation = invitation.attr("expiration", now() + INVITATION_SECONDS).build();
        Ok(Err(participant(person)
            .attr("error", code)
            .children((code == 403).then_some(invitation))
            .build()))
    }

    fn create_as_asked(&mut self, by: Person, request: &Node) -> Result<Node> {
        let subject = request.text("subject")?;
        let mut group = Group::new(self.next_group_id(), within(&subject, SUBJECT_LIMIT)?, by, &[]);
        let mut refused = Vec::new();
        for part in request.nodes() {
            match &*part.tag {
                "participant" => match self.candidate(part, true)? {
                    Ok(person) => group.members.extend([person]),
                    Err(node) => refused.push(node),
                },
                "member_link_mode" => ensure!(part.string()? == "admin_link", "not simulated"),
                "parent" => group.is_parent = true,
                // Baileys asks for both. Nothing here depends on them.
                "allow_non_admin_sub_group_creation" | "create_general_chat" => {}
                _ => drop(group.apply(by, setting(part)?)),
            }
        }
        let mut answer = group.node();
        answer.content = parent("", answer.nodes().iter().cloned().chain(refused)).content;
        let is_parent = group.is_parent;
        let id = self.found(group)?;
        if is_parent {
            self.found_community(id)?;
        }
        Ok(answer)
    }

    fn invited_to(&self, request: &Node) -> Result<&Group> {
        let code = request.text("code")?.into_owned();
        let revoked = self.groups.values().any(|group| group.revoked_invites.contains(&code));
        let group = self.groups.values().find(|group| group.invite == code);
        Ok(group.ok_or(Refusal(if revoked { 410 } else { 406 }))?)
    }

    fn join(&mut self, by: Person, request: &Node) -> Result<Node> {
        let group = self.invited_to(request)?;
        ensure!(!group.members.contains(&by), Refusal(409));
        let (id, (tag, change)) = (
            group.id,
            match group.approval {
                true => ("membership_approval_request", GroupChange::AskToJoin),
                false => ("group", GroupChange::Add(by)),
            },
        );
        self.change_group(id, by, change)?;
        Ok(node(tag).attr("jid", id.jid()).build())
    }
}

/// The change that a node asks for, whether in a new group or an old one.
fn setting(request: &Node) -> Result<GroupChange<'_>> {
    Ok(match &*request.tag {
        "subject" => GroupChange::Subject(within(request.string()?, SUBJECT_LIMIT)?),
        "description" if request.is("delete", "true") => GroupChange::Description(""),
        "description" => {
            GroupChange::Description(within(request.child("body")?.string()?, DESCRIPTION_LIMIT)?)
        }
        "ephemeral" => GroupChange::Timer(request.text("expiration")?.parse()?),
        "not_ephemeral" => GroupChange::Timer(0),
        tag @ ("locked" | "unlocked") => GroupChange::Locked(tag == "locked"),
        tag @ ("announcement" | "not_announcement") => {
            GroupChange::AnnounceOnly(tag == "announcement")
        }
        "membership_approval_mode" => {
            GroupChange::Approval(request.child("group_join")?.is("state", "on"))
        }
        "member_add_mode" => GroupChange::AdminsAdd(request.string()? == "admin_add"),
        other => bail!("unknown setting `{other}`"),
    })
}

fn within(text: &str, limit: usize) -> Result<&str> {
    ensure!(text.chars().count() <= limit, TOO_LONG);
    Ok(text)
}
