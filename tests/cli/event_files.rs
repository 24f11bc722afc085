//! Files, ids and times as they are really saved.

use std::io::Write;

use bitstrata::{Db, EventFile, ImportOptions, Importer, Series};
use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;

use crate::import::{contents, stored};
use crate::sandbox::{IMPORT, Sandbox, expect};

const CLEAN: &str = "id,time\n1,2025-01-31\n2,2025-02-01\n";
const JSON: &str = "{\"id\":1,\"time\":\"2025-01-31\"}\n{\"id\":2,\"time\":\"2025-02-01\"}\n";

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

/// The summary of an import that must succeed.
fn import(sandbox: &Sandbox, flags: &str) -> String {
    expect(sandbox.command(format!("{IMPORT} {flags}").trim()).output().unwrap(), 0).1
}

#[test]
fn files_as_people_save_them_give_the_same_keys() {
    for file in [
        CLEAN.trim_end().as_bytes(),
        CLEAN.replace('\n', "\r\n").as_bytes(),
        CLEAN.replace('\n', "\r").as_bytes(),
        CLEAN.replace(',', ";").as_bytes(),
        CLEAN.replace(',', "|").as_bytes(),
        format!("sep=^\r\n{}", CLEAN.replace(',', "^")).as_bytes(),
        format!("\u{feff}{CLEAN}\u{feff}{CLEAN}").as_bytes(),
        format!("Visits, \"by id\n\n\"Exported;\ntime,now\n{CLEAN}").as_bytes(),
        &utf16(&CLEAN.replace(',', "\t"), u16::to_le_bytes),
        &gzip(utf16(CLEAN, u16::to_be_bytes)),
        &[gzip(&CLEAN[..12]), gzip(&CLEAN[12..])].concat(),
        b"\n,\nid,time\n\n1,2025-01-31\n  \n,,\n,\n\"\",\"\"\n2,2025-02-01\n\n",
        b" ID , Time\n 1 ,\t2025-01-31 \n\"2\",\"2025-02-01\"\n",
        b"x, id, time\n \"a,b\" , \"1\" , \"31 Jan 2025\"\n, 2.0, \"Feb 1, 2025\"\n",
        b"a,b;id;time\n1,5;1,0;2025-01-31\n;02;2025-02-01\n",
        b"x\tid\ty\ttime\n\t1\t\t2025-01-31\n \t2\t,\t2025-02-01\n",
        b"note,time,id\n\"a,\"\"b\"\"\n3,x\",2025-01-31,1\n5\" \xe9,2025-02-01,2\n",
        b"id,time,x\n1,2025-01-31,\"Big\" sale\n2,2025-02-01,\0\xff\n",
        b"Id,id,time\n8,1,2025-01-31\n9,2,2025-02-01\n",
        JSON.as_bytes(),
        &gzip(JSON),
        &utf16(&JSON.replace('\n', "\r\n\r\n"), u16::to_le_bytes),
        b" {\"x\":{\"id\":9,\"y\":[\"\xff\"]}, \"TIME\":1738281600000, \"\\u0069d\":\" 01\"}\n\
          {\"Id\":9,\"id\":2.0,\"time\":\"2025\\/02\\/01\"}",
    ] {
        let sandbox = Sandbox::with_input(file);
        assert!(!import(&sandbox, "").contains("Skipped"), "{}", file.escape_ascii());
        let expected = contents(&[("a:20250131", &[1]), ("a:20250201", &[2])]);
        assert_eq!(stored(&sandbox), expected, "{}", file.escape_ascii());
    }
}

