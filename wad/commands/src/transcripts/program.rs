//! Runs the speech engine: wa-speech, or the program that the owner's settings name.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::Deserialize;
use tokio::process::Command;
use tokio::sync::Mutex;
use wa_common::error::{quoted, shorten};
use wa_common::media::extension_of_type;
use wa_common::paths::create_private;
use wa_common::settings::speech::{FILE_PLACEHOLDER, LANGUAGE_PLACEHOLDER, Speech};
use wa_common::{Error, Reason, Result};
use wad_archive::records::{Content, Transcript};
use wad_archive::store::disk::disk_error;
use wad_media::opus;

const OWN_PROGRAM: &str = "wa-speech";
/// How wa-speech ends when its model is missing or damaged.
const NO_MODEL: i32 = 3;
/// The daemon has no PATH of its own, since it serves every caller.
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
const HOME_FOLDERS: [&str; 2] = [".local/bin", ".cargo/bin"];
/// For a program that hangs. A slow machine needs about this for the longest note.
const TIME_LIMIT: Duration = Duration::from_secs(2 * 3600);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub enum Priority {
    Usual,
    Low,
}

impl Priority {
    /// A model takes much memory, so each priority has one run at a time.
    fn turn(self) -> &'static Mutex<()> {
        static USUAL: Mutex<()> = Mutex::const_new(());
        static LOW: Mutex<()> = Mutex::const_new(());
        match self {
            Self::Usual => &USUAL,
            Self::Low => &LOW,
        }
    }

    fn folder(self, profile: &Path) -> PathBuf {
        profile.join(match self {
            Self::Usual => "transcribing",
            Self::Low => "transcribing-arrivals",
        })
    }
}

/// Removes the sound and the words that a killed daemon has left.
pub fn remove_leftovers(profile: &Path) {
    for priority in [Priority::Usual, Priority::Low] {
        drop(Workplace(priority.folder(profile)));
    }
}

pub struct Program {
    path: PathBuf,
    /// With their placeholders.
    arguments: Vec<String>,
    /// What a transcript names as its maker.
    engine: String,
    /// It is wa-speech, which prints JSON.
    is_own: bool,
}

#[derive(Deserialize)]
struct Heard {
    text: String,
    language: Option<String>,
}

impl Program {
    pub fn of(settings: &Speech) -> Result<Self> {
        let Some((name, arguments)) = settings.program.split_first() else {
            return Self::own(&settings.model);
        };
        let path = find(name).ok_or_else(|| {
            let message = format!(
                "The setting speech_program names {}, which is not there. Give its whole path.",
                quoted(name)
            );
            Error::new(Reason::SpeechUnavailable, message)
        })?;
        let arguments = arguments.iter().map(|word| from_home(word)).collect();
        Ok(Self { engine: last_part(&path), path, arguments, is_own: false })
    }

    fn own(model: &str) -> Result<Self> {
        let path = find(OWN_PROGRAM).ok_or_else(|| {
            let message = "The speech engine is not installed. In wa's source folder, run \
                           `packaging/install-speech`. Or name another program in the setting \
                           speech_program.";
            Error::new(Reason::SpeechUnavailable, message)
        })?;
        let model = from_home(model);
        let words = ["transcribe", FILE_PLACEHOLDER, "--json", "--language", LANGUAGE_PLACEHOLDER];
        let mut arguments = Vec::from(words.map(String::from));
        arguments.extend(["--model".into(), model.clone()]);
        Ok(Self { path, arguments, engine: last_part(model.as_ref()), is_own: true })
    }

    /// Dropping this ends the program.
    pub async fn transcribe(
        &self,
        sound: File,
        profile: &Path,
        language: Option<String>,
        priority: Priority,
    ) -> Result<Transcript> {
        let _turn = priority.turn().lock().await;
        let workplace = Workplace::create(priority.folder(profile))?;
        let input = workplace.lay_out(sound).await?;
        let mut command = match priority {
            Priority::Usual => Command::new(&self.path),
            Priority::Low => {
                let mut nice = Command::new("nice");
                nice.args(["-n", "19"]).arg(&self.path);
                nice
            }
        };
        for argument in &self.arguments {
            let filled =
                argument.replace(LANGUAGE_PLACEHOLDER, language.as_deref().unwrap_or("auto"));
            command.arg(filled.replace(FILE_PLACEHOLDER, &input.to_string_lossy()));
        }
        command.env("PATH", env::join_paths(folders()).map_err(Error::bug)?);
        command.stdin(Stdio::null()).stdout(workplace.file("out")?).stderr(workplace.file("err")?);
        let status = self.run(command.current_dir(&workplace.0)).await?;
        if !status.success() {
            return Err(self.failure(status, &workplace.text("err")?));
        }
        let output = workplace.text("out")?;
        let heard = if self.is_own {
            serde_json::from_str(&output)
                .map_err(|_| self.failure(status, "It printed no JSON."))?
        } else {
            Heard { text: output, language }
        };
        let words = heard.text.split_whitespace().collect::<Vec<_>>().join(" ");
        let text = shorten(&words, Content::MAX_TEXT_CHARS);
        Ok(Transcript { text, language: heard.language, engine: self.engine.clone() })
    }

