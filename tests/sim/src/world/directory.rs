//! Who is on WhatsApp, and their phones.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use whatsapp_rust::Jid;

use crate::phone::Phone;
use crate::{ACCOUNT, ALICE, ALICE_OTHER, BOB, OTHER_ACCOUNT, Person, STRANGER};

pub struct Directory {
    people: BTreeMap<u64, Person>,
    /// Numbers that a lookup resolves to someone whose id has other digits.
    aliases: HashMap<u64, Person>,
    /// Made on first use, since keys cost time and most people never need any.
    phones: HashMap<u64, Phone>,
}

impl Directory {
    pub fn standard() -> Self {
        let people = [ACCOUNT, ALICE, BOB, ALICE_OTHER, STRANGER, OTHER_ACCOUNT];
        let people = people.map(|person| (person.number, person)).into();
        Self { people, aliases: HashMap::new(), phones: HashMap::new() }
    }

    pub fn add(&mut self, person: Person) {
        self.people.entry(person.number).or_insert(person);
    }

    pub fn add_alias(&mut self, number: u64, person: Person) {
        self.add(person);
        self.aliases.insert(number, person);
    }

    pub fn by_jid(&self, jid: &Jid) -> Option<Person> {
        self.people.get(&Person::number_of(jid)?).copied()
    }

    pub fn by_dialled_number(&self, number: u64) -> Option<Person> {
        self.aliases.get(&number).or_else(|| self.people.get(&number)).copied()
    }

    /// The person whom a user means by `me`, a full name, a number or an id.
    pub fn find(&self, text: &str) -> Result<Person> {
        let named = || self.people.values().find(|person| person.name.eq_ignore_ascii_case(text));
        (text == "me")
            .then_some(ACCOUNT)
            .or_else(|| named().copied())
            .or_else(|| self.by_dialled_number(text.parse().ok()?))
            .or_else(|| self.by_jid(&text.parse().ok()?))
            .with_context(|| {
                format!("nobody is called {text:?}; give a full name, such as \"Bob Sample\", a number or an id")
            })
    }

    pub fn phone(&mut self, person: Person) -> Result<&mut Phone> {
        Ok(match self.phones.entry(person.number) {
            Entry::Occupied(phone) => phone.into_mut(),
            Entry::Vacant(place) => place.insert(Phone::new()?),
        })
    }
}
