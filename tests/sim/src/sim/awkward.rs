//! The ways in which the service and phones differ from what a client would like.

use super::Sim;
use crate::stanza::{new_id, node, server_jid};
use crate::{ACCOUNT, Hold, Person};

impl Sim {
    /// Under [`Hold::History`], the phone sends what it has held back, and pauses again.
    pub fn resume_history_once(&self) {
        self.shared.change(|world| {
            world.release(Hold::History);
            world.hold(Hold::History);
        });
    }

    /// From now on, no snapshot of the account's state matches its MAC. Asked, the phone sends its
    /// own copy, unless [`Hold::AppStateKeys`] is on.
    #[track_caller]
    pub fn break_snapshots(&self) {
        self.act(|world| {
            world.app_state(ACCOUNT)?.snapshots.have_wrong_mac = true;
            Ok(())
        });
    }

    /// From now on, snapshots also list the records that later ones have replaced.
    #[track_caller]
    pub fn repeat_in_snapshots(&self) {
        self.act(|world| {
            world.app_state(ACCOUNT)?.snapshots.repeat_indexes = true;
            Ok(())
        });
    }

    /// From now on, a device that is behind in the account's state gets a snapshot.
    #[track_caller]
    pub fn drop_patches(&self) {
        self.act(|world| {
            world.app_state(ACCOUNT)?.snapshots.replace_patches = true;
            Ok(())
        });
    }

    /// The server sends connected devices any stanza, with one empty child.
    pub fn send_stanza(
        &self,
        tag: &'static str,
        attrs: &[(&'static str, &str)],
        child: &'static str,
    ) {
        let stanza = node(tag).attr("from", server_jid()).attr("id", new_id());
        let stanza = stanza.attrs(attrs.iter().copied()).children([node(child).build()]).build();
        self.shared.change(|world| world.interject(&stanza));
    }

    /// Key stores that are seeded from now on are of a phone that has not moved to LIDs.
    pub fn keep_chats_by_number(&self) {
        self.shared.change(|world| world.account(ACCOUNT).is_lid_migrated = false);
    }

    /// While a person is absent, their phone is off and the server has no keys for it.
    pub fn set_absent(&self, person: Person, is_absent: bool) {
        self.shared.change(|world| match is_absent {
            true => world.keys.absent.insert(person),
            false => world.keys.absent.remove(&person),
        });
    }

    /// A person's phone fetches the keys of the account's devices now, for its first message.
    #[track_caller]
    pub fn fetch_keys_early(&self, person: Person) {
        self.act(|world| world.fetch_keys_early(person));
    }
}
