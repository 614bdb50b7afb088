//! An export as one HTML page that needs no other file, runs no script and loads nothing.

use wa_proto::v1::Message;

use super::{Layout, Line, describe, is_unsafe};
use crate::tables::id_hash;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
const STYLE: &str = include_str!("page.css");
/// How many colours the style sheet has for names.
const COLOURS: u64 = 8;

pub struct Html;

impl Layout for Html {
    fn begin(&self, out: &mut String, title: &str) {
        out.push_str(&format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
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

    fn message(&self, out: &mut String, Line { message, quoted, at, continues }: &Line<'_>) {
        if let Some(notice) = describe::notice(message) {
            return out.extend([&element("p", "notice", &notice), "\n"]);
        }
        let side = if message.outgoing { "out" } else { "in" };
        let turn = if *continues { "" } else { " first" };
        out.push_str(&format!("<article class=\"{side}{turn}\" id=\"{}\">", anchor(message)));
        if !continues {
            out.push_str(&name(message));
        }
        if let Some(quoted) = quoted {
            let target = anchor(quoted);
            let gist = element("p", "", &describe::gist(quoted));
            out.push_str(&format!(
                "<a class=\"quote\" href=\"#{target}\">{}{gist}</a>",
                name(quoted)
            ));
        }
        out.extend(
            message.shown_text().map(|text| format!("<p dir=\"auto\">{}</p>", linked(text))),
        );
        out.extend(describe::extras(message).iter().map(|extra| element("p", "extra", extra)));
        out.push_str("<footer>");
        for reaction in &message.reactions {
            let who = escaped(&reaction.sender_name);
            let emoji = escaped(&reaction.emoji);
            out.push_str(&format!("<span title=\"{who}\">{emoji}</span>"));
        }
        out.extend(describe::remarks(message).flat_map(|remark| [remark, " · "]));
        let instant = at.timestamp();
        let time = at.strftime("%H:%M");
        out.push_str(&format!("<time datetime=\"{instant}\">{time}</time></footer></article>\n"));
    }

    fn end(&self, out: &mut String) {
        out.push_str("</main>\n</html>\n");
    }
}

fn element(tag: &str, class: &str, text: &str) -> String {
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
