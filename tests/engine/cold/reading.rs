//! What reads and writes of archived keys fetch, and what they answer.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use bitstrata::{
    ActivesOptions, Deadlines, Expr, Field, FunnelOptions, Interval, Overflow, ReportOptions,
    RetentionOptions, Series, SetOp, View, redis,
};

use super::*;
use crate::sample::noise;

fn command(db: &Db, line: &str) -> Result<String> {
    redis::execute(db, &line.split(' ').collect::<Vec<_>>()).map(|reply| format!("{reply:?}"))
}

fn answers(view: &View) -> Result<Vec<String>> {
    let (series, actives) = (Series::new("a")?, ActivesOptions::new);
    let mut answers = vec![bitstrata::report(view, &series, &ReportOptions::new())?];
    let mut note = |answer: &dyn Debug| answers.push(format!("{answer:?}"));
    for options in [actives(), actives().by(Interval::Week), actives().window_days(3)] {
        note(&bitstrata::actives(view, &series, &options)?);
    }
    for options in [RetentionOptions::new(), RetentionOptions::new().only_new(true)] {
        note(&bitstrata::retention(view, &series, &options)?);
    }
    let steps = [series.clone(), Series::new("b")?];
    note(&bitstrata::funnel(view, &steps, &FunnelOptions::new().within_days(2))?);
    note(&bitstrata::history(view, &series, 4_700_000, None)?);
    let days = "a[2020-01-01..2020-01-08]";
    let expressions = ["any(D)", "all(D)", "streak(2, D)", "any(D) & !b:20200102 ^ a:20200103"];
    let mut expressions =
        expressions.map(|text| text.replace('D', days).parse::<Expr>().unwrap()).to_vec();
    expressions.push(Expr::at_least(2, ["a:20200101", "a:20200102", "b:20200101"].map(Expr::key)));
    expressions.push(Expr::key("a:20200101").within(2_000_000..2_200_000));
    for expr in expressions {
        let query = view.query(&expr)?;
        note(&(query.count()?, query.page(5, 20)?));
    }
    note(&view.bloom("seen")?.unwrap().contains_each(&["ada", "bo"])?);
    Ok(answers)
}

#[test]
fn reports_and_expressions_give_the_same_wherever_the_days_are() {
    check_answers(World::new());
}

#[test]
fn they_give_the_same_when_the_cache_cannot_hold_a_part_of_each_day() {
    check_answers(World::with(Options::new().archive_cache_bytes(0)));
}

fn check_answers(world: World) {
    let mut rng = fastrand::Rng::with_seed(1);
    for (day, series) in (1..=8).flat_map(|day| [(day, "a"), (day, "b")]) {
        let key = format!("{series}:2020010{day}");
        match day % 3 {
            0 => _ = world.db.set_range(&key, day * 1_000..day * 800_000).unwrap(),
            1 => world.db.put(&key, &noise(LARGE_BYTES, rng.u64(..))).unwrap(),
            _ => _ = world.db.set_bits(&key, (0..3_000).map(|_| rng.u64(..9_000_000))).unwrap(),
        }
        world.db.set_bit(&key, 1 << 40, true).unwrap();
    }
    world.db.create_bloom("seen", 1_000, 0.001).unwrap();
    world.db.bloom_add("seen", "ada").unwrap();
    let expected = answers(&world.db.view()).unwrap();
    for glob in ["*[1-4]", "*"] {
        assert!(world.archive(glob).keys > 0);
        let name = world.store.snapshot(&world.db, None).unwrap().info.name;
        world.store.restore(None, world.path(&name), Deadlines::Keep).unwrap();
        for db in [world.db.clone(), world.store.open(None).unwrap().0, world.open(&name)] {
            assert!(answers(&db.view()).unwrap() == expected, "{db:?} with {glob} archived");
        }
    }
    assert!(answers(&world.store.open(Some("archive")).unwrap().0.view()).unwrap() == expected);
}

