//! Finds the chat or person that an argument means: an id, a phone number, `me` or a name.

use std::rc::Rc;

use redb::ReadableTable;
use wa_common::details::Candidate;
use wa_common::error::{quoted, shorten};
use wa_common::{Error, Reason, details};
use wa_proto::Named;
use wa_proto::v1::ChatKind;

use super::names::{Names, fold};
use super::reader::Reader;
use super::records::Party;
use super::tables::{NAMES, NOBODY, PartyNo, STATUS};
use super::viewer::Viewer;
use crate::ids::{ChatId, Server};
use crate::store::{Abort, TxResult};

/// Error details must fit gRPC's trailers.
const MAX_CANDIDATES: usize = 10;

/// A chat or person that a write reaches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub id: ChatId,
    pub title: String,
    /// `None` for an id or number that the archive does not know.
    pub party: Option<PartyNo>,
}

impl Target {
    pub fn of(party: &Party) -> Self {
        let known = Some(party.no).filter(|&no| no != NOBODY);
        Self { id: party.chat_id(), title: party.name(), party: known }
    }
}

/// How well a name fits, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    None,
    Part,
    Words,
    Whole,
}

fn fit<const N: usize>(names: [&str; N], query: &str) -> Fit {
    let one = |name: &str| {
        let is_edge = |rest: Option<char>| rest.is_none_or(|c| c == ' ');
        let fits = name.match_indices(query).map(|(start, _)| {
            let before = &name[..start];
            let after = &name[start + query.len()..];
            match (is_edge(before.chars().next_back()), is_edge(after.chars().next())) {
                _ if name == query => Fit::Whole,
                (true, true) => Fit::Words,
                _ => Fit::Part,
            }
        });
        fits.max().unwrap_or(Fit::None)
    };
    if query.is_empty() {
        return Fit::None;
    }
    names.into_iter().map(one).max().unwrap_or(Fit::None)
}

struct Match {
    party: Rc<Party>,
    /// By a name that the account's owner gave.
    given: Fit,
    /// By a name that someone else chose.
    claimed: Fit,
}

impl Match {
    fn best(&self) -> Fit {
        self.given.max(self.claimed)
    }
}

/// What an argument may name. To a grant, all else does not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// A chat to read.
    Source,
    /// A chat to write to.
    Target,
    /// Someone whose chat the viewer knows.
    Contact,
    /// Also someone who is known only from a group.
    Person,
}

