//! The path of a write: resolve, replay, the guards, the journal, the attempt, the outcome.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use wa_common::details::Candidate;
use wa_common::error::{quoted, shorten};
use wa_common::{Error, OperationId, Reason, Result, details, preview};
use wa_proto::v1::Effect;
use wa_proto::{Named, rpc};
use wad_archive::ids::{ChatId, MessageId, Server};
use wad_archive::resolve::Target;
use wad_archive::tables::ME;
use wad_commands::outbox::{self, Deferral};
use wad_commands::{AnyWrite, Done, Perform, Performed, Repeat};
use wad_engine::{Attempt, Status, publish_draft};
use wad_outbox::{Binding, Operation, PlaceInLine, Reservation, queue};
use wad_profile::{Context, Daemon, Profile, drafts};

use super::dispatch::Journalled;
use super::{binding, guards};

/// How long a repeat waits for an attempt at the same operation to end.
const QUEUE_WAIT: Duration = Duration::from_secs(5);
/// How soon an outcome that the disk did not take is offered again.
const RECORD_AGAIN_AFTER: Duration = Duration::from_millis(500);

/// Returns the encoded answer.
pub async fn run(
    daemon: &Arc<Daemon>,
    cx: &Arc<Context>,
    write: Arc<dyn AnyWrite>,
) -> Result<Vec<u8>> {
    let done = run_in_task(daemon, cx, Arc::clone(&write)).await?;
    let id = done.operation.id.clone();
    let outcome = done.operation.outcome().name();
    write.answer(cx, done).await.map_err(|error| {
        error.detail("operation_id", id).detail("outcome", outcome).unsafe_to_retry()
    })
}

/// The task outlives the caller's patience once the write has left.
async fn run_in_task(
    daemon: &Arc<Daemon>,
    cx: &Arc<Context>,
    write: Arc<dyn AnyWrite>,
) -> Result<Done> {
    let repeat = write.repeat();
    let id = cx.operation_id.clone().ok_or_else(|| Error::bug("a write has no operation id"))?;
    let profile = daemon.profile(cx.name()?)?;
    let dispatched = Arc::new(AtomicBool::new(false));
    let job = WriteJob {
        daemon: Arc::clone(daemon),
        cx: Arc::clone(cx),
        profile: Arc::clone(&profile),
        id: id.clone(),
        write,
        dispatched: Arc::clone(&dispatched),
    };
    let task = daemon.tasks.spawn(job.run());
    let journal = cx.journal()?;
    // The operation, if it may have happened and the journal has no outcome for it.
    let unsettled = || match journal.operation(id.as_str()) {
        Ok(known) => known.filter(Operation::is_in_doubt),
        Err(_) if dispatched.load(Ordering::Relaxed) => {
            Some(Operation { id: id.to_string(), ..Operation::default() })
        }
        Err(_) => None,
    };
    let outcome = tokio::select! {
        biased;
        outcome = task => outcome.unwrap_or_else(|panic| Err(Error::bug(panic))),
        () = cx.deadline.overdue(|| unsettled().is_some()) => {
            let silence = Error::new(Reason::OutcomeUnknown, "WhatsApp had not answered in time.");
            Err(profile.outbox.store().trouble().unwrap_or(silence))
        }
    };
    outcome.map_err(|error| {
        let error = error.detail("operation_id", id.as_str());
        match unsettled() {
            // The outbox reads the doubt from the journal, and needs the cause.
            Some(_) if cx.caller.origin.is_outbox() => error,
            Some(operation) if !error.is(Reason::OperationConflict) => {
                in_doubt(cx, error, &operation, repeat)
            }
            _ => error,
        }
    })
}

/// While an attempt may have worked, no failure may read as "nothing was sent".
fn in_doubt(cx: &Context, mut error: Error, operation: &Operation, repeat: Repeat) -> Error {
    if error.is_any(Reason::AWAITING_CONSENT) {
        return error.detail("outcome", "outcome_unknown").unsafe_to_retry();
    }
    if !error.is_any(Reason::IN_DOUBT) {
        let message =
            format!("The write may have happened, and this try failed ({}).", error.reason());
        error = Error::new(Reason::OutcomeUnknown, message)
            .detail("cause", error.reason())
            .detail("operation_id", &operation.id)
            .caused_by(error);
    }
    let advice = match repeat {
        Repeat::Never => "Look at the result before you use a new operation id. To see the journal",
        _ => "A repeat with the same --operation-id is safe. To see whether it has settled",
    };
    let error = error.next(cx.step(rpc::SendsShow, &[&operation.id], advice));
    match &operation.message_id {
        Some(id) => error.detail("message_id", id),
        None => error,
    }
}

