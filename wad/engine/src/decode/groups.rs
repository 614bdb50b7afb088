//! A group's details, and the server's notices of changes to them.

use wa_proto::v1::ChatEventKind;
use wad_archive::facts::{Fact, Membership, PartyChange};
use wad_archive::ids::{ChatId, MessageId};
use whatsapp_rust::GroupMetadata;
use whatsapp_rust::wacore::stanza::groups::{
    GroupNotificationAction as Change, GroupParticipantInfo,
};
use whatsapp_rust::wacore::types::events::GroupUpdate;
use whatsapp_rust::wacore_binary::{Node, NodeRef};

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
    let parent = group.parent_group_jid.as_ref().and_then(chat_id);
    let community = if group.is_parent_group { Some(id.clone()) } else { parent };
    let changes = [
        PartyChange::Title(label(&group.subject)),
        PartyChange::Description(group.description.clone().unwrap_or_default()),
        PartyChange::Timer(group.ephemeral.as_ref().and_then(|it| it.expiration).unwrap_or(0)),
        PartyChange::Active(group.creation_time.unwrap_or(0).cast_signed()),
        PartyChange::Roster(roster),
        PartyChange::Community(community),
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
    match &update.action {
        Change::Link { link_type, raw } => facts.extend(linked(&notice, link_type, raw, true)),
        Change::Unlink { unlink_type, raw, .. } => {
            facts.extend(linked(&notice, unlink_type, raw, false));
        }
        _ => {}
    }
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

/// The notice comes in the community and names the group, or the other way round.
fn linked(notice: &Envelope, relation: &str, action: &Node, is_linked: bool) -> Option<Fact> {
    let named = named_group(&action.get_optional_child("group")?.as_node_ref())?;
    let (group, community) = match relation {
        "sub_group" => (named, notice.chat.clone()),
        "parent_group" => (notice.chat.clone(), named),
        _ => return None,
    };
    let change = PartyChange::Community(is_linked.then_some(community));
    Some(Envelope { chat: group, ..notice.clone() }.change(change))
}

/// The server gives the whole id as `jid`, or only its digits as `id`.
pub fn named_group(group: &NodeRef<'_>) -> Option<ChatId> {
    let mut attributes = group.attrs();
    match attributes.optional_jid("jid") {
        Some(jid) => chat_id(&jid),
        None => ChatId::parse(&format!("{}@g.us", attributes.optional_string("id")?)),
    }
}
