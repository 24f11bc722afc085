//! The limit on what all clients hold: long replies, and clients that do not read.

use std::num::NonZero;
use std::time::Duration;

use bitstrata::{Options, ServerOptions};

use super::wire::{Client, Served, encode, eventually};

const OOM: &str = "-OOM clients' requests and replies are over the server's memory limit";
const HELD: &str = "mem_clients_normal";
const MIB: usize = 1 << 20;
/// Longer than any test.
const NEVER: Duration = Duration::from_secs(3600);

fn served(limit_mib: usize, stall_timeout: Duration) -> Served {
    let options = ServerOptions::new().max_client_memory_bytes(limit_mib * MIB);
    Served::with(
        Options::new(),
        options.stall_timeout(stall_timeout).threads(NonZero::<usize>::MIN),
    )
}

/// Clients that have sent this, and read nothing.
fn deaf_clients(served: &Served, count: usize, requests: &str) -> Vec<Client> {
    let mut clients: Vec<_> = (0..count).map(|_| served.connect()).collect();
    clients.iter_mut().for_each(|client| client.send(requests));
    clients
}

/// Makes `big`, which is far more than a socket's buffers take.
fn with_big_key(served: &Served) -> Client {
    let mut client = served.connect();
    client.call(&format!("SETRANGE big {} x", 24 * MIB - 1));
    client
}

#[test]
fn a_list_that_outgrows_the_limit_is_refused() {
    let served = served(1, NEVER);
    let names: Vec<_> = (0..2000).map(|number| format!("{number:01000}")).collect();
    served.db.transaction(|tx| names.iter().try_for_each(|name| tx.put(name, b"v"))).unwrap();
    served.db.transaction(|tx| tx.set_mapped("mapped", &names)).unwrap();
    served.db.set_bits("plain", 0..100_000).unwrap();

    let mut client = served.connect();
    for line in [
        "KEYS *",
        "SCAN 0 COUNT 1000000",
        "BS.PAGE mapped 0 COUNT 2000",
        "BS.PAGE plain 0 COUNT 100000",
        &format!("MGET{}", " x".repeat(20_000)),
        &format!("BF.MADD filter{}", " x".repeat(20_000)),
        &format!("ECHO {}", "x".repeat(600_000)),
    ] {
        let reply = client.call(line);
        assert!(reply == OOM, "{line:.30}: {reply:.30}");
    }
    assert_eq!(client.call("EXISTS filter"), ":0");
    assert!(client.call("KEYS *00").starts_with("*20 "));
    let replies = client.call("MULTI\nSETBIT k 1 1\nKEYS *\nGETBIT k 1\nEXEC");
    assert!(replies.ends_with(&format!("*3 :0 {OOM} :1")), "{replies:.200}");
    eventually(|| client.info(HELD) == 0);
}

#[test]
fn a_transaction_whose_replies_outgrow_the_limit_writes_nothing() {
    let served = served(1, NEVER);
    let mut client = served.connect();
    let replies = client.call(&format!("MULTI\nSET k v\n{}EXEC\nGET k", "COMMAND\n".repeat(400)));
    assert!(replies.ends_with("is over the limit of 1048576 bytes | $-1"), "{replies}");
}

#[test]
#[cfg(feature = "lua")]
fn a_script_in_a_transaction_does_not_lift_the_limit() {
    let served = served(1, NEVER);
    let queued = format!("MULTI\nEVAL \"return 1\" 0\n{}EXEC", "COMMAND\n".repeat(400));
    let replies = served.connect().call(&queued);
    assert!(replies.ends_with("is over the limit of 1048576 bytes"), "{replies:.200}");
}

#[test]
fn unread_replies_are_not_kept_for_ever() {
    let served = served(64, Duration::from_millis(100));
    let mut other = with_big_key(&served);
    let _deaf = deaf_clients(&served, 1, "GET big\n");
    eventually(|| {
        other.info("total_connections_received") == 2 && other.info("connected_clients") == 1
    });
    assert_eq!(other.info(HELD), 0);
}

#[test]
fn a_client_that_reads_gets_the_memory_of_those_that_do_not() {
    let served = served(64, NEVER);
    let mut reader = with_big_key(&served);
    let _deaf = deaf_clients(&served, 1, "GET big\n");
    eventually(|| reader.info(HELD) > 16 * MIB as u64);
    eventually(|| reader.call("GET big").len() == 24 * MIB + 1);
    assert_eq!(reader.info("connected_clients"), 1);
}

#[test]
fn pipelines_pause_while_memory_is_tight_and_lose_no_reply() {
    let served = served(16, NEVER);
    let mut other = served.connect();
    other.call("SETRANGE k 59999 x");
    let deaf = deaf_clients(&served, 4, &"GET k\n".repeat(400));
    eventually(|| other.info(HELD) > 12 * MIB as u64);
    for _ in 0..100 {
        assert!(other.info(HELD) < 15 * MIB as u64);
    }
    assert_eq!(other.call("GET k").len(), 60_001);
    for mut client in deaf {
        assert!((0..400).all(|_| client.reply().unwrap().len() == 60_001));
    }
}

#[test]
fn an_abandoned_request_gives_way_to_a_client_that_needs_its_memory() {
    let served = served(4, Duration::from_millis(100));
    let (mut client, mut hoarder) = (served.connect(), served.connect());
    client.call("SETRANGE mib 1048575 x");
    hoarder.send(&encode(&format!("SET a {}", "x".repeat(4 * MIB)))[..3 * MIB]);
    eventually(|| client.info(HELD) > 5 << 19);
    eventually(|| client.call("GET mib").len() == MIB + 1);
    assert!(hoarder.rest().is_empty());
}
