//! An export as an HTML page, which runs no script and loads nothing but its own files.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use wa_proto::v1::{Attachment, Message, MessageKind};

use super::{Layout, Line, describe, is_unsafe};
use crate::tables::id_hash;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
const POLICY_FOR_FILES: &str = "; img-src 'self' file:; media-src 'self' file:";
const NOT_IN_A_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const STYLE: &str = include_str!("page.css");
/// How many colours the style sheet has for names.
const COLOURS: u64 = 8;

pub enum Html {
    /// It needs no other file.
    Alone,
    WithFiles,
}

impl Layout for Html {
    fn begin(&self, out: &mut String, title: &str) {
        let more = match self {
            Self::Alone => "",
            Self::WithFiles => POLICY_FOR_FILES,
        };
        out.push_str(&format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}{more}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta name=\"referrer\" content=\"no-referrer\">\n\
             <title>{}</title>\n<style>\n{STYLE}</style>\n<main>\n",
            escaped(title)
        ));
    }

    fn chat(&self, out: &mut String, title: &str) {
        out.extend([&element("h1", "", title), "\n"]);
    }

    fn day(&self, out: &mut String, day: &str) {
        out.extend(["<h2>", day, "</h2>\n"]);
    }

    fn message(&self, out: &mut String, Line { message, quoted, at, continues, links }: &Line<'_>) {
        if let Some(notice) = describe::notice(message) {
            return out.extend([&element("p", "notice", &notice), "\n"]);
        }
        let side = if message.outgoing { "out" } else { "in" };
        let turn = if *continues { "" } else { " first" };
        out.push_str(&format!("<article class=\"{side}{turn}\" id=\"{}\">", anchor(message)));
        if !continues {
            out.push_str(&name(message));
            if let Some(number) = links.and_then(|links| links.number.as_deref()) {
                out.push_str(&element("small", "number", &format!("+{number}")));
            }
        }
        if let Some(quoted) = quoted {
            let page = links.map_or("", |links| &links.quoted_page);
            let target = anchor(quoted);
            let gist = element("p", "", &describe::gist(quoted));
            out.push_str(&format!(
                "<a class=\"quote\" href=\"{page}#{target}\">{}{gist}</a>",
                name(quoted)
            ));
        }
        let mut extras = describe::extras(message);
        if let Some(path) = links.and_then(|links| links.file.as_deref())
            && let Some(file) = message.attachments.first()
        {
            out.push_str(&attachment(file, path));
            extras.retain(|extra| *extra != describe::file(file));
        }
        out.extend(
            message.shown_text().map(|text| format!("<p dir=\"auto\">{}</p>", linked(text))),
        );
        out.extend(extras.iter().map(|extra| element("p", "extra", extra)));
        out.push_str("<footer>");
        for reaction in &message.reactions {
            let who = escaped(&reaction.sender_name);
            let emoji = escaped(&reaction.emoji);
            out.push_str(&format!("<span title=\"{who}\">{emoji}</span>"));
        }
        out.extend(describe::remarks(message).flat_map(|remark| [remark, " · "]));
        if links.is_some() {
            out.extend([&element("code", "", &message.id), " · "]);
        }
        let instant = at.timestamp();
        let time = at.strftime("%H:%M");
        out.push_str(&format!("<time datetime=\"{instant}\">{time}</time></footer></article>\n"));
    }

    fn end(&self, out: &mut String) {
        out.push_str("</main>\n</html>\n");
    }
}

/// Nothing loads before it is in view or is played, so that a page of many files opens at once.
fn attachment(file: &Attachment, path: &str) -> String {
    let address = utf8_percent_encode(path, NOT_IN_A_PATH);
    let about = escaped(&describe::file(file));
    let link = format!("<a class=\"extra\" dir=\"auto\" href=\"{address}\" download>{about}</a>");
    match file.kind() {
        MessageKind::Image | MessageKind::Sticker => {
            // With its shape known, nothing moves when it loads.
            let shape = match file.width.zip(file.height) {
                Some((width @ 1.., height @ 1..)) => {
                    format!(" width=\"{width}\" height=\"{height}\"")
                }
                _ => String::new(),
            };
            format!(
                "<a href=\"{address}\"><img src=\"{address}\" alt=\"{about}\"{shape} loading=\"lazy\"></a>"
            )
        }
        MessageKind::Video => {
            format!("<video src=\"{address}\" controls preload=\"none\"></video>{link}")
        }
        MessageKind::Audio | MessageKind::Voice => {
            format!("<audio src=\"{address}\" controls preload=\"none\"></audio>{link}")
        }
        _ => link,
    }
}

pub fn element(tag: &str, class: &str, text: &str) -> String {
    let class = if class.is_empty() { String::new() } else { format!(" class=\"{class}\"") };
    format!("<{tag}{class} dir=\"auto\">{}</{tag}>", escaped(text))
}

fn name(message: &Message) -> String {
    element("b", &format!("c{}", id_hash(&message.sender_id) % COLOURS), &message.sender_name)
}

fn anchor(message: &Message) -> String {
    format!("m{:x}", id_hash(&format!("{} {}", message.chat_id, message.id)))
}

/// The text, with its web addresses as links. Each shows exactly where it leads.
fn linked(text: &str) -> String {
    let link = |piece: &str| {
        let address = piece.trim_end().trim_end_matches(['.', ',', ';', ':', '!', '?', ')']);
        if !address.starts_with("https://") && !address.starts_with("http://") {
            return escaped(piece);
        }
        format!("<a href=\"{0}\">{0}</a>{1}", escaped(address), escaped(&piece[address.len()..]))
    };
    text.split_inclusive([' ', '\n', '\t']).map(link).collect()
}

fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars().filter(|&c| !is_unsafe(c)) {
        match c {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '"' => out.push_str("&quot;"),
            '\'' => out.push_str("&#39;"),
            _ => out.push(c),
        }
    }
    out
}
