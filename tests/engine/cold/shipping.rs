//! Shipped logs, restores from them, and standbys.

use std::fs;
use std::time::Duration;

use bitstrata::{
    Db, Deadlines, Error, KeepLogs, Options, ReplayOptions, Selection, Series, Shipper, Standby,
    Until, diff, replay,
};

use super::{DAY, LARGE_BYTES, World, assert_refused, everything, flip, ids, noon, size, store_at};
use crate::sample::noise;

impl World {
    /// A shipper that has taken its first snapshot.
    fn shipper(&self) -> Shipper {
        let mut shipper = self.store.shipper(&self.db);
        assert!(shipper.ship().unwrap().snapshot.is_some());
        shipper
    }

    fn standby(&self, name: &str) -> Standby {
        let options = Options::new().clock(self.clock.clone()).background(false);
        self.store.follow(self.path(name), &options).unwrap()
    }

    fn rebuilt(&self, name: &str, until: Until) -> Db {
        let store = self.store.clone().clock(self.clock.clone());
        store.restore_until(None, self.path(name), Deadlines::Keep, until).unwrap();
        self.open(name)
    }

    fn copy_db(&self, name: &str) {
        fs::create_dir(self.path(name)).unwrap();
        for file in self.files("db") {
            fs::copy(&file, self.path(name).join(file.file_name().unwrap())).unwrap();
        }
    }

    /// Ships a bit, and then takes a snapshot of a write that the copy `survivor` lacks.
    fn snapshot_a_lost_write(&self, survivor: &str) {
        self.ship_bits(&mut self.shipper(), 0..1);
        self.copy_db(survivor);
        self.db.put("lost", b"1").unwrap();
        self.store.snapshot(&self.db, None).unwrap();
    }

    /// Ships each bit in a round of its own.
    fn ship_bits(&self, shipper: &mut Shipper, bits: std::ops::Range<u64>) {
        for bit in bits {
            self.db.set_bit("a", bit, true).unwrap();
            assert_eq!(shipper.ship().unwrap().records, 1);
        }
    }
}

#[track_caller]
fn assert_level(standby: &Standby, primary: &Db) {
    while !standby.catch_up().unwrap() {}
    assert_eq!(diff(&standby.db().view(), &primary.view(), "*").next().transpose().unwrap(), None);
}

#[test]
fn every_kind_of_data_is_shipped() {
    let world = World::with(Options::new().memtable_bytes(1 << 20));
    let (db, mut shipper, standby) = (&world.db, world.shipper(), world.standby("standby"));
    db.put("large", &noise(LARGE_BYTES, 1)).unwrap();
    db.put("cold", &noise(LARGE_BYTES, 2)).unwrap();
    db.set_bit("large", 3, true).unwrap();
    db.set_mapped("mapped", &["ann", "bob"]).unwrap();
    db.transaction(|tx| tx.create_bloom("filter", 100, 0.01)).unwrap();
    db.mark(&Series::new("tokyo").unwrap().in_time_zone("Asia/Tokyo").unwrap(), noon(0), &[7])
        .unwrap();
    db.set_ttl("mapped", DAY).unwrap();
    world.archive("cold");
    db.rename("cold", "moved").unwrap();
    shipper.ship().unwrap();

    assert_level(&standby, db);
    for copy in [standby.db(), &world.rebuilt("restored", Until::End)] {
        assert!(diff(&copy.view(), &db.view(), "*").next().is_none());
        assert_eq!(everything(copy), everything(db));
        assert_eq!(ids(copy, "mapped"), ["ann", "bob"]);
        assert!(copy.view().keys("moved").next().unwrap().unwrap().archived);
    }
    assert!(world.store.verify().unwrap().damage.is_empty());
}

#[test]
fn bytes_follow_the_writes_and_an_idle_database_asks_the_store_nothing() {
    let world = World::new();
    world.db.put("large", &noise(LARGE_BYTES, 1)).unwrap();
    let mut shipper = world.shipper();
    world.db.set_bits("large", (0..20).map(|n| n * 65_537)).unwrap();
    assert!(shipper.ship().unwrap().uploaded_bytes < 300);
    let before = size(&world.files("store/logs"));
    assert!(world.fetched_by(|| assert_eq!(shipper.ship().unwrap().uploaded_bytes, 0)).is_empty());
    assert_eq!(size(&world.files("store/logs")), before);
}

