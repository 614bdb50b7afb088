//! A handler's only ways to what a profile holds. Each is filtered by the caller's grant, or
//! refuses a grant.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::watch;
use tokio::task::{block_in_place, spawn_blocking};
use wa_common::{Error, ProfileName, Result, grant};
use wa_proto::{rpc, v1};
use wad_archive::Reader;
use wad_archive::kept::Pulse;
use wad_archive::records::{KeptFile, Row, Transcript};
use wad_archive::search::{Found, IndexResult, Snapshot};
use wad_archive::spool::Spool;
use wad_archive::store::TxResult;
use wad_archive::tables::Place;
use wad_archive::transcripts::Occasion;
use wad_archive::viewer::Viewer;
use wad_outbox::{GrantRef, Journal};

use crate::{ActiveGrant, Context, Daemon, Profile};

impl Context {
    /// Everything, for a command that no grant may run.
    pub fn whole_daemon(&self) -> Result<&Arc<Daemon>> {
        match self.caller.grant {
            None => Ok(&self.daemon),
            Some(_) => Err(grant::whole_profile(self.command)),
        }
    }

    /// The same, of the request's profile.
    pub fn whole_profile(&self) -> Result<Arc<Profile>> {
        self.whole_daemon()?.profile(self.name()?)
    }

    pub(crate) fn profile(&self) -> Result<Arc<Profile>> {
        self.daemon.profile(self.name()?)
    }