impl Reader<'_> {
    /// The chat that a read means.
    pub fn resolve_chat(&self, text: &str) -> TxResult<Rc<Party>> {
        self.resolve(text, Role::Source)
    }

    /// The person that a read means, who may be known only from a group.
    pub fn resolve_person(&self, text: &str) -> TxResult<Rc<Party>> {
        self.resolve(text, Role::Person)
    }

    /// The same, but a grant finds only those whose chat it has.
    pub fn resolve_contact(&self, text: &str) -> TxResult<Rc<Party>> {
        self.resolve(text, Role::Contact)
    }

    fn resolve(&self, text: &str, role: Role) -> TxResult<Rc<Party>> {
        let exact = self.exact(text, role)?;
        if let Some(party) = exact.as_ref().filter(|party| party.no != NOBODY) {
            return Ok(Rc::clone(party));
        }
        let mut matches = self.matches(text, true, role)?;
        if role != Role::Source {
            matches.extend(self.matches(text, false, role)?);
            matches.retain(|found| found.party.kind() == ChatKind::Private);
        }
        // An unknown number is a name only if it is someone's whole name.
        if exact.is_some() || matches.iter().any(|found| found.best() == Fit::Whole) {
            matches.retain(|found| found.best() == Fit::Whole);
        }
        if matches.is_empty() && exact.is_none() && matches!(self.viewer, Viewer::Agent) {
            matches = self.agent_alias_matches(text)?;
        }
        only(text, &matches)?.ok_or_else(|| not_found(text).into())
    }

    fn can_be(&self, party: &Party, role: Role) -> TxResult<bool> {
        match role {
            Role::Source => Ok(self.reads(party.no)),
            Role::Target | Role::Contact => Ok(self.knows_chat(party)),
            Role::Person => self.knows_person(party),
        }
    }

    /// The chat that a write means. Other people choose titles and push names, so those count for
    /// less here, and an agent's alias not at all. An unknown id or number is a target too.
    pub fn resolve_target(&self, text: &str) -> TxResult<Target> {
        self.resolve_strictly(text, Role::Target)
    }

    /// By the same rules, someone whose answer is to count. They may be known only from a group.
    pub fn resolve_approver(&self, text: &str) -> TxResult<Target> {
        self.resolve_strictly(text, Role::Person)
    }

    fn resolve_strictly(&self, text: &str, role: Role) -> TxResult<Target> {
        let party = match self.exact(text, role)? {
            Some(party) => party,
            None => self.named_for_writing(text, role)?,
        };
        if !self.can_be(&party, role)? {
            return Err(not_found(text).into());
        }
        let is_unknown = party.no == NOBODY;
        match party.chat_id().server() {
            Server::Status | Server::Other if is_unknown => Err(not_found(text).into()),
            Server::Status | Server::Other => {
                let way = if party.id.ends_with(ChatId::IMPORTED_CHAT) {
                    "`store prune --chat CHAT --older-than 0s` removes it"
                } else {
                    "Choose another"
                };
                let message = format!("The chat {} can only be read. {way}.", party.id);
                Err(Error::new(Reason::InvalidValue, message).into())
            }
            _ => Ok(Target::of(&party)),
        }
    }

    fn named_for_writing(&self, text: &str, role: Role) -> TxResult<Rc<Party>> {
        let mut matches = self.matches(text, true, role)?;
        let near: Vec<_> = matches.iter().map(|found| Rc::clone(&found.party)).collect();
        for found in matches.iter_mut().filter(|found| found.party.given_name().is_some()) {
            // Lists never show this name, so it is not what the caller read.
            found.claimed = Fit::None;
        }
        matches.retain(|found| found.best() >= Fit::Words);
        let is_titled = |found: &Match| found.party.kind() != ChatKind::Private;
        if !matches.iter().any(is_titled) {
            // A stranger's name never wins, but the caller may have meant it if it fits better.
            let best = matches.iter().map(|found| found.given).max().unwrap_or(Fit::None);
            matches
                .retain(|found| best > Fit::None && (found.given == best || found.claimed > best));
        }
        only(text, &matches)?.ok_or_else(|| {
            let error = if near.is_empty() { not_found(text) } else { too_loose(text) };
            error.with(details::CANDIDATES, candidates(near.iter())).into()
        })
    }

    /// What `me`, an id or a number names. One that the archive lacks is a party without a number.
    fn exact(&self, text: &str, role: Role) -> TxResult<Option<Rc<Party>>> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("me") {
            return match self.account()? {
                Some(me) if self.can_be(&me, role)? => Ok(Some(me)),
                _ => Err(not_found(text).into()),
            };
        }
        let Some(id) = ChatId::of_argument(text) else { return Ok(None) };
        let known = match self.party_of(&id)? {
            Some(party) if party.no != STATUS && self.can_be(&party, role)? => Some(party),
            _ => None,
        };
        // A name can look like an id, as an e-mail address does.
        let is_name = known.is_none() && id.server() == Server::Other;
        Ok((!is_name).then(|| known.unwrap_or_else(|| Party::unknown(&id).into())))
    }

    fn matches(&self, text: &str, familiar: bool, role: Role) -> TxResult<Vec<Match>> {
        let query = fold(text);
        let mut matches = Vec::new();
        for ((is_familiar, no), folded) in self.all_names()?.containing(&query) {
            if is_familiar == familiar {
                let names = Names::parse(folded);
                let given = fit(names.given, &query);
                let claimed = fit(names.claimed, &query);
                let party = self.party(no)?;
                if self.can_be(&party, role)? {
                    matches.push(Match { party, given, claimed });
                }
            }
        }
        matches.retain(|found| found.best() > Fit::None);
        Ok(matches)
    }

    fn agent_alias_matches(&self, text: &str) -> TxResult<Vec<Match>> {
        let query = fold(text);
        let mut matches = Vec::new();
        for entry in self.tx.open_table(NAMES)?.iter()? {
            let (key, folded) = entry?;
            let claimed = fit([Names::parse(folded.value()).agent_alias], &query);
            if claimed > Fit::None {
                matches.push(Match {
                    party: self.party(key.value().1)?,
                    given: Fit::None,
                    claimed,
                });
            }
        }
        Ok(matches)
    }

    /// The people with a given name that contains `text`, each with the name that sorts them.
    pub fn contacts(&self, text: &str) -> TxResult<Vec<(String, PartyNo)>> {
        let query = fold(text);
        let is_agent = matches!(self.viewer, Viewer::Agent);
        let table = self.tx.open_table(NAMES)?;
        let mut contacts = Vec::new();
        // Only an agent's alias can make a contact of someone who is not familiar.
        for entry in table.range((!is_agent, 0)..)? {
            let (key, folded) = entry?;
            let no = key.value().1;
            let names = Names::parse(folded.value());
            let agent_alias = if is_agent { names.agent_alias } else { "" };
            let mut given = [agent_alias].into_iter().chain(names.given);
            let fits = given.clone().chain(names.claimed).any(|name| name.contains(&query));
            if let Some(name) = given.find(|name| !name.is_empty())
                && fits
                && (self.visible.is_none() || self.knows_chat(&*self.party(no)?))
            {
                contacts.push((name.to_owned(), no));
            }
        }
        contacts.sort();
        Ok(contacts)
    }
}

fn only(text: &str, matches: &[Match]) -> Result<Option<Rc<Party>>, Abort> {
    if matches.len() < 2 {
        return Ok(matches.first().map(|found| Rc::clone(&found.party)));
    }
    let message = format!(
        "{} fits {} chats. Repeat the command with one of their ids.",
        quoted(text),
        matches.len()
    );
    let parties = matches.iter().map(|found| &found.party);
    Err(Error::new(Reason::ChatAmbiguous, message)
        .with(details::CANDIDATES, candidates(parties))
        .into())
}

fn candidates<'a>(parties: impl Iterator<Item = &'a Rc<Party>>) -> Vec<Candidate> {
    let describe = |party: &Rc<Party>| Candidate {
        id: party.id.clone(),
        title: shorten(&party.name(), 48),
        kind: party.kind().name().to_owned(),
    };
    parties.take(MAX_CANDIDATES).map(describe).collect()
}

fn not_found(text: &str) -> Error {
    Error::new(Reason::ChatNotFound, format!("No chat fits {}.", quoted(text)))
}

fn too_loose(text: &str) -> Error {
    let message = format!(
        "{} is not exact enough for a write, which needs whole words of a name from the address \
         book, an alias or a group's title. Give those, or the id.",
        quoted(text)
    );
    Error::new(Reason::ChatNotFound, message)
}
