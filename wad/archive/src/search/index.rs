//! The tantivy index of one profile, and the mark of how much of the archive it holds.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tantivy::index::SegmentId;
use tantivy::indexer::{IndexWriterOptions, NoMergePolicy};
use tantivy::{
    IndexReader, IndexSettings, IndexWriter, Opstamp, ReloadPolicy, Result, Searcher,
    SegmentReader, TantivyError,
};

use super::document::{self, Columns, TOKENIZER, WordTokenizer};
use super::folder::UnsyncedFolder;
use super::merging::BoundedMerges;
use super::ranking::Ahead;
use crate::edits::Revision;
use crate::records::Row;
use crate::tables::{Place, STATUS};

/// Names the schema, the tags and the tokenizer. An index in another format is built anew.
const FORMAT: u32 = 2;
const WRITER_BYTES: usize = 32 << 20;

/// Stored with each commit of a complete index.
#[derive(Serialize, Deserialize)]
struct Payload {
    format: u32,
    revision: Revision,
}

pub struct Index {
    writer: IndexWriter,
    reader: IndexReader,
    /// Those of the last snapshot, by the segment and its last removal.
    columns: HashMap<(SegmentId, Option<Opstamp>), Arc<OnceLock<Columns>>>,
}

impl Index {
    /// The index in `folder` and what it holds, if it is complete and sound.
    pub fn open(folder: &Path) -> Result<(Self, Revision)> {
        let index = tantivy::Index::open(UnsyncedFolder::open(folder)?)?;
        let payload = index.load_metas()?.payload.unwrap_or_default();
        let payload = serde_json::from_str::<Payload>(&payload).ok();
        let payload = payload.filter(|it| it.format == FORMAT).ok_or_else(|| {
            TantivyError::InternalError("it is unfinished, or in another format".into())
        })?;
        // Before a reader holds the files, or all that the check reads would stay resident.
        verify(&index)?;
        check_all_listed(&index, folder)?;
        Ok((Self::with(index)?, payload.revision))
    }

    /// An empty index, in place of whatever `folder` held.
    pub fn create(folder: &Path) -> Result<Self> {
        match fs::remove_dir_all(folder) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause.into()),
            _ => fs::create_dir(folder)?,
        }
        let folder = UnsyncedFolder::open(folder)?;
        Self::with(tantivy::Index::create(folder, document::schema(), IndexSettings::default())?)
    }

    fn with(index: tantivy::Index) -> Result<Self> {
        index.tokenizers().register(TOKENIZER, WordTokenizer::default());
        let options = IndexWriterOptions::builder()
            .memory_budget_per_thread(WRITER_BYTES)
            .num_merge_threads(1);
        let writer = index.writer_with_options(options.build())?;
        writer.set_merge_policy(Box::new(BoundedMerges));
        Ok(Self {
            writer,
            reader: index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?,
            columns: HashMap::new(),
        })
    }

    pub fn verify(&self) -> Result<()> {
        verify(self.writer.index())
    }

    /// Status updates are no messages of any chat, and are left out.
    pub fn add(&self, place: Place, row: &Row) -> Result<()> {
        if place.chat != STATUS {
            self.writer.add_document(document::document(place, row))?;
        }
        Ok(())
    }

    pub fn remove(&self, place: Place) {
        self.writer.delete_term(document::key(place));
    }

    /// Makes the changes so far visible. `None` says that rows are still missing.
    pub fn commit(&mut self, revision: Option<Revision>) -> Result<()> {
        let mut commit = self.writer.prepare_commit()?;
        if let Some(revision) = revision {
            commit.set_payload(&serde_json::to_string(&Payload { format: FORMAT, revision })?);
        }
        commit.commit()?;
        self.reader.reload()
    }

    /// Rewrites the segments that have removed messages, whose words are on disk until then.
    pub fn purge(self) -> Result<Self> {
        let index = self.writer.index().clone();
        self.writer.wait_merging_threads()?;
        let Self { mut writer, .. } = Self::with(index.clone())?;
        writer.set_merge_policy(Box::new(NoMergePolicy));
        // One at a time, for the sake of memory.
        for segment in index.searchable_segment_metas()?.into_iter().filter(|it| it.has_deletes()) {
            writer.merge(&[segment.id()]).wait()?;
        }
        writer.garbage_collect_files().wait()?;
        writer.wait_merging_threads()?;
        Self::with(index)
    }

    pub fn snapshot(&mut self) -> Snapshot {
        let searcher = self.reader.searcher();
        let mut known = std::mem::take(&mut self.columns);
        let mut columns = Vec::new();
        for segment in searcher.segment_readers() {
            let state = (segment.segment_id(), segment.delete_opstamp());
            let kept = known.remove(&state).unwrap_or_default();
            self.columns.insert(state, Arc::clone(&kept));
            columns.push(kept);
        }
        Snapshot { searcher, columns: columns.into(), ahead: Arc::default() }
    }
}

/// The index as of one commit.
#[derive(Clone)]
pub struct Snapshot {
    pub searcher: Searcher,
    /// Kept once opened, since opening them costs more than a search for a rare word.
    columns: Arc<[Arc<OnceLock<Columns>>]>,
    pub(super) ahead: Arc<Mutex<Option<Ahead>>>,
}

impl Snapshot {
    pub fn segments(&self) -> impl Iterator<Item = Result<(&SegmentReader, &Columns)>> {
        self.searcher.segment_readers().iter().zip(&*self.columns).map(|(segment, kept)| {
            if let Some(columns) = kept.get() {
                return Ok((segment, columns));
            }
            let opened = Columns::of(segment)?;
            Ok((segment, kept.get_or_init(|| opened)))
        })
    }

    pub fn messages(&self) -> u64 {
        self.searcher.num_docs()
    }
}

/// Reads every file against its checksum.
fn verify(index: &tantivy::Index) -> Result<()> {
    match index.validate_checksum()?.iter().next() {
        Some(file) => Err(TantivyError::InternalError(format!("{file:?} is damaged"))),
        None => Ok(()),
    }
}

/// A power cut can take a file off tantivy's list. It would then never be checked, or removed.
fn check_all_listed(index: &tantivy::Index, folder: &Path) -> Result<()> {
    let listed = index.directory().list_managed_files();
    for file in fs::read_dir(folder)? {
        let name = file?.file_name();
        if !name.as_encoded_bytes().starts_with(b".") && !listed.contains(Path::new(&name)) {
            return Err(TantivyError::InternalError(format!("{name:?} is not on its list")));
        }
    }
    Ok(())
}
