//! Metrics, Redis's own ways to watch a server, and the log.

use bitstrata::{Options, ServerOptions};

use super::wire::{Process, Served, eventually, http_get, metric};
use crate::sandbox::Sandbox;

#[test]
fn the_metrics_count_what_happened_and_show_no_key() {
    let options = ServerOptions::new().metrics(([127, 0, 0, 1], 0).into());
    let served = Served::with(Options::new(), options);
    let (mut client, address) = (served.connect(), served.server.metrics_address().unwrap());
    client.call(&"SETBIT secret 1 1\n".repeat(100));
    client.call("SET secret2 hidden\nINCR secret2\nsecret3\nMULTI\nGETBIT secret 1\nEXEC");
    served.db.flush().unwrap();
    eventually(|| metric(address, "commands_total{command=\"getbit\"}") == 1.0);
    for (name, expected) in [
        ("commands_total{command=\"setbit\"}", 100),
        ("command_errors_total{command=\"incr\"}", 1),
        ("error_replies_total", 2),
        ("keys", 2),
        ("flushes_total", 1),
        ("clients", 1),
        ("segment_bytes", served.db.counters().segment_bytes),
    ] {
        assert_eq!(metric(address, name), expected as f64, "{name}");
    }
    let page = http_get(address, "/metrics").1;
    assert!(!page.contains("secret") && !page.contains("hidden"));
    assert_eq!(http_get(address, "/secret").0, 404);
}

#[test]
fn info_counts_deadlines_and_commands() {
    let served = Served::new();
    let mut client = served.connect();
    client.call("SET a 1 EX 900\nSET b 1 EX 900\nSET c 1");
    served.db.flush().unwrap();
    client.call("PERSIST a\nSET d 1 EX 900\nEXPIRE b 800");
    eventually(|| client.call("INFO keyspace").contains("db0:keys=4,expires=2,"));
    assert!(client.call("INFO commandstats").contains("cmdstat_set:calls=4,"));
    assert!(client.info("used_memory") > 0);
    assert_eq!(client.info("blocked_clients"), 0);
}

#[test]
#[cfg(feature = "lua")]
fn a_slow_command_is_in_the_slow_log() {
    let served = Served::new();
    let mut client = served.connect();
    client.call("CLIENT SETNAME slow");
    let script = "local start = os.clock() while os.clock() - start < 0.05 do end";
    client.eval(script);
    let entry = client.call("SLOWLOG GET 1");
    assert!(
        entry.contains(&format!("*3 $EVAL ${script} $0")) && entry.ends_with("$slow"),
        "{entry}"
    );
    assert_eq!(client.call("SLOWLOG RESET\nSLOWLOG GET 0"), "+OK | *0");
}

#[test]
fn clients_are_listed_and_killed() {
    let served = Served::new();
    let (mut operator, mut other) = (served.connect(), served.connect());
    let id = other.call("CLIENT SETNAME web\nCLIENT ID").rsplit(':').next().unwrap().to_owned();
    let list = operator.call("CLIENT LIST");
    assert!(list.lines().count() == 2 && list.contains(" name=web "), "{list}");
    assert_eq!(operator.call("CLIENT KILL MAXAGE 0"), "-ERR maxage should be greater than 0");
    assert_eq!(operator.call(&format!("CLIENT KILL ID {id}")), ":1");
    assert!(other.rest().is_empty());
    assert_eq!(
        operator.call("CLIENT KILL TYPE normal\nCLIENT KILL 127.0.0.1:1"),
        ":0 | -ERR No such client"
    );
}

#[test]
fn bgsave_takes_a_snapshot_where_there_is_a_store() {
    assert!(Served::new().connect().call("BGSAVE").contains("no store"));
    let sandbox = Sandbox::new();
    let (mut server, metrics) =
        Process::with_metrics(&mut sandbox.command("serve db --store store --every 1d"));
    server.wait_for("Took");
    let mut client = server.connect();
    eventually(|| client.call("SET k 1\nBGSAVE").ends_with("+Background saving started"));
    server.wait_for("Took");
    assert_eq!(sandbox.ok("exec store GET k"), "\"1\"\n");
    eventually(|| client.info("rdb_bgsave_in_progress") == 0);
    assert_eq!(client.call("LASTSAVE"), format!(":{}", client.info("rdb_last_save_time")));
    assert!(metric(metrics, "snapshot_age_seconds") < 3600.0);
}

#[test]
fn the_log_has_times_and_levels_and_no_client_can_forge_a_line() {
    let sandbox = Sandbox::new();
    for format in ["text", "json"] {
        let mut command = sandbox.command(&format!("serve db --log-format {format}"));
        let mut server = Process::start(command.env("BITSTRATA_PASSWORD", "sesame"));
        let mut client = server.connect();
        client.call("AUTH \"x\\nFORGED\" guess");
        let failure = server.wait_for_event("password");
        assert!(!failure.contains("guess"), "{failure}");
        let mut lines = vec![failure];
        #[cfg(feature = "lua")]
        {
            client.call("AUTH sesame");
            client.eval("redis.log(redis.LOG_WARNING, 'from a script\\n\\27[2JFORGED')");
            lines.push(server.wait_for_event("from a script"));
            assert!(lines[1].contains("FORGED") && !lines[1].contains('\x1b'), "{lines:?}");
        }
        for line in lines {
            let (time, level) = if format == "json" {
                let fields: serde_json::Value = serde_json::from_str(&line).unwrap();
                (
                    fields["time"].as_str().unwrap().to_owned(),
                    fields["level"].as_str().unwrap().to_owned(),
                )
            } else {
                let mut words = line.split_whitespace();
                (words.next().unwrap().into(), words.next().unwrap().to_lowercase())
            };
            assert!(time.parse::<jiff::Timestamp>().is_ok() && level == "warn", "{line}");
        }
    }
}

#[test]
#[cfg(unix)]
fn systemd_is_told_once_the_server_is_ready() {
    let sandbox = Sandbox::new();
    let socket = std::os::unix::net::UnixDatagram::bind(sandbox.path("notify")).unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    let server =
        Process::start(sandbox.command("serve db").env("NOTIFY_SOCKET", sandbox.path("notify")));
    let expect = |state: &str| {
        let mut message = [0; 64];
        socket.recv(&mut message).unwrap();
        assert!(message.starts_with(state.as_bytes()));
    };
    expect("READY=1");
    super::wire::signal(&server.child, "TERM");
    expect("STOPPING=1");
}
