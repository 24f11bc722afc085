//! INFO. A figure that the server does not have is left out.

use std::sync::atomic::Ordering::Relaxed;

use super::config::durability;
use super::{Context, entries};
use crate::engine::unix_ms;
use crate::redis::Reply;
use crate::redis::args::{Args, is};
use crate::redis::reply::Outcome;
use crate::server::process;
use crate::server::shared::Shared;

/// The release whose replies the commands give. Clients choose their commands by it.
pub const REDIS_VERSION: &str = "8.8.0";

type Section = fn(&Context<'_>) -> Outcome<Vec<String>>;

const SECTIONS: [(&str, Section); 9] = [
    ("Server", |it| Ok(server(it.shared))),
    ("Clients", |it| Ok(clients(it.shared))),
    ("Memory", |it| Ok(memory(it.shared))),
    ("Persistence", |it| Ok(persistence(it.shared))),
    ("Stats", |it| Ok(stats(it.shared))),
    ("Replication", |it| Ok(replication(it.shared))),
    ("Commandstats", |it| Ok(commands(it.shared))),
    ("Cluster", |_| Ok(vec!["cluster_enabled:0".into()])),
    ("Keyspace", keyspace),
];

pub fn info(context: Context<'_>, args: Args<'_>) -> Outcome {
    let is_named = |name| args[1..].iter().any(|word| is(word, name));
    let is_wanted = |name| {
        let is_default = (args.len() == 1 || is_named("default")) && name != "Commandstats";
        is_default || is_named("all") || is_named("everything") || is_named(name)
    };
    let sections = SECTIONS.into_iter().filter(|it| is_wanted(it.0)).map(|(name, fields)| {
        let lines = fields(&context)?.into_iter().map(|field| field + "\r\n");
        Ok(format!("# {name}\r\n{}", lines.collect::<String>()))
    });
    Ok(Reply::text(sections.collect::<Outcome<Vec<_>>>()?.join("\r\n")))
}

fn server(shared: &Shared) -> Vec<String> {
    vec![
        format!("redis_version:{REDIS_VERSION}"),
        "server_name:bitstrata".into(),
        format!("bitstrata_version:{}", env!("CARGO_PKG_VERSION")),
        "redis_mode:standalone".into(),
        format!("arch_bits:{}", usize::BITS),
        format!("process_id:{}", std::process::id()),
        format!("tcp_port:{}", shared.port),
        format!("uptime_in_seconds:{}", shared.started.elapsed().as_secs()),
    ]
}

fn clients(shared: &Shared) -> Vec<String> {
    vec![
        format!("connected_clients:{}", shared.clients.load(Relaxed)),
        format!("maxclients:{}", shared.options.max_clients),
        // No command here waits for a key.
        "blocked_clients:0".into(),
    ]
}

fn memory(shared: &Shared) -> Vec<String> {
    let (held_bytes, memory) = (shared.budget.held_bytes(), process::memory());
    let known = || shared.db.counters().memtable_bytes + held_bytes as u64;
    let used = memory.as_ref().map_or_else(known, |memory| memory.heap_bytes);
    let mut fields = vec![
        format!("used_memory:{used}"),
        format!("used_memory_human:{:.2}M", used as f64 / f64::from(1 << 20)),
        "maxmemory:0".into(),
        "maxmemory_policy:noeviction".into(),
        format!("mem_clients_normal:{held_bytes}"),
    ];
    fields.extend(memory.map(|memory| format!("used_memory_rss:{}", memory.resident_bytes)));
    fields
}

fn persistence(shared: &Shared) -> Vec<String> {
    let (health, counters, copies) = (shared.db.health(), shared.db.counters(), shared.db.copies());
    let snapshot = shared.last_snapshot.lock().clone();
    let word = |is_failing| if is_failing { "err" } else { "ok" };
    let is_saving = shared.wants_snapshot.load(Relaxed) || shared.is_saving.load(Relaxed);
    let mut fields = vec![
        "loading:0".into(),
        "aof_enabled:1".into(),
        format!(
            "aof_last_write_status:{}",
            word(health.refusal.is_some() && copies.standby.is_none())
        ),
        format!("rdb_bgsave_in_progress:{}", u8::from(is_saving)),
        format!("rdb_last_bgsave_status:{}", word(matches!(snapshot, Some(Err(_))))),
        format!("durability:{}", durability(shared)),
        format!("sequence:{}", counters.sequence),
        format!("stored_bytes:{}", counters.segment_bytes + counters.log_bytes),
    ];
    fields.extend(
        copies.last_snapshot.map(|it| format!("rdb_last_save_time:{}", unix_ms(it) / 1000)),
    );
    let refusal = health.refusal.or(shared.db.writes().err());
    fields.extend(status("writes", "refused", refusal));
    fields.extend(status("maintenance", "failing", health.maintenance));
    fields.extend(match snapshot {
        Some(outcome) => status("snapshot", "failing", outcome.err()),
        None => vec!["snapshot_status:none".into()],
    });
    fields
}

fn stats(Shared { counters, tally, .. }: &Shared) -> Vec<String> {
    let figures = [
        ("total_connections_received", &counters.connections),
        ("total_commands_processed", &counters.commands),
        ("rejected_connections", &counters.rejected),
        ("total_error_replies", &tally.error_replies),
        ("acl_access_denied_auth", &tally.failed_auths),
    ];
    figures.map(|(name, counter)| format!("{name}:{}", counter.load(Relaxed))).into()
}

fn replication(shared: &Shared) -> Vec<String> {
    let copies = shared.db.copies();
    let role = if copies.standby.is_some() { "slave" } else { "master" };
    let mut fields = vec![format!("role:{role}"), "connected_slaves:0".into()];
    if let Some(standby) = &copies.standby {
        let link = if standby.failure.is_none() { "up" } else { "down" };
        fields.push(format!("master_link_status:{link}"));
    }
    for (name, progress) in [("shipping", copies.shipping), ("standby", copies.standby)] {
        let Some(progress) = progress else { continue };
        fields.push(format!("{name}_sequence:{}", progress.sequence));
        fields.push(format!("{name}_lag_ms:{}", progress.behind.as_millis()));
        fields.extend(status(name, "failing", progress.failure));
    }
    fields
}

fn commands(shared: &Shared) -> Vec<String> {
    let lines = entries().zip(&shared.tally.commands).filter_map(|((name, ..), tally)| {
        let [calls, failures, nanoseconds] =
            [&tally.calls, &tally.failures, &tally.nanoseconds].map(|it| it.load(Relaxed));
        let each = nanoseconds.checked_div(calls)? as f64 / 1000.0;
        let usec = nanoseconds / 1000;
        Some(format!(
            "cmdstat_{name}:calls={calls},usec={usec},usec_per_call={each:.2},failed_calls={failures}"
        ))
    });
    lines.collect()
}

/// As in Redis, expired keys count until they are swept.
fn keyspace(Context { shared, view, .. }: &Context<'_>) -> Outcome<Vec<String>> {
    Ok(match view.with_expired().key_count()? {
        0 => Vec::new(),
        // A damaged index must not hide the figures that tell of the damage.
        keys => match shared.deadlines.count(view) {
            Ok(expires) => vec![format!("db0:keys={keys},expires={},avg_ttl=0", expires.min(keys))],
            Err(_) => vec![format!("db0:keys={keys}")],
        },
    })
}

/// A cause may hold a path or a key, which must not start a line of its own.
fn status(name: &str, bad: &str, cause: Option<crate::Error>) -> Vec<String> {
    let Some(cause) = cause else { return vec![format!("{name}_status:ok")] };
    let cause = cause.to_string().replace(char::is_control, " ");
    vec![format!("{name}_status:{bad}"), format!("{name}_error:{cause}")]
}
