//! Takes a message for later: fixes all that it names, and puts it on the disk.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tokio::task::block_in_place;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::SendRequest;
use wa_proto::{Span, rpc};
use wad_archive::ids::ChatId;
use wad_archive::resolve::Target;
use wad_archive::spool::check_room;
use wad_engine::{Body, Outgoing};
use wad_media::{Attachment, Form};
use wad_outbox::queue::{Entry, EntryKind, Question};
use wad_outbox::{Binding, Operation};
use wad_profile::{Context, Origin, Profile};
use wad_runtime::clock::now_ms;

use super::content::{Content, Contents, FileForm, StoredFile};
use super::drafts;
use crate::flood::hourly_limit;
use crate::message_writes::unsupported;
use crate::outgoing::outgoing;
use crate::send::first;

/// A greeting that is later than this does more harm than good.
const SCHEDULED_EXPIRES: Duration = Duration::from_secs(2 * 3600);
const DRAFT_EXPIRES: Duration = Duration::from_secs(2 * 24 * 3600);
/// `--at` may be this far behind, as when a script names the present minute.
const PAST_TOLERANCE_MS: i64 = 60_000;
/// The owner must be able to read all of a draft on a phone.
const MAX_DRAFT_CHARS: usize = 4000;

/// A request that is for the outbox.
pub struct Deferral {
    request: SendRequest,
    kind: EntryKind,
}

impl Deferral {
    pub fn is_draft(&self) -> bool {
        self.kind == EntryKind::Draft
    }
}

/// `None` for a write that is to be tried now.
pub fn deferral(cx: &Context, targets: &[Target]) -> Result<Option<Deferral>> {
    if !cx.command.is(rpc::MessagesSend) || cx.caller.origin.is_outbox() {
        return Ok(None);
    }
    let request: SendRequest =
        serde_json::from_value(cx.arguments.clone().into()).map_err(Error::bug)?;
    let chat = &first(targets)?.id;
    let kind = if cx.caller.origin == Origin::Notice {
        EntryKind::Notice
    } else if request.draft || (cx.caller.grant.is_some() && cx.look(|it| it.must_draft(chat))?) {
        EntryKind::Draft
    } else if request.queue || request.at.is_some() {
        EntryKind::Message
    } else if request.expires.is_some() {
        let message = "--expires is for a message in the outbox. Add --queue or --at.";
        return Err(Error::new(Reason::MissingArgument, message).detail("argument", "queue"));
    } else {
        return Ok(None);
    };
    Ok(Some(Deferral { request, kind }))
}

pub fn accept(
    cx: &Context,
    profile: &Profile,
    binding: &Binding,
    targets: &[Target],
    deferral: Deferral,
) -> Result<Operation> {
    let Deferral { request, kind } = deferral;
    let chat = first(targets)?;
    let Outgoing { body, reply_to, mentions, mentions_all, more_files } =
        outgoing(cx, &request, chat)?;
    if kind == EntryKind::Draft && !more_files.is_empty() {
        return Err(unsupported(
            "A draft holds one file, which the owner is shown. Make one for each",
        ));
    }
    if !more_files.is_empty() {
        check_fits_an_hour(cx, more_files.len() + 1)?;
    }
    if !profile.engine.is_linked() {
        return Err(wad_engine::not_linked(&profile.name));
    }
    let mut entry = entry(cx, binding, chat, &request, kind)?;
    if kind == EntryKind::Draft {
        entry.question = Some(question(cx, profile, &request)?);
    }
    let mut content = Content {
        salt: hex::encode(rand::random::<[u8; 16]>()),
        reply_to: reply_to.map(|quoted| quoted.row.id),
        mentions: mentions.iter().map(argument).collect(),
        mentions_all,
        preview: request.preview,
        ..Content::default()
    };
    let mut files = Vec::new();
    match body {
        Body::Text(text) => content.text = Some(text),
        Body::File { file, caption } => {
            content.text = caption;
            files.extend([file].into_iter().chain(more_files));
            entry.bytes = files.iter().map(|it| it.file.size).sum();
            entry.has_file = true;
        }
        Body::Place { latitude, longitude, name } => {
            content.location = Some(format!("{latitude},{longitude}"));
            content.text = name;
        }
        Body::Cards(cards) => {
            content.contacts = cards.iter().map(|card| format!("+{}", card.phone)).collect();
        }
        _ => return Err(Error::bug("`messages send` made another kind of message")),
    }
    entry.bytes += content.text.as_ref().map_or(0, |text| text.len() as u64);
    profile.outbox.check_room(&entry)?;

    let contents = Contents::of(&profile.folder);
    let id = binding.id.as_str();
    let stored = block_in_place(|| {
        for (index, Attachment { mut file, name, about }) in files.into_iter().enumerate() {
            check_room(&profile.folder, cx.limits().min_free_megabytes, file.size)?;
            let is_video = about.form == Form::Video;
            let stored = StoredFile {
                name,
                size: file.size,
                sha256: contents.keep_file(id, index, &mut file.file)?,
                form: form(&request),
                poster: is_video.then(|| BASE64_STANDARD.encode(&file.hints.poster)),
                gif: is_video && about.animated,
            };
            match index {
                0 => content.file = Some(stored),
                _ => content.more_files.push(stored),
            }
        }
        entry.content_hash = contents.keep(id, &content)?;
        cx.deadline.check()
    });
    stored.inspect_err(|_| contents.remove(id))?;
    profile.outbox.enqueue(binding, entry, cx.caller.fence.as_ref()).inspect_err(|error| {
        // After a failure of the disk, the entry may be there all the same.
        if !error.is_disk_fault() {
            contents.remove(id);
        }
    })
}