    fn viewer(&self) -> Viewer<'_> {
        match &self.caller.grant {
            Some(grant) => Viewer::Grant(&grant.access),
            // What a write or a workflow's step looks up may become a recipient.
            None if self.command.is_write() || self.caller.fence.is_some() => Viewer::Owner,
            None if self.call.agent => Viewer::Agent,
            None => Viewer::Owner,
        }
    }

    /// Reads the archive for an answer, which then says if the archive may be behind.
    pub fn read<T>(&self, work: impl FnOnce(&Reader<'_>) -> TxResult<T>) -> Result<T> {
        let profile = self.profile()?;
        let status = profile.engine.status();
        let (value, history) = profile.archive.read_as(self.viewer(), |reader| {
            let is_blank = reader.account()?.is_none() && reader.row_count()? == 0;
            if is_blank && !profile.engine.is_linked() {
                return Err(wad_engine::not_linked(&profile.name).into());
            }
            Ok((work(reader)?, reader.header()?.history))
        })?;
        let field = if self.command.is_list() { "items" } else { "item" };
        if let Some(problem) = status.problem(&profile.name) {
            let why = format!(
                "The archive may be behind, since the profile is offline ({}).",
                problem.reason()
            );
            let doctor = || self.step(rpc::Doctor, &["--online"], "To check the connection");
            self.missing(field, why, Some(problem.step().unwrap_or_else(doctor)));
        } else if history.pending > 0 {
            let setup = self.step(rpc::Setup, &[], "To wait for it");
            self.missing(field, "History is still arriving from the phone.", Some(setup));
        }
        Ok(value)
    }

    /// Reads the archive, and adds no note to the answer.
    pub fn look<T>(&self, work: impl FnOnce(&Reader<'_>) -> TxResult<T>) -> Result<T> {
        self.profile()?.archive.read_as(self.viewer(), work)
    }

    /// The same, for readers that a commit wakes all at once. They share two threads.
    pub async fn look_in_turn<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Reader<'_>) -> TxResult<T> + Send + 'static,
    ) -> Result<T> {
        let profile = self.profile()?;
        let _turn = profile.readers_in_turn.acquire().await.map_err(Error::bug)?;
        let cx = Arc::clone(self);
        spawn_blocking(move || cx.look(work)).await.map_err(Error::bug)?
    }

    /// The same, for work that `made_by` left for later.
    pub fn look_for<T>(
        &self,
        made_by: Option<&GrantRef>,
        work: impl FnOnce(&Reader<'_>) -> TxResult<T>,
    ) -> Result<T> {
        match self.grant_of(made_by)? {
            Some(grant) => self.profile()?.read_for(Some(&grant), work),
            None => self.look(work),
        }
    }

    /// Changes after every commit of the archive.
    pub fn commits(&self) -> Result<watch::Receiver<()>> {
        Ok(self.profile()?.archive.commits())
    }

    /// A snapshot gives messages only to a `Selection`, which has the filter of its reader.
    pub async fn read_index<T: Default>(
        &self,
        work: impl Fn(&Snapshot) -> IndexResult<T>,
    ) -> Result<Found<T>> {
        self.profile()?.search.read(self.deadline.time_left(), work).await
    }

    pub fn journal(&self) -> Result<Journal> {
        let grant = self.caller.grant.as_ref().map(|grant| grant.stored.id);
        Ok(Journal::new(Arc::clone(&self.profile()?.outbox), grant))
    }

    /// Stores the runs that are only noted so far.
    pub fn store_runs(&self) -> Result<()> {
        self.profile()?.store_runs()
    }

    pub fn keep_feed_for_cursors(&self) -> Result<()> {
        self.profile()?.keep_feed_for_cursors()
    }

    /// Whether the file of a row that the caller has read is kept.
    pub fn has_file(&self, row: &Row) -> bool {
        self.profile().is_ok_and(|profile| profile.archive.has_file(row))
    }

    /// The kept file of such a row. `None` if it is gone or damaged.
    pub fn open_file(&self, kept: &KeptFile, pulse: Pulse<'_>) -> Result<Option<File>> {
        let profile = self.profile()?;
        block_in_place(|| profile.archive.open_file(&kept.sha256, pulse))
    }

    /// Puts back a kept file that was gone or damaged. Content that no row names is not kept.
    pub fn replace_file(&self, content: &File) -> Result<()> {
        let archive = &self.profile()?.archive;
        block_in_place(|| {
            archive.add_file(content, &mut |_| self.deadline.check())?;
            archive.sync_files()
        })
    }

    /// For a row that the caller has read.
    pub fn set_transcript(&self, place: Place, transcript: Transcript) -> Result<()> {
        let archive = &self.profile()?.archive;
        block_in_place(|| {
            archive.write(|writer| writer.set_transcript(place, transcript, Occasion::Request))
        })
    }

    /// The uploads. Only who has a file's content knows its token.
    pub fn spool(&self) -> Result<Arc<Spool>> {
        self.daemon.spool(self.name()?)
    }

    pub fn folder(&self) -> Result<PathBuf> {
        Ok(self.daemon.paths.profile(self.name()?))
    }

    /// How a record names the caller's grant.
    pub fn grant_ref(&self) -> Option<GrantRef> {
        self.caller.grant.as_ref().map(|grant| grant.stored.reference())
    }

    /// The grant that binds work which `made_by` left for later, whoever goes on with it.
    pub fn grant_of(&self, made_by: Option<&GrantRef>) -> Result<Option<Arc<ActiveGrant>>> {
        match &self.caller.grant {
            Some(own) => Ok(Some(Arc::clone(own))),
            None => self.profile()?.grant_of(made_by),
        }
    }

    /// The profiles that the caller may know of.
    pub fn visible_profiles(&self) -> Vec<ProfileName> {
        if let Some(grant) = &self.caller.grant {
            return vec![grant.profile.clone()];
        }
        let mut names = self.daemon.paths.profiles();
        names.retain(|name| ["", name.as_str()].contains(&self.call.profile_lock.as_str()));
        names
    }

    /// The state of one of those, also if its stores cannot be opened.
    pub fn account_of(&self, name: &ProfileName) -> v1::Account {
        self.daemon.account(name, self.viewer())
    }

    /// The state of the request's profile, and the step that would help it.
    pub fn account(&self) -> Result<(v1::Account, Option<v1::Step>)> {
        let profile = self.profile()?;
        let problem = profile.engine.status().problem(&profile.name);
        Ok((profile.account_as(self.viewer())?, problem.and_then(|problem| problem.step())))
    }
}