struct WriteJob {
    daemon: Arc<Daemon>,
    cx: Arc<Context>,
    profile: Arc<Profile>,
    id: OperationId,
    write: Arc<dyn AnyWrite>,
    dispatched: Arc<AtomicBool>,
}

impl WriteJob {
    async fn run(self) -> Result<Done> {
        let cx = &*self.cx;
        let profile = &*self.profile;
        // The outbox holds the claim for as long as it tries, and a repeat need not wait for that.
        if let Some(waiting) = profile.outbox.operation(self.id.as_str())?
            && waiting.is_waiting
            && !cx.caller.origin.is_outbox()
        {
            let targets = self.resolve().await?;
            let binding = binding::of(cx, &self.id, self.write.repeat(), &targets)?;
            binding::check_same(cx, profile, &waiting, &binding)?;
            if self.is_replay(&waiting, outbox::deferral(cx, &targets)?.is_some())? {
                return Ok(Done { operation: waiting, targets, replayed: true });
            }
        }
        let claim = tokio::time::timeout(QUEUE_WAIT, profile.outbox.claim(&self.id));
        let busy =
            |_| Error::new(Reason::QueueBusy, "This operation is still under way. Try again.");
        let _claim = cx.deadline.bounded(claim.map(|claim| claim.map_err(busy))).await?;
        let mut targets = self.resolve().await?;
        let mut binding = binding::of(cx, &self.id, self.write.repeat(), &targets)?;
        let deferral = outbox::deferral(cx, &targets)?;
        if let Some(earlier) = profile.outbox.operation(self.id.as_str())? {
            binding::check_same(cx, profile, &earlier, &binding)?;
            if self.is_replay(&earlier, deferral.is_some())? {
                // It stands, whether or not the archive can show that yet.
                profile.archive.flush().await.ok();
                return Ok(Done { operation: earlier, targets, replayed: true });
            }
        }
        let refused = |binding: &Binding, error: Error| {
            profile.outbox.fail(binding, &error, false).err().unwrap_or(error)
        };
        let is_draft = deferral.as_ref().is_some_and(Deferral::is_draft);
        guards::grant(cx, &targets, is_draft).map_err(|error| refused(&binding, error))?;
        guards::recipients(cx, profile, &targets).map_err(|error| refused(&binding, error))?;
        if let Some(deferral) = deferral {
            let operation = self.queue(&binding, &targets, deferral);
            let is_of_guard = |error: &Error| error.is_any(Reason::FROM_GUARDS);
            let operation = operation.map_err(|error| {
                if is_of_guard(&error) { refused(&binding, error) } else { error }
            })?;
            return Ok(Done { operation, targets, replayed: false });
        }
        let place = self.join_line(&targets);
        let perform = self.write.prepare(cx, &targets)?;
        let reserved =
            cx.deadline.bounded(self.clear_and_reserve(&mut targets, &mut binding)).await;
        let operation = reserved.map_err(|error| refused(&binding, error))?;
        if operation.is_sent() {
            // A receipt settled it while this repeat waited.
            let operation = profile.outbox.succeed(&self.id, operation.memo)?;
            return Ok(Done { operation, targets, replayed: true });
        }
        let message_id = operation.message_id.as_deref().map(MessageId::new);
        let attempt = self.attempt(targets, message_id, place.clone());
        let trying = self.try_once(&attempt, perform, place.as_deref());
        let outcome = AssertUnwindSafe(trying).catch_unwind().await;
        // Whatever came of it, those behind it need not wait for its record.
        attempt.dispatcher.written();
        let outcome = outcome.unwrap_or_else(|_| Err(Error::bug("a write panicked")));
        let operation = self.record_outcome(&attempt, &binding, outcome).await?;
        Ok(Done { operation, targets: attempt.targets, replayed: false })
    }

