//! Redis's commands from arguments and from standard input.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::thread;

use bitstrata::Db;

use crate::disk::disk_bytes;
use crate::sandbox::{Sandbox, expect};

/// Gives standard output and standard error.
#[track_caller]
fn feed(sandbox: &Sandbox, args: &str, input: impl AsRef<[u8]>, status: i32) -> (String, String) {
    sandbox.write("input", input);
    let input = File::open(sandbox.path("input")).unwrap();
    expect(sandbox.command(args).stdin(input).output().unwrap(), status)
}

/// A running `exec` whose input stays open.
struct Peer(Child, BufReader<ChildStdout>);

impl Peer {
    fn start(sandbox: &Sandbox, args: &str) -> Self {
        let mut child = sandbox.command(args).stdin(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        Self(child, replies)
    }

    fn ask(&mut self, text: &str) -> String {
        self.0.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
        self.1.by_ref().lines().next().unwrap().unwrap()
    }

    fn finish(self, status: i32) {
        expect(self.0.wait_with_output().unwrap(), status);
    }
}

#[test]
fn everything_after_the_command_is_its_argument() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.ok("exec db MSET -1 --csv -- --help"), "OK\n");
    assert_eq!(sandbox.ok("exec db MGET -1 -- -h"), "1) \"--csv\"\n2) \"--help\"\n3) (nil)\n");
    assert_eq!(sandbox.ok("exec db --csv GET --"), "\"--help\"\n");
    assert_eq!(sandbox.ok("exec db BITCOUNT -1 -1 -1"), "(integer) 5\n");
    sandbox.fails("exec db --cvs GET k", 2, "--cvs");
}

#[cfg(unix)]
#[test]
fn arguments_and_lines_may_hold_any_bytes() {
    use std::os::unix::ffi::OsStrExt;

    let (sandbox, bytes) = (Sandbox::new(), std::ffi::OsStr::from_bytes(b"\xff\x1b"));
    expect(sandbox.command("exec db SET").args([bytes, bytes]).output().unwrap(), 0);
    assert_eq!(feed(&sandbox, "exec db", b"GET \xff\x1b", 0).0, "\"\\xff\\x1b\"\n");
}

#[test]
fn files_are_read_as_people_save_them() {
    let clean = "SET k 'é b'\nGET k\n";
    let windows = "\u{feff}SET k 'é b'\r\n\r\n  \r\nGET k";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    let inputs: [Vec<u8>; 5] = [
        clean.into(),
        windows.into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        format!("{clean}quit\nGET k\n").into(),
    ];
    for input in inputs {
        let expected = ("OK\n\"\\xc3\\xa9 b\"\n".into(), String::new());
        assert_eq!(feed(&Sandbox::new(), "exec db", input, 0), expected);
    }
}

#[test]
fn an_error_reply_fails_the_run_but_does_not_stop_it() {
    for (line, error) in
        [("SET k v EX", "syntax error"), ("SET k \"v", "line 2: a quote is not closed")]
    {
        let input = format!("SET k 1\n{line}\nGET k\n");
        let (replies, _) = feed(&Sandbox::new(), "exec db --csv", input, 1);
        assert_eq!(replies, format!("\"OK\"\nERROR,\"ERR {error}\"\n\"1\"\n"));
    }
}

#[test]
fn an_endless_line_is_refused() {
    let input = [&b"SET k 1\nSET k "[..], &vec![b'x'; 64 << 20]].concat();
    let sandbox = Sandbox::new();
    let (replies, message) = feed(&sandbox, "exec db", input, 1);
    assert_eq!(replies, "OK\n");
    assert!(message.contains("line 2: the line is over the limit of 64 MiB"), "{message}");
    assert_eq!(sandbox.ok("exec db GET k"), "\"1\"\n");
}

#[test]
fn reading_makes_no_database() {
    let sandbox = Sandbox::new();
    for args in ["exec db get k", "exec db --read-only", "exec db --read-only SET k v"] {
        sandbox.fails(args, 1, "db is not a bitstrata database");
        assert!(!sandbox.path("db").exists());
    }
}

#[test]
fn a_waiting_peer_gets_each_reply() {
    let sandbox = Sandbox::new();
    let mut peer = Peer::start(&sandbox, "exec db");
    assert_eq!(peer.ask("x\n"), "(error) ERR unknown command 'x'");
    assert_eq!(peer.ask("SET k v\n\nGET"), "OK");
    assert_eq!(peer.ask(" k\n"), "\"v\"");
    peer.finish(1);
}