#[test]
fn small_objects_are_merged_and_every_record_can_still_be_restored() {
    let world = World::new();
    let (mut shipper, standby) = (world.shipper(), world.standby("standby"));
    world.ship_bits(&mut shipper, 0..70);
    assert_level(&standby, &world.db);
    world.ship_bits(&mut shipper, 70..400);
    assert!(world.files("store/logs").len() < 100);
    assert_level(&standby, &world.db);
    for last in [0, 1, 64, 65, 399, 400] {
        assert_eq!(
            world.rebuilt(&last.to_string(), Until::Sequence(last)).count("a").unwrap(),
            last
        );
    }
}

#[test]
fn pruning_keeps_the_logs_of_kept_snapshots_and_a_standby_behind_them_starts_again() {
    let world = World::new();
    let (mut shipper, standby) = (world.shipper(), world.standby("standby"));
    for round in 0..3 {
        world.ship_bits(&mut shipper, round * 15..round * 15 + 15);
        world.store.snapshot(&world.db, None).unwrap();
    }
    world.ship_bits(&mut shipper, 45..48);
    let before = world.files("store/logs").len();
    world.store.prune(2).unwrap();
    assert_eq!(before - world.files("store/logs").len(), 30);
    let spans: Vec<_> =
        world.store.shipped().unwrap().iter().map(|it| (it.first, it.last)).collect();
    assert_eq!(spans, [(30, 48)]);
    assert_eq!(world.rebuilt("first", Until::Sequence(31)).count("a").unwrap(), 31);
    let early =
        world.store.restore_until(None, world.path("x"), Deadlines::Keep, Until::Sequence(29));
    assert_refused(early, "no such snapshot");
    assert_level(&standby, &world.db);
    assert!(world.store.verify().unwrap().damage.is_empty());
}

#[test]
fn a_missing_or_damaged_object_is_found_and_never_skipped() {
    let world = World::new();
    world.ship_bits(&mut world.shipper(), 0..5);
    let third = world.path("store/logs/000000000005");
    let restore = |name| world.store.restore(None, world.path(name), Deadlines::Keep);
    flip(&third, 50);
    assert_eq!(world.store.verify().unwrap().damage.len(), 1);
    assert_refused(restore("damaged"), "damaged");
    fs::remove_file(third).unwrap();
    let damage = world.store.verify().unwrap().damage;
    assert!(matches!(damage[..], [Error::ShippedGap { first: 3, last: 3, .. }]), "{damage:?}");
    assert_refused(restore("short"), "after record 2");
    assert!(Db::open(world.path("short")).is_err());
}

#[test]
fn logs_wait_for_a_store_that_is_away_up_to_a_bound() {
    let world = World::with(Options::new().memtable_bytes(16 << 10));
    let (mut shipper, standby) = (world.shipper(), world.standby("standby"));
    for (values, needs_snapshot) in [(50, false), (900, true)] {
        fs::rename(world.path("store"), world.path("away")).unwrap();
        for value in 0..values {
            world.db.put("k", &noise(1000, value)).unwrap();
        }
        assert!(shipper.ship().is_err() && world.db.copies().shipping.unwrap().failure.is_some());
        assert!(size(&world.files("db")) < 20 * (16 << 10));
        assert!(standby.catch_up().is_err());
        fs::rename(world.path("away"), world.path("store")).unwrap();
        assert_eq!(shipper.ship().unwrap().snapshot.is_some(), needs_snapshot);
        assert_level(&standby, &world.db);
        assert_eq!(
            everything(&world.rebuilt(&values.to_string(), Until::End)),
            everything(&world.db)
        );
    }
}

#[test]
fn a_standby_deletes_no_key_by_its_own_clock() {
    let world = World::new();
    let (mut shipper, standby) = (world.shipper(), world.standby("standby"));
    world.db.set_bit("k", 1, true).unwrap();
    world.db.set_ttl("k", Duration::from_secs(1)).unwrap();
    shipper.ship().unwrap();
    assert_level(&standby, &world.db);
    world.db.set_ttl("k", DAY).unwrap();
    world.db.set_bit("k", 2, true).unwrap();
    world.clock.advance(5000);
    assert!(standby.db().get("k").unwrap().is_none());
    let _ = (standby.db().sweep(), standby.db().compact());
    shipper.ship().unwrap();
    assert_level(&standby, &world.db);
    assert_eq!(standby.db().count("k").unwrap(), 2);
}

