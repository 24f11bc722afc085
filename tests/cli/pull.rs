//! `pull`, from real Redis servers.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use bitstrata::redis::{PullOptions, Remote, Reply, pull};
use bitstrata::{Db, Deadlines, Series};

use crate::redis_server::{Connection, RedisServer};
use crate::sandbox::{Sandbox, expect};

fn call(redis: &mut Connection, line: &str) -> Reply {
    redis.call(&line.split(' ').collect::<Vec<_>>())
}

/// On whichever node has its key.
fn call_any(nodes: &mut [Connection], line: &str) -> Reply {
    let mut replies = nodes.iter_mut().map(|node| call(node, line));
    replies.find(|reply| !matches!(reply, Reply::Error(_))).expect(line)
}

/// Kills `pull --delete` at random beside a writer, until one run has been let to its end.
fn loses_no_bit(sandbox: &Sandbox, mut nodes: Vec<Connection>, source: &str) {
    let (mut rng, is_done) = (fastrand::Rng::with_seed(1), AtomicBool::new(false));
    let pull = format!("pull db {source} --match k:* --delete");
    let written = thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let (mut rng, mut written) = (fastrand::Rng::with_seed(2), BTreeSet::new());
            while !is_done.load(SeqCst) {
                let key = rng.u8(..40);
                let bit = rng.u64(..if key < 6 { 9_000_000 } else { 4000 });
                call_any(&mut nodes, &format!("SETBIT k:{key} {bit} 1"));
                written.insert((format!("k:{key}"), bit));
                thread::sleep(Duration::from_micros(300));
            }
            written
        });
        for _ in 0..12 {
            let mut run = sandbox.command(&pull).spawn().unwrap();
            thread::sleep(Duration::from_millis(rng.u64(..250)));
            run.kill().and_then(|()| run.wait()).unwrap();
        }
        let last = sandbox.command(&pull).output().unwrap();
        is_done.store(true, SeqCst);
        expect(last, 0);
        writer.join().unwrap()
    });
    let db = Db::open_read_only(sandbox.path("db")).unwrap();
    for (key, bit) in &written {
        let is_there = call_any(&mut nodes, &format!("GETBIT {key} {bit}")) == Reply::Integer(1);
        assert!(is_there || db.get_bit(key, *bit).unwrap(), "{key} has lost {bit}");
    }
    sandbox.ok(&pull);
    assert!(nodes.iter_mut().all(|node| call(node, "DBSIZE") == Reply::Integer(0)));
    db.refresh().unwrap();
    assert_eq!(db.view().keys("").map(|key| key.unwrap().count).sum::<u64>(), written.len() as u64);

    (0..9).for_each(|key| _ = call_any(&mut nodes, &format!("SETBIT d:{key} 7 1")));
    sandbox.ok(&format!("pull db {source} --match d:[0-5]"));
    call_any(&mut nodes, "SETBIT d:1 3 1");
    let found = expect(
        sandbox.command(&format!("diff db {source} --match d:* --csv")).output().unwrap(),
        1,
    )
    .0;
    let keys: BTreeSet<_> = found.lines().skip(1).map(|line| &line[..3]).collect();
    assert_eq!(Vec::from_iter(keys), ["d:1", "d:6", "d:7", "d:8"]);
}

#[test]
#[ignore = "needs BITSTRATA_TEST_REDIS"]
fn kills_lose_no_bit_of_one_server() {
    let server = RedisServer::start();
    loses_no_bit(&Sandbox::new(), vec![server.connect()], &server.url());
}

#[test]
#[ignore = "needs BITSTRATA_TEST_REDIS"]
fn kills_lose_no_bit_of_a_cluster() {
    let servers = [(); 3]
        .map(|()| RedisServer::with(&["--cluster-enabled", "yes", "--cluster-port", "OTHER"]));
    let mut create = servers[0].cli();
    create.args(["--cluster", "create"]).args(servers.iter().map(|it| it.address().to_string()));
    expect(create.arg("--cluster-yes").output().unwrap(), 0);
    let mut nodes: Vec<_> = servers.iter().map(RedisServer::connect).collect();
    for node in &mut nodes {
        while !matches!(call(node, "CLUSTER INFO"), Reply::Bulk(text) if text.starts_with(b"cluster_state:ok"))
        {
            thread::sleep(Duration::from_millis(50));
        }
    }
    loses_no_bit(&Sandbox::new(), nodes, &servers[1].url());
}

