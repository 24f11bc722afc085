//! Events into daily keys: one thread reads and gathers them while another stores them.

mod covered;
mod days;
mod replace;
mod values;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::{self, SyncSender};
use std::{mem, panic, thread};

use jiff::civil::Date;

use self::covered::Covered;
use self::days::Days;
use self::replace::Replacements;
use self::values::Values;
use super::EventFile;
use super::events::{Event, Noted, Row};
use super::groups::{Group, Groups, Target};
use crate::bitmap::CHUNK_BITS;
use crate::eval::check_cancel;
use crate::series::Ids;
use crate::{Bitmap, Db, Error, Result, Transaction};

/// Groups go to the storing thread in parcels of about this size, of which a few may queue.
const PARCEL_BYTES: usize = 1 << 20;
const QUEUED_PARCELS: usize = 4;
/// About how much memory a transaction may take, and what it takes for each thing that it holds.
const TRANSACTION_BYTES: usize = 24 << 20;
/// The same beside another process's clients, whose writes wait for each one.
const GUEST_TRANSACTION_BYTES: usize = 256 << 10;
const CHUNK_BYTES: usize = 128;
const PLAIN_ID_BYTES: usize = 16;
const MAPPED_ID_BYTES: usize = 400;
const KEY_BYTES: usize = 1024;
/// How many chunks speak for a key's spread.
const SAMPLE_CHUNKS: usize = 64;
/// How often an import looks whether it is cancelled.
const ROWS_BETWEEN_LOOKS: u64 = 4096;
const LISTED_EVENTS: usize = 50;

/// What an [`Importer`] has stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImportSummary {
    /// How many rows are stored.
    pub rows: u64,
    /// How many of them set a bit that was clear. The others repeated an id on a day.
    pub new_bits: u64,
    /// The earliest and the latest day of those rows.
    pub days: Option<(Date, Date)>,
    /// How many rows each value of the event column had, for the first 50 values found.
    /// Values are exact, so a misspelled one shows here as a series of its own.
    pub events: BTreeMap<String, u64>,
    /// How many rows were left out because their day is already past [`Series::keep_for`](crate::Series::keep_for).
    pub expired_rows: u64,
    /// The latest such day.
    pub last_expired_day: Option<Date>,
    /// How many rows were left out because they have no id.
    pub rows_without_id: u64,
    /// How many rows were left out under [`ImportOptions::skip_bad_rows`](crate::ImportOptions::skip_bad_rows).
    pub bad_rows: u64,
    /// The file, line, column and cause of the first five of them.
    pub first_bad_rows: Vec<String>,
    /// How many of the new bits are unmapped ids that lie so far apart that most have a chunk to
    /// themselves. Such an id takes over ten times the space of a mapped one in each day.
    pub scattered_bits: u64,
    /// How many cells of each property were stored.
    pub properties: BTreeMap<String, u64>,
    /// How many rows were left out by [`ImportOptions::days`](crate::ImportOptions::days).
    pub rows_outside: u64,
    /// How many of the stored rows are of a few that lie years from the rest.
    pub stray_rows: u64,
    /// The file, line and day of up to five of them.
    pub first_stray_rows: Vec<String>,
    /// Whether times with no offset were taken as those of the series' zone.
    pub has_local_times: bool,
    /// The keys that were replaced and have fewer ids now, each with its count before and after.
    pub shrunk_days: Vec<(String, u64, u64)>,
}

/// Stores events, each as the bit of its id in the key of its day.
///
/// ```
/// use bitstrata::{Db, EventFile, ImportOptions, Importer, Series};
///
/// # let dir = tempfile::tempdir().unwrap();
/// let file = "user,time\n7,2025-01-31T23:30:00-05:00\n";
/// let options = ImportOptions::one_series(Series::new("active")?, "user", "time");
/// let events = EventFile::new("events.csv", file.as_bytes(), &options)?;
/// let db = Db::open(dir.path())?;
/// Importer::new(&db).import(events)?;
/// assert!(db.get_bit("active:20250201", 7)?);
/// # Ok::<(), bitstrata::Error>(())
/// ```
pub struct Importer<'a> {
    db: &'a Db,
    summary: ImportSummary,
    covered: Covered,
    noted: Noted,
    /// If days are replaced, those that wait.
    replacements: Option<Replacements>,
    has_failed: bool,
}

