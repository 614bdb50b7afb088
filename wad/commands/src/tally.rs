//! Counts things by their type, for an answer.

use wa_proto::v1::Tally;

/// An untrusted file could have a type of its own for each row.
const MAX_TYPES: usize = 100;

pub fn count(tallies: &mut Vec<Tally>, name: &str) {
    let is_known = tallies.iter().any(|tally| tally.r#type == name);
    let name = if is_known || tallies.len() < MAX_TYPES { name } else { "other" };
    match tallies.iter_mut().find(|tally| tally.r#type == name) {
        Some(tally) => tally.count += 1,
        None => tallies.push(Tally { r#type: name.to_owned(), count: 1 }),
    }
}
