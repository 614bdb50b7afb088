//! `store import`.

use std::io::BufReader;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::sync::Mutex;
use tokio::task::block_in_place;
use wa_common::error::quoted;
use wa_common::{Error, Reason, Result};
use wa_proto::{Time, rpc, v1};
use wad_archive::facts::Source;
use wad_archive::import::{Import, Overlap, Transcript, read_text};
use wad_archive::search::Task;
use wad_profile::Context;

use super::{Stage, index};
use crate::Handler;
use crate::search::caller_zone;

const MESSAGES_PER_COMMIT: usize = 4000;

/// Two imports at once would not see each other's overlap, and each holds a whole file in memory.
static ALONE: Mutex<()> = Mutex::const_new(());

impl Handler for rpc::StoreImport {
    async fn handle(cx: &Arc<Context>, request: v1::ImportRequest) -> Result<v1::ImportAnswer> {
        let profile = cx.whole_profile()?;
        let file = BufReader::new(profile.spool.take(&request.file)?.file);
        let zone = request.timezone.as_deref().map_or_else(|| Ok(caller_zone(cx)), named_zone)?;
        let today = zone.to_datetime(Timestamp::now()).date();
        let turn = async { Ok(ALONE.lock().await) };
        let _alone = Stage::new(cx, "Reading", None).during(turn, || None).await?;
        let transcript =
            block_in_place(|| Transcript::parse(&read_text(file)?, request.date_order(), today))?;

        let (mut import, overlap) = profile.archive.read(|reader| {
            let import = Import::plan(
                reader,
                &transcript,
                (&request.chat, request.new),
                request.me(),
                zone,
            )?;
            let overlap = Overlap::find(reader, &import)?;
            Ok((import, overlap))
        })?;
        if let Some(minutes) = overlap.shift.filter(|_| request.timezone.is_none()) {
            return Err(other_zone(minutes));
        }

        for places in overlap.misread.chunks(MESSAGES_PER_COMMIT) {
            profile
                .archive
                .write(|writer| places.iter().try_for_each(|&it| writer.remove(it).map(drop)))?;
        }
        let total = transcript.entries.len() as u64;
        let mut stage = Stage::new(cx, "Importing", Some(total)).writing();
        let mut facts = std::mem::take(&mut import.names);
        let mut imported = 0;
        let mut span = None;
        for (read, (message, is_known)) in (1..).zip(import.messages().zip(overlap.known)) {
            let message = message?;
            let (first, last) = span.unwrap_or((message.time, message.time));
            span = Some((message.time.min(first), message.time.max(last)));
            facts.extend((!is_known).then(|| message.into()));
            if facts.len() >= MESSAGES_PER_COMMIT || read == total {
                imported += profile
                    .archive
                    .submit(Source::Import, std::mem::take(&mut facts))
                    .stored()
                    .await?;
                stage.advance(read - stage.progress.done)?;
            }
        }
        index(cx, Task::CatchUp).await?;

        cx.suggest(cx.step(rpc::MessagesList, &[&import.chat.id], "To read the chat"));
        let item = v1::Imported {
            chat_id: import.chat.id.clone(),
            chat_title: import.chat.name(),
            imported,
            skipped: total - imported,
            first_at: span.map(|(first, _)| Time::from_seconds(first)),
            last_at: span.map(|(_, last)| Time::from_seconds(last)),
            date_order: transcript.order.into(),
        };
        Ok(v1::ImportAnswer { item: Some(item), notes: None })
    }
}

fn named_zone(name: &str) -> Result<TimeZone> {
    let parsed = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name.trim());
    parsed.map_err(|_| {
        let message = format!(
            "--timezone takes a zone such as Europe/Lisbon, UTC or +05:30, not {}.",
            quoted(name)
        );
        Error::new(Reason::InvalidValue, message).detail("argument", "timezone")
    })
}

fn other_zone(minutes: i64) -> Error {
    let message = format!(
        "The chat has some of these messages, and the file dates them {}:{:02} hours {}. It seems to \
         be from a phone in another time zone, so nothing was imported. Name that with --timezone.",
        minutes.abs() / 60,
        minutes.abs() % 60,
        if minutes > 0 { "later" } else { "earlier" },
    );
    Error::new(Reason::MissingArgument, message)
        .detail("argument", "timezone")
        .detail("shift_minutes", minutes)
}
