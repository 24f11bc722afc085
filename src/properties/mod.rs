//! Properties of ids: at most one value of each for an id, which is text or an exact number.
//!
//! Both kinds are bit-sliced. Text has a small code, so that changing one id's value touches a few
//! bits however many values there are.

mod compare;
mod decimal;
mod difference;
mod groups;
mod stored;
mod write;

use std::fmt::{self, Display};

pub use compare::{Comparison, Test};
pub use decimal::Decimal;
pub use difference::first_difference;
pub use groups::{Group, Split};
pub use stored::Property;
#[cfg(feature = "csv")]
pub use stored::{checked_name, checked_text};
pub use write::{drop_unused_values, unused_rows};

use crate::bitmap::split;
use crate::{Result, View};

/// What an id has of a property.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PropertyValue {
    /// Up to 1,024 bytes, taken in Unicode's composed form and without the spaces around them.
    Text(String),
    /// An exact number.
    Number(Decimal),
}

impl Display for PropertyValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
        }
    }
}

impl From<&str> for PropertyValue {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for PropertyValue {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Decimal> for PropertyValue {
    fn from(number: Decimal) -> Self {
        Self::Number(number)
    }
}

impl From<i64> for PropertyValue {
    fn from(number: i64) -> Self {
        Self::Number(number.into())
    }
}

/// One of [`View::properties`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PropertyInfo {
    /// Its name.
    pub name: String,
    /// How many decimals a number has. `None` for text.
    pub decimals: Option<u8>,
    /// Whether its ids are [mapped](crate::Bitmap::is_mapped).
    pub is_mapped: bool,
    /// How many ids have it.
    pub ids: u64,
    /// How many different values they have. `None` for a number.
    pub values: Option<u64>,
}

impl View {
    /// Every property, by name. It reads the text ones through, to count their values.
    pub fn properties(&self) -> Result<Vec<PropertyInfo>> {
        let info = |property: Property| {
            let is_text = property.decimals.is_none();
            let values = is_text.then(|| property.codes_in_use(self)).transpose()?;
            Ok(PropertyInfo {
                is_mapped: property.codes.has.is_mapped(),
                ids: property.codes.has.count(),
                values: values.map(|codes| codes.len() as u64),
                decimals: property.decimals,
                name: property.name,
            })
        };
        Property::all(self)?.into_iter().map(info).collect()
    }

    /// The value that `id` has, if any. `id` is a whole number or, if the property's ids are mapped,
    /// any text. An unknown property is an error.
    pub fn property(&self, name: &str, id: impl Display) -> Result<Option<PropertyValue>> {
        let property = Property::existing(self, name)?;
        let Some(offset) = property.offset_of(self, &id.to_string())? else { return Ok(None) };
        let (index, position) = split(offset);
        let code = property.codes.at(index)?.code_at(position);
        code.map(|code| property.value_of(self, code)).transpose()
    }
}
