//! The file in a message, be it the message itself or a business's header.

use wa_proto::v1::MessageKind;
use wad_archive::records::File;
use whatsapp_rust::download::Downloadable;
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::waproto::whatsapp::message::{
    AudioMessage, DocumentMessage, ImageMessage, StickerMessage, VideoMessage,
};

use super::business;
use super::content::short;

#[derive(Clone, Copy)]
pub enum Attached<'a> {
    Image(&'a ImageMessage),
    Video(&'a VideoMessage),
    Audio(&'a AudioMessage),
    Document(&'a DocumentMessage),
    Sticker(&'a StickerMessage),
}

impl<'a> Attached<'a> {
    pub fn anywhere_in(message: &'a wa::Message) -> Option<Self> {
        Self::of(message).or_else(|| business::header_file(message))
    }

    /// The file of a message that is one.
    pub(super) fn of(message: &'a wa::Message) -> Option<Self> {
        let video = message.video_message.as_option().or(message.ptv_message.as_option());
        let image = message.image_message.as_option().map(Self::Image);
        image
            .or(video.map(Self::Video))
            .or(message.audio_message.as_option().map(Self::Audio))
            .or(message.document_message.as_option().map(Self::Document))
            .or(message.sticker_message.as_option().map(Self::Sticker))
    }

    pub fn download(self) -> &'a dyn Downloadable {
        match self {
            Self::Image(it) => it,
            Self::Video(it) => it,
            Self::Audio(it) => it,
            Self::Document(it) => it,
            Self::Sticker(it) => it,
        }
    }

    pub(super) fn kind(self) -> MessageKind {
        match self {
            Self::Image(_) => MessageKind::Image,
            Self::Video(_) => MessageKind::Video,
            Self::Audio(it) if it.ptt == Some(true) => MessageKind::Voice,
            Self::Audio(_) => MessageKind::Audio,
            Self::Document(_) => MessageKind::Document,
            Self::Sticker(_) => MessageKind::Sticker,
        }
    }

    pub(super) fn caption(self) -> Option<&'a String> {
        match self {
            Self::Image(it) => it.caption.as_ref(),
            Self::Video(it) => it.caption.as_ref(),
            Self::Document(it) => it.caption.as_ref(),
            Self::Audio(_) | Self::Sticker(_) => None,
        }
    }

    pub(super) fn file(self) -> File {
        macro_rules! file {
            ($it:ident $(, $field:ident: $value:expr)*) => {
                File { mime_type: short($it.mimetype.as_ref()), size: $it.file_length, $($field: $value,)* ..File::default() }
            };
        }
        match self {
            Self::Image(it) => file!(it, width: it.width, height: it.height),
            Self::Video(it) => file!(it, width: it.width, height: it.height, seconds: it.seconds),
            Self::Audio(it) => file!(it, seconds: it.seconds),
            Self::Document(it) => {
                file!(it, name: short(it.file_name.as_ref().or(it.title.as_ref())))
            }
            Self::Sticker(it) => file!(it, width: it.width, height: it.height),
        }
    }
}
