//! `bitstrata import`

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::bail;

use crate::cli::dialect::{Dialect, add_files};
use crate::cli::flags::with_flags;
use crate::cli::input::{MappedAs, STDIN, id_format, open};
use crate::cli::output::{tell, tell_as_is};
use crate::cli::periods::Dates;
use crate::cli::progress::{Bar, during};
use crate::cli::source::{create_writer, database, finish};
use crate::cli::text::{counted, printable};
use crate::cli::values::parse_duration;
use crate::cli::{Exit, Failure, caller, usage_error};
use crate::{Date, EventFile, ImportOptions, ImportSummary, Importer, Series};

/// Fewer scattered ids than this take too little space to mention.
const NOTABLE_BITS: u64 = 500;
const LISTED_DAYS: usize = 5;

#[derive(clap::Args)]
#[command(mut_arg("from", |arg| arg.help("Leave out the rows of earlier days")), mut_arg("to", |arg| arg.help("Leave out the rows of later days")), group(clap::ArgGroup::new("what").required(true).multiple(true).args(["series", "event", "properties", "numbers"])))]
pub struct Args {
    /// The database directory; made if it is missing
    db: PathBuf,
    /// CSV, JSON Lines or a JSON array, plain, gzip or zstd; Parquet; or folders of them; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    target: Target,
    /// The column of ids, which are whole numbers from 0 up unless --map-ids is given
    #[arg(long, value_name = "COLUMN")]
    id: Option<String>,
    /// The column of times: 2025-01-31, 2025-01-31T09:30:00+01:00, 31 Jan 2025, Unix times and others
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// Store this column as a text property of the ids; NAME=COLUMN renames; may be repeated
    #[arg(long = "property", value_name = "COLUMN")]
    properties: Vec<String>,
    /// The same for exact numbers, with no decimals unless told, as in spend:2
    #[arg(long = "number", value_name = "COLUMN[:DECIMALS]")]
    numbers: Vec<String>,
    /// The one form of the times: a pattern such as '%d/%m/%Y', or unix, unix-ms or excel
    #[arg(long, value_name = "FORMAT")]
    date_format: Option<String>,
    /// The zone in which days start, such as Europe/Paris or +08:00 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    tz: Option<String>,
    /// The zone of times that have no offset [default: that of --tz]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    source_tz: Option<String>,
    #[command(flatten)]
    dates: Dates,
    /// Have each day that the files have rows for hold only their ids; all or nothing
    #[arg(long, conflicts_with_all = ["properties", "numbers"])]
    replace_days: bool,
    /// Take ids of any text, and give each a small number through the database's dictionary
    #[arg(long)]
    map_ids: bool,
    /// How to read mapped ids such as 42.0 and NULL, which are otherwise refused
    #[arg(long, value_name = "FORMAT", requires = "map_ids")]
    id_format: Option<MappedAs>,
    /// Have each day expire this long after it ends, such as 90d
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    ttl: Option<Duration>,
    /// Count bad rows and go on, rather than stopping at the first
    #[arg(long)]
    skip_bad_rows: bool,
    #[command(flatten)]
    dialect: Dialect,
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct Target {
    /// The series for every row: a name, for the keys NAME:%Y%m%d, or a pattern
    #[arg(long, value_name = "NAME", value_parser = Series::new)]
    series: Option<Series>,
    /// The column that names each row's series
    #[arg(long, value_name = "COLUMN")]
    event: Option<String>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let Some(table) = caller::take_events() else { return import_files(&args) };
    let names = table.columns().into_iter().map(|path| format!("{:?}", path.join(".")));
    let columns = format!("the table has {}", Vec::from_iter(names).join(", "));
    let events = EventFile::from_table(&args.files[0], table, &options(&args, || Ok(columns))?)?;
    store(&args, |importer| Ok(importer.import(events)?))
}

fn import_files(args: &Args) -> anyhow::Result<Exit> {
    if args.files.iter().filter(|&path| path == STDIN).count() > 1 {
        return Err(usage_error("standard input (-) can be read only once"));
    }
    let mut files = Vec::new();
    args.files.iter().try_for_each(|path| add_files(path, &mut files))?;
    let Some(first) =
        files.iter().find(|path| path.metadata().is_ok_and(|it| it.len() > 0)).or(files.first())
    else {
        bail!("{} has no files to import", args.files[0].display());
    };
    let options = options(args, || columns_of(first, &args.dialect))?.allow_empty(files.len() > 1);
    let meter = Meter::new(&files);
    // Every header is checked before the database is made or touched. A plain file is then closed,
    // since there may be thousands; a pipe cannot be opened twice.
    let mut checked = Vec::new();
    for path in &files {
        let events = match open(path)? {
            _ if is_plain_file(path) => EventFile::open(path, &options)?,
            (name, input) => EventFile::new(name, input, &options)?,
        };
        if !events.is_empty() {
            checked.push((path, events.is_stream(), (!is_plain_file(path)).then_some(events)));
        }
    }
    if checked.is_empty() {
        bail!("every file is empty");
    }
    store(args, move |importer| {
        checked.into_iter().try_for_each(|(path, is_stream, events)| {
            let events = match events {
                Some(events) => events,
                None if is_stream => {
                    EventFile::new(path, Metered { input: open(path)?.1, meter: &meter }, &options)?
                }
                None => EventFile::open(path, &options)?,
            };
            Ok(importer.import(events)?)
        })
    })
}

fn store(
    args: &Args,
    import: impl FnOnce(&mut Importer<'_>) -> anyhow::Result<()>,
) -> anyhow::Result<Exit> {
    let db = create_writer(database(&args.db)?)?;
    let mut importer =
        if args.replace_days { Importer::replacing_days(&db) } else { Importer::new(&db) };
    let imported = import(&mut importer).and_then(|()| Ok(importer.finish()?));
    let summary = importer.summary().clone();
    if let Err(error) = imported {
        let outcome = match counted(summary.rows, "row") {
            _ if args.replace_days && summary.rows == 0 => "No day was replaced".into(),
            rows => format!("Stored before this: {rows}; importing a row again is harmless"),
        };
        return Err(Failure::amended(&error, &outcome));
    }
    during("finishing", || finish(db))?;
    if let ([first, ..], 0) = (&summary.first_bad_rows[..], summary.rows + summary.expired_rows) {
        bail!("no row could be imported. The first bad one: {first}");
    }
    tell_summary(&summary);
    tell_warnings(&summary);
    if let Some(zone) = args.tz.as_ref().filter(|zone| summary.has_local_times && *zone != "UTC") {
        tell(&format!(
            "warning: times with no offset were taken as local to {zone}; if they are in UTC, delete the days that this wrote, and import all of their files again with --source-tz UTC"
        ));
    } else if let Some(name) = args.date_format.as_deref().and_then(zone_letters)
        && summary.has_local_times
    {
        tell(&format!(
            "warning: {name} in --date-format is matched as mere letters, so the times were taken as UTC; if it is their zone, delete the days that this wrote, and import all of their files again with --source-tz"
        ));
    }
    Ok(Exit::SUCCESS)
}

/// A word of a date format that looks like the name of a zone, such as `EST`.
fn zone_letters(format: &str) -> Option<&str> {
    let is_name = |word: &&str| word.len() >= 3 && word.bytes().all(|it| it.is_ascii_uppercase());
    format.split([' ', '(', ')', '[', ']']).find(is_name)
}

/// For someone who has named none.
fn columns_of(path: &Path, dialect: &Dialect) -> anyhow::Result<String> {
    let options = dialect.apply(ImportOptions::users(""));
    let options = options.map_err(|cause| usage_error(&cause.to_string()))?;
    let (name, input) = open(path)?;
    let columns = if is_plain_file(path) {
        EventFile::columns_of(path, &options)
    } else {
        EventFile::list_columns(name, input)
    };
    Ok(format!("{} has {}", name.display(), with_flags(&columns?)))
}

fn options(
    args: &Args,
    columns: impl FnOnce() -> anyhow::Result<String>,
) -> anyhow::Result<ImportOptions> {
    let (Target { series, event }, wrong) =
        (&args.target, |cause: crate::Error| usage_error(&cause.to_string()));
    let mut options = match (&args.id, &args.time, series, event) {
        (Some(id), Some(time), Some(series), _) => {
            ImportOptions::one_series(series.clone(), id, time)
        }
        (Some(id), Some(time), _, Some(event)) => ImportOptions::by_event(event, id, time),
        (Some(id), None, None, None) => ImportOptions::users(id),
        (_, Some(_), None, None) => {
            return Err(usage_error(
                "--time needs --series or --event; a table of users takes neither",
            ));
        }
        _ => {
            let flags =
                if series.is_some() || event.is_some() { "--id and --time" } else { "--id" };
            let message = format!("name the columns with {flags}; {}", columns()?);
            return Err(usage_error(&printable(message.as_bytes())));
        }
    };
    for text in &args.properties {
        let (name, column) = text.split_once('=').unwrap_or((text, text));
        options = options.property(name, column).map_err(wrong)?;
    }
    for text in &args.numbers {
        let told =
            text.rsplit_once(':').and_then(|(text, decimals)| Some((text, decimals.parse().ok()?)));
        let (text, decimals) = told.unwrap_or((text, 0));
        let (name, column) = text.split_once('=').unwrap_or((text, text));
        options = options.number(name, column, decimals).map_err(wrong)?;
    }
    options = options
        .skip_bad_rows(args.skip_bad_rows)
        .id_format(id_format(args.map_ids, args.id_format));
    if let Some(zone) = &args.tz {
        options = options.in_time_zone(zone).map_err(wrong)?;
    }
    if let Some(zone) = &args.source_tz {
        options = options.source_time_zone(zone).map_err(wrong)?;
    }
    let (from, to) = args.dates.checked()?;
    options = args
        .dialect
        .apply(options)
        .map_err(wrong)?
        .days(from.unwrap_or(Date::MIN)..=to.unwrap_or(Date::MAX));
    if let Some(format) = &args.date_format {
        options = options.date_format(format).map_err(wrong)?;
    }
    if let Some(ttl) = args.ttl {
        options = options.keep_for(ttl);
    }
    Ok(options)
}

fn is_plain_file(path: &Path) -> bool {
    path != STDIN && path.is_file()
}

/// Shows how much of the files has been read, unless one is a pipe, whose size is unknown.
struct Meter {
    bar: Bar,
    read_bytes: Cell<u64>,
    total_bytes: Option<u64>,
}

impl Meter {
    fn new(files: &[PathBuf]) -> Self {
        let size =
            |path: &PathBuf| Some(path.metadata().ok().filter(|_| is_plain_file(path))?.len());
        let total_bytes = files.iter().map(size).sum();
        Self { bar: Bar::start("importing"), read_bytes: Cell::new(0), total_bytes }
    }
}

struct Metered<'a> {
    input: Box<dyn Read>,
    meter: &'a Meter,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (bytes, Meter { bar, read_bytes, total_bytes }) =
            (self.input.read(buffer)?, self.meter);
        read_bytes.set(read_bytes.get() + bytes as u64);
        if let Some(total_bytes) = total_bytes {
            let [read, total] = [read_bytes.get(), *total_bytes].map(|n| n.div_ceil(1_000_000));
            bar.reporter()("importing, in MB", read, total);
        }
        Ok(bytes)
    }
}

