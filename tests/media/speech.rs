//! The real wa-speech with the smallest Whisper model, on notes that eSpeak speaks and that come
//! through the simulator.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use wa_sim::{BOB, MediaKind, Post};
use wa_tests::Bed;

use crate::shell;

/// As a phone encodes it.
const AS_NOTE: &str = "-c:a libopus -ac 1 -b:a 16k -application voip -y note.ogg";
const SHOPPING: &str = "Please buy some bread and milk on your way home.";

fn given(name: &str) -> String {
    std::env::var(name).expect("tests/media/run sets it")
}

fn with_engine(settings: &str) -> Bed {
    let bed = Bed::seeded();
    let folder = bed.folder().join(".local/bin");
    fs::create_dir_all(&folder).unwrap();
    symlink(given("WA_TEST_SPEECH"), folder.join("wa-speech")).unwrap();
    bed.settings(&format!("speech_model = '{}'\n{settings}", given("WA_TEST_MODEL")));
    bed.ready();
    bed
}

fn speak(bed: &Bed, voice: &str, words: &str, file: &str) {
    shell(bed, &format!("espeak-ng -v {voice} -s 140 -w {file} '{words}'"));
}

/// Bob sends what ffmpeg makes of `input`.
fn note(bed: &Bed, input: &str) -> Post {
    shell(bed, &format!("ffmpeg -v error {input} {AS_NOTE}"));
    let sound = fs::read(bed.folder().join("note.ogg")).unwrap();
    let post = Post::new(BOB, bed.sim.attach(MediaKind::Voice, &sound, None));
    bed.receive([&post]);
    post
}

fn transcript(bed: &Bed, input: &str) -> Value {
    let transcribe = ["messages", "transcribe", "Bob", &note(bed, input).id, "--timeout=2m"];
    bed.wa(&transcribe).item()["transcript"].take()
}

fn words(transcript: &Value) -> String {
    transcript["text"].as_str().unwrap().to_lowercase()
}

#[test]
fn an_arriving_note_is_found_by_its_words() {
    let bed = with_engine("transcribe_voice_notes = true");
    speak(&bed, "en-us", SHOPPING, "a.wav");
    let post = note(&bed, "-i a.wav");
    let found = bed.until(&["search", "messages", "milk"], |found| found["items"].get(0).is_some());
    assert!(found.to_string().contains(&post.id));
    let heard = bed.message("Bob", &post.id)["transcript"].take();
    assert!(words(&heard).contains("on your way home"), "{heard}");
    assert_eq!([&heard["language"], &heard["engine"]], ["en", "whisper-tiny"]);
}

#[test]
fn the_language_is_detected() {
    let bed = with_engine("");
    speak(&bed, "es", "Mañana vamos a comer en la casa de mi madre.", "a.wav");
    let heard = transcript(&bed, "-i a.wav");
    assert_eq!(heard["language"], "es");
    assert!(words(&heard).contains("casa de mi madre"), "{heard}");
}

#[test]
fn silence_and_noise_have_no_words() {
    let bed = with_engine("");
    for source in ["anullsrc=d=8", "anoisesrc=d=8:c=pink:a=0.05:seed=1"] {
        let heard = transcript(&bed, &format!("-f lavfi -i {source}"));
        assert_eq!(json!([heard["text"], heard["language"]]), json!(["", null]));
    }
}

#[test]
fn a_note_of_minutes_is_heard_to_its_end() {
    let bed = with_engine("");
    let days = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
    let day = |day| {
        format!(
            "On {day} we will meet at the station in the morning. Then we will walk to the river, \
             and have lunch in the old town. In the afternoon there is time to visit the museum. \
             We will be back at the hotel before it gets dark. {SHOPPING}"
        )
    };
    speak(&bed, "en-us", &days.map(day).join(" "), "a.wav");
    let seconds = shell(&bed, "ffprobe -v error -show_entries format=duration -of csv=p=0 a.wav");
    assert!(seconds.trim().parse::<f64>().unwrap() > 120.0, "{seconds}");
    let heard = words(&transcript(&bed, "-i a.wav"));
    let places = days.map(|day| heard.find(&day.to_lowercase()));
    assert!(places[0].is_some() && places.is_sorted(), "{heard}");
    assert_eq!(heard.matches("way home").count(), days.len(), "{heard}");
}

/// wad decodes a note for every engine, and ffmpeg's libopus says what is in it.
#[test]
fn an_engine_gets_the_sound_that_libopus_hears() {
    let bed = with_engine(r#"speech_program = ["cp", "{file}", "~/given.wav"]"#);
    speak(&bed, "en-us", SHOPPING, "a.wav");
    transcript(&bed, "-i a.wav");
    shell(
        &bed,
        "ffmpeg -v error -i given.wav -f s16le ours; ffmpeg -v error -c:a libopus -i note.ogg -ar 16000 -f s16le theirs",
    );
    let [ours, theirs] = ["ours", "theirs"].map(|name| {
        let bytes = fs::read(bed.folder().join(name)).unwrap();
        let samples = bytes.as_chunks().0.iter().map(|pair| f64::from(i16::from_le_bytes(*pair)));
        samples.collect::<Vec<_>>()
    });
    let product =
        |one: &[f64], other: &[f64]| one.iter().zip(other).map(|(a, b)| a * b).sum::<f64>();
    // The two resample with different delays.
    let best = (0..16)
        .flat_map(|shift| [product(&ours[shift..], &theirs), product(&ours, &theirs[shift..])]);
    let likeness =
        best.fold(0.0, f64::max) / (product(&ours, &ours) * product(&theirs, &theirs)).sqrt();
    assert!(likeness > 0.95 && ours.len().abs_diff(theirs.len()) < 400, "{likeness}");
}

#[test]
fn a_missing_model_says_how_to_get_it() {
    let bed = with_engine("");
    bed.settings("speech_model = 'openai/whisper-base'");
    let post = note(&bed, "-f lavfi -i sine=d=1");
    let error = bed.wa(&["messages", "transcribe", "Bob", &post.id]).fails(3, "speech.unavailable");
    assert!(
        error["message"].as_str().unwrap().contains("wa-speech fetch openai/whisper-base"),
        "{error}"
    );
}
