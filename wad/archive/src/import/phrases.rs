//! WhatsApp's own words in an export, in each language of the app.

use std::collections::HashMap;
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;
use wa_proto::Named;
use wa_proto::v1::MessageKind;

/// No marker is longer, so a longer text needs no look.
const MAX_MARKER_BYTES: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    Deleted,
    Edited,
    MissedCall {
        video: bool,
    },
    /// A file, a card or a live location that was left out.
    Omitted(MessageKind),
}

static MARKERS: LazyLock<HashMap<String, Marker>> = LazyLock::new(|| {
    let mut markers = HashMap::new();
    for (meaning, phrase) in entries(include_str!("markers.txt")) {
        let marker = match meaning {
            "deleted" => Marker::Deleted,
            "edited" => Marker::Edited,
            "missed voice call" => Marker::MissedCall { video: false },
            "missed video call" => Marker::MissedCall { video: true },
            // Android does not say which kind of `media` it was.
            kind => Marker::Omitted(MessageKind::from_name(kind).unwrap_or(MessageKind::Document)),
        };
        markers.insert(comparable(phrase), marker);
    }
    markers
});

pub fn marker(text: &str) -> Option<Marker> {
    if text.len() > MAX_MARKER_BYTES {
        return None;
    }
    MARKERS.get(&comparable(text)).copied()
}

/// Releases of the app differ in case, in their spaces and in the full stop.
fn comparable(phrase: &str) -> String {
    phrase
        .trim_end_matches(['.', '。'])
        .replace(char::is_whitespace, " ")
        .to_lowercase()
        .nfc()
        .collect()
}

/// The label and the phrase of each entry in a table of `label: phrase | phrase` lines.
pub fn entries(table: &str) -> Vec<(&str, &str)> {
    let mut entries = Vec::new();
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        if let Some((label, phrases)) = line.split_once(": ") {
            entries.extend(phrases.split(" | ").map(|phrase| (label, phrase)));
        }
    }
    entries
}
