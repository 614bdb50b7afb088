//! Transcripts, with a script in the place of the speech engine. tests/media has the real one.

use std::fs;

use serde_json::{Value, json};
use wa_sim::{ACCOUNT, BOB, MediaKind, Post};
use wa_tests::{Bed, PROFILE, column};

use crate::mcp::Agent;
use crate::writes::fixtures;

/// It says what it was given: the file's first bytes, the language and its own niceness.
pub const SCRIPT: &str = r#"speech_program = ["sh", "-c", 'echo "pelican $(head -c 4 "$1") $2 $(nice)"', "sh", "{file}", "{language}"]"#;

pub fn note(bed: &Bed) -> Post {
    let post = Post::new(BOB, bed.sim.attach(MediaKind::Voice, &fixtures::opus(2), None));
    bed.receive([&post]);
    post
}

fn words(message: &Value) -> Vec<&str> {
    message["transcript"]["text"].as_str().unwrap_or_default().split(' ').collect()
}

#[test]
fn a_transcript_is_stored_found_and_shown_everywhere_as_machine_made() {
    let bed = Bed::linked();
    bed.settings(SCRIPT);
    let post = note(&bed);
    let message = bed.wa(&["messages", "transcribe", "Bob", &post.id]).item();
    assert_eq!(words(&message)[..3], ["pelican", "RIFF", "auto"]);
    assert_eq!(
        json!([message["text"], message["transcript"]["machine_made"]]),
        json!([null, true])
    );
    let transcript = &message["transcript"];

    bed.settings(r#"speech_program = ["false", "{file}"]"#);
    bed.restart_daemon();
    assert_eq!(
        bed.wa(&["messages", "transcribe", "Bob", &post.id]).item()["transcript"],
        *transcript
    );
    assert_eq!(bed.messages("Bob").pop().unwrap()["transcript"], *transcript);
    let found =
        bed.until(&["search", "messages", "pelican"], |found| found["items"].get(0).is_some());
    assert!(found.to_string().contains("machine_made"), "{found:#}");
    let exported = bed.wa(&["store", "export"]).lines();
    assert!(exported.iter().any(|line| line["transcript"] == *transcript));
    for format in ["markdown", "html"] {
        let page = bed.wa(&["store", "export", "Bob", "--format", format]).stdout;
        assert!(page.to_lowercase().contains("machine") && page.contains("pelican"), "{page}");
    }
    let feed = bed.spawn(&["watch", "--after", "start", "--events"]);
    let change =
        std::iter::repeat_with(|| feed.line()).find(|change| change["event"] == "transcript");
    assert_eq!(change.unwrap()["message"]["transcript"], *transcript);
    let mut agent = Agent::connect(&bed, &[]);
    let answer = agent.call("wa_messages_transcribe", json!({ "chat": "Bob", "id": post.id }));
    assert_eq!(answer["item"]["transcript"], *transcript);
    assert!(!bed.log().contains("pelican"));
}

#[test]
fn a_transcript_goes_with_its_message() {
    let bed = Bed::linked();
    bed.settings(SCRIPT);
    let post = note(&bed);
    bed.wa(&["messages", "transcribe", "Bob", &post.id]).ok();
    let search = ["search", "messages", "pelican"];
    bed.until(&search, |found| found["items"].get(0).is_some());
    bed.receive([&post.revoke(BOB)]);
    assert_eq!(bed.message("Bob", &post.id)["transcript"], json!(null));
    bed.until(&search, |found| found["items"] == json!([]));
    assert!(!bed.wa(&["store", "export"]).stdout.contains("pelican"));
    let left = fs::read_dir(bed.profile_folder(PROFILE)).unwrap().flatten();
    assert!(
        !left
            .into_iter()
            .any(|entry| entry.file_name().to_string_lossy().starts_with("transcribing"))
    );
}

#[test]
fn with_the_setting_arriving_notes_are_transcribed_at_low_priority() {
    let bed = Bed::linked();
    bed.settings(&format!("{SCRIPT}\ntranscribe_voice_notes = true"));
    bed.restart_daemon();
    let own =
        Post::new(ACCOUNT, bed.sim.attach(MediaKind::Voice, &fixtures::opus(1), None)).in_chat(BOB);
    let damaged = Post::new(BOB, bed.sim.attach(MediaKind::Voice, &fixtures::opus(1)[..60], None));
    bed.receive([&own, &damaged]);
    let post = note(&bed);
    let shown = bed
        .until(&["messages", "show", "Bob", &post.id], |it| it["item"]["transcript"].is_object());
    assert_eq!(words(&shown["item"]), ["pelican", "RIFF", "auto", "19"]);
    assert_eq!(bed.message("Bob", &own.id)["transcript"], json!(null));

    let again = bed.wa(&["messages", "transcribe", "Bob", &post.id, "--language", "pt-BR"]).item();
    assert_eq!(words(&again)[2], "pt");
    // Only the first is news.
    bed.receive([&Post::text(BOB, "end")]);
    let feed = bed.wa(&["watch", "--after", "start", "--incoming", "--count", "4"]).lines();
    assert_eq!(
        column(&json!({ "items": feed }), "event"),
        ["message", "message", "transcript", "message"]
    );

    let readonly = r#"permissions."*" = "readonly""#;
    bed.settings(&format!("{SCRIPT}\n{readonly}"));
    let again = bed.wa(&["messages", "transcribe", "Bob", &post.id, "--language", "ja"]).item();
    assert_eq!([words(&again)[2], words(&bed.message("Bob", &post.id))[2]], ["ja", "pt"]);
}

#[test]
fn notes_wait_for_an_engine_that_is_missing() {
    let bed = Bed::linked();
    bed.settings("transcribe_voice_notes = true\nspeech_program = ['./absent', '{file}']");
    bed.restart_daemon();
    let post = note(&bed);
    bed.until(&["doctor"], |diagnosis| {
        column(&json!({ "items": diagnosis["item"]["workers"] }), "reason")
            .contains(&"speech.unavailable".into())
    });
    bed.settings(&format!("{SCRIPT}\ntranscribe_voice_notes = true"));
    bed.restart_daemon();
    bed.until(&["messages", "show", "Bob", &post.id], |it| it["item"]["transcript"].is_object());
}

#[test]
fn what_goes_wrong_is_named_with_the_next_step() {
    let bed = Bed::linked();
    let post = note(&bed);
    let transcribe = ["messages", "transcribe", "Bob", &post.id];
    let error = bed.wa(&transcribe).fails(3, "speech.unavailable");
    let advice = error["message"].as_str().unwrap();
    // Where the engine is installed for all users, the bed's home still has no model.
    assert!(
        advice.contains("packaging/install-speech") || advice.contains("wa-speech fetch"),
        "{advice}"
    );

    bed.settings(r#"speech_program = ["sh", "-c", "echo out of memory >&2; exit 7", "{file}"]"#);
    let error = bed.wa(&transcribe).fails(2, "speech.failed");
    assert!(error["message"].as_str().unwrap().contains("out of memory"), "{error}");
    bed.wa(&[&transcribe[..], &["--language=$(id)"]].concat()).fails(2, "usage.invalid-value");
    let text = bed.sim.say(BOB, "typed");
    bed.sim.wait_delivered();
    bed.wa(&["messages", "transcribe", "Bob", &text]).fails(6, "media.none");
    assert_eq!(bed.message("Bob", &post.id)["transcript"], json!(null));
}
