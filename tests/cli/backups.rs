//! Backups under wrong clocks, take-overs, replaced days and a store that fails.

use std::fs;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bitstrata::internals::FakeClock;
use bitstrata::{Options, Store};

use crate::sandbox::{Sandbox, expect};

/// In the year 2255.
const FUTURE_MS: u64 = 9_000_000_000_000;

/// Standard error.
#[track_caller]
fn told(sandbox: &Sandbox, args: &str) -> String {
    expect(sandbox.command(args).output().unwrap(), 0).1
}

fn store(sandbox: &Sandbox) -> Store {
    Store::new(sandbox.path("store").to_str().unwrap()).unwrap()
}

fn names(sandbox: &Sandbox) -> Vec<String> {
    store(sandbox).snapshots().unwrap().into_iter().map(|info| info.name).collect()
}

fn with_two_snapshots() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("exec db SET k good");
    sandbox.ok("snapshot db store --name one");
    sandbox.ok("snapshot db store --name two");
    sandbox
}

/// The snapshot `future` has an old value of `k`.
fn with_a_snapshot_from_the_future() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("exec db SET k old");
    let options = Options::new().clock(Arc::new(FakeClock::new(FUTURE_MS))).read_only(true);
    store(&sandbox).snapshot(&options.open(sandbox.path("db")).unwrap(), Some("future")).unwrap();
    sandbox.ok("exec db SET k new");
    sandbox
}

/// An archived day of 1,000 users, which the database has replaced by one of a single user.
fn with_a_replaced_day() -> Sandbox {
    let sandbox = Sandbox::new();
    let db = Options::new().open(sandbox.path("db")).unwrap();
    db.set_bits("a:20200101", 0..1000).and_then(|_| db.close()).unwrap();
    sandbox.ok("archive db store --match a:*");
    sandbox.ok("exec db DEL a:20200101");
    sandbox.ok("exec db SETBIT a:20200101 7 1");
    sandbox
}

#[track_caller]
fn assert_names_the_day_and_its_catalogue(sandbox: &Sandbox, told: &str) {
    assert!(told.contains("all the bits that it had of a:20200101\n"), "{told}");
    let name = told.split("kept as --snapshot ").nth(1).unwrap().lines().next().unwrap();
    assert_eq!(sandbox.ok(&format!("query store a:20200101 --snapshot {name}")), "1000\n");
}

#[test]
fn a_snapshot_from_the_future_is_not_the_newest() {
    let sandbox = with_a_snapshot_from_the_future();
    sandbox.ok("snapshot db store --name present");
    sandbox.ok("restore store copy");
    assert_eq!(sandbox.ok("exec copy GET k"), "\"new\"\n");
    assert!(sandbox.ok("prune store --keep 1").starts_with("removed: future\n"));
}

#[test]
fn after_an_empty_database_takes_over_every_command_points_to_the_good_snapshots() {
    let sandbox = with_two_snapshots();
    sandbox.ok("exec empty DEL k");
    sandbox.ok("snapshot empty store --take-over --name nothing");
    let warned = told(&sandbox, "prune store --keep 1");
    assert!(warned.contains("left 2 snapshots") && warned.ends_with(": one, two\n"), "{warned}");
    for args in ["restore store copy", "keys store"] {
        let warned = told(&sandbox, args);
        assert!(warned.contains("has 1 key: --snapshot two\n"), "{warned}");
    }
    assert_eq!(told(&sandbox, "restore store good --snapshot two"), "");
    assert_eq!(sandbox.ok("exec good GET k"), "\"good\"\n");
    assert_eq!(told(&sandbox, "prune store --keep 1 --prune-unrelated"), "");
    assert_eq!(names(&sandbox), ["nothing"]);
}

#[test]
fn going_back_to_a_good_snapshot_does_not_recommend_the_empty_one() {
    let sandbox = with_two_snapshots();
    sandbox.ok("exec empty DEL k");
    sandbox.ok("snapshot empty store --take-over --name nothing");
    sandbox.ok("restore store good --snapshot two");
    sandbox.ok("snapshot good store --take-over");
    assert!(told(&sandbox, "prune store --keep 1").ends_with(": nothing\n"));
    assert_eq!(told(&sandbox, "restore store again"), "");
    assert_eq!(sandbox.ok("exec again GET k"), "\"good\"\n");
}

