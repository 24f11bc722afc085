//! Kept logs, the feed of changes, and replaying one database into another.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bitstrata::internals::FakeClock;
use bitstrata::{
    Base, Db, Deadlines, Error, KeepLogs, Options, Record, ReplayOptions, Result, Selection, Store,
    replay,
};

use crate::model::{Choices, Model, Op, Value, assert_reads_agree};

const START_MS: u64 = 1_700_000_000_000;
const DAY: Duration = Duration::from_secs(86_400);

fn options(clock: &Arc<FakeClock>) -> Options {
    Options::new().clock(clock.clone()).memtable_bytes(32 << 10).background(false)
}

fn time(ms: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(ms)
}

/// Applies a record by what its documentation says.
fn follow(copy: &mut Model, record: &Record) -> Result<()> {
    let before = copy.keys.clone();
    if record.deletes_all {
        copy.keys.clear();
    }
    for change in &record.changes {
        let mut bytes = match &change.base {
            Base::Deleted => {
                copy.keys.remove(&change.key);
                continue;
            }
            Base::Previous => before[&change.key].bytes.clone(),
            Base::Key(source) => before[source].bytes.clone(),
            _ => Vec::new(),
        };
        bytes.resize(change.set.len_bytes() as usize, 0);
        for ((byte, set), cleared) in bytes
            .iter_mut()
            .zip(change.set.to_bytes()?)
            .zip(change.cleared.to_bytes()?.into_iter().chain(std::iter::repeat(0)))
        {
            *byte = *byte & !cleared | set;
        }
        assert_eq!(
            change.count,
            bytes.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>()
        );
        let since_1970 = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap();
        let deadline_ms = change.set.deadline().map(|time| since_1970(time).as_millis() as u64);
        copy.keys.insert(change.key.clone(), Value { bytes, deadline_ms });
    }
    Ok(())
}

fn run(seed: u64, dir: &Path) -> Result<()> {
    let (rng, clock) = (&mut fastrand::Rng::with_seed(seed), Arc::new(FakeClock::new(START_MS)));
    let (path, store) = (dir.join("source"), Store::new(dir.join("store").to_str().unwrap())?);
    let (mut db, mut model) = (options(&clock).open(&path)?, Model::at(START_MS));
    db.set_keep_logs(KeepLogs::For(DAY))?;
    let (mut feed, mut copy) = (Db::open_read_only(&path)?.log(None)?, Model::default());
    let mut states = Vec::new();
    for step in 0..120 {
        match rng.below(24) {
            _ if step == 40 => drop(store.snapshot(&db, None)?),
            0 => db.flush()?,
            1 => db = db.close().and_then(|()| options(&clock).open(&path))?,
            2 | 3 => {
                clock.advance(170);
                model.advance(170);
            }
            4 => db.compact()?,
            5 => _ = store.archive(&db, &Selection::matching("a*"), Some(Deadlines::Keep))?,
            6..9 => {
                feed.by_ref().try_for_each(|record| follow(&mut copy, &record?))?;
                let mut live = Model { now_ms: model.now_ms, ..copy.clone() };
                live.advance(0);
                assert!(live == model, "the feed differs from the model");
            }
            _ => db.transaction(|tx| {
                (0..rng.pick(&[1, 1, 4])).map(|_| Op::choose(rng)).try_for_each(|op| {
                    op.run(tx).map(|outcome| assert_eq!(outcome, model.apply(&op)))
                })
            })?,
        }
        states.push((db.view().sequence(), model.clone()));
    }

    // The targets' clock is far ahead, so a sweep between two replays would take every key that
    // has a deadline.
    let late = Arc::new(FakeClock::new(START_MS * 2));
    store.restore(None, dir.join("restored"), Deadlines::Keep)?;
    for (target, states) in [("new", &states[..]), ("restored", &states[40..])] {
        for (sequence, then) in states.iter().step_by(9) {
            let db = options(&late).open(dir.join(target))?;
            db.sweep()?;
            let done = replay(&db, &path, &ReplayOptions::new().until_sequence(*sequence))?;
            assert_eq!(done.sequence, Some(*sequence));
            db.close()?;
            let reader = options(&Arc::new(FakeClock::new(then.now_ms))).read_only(true);
            assert_reads_agree(&reader.open(dir.join(target))?.view(), then, rng)?;
        }
    }
    assert!(bitstrata::verify(&path)?.damage.is_empty());
    Ok(())
}

