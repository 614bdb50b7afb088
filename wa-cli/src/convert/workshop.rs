//! A temporary folder in which ffmpeg and its kin work on one file.

use std::env;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Command;
use wa_common::error::shorten;
use wa_common::media::MAX_FILE_BYTES;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::Progress;

use crate::job::Job;
use crate::transfer::InputFile;

/// The file's name in the folder. Its own could be taken for an option, a protocol or a pattern.
pub const ORIGINAL: &str = "original";

/// Formats that hold their own content. A playlist could name any other file, or an address.
const FORMATS: &str = "aac,ac3,aiff,amr,apng,asf,au,avi,bmp_pipe,caf,flac,flv,gif,ico,j2k_pipe,\
                       jpeg_pipe,jpegxl_pipe,matroska,mov,mp3,mpeg,mpegts,ogg,pam_pipe,pbm_pipe,\
                       pgm_pipe,png_pipe,ppm_pipe,psd_pipe,qoi_pipe,tiff_pipe,w64,wav,webp_pipe,wv";
const GUARDS: [&str; 6] =
    ["-v", "error", "-protocol_whitelist", "file", "-format_whitelist", FORMATS];
/// For one run, however steadily it goes on.
const TIME_LIMIT: Duration = Duration::from_secs(3600);
const MAX_ERROR_BYTES: u64 = 64 << 10;

pub fn has_ffmpeg() -> bool {
    env::var_os("WA_FFMPEG").is_none_or(|value| value != "0") && find("ffmpeg").is_some()
}

/// Only in folders with a whole path, since the programs run in another one.
pub fn find(program: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    let mut paths = env::split_paths(&folders).map(|folder| folder.join(program));
    paths.find(|path| path.is_absolute() && path.is_file())
}

pub fn new_folder() -> Result<TempDir> {
    tempfile::Builder::new().prefix("wa-").tempdir().map_err(no_room)
}

pub struct Workshop<'a> {
    job: &'a Job,
    folder: TempDir,
    /// How errors name the file.
    pub name: String,
    /// What ffmpeg reads: the original, or what another program has made of it.
    pub input: &'static str,
}

impl<'a> Workshop<'a> {
    pub async fn open(job: &'a Job, folder: TempDir, source: InputFile) -> Result<Self> {
        let name = source.name();
        source.put_at(job, &folder.path().join(ORIGINAL)).await?;
        Ok(Self { job, folder, name, input: ORIGINAL })
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub fn size(&self, file: &str) -> u64 {
        self.path(file).metadata().map_or(0, |about| about.len())
    }

    /// It stays readable when the folder has gone.
    pub async fn take(self, file: &str) -> Result<InputFile> {
        InputFile::open(self.job, &self.path(file).to_string_lossy(), MAX_FILE_BYTES).await
    }

    pub async fn hash_of_original(&self, goal: &str) -> Result<String> {
        let mut file = tokio::fs::File::open(self.path(ORIGINAL)).await.map_err(no_room)?;
        let mut hash = Sha256::new_with_prefix(format!("{goal}\n"));
        let mut buffer = vec![0; 256 << 10];
        loop {
            match file.read(&mut buffer).await.map_err(no_room)? {
                0 => return Ok(hex::encode(hash.finalize())),
                count => hash.update(&buffer[..count]),
            }
            self.job.limit.progressed();
        }
    }

    /// ffprobe's JSON about the input.
    pub async fn probe(&self, entries: &str) -> Result<String> {
        let words = [&GUARDS[..], &["-of", "json", "-show_entries", entries, self.input]].concat();
        let mut json = String::new();
        self.run("ffprobe", &words, |line| json += line).await?;
        Ok(json)
    }

    /// No metadata passes into the output, and so no position.
    pub async fn ffmpeg(&self, input: &str, options: &[&str], output: &str) -> Result<()> {
        let mut words = Vec::from(GUARDS);
        words.extend(["-nostdin", "-y", "-progress", "pipe:1"]);
        // The program that made it has turned it upright, and may have left the note to turn it.
        words.extend((input == self.input && input != ORIGINAL).then_some("-noautorotate"));
        words.extend(["-i", input, "-map_metadata", "-1", "-map_chapters", "-1"]);
        words.extend(options);
        words.push(output);
        let report = |line: &str| {
            if let Some(size) = line.strip_prefix("total_size=") {
                let done = size.parse().unwrap_or(0);
                let label = "Converting".to_owned();
                self.job.console.progress(&Progress { label, done, total: None, bytes: true });
            }
        };
        self.run("ffmpeg", &words, report).await?;
        if self.size(output) == 0 {
            return Err(self.unconvertible("ffmpeg made nothing of it"));
        }
        Ok(())
    }

    /// Each line that the program prints counts as progress. Dropping this ends the program.
    pub async fn run(
        &self,
        program: &str,
        words: &[&str],
        mut take: impl FnMut(&str),
    ) -> Result<()> {
        self.job.trail.enter(format!("running {program}"));
        let failed = |cause: io::Error| self.unconvertible(&format!("{program} failed: {cause}"));
        let errors = self.path("errors");
        let mut command = Command::new(find(program).unwrap_or_else(|| program.into()));
        command.args(words).current_dir(self.folder.path()).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::piped());
        command.stderr(std::fs::File::create(&errors).map_err(no_room)?);
        let mut child = command.spawn().map_err(failed)?;
        let output = child.stdout.take().ok_or_else(|| Error::bug("a program has no stdout"))?;
        let running = async {
            let mut lines = BufReader::new(output).lines();
            while let Some(line) = lines.next_line().await? {
                self.job.limit.progressed();
                take(&line);
            }
            child.wait().await
        };
        let ended = tokio::time::timeout(TIME_LIMIT, running).await;
        let status = ended.map_err(|_| failed(io::ErrorKind::TimedOut.into()))?.map_err(failed)?;
        if status.success() {
            return Ok(());
        }
        let mut said = Vec::new();
        let errors = tokio::fs::File::open(errors).await.map_err(failed)?;
        errors.take(MAX_ERROR_BYTES).read_to_end(&mut said).await.map_err(failed)?;
        let said = String::from_utf8_lossy(&said);
        let cause = shorten(said.lines().next().unwrap_or_default(), 200);
        Err(self.unconvertible(&format!("{program} says “{cause}” ({status})")))
    }

    pub fn unconvertible(&self, cause: &str) -> Error {
        let message =
            format!("{} cannot be converted: {cause}. --as-file sends it as it is.", self.name);
        Error::new(Reason::WrongFormat, message)
    }
}

fn no_room(cause: io::Error) -> Error {
    let message = format!("The temporary folder cannot be used: {cause}. Set TMPDIR to another.");
    Error::new(Reason::FileDenied, message)
}
