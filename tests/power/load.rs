//! Seeded traffic in both directions, with upkeep in between, which notes each promise as it hears it.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use wa_sim::{ALICE, BOB, BOOK_CLUB, Chat, Post, Receipt};
use wa_tests::{Bed, Running};

use crate::promises::{OUTGOING, Promise};

const BURSTS: usize = 12;
const SENDS: usize = 6;
pub const CHATS: [Chat; 2] = [Chat::Private(BOB), Chat::Group(BOOK_CLUB)];

pub struct Load<'a> {
    pub bed: &'a Bed,
    trace: PathBuf,
    /// Each with the length that the trace had when it was heard.
    pub promises: Mutex<Vec<(usize, Promise)>>,
    pub incoming: Mutex<Vec<Post>>,
    /// The command of each message that was sent or queued, or that was tried.
    pub outgoing: Mutex<Vec<Vec<String>>>,
}

impl<'a> Load<'a> {
    pub fn new(bed: &'a Bed, trace: PathBuf) -> Self {
        let (promises, incoming, outgoing) = Default::default();
        Self { bed, trace, promises, incoming, outgoing }
    }

    fn hear(&self, promise: Promise) {
        let at = self.trace.metadata().unwrap().len() as usize;
        self.promises.lock().unwrap().push((at, promise));
    }

    /// The promises so far hold from the start of the next trace.
    pub fn start_over(&self) {
        for (at, _) in self.promises.lock().unwrap().iter_mut() {
            *at = 0;
        }
    }

    pub fn run(&self, random: &mut StdRng) {
        let [mut receiving, mut sending] = [(); 2].map(|()| StdRng::from_rng(random));
        let upkeep = [["store", "compact"], ["store", "check"], ["search", "messages"]];
        let upkeep = *upkeep.choose(random).unwrap();
        let watcher = self.bed.spawn(&["watch", "--after", "start"]);
        let last = Post::text(BOB, "the round's last");
        let has_ended = AtomicBool::new(false);
        thread::scope(|threads| {
            let last_id = &last.id;
            threads.spawn(move || self.watch(&watcher, last_id));
            threads.spawn(|| self.see_copies(&has_ended));
            let receiver = threads.spawn(|| (0..BURSTS).for_each(|_| self.receive(&mut receiving)));
            let sender = threads.spawn(|| (0..SENDS).for_each(|_| self.send(&mut sending)));
            let query = if upkeep[0] == "search" { &["in"][..] } else { &[] };
            let upkept = self.bed.wa(&[&upkeep, query].concat());
            let ends = [receiver.join(), sender.join()];
            has_ended.store(true, Ordering::Relaxed);
            self.bed.sim.deliver(&last);
            assert!(upkept.code == 0 && ends.iter().all(Result::is_ok), "{upkept:?}");
        });
    }

    fn watch(&self, watcher: &Running, last_id: &str) {
        loop {
            let line = watcher.line();
            let [cursor, id] = ["cursor", "message_id"].map(|it| line[it].as_str().unwrap().into());
            self.hear(Promise::Shown { cursor, id });
            if line["message_id"] == last_id {
                return;
            }
        }
    }

    fn see_copies(&self, has_ended: &AtomicBool) {
        let mut seen = self.bed.sim.received().len();
        self.bed.sim.wait_until("the round's end", |sim| {
            for copy in sim.received().into_iter().skip(seen) {
                seen += 1;
                self.hear(Promise::Left {
                    id: copy.id.clone(),
                    operation: copy.text.clone().unwrap(),
                });
                sim.receipt(&copy, Receipt::Read);
            }
            has_ended.load(Ordering::Relaxed)
        });
    }

    /// Delivers some messages without waiting. A few are longer than a page.
    pub fn deliver(&self, random: &mut StdRng) -> Vec<Post> {
        let mut posts = Vec::new();
        for _ in 0..*[1, 1, 1, 2, 8].choose(random).unwrap() {
            let writers = [(BOB, CHATS[0]), (BOB, CHATS[1]), (ALICE, CHATS[1])];
            let (by, chat) = *writers.choose(random).unwrap();
            let padding = "~".repeat(if random.random_ratio(1, 10) { 5000 } else { 0 });
            let text = format!("in {} {padding}.", random.random::<u32>());
            let post = Post::text(by, text).in_chat(chat);
            self.bed.sim.deliver(&post);
            posts.push(post);
        }
        self.incoming.lock().unwrap().extend(posts.clone());
        posts
    }

    fn receive(&self, random: &mut StdRng) {
        let posts = self.deliver(random);
        self.bed.sim.wait_until("the acks", |sim| sim.status().queued == 0);
        for post in posts {
            let text = post.message.conversation.unwrap();
            self.hear(Promise::Acknowledged { id: post.id, text });
        }
    }

    /// Starts to send or to queue a message. The promise holds once that has succeeded.
    pub fn start_sending(&self, random: &mut StdRng) -> (Running, Promise) {
        let operation = format!("{OUTGOING}{}", random.random::<u32>());
        let chat = CHATS.choose(random).unwrap().id();
        let mut command = vec!["messages", "send", &chat, &operation, "--operation-id", &operation];
        let promise = if random.random_ratio(1, 3) {
            command.push("--queue");
            Promise::Queued { operation: operation.clone() }
        } else {
            Promise::Sent { operation: operation.clone() }
        };
        self.outgoing.lock().unwrap().push(command.iter().map(|&word| word.to_owned()).collect());
        (self.bed.spawn(&command), promise)
    }

    fn send(&self, random: &mut StdRng) {
        let (sending, promise) = self.start_sending(random);
        sending.line();
        self.hear(promise);
        assert_eq!(sending.finish().code, 0);
    }
}
