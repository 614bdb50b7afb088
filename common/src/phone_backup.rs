//! What both sides know of a file to import: its format, its key, and which options it takes.

use prost::Message;
use wa_proto::v1::{DateOrder, ImportRequest};

use crate::{Error, Reason, Result};

/// So much of a file's start tells its format.
pub const HEAD_BYTES: u64 = 4096;
pub const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

const NEW_BACKUP: &str = "In WhatsApp on the phone, turn on end-to-end encrypted backup with a \
                          64-digit key, and back up again.";

/// The start of Java's form of a byte array, in which a rooted phone has the key.
const JAVA_MAGIC: [u8; 4] = [0xAC, 0xED, 0, 5];
const JAVA_KEY_BYTES: usize = 59;

pub type Key = [u8; 32];

pub enum Format {
    Sqlite,
    Crypt15(Crypt15),
    /// An exported chat, or nothing that can be imported.
    Other,
}

pub struct Crypt15 {
    /// Where the ciphertext starts.
    pub header_bytes: u64,
    pub nonce: [u8; 16],
    /// The last digits of the account's number.
    pub number_ending: Option<String>,
    /// Only recent backups tell.
    pub has_password: bool,
}

#[derive(Message)]
struct Header {
    #[prost(bytes = "vec", optional, tag = "2")]
    crypt14: Option<Vec<u8>>,
    #[prost(message, optional, tag = "3")]
    crypt15: Option<Cipher>,
    #[prost(message, optional, tag = "4")]
    about: Option<About>,
    #[prost(int32, tag = "6")]
    key_type: i32,
}

#[derive(Message)]
struct Cipher {
    #[prost(bytes = "vec", tag = "1")]
    nonce: Vec<u8>,
}

#[derive(Message)]
struct About {
    #[prost(string, optional, tag = "3")]
    number_ending: Option<String>,
}

impl Format {
    /// `head` is the first [`HEAD_BYTES`] of a file.
    pub fn of(head: &[u8]) -> Result<Self> {
        const PASSWORD: i32 = 2;
        const PASSKEY: i32 = 4;
        const CRYPT12_MAGIC: [u8; 2] = [0, 1];
        if head.starts_with(SQLITE_MAGIC) {
            return Ok(Self::Sqlite);
        }
        let mut rest = head;
        let header = Header::decode_length_delimited(&mut rest).unwrap_or_default();
        if let Some(Ok(nonce)) = header.crypt15.map(|cipher| cipher.nonce.try_into()) {
            return Ok(Self::Crypt15(Crypt15 {
                header_bytes: (head.len() - rest.len()) as u64,
                nonce,
                number_ending: header.about.and_then(|about| about.number_ending),
                has_password: matches!(header.key_type, PASSWORD | PASSKEY),
            }));
        }
        if (header.crypt14.is_some() && head.contains(&0)) || head.starts_with(&CRYPT12_MAGIC) {
            let message = format!(
                "This is a crypt12 or crypt14 backup, whose key WhatsApp keeps. {NEW_BACKUP}"
            );
            return Err(Error::new(Reason::BackupTooOld, message));
        }
        Ok(Self::Other)
    }

    pub fn encryption(&self) -> Option<&Crypt15> {
        match self {
            Self::Crypt15(header) => Some(header),
            Self::Sqlite | Self::Other => None,
        }
    }

    /// Refuses the options that are for another format, and asks for those that an export needs.
    pub fn check_options(&self, request: &ImportRequest) -> Result<()> {
        let of_export = [
            ("chat", !request.chat.is_empty()),
            ("me", request.me.is_some()),
            ("timezone", request.timezone.is_some()),
            ("date_order", request.date_order() != DateOrder::Unspecified),
            ("new", request.new),
        ];
        let of_backup = [
            ("key_file", request.key_file.is_some()),
            ("contacts", request.contacts.is_some()),
            ("media", request.media.is_some()),
            ("former_number", request.former_number),
        ];
        let (foreign, problem) = match self {
            Self::Other => (&of_backup[..], "is for a phone's backup, and this file is none"),
            _ => (&of_export[..], "is for an exported chat, and this file is a phone's backup"),
        };
        if let Some((name, _)) = foreign.iter().find(|(_, is_given)| *is_given) {
            let message = format!("--{} {problem}. Leave it out.", name.replace('_', "-"));
            return Err(Error::new(Reason::ConflictingOptions, message).detail("argument", name));
        }
        if let Self::Other = self
            && let Some((name, _)) = of_export[..2].iter().find(|(_, is_given)| !is_given)
        {
            let message = format!(
                "The file is no phone's backup, and an exported chat needs --{name}. See `wa store \
                 import --help`."
            );
            return Err(Error::new(Reason::MissingArgument, message).detail("argument", name));
        }
        Ok(())
    }
}

