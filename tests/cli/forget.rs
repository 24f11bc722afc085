//! `forget`, against a database in which the ids never were.

use std::fmt::Write;

use crate::sandbox::{Sandbox, expect};

#[test]
fn every_report_agrees_with_an_import_that_lacks_the_ids() {
    for (flags, patterns) in [(" --map-ids", ""), ("", " --match a:*")] {
        let (sandbox, mut rng) = (Sandbox::new(), fastrand::Rng::with_seed(1));
        let (mut all, mut rest) = (String::from("id,time\n"), String::from("id,time\n"));
        for _ in 0..2000 {
            let (id, day) = (rng.u32(..300), rng.u8(1..=28));
            writeln!(all, "{id},2025-01-{day:02}").unwrap();
            if id % 7 != 0 {
                writeln!(rest, "{id},2025-01-{day:02}").unwrap();
            }
        }
        let listed: String = (0..300).step_by(7).map(|id| format!("{id}\r\n")).collect();
        for (name, text) in
            [("db.csv", all), ("model.csv", rest), ("ids", format!("\u{feff}user_id\r\n{listed}"))]
        {
            sandbox.write(name, text);
        }
        for db in ["db", "model"] {
            sandbox.ok(&format!("import {db} {db}.csv --series a --id id --time time{flags}"));
        }
        sandbox.ok("archive db store --series a --before 2025-01-15");
        sandbox.ok("snapshot db store --name old");
        let said = sandbox.ok(&format!("forget db --ids-from ids{patterns}"));
        assert!(
            said.starts_with("Forgot 4") && said.contains("28 keys, 14 of them archived"),
            "{said}"
        );
        sandbox.ok("snapshot db store");
        sandbox.ok("restore store copy --snapshot old");
        for report in [
            "actives @ a",
            "retention @ a --new --by week",
            "history @ a 14",
            "funnel @ a a",
            "query @ any(a[2025-01-01..2025-01-28]) --ids",
        ] {
            let lines = |place| {
                let mut lines: Vec<_> =
                    sandbox.ok(&report.replace('@', place)).lines().map(String::from).collect();
                lines.sort();
                lines
            };
            for place in ["db", "copy", "store"] {
                assert_eq!(lines(place), lines("model"), "{report} on {place}");
            }
        }
        sandbox.ok("verify db");
    }
}

#[test]
fn a_line_of_several_values_erases_nobody() {
    let sandbox = Sandbox::new();
    sandbox.write("users", "42\n7\n1\n2\nDoe\n\"Doe, J\"\n");
    sandbox.ok("load db m users --format ids --map-ids");
    for (list, line) in [
        ("account,orders\n42,7\n", 1),
        ("1,002\n", 1),
        ("42\t7\n", 1),
        ("42;7\n", 1),
        ("42\nDoe, J\n", 2),
    ] {
        sandbox.write("ids", list);
        sandbox.fails(
            "forget db --ids-from ids",
            1,
            &format!("line {line}: it has several values"),
        );
    }
    sandbox.write("ids", "42,\n\"Doe, J\",\n");
    sandbox.ok("forget db --ids-from ids");
    assert_eq!(sandbox.ok("query db m --ids"), "7\n1\n2\nDoe\n");
}

#[test]
fn a_number_with_no_pattern_and_an_unknown_id_are_named() {
    let sandbox = Sandbox::new();
    sandbox.ok("exec db SETBIT a 7 1");
    sandbox.fails("forget db 7", 2, "--match");
    sandbox.ok("exec db BS.ADD m ann");
    let warnings = |args| expect(sandbox.command(args).output().unwrap(), 0).1;
    assert!(warnings("forget db 7").contains("need --match"));
    let slip = sandbox.command("forget db 7 --match b*").output().unwrap();
    assert!(expect(slip, 1).1.contains("no key matches"));
    assert_eq!(
        sandbox.ok("exec db --csv BS.FORGET MATCH a IDS 7 ann"),
        "\"ids\",2,\"unknown_ids\",0,\"keys\",2,\"bits\",2\n"
    );
}
