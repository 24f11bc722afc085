//! `log`, `export`, `diff` and the setting `keep-logs`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use bitstrata::internals::FakeClock;
use bitstrata::{Db, Options};

use crate::redis_server::RedisServer;
use crate::sandbox::{Sandbox, expect};

/// Five records, a second apart from 2025-01-01.
fn with_history() -> bitstrata::Result<Sandbox> {
    let (sandbox, clock) = (Sandbox::new(), Arc::new(FakeClock::new(1_735_689_600_000)));
    let db = Options::new().clock(clock.clone()).open(sandbox.path("db"))?;
    let steps: [&[&str]; 5] = [
        &["SETBIT", "a", "7", "1"],
        &["BITFIELD", "a", "SET", "u2", "7", "1"],
        &["RENAME", "a", "b"],
        &["SET", "x\" \n\x1b[2J", "1", "PXAT", "4102444800000"],
        &["DEL", "b"],
    ];
    for step in steps {
        bitstrata::redis::execute(&db, step)?;
        clock.advance(1000);
    }
    db.close().map(|()| sandbox)
}

#[test]
fn log_shows_each_change_and_filters_by_key_sequence_and_time() {
    let sandbox = with_history().unwrap();
    assert_eq!(
        sandbox.ok("log db"),
        r#"1 2025-01-01T00:00:00.000Z put "a" count=1 bytes=1
2 2025-01-01T00:00:01.000Z edit "a" set=1[8] cleared=1[7] count=1 bytes=2
3 2025-01-01T00:00:02.000Z delete "a"
3 2025-01-01T00:00:02.000Z rename "b" from="a" count=1 bytes=2
4 2025-01-01T00:00:03.000Z put "x\x22 \x0a\x1b[2J" count=3 bytes=1 expires=2100-01-01T00:00:00.000Z
5 2025-01-01T00:00:04.000Z delete "b"
"#
    );
    let numbers = |flags: &str| -> String {
        sandbox.ok(&format!("log db {flags}")).lines().map(|line| &line[..1]).collect()
    };
    assert_eq!(numbers("--match b"), "35");
    assert_eq!(numbers("--from 2 --until-seq 3"), "233");
    assert_eq!(numbers("--from 6"), "");
    assert_eq!(numbers("--from-time 2025-01-01T00:00:03Z"), "45");
    assert_eq!(numbers("--until-time 2025-01-01T01:00:01+01:00"), "12");
    let json: serde_json::Value =
        sandbox.ok("log db --format json --from 2 --until-seq 2").parse().unwrap();
    assert_eq!(json["time_ms"], 1_735_689_601_000_u64);
    assert_eq!(json["changes"][0]["cleared"], 1);
    sandbox.fails("log db --from 7", 1, "has not reached record 7");
    sandbox.fails("log db --from-time 09:30", 2, "2025-01-31T09:30:00Z");
    sandbox.fails("log missing", 1, "missing");
}

#[test]
fn part_of_a_history_does_not_pass_for_all_of_it() {
    let sandbox = with_history().unwrap();
    Db::open(sandbox.path("db")).unwrap().flush().unwrap();
    let (stdout, stderr) = expect(sandbox.command("log db").output().unwrap(), 0);
    assert!(stdout.is_empty() && stderr.contains("records 1 to 5 are not kept"), "{stderr}");
    sandbox.fails("log db --format resp", 1, "use `export`");
}

#[test]
fn follow_goes_on_across_flushes_and_writers() {
    let sandbox = Sandbox::new();
    sandbox.fails("config db keep-logs 30", 1, "such as 30d");
    assert!(!sandbox.path("db").exists());
    assert_eq!(sandbox.ok("config db keep-logs 48h --csv"), "name,value\nkeep-logs,2d\n");
    let mut follower = sandbox.command("log db --follow --until-seq 10").spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    for writer in 0..3 {
        let db = Db::open(sandbox.path("db")).unwrap();
        for key in ["a", "b", "c"].map(|name| format!("{name}{writer}")) {
            db.put(&key, b"1").unwrap();
            if key.starts_with('b') {
                db.flush().unwrap();
            }
            assert!(lines.next().unwrap().unwrap().contains(&format!("put \"{key}\"")));
        }
    }
    assert!(lines.next().is_none() && follower.wait().unwrap().success());
}

#[test]
fn export_writes_deadlines_last_and_names_what_it_leaves_out() {
    let sandbox = Sandbox::new();
    sandbox.ok("exec db SET a 1 PXAT 4102444800000");
    sandbox.ok("exec db SET b 2");
    let commands = sandbox.ok("export db --match * --format resp");
    let words: Vec<_> = commands.lines().filter(|line| !line.starts_with(['*', '$'])).collect();
    assert_eq!(words.join(" "), "SET a 1 SET b 2 PEXPIREAT a 4102444800000");
    Db::open(sandbox.path("db")).unwrap().set_bit("wide", 1 << 32, true).unwrap();
    sandbox.fails("export db --match * --format resp -o out", 1, "\"wide\" is left out");
    sandbox.fails("export db --match z* --format resp -o out", 1, "no key matches");
    assert_eq!(std::fs::read_to_string(sandbox.path("out")).unwrap(), commands);
}

