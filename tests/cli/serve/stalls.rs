//! Commands that could keep other clients waiting while many keys are due.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use bitstrata::internals::FakeClock;
use bitstrata::{Options, ServerOptions};

use super::watched_disk::WatchedDisk;
use super::wire::{Served, eventually};

#[test]
fn info_does_not_look_for_the_keys_that_are_due() {
    let clock = Arc::new(FakeClock::new(1_000_000));
    let options = Options::new().clock(clock.clone()).background(false);
    let served = Served::with(options, ServerOptions::new());
    let mut client = served.connect();
    client.call("SET due 1 PX 50\nSET kept 1");
    clock.advance(51);
    assert_eq!(
        client.call("INFO keyspace\nDBSIZE"),
        "$# Keyspace\r\ndb0:keys=2,expires=1,avg_ttl=0\r\n | :1"
    );
}

#[test]
fn a_transaction_lists_keys_only_after_its_commit() {
    let disk = Arc::new(WatchedDisk::default());
    let options = Options::new().file_system(disk.clone()).background(false);
    let served = Served::with(options, ServerOptions::new());
    let mut names = (0..1000).map(|number| format!("{number:01000}"));
    served.db.transaction(|tx| names.try_for_each(|name| tx.put(name, b"v"))).unwrap();

    let (mut lister, mut other) = (served.connect(), served.connect());
    lister.call("MULTI\nKEYS *\nSET k v");
    let hang = disk.files.appends.write().unwrap();
    lister.send("EXEC\n");
    eventually(|| disk.files.has_hung.load(SeqCst));
    let held_bytes = other.info("mem_clients_normal");
    drop(hang);
    assert_eq!(held_bytes, 0, "the list was made under the writers' lock");
    let reply = lister.reply().unwrap();
    assert!(reply.starts_with("*2 *1000 ") && reply.ends_with("999 +OK"));
}

#[test]
fn a_client_that_is_killed_while_it_waits_for_the_lock_writes_nothing() {
    let served = Served::new();
    let (mut victim, mut operator) = (served.connect(), served.connect());
    let kill = format!("CLIENT KILL ID {}", &victim.call("CLIENT ID")[1..]);
    let held = served.db.transaction(|_| {
        victim.send("SETBIT killed 1 1\n");
        // If the write has not been read by then, it is dropped all the same.
        std::thread::sleep(std::time::Duration::from_millis(50));
        Ok::<_, bitstrata::Error>(operator.call(&kill))
    });
    assert_eq!(held.unwrap(), ":1");
    assert_eq!(victim.reply(), None);
    assert_eq!(operator.call("EXISTS killed"), ":0");
}

#[test]
fn each_count_in_a_transaction_sees_just_the_writes_before_it() {
    let served = Served::new();
    let steps: String = (1..=20).map(|key| format!("SET {key} v\nDBSIZE\nKEYS {key}\n")).collect();
    let wanted: String = (1..=20).map(|key| format!(" +OK :{key} *1 ${key}")).collect();
    let replies = served.connect().call(&format!("MULTI\n{steps}EXEC\nPING"));
    assert!(replies.ends_with(&format!("*60{wanted} | +PONG")), "{replies}");
}
