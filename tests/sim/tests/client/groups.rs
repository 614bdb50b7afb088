//! Making, joining and running groups.

use wa_sim::*;
use whatsapp_rust::{
    GroupCreateOptions, GroupDescription, GroupParticipantOptions, GroupSubject, Jid,
    JoinGroupResult, MemberAddMode, ParticipantChangeResponse, PreviousDescription,
};

use crate::device::{Device, refusal};

fn errors(results: Vec<ParticipantChangeResponse>) -> Vec<String> {
    results.into_iter().map(|result| result.error.unwrap_or_default()).collect()
}

#[test]
fn a_new_group_leaves_out_whoever_cannot_be_added() {
    let device = Device::ready();
    device.sim.refuse_adding(ALICE, 403);
    let people = [ALICE, BOB].map(|person| GroupParticipantOptions::new(person.pn()));
    let options = GroupCreateOptions::new("Chess").with_participants(people.into());
    let jid = device.run(device.client.groups().create_group(options)).unwrap().metadata.id;
    let group = device.sim.groups().pop().unwrap();
    assert_eq!((group.id.jid(), group.members), (jid.clone(), [ACCOUNT, BOB].into()));
    device.send(jid, "e4");
    assert_eq!(device.sim.wait_received(1)[0].to, BOB.id());
}

#[test]
fn an_admin_changes_the_settings() {
    let device = Device::ready();
    let (api, jid) = (device.client.groups(), &BOOK_CLUB.jid());
    let describe =
        |text, previous| api.set_description(jid, GroupDescription::new(text).ok(), previous);
    let metadata = device.run(async {
        api.set_subject(jid, GroupSubject::new("Films").unwrap()).await.unwrap();
        describe("first", PreviousDescription::Resolve).await.unwrap();
        assert!(describe("stale", PreviousDescription::Absent).await.is_err());
        describe("second", PreviousDescription::Resolve).await.unwrap();
        api.set_locked(jid, true).await.unwrap();
        api.set_announce(jid, true).await.unwrap();
        api.set_ephemeral(jid, 86_400).await.unwrap();
        api.set_member_add_mode(jid, MemberAddMode::AdminAdd).await.unwrap();
        api.get_metadata(jid).await.unwrap()
    });
    assert_eq!((&*metadata.subject, metadata.description.as_deref()), ("Films", Some("second")));
    assert!(metadata.is_locked && metadata.is_announcement);
    assert!(device.sim.group(BOOK_CLUB).admins_add);
    assert_eq!(device.sim.group(BOOK_CLUB).timer, 86_400);
    device.sim.wait_delivered();
}

#[test]
fn each_person_has_a_result_of_their_own() {
    let device = Device::ready();
    let (api, jid) = (device.client.groups(), &BOOK_CLUB.jid());
    device.sim.refuse_adding(ALICE_OTHER, 403);
    let people = [STRANGER.pn(), BOB.lid(), ALICE_OTHER.pn(), Jid::pn(NOT_ON_WHATSAPP.to_string())];
    let added = device.run(api.add_participants(jid, &people)).unwrap();
    assert!(added[2].add_request.is_some());
    assert_eq!(errors(added), ["", "409", "403", "404"]);
    assert_eq!(
        errors(device.run(api.promote_participants(jid, &people[1..3])).unwrap()),
        ["", "404"]
    );
    assert_eq!(errors(device.run(api.remove_participants(jid, &[ALICE.lid()])).unwrap()), [""]);
    let group = device.sim.group(BOOK_CLUB);
    assert_eq!(
        (group.members, group.admins),
        ([ACCOUNT, BOB, STRANGER].into(), [ACCOUNT, BOB].into())
    );
}

#[test]
fn a_member_joins_by_link_may_do_little_and_leaves() {
    let device = Device::ready();
    let (api, id) = (device.client.groups(), device.sim.create_foreign_group(BOB, "Choir", &[]));
    let revoked = device.sim.group(id).link();
    device.sim.change_group(id, BOB, GroupChange::ResetLink);
    assert_eq!(refusal(device.run(api.join_with_invite_code(&revoked))), 410);
    assert_eq!(refusal(device.run(api.get_metadata(&id.jid()))), 403);
    let link = device.sim.group(id).link();
    assert_eq!(device.run(api.get_invite_info(&link)).unwrap().subject, "Choir");
    assert_eq!(
        device.run(api.join_with_invite_code(&link)).unwrap(),
        JoinGroupResult::Joined(id.jid())
    );
    assert_eq!(refusal(device.run(api.get_invite_link(id.jid(), false))), 401);
    device.sim.change_group(id, BOB, GroupChange::AnnounceOnly(true));
    assert_eq!(device.ack(&device.send(id.jid(), "la")).as_deref(), Some("403"));
    device.run(api.leave(id.jid())).unwrap();
    device.sim.change_group(id, BOB, GroupChange::Approval(true));
    let asked = device.run(api.join_with_invite_code(&link)).unwrap();
    assert_eq!(asked, JoinGroupResult::PendingApproval(id.jid()));
    assert_eq!(device.sim.group(id).requests, [ACCOUNT].into());
}

#[test]
fn an_admin_resets_the_link_and_decides_on_requests() {
    let device = Device::ready();
    let (api, jid) = (device.client.groups(), &BOOK_CLUB.jid());
    let links = [false, true].map(|reset| device.run(api.get_invite_link(jid, reset)).unwrap());
    assert!(links[0] != links[1] && links[1] == device.sim.group(BOOK_CLUB).link());
    for person in [ALICE_OTHER, STRANGER] {
        device.sim.change_group(BOOK_CLUB, person, GroupChange::AskToJoin);
    }
    assert_eq!(device.run(api.get_membership_requests(jid)).unwrap().len(), 2);
    let approved = device.run(api.approve_membership_requests(jid, &[STRANGER.lid(), BOB.lid()]));
    assert_eq!(errors(approved.unwrap()), ["", "404"]);
    device.run(api.reject_membership_requests(jid, &[ALICE_OTHER.lid()])).unwrap();
    let group = device.sim.group(BOOK_CLUB);
    assert_eq!(
        (group.members, group.requests),
        ([ACCOUNT, ALICE, BOB, STRANGER].into(), [].into())
    );
    device.sim.wait_delivered();
}