impl Crypt15 {
    /// Why it does not open without a key.
    pub fn no_key(&self) -> Error {
        if self.has_password {
            return password_protected();
        }
        let message = "The backup is encrypted. Give its 64-digit key with --key-file, on stdin, or \
                       at a terminal.";
        Error::new(Reason::MissingArgument, message).detail("argument", "key_file")
    }

    /// Why it does not open with the key that was given.
    pub fn wrong_key(&self) -> Error {
        if self.has_password {
            return password_protected();
        }
        let message = "The key does not open this backup. Check its digits, and that the backup \
                       was made after the key.";
        Error::new(Reason::BackupWrongKey, message)
    }
}

fn password_protected() -> Error {
    let message =
        format!("Only WhatsApp can open a backup that has a password or a passkey. {NEW_BACKUP}");
    Error::new(Reason::BackupNeedsPassword, message)
}

/// The 64 digits with any spacing. No error quotes any of it.
pub fn parse_key(given: &[u8]) -> Result<Key> {
    if given.starts_with(&JAVA_MAGIC)
        && given.len() == JAVA_KEY_BYTES
        && let Some(key) = given.last_chunk()
    {
        return Ok(*key);
    }
    let wrong = |problem: &str| {
        let message = format!(
            "The key {problem}. WhatsApp shows it as 16 groups of four, with the digits 0 to 9 and a to f."
        );
        Error::new(Reason::BackupWrongKey, message)
    };
    let text = str::from_utf8(given).map_err(|_| wrong("is not UTF-8 text"))?;
    let digits: String = text.chars().filter(|c| c.is_alphanumeric()).collect();
    let count = digits.chars().count();
    let mut key = Key::default();
    match hex::decode_to_slice(&digits, &mut key) {
        Ok(()) => Ok(key),
        // No slip leaves so few, and not all of them digits.
        Err(_) if count < 48 && !digits.chars().all(|c| c.is_ascii_hexdigit()) => {
            let message = format!(
                "That looks like a password, and only WhatsApp can open a backup with one. {NEW_BACKUP}"
            );
            Err(Error::new(Reason::BackupNeedsPassword, message))
        }
        Err(_) if count == 64 => Err(wrong("has a letter beyond f")),
        Err(_) => Err(wrong(&format!("has {count} digits, not 64"))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(wa_seeded::config(256))]

        #[test]
        fn a_key_is_the_same_however_it_is_spaced(
            key in any::<Key>(),
            gap in "[ \t\u{A0}\u{200B}-]|\r?\n",
            start in "\u{FEFF}?",
        ) {
            let groups: Vec<_> = key.chunks(2).map(hex::encode_upper).collect();
            prop_assert_eq!(parse_key(format!("{start}{}\r\n", groups.join(&gap)).as_bytes()), Ok(key));
        }

        #[test]
        fn no_text_passes_for_a_backup(text in "\u{FEFF}?\u{200E}?[\\[0-9/., :a-z\n\"*-]{0,300}") {
            prop_assert!(matches!(Format::of(text.as_bytes()), Ok(Format::Other)));
        }
    }

    #[test]
    fn what_is_no_key_is_told_from_a_password() {
        let reason = |text: &str| parse_key(text.as_bytes()).unwrap_err().reason().to_owned();
        assert_eq!(reason("correct horse 7"), "backup.password-protected");
        for slip in ["", &"a".repeat(63), &("a".repeat(63) + "O")] {
            assert_eq!(reason(slip), "backup.wrong-key");
        }
    }
}
