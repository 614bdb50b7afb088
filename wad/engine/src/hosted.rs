//! A file from a phone's backup in WhatsApp's own encoding, so that it is fetched like any other.

use wa_proto::v1::MessageKind;
use wad_archive::facts::Hosted;
use wad_archive::records::Content;
use whatsapp_rust::waproto::{codec, whatsapp as wa};

/// What [`Content::raw`] would be, had the message come from WhatsApp.
pub fn encode_hosted(content: &Content, hosted: Hosted) -> Option<Vec<u8>> {
    let file = content.file.as_deref()?.clone();
    let mut message = wa::Message::default();
    // The five types share these fields, but no trait.
    macro_rules! fill {
        ($slot:ident $(, $field:ident: $value:expr)*) => {{
            let part = message.$slot.get_or_insert_default();
            part.url = hosted.direct_path.as_ref().map(|path| format!("https://mmg.whatsapp.net{path}"));
            part.direct_path = hosted.direct_path;
            part.media_key = Some(hosted.media_key);
            part.file_sha256 = Some(hosted.sha256);
            part.file_enc_sha256 = Some(hosted.encrypted_sha256);
            part.file_length = file.size;
            part.mimetype = file.mime_type;
            $(part.$field = $value;)*
        }};
    }
    match content.kind() {
        MessageKind::Image => fill!(image_message, width: file.width, height: file.height),
        MessageKind::Video => {
            fill!(video_message, width: file.width, height: file.height, seconds: file.seconds)
        }
        MessageKind::Audio => fill!(audio_message, seconds: file.seconds),
        MessageKind::Voice => fill!(audio_message, seconds: file.seconds, ptt: Some(true)),
        MessageKind::Sticker => fill!(sticker_message, width: file.width, height: file.height),
        MessageKind::Document => fill!(document_message, file_name: file.name),
        _ => return None,
    }
    Some(codec::message_to_vec(&message))
}
