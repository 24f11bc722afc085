//! Scripts over the wire: as Redis runs them, and within our limits.

use std::time::Duration;

use bitstrata::{Error, Options, ServerOptions};

use super::wire::{Client, Served, eventually};
use crate::redis_server::RedisServer;

const STOPPED: &str = "-ERR the script was stopped and undone";

/// Each line of the file is a script. In one with a shebang, `\n` is a line break.
#[test]
#[ignore = "needs BITSTRATA_TEST_REDIS"]
fn conversions_libraries_and_errors_are_redis_s() {
    let (redis, served, mut differences) = (RedisServer::start(), Served::new(), Vec::new());
    for hello in ["HELLO 2", "HELLO 3"] {
        let mut clients = [served.connect(), Client::new(redis.address())];
        for client in &mut clients {
            client.call(&format!("{hello}\nFLUSHALL"));
        }
        for line in include_str!("scripts.txt").lines() {
            let script =
                if line.starts_with('#') { line.replace("\\n", "\n") } else { line.into() };
            let [ours, theirs] = clients.each_mut().map(|client| client.eval(&script));
            if ours != theirs {
                differences.push(format!("{hello}: {line}\n {ours:.300}\n Redis: {theirs:.300}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn a_script_that_raises_an_error_keeps_its_earlier_writes() {
    let served = Served::new();
    let mut client = served.connect();
    assert!(client.eval("redis.call('SET', 'a', 1) error('no')").starts_with("-ERR user_script:1"));
    let queued = "MULTI\nEVAL \"redis.call('INCR', 'a') error('no')\" 0\nINCR a\nEXEC";
    assert!(client.call(queued).ends_with(" :3"));
    assert_eq!(served.db.view().sequence(), 2);
    assert!(
        client
            .call("MULTI\nGET a\nEVAL \"return redis.call('INCR', 'a')\" 0\nEXEC")
            .ends_with("*2 $3 :4")
    );
    let hash = client.call("SCRIPT LOAD \"return 7\"").replace('$', "");
    let write = "EVAL \"return redis.call('INCR', 'a')\" 0";
    let replies = client.call(&format!("MULTI\nEVALSHA {hash} 0\nSCRIPT FLUSH\n{write}\nEXEC"));
    assert!(replies.ends_with("*3 :7 +OK :5"), "{replies}");
    let replies = client.call(&format!("MULTI\nCLIENT GETNAME\nCLIENT SETNAME x\n{write}\nEXEC"));
    assert!(replies.ends_with("*3 $-1 +OK :6"), "{replies}");
    let times = "local first = redis.call('TIME') for i = 1, 1e6 do end return redis.call('TIME')[2] - first[2]";
    assert_eq!(
        [times, "return redis.call('PUBLISH', 'a', 'b')"].map(|it| client.eval(it)),
        [":0", ":0"]
    );
}

#[test]
fn a_script_past_its_time_is_undone_whatever_it_catches() {
    let options = ServerOptions::new().script_time_limit(Duration::from_millis(50));
    let served = Served::with(Options::new(), options);
    let mut client = served.connect();
    for endless in [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "while true do xpcall(function() while true do end end, function() while true do end end) end",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "while true do redis.pcall('GETBIT', 'a', 0) end",
        "string.find(string.rep('a', 5000), string.rep('a*', 30) .. 'b')",
        "local t = {} for i = 1, 100 do t[i] = i end table.sort(t, function() while true do end end)",
        "local t = {} for i = 1, 60 do t = {t, t} end return t",
        "local t = {} for i = 1, 60 do t = {t, t} end return cjson.encode(t)",
    ] {
        let reply = client.eval(&format!("redis.call('SET', 'a', 1) {endless}"));
        assert!(reply.starts_with(STOPPED), "{endless}: {reply:.200}");
        assert_eq!(client.call("EXISTS a"), ":0");
    }
    let queued =
        "MULTI\nSET b 1\nEVAL \"redis.call('SET', 'b', 2) while true do end\" 0\nGET b\nEXEC";
    assert!(client.call(queued).ends_with(" $1"));
}

#[test]
fn a_script_past_its_memory_is_undone_whatever_it_catches() {
    let served = Served::new();
    let mut client = served.connect();
    client.call("SETBIT huge 4294967295 1");
    for greedy in [
        "local s = 'x' while true do s = s .. s end",
        "pcall(string.rep, 'x', 2^30)",
        "pcall(function() local s = 'x' while true do s = s .. s end end)",
        "redis.pcall('GET', 'huge')",
        "pcall(string.gsub, string.rep('x', 200), '.', string.rep('y', 2^20))",
    ] {
        let reply = client.eval(&format!("redis.call('SET', 'a', 1) {greedy}"));
        assert!(reply.starts_with(STOPPED) && reply.contains("memory"), "{greedy}: {reply:.200}");
        assert_eq!(client.call("EXISTS a"), ":0");
    }
}

#[test]
fn depth_and_length_are_errors_and_the_server_goes_on() {
    let served = Served::new();
    let mut client = served.connect();
    for (script, cause) in [
        ("return cjson.decode(string.rep('[', 100000))".into(), "too many nested"),
        ("local t = {} for i = 1, 9000 do t = {t} end return cjson.encode(t)".into(), "nesting"),
        ("local function f() return 1 + f() end return f()".into(), "stack overflow"),
        ("local function f() return string.gsub('a', 'a', f) end return f()".into(), "overflow"),
        ("return string.find(string.rep('a', 9000), string.rep('a?', 9000))".into(), "complex"),
        (format!("return {}", "(".repeat(9000)), "syntax levels"),
        (" ".repeat(300_000), "over the limit"),
    ] {
        let reply = client.eval(&script);
        assert!(reply.starts_with('-') && reply.contains(cause), "{script:.80}: {reply:.200}");
    }
    assert_eq!(client.eval("return 1"), ":1");
}

#[test]
fn a_script_reaches_no_file_no_bytecode_and_no_other_script() {
    let served = Served::new();
    let mut client = served.connect();
    for name in "io require dofile loadfile package debug print getfenv setfenv newproxy".split(' ')
    {
        assert!(client.eval(&format!("return {name}")).contains("nonexistent global"), "{name}");
    }
    assert_eq!(client.eval("return type(os.execute) .. type(os.getenv)"), "$nilnil");
    assert_eq!(client.eval("return type(loadstring('\\27LuaQ'))"), "$nil");
    for write in [
        "_G.left = 1",
        "rawset(_G, 'left', 1)",
        "string.left = 1",
        "rawset(string, 'left', 1)",
        "getmetatable('').__index.left = 1",
        "table.insert(string, 1)",
        "setmetatable(string, {__index = function() return 1 end})",
        "KEYS.left = 1 ARGV[1] = 1",
    ] {
        client.eval(write);
        let read =
            "return {type(rawget(_G, 'left') or string.left or string[1] or KEYS.left or ARGV[1])}";
        assert_eq!(client.eval(read), "*1 $nil", "{write}");
    }
}

#[test]
fn a_reading_script_waits_for_no_writer_and_a_writing_one_holds_up_no_reader() {
    let options = ServerOptions::new().script_time_limit(Duration::from_secs(600));
    let served = Served::with(Options::new(), options);
    let (mut client, mut other) = (served.connect(), served.connect());
    client.call("SET a 1");
    let held = served.db.transaction(|_| {
        assert_eq!(client.eval("return redis.call('GET', 'a')"), "$1");
        let queued = "MULTI\nEVAL \"return redis.call('BITFIELD', 'a', 'GET', 'u8', 0)\" 0\nEXEC";
        assert_eq!(client.call(queued), "+OK | +QUEUED | *1 *1 :49");
        assert_eq!(client.call("BITFIELD a GET u8 0\nGETEX a"), "*1 :49 | $1");
        Ok::<_, Error>(())
    });
    held.unwrap();

    client.send("EVAL \"redis.call('SET', 'a', 2) while true do end\" 0\r\n");
    eventually(|| served.db.busy().writing);
    assert_eq!(other.call("GET a"), "$1");
    assert_eq!(other.eval("return redis.call('GET', 'a')"), "$1");
    eventually(|| other.call("SCRIPT KILL") == "+OK");
    assert!(client.reply().unwrap().starts_with(STOPPED));
    assert_eq!(other.call("GET a"), "$1");
}

#[test]
fn the_cache_is_bounded_and_evals_push_out_no_loaded_script() {
    let served = Served::new();
    let mut client = served.connect();
    let loaded = client.call("SCRIPT LOAD 'return 7'").split_off(1);
    let first = client.eval("return redis.sha1hex('return 8')").split_off(1);
    assert_eq!(client.call(&format!("EVAL 'return 8' 0\nEVALSHA {first} 0")), ":8 | :8");
    for number in 0..90 {
        client.call(&format!("EVAL 'return {number}{}' 0", " ".repeat(200_000)));
    }
    assert_eq!(client.call(&format!("SCRIPT EXISTS {loaded} {first}")), "*2 :1 :0");
    assert!(client.call(&format!("SCRIPT FLUSH\nEVALSHA {loaded} 0")).contains("NOSCRIPT"));
}
