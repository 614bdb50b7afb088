//! Turns what the archive stores into what the API shows.

use std::collections::{HashMap, HashSet};

use sha2::{Digest, Sha256};
use wa_common::error::shorten;
use wa_proto::Time;
use wa_proto::v1::{self, ChatKind, MessageKind};

use super::reader::Reader;
use super::records::{Attendance, Content, Mark, Party, Row};
use super::tables::{ME, PartyNo, Place};
use super::viewer::Viewer;
use crate::ids::{ChatId, Server};
use crate::store::TxResult;

const SNIPPET_CHARS: usize = 200;

impl Party {
    pub fn kind(&self) -> ChatKind {
        match self.chat_id().server() {
            _ if self.no == ME => ChatKind::Saved,
            Server::Channel => ChatKind::Channel,
            Server::Phone | Server::Lid => ChatKind::Private,
            Server::Other if self.id.ends_with("@bot") => ChatKind::Private,
            Server::Other if self.id.ends_with(ChatId::IMPORTED_PERSON) => ChatKind::Private,
            Server::Group | Server::Status | Server::Other => ChatKind::Group,
        }
    }

    pub fn person(&self) -> v1::Person {
        v1::Person { id: self.id.clone(), name: self.name() }
    }

    /// The seconds after which new messages in its chat disappear.
    pub fn timer(&self) -> Option<u32> {
        u32::try_from(self.chat.timer.value).ok().filter(|&seconds| seconds > 0)
    }
}

