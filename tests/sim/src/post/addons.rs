//! Posts that act on another post: replies, edits, deletions, reactions and votes.
//!
//! Each is dated after its target, and addressed like it. Nothing checks that the author has the
//! right to it, since that is the receiver's job.

use whatsapp_rust::wacore::poll::compute_option_hash;
use whatsapp_rust::wacore::secret_enc_addon::{
    AddonContext, ModificationType, decrypt_addon, encrypt_addon,
};
use whatsapp_rust::waproto::buffa::Message as _;
use whatsapp_rust::waproto::codec;

use super::{Post, protocol_message, text_message};
use crate::stanza::now;
use crate::wa::message::event_response_message::EventResponseType;
use crate::wa::message::{self, protocol_message::Type, secret_encrypted_message::SecretEncType};
use crate::wa::message_association::AssociationType;
use crate::{MessageField, Person, wa};

impl Post {
    /// An edit in the old, unencrypted form.
    pub fn edit(&self, by: Person, text: &str) -> Post {
        self.addon(by, self.edit_message(by, text_message(text)))
    }

    /// An edit encrypted with this post's secret. Panics if it has none.
    #[track_caller]
    pub fn secret_edit(&self, by: Person, text: &str) -> Post {
        let edit = self.edit_message(by, text_message(text));
        self.sealed(by, ModificationType::MessageEdit, SecretEncType::MESSAGE_EDIT, &edit)
    }

    /// The new state of this event. Panics if it has no secret.
    #[track_caller]
    pub fn event_edit(&self, by: Person, event: message::EventMessage) -> Post {
        let event = wa::Message { event_message: MessageField::some(event), ..Default::default() };
        let edit = self.edit_message(by, event);
        self.sealed(by, ModificationType::EventEdit, SecretEncType::EVENT_EDIT, &edit)
    }

    /// An answer to this event's invitation. Panics if it has no secret.
    #[track_caller]
    pub fn event_response(&self, by: Person, response: EventResponseType) -> Post {
        let answer = message::EventResponseMessage {
            response: Some(response),
            timestamp_ms: Some(self.addon_time_ms()),
            ..Default::default()
        };
        let (enc_payload, enc_iv) =
            self.encrypt(by, ModificationType::EventResponse, &answer.encode_to_vec());
        let enc_event_response_message = MessageField::some(message::EncEventResponseMessage {
            event_creation_message_key: MessageField::some(self.key(by)),
            enc_payload,
            enc_iv,
        });
        self.addon(by, wa::Message { enc_event_response_message, ..Default::default() })
    }

    #[track_caller]
    fn sealed(
        &self,
        by: Person,
        purpose: ModificationType,
        kind: SecretEncType,
        edit: &wa::Message,
    ) -> Post {
        let (enc_payload, enc_iv) = self.encrypt(by, purpose, &codec::message_to_vec(edit));
        let secret_encrypted_message = MessageField::some(message::SecretEncryptedMessage {
            target_message_key: MessageField::some(self.key(by)),
            enc_payload,
            enc_iv,
            secret_enc_type: Some(kind),
            ..Default::default()
        });
        self.addon(by, wa::Message { secret_encrypted_message, ..Default::default() })
    }

    /// A deletion for everyone.
    pub fn revoke(&self, by: Person) -> Post {
        let revoke = message::ProtocolMessage {
            key: MessageField::some(self.key(by)),
            r#type: Some(Type::REVOKE),
            ..Default::default()
        };
        self.addon(by, protocol_message(revoke))
    }

    /// A text that quotes this post.
    pub fn reply(&self, by: Person, text: &str) -> Post {
        let mut reply = wa::Message::default();
        let body = reply.extended_text_message.get_or_insert_default();
        body.text = Some(text.to_owned());
        let quote = body.context_info.get_or_insert_default();
        (quote.stanza_id, quote.participant) = (Some(self.id.clone()), Some(self.from.id()));
        self.addon(by, reply)
    }

    /// A comment in a community, encrypted with this post's secret. Panics if it has none.
    #[track_caller]
    pub fn comment(&self, by: Person, text: &str) -> Post {
        let comment = codec::message_to_vec(&text_message(text));
        let (enc_payload, enc_iv) = self.encrypt(by, ModificationType::EncComment, &comment);
        let enc_comment_message = MessageField::some(message::EncCommentMessage {
            target_message_key: MessageField::some(self.key(by)),
            enc_payload,
            enc_iv,
        });
        self.addon(by, wa::Message { enc_comment_message, ..Default::default() })
    }

    /// A second message that belongs to this one, such as its photo in high definition.
    pub fn child(&self, by: Person, kind: AssociationType, content: wa::Message) -> Post {
        let mut child = wa::Message::default();
        child.associated_child_message.get_or_insert_default().message =
            MessageField::some(content);
        let about = child.message_context_info.get_or_insert_default();
        let association = about.message_association.get_or_insert_default();
        association.association_type = Some(kind);
        association.parent_message_key = MessageField::some(self.key(by));
        self.addon(by, child)
    }

