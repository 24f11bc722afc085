//! Shipping, restoring and failing over, as an operator does them.

use std::fs;
use std::time::{Duration, Instant};

use super::wire::{Client, Process, eventually, http_get, metric};
use crate::sandbox::{Sandbox, expect};

fn wait_until_shipped(server: &Process) {
    let mut client = server.connect();
    wait_until_shipping(&mut client);
    eventually(|| client.info("shipping_sequence") == client.info("sequence"));
}

/// A server listens a moment before it starts its shipper.
fn wait_until_shipping(client: &mut Client) {
    eventually(|| client.call("INFO").contains("shipping_sequence"));
}

/// Kills a server under load and removes its directory. Returns how old the oldest lost write was.
pub fn lose_the_machine(sandbox: &Sandbox, store: &str) -> Duration {
    let server =
        Process::start(&mut sandbox.command(&format!("serve db --store {store} --ship 1s")));
    let (mut client, mut times) = (server.connect(), Vec::new());
    let mut shipped_once = 0;
    wait_until_shipping(&mut client);
    while shipped_once == 0 || client.info("shipping_sequence") == shipped_once {
        let bit = times.len();
        assert!(
            client
                .call(&format!("MULTI\nSETBIT a {bit} 1\nSETBIT b {bit} 1\nEXEC"))
                .ends_with(":0")
        );
        times.push(Instant::now());
        if shipped_once == 0 {
            shipped_once = client.info("shipping_sequence");
        }
    }
    let (reported, killed) = (client.info("shipping_sequence"), Instant::now());
    drop(server);
    fs::remove_dir_all(sandbox.path("db")).unwrap();

    sandbox.ok(&format!("restore {store} db"));
    let count: usize = sandbox.ok("query db a&b").trim().parse().unwrap();
    assert!(count as u64 >= reported);
    assert_eq!(sandbox.ok("query db a^b"), "0\n");
    assert_eq!(sandbox.ok("exec db BITPOS a 0"), format!("(integer) {count}\n"));
    times.get(count).map_or(Duration::ZERO, |time| killed - *time)
}

#[test]
fn a_restore_has_all_that_a_killed_server_reported_as_shipped() {
    lose_the_machine(&Sandbox::new(), "store");
}

#[test]
fn a_wrong_flushall_is_undone_in_one_command() {
    let sandbox = Sandbox::new();
    sandbox.ok("exec db SET a 1");
    sandbox.ok("ship db store");
    sandbox.ok("exec db SET b 1");
    let before = jiff::Timestamp::now();
    eventually(|| jiff::Timestamp::now().as_millisecond() > before.as_millisecond());
    sandbox.ok("exec db FLUSHALL");
    assert!(sandbox.ok("ship db store").starts_with("Shipped 2 records"));
    assert!(sandbox.ok("ship db store").starts_with("Shipped 0 records, 0 bytes"));
    let spans = expect(sandbox.command("snapshots store").output().unwrap(), 0).1;
    assert!(spans.contains("from 1 (") && spans.contains("to 3 ("), "{spans}");
    for (number, (flags, keys)) in
        [(format!(" --until-time {before}"), 2), (" --until-seq 1".into(), 1), (String::new(), 0)]
            .iter()
            .enumerate()
    {
        sandbox.ok(&format!("restore store {number}{flags}"));
        assert_eq!(sandbox.ok(&format!("exec {number} DBSIZE")), format!("(integer) {keys}\n"));
    }
    let late = sandbox.command("restore store latest --until-time 2199-01-01").output().unwrap();
    assert!(expect(late, 0).1.contains("ends before that time"));
    sandbox.fails("restore store late --until-seq 4", 1, "after record 3");
    sandbox.ok("verify store");
}

#[test]
fn a_failover_and_the_way_back() {
    let sandbox = Sandbox::new();
    let serve = |args: &str| Process::start(&mut sandbox.command(&format!("serve {args}")));
    let sees = |server: &Process, count| {
        eventually(|| server.connect().call("DBSIZE") == format!(":{count}"))
    };
    let refusal = |args| expect(sandbox.command(args).output().unwrap(), 1).0;
    let primary = serve("a --store store --ship 1s");
    primary.connect().call("SET one 1");
    wait_until_shipped(&primary);
    let (standby, metrics) = Process::with_metrics(&mut sandbox.command("serve b --follow store"));
    let third = serve("c --follow store");
    sees(&standby, 1);
    assert!(standby.connect().call("SET k 1").starts_with("-READONLY"));
    assert!(standby.connect().call("INFO").contains("role:slave"));
    assert!(http_get(metrics, "/healthz").1.starts_with("ok: standby"));
    assert!(refusal("exec b SET k 1").contains("standby"));

    drop((primary, third));
    assert!(refusal("exec c SET k 1").contains("standby"));
    let (primary, third) = (serve("a --store store --ship 1s"), serve("c --follow store"));
    primary.connect().call("SET two 1");
    sees(&standby, 2);
    drop(primary);
    sandbox.ok("exec a SET lost 1");
    assert_eq!(standby.connect().call("REPLICAOF NO ONE\nSET three 1"), "+OK | +OK");
    assert_eq!(metric(metrics, "standby"), 0.0);
    sees(&third, 3);

    let mut former = serve("a --store store --ship 1s");
    former.wait_for_event("records 3 to 3 never reached it");
    assert!(former.connect().call("SET k 1").contains("taken over"));
    drop(former);
    assert!(refusal("exec a SET k 1").contains("taken over"));
    sandbox.fails("serve a --port 0 --follow store", 1, "writes of its own");

    let back = serve("a2 --follow store");
    drop(standby);
    assert_eq!(back.connect().call("REPLICAOF NO ONE\nSET four 1"), "+OK | +OK");
    sees(&third, 4);
    sandbox.ok("diff a2 c");
    sandbox.ok("verify store");
}
