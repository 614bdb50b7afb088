//! The media host's files, which stay on disk, and the messages that point to them.

mod attachment;

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
pub use attachment::{MediaKind, attachment};
use whatsapp_rust::wacore::download::MediaType;
use whatsapp_rust::wacore::upload::encrypt_media_streaming_with_key;
use whatsapp_rust::wacore_binary::Node;

use crate::stanza::{new_id, node};
use crate::wa;

const AUTH_SECONDS: u32 = 21_600;

/// Where the files are. It changes nothing in memory, so a transfer needs no lock.
#[derive(Clone)]
pub struct Shelf {
    pub host: String,
    pub folder: PathBuf,
}

/// A hosted file with what a reader needs, in the types of the protobuf fields.
pub struct Blob {
    pub direct_path: Option<String>,
    pub length: Option<u64>,
    pub key: Option<Vec<u8>>,
    pub sha256: Option<Vec<u8>>,
    pub enc_sha256: Option<Vec<u8>>,
}

impl Shelf {
    /// A direct path that is not in use yet. Clients append to the query that it has.
    pub fn new_path() -> String {
        format!("/v/{}.enc?ccb=11-4", new_id())
    }

    /// What a channel's post has to name beside the message.
    pub fn handle(direct_path: &str) -> String {
        hex::encode(direct_path)
    }

    pub fn url(&self, direct_path: &str) -> String {
        format!("https://{}{direct_path}", self.host)
    }

    pub fn file(&self, direct_path: &str) -> Result<PathBuf> {
        let name = direct_path.strip_prefix("/v/").and_then(|rest| rest.split_once(".enc"));
        let name = name.map(|(name, _)| name).filter(|name| hex::decode(name).is_ok());
        Ok(self.folder.join(name.context("not a path on the media host")?).with_extension("enc"))
    }

    pub fn encrypt(&self, plaintext: impl Read, kind: MediaType) -> Result<Blob> {
        let direct_path = Self::new_path();
        let mut file = BufWriter::new(File::create(self.file(&direct_path)?)?);
        let sealed =
            encrypt_media_streaming_with_key(plaintext, &mut file, kind, None, Some(false))?;
        file.flush()?;
        Ok(Blob {
            direct_path: Some(direct_path),
            length: Some(sealed.file_length),
            key: Some(sealed.media_key.into()),
            sha256: Some(sealed.file_sha256.into()),
            enc_sha256: Some(sealed.file_enc_sha256.into()),
        })
    }
}

/// What goes wrong with one download.
#[derive(Clone, Copy)]
pub enum DownloadFault {
    Status(u16),
    Cut,
    Damaged,
}

pub struct MediaHost {
    pub shelf: Shelf,
    pub auth: String,
    pub download_faults: VecDeque<DownloadFault>,
    /// The HTTP statuses with which the next uploads fail.
    pub upload_faults: VecDeque<u16>,
    /// Files that are no longer served, and the HTTP status that says so.
    pub expired: HashMap<PathBuf, u16>,
    /// Messages whose files the account's phone has, and can upload again.
    pub on_phone: Vec<wa::Message>,
}

impl MediaHost {
    pub fn new(shelf: Shelf) -> Self {
        Self {
            shelf,
            auth: new_id(),
            download_faults: VecDeque::new(),
            upload_faults: VecDeque::new(),
            expired: HashMap::new(),
            on_phone: Vec::new(),
        }
    }

    pub fn expire(&mut self, message: &wa::Message, status: u16) -> Result<()> {
        let path = attachment(message).and_then(|file| file.direct_path());
        self.expired.insert(self.shelf.file(path.context("the message has no file")?)?, status);
        Ok(())
    }

    pub fn connection(&self) -> Node {
        node("media_conn")
            .attr("auth", &self.auth)
            .attr("ttl", AUTH_SECONDS)
            .attr("auth_ttl", AUTH_SECONDS)
            .attr("max_buckets", 12)
            .children([node("host").attr("hostname", &self.shelf.host).build()])
            .build()
    }
}
