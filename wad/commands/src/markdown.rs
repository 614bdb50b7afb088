//! Turns Markdown into WhatsApp's markup.

use linkify::{LinkFinder, LinkKind};
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};
use wad_archive::records::Content;

const BOLD: char = '*';
const ITALIC: char = '_';
const STRUCK: char = '~';
/// Unicode keeps these code points for a program's own use.
const MASKS: [(char, char); 3] = [(BOLD, '\u{fdd0}'), (ITALIC, '\u{fdd1}'), (STRUCK, '\u{fdd2}')];
const FENCE: &str = "```";
const MAX_INDENTS: usize = 8;
/// No text of this length is within the limit, and a link's references can multiply it.
const MAX_BYTES: usize = 4 * Content::MAX_TEXT_CHARS;

/// A result that is far past WhatsApp's limit is not finished.
pub fn to_markup(markdown: &str) -> String {
    let options =
        Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS;
    let mut markup = Markup::default();
    for event in Parser::new_ext(&mask_links(markdown), options) {
        markup.take(event);
        if markup.text.len() > MAX_BYTES {
            break;
        }
    }
    let mut text = markup.text.trim_end().to_owned();
    for (mark, mask) in MASKS {
        text = text.replace(mask, &mark.to_string());
    }
    text
}

/// The parser knows no bare links, and would read `/__init__.py` as bold.
fn mask_links(markdown: &str) -> String {
    let mut masked = String::new();
    for span in LinkFinder::new().kinds(&[LinkKind::Url]).spans(markdown) {
        // Marks at its end close a style around it.
        let inside = if span.kind().is_some() {
            span.as_str().trim_end_matches([BOLD, ITALIC, STRUCK])
        } else {
            ""
        };
        for letter in inside.chars() {
            let mask = MASKS.iter().find(|(mark, _)| *mark == letter && !masked.ends_with('\\'));
            masked.push(mask.map_or(letter, |(_, mask)| *mask));
        }
        masked += &span.as_str()[inside.len()..];
    }
    masked
}

#[derive(Default)]
struct Markup {
    text: String,
    /// The line ends that the next words must follow.
    breaks: usize,
    /// The marks of the styles that apply, outermost first.
    styles: Vec<char>,
    /// Those that are open in the text. A phone ends a style with its line, and takes no space
    /// next to a mark, so one opens only before a word.
    open: Vec<char>,
    quotes: usize,
    /// Each list's next number, if it has numbers.
    lists: Vec<Option<u64>>,
    /// What starts the next line, if that starts an item.
    bullet: Option<String>,
    /// Each link's address, and its words so far.
    links: Vec<(String, String)>,
    /// The content of a block of code.
    code: Option<String>,
    has_cell: bool,
}

