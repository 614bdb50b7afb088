//! Feeds one of our parsers from libFuzzer. `run` beside this file builds and starts it.
//!
//! A parser may refuse anything. It must not panic, hang, run out of memory or report a bug.
#![no_main]

mod backups;
mod exports;
#[path = "../e2e/writes/fixtures.rs"]
mod fixtures;
mod media;
mod phone_backups;
mod texts;

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::{env, fs, panic};

use tempfile::TempDir;
use tokio::runtime::Runtime;
use wa_common::{ProfileName, Reason, Result};
use wad_archive::Archive;
use wad_archive::search::Search;
use wad_runtime::{Clock, Workers};

struct Parser {
    name: &'static str,
    /// Sound inputs to start from.
    seeds: fn() -> Vec<Vec<u8>>,
    parse: fn(&[u8]) -> Result<()>,
}

const PARSERS: [Parser; 7] = [
    Parser { name: "exports", seeds: exports::seeds, parse: exports::parse },
    Parser { name: "phone-files", seeds: phone_backups::files, parse: phone_backups::parse_file },
    Parser { name: "phone-rows", seeds: phone_backups::edits, parse: phone_backups::parse_edited },
    Parser { name: "backups", seeds: backups::seeds, parse: backups::parse },
    Parser { name: "queries", seeds: texts::queries, parse: texts::parse_query },
    Parser { name: "media", seeds: media::seeds, parse: media::parse },
    Parser { name: "answers", seeds: texts::answers, parse: texts::parse_answer },
];

static CHOSEN: LazyLock<&Parser> = LazyLock::new(|| {
    let name = env::var("WA_FUZZ_PARSER").expect("WA_FUZZ_PARSER names a parser");
    PARSERS.iter().find(|parser| parser.name == name).expect("a parser of that name")
});

/// A small archive with its index, and room for files.
struct Profile {
    runtime: Runtime,
    folder: TempDir,
    archive: Arc<Archive>,
    search: Search,
}

static PROFILE: LazyLock<Profile> = LazyLock::new(|| {
    let (runtime, folder) = (Runtime::new().unwrap(), tempfile::tempdir().unwrap());
    let packed = include_bytes!("../fixtures/format-1/profile.zip");
    zip::ZipArchive::new(std::io::Cursor::new(packed)).unwrap().extract(folder.path()).unwrap();
    let (archive, search) = runtime.block_on(async {
        let workers = Workers::new(ProfileName::parse("fuzz").unwrap(), Clock::Machine);
        let archive =
            Archive::open(&folder.path().join("archive.redb"), |_| None, &workers).unwrap();
        let search = Search::start(Arc::clone(&archive), folder.path().join("index"), &workers);
        (archive, search)
    });
    Profile { runtime, folder, archive, search }
});

fn begin() {
    // libFuzzer's hook would end the run at a panic that the daemon catches on purpose.
    drop(panic::take_hook());
    let corpus = env::var_os("WA_FUZZ_CORPUS").expect("WA_FUZZ_CORPUS names a folder");
    for (number, seed) in (CHOSEN.seeds)().into_iter().enumerate() {
        assert_eq!((CHOSEN.parse)(&seed), Ok(()), "seed {number} is not sound");
        fs::write(Path::new(&corpus).join(format!("seed-{number}")), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: begin(), |input: &[u8]| {
    if let Err(error) = (CHOSEN.parse)(input) {
        assert!(!error.is(Reason::Crashed), "{error:?}");
    }
});
