//! Finds the files of a backup's messages in a copy of the phone's Media folder.

use std::path::{Path, PathBuf};

use wa_client::Daemon;
use wa_common::error::quoted;
use wa_common::media::MAX_FILE_BYTES;
use wa_common::{Error, Reason, Result};
use wa_proto::rpc;
use wa_proto::v1::{ImportedFiles, KeepFilesRequest, Progress, WantedFile};

use crate::job::Job;
use crate::transfer::InputFile;

const FILES_PER_CALL: usize = 100;
/// Uploads wait for their call on the daemon's disk, and only for some minutes.
const BYTES_PER_CALL: u64 = 64 << 20;

pub struct MediaFolder(PathBuf);

impl MediaFolder {
    pub fn open(named: &str) -> Result<Self> {
        match Path::new(named).canonicalize() {
            Ok(folder) if folder.is_dir() => Ok(Self(folder)),
            _ => {
                let message = format!(
                    "--media {} is no folder. Name the phone's Media folder.",
                    quoted(named)
                );
                Err(Error::new(Reason::FileNotFound, message).detail("path", named))
            }
        }
    }

    pub async fn hand_over(
        &self,
        job: &Job,
        daemon: &Daemon,
        wanted: Vec<WantedFile>,
    ) -> Result<ImportedFiles> {
        let total = wanted.len() as u64;
        let mut progress = Progress {
            label: "Keeping the files".to_owned(),
            total: Some(total),
            ..Progress::default()
        };
        let mut counts = ImportedFiles::default();
        let mut files = Vec::new();
        let mut bytes = 0;
        for file in wanted {
            match self.find(job, &file.path).await {
                Some(found) => {
                    let upload = found.without_bar().upload(job, daemon).await?;
                    bytes += upload.size;
                    files.push(WantedFile { token: upload.token, ..file });
                }
                None => counts.missing += 1,
            }
            progress.done += 1;
            if files.len() == FILES_PER_CALL || bytes >= BYTES_PER_CALL || progress.done == total {
                let request = KeepFilesRequest { files: std::mem::take(&mut files), call: None };
                let done =
                    daemon.call(rpc::StoreKeepFiles, request).await?.item.unwrap_or_default();
                counts.kept += done.kept;
                counts.different += done.different;
                bytes = 0;
            }
            job.limit.progressed();
            job.console.progress(&progress);
        }
        Ok(counts)
    }

    /// The folder may be Media itself or one above. The backup names `path`, and it must not lead out.
    async fn find(&self, job: &Job, path: &str) -> Option<InputFile> {
        let inner = path
            .strip_prefix("Media/")
            .or(path.split_once("/Media/").map(|(_, inner)| inner))
            .unwrap_or(path);
        let candidates = ["", "Media", "Message/Media"].map(|media| self.0.join(media).join(inner));
        let mut real = candidates.iter().filter_map(|candidate| candidate.canonicalize().ok());
        let found = real.find(|real| real.starts_with(&self.0) && real.is_file())?;
        InputFile::open(job, job.files.permit(found).ok()?.to_str()?, MAX_FILE_BYTES).await.ok()
    }
}
