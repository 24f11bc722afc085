//! What a new process, a cold page cache and a wider window cost.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use bitstrata::{ActivesOptions, Db, Expr, Selection, Store, actives};
use sha2::{Digest, Sha256};

use crate::queries::count;
use crate::table::{Report, Row, sample, seconds, time};
use crate::workload::Workload;

fn files(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).unwrap().map(|file| file.unwrap().path())
}

/// Drops the folder's files from the page cache, which needs GNU `dd` but not root.
fn evict(dir: &Path) {
    for path in files(dir) {
        let mut dd = Command::new("dd");
        dd.args(["iflag=nocache", "count=0", "status=none"]).stdin(File::open(path).unwrap());
        assert!(dd.status().unwrap().success());
    }
}

fn read_through(dir: &Path) {
    let mut buffer = vec![0; 1 << 20];
    for mut file in files(dir).map(|path| File::open(path).unwrap()) {
        while file.read(&mut buffer).unwrap() > 0 {}
    }
}

/// The time of `work` on each of the items, which are in memory, with every core taking a share.
fn on_all_cores<T>(items: &[Vec<u8>], work: impl Fn(&[u8]) -> T + Sync) -> f64 {
    let share = items.len().div_ceil(thread::available_parallelism().unwrap().get());
    let run = |items: &[Vec<u8>]| items.iter().for_each(|item| _ = black_box(work(item)));
    let run_all = || {
        thread::scope(|scope| items.chunks(share).for_each(|it| _ = scope.spawn(move || run(it))));
    };
    sample(|| seconds(run_all).0)
}

/// What any reader of a store must do with an object: a codec's byte, a body and a CRC.
fn unpack_and_hash(object: &[u8]) -> [u8; 32] {
    let body = &object[1..object.len() - 4];
    match object[0] {
        0 => Sha256::digest(body).into(),
        _ => Sha256::digest(zstd::bulk::decompress(body, 1 << 19).unwrap()).into(),
    }
}

pub fn start(report: &mut Report) {
    let (workload, dir) = (Workload::dense(), tempfile::tempdir().unwrap());
    workload.store(dir.path());
    let text = "any(dense[2025-01-01..2025-01-30])";
    let one_shot = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bitstrata"));
        let output = command.arg("query").arg(dir.path()).arg(text).output().unwrap();
        vec![str::from_utf8(&output.stdout).unwrap().trim().parse::<u64>().unwrap()]
    };
    let (db, expr) = (Db::open_read_only(&dir).unwrap(), text.parse().unwrap());
    let expected = count(&db, &expr);
    let mut row = Row::new("dense: the union from a new process", time(&expected, one_shot));
    row.add("An open database", time(&expected, || count(&db, &expr)));
    let days = Vec::from_iter((0..workload.days).map(|day| workload.bytes(day)));
    row.add("The checks alone", on_all_cores(&days, crc32fast::hash));
    let version = || Command::new(env!("CARGO_BIN_EXE_bitstrata")).arg("--version").output();
    row.add("Starting alone", time(&true, || version().unwrap().status.success()));
    report.add("A new process", row);
    // Mapped pages would stay in the cache.
    drop(db);

    let cold = |run: &dyn Fn()| {
        sample(|| {
            evict(dir.path());
            seconds(run).0
        })
    };
    let ours = cold(&|| assert_eq!(one_shot(), expected));
    let mut row = Row::new("the same, with a cold page cache", ours);
    row.add("Reading the files through", cold(&|| read_through(dir.path())));
    report.add("A new process", row);
    archived(report, dir.path());
}

fn archived(report: &mut Report, dir: &Path) {
    let retention = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bitstrata"));
        let output =
            command.arg("retention").arg(dir).args(["dense", "--periods", "29"]).output().unwrap();
        assert!(output.status.success());
        output.stdout
    };
    let (expected, store) = (retention(), tempfile::tempdir().unwrap());
    let hot = time(&expected, retention);
    let (db, archive) =
        (Db::open(dir).unwrap(), Store::new(store.path().to_str().unwrap()).unwrap());
    archive.archive(&db, &Selection::matching("*"), None).unwrap();
    db.close().unwrap();
    let mut row = Row::new(
        "dense: retention from a new process, archived in a folder",
        time(&expected, retention),
    );
    row.add("Hot days", hot);
    let objects = files(&store.path().join("archived")).filter(|path| path.is_file());
    let objects = Vec::from_iter(objects.map(|path| fs::read(path).unwrap()));
    row.add("The checks alone", on_all_cores(&objects, unpack_and_hash));
    report.add("A new process", row);
}

pub fn window(report: &mut Report) {
    let (workload, dir) =
        (Workload { days: 365, ..Workload::dense() }, tempfile::tempdir().unwrap());
    let (db, series, mut bytes) = (Db::open(&dir).unwrap(), workload.series(), workload.bytes(0));
    for day in 0..workload.days {
        // One drawn day, moved further each time, is as good as 365 and far quicker to make.
        bytes.rotate_left(1009);
        db.put(workload.key(day), &bytes).unwrap();
    }
    db.flush().unwrap();
    db.close().unwrap();

    let db = Db::open(&dir).unwrap();
    let rolling = |days: u32| {
        let last_days = workload.date(365 - days as usize)..=workload.date(364);
        let expected = count(&db, &Expr::any([Expr::days(&series, last_days)]))[0];
        let options = ActivesOptions::new().window_days(days);
        time(&expected, || actives(&db.view(), &series, &options).unwrap()[364].count)
    };
    // The first use of the files maps them and checks their checksums.
    rolling(2);
    let mut row = Row::new("year: actives of each day's last 30 days", rolling(30));
    row.add("7 days", rolling(7));
    row.add("180 days", rolling(180));
    report.add("A rolling window", row);
}
