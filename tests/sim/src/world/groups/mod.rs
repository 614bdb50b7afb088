//! Groups: who is in them, what the server says of them, and the notices when they change.

mod communities;
mod requests;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use whatsapp_rust::NodeBuilder;
use whatsapp_rust::wacore_binary::Node;

use super::World;
use super::iq::Refusal;
use super::profiles::Picture;
use crate::stanza::{BuilderExt, leaf, new_id, node, notification, now, parent};
use crate::{ACCOUNT, ALICE, BOB, BOOK_CLUB, GroupId, Person};

/// When the groups that exist from the start were created.
const LONG_AGO: i64 = 1_600_000_000;

/// Something that a person does to a group.
#[derive(Clone, Copy, Debug)]
pub enum GroupChange<'a> {
    Subject(&'a str),
    /// An empty one deletes it.
    Description(&'a str),
    Add(Person),
    Remove(Person),
    Promote(Person),
    Demote(Person),
    /// The disappearing timer in seconds; 0 turns it off.
    Timer(u32),
    /// Only admins may change the subject, the description and the timer.
    Locked(bool),
    /// Only admins may write.
    AnnounceOnly(bool),
    /// Whoever follows the link has to be approved.
    Approval(bool),
    /// Only admins may add people.
    AdminsAdd(bool),
    /// The link is replaced.
    ResetLink,
    /// Whoever makes this change asks to join.
    AskToJoin,
}

/// A group as the server has it. The settings are those of [`GroupChange`].
#[derive(Clone, Debug)]
pub struct Group {
    pub id: GroupId,
    pub subject: String,
    pub description: String,
    pub members: BTreeSet<Person>,
    pub admins: BTreeSet<Person>,
    /// Who waits for approval.
    pub requests: BTreeSet<Person>,
    pub timer: u32,
    pub locked: bool,
    pub announce_only: bool,
    pub approval: bool,
    pub admins_add: bool,
    /// It holds a community's announcements.
    pub is_announcements: bool,
    /// It stands for a community itself.
    pub is_parent: bool,
    /// The community that it is in.
    pub parent: Option<GroupId>,
    pub(super) picture: Option<Picture>,
    /// The end of its link.
    pub invite: String,
    revoked_invites: Vec<String>,
    /// A change of the description has to name the one that it replaces.
    description_id: Option<String>,
    creator: Person,
    created: i64,
}

pub fn standard() -> BTreeMap<GroupId, Group> {
    [(BOOK_CLUB, Group::existing(BOOK_CLUB, "Book club", &[ALICE, BOB]))].into()
}

impl Group {
    pub fn link(&self) -> String {
        format!("https://chat.whatsapp.com/{}", self.invite)
    }

    /// A group that the account made long ago.
    pub(crate) fn existing(id: GroupId, subject: &str, members: &[Person]) -> Self {
        Self { created: LONG_AGO, ..Self::new(id, subject, ACCOUNT, members) }
    }

    fn new(id: GroupId, subject: &str, creator: Person, members: &[Person]) -> Self {
        Self {
            id,
            subject: subject.to_owned(),
            description: String::new(),
            members: members.iter().copied().chain([creator]).collect(),
            admins: [creator].into(),
            requests: BTreeSet::new(),
            timer: 0,
            locked: false,
            announce_only: false,
            approval: false,
            admins_add: false,
            is_announcements: false,
            is_parent: false,
            parent: None,
            picture: None,
            invite: new_invite(),
            revoked_invites: Vec::new(),
            description_id: None,
            creator,
            created: now(),
        }
    }

    pub(super) fn lets_write(&self, person: Person) -> bool {
        (if self.announce_only { &self.admins } else { &self.members }).contains(&person)
    }

    pub(super) fn lets_edit(&self, person: Person) -> bool {
        (if self.locked { &self.admins } else { &self.members }).contains(&person)
    }

    fn node(&self) -> Node {
        let members = self.members.iter().map(|&person| {
            let rank = if person == self.creator { "superadmin" } else { "admin" };
            participant(person).maybe("type", self.admins.contains(&person).then_some(rank)).build()
        });
        let settings = [
            (!self.description.is_empty()).then(|| self.description_node()),
            (self.timer > 0).then(|| timer(self.timer)),
            self.locked.then(|| node("locked").build()),
            self.announce_only.then(|| node("announcement").build()),
            self.approval.then(|| approval(true)),
            self.is_announcements.then(|| node("default_sub_group").build()),
            self.is_parent.then(|| node("parent").build()),
            self.parent.map(|id| node("linked_parent").attr("jid", id.jid()).build()),
            Some(add_mode(self.admins_add)),
        ];
        node("group")
            .attr("id", self.id.0)
            .attr("subject", &self.subject)
            .attr("s_t", self.created)
            .attr("creation", self.created)
            .attr("creator", self.creator.lid())
            .attr("creator_pn", self.creator.pn())
            .attr("addressing_mode", "lid")
            .attr("size", self.members.len())
            .children(members.chain(settings.into_iter().flatten()))
            .build()
    }

    fn description_node(&self) -> Node {
        let content = match &*self.description {
            "" => node("delete").build(),
            text => leaf("body", text),
        };
        let id = self.description_id.clone().unwrap_or_else(new_id);
        node("description").attr("id", id).attr("t", now()).children([content]).build()
    }

    /// Makes a change, and returns the part of the notice that tells of it.
    fn apply(&mut self, by: Person, change: GroupChange) -> Node {
        let about = |tag, person| parent(tag, [participant(person).build()]);
        match change {
            GroupChange::Subject(subject) => {
                subject.clone_into(&mut self.subject);
                let action = node("subject").attr("subject", subject).attr("s_t", now());
                action.attr("s_o", by.lid()).attr("s_o_pn", by.pn()).build()
            }
            GroupChange::Description(text) => {
                text.clone_into(&mut self.description);
                self.description_id = (!text.is_empty()).then(new_id);
                self.description_node()
            }
            GroupChange::Add(person) => {
                self.requests.remove(&person);
                self.members.insert(person);
                about("add", person)
            }
            GroupChange::Remove(person) => {
                self.members.remove(&person);
                self.admins.remove(&person);
                about("remove", person)
            }
            GroupChange::Promote(person) => {
                self.admins.insert(person);
                about("promote", person)
            }
            GroupChange::Demote(person) => {
                self.admins.remove(&person);
                about("demote", person)
            }
            GroupChange::Timer(seconds) => {
                self.timer = seconds;
                timer(seconds)
            }
            GroupChange::Locked(on) => {
                self.locked = on;
                node(if on { "locked" } else { "unlocked" }).build()
            }
            GroupChange::AnnounceOnly(on) => {
                self.announce_only = on;
                node(if on { "announcement" } else { "not_announcement" })
                    .attr("v_id", now())
                    .build()
            }
            GroupChange::Approval(on) => {
                self.approval = on;
                approval(on)
            }
            GroupChange::AdminsAdd(on) => {
                self.admins_add = on;
                add_mode(on)
            }
            GroupChange::ResetLink => {
                self.revoked_invites.push(std::mem::replace(&mut self.invite, new_invite()));
                node("invite").attr("code", &self.invite).build()
            }
            GroupChange::AskToJoin => {
                self.requests.insert(by);
                let user =
                    node("requested_user").attr("jid", by.lid()).attr("phone_number", by.pn());
                let created =
                    node("created_membership_requests").attr("request_method", "invite_link");
                created.children([user.build()]).build()
            }
        }
    }
}

impl World {
    /// Nobody, for a group that does not exist.
    pub fn members(&self, id: GroupId) -> Vec<Person> {
        self.groups.get(&id).into_iter().flat_map(|group| group.members.iter().copied()).collect()
    }

    /// The group that a user means by its subject or id.
    pub fn find_group(&self, text: &str) -> Option<GroupId> {
        let is_it = |group: &&Group| {
            group.subject.eq_ignore_ascii_case(text) || group.id.to_string() == text
        };
        self.groups.values().find(is_it).map(|group| group.id)
    }

    pub fn group(&mut self, id: GroupId) -> Result<&mut Group> {
        Ok(self.groups.get_mut(&id).ok_or(Refusal(404))?)
    }

    pub fn create_group(
        &mut self,
        by: Person,
        subject: &str,
        members: &[Person],
    ) -> Result<GroupId> {
        members.iter().chain([&by]).for_each(|person| self.directory.add(*person));
        self.found(Group::new(self.next_group_id(), subject, by, members))
    }

    pub fn next_group_id(&self) -> GroupId {
        GroupId(BOOK_CLUB.0 + self.groups.len() as u64)
    }

    fn found(&mut self, group: Group) -> Result<GroupId> {
        let (id, by, members) = (group.id, group.creator, group.members.clone());
        let create = node("create").attr("type", "new").children([group.node()]).build();
        self.groups.insert(id, group);
        self.tell(members, &notice(id, by, create)).map(|()| id)
    }

    /// Changes a group, without asking whether `by` may, and tells everyone whom it concerns.
    pub fn change_group(&mut self, id: GroupId, by: Person, change: GroupChange) -> Result<()> {
        self.directory.add(by);
        let mut told = self.group(id)?.members.clone();
        match change {
            GroupChange::Add(person) => {
                self.directory.add(person);
                told.insert(person);
            }
            GroupChange::ResetLink | GroupChange::AskToJoin => {
                told = self.group(id)?.admins.clone()
            }
            _ => {}
        }
        let action = self.group(id)?.apply(by, change);
        self.tell(told, &notice(id, by, action))
    }
}

fn new_invite() -> String {
    hex::encode_upper(rand::random::<[u8; 11]>())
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

fn approval(on: bool) -> Node {
    let state = node("group_join").attr("state", if on { "on" } else { "off" });
    parent("membership_approval_mode", [state.build()])
}

fn add_mode(admins_only: bool) -> Node {
    let mode = if admins_only { "admin_add" } else { "all_member_add" };
    node("member_add_mode").string_content(mode).build()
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
