//! Writes messages as JSON lines, Markdown or an HTML page, a few at a time.

mod describe;
mod html;
mod markdown;
mod packer;
mod site;

use jiff::ZonedDateTime;
use jiff::civil::Date;
use jiff::tz::TimeZone;
pub use packer::Packer;
pub use site::{Page, Site};
use wa_common::{Error, Result};
use wa_proto::v1::{ExportFormat, Message};

/// A message with what a reader needs around it.
pub struct Line<'a> {
    message: &'a Message,
    /// The message that it answers, if the archive holds that.
    quoted: Option<&'a Message>,
    at: ZonedDateTime,
    /// Its sender also wrote the one before, on the same day.
    continues: bool,
    links: Option<&'a Links>,
}

/// What a message has beyond itself, on a page that is one of many.
struct Links {
    /// The page of the message that it answers.
    quoted_page: String,
    /// Its file, relative to the page.
    file: Option<String>,
    /// Its sender's.
    number: Option<String>,
}

/// A format for people. Every method appends to `out`.
trait Layout: Sync {
    fn begin(&self, _out: &mut String, _title: &str) {}
    fn chat(&self, out: &mut String, title: &str);
    fn day(&self, out: &mut String, day: &str);
    fn message(&self, out: &mut String, line: &Line<'_>);
    fn end(&self, _out: &mut String) {}
}

pub struct Export {
    /// `None` for JSON lines.
    layout: Option<&'static dyn Layout>,
    zone: TimeZone,
    out: String,
    /// The chat, the day and the sender of the last message.
    last: (String, Option<Date>, String),
}

impl Export {
    pub fn new(format: ExportFormat, title: &str, zone: TimeZone) -> Self {
        let layout: Option<&dyn Layout> = match format {
            ExportFormat::Markdown => Some(&markdown::Markdown),
            ExportFormat::Html => Some(&html::Html::Alone),
            ExportFormat::Jsonl | ExportFormat::Unspecified => None,
        };
        Self::with_layout(layout, title, zone)
    }

    fn with_layout(layout: Option<&'static dyn Layout>, title: &str, zone: TimeZone) -> Self {
        let mut out = String::new();
        layout.inspect(|layout| layout.begin(&mut out, title));
        Self { layout, zone, out, last: Default::default() }
    }

    /// Whether [`Export::push`] makes use of the message that is answered.
    pub fn quotes(&self) -> bool {
        self.layout.is_some()
    }

    /// Messages must come chat by chat, oldest first.
    pub fn push(&mut self, message: &Message, quoted: Option<&Message>) -> Result<()> {
        self.push_linked(message, quoted, None)
    }

    fn push_linked(
        &mut self,
        message: &Message,
        quoted: Option<&Message>,
        links: Option<&Links>,
    ) -> Result<()> {
        let Some(layout) = self.layout else {
            self.out.extend([&serde_json::to_string(message).map_err(Error::bug)?, "\n"]);
            return Ok(());
        };
        let at = message.timestamp.unwrap_or_default().timestamp();
        let at = at.to_zoned_datetime(self.zone.clone());
        let (chat, day, sender) = &mut self.last;
        if *chat != message.chat_id {
            layout.chat(&mut self.out, &message.chat_title);
            (*chat, *day) = (message.chat_id.clone(), None);
        }
        if day.replace(at.date()) != Some(at.date()) {
            layout.day(&mut self.out, &at.strftime("%A, %-d %B %Y").to_string());
            sender.clear();
        }
        let author = if describe::notice(message).is_some() { "" } else { &message.sender_id };
        let continues = !author.is_empty() && sender == author;
        author.clone_into(sender);
        layout.message(&mut self.out, &Line { message, quoted, at, continues, links });
        Ok(())
    }

    pub fn pending_bytes(&self) -> usize {
        self.out.len()
    }

    /// What has been written since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.out).into_bytes()
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.layout.inspect(|layout| layout.end(&mut self.out));
        self.take()
    }
}

/// Whether a character could steer a terminal, or turn the text around it backwards.
fn is_unsafe(c: char) -> bool {
    c.is_control() && c != '\n' && c != '\t'
        || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use wa_proto::Time;
    use wa_proto::v1::{Attachment, Reaction};

    use super::*;

    /// A message with `text` wherever other people can put some.
    fn export(format: ExportFormat, text: &str) -> String {
        let own = || text.to_owned();
        let message = Message {
            id: own(),
            chat_id: "1@lid".into(),
            chat_title: own(),
            sender_id: own(),
            sender_name: own(),
            timestamp: Some(Time::from_seconds(1_742_839_500)),
            text: Some(own()),
            reply_to_id: Some(own()),
            attachments: vec![Attachment { filename: Some(own()), ..Default::default() }],
            reactions: vec![Reaction { emoji: own(), sender_name: own(), ..Default::default() }],
            ..Default::default()
        };
        let mut export = Export::new(format, text, TimeZone::UTC);
        export.push(&message, Some(&message)).unwrap();
        String::from_utf8(export.finish()).unwrap()
    }

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn no_text_adds_markup_to_a_page(text in "[<>\"'&=/a \n\u{1b}\u{202e}]{1,20}") {
            let markup = |page: String| page.replace(|c| !"<>\"'\u{1b}\u{202e}".contains(c), "");
            let page = |text| markup(export(ExportFormat::Html, text));
            prop_assert_eq!(page(&text), page("a"));
        }

        #[test]
        fn no_text_starts_a_block_or_a_link_in_markdown(text in "a[-#<>\\[\\]`*=\\\\a1. \n\r]{1,20}") {
            let page = export(ExportFormat::Markdown, &text);
            let blocks = |page: &str| {
                page.lines().filter(|line| line.trim_end().starts_with(['#', '-', '=', '>', ' '])).count()
            };
            prop_assert_eq!(blocks(&page), blocks(&export(ExportFormat::Markdown, "a")));
            let unescaped = page.replace("\\\\", "").replace("\\<", "").replace("\\[", "");
            prop_assert!(!unescaped.contains(['<', '[']), "{page}");
        }

        #[test]
        fn a_json_line_holds_the_exact_text(text in any::<String>()) {
            let line = export(ExportFormat::Jsonl, &text);
            prop_assert_eq!(line.matches('\n').count(), 1);
            prop_assert_eq!(serde_json::from_str::<Message>(&line).unwrap().text, Some(text));
        }
    }
}
