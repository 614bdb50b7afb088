//! An export as web pages beside their files. A browser is slow with a long page, so a chat has many.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use wa_common::media::extension_of_type;
use wa_proto::v1::{Attachment, MessageKind};

use super::html::{Html, element};
use super::{Export, Links};
use crate::Reader;
use crate::records::{KeptFile, Row};
use crate::store::TxResult;
use crate::tables::{PartyNo, Place};

const MESSAGES_PER_PAGE: u64 = 500;
const BYTES_PER_PAGE: usize = 1 << 20;
const FIRST: &str = "index.html";
const MAX_STEM_CHARS: usize = 40;

/// A browser runs nothing from a file with one of these endings. Any other file gets `.bin` added.
const INERT: &str = "jpg jpeg png gif webp heic mp4 mov 3gp webm mkv ogg opus mp3 m4a aac amr wav \
    flac pdf txt csv vcf ics zip 7z rar gz epub doc docx xls xlsx ppt pptx odt ods odp rtf pages \
    numbers key";

pub struct Site {
    title: String,
    zone: TimeZone,
    /// The first page is the chat's own, where there is only one chat.
    is_one_chat: bool,
    pages: Vec<Summary>,
}

struct Summary {
    chat: PartyNo,
    title: String,
    /// The time and the sequence number of its first message.
    start: (u32, u32),
    days: (Date, Date),
}

#[derive(Default)]
pub struct Page {
    pub name: String,
    pub html: Vec<u8>,
    /// By their paths, which several pages may share.
    pub files: Vec<(String, MessageKind, KeptFile)>,
    pub messages: u64,
    /// The kind of each file that is not kept.
    pub files_lacking: Vec<MessageKind>,
    /// Where the chat goes on.
    pub next: Option<(u32, u32)>,
}

impl Site {
    pub fn new(title: String, is_one_chat: bool, zone: TimeZone) -> Self {
        Self { title, zone, is_one_chat, pages: Vec::new() }
    }

    /// The next page of a chat, from `span.start` on. `None` if it has no message there.
    pub fn page(
        &mut self,
        reader: &Reader<'_>,
        chat: PartyNo,
        span: Range<(u32, u32)>,
        is_kept: impl Fn(&Row) -> bool,
    ) -> TxResult<Option<Page>> {
        // The chat may have been merged into another since the last page.
        let party = reader.party(chat)?;
        let key = |(time, seq)| (party.no, time, seq);
        let number = self.pages.len();
        let mut page = Page { name: self.page_name(number), ..Page::default() };
        let mut export =
            Export::with_layout(Some(&Html::WithFiles), &party.name(), self.zone.clone());
        let top = export.out.len();
        let mut times = None;
        for entry in reader.rows(key(span.start)..key(span.end))? {
            let (place, row) = entry?;
            if page.messages == MESSAGES_PER_PAGE || export.pending_bytes() >= BYTES_PER_PAGE {
                page.next = Some((place.time, place.seq));
                break;
            }
            let kept = if is_kept(&row) { row.kept.clone() } else { None };
            let quoted = reader.quoted(place, &row)?;
            let mut links = Links {
                quoted_page: quoted
                    .as_ref()
                    .and_then(|(at, _)| self.page_of(chat, *at, span.start))
                    .unwrap_or_default(),
                file: None,
                number: reader.party(row.sender)?.phone().map(str::to_owned),
            };
            let message = reader.message(place, row)?;
            match (message.attachments.first(), kept) {
                (Some(about), Some(kept)) => {
                    let path = file_path(about, &kept);
                    links.file = Some(path.clone());
                    page.files.push((path, about.kind(), kept));
                }
                (Some(about), None) => page.files_lacking.push(about.kind()),
                (None, _) => {}
            }
            export.push_linked(&message, quoted.as_ref().map(|(_, it)| it), Some(&links))?;
            page.messages += 1;
            times = Some((times.map_or(place.time, |(first, _)| first), place.time));
        }
        let Some((first, last)) = times else { return Ok(None) };

        let follows = self.pages.last().is_some_and(|before| before.chat == chat);
        let navigation = self.navigation(number, follows, page.next.is_some());
        export.out.insert_str(top, &navigation);
        export.out.push_str(&navigation);
        page.html = export.finish();
        let days = (self.day(first), self.day(last));
        self.pages.push(Summary { chat, title: party.name(), start: span.start, days });
        Ok(Some(page))
    }

