//! What the server keeps for an account: its about text, its blocklist and its privacy settings.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use whatsapp_rust::wacore_binary::Node;

use super::World;
use super::iq::Refusal;
use super::profiles::Picture;
use crate::Person;
use crate::stanza::{NodeExt, new_id, node, notification, now, parent};

const AUDIENCES: &[&str] = &["all", "contacts", "contact_blacklist", "none"];
/// Each privacy setting with its values, the default first.
const PRIVACY: [(&str, &[&str]); 8] = [
    ("last", AUDIENCES),
    ("profile", AUDIENCES),
    ("status", AUDIENCES),
    ("groupadd", AUDIENCES),
    ("online", &["all", "match_last_seen"]),
    ("readreceipts", &["all", "none"]),
    ("calladd", &["all", "known"]),
    ("messages", &["all", "contacts"]),
];

#[derive(Clone, Debug)]
pub struct Account {
    /// The push name, as the phone has it.
    pub name: String,
    pub about: Option<String>,
    pub(super) picture: Option<Picture>,
    /// The name that WhatsApp has checked, if it is a business.
    pub verified_name: Option<String>,
    pub blocked: BTreeSet<Person>,
    /// By the names on the wire, as in `last` → `contacts`.
    pub privacy: BTreeMap<&'static str, &'static str>,
    pub status_privacy: StatusPrivacy,
    /// Its phone has moved its chats from numbers to LIDs.
    pub is_lid_migrated: bool,
}

/// Who may see the account's status updates. The posting device has to apply it.
#[derive(Clone, Debug)]
pub enum StatusPrivacy {
    Contacts,
    Except(BTreeSet<Person>),
    Only(BTreeSet<Person>),
}

impl StatusPrivacy {
    fn node(&self) -> Node {
        let (kind, people) = match self {
            Self::Contacts => ("contacts", None),
            Self::Except(people) => ("blacklist", Some(people)),
            Self::Only(people) => ("whitelist", Some(people)),
        };
        let user = |person: &Person| node("user").attr("jid", person.pn()).build();
        let list = node("list").attr("type", kind).attr("default", "true");
        list.children(people.into_iter().flatten().map(user)).build()
    }
}

impl Account {
    fn blocklist(&self) -> Node {
        let item = |person: &Person| node("item").attr("jid", person.lid()).build();
        node("list").attr("dhash", new_id()).children(self.blocked.iter().map(item)).build()
    }

    fn set_privacy(&mut self, asked: &Node) -> Result<Node> {
        let (name, values) =
            PRIVACY.into_iter().find(|(name, _)| asked.is("name", name)).ok_or(Refusal(400))?;
        let value = values.iter().find(|value| asked.is("value", value)).ok_or(Refusal(400))?;
        self.privacy.insert(name, value);
        Ok(parent("privacy", [category((&name, value))]))
    }
}

impl World {
    pub fn account(&mut self, owner: Person) -> &mut Account {
        self.accounts.entry(owner).or_insert_with(|| Account {
            name: owner.name.to_owned(),
            about: None,
            picture: None,
            verified_name: None,
            blocked: BTreeSet::new(),
            status_privacy: StatusPrivacy::Contacts,
            is_lid_migrated: true,
            privacy: PRIVACY.map(|(name, values)| (name, values[0])).into(),
        })
    }

    pub(super) fn answer_account_request(
        &mut self,
        owner: Person,
        iq: &Node,
    ) -> Result<Option<Node>> {
        Ok(match (&*iq.text("xmlns")?, &*iq.text("type")?, iq.topic()) {
            ("blocklist", "get", _) => Some(self.account(owner).blocklist()),
            ("blocklist", "set", "item") => Some(self.block(owner, iq.child("item")?)?),
            ("privacy", "get", "privacy") => {
                Some(parent("privacy", self.account(owner).privacy.iter().map(category)))
            }
            ("privacy", "set", "privacy") => {
                Some(self.account(owner).set_privacy(iq.child("privacy")?.child("category")?)?)
            }
            ("privacy", "set", "tokens") => None,
            // Who may see the account's statuses.
            ("status", "get", "privacy") => {
                Some(parent("privacy", [self.account(owner).status_privacy.node()]))
            }
            _ => bail!("unknown query"),
        })
    }

    /// Hands the account's devices the token by which they show that `from` knows the account.
    pub fn grant_token(&mut self, from: Person, token: &[u8]) -> Result<()> {
        self.tokens.insert(from, token.to_vec());
        let token = node("token").attr("type", "trusted_contact").attr("t", now()).bytes(token);
        let notice = notification("privacy_token", from.lid());
        self.announce(&notice.children([parent("tokens", [token.build()])]).build())
    }

    fn block(&mut self, owner: Person, item: &Node) -> Result<Node> {
        let jid = item.jid("jid")?;
        ensure!(jid.is_lid(), "the blocklist takes LIDs");
        let person = self.directory.by_jid(&jid).ok_or(Refusal(404))?;
        let account = self.account(owner);
        match &*item.text("action")? {
            "block" => account.blocked.insert(person),
            "unblock" => account.blocked.remove(&person),
            other => bail!("unknown action `{other}`"),
        };
        Ok(account.blocklist())
    }
}

fn category((name, value): (&&str, &&str)) -> Node {
    node("category").attr("name", *name).attr("value", *value).build()
}