#[test]
fn the_feed_and_a_replay_to_any_record_agree_with_the_model() {
    for seed in 0..6 {
        println!("seed {seed}");
        run(seed, tempfile::tempdir().unwrap().path()).unwrap();
    }
}

#[test]
fn a_wrong_deletion_is_undone_by_its_time_with_the_users_own_ids() -> Result<()> {
    let (dir, clock) = (tempfile::tempdir().unwrap(), Arc::new(FakeClock::new(START_MS)));
    let (path, target) = (dir.path().join("source"), Db::open(dir.path().join("target"))?);
    let db = options(&clock).open(&path)?;
    db.set_mapped("k", &["ada", "bo"])?;
    clock.advance(10);
    db.delete("k")?;
    let until = |ms| replay(&target, &path, &ReplayOptions::new().until_time(time(START_MS + ms)));
    assert_eq!((until(9)?.applied, until(9)?.applied), (1, 0));
    let view = target.view();
    assert_eq!(
        view.ids_at(view.get("k")?.unwrap().iter()).collect::<Result<Vec<_>>>()?,
        ["ada", "bo"]
    );
    assert_eq!(until(10)?.applied, 1);
    assert!(until(9).unwrap_err().to_string().contains("past where the replay should stop"));
    Ok(())
}

#[test]
fn gaps_divergence_and_copies_from_outside_the_pattern_are_refused_by_name() -> Result<()> {
    let dir = tempfile::tempdir().unwrap();
    let open = |name| Db::open(dir.path().join(name));
    let refusal = |target: &Db, options: ReplayOptions| {
        replay(target, dir.path().join("source"), &options).unwrap_err().to_string()
    };
    let (source, all) = (open("source")?, ReplayOptions::new);
    source.set_bit("a", 1, true)?;
    source.rename("a", "b")?;
    assert!(refusal(&source, all()).contains("into itself"));
    let partial = open("partial")?;
    assert!(refusal(&partial, all().matching("b")).contains("record 2 builds on the key \"a\""));
    assert!(refusal(&partial, all()).contains("another pattern"));
    assert!(refusal(&partial, all().until_sequence(3)).contains("ends with record 2"));

    let (used, written) = (open("used")?, open("written")?);
    used.set_bit("a", 1, true)?;
    replay(&written, dir.path().join("source"), &all().until_sequence(1))?;
    written.set_bit("c", 1, true)?;
    assert!([used, written].iter().all(|target| refusal(target, all()).contains("has diverged")));

    let mut feed = source.log(None)?;
    for bit in [2, 3] {
        source.flush()?;
        source.set_bit("b", bit, true)?;
    }
    assert!(refusal(&open("late")?, all()).contains("records 1 to 3 are not kept"));
    assert_eq!(feed.by_ref().take(2).map(|record| record.unwrap().sequence).last(), Some(2));
    assert!(matches!(feed.next(), Some(Err(Error::HistoryGap { first: 3, last: 3, .. }))));
    Ok(())
}