/// What the reading thread sends to the storing one.
enum Parcel {
    Events(Vec<Group>),
    /// And whether their rows are no events.
    Values(Values, bool),
}

impl std::fmt::Debug for Importer<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Importer").finish_non_exhaustive()
    }
}

impl<'a> Importer<'a> {
    /// An importer that has stored nothing yet.
    pub fn new(db: &'a Db) -> Self {
        Self {
            db,
            summary: ImportSummary::default(),
            covered: Covered::default(),
            noted: Noted::default(),
            replacements: None,
            has_failed: false,
        }
    }

    /// An importer after whose [`finish`](Self::finish) each day that had rows holds only their ids.
    /// Until then the days wait in up to 512 MiB of memory, and no key changes.
    pub fn replacing_days(db: &'a Db) -> Self {
        Self { replacements: Some(Replacements::default()), ..Self::new(db) }
    }

    /// Stores the days that wait, all or none of them, and durably. After a failed import it stores
    /// none. An importer that replaces no days has nothing left to do.
    pub fn finish(&mut self) -> Result<()> {
        let Some(waiting) = self.replacements.as_mut().map(mem::take) else { return Ok(()) };
        if self.has_failed {
            return Err(Error::invalid("no day is replaced, since a file could not be imported"));
        }
        for (key, new, is_stored) in waiting.store(self.db)? {
            if is_stored && new.bits.count() < new.former_count {
                self.summary.shrunk_days.push((key.clone(), new.former_count, new.bits.count()));
            }
            self.count(
                &new.target,
                new.day,
                &key,
                new.rows,
                is_stored.then_some((new.bits.count(), false)),
            )?;
        }
        self.covered.store(self.db, &self.noted).and(self.db.sync())
    }

    /// Stores every row, in any order and in bounded memory, with the help of one more thread. When
    /// it returns, the rows survive a power cut.
    ///
    /// Unlike other writes, an import is not atomic. It stops at the first bad row, with an error
    /// that names the file, line, column and cause, and the rows before that one stay stored.
    /// Importing a row again changes nothing.
    ///
    /// The series of all of one importer's files are recorded as covered up to the last day of any.
    pub fn import(&mut self, events: EventFile<'_>) -> Result<()> {
        self.read_and_store(events).inspect_err(|_| self.has_failed = true)
    }

    fn read_and_store(&mut self, events: EventFile<'_>) -> Result<()> {
        let mut days = Days::default();
        let names: Vec<_> = events.options.properties.iter().map(|it| it.0.clone()).collect();
        if self.replacements.is_some() && !names.is_empty() {
            return Err(Error::invalid(
                "properties cannot be stored all or nothing; import them apart from the days that are replaced",
            ));
        }
        let mut noted = mem::take(&mut self.noted);
        let (read, stored) = thread::scope(|scope| {
            let (sender, parcels) = mpsc::sync_channel::<Parcel>(QUEUED_PARCELS);
            let write = || {
                parcels.into_iter().try_for_each(|parcel| match parcel {
                    Parcel::Events(groups) => self.write(&groups, &mut days),
                    Parcel::Values(values, are_users) => {
                        self.write_values(values, &names, are_users)
                    }
                })
            };
            let writer = thread::Builder::new().name("bitstrata-import".into());
            let writer = writer.spawn_scoped(scope, write);
            let writer = writer.map_err(Error::io("start", Path::new("a thread")))?;
            let read = gather(events, &mut noted, sender);
            Ok::<_, Error>((
                read,
                writer.join().unwrap_or_else(|cause| panic::resume_unwind(cause)),
            ))
        })?;
        let summary = &mut self.summary;
        (summary.rows_without_id, summary.rows_outside, summary.bad_rows) =
            (noted.without_id, noted.outside, noted.bad);
        (summary.stray_rows, summary.first_stray_rows) = noted.years.stray_rows();
        (summary.first_bad_rows, summary.has_local_times) =
            (noted.first_bad.clone(), noted.has_local_times);
        self.noted = noted;
        // After a failure, the days that the file would have reached are not zeros.
        let stored = stored.and_then(|()| {
            if read.is_ok() { self.covered.store(self.db, &self.noted) } else { Ok(()) }
        });
        stored.and(self.db.sync()).and(read)
    }

