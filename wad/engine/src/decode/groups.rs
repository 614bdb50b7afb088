//! A group's details, and the server's notices of changes to them.

use wa_proto::v1::ChatEventKind;
use wad_archive::facts::{Fact, Membership, PartyChange};
use wad_archive::ids::MessageId;
use whatsapp_rust::GroupMetadata;
use whatsapp_rust::wacore::stanza::groups::{
    GroupNotificationAction as Change, GroupParticipantInfo,
};
use whatsapp_rust::wacore::types::events::GroupUpdate;

use super::{Envelope, chat_id, label, same_person, who};

pub fn metadata(group: &GroupMetadata, at_ms: i64) -> Vec<Fact> {
    let Some(id) = chat_id(&group.id) else { return Vec::new() };
    let mut facts = Vec::new();
    let mut roster = Vec::new();
    for person in &group.participants {
        let others = person.phone_number.iter().chain(&person.lid);
        facts.extend(others.filter_map(|other| same_person(&person.jid, other)));
        roster.extend(chat_id(&person.jid).map(|id| (id, person.is_admin())));
    }
    let changes = [
        PartyChange::Title(label(&group.subject)),
        PartyChange::Description(group.description.clone().unwrap_or_default()),
        PartyChange::Timer(group.ephemeral.as_ref().and_then(|it| it.expiration).unwrap_or(0)),
        PartyChange::Active(group.creation_time.unwrap_or(0).cast_signed()),
        PartyChange::Roster(roster),
    ];
    // A notice is dated to the second, and one from this very second may be the newer.
    let at_ms = at_ms / 1000 * 1000;
    facts.extend(changes.map(|change| Fact::Party { id: id.clone(), at_ms, change }));
    facts
}

pub fn update(update: &GroupUpdate, facts: &mut Vec<Fact>) -> Option<()> {
    let time = update.timestamp.timestamp();
    let notification = update.notification_id.as_deref().unwrap_or_default();
    let notice = Envelope {
        chat: chat_id(&update.group_jid)?,
        id: MessageId::new(&format!("{time}-{notification}-{}", update.action_index)),
        sender: who(update.participant.as_ref().and_then(chat_id)),
        time,
    };
    facts.extend(
        update
            .participant
            .iter()
            .zip(&update.participant_pn)
            .filter_map(|(one, other)| same_person(one, other)),
    );
    let mut moved = |kind, people: &[GroupParticipantInfo], membership| {
        for person in people {
            let others = person.phone_number.iter().chain(&person.lid);
            facts.extend(others.filter_map(|other| same_person(&person.jid, other)));
        }
        let ids: Vec<_> = people.iter().filter_map(|person| chat_id(&person.jid)).collect();
        facts.extend(
            ids.iter().map(|id| notice.change(PartyChange::Member(id.clone(), membership))),
        );
        facts.push(notice.notice(kind, ids, None));
        Some(())
    };
    let (kind, value, change) = match &update.action {
        Change::Add { participants, .. } => {
            return moved(ChatEventKind::Added, participants, Membership::Member);
        }
        Change::Remove { participants, .. } => {
            return moved(ChatEventKind::Removed, participants, Membership::Gone);
        }
        Change::Promote { participants } => {
            return moved(ChatEventKind::Promoted, participants, Membership::Admin);
        }
        Change::Demote { participants } => {
            return moved(ChatEventKind::Demoted, participants, Membership::Member);
        }
        Change::Subject { subject, .. } => {
            (ChatEventKind::Title, Some(label(subject)), Some(PartyChange::Title(label(subject))))
        }
        Change::Description { description, .. } => {
            let change = PartyChange::Description(description.clone().unwrap_or_default());
            (ChatEventKind::Description, description.clone(), Some(change))
        }
        Change::Ephemeral { expiration, .. } => (
            ChatEventKind::Timer,
            Some(expiration.to_string()),
            Some(PartyChange::Timer(*expiration)),
        ),
        Change::Create { raw } => {
            let group = raw.get_optional_child("group");
            let title =
                group.and_then(|group| Some(label(&group.attrs().optional_string("subject")?)));
            (ChatEventKind::Created, title.clone(), title.map(PartyChange::Title))
        }
        other => (ChatEventKind::Other, Some(label(other.wire_tag())), None),
    };
    facts.extend(change.map(|change| notice.change(change)));
    facts.push(notice.notice(kind, Vec::new(), value));
    Some(())
}