#[test]
fn a_second_writer_is_refused_and_readers_are_not() {
    let sandbox = Sandbox::new();
    let mut writer = Peer::start(&sandbox, "exec db");
    assert_eq!(writer.ask("SET k 1\n"), "OK");
    sandbox.fails("exec db SET k 2", 1, "db is locked by another writer");
    assert_eq!(sandbox.ok("exec db GET k"), "\"1\"\n");

    let mut reader = Peer::start(&sandbox, "exec db --read-only");
    assert_eq!(reader.ask("DEL k\n"), "(error) READONLY the database is not open for writing");
    assert_eq!(writer.ask("APPEND k 3\n"), "(integer) 2");
    assert_eq!(reader.ask("GET k\n"), "\"13\"");
    reader.finish(1);
    writer.finish(0);
    assert_eq!(sandbox.ok("exec db SET k 2"), "OK\n");
}

#[test]
fn a_killed_writer_loses_no_acknowledged_write() {
    let sandbox = Sandbox::new();
    for (round, kill_after) in [1, 50, 3000, 20_000].into_iter().enumerate() {
        let Peer(mut child, mut replies) = Peer::start(&sandbox, "exec db --csv");
        let mut input = child.stdin.take().unwrap();
        // The input never ends, so the kill finds the writer at work.
        let feeder = thread::spawn(move || {
            let line = |n: u64| format!("SETBIT k{round} {} 1\n", n * 7);
            (0..).try_for_each(|n| input.write_all(line(n).as_bytes()))
        });
        let mut seen = vec![0; kill_after * b"0\n".len()];
        replies.read_exact(&mut seen).unwrap();
        child.kill().unwrap();
        replies.read_to_end(&mut seen).unwrap();
        assert!(!child.wait().unwrap().success());
        feeder.join().unwrap().unwrap_err();
        assert!(seen.chunks(2).all(|reply| b"0\n".starts_with(reply)));

        let (db, key) = (Db::open(sandbox.path("db")).unwrap(), format!("k{round}"));
        let (stored, acknowledged) = (db.count(&key).unwrap(), seen.len().div_ceil(2) as u64);
        assert!(stored >= acknowledged, "{stored} of {acknowledged}");
        assert!((0..stored).all(|n| db.get_bit(&key, n * 7).unwrap()));
    }
}

#[test]
fn the_last_bit_takes_kilobytes_of_disk() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.ok("exec db SETBIT k 4294967295 1"), "(integer) 0\n");
    assert_eq!(sandbox.ok("exec db STRLEN k"), "(integer) 536870912\n");
    assert!(disk_bytes(&sandbox.path("db")) <= 4096);
}

#[test]
fn a_closed_pipe_ends_the_replies_quietly() {
    let sandbox = Sandbox::new();
    sandbox.ok("exec db SETBIT k 8000000 1");
    let mut child = sandbox.command("exec db GET k").spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    assert_eq!(expect(child.wait_with_output().unwrap(), 0).1, "");
}

#[test]
fn a_closed_pipe_loses_no_write_and_hides_no_failure() {
    let sandbox = Sandbox::new();
    let unread = |args: &str, input: &str| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let input = std::fs::File::open(sandbox.path(input)).unwrap();
        sandbox.command(args).stdin(input).stdout(writer).output().unwrap().status.code()
    };
    sandbox.write("many", String::from_iter((0..5000).map(|bit| format!("SETBIT k {bit} 1\n"))));
    assert_eq!(unread("exec db", "many"), Some(0));
    assert_eq!(sandbox.ok("query db k"), "5000\n");
    sandbox.write("bad", "SETBIT k x 1\n");
    assert_eq!(unread("replay db bad", "bad"), Some(1));
}

#[test]
fn keys_takes_a_glob() {
    let sandbox = Sandbox::new();
    sandbox.ok("exec db MSET a1 0 a2 0 a3 0 b1 0");
    let expected = "key,bytes,count,expires_at_ms,tier\na1,1,2,,hot\na3,1,2,,hot\n";
    assert_eq!(sandbox.ok("keys db a[^2]* --csv"), expected);
}

#[test]
fn a_reply_past_the_limit_is_refused_and_the_input_goes_on() {
    let input = "SETBIT k 4294967295 1\nMGET k k k k k k k k\nSTRLEN k\n";
    let refusal =
        "ERR the reply is over the limit of 1073741824 bytes: ask for fewer keys at a time";
    assert_eq!(
        feed(&Sandbox::new(), "exec db", input, 1).0,
        format!("(integer) 0\n(error) {refusal}\n(integer) 536870912\n")
    );
}
