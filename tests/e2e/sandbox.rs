//! `wa-sim sandbox`: what its command finds, the files that it can have people send, and that
//! nothing is left behind.

use std::fs;
use std::process::Command;
use std::time::Instant;

use nix::sys::signal::Signal;
use serde_json::Value;
use tempfile::TempDir;
use wa_sim::history::RARE_WORD;
use wa_tests::{Bed, Ran, Running, binaries};

/// Starts a sandbox whose throw-away folders are in `temporary`.
fn sandbox(temporary: &TempDir, arguments: &[&str]) -> Running {
    let mut command = Command::new(binaries::folder().join("wa-sim"));
    command.env_clear().env("PATH", "/usr/bin:/bin").env("TMPDIR", temporary.path());
    Running::start(command.env("HOME", temporary.path()).arg("sandbox").args(arguments), "")
}

#[track_caller]
fn assert_cleaned_up(temporary: &TempDir, daemon_status: &Value) {
    assert_eq!(fs::read_dir(temporary).unwrap().count(), 0);
    // A process that has ended, but that nobody has waited for yet, has an empty command line.
    let pid = daemon_status["item"]["pid"].as_u64().unwrap();
    let began = Instant::now();
    while !fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default().is_empty() {
        assert!(began.elapsed().as_secs() < 30, "the daemon outlives the sandbox");
        std::thread::yield_now();
    }
}

#[test]
fn the_command_finds_the_history_and_its_exit_code_is_kept() {
    let temporary = TempDir::new().unwrap();
    let script = "wa daemon restart >/dev/null && wa daemon status \
        && wa messages list 'Alice Example' --all --json=text && exit 7";
    let running = sandbox(&temporary, &["--messages", "40", "--", "sh", "-c", script]);
    let (status, list) = (running.line(), running.line());
    assert!(list.to_string().contains(RARE_WORD), "{list}");
    let ran = running.finish();
    assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (7, "", ""));
    assert_cleaned_up(&temporary, &status);
}

#[test]
fn a_signal_ends_the_command_and_the_daemon() {
    let temporary = TempDir::new().unwrap();
    let running = sandbox(&temporary, &["--", "sh", "-c", "wa daemon status && exec sleep 600"]);
    let status = running.line();
    running.signal(Signal::SIGTERM);
    assert_eq!(running.finish().code, 143);
    assert_cleaned_up(&temporary, &status);
}

#[test]
fn a_missing_program_is_reported_as_by_a_shell() {
    let temporary = TempDir::new().unwrap();
    let ran = sandbox(&temporary, &["--", "no-such-program"]).finish();
    assert!(ran.code == 127 && ran.stderr.contains("no-such-program"), "{ran:?}");
}

const JPEG: &[u8] = b"\xff\xd8\xff\xe0 pixels";
const MP4: &[u8] = b"\0\0\0\x14ftypisom frames";

fn opus() -> Vec<u8> {
    [&b"OggS"[..], &[0; 22], &[1, 19], b"OpusHead"].concat()
}

/// Has Bob send a file with this name and content.
fn say_file(bed: &Bed, name: &str, content: &[u8], words: &[&str]) -> Ran {
    fs::write(bed.folder().join(name), content).unwrap();
    say(bed, &[&["--file", name], words].concat())
}

fn say(bed: &Bed, words: &[&str]) -> Ran {
    let mut command = bed.program("wa-sim");
    Running::start(command.args(["say", "--from", "Bob Sample"]).args(words), "").finish()
}

/// The one file of a message of Bob's.
fn download(bed: &Bed, id: &str) -> Vec<u8> {
    let folder = TempDir::new_in(bed.folder()).unwrap();
    let path = folder.path().to_str().unwrap();
    bed.wa(&["messages", "download", "Bob", id, "--output-dir", path]).ok();
    fs::read(fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path()).unwrap()
}

#[test]
fn a_file_arrives_as_what_it_holds() {
    let bed = Bed::linked();
    let opus = opus();
    for (name, content, words, kind, media_type) in [
        ("photo.txt", JPEG, &["Look"][..], "image", "image/jpeg"),
        ("chart", b"\x89PNG\r\n\x1a\n", &[], "image", "image/png"),
        ("clip", MP4, &["Look"], "video", "video/mp4"),
        ("song", b"ID3\x03 tune", &[], "audio", "audio/mpeg"),
        ("talk", &opus, &[], "audio", "audio/ogg; codecs=opus"),
        ("note", &opus, &["--voice"], "voice", "audio/ogg; codecs=opus"),
        ("bill 1.csv", b"a,b", &["Look"], "document", "text/csv"),
        ("fake.jpg", b"text", &[], "document", "image/jpeg"),
    ] {
        let said = say_file(&bed, name, content, words);
        assert_eq!(said.code, 0, "{said:?}");
        bed.sim.wait_delivered();
        let message = bed.message("Bob", said.stdout.trim());
        let file = &message["attachments"][0];
        assert_eq!([&message["kind"], &file["mime_type"]], [kind, media_type], "{name}");
        assert_eq!(message["text"] == "Look", words == ["Look"], "{name}");
        assert_eq!(file["filename"] == name, kind == "document", "{name}");
        assert_eq!(download(&bed, said.stdout.trim()), content, "{name}");
    }
}

#[test]
fn a_file_can_answer_a_message() {
    let bed = Bed::linked();
    let asked = bed.wa(&["messages", "send", "Bob", "Which?"]).item()["message"]["id"].take();
    let said = say_file(&bed, "this.jpg", JPEG, &["--reply-to", asked.as_str().unwrap()]);
    bed.sim.wait_delivered();
    assert_eq!(bed.message("Bob", said.stdout.trim())["reply_to_id"], asked);
}

#[test]
fn a_file_that_cannot_be_sent_so_is_refused() {
    let bed = Bed::linked();
    let before = bed.messages("Bob").len();
    for (ran, cause) in [
        (say(&bed, &["--file", "absent.jpg"]), "cannot open \"absent.jpg\""),
        (say(&bed, &["--file", "."]), "is a folder"),
        (say(&bed, &["--file", "/dev/null"]), "is not a regular file"),
        (say_file(&bed, "empty", b"", &[]), "is empty"),
        (say_file(&bed, "a.jpg", JPEG, &["--voice"]), "must be Ogg Opus"),
        (say_file(&bed, "a.pdf", b"%PDF", &["--hd"]), "--hd is for a photo or a video"),
        (say_file(&bed, "a.ogg", &opus(), &["Listen"]), "has no caption"),
    ] {
        assert!(ran.code == 1 && ran.stderr.contains(cause), "{ran:?}");
    }
    assert_eq!(say(&bed, &["--hd", "text"]).code, 2);
    bed.sim.wait_delivered();
    assert_eq!(bed.messages("Bob").len(), before);
}