#[test]
fn a_small_database_between_take_overs_does_not_hide_the_large_one() {
    let sandbox = Sandbox::new();
    for (db, write) in [("large", "MSET a 1 b 1"), ("small", "SET a 1"), ("empty", "DEL a")] {
        sandbox.ok(&format!("exec {db} {write}"));
        sandbox.ok(&format!("snapshot {db} store --take-over --name {db}"));
    }
    let warned = told(&sandbox, "restore store copy");
    assert!(warned.contains("2 keys: --snapshot large\n"), "{warned}");
}

/// The database `old` is a copy from before the last write that the snapshot `good` has.
fn with_a_stale_copy() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("exec db SET a 1");
    fs::create_dir(sandbox.path("old")).unwrap();
    for file in fs::read_dir(sandbox.path("db")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), sandbox.path("old").join(file.file_name())).unwrap();
    }
    sandbox.ok("exec db SET b 1");
    sandbox.ok("snapshot db store --name good");
    sandbox
}

#[test]
fn after_a_stale_copys_snapshot_every_command_points_to_the_good_one() {
    for writes in 0..3 {
        let sandbox = with_a_stale_copy();
        (0..writes).for_each(|_| drop(sandbox.ok("exec old APPEND c 1")));
        for args in ["snapshot old store --name stale", "prune store --keep 1", "restore store new"]
        {
            let warned = told(&sandbox, args);
            assert!(
                warned.to_lowercase().contains("warn") && warned.contains(" good\n"),
                "{warned}"
            );
        }
        assert_eq!(names(&sandbox), ["good", "stale"]);
    }
}

#[test]
fn a_restore_accounts_for_the_keys_that_a_wrong_clock_took_for_expired() {
    let (sandbox, day) = (Sandbox::new(), Duration::from_secs(86_400));
    let at = |now_ms| Options::new().clock(Arc::new(FakeClock::new(now_ms))).background(false);
    let db = at(0).open(sandbox.path("db")).unwrap();
    for (key, from) in [("past", SystemTime::UNIX_EPOCH), ("coming", SystemTime::now())] {
        db.put(key, b"1").and_then(|()| db.set_deadline(key, from + day)).unwrap();
    }
    db.close().unwrap();
    for (name, now_ms) in [("future", FUTURE_MS), ("then", 2 * 86_400_000)] {
        let db = at(now_ms).read_only(true).open(sandbox.path("db")).unwrap();
        store(&sandbox).snapshot(&db, Some(name)).unwrap();
    }
    for (db, flags, keys, warning) in [
        ("a", "future --deadlines lift", 2, "dated in the future"),
        ("b", "future", 1, "1 key expired since"),
        ("c", "then --deadlines lift", 1, "left out 1 key"),
    ] {
        let args = format!("restore store {db} --snapshot {flags}");
        let (said, warned) = expect(sandbox.command(&args).output().unwrap(), 0);
        assert!(
            said.contains(&format!(": {keys} key")) && warned.contains(warning),
            "{said}{warned}"
        );
        assert_eq!(sandbox.ok(&format!("keys {db} --csv")).lines().count(), 1 + keys);
    }
    assert!(told(&sandbox, "keys store --snapshot future").contains("are hidden"));
}

#[test]
fn diff_sees_what_gives_the_same_bits_another_meaning() {
    let sandbox = Sandbox::new();
    sandbox.write("events.csv", "id,time\n0,2024-01-01\n");
    for (db, flags) in [
        ("utc", ""),
        ("zulu", " --tz Zulu"),
        ("old", " --tz Asia/Calcutta"),
        ("new", " --tz Asia/Kolkata"),
    ] {
        sandbox.ok(&format!("import {db} events.csv --series a --id id --time time{flags}"));
    }
    let open = |name| Options::new().open(sandbox.path(name)).unwrap();
    let filter = open("filter");
    filter.create_bloom("f", 100, 0.01).unwrap();
    open("plain").put("f", &filter.get("f").unwrap().unwrap().to_bytes().unwrap()).unwrap();
    filter.close().unwrap();
    sandbox.ok("snapshot old store");
    for sides in ["utc zulu", "old new", "store new"] {
        assert_eq!(sandbox.ok(&format!("diff {sides}")), "");
    }
    for (sides, what) in [("utc new", "zone"), ("store utc", "zone"), ("plain filter", "bloom")] {
        let rows = expect(sandbox.command(&format!("diff {sides} --csv")).output().unwrap(), 1).0;
        assert!(rows.contains(&format!(",{what},,")), "{rows}");
    }
}

