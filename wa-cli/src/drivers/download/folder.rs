//! Finds each file its place in a download folder.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use wa_common::Result;
use wa_proto::v1::Download;

use super::name::{Name, Template};
use crate::job::Job;
use crate::transfer::make_folder;

pub struct Folder {
    path: PathBuf,
    template: Template,
}

pub enum Spot {
    /// This file has the content already.
    Held(PathBuf),
    Free(PathBuf),
}

impl Folder {
    pub fn open(job: &Job, named: &str, template: Template) -> Result<Self> {
        Ok(Self { path: make_folder(job, named.as_ref())?, template })
    }

    /// The first of `name`, `name (2)`, … that is free or holds this very file.
    pub fn spot(&self, job: &Job, item: &Download) -> Result<Spot> {
        let Name { folders, stem, ending } = self.template.name(item);
        let mut folder = self.path.clone();
        if !folders.is_empty() {
            folder.extend(folders);
            folder = make_folder(job, &job.files.permit(folder)?)?;
        }
        let mut path = folder.join(format!("{stem}{ending}"));
        let mut number = 1;
        while let Ok(taken) = path.symlink_metadata() {
            if taken.is_file() && holds(job, &path, item) {
                return Ok(Spot::Held(path));
            }
            number += 1;
            path = folder.join(format!("{stem} ({number}){ending}"));
        }
        Ok(Spot::Free(path))
    }
}

pub fn holds(job: &Job, path: &Path, item: &Download) -> bool {
    // A file that came with an export need not have the size that its message names.
    let size = item.attachment.as_ref().filter(|file| !file.kept()).and_then(|file| file.size);
    let fits =
        path.metadata().is_ok_and(|it| it.is_file() && size.is_none_or(|size| size == it.len()));
    let Some(mut file) = fits.then(|| File::open(path).ok()).flatten() else { return false };
    let mut hash = Sha256::new();
    let mut buffer = vec![0; 256 << 10];
    while let Ok(count @ 1..) = file.read(&mut buffer) {
        hash.update(&buffer[..count]);
        job.limit.progressed();
    }
    hex::encode(hash.finalize()) == item.sha256
}
