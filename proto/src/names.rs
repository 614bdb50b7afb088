//! Enum values as lower-case names. prost keeps enum fields as numbers, so serde needs help.

use serde::{Deserialize, Deserializer, Serializer, de};

/// The numbers and names of an enum's values, without the unspecified one.
pub type Names = &'static [(i32, &'static str)];

pub trait Named: Copy + Into<i32> {
    const NAMES: Names;

    /// The value's name in JSON and on the command line.
    fn name(self) -> &'static str {
        name_of::<Self>(self.into())
    }
}

/// A newer daemon may send a value that this build does not know.
fn name_of<E: Named>(number: i32) -> &'static str {
    E::NAMES.iter().find(|(known, _)| *known == number).map_or("unknown", |(_, name)| name)
}

pub(crate) fn is_unspecified(number: &i32) -> bool {
    *number == 0
}

pub(crate) fn serialize<E: Named, S: Serializer>(number: &i32, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(name_of::<E>(*number))
}

pub(crate) fn deserialize<'de, E: Named, D: Deserializer<'de>>(from: D) -> Result<i32, D::Error> {
    let name = String::deserialize(from)?;
    let value = E::NAMES.iter().find(|(_, known)| *known == name);
    value.map(|(number, _)| *number).ok_or_else(|| de::Error::custom("not an allowed value"))
}
