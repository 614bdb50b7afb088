//! The details of an error that wa itself acts on. Each has its key and its type here, for the
//! side that sets it and the side that reads it.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};
use wa_proto::v1::Step;

pub struct Detail<T> {
    pub key: &'static str,
    value: PhantomData<fn() -> T>,
}

const fn detail<T>(key: &'static str) -> Detail<T> {
    Detail { key, value: PhantomData }
}

/// What to run next.
pub const NEXT: Detail<Vec<Step>> = detail("next");
/// The code with which the server refused.
pub const SERVER_CODE: Detail<u16> = detail("code");
/// The status with which the media host answered.
pub const HTTP_STATUS: Detail<u16> = detail("status");
/// The line of a file that is at fault, from 1.
pub const LINE: Detail<usize> = detail("line");
/// How many of the hour's sends a write needs.
pub const COST: Detail<u32> = detail("cost");
/// The store that is damaged, or whose disk fails.
pub const STORE_PATH: Detail<String> = detail("path");
/// The chats that a name fits.
pub const CANDIDATES: Detail<Vec<Candidate>> = detail("candidates");
/// The workflow scope that the error concerns.
pub const SCOPE_ID: Detail<String> = detail("id");
/// The key whose level refuses the command, or asks first.
pub const PERMISSION: Detail<String> = detail("permission");
/// What to ask the person whose yes is needed.
pub const QUESTION: Detail<String> = detail("question");
/// The flag that gives that yes.
pub const CONSENT: Detail<Consent> = detail("flag");

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Candidate {
    pub id: String,
    pub title: String,
    pub kind: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Consent {
    #[serde(rename = "--yes")]
    Yes,
    #[serde(rename = "--allow-dangerous")]
    AllowDangerous,
}

impl Consent {
    pub fn flag(self) -> &'static str {
        match self {
            Self::Yes => "--yes",
            Self::AllowDangerous => "--allow-dangerous",
        }
    }
}
