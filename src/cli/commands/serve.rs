//! `bitstrata serve`

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use anyhow::{Context, ensure};

use crate::cli::events::Logging;
use crate::cli::output::tell;
use crate::cli::rounds::{keep_following, keep_shipping, tell_of_snapshot};
use crate::cli::schedule::Schedule;
use crate::cli::signals::{Signals, notify};
use crate::cli::source::{Source, database};
use crate::cli::{Exit, usage_error};
use crate::{Db, Options, Server, ServerOptions, Shipper, Standby, Store};

const PASSWORD_VARIABLE: &str = "BITSTRATA_PASSWORD";
/// Clients must not take the descriptors that a flush needs, or writes would stop.
const DATABASE_DESCRIPTORS: u64 = 512;

#[derive(clap::Args)]
#[command(
    after_help = "DB is made if it is missing. SIGTERM, Ctrl-C or SHUTDOWN closes it cleanly."
)]
pub struct Args {
    /// The database directory or, with --read-only, a store
    db: PathBuf,
    /// The IP address to listen on; any but a loopback one needs a password
    #[arg(long, value_name = "ADDRESS", default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind: IpAddr,
    /// The port; 0 takes any free one
    #[arg(long, value_name = "N", default_value_t = 6379)]
    port: u16,
    /// What a write survives once its reply is sent
    #[arg(long, value_name = "LEVEL", value_enum, default_value_t = Durability::Process)]
    durability: Durability,
    /// A file whose one line is the password [default: BITSTRATA_PASSWORD, or none]
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// A file with a second password, whose clients can only read
    #[arg(long, value_name = "FILE")]
    read_password_file: Option<PathBuf>,
    /// Refuse these commands, in MULTI and in scripts too; 'CLIENT|KILL' names a subcommand
    #[arg(long, value_name = "COMMAND", num_args = 1.., value_delimiter = ',')]
    deny: Vec<String>,
    /// Take no lock and refuse writes, so that it can run beside a writer or on a store
    #[arg(long, conflicts_with = "stores")]
    read_only: bool,
    /// The store's snapshot to serve, or `archive` for its archived keys [default: the newest]
    #[arg(long, value_name = "NAME", requires = "read_only")]
    snapshot: Option<String>,
    /// Serve /metrics and /healthz over HTTP, with no password
    #[arg(long, value_name = "ADDRESS:PORT")]
    metrics: Option<SocketAddr>,
    /// Do not let other subcommands write through this server
    #[arg(long)]
    no_socket: bool,
    /// How many threads serve the sockets [default: half of the cores, up to 8]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The most connections at once
    #[arg(long, value_name = "N", default_value = "10000")]
    max_clients: NonZeroUsize,
    /// The most memory in all clients' requests and replies together [default: 2048]
    #[arg(long, value_name = "MIB")]
    max_client_memory: Option<NonZeroUsize>,
    #[command(flatten)]
    schedule: Schedule,
    #[command(flatten)]
    pub logging: Logging,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Durability {
    /// A clean stop; after a second, anything
    Buffered,
    /// The death of the server; after a second, a power cut too
    Process,
    /// A power cut
    Disk,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let (mut options, store) = (server_options(&args)?, args.schedule.store()?);
    let signals = Signals::listen()?;
    let (db, standby) = open(&args, store.as_ref())?;
    if let Some(standby) = &standby {
        options = options.standby(standby.clone());
    }
    let options = options.takes_snapshots(store.is_some());
    let server = Server::start(&db, SocketAddr::new(args.bind, args.port), options)?;
    server.metrics_address().inspect(|address| tell(&format!("Metrics are on {address}.")));
    tell(&format!("Listening on {}.", server.address()));
    notify(true);

    let shipper = thread::scope(|scope| {
        let copies = scope.spawn(|| {
            let is_primary = standby.as_ref().is_none_or(|it| keep_following(it, &signals));
            keep_copies(
                &args.schedule,
                &db,
                store.as_ref().filter(|_| is_primary)?,
                &server,
                &signals,
            )
        });
        while server.is_running() && signals.tick() {
            if signals.take_reload() {
                reload(&args, &server);
            }
        }
        signals.stop();
        notify(false);
        tell("Stopping, once the work that has begun is done.");
        // Or clients would go on writing for as long as a snapshot takes.
        server.begin_to_stop();
        copies.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause))
    });
    let stopped = server.stop();
    // Closed first, so that no guest's write comes after the last shipment.
    stopped.and(db.close())?;
    tell("Closed the database.");
    if let Some(mut shipper) = shipper {
        shipper.ship().context("the last records are not shipped; `bitstrata ship` does that")?;
    }
    Ok(Exit::SUCCESS)
}

