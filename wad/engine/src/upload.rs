//! Encrypts a file and puts it on WhatsApp's media host, by way of the disk and not of memory.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};

use wa_common::{Error, Reason, Result, details};
use wad_archive::spool::{Spooled, check_room};
use wad_archive::store::disk::disk_error;
use wad_media::{Attachment, Form};
use whatsapp_rust::ErrorChainExt;
use whatsapp_rust::download::MediaType;
use whatsapp_rust::wacore::upload::{UploadSource, encrypt_media_streaming};
use whatsapp_rust::waproto::whatsapp as wa;

use super::meter::{Meter, Metered};
use super::{Session, errors};
use crate::{Attempt, Transfer};

pub(super) const BUFFER_BYTES: usize = 256 << 10;

/// A file on the media host. That of a channel is not encrypted, and has a handle.
#[derive(Default)]
pub(super) struct Uploaded {
    pub url: String,
    pub direct_path: String,
    pub sha256: Vec<u8>,
    pub length: u64,
    pub handle: Option<String>,
    pub media_key: Option<Vec<u8>>,
    pub media_key_timestamp: Option<i64>,
    pub encrypted_sha256: Option<Vec<u8>>,
    pub streaming_sidecar: Option<Vec<u8>>,
}

impl Session {
    /// Uploads the file, and makes `message` point to it. Returns its handle, if it has one.
    pub(super) async fn attach(
        &self,
        attempt: &Attempt,
        Attachment { mut file, name, about }: Attachment,
        is_for_channel: bool,
        message: &mut wa::Message,
    ) -> Result<Option<String>> {
        let keys = match about.form {
            Form::Photo => MediaType::Image,
            Form::Video => MediaType::Video,
            Form::Audio | Form::Voice => MediaType::Audio,
            Form::Sticker => MediaType::Sticker,
            Form::Document => MediaType::Document,
        };
        file.file.rewind().map_err(Error::bug)?;
        let hosted = if is_for_channel {
            self.upload_plain(&attempt.transfer, file, keys).await?
        } else {
            self.upload(&attempt.transfer, file, keys).await?
        };
        // The five types share these fields, but no trait.
        macro_rules! fill {
            ($slot:ident $(, $field:ident: $value:expr)*) => {{
                let part = message.$slot.get_or_insert_default();
                part.url = Some(hosted.url);
                part.direct_path = Some(hosted.direct_path);
                part.media_key = hosted.media_key;
                part.media_key_timestamp = hosted.media_key_timestamp;
                part.file_sha256 = Some(hosted.sha256);
                part.file_enc_sha256 = hosted.encrypted_sha256;
                part.file_length = Some(hosted.length);
                part.mimetype = Some(about.media_type.to_owned());
                $(part.$field = $value;)*
            }};
        }
        match about.form {
            Form::Photo => fill!(image_message, width: about.width, height: about.height,
                jpeg_thumbnail: about.thumbnail),
            Form::Video => fill!(video_message, width: about.width, height: about.height,
                seconds: about.seconds, streaming_sidecar: hosted.streaming_sidecar,
                jpeg_thumbnail: about.thumbnail, gif_playback: about.animated.then_some(true)),
            Form::Audio | Form::Voice => fill!(audio_message, ptt: Some(about.form == Form::Voice),
                seconds: about.seconds, streaming_sidecar: hosted.streaming_sidecar,
                waveform: about.waveform),
            Form::Sticker => fill!(sticker_message, width: about.width, height: about.height,
                is_animated: Some(about.animated)),
            Form::Document => fill!(document_message, title: Some(name.clone()),
                file_name: Some(name), jpeg_thumbnail: about.thumbnail),
        }
        Ok(hosted.handle)
    }

    async fn upload(
        &self,
        transfer: &Transfer,
        plain: Spooled,
        keys: MediaType,
    ) -> Result<Uploaded> {
        let wiring = &self.shared.wiring;
        check_room(&wiring.folder, self.shared.min_free_megabytes()?, plain.size)?;

        // The host wants the hash of the encrypted file first, so that is written out in full.
        let file = wiring.spool.scratch()?;
        let meter = Meter::default();
        let reader = BufReader::with_capacity(BUFFER_BYTES, Metered(plain.file, meter.clone()));
        let encrypting = tokio::task::spawn_blocking(move || -> io::Result<_> {
            let mut writer = BufWriter::with_capacity(BUFFER_BYTES, &file);
            let info = encrypt_media_streaming(reader, &mut writer, keys);
            let info = info.map_err(|cause| cause.downcast().unwrap_or_else(io::Error::other))?;
            writer.flush()?;
            drop(writer);
            Ok((
                EncryptedFile { length: file.metadata()?.len(), file, meter: Meter::default() },
                info,
            ))
        });
        let encrypted = meter.watch(transfer, "Encrypting", Some(plain.size), encrypting);
        let encrypted = encrypted.await?.map_err(Error::bug)?;
        let (sealed, info) = encrypted.map_err(|cause| disk_error(&wiring.folder, &cause))?;

        let meter = sealed.meter.clone();
        let length = Some(sealed.length);
        let uploading = Box::pin(self.client.upload_stream(sealed, info, keys));
        let uploaded = meter.watch(transfer, "Uploading", length, uploading).await?;
        let uploaded = uploaded.map_err(|cause| transfer_failure(errors::plain(&cause)))?;
        Ok(Uploaded {
            url: uploaded.url,
            direct_path: uploaded.direct_path,
            sha256: uploaded.file_sha256.to_vec(),
            length: uploaded.file_length,
            handle: None,
            media_key: Some(uploaded.media_key.to_vec()),
            media_key_timestamp: Some(uploaded.media_key_timestamp),
            encrypted_sha256: Some(uploaded.file_enc_sha256.to_vec()),
            streaming_sidecar: uploaded.streaming_sidecar,
        })
    }
}

/// The failure of an exchange with the media host, or of the request for its address.
pub(super) fn transfer_failure(cause: &(dyn std::error::Error + 'static)) -> Error {
    if let Some(of_proxy) = ErrorChainExt::sources(cause).find_map(|it| it.downcast_ref::<Error>())
    {
        of_proxy.clone()
    } else if let Some(status) = cause.http_status() {
        host_failure(status)
    } else if ErrorChainExt::sources(cause).any(|it| it.is::<io::Error>() || it.is::<ureq::Error>())
    {
        let message = "The connection to WhatsApp's media host broke. Try again.";
        Error::new(Reason::Unreachable, message).caused_by(cause)
    } else {
        errors::of_request(cause)
    }
}

pub(super) fn host_failure(status: u16) -> Error {
    let message = format!("WhatsApp's media host answered with the status {status}. Try again.");
    Error::new(Reason::MediaHostFailed, message).with(details::HTTP_STATUS, status)
}

struct EncryptedFile {
    file: File,
    length: u64,
    meter: Meter,
}

impl UploadSource for EncryptedFile {
    fn len(&self) -> u64 {
        self.length
    }

    fn reader_from(&self, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        let mut file = self.file.try_clone()?;
        file.seek(SeekFrom::Start(offset))?;
        self.meter.restart_at(offset);
        Ok(Box::new(Metered(file, self.meter.clone())))
    }
}
