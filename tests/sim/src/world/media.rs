//! The media host's blobs, and messages that point to them.

use std::collections::{HashMap, VecDeque};

use anyhow::Result;
use bytes::Bytes;
use whatsapp_rust::wacore::download::MediaType;
use whatsapp_rust::wacore::upload::encrypt_media;
use whatsapp_rust::wacore_binary::Node;

use crate::stanza::{new_id, node, now};
use crate::{MessageField, wa};

const AUTH_SECONDS: u32 = 21_600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MediaKind {
    Image,
    Video,
    Audio,
    Voice,
    Document,
    Sticker,
}

pub struct MediaHost {
    host: String,
    pub auth: String,
    blobs: HashMap<String, Bytes>,
    /// The HTTP statuses with which the next downloads fail.
    pub failures: VecDeque<u16>,
}

/// An encrypted file with what a reader needs, in the types of the protobuf fields.
pub struct Blob {
    pub ciphertext: Bytes,
    pub length: Option<u64>,
    pub key: Option<Vec<u8>>,
    pub sha256: Option<Vec<u8>>,
    pub enc_sha256: Option<Vec<u8>>,
}

impl Blob {
    pub fn encrypt(plaintext: &[u8], kind: MediaType) -> Result<Self> {
        let sealed = encrypt_media(plaintext, kind)?;
        Ok(Self {
            ciphertext: sealed.data_to_upload.into(),
            length: Some(plaintext.len() as u64),
            key: Some(sealed.media_key.into()),
            sha256: Some(sealed.file_sha256.into()),
            enc_sha256: Some(sealed.file_enc_sha256.into()),
        })
    }
}

impl MediaHost {
    pub fn new(host: String) -> Self {
        Self { host, auth: new_id(), blobs: HashMap::new(), failures: VecDeque::new() }
    }

    /// Keeps a blob, and returns its direct path. Clients append to the query that it has.
    pub fn store(&mut self, blob: Bytes) -> String {
        let path = format!("/v/{}.enc", new_id());
        self.blobs.insert(path.clone(), blob);
        format!("{path}?ccb=11-4")
    }

    pub fn url(&self, direct_path: &str) -> String {
        format!("https://{}{direct_path}", self.host)
    }

    /// The blob, or an HTTP status.
    pub fn fetch(&mut self, path: &str) -> Result<Bytes, u16> {
        match self.failures.pop_front() {
            Some(status) => Err(status),
            None => self.blobs.get(path).cloned().ok_or(404),
        }
    }

    pub fn connection(&self) -> Node {
        node("media_conn")
            .attr("auth", &self.auth)
            .attr("ttl", AUTH_SECONDS)
            .attr("auth_ttl", AUTH_SECONDS)
            .attr("max_buckets", 12)
            .children([node("host").attr("hostname", &self.host).build()])
            .build()
    }

    /// Encrypts and hosts a file. Audio and stickers have no place for a caption.
    pub fn attach(
        &mut self,
        kind: MediaKind,
        file: &[u8],
        caption: Option<&str>,
    ) -> Result<wa::Message> {
        let caption = caption.map(str::to_owned);
        let mut message = wa::Message::default();
        // The five message types share these fields, but no trait.
        macro_rules! attach {
            ($slot:ident: $type:ident, $keys:ident, $mime:literal $(, $field:ident: $value:expr)*) => {{
                let blob = Blob::encrypt(file, MediaType::$keys)?;
                let path = self.store(blob.ciphertext);
                message.$slot = MessageField::some(wa::message::$type {
                    url: Some(self.url(&path)),
                    direct_path: Some(path),
                    mimetype: Some($mime.into()),
                    file_length: blob.length,
                    media_key: blob.key,
                    media_key_timestamp: Some(now()),
                    file_sha256: blob.sha256,
                    file_enc_sha256: blob.enc_sha256,
                    $($field: $value,)*
                    ..Default::default()
                });
            }};
        }
        match kind {
            MediaKind::Image => {
                attach!(image_message: ImageMessage, Image, "image/jpeg", caption: caption)
            }
            MediaKind::Video => {
                attach!(video_message: VideoMessage, Video, "video/mp4", caption: caption)
            }
            MediaKind::Audio => attach!(audio_message: AudioMessage, Audio, "audio/mpeg"),
            MediaKind::Voice => {
                attach!(audio_message: AudioMessage, Audio, "audio/ogg; codecs=opus", ptt: Some(true))
            }
            MediaKind::Document => {
                attach!(document_message: DocumentMessage, Document, "application/pdf",
                    caption: caption, file_name: Some("document.pdf".into()))
            }
            MediaKind::Sticker => attach!(sticker_message: StickerMessage, Sticker, "image/webp"),
        }
        Ok(message)
    }
}
