//! Fetches a collection from the server, and stores what is new in it.

use std::collections::HashSet;
use std::sync::Arc;

use wa_common::{Error, Reason, Result};
use wad_archive::facts::{Fact, PartyChange, Source};
use wad_archive::records::StatePlace;
use whatsapp_rust::request::InfoQuery;
use whatsapp_rust::wacore::appstate::patch_decode::{
    PatchList, WAPatchName, parse_patch_lists_ref,
};
use whatsapp_rust::wacore::appstate::{Mutation, decode_record};
use whatsapp_rust::wacore::appstate_sync::AppStateProcessor;
use whatsapp_rust::wacore_binary::NodeContent;
use whatsapp_rust::waproto::whatsapp::syncd_mutation::SyncdOperation;
use whatsapp_rust::waproto::{codec, whatsapp as wa};
use whatsapp_rust::{Jid, NodeBuilder, Server, TokioRuntime};

use crate::{Session, decode, errors};

impl Session {
    /// Brings the archive up to the server's version of a collection.
    pub(crate) async fn read_state(&self, name: WAPatchName) -> Result<()> {
        self.require_state_keys().await?;
        let place = self.version_in_archive(name)?;
        // A first read tells how things stand, not that they have changed.
        let source = if place.is_none() { Source::History } else { Source::Live };
        let mut version = place.unwrap_or(0);
        let mut has_all_keys = true;
        loop {
            let mut list = self.fetch_collection(name, version).await?;
            if list.error.is_some() && version > 0 {
                // The server may no longer have the patches since then.
                list = self.fetch_collection(name, 0).await?;
            }
            if let Some(refusal) = &list.error {
                let message = "WhatsApp did not give the state of the account. Try again later.";
                return Err(Error::new(Reason::ProviderRefused, message).caused_by(refusal));
            }
            has_all_keys &= self.store_list(source, &list).await?;
            let reached = version_after(&list).unwrap_or(version);
            let is_last_page = !list.has_more_patches || reached <= version;
            version = reached;
            if is_last_page {
                break;
            }
        }
        // Without a key the place stays, so that the read which its arrival starts finds the rest.
        let version = if has_all_keys { version } else { place.unwrap_or(0) };
        if place != Some(version) {
            let collection = name.as_str().to_owned();
            let place = StatePlace { collection, device: self.device(), version };
            self.learn(vec![Fact::StateRead(place)]).await?;
        }
        if !has_all_keys {
            let message = "The phone has not sent all the keys to its state. Open WhatsApp on it.";
            return Err(Error::new(Reason::KeysMissing, message));
        }
        self.shared.phone_state.unchecked.add([name]);
        Ok(())
    }

    /// `None` before the first read.
    pub(super) fn version_in_archive(&self, name: WAPatchName) -> Result<Option<u64>> {
        let places = self.shared.wiring.archive.read(|reader| Ok(reader.header()?.state_places))?;
        let is_it = |it: &&StatePlace| it.collection == name.as_str() && it.device == self.device();
        Ok(places.iter().find(is_it).map(|place| place.version))
    }

    fn device(&self) -> u32 {
        self.client.persistence_manager().get_device_snapshot().registration_id
    }

    pub(super) fn state_processor(&self) -> AppStateProcessor {
        AppStateProcessor::new(self.client.persistence_manager().backend(), Arc::new(TokioRuntime))
    }

    /// The patches after a version, or after 0 a snapshot, with the parts that lie on the media host.
    pub(super) async fn fetch_collection(
        &self,
        name: WAPatchName,
        after: u64,
    ) -> Result<PatchList> {
        let mut asked = NodeBuilder::new("collection")
            .attr("name", name.as_str())
            .attr("return_snapshot", (after == 0).to_string());
        if after > 0 {
            asked = asked.attr("version", after);
        }
        let sync = NodeBuilder::new("sync").children([asked.build()]).build();
        let content = Some(NodeContent::Nodes(vec![sync]));
        let query = InfoQuery::set("w:sync:app:state", Jid::new("", Server::Pn), content);
        let answer = self.ask(self.client.send_iq(query)).await?;
        let lists = parse_patch_lists_ref(answer.get()).map_err(unreadable)?;
        let list = lists.into_iter().find(|list| list.name == name);
        let mut list = list.ok_or_else(|| unreadable("the collection is missing"))?;
        if let Some(reference) = &list.snapshot_ref {
            let snapshot = codec::syncd_snapshot_decode(&self.blob(reference).await?);
            list.snapshot = Some(snapshot.map_err(unreadable)?);
        }
        for patch in &mut list.patches {
            if let Some(reference) = patch.external_mutations.as_option() {
                let external = codec::syncd_mutations_decode(&self.blob(reference).await?);
                patch.mutations = external.map_err(unreadable)?.mutations;
            }
        }
        Ok(list)
    }