#[test]
fn a_promotion_shuts_the_former_primary_out() {
    let world = World::new();
    let (mut shipper, [first, second]) = (world.shipper(), ["1", "2"].map(|it| world.standby(it)));
    world.ship_bits(&mut shipper, 0..3);
    world.db.set_bits("a", [8]).and_then(|_| world.db.set_bits("a", [9])).unwrap();
    assert!(matches!(first.db().set_bit("a", 7, true), Err(Error::NotPrimary { .. })));
    first.promote().unwrap();
    first.db().set_bit("a", 7, true).unwrap();

    assert_refused(shipper.ship(), "records 4 to 5 never reached it");
    assert_refused(world.db.set_bit("a", 10, true), "taken over");
    assert!(world.store.snapshot(&world.db, None).is_err());
    assert_eq!(world.store.shipper(first.db()).ship().unwrap().snapshot, None);
    assert_level(&second, first.db());
    let restored = world.rebuilt("restored", Until::End).get("a").unwrap().unwrap();
    assert_eq!(restored.iter().map(Result::unwrap).collect::<Vec<_>>(), [0, 1, 2, 7]);
}

#[test]
fn a_stale_copy_takes_no_snapshot_over_shipped_records() {
    let world = World::new();
    let mut shipper = world.shipper();
    world.ship_bits(&mut shipper, 0..1);
    world.copy_db("stale");
    world.ship_bits(&mut shipper, 1..3);
    let stale = world.open("stale");
    for writes in [1, 3] {
        (0..writes).for_each(|_| _ = stale.transaction(|tx| tx.append("b", b"1")).unwrap());
        assert_refused(world.store.snapshot(&stale, None), "stale copy");
    }
    assert_eq!(world.rebuilt("restored", Until::End).count("a").unwrap(), 3);
}

#[test]
fn a_snapshot_with_writes_that_were_lost_is_followed_by_another() {
    let world = World::new();
    world.snapshot_a_lost_write("after the cut");
    world.store.prune(1).unwrap();

    let db = world.open("after the cut");
    let mut shipper = world.store.shipper(&db);
    for (bit, needs_snapshot) in [(1, true), (2, false)] {
        db.set_bit("a", bit, true).unwrap();
        assert_eq!(shipper.ship().unwrap().snapshot.is_some(), needs_snapshot);
        assert_eq!(everything(&world.rebuilt(&bit.to_string(), Until::End)), everything(&db));
    }
}

#[test]
fn a_standby_made_from_a_snapshot_of_lost_writes_starts_again() {
    let world = World::new();
    world.snapshot_a_lost_write("after the cut");
    let standby = world.standby("standby");

    let db = world.open("after the cut");
    let mut shipper = world.store.shipper(&db);
    assert!(shipper.ship().unwrap().snapshot.is_some());
    (1..9).for_each(|bit| _ = db.set_bit("a", bit, true).unwrap());
    shipper.ship().unwrap();
    assert_level(&standby, &db);
}

#[test]
fn shipping_goes_on_past_a_record_whose_archived_objects_are_gone() {
    let world = World::new();
    let (mut shipper, standby) = (world.shipper(), world.standby("standby"));
    let (archive, all) = (store_at(&world.path("archive")), Selection::matching("*"));
    world.db.put("cold", &noise(1_000, 1)).unwrap();
    archive.archive(&world.db, &all, None).unwrap();
    world.files("archive/archived").iter().for_each(|file| fs::remove_file(file).unwrap());
    assert_refused(shipper.ship(), "the object is missing");

    world.db.put("cold", b"anew").unwrap();
    assert!(shipper.ship().unwrap().snapshot.is_some());
    world.ship_bits(&mut shipper, 0..1);
    assert_level(&standby, &world.db);
    assert_eq!(everything(&world.rebuilt("restored", Until::End)), everything(&world.db));
}

#[test]
fn no_record_is_shipped_without_its_objects_while_their_former_store_fails() {
    let world = World::new();
    let (mut shipper, former) = (world.shipper(), store_at(&world.path("former")));
    world.db.put("day", &noise(LARGE_BYTES, 1)).unwrap();
    former.archive(&world.db, &Selection::matching("day"), None).unwrap();
    let (archived, expected) = (world.db.view().sequence(), everything(&world.db));
    world.db.delete("day").unwrap();
    world.db.put("next", b"1").unwrap();
    world.archive("next");

    // Folders in the objects' places make each read of them fail.
    let objects = world.files("former/archived");
    for object in &objects {
        fs::rename(object, object.with_extension("away")).unwrap();
        fs::create_dir(object).unwrap();
    }
    let reader = Options::new().read_only(true).open(world.path("db")).unwrap();
    world.db.sync().unwrap();
    assert!(world.store.shipper(&reader).ship().is_err());
    for object in &objects {
        fs::remove_dir(object).unwrap();
        fs::rename(object.with_extension("away"), object).unwrap();
    }
    shipper.ship().unwrap();
    assert!(everything(&world.rebuilt("copy", Until::Sequence(archived))) == expected);
}

