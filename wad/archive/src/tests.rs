//! The archive ends up the same in whatever order, and however often, it hears the same things.

use proptest::prelude::*;
use wa_proto::v1::{self, Delivery, MessageKind};

use super::Archive;
use super::facts::{Fact, NewAddon, NewMessage, PartyChange, Source, Who};
use super::records::{Action, Content};
use super::tables::Place;
use crate::ids::{ChatId, MessageId};

fn id(text: &str) -> ChatId {
    ChatId::parse(text).unwrap()
}

fn text(text: &str) -> Content {
    Content { text: Some(text.to_owned()), ..Content::of(MessageKind::Text) }
}

/// A few days of an account, in which Alice and Bob each appear under both of their ids.
fn events() -> Vec<Fact> {
    let [alice, alice_lid, bob, bob_lid, club] =
        ["1@s.whatsapp.net", "11@lid", "2@s.whatsapp.net", "22@lid", "7@g.us"].map(id);
    let other = |who: &ChatId| Who::Other(who.clone());
    let says = |chat: &ChatId, who: Who, name: &str, time: i64, content: Content| -> Fact {
        NewMessage::new(chat.clone(), MessageId::new(name), who, time, content).into()
    };
    let adds = |chat: &ChatId, actor: Who, target: &str, time: i64, action: Action| {
        let (chat, target) = (chat.clone(), MessageId::new(target));
        Fact::Addon(NewAddon {
            chat,
            target,
            actor,
            author: Who::Unknown,
            at_ms: time * 1000,
            action,
            via: None,
        })
    };
    let sets =
        |id: &ChatId, time: i64, change| Fact::Party { id: id.clone(), at_ms: time * 1000, change };
    let edit = |new: &str| Action::Edit(Box::new(text(new)));
    vec![
        Fact::SamePerson { phone: alice.clone(), lid: alice_lid.clone() },
        Fact::SamePerson { phone: bob.clone(), lid: bob_lid.clone() },
        sets(&alice, 1, PartyChange::BookName("Alice".into())),
        sets(&bob_lid, 2, PartyChange::PushName("Robert".into())),
        sets(&bob, 3, PartyChange::PushName("Bob".into())),
        sets(&club, 4, PartyChange::Roster(vec![(alice_lid.clone(), true), (bob.clone(), false)])),
        says(&alice, other(&alice), "a1", 10, text("one")),
        says(&alice_lid, other(&alice_lid), "a1", 10, text("one")),
        says(&alice_lid, other(&alice_lid), "a2", 11, Content::of(MessageKind::Undecryptable)),
        says(&alice, other(&alice), "a2", 11, text("two")),
        says(&alice, Who::Me, "m1", 12, text("mine")),
        says(&alice_lid, other(&alice_lid), "a3", 13, text("hidden")),
        adds(&alice_lid, other(&alice_lid), "a2", 20, edit("two, edited")),
        adds(&alice, other(&alice), "a2", 21, edit("two, edited again")),
        adds(&alice, other(&alice), "m1", 22, edit("not hers to edit")),
        adds(&alice, other(&alice), "m1", 23, Action::React("👍".into())),
        adds(&alice_lid, other(&alice_lid), "m1", 24, Action::React("❤".into())),
        adds(&alice_lid, other(&alice_lid), "m1", 25, Action::Deliver(Delivery::Read.into())),
        adds(&alice, other(&alice), "m1", 26, Action::Deliver(Delivery::Delivered.into())),
        adds(&alice, Who::Me, "a1", 27, Action::Star(true)),
        adds(&alice, Who::Me, "a3", 28, Action::Hide(())),
        says(&club, other(&bob), "g1", 30, text("rude")),
        says(&club, other(&alice), "g2", 31, text("welcome")),
        says(&club, other(&bob_lid), "g3", 32, text("oops")),
        adds(&club, other(&alice), "g1", 40, Action::RevokeAsAdmin(())),
        adds(&club, other(&bob_lid), "g2", 41, Action::RevokeAsAdmin(())),
        adds(&club, other(&bob), "g3", 42, Action::Revoke(())),
        adds(&club, other(&alice), "g3", 43, Action::React("😮".into())),
        says(&bob, other(&bob), "b1", 50, text("cleared")),
        sets(&bob_lid, 52, PartyChange::Cleared { through: 51, keep_starred: false }),
        says(&bob_lid, other(&bob_lid), "b2", 53, text("after")),
        sets(&alice, 60, PartyChange::Pinned(true)),
        sets(&alice_lid, 61, PartyChange::Pinned(false)),
        sets(&alice, 11, PartyChange::UnreadCount(1)),
        sets(&club, 32, PartyChange::UnreadCount(2)),
        sets(&bob, 53, PartyChange::UnreadCount(1)),
    ]
}

