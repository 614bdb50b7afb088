//! The people, groups and chats of the simulated world, and their ids.

use std::fmt;

use serde::{Deserialize, Serialize};
use whatsapp_rust::{Jid, Server};

/// The account that devices link to. A post from it is written on its own phone.
pub const ACCOUNT: Person = Person::new("Robin Owner", 15550100000);
pub const ALICE: Person = Person::new("Alice Example", 15550100001);
pub const BOB: Person = Person::new("Bob Sample", 15550100002);
pub const ALICE_OTHER: Person = Person::new("Alice Other", 15550100003);
/// On WhatsApp, but not in the address book and with no chat yet.
pub const STRANGER: Person = Person::new("Casey Stranger", 15550100009);
/// A second account, with no chats or contacts, that a device can link to instead.
pub const OTHER_ACCOUNT: Person = Person::new("Taylor Second", 15550100050);
pub const NOT_ON_WHATSAPP: u64 = 15550100099;
/// The account (as admin), Alice Example and Bob.
pub const BOOK_CLUB: GroupId = GroupId(120363000000000001);
/// The contacts that the account's phone syncs to a new device.
pub const ADDRESS_BOOK: [Person; 3] = [ALICE, BOB, ALICE_OTHER];

/// A LID is the number plus this, so that either is easy to recognise from the other.
const LID_OFFSET: u64 = 100_000_000_000_000 - ACCOUNT.number;

/// Someone with a WhatsApp account and one phone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Person {
    pub number: u64,
    /// Their push name, and their name in the address book if they are in it.
    pub name: &'static str,
}

impl Person {
    pub const fn new(name: &'static str, number: u64) -> Self {
        Self { number, name }
    }

    /// Their LID, as in `100000000000001@lid`.
    pub fn id(self) -> String {
        self.lid().to_string()
    }

    pub fn lid(self) -> Jid {
        Jid::lid((self.number + LID_OFFSET).to_string())
    }

    pub fn pn(self) -> Jid {
        Jid::pn(self.number.to_string())
    }

    pub(crate) fn jid(self, addressing: Addressing) -> Jid {
        if addressing.by_lid() { self.lid() } else { self.pn() }
    }

    /// The number behind either form of a person's id.
    pub(crate) fn number_of(jid: &Jid) -> Option<u64> {
        let user: u64 = jid.user.parse().ok()?;
        match jid.server {
            Server::Pn => Some(user),
            Server::Lid => user.checked_sub(LID_OFFSET),
            _ => None,
        }
    }
}

/// The digits of a group's id. It prints as the whole id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupId(pub u64);

impl GroupId {
    pub fn jid(self) -> Jid {
        Jid::group(self.0.to_string())
    }
}

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.jid().fmt(f)
    }
}

/// A chat, as the account sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Chat {
    Private(Person),
    Group(GroupId),
    Status,
    /// The digits of an `@newsletter` id.
    Channel(u64),
}

impl Chat {
    /// The chat's id; a person's is their LID.
    pub fn id(self) -> String {
        self.jid(Addressing::Lid).to_string()
    }

    pub(crate) fn jid(self, addressing: Addressing) -> Jid {
        match self {
            Self::Private(person) => person.jid(addressing),
            Self::Group(group) => group.jid(),
            Self::Status => Jid::status_broadcast(),
            Self::Channel(id) => Jid::newsletter(id.to_string()),
        }
    }

    /// Whether a message here names its author apart from the chat.
    pub(crate) fn has_participants(self) -> bool {
        matches!(self, Self::Group(_) | Self::Status)
    }
}

impl From<Person> for Chat {
    fn from(person: Person) -> Self {
        Self::Private(person)
    }
}

impl From<GroupId> for Chat {
    fn from(group: GroupId) -> Self {
        Self::Group(group)
    }
}

/// Which of a person's two ids a stanza uses, and whether it reveals the other.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
pub enum Addressing {
    /// The LID, with the number beside it.
    #[default]
    Lid,
    /// The number, with the LID beside it.
    Pn,
    /// The LID alone.
    LidOnly,
    /// The number alone.
    PnOnly,
}

impl Addressing {
    pub(crate) fn by_lid(self) -> bool {
        matches!(self, Self::Lid | Self::LidOnly)
    }

    pub(crate) fn reveals_mapping(self) -> bool {
        matches!(self, Self::Lid | Self::Pn)
    }
}
