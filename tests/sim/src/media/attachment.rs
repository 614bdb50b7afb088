//! A file in a message, as a phone attaches and opens it.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use whatsapp_rust::proto_helpers::MessageExt;
use whatsapp_rust::wacore::download::{DownloadUtils, Downloadable, MediaType};

use super::Shelf;
use crate::stanza::now;
use crate::{MessageField, wa};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MediaKind {
    Image,
    Video,
    Audio,
    Voice,
    Document,
    Sticker,
}

/// The file in a message, under any wrappers.
pub fn attachment(message: &wa::Message) -> Option<&dyn Downloadable> {
    fn erased(slot: &MessageField<impl Downloadable + Default>) -> Option<&dyn Downloadable> {
        slot.as_option().map(|file| file as _)
    }
    let message = message.get_base_message();
    erased(&message.image_message)
        .or_else(|| erased(&message.video_message))
        .or_else(|| erased(&message.audio_message))
        .or_else(|| erased(&message.document_message))
        .or_else(|| erased(&message.sticker_message))
}

impl Shelf {
    /// Encrypts and hosts a file. Audio and stickers have no place for a caption.
    pub fn attach(
        &self,
        kind: MediaKind,
        file: impl Read,
        caption: Option<&str>,
    ) -> Result<wa::Message> {
        let caption = caption.map(str::to_owned);
        let mut message = wa::Message::default();
        // The five message types share these fields, but no trait.
        macro_rules! attach {
            ($slot:ident: $type:ident, $keys:ident, $mime:literal $(, $field:ident: $value:expr)*) => {{
                let blob = self.encrypt(file, MediaType::$keys)?;
                message.$slot = MessageField::some(wa::message::$type {
                    url: blob.direct_path.as_deref().map(|path| self.url(path)),
                    direct_path: blob.direct_path,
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

    /// Decrypts a message's file, and checks all that the message says about it.
    pub fn open(&self, message: &wa::Message, output: impl Write) -> Result<()> {
        let file = attachment(message).context("the message has no file")?;
        let path = self.file(file.direct_path().context("the message has no direct path")?)?;
        let mut sealed = Hashed(File::open(path).context("never uploaded")?, Sha256::new());
        let mut plain = Hashed(output, Sha256::new());
        let (mut reader, mut writer) = (BufReader::new(&mut sealed), BufWriter::new(&mut plain));
        let length = match file.media_key() {
            Some(key) => {
                DownloadUtils::decrypt_stream_to_writer(reader, key, file.app_info(), &mut writer)?
            }
            // A channel's file is not encrypted.
            None => io::copy(&mut reader, &mut writer)?,
        };
        writer.flush()?;
        drop(writer);
        ensure!(file.file_length() == Some(length), "the message gives the wrong length");
        ensure!(file.file_sha256() == Some(&plain.1.finalize()), "the file's hash is wrong");
        let upload_hash = sealed.1.finalize();
        let upload_hash = file.media_key().map(|_| &upload_hash[..]);
        ensure!(file.file_enc_sha256() == upload_hash, "the upload's hash is wrong");
        Ok(())
    }
}

/// Hashes what passes through.
struct Hashed<T>(T, Sha256);

impl<T: Read> Read for Hashed<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.update(&buffer[..count]))
    }
}

impl<T: Write> Write for Hashed<T> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.0.write(buffer).inspect(|&count| self.1.update(&buffer[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