#[test]
fn a_store_that_keys_are_archived_in_is_not_made_anew() {
    let sandbox = Sandbox::new();
    sandbox.ok("exec db SETBIT k 7 1");
    sandbox.ok("archive db store --match k");
    std::fs::rename(sandbox.path("store"), sandbox.path("unmounted")).unwrap();
    for command in ["snapshot db store", "archive db store --match k", "ship db store"] {
        sandbox.fails(command, 1, "is its disk mounted?");
        assert!(!sandbox.path("store").exists(), "{command}");
    }
}

#[test]
fn a_store_that_logs_were_shipped_to_is_made_anew_only_when_told_to() {
    let sandbox = Sandbox::new();
    sandbox.ok("exec db SETBIT k 7 1");
    sandbox.ok("ship db store");
    std::fs::rename(sandbox.path("store"), sandbox.path("unmounted")).unwrap();
    for command in ["ship db store", "ship db store", "snapshot db store"] {
        sandbox.fails(command, 1, "is its disk mounted? If it is lost for good, use --take-over");
        assert!(!sandbox.path("store").exists(), "{command}");
    }
    sandbox.ok("ship db store --take-over");
    assert_eq!(sandbox.ok("query store k"), "1\n");
}

#[test]
fn a_lost_archived_object_stops_only_what_needs_it_and_costs_no_other_copy() {
    let sandbox = Sandbox::new();
    sandbox.ok("exec db SETBIT lost 7 1");
    sandbox.ok("snapshot db store --name hot");
    sandbox.ok("archive db store --match lost");
    let objects = Vec::from_iter(std::fs::read_dir(sandbox.path("store/archived")).unwrap());
    sandbox.ok("exec db SET kept abc");
    sandbox.ok("archive db store --match kept");
    sandbox.ok("snapshot db store");
    objects.into_iter().for_each(|object| std::fs::remove_file(object.unwrap().path()).unwrap());
    sandbox.fails("prune store --keep 1", 1, "the object is missing");

    sandbox.ok("exec db DEL lost");
    sandbox.ok("snapshot db store");
    sandbox.fails("prune store --keep 1", 1, "the snapshot \"hot\" has the key \"lost\"");
    sandbox.ok("exec db SETBIT lost 7 1");
    sandbox.ok("snapshot db store");
    assert!(told(&sandbox, "prune store --keep 1").contains("a catalogue lacks"));

    sandbox.ok("forget db 7 --match kept");
    sandbox.ok("archive db store --match kept");
    assert_eq!(sandbox.ok("exec store --snapshot archive GET kept"), "\"`bc\"\n");
    sandbox.ok("forget db 7 --match *");
    sandbox.fails("archive db store --match kept", 1, "the object is missing");
    std::fs::remove_file(sandbox.path("store/snapshots/archive")).unwrap();
    for command in ["archive db store --match *", "snapshot db store", "prune store --keep 1"] {
        sandbox.ok(command);
    }
    sandbox.ok("verify store");
}

#[test]
fn a_record_number_that_two_histories_have_gets_a_warning() {
    let sandbox = Sandbox::new();
    let count = |db: &str, step: u32| {
        for _ in 0..4 {
            sandbox.ok(&format!("exec {db} INCRBY n {step}"));
        }
        sandbox.ok(&format!("ship {db} store"));
    };
    sandbox.ok("exec db SET n 0");
    sandbox.ok("snapshot db store --name first");
    sandbox.ok("ship db store");
    count("db", 1);
    assert!(!told(&sandbox, "restore store fork --until-seq 2").contains("several histories"));
    sandbox.fails("ship fork store --take-over --follow", 2, "cannot have --take-over");
    #[cfg(feature = "server")]
    for period in ["--ship", "--every"] {
        let serve = format!("serve fork --store store {period} 1s --take-over");
        sandbox.fails(&serve, 2, "cannot have --take-over");
    }
    sandbox.ok("snapshot fork store --take-over");
    sandbox.ok("ship fork store");
    count("fork", 100);
    assert!(told(&sandbox, "restore store new --until-seq 4").contains("several histories"));
    sandbox.ok("restore store old --until-seq 4 --snapshot first");
    assert_eq!(sandbox.ok("exec new --csv GET n"), "\"201\"\n");
    assert_eq!(sandbox.ok("exec old --csv GET n"), "\"3\"\n");
}

#[test]
fn archiving_a_replaced_day_says_where_its_users_are() {
    let sandbox = with_a_replaced_day();
    let told = told(&sandbox, "archive db store --match a:*");
    assert_names_the_day_and_its_catalogue(&sandbox, &told);
}

#[cfg(feature = "server")]
mod schedule {
    use std::io::{BufRead, BufReader};
    use std::process::{Child, Command, Stdio};