pub fn workers() -> wad_runtime::Workers {
    let profile = wa_common::ProfileName::parse("test").unwrap();
    wad_runtime::Workers::new(profile, wad_runtime::Clock::Machine)
}

fn shown(deliveries: Vec<(Fact, Source)>) -> Vec<(v1::Chat, Vec<v1::Message>)> {
    let folder = tempfile::tempdir().unwrap();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let _context = runtime.enter();
    let archive = Archive::open(&folder.path().join("archive.redb"), |_| None, &workers()).unwrap();
    archive.write(|writer| writer.ingest(Source::Live, &[Fact::OwnId(id("9@lid"))])).unwrap();
    for batch in deliveries.chunks(16) {
        let ingest = |writer: &mut super::Writer<'_>| {
            batch.iter().try_for_each(|(fact, source)| {
                writer.ingest(*source, std::slice::from_ref(fact)).map(drop)
            })
        };
        archive.write(ingest).unwrap();
    }
    let all = archive.read(|reader| {
        let chats = reader.chats(None, usize::MAX, |_| true)?.into_iter();
        chats
            .map(|(_, party)| {
                let rows = reader.rows(Place::all_in(party.no))?;
                let messages =
                    rows.map(|entry| entry.and_then(|(at, row)| reader.message(at, row)));
                Ok((reader.chat(&party)?, messages.collect::<Result<_, _>>()?))
            })
            .collect()
    });
    all.unwrap()
}

fn in_order() -> Vec<(v1::Chat, Vec<v1::Message>)> {
    shown(events().into_iter().map(|fact| (fact, Source::Live)).collect())
}

#[test]
fn events_in_order_give_what_the_phone_shows() {
    let summary: Vec<_> = in_order()
        .into_iter()
        .map(|(chat, messages)| {
            let texts = messages.into_iter().map(|message| message.text.unwrap_or("-".into()));
            let texts = texts.collect::<Vec<_>>().join("|");
            format!("{} {} unread {}: {texts}", chat.id, chat.title, chat.unread_count)
        })
        .collect();
    let expected = [
        "22@lid Bob unread 1: after",
        "7@g.us 7@g.us unread 2: -|welcome|-",
        "11@lid Alice unread 1: one|two, edited again|mine",
    ];
    assert_eq!(summary, expected);
}

fn deliveries() -> impl Strategy<Value = Vec<(Fact, Source)>> {
    let source = prop_oneof![Just(Source::Live), Just(Source::Backlog), Just(Source::History)];
    let copies = prop::collection::vec(prop::collection::vec(source, 1..3), events().len());
    let spread = |copies: Vec<Vec<Source>>| {
        let pairs = events().into_iter().zip(copies);
        let each =
            pairs.flat_map(|(fact, sources)| sources.into_iter().map(move |by| (fact.clone(), by)));
        each.collect::<Vec<_>>()
    };
    copies.prop_map(spread).prop_shuffle()
}

proptest! {
    #![proptest_config(wa_seeded::config(96))]

    #[test]
    fn order_repeats_and_source_do_not_matter(deliveries in deliveries()) {
        static EXPECTED: std::sync::LazyLock<Vec<(v1::Chat, Vec<v1::Message>)>> =
            std::sync::LazyLock::new(in_order);
        prop_assert_eq!(&shown(deliveries), &*EXPECTED);
    }
}