fn tell_summary(summary: &ImportSummary) {
    let days = summary.days.map(|(first, last)| format!(" from {first} to {last}"));
    let (rows, new_bits) = (counted(summary.rows, "row"), counted(summary.new_bits, "new bit"));
    match days.is_none() && !summary.properties.is_empty() {
        true => tell(&format!("Imported {rows}.")),
        false => tell(&format!("Imported {rows}{}, setting {new_bits}.", days.unwrap_or_default())),
    }
    for (name, &cells) in &summary.properties {
        tell(&format!("  the property {name:?}: {}", counted(cells, "value")));
    }
    for (name, &rows) in &summary.events {
        tell_as_is(&format!("  {name}: {}", counted(rows, "row")));
    }
    let listed: u64 = summary.events.values().sum();
    if 0 < listed && listed < summary.rows {
        tell(&format!("  and {} in other series", counted(summary.rows - listed, "row")));
    }
    if summary.rows_outside > 0 {
        tell(&format!(
            "Left out {} outside --from and --to.",
            counted(summary.rows_outside, "row")
        ));
    }
    if summary.rows_without_id > 0 {
        tell(&format!("Skipped {} with no id.", counted(summary.rows_without_id, "row")));
    }
}

fn tell_warnings(summary: &ImportSummary) {
    if summary.bad_rows > 0 {
        tell(&format!("warning: skipped {}, starting with:", counted(summary.bad_rows, "bad row")));
        summary.first_bad_rows.iter().for_each(|row| tell(&format!("  {row}")));
    }
    if !summary.shrunk_days.is_empty() {
        let days = counted(summary.shrunk_days.len() as u64, "day");
        tell(&format!("warning: replacing left {days} with fewer ids, starting with:"));
        for (key, before, after) in summary.shrunk_days.iter().take(LISTED_DAYS) {
            tell(&format!("  {key:?}: from {before} to {after}"));
        }
    }
    if summary.stray_rows > 0 {
        tell(&format!(
            "warning: stored {} years from the rest, which --from and --to would leave out:",
            counted(summary.stray_rows, "row")
        ));
        summary.first_stray_rows.iter().for_each(|row| tell(&format!("  {row}")));
    }
    let mut spellings = HashMap::new();
    for name in summary.events.keys() {
        let letters: String = name.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
        if let Some(other) = spellings.insert(letters, name) {
            tell(&format!("warning: {other:?} and {name:?} are spelled alike, but are two series"));
        }
    }
    if summary.scattered_bits >= NOTABLE_BITS.max(summary.new_bits / 2) {
        tell(
            "note: these ids are so spread out that each takes about 26 bytes in every day that has it. In a new series with --map-ids it would take about 2, after one entry in the dictionary, and reports would be faster",
        );
    }
    if let Some(day) = summary.last_expired_day {
        let rows = counted(summary.expired_rows, "row");
        tell(&format!("warning: left out {rows}: the days up to {day} are already past --ttl"));
    }
}