#[test]
fn logs_are_kept_by_age_or_size_and_checked() -> Result<()> {
    let (dir, clock) = (tempfile::tempdir().unwrap(), Arc::new(FakeClock::new(START_MS)));
    let db = options(&clock).open(&dir)?;
    let logs = || {
        let paths = std::fs::read_dir(&dir).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|e| e == "log")).collect::<Vec<_>>()
    };
    db.set_keep_logs("2d".parse()?)?;
    for day in 0..6 {
        clock.advance(DAY.as_millis() as u64);
        db.put("k", &[day | 0x50; 1000])?;
        db.flush()?;
    }
    assert_eq!((db.log(None)?.count(), logs().len()), (3, 4));
    db.set_keep_logs("2500B".parse()?)?;
    assert_eq!((db.view().keep_logs()?, logs().len()), (KeepLogs::UpToBytes(2500), 3));
    db.close()?;

    let oldest = logs().into_iter().min().unwrap();
    let mut bytes = std::fs::read(&oldest).unwrap();
    bytes[200] ^= 1;
    std::fs::write(&oldest, bytes).unwrap();
    assert_eq!(bitstrata::verify(&dir)?.damage.len(), 1);
    assert!(bitstrata::repair(&dir)?.in_doubt.is_empty());
    let db = options(&clock).open(&dir)?;
    assert_eq!(db.log(None)?.next().unwrap()?.changes[0].set.to_bytes()?, [0x55; 1000]);
    db.set_keep_logs(KeepLogs::Off)?;
    assert_eq!(logs().len(), 1);

    for (text, shown) in [("off", "off"), ("48h", "2d"), ("1024MiB", "1GiB"), ("1 KB", "1000B")] {
        assert_eq!(text.parse::<KeepLogs>()?.to_string(), shown);
    }
    assert!("30".parse::<KeepLogs>().is_err() && "-1d".parse::<KeepLogs>().is_err());
    Ok(())
}

#[test]
fn a_replay_of_some_keys_strands_no_other_in_a_former_store() -> Result<()> {
    let dir = tempfile::tempdir().unwrap();
    let store = |name: &str| Store::new(dir.path().join(name).to_str().unwrap());
    let (path, copy) = (dir.path().join("db"), dir.path().join("copy"));
    let db = Db::open(&path)?;
    db.set_keep_logs(KeepLogs::UpToBytes(1 << 30))?;
    db.set_bits("other", 0..1000)?;
    store("a")?.archive(&db, &Selection::matching("other"), None)?;
    store("a")?.snapshot(&db, None)?;
    store("a")?.restore(None, &copy, Deadlines::Keep)?;
    db.set_bit("other", 5000, true)?;
    db.set_bits("day", 0..1000)?;
    store("b")?.archive(&db, &Selection::matching("day"), None)?;

    let copy = Db::open(copy)?;
    let error = replay(&copy, &path, &ReplayOptions::new().matching("day")).unwrap_err();
    assert!(error.to_string().contains("\"other\", which the pattern leaves out"), "{error}");
    assert!(copy.get_bit("other", 999)?);
    Ok(())
}

#[test]
fn a_replay_reads_each_stub_from_the_store_of_its_time() -> Result<()> {
    let dir = tempfile::tempdir().unwrap();
    let store = |name: &str| Store::new(dir.path().join(name).to_str().unwrap());
    let (path, all) = (dir.path().join("db"), Selection::matching("*"));
    let db = Db::open(&path)?;
    db.set_keep_logs(KeepLogs::UpToBytes(1 << 30))?;
    db.set_bits("day", 0..1000)?;
    store("a")?.archive(&db, &all, None)?;
    let in_a = db.view().sequence();
    db.set_bit("day", 5000, true)?;
    store("b")?.archive(&db, &all, None)?;

    let counts = || -> Result<Vec<u64>> {
        let changes = db.log(Some(1))?.flat_map(|record| record.unwrap().changes);
        let stubs = changes.filter(|change| change.base == Base::Archived);
        stubs
            .map(|change| change.set.iter().try_fold(0, |count, bit| bit.map(|_| count + 1)))
            .collect()
    };
    assert_eq!(counts()?, [1000, 1001]);
    let copy = Db::open(dir.path().join("copy"))?;
    replay(&copy, &path, &ReplayOptions::new().until_sequence(in_a))?;
    assert_eq!((copy.get_bit("day", 999)?, copy.get_bit("day", 5000)?), (true, false));
    replay(&copy, &path, &ReplayOptions::new())?;
    assert!(copy.get_bit("day", 5000)?);

    // A store that has moved is read where it is now.
    std::fs::rename(dir.path().join("b"), dir.path().join("moved")).unwrap();
    store("moved")?.attach(&db)?;
    assert_eq!(counts()?, [1000, 1001]);
    Ok(())
}
