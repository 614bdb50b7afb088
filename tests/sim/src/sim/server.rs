//! Setting up, and reading back, what the server keeps: files, groups, channels and the account.

use std::io::{Read, Write};

use super::Sim;
use crate::{
    ACCOUNT, Account, Channel, ChannelWrite, Chat, ChatState, Group, GroupChange, GroupId,
    MediaKind, Page, Patch, Person, ReadReceipt, StatusPrivacy, wa,
};

/// Files.
impl Sim {
    /// Encrypts a file onto the media host, and returns a message that points to it.
    #[track_caller]
    pub fn attach(&self, kind: MediaKind, file: &[u8], caption: Option<&str>) -> wa::Message {
        self.attach_from(kind, file, caption)
    }

    /// The same for a file of any size.
    #[track_caller]
    pub fn attach_from(
        &self,
        kind: MediaKind,
        file: impl Read,
        caption: Option<&str>,
    ) -> wa::Message {
        let message = super::expect(self.shared.shelf.attach(kind, file, caption));
        self.shared.change(|world| world.media.on_phone.push(message.clone()));
        message
    }

    /// Opens a message's file as a phone does. Panics if a key, a hash or the length is wrong.
    #[track_caller]
    pub fn download(&self, message: &wa::Message) -> Vec<u8> {
        let mut file = Vec::new();
        self.download_to(message, &mut file);
        file
    }

    /// The same for a file of any size.
    #[track_caller]
    pub fn download_to(&self, message: &wa::Message, output: impl Write) {
        super::expect(self.shared.shelf.open(message, output));
    }

    /// From now on the media host answers for this file with `status`: 403, 404 or 410. Asked for
    /// it, the phone uploads it again, unless [`Fault::Reupload`](crate::Fault::Reupload) is set.
    #[track_caller]
    pub fn expire(&self, message: &wa::Message, status: u16) {
        self.act(|world| world.media.expire(message, status));
    }

    /// The ids of the messages whose files the phone was asked for.
    pub fn reupload_requests(&self) -> Vec<String> {
        self.shared.read(|world| world.log.reupload_requests.clone())
    }
}

/// Pictures and web pages.
impl Sim {
    #[track_caller]
    pub fn set_picture(&self, of: impl Into<Chat>, jpeg: &[u8]) {
        self.act(|world| world.set_picture(of.into(), jpeg));
    }

    #[track_caller]
    pub fn picture(&self, of: impl Into<Chat>) -> Option<Vec<u8>> {
        self.act(|world| world.read_picture(of.into()))
    }

    /// Returns its address.
    pub fn host_page(&self, name: &str, page: Page) -> String {
        self.shared.change(|world| world.pages.insert(name.to_owned(), page));
        format!("{}/pages/{name}", self.url())
    }

    pub fn page_requests(&self) -> usize {
        self.shared.read(|world| world.log.page_requests)
    }
}

/// Groups.
impl Sim {
    /// `by` makes a group, as its admin, with the account and `members`.
    #[track_caller]
    pub fn create_group(&self, by: Person, subject: &str, members: &[Person]) -> GroupId {
        self.create_foreign_group(by, subject, &[members, &[ACCOUNT]].concat())
    }

    /// One that the account made long ago, so that no notice tells of it.
    pub fn add_old_group(&self, subject: &str, members: &[Person]) -> GroupId {
        self.shared.change(|world| {
            let id = world.next_group_id();
            world.groups.insert(id, Group::existing(id, subject, members));
            id
        })
    }

    /// As `create_group`, but without the account, which can then join by the group's link.
    #[track_caller]
    pub fn create_foreign_group(&self, by: Person, subject: &str, members: &[Person]) -> GroupId {
        self.act(|world| world.create_group(by, subject, members))
    }

    /// The announcements of a community, with the account, `by` as admin, and `members`.
    #[track_caller]
    pub fn create_announcements(&self, by: Person, subject: &str, members: &[Person]) -> GroupId {
        self.act(|world| {
            let id = world.create_group(by, subject, &[members, &[ACCOUNT]].concat())?;
            world.group(id)?.is_announcements = true;
            Ok(id)
        })
    }

    /// A community of `by` with the account in it. Returns the id of its parent group.
    #[track_caller]
    pub fn create_community(&self, by: Person, subject: &str) -> GroupId {
        self.act(|world| {
            let id = world.create_group(by, subject, &[ACCOUNT])?;
            world.found_community(id).map(|()| id)
        })
    }

    #[track_caller]
    pub fn link_group(&self, community: GroupId, group: GroupId, by: Person, links: bool) {
        self.act(|world| world.link_group(community, group, by, links));
    }

    #[track_caller]
    pub fn change_group(&self, group: GroupId, by: Person, change: GroupChange) {
        self.act(|world| world.change_group(group, by, change));
    }

    #[track_caller]
    pub fn group(&self, id: GroupId) -> Group {
        self.act(|world| world.group(id).cloned())
    }

    pub fn groups(&self) -> Vec<Group> {
        self.shared.read(|world| world.groups.values().cloned().collect())
    }

    /// Adding this person to any group fails with `code`: 403 for their privacy settings, 408 if
    /// they left it recently, 401 if they blocked the account.
    pub fn refuse_adding(&self, person: Person, code: u16) {
        self.shared.change(|world| world.faults.unaddable.insert(person, code));
    }
}

/// Channels. A [`Post`](crate::Post) in one's chat is published there.
impl Sim {
    /// A channel that only its owner follows.
    pub fn create_channel(&self, owner: Person, name: &str) -> Channel {
        self.shared.change(|world| world.create_channel(owner, name))
    }

    #[track_caller]
    pub fn follow_channel(&self, chat: Chat, follower: Person) {
        self.act(|world| Ok(world.channel(chat)?.followers.insert(follower)));
    }

    #[track_caller]
    pub fn channel(&self, chat: Chat) -> Channel {
        self.act(|world| world.channel(chat).cloned())
    }

    pub fn channel_writes(&self) -> Vec<ChannelWrite> {
        self.shared.read(|world| world.log.channel_writes.clone())
    }
}

/// What else devices changed or said.
impl Sim {
    pub fn account(&self) -> Account {
        self.shared.change(|world| world.account(ACCOUNT).clone())
    }

    pub fn set_about(&self, person: Person, about: &str) {
        self.shared.change(|world| world.account(person).about = Some(about.to_owned()));
    }

    pub fn set_status_privacy(&self, privacy: StatusPrivacy) {
        self.shared.change(|world| world.account(ACCOUNT).status_privacy = privacy);
    }

    /// The owner turns read receipts off on the phone.
    pub fn hide_read_receipts(&self) {
        self.shared.change(|world| world.account(ACCOUNT).privacy.insert("readreceipts", "none"));
    }

    /// Every app-state change from a device, as its phone decrypted it.
    pub fn patches(&self) -> Vec<Patch> {
        self.shared.read(|world| world.log.patches.clone())
    }

    pub fn read_receipts(&self) -> Vec<ReadReceipt> {
        self.shared.read(|world| world.log.read_receipts.clone())
    }

    pub fn chat_states(&self) -> Vec<(Chat, ChatState)> {
        self.shared.read(|world| world.log.chat_states.clone())
    }
}
