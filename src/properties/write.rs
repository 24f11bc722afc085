//! Setting, clearing and dropping properties.

use std::collections::HashMap;
use std::fmt::Display;

use super::PropertyValue;
use super::stored::{CODES, DEFINITIONS, Property, TEXTS, checked_name, checked_text};
use crate::bitmap::{Attribute, Edit};
use crate::disk::codec::put_number;
use crate::disk::{Entry, Key, Space};
use crate::eval::MAX_CODES;
use crate::{Db, Error, ErrorKind, Result, Transaction, View};

impl Transaction<'_> {
    /// Gives ids their values of a property, which the first values create. Of two for one id, the
    /// later wins.
    ///
    /// A property stays what its first values were: text, or numbers with so many decimals. Text has
    /// at most 262,144 different values. Properties outlive [`delete_all`](Self::delete_all).
    ///
    /// ```
    /// # let dir = tempfile::tempdir().unwrap();
    /// # let db = bitstrata::Db::open(dir.path())?;
    /// db.set_property("country", [(7, "UK"), (42, "FR")])?;
    /// db.set_property("spend", [(7, "99.50".parse::<bitstrata::Decimal>()?)])?;
    /// assert_eq!(db.view().query(&"country = UK & spend > 50".parse()?)?.page(0, 10)?, [7]);
    /// # Ok::<(), bitstrata::Error>(())
    /// ```
    pub fn set_property(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = (u64, impl Into<PropertyValue>)>,
    ) -> Result<()> {
        let (offsets, values): (Vec<_>, Vec<_>) =
            values.into_iter().map(|(id, value)| (id, value.into())).unzip();
        self.all_or_nothing(|tx| tx.put_values(name, &offsets, &values, false))
    }

    /// [`set_property`](Self::set_property) for ids of any text, as in [`set_mapped`](Self::set_mapped).
    pub fn set_mapped_property(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = (impl AsRef<str>, impl Into<PropertyValue>)>,
    ) -> Result<()> {
        let (ids, values): (Vec<_>, Vec<_>) =
            values.into_iter().map(|(id, value)| (id, value.into())).unzip();
        self.all_or_nothing(|tx| {
            let offsets = tx.map_ids(&ids)?;
            tx.put_values(name, &offsets, &values, true)
        })
    }

    /// Takes a property from one id, and returns whether it had a value. See [`View::property`].
    pub fn clear_property(&mut self, name: &str, id: impl Display) -> Result<bool> {
        let property = Property::existing(&self.view, name)?;
        let Some(offset) = property.offset_of(&self.view, &id.to_string())? else {
            return Ok(false);
        };
        self.all_or_nothing(|tx| {
            let mut had = false;
            for place in [None].into_iter().chain(property.each_place().map(Some)) {
                had |= tx.put_digits(
                    &property,
                    place,
                    &[offset],
                    false,
                    property.codes.has.is_mapped(),
                )?;
            }
            if had { property.save(tx).map(|()| true) } else { Ok(false) }
        })
    }

    fn put_values(
        &mut self,
        name: &str,
        offsets: &[u64],
        values: &[PropertyValue],
        is_mapped: bool,
    ) -> Result<()> {
        let found = Property::find(&self.view, name)?;
        if values.is_empty() {
            return Ok(());
        }
        if found.as_ref().is_some_and(|found| found.codes.has.is_mapped() != is_mapped) {
            let [its, these] = if is_mapped { ["not mapped", "mapped"] } else { ["mapped", "not"] };
            return Err(Error::of(
                ErrorKind::Conflict,
                format!(
                    "cannot add to the property {name:?}: its ids are {its}, and these are {these}"
                ),
            ));
        }
        let decimals = values.iter().map(|value| match value {
            PropertyValue::Number(number) => Some(number.decimals),
            PropertyValue::Text(_) => None,
        });
        let mut property = match found {
            // Patches change in place only while nothing shares them.
            Some(found) => Property { codes: Default::default(), ..found },
            None => Property {
                name: checked_name(name)?,
                decimals: decimals.max().flatten(),
                ..Property::default()
            },
        };
        let mut rows: Vec<_> =
            offsets.iter().copied().zip(self.codes_of(&mut property, values)?).rev().collect();
        rows.sort_by_key(|row| row.0);
        rows.dedup_by_key(|row| row.0);
        property.places = rows.iter().fold(property.places, |places, row| places | row.1);

        let all: Vec<_> = rows.iter().map(|row| row.0).collect();
        let mut has_changed = self.put_digits(&property, None, &all, true, is_mapped)?;
        for place in property.each_place() {
            for digit in [false, true] {
                let offsets: Vec<_> = rows
                    .iter()
                    .filter(|row| (row.1 >> place & 1 == 1) == digit)
                    .map(|row| row.0)
                    .collect();
                has_changed |=
                    self.put_digits(&property, Some(place), &offsets, digit, is_mapped)?;
            }
        }
        if has_changed { property.save(self) } else { Ok(()) }
    }

    fn codes_of(&mut self, property: &mut Property, values: &[PropertyValue]) -> Result<Vec<u64>> {
        let (mut known, mut codes) = (HashMap::new(), Vec::with_capacity(values.len()));
        for value in values {
            codes.push(match (value, property.decimals) {
                (PropertyValue::Number(number), Some(decimals)) => {
                    let refusal = |cause| {
                        Error::invalid(format!(
                            "cannot add to the property {:?}: {cause}",
                            property.name
                        ))
                    };
                    number.code(decimals).map_err(refusal)?
                }
                (PropertyValue::Text(text), None) => match known.get(text) {
                    Some(code) => *code,
                    None => {
                        *known.entry(text).or_insert(self.code_for(property, &checked_text(text)?)?)
                    }
                },
                (_, decimals) => {
                    let [its, this] =
                        if decimals.is_some() { ["numbers", "text"] } else { ["text", "a number"] };
                    let reason = format!(
                        "cannot add to the property {:?}: it holds {its}, and this is {this}",
                        property.name
                    );
                    return Err(Error::of(ErrorKind::Conflict, reason));
                }
            });
        }
        Ok(codes)
    }

    fn code_for(&mut self, property: &mut Property, text: &str) -> Result<u64> {
        if let Some(code) = property.code_of(&self.view, text)? {
            return Ok(code);
        }
        let (code, mut bytes) = (property.codes_given, Vec::new());
        if code >= MAX_CODES as u64 {
            return Err(Error::of(
                ErrorKind::Limit,
                format!(
                    "the property {:?} would have over {MAX_CODES} different values, the limit for text; drop it, and store it as a number (`ImportOptions::number`) or in coarser groups",
                    property.name
                ),
            ));
        }
        property.codes_given += 1;
        put_number(&mut bytes, code);
        CODES.put(self, &property.row(text.as_bytes()), &bytes)?;
        TEXTS.put(self, &property.row(&code.to_be_bytes()), text.as_bytes())?;
        property.save(self).map(|()| code)
    }

    /// Gives ascending offsets one digit, and returns whether any had the other.
    fn put_digits(
        &mut self,
        property: &Property,
        place: Option<u32>,
        offsets: &[u64],
        digit: bool,
        is_mapped: bool,
    ) -> Result<bool> {
        self.edit_in(Space::Internal, &property.slice_key(place), |old| {
            let within = offsets.partition_point(|offset| digit || offset / 8 < old.len_bytes());
            let mut edit = Edit::set_bits(old, &offsets[..within], digit)?;
            if is_mapped {
                edit.meta.attributes.insert(Attribute::Mapped as u8, &[]);
            }
            let has_changed = !edit.patches.is_empty();
            Ok((Some(edit), has_changed))
        })
    }
}

