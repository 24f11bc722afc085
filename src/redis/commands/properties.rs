//! The `BS.` commands of properties.

use super::queries::{expression, text};
use super::rows::{Rows, Words, count, shown};
use crate::properties::Property;
use crate::redis::args::{Args, keyword};
use crate::redis::reply::{Outcome, Reply, refusal, syntax_error};
use crate::redis::room::Room;
use crate::{Group, PropertyValue, Split, Transaction, View};

/// `BS.SETPROP NAME TEXT|NUMBER [MAPPED|NUMERIC] ID VALUE...`. A property keeps its kind of ids, and
/// a new one must be told if it could be either: the wrong kind would go with no series.
pub fn set(tx: &mut Transaction<'_>, args: Args<'_>) -> Outcome {
    let name = text(args[1], "property")?;
    let is_number =
        keyword(args[2], &[("text", false), ("number", true)]).ok_or_else(syntax_error)?;
    let told = keyword(args[3], &[("mapped", true), ("numeric", false)]);
    let pairs = &args[3 + usize::from(told.is_some())..];
    if !pairs.len().is_multiple_of(2) {
        return Err(syntax_error());
    }
    let mut values = Vec::new();
    for [id, value] in pairs.as_chunks().0 {
        let value = text(value, "value")?;
        let value = if is_number { PropertyValue::Number(value.parse()?) } else { value.into() };
        values.push((text(id, "id")?, value));
    }
    let numbers: Option<Vec<_>> =
        values.iter().map(|(id, _)| crate::ids::number(id.trim().as_bytes())).collect();
    let stored = Property::find(&tx.view, name)?.map(|property| property.codes.has.is_mapped());
    match (told.or(stored), numbers) {
        (Some(true), _) | (None, None) => tx.set_mapped_property(name, values)?,
        (None, Some(_)) if tx.view.mapped_count()? > 0 => {
            return Err(refusal(
                "the database has mapped ids, so say MAPPED or NUMERIC before the first ids of a new property",
            ));
        }
        (_, Some(ids)) => {
            tx.set_property(name, ids.into_iter().zip(values.into_iter().map(|pair| pair.1)))?
        }
        (Some(false), None) => {
            return Err(refusal(
                "the ids of this property are not mapped, so they must be numbers",
            ));
        }
    }
    Ok(Reply::OK)
}

pub fn get(view: &View, args: Args<'_>) -> Outcome {
    Ok(view.property(text(args[1], "property")?, text(args[2], "id")?)?.map_or(Reply::Nil, shown))
}

pub fn clear(tx: &mut Transaction<'_>, args: Args<'_>) -> Outcome {
    Reply::flag(tx.clear_property(text(args[1], "property")?, text(args[2], "id")?)?)
}

pub fn list(view: &View, _: Args<'_>, room: &mut dyn Room) -> Outcome {
    let mut rows = Rows::new(room);
    for it in view.properties()? {
        let (kind, values) = (
            if it.decimals.is_some() { "number" } else { "text" },
            it.values.map_or(Reply::Nil, count),
        );
        rows.push(
            &Group::All,
            [
                ("name", shown(it.name)),
                ("kind", shown(kind)),
                ("ids", count(it.ids)),
                ("values", values),
            ],
        )?;
    }
    rows.finish()
}

pub fn split(view: &View, args: Args<'_>, room: &mut dyn Room) -> Outcome {
    let split = Split::by(text(args[2], "property")?)
        .top(Words::new(&args[3..], &["top"], &[])?.number("top")?);
    let mut rows = Rows::new(room);
    for (group, ids) in view.split(&view.query(&expression(args[1])?)?, &split)? {
        rows.push(&group, [("count", count(ids))])?;
    }
    rows.finish()
}

pub fn stats(view: &View, args: Args<'_>, room: &mut dyn Room) -> Outcome {
    let (split, mut rows) =
        (Words::new(&args[3..], &["split", "top"], &[])?.split()?, Rows::new(room));
    for (group, it) in
        view.stats(&view.query(&expression(args[1])?)?, text(args[2], "property")?, &split)?
    {
        let figures =
            [("sum", Some(it.sum)), ("min", it.min), ("max", it.max), ("median", it.median)];
        let figures = figures.map(|(name, figure)| (name, figure.map_or(Reply::Nil, shown)));
        rows.push(&group, [("count", count(it.count))].into_iter().chain(figures))?;
    }
    rows.finish()
}
