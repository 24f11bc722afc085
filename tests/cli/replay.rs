//! `replay`, from Redis's files and from another database.

use std::fs;

use crate::sandbox::{Sandbox, expect};

const DUMP: &[u8] = include_bytes!("../redis/files/redis-8.8/dump.rdb");

#[test]
fn a_dump_is_summed_up_with_what_was_left_out() {
    let sandbox = Sandbox::new();
    sandbox.write("dump", DUMP);
    let (stdout, stderr) = expect(sandbox.command("replay db dump").output().unwrap(), 0);
    assert!(stdout.contains("has 23 keys.\nSkipped 18 keys of other types."), "{stdout}");
    assert!(stderr.contains("other databases had keys too: 1;"), "{stderr}");
    assert!(sandbox.ok("replay db dump").starts_with("Replayed 0 records"));
    assert!(sandbox.ok("replay one dump --redis-db 1 --match *other").contains("has 1 key."));
}

#[test]
fn an_unreadable_source_makes_no_database() {
    let sandbox = Sandbox::with_input("id,time\n");
    sandbox.write("dump", DUMP);
    sandbox.write("cut", &DUMP[..DUMP.len() - 1]);
    fs::create_dir(sandbox.path("folder")).unwrap();
    sandbox.fails("replay db missing", 1, "cannot read missing");
    sandbox.fails("replay db cut", 1, "cut short");
    sandbox.fails("replay db in.csv", 1, "not a command");
    sandbox.fails("replay db folder", 1, "appendonlydir");
    sandbox.fails("replay db dump --until-seq 1", 2, "no sequence");
    sandbox.fails("replay db dump --until-time 2025-01-31T09:30:00", 2, "offset");
    assert!(!sandbox.path("db").exists());
}

#[test]
fn keys_in_doubt_are_listed_as_text() {
    let sandbox = Sandbox::with_input("SET a 1\nPFADD \"\\x1b[2J\" x\nSET b 2\n");
    sandbox.fails("replay db in.csv", 1, "line 2, offset 8: PFADD");
    assert!(sandbox.ok("replay db in.csv --keep-going").ends_with("\nin doubt: \\x1b[2J\n"));
}

#[test]
fn a_mistake_is_undone_from_the_history() {
    let sandbox = Sandbox::new();
    sandbox.ok("exec old SET a 1");
    sandbox.ok("exec old DEL a");
    sandbox.ok("replay new old --until-seq 1");
    assert_eq!(sandbox.ok("exec new GET a"), "\"1\"\n");
    assert!(sandbox.ok("replay new old --until-time 2999-01-01T00:00:00+01:00").contains("0 keys"));
}

#[test]
fn typed_commands_fill_bloom_filters() {
    let sandbox = Sandbox::with_input("BF.RESERVE f 0.01 100\nbf.add f x\nBF.EXISTS f y\n");
    sandbox.ok("replay db in.csv");
    assert_eq!(sandbox.ok("exec db --csv BF.MEXISTS f x y"), "1,0\n");
}

#[test]
fn a_file_that_is_taken_for_an_earlier_one_is_named() {
    let sandbox = Sandbox::new();
    let replay = |name: &str, commands: &str| {
        sandbox.write(name, commands);
        expect(sandbox.command(&format!("replay db {name}")).output().unwrap(), 0).1
    };
    assert_eq!(replay("monday", "APPEND a x\n"), "");
    assert!(
        replay("tuesday", "APPEND a x\nAPPEND a y\n").contains("monday, so that part was skipped")
    );
    assert!(!replay("friday", "# Friday\nAPPEND a x\n").contains("skipped"));
    assert_eq!(sandbox.ok("exec db GET a"), "\"xyx\"\n");
}

#[test]
fn a_dumps_time_is_not_that_of_the_commands_after_it() {
    let sandbox = Sandbox::new();
    sandbox.write("dump", DUMP);
    assert!(sandbox.ok("replay one dump").contains("as of"));
    sandbox.write("log.incr.aof", [DUMP, b"*2\r\n$3\r\nDEL\r\n$1\r\na\r\n"].concat());
    for _ in 0..2 {
        let (stdout, stderr) =
            expect(sandbox.command("replay two log.incr.aof").output().unwrap(), 0);
        assert!(!stdout.contains("as of") && stderr.contains("base file"), "{stdout}{stderr}");
    }
}

#[test]
fn diff_warns_where_equal_offsets_are_different_ids() {
    let sandbox = Sandbox::new();
    for (db, id, flag) in [("a", "ada", "--map-ids"), ("b", "bob", "--map-ids"), ("c", "0", "")] {
        sandbox.write("ids", id);
        sandbox.ok(format!("load {db} k ids --format ids {flag}").trim_end());
    }
    for (other, warns) in [("a", false), ("b", true), ("c", true)] {
        let (_, stderr) = expect(sandbox.command(&format!("diff a {other}")).output().unwrap(), 0);
        assert_eq!(stderr.contains("map ids differently"), warns, "{other}");
    }
}