#[test]
fn listings_of_one_query_at_different_places_do_not_disturb_each_other() {
    let world = World::with(Options::new().archive_cache_bytes(0));
    (0..8).for_each(|day| world.db.put(day.to_string(), &noise(LARGE_BYTES, day)).unwrap());
    let all = Expr::all((0..8).map(|day| Expr::key(day.to_string())));
    let pairs = || {
        let query = world.db.view().query(&all).unwrap();
        let pairs = query.iter().zip(query.iter().skip(10_000));
        pairs.map(|(near, far)| (near.unwrap(), far.unwrap())).collect::<Vec<_>>()
    };
    let expected = pairs();
    world.archive("*");
    let fetched = world.fetched_by(|| assert!(pairs() == expected && expected.len() > 5_000));
    assert!(fetched.len() <= 2 * 8 * 3 + 8, "{} fetches", fetched.len());
}

#[test]
fn a_query_fetches_each_part_about_once_however_small_the_cache() {
    for (len, days) in [(100_000, 30), (LARGE_BYTES, 6)] {
        let world = World::with(Options::new().archive_cache_bytes(1 << 20));
        (0..days).for_each(|day| world.db.put(day.to_string(), &noise(len, day)).unwrap());
        let odd = (1..days).fold(Expr::key("0"), |all, day| all ^ Expr::key(day.to_string()));
        let count = || world.db.view().query(&odd).unwrap().count().unwrap();
        let expected = count();
        world.archive("*");
        let fetched = world.fetched_by(|| assert_eq!(count(), expected));
        let distinct = fetched.iter().collect::<HashSet<_>>().len();
        assert!(fetched.len() <= distinct * 5 / 4, "{} fetches of {distinct}", fetched.len());
        // The cache has not kept them all.
        let first_bits = || (0..days).for_each(|day| _ = world.db.get_bit(day.to_string(), 0));
        assert!(world.fetched_by(first_bits).len() as u64 >= days / 2);
    }
}

#[test]
fn threads_that_share_a_query_fetch_each_part_once() {
    let world = World::with(Options::new().query_threads(4));
    let key = |day: u64| format!("active:202001{:02}", day + 1);
    (0..6).for_each(|day| world.db.put(key(day), &noise(4 * LARGE_BYTES, day)).unwrap());
    let series = Series::new("active").unwrap();
    let table = || bitstrata::retention(&world.db.view(), &series, &RetentionOptions::new());
    let expected = table().unwrap();
    world.archive("*");
    let fetched = world.fetched_by(|| assert_eq!(table().unwrap(), expected));
    assert!(fetched.len() >= 6 * 9, "{} fetches", fetched.len());
    assert_eq!(fetched.len(), fetched.iter().collect::<HashSet<_>>().len());
}

#[test]
fn what_the_stub_knows_needs_no_fetch() {
    let world = World::new();
    world.db.put("key", &noise(LARGE_BYTES, 1)).unwrap();
    world.db.set_ttl("key", DAY).unwrap();
    let ask = || {
        let lines = ["bitcount key", "strlen key", "pttl key", "exists key", "keys *", "dbsize"];
        (lines.map(|line| command(&world.db, line).unwrap()), world.db.count("key").unwrap())
    };
    let expected = ask();
    world.store.archive(&world.db, &Selection::matching("*"), Some(Deadlines::Keep)).unwrap();
    let fetched = world.fetched_by(|| {
        assert_eq!(ask(), expected);
        for line in ["copy key copy", "rename copy other", "persist other", "expire other 9"] {
            command(&world.db, line).unwrap();
        }
        world.db.compact().unwrap();
        assert!(world.is_archived("other") && world.db.delete("other").unwrap());
        world.db.put("key", b"new").unwrap();
    });
    assert!(fetched.is_empty(), "{fetched:?}");
}

