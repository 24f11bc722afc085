//! Files that disagree with themselves under sound checksums, which no public call can make.

use std::sync::Arc;

use super::Doubt;
use crate::bitmap::Edit;
use crate::disk::{Directory, OsFileSystem, Space};
use crate::ids::{COUNT_KEY, id_key, page_key};
use crate::{Db, Result, Transaction};
use crate::{repair, verify};

fn raise(tx: &mut Transaction<'_>, key: &[u8], number: u64) -> Result<()> {
    tx.edit_in(Space::Internal, key, |old| Ok((Some(Edit::grow(old, number)), ())))
}

fn write_page(tx: &mut Transaction<'_>, start: u64, bytes: &[u8]) -> Result<()> {
    let edit = |old: &_| Ok((Some(Edit::write_bytes(old, start, bytes)?), ()));
    tx.edit_in(Space::Internal, &page_key(0), edit)
}

#[test]
fn directions_that_disagree_are_found_and_mended() -> Result<()> {
    type Forgery = fn(&mut Transaction<'_>) -> Result<()>;
    let cases: [(Forgery, &str, &[&str]); 6] = [
        (|tx| raise(tx, &id_key("a"), 2), "back to that offset", &["a", "b", "c"]),
        (|tx| raise(tx, &id_key("x"), 1), "back to that id", &["a", "b", "c"]),
        (|tx| write_page(tx, 5, b"x"), "back to that offset", &["a", "x", "c"]),
        (|tx| write_page(tx, 5, b"c"), "back to that offset", &["a", "?", "c"]),
        (|tx| write_page(tx, 9, b"\x01\0d"), "lists more ids", &["a", "b", "c", "d"]),
        (|tx| raise(tx, COUNT_KEY, 4), "counts more ids", &["a", "b", "c", "?"]),
    ];
    for (forge, cause, expected) in cases {
        let dir = tempfile::tempdir().unwrap();
        let db = Db::open(dir.path())?;
        db.set_mapped("k", &["a", "b", "c"])?;
        db.transaction(forge).and_then(|()| db.close())?;
        let damage = verify(dir.path())?.damage;
        assert!(damage.len() == 1 && damage[0].to_string().contains(cause), "{cause}: {damage:?}");
        assert_eq!(repair(dir.path())?.in_doubt, [Doubt::Internal]);

        let db = Db::open(dir.path())?;
        db.set_mapped("k", &["new"])?;
        let view = db.view();
        let ids = view.ids_at((0..view.mapped_count()?).map(Ok));
        let ids: Vec<_> = ids.map(|id| id.unwrap_or("?".into())).collect();
        assert_eq!(ids, [expected, &["new"]].concat());
        db.close()?;
        assert!(verify(dir.path())?.damage.is_empty(), "{expected:?}");
    }
    Ok(())
}

#[test]
#[allow(clippy::disallowed_methods, reason = "the damage comes from outside")]
fn one_repair_mends_the_dictionary_though_other_damage_hid_its_flaw() -> Result<()> {
    let dir = tempfile::tempdir().unwrap();
    let db = Db::open(dir.path())?;
    db.set_mapped("k", &["a", "b"])?;
    db.transaction(|tx| raise(tx, &id_key("x"), 1))?;
    db.flush()?;
    db.put("last", b"damage me")?;
    db.flush().and_then(|()| db.close())?;
    for file in std::fs::read_dir(dir.path()).unwrap() {
        let path = file.unwrap().path();
        let mut bytes = std::fs::read(&path).unwrap();
        if let Some(at) = bytes.windows(9).position(|it| it == b"damage me") {
            bytes[at] ^= 1;
            std::fs::write(path, bytes).unwrap();
        }
    }
    let in_doubt = repair(dir.path())?.in_doubt;
    assert_eq!(in_doubt, [Doubt::Internal, Doubt::Key(b"last".into())]);
    assert!(verify(dir.path())?.damage.is_empty());
    Ok(())
}

#[test]
fn a_new_segment_is_kept_though_a_missing_one_had_its_number() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let db = Db::open(folder.path())?;
    db.set_bit("k", 7, true)?;
    db.flush().and_then(|()| db.close())?;

    let mut dir = Directory::new(Arc::new(OsFileSystem), folder.path())?;
    let mut manifest = dir.adopt_manifest()?;
    let mut missing = manifest.segments[0].clone();
    // The manifest's draft takes the next number, and the repair the one after.
    missing.number = dir.next_number()? + 2;
    manifest.segments.push(missing);
    dir.publish(&manifest)?;

    assert_eq!(repair(folder.path())?.keys, 1);
    assert!(Db::open(folder.path())?.get_bit("k", 7)?);
    Ok(())
}
