//! Forgetting ids, in the database and in all that a store has of it.

use std::fs;
use std::path::Path;

use bitstrata::{Db, Deadlines, KeepLogs, Options, Selection, SetOp, Until};

use super::{World, assert_refused, everything, ids, store_at};
use crate::sample::noise;

const ADA: &str = "ada.lovelace@example.com";
const NO_PATTERNS: [&str; 0] = [];

/// Every file under `path`, with what is compressed unpacked.
fn contents(path: &Path) -> Vec<Vec<u8>> {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| contents(&entry.unwrap().path()))
            .collect();
    }
    let bytes = fs::read(path).unwrap();
    #[cfg(feature = "zstd")]
    if let [1, frame @ .., _, _, _, _] = &bytes[..]
        && let Ok(content) = zstd::decode_all(frame)
    {
        return vec![content];
    }
    vec![bytes]
}

fn holds(path: &Path, wanted: &[u8]) -> bool {
    contents(path).iter().any(|bytes| bytes.windows(wanted.len()).any(|it| it == wanted))
}

fn names(count: usize) -> Vec<String> {
    (0..count)
        .map(|number| if number == 70 { ADA.into() } else { format!("user{number}") })
        .collect()
}

#[test]
fn no_copy_shows_a_forgotten_id_and_after_the_steps_none_holds_it() {
    let (world, all) = (World::new(), names(200));
    let (db, store, other) = (&world.db, &world.store, store_at(&world.path("other")));
    db.set_keep_logs(KeepLogs::UpToBytes(1 << 30)).unwrap();
    let mut shipper = store.shipper(db);
    shipper.ship().unwrap();
    // The id 8000 is the first bit of the byte 1000, so the bytes around it tell whether it is there.
    let mut day = noise(600_000, 1);
    day[1000] |= 0x80;
    let (mark, short) = (day[984..1016].to_vec(), &day[..2000]);
    for place in ["hot", "cold", "gone", "replaced"] {
        db.set_mapped(format!("{place}:mapped"), &all).unwrap();
        db.put(format!("{place}:long"), &day).unwrap();
        db.put(format!("{place}:short"), short).unwrap();
    }
    db.set_bits("sign:1", [8000]).unwrap();
    // A value that is hers alone is as telling as her id.
    let (own_value, shared_value) = (format!("to {ADA}"), String::from("everyone"));
    let values = all.iter().map(|id| (id, if id == ADA { &own_value } else { &shared_value }));
    db.set_mapped_property("greeting", values.map(|(id, text)| (id, text.as_str()))).unwrap();
    world.archive("[cgr]*");
    db.put("replaced:long", b"1").unwrap();
    let former = world.archive("replaced:*").set_aside.unwrap();
    db.rename("cold:short", "cold:renamed").unwrap();
    ["gone:mapped", "gone:long", "gone:short"].iter().for_each(|key| _ = db.delete(key).unwrap());
    store.snapshot(db, Some("old")).unwrap();
    other.snapshot(db, Some("old")).unwrap();
    db.set_bit("hot:later", 8000, true).unwrap();
    let before = shipper.ship().unwrap().sequence;
    let standby = store.follow(world.path("standby"), &Options::new()).unwrap();
    assert!(holds(&world.path("store"), &mark) && holds(&world.path("store"), ADA.as_bytes()));

    let done = db.forget(&[ADA, "8000", "nobody"], &["[hcgr]*"]).unwrap();
    assert_eq!((done.mapped_ids, done.numeric_ids, done.unknown_ids), (1, 1, 1));
    assert_eq!((done.keys, done.archived_keys, done.bits), (9, 5, 9));
    assert!(world.is_archived("cold:long") && db.get_bit("sign:1", 8000).unwrap());
    shipper.ship().unwrap();
    while !standby.catch_up().unwrap() {}

    day[1000] &= 0x7f;
    let rest: Vec<_> = all.iter().filter(|id| *id != ADA).cloned().collect();
    let check = |copy: &Db, place: &str| {
        assert_eq!(copy.view().offset_of(ADA).unwrap(), None, "{copy:?}");
        assert_eq!(ids(copy, &format!("{place}:mapped")), rest, "{copy:?}");
        assert_eq!(copy.count(format!("{place}:mapped")).unwrap(), 199);
        assert!(everything(copy)[format!("{place}:long").as_bytes()].bytes == day, "{copy:?}");
        assert!(!copy.get_bit("hot:later", 8000).unwrap());
    };
    store.restore(Some("old"), world.path("1"), Deadlines::Keep).unwrap();
    store.restore_until(None, world.path("2"), Deadlines::Keep, Until::Sequence(before)).unwrap();
    for copy in
        [db, standby.db(), &store.open(Some("old")).unwrap().0, &world.open("1"), &world.open("2")]
    {
        ["hot", "cold"].iter().for_each(|place| check(copy, place));
    }
    for name in ["1", "2"] {
        assert!(bitstrata::verify(world.path(name)).unwrap().damage.is_empty());
    }
    assert!(!holds(&world.path("1"), ADA.as_bytes()));
    let check_catalogues = || {
        check(&store.open(Some("archive")).unwrap().0, "gone");
        check(&store.open(Some(&former)).unwrap().0, "replaced");
    };
    check_catalogues();

    store.archive(db, &Selection::matching("none"), None).unwrap();
    shipper.ship().unwrap();
    for store in [store, &other] {
        store.snapshot(db, None).unwrap();
        store.prune(2).unwrap();
        check(&store.open(Some("old")).unwrap().0, "cold");
        store.prune(1).unwrap();
        assert!(store.verify().unwrap().damage.is_empty());
    }
    db.set_keep_logs(KeepLogs::Off).unwrap();
    shipper.ship().unwrap();
    while !standby.catch_up().unwrap() {}
    for copy in [db, standby.db()] {
        copy.compact().unwrap();
    }
    // The writer has kept its last log for the shipper.
    shipper.ship().and_then(|_| db.compact()).unwrap();
    for folder in ["db", "standby", "store", "other"] {
        assert!(!holds(&world.path(folder), ADA.as_bytes()), "{folder} has the text");
        assert!(!holds(&world.path(folder), &mark), "{folder} has the bit");
    }
    [db, standby.db()].iter().for_each(|copy| check(copy, "cold"));
    check_catalogues();
    assert_eq!(world.archive("hot:*").set_aside, None);
}

