//! What needs other programs: ffmpeg, and the speech engine with its model. `run` installs them.

mod conversions;
mod metadata;
mod speech;

use std::fs;

use serde_json::Value;
use wa_sim::wa;
use wa_tests::{Bed, Ran, Running};

/// Runs a line of shell in the bed's folder, and gives its output.
#[track_caller]
fn shell(bed: &Bed, line: &str) -> String {
    let ran = Running::start(bed.program("sh").args(["-ec", line]), "").finish();
    assert_eq!(ran.code, 0, "{line}: {ran:#?}");
    ran.stdout
}

fn send_with_ffmpeg(bed: &Bed, words: &[&str]) -> Ran {
    let mut command = bed.command(&["messages", "send", "Bob", "--timeout=2m", "--file"]);
    Running::start(command.args(words).env_remove("WA_FFMPEG"), "").finish()
}

/// The message on Bob's phone, whose file is then in `arrived`.
#[track_caller]
fn arrives(bed: &Bed, words: &[&str]) -> wa::Message {
    let before = bed.sim.received().len();
    send_with_ffmpeg(bed, words).ok();
    let message = bed.sim.wait_received(before + 1).remove(before).message;
    fs::write(bed.folder().join("arrived"), bed.sim.download(&message)).unwrap();
    message
}

/// What ffprobe says of the streams of `arrived`.
fn streams(bed: &Bed) -> Value {
    let json = shell(bed, "ffprobe -v error -show_streams -of json arrived");
    serde_json::from_str::<Value>(&json).unwrap()["streams"].take()
}