#[test]
fn an_unreachable_or_damaged_store_is_an_error_and_never_zeros() {
    type Harm = fn(&Path);
    let harms: [(Harm, &str); 4] = [
        (|object| flip(object, 50), "checksum"),
        (|object| fs::write(object, "").unwrap(), "checksum"),
        (|object| fs::remove_file(object).unwrap(), "missing"),
        (
            |object| fs::remove_dir_all(object.ancestors().nth(2).unwrap()).unwrap(),
            "not a bitstrata",
        ),
    ];
    for (harm, cause) in harms {
        let (world, key) = (World::new(), "a:20200101");
        world.db.put(key, &noise(20_000, 1)).unwrap();
        world.db.set_bit("a:20200102", 1, true).unwrap();
        let (db, count) = (&world.db, world.db.count(key).unwrap());
        world.archive(key);
        harm(&world.files("store/archived")[0]);
        assert_refused(db.get_bit(key, 5), cause);
        assert_refused(db.get(key).unwrap().unwrap().iter().next().unwrap(), cause);
        for line in ["get K", "bitcount K 1 9", "bitpos K 0", "bitop or out K", "setbit K 1 1"] {
            assert_refused(command(db, &line.replace('K', key)), cause);
        }
        let series = Series::new("a").unwrap();
        assert_refused(bitstrata::retention(&db.view(), &series, &RetentionOptions::new()), cause);
        assert_refused(db.recall("*"), cause);
        assert!(world.is_archived(key) && db.count(key).unwrap() == count);
        assert!(db.get("out").unwrap().is_none());
    }
}

#[test]
fn no_write_fetches_under_the_writers_lock() {
    const KEY: &str = "a:20200101";
    type Write = fn(&Db) -> Result<()>;
    let writes: [Write; 16] = [
        |db| db.set_bit(KEY, 3, true).map(drop),
        |db| db.set_bits(KEY, [3]).map(drop),
        |db| db.clear_bits(KEY, [3]).map(drop),
        |db| db.set_range(KEY, 3..99).map(drop),
        |db| db.clear_range(KEY, 3..99).map(drop),
        |db| db.add_to_field(KEY, Field::unsigned(8)?, 0, 1, Overflow::Wrap).map(drop),
        |db| db.append(KEY, b"x").map(drop),
        |db| db.mark(&Series::new("a")?, noon(0), &[3]).map(drop),
        |db| db.recall(KEY).map(drop),
        |db| db.store(KEY, SetOp::Not, &[KEY]).map(drop),
        |db| db.store_query("out", &Expr::key(KEY)).map(drop),
        |db| command(db, "setbit a:20200101 3 1").map(drop),
        |db| command(db, "setrange a:20200101 3 x").map(drop),
        |db| command(db, "bitfield a:20200101 incrby u8 0 1").map(drop),
        |db| command(db, "set a:20200101 x get").map(drop),
        |db| command(db, "set a:20200101 x ifdne 0123456789abcdef").map(drop),
    ];
    let world = World::new();
    for (n, write) in (0..).zip(writes) {
        world.db.put(KEY, &noise(1_000, n)).unwrap();
        world.archive(KEY);
        let (db, fetches) = (world.db.clone(), Arc::new(AtomicU64::new(0)));
        let counted = fetches.clone();
        // Under the lock, this write would be refused as nested.
        let observe =
            move |_: &Path| _ = db.set_bit("other", counted.fetch_add(1, SeqCst), true).unwrap();
        world.observing(observe, || write(&world.db)).unwrap();
        assert!(fetches.load(SeqCst) > 0, "write {n}");
    }
}

#[test]
fn a_stored_result_fetches_nothing_under_the_lock_while_its_sources_change() {
    for replaces in [false, true] {
        // With no cache, nothing is read ahead on other threads.
        let world = World::with(Options::new().archive_cache_bytes(0));
        world.db.put("cold", &noise(LARGE_BYTES, 1)).unwrap();
        world.db.put("hot", b"1").unwrap();
        world.archive("cold");
        let (db, fetches) = (world.db.clone(), AtomicU64::new(0));
        let observe = move |_: &Path| {
            let n = fetches.fetch_add(1, SeqCst);
            match replaces {
                true => db.put("hot", &n.to_le_bytes()).unwrap(),
                false => _ = db.set_bit("hot", n * 100_000, true).unwrap(),
            }
        };
        let store =
            |key| world.db.store(key, SetOp::SymmetricDifference, &["cold", "hot"]).unwrap();
        world.observing(observe, || store("raced"));
        store("calm");
        assert!(bytes(&world.db, "raced").unwrap() == bytes(&world.db, "calm").unwrap());
        assert!(world.is_archived("cold"));
        assert!(!world.files("db").iter().any(|path| path.extension() == Some("val".as_ref())));
    }
}
