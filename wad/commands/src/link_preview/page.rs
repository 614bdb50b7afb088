//! What a page says about itself, by Open Graph or else by its plain tags.

use std::collections::HashMap;

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use wa_common::error::shorten;

const MAX_TITLE_CHARS: usize = 200;
const MAX_DESCRIPTION_CHARS: usize = 400;

#[derive(Debug, PartialEq)]
pub struct Summary {
    pub title: Option<String>,
    pub description: Option<String>,
    /// Its address, which may be relative to the page's.
    pub picture: Option<String>,
}

impl Summary {
    pub fn of(html: &str) -> Self {
        let mut emitter = DefaultEmitter::default();
        // Otherwise the text of a script would be read as tags.
        emitter.naively_switch_states(true);
        let mut stated = HashMap::new();
        let mut is_in_title = false;
        for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
            let (name, value) = match token {
                Token::StartTag(tag) if tag.name.as_slice() == b"meta" => {
                    let name = attribute(&tag, "property").or_else(|| attribute(&tag, "name"));
                    (name.unwrap_or_default().to_lowercase(), attribute(&tag, "content"))
                }
                Token::StartTag(tag) => {
                    is_in_title = tag.name.as_slice() == b"title";
                    continue;
                }
                Token::EndTag(_) => {
                    is_in_title = false;
                    continue;
                }
                Token::String(text) if is_in_title => ("<title>".to_owned(), one_line(&text)),
                _ => continue,
            };
            if let Some(value) = value {
                stated.entry(name).or_insert(value);
            }
        }
        let first = |names: &[&str]| names.iter().find_map(|name| stated.get(*name));
        let title = first(&["og:title", "twitter:title", "<title>"]);
        let description = first(&["og:description", "twitter:description", "description"]);
        Self {
            title: title.map(|text| shorten(text, MAX_TITLE_CHARS)),
            description: description.map(|text| shorten(text, MAX_DESCRIPTION_CHARS)),
            picture: first(&["og:image", "twitter:image"]).cloned(),
        }
    }
}

fn attribute(tag: &StartTag<()>, name: &str) -> Option<String> {
    one_line(tag.attributes.get(name.as_bytes())?)
}

fn one_line(text: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(text).replace(char::is_control, " ");
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    (!line.is_empty()).then_some(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn open_graph_wins_and_a_script_says_nothing() {
        let plain = "<script>'<meta property=og:title content=No>'</script><TITLE>\n Fish &amp; chips</TITLE>\
                     <meta name=Description content='Since 1950'><svg><title>Icon</title></svg>";
        let summary = |title: &str, picture: Option<&str>| Summary {
            title: Some(title.into()),
            description: Some("Since 1950".into()),
            picture: picture.map(Into::into),
        };
        assert_eq!(Summary::of(plain), summary("Fish & chips", None));
        let graph = r#"<meta content="Menu" property="og:title"><meta property="og:image" content="/a?b&amp;c">"#;
        assert_eq!(Summary::of(&format!("{plain}{graph}")), summary("Menu", Some("/a?b&c")));
    }
}
