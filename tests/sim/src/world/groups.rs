//! Groups: who is in them, what the server says of them, and the notices when they change.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use whatsapp_rust::wacore_binary::Node;
use whatsapp_rust::{NodeBuilder, Server};

use super::{DeviceId, LinkId, World};
use crate::stanza::{BuilderExt, NodeExt, node, notification, now, parent};
use crate::{ACCOUNT, ALICE, BOB, BOOK_CLUB, GroupId, Person};

/// When the groups that exist from the start were created.
const LONG_AGO: i64 = 1_600_000_000;

/// Something that a member does to a group.
#[derive(Clone, Copy, Debug)]
pub enum GroupChange<'a> {
    Subject(&'a str),
    Add(Person),
    Remove(Person),
    Promote(Person),
    Demote(Person),
    /// The disappearing timer in seconds; 0 turns it off.
    Timer(u32),
}

pub struct Group {
    pub subject: String,
    creator: Person,
    created: i64,
    /// Each member, and whether they are an admin.
    members: BTreeMap<Person, bool>,
    timer: u32,
}

pub fn standard() -> BTreeMap<GroupId, Group> {
    [(BOOK_CLUB, Group::existing("Book club", &[ALICE, BOB]))].into()
}

impl Group {
    /// A group that the account made long ago.
    pub fn existing(subject: &str, members: &[Person]) -> Self {
        Self::new(subject, ACCOUNT, members, LONG_AGO)
    }

    fn new(subject: &str, creator: Person, members: &[Person], created: i64) -> Self {
        let everyone = members.iter().copied().chain([creator, ACCOUNT]);
        let members = everyone.map(|person| (person, person == creator)).collect();
        Self { subject: subject.to_owned(), creator, created, members, timer: 0 }
    }

    fn node(&self, id: GroupId) -> Node {
        let members = self.members.iter().map(|(&person, &admin)| {
            let rank = if person == self.creator { "superadmin" } else { "admin" };
            participant(person).maybe("type", admin.then_some(rank)).build()
        });
        node("group")
            .attr("id", id.0)
            .attr("subject", &self.subject)
            .attr("s_t", self.created)
            .attr("creation", self.created)
            .attr("creator", self.creator.lid())
            .attr("creator_pn", self.creator.pn())
            .attr("addressing_mode", "lid")
            .attr("size", self.members.len())
            .children(members.chain((self.timer > 0).then(|| timer(self.timer))))
            .build()
    }
}

impl World {
    /// Nobody, for a group that does not exist.
    pub fn members(&self, id: GroupId) -> Vec<Person> {
        self.groups.get(&id).into_iter().flat_map(|group| group.members.keys().copied()).collect()
    }

    /// The group that a user means by its subject or id.
    pub fn find_group(&self, text: &str) -> Option<GroupId> {
        let mut groups = self.groups.iter();
        let found = groups
            .find(|(id, group)| group.subject.eq_ignore_ascii_case(text) || id.to_string() == text);
        found.map(|(id, _)| *id)
    }

    pub fn create_group(
        &mut self,
        by: Person,
        subject: &str,
        members: &[Person],
    ) -> Result<GroupId> {
        members.iter().chain([&by]).for_each(|person| self.directory.add(*person));
        let id = GroupId(BOOK_CLUB.0 + self.groups.len() as u64);
        let group = Group::new(subject, by, members, now());
        let create = node("create").attr("type", "new").children([group.node(id)]);
        self.groups.insert(id, group);
        self.announce(&notice(id, by, create.build()))?;
        Ok(id)
    }

    pub fn change_group(&mut self, id: GroupId, by: Person, change: GroupChange) -> Result<()> {
        let group = self.groups.get_mut(&id).with_context(|| format!("there is no group {id}"))?;
        let mut member = |tag, person: Person, admin: Option<bool>| {
            self.directory.add(person);
            match admin {
                Some(admin) => group.members.insert(person, admin),
                None => group.members.remove(&person),
            };
            parent(tag, [participant(person).build()])
        };
        let action = match change {
            GroupChange::Add(person) => member("add", person, Some(false)),
            GroupChange::Remove(person) => member("remove", person, None),
            GroupChange::Promote(person) => member("promote", person, Some(true)),
            GroupChange::Demote(person) => member("demote", person, Some(false)),
            GroupChange::Subject(subject) => {
                subject.clone_into(&mut group.subject);
                let action = node("subject").attr("subject", subject).attr("s_t", now());
                action.attr("s_o", by.lid()).attr("s_o_pn", by.pn()).build()
            }
            GroupChange::Timer(seconds) => {
                group.timer = seconds;
                timer(seconds)
            }
        };
        self.announce(&notice(id, by, action))
    }

    pub(super) fn answer_group_query(
        &mut self,
        link: LinkId,
        device: DeviceId,
        iq: &Node,
    ) -> Result<()> {
        let to = iq.jid("to")?;
        anyhow::ensure!(to.server == Server::Group, "not a query to a group");
        let id = GroupId(to.user.parse()?);
        match self.groups.get(&id) {
            Some(group) if group.members.contains_key(&device.owner) => {
                self.reply(link, iq, Some(group.node(id)));
            }
            Some(_) => self.refuse(link, iq, 403, "forbidden"),
            None => self.refuse(link, iq, 404, "item-not-found"),
        }
        Ok(())
    }

    pub(super) fn groups_of(&self, person: Person) -> Node {
        let joined = self.groups.iter().filter(|(_, group)| group.members.contains_key(&person));
        parent("groups", joined.map(|(id, group)| group.node(*id)))
    }
}

fn participant(person: Person) -> NodeBuilder {
    node("participant").attr("jid", person.lid()).attr("phone_number", person.pn())
}

fn timer(seconds: u32) -> Node {
    match seconds {
        0 => node("not_ephemeral").build(),
        _ => node("ephemeral").attr("expiration", seconds).build(),
    }
}

fn notice(group: GroupId, by: Person, action: Node) -> Node {
    notification("w:gp2", group.jid())
        .attr("participant", by.lid())
        .attr("participant_pn", by.pn())
        .attr("addressing_mode", "lid")
        .attr("notify", by.name)
        .children([action])
        .build()
}