#[test]
#[cfg(feature = "tls")]
#[ignore = "needs BITSTRATA_TEST_REDIS and openssl"]
fn kills_lose_no_bit_over_tls() {
    let sandbox = Sandbox::new();
    for name in ["server", "other"] {
        let args = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.pem \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        );
        expect(
            std::process::Command::new("openssl")
                .args(args.split(' '))
                .current_dir(sandbox.path(""))
                .output()
                .unwrap(),
            0,
        );
    }
    let [certificate, key] =
        ["server.pem", "server.key"].map(|name| sandbox.path(name).display().to_string());
    let flags = [
        "--tls-port",
        "OTHER",
        "--tls-auth-clients",
        "no",
        "--tls-cert-file",
        &certificate,
        "--tls-key-file",
        &key,
    ];
    let server = RedisServer::with(&flags);
    let Reply::Array(setting) = call(&mut server.connect(), "CONFIG GET tls-port") else {
        panic!()
    };
    let Reply::Bulk(port) = &setting[1] else { panic!() };
    let url = format!("rediss://127.0.0.1:{}", str::from_utf8(port).unwrap());
    sandbox.fails(&format!("pull db {url} --match * --cacert other.pem"), 1, "certificate");
    loses_no_bit(&sandbox, vec![server.connect()], &format!("{url} --cacert server.pem"));
}

#[test]
#[ignore = "needs BITSTRATA_TEST_REDIS"]
fn a_late_event_is_added_to_an_archived_day_with_few_rights() {
    let (server, sandbox) = (RedisServer::start(), Sandbox::new());
    let mut redis = server.connect();
    let today = Series::new("a").unwrap();
    let today = today.key(today.day_of(std::time::SystemTime::now()).unwrap()).unwrap();
    call(&mut redis, "ACL SETUSER night on >secret ~a:* +@read +@transaction +unlink -@dangerous");
    for line in [
        "SETRANGE a:20250101 0 many",
        "EXPIRE a:20250101 9000",
        &format!("SETBIT {today} 1 1"),
        "SET a:note 1",
    ] {
        call(&mut redis, line);
    }
    let pull = |flags: &str| {
        let url = server.url().replace("//", "//night@");
        let args = format!("pull db {url} --series a --older-than 1d --delete{flags}");
        sandbox.command(&args).env("REDISCLI_AUTH", "secret").output().unwrap()
    };
    assert!(expect(pull(""), 1).1.contains("--deadlines keep|lift"));
    expect(pull(" --deadlines lift"), 0);
    sandbox.ok("archive db store --match a:*");

    call(&mut redis, "SETBIT a:20250101 1 1");
    assert!(expect(pull(""), 0).0.contains("0 changed here"));
    assert!(sandbox.ok("keys db --csv").ends_with(",cold\n"));
    call(&mut redis, "SETBIT a:20250101 6 1");
    call(&mut redis, "EXPIRE a:20250101 9000");
    expect(pull(" --deadlines keep"), 0);
    assert_eq!(
        sandbox.ok("exec db GET a:20250101") + &sandbox.ok("exec db TTL a:20250101"),
        "\"oany\"\n(integer) -1\n"
    );
    assert_eq!(call(&mut redis, "DBSIZE"), Reply::Integer(2));

    call(&mut redis, "ACL SETUSER night -multi");
    call(&mut redis, "SETBIT a:20250102 1 1");
    assert!(expect(pull(""), 1).1.contains("NOPERM"));
    assert_eq!(call(&mut redis, "EXISTS a:20250102"), Reply::Integer(1));
}

#[test]
#[ignore = "needs BITSTRATA_TEST_REDIS"]
fn what_is_not_taken_or_is_overwritten_is_named_and_stays_in_redis() {
    let (server, sandbox) = (RedisServer::start(), Sandbox::new());
    let mut redis = server.connect();
    for line in ["SET mapped x", "SET filter x", "SET plain x", "HSET profile a 1"] {
        call(&mut redis, line);
    }
    for line in ["BS.ADD mapped ann", "BF.ADD filter a", "SET plain y"] {
        sandbox.ok(&format!("exec db {line}"));
    }
    let run = |flags: &str, status| {
        expect(
            sandbox.command(&format!("pull db {} {flags}", server.url())).output().unwrap(),
            status,
        )
        .1
    };
    assert!(run("--match plain --replace", 0).contains("were replaced: \"plain\""));
    let said = run("--match * --delete", 1);
    assert!(
        said.contains("1 key of the type hash: \"profile\"")
            && said.contains("\"filter\", \"mapped\""),
        "{said}"
    );
    assert_eq!(call(&mut redis, "DBSIZE"), Reply::Integer(3));
    assert_eq!(sandbox.ok("query db mapped --ids"), "ann\n");
}

