//! Names the files in a download folder. A sender chooses a file's name and its message's id.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use wa_common::Result;
use wa_common::media::extension_of_type;
use wa_proto::v1::Download;

use crate::job::Job;
use crate::transfer::make_folder;
use crate::views::is_hazard;

/// With an extension and a number, that stays below the 255 bytes that file systems take.
const MAX_STEM_BYTES: usize = 200;
const MAX_EXTENSION_BYTES: usize = 16;

pub struct Folder(PathBuf);

pub enum Spot {
    /// This file has the content already.
    Held(PathBuf),
    Free(PathBuf),
}

impl Folder {
    pub fn open(job: &Job, named: &str) -> Result<Self> {
        make_folder(job, named.as_ref()).map(Self)
    }

    /// The first of `name`, `name (2)`, … that is free or holds this very file.
    pub fn spot(&self, job: &Job, item: &Download) -> Spot {
        let (stem, ending) = name(item);
        let mut path = self.0.join(format!("{stem}{ending}"));
        let mut number = 1;
        while let Ok(taken) = path.symlink_metadata() {
            if taken.is_file() && holds(job, &path, item) {
                return Spot::Held(path);
            }
            number += 1;
            path = self.0.join(format!("{stem} ({number}){ending}"));
        }
        Spot::Free(path)
    }
}

pub fn holds(job: &Job, path: &Path, item: &Download) -> bool {
    let size = item.attachment.as_ref().and_then(|file| file.size);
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

pub fn file_name(item: &Download) -> String {
    let (stem, ending) = name(item);
    stem + &ending
}

/// A stem, and an extension with its dot or nothing.
fn name(item: &Download) -> (String, String) {
    let file = item.attachment.clone().unwrap_or_default();
    let given = plain(file.filename().rsplit(['/', '\\']).next().unwrap_or_default());
    let (stem, extension) = match given.rsplit_once('.') {
        Some((stem, extension)) if extension.len() <= MAX_EXTENSION_BYTES => {
            (stem, Some(extension))
        }
        _ => (given.as_str(), None),
    };
    let id = plain(&item.message_id);
    let stem = [stem, &id].into_iter().find(|it| !it.is_empty()).unwrap_or("file");
    let extension = extension.or(extension_of_type(file.mime_type()).filter(|_| given.is_empty()));
    let ending = extension.map(|extension| format!(".{extension}")).unwrap_or_default();
    (stem[..stem.floor_char_boundary(MAX_STEM_BYTES)].to_owned(), ending)
}

/// Nothing that leaves the folder, hides the file, reads as an option or steers a terminal.
fn plain(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() || is_hazard(c) || "/\\:".contains(c), "_");
    let is_padding = |c: char| c == '.' || c.is_whitespace();
    text.trim_start_matches(|c| is_padding(c) || c == '-').trim_end_matches(is_padding).to_owned()
}

#[cfg(test)]
mod tests {
    use std::path::Component;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use wa_proto::v1::Attachment;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_name_becomes_one_visible_entry_of_the_folder(
            filename in "[./\\\\ \0\n\u{202e}é😀a-]{0,12}|[é.]{200,300}",
            message_id in "[./\\\\ \0é-]{0,8}|é{300}",
        ) {
            let attachment = Some(Attachment { filename: Some(filename), ..Default::default() });
            let (stem, ending) = name(&Download { message_id, attachment, ..Default::default() });
            let whole = format!("{stem} (1000){ending}");
            let parts: Vec<_> = Path::new(&whole).components().collect();
            prop_assert!(matches!(parts[..], [Component::Normal(_)]), "{whole:?}");
            prop_assert!(whole.len() <= 255 && !whole.starts_with(['.', '-', ' ']), "{whole:?}");
            prop_assert!(!whole.contains(['\0', '\n', '\u{202e}']), "{whole:?}");
        }
    }
}