#[test]
fn one_id_of_archived_days_fetches_a_part_of_each() {
    let world = World::new();
    (0..5).for_each(|day| world.db.put(format!("a:{day}"), &noise(3 << 20, day)).unwrap());
    world.archive("a:*");
    let fetched = world.fetched_by(|| _ = world.db.forget(&["9000000"], &["a:*"]).unwrap());
    assert!(fetched.len() <= 10 && world.files("store/archived").len() >= 60, "{}", fetched.len());
    assert!((0..5).all(|day| !world.db.get_bit(format!("a:{day}"), 9_000_000).unwrap()));
}

#[test]
fn an_id_that_returns_starts_afresh_and_its_old_offset_is_nobodys() {
    let world = World::new();
    let (db, store) = (&world.db, &world.store);
    db.set_mapped("old", &["ann", ADA, "bob"]).and_then(|_| db.set_bits("plain", [7])).unwrap();
    db.forget(&[ADA, "7"], &["plain"]).unwrap();
    assert_refused(db.set_bit("old", 1, true), "no id has the offset 1");
    db.store("others", SetOp::Not, &["old"]).unwrap();
    assert_eq!(db.count("others").unwrap(), 0);

    db.set_mapped("new", &[ADA]).and_then(|_| db.set_bits("plain", [7])).unwrap();
    store.snapshot(db, None).unwrap();
    for copy in [db, &store.open(None).unwrap().0] {
        assert_eq!([ids(copy, "old"), ids(copy, "new")], [vec!["ann", "bob"], vec![ADA]]);
        assert!(copy.get_bit("plain", 7).unwrap());
    }
}

#[test]
fn another_historys_id_at_the_same_offset_is_not_erased() {
    let world = World::new();
    world.db.set_mapped("k", &["ann"]).unwrap();
    world.store.snapshot(&world.db, Some("former")).unwrap();
    let (db, store) = (world.open("new"), world.store.clone().take_over(true));
    db.set_mapped("k", &[ADA]).unwrap();
    db.forget(&[ADA], &NO_PATTERNS).and_then(|_| store.snapshot(&db, None)).unwrap();
    assert_eq!(ids(&store.open(Some("former")).unwrap().0, "k"), ["ann"]);
}

#[test]
fn many_ids_go_in_several_transactions_beside_a_writer() {
    let (dir, all) = (tempfile::tempdir().unwrap(), names(12_000));
    let db = Db::open(dir.path()).unwrap();
    db.set_mapped("0", &all).unwrap();
    std::thread::scope(|scope| {
        let eraser = scope.spawn(|| db.forget(&all[1..], &NO_PATTERNS).unwrap());
        for copy in (1..50).take_while(|_| !eraser.is_finished()) {
            db.copy((copy - 1).to_string(), copy.to_string()).unwrap();
        }
    });
    assert!(db.view().keys("").all(|key| key.unwrap().count == 1));
    assert!(bitstrata::verify(dir.path()).unwrap().damage.is_empty());
}
