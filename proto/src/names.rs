//! Enum values as lower-case names. prost keeps enum fields as numbers, so serde needs help.

use serde::{Deserialize, Deserializer, Serializer, de};

/// The numbers and names of an enum's values, without the unspecified one.
pub type Names = &'static [(i32, &'static str)];

pub trait Named: Copy + Into<i32> + TryFrom<i32> {
    const NAMES: Names;

    /// The value's name in JSON and on the command line.
    fn name(self) -> &'static str {
        name_of::<Self>(self.into())
    }

    fn from_name(name: &str) -> Option<Self> {
        let (number, _) = Self::NAMES.iter().find(|(_, known)| *known == name)?;
        Self::try_from(*number).ok()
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
    number_of::<E, D>(&String::deserialize(from)?)
}

pub(crate) fn serialize_list<E: Named, S: Serializer>(
    numbers: &[i32],
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_seq(numbers.iter().map(|number| name_of::<E>(*number)))
}

pub(crate) fn deserialize_list<'de, E: Named, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<i32>, D::Error> {
    Vec::<String>::deserialize(from)?.iter().map(|name| number_of::<E, D>(name)).collect()
}

fn number_of<'de, E: Named, D: Deserializer<'de>>(name: &str) -> Result<i32, D::Error> {
    E::from_name(name).map(Into::into).ok_or_else(|| de::Error::custom("not an allowed value"))
}