#[test]
#[cfg(feature = "server")]
fn nothing_is_pulled_from_a_bitstrata() {
    use crate::serve::wire::Process;

    let sandbox = Sandbox::new();
    let server = Process::start(&mut sandbox.command("serve db"));
    server.connect().call("BS.ADD people ann");
    for (db, flag) in [("db", " --delete"), ("other", " --delete"), ("other", "")] {
        let pull = format!("pull {db} redis://{} --match *{flag}", server.address);
        sandbox.fails(&pull, 1, "is a bitstrata");
    }
    assert_eq!(server.connect().call("EXISTS people"), ":1");
    let shy = Process::start(&mut sandbox.command("serve shy --deny info bs.add"));
    let pull = format!("pull shy redis://{} --match * --delete", shy.address);
    sandbox.fails(&pull, 1, "is a bitstrata");
}

#[test]
#[ignore = "needs BITSTRATA_TEST_REDIS"]
fn text_a_hyperloglog_or_a_counter_is_not_merged() {
    let (server, sandbox) = (RedisServer::start(), Sandbox::new());
    let mut redis = server.connect();
    call(&mut redis, "SET h HYLL-sixteen-bytes-a");
    call(&mut redis, "MSET hits 8 grown 7 name bob flag N late @@");
    sandbox.ok("exec db MSET h HYLL-sixteen-bytes-b hits 4 grown 3 name alice flag Y late !a");
    let pull = format!("pull db {} --match * --delete", server.url());
    assert!(expect(sandbox.command(&pull).output().unwrap(), 1).1.contains("HyperLogLogs"));
    assert_eq!(call(&mut redis, "EXISTS h hits name flag"), Reply::Integer(4));
    let held = sandbox.ok("exec db --csv MGET hits grown name flag late");
    assert_eq!(held.replace('"', ""), "4,7,alice,Y,aa\n");
    assert!(sandbox.ok("exec db GET h").contains("bytes-b"));
}

#[test]
#[ignore = "needs BITSTRATA_TEST_REDIS"]
fn a_deadline_that_is_lifted_between_the_read_and_the_deletion_is_lifted_here() {
    let (server, sandbox) = (RedisServer::start(), Sandbox::new());
    let (mut redis, db) = (server.connect(), Db::open(sandbox.path("db")).unwrap());
    call(&mut redis, "SET k x EX 1000");
    let remote = Remote::new(&server.url()).unwrap();
    let options = PullOptions::matching(["k"]).deadlines(Deadlines::Keep).delete(true);
    let pulled = thread::scope(|scope| {
        // The pull reads the key, and then waits for this transaction.
        let pulling = db.transaction(|_| {
            let pulling = scope.spawn(|| pull(&db, &remote, &options));
            let is_read = |stats: Reply| {
                matches!(stats, Reply::Bulk(text) if String::from_utf8_lossy(&text).contains("pexpiretime:calls=2,"))
            };
            while !is_read(call(&mut redis, "INFO commandstats")) {
                assert!(!pulling.is_finished());
                thread::sleep(Duration::from_millis(1));
            }
            assert_eq!(call(&mut redis, "PERSIST k"), Reply::Integer(1));
            Ok::<_, bitstrata::Error>(pulling)
        });
        pulling.unwrap().join().unwrap().unwrap()
    });
    assert_eq!(pulled.deleted, 1);
    assert_eq!(db.get("k").unwrap().unwrap().deadline(), None);
}

#[test]
#[ignore = "needs BITSTRATA_TEST_REDIS"]
fn kept_deadlines_are_exact_so_that_diff_finds_nothing() {
    let (server, sandbox) = (RedisServer::start(), Sandbox::new());
    let mut redis = server.connect();
    for n in 0..200 {
        call(&mut redis, &format!("SET k{n} x EX 100000"));
    }
    let url = server.url();
    sandbox.ok(&format!("pull db {url} --match k* --deadlines keep"));
    sandbox.ok(&format!("diff db {url}"));
}
