//! Pictures, profiles, lists, communities and transcripts.

use std::fs;

use image::ImageFormat;
use wa_sim::{BOB, PhoneChange};

use super::Sample;
use crate::transcripts;
use crate::writes::fixtures;

pub const SAMPLES: &[Sample] = &[
    Sample("pictures set", |bed| {
        fs::write(bed.folder().join("me.png"), fixtures::picture(ImageFormat::Png, 9, 9)).unwrap();
        words!["me", "me.png"]
    }),
    Sample("pictures get", |_| words!["me"]),
    Sample("pictures remove", |_| words!["me"]),
    Sample("contacts profile", |bed| {
        bed.sim.add_business(BOB);
        words!["Bob"]
    }),
    Sample("labels list", |bed| {
        bed.sim.change_on_phone(PhoneChange::Label("7", "Family"));
        bed.until(&["labels", "list"], |list| list["items"].get(0).is_some());
        words![]
    }),
    Sample("labels add", |_| words!["Bob", "Family"]),
    Sample("labels remove", |_| words!["Bob", "Family"]),
    Sample("communities create", |_| words!["Mill Street"]),
    Sample("communities link", |_| words!["Mill Street", "Book club"]),
    Sample("communities list", |_| words![]),
    Sample("communities show", |_| words!["Mill Street"]),
    Sample("communities unlink", |_| words!["Mill Street", "Book club"]),
    // Like a download, a first transcript is something that a read leaves behind.
    Sample("messages transcribe", |bed| {
        bed.settings(transcripts::SCRIPT);
        let id = transcripts::note(bed).id;
        bed.wa(&["messages", "transcribe", "Bob", &id]).ok();
        words!["Bob", id]
    }),
];
