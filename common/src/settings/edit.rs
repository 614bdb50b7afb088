//! Changes one key of the settings file, and leaves its comments and layout alone.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::proxy::without_password;
use super::{ProfileSettings, Settings, values};
use crate::error::{Error, Result, quoted};
use crate::ids::ProfileName;
use crate::paths::create_private;
use crate::reason::Reason;

/// Sees the file's text before and after a change, while nobody else can make one, and may refuse it.
pub type Review<'a> = &'a dyn Fn(&str, &str) -> Result<()>;

/// Sets `key` under `[profiles.NAME]`, or under `[defaults]`. `typed` is the value without quotes.
pub fn set(
    file: &Path,
    profile: Option<&ProfileName>,
    key: &str,
    typed: &str,
    review: Review<'_>,
) -> Result<()> {
    let value = values::typed(typed);
    ProfileSettings::default().set(key, &value).map_err(|problem| refused(key, &problem))?;
    rewrite(file, review, |document| {
        assign(section(document, profile)?, key, value)?;
        Some(())
    })
}

/// Takes `key` out of its section. It may be a key that is no setting, which fixes the file.
pub fn unset(
    file: &Path,
    profile: Option<&ProfileName>,
    key: &str,
    review: Review<'_>,
) -> Result<bool> {
    let mut removed = false;
    rewrite(file, review, |document| {
        removed = remove(section(document, profile)?, key);
        Some(())
    })?;
    Ok(removed)
}

fn refused(key: &str, problem: &str) -> Error {
    let key = without_password(key);
    Error::new(Reason::InvalidValue, format!("{} {problem}.", quoted(&key))).detail("key", key)
}

/// `change` gives `None` where the file has something else in the place of a table.
fn rewrite(
    file: &Path,
    review: Review<'_>,
    change: impl FnOnce(&mut DocumentMut) -> Option<()>,
) -> Result<()> {
    let unwritable = |cause: io::Error| {
        let message = format!("{} cannot be written: {cause}.", file.display());
        Error::new(Reason::ConfigInvalid, message).detail("file", file.to_string_lossy())
    };
    let folder = file.parent().unwrap_or(file);
    create_private(folder)?;
    // Two changes at once must not lose one of them.
    let turn = File::open(folder).map_err(unwritable)?;
    turn.lock().map_err(unwritable)?;

    let text = Settings::read(file)?;
    let changed = text.parse::<DocumentMut>().ok().and_then(|mut document| {
        change(&mut document)?;
        Some(document.to_string())
    });
    match changed {
        Some(changed) if changed == text => Ok(()),
        Some(changed) => {
            review(&text, &changed)?;
            replace(file, &changed).map_err(unwritable)
        }
        None => Settings::parse(&text, file).and(Err(Error::bug("valid settings resist editing"))),
    }
}

/// The daemon may read at any moment, so the file changes in one step. A symbolic link stays one.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let file = fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    let draft = file.with_added_extension("new");
    let mut options = File::options();
    let mut written = options.write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    if let Ok(old) = fs::metadata(&file) {
        let has_password = Settings::salvage(text, &file).is_ok_and(|(it, _)| it.has_password());
        let allowed = if has_password { 0o700 } else { 0o777 };
        written.set_permissions(Permissions::from_mode(old.permissions().mode() & allowed))?;
    }
    written.write_all(text.as_bytes())?;
    written.sync_all()?;
    fs::rename(draft, file)
}

fn section<'d>(
    document: &'d mut DocumentMut,
    profile: Option<&ProfileName>,
) -> Option<&'d mut dyn TableLike> {
    match profile {
        Some(name) => {
            child(child(document.as_table_mut(), "profiles", false)?, name.as_str(), false)
        }
        None => child(document.as_table_mut(), "defaults", false),
    }
}

/// The table under `name`. A new one is written only once it holds a value.
fn child<'t>(
    parent: &'t mut dyn TableLike,
    name: &str,
    dotted: bool,
) -> Option<&'t mut dyn TableLike> {
    if !parent.contains_key(name) {
        let mut table = Table::new();
        table.set_implicit(true);
        table.set_dotted(dotted);
        parent.insert(name, Item::Table(table));
    }
    parent.get_mut(name)?.as_table_like_mut()
}

