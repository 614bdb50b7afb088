//! WhatsApp's names for chats, people and messages.

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use wa_common::text_id;

/// Real ids have under 70 bytes. A sender chooses them, so they need a bound.
const MAX_ID_BYTES: usize = 512;

text_id! {
    /// A person, a group or a channel, without a device: `user@server`.
    #[derive(Serialize, Deserialize)]
    ChatId
}

/// What an id names, as its part after the `@` tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Server {
    Phone,
    Lid,
    Group,
    Channel,
    Status,
    Other,
}

impl ChatId {
    const STATUS: &str = "status@broadcast";
    /// How the id ends of a chat, or a person, that is known only from an imported file.
    pub const IMPORTED_CHAT: &str = "@chat.import";
    pub const IMPORTED_PERSON: &str = "@person.import";

    pub fn parse(text: &str) -> Option<Self> {
        let (user, server) = text.split_once('@')?;
        let user = user.split(':').next()?;
        // A business that a provider hosts writes from a device with a server name of its own.
        let server = match server {
            "c.us" | "hosted" => "s.whatsapp.net",
            "hosted.lid" => "lid",
            other => other,
        };
        let is_plain = |part: &str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
            !part.is_empty() && part.chars().all(is_allowed)
        };
        (text.len() <= MAX_ID_BYTES && is_plain(user) && is_plain(server))
            .then(|| Self(format!("{user}@{server}")))
    }

    /// The id of a phone number, however it was typed or pasted.
    pub fn of_number(text: &str) -> Option<Self> {
        let mut digits = String::new();
        for c in number_in_link(text).as_deref().unwrap_or(text).nfkc() {
            match (digit(c), c) {
                (Some(digit), _) => digits.push(digit),
                (None, '+') if digits.is_empty() => {}
                (None, '(' | ')' | '.' | '/' | '-' | '\u{2010}'..='\u{2015}' | '\u{2212}') => {}
                // The direction marks that address books put around a number.
                (None, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}') => {}
                (None, '\u{2060}'..='\u{2069}' | '\u{061c}' | '\u{feff}') => {}
                (None, c) if c.is_whitespace() => {}
                _ => return None,
            }
        }
        (7..=17).contains(&digits.len()).then(|| Self(format!("{digits}@s.whatsapp.net")))
    }

    /// An id or a phone number, as a caller gives it.
    pub fn of_argument(text: &str) -> Option<Self> {
        Self::parse(text.trim().trim_start_matches('+')).or_else(|| Self::of_number(text))
    }

    /// The chat that holds everyone's status updates.
    pub fn status() -> Self {
        Self(Self::STATUS.to_owned())
    }

    /// An id that was checked before it was stored.
    pub fn stored(id: &str) -> Self {
        Self(id.to_owned())
    }

    pub fn server(&self) -> Server {
        match self.0.split_once('@').map(|(_, server)| server) {
            Some("s.whatsapp.net") => Server::Phone,
            Some("lid") => Server::Lid,
            Some("g.us") => Server::Group,
            Some("newsletter") => Server::Channel,
            _ if self.0 == Self::STATUS => Server::Status,
            _ => Server::Other,
        }
    }

    pub fn is_person(&self) -> bool {
        matches!(self.server(), Server::Phone | Server::Lid)
    }

    /// The digits of a number's id. A LID's digits are no phone number.
    pub fn phone(&self) -> Option<&str> {
        self.0.strip_suffix("@s.whatsapp.net")
    }
}

/// What stands for the number in a `tel:` link, or in one of WhatsApp's own that start a chat.
fn number_in_link(text: &str) -> Option<String> {
    let link = text.trim().to_lowercase();
    let address = link.split_once("://").map_or(link.as_str(), |(_, rest)| rest);
    let rest = if link.starts_with("tel:") {
        address.trim_start_matches("tel:")
    } else if let Some(path) = address.trim_start_matches("www.").strip_prefix("wa.me/") {
        path
    } else if address.starts_with("api.whatsapp.com/send") || link.starts_with("whatsapp://send") {
        address.split(['?', '&']).find_map(|pair| pair.strip_prefix("phone="))?
    } else {
        return None;
    };
    // A `;` stays and spoils it, since what follows makes it a local number or an extension.
    let number = rest.split('?').next()?;
    Some(number.replace("%2b", "+").replace("%20", " "))
}

/// An ASCII, Arabic-Indic, Persian or Devanagari digit, as ASCII.
pub fn digit(c: char) -> Option<char> {
    let zeros = ['0', '\u{660}', '\u{6f0}', '\u{966}'];
    zeros.into_iter().find_map(|zero| char::from_digit(u32::from(c).checked_sub(zero.into())?, 10))
}

text_id! {
    /// A message's id. It is unique only together with its chat and sender.
    #[derive(Serialize, Deserialize)]
    MessageId
}

impl MessageId {
    pub fn new(id: &str) -> Self {
        // Or a command about this message would reach the newest one.
        if id.trim().eq_ignore_ascii_case(crate::references::LAST) {
            return Self(format!("\"{id}\""));
        }
        Self(id[..id.floor_char_boundary(MAX_ID_BYTES)].to_owned())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_number_is_the_same_however_it_is_written() {
        let typed = ["+1 (555) 010-0001", "\u{202a}+1 555\u{2011}010\u{2011}0001\u{202c}"];
        for text in typed.into_iter().chain(["١٥٥٥٠١٠٠٠٠١", "＋１５５５０１００００１"])
        {
            assert_eq!(ChatId::of_number(text).unwrap().phone(), Some("15550100001"), "{text}");
        }
        for link in [
            "tel:+1-555-010-0001",
            "TEL://%2B1%20555%20010%200001",
            "wa.me/15550100001",
            "https://wa.me/+15550100001/?text=Room%2012",
            "https://api.whatsapp.com/send/?text=7&phone=15550100001&type=phone_number",
        ] {
            assert_eq!(ChatId::of_number(link).unwrap().phone(), Some("15550100001"), "{link}");
        }
        for name in [
            "tel:5550100;phone-context=+1",
            "https://example.com/15550100001",
            "2024",
            "Flat 15550100001",
            "1555+0100001",
        ] {
            assert_eq!(ChatId::of_number(name), None, "{name}");
        }
    }

    #[test]
    fn an_id_loses_its_device() {
        assert_eq!(ChatId::parse("100:12@lid").unwrap().as_str(), "100@lid");
        assert_eq!(ChatId::parse("100:99@hosted.lid").unwrap().as_str(), "100@lid");
        assert_eq!(ChatId::parse("100@lid").unwrap().phone(), None);
    }

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn a_parsed_id_parses_to_itself(text in "[0-9a:.@ é-]{0,8}@?(lid|c\\.us|.{0,3})") {
            if let Some(id) = ChatId::parse(&text).or_else(|| ChatId::of_number(&text)) {
                prop_assert_eq!(ChatId::parse(id.as_str()), Some(id));
            }
        }
    }
}
