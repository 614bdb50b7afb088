//! The client library, as a program would use it.

use std::sync::Arc;

use wa_client::{Client, Feed, FeedEvent, Installation};
use wa_proto::rpc;
use wa_proto::v1::{Call, SendRequest, WatchRequest};
use wa_sim::{BOB, Post};
use wa_tests::{Bed, PROFILE};

#[test]
fn a_typed_call_sends_what_it_says() {
    let bed = Bed::linked();
    let text = Some("typed".to_owned());
    let request = SendRequest { chat: "Bob".to_owned(), text, ..Default::default() };
    let answer = bed.connected(async |daemon| daemon.call(rpc::MessagesSend, request).await);
    let sent = answer.unwrap().item.unwrap().message.unwrap();
    let received = bed.sim.wait_for("the message", |sim| sim.received().pop());
    assert_eq!((received.id, received.text), (sent.id, Some("typed".to_owned())));
}

#[test]
fn the_feed_tells_of_a_stop_and_goes_on_without_a_gap() {
    let bed = Bed::linked();
    let installation = Arc::new(Installation::without_start(bed.paths.clone()));
    let client = Client::new(installation, Call { profile: PROFILE.to_owned(), ..Call::default() });
    let request =
        WatchRequest { after: Some("start".to_owned()), count: Some(2), ..Default::default() };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut feed = runtime.block_on(Feed::open(client, request)).unwrap();
    let mut next = || loop {
        match runtime.block_on(feed.next()).unwrap() {
            Some(FeedEvent::Position(_)) => {}
            Some(FeedEvent::Change(change)) => return change.message.unwrap().text.unwrap(),
            Some(FeedEvent::DaemonStopped) => return "stopped".to_owned(),
            None => return "end".to_owned(),
        }
    };

    bed.receive([&Post::text(BOB, "before")]);
    assert_eq!(next(), "before");
    bed.wa(&["daemon", "stop"]).ok();
    bed.sim.deliver(&Post::text(BOB, "meanwhile"));
    assert_eq!(next(), "stopped");
    bed.ready();
    assert_eq!([next(), next()], ["meanwhile", "end"]);
}
