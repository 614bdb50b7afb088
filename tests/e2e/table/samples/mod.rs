//! One working invocation of each command, a file for each area.
//!
//! An area's samples run in order in one linked bed. To add an area, write a file with a `SAMPLES`
//! list, and name it in both places below.

/// A sample's arguments.
macro_rules! words {
    ($($word:expr),* $(,)?) => { vec![$($word.to_string()),*] };
}

mod archive;
mod local;
mod outbox;
mod profiles;
mod reading;
mod sending;
mod webhooks;
mod workflows;
mod writing;

macro_rules! areas {
    ($($area:ident)*) => {
        pub const AREAS: &[&[Sample]] = &[$($area::SAMPLES),*];

        $(#[test]
        fn $area() {
            super::check($area::SAMPLES);
        })*
    };
}

areas! {
    archive
    local
    outbox
    profiles
    reading
    sending
    webhooks
    writing
    workflows
}

/// A command's path, and a function that prepares the bed and gives the words after the path.
/// The command must then succeed, and a list must not be empty.
pub struct Sample(pub &'static str, pub fn(&wa_tests::Bed) -> Vec<String>);
