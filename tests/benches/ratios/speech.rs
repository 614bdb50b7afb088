//! Transcripts beside those of the `transformers` package, with the same model and the same notes.
//! It needs Python and ffmpeg, and installs its pinned packages, wa-speech and the model.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use wa_sim::{BOB, MediaKind, Post};
use wa_tests::Bed;

use crate::measure::{Usage, cpu_time, median, time};
use crate::{Table, Worlds};

const NAME: &str = "transformers";
const MODEL: &str = "openai/whisper-tiny";
const RUNS: usize = 5;

pub fn run(_: &Worlds, table: &mut Table) {
    let bed = Bed::seeded();
    let model = install(&bed);
    bed.settings(&format!("speech_model = '{model}'"));
    bed.ready();
    let clips = bed.folder().join("clips");
    fs::create_dir(&clips).unwrap();
    time(script("clips.py").arg(&clips));

    for (length, work) in [("short-", "Notes of two sentences"), ("long-", "Notes of two minutes")]
    {
        let mut notes: Vec<_> =
            fs::read_dir(&clips).unwrap().map(|it| it.unwrap().path()).collect();
        notes.retain(|note| {
            note.to_string_lossy().contains(length) && note.extension().unwrap() == "ogg"
        });
        let (mut spoken, mut ours) = (String::new(), String::new());
        for note in &notes {
            spoken += &(fs::read_to_string(note.with_extension("txt")).unwrap() + "\n");
            let message = bed.wa(&["messages", "transcribe", "Bob", &deliver(&bed, note)]).item();
            ours += &format!("{}\n", message["transcript"]["text"].as_str().unwrap());
        }
        let theirs = output(script("yardstick.py").arg(MODEL).args(&notes));
        let [ours, theirs] = [ours, theirs].map(|heard| error_rate(&bed, &spoken, &heard));
        table.points(&format!("{work}: wrong words"), ours, (NAME, theirs), 2.0);
    }

    let note = clips.join("ten-seconds.ogg");
    let id = deliver(&bed, &note);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let before = daemon_cpu(&bed);
        let client = cpu_time(&mut bed.command(&["messages", "transcribe", "Bob", &id, "--again"]));
        ours.push(client + daemon_cpu(&bed) - before);
        theirs.push(cpu_time(
            script("yardstick.py").arg(MODEL).arg(&note).env("HF_HUB_OFFLINE", "1"),
        ));
    }
    table.ratio("A note of 10 s: CPU time", median(&mut ours), (NAME, median(&mut theirs)), 1.0);
}

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn environment() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR")
        .map_or(root().join("target"), PathBuf::from)
        .join("speech-judge")
}

/// Returns the model's folder.
fn install(bed: &Bed) -> String {
    if !environment().exists() {
        time(Command::new("python3").args(["-m", "venv"]).arg(environment()));
    }
    let mut pip = Command::new(environment().join("bin/pip"));
    time(
        pip.args(["install", "--quiet", "--requirement"])
            .arg(root().join("tests/speech/requirements.txt")),
    );
    let folder = bed.folder().join(".local/bin");
    time(
        Command::new(root().join("packaging/install-speech"))
            .arg(&folder)
            .env("WA_SPEECH_MODEL", MODEL),
    );
    output(Command::new(folder.join("wa-speech")).args(["fetch", MODEL])).trim().to_owned()
}

fn script(name: &str) -> Command {
    let mut python = Command::new(environment().join("bin/python"));
    python.arg(root().join("tests/speech").join(name));
    python
}

fn output(command: &mut Command) -> String {
    let ran = command.output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    String::from_utf8(ran.stdout).unwrap()
}

fn deliver(bed: &Bed, note: &Path) -> String {
    let post = Post::new(BOB, bed.sim.attach(MediaKind::Voice, &fs::read(note).unwrap(), None));
    bed.receive([&post]);
    post.id
}

fn error_rate(bed: &Bed, spoken: &str, heard: &str) -> f64 {
    fs::write(bed.folder().join("spoken"), spoken).unwrap();
    fs::write(bed.folder().join("heard"), heard).unwrap();
    let rate = output(script("error_rate.py").args(["spoken", "heard"]).current_dir(bed.folder()));
    rate.trim().parse().unwrap()
}

/// With the decoder and the engine, which are its children.
fn daemon_cpu(bed: &Bed) -> Duration {
    let usage = Usage::of_daemon(bed);
    usage.cpu + usage.children_cpu
}
