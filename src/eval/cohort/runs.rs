//! Retention at one chunk position whose bits are many but lie in few runs, from the stored forms.

use super::{Grid, Present};
use crate::Result;
use crate::bitmap::{CHUNK_BYTES, ChunkCow, Encoded};

/// Where chunks average more bytes than this, a pair is counted sooner with both spelled out.
const MAX_MEAN_BYTES: usize = 256;

/// The days' chunks, if they are small and each period has one.
pub fn read<'a>(days: &[Present<'a>]) -> Result<Option<Vec<ChunkCow<'a>>>> {
    if !days.is_sorted_by(|a, b| a.time < b.time) {
        return Ok(None);
    }
    let (mut chunks, mut bytes) = (Vec::new(), 0);
    for day in days {
        let chunk = day.chunk()?;
        bytes += match chunk.as_ref().encoded {
            // However short, these are counted sooner in tiles.
            Encoded::Dense(_) => CHUNK_BYTES,
            _ => chunk.as_ref().payload().len(),
        };
        if bytes > MAX_MEAN_BYTES * days.len() {
            return Ok(None);
        }
        chunks.push(chunk);
    }
    Ok(Some(chunks))
}

/// Adds what [`read`] gave to a table whose cohorts are all who are active.
pub fn count(days: &[Present<'_>], chunks: &[ChunkCow<'_>], table: &mut Grid<'_>) {
    let periods = Vec::from_iter(days.iter().zip(chunks).map(|(day, it)| (day.time, it.as_ref())));
    let shape = table.shape;
    for (place, &(cohort, members)) in periods.iter().enumerate() {
        if !shape.rows.contains(&cohort) {
            continue;
        }
        table.add(cohort, cohort, members.count.into());
        let later = periods[place + 1..].iter().take_while(|it| it.0 <= cohort + shape.later);
        for &(period, actives) in later {
            table.add(cohort, period, members.count_shared(actives).into());
        }
    }
}
