//! What people and groups show of themselves: pictures, and a business's profile.

use anyhow::{Result, bail, ensure};
use whatsapp_rust::wacore_binary::Node;

use super::World;
use super::iq::Refusal;
use crate::media::Shelf;
use crate::stanza::{NodeExt, leaf, node, parent};
use crate::{Chat, Person};

const JPEG_MARK: &[u8] = b"\xff\xd8\xff";

/// A JPEG on the media host, where it is not encrypted.
#[derive(Clone)]
pub struct Picture {
    id: u32,
    direct_path: String,
}

impl std::fmt::Debug for Picture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "picture {}", self.id)
    }
}

impl World {
    /// Returns its id.
    pub fn set_picture(&mut self, of: Chat, jpeg: &[u8]) -> Result<u32> {
        let picture = Picture { id: rand::random(), direct_path: Shelf::new_path() };
        std::fs::write(self.media.shelf.file(&picture.direct_path)?, jpeg)?;
        let id = picture.id;
        *self.picture_of(of)? = Some(picture);
        Ok(id)
    }

    pub fn read_picture(&mut self, of: Chat) -> Result<Option<Vec<u8>>> {
        let Some(picture) = self.picture_of(of)?.clone() else { return Ok(None) };
        Ok(Some(std::fs::read(self.media.shelf.file(&picture.direct_path)?)?))
    }

    fn picture_of(&mut self, chat: Chat) -> Result<&mut Option<Picture>> {
        match chat {
            Chat::Private(person) => Ok(&mut self.account(person).picture),
            Chat::Group(id) => Ok(&mut self.group(id)?.picture),
            _ => bail!(Refusal(404)),
        }
    }

    pub(super) fn picture_node(&mut self, of: Chat) -> Result<Node> {
        let Picture { id, direct_path } = self.picture_of(of)?.clone().ok_or(Refusal(404))?;
        let picture = node("picture").attr("id", id).attr("type", "image");
        let picture = picture.attr("url", self.media.shelf.url(&direct_path));
        Ok(picture.attr("direct_path", direct_path).build())
    }

    pub(super) fn answer_picture_request(&mut self, by: Person, iq: &Node) -> Result<Option<Node>> {
        let of = match iq.jid("target") {
            Ok(target) => self.chat(&target).map_err(|_| Refusal(404))?,
            Err(_) => by.into(),
        };
        if iq.is("type", "get") {
            // whatsmeow has another request for a community's.
            let is_community = matches!(of, Chat::Group(id) if self.group(id)?.is_parent);
            ensure!(!is_community, Refusal(401));
            return self.picture_node(of).map(Some);
        }
        let may_change = match of {
            Chat::Group(id) => self.group(id)?.lets_edit(by),
            _ => iq.get("target").is_none(),
        };
        ensure!(may_change, Refusal(401));
        let Ok(jpeg) = iq.child_bytes("picture") else {
            *self.picture_of(of)? = None;
            return Ok(None);
        };
        ensure!(jpeg.starts_with(JPEG_MARK), Refusal(406));
        Ok(Some(node("picture").attr("id", self.set_picture(of, jpeg)?).build()))
    }

    /// Every business here is the same bakery. The tags are those that whatsmeow and Baileys read.
    pub(super) fn business_profile(&mut self, request: &Node) -> Result<Node> {
        let jid = request.child("profile")?.jid("jid")?;
        let person = self.directory.by_jid(&jid).ok_or(Refusal(404))?;
        let profile = node("profile").attr("jid", jid);
        if self.account(person).verified_name.is_none() {
            return Ok(parent("business_profile", [profile.build()]));
        }
        let day = |day: &str, mode: &str| {
            node("business_hours_config").attr("day_of_week", day).attr("mode", mode)
        };
        let days = [
            day("mon", "specific_hours").attr("open_time", 390).attr("close_time", 1080).build(),
            day("sat", "open_24h").build(),
        ];
        let category = node("category").attr("id", 1).string_content("Bakery").build();
        let parts = [
            leaf("description", "Bread and cakes"),
            leaf("address", "1 Mill Lane"),
            leaf("email", "orders@example.com"),
            leaf("website", "https://example.com"),
            parent("categories", [category]),
            node("business_hours").attr("timezone", "Europe/Berlin").children(days).build(),
        ];
        Ok(parent("business_profile", [profile.children(parts).build()]))
    }
}