#[test]
fn no_record_after_a_repair_is_applied_to_the_keys_from_before_it() {
    for keeps_logs in [false, true] {
        let world = World::new();
        if keeps_logs {
            world.db.set_keep_logs(KeepLogs::UpToBytes(1 << 30)).unwrap();
        }
        world.db.put("day", &noise(100_000, 1)).unwrap();
        drop(world.shipper());
        world.db.flush().and_then(|()| world.db.clone().close()).unwrap();
        let segments =
            world.files("db").into_iter().filter(|it| it.extension().is_some_and(|it| it == "seg"));
        let segment = segments.max_by_key(|path| path.metadata().unwrap().len()).unwrap();
        let mut bytes = fs::read(&segment).unwrap();
        bytes[9000] ^= 1;
        fs::write(segment, bytes).unwrap();
        assert!(!bitstrata::repair(world.path("db")).unwrap().in_doubt.is_empty());

        let db = world.open("db");
        db.set_bit("day", 1 << 20, true).unwrap();
        assert!(world.store.shipper(&db).ship().unwrap().snapshot.is_some());
        assert!(everything(&world.rebuilt("copy", Until::End)) == everything(&db));
    }
}

#[test]
fn keys_that_a_restore_has_saved_from_their_deadlines_are_in_its_backups() {
    for was_standby in [false, true] {
        let world = World::new();
        world.db.set_bit("brief", 5, true).unwrap();
        world.db.set_ttl("brief", DAY).unwrap();
        drop(world.shipper());
        if was_standby {
            let promoted = world.standby("promoted");
            promoted.promote().unwrap();
            world.store.snapshot(promoted.db(), None).unwrap();
        }
        let standby = world.standby("standby");
        world.clock.advance(2 * DAY.as_millis() as u64);
        let store = world.store.clone().clock(world.clock.clone());
        store.restore(None, world.path("lifted"), Deadlines::Lift).unwrap();
        let db = world.open("lifted");
        let mut shipper = store.take_over(true).shipper(&db);
        shipper.ship().unwrap();
        db.set_bit("later", 1, true).unwrap();
        shipper.ship().unwrap();
        assert!(world.rebuilt("copy", Until::End).get_bit("brief", 5).unwrap());
        assert_level(&standby, &db);
    }
}

#[test]
fn a_replay_goes_on_from_a_restore_that_has_lifted_deadlines() {
    let world = World::new();
    world.db.set_keep_logs(KeepLogs::UpToBytes(1 << 30)).unwrap();
    world.db.set_bit("brief", 5, true).unwrap();
    world.db.set_ttl("brief", DAY).unwrap();
    world.store.snapshot(&world.db, None).unwrap();
    world.db.set_bit("later", 1, true).unwrap();
    world.clock.advance(2 * DAY.as_millis() as u64);
    let store = world.store.clone().clock(world.clock.clone());
    for (name, has_diverged) in [("lifted", false), ("written", true)] {
        store.restore(None, world.path(name), Deadlines::Lift).unwrap();
        let db = world.open(name);
        if has_diverged {
            db.set_bit("own", 1, true).unwrap();
            assert_refused(replay(&db, world.path("db"), &ReplayOptions::new()), "has diverged");
        } else {
            assert_eq!(replay(&db, world.path("db"), &ReplayOptions::new()).unwrap().applied, 1);
            assert!(db.get_bit("brief", 5).unwrap() && db.get_bit("later", 1).unwrap());
        }
    }
}

#[test]
fn a_take_over_does_not_hide_that_records_before_a_time_were_never_shipped() {
    let world = World::new();
    world.ship_bits(&mut world.shipper(), 0..2);
    world.db.put("unshipped", b"1").unwrap();
    world.clock.advance(2 * DAY.as_millis() as u64);
    world.db.put("later", b"1").unwrap();
    world.store.snapshot(&world.db, None).unwrap();
    let next = world.rebuilt("next", Until::End);
    world.store.clone().take_over(true).shipper(&next).ship().unwrap();
    let until = Until::Time(noon(1));
    let restored = world.store.restore_until(None, world.path("copy"), Deadlines::Keep, until);
    assert_refused(restored, "break off after record 2");
}

#[test]
fn a_log_that_has_lost_its_start_is_damage() {
    let world = World::new();
    let mut shipper = world.shipper();
    world.ship_bits(&mut shipper, 0..1);
    world.files("store/logs").iter().for_each(|file| fs::remove_file(file).unwrap());
    world.ship_bits(&mut shipper, 1..2);
    assert_eq!(world.store.verify().unwrap().damage.len(), 1);
}
