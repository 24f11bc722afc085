//! Passwords, limits, and clients that misbehave.

use std::io::Write;
use std::time::Duration;

use bitstrata::{Options, Server, ServerOptions};

use super::wire::{Served, encode, eventually};

const NOAUTH: &str = "-NOAUTH Authentication required.";
const WRONGPASS: &str = "-WRONGPASS invalid username-password pair or user is disabled.";

fn served(options: ServerOptions) -> Served {
    Served::with(Options::new(), options)
}

#[test]
fn an_empty_password_or_a_taken_port_is_refused() {
    let served = Served::new();
    let refusal = |address: &str, options| {
        Server::start(&served.db, address.parse().unwrap(), options).unwrap_err().to_string()
    };
    assert!(refusal("127.0.0.1:0", ServerOptions::new().password("")).contains("1 to 1024 bytes"));
    let taken = served.server.address().to_string();
    assert!(
        refusal(&taken, ServerOptions::new()).starts_with(&format!("cannot listen on {taken}"))
    );
}

#[test]
fn nothing_runs_before_the_password() {
    let served = served(ServerOptions::new().password("sesame"));
    let mut client = served.connect();
    for line in ["SET k v", "PING", "INFO", "MULTI", "SHUTDOWN", "COMMAND", "nonsense"] {
        assert_eq!(client.call(line), NOAUTH);
    }
    for line in ["AUTH sesam", "AUTH ''", "AUTH root sesame", "HELLO 3 AUTH default no"] {
        assert_eq!(client.call(&format!("{line}\nGET k")), format!("{WRONGPASS} | {NOAUTH}"));
    }
    assert!(client.call("HELLO 3").starts_with("-NOAUTH"));
    let large = format!("AUTH sesame\nSET k {}\nRESET\nGET k", "v".repeat(10_000));
    assert_eq!(client.call(&large), format!("+OK | +OK | +RESET | {NOAUTH}"));
    assert!(client.call("HELLO 3 AUTH default sesame\nSTRLEN k").ends_with(" | :10000"));
    assert!(!format!("{:?}", ServerOptions::new().password("sesame")).contains("sesame"));

    for (request, limit) in [("*11\r\n", "10 words"), ("*1\r\n$4097\r\n", "4096 bytes")] {
        let mut client = served.connect();
        client.send(request);
        let error =
            format!("-ERR Protocol error: the request is over the limit of {limit} before AUTH");
        assert_eq!(client.rest(), [error]);
    }
}

#[test]
fn a_client_that_gives_no_password_is_closed() {
    let served = served(ServerOptions::new().password("p").stall_timeout(Duration::from_secs(1)));
    let mut known = served.connect();
    assert_eq!(known.call("AUTH p"), "+OK");
    assert!(served.connect().rest().is_empty());
    assert_eq!(known.call("PING"), "+PONG");
}

#[test]
fn an_http_request_runs_no_command() {
    let served = Served::new();
    for head in
        ["POST / HTTP/1.1", "GET /k HTTP/1.0", "SET /k HTTP/1.1", "PRI * HTTP/2.0", "host: x"]
    {
        let mut client = served.connect();
        client.send(format!("{head}\r\nHost: localhost\r\n\r\nSET k v\r\n"));
        assert!(client.rest().is_empty(), "{head}");
    }
    assert_eq!(served.connect().call("DBSIZE\nSET k HTTP/1.1"), ":0 | +OK");
}

#[test]
fn a_clients_text_cannot_end_an_error_early() {
    let served = Served::new();
    let mut client = served.connect();
    for start in ["", "nope", "CLIENT", "HELLO 3", "CLIENT SETINFO x", "BS.COUNT", "EXPIRE k 1"] {
        let replies = client.call(&format!("{start} \"(\\r\\n+INJECTED\\r\\n\"\nPING"));
        assert!(replies.starts_with("-ERR") && replies.ends_with(" | +PONG"), "{replies}");
    }
}