    /// The page that lists the chats, and the days on each of their pages.
    pub fn contents(&self) -> Page {
        let mut export =
            Export::with_layout(Some(&Html::WithFiles), &self.title, self.zone.clone());
        export.out.push_str(&element("h1", "", &self.title));
        let mut number = 0;
        for pages in self.pages.chunk_by(|one, other| one.chat == other.chat) {
            export.out.extend([&element("h3", "", &pages[0].title), "\n<ol>\n"]);
            for Summary { days: (first, last), .. } in pages {
                let name = self.page_name(number);
                export
                    .out
                    .push_str(&format!("<li><a href=\"{name}\">{first} to {last}</a></li>\n"));
                number += 1;
            }
            export.out.push_str("</ol>\n");
        }
        let name = if self.pages.is_empty() { FIRST } else { self.contents_name() };
        Page { name: name.to_owned(), html: export.finish(), ..Page::default() }
    }

    fn navigation(&self, number: usize, has_earlier: bool, has_later: bool) -> String {
        let mut links = String::from("<nav>");
        if has_earlier {
            let name = self.page_name(number - 1);
            links.push_str(&format!("<a rel=\"prev\" href=\"{name}\">← Earlier</a>"));
        }
        links.push_str(&format!("<a href=\"{}\">Contents</a>", self.contents_name()));
        if has_later {
            let name = self.page_name(number + 1);
            links.push_str(&format!("<a rel=\"next\" href=\"{name}\">Later →</a>"));
        }
        links + "</nav>\n"
    }

    /// `None` for a message from `current` on, which is taken to be on the page in hand.
    fn page_of(&self, chat: PartyNo, place: Place, current: (u32, u32)) -> Option<String> {
        let wanted = (place.time, place.seq);
        if wanted >= current {
            return None;
        }
        let earlier = self.pages.iter().enumerate().rev();
        let mut of_chat = earlier.take_while(|(_, page)| page.chat == chat);
        of_chat.find(|(_, page)| page.start <= wanted).map(|(number, _)| self.page_name(number))
    }

    fn page_name(&self, number: usize) -> String {
        if self.is_one_chat && number == 0 {
            return FIRST.to_owned();
        }
        format!("page-{}.html", number + 1)
    }

    fn contents_name(&self) -> &'static str {
        if self.is_one_chat { "contents.html" } else { FIRST }
    }

    fn day(&self, time: u32) -> Date {
        self.zone.to_datetime(Timestamp::from_second(time.into()).unwrap_or_default()).date()
    }
}

/// A sender chooses the name and the type, so little of either is believed.
fn file_path(about: &Attachment, kept: &KeptFile) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || c == '-';
    let plain = |text: &str, most| -> String {
        text.chars().take(most).map(|c| if is_plain(c) { c } else { '_' }).collect()
    };
    let (stem, extension) = match about.filename().rsplit_once('.') {
        Some((stem, extension)) => (stem, extension),
        None => (about.filename(), extension_of_type(about.mime_type()).unwrap_or_default()),
    };
    let mut path = format!("files/{:.16}", hex::encode(&kept.sha256));
    if !stem.is_empty() {
        path.extend(["-", &plain(stem, MAX_STEM_CHARS)]);
    }
    let extension = plain(&extension.to_lowercase(), 8);
    if !extension.is_empty() {
        path.extend([".", &extension]);
    }
    if !INERT.split(' ').any(|inert| inert == extension) {
        path.push_str(".bin");
    }
    path
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn no_name_leaves_the_folder_or_opens_as_a_page(
            filename in proptest::option::of("[./\\\\ \0#?é😀a]{0,9}(\\.(html?|SVG|xhtml|xml|mht|js)[ .]?)?|𝐀{300}"),
            mime_type in "text/html|image/svg\\+xml|application/xhtml\\+xml|",
        ) {
            let about = Attachment { filename, mime_type: Some(mime_type), ..Attachment::default() };
            let path = file_path(&about, &KeptFile { sha256: vec![1; 32], size: 1 });
            let name = path.strip_prefix("files/").unwrap();
            prop_assert!(name.ends_with(".bin") && !name.contains(['/', '\\', '\0']), "{name}");
            prop_assert!(name.len() <= 255);
        }
    }
}