    /// What all calls have stored so far, failed ones included.
    pub fn summary(&self) -> &ImportSummary {
        &self.summary
    }

    fn transaction_bytes(&self) -> usize {
        if self.db.is_guest() { GUEST_TRANSACTION_BYTES } else { TRANSACTION_BYTES }
    }

    fn write_values(&mut self, values: Values, names: &[String], are_users: bool) -> Result<()> {
        let rows = if are_users { values.rows } else { 0 };
        values.store(self.db, names, self.transaction_bytes(), |name, cells| {
            *self.summary.properties.entry(name.into()).or_default() += cells;
        })?;
        self.summary.rows += rows;
        Ok(())
    }

    fn write(&mut self, parcel: &[Group], days: &mut Days) -> Result<()> {
        if let Some(replacements) = &mut self.replacements {
            return parcel.iter().try_for_each(|group| replacements.add(self.db, group));
        }
        let (mut slices, mut bytes) = (Vec::new(), 0);
        let most_bytes = self.transaction_bytes();
        for group in parcel {
            let key = group.target.series.key(group.day)?;
            self.db.recall_key(key.as_bytes())?;
            for (ids, more_bytes) in split(group, most_bytes) {
                if bytes + more_bytes > most_bytes {
                    self.commit(&mem::take(&mut slices), days)?;
                    bytes = 0;
                }
                slices.push(Slice { group, key: key.clone(), ids });
                bytes += more_bytes + KEY_BYTES;
            }
        }
        self.commit(&slices, days)
    }

    fn commit(&mut self, slices: &[Slice<'_>], days: &mut Days) -> Result<()> {
        let marked = self.db.transaction(|tx| {
            slices.iter().map(|slice| mark(tx, slice, days)).collect::<Result<Vec<_>>>()
        })?;
        slices.iter().zip(marked).try_for_each(|(Slice { group, key, ids }, marked)| {
            self.count(&group.target, group.day, key, ids.len() as u64, marked)
        })
    }

    /// `marked` is what [`mark`] gives.
    fn count(
        &mut self,
        target: &Target,
        day: Date,
        key: &str,
        rows: u64,
        marked: Option<(u64, bool)>,
    ) -> Result<()> {
        let summary = &mut self.summary;
        let Some((new_bits, is_scattered)) = marked else {
            summary.expired_rows += rows;
            summary.last_expired_day = summary.last_expired_day.max(Some(day));
            return Ok(());
        };
        summary.rows += rows;
        summary.new_bits += new_bits;
        summary.scattered_bits += if is_scattered { new_bits } else { 0 };
        let (first, last) = summary.days.unwrap_or((day, day));
        summary.days = Some((first.min(day), last.max(day)));
        let events = &mut summary.events;
        if let Some(name) = &target.name
            && (events.len() < LISTED_EVENTS || events.contains_key(name))
        {
            *events.entry(name.clone()).or_default() += rows;
        }
        self.covered.note(&target.series, day, key)
    }
}

/// Some of a group's ids, which fit a transaction.
struct Slice<'a> {
    group: &'a Group,
    key: String,
    ids: Ids<'a, String>,
}

