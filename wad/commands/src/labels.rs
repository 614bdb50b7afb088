//! The phone's lists of chats.

use std::sync::Arc;

use wa_common::Result;
use wa_proto::{rpc, v1};
use wad_archive::labels::Label;
use wad_archive::resolve::Target;
use wad_engine::{Attempt, ChatChange, StateChange};
use wad_profile::Context;

use super::chat_state::{apply, changed, plan};
use super::members::page_of;
use super::message_writes::not_in_a_channel;
use super::send::first;
use crate::paging::Pager;
use crate::{Done, Handler, Performed, Repeat, Write};

impl Handler for rpc::LabelsList {
    async fn handle(cx: &Arc<Context>, request: v1::PageRequest) -> Result<v1::LabelList> {
        let pager = Pager::new(request.paging.as_ref())?;
        let all = cx.read(|reader| {
            let chats = reader.chats(None, usize::MAX, |party| !party.chat.labels.is_empty())?;
            let shown = |Label { id, name }| {
                let count = chats.iter().filter(|(_, party)| party.chat.has_label(&id)).count();
                v1::Label { chat_count: count.try_into().unwrap_or(u32::MAX), id, name }
            };
            Ok(reader.labels()?.into_iter().map(shown).collect())
        })?;
        let (items, page) = page_of(cx, pager, all);
        Ok(v1::LabelList { items, page, notes: None })
    }
}

impl Write for rpc::LabelsAdd {
    type Plan = StateChange;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<StateChange> {
        labelling(cx, first(targets)?, &request.label, true)
    }

    async fn perform(attempt: &Attempt, change: StateChange) -> Result<Performed> {
        apply(attempt, &change).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

impl Write for rpc::LabelsRemove {
    type Plan = StateChange;
    const REPEAT: Repeat = Repeat::Harmless;

    fn prepare(cx: &Context, request: &Self::Request, targets: &[Target]) -> Result<StateChange> {
        labelling(cx, first(targets)?, &request.label, false)
    }

    async fn perform(attempt: &Attempt, change: StateChange) -> Result<Performed> {
        apply(attempt, &change).await
    }

    async fn answer(cx: &Context, _: Self::Request, done: Done) -> Result<Self::Response> {
        changed(cx, done)
    }
}

fn labelling(cx: &Context, chat: &Target, label: &str, is_in: bool) -> Result<StateChange> {
    not_in_a_channel(chat, "lists")?;
    plan(cx, chat, |reader, _| Ok(vec![ChatChange::Label(reader.resolve_label(label)?, is_in)]))
}