    async fn run(&self, command: &mut Command) -> Result<ExitStatus> {
        let mut child = command.process_group(0).spawn().map_err(|cause| {
            let message = format!("{} cannot be started: {cause}. Check it.", self.path.display());
            Error::new(Reason::SpeechUnavailable, message)
        })?;
        let mut group = Group(child.id());
        let Ok(status) = tokio::time::timeout(TIME_LIMIT, child.wait()).await else {
            let message = "The speech engine had not ended after two hours. Try a smaller model.";
            return Err(Error::new(Reason::SpeechFailed, message));
        };
        // Its number is free again, and may soon be another's.
        group.0 = None;
        status.map_err(Error::bug)
    }

    fn failure(&self, status: ExitStatus, stderr: &str) -> Error {
        let last_words = stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
        if self.is_own && status.code() == Some(NO_MODEL) {
            return Error::new(Reason::SpeechUnavailable, last_words);
        }
        let name = last_part(&self.path);
        let message = format!("{name} gave no transcript ({status}). {}", shorten(last_words, 300));
        Error::new(Reason::SpeechFailed, message.trim_end())
    }
}

/// A running program, with whatever it has started.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            // It fails only where all have ended.
            killpg(Pid::from_raw(leader.cast_signed()), Signal::SIGKILL).ok();
        }
    }
}

/// The folder of one run, which goes with it.
struct Workplace(PathBuf);

impl Workplace {
    fn create(folder: PathBuf) -> Result<Self> {
        create_private(&folder)?;
        Ok(Self(folder))
    }

    /// Opus becomes a WAV file, which every engine reads. Other sound stays as it is.
    async fn lay_out(&self, mut sound: File) -> Result<PathBuf> {
        let media_type = wad_media::sound_type(&sound);
        let is_opus = media_type == Some(wad_media::OPUS);
        let extension = if is_opus { Some("wav") } else { media_type.and_then(extension_of_type) };
        let name = format!("sound.{}", extension.unwrap_or("bin"));
        let mut copy = self.file(&name)?;
        let copying = tokio::task::spawn_blocking(move || {
            if is_opus {
                return opus::write_wav(&sound, &copy);
            }
            io::copy(&mut sound, &mut copy).and(Ok(true))
        });
        if copying.await.map_err(Error::bug)?.map_err(|cause| disk_error(&self.0, &cause))? {
            return Ok(self.0.join(name));
        }
        let message = "The sound is damaged, or lasts over an hour. `messages download` saves it.";
        Err(Error::new(Reason::SpeechFailed, message))
    }

    fn file(&self, name: &str) -> Result<File> {
        File::create(self.0.join(name)).map_err(|cause| disk_error(&self.0, &cause))
    }

    fn text(&self, name: &str) -> Result<String> {
        let mut bytes = Vec::new();
        let read = File::open(self.0.join(name))
            .and_then(|file| file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes));
        read.map_err(|cause| disk_error(&self.0, &cause))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl Drop for Workplace {
    fn drop(&mut self) {
        // What stays goes with the next run, or the next start.
        fs::remove_dir_all(&self.0).ok();
    }
}

/// Where a program is looked for, starting beside wad.
fn folders() -> Vec<PathBuf> {
    let own = env::current_exe().ok().and_then(|wad| Some(wad.parent()?.to_owned()));
    let home = env::home_dir();
    let at_home = home.iter().flat_map(|home| HOME_FOLDERS.map(|folder| home.join(folder)));
    own.into_iter().chain(at_home).chain(SYSTEM_FOLDERS.map(PathBuf::from)).collect()
}

fn find(name: &str) -> Option<PathBuf> {
    // Joined to a folder, a whole path stays as it is.
    folders().iter().map(|folder| folder.join(from_home(name))).find(|path| path.is_file())
}

fn from_home(word: &str) -> String {
    match word.strip_prefix("~/").zip(env::home_dir()) {
        Some((rest, home)) => format!("{}/{rest}", home.display()),
        None => word.into(),
    }
}

/// A whole path would tell a grant about the owner's folders.
fn last_part(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
