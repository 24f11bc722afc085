//! Mapped ids, filters and what clients expect of a connection.

use std::fs;

use bitstrata::redis::export;

use super::wire::{Client, Served};
use crate::sandbox::{Sandbox, expect};

#[test]
fn mapped_ids_and_days_are_written_over_the_wire() {
    let served = Served::new();
    let mut client = served.connect();
    let lines = "BS.ADD beta ann bob ann\nBS.REMOVE beta bob eve\nBS.HAS beta ann\nBS.HAS beta eve";
    assert_eq!(client.call(lines), ":2 | :1 | :1 | :0");
    assert_eq!(served.db.view().offset_of("eve").unwrap(), None);
    assert!(client.call("SETBIT plain 1 1\nBS.ADD plain ann").starts_with(":0 | -ERR"));

    let lines =
        "BS.MARK a 2025-01-31 ann eve\nBS.MARK a 2025-01-31 ann\nBS.PAGE 'a[2025-01-31] & beta' 0";
    assert_eq!(client.call(lines), ":2 | :0 | *2 $0 *1 $ann");
    let lines = "SETBIT n:20250101 1 1\nBS.MARK n 2025-01-02 7\nGETBIT n:20250102 7";
    assert_eq!(client.call(lines), ":0 | :1 | :1");
    assert!(client.call("BS.MARK n 2025-01-02 ann").contains("must be a number"));
    assert_eq!(client.call("BS.MARK z TODAY[Asia/Tokyo] ann\nBS.MARK z TODAY bob"), ":1 | :1");
    assert!(client.call("BS.MARK z TODAY[Europe/Paris] eve").starts_with("-ERR"));

    let lines = "BS.SETRANGE r 5 70000 1\nBS.SETRANGE r 0 9 0\nBITCOUNT r\nBITPOS r 1";
    assert_eq!(client.call(lines), ":69996 | :5 | :69991 | :10");
}

#[test]
fn a_filter_tells_its_size_and_how_full_it_is() {
    let served = Served::new();
    let mut client = served.connect();
    assert_eq!(client.call("BF.INSERT f NOCREATE ITEMS a\nBF.CARD f"), "-ERR not found | :0");
    assert_eq!(client.call("BF.INSERT f CAPACITY 5000 ERROR 0.001 ITEMS a b a"), "*3 :1 :1 :0");
    assert_eq!(client.call("BF.CARD f\nBF.INFO f CAPACITY"), ":2 | *1 :5000");
    assert!(client.call("BF.INFO f").ends_with("+Number of items inserted :2 +Expansion rate $-1"));
}

#[test]
#[cfg(feature = "lua")]
fn a_filter_stays_a_filter_through_export_and_the_feed() {
    let sandbox = Sandbox::new();
    sandbox.ok("config db keep-logs 1d");
    sandbox.ok("exec db BF.INSERT f CAPACITY 500 ERROR 0.001 ITEMS a b");
    let pipe = |client: &mut Client, commands: &[u8]| {
        client.send([commands, b"ECHO end\r\n"].concat());
        while let Some(reply) = client.reply().filter(|reply| reply != "$end") {
            assert!(!reply.contains("-ERR"), "{reply}");
        }
    };
    for command in ["export db --match * --format resp", "log db --format resp"] {
        let (served, output) = (Served::new(), sandbox.command(command).output().unwrap());
        let (mut client, diff) =
            (served.connect(), format!("diff db redis://{}", served.server.address()));
        pipe(&mut client, &output.stdout);
        assert_eq!(client.call("BF.MEXISTS f a b c\nBF.INFO f CAPACITY"), "*3 :1 :1 :0 | *1 :500");
        sandbox.ok(&diff);

        let bytes = served.db.get("f").unwrap().unwrap().to_bytes().unwrap();
        served.db.put("f", &bytes).unwrap();
        assert!(expect(sandbox.command(&diff).output().unwrap(), 1).0.contains("bloom"));
    }

    let (db, mut commands) = (bitstrata::Db::open(sandbox.path("db")).unwrap(), Vec::new());
    export(&db.view(), "*", &mut commands).unwrap();
    fs::write(sandbox.path("f.resp"), commands).unwrap();
    sandbox.ok("replay copy f.resp");
    sandbox.ok("diff db copy");
}

#[test]
fn replies_can_be_turned_off_and_the_connection_describes_itself() {
    let served = Served::new();
    let mut client = served.connect();
    client.send("CLIENT REPLY OFF\r\nINCR n\r\nCLIENT REPLY ON\r\nCLIENT REPLY SKIP\r\nINCR n\r\nINCR n\r\n");
    assert_eq!([(); 2].map(|()| client.reply().unwrap()), ["+OK", ":3"]);
    client.send("CLIENT REPLY SKIP\r\nCLIENT KILL ID 9999\r\nPING\r\n");
    assert_eq!(client.reply().unwrap(), "+PONG");
    assert_eq!(client.call("ROLE"), "*3 $master :0 *0");
    assert!(client.call("AUTH p").contains("without any password configured"));
    let info = client.call("CLIENT INFO");
    for field in
        "age idle db sub psub multi qbuf qbuf-free obl argv-mem oll omem tot-mem".split(' ')
    {
        assert!(info.contains(&format!(" {field}=")), "{field}: {info}");
    }
    assert!(client.call("HSET h a 1").contains("none of Redis's other types"));
}