/// Sends all events up to the end of the file or an error. It stops early if storing has failed.
fn gather(events: EventFile<'_>, noted: &mut Noted, sender: SyncSender<Parcel>) -> Result<()> {
    let send = |groups: &mut dyn Iterator<Item = Group>| {
        let (mut parcel, mut bytes) = (Vec::new(), 0);
        for group in groups {
            bytes += group.bytes;
            parcel.push(group);
            if bytes >= PARCEL_BYTES {
                if sender.send(Parcel::Events(mem::take(&mut parcel))).is_err() {
                    return false;
                }
                bytes = 0;
            }
        }
        parcel.is_empty() || sender.send(Parcel::Events(parcel)).is_ok()
    };
    let (mut groups, mut waiting, mut are_users) = (Groups::new(), Values::default(), false);
    let (mut rows, mut wanted) = (0u64, Ok(()));
    let read = events.read(noted, |Row { id, event, values }, options| {
        rows += 1;
        if rows % ROWS_BETWEEN_LOOKS == 0 {
            wanted = check_cancel();
            if wanted.is_err() {
                return Ok(false);
            }
        }
        are_users = event.is_none();
        if let Some((day, label)) = event
            && groups.add(Event { label, day, id: &id }, options)?
            && !groups.end_round(send)
        {
            return Ok(false);
        }
        let is_due = !values.is_empty() && waiting.add(&id, values);
        Ok(!is_due || sender.send(Parcel::Values(mem::take(&mut waiting), are_users)).is_ok())
    });
    if groups.finish(send) && waiting.rows > 0 {
        // If storing has failed, that error is the one to tell.
        let _ = sender.send(Parcel::Values(waiting, are_users));
    }
    read.and(wanted)
}

/// The group's ids in slices that each fit a transaction, with the memory that each will take.
fn split(group: &Group, most_bytes: usize) -> Vec<(Ids<'_, String>, usize)> {
    let mut slices = Vec::new();
    for ids in group.narrow.chunks(most_bytes / PLAIN_ID_BYTES) {
        let chunks = ids.len().min(*ids.iter().max().unwrap_or(&0) as usize / 65_536 + 1);
        slices.push((Ids::Narrow(ids), ids.len() * PLAIN_ID_BYTES + chunks * CHUNK_BYTES));
    }
    let wide = group.wide.chunks(most_bytes / (PLAIN_ID_BYTES + CHUNK_BYTES));
    slices.extend(wide.map(|ids| (Ids::Plain(ids), ids.len() * (PLAIN_ID_BYTES + CHUNK_BYTES))));
    slices.extend(group.mapped.chunks((most_bytes / MAPPED_ID_BYTES).min(4096)).map(|ids| {
        (Ids::Mapped(ids), ids.iter().map(|id| MAPPED_ID_BYTES + 4 * id.len()).sum::<usize>())
    }));
    slices
}

/// How many bits are new, and whether the key's are scattered. `None` if the day has expired.
fn mark(
    tx: &mut Transaction<'_>,
    Slice { group, key, ids }: &Slice<'_>,
    days: &mut Days,
) -> Result<Option<(u64, bool)>> {
    let Some(new_bits) = days.mark(tx, group, key, ids)? else { return Ok(None) };
    let may_be_scattered = new_bits > 0 && group.mapped.is_empty();
    Ok(Some((new_bits, may_be_scattered && is_scattered(&tx.get(key)?.unwrap_or_default())?)))
}

/// Whether most of the day's bits have a chunk to themselves.
fn is_scattered(day: &Bitmap) -> Result<bool> {
    let most_chunks = day.len_bytes().div_ceil(CHUNK_BITS as u64 / 8);
    if day.count() / 2 > most_chunks {
        return Ok(false);
    }
    let (mut chunks, mut bits) = (0, 0);
    for chunk in day.chunk_counts(0, u64::MAX).take(SAMPLE_CHUNKS) {
        (chunks, bits) = (chunks + 1, bits + u64::from(chunk?.1));
    }
    Ok(chunks > 1 && bits * 4 < chunks * 5)
}
