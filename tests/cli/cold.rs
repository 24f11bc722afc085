//! Snapshots and archived keys in a folder.

use std::fs;
use std::sync::Arc;

use bitstrata::Db;

use crate::disk::disk_bytes;
use crate::sandbox::{IMPORT, Sandbox, expect};

const EVENTS: &str = "id,time\nann,2024-12-30\nbob,2024-12-31\nann,2024-12-31\ncy,2025-01-01\n";
const ARCHIVE: &str = "archive db store --series a --before 2025-01-01";
const DAYS: &str = "period,actives\n2024-12-30,1\n2024-12-31,2\n2025-01-01,1\n";

fn imported() -> Sandbox {
    let sandbox = Sandbox::with_input(EVENTS);
    sandbox.ok(&format!("{IMPORT} --map-ids"));
    sandbox
}

/// Standard output and standard error.
#[track_caller]
fn both(sandbox: &Sandbox, args: &str) -> (String, String) {
    expect(sandbox.command(args).output().unwrap(), 0)
}

/// One column of a command's CSV, joined by spaces.
fn column(sandbox: &Sandbox, args: &str, at: usize) -> String {
    let csv = sandbox.ok(&format!("{args} --csv"));
    csv.lines().skip(1).map(|row| row.split(',').nth(at).unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_reading_subcommand_reads_a_snapshot_and_says_which() {
    let sandbox = imported();
    let reads = [
        "keys @",
        "exec @ BITCOUNT a:20241231",
        "query @ any(a[2024-12-30..2025-01-01]) --ids",
        "actives @ a",
        "retention @ a",
        "funnel @ a a",
        "history @ a ann",
    ];
    let before = reads.map(|args| sandbox.ok(&args.replace('@', "db")));
    sandbox.ok("report db a -o db.html");
    let (said, progress) = both(&sandbox, "snapshot db store --name first");
    assert!(said.starts_with("Took the snapshot first as of 20") && said.contains(": 3 keys, "));
    assert_eq!(progress, "");
    let time = column(&sandbox, "snapshots store", 1);
    assert_eq!(time.len(), "2025-01-31T09:30:00Z".len());
    sandbox.ok("exec db DEL a:20241231");
    sandbox.ok("snapshot db store --name second");

    for (args, before) in reads.iter().zip(before) {
        let (result, told) = both(&sandbox, &args.replace('@', "store --snapshot first"));
        assert_eq!(result, before, "{args}");
        assert!(
            told.starts_with(&format!("Reading the snapshot first as of {time} in ")),
            "{told}"
        );
        let (newest, told) = both(&sandbox, &args.replace('@', "store"));
        assert_eq!(newest, sandbox.ok(&args.replace('@', "db")), "{args}");
        assert!(told.starts_with("Reading the snapshot second as of "), "{told}");
    }
    assert_eq!(column(&sandbox, "info store --snapshot first", 0), "3");
    sandbox.ok("report store a --snapshot first -o store.html");
    let page = |name| fs::read(sandbox.path(name)).unwrap();
    assert!(page("store.html") == page("db.html"));
    sandbox.fails("keys store --snapshot third", 1, "third");
    sandbox.fails("keys db --snapshot first", 1, "--snapshot reads from a store");
}

#[test]
fn every_writing_subcommand_refuses_a_store() {
    let sandbox = imported();
    sandbox.ok("snapshot db store --name first");
    let size = disk_bytes(&sandbox.path("store"));
    let writes = [
        "import @ in.csv --series a --id id --time time",
        "exec @ SET k v",
        "exec @",
        "query @ k --store copy",
        "compact @",
        "repair @",
        "archive @ other --match *",
        "recall @ --match *",
        "config @ archive-store store",
        "snapshot @ other",
        "restore store @",
    ];
    for args in writes {
        for store in ["store", "s3://bucket/prefix"] {
            // With no credentials, so that not even a fault here can reach a server.
            let output = sandbox.command(&args.replace('@', store)).env_clear().output().unwrap();
            let (_, told) = expect(output, 1);
            assert!(told.contains("is a store, and this needs a database"), "{args}: {told}");
        }
    }
    sandbox.fails("exec db --snapshot first SET k v", 1, "a snapshot can only be read");
    assert_eq!(disk_bytes(&sandbox.path("store")), size);
    assert!(!sandbox.path("s3:").exists() && !sandbox.path("other").exists());
}

#[test]
fn a_restored_copy_takes_the_store_over_and_prunes_it() {
    let sandbox = imported();
    let writer = Db::open(sandbox.path("db")).unwrap();
    sandbox.ok("snapshot db store --name one");
    writer.put("later", b"x").unwrap();
    sandbox.ok("snapshot db store --name two");
    sandbox.fails(ARCHIVE, 1, "locked by another writer");
    drop(writer);

    sandbox.fails("restore store db", 1, "empty");
    assert!(sandbox.ok("restore store copy --snapshot one").ends_with(": 3 keys.\n"));
    assert_eq!(sandbox.ok("query copy a:20241231 --ids"), "ann\nbob\n");
    sandbox.fails("snapshot copy store", 1, "--take-over");
    sandbox.ok("snapshot copy store --take-over --name three");
    sandbox.fails("snapshot db store", 1, "belongs to another database");
    assert_eq!(column(&sandbox, "snapshots store", 3), "3 4 3");

    sandbox.fails("prune store --keep 0", 2, "--keep");
    let said = sandbox.ok("prune store --keep 1");
    assert_eq!(said, "removed: one\nremoved: two\nRemoved 2 snapshots and 2 objects.\n");
    assert_eq!(column(&sandbox, "snapshots store", 0), "three");
    assert!(sandbox.ok("verify store").starts_with("No damage found. Snapshots: 1. Objects: "));
}

#[test]
fn archived_days_answer_until_recalled_and_without_the_database() {
    let sandbox = imported();
    let (said, warned) = both(&sandbox, ARCHIVE);
    assert!(said.starts_with("Archived 2 keys (0 archived already), "), "{said}");
    assert!(warned.contains("saves nothing on 2 small keys"), "{warned}");
    assert!(sandbox.ok(ARCHIVE).starts_with("Archived 0 keys (2 archived already), 0 bytes"));
    assert_eq!(column(&sandbox, "keys db", 4), "cold cold hot");
    assert_eq!(sandbox.ok("actives db a --csv"), DAYS);

    assert_eq!(sandbox.ok("recall db --match *31"), "Recalled 1 key.\n");
    assert_eq!(column(&sandbox, "keys db", 4), "cold hot hot");
    sandbox.ok("archive db store --series a --older-than 1d");
    assert_eq!(column(&sandbox, "keys db", 4), "cold cold cold");
    assert_eq!(both(&sandbox, "archive db store --match b*").1, "warning: no key was selected\n");

    fs::remove_dir_all(sandbox.path("db")).unwrap();
    let (ids, told) = both(&sandbox, "query store a:20241231 --ids");
    assert_eq!(ids, "ann\nbob\n");
    assert!(told.starts_with("Reading the catalogue of archived keys (archive) as of "), "{told}");
    assert!(sandbox.ok("restore store db").contains("reads 3 archived keys from "));
    assert_eq!(sandbox.ok("actives db a --csv"), DAYS);
}

#[test]
fn archiving_shrinks_the_database() {
    let sandbox = Sandbox::new();
    let db = Db::open(sandbox.path("db")).unwrap();
    db.put("old", &[0x55; 200_000]).and_then(|()| db.close()).unwrap();
    let (said, warned) = both(&sandbox, "archive db store --match old");
    let mut sizes = said.rsplit(' ').filter_map(|word| word.parse::<u64>().ok());
    assert!(sizes.next().unwrap() < 2000 && sizes.next().unwrap() > 200_000, "{said}");
    assert!(disk_bytes(&sandbox.path("db")) < 2000);
    assert_eq!(warned, "");
    assert_eq!(sandbox.ok("exec db GETRANGE old -2 -1"), "\"UU\"\n");
}

#[test]
fn archive_needs_one_whole_selection() {
    let sandbox = imported();
    for flags in [
        "",
        " --series a",
        " --before 2025-01-01",
        " --match * --before 2025-01-01",
        " --match * --series a --older-than 1d",
        " --series a --before 2025-01-01 --older-than 1d",
    ] {
        sandbox.fails(&format!("archive db store{flags}"), 2, "Usage");
    }
    assert!(!sandbox.path("store").exists());
}

#[test]
fn deadlines_are_kept_or_lifted_as_asked() {
    let sandbox = Sandbox::new();
    // A snapshot from 1970, whose keys have expired since.
    let clock = Arc::new(bitstrata::internals::FakeClock::new(1000));
    let db = bitstrata::Options::new().clock(clock).open(sandbox.path("old")).unwrap();
    bitstrata::redis::execute(&db, &["SET", "k", "v", "EX", "60"]).unwrap();
    let store = bitstrata::Store::new(sandbox.path("past").to_str().unwrap()).unwrap();
    store.snapshot(&db, None).unwrap();
    assert_eq!(sandbox.ok("exec past GET k"), "\"v\"\n");
    assert!(both(&sandbox, "restore past kept").1.starts_with("warning: 1 key expired since"));
    assert_eq!(sandbox.ok("exec kept GET k"), "(nil)\n");
    assert!(both(&sandbox, "compact kept").1.contains("it keeps 1 expired key"));
    assert!(sandbox.ok("restore past db --deadlines lift").ends_with("deadlines of 1 key.\n"));
    assert_eq!(sandbox.ok("exec db TTL k"), "(integer) -1\n");

    sandbox.ok("exec db SET j v PXAT 9000000000000");
    sandbox.ok("exec db PEXPIREAT k 9000000000000");
    sandbox.fails("archive db store --match *", 1, "--deadlines keep|lift");
    sandbox.ok("archive db store --match j --deadlines keep");
    sandbox.ok("archive db store --match k --deadlines lift");
    assert_eq!(column(&sandbox, "keys db", 3), "9000000000000 ");
}

#[test]
fn a_database_is_told_where_its_store_has_moved() {
    let sandbox = imported();
    assert_eq!(sandbox.ok("config db --csv"), "name,value\narchive-store,\nkeep-logs,off\n");
    sandbox.ok("snapshot db other");
    sandbox.ok(ARCHIVE);
    fs::rename(sandbox.path("store"), sandbox.path("moved")).unwrap();
    sandbox.fails("query db a:20241231 --ids", 1, "is not a bitstrata store");
    sandbox.fails("config db archive-store nowhere", 1, "is not a bitstrata store");
    sandbox.fails("config db archive-store other", 1, "is archived in");
    sandbox.fails("config db colour red", 2, "archive-store");

    sandbox.ok("config db archive-store moved");
    let moved = fs::canonicalize(sandbox.path("moved")).unwrap();
    assert_eq!(column(&sandbox, "config db archive-store", 1), moved.to_str().unwrap());
    assert_eq!(sandbox.ok("query db a:20241231 --ids"), "ann\nbob\n");
}

#[test]
fn verify_names_a_stores_damaged_object_and_broken_snapshot() {
    let sandbox = imported();
    sandbox.ok("snapshot db store --name one");
    let object = fs::read_dir(sandbox.path("store/objects")).unwrap().next().unwrap().unwrap();
    let mut bytes = fs::read(object.path()).unwrap();
    bytes[3] ^= 1;
    fs::write(object.path(), bytes).unwrap();
    let (found, advice) = expect(sandbox.command("verify store").output().unwrap(), 1);
    assert!(found.starts_with("damage: ") && found.ends_with("broken snapshot: one\n"), "{found}");
    assert!(found.contains(object.file_name().to_str().unwrap()), "{found}");
    assert!(advice.contains("the store is damaged"), "{advice}");
    sandbox.fails("restore store copy", 1, "is damaged");
}

#[test]
#[cfg(not(feature = "s3"))]
fn a_build_without_s3_says_how_to_get_it() {
    imported().fails("snapshot db s3://bucket/prefix", 1, "--features s3");
}