impl Reader<'_> {
    pub fn contact(&self, party: &Party) -> v1::Contact {
        let mut contact = v1::Contact {
            id: party.id.clone(),
            name: party.name(),
            phone: party.phone().map(str::to_owned),
            alias: party.alias.text().map(str::to_owned),
            book_name: party.book_name.text().map(str::to_owned),
            push_name: party.push_name.text().map(str::to_owned),
            verified_name: party.verified_name.text().map(str::to_owned),
            agent_alias: party.agent_alias.text().map(str::to_owned),
        };
        match (self.viewer, party.agent_alias.text()) {
            (Viewer::Agent, Some(alias)) => {
                alias.clone_into(&mut contact.name);
                contact.alias = Some(alias.to_owned());
            }
            (Viewer::Grant(_), _) => contact.agent_alias = None,
            _ => {}
        }
        contact
    }

    pub fn chat(&self, party: &Party) -> TxResult<v1::Chat> {
        if !self.reads(party.no) {
            let id = party.id.clone();
            let kind = party.kind().into();
            return Ok(v1::Chat { id, title: party.name(), kind, ..v1::Chat::default() });
        }
        let state = &party.chat;
        let muted = state.muted.value > self.now;
        let roster = if party.kind() == ChatKind::Group { self.roster(party.no)? } else { None };
        Ok(v1::Chat {
            id: party.id.clone(),
            title: party.name(),
            kind: party.kind().into(),
            phone: party.phone().map(str::to_owned),
            unread_count: state.unread_count(),
            last_message_at: state.last_at.map(|time| Time::from_seconds(time.into())),
            muted,
            archived: state.archived.value != 0,
            pinned: state.pinned.value != 0,
            marked_unread: state.marked_unread.value != 0,
            muted_until: (muted && state.muted.value != i64::MAX)
                .then(|| Time::from_seconds(state.muted.value)),
            disappearing_seconds: party.timer(),
            description: state.description.text().map(str::to_owned),
            member_count: roster.and_then(|roster| roster.members.len().try_into().ok()),
            message_count: state.messages,
            labels: self.label_names(party)?,
            community_id: self.parent_of(party)?,
            is_community: party.is_community().then_some(true),
            last_message: None,
        })
    }

    /// A grant learns of no community that it does not read.
    fn parent_of(&self, group: &Party) -> TxResult<Option<String>> {
        match group.community_id() {
            Some(id) if !group.is_community() && self.reads_id(&ChatId::stored(id))? => {
                Ok(Some(id.to_owned()))
            }
            _ => Ok(None),
        }
    }

    pub fn message(&self, place: Place, row: Row) -> TxResult<v1::Message> {
        let chat = self.party(place.chat)?;
        let sender = self.party(row.sender)?;
        let reactions = self.reactions(&row)?;
        let poll = self.poll(&row)?;
        let calendar_event = self.calendar_event(&row)?;
        let quoted =
            self.quoted_row(place, &row)?.map(|(_, row)| self.snippet(&row)).transpose()?;
        let starred = row.is_starred();
        let content = row.content;
        let time = i64::from(place.time);
        let people = |ids: &[String]| -> TxResult<Vec<_>> {
            ids.iter().map(|id| self.person_by_id(id)).collect()
        };
        let event = content.event.map(|event| -> TxResult<_> {
            Ok(v1::ChatEvent {
                kind: event.kind,
                people: people(&event.people)?,
                value: event.value,
            })
        });
        let attachment = content.file.map(|file| v1::Attachment {
            kind: file.kind.unwrap_or(content.kind),
            mime_type: file.mime_type,
            filename: file.name,
            size: file.size,
            width: file.width,
            height: file.height,
            duration_seconds: file.seconds,
            kept: row.kept.is_some().then_some(true),
        });
        let mentioned = people(&content.mentions)?;
        let text_with_names = content.text.as_deref().filter(|_| !mentioned.is_empty());
        let text_with_names =
            text_with_names.map(|text| with_names(text, &content.mentions, &mentioned));
        let cards = content.cards.into_iter();
        let buttons = content.buttons.into_iter();
        Ok(v1::Message {
            id: row.id,
            chat_id: chat.id.clone(),
            chat_title: chat.name(),
            sender_id: sender.id.clone(),
            sender_name: sender.name(),
            outgoing: sender.no == ME,
            timestamp: Some(Time::from_seconds(time)),
            kind: content.kind,
            text: content.text,
            edited_at: row.edited_at_ms.map(|at| Time::from_seconds(at / 1000)),
            deleted: row.deleted,
            reply_to_id: content.reply_to,
            text_with_names,
            mentions: mentioned.into_iter().map(|person| person.id).collect(),
            attachments: attachment.into_iter().collect(),
            reactions,
            starred,
            delivery: row.delivery,
            forwarded: content.forwarded,
            pinned: row.pinned.is_some_and(|pin| pin.value > self.now),
            expires_at: content.lifetime.map(|after| Time::from_seconds(time + i64::from(after))),
            location: content.location.map(|place| v1::Location {
                latitude: place.latitude,
                longitude: place.longitude,
                name: place.name,
                address: place.address,
                live: place.live,
            }),
            contacts: cards
                .map(|card| v1::ContactCard {
                    name: card.label,
                    vcard: card.value.unwrap_or_default(),
                })
                .collect(),
            poll,
            buttons: buttons.map(|it| v1::Button { text: it.label, value: it.value }).collect(),
            event: event.transpose()?,
            call: content.call.map(|call| v1::CallInfo {
                video: call.video,
                outcome: call.outcome,
                duration_seconds: call.seconds,
            }),
            truncated: content.truncated.then_some(true),
            imported: row.imported.then_some(true),
            transcript: row.transcript.map(|transcript| (*transcript).into()),
            calendar_event,
            quoted,
        })
    }

    fn snippet(&self, row: &Row) -> TxResult<v1::Snippet> {
        let sender = self.party(row.sender)?;
        let Content { text, mentions, kind, .. } = &row.content;
        let people =
            mentions.iter().map(|id| self.person_by_id(id)).collect::<TxResult<Vec<_>>>()?;
        let text = text
            .as_deref()
            .map(|text| with_names(&shorten(text, SNIPPET_CHARS), mentions, &people));
        Ok(v1::Snippet {
            sender_name: sender.name(),
            outgoing: sender.no == ME,
            kind: *kind,
            text,
            deleted: row.deleted,
        })
    }

    pub fn last_message(&self, chat: PartyNo) -> TxResult<Option<v1::Snippet>> {
        let last = self.rows(Place::all_in(chat))?.next_back().transpose()?;
        last.map(|(_, row)| self.snippet(&row)).transpose()
    }

    /// The message that a row answers, if the archive holds it.
    pub fn quoted(&self, place: Place, row: &Row) -> TxResult<Option<(Place, v1::Message)>> {
        match self.quoted_row(place, row)? {
            Some((place, row)) => Ok(Some((place, self.message(place, row)?))),
            None => Ok(None),
        }
    }

    /// The messages at these places, leaving out any that are gone.
    pub fn messages_at(
        &self,
        places: impl IntoIterator<Item = Place>,
    ) -> TxResult<Vec<v1::Message>> {
        let found = places
            .into_iter()
            .filter_map(|place| self.row(place).transpose().map(|row| self.message(place, row?)));
        found.collect()
    }

    /// Each person's current reaction, oldest first.
    pub fn reactions(&self, row: &Row) -> TxResult<Vec<v1::Reaction>> {
        let marks = self.latest(&row.reactions)?.into_iter();
        let reactions = marks.filter(|(_, mark)| !mark.emoji.is_empty());
        Ok(reactions
            .map(|(by, mark)| v1::Reaction {
                emoji: mark.emoji.clone(),
                sender_id: by.id,
                sender_name: by.name,
                timestamp: Some(Time::from_seconds(mark.at_ms / 1000)),
            })
            .collect())
    }

    pub fn poll(&self, row: &Row) -> TxResult<Option<v1::Poll>> {
        if row.content.kind() != MessageKind::Poll {
            return Ok(None);
        }
        let votes = self.latest(&row.votes)?;
        let option = |name: &String| {
            let hash = Sha256::digest(name).to_vec();
            let chose = votes.iter().filter(|(_, vote)| vote.choices.contains(&hash));
            let voters: Vec<_> = chose.map(|(by, _)| by.clone()).collect();
            let votes = voters.len().try_into().unwrap_or(u32::MAX);
            v1::PollOption { name: name.clone(), votes, voters }
        };
        Ok(Some(v1::Poll {
            question: row.content.text.clone().unwrap_or_default(),
            options: row.content.options.iter().map(option).collect(),
            multiple: row.content.selectable != 1,
        }))
    }

    fn calendar_event(&self, row: &Row) -> TxResult<Option<v1::CalendarEvent>> {
        let Some(event) = &row.content.calendar_event else { return Ok(None) };
        let answers = self.latest(&row.votes)?;
        let who = |attendance: Attendance| {
            let said_so = answers.iter().filter(|(_, it)| it.choices == [attendance.choice()]);
            said_so.map(|(person, _)| person.clone()).collect()
        };
        Ok(Some(v1::CalendarEvent {
            description: event.description.clone(),
            starts_at: event.starts_at.map(|time| Time::from_seconds(time.into())),
            ends_at: event.ends_at.map(|time| Time::from_seconds(time.into())),
            place: event.place.clone(),
            call_link: event.call_link.clone(),
            cancelled: event.cancelled,
            going: who(Attendance::Going),
            maybe: who(Attendance::Maybe),
            not_going: who(Attendance::NotGoing),
        }))
    }

    /// One mark per person, oldest first: a person can have left one under each of two ids.
    fn latest<'m>(&self, marks: &'m [Mark]) -> TxResult<Vec<(v1::Person, &'m Mark)>> {
        let mut by_time: Vec<_> = marks.iter().collect();
        by_time.sort_by_key(|mark| mark.at_ms);
        let mut seen = HashSet::<PartyNo>::new();
        let mut latest = Vec::new();
        for mark in by_time.into_iter().rev() {
            let by = self.party(mark.by)?;
            latest.extend(seen.insert(by.no).then(|| (by.person(), mark)));
        }
        latest.reverse();
        Ok(latest)
    }

    /// Someone whom a message names, under their current id.
    pub fn person_by_id(&self, id: &str) -> TxResult<v1::Person> {
        Ok(self.party_or_unknown(&ChatId::stored(id))?.person())
    }
}

/// A text spells a mention as `@` and the digits of one of `ids`, which name `people`.
fn with_names(text: &str, ids: &[String], people: &[v1::Person]) -> String {
    let users = ids.iter().filter_map(|id| id.split('@').next());
    let names: HashMap<_, _> = users.zip(people.iter().map(|person| &person.name)).collect();
    let mut pieces = text.split('@');
    let mut named = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
        // A sender could repeat a long name thousands of times.
        let name = names.get(&piece[..piece.len() - rest.len()]).map(|name| shorten(name, 40));
        named.extend(name.as_ref().map_or(["@", piece, ""], |name| ["@", name, rest]));
    }
    named
}
