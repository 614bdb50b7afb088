//! Starts those of a profile's workers that run commands.

use std::sync::Arc;

use wad_profile::{Daemon, Profile};
use wad_runtime::Worker;

use crate::answers::Answers;
use crate::feed::file_worker::FileWorker;
use crate::kept::Keeper;
use crate::outbox::courier::Courier;
use crate::outbox::sender::Sender;
use crate::transcripts::{self, Transcriber};
use crate::webhooks;
use crate::workflows::Scheduler;

pub fn start_workers(daemon: &Arc<Daemon>, profile: &Arc<Profile>) {
    let courier = Courier { daemon: Arc::clone(daemon), profile: Arc::clone(profile) };
    let answers = Answers::new(courier.clone());
    let scheduler = Scheduler::new(courier.clone(), answers.lag());
    profile.workers.start(answers);
    profile.workers.start(Sender::new(courier));
    profile.workers.start(scheduler);
    profile.workers.start(FileWorker::new(Keeper, Arc::clone(profile)));
    transcripts::remove_leftovers(&profile.folder);
    profile.workers.start(FileWorker::new(Transcriber, Arc::clone(profile)));
    webhooks::start_workers(profile);
}
