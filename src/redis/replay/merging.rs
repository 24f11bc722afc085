//! Adding a dump's bits to the keys that a database has. Doing so twice changes nothing.

use super::batches::{BATCH_BYTES, BATCH_STEPS};
use crate::history::{ReplayOptions, Replayed, time_of};
use crate::redis::effect::Effect;
use crate::redis::files::{Batch, FileList, Kind, Reader};
use crate::redis::merge::{Incoming, merge};
use crate::redis::table::effect_of;
use crate::{Db, Error, ErrorKind, Result};

pub fn merge_dump(db: &Db, list: &FileList, options: &ReplayOptions) -> Result<Replayed> {
    if options.from_time.or(options.until_time).is_some() {
        return Err(Error::invalid("a dump is merged whole, with no time to start or stop at"));
    }
    let (mut reader, mut batch, mut done) =
        (Reader::new(list)?, Batch::default(), Replayed::default());
    let wants = |number, key: &[u8]| number == options.redis_db && options.wants(key);
    let (mut has_more, now_ms) = (true, db.view().now_ms());
    while has_more {
        batch.clear();
        while has_more && batch.steps.len() < BATCH_STEPS && batch.heap_bytes() < BATCH_BYTES {
            has_more = reader.next_unit(&mut batch, &wants)?;
        }
        let mut strings = Vec::new();
        for step in &batch.steps {
            let words: Vec<_> = batch.words(step).collect();
            let refusal = |why| {
                Error::of(ErrorKind::Conflict, format!("{}: {why}", list.describe(step.location)))
            };
            done.time = step.time_ms.map(time_of);
            match step.kind {
                Kind::Command(_) if effect_of(words[0]) != Effect::Nothing => {
                    return Err(refusal("only a dump can be merged, and this is a command"));
                }
                Kind::String { deadline_ms } => {
                    let deadline_ms =
                        deadline_ms.filter(|_| !options.lifts_deadlines).map(|it| it.max(0) as u64);
                    if deadline_ms.is_some_and(|deadline_ms| deadline_ms < now_ms) {
                        done.expired += 1;
                        continue;
                    }
                    let mut value = db.writes()?.value_files().builder();
                    value.push_bytes(0, words[1])?;
                    strings.push(Incoming {
                        key: words[0].into(),
                        value: value.finish(words[1].len() as u64)?,
                        deadline_ms,
                    });
                }
                Kind::Other { name, .. } => {
                    done.other_types += 1;
                    done.left_behind.add(&name.to_string(), words[0]);
                }
                _ if step.db != options.redis_db => done.note_database(step.db),
                _ => {}
            }
        }
        done.applied +=
            merge(db, strings, false, &mut done.merged)?.iter().filter(|is_here| **is_here).count()
                as u64;
        let (read, total) = reader.progress();
        options.report(read, total);
    }
    Ok(done)
}
