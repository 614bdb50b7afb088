//! Cursors, and the step that reads the next page.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wa_common::error::quoted;
use wa_common::step::step_of;
use wa_common::{Error, Reason, Result};
use wa_proto::v1::{Page, Paging};
use wad_profile::Context;

const MAX_PAGE_BYTES: usize = 16 << 20;

/// One page of a list whose items are found again by a key of type `K`.
pub struct Pager<K> {
    limit: u32,
    bytes: usize,
    /// The key of the last item of the page before.
    pub after: Option<K>,
    /// Arguments as the next step must spell them: ids in place of names.
    ids: Vec<(&'static str, String)>,
}

impl<K: Serialize + DeserializeOwned> Pager<K> {
    pub fn new(paging: Option<&Paging>) -> Result<Self> {
        let parse = |cursor: &str| {
            let json = hex::decode(cursor.trim()).ok();
            json.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| {
                let message = format!(
                    "{} is no cursor of this list. Give `page.cursor` of its last answer.",
                    quoted(cursor)
                );
                Error::new(Reason::InvalidValue, message).detail("argument", "cursor")
            })
        };
        let after = paging.and_then(|paging| paging.cursor.as_deref()).map(parse).transpose()?;
        Ok(Self {
            limit: paging.and_then(|paging| paging.limit).unwrap_or(1),
            bytes: 0,
            after,
            ids: Vec::new(),
        })
    }

    /// How many items to fetch: one more than the page holds tells whether more follow.
    pub fn wanted(&self) -> usize {
        self.limit as usize + 1
    }

    /// Whether `found` is all that the page needs. Large items end a page early, so that no answer
    /// outgrows the memory of either side.
    pub fn is_full<T: prost::Message>(&mut self, found: &[(K, T)]) -> bool {
        let Some(((_, last), earlier)) = found.split_last() else { return false };
        if self.bytes > MAX_PAGE_BYTES {
            self.limit = self.limit.min(earlier.len().try_into().unwrap_or(u32::MAX));
        }
        self.bytes += last.encoded_len();
        found.len() >= self.wanted()
    }

    /// Names the id that a text argument resolved to.
    pub fn resolved(&mut self, argument: &'static str, id: &str) {
        self.ids.push((argument, id.to_owned()));
    }

    /// Cuts what was fetched to the page, and suggests the next one.
    pub fn finish<T>(self, cx: &Context, mut found: Vec<(K, T)>) -> (Vec<T>, Option<Page>) {
        let has_more = found.len() > self.limit as usize;
        found.truncate(self.limit as usize);
        let last = found.last().filter(|_| has_more);
        let cursor = last.and_then(|(key, _)| serde_json::to_vec(key).ok()).map(hex::encode);
        if let Some(cursor) = &cursor {
            self.suggest_next(cx, cursor);
        }
        let items = found.into_iter().map(|(_, item)| item).collect();
        (items, Some(Page { limit: self.limit, has_more, cursor }))
    }

    fn suggest_next(&self, cx: &Context, cursor: &str) {
        let mut words = Vec::new();
        for arg in cx.command.args.iter().filter(|arg| arg.field.name != "cursor") {
            let id = self.ids.iter().find(|(name, _)| *name == arg.field.name);
            let text = match (id, cx.arguments.get(arg.field.name)) {
                (Some((_, id)), _) => Some(id.clone()),
                (None, None) => continue,
                (None, Some(Value::Bool(_))) => None,
                // A step holds no user's text, so the caller puts it back.
                (None, Some(_)) if matches!(arg.field.kind, wa_proto::Kind::Text) => {
                    Some(arg.placeholder())
                }
                (None, Some(Value::String(text))) => Some(text.clone()),
                (None, Some(value)) => Some(value.to_string()),
            };
            if text.is_none() || text.as_deref() != arg.default {
                words.extend(arg.position.is_none().then(|| format!("--{}", arg.flag)));
                words.extend(text);
            }
        }
        let words: Vec<_> = words.iter().map(String::as_str).chain(["--cursor", cursor]).collect();
        let step = step_of(cx.profile_name.as_ref(), cx.command, &words, "To read the next page");
        cx.suggest(wa_proto::v1::Step { step: "page.next".to_owned(), ..step });
    }
}
