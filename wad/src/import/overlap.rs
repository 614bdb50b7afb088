//! Finds the messages of an exported file that the chat already has.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::Import;
use crate::archive::Reader;
use crate::archive::facts::{NewMessage, Who};
use crate::archive::imported::{Looks, could_be};
use crate::archive::records::Party;
use crate::archive::tables::{ME, NOBODY, Place, id_hash, key_time};
use crate::store::TxResult;

/// Two time zones differ by quarter hours, and by less than this many minutes.
const MAX_SHIFT: i64 = 26 * 60;
/// A shift that this many different texts agree on is no accident.
const PROOF: usize = 3;

pub struct Overlap {
    /// For each message of the file, whether the chat has it.
    pub known: Vec<bool>,
    /// By how many minutes the file's clock is ahead of the chat's, if it plainly is.
    pub shift: Option<i64>,
}

impl Overlap {
    /// Each row of the chat stands for one message of the file, so that two "ok" stay two.
    pub fn find(reader: &Reader<'_>, import: &Import<'_>) -> TxResult<Self> {
        let ids = import.messages().map(|message| Ok(id_hash(message?.id.as_str())));
        let mut absent = ids.collect::<TxResult<HashSet<_>>>()?;
        let mut rows = HashMap::<(i64, Looks), Vec<Rc<Party>>>::new();
        for entry in reader.rows(Place::all_in(import.chat.no))? {
            let (place, row) = entry?;
            if !(row.imported && absent.remove(&id_hash(&row.id))) {
                let key = (i64::from(place.time / 60), Looks::of(&row.content, row.deleted));
                rows.entry(key).or_default().push(reader.party(row.sender)?);
            }
        }
        let minute_of: HashMap<_, _> =
            rows.keys().map(|&(minute, looks)| (looks, minute)).collect();
        let (mut known, mut shifts) = (Vec::new(), HashMap::<i64, HashSet<Looks>>::new());
        for message in import.messages() {
            let message = message?;
            let (minute, looks) = (
                i64::from(key_time(message.time) / 60),
                Looks::of(&message.content, message.deleted),
            );
            if !absent.contains(&id_hash(message.id.as_str())) {
                known.push(true);
                continue;
            }
            let author = author(reader, &message)?;
            let copy = rows.get_mut(&(minute, looks)).and_then(|senders| {
                let same = senders.iter().position(|it| it.id == author.id);
                let fit = same.or_else(|| senders.iter().position(|it| could_be(it, &author)))?;
                Some(senders.swap_remove(fit))
            });
            known.push(copy.is_some());
            let shift =
                minute_of.get(&looks).map(|other| if copy.is_some() { 0 } else { minute - other });
            if let Some(shift) = shift.filter(|it| it % 15 == 0 && it.abs() <= MAX_SHIFT) {
                shifts.entry(shift).or_default().insert(looks);
            }
        }
        let likeliest = shifts.into_iter().max_by_key(|(shift, texts)| (texts.len(), *shift == 0));
        let shift = likeliest.filter(|(shift, texts)| *shift != 0 && texts.len() >= PROOF);
        Ok(Self { known, shift: shift.map(|(shift, _)| shift) })
    }
}

fn author(reader: &Reader<'_>, message: &NewMessage) -> TxResult<Rc<Party>> {
    match &message.sender {
        Who::Me => reader.party(ME),
        Who::Unknown => reader.party(NOBODY),
        Who::Other(id) => {
            // One that is new has no number yet, and must not pass for nobody.
            Ok(reader
                .party_of(id)?
                .unwrap_or_else(|| Party { no: u32::MAX, ..Party::unknown(id) }.into()))
        }
    }
}