    /// Whether an earlier operation with this id is the answer. It fails if that forbids a new try.
    fn is_replay(&self, earlier: &Operation, wants_outbox: bool) -> Result<bool> {
        let is_leaving = self.cx.caller.origin.is_outbox();
        if earlier.is_sent() || (earlier.is_waiting && wants_outbox) {
            return Ok(true);
        }
        if earlier.is_waiting && !is_leaving {
            // Exit 0 would tell this caller that it was sent.
            let message =
                format!("{} waits in the outbox, so nothing was sent.", quoted(&earlier.id));
            let show = self.cx.step(rpc::OutboxShow, &[&earlier.id], "To see it");
            let error = Error::new(Reason::OperationConflict, message).detail("differs", "queue");
            return Err(error.next(show));
        }
        if earlier.is_withdrawn() || (earlier.queued_as.is_some() && wants_outbox) {
            return Err(queue::ended(earlier));
        }
        if earlier.is_in_doubt() && self.write.repeat() == Repeat::Never {
            let message = "An earlier try may have worked, and a second could do harm.";
            return Err(Error::new(Reason::OutcomeUnknown, message));
        }
        Ok(false)
    }

    /// The guards that waiting does not lift apply now. All apply again when it leaves.
    fn queue(
        &self,
        binding: &Binding,
        targets: &[Target],
        deferral: Deferral,
    ) -> Result<Operation> {
        // The owner's approval is a draft's yes.
        if !deferral.is_draft() {
            guards::confirm(&self.cx, targets)?;
        }
        guards::holds_for_later(&self.cx, &self.profile, targets)?;
        outbox::accept(&self.cx, &self.profile, binding, targets, deferral)
    }

    /// A message takes its place behind those that wait for the same chat. A file that need not
    /// wait takes none, so that its upload holds up no text.
    fn join_line(&self, targets: &[Target]) -> Option<Arc<PlaceInLine>> {
        if self.write.repeat() != Repeat::SameMessageId {
            return None;
        }
        let chat = &targets.first()?.id;
        let lines = &self.profile.outbox.lines;
        let mut paths = self.cx.command.args.iter().filter(|arg| arg.is_path());
        let has_file = paths.any(|arg| self.cx.arguments.contains_key(arg.field.name));
        let is_connected = matches!(self.profile.engine.status(), Status::Connected(_));
        if has_file && is_connected && lines.is_empty(chat) {
            return None;
        }
        Some(Arc::new(lines.join(chat)))
    }

    async fn resolve(&self) -> Result<Vec<Target>> {
        let cx = &self.cx;
        let archive = &self.profile.archive;
        if archive.read(|reader| Ok(reader.account()?.is_none()))? {
            // The archive has yet to hear whose it is, if the profile is linked at all.
            cx.deadline.bounded(cx.session()).await?;
        }
        let named = preview::targets(cx.command, &cx.arguments);
        cx.look(|reader| named.map(|text| reader.resolve_target(text)).collect())
    }

    async fn clear_and_reserve(
        &self,
        targets: &mut [Target],
        binding: &mut Binding,
    ) -> Result<Operation> {
        let cx = &*self.cx;
        let profile = &*self.profile;
        guards::confirm(cx, targets)?;
        guards::holds(cx, profile, targets)?;
        cx.pace().await?;
        self.look_up_numbers(targets, binding).await?;
        let sends_per_hour = cx.limits().sends_per_hour;
        let fence = cx.caller.fence.as_ref();
        let is_counted = cx.command.has(Effect::Counted) && !cx.caller.origin.is_notice();
        let cost = if is_counted { self.write.cost() } else { 0 };
        let grant = cx.caller.grant.as_ref();
        let grant_sends_per_hour = grant.and_then(|grant| grant.stored.sends_per_hour);
        let reservation =
            Reservation { binding, cost, sends_per_hour, grant_sends_per_hour, fence };
        profile.outbox.reserve(&reservation)
    }

    /// A number goes to whoever WhatsApp says has it now.
    async fn look_up_numbers(&self, targets: &mut [Target], binding: &mut Binding) -> Result<()> {
        let cx = &*self.cx;
        let profile = &*self.profile;
        // What may have reached one person is never repeated to another.
        if profile.outbox.operation(self.id.as_str())?.is_some_and(|it| it.is_in_doubt()) {
            return Ok(());
        }
        let named = preview::targets(cx.command, &cx.arguments);
        for ((target, bound), text) in targets.iter_mut().zip(&mut binding.chats).zip(named) {
            let number = ChatId::of_argument(text).filter(|id| id.server() == Server::Phone);
            let Some(number) = number else { continue };
            if target.party == Some(ME) || profile.engine.knows_number(&number) {
                continue;
            }
            let before = std::mem::replace(target, cx.session().await?.look_up(&number).await?);
            *bound = target.id.clone();
            if !profile.archive.read(|reader| reader.is_same(&before.id, &target.id))? {
                // For a grant, the number now names another chat, which may not exist.
                cx.look(|reader| reader.resolve_target(text))?;
                let message = format!(
                    "The number has gone from {} to {}, and nothing was sent. Give the id that you mean.",
                    before.id, target.id
                );
                let candidates = [before, target.clone()].map(|it| Candidate {
                    id: it.id.to_string(),
                    title: shorten(&it.title, 48),
                    kind: "private".to_owned(),
                });
                return Err(Error::new(Reason::ChatAmbiguous, message)
                    .with(details::CANDIDATES, candidates));
            }
        }
        Ok(())
    }

