//! Properties, filters and splits, and the end of the data.

use std::fs;

use crate::sandbox::{IMPORT, Sandbox, expect};

const BY_EVENT: &str = "import db in.csv --event event --id id --time time";

fn shop() -> Sandbox {
    let sandbox = Sandbox::with_input(
        "id,time,event\n1,2025-01-15,signup\n2,2025-02-15,signup\n3,2025-03-15,signup\n1,2025-02-20,buy\n9,2025-06-30,visit\n",
    );
    sandbox
        .write("users.csv", "id,Land,spend\n1,FR,1\n2,=UK,-0.5\n3,,NULL\n1,\"<b>,\",99.50\n1,,\n");
    sandbox.ok(BY_EVENT);
    sandbox.ok("import db users.csv --id id --property country=land --number spend:2");
    sandbox
}

/// Standard output and error, of a command whose last argument has spaces.
fn with(sandbox: &Sandbox, args: &str, last: &str, status: i32) -> (String, String) {
    expect(sandbox.command(args).arg(last).output().unwrap(), status)
}

#[test]
fn properties_and_series_are_listed_split_and_summed() {
    let sandbox = shop();
    for (args, expected) in [
        ("properties db --csv", "name,kind,ids,values\ncountry,text,2,2\nspend,number,2,\n"),
        (
            "series db buy --csv",
            "name,first,last,days,zone,mapped\nbuy,2025-02-20,2025-02-20,1,UTC,false\n",
        ),
        (
            "query db any(signup[..]) --split country --csv",
            "country,count\n,1\n\"<b>,\",1\n\\x3dUK,1\n",
        ),
        (
            "query db any(signup[2025-02..]) --split country --top 1 --csv",
            "country,count\n,1\n(other),1\n",
        ),
        (
            "query db any(signup[..]) --stats spend --csv",
            "count,sum,min,max,median\n2,99.00,-0.50,99.50,-0.50\n",
        ),
        (
            "query db any(signup[2025-03]) --stats spend --json",
            "[\n{\"count\":0,\"sum\":0.00,\"min\":null,\"max\":null,\"median\":null}\n]\n",
        ),
        ("query db any(signup[-108d..])", "1\n"),
        ("query db any(signup[-107d..])", "0\n"),
        (
            "actives db signup --by year --split country --where has(spend) --csv",
            "country,period,actives\n\"<b>,\",2025,1\n\\x3dUK,2025,1\n",
        ),
        (
            "lifecycle db signup --by quarter --csv",
            "period,new,returning,resurrected,dormant\n2025-Q1,3,0,0,0\n2025-Q2,0,0,0,3\n",
        ),
        (
            "actives db buy --by week --week-start sunday --as-of 2025-02-23 --csv",
            "period,actives\n2025-02-16,1\n2025-02-23,0\n",
        ),
        ("frequency db buy --days 2 --to 2025-02-21 --csv", "days,ids\n1,1\n2,0\n"),
    ] {
        assert_eq!(sandbox.ok(args), expected, "{args}");
    }
    assert_eq!(sandbox.ok("series db --csv").lines().count(), 4);
    sandbox.ok("series db buy --tz Asia/Tokyo");
    assert!(sandbox.ok("series db --csv").contains("1,Asia/Tokyo,false"));
    sandbox.fails("series db buy --tz Europe/Paris", 1, "Asia/Tokyo already");
    sandbox.ok("properties db --drop spend");
    sandbox.fails("query db has(spend)", 1, "no property \"spend\"");
    sandbox.write("bad.csv", "id,spend\n1,1.234\n");
    sandbox.fails(
        "import db bad.csv --id id --number spend:2",
        1,
        "line 2, column \"spend\": 1.234 has more than 2 decimals",
    );
}

#[test]
fn a_quiet_series_ends_with_its_import_until_the_last_day_is_deleted() {
    let (sandbox, average) =
        (shop(), "retention db buy --cohort signup --by month --periods 1 --average");
    assert_eq!(sandbox.ok(&format!("{average} --csv")), "period,cohorts,size,retained\n1,5,3,1\n");
    assert!(sandbox.ok(average).contains("33.3%"));
    assert!(sandbox.ok("actives db buy --by month --csv").ends_with("2025-05,0\n2025-06,0\n"));
    let mistyped = fs::read_to_string(sandbox.path("in.csv")).unwrap() + "9,2052-06-01,visit\n";
    sandbox.write("in.csv", mistyped);
    sandbox.ok(BY_EVENT);
    sandbox.ok("exec db DEL visit:20520601");
    assert!(sandbox.ok(average).contains("33.3%"));
    sandbox.ok("exec db DEL visit:20250630");
    assert_eq!(sandbox.ok("actives db buy --by month --csv"), "period,actives\n2025-02,1\n");
}

#[test]
fn series_that_end_on_different_days_share_one_end_or_get_a_warning() {
    let sandbox = shop();
    sandbox.write("in.csv", "id,time,event\n1,2025-12-01,signup\n");
    sandbox.ok(BY_EVENT);
    assert_eq!(sandbox.ok("query db any(buy[-200d..])"), "1\n");
    assert_eq!(sandbox.ok("query db any(signup[..])&any(buy[-200d..])"), "0\n");
    assert!(
        sandbox.ok("actives db signup --by year --where any(buy[-200d..]) --csv").ends_with(",0\n")
    );
    sandbox.fails("retention db buy --cohort signup --strict", 1, "--as-of 2025-12-01");
}