#[test]
fn diff_lists_each_kind_of_difference_with_the_status_of_diff() {
    let sandbox = Sandbox::new();
    sandbox.ok("exec db MSET bits a gone 1 length 1 same 1 ttl 1");
    sandbox.ok("snapshot db store --name old");
    assert_eq!(sandbox.ok("diff store db"), "");
    for command in
        ["SET bits c", "RENAME gone new", "SETBIT length 8 0", "PEXPIREAT ttl 4102444800000"]
    {
        sandbox.ok(&format!("exec db {command}"));
    }
    sandbox.ok("snapshot db store --name new");
    for sides in ["store db --snapshot old", "store store --snapshot old --snapshot new"] {
        assert_eq!(
            expect(sandbox.command(&format!("diff {sides} --csv")).output().unwrap(), 1).0,
            "key,difference,first_bit,a_bytes,b_bytes,a_expires_at_ms,b_expires_at_ms\n\
             bits,bits,6,1,1,,\ngone,only in A,,1,,,\nlength,length,,1,2,,\nnew,only in B,,,1,,\n\
             ttl,deadline,,1,1,,4102444800000\n"
        );
    }
    assert_eq!(sandbox.ok("diff store db --snapshot old --match s*"), "");
    sandbox.fails("diff db missing", 2, "missing");
    sandbox.fails("diff db db --snapshot old", 2, "more often than a store");
}

#[test]
fn diff_names_a_bad_server_and_never_shows_the_password() {
    let sandbox = Sandbox::new();
    sandbox.ok("exec db SET a 1");
    let cases: [(&[u8], &str); 6] = [
        (b"-ERR unknown command 'AUTH', with args 'sesame'\r\n", "refused the password"),
        (b"HTTP/1.1 400 Bad Request\r\n", "not one that Redis would give"),
        (b"+OK\r\n$9999999999\r\n", "over the limit"),
        (b"+OK\r\n*9999999999\r\n", "over the limit"),
        (b"+OK\r\n*1\r\n*1\r\n*1\r\n", "not one that Redis would give"),
        (b"+OK\r\n$5\r\nab", "no answer in 1s"),
    ];
    for (replies, cause) in cases {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let place = listener.local_addr().unwrap();
        let server = thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            stream.write_all(replies).unwrap();
            let _ = stream.read_to_end(&mut Vec::new());
        });
        let fails = |url: String, cause: &str| {
            let mut command = sandbox.command(&format!("diff db {url} --timeout 1s"));
            let (_, stderr) = expect(command.env("REDISCLI_AUTH", "sesame").output().unwrap(), 2);
            assert!(stderr.contains(cause) && !stderr.contains("sesame"), "{stderr}");
        };
        fails(format!("redis://:sesame@{place}"), "REDISCLI_AUTH");
        fails(format!("rediss://:sesame@{place}"), "TLS");
        fails(format!("redis://{place}"), cause);
        server.join().unwrap();
    }
}

#[test]
#[ignore = "needs BITSTRATA_TEST_REDIS"]
fn a_log_piped_into_redis_leaves_diff_silent() {
    let (sandbox, server) = (with_history().unwrap(), RedisServer::start());
    let mut log = sandbox.command("log db --format resp").spawn().unwrap();
    expect(server.cli().arg("--pipe").stdin(log.stdout.take().unwrap()).output().unwrap(), 0);
    assert!(log.wait().unwrap().success());
    let mut redis = server.connect();
    redis.call(&["CONFIG", "SET", "requirepass", "sesame"]);
    let diff = |password: &str, status| {
        let mut command = sandbox.command(&format!("diff {} db", server.url()));
        expect(command.env("REDISCLI_AUTH", password).output().unwrap(), status)
    };
    assert_eq!(diff("sesame", 0), (String::new(), String::new()));
    assert!(diff("", 2).1.contains("needs a password"));
    assert!(diff("other", 2).1.contains("refused the password"));
    redis.call(&["SET", "extra", "1"]);
    redis.call(&["SADD", "set", "1"]);
    let (stdout, stderr) = diff("sesame", 1);
    assert!(stdout.contains("only in A") && stderr.contains("not strings: 1"));
}

#[test]
#[cfg(target_os = "linux")]
fn following_the_log_keeps_no_segment_open() {
    use std::io::BufRead;

    let sandbox = Sandbox::new();
    let db = bitstrata::Db::open(sandbox.path("db")).unwrap();
    db.set_bits("k", (0..900_000).step_by(3)).unwrap();
    db.flush().unwrap();
    db.set_bit("k", 1, true).unwrap();
    let mut follower = sandbox.command("log db --follow").spawn().unwrap();
    let mut lines = std::io::BufReader::new(follower.stdout.take().unwrap()).lines();
    assert!(lines.next().is_some());

    let process = format!("/proc/{}", follower.id());
    let files = std::fs::read_dir(format!("{process}/fd")).unwrap();
    let mut held: String = files
        .flat_map(|file| std::fs::read_link(file?.path()))
        .map(|it| it.display().to_string())
        .collect();
    held += &std::fs::read_to_string(format!("{process}/maps")).unwrap();
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert!(held.contains(".log") && !held.contains(".seg"), "{held}");
}
