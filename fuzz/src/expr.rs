//! The parser of expressions, and the evaluator on whatever it accepts.

use std::sync::LazyLock;

use bitstrata::{Db, Decimal, Error, Expr, Result};

use crate::memory_fs::{DIR, MemoryFs};

static DB: LazyLock<Db> = LazyLock::new(|| {
    let db = MemoryFs::default().options().open(DIR).unwrap();
    for (step, key) in (1..).zip(["a", "b", "s:20250101", "s:20250102", "s:20250104"]) {
        let ids = (0..300 / step).map(|n| n * step).chain([step << 32, u64::MAX]);
        db.set_bits(key, ids).unwrap();
    }
    db.set_property("t", [(0, "x"), (3, "y z"), (1 << 32, "x")]).unwrap();
    let numbers = [(0, "-1.5"), (4, "20.0"), (u64::MAX, "0.0")];
    db.set_property("n", numbers.map(|(id, text)| (id, text.parse::<Decimal>().unwrap()))).unwrap();
    db
});

/// A mistake has a place in the text. Any query that is not refused lists as many ids as it counts.
pub fn run(data: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(data);
    let expr = match text.parse::<Expr>() {
        Err(Error::Syntax { column, .. }) => {
            assert!((1..=text.chars().count() + 1).contains(&column));
            return Ok(());
        }
        Err(Error::Limit { .. }) => return Ok(()),
        parsed => parsed?,
    };
    let query = match DB.view().query(&expr) {
        Err(error) if is_about_the_data(&error) => return Ok(()),
        query => query?,
    };
    let ids = query.page(0, usize::MAX)?;
    assert!(ids.is_sorted_by(|a, b| a < b));
    assert_eq!(query.count()?, ids.len() as u64);
    Ok(())
}

/// Whether a refusal is of a series or a property that the database does not have as written.
fn is_about_the_data(error: &Error) -> bool {
    let text = error.to_string();
    matches!(error, Error::InvalidInput(_) | Error::Limit { .. })
        && ["has no keys", "not a series", "propert"].iter().any(|it| text.contains(it))
}

pub fn seeds() -> Vec<Vec<u8>> {
    [
        r#"a & !(b | "c\x20\"") ^ 's:%Y%m%d'[2025-01-01]"#,
        "any(s[2025-01-01..2025-01-05]) & !all(a, b,)",
        "a & streak(2, !s[2024-12-31..=2025-01-04], atleast(2, a, !b, s[2025-01-02]))",
        "has(t) & t in (x, 'y z') | n >= -1.5 & n != 20",
    ]
    .map(Vec::from)
    .into()
}
