//! What both sides know about the files in messages.

/// WhatsApp's limit on a file.
pub const MAX_FILE_BYTES: u64 = 2_000_000_000;

/// Past these sizes a file goes as a document, which every phone takes.
pub const MAX_PHOTO_BYTES: u64 = 16_000_000;
pub const MAX_PLAYABLE_BYTES: u64 = 100_000_000;
pub const MAX_STICKER_BYTES: u64 = 1_000_000;

/// Where phones use another type or extension than the registries' first choice.
const AS_PHONES_HAVE_IT: [(&str, &str); 10] = [
    ("3gp", "video/3gpp"),
    ("aac", "audio/aac"),
    ("amr", "audio/amr"),
    ("flac", "audio/flac"),
    ("jpg", "image/jpeg"),
    ("m4a", "audio/mp4"),
    ("mov", "video/quicktime"),
    ("mp3", "audio/mpeg"),
    ("ogg", "audio/ogg"),
    ("vcf", "text/vcard"),
];

pub fn type_of_name(name: &str) -> Option<&'static str> {
    let (_, extension) = name.rsplit_once('.')?;
    match AS_PHONES_HAVE_IT.iter().find(|(known, _)| known.eq_ignore_ascii_case(extension)) {
        Some((_, media_type)) => Some(media_type),
        None => mime_guess::from_ext(extension).first_raw(),
    }
}

pub fn extension_of_type(media_type: &str) -> Option<&'static str> {
    let bare = media_type.split(';').next()?.trim().to_ascii_lowercase();
    match AS_PHONES_HAVE_IT.iter().find(|(_, known)| *known == bare) {
        Some((extension, _)) => Some(extension),
        // It says nothing about the content.
        None if bare == "application/octet-stream" => None,
        None => mime2ext::mime2ext(bare),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_that_people_send_keep_their_type_and_extension() {
        let usual = [
            ("3gp", "video/3gpp"),
            ("7z", "application/x-7z-compressed"),
            ("aac", "audio/aac"),
            ("amr", "audio/amr"),
            ("apk", "application/vnd.android.package-archive"),
            ("csv", "text/csv"),
            ("doc", "application/msword"),
            ("docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
            ("epub", "application/epub+zip"),
            ("flac", "audio/flac"),
            ("gif", "image/gif"),
            ("gz", "application/gzip"),
            ("heic", "image/heic"),
            ("html", "text/html"),
            ("ics", "text/calendar"),
            ("jpg", "image/jpeg"),
            ("json", "application/json"),
            ("m4a", "audio/mp4"),
            ("md", "text/markdown"),
            ("mkv", "video/x-matroska"),
            ("mov", "video/quicktime"),
            ("mp3", "audio/mpeg"),
            ("mp4", "video/mp4"),
            ("ods", "application/vnd.oasis.opendocument.spreadsheet"),
            ("odt", "application/vnd.oasis.opendocument.text"),
            ("ogg", "audio/ogg"),
            ("pdf", "application/pdf"),
            ("png", "image/png"),
            ("pptx", "application/vnd.openxmlformats-officedocument.presentationml.presentation"),
            ("svg", "image/svg+xml"),
            ("txt", "text/plain"),
            ("vcf", "text/vcard"),
            ("wav", "audio/wav"),
            ("webm", "video/webm"),
            ("webp", "image/webp"),
            ("xls", "application/vnd.ms-excel"),
            ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
            ("zip", "application/zip"),
        ];
        let both_ways = |(extension, media_type): &(&str, &str)| {
            type_of_name(&format!("a.{}", extension.to_uppercase())) == Some(*media_type)
                && extension_of_type(media_type) == Some(*extension)
        };
        let wrong: Vec<_> = usual.iter().filter(|pair| !both_ways(pair)).collect();
        assert!(wrong.is_empty(), "{wrong:?}");
    }
}