fn open(args: &Args, store: Option<&Store>) -> anyhow::Result<(Db, Option<Standby>)> {
    if args.read_only {
        return Ok((Source::new(args.db.clone(), args.snapshot.clone()).open()?, None));
    }
    let durability = match args.durability {
        Durability::Buffered => crate::Durability::Buffered,
        Durability::Process => crate::Durability::Process,
        Durability::Disk => crate::Durability::Disk,
    };
    // A query leaves a core to the sockets.
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let options = Options::new().durability(durability).query_threads((cores - 1).max(1));
    let (options, path) = (options.listen(cfg!(unix) && !args.no_socket), database(&args.db)?);
    Ok(match store.filter(|_| args.schedule.follows()) {
        Some(store) => store.follow(path, &options).map(|it| (it.db().clone(), Some(it)))?,
        None => (options.open(path)?, None),
    })
}

/// Ships and takes snapshots until the program stops. Returns the shipper, if it is still of use.
fn keep_copies(
    schedule: &Schedule,
    db: &Db,
    store: &Store,
    server: &Server,
    signals: &Signals,
) -> Option<Shipper> {
    let Some(period) = schedule.shipping_period() else {
        schedule.run(db, store, server, signals);
        return None;
    };
    let mut shipper = store.shipper(db);
    // It goes first, to take the first snapshot. A failure comes again below.
    shipper.ship().iter().for_each(tell_of_snapshot);
    thread::scope(|scope| {
        scope.spawn(|| schedule.run(db, store, server, signals));
        keep_shipping(&mut shipper, period, signals).ok()
    })?;
    Some(shipper)
}

fn reload(args: &Args, server: &Server) {
    match with_passwords(args).and_then(|options| Ok(server.set_passwords(&options)?)) {
        Ok(()) => tell("Read the passwords again."),
        Err(error) => tell(&format!("error: the passwords stay as they were: {error:#}")),
    }
}

fn with_passwords(args: &Args) -> anyhow::Result<ServerOptions> {
    let password = match &args.password_file {
        Some(path) => Some(read_password(path).with_context(|| path.display().to_string())?),
        None => env::var_os(PASSWORD_VARIABLE).map(|text| text.into_encoded_bytes()),
    };
    let mut options = ServerOptions::new();
    match password {
        Some(password) => options = options.password(password),
        None if args.bind.to_canonical().is_loopback() => {}
        None => {
            return Err(usage_error(&format!(
                "{} is not a loopback address, so it needs a password: give --password-file, or set {PASSWORD_VARIABLE}",
                args.bind
            )));
        }
    }
    if let Some(path) = &args.read_password_file {
        options =
            options.read_password(read_password(path).with_context(|| path.display().to_string())?);
    }
    Ok(options)
}

fn server_options(args: &Args) -> anyhow::Result<ServerOptions> {
    let mut options =
        args.deny.iter().fold(with_passwords(args)?, |options, name| options.deny(name));
    if let Some(address) = args.metrics {
        options = options.metrics(address);
    }
    if let Some(threads) = args.threads {
        options = options.threads(threads);
    }
    if let Some(mib) = args.max_client_memory {
        options = options.max_client_memory_bytes(mib.get().saturating_mul(1 << 20));
    }
    Ok(options.max_clients(room_for_clients(args.max_clients.get() as u64)? as usize))
}

/// Without the byte-order mark and the line end that editors add.
fn read_password(path: &Path) -> anyhow::Result<Vec<u8>> {
    let text = fs::read_to_string(path).context("cannot read the password as UTF-8 text")?;
    let line = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    ensure!(!line.is_empty() && !line.contains(['\r', '\n']), "a password file holds one line");
    Ok(line.into())
}

fn room_for_clients(wanted: u64) -> anyhow::Result<u64> {
    let descriptors = rlimit::increase_nofile_limit(wanted.saturating_add(DATABASE_DESCRIPTORS))
        .context("cannot raise the limit on open files")?;
    let room = descriptors.saturating_sub(DATABASE_DESCRIPTORS);
    ensure!(room > 0, "the limit of {descriptors} open files leaves none for clients (ulimit -n)");
    if room < wanted {
        tell(&format!(
            "warning: the limit on open files leaves room for {room} clients (ulimit -n)"
        ));
    }
    Ok(room.min(wanted))
}
