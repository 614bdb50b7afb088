//! Lookups: whether a number is on WhatsApp, its LID, and its devices.

use std::sync::Arc;

use anyhow::{Result, bail};
use whatsapp_rust::Jid;
use whatsapp_rust::wacore_binary::Node;

use super::deliver::verified_name;
use super::{DeviceId, LinkId, World};
use crate::stanza::{BuilderExt, NodeExt, leaf, new_id, node, notification, parent};
use crate::{Hold, Person};

impl World {
    pub(super) fn answer_usync(
        &mut self,
        link: LinkId,
        device: DeviceId,
        iq: &Arc<Node>,
    ) -> Result<()> {
        let request = iq.child("usync")?;
        let (query, users) = (request.child("query")?, request.child("list")?.nodes());
        let is_of_numbers = users.iter().any(|user| user.child("contact").is_ok());
        let is_empty = is_of_numbers && std::mem::take(&mut self.faults.empties_lookup);
        let answers = users.iter().filter(|_| !is_empty).map(|user| self.look_up(query, user));
        let list = parent("list", answers.collect::<Result<Vec<_>>>()?);
        let protocols = query
            .nodes()
            .iter()
            .map(|asked| Node::new(asked.tag.clone(), Default::default(), None));
        let mut answer = parent("usync", [parent("result", protocols), list]);
        answer.attrs = request.attrs.clone();

        // A device looks itself up at every login, which a hold leaves alone.
        let person = |user: &Node| self.directory.by_jid(&user.jid("jid").ok()?);
        if users.iter().all(|user| person(user) == Some(device.owner)) {
            self.reply(link, iq, Some(answer));
            return Ok(());
        }
        let iq = Arc::clone(iq);
        self.unless_held(Hold::Lookups, move |world| {
            world.reply(link, &iq, Some(answer));
            Ok(())
        })
    }

    fn look_up(&mut self, query: &Node, user: &Node) -> Result<Node> {
        let dialled = user.child_bytes("contact").ok();
        let (mut jid, person) = match dialled {
            Some(text) => {
                let digits =
                    str::from_utf8(text)?.trim_end_matches("@c.us").trim_start_matches('+');
                let person = self.directory.by_dialled_number(digits.parse()?);
                (person.map_or_else(|| Jid::pn(digits), Person::pn), person)
            }
            None => {
                let jid = user.jid("jid")?;
                let person = self.directory.by_jid(&jid);
                (jid, person)
            }
        };
        let (mut children, mut pn_jid) = (Vec::new(), None);
        for protocol in query.nodes() {
            match (&*protocol.tag, person) {
                ("contact", _) => {
                    let mut contact = leaf("contact", dialled.unwrap_or_default());
                    contact.attrs.insert("type", if person.is_some() { "in" } else { "out" });
                    children.push(contact);
                    if let (Some(person), Some(_)) = (person, dialled)
                        && protocol.is("addressing_mode", "lid")
                    {
                        (jid, pn_jid) = (person.lid(), Some(person.pn()));
                    }
                }
                ("lid", Some(person)) => {
                    children.push(node("lid").attr("val", person.lid()).build())
                }
                ("devices", Some(person)) => children.push(self.device_list(person)?),
                ("status", Some(person)) => {
                    children.extend(
                        self.account(person).about.as_deref().map(|text| leaf("status", text)),
                    );
                }
                ("business", Some(person)) => {
                    let name = self.account(person).verified_name.as_deref().map(verified_name);
                    children.extend(name.map(|name| parent("business", [name])));
                }
                // Nobody here has any of these, and an unknown number has nothing at all.
                ("picture" | "disappearing_mode" | "username", _)
                | ("lid" | "devices" | "status" | "business", None) => {}
                (other, _) => bail!("unknown lookup `{other}`"),
            }
        }
        Ok(node("user").attr("jid", jid).maybe("pn_jid", pn_jid).children(children).build())
    }

    /// Tells an account's other devices of a new one, which their lists of devices lack.
    pub(super) fn introduce(&mut self, newcomer: DeviceId) -> Result<()> {
        let (owner, devices) = (newcomer.owner, self.devices_of(newcomer.owner));
        let mut entries = vec![node("device").attr("jid", owner.pn()).build()];
        for device in &devices {
            entries.push(
                node("device").attr("jid", device.pn()).attr("key-index", device.index).build(),
            );
        }
        entries.push(self.key_index_list(owner)?);
        let list = node("devices").attr("dhash", new_id()).children(entries).build();
        let notice = notification("account_sync", owner.pn()).children([list]).build();
        for device in devices.into_iter().filter(|device| *device != newcomer) {
            self.mail_stanza(device, notice.clone())?;
        }
        Ok(())
    }

    /// A person's phone, and their linked devices with the phone's signature on the list.
    fn device_list(&mut self, person: Person) -> Result<Node> {
        let devices = self.devices_of(person);
        let signed = if devices.is_empty() { None } else { Some(self.key_index_list(person)?) };
        let entry = |device: DeviceId| {
            node("device").attr("id", device.index).attr("key-index", device.index).build()
        };
        let entries = [node("device").attr("id", 0).build()]
            .into_iter()
            .chain(devices.into_iter().map(entry));
        Ok(parent("devices", [parent("device-list", entries)].into_iter().chain(signed)))
    }
}