    async fn blob(&self, reference: &wa::ExternalBlobReference) -> Result<Vec<u8>> {
        let blob = self.client.download(reference).await;
        blob.map_err(|cause| errors::of_request(errors::plain(&cause)))
    }

    /// Returns whether every entry's key was at hand.
    async fn store_list(&self, source: Source, list: &PatchList) -> Result<bool> {
        let mut has_all_keys = true;
        if let Some(snapshot) = &list.snapshot {
            let records = snapshot.records.iter().map(|record| (SyncdOperation::SET, record));
            let opened = self.open(records.collect()).await;
            self.store_mutations(source, &opened.mutations).await?;
            if opened.mutations.len() == snapshot.records.len() {
                self.forget_other_contacts(list.name, &opened.mutations).await?;
            }
            has_all_keys &= opened.has_all_keys;
        }
        let patched = list
            .patches
            .iter()
            .flat_map(|patch| &patch.mutations)
            .filter_map(|it| Some((it.operation?.as_known()?, it.record.as_option()?)));
        let opened = self.open(patched.collect()).await;
        self.store_mutations(source, &opened.mutations).await?;
        Ok(has_all_keys && opened.has_all_keys)
    }

    /// Each record has MACs of its own, so it is genuine even where the collection's hash is off.
    async fn open(&self, records: Vec<(SyncdOperation, &wa::SyncdRecord)>) -> Opened {
        let processor = self.state_processor();
        let mut opened = Opened { mutations: Vec::new(), has_all_keys: true };
        let mut missing = HashSet::new();
        for (operation, record) in records {
            let key_id = record.key_id.id.as_deref().unwrap_or_default();
            if missing.contains(key_id) {
                continue;
            }
            let Ok(keys) = processor.get_app_state_key(key_id).await else {
                missing.insert(key_id);
                opened.has_all_keys = false;
                continue;
            };
            match decode_record(operation, record, &keys, key_id, true) {
                Ok((mutation, _)) => opened.mutations.push(mutation),
                Err(_) => tracing::warn!("an entry of the phone's state is damaged"),
            }
        }
        opened
    }

    pub(super) async fn store_mutations(
        &self,
        source: Source,
        mutations: &[Mutation],
    ) -> Result<()> {
        let mut facts = Vec::new();
        for mutation in mutations {
            decode::state::mutation(mutation, &mut facts);
        }
        if !facts.is_empty() {
            self.shared.wiring.archive.submit(source, facts).stored().await?;
        }
        Ok(())
    }

    /// A whole address book does not list those who were deleted from it.
    async fn forget_other_contacts(&self, name: WAPatchName, whole: &[Mutation]) -> Result<()> {
        if name != WAPatchName::CriticalUnblockLow {
            return Ok(());
        }
        let removals = self.shared.wiring.archive.read(|reader| {
            let mut listed = HashSet::new();
            for id in whole.iter().filter_map(decode::state::contact) {
                listed.extend(reader.party_of(&id)?.map(|party| party.no));
            }
            let mut removals = Vec::new();
            for (_, no) in reader.contacts("")? {
                let person = reader.party(no)?;
                // An undated name came with the history, which may know more.
                let at_ms = person.book_name.at_ms;
                if at_ms > 0 && !listed.contains(&person.no) {
                    let change = PartyChange::BookName(String::new());
                    removals.push(Fact::Party { id: person.chat_id(), at_ms, change });
                }
            }
            Ok(removals)
        })?;
        self.learn(removals).await
    }
}

/// The version that a list leads to, if it holds anything.
fn version_after(list: &PatchList) -> Option<u64> {
    let of_snapshot = list.snapshot.as_ref().and_then(|snapshot| snapshot.version.version);
    let of_patches = list.patches.iter().filter_map(|patch| patch.version.version).max();
    of_snapshot.max(of_patches)
}

struct Opened {
    mutations: Vec<Mutation>,
    has_all_keys: bool,
}

pub(super) fn unreadable(cause: impl std::fmt::Display) -> Error {
    let message = "The state of the account could not be read. Try again; --debug shows the cause.";
    Error::new(Reason::InvalidResponse, message).caused_by(cause)
}
