//! No key is silently wrong: it is right, or the replay stops, or it is listed.

use bitstrata::ReplayOptions;

use super::{Target, capture, refused, resp};

/// With keys that start with `k` kept: the strings that are not in doubt, then those that are.
#[track_caller]
fn check(file: &[u8], expected: &str, doubts: &str) {
    let (target, options) = (Target::new(), ReplayOptions::new().matching("k*"));
    let strict = target.replay_as("source", file, &options);
    assert!(doubts.is_empty() || strict.is_err(), "{}", file.escape_ascii());
    let done = target.replay_as("source", file, &options.keep_going(true)).unwrap();
    done.in_doubt.iter().for_each(|key| _ = target.db.delete(key).unwrap());
    let listed = String::from_utf8(done.in_doubt.join(&b' ')).unwrap();
    assert_eq!((&*target.text(), &*listed), (expected, doubts), "{}", file.escape_ascii());
}

#[test]
fn a_logged_command_is_known_to_have_succeeded() {
    for (commands, expected, doubts) in [
        ("RPUSH k x; SET k 1 XX", "k=1", ""),
        ("RPUSH k x; LPOP k; APPEND k 1", "k=1", ""),
        ("SET k 1; SADD k2 x; RENAME k2 k", "", ""),
        ("SET k 1; SORT x STORE k", "", ""),
        ("SET k 1; RENAMENX k x", "", ""),
        ("SET k 1; MOVE k 1", "", ""),
        ("SET k 1; SELECT 1; FLUSHDB; DEL k", "k=1", ""),
        ("SET k 1; SELECT 1; FLUSHALL", "", ""),
        ("SET x 1; RENAME x k; COPY k k2; SET k3 1", "k3=1", "k k2"),
        ("SET k 1; BITOP OR k2 k x; BITOP OR x k", "k=1", "k2"),
        ("PFADD k x; PFADD k2 x; PFADD k3 x; SET k 1; DEL k2", "k=1", "k3"),
        ("PFADD k x; FLUSHALL; APPEND k 1", "k=1", ""),
        ("SET k 1; JSON.SET k2 . 1; MOD.WRITE k3 1; MOD.WRITE x", "k=1", "k3"),
    ] {
        check(&resp(&format!("SELECT 0; {commands}")), expected, doubts);
    }
}

#[test]
fn a_captured_command_may_have_failed() {
    for (commands, expected, doubts) in [
        ("RPUSH k x; SETBIT k 1 1; SETNX k 1; BITOP OR k2 k", "", ""),
        ("SET k 1; RPUSH k x; LPOP k; SETBIT k x 1; RENAME k2 k; INCR k", "k=2", ""),
        ("RPUSH k x; DEL k; APPEND k 1", "k=1", ""),
        ("RPUSH k x; DELEX k; APPEND k 1", "k=1", ""),
        ("RPUSH k x; LPOP k; APPEND k 1", "", "k"),
        ("RPUSH k x; EXPIRE k 1; PING; APPEND k 1", "", "k"),
        ("SET k 1; SUNIONSTORE k x", "", "k"),
        ("SET k 1; RENAMENX k x", "", "k"),
        ("SET k 1; MOVE k 1", "", "k"),
        ("RENAME x k; GETSET k 1", "", "k"),
        ("MSETNX k 1 x 1", "", "k"),
        ("EVAL script 1 k; @lua APPEND k 1", "k=1", ""),
        ("MULTI; @other APPEND k 1; APPEND k 2; EXEC; MULTI; @other APPEND k 3", "k=123", ""),
    ] {
        check(&capture(commands), expected, doubts);
    }
}

#[test]
fn a_command_that_cannot_apply_here_is_named_and_those_before_it_stay() {
    let (target, file) = (Target::new(), b"SET a 1\nSET b 2\nBS.ADD a ann\nSET c 3\n");
    let error = target.replay_as("source", file, &ReplayOptions::new()).unwrap_err().to_string();
    assert!(error.contains("line 3"), "{error}");
    assert_eq!(target.text(), "a=1 b=2");
}

#[test]
fn lifting_leaves_no_deadline_and_loses_no_key_to_one() {
    let mut file = String::from("SET a 1\nEXPIREAT a 1700000000\nSET b 2 EXAT 1700000000\n");
    file += "SET gone 0\nEXPIRE gone 0\n";
    let mut expected = String::from("a=1 b=2");
    if cfg!(feature = "lua") {
        file += "EVAL \"redis.call('set', KEYS[1] .. 'x', 3, 'EX', 100)\" 1 c\n";
        file += "SET d 4\nEVAL \"redis.call('expire', 'd', 0) redis.call('append', 'd', 5)\" 0\n";
        expected += " cx=3 d=5";
    }
    let (target, options) = (Target::new(), ReplayOptions::new().lift_deadlines(true));
    target.replay_as("source", file.as_bytes(), &options).unwrap();
    assert_eq!(target.text(), expected);
    assert!(target.db.view().keys("").all(|key| key.unwrap().deadline.is_none()));
}

#[test]
fn a_stop_leaves_out_its_whole_transaction() {
    let (target, file) =
        (Target::new(), resp("SELECT 0; SET a 1; MULTI; SET a 2; EVAL s 1 b; EXEC"));
    refused(target.replay(&file), &["offset 92", "any key", "script"]);
    assert_eq!(target.text(), "a=1");
    let done = target.replay_as("source", &file, &ReplayOptions::new().keep_going(true)).unwrap();
    assert_eq!((done.in_doubt, done.is_all_in_doubt), (vec![b"b".to_vec()], true));
}

#[test]
fn a_dumps_other_types_are_remembered_for_a_later_capture() {
    let target = Target::new();
    target.replay(b"REDIS0004\x01\x04list\x01\x01x\xff").unwrap();
    let file = capture("SETBIT list 1 1; SET a 1");
    assert_eq!(target.replay_as("capture", &file, &ReplayOptions::new()).unwrap().failed, 1);
    assert_eq!(target.text(), "a=1");
}