    /// A reaction; an empty one takes the last away.
    pub fn reaction(&self, by: Person, emoji: &str) -> Post {
        let reaction_message = MessageField::some(message::ReactionMessage {
            key: MessageField::some(self.key(by)),
            ..self.bare_reaction(emoji)
        });
        self.addon(by, wa::Message { reaction_message, ..Default::default() })
    }

    /// A reaction encrypted with this post's secret. Panics if it has none.
    #[track_caller]
    pub fn secret_reaction(&self, by: Person, emoji: &str) -> Post {
        let reaction = codec::reaction_message_to_vec(&self.bare_reaction(emoji));
        let (enc_payload, enc_iv) = self.encrypt(by, ModificationType::EncReaction, &reaction);
        let enc_reaction_message = MessageField::some(message::EncReactionMessage {
            target_message_key: MessageField::some(self.key(by)),
            enc_payload,
            enc_iv,
        });
        self.addon(by, wa::Message { enc_reaction_message, ..Default::default() })
    }

    /// A vote on this poll, by the options' names. Panics if the poll has no secret.
    #[track_caller]
    pub fn vote(&self, by: Person, options: &[&str]) -> Post {
        let hash = |name: &&str| compute_option_hash(name).to_vec();
        let vote =
            message::PollVoteMessage { selected_options: options.iter().map(hash).collect() };
        let (enc_payload, enc_iv) =
            self.encrypt(by, ModificationType::PollVote, &vote.encode_to_vec());
        let poll_update_message = MessageField::some(message::PollUpdateMessage {
            poll_creation_message_key: MessageField::some(self.key(by)),
            vote: MessageField::some(message::PollEncValue { enc_payload, enc_iv }),
            sender_timestamp_ms: Some(self.addon_time_ms()),
            ..Default::default()
        });
        self.addon(by, wa::Message { poll_update_message, ..Default::default() })
    }

    /// The options that `voter` chose on this poll, as its author's phone reads them. Panics if
    /// the vote cannot be decrypted.
    #[track_caller]
    pub fn choices(&self, voter: Person, vote: &wa::Message) -> Vec<String> {
        let sealed = &vote.poll_update_message.vote;
        let context = AddonContext {
            stanza_id: &self.id,
            parent_msg_original_sender: &self.from.jid(self.addressing).to_string(),
            modification_sender: &voter.jid(self.addressing).to_string(),
            modification_type: ModificationType::PollVote,
        };
        let [payload, iv] =
            [&sealed.enc_payload, &sealed.enc_iv].map(|it| it.as_deref().unwrap_or_default());
        let plain = decrypt_addon(payload, iv, self.secret().unwrap_or_default(), &context);
        let vote = message::PollVoteMessage::decode_from_slice(&plain.expect("a readable vote"));
        let hashes = vote.expect("a vote").selected_options;
        let names = self
            .message
            .poll_creation_message
            .options
            .iter()
            .filter_map(|it| it.option_name.clone());
        names.filter(|name| hashes.contains(&compute_option_hash(name).to_vec())).collect()
    }

    fn addon(&self, by: Person, message: wa::Message) -> Post {
        let time = now().max(self.time);
        Post::new(by, message).in_chat(self.chat).addressed(self.addressing).at(time)
    }

    /// Rises with every call, so that add-ons made within one millisecond keep their order.
    fn addon_time_ms(&self) -> i64 {
        static LAST: std::sync::Mutex<i64> = std::sync::Mutex::new(0);
        let mut last = LAST.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        *last = whatsapp_rust::wacore::time::now_millis().max(*last + 1);
        (*last).max(self.time.saturating_mul(1000))
    }

    fn edit_message(&self, by: Person, content: wa::Message) -> wa::Message {
        protocol_message(message::ProtocolMessage {
            key: MessageField::some(self.key(by)),
            r#type: Some(Type::MESSAGE_EDIT),
            edited_message: MessageField::some(content),
            timestamp_ms: Some(self.addon_time_ms()),
            ..Default::default()
        })
    }

    fn bare_reaction(&self, emoji: &str) -> message::ReactionMessage {
        message::ReactionMessage {
            text: Some(emoji.to_owned()),
            sender_timestamp_ms: Some(self.addon_time_ms()),
            ..Default::default()
        }
    }

    /// The ciphertext and its IV, as the protobuf fields hold them.
    #[track_caller]
    fn encrypt(
        &self,
        by: Person,
        modification_type: ModificationType,
        plaintext: &[u8],
    ) -> (Option<Vec<u8>>, Option<Vec<u8>>) {
        let secret = self.secret().expect("the target needs a secret: see `Post::with_secret`");
        let context = AddonContext {
            stanza_id: &self.id,
            parent_msg_original_sender: &self.from.jid(self.addressing).to_string(),
            modification_sender: &by.jid(self.addressing).to_string(),
            modification_type,
        };
        let (payload, iv) =
            encrypt_addon(plaintext, secret, &context).expect("a message secret has 32 bytes");
        (Some(payload), Some(iv.to_vec()))
    }
}