#[test]
fn a_last_day_with_times_of_day_is_partial() {
    for (time, whole) in [("T09:00:00Z", "01,2\n"), (" 00:00:00", "02,1\n"), ("", "02,1\n")] {
        let sandbox = Sandbox::with_input(format!(
            "id,time\n1,2025-01-01{time}\n2,2025-01-01{time}\n1,2025-01-02{time}\n"
        ));
        sandbox.ok(IMPORT);
        assert!(sandbox.ok("actives db a --complete --csv").ends_with(whole), "{time}");
        assert!(sandbox.ok("actives db a --complete --as-of 2025-01-02 --csv").ends_with("02,1\n"));
        sandbox.ok("report db a -o page.html");
        let headline =
            format!("Daily actives</dt><dd><b>{}</b>2025-01-{}<", &whole[3..4], &whole[..2]);
        assert!(fs::read_to_string(sandbox.path("page.html")).unwrap().contains(&headline));
        assert!(sandbox.ok("history db a 2 --csv").ends_with(",1,0,1\n"));
        assert!(sandbox.ok("history db a 2 --grace --csv").ends_with(",1,1,1\n"));
    }
}

#[test]
fn a_last_day_is_whole_if_the_file_goes_on() {
    for (later, whole) in
        [("2025-01-03", "02,1\n"), ("2025-01-05", "02,1\n"), ("2052-01-02", "01,1\n")]
    {
        let sandbox = Sandbox::with_input(format!(
            "id,time\n1,2025-01-01T09:00Z\n1,2025-01-02T09:00Z\n1,{later}T09:00Z\n"
        ));
        sandbox.ok(&format!("{IMPORT} --to 2025-01-02"));
        assert!(sandbox.ok("actives db a --complete --csv").ends_with(whole), "{later}");
    }
}

#[test]
fn a_plausible_wrong_number_gets_a_warning_that_says_what_was_meant() {
    let sandbox = shop();
    sandbox.ok("exec db SETBIT beta 1 1");
    for (args, last, warning) in [
        ("funnel db buy", "buy", "--later-day"),
        ("funnel db signup buy --within", "120", "1 starter had time left"),
        ("query db", "any(buy)", "any(buy[2025-02-20..2025-02-20])"),
        ("actives db buy --where", "country=FR", "needs spaces"),
        ("actives db buy --where", "country = fr", "no id has the value \"fr\""),
    ] {
        assert!(with(&sandbox, args, last, 0).1.contains(warning), "{args}");
        let (stdout, stderr) = with(&sandbox, &args.replacen(" db", " db --strict", 1), last, 1);
        assert!(stdout.is_empty() && stderr.contains(warning), "{args}");
    }
    assert_eq!(
        sandbox.ok("funnel db signup buy --within 120 --complete --csv"),
        "step,count\nsignup,2\nbuy,1\n"
    );
    sandbox.fails("retention db buy --cohort beta", 1, "is one key, not a series");
}

#[test]
fn the_page_keeps_titles_and_values_as_text() {
    let sandbox = shop();
    with(
        &sandbox,
        "report db signup -o page.html --split country --by month --funnel signup buy --title <i> --where",
        "spend < 100",
        0,
    );
    let page = fs::read_to_string(sandbox.path("page.html")).unwrap();
    for text in [
        "&#60;i&#62;",
        "&#60;b&#62;,",
        "spend &#60; 100",
        "Average retention",
        "Lifecycle",
        "Frequency",
        "Funnel",
    ] {
        assert!(page.contains(text), "{text}");
    }
    assert!(!page.contains("<b>,") && !page.contains("<i><bdi"));
}

#[test]
fn commands_set_properties_and_give_every_report() {
    let sandbox = shop();
    // The reply's words, without the numbering of its items.
    let words = |command: &str| {
        let reply = sandbox.ok(&format!("exec db {command}")).replace('"', "");
        Vec::from_iter(
            reply.split_whitespace().filter(|word| !word.ends_with([')', '#']) && *word != "=>"),
        )
        .join(" ")
    };
    for (command, expected) in [
        ("BS.SETPROP plan TEXT 1 paid 2 free", "OK"),
        ("BS.SETPROP seats NUMBER MAPPED 1 3", "OK"),
        ("BS.GETPROP plan 1", "paid"),
        ("BS.DELPROP plan 2", "1"),
        ("BS.SPLIT any(signup[..]) plan", "group count 2 group paid count 1"),
        ("BS.STATS has(seats) seats", "count 1 sum 3 min 3 max 3 median 3"),
        ("BS.ACTIVES signup BY year WHERE has(plan)", "period 2025 partial 1 actives 1"),
        (
            "BS.RETENTION buy COHORT signup BY month BRACKETS 1-2 AVERAGE",
            "period 1-2 cohorts 4 size 3 retained 1",
        ),
        (
            "BS.FUNNEL 2 signup buy SPLIT plan",
            "group counts 2 0 open 0 group paid counts 1 1 open 0",
        ),
        (
            "BS.LIFECYCLE buy BY year",
            "period 2025 partial 1 new 1 returning 0 resurrected 0 dormant 0",
        ),
        ("BS.FREQUENCY visit DAYS 1", "days 1 partial 0 ids 1"),
    ] {
        assert_eq!(words(command), expected, "{command}");
    }
    for (command, cause) in [
        ("BS.ACTIVES signup WEEKSTART sunday", "WEEKSTART needs BY week"),
        ("BS.SETPROP plan TEXT MAPPED 1", "syntax error"),
    ] {
        let refused = sandbox.command(&format!("exec db {command}")).output().unwrap();
        assert!(expect(refused, 1).0.contains(cause), "{command}");
    }
    let fed = sandbox.command("log db --format resp").output().unwrap();
    assert!(String::from_utf8_lossy(&fed.stderr).contains("properties are not keys"));
    assert!(words("BS.PROPERTIES").contains("name plan kind text ids 1 values 1"));
    assert!(words("BS.SERIES").starts_with("name buy first 2025-02-20"));
}