fn assign(section: &mut dyn TableLike, key: &str, mut value: Value) -> Option<()> {
    if let Some(old) = find(section, key) {
        *value.decor_mut() = old.decor().clone();
        *old = value;
        return Some(());
    }
    let (table, name) = match key.strip_prefix("permissions.") {
        Some(path) => (child(section, "permissions", true)?, path),
        None => (section, key),
    };
    // TOML cannot hold both `messages = …` and `messages.send = …`, but it can hold the first
    // beside `"messages.send" = …`.
    if let Some(longer) = table.remove(name) {
        flatten(table, name, longer);
    }
    table.insert(name, Item::Value(value));
    Some(())
}

fn flatten(into: &mut dyn TableLike, path: &str, item: Item) {
    match item.as_table_like() {
        Some(table) => {
            for (name, inner) in table.iter() {
                flatten(into, &format!("{path}.{name}"), inner.clone());
            }
        }
        None => {
            into.insert(path, item);
        }
    }
}

/// What is left of a dotted key below the table `name`.
fn below<'k>(key: &'k str, name: &str) -> Option<&'k str> {
    key.strip_prefix(name)?.strip_prefix('.')
}

fn find<'t>(table: &'t mut dyn TableLike, key: &str) -> Option<&'t mut Value> {
    table.iter_mut().find_map(|(name, item)| {
        if item.is_table_like() {
            find(item.as_table_like_mut()?, below(key, name.get())?)
        } else {
            item.as_value_mut().filter(|_| name.get() == key)
        }
    })
}

fn remove(table: &mut dyn TableLike, key: &str) -> bool {
    if table.get(key).is_some_and(|item| !item.is_table_like()) {
        return table.remove(key).is_some();
    }
    table.iter_mut().any(|(name, item)| {
        let inner = item.as_table_like_mut().zip(below(key, name.get()));
        inner.is_some_and(|(table, rest)| remove(table, rest))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::permissions::Level;

    const ANY: Review<'_> = &|_, _| Ok(());

    fn edited(before: &str, change: impl FnOnce(&Path, &ProfileName)) -> String {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config.toml");
        fs::write(&file, before).unwrap();
        change(&file, &ProfileName::parse("work").unwrap());
        fs::read_to_string(file).unwrap()
    }

    #[test]
    fn comments_stay() {
        let before = "# mine\n[defaults]\n# careful\nsends_per_hour = 5 # per hour\n";
        let after = edited(before, |file, work| {
            set(file, None, "sends_per_hour", "7", ANY).unwrap();
            set(file, Some(work), "permissions.messages.send", "ask", ANY).unwrap();
        });
        let added = "\n[profiles.work]\npermissions.\"messages.send\" = \"ask\"\n";
        assert_eq!(after, before.replace('5', "7") + added);
    }

    #[test]
    fn a_prefix_can_be_set_beside_a_longer_key() {
        let after = edited("[defaults]\npermissions.messages.send = \"ask\"\n", |file, _| {
            set(file, None, "permissions.messages", "readonly", ANY).unwrap();
        });
        let settings = Settings::parse(&after, Path::new("")).unwrap();
        let levels = &settings.of(None).permissions.0;
        assert_eq!((levels["messages"], levels["messages.send"]), (Level::Readonly, Level::Ask));
    }

    #[test]
    fn a_misspelt_key_can_be_removed_but_not_set() {
        let after = edited("[defaults]\npermissions.mesages.send = \"ask\"\n", |file, work| {
            assert!(
                set(file, None, "sends_per_huor", "1", ANY).unwrap_err().is(Reason::InvalidValue)
            );
            assert!(!unset(file, Some(work), "permissions.mesages.send", ANY).unwrap());
            assert!(unset(file, None, "permissions.mesages.send", ANY).unwrap());
        });
        assert_eq!(after, "[defaults]\n");
    }
}