impl Db {
    /// [`Transaction::set_property`] as a transaction of its own.
    pub fn set_property(
        &self,
        name: &str,
        values: impl IntoIterator<Item = (u64, impl Into<PropertyValue>)>,
    ) -> Result<()> {
        self.transaction(|tx| tx.set_property(name, values))
    }

    /// [`Transaction::set_mapped_property`] as a transaction of its own.
    pub fn set_mapped_property(
        &self,
        name: &str,
        values: impl IntoIterator<Item = (impl AsRef<str>, impl Into<PropertyValue>)>,
    ) -> Result<()> {
        self.transaction(|tx| tx.set_mapped_property(name, values))
    }

    /// [`Transaction::clear_property`] as a transaction of its own.
    pub fn clear_property(&self, name: &str, id: impl Display) -> Result<bool> {
        self.transaction(|tx| tx.clear_property(name, id))
    }

    /// Removes a property from every id, and returns whether it existed.
    pub fn drop_property(&self, name: &str) -> Result<bool> {
        // Its definition is not read, so that a damaged one can be dropped too.
        let property = Property { name: checked_name(name)?, ..Property::default() };
        self.transaction(|tx| {
            let existed = DEFINITIONS.get(&tx.view, property.name.as_bytes())?.is_some();
            for table in [crate::ids::SLICES, CODES, TEXTS] {
                for found in tx.view.values(Space::Internal, &table.key(&property.row(&[])))? {
                    tx.put_internal(&found?.0, Entry::Deleted)?;
                }
            }
            if existed {
                DEFINITIONS.delete(tx, property.name.as_bytes()).map(|()| true)
            } else {
                Ok(false)
            }
        })
    }
}

/// Removes the text that no id has any more, since it may tell of an erased one. `transact` runs
/// a transaction, which is needed only if there is some.
pub fn drop_unused_values(
    view: &View,
    transact: impl Fn(&dyn Fn(&mut Transaction<'_>) -> Result<()>) -> Result<()>,
) -> Result<()> {
    for before in Property::all(view)?.into_iter().filter(|property| property.decimals.is_none()) {
        let unused = unused_values(view, &before)?;
        if unused.is_empty() {
            continue;
        }
        transact(&|tx| {
            let Some(now) = Property::find(&tx.view, &before.name)? else { return Ok(()) };
            let again = (now.version() != before.version())
                .then(|| unused_values(&tx.view, &now))
                .transpose()?;
            let mut keys = again.as_ref().unwrap_or(&unused).iter();
            keys.try_for_each(|key| tx.put_internal(key, Entry::Deleted))
        })?;
    }
    Ok(())
}

/// The internal keys that [`drop_unused_values`] would delete.
pub fn unused_rows(view: &View) -> Result<Vec<Key>> {
    let mut keys = Vec::new();
    for property in Property::all(view)?.into_iter().filter(|it| it.decimals.is_none()) {
        keys.extend(unused_values(view, &property)?);
    }
    Ok(keys)
}

/// The two internal keys of each text that no id has.
fn unused_values(view: &View, property: &Property) -> Result<Vec<Key>> {
    let (in_use, mut unused) = (property.codes_in_use(view)?, Vec::new());
    for code in
        (0..property.codes_given.min(MAX_CODES as u64)).filter(|code| !in_use.contains(code))
    {
        if let Some(text) = property.text_of(view, code)? {
            unused.push(TEXTS.key(&property.row(&code.to_be_bytes())));
            unused.push(CODES.key(&property.row(text.as_bytes())));
        }
    }
    Ok(unused)
}
