//! The `BS.` commands of reports. Their options are the command line's flags, without the dashes.

use super::queries::text;
use super::rows::{Rows, Words, count, shown};
use crate::redis::args::{Args, canonical};
use crate::redis::reply::{Outcome, Reply, refusal};
use crate::redis::room::Room;
use crate::{
    ActivesOptions, AverageRetention, Expr, FrequencyOptions, FunnelOptions, Group, Interval,
    LifecycleOptions, Period, RetentionOptions, Series, View, Weekday,
};

const SHARED: [&str; 5] = ["where", "split", "top", "asof", "to"];
const PERIODS: [&str; 3] = ["by", "weekstart", "from"];

fn words<'a>(
    args: Args<'a>,
    with_value: &[&[&'static str]],
    flags: &[&'static str],
) -> Outcome<Words<'a>> {
    Words::new(
        args,
        &[&SHARED, &with_value.concat()[..]].concat(),
        &[&["complete", "strict"], flags].concat(),
    )
}

/// The options that every report has, and with `periods` those that choose its rows.
macro_rules! with_shared {
    ($options:expr, $view:ident, $words:ident, periods) => {
        with_shared!($options, $view, $words)
            .by(interval(&$words)?)
            .week_start(week_start(&$words)?)
            .from($words.date("from")?)
    };
    ($options:expr, $view:ident, $words:ident) => {
        $options
            .filter(filter($view, &$words)?)
            .as_of($words.date("asof")?)
            .only_complete($words.has("complete"))
            .to($words.date("to")?)
    };
}

/// A reply has no place for a warning, so STRICT makes it an error.
fn filter(view: &View, words: &Words<'_>) -> Outcome<Option<Expr>> {
    let Some(filter) = words.text("where")?.map(Expr::parse_filter).transpose()? else {
        return Ok(None);
    };
    match view.filter_warnings(&filter)?.first().filter(|_| words.has("strict")) {
        Some(warning) => Err(refusal(warning.to_string())),
        None => Ok(Some(filter)),
    }
}

fn interval(words: &Words<'_>) -> Outcome<Interval> {
    use Interval::{Day, Month, Quarter, Week, Year};
    let choices =
        [("day", Day), ("week", Week), ("month", Month), ("quarter", Quarter), ("year", Year)];
    Ok(words.choice("by", &choices)?.unwrap_or_default())
}

fn week_start(words: &Words<'_>) -> Outcome<Option<Weekday>> {
    let names = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    if words.has("weekstart") && interval(words)? != Interval::Week {
        return Err(refusal("WEEKSTART needs BY week"));
    }
    words.choice(
        "weekstart",
        &Vec::from_iter(names.into_iter().zip(Weekday::Monday.cycle_forward())),
    )
}

fn named(series: &[u8]) -> Outcome<Series> {
    Ok(Series::new(text(series, "series")?)?)
}

fn when(name: &str, period: Period, partial: bool) -> [(&str, Reply); 2] {
    [(name, shown(period)), ("partial", count(partial.into()))]
}

pub fn actives(view: &View, args: Args<'_>, room: &mut dyn Room) -> Outcome {
    let (words, mut rows) = (words(&args[2..], &[&PERIODS, &["window"]], &[])?, Rows::new(room));
    let options = with_shared!(ActivesOptions::new(), view, words, periods)
        .window_days(words.number("window")?);
    for (group, found) in words.split()?.actives(view, &named(args[1])?, &options)? {
        for row in found {
            rows.push(
                &group,
                when("period", row.period, row.partial)
                    .into_iter()
                    .chain([("actives", count(row.count))]),
            )?;
        }
    }
    rows.finish()
}

pub fn lifecycle(view: &View, args: Args<'_>, room: &mut dyn Room) -> Outcome {
    let (words, mut rows) = (words(&args[2..], &[&PERIODS], &[])?, Rows::new(room));
    let options = with_shared!(LifecycleOptions::new(), view, words, periods);
    for (group, found) in words.split()?.lifecycle(view, &named(args[1])?, &options)? {
        for row in found {
            let counts = [
                ("new", row.new),
                ("returning", row.returning),
                ("resurrected", row.resurrected),
                ("dormant", row.dormant),
            ];
            rows.push(
                &group,
                when("period", row.period, row.partial)
                    .into_iter()
                    .chain(counts.map(|(name, ids)| (name, count(ids)))),
            )?;
        }
    }
    rows.finish()
}

pub fn frequency(view: &View, args: Args<'_>, room: &mut dyn Room) -> Outcome {
    let (words, mut rows) = (words(&args[2..], &[&["days"]], &[])?, Rows::new(room));
    let days = words.number("days")?.ok_or_else(|| refusal("DAYS is missing"))?;
    let options = with_shared!(FrequencyOptions::new(days), view, words);
    for (group, found) in words.split()?.frequency(view, &named(args[1])?, &options)? {
        for (days, &ids) in (1..).zip(&found.ids) {
            rows.push(
                &group,
                [
                    ("days", count(days)),
                    ("partial", count(found.partial.into())),
                    ("ids", count(ids)),
                ],
            )?;
        }
    }
    rows.finish()
}

pub fn retention(view: &View, args: Args<'_>, room: &mut dyn Room) -> Outcome {
    let own = ["periods", "cohort", "mode", "brackets"];
    let (words, mut rows) =
        (words(&args[2..], &[&PERIODS, &own], &["new", "zero", "average"])?, Rows::new(room));
    let options = with_shared!(RetentionOptions::new(), view, words, periods)
        .periods(words.number("periods")?.unwrap_or(RetentionOptions::DEFAULT_PERIODS))
        .only_new(words.has("new"))
        .cohort(words.text("cohort")?.map(Series::new).transpose()?)
        .on_or_after(
            words.choice("mode", &[("on", false), ("on-or-after", true)])?.unwrap_or(false),
        )
        .brackets(
            words
                .text("brackets")?
                .map(RetentionOptions::parse_brackets)
                .transpose()?
                .unwrap_or_default(),
        )
        .with_zero(words.has("zero"));
    for (group, found) in words.split()?.retention(view, &named(args[1])?, &options)? {
        if words.has("average") {
            for (name, it) in
                options.column_names().into_iter().zip(AverageRetention::of(&found, &options))
            {
                let counts =
                    [("cohorts", it.cohorts), ("size", it.size), ("retained", it.retained)];
                rows.push(
                    &group,
                    [("period", shown(name))]
                        .into_iter()
                        .chain(counts.map(|(name, sum)| (name, count(sum)))),
                )?;
            }
            continue;
        }
        for row in found {
            let retained = Reply::Array(row.retained.into_iter().map(count).collect());
            let counts = [
                ("size", count(row.size)),
                ("retained", retained),
                ("complete", count(row.complete as u64)),
            ];
            rows.push(&group, when("cohort", row.period, row.partial).into_iter().chain(counts))?;
        }
    }
    rows.finish()
}

pub fn funnel(view: &View, args: Args<'_>, room: &mut dyn Room) -> Outcome {
    let steps =
        canonical(args[1]).and_then(|steps| args[2..].split_at_checked(steps.try_into().ok()?));
    let (steps, rest) = steps
        .ok_or_else(|| refusal("the number of steps must come first, and then as many series"))?;
    let steps = steps.iter().map(|step| named(step)).collect::<Outcome<Vec<_>>>()?;
    let (words, mut rows) =
        (words(rest, &[&["from", "within", "entry"]], &["laterday"])?, Rows::new(room));
    let options = with_shared!(FunnelOptions::new(), view, words)
        .from(words.date("from")?)
        .within_days(words.number("within")?)
        .later_day(words.has("laterday"))
        .only_first_entry(
            words.choice("entry", &[("first", true), ("any", false)])?.unwrap_or(false),
        );
    for (group, found) in words.split()?.funnel(view, &steps, &options)? {
        rows.push(
            &group,
            [
                ("counts", Reply::Array(found.counts.into_iter().map(count).collect())),
                ("open", count(found.open)),
            ],
        )?;
    }
    rows.finish()
}

pub fn series(view: &View, _: Args<'_>, room: &mut dyn Room) -> Outcome {
    let mut rows = Rows::new(room);
    for it in view.series()? {
        let days = [("first", shown(it.first)), ("last", shown(it.last)), ("days", count(it.days))];
        let kind = [("zone", shown(it.zone)), ("mapped", count(it.is_mapped.into()))];
        rows.push(&Group::All, [("name", shown(it.name))].into_iter().chain(days).chain(kind))?;
    }
    rows.finish()
}
