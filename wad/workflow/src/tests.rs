//! The scope's state machine, driven by any order of runners, answers, crashes and clocks.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};
use wa_common::{Error, Reason};
use wa_proto::v1::{ScopeState, Ticket};

use super::definition::Definition;
use super::gate::{Amendment, DOUBT_SUFFIX};
use super::order;
use super::plan::{Move, Planner};
use super::scope::{Fate, Scope};
use super::sight::Sight;

const LEASE: Duration = Duration::from_secs(300);

/// Two gates side by side, a program behind one of them, and a send where the paths join.
const FILE: &str = r#"
version = 1
name = "model"
start = ["first", "second"]
nodes.first = { gate = "1?", next = "build" }
nodes.build = { exec = ["make"], next = "send" }
nodes.second = { gate = "2?", next = "send" }
nodes.send = { run = "messages send", args = { chat = "me", text = "{{ nodes.build.stdout }}" }, next = "end" }
"#;

#[derive(Clone, Copy, Debug)]
enum Event {
    Resume,
    /// The newest runner's step succeeds.
    Succeed,
    /// Its send leaves, and no acknowledgement comes.
    Vanish,
    Receipt,
    Answer,
    Reopen,
    Lapse,
    Reclaim,
    Cancel,
}

struct World {
    definition: Definition,
    scope: Scope,
    now: Timestamp,
    /// Every runner that was ever at a step, and that step.
    runners: Vec<(Ticket, String)>,
    /// How often each step was started while it might already have taken effect.
    started: BTreeMap<String, u32>,
}

impl World {
    fn new() -> Self {
        let now = Timestamp::UNIX_EPOCH;
        Self {
            definition: Definition::checked(FILE, "model").unwrap(),
            scope: Scope::new(None, "model", Default::default(), "", now).unwrap(),
            now,
            runners: Vec::new(),
            started: BTreeMap::new(),
        }
    }

    fn walk(&mut self, ended: Option<(&str, wa_common::Result<Value>)>) {
        let (definition, now) = (&self.definition, self.now);
        let mut planner = Planner {
            has_runner: true,
            scope: &mut self.scope,
            definition,
            may_exec: &Ok(()),
            sight: &Sight::default(),
            now,
        };
        if let Some((step, outcome)) = ended {
            planner.ran(step, outcome);
        }
        let step = match planner.next_move() {
            Move::Run(run) => run.step,
            Move::Order(order) => order.step,
            Move::Ask(_) | Move::Stop => return,
        };
        if self.scope.step_mut(&step).write.fate != Fate::Sent {
            *self.started.entry(step.clone()).or_default() += 1;
        }
        let Scope { incarnation, generation, .. } = self.scope.clone();
        self.runners.push((Ticket { incarnation, generation, ..Ticket::default() }, step));
    }

    fn holder(&self) -> Option<String> {
        let (ticket, step) = self.runners.last()?;
        self.scope.fence(ticket).is_ok().then(|| step.clone())
    }

    fn apply(&mut self, event: Event) {
        match (event, self.holder()) {
            (Event::Resume, _) if self.scope.state(self.now) != ScopeState::Completed => {
                let (state, before) = (self.scope.state(self.now), self.scope.steps.clone());
                if self.scope.claim("runner", LEASE, self.now).is_ok() {
                    self.walk(None);
                    assert_eq!(self.scope.steps != before, state == ScopeState::Ready, "{state:?}");
                }
            }
            (Event::Succeed, Some(step)) => {
                self.walk(Some((&step, Ok(order::program_result(0, "x")))))
            }
            (Event::Vanish, Some(step))
                if step == "send" && self.scope.step_mut(&step).write.fate != Fate::Sent =>
            {
                self.scope.step_mut(&step).write.fate = Fate::Unknown;
                self.walk(Some((&step, Err(Error::new(Reason::OutcomeUnknown, "")))));
            }
            (Event::Receipt, _) => {
                let unknown =
                    self.scope.steps.iter_mut().filter(|it| it.write.fate == Fate::Unknown);
                unknown.for_each(|step| step.write.fate = Fate::Sent);
            }
            (Event::Answer | Event::Reopen, _) => self.amend(matches!(event, Event::Reopen)),
            (Event::Lapse, _) => self.now += LEASE,
            (Event::Reclaim, holder) => {
                let is_taken = self.scope.reclaim(self.now).is_ok();
                // The runner may have died just after its send left.
                if is_taken && holder.is_some_and(|step| step == "send") {
                    let write = &mut self.scope.step_mut("send").write;
                    write.fate = if write.fate == Fate::Sent { Fate::Sent } else { Fate::Unknown };
                }
            }
            (Event::Cancel, _) => drop(self.scope.cancel()),
            _ => {}
        }
    }

    fn amend(&mut self, reopen: bool) {
        let mut open = self.scope.steps.iter().filter_map(|step| step.open_gate());
        let Some(name) =
            open.find(|gate| gate.answer.is_some() == reopen).map(|gate| gate.name.clone())
        else {
            return;
        };
        let set = if name.ends_with(DOUBT_SUFFIX) {
            json!({"outcome": "ran"})
        } else {
            json!({"approved": true})
        };
        let amendment = if reopen {
            Amendment { reopen, ..Amendment::default() }
        } else {
            Amendment::of(set.as_object().unwrap().clone())
        };
        let amended = self.scope.amend(&name, &self.definition, &amendment);
        assert_eq!(amended.is_ok(), self.scope.state(self.now) != ScopeState::Cancelled);
    }
}

fn event() -> impl Strategy<Value = Event> {
    use Event::*;
    let usual = prop::sample::select(&[
        Resume, Resume, Succeed, Vanish, Receipt, Answer, Answer, Reopen, Lapse, Reclaim,
    ]);
    prop_oneof![80 => usual, 1 => Just(Cancel)]
}

proptest! {
    #![proptest_config(wa_seeded::config(128))]

    #[test]
    fn nothing_starts_twice_and_every_scope_can_finish(events in prop::collection::vec(event(), 0..60)) {
        let mut world = World::new();
        for event in events {
            let before = world.scope.clone();
            world.apply(event);
            let scope = &world.scope;
            for step in before.steps.iter().filter(|step| step.chose.is_some()) {
                let now = scope.step(&step.name).unwrap();
                prop_assert_eq!((&now.result, &now.chose), (&step.result, &step.chose));
            }
            for (ticket, _) in &world.runners {
                prop_assert!(scope.fence(ticket).is_err() || ticket.generation == scope.generation);
            }
            if scope.step("send").is_some() {
                prop_assert!(["first", "build", "second"].iter().all(|it| scope.step(it).unwrap().chose.is_some()));
            }
        }
        let was_cancelled = world.scope.state(world.now) == ScopeState::Cancelled;
        for event in [Event::Answer, Event::Resume, Event::Succeed].repeat(6) {
            world.apply(event);
        }
        let end = if was_cancelled { ScopeState::Cancelled } else { ScopeState::Completed };
        prop_assert_eq!(world.scope.state(world.now), end);
        prop_assert!(world.started.values().all(|&count| count == 1), "{:?}", world.started);
    }
}