    fn attempt(
        &self,
        targets: Vec<Target>,
        message_id: Option<MessageId>,
        place: Option<Arc<PlaceInLine>>,
    ) -> Attempt {
        let dispatcher = Journalled {
            cx: Arc::clone(&self.cx),
            profile: Arc::clone(&self.profile),
            targets: targets.clone(),
            operation: self.id.clone(),
            message_id: message_id.clone(),
            dispatched: Arc::clone(&self.dispatched),
            place,
        };
        Attempt {
            engine: self.profile.engine.clone(),
            targets,
            message_id,
            transfer: self.cx.transfer(),
            dispatcher: Arc::new(dispatcher),
        }
    }

    /// Returns the operation's memo.
    async fn try_once(
        &self,
        attempt: &Attempt,
        perform: Perform,
        place: Option<&PlaceInLine>,
    ) -> Result<Vec<u8>> {
        let mut performing = pin!(async {
            if let Some(place) = place {
                place.turn().await;
            }
            perform(attempt).await
        });
        let performed = tokio::select! {
            biased;
            outcome = &mut performing => outcome?,
            end = self.cx.deadline.ended() => {
                // Dropping the attempt makes sure that nothing is sent later.
                if !attempt.dispatcher.is_dispatched() {
                    return Err(self.why_unsent(end));
                }
                performing.await?
            }
        };
        let (ack, memo) = match performed {
            Performed::Changed => return Ok(Vec::new()),
            Performed::WithMemo(memo) => return Ok(memo),
            Performed::Sent(ack) => (ack, Vec::new()),
            Performed::SentWithMemo(ack, memo) => (ack, memo),
        };
        if let Err(error) = publish_draft(&self.profile.archive, attempt.message_id()?, ack.time) {
            tracing::error!(reason = error.reason(), "a sent message is not in the archive yet");
        }
        Ok(memo)
    }

    /// Offline until the time is up is a network error.
    fn why_unsent(&self, end: Error) -> Error {
        match self.profile.engine.status().problem(&self.profile.name) {
            Some(offline) if end.is(Reason::TimedOut) => offline,
            _ => end,
        }
    }

    /// Also waits until the archive shows it.
    async fn record_outcome(
        &self,
        attempt: &Attempt,
        binding: &Binding,
        outcome: Result<Vec<u8>>,
    ) -> Result<Operation> {
        let outbox = &self.profile.outbox;
        let was_dispatched = attempt.dispatcher.is_dispatched();
        let mut hold = None;
        let operation = match &outcome {
            Ok(memo) => self.record(|| outbox.succeed(&self.id, memo.clone())).await?,
            Err(error) => {
                if was_dispatched {
                    hold = self.record(|| outbox.heed(error)).await?;
                }
                self.record(|| outbox.fail(binding, error, was_dispatched)).await?
            }
        };
        // An archive that cannot show the outcome yet must not change it. It catches up later.
        self.show(attempt, &operation).await.ok();
        match outcome {
            Err(error) if !operation.is_sent() => Err(hold.map_or(error, |hold| hold.error())),
            _ => Ok(operation),
        }
    }

    /// Only this task knows what the server said, so it outlasts a failing disk.
    async fn record<T>(&self, write: impl Fn() -> Result<T>) -> Result<T> {
        loop {
            let is_needed =
                self.dispatched.load(Ordering::Relaxed) && !self.daemon.stopping.is_cancelled();
            match write() {
                Err(error) if is_needed && error.is_disk_fault() => {
                    tokio::time::sleep(RECORD_AGAIN_AFTER).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn show(&self, attempt: &Attempt, operation: &Operation) -> Result<()> {
        let archive = &self.profile.archive;
        if let Some(id) = &attempt.message_id {
            // An ack has published the draft already, with the server's time.
            if operation.is_sent() {
                archive.flush().await?;
            }
            drafts::resolve(archive, id, Some(operation))?;
        }
        if operation.is_sent() {
            archive.flush().await?;
        }
        Ok(())
    }
}