/// Otherwise they would be refused only when they are due.
fn check_fits_an_hour(cx: &Context, files: usize) -> Result<()> {
    match hourly_limit(cx) {
        Some(limit) if files > limit as usize => {
            let message = format!(
                "These are {files} files, and an hour allows {limit} sends. Split them up."
            );
            Err(Error::new(Reason::HourlyLimit, message).unsafe_to_retry())
        }
        _ => Ok(()),
    }
}

fn entry(
    cx: &Context,
    binding: &Binding,
    chat: &Target,
    request: &SendRequest,
    kind: EntryKind,
) -> Result<Entry> {
    let accepted_at_ms = now_ms();
    let send_at_ms = request.at.map(|time| time.timestamp().as_millisecond());
    if let Some(time) = request.at
        && send_at_ms < Some(accepted_at_ms - PAST_TOLERANCE_MS)
    {
        let message = format!(
            "--at names {}, which has passed. Give a time to come, or --queue for now.",
            time.timestamp()
        );
        return Err(Error::new(Reason::InvalidValue, message).detail("argument", "at"));
    }
    let usual = match (send_at_ms, kind) {
        (Some(_), _) => Some(SCHEDULED_EXPIRES),
        (None, EntryKind::Draft) => Some(DRAFT_EXPIRES),
        (None, _) => None,
    };
    let length = request.expires.map(Span::duration).or(usual);
    if length.is_some_and(|length| length < Duration::from_secs(1)) {
        let message = "--expires takes a second or more.";
        return Err(Error::new(Reason::InvalidValue, message).detail("argument", "expires"));
    }
    let due_at_ms = send_at_ms.unwrap_or(accepted_at_ms).max(accepted_at_ms);
    let expires_at_ms = length
        .map(|length| due_at_ms.saturating_add(length.as_millis().try_into().unwrap_or(i64::MAX)));
    Ok(Entry {
        operation: binding.id.to_string(),
        chat: chat.id.to_string(),
        kind: kind.into(),
        accepted_at_ms,
        send_at_ms,
        expires_at_ms,
        grant: cx.grant_ref(),
        yes: cx.call.yes || cx.call.allow_dangerous,
        permissions: cx.call.permissions.clone(),
        by_agent: cx.call.agent,
        ..Entry::default()
    })
}

fn question(cx: &Context, profile: &Profile, request: &SendRequest) -> Result<Question> {
    let length = request.text().chars().count();
    if length > MAX_DRAFT_CHARS {
        let message = format!(
            "The text has {length} characters, and a draft at most {MAX_DRAFT_CHARS}, so that the \
             owner can read it on a phone. Shorten it."
        );
        return Err(Error::new(Reason::InputTooLarge, message).detail("limit", MAX_DRAFT_CHARS));
    }
    let named = &cx.limits().approval_chat;
    let chat = profile.archive.read(|reader| reader.resolve_target(named)).map_err(|error| {
        if error.is_disk_fault() {
            return error;
        }
        // Its own words could name chats that do not exist for this caller.
        let message = format!(
            "The owner cannot be asked, since the setting approval_chat does not name one chat \
             ({}). They can set it to `me` or a chat's id.",
            error.reason()
        );
        Error::new(Reason::ConfigInvalid, message)
    })?;
    Ok(Question {
        operation: drafts::new_question_id(),
        chat: chat.id.to_string(),
        ..Question::default()
    })
}

fn form(request: &SendRequest) -> FileForm {
    match request {
        SendRequest { as_file: true, .. } => FileForm::Document,
        SendRequest { voice: true, .. } => FileForm::Voice,
        SendRequest { sticker: true, .. } => FileForm::Sticker,
        _ => FileForm::Any,
    }
}

/// An id as an argument names it.
fn argument(id: &ChatId) -> String {
    id.phone().map_or_else(|| id.to_string(), |digits| format!("+{digits}"))
}