impl Markup {
    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code
            {
                Some(code) => code.push_str(&text),
                None => self.lines(&text),
            },
            Event::Code(code) if code.contains('`') => self.words(&format!("{FENCE}{code}{FENCE}")),
            Event::Code(code) => self.words(&format!("`{code}`")),
            // In a chat, people mean the line ends that they type.
            Event::SoftBreak | Event::HardBreak => self.end_line(1),
            Event::Rule => {
                self.words("──────────");
                self.end_line(2);
            }
            Event::TaskListMarker(is_done) => self.words(if is_done { "☑ " } else { "☐ " }),
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Strong | Tag::Heading { .. } => self.styles.push(BOLD),
            Tag::Emphasis => self.styles.push(ITALIC),
            Tag::Strikethrough => self.styles.push(STRUCK),
            Tag::BlockQuote(_) => {
                self.end_line(1);
                self.quotes += 1;
            }
            Tag::CodeBlock(_) => self.code = Some(String::new()),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                self.end_line(1);
                self.bullet = Some(match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => "- ".to_owned(),
                });
            }
            Tag::Link { link_type: LinkType::Email, .. } => self.links.push(Default::default()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), String::new()));
            }
            Tag::TableCell if self.has_cell => self.words(" | "),
            Tag::TableCell => self.has_cell = true,
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        let gap = if self.lists.is_empty() { 2 } else { 1 };
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough => self.end_style(),
            TagEnd::Heading(_) => {
                self.end_style();
                self.end_line(gap);
            }
            TagEnd::Paragraph | TagEnd::HtmlBlock | TagEnd::Table => self.end_line(gap),
            TagEnd::BlockQuote(_) => self.quotes -= 1,
            TagEnd::CodeBlock => {
                let code = self.code.take().unwrap_or_default();
                self.end_line(1);
                self.words(&format!("{FENCE}{}{FENCE}", code.trim_end_matches('\n')));
                self.end_line(gap);
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.end_line(if self.lists.is_empty() { 2 } else { 1 });
            }
            TagEnd::Link | TagEnd::Image => match self.links.pop() {
                Some((address, words)) if words.is_empty() => self.words(&address),
                Some((address, words)) if !address.is_empty() && address != words => {
                    self.words(&format!(" ({address})"));
                }
                _ => {}
            },
            TagEnd::TableHead | TagEnd::TableRow => {
                self.has_cell = false;
                self.end_line(1);
            }
            _ => {}
        }
    }

    fn end_style(&mut self) {
        // A style inside itself, as bold in a heading, has no marks of its own.
        if let Some(mark) = self.styles.pop()
            && !self.styles.contains(&mark)
            && self.open.last() == Some(&mark)
        {
            self.close(mark);
            self.open.pop();
        }
    }

    fn close(&mut self, mark: char) {
        self.text.insert(self.text.trim_end().len(), mark);
    }

    fn end_line(&mut self, breaks: usize) {
        while let Some(mark) = self.open.pop() {
            self.close(mark);
        }
        self.breaks = self.breaks.max(breaks);
    }

    fn lines(&mut self, text: &str) {
        for line in text.split_inclusive('\n') {
            self.words(line.trim_end_matches('\n'));
            if line.ends_with('\n') {
                self.end_line(1);
            }
        }
    }

    fn words(&mut self, words: &str) {
        if self.breaks > 0 || self.text.is_empty() {
            self.start_line();
        }
        if let Some((_, shown)) = self.links.last_mut() {
            shown.push_str(words);
        }
        let rest = words.trim_start();
        self.text += &words[..words.len() - rest.len()];
        if rest.is_empty() {
            return;
        }
        for mark in &self.styles {
            if !self.open.contains(mark) {
                self.open.push(*mark);
                self.text.push(*mark);
            }
        }
        self.text += rest;
    }

    fn start_line(&mut self) {
        let breaks = std::mem::take(&mut self.breaks);
        if !self.text.is_empty() {
            self.text += &"\n".repeat(breaks);
        }
        // Phones have one level of quotes.
        if self.quotes > 0 {
            self.text += "> ";
        }
        let bullet = self.bullet.take();
        let indents = self.lists.len().saturating_sub(bullet.is_some().into());
        self.text += &"  ".repeat(indents.min(MAX_INDENTS));
        self.text += &bullet.unwrap_or_default();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The markup is that of WhatsApp's help page "How to format your messages".
    #[test]
    fn each_form_gets_whatsapps_own() {
        for (markdown, markup) in [
            ("**a** __b__ *c* _d_ ~~e~~ `f*g*`", "*a* *b* _c_ _d_ ~e~ `f*g*`"),
            ("***both*** and **bold _in_ it**", "_*both*_ and *bold _in_ it*"),
            ("**two\nlines**", "*two*\n*lines*"),
            ("# A **big** day\nText", "*A big day*\n\nText"),
            ("snake_case_name, 2 * 3 * 4 &amp; <b>", "snake_case_name, 2 * 3 * 4 & <b>"),
            ("* a\n  + b\n* [x] c\n\n3) d\n3) e\n\nEnd", "- a\n  - b\n- ☑ c\n\n3. d\n4. e\n\nEnd"),
            ("> one\n> > two\n\nthree", "> one\n\n> two\n\nthree"),
            ("**https://a.example/~b/__init__.py**", "*https://a.example/~b/__init__.py*"),
            ("```rust\nlet _a_ = **b**;\n\nc\n```\nd", "```let _a_ = **b**;\n\nc```\n\nd"),
            (
                "[Menu](https://a.example/m) <https://b.example>",
                "Menu (https://a.example/m) https://b.example",
            ),
            (
                "![](https://a.example/p.png) <bob@a.example>",
                "https://a.example/p.png bob@a.example",
            ),
            ("| a | b |\n|---|---|\n| 1 | 2 |", "a | b\n1 | 2"),
        ] {
            assert_eq!(to_markup(markdown), markup, "{markdown}");
        }
    }

    proptest! {
        #![proptest_config(wa_seeded::config(512))]

        #[test]
        fn no_word_is_lost_or_moved(marks in prop::collection::vec("[*_~#> \n-]{0,4}|\n1\\. ", 1..24)) {
            let mut markdown = String::new();
            for (letter, marks) in ('a'..).zip(&marks) {
                markdown += marks;
                markdown.push(letter);
            }
            // What follows a fence names a language.
            prop_assume!(!markdown.contains("~~~"));
            let letters = |text: &str| text.matches(char::is_alphabetic).collect::<String>();
            prop_assert_eq!(letters(&to_markup(&markdown)), letters(&markdown));
        }
    }
}
