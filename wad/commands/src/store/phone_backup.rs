//! Imports a phone's own backup. It blocks its thread.

use std::collections::HashSet;

use prost::Message as _;
use tokio::runtime::Handle;
use wa_common::phone_backup::{Format, Key};
use wa_common::{Error, Reason, Result};
use wa_proto::{rpc, v1};
use wad_archive::facts::{Fact, Source};
use wad_archive::ids::ChatId;
use wad_archive::tables::key_time;
use wad_archive::{Archive, Ticket};
use wad_phone::{Found, Input, Message};
use wad_profile::Context;
use wad_runtime::clock::now_ms;

use super::Stage;
use super::import::{MESSAGES_PER_COMMIT, note_time};
use crate::kept::place_of;
use crate::tally;

const BYTES_PER_COMMIT: usize = 4 << 20;

pub fn import(
    cx: &Context,
    input: Input,
    contacts: Option<Input>,
    request: &v1::ImportRequest,
) -> Result<v1::Imported> {
    let profile = cx.whole_profile()?;
    let key = match request.key.as_slice() {
        [] => None,
        bytes => Some(Key::try_from(bytes).map_err(|_| {
            Error::new(Reason::BackupWrongKey, "A key has 32 bytes.").detail("argument", "key")
        })?),
    };
    let account =
        profile.archive.read(|reader| Ok(reader.account()?.and_then(|me| me.phone_id.clone())))?;
    let number = if request.former_number { None } else { account.as_deref().map(ChatId::stored) };
    let unpack = |input: Input| {
        check_ending(&input.format, number.as_ref())?;
        let mut stage = Stage::new(cx, "Unpacking", None).writing().in_bytes();
        wad_phone::unpack(input, key.as_ref(), &profile.folder, &mut |bytes| stage.advance(bytes))
    };
    let database = unpack(input)?;
    let contacts =
        contacts.map(unpack).transpose().map_err(|it| it.detail("argument", "contacts"))?;
    let backup = wad_phone::open(&database)?;
    let own = backup.own_numbers()?;
    if let Some(number) = &number
        && let Some(other) = own.first()
        && !own.contains(number)
    {
        return Err(other_account(&format!("the number +{}", other.phone().unwrap_or_default())));
    }

    let mut intake = Intake {
        cx,
        archive: &profile.archive,
        source: Source::PhoneBackup { as_of_ms: backup.as_of_ms()? },
        stage: Stage::new(cx, "Importing", Some(backup.rows())).writing(),
        wants_files: request.wants_files,
        item: v1::Imported { format: backup.format().into(), ..Default::default() },
        messages: 0,
        last_time: 0,
        chats: HashSet::new(),
        batch: Batch::default(),
        submitted: None,
    };
    if let Some(contacts) = &contacts {
        wad_phone::read_contacts(contacts, &mut |found| intake.take(found))?;
    }
    let read = backup.read(&mut |found| intake.take(found));
    let stored = read.and_then(|()| intake.submit()).and_then(|()| intake.await_submitted());
    stored.map_err(|error| error.detail("imported", intake.item.imported))?;

    cx.suggest(cx.step(rpc::ChatsList, &[], "To see the chats"));
    let Intake { item, messages, chats, .. } = intake;
    Ok(v1::Imported { skipped: messages - item.imported, chats: chats.len() as u64, ..item })
}

fn check_ending(format: &Format, number: Option<&ChatId>) -> Result<()> {
    if let Format::Crypt15(header) = format
        && let Some(ending) = &header.number_ending
        && let Some(number) = number.and_then(ChatId::phone)
        && ending.len() == 2
        && ending.bytes().all(|byte| byte.is_ascii_digit())
        && !number.ends_with(ending)
    {
        return Err(other_account(&format!("a number that ends in {ending}")));
    }
    Ok(())
}

fn other_account(whose: &str) -> Error {
    let message = format!(
        "The backup is of {whose}, and this profile is not. Import it into that account's profile, \
         or add --former-number if this account had that number before."
    );
    Error::new(Reason::OtherAccount, message)
}

/// Reads one batch while the archive stores the one before.
struct Intake<'a> {
    cx: &'a Context,
    archive: &'a Archive,
    source: Source,
    stage: Stage<'a>,
    wants_files: bool,
    item: v1::Imported,
    messages: u64,
    /// Of the message before. One that is dated in the future gets it too.
    last_time: i64,
    chats: HashSet<ChatId>,
    batch: Batch,
    submitted: Option<(Ticket, Vec<v1::WantedFile>)>,
}

#[derive(Default)]
struct Batch {
    facts: Vec<Fact>,
    bytes: usize,
    files: Vec<v1::WantedFile>,
}

impl Intake<'_> {
    fn take(&mut self, found: Found) -> Result<()> {
        self.stage.advance(u64::from(!matches!(found, Found::Fact(_))))?;
        match found {
            Found::Fact(fact) => self.batch.facts.push(fact),
            Found::Message(message) => self.take_message(*message),
            Found::Unreadable(name) => tally::count(&mut self.item.unreadable, &name),
            Found::Nothing => {}
        }
        if self.batch.facts.len() >= MESSAGES_PER_COMMIT || self.batch.bytes >= BYTES_PER_COMMIT {
            self.submit()?;
        }
        Ok(())
    }

    fn take_message(
        &mut self,
        Message { mut row, addons, hosted, sha256, path, unreadable }: Message,
    ) {
        self.messages += 1;
        // Reading or clearing a chat reaches through its newest row, and would pass over what comes.
        if row.time > now_ms() / 1000 {
            row.time = self.last_time;
        }
        self.last_time = row.time;
        note_time(&mut self.item, key_time(row.time).into());
        if !self.chats.contains(&row.chat) {
            self.chats.insert(row.chat.clone());
        }
        if let Some(name) = unreadable {
            tally::count(&mut self.item.unreadable, &name);
        }
        if let Some(hosted) = hosted {
            row.content.raw = wad_engine::encode_hosted(&row.content, hosted);
        }
        if self.wants_files
            && let Some(path) = path
        {
            self.batch.files.push(v1::WantedFile {
                chat_id: row.chat.to_string(),
                message_id: row.id.to_string(),
                path,
                sha256: sha256.map(hex::encode),
                ..Default::default()
            });
        }
        self.batch.bytes += row.content.encoded_len();
        self.batch.facts.push(row.into());
        self.batch.facts.extend(addons);
    }

    fn submit(&mut self) -> Result<()> {
        self.await_submitted()?;
        let Batch { facts, files, .. } = std::mem::take(&mut self.batch);
        self.submitted = Some((self.archive.submit(self.source, facts), files));
        Ok(())
    }

    /// Then names the files that the batch's rows lack.
    fn await_submitted(&mut self) -> Result<()> {
        let Some((ticket, files)) = self.submitted.take() else { return Ok(()) };
        self.item.imported += Handle::current().block_on(ticket.stored())?;
        let mut wanted = Vec::new();
        self.archive.read(|reader| {
            for file in files {
                if place_of(reader, &file)?.is_some_and(|(_, row)| !self.archive.has_file(&row)) {
                    wanted.push(file);
                }
            }
            Ok(())
        })?;
        if !wanted.is_empty() {
            Handle::current()
                .block_on(self.cx.emit(&v1::ImportAnswer { wanted, ..Default::default() }));
        }
        Ok(())
    }
}