    use super::*;

    struct Server(Child);

    impl Drop for Server {
        fn drop(&mut self) {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }

    /// Serves until `count` messages have started with `start`, and returns all messages.
    #[track_caller]
    fn serve_until(mut command: Command, count: usize, start: &str) -> String {
        let mut server = Server(command.args(["--port", "0"]).spawn().unwrap());
        let (mut log, mut told) = (BufReader::new(server.0.stderr.take().unwrap()), String::new());
        while told.lines().filter(|line| line.starts_with(start)).count() < count {
            assert!(log.read_line(&mut told).unwrap() > 0 && told.len() < 4000, "{told}");
        }
        told
    }

    #[test]
    fn a_snapshot_from_the_future_neither_delays_nor_outlasts_new_ones() {
        let sandbox = with_a_snapshot_from_the_future();
        serve_until(sandbox.command("serve db --store store --every 1s --keep 1"), 2, "Took");
        assert!(!names(&sandbox).contains(&"future".into()));
        assert_eq!(sandbox.ok("exec store GET k"), "\"new\"\n");
    }

    #[test]
    fn a_store_that_goes_missing_is_not_made_anew() {
        let sandbox = Sandbox::new();
        let mut serve = sandbox.command("serve db --store store --every 1s --port 0");
        let mut server = Server(serve.spawn().unwrap());
        let mut lines = BufReader::new(server.0.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.starts_with("Took")));
        std::fs::rename(sandbox.path("store"), sandbox.path("unmounted")).unwrap();
        assert!(lines.take(5).any(|line| line.contains("is its disk mounted?")));
        assert!(!sandbox.path("store").exists());
    }

    #[test]
    fn an_empty_database_prunes_the_good_snapshots_only_when_told_to() {
        let sandbox = with_two_snapshots();
        let serve =
            |flags| sandbox.command(&format!("serve empty --store store --every 1s{flags}"));
        serve_until(serve(" --keep 1"), 1, "error: the snapshot failed");
        assert_eq!(names(&sandbox), ["one", "two"]);
        serve_until(serve(" --keep 2 --take-over"), 3, "warning: left 2 snapshots");
        assert_eq!(names(&sandbox)[..2], ["one", "two"]);
        assert_eq!(sandbox.ok("exec store --snapshot one GET k"), "\"good\"\n");
        serve_until(serve(" --keep 1 --prune-unrelated"), 2, "Took");
        assert_eq!(store(&sandbox).unrelated_snapshots().unwrap(), []);
    }

    #[test]
    fn a_stale_copy_is_found_at_once_and_leaves_the_good_snapshot() {
        let sandbox = with_a_stale_copy();
        let serve =
            |every| sandbox.command(&format!("serve old --store store --every {every} --keep 1"));
        serve_until(serve("1d"), 1, "warning: left 1 snapshot");
        serve_until(serve("1s"), 2, "warning: left 1 snapshot");
        assert_eq!(names(&sandbox)[0], "good");
    }

    #[test]
    fn a_replaced_day_is_named() {
        let sandbox = with_a_replaced_day();
        let args = "serve db --store store --every 1d --archive a --older-than 1d";
        let told = serve_until(sandbox.command(args), 1, "Took");
        assert_names_the_day_and_its_catalogue(&sandbox, &told);
    }

    #[test]
    #[cfg(unix)]
    fn a_round_that_fails_still_makes_room_and_keeps_the_last_good_snapshot() {
        let sandbox = with_two_snapshots();
        let orphan = sandbox.path(&format!("store/objects/{}", "ab".repeat(32)));
        fs::write(&orphan, "left by a run that was killed").unwrap();
        let mut large = vec![0; 600_000];
        fastrand::Rng::with_seed(1).fill(&mut large);
        let db = Options::new().open(sandbox.path("db")).unwrap();
        db.put("large", &large).and_then(|()| db.compact()).and_then(|()| db.close()).unwrap();

        // No file may grow as large as a part of that value.
        let mut command = Command::new("sh");
        command.args(["-c", r#"trap '' XFSZ && ulimit -f 128 && exec "$@""#, "sh"]);
        command.arg(env!("CARGO_BIN_EXE_bitstrata")).current_dir(sandbox.path(""));
        command.args("serve db --store store --every 1s --keep 1".split(' '));
        command.stderr(Stdio::piped());
        serve_until(command, 2, "error: the snapshot failed");
        assert!(!orphan.exists());
        assert_eq!(names(&sandbox), ["two"]);
        sandbox.ok("verify store");
    }
}
