//! Builds the messages that change another message.

use wa_common::{Error, Reason, Result};
use wad_runtime::clock::now_ms;
use whatsapp_rust::proto_helpers::{MessageExt, build_reaction_message};
use whatsapp_rust::wacore::poll::{compute_option_hash, encrypt_poll_vote_with_secret};
use whatsapp_rust::wacore::reaction::encrypt_reaction_with_secret;
use whatsapp_rust::waproto::buffa::MessageField;
use whatsapp_rust::waproto::whatsapp as wa;
use whatsapp_rust::waproto::whatsapp::message::{pin_in_chat_message, protocol_message};

use super::send::Route;
use super::stored::{Naming, StoredMessage, set_words};

pub enum Addon {
    Edit(String),
    Revoke,
    /// The empty text takes the reaction back.
    React(String),
    /// For so many seconds; 0 unpins.
    Pin(u32),
    /// The names of the chosen options.
    Vote(Vec<String>),
}

impl Addon {
    pub(super) fn compose(self, target: &StoredMessage, route: &Route) -> Result<wa::Message> {
        let key = target.key(route.naming);
        let now = now_ms();
        let mut message = wa::Message::default();
        match self {
            Self::Edit(text) => {
                let edit = message.protocol_message.get_or_insert_default();
                edit.r#type = Some(protocol_message::Type::MESSAGE_EDIT);
                edit.edited_message = MessageField::some(edited(target, text)?);
                edit.key = MessageField::some(key);
                edit.timestamp_ms = Some(now);
            }
            Self::Revoke => {
                let revoke = message.protocol_message.get_or_insert_default();
                revoke.r#type = Some(protocol_message::Type::REVOKE);
                revoke.key = MessageField::some(key);
            }
            Self::React(emoji) if route.seals_reactions => {
                let Seal { secret, author, actor } = Seal::of(target, route)?;
                let sealed = encrypt_reaction_with_secret(
                    &emoji,
                    now,
                    secret,
                    &target.row.id,
                    &author,
                    &actor,
                );
                let (payload, iv) = sealed.map_err(Error::bug)?;
                let reaction = message.enc_reaction_message.get_or_insert_default();
                reaction.target_message_key =
                    MessageField::some(wa::MessageKey { participant: Some(author), ..key });
                reaction.enc_payload = Some(payload);
                reaction.enc_iv = Some(iv.to_vec());
            }
            Self::React(emoji) => message = build_reaction_message(key, emoji, now),
            Self::Pin(seconds) => {
                let pin = message.pin_in_chat_message.get_or_insert_default();
                pin.r#type = Some(match seconds {
                    0 => pin_in_chat_message::Type::UNPIN_FOR_ALL,
                    _ => pin_in_chat_message::Type::PIN_FOR_ALL,
                });
                pin.key = MessageField::some(key);
                pin.sender_timestamp_ms = Some(now);
                let about = message.message_context_info.get_or_insert_default();
                about.message_add_on_duration_in_secs = Some(seconds);
            }
            Self::Vote(options) => {
                let Seal { secret, author, actor } = Seal::of(target, route)?;
                let hashes: Vec<_> =
                    options.iter().map(|name| compute_option_hash(name).to_vec()).collect();
                let sealed =
                    encrypt_poll_vote_with_secret(&hashes, secret, &target.row.id, &author, &actor);
                let (payload, iv) = sealed.map_err(Error::bug)?;
                let update = message.poll_update_message.get_or_insert_default();
                // Other clients name the author of a group's poll even if it is their own.
                let participant = (!target.chat.is_person()).then_some(author);
                update.poll_creation_message_key =
                    MessageField::some(wa::MessageKey { participant, ..key });
                update.sender_timestamp_ms = Some(now);
                let vote = update.vote.get_or_insert_default();
                vote.enc_payload = Some(payload);
                vote.enc_iv = Some(iv.to_vec());
            }
        }
        Ok(message)
    }
}

/// The message with its new words, and with the mentions that those still spell out.
fn edited(target: &StoredMessage, text: String) -> Result<wa::Message> {
    let mut mentioned_jid = target.row.content.mentions.clone();
    mentioned_jid
        .retain(|id| id.split('@').next().is_some_and(|it| text.contains(&format!("@{it}"))));
    let mut message = target.bare()?;
    set_words(&mut message, Some(text));
    if !mentioned_jid.is_empty() {
        message.set_context_info(wa::ContextInfo { mentioned_jid, ..Default::default() });
    }
    Ok(message)
}

/// What the key of an encrypted add-on is derived from.
struct Seal<'a> {
    secret: &'a [u8],
    author: String,
    actor: String,
}

impl<'a> Seal<'a> {
    fn of(target: &'a StoredMessage, route: &Route) -> Result<Self> {
        let secret = target.row.content.secret.as_deref().ok_or_else(|| {
            let message = "That message came without the key that this needs. Use the phone.";
            Error::new(Reason::Unsupported, message)
        })?;
        // Phones try both people's LIDs, or both numbers, and never one of each.
        let author = target.author(route.naming);
        let naming = if author.ends_with("@lid") { Naming::Lid } else { Naming::Phone };
        Ok(Self { secret, author, actor: naming.id_of(&route.account) })
    }
}
