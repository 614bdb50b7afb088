//! Grants, and what their tests share.

mod agents;
mod lifetime;
mod markers;
mod scopes;
mod writes;

use wa_tests::{Bed, Ran, Running};

pub const CLUB: &str = "Book club";
const READ_AND_WRITE: [&str; 4] = ["--read", CLUB, "--write", CLUB];

/// Someone with a token in their environment.
pub struct Holder<'a> {
    bed: &'a Bed,
    pub token: String,
}

impl<'a> Holder<'a> {
    #[track_caller]
    pub fn new(bed: &'a Bed, name: &str, terms: &[&str]) -> Self {
        let made = bed.wa(&[&["grants", "create", name], terms].concat()).item();
        Self { bed, token: made["token"].as_str().unwrap().to_owned() }
    }

    pub fn spawn(&self, args: &[&str]) -> Running {
        Running::start(self.bed.command(args).env("WA_TOKEN", &self.token), "")
    }

    #[track_caller]
    pub fn wa(&self, args: &[&str]) -> Ran {
        self.spawn(args).finish()
    }
}

/// What people's phones have received, once for each message.
pub fn texts(bed: &Bed) -> Vec<String> {
    let mut copies = bed.sim.received();
    copies.dedup_by(|one, other| one.id == other.id);
    copies.into_iter().filter_map(|copy| copy.text).collect()
}
