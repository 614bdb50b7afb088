//! The index against a plain scan of the archive, whatever happens to either.

use jiff::ZonedDateTime;
use proptest::prelude::*;
use wa_proto::v1::MessageKind;

use super::matching::Selection;
use super::query::Query;
use super::ranking::{self, Order};
use super::standing::{Names, StandingQuery};
use super::{Search, Task};
use crate::Archive;
use crate::facts::{Fact, NewAddon, NewMessage, PartyChange, Source, Who};
use crate::ids::{ChatId, MessageId};
use crate::records::{Action, Content};
use crate::tables::Place;
use crate::tests::workers;

const CHATS: [&str; 3] = ["1@s.whatsapp.net", "11@lid", "2@lid"];

type Meaning = fn([bool; 3]) -> bool;

/// Each query with what it means for a text that has or lacks `ant`, `bee` and `cat`.
const QUERIES: [(&str, Meaning); 6] = [
    ("ant", |[a, _, _]| a),
    ("ant be* -cat", |[a, b, c]| a && b && !c),
    ("ant OR bee cat", |[a, b, c]| (a || b) && c),
    ("-ant", |[a, _, _]| !a),
    ("-ant OR cat", |[a, _, c]| !a || c),
    ("-ant -bee is:incoming", |[a, b, _]| !a && !b),
];

#[derive(Clone, Debug)]
enum Step {
    Learn(Fact),
    Order(Task),
    Restart,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let fact = (0..10, 0..CHATS.len(), 1..8i64, "((ant|bee|cat|dog) ){1,4}", 1..99_000i64)
        .prop_map(|(what, chat, number, text, at_ms)| {
            let (chat, id) = (ChatId::stored(CHATS[chat]), MessageId::new(&number.to_string()));
            let who = Who::Other(chat.clone());
            let content = Content { text: Some(text), ..Content::of(MessageKind::Text) };
            let action = match what {
                0 => {
                    return Fact::SamePerson {
                        phone: ChatId::stored(CHATS[0]),
                        lid: ChatId::stored(CHATS[1]),
                    };
                }
                1 => {
                    return Fact::Party {
                        id: chat,
                        at_ms,
                        change: PartyChange::Deleted { through: 2 },
                    };
                }
                2 => Action::Edit(Box::new(content)),
                3 => Action::Revoke(()),
                _ => return NewMessage::new(chat, id, who, number, content).into(),
            };
            Fact::Addon(NewAddon {
                chat,
                target: id,
                actor: who.clone(),
                author: who,
                at_ms,
                action,
                via: None,
            })
        });
    let task = prop::sample::select(&[Task::CatchUp, Task::Purge, Task::Rebuild]);
    let step = prop_oneof![12 => fact.prop_map(Step::Learn), 2 => task.prop_map(Step::Order), 1 => Just(Step::Restart)];
    prop::collection::vec(step, 1..40)
}

/// Every hit. Pages of each size and order must give the same as one page for all.
async fn found(search: &Search, archive: &Archive, query: &str) -> Vec<Place> {
    let query = Query::parse(query, &ZonedDateTime::default());
    let selection = archive.read(|reader| Selection::resolve(reader, query)).unwrap();
    let mut whole = Vec::new();
    for order in [Order::Best, Order::Newest] {
        whole = paged(search, &selection, order, 100).await;
        for size in [3, 1, 2] {
            assert_eq!(paged(search, &selection, order, size).await, whole);
        }
    }
    whole
}

async fn paged(search: &Search, selection: &Selection, order: Order, size: usize) -> Vec<Place> {
    let (mut places, mut after) = (Vec::new(), None);
    loop {
        let page = search.read(None, |it| ranking::top(it, selection, order, after.as_ref(), size));
        let page = page.await.unwrap().value;
        places.extend(page.iter().map(|(_, place)| place));
        if page.len() < size {
            return places;
        }
        after = page.last().map(|(last, _)| last.clone());
    }
}

async fn run(steps: Vec<Step>) {
    let folder = tempfile::tempdir().unwrap();
    let archive = Archive::open(&folder.path().join("archive"), |_| None, &workers()).unwrap();
    let start = || {
        let indexing = workers();
        (Search::start(archive.clone(), folder.path().join("index"), &indexing), indexing)
    };
    let (mut search, mut indexing) = start();
    // A restart amid the first build would rightly cause a second.
    search.order(Task::CatchUp).await.unwrap();
    for step in steps {
        match step {
            Step::Learn(fact) => {
                archive.submit(Source::Live, vec![fact]).stored().await.unwrap();
            }
            Step::Order(task) => assert!(search.order(task).await.is_ok()),
            Step::Restart => {
                indexing.stop().await;
                (search, indexing) = start();
            }
        }
    }
    assert_eq!(search.order(Task::Verify).await, Ok(false), "it had to be rebuilt");
    let rows: Vec<_> = archive.read(|reader| reader.rows(..)?.collect()).unwrap();
    for (query, means) in QUERIES {
        let has = |text: &str| ["ant", "bee", "cat"].map(|word| text.contains(word));
        let fitting =
            rows.iter().filter(|(_, row)| means(has(row.content.text.as_deref().unwrap_or(""))));
        let mut hits = found(&search, &archive, query).await;
        hits.sort();
        assert_eq!(hits, fitting.map(|(place, _)| *place).collect::<Vec<_>>(), "{query}");
    }
    let others =
        [r#""ant bee""#, r#""cat d"* OR is:deleted"#, "is:edited before:1970-01-01T00:00:04Z"];
    for text in QUERIES.iter().map(|(text, _)| text).chain(&others) {
        let query = Query::parse(text, &ZonedDateTime::default());
        let standing = StandingQuery { query, names: Names::default() };
        let mut fitting = rows.clone();
        fitting.retain(|(place, row)| archive.read(|it| standing.fits(it, *place, row)).unwrap());
        let mut hits = found(&search, &archive, text).await;
        hits.sort();
        assert_eq!(fitting.iter().map(|(place, _)| *place).collect::<Vec<_>>(), hits, "{text}");
    }
    indexing.stop().await;
}

proptest! {
    #![proptest_config(wa_seeded::config(12))]

    #[test]
    fn the_index_finds_what_a_scan_finds(steps in steps()) {
        tokio::runtime::Runtime::new().unwrap().block_on(run(steps));
    }
}