#[test]
fn clients_past_the_limit_are_told_so() {
    let served = served(ServerOptions::new().max_clients(2));
    let (mut first, second) = (served.connect(), served.connect());
    assert_eq!(served.connect().rest(), ["-ERR max number of clients reached"]);
    drop(second);
    eventually(|| first.info("connected_clients") == 1);
    assert_eq!(served.connect().info("rejected_connections"), 1);
}

#[test]
fn a_client_that_does_not_read_is_paused_and_then_closed() {
    let options = ServerOptions::new().max_unread_bytes(1 << 20);
    let requests = format!("{}SET done 1\n", "GET k\n".repeat(1000));
    let flood = |served: &Served| {
        let (mut deaf, mut other) = (served.connect(), served.connect());
        assert_eq!(deaf.call("SETRANGE k 59999 x"), ":60000");
        deaf.send(&requests);
        assert_eq!(other.call("PING"), "+PONG");
        (deaf, other)
    };

    let patient = served(options.clone());
    let (mut deaf, mut other) = flood(&patient);
    eventually(|| other.info("mem_clients_normal") > 900_000);
    for _ in 0..100 {
        assert!(other.info("mem_clients_normal") < 3 << 20);
    }
    assert_eq!(other.call("EXISTS done"), ":0");
    assert!((0..1000).all(|_| deaf.reply().unwrap().len() == 60_001));
    assert_eq!(deaf.reply().unwrap(), "+OK");

    let strict = served(options.stall_timeout(Duration::from_millis(100)));
    let (_deaf, mut other) = flood(&strict);
    eventually(|| other.info("connected_clients") == 1);
    assert_eq!((other.call("EXISTS done"), other.info("mem_clients_normal")), (":0".into(), 0));
}

#[test]
fn a_client_that_reads_slowly_is_not_stalled() {
    use std::io::{Read, Write};

    let served = served(ServerOptions::new().stall_timeout(Duration::from_secs(2)));
    served.db.set_bit("big", 8 * (10 << 20) - 1, true).unwrap();
    let mut stream = std::net::TcpStream::connect(served.server.address()).unwrap();
    stream.write_all(b"GET big\r\nQUIT\r\n").unwrap();
    // Too little, in all, for the socket to be reported writable.
    let mut piece = vec![0; 16 << 10];
    for _ in 0..50 {
        stream.read_exact(&mut piece).unwrap();
        std::thread::sleep(Duration::from_millis(100));
    }
    let mut rest = Vec::new();
    stream.read_to_end(&mut rest).unwrap();
    assert!(rest.ends_with(b"\x01\r\n+OK\r\n"));
}

#[test]
fn all_clients_together_stay_within_the_memory_limit() {
    let served = served(ServerOptions::new().max_client_memory_bytes(4 << 20));
    let mut client = served.connect();
    let oom = "-OOM clients' requests and replies are over the server's memory limit";
    client.call("SETBIT huge 4294967295 1\nSETRANGE mib 1048575 x");
    let pattern = format!("KEYS {}", "?".repeat(100_000));
    for line in ["GET huge", "MGET mib mib mib", "SET huge x GET", "GETRANGE huge 0 -2", &pattern] {
        assert_eq!(client.call(line), oom, "{line:.20}");
    }
    assert_eq!(client.call("GETRANGE huge -1 -1"), "$\u{1}");
    assert!(client.call(&format!("MULTI\n{}EXEC", "GET mib\n".repeat(9))).ends_with(oom));

    // A request that is never finished holds its part, and leaves too little for another.
    let mut hoarder = served.connect();
    hoarder.send(&encode(&format!("SET a {}", "x".repeat(4 << 20)))[..3 << 20]);
    eventually(|| client.info("mem_clients_normal") > 5 << 19);
    let mut late = served.connect();
    // It may be closed before it has sent all.
    let _ = late.0.get_mut().write_all(&encode(&format!("SET b {}", "x".repeat(2 << 20))));
    assert!(late.rest().iter().all(|reply| reply == oom));
    assert_eq!(client.call("SET c small\nEXISTS a b"), "+OK | :0");
    drop(hoarder);
    eventually(|| client.info("mem_clients_normal") == 0);
}