#[test]
fn other_files_are_refused_with_the_cause() {
    let cut_short = gzip(CLEAN);
    for (file, cause) in [
        (
            &b"Visits\n\nuser;time\n1;2\n"[..],
            r#"line 3: no column is named "id"; the header has "user", "time""#,
        ),
        (b"[\n  {\n    \"id\": 1,\n", "line 2: the array's item that starts here is not JSON"),
        (b"{\n  \"id\": 1\n}\n", "line 1: the line is not one JSON object"),
        (
            b"{\"user\":1,\"time\":20250131}",
            r#"no object has the key "id"; this one has "user", "time""#,
        ),
        (b"{\"id\":1,\"at\":20250131}", r#"no key is named "time"; the object has "id", "at""#),
        (b"{\"id\":1,\"id\":2,\"time\":20250131}", "more than once"),
        (b"{\"id\":[1],\"time\":20250131}", "neither a string nor a number"),
        (b"{\"id\":1,\"time\":20250131}{}", "trailing characters"),
        (b"PK\x03\x04\0\0", "save it as CSV"),
        (&cut_short[..cut_short.len() - 4], "cannot read in.csv"),
    ] {
        Sandbox::with_input(file).fails(IMPORT, 1, cause);
    }
}

#[test]
fn without_id_or_time_the_columns_are_listed() {
    for file in [format!("Visits\n{}", CLEAN.replace(',', "\t")), JSON.into()] {
        let sandbox = Sandbox::with_input(file);
        sandbox.fails("import db in.csv --series a --id id", 2, r#"in.csv has "id", "time""#);
        assert!(!sandbox.path("db").exists());
    }
}

#[test]
fn rows_with_no_id_are_counted() {
    for file in [
        "id,time\n,20250131\nNULL,x\n\\N,20250131\n7,20250131\n",
        "{\"time\":1}\n{\"id\":null}\n{\"id\":\"\"}\n{\"id\":7,\"time\":20250131}\n",
    ] {
        let sandbox = Sandbox::with_input(file);
        assert!(import(&sandbox, "").ends_with("\nSkipped 3 rows with no id.\n"));
        assert_eq!(stored(&sandbox), contents(&[("a:20250131", &[7])]));
    }
}

#[test]
fn json_numbers_keep_every_digit() {
    let sandbox = Sandbox::with_input(r#"{"id":18446744073709551613,"time":20250131}"#);
    sandbox.ok(IMPORT);
    assert_eq!(stored(&sandbox), contents(&[("a:20250131", &[u64::MAX - 2])]));
}

#[test]
fn mapped_ids_that_a_tool_may_have_changed_need_a_format() {
    let file = |ids: &[&str]| format!("id,time\n{},20250131\n", ids.join(",20250131\n"));
    for (id, cause) in
        [("42.0", "--id-format number"), ("1.78E+17", "lost digits"), ("NULL", "--id-format text")]
    {
        Sandbox::with_input(file(&[id])).fails(&format!("{IMPORT} --map-ids"), 1, cause);
    }
    let mapped = |ids: &[&str], flags: &str| {
        let sandbox = Sandbox::with_input(file(ids));
        import(&sandbox, &format!("--map-ids {flags}"));
        sandbox.ok("query db a[2025-01-31] --ids")
    };
    let ids = ["42.0", "042", "NULL", "42"];
    assert_eq!(mapped(&ids, "--id-format number"), "42\n");
    assert_eq!(mapped(&ids, "--id-format text"), "42.0\n042\nNULL\n42\n");
    assert_eq!(mapped(&["12e45678", "1.5", "\"a\"\"b\""], ""), "12e45678\n1.5\na\"b\n");
}

#[test]
fn spread_out_ids_get_a_note() {
    for (step, is_noted) in [(1 << 40, true), (1 << 20, true), (1000, false)] {
        let rows: String = (0..1000u64).map(|n| format!("{},20250131\n", n * step)).collect();
        let summary = import(&Sandbox::with_input(format!("id,time\n{rows}")), "");
        assert_eq!(summary.contains("--map-ids"), is_noted, "{summary}");
    }
}

#[test]
fn event_names_are_composed_and_lookalikes_get_a_warning() {
    let sandbox = Sandbox::with_input(
        "id,time,e\n1,20250131,caf\u{e9}\n2,20250131,cafe\u{301}\n3,20250131,Caf\u{e9}.\n",
    );
    let mut import = sandbox.command("import db in.csv --event e --id id --time time");
    assert!(expect(import.output().unwrap(), 0).1.contains("spelled alike"));
    assert_eq!(stored(&sandbox), contents(&[("café:20250131", &[1, 2]), ("Café.:20250131", &[3])]));
}

#[test]
fn bad_rows_can_be_skipped_unless_all_are_bad_or_one_has_no_end() {
    let bad = "x,20250131\n2\n3,03/04/2025\n4,0001-01-01\n".repeat(2);
    let sandbox = Sandbox::with_input(format!("id,time\n1,20250131\n{bad}5,20250131\n"));
    let summary = import(&sandbox, "--skip-bad-rows");
    assert!(summary.contains("skipped 8 bad rows, starting with:\n  in.csv, line 3,"), "{summary}");
    assert_eq!(summary.matches("in.csv").count(), 5);
    assert_eq!(stored(&sandbox), contents(&[("a:20250131", &[1, 5])]));
    let skipping = format!("{IMPORT} --skip-bad-rows");
    sandbox.write("in.csv", format!("id,time\n{bad}"));
    sandbox.fails(&skipping, 1, "no row could be imported");
    sandbox.write("in.csv", "id,time\n1,\"20250131\n2,20250131\n");
    sandbox.fails(&skipping, 1, "line 2: a quote is left open");
}

/// The day that an import gives `time`, or its error.
fn day(db: &Db, time: &str, zone: &str, format: &str) -> String {
    let series = Series::named(zone).unwrap().in_time_zone(zone).unwrap();
    let mut options = ImportOptions::one_series(series, "id", "time");
    if !format.is_empty() {
        options = options.date_format(format).unwrap();
    }
    let (file, mut importer) = (format!("id;time\n1;{time}\n"), Importer::new(db));
    match importer.import(EventFile::new("f", file.as_bytes(), &options).unwrap()) {
        Ok(()) => importer.summary().days.unwrap().0.to_string(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn every_form_of_a_time_gives_its_day() {
    let sandbox = Sandbox::new();
    let db = Db::open(sandbox.path("db")).unwrap();
    let plain = "2025/01/31|2025.1.31|20250131.0|31 Jan 2025|31-JAN-2025 23:59|January 31, 2025|\
        Jan. 31 2025, 9:30\u{202f}PM|2025-01-31t23:59:59,5z|2025-01-31 15:00:00 UTC|\
        2025-02-01 12:30 AM +01|2025-01-30 12:30 PM -1130|01/Feb/2025:05:29:59 +05:30|\
        20250201T003000+0100|2025-02-01T00:30[Asia/Tokyo]|20250131235959|1738281600|1738367999.9|\
        1738367999999|1738367999999999|1738367999999999999";
    let told = [
        ("%d/%m/%Y", "31/1/2025"),
        ("%d/%m/%Y", "30/01/2025 23:30 -05:00"),
        ("%m/%d/%y %I.%M %p", "1/31/25 11.30 PM"),
        ("%d.%m.%Y %H:%M %z", "01.02.2025 00:30 +0100"),
        ("%Y%m%d%H", "2025013123"),
        ("excel", "45688.99"),
        ("unix", "1738281600"),
        ("unix-ms", "1738367999999"),
    ];
    for (format, time) in plain.split('|').map(|time| ("", time)).chain(told) {
        assert_eq!(day(&db, time, "UTC", format), "2025-01-31", "{time}");
    }
    assert_eq!(day(&db, "852076800", "UTC", ""), "1997-01-01");
    assert_eq!(day(&db, "20250131", "UTC", "unix"), "1970-08-23");
    assert_eq!(day(&db, "2025-01-31T23Z", "+09:00", "%Y-%m-%dT%HZ"), "2025-02-01");
}

#[test]
fn a_time_with_two_readings_or_none_is_refused_with_the_way_to_say_it() {
    let sandbox = Sandbox::with_input(CLEAN);
    let db = Db::open(sandbox.path("db")).unwrap();
    for (format, time, cause) in [
        ("", "03/04/2025", "'%d/%m/%Y' for 2025-04-03, or --date-format '%m/%d/%Y' for 2025-03-04"),
        ("", "31.01.2025 09:30", "give --date-format '%d.%m.%Y' for 2025-01-31"),
        ("", "31-Jan-25", "'%d-%b-%y' for 2025-01-31"),
        ("", "45688", "give --date-format excel for 2025-01-31"),
        ("", "0", "give --date-format unix for 1970-01-01"),
        ("", "250131", "'%y%m%d' for 2025-01-31"),
        ("", "31012025", "'%d%m%Y' for 2025-01-31"),
        ("", "01022025", "'%d%m%Y' for 2025-02-01, or --date-format '%m%d%Y' for 2025-01-02"),
        ("", "2025013109", "'%Y%m%d%H' for 2025-01-31, or --date-format unix for 2034-03-03"),
        ("", "202501310930", "'%Y%m%d%H%M' for 2025-01-31, or --date-format unix-ms for 1976"),
        ("", "20250230", "is not a valid date"),
        ("", "1.73828E+12", "is not a valid date"),
        ("", "2025-01-31 23:30 CST", "is not a valid date"),
        ("", "2025-01-31 25:00", "is not a valid date"),
        ("", "", "the row has no time"),
        ("%d/%m/%y", "03/04/2025", "is not a valid date of the form"),
        ("%d/%m/%Y", "03/04/25", "outside the years"),
        ("excel", "60", "is not a spreadsheet's serial number"),
    ] {
        let error = day(&db, time, "UTC", format);
        let advice = cause.replace("--date-format", "`ImportOptions::date_format`");
        assert!(error.contains(&advice), "{time}: {error}");
        if advice != cause {
            sandbox.write("in.csv", format!("id,time\n1,{time}\n"));
            sandbox.fails("import other in.csv --series a --id id --time time", 1, cause);
        }
    }
    for format in ["DD/MM/YYYY", "%m/%Y", "%"] {
        sandbox.fails(&format!("{IMPORT} --date-format {format}"), 2, "is not a date format");
    }
}

#[test]
fn no_day_is_replaced_after_a_file_is_refused_unread() -> bitstrata::Result<()> {
    let dir = tempfile::tempdir().unwrap();
    let (db, series) = (Db::open(&dir)?, Series::new("a")?);
    db.set_bit("a:20250131", 1, true)?;
    let (events, file) =
        (ImportOptions::one_series(series, "id", "time"), b"id,time,plan\n2,2025-01-31,x\n");
    let mut importer = Importer::replacing_days(&db);
    importer.import(EventFile::new("first", &file[..], &events)?)?;
    let with_plans = events.property("plan", "plan")?;
    assert!(importer.import(EventFile::new("second", &file[..], &with_plans)?).is_err());
    assert!(importer.finish().is_err() && db.get_bit("a:20250131", 1)?);
    Ok(())
}

#[test]
fn a_row_above_the_header_is_refused_and_a_title_is_not() {
    for id in ["7", "ann@example.com"] {
        let sandbox = Sandbox::with_input(format!("{id},2025-01-31\nid,time\n8,2025-01-31\n"));
        sandbox.fails(
            &format!("{IMPORT} --map-ids"),
            1,
            "line 1: this row stands above the header",
        );
    }
    let sorted = Sandbox::with_input("ann,2025-01-31\nbob,2025-01-31\nid,time\nzoe,2025-01-31\n");
    let output = sorted.command(&format!("{IMPORT} --map-ids")).output().unwrap();
    let warnings = crate::sandbox::expect(output, 0).1;
    assert_eq!(warnings.matches("line 1: this and 1 more above the header").count(), 1);
    let titles = "Exported,2025-02-01\nReport 7,2025-02-01\n2025,\n";
    Sandbox::with_input(format!("{titles}id,time\n8,2025-01-31\n")).ok(IMPORT);
}

#[test]
fn a_zones_name_in_a_date_format_gets_a_warning_unless_the_zone_is_given() {
    for (flags, is_warned) in [("", true), (" --source-tz America/New_York", false)] {
        let sandbox = Sandbox::with_input("id,time\n1,01-31 23:30 EST 2025\n");
        let mut import = sandbox.command(&format!("{IMPORT}{flags}"));
        let output = import.args(["--date-format", "%m-%d %H:%M EST %Y"]).output().unwrap();
        assert_eq!(crate::sandbox::expect(output, 0).1.contains("mere letters"), is_warned);
    }
}

#[test]
fn days_follow_daylight_saving_in_every_spelling() {
    const ZONE: &str = "America/Sao_Paulo";
    let (mut file, mut expected) = ("id,time\n".to_owned(), contents(&[]));
    // Each half hour of 2018, when the clocks there changed at midnight.
    for id in 0..365 * 48 {
        let time = Timestamp::from_second(1_514_764_800 + id as i64 * 1800).unwrap();
        let (local, far) = (time.in_tz(ZONE).unwrap(), time.in_tz("Asia/Kathmandu").unwrap());
        let time = match id % 5 {
            0 => time.to_string(),
            1 => time.as_second().to_string(),
            2 => time.as_millisecond().to_string(),
            3 => far.strftime("%F %T%:z").to_string(),
            _ => local.datetime().to_string(),
        };
        file += &format!("{id},{time}\n");
        expected.entry(local.strftime("a:%Y%m%d").to_string()).or_default().insert(id);
    }
    let sandbox = Sandbox::with_input(file);
    import(&sandbox, &format!("--tz {ZONE}"));
    assert!(stored(&sandbox) == expected);
}
