//! Walking an expression through the chunk positions where its result can have bits.

use std::ops::RangeInclusive;

use super::frontier::Frontier;
use super::operand::{self, Operand, Pending};
use super::walking::fetch_together;
use super::{END, Node, check_cancel, streak, tally};
use crate::Result;
use crate::bitmap::{Bitmap, RemoteLayer, Walk, clip, split};
use crate::kernel::Op;

/// Up to this many bits are merged as a list, which beats clearing and scanning a dense chunk.
const MAX_LISTED_BITS: u64 = 32;
/// The same for each step of a streak, on average.
const MAX_LISTED_STEP_BITS: u64 = 128;

/// One thread's place in a [`Node`]. It only moves forward.
pub struct Cursor<'a> {
    /// The position reached, after the first seek.
    at: Option<u64>,
    kind: Kind<'a>,
    /// If it is an input for which a seek may be a fetch.
    archived: Option<&'a dyn RemoteLayer>,
}

enum Kind<'a> {
    Input(Box<Walk<'a>>),
    Span(RangeInclusive<u64>),
    /// Needs every operand at a position, and looks for one no further than `last`.
    And {
        operands: Vec<Cursor<'a>>,
        last: u64,
    },
    /// Needs enough operands at a position for the rule, and looks no further than `last`.
    Merge {
        rule: Rule,
        operands: Vec<Cursor<'a>>,
        frontier: Frontier,
        last: u64,
        has_archived: bool,
    },
    Within {
        bits: RangeInclusive<u64>,
        inner: Box<Cursor<'a>>,
    },
    AndNot {
        kept: Box<Cursor<'a>>,
        removed: Box<Cursor<'a>>,
    },
}

/// Which operands must have a bit. The numbers are 2 or more.
#[derive(Clone, Copy)]
enum Rule {
    Any,
    Odd,
    One,
    AtLeast(usize),
    Streak(usize),
}

impl Rule {
    /// Whether these operands, or some of them, can give the result a bit.
    fn can_keep(self, present: &[usize]) -> bool {
        match self {
            Self::Any | Self::Odd | Self::One => true,
            Self::AtLeast(least) => present.len() >= least,
            Self::Streak(len) => streak::rows(present, len).next().is_some(),
        }
    }
}

impl<'a> Cursor<'a> {
    /// A cursor that is right about the positions up to `last`.
    pub fn new(node: &Node, inputs: &'a [Bitmap], last: u64) -> Self {
        let new = |node| Self::new(node, inputs, last);
        let merge = |rule, operands: Vec<Self>| Kind::Merge {
            has_archived: operands.iter().any(|operand| operand.archived.is_some()),
            rule,
            frontier: Frontier::new(operands.len()),
            operands,
            last,
        };
        let kind = match node {
            Node::Input(input) => Kind::Input(Walk::new(&inputs[*input]).into()),
            Node::Span(bits) => Kind::Span(bits.clone()),
            Node::And(nodes) => {
                // The smallest first: it skips the most, and empties the result soonest.
                let mut nodes: Vec<_> = nodes.iter().collect();
                nodes.sort_by_key(|node| node.stored_count(inputs).unwrap_or(u64::MAX));
                Kind::And { operands: nodes.into_iter().map(new).collect(), last }
            }
            Node::Or(nodes) | Node::AtLeast(0 | 1, nodes) | Node::Streak(0 | 1, nodes) => {
                merge(Rule::Any, nodes.iter().map(new).collect())
            }
            Node::AtLeast(least, nodes) => {
                merge(Rule::AtLeast(*least), nodes.iter().map(new).collect())
            }
            Node::Streak(len, nodes) => merge(Rule::Streak(*len), nodes.iter().map(new).collect()),
            Node::Within(bits, node) => {
                let inner = Self::new(node, inputs, last.min(split(*bits.end()).0));
                Kind::Within { bits: bits.clone(), inner: inner.into() }
            }
            Node::Xor(nodes) => merge(Rule::Odd, nodes.iter().map(new).collect()),
            Node::One(nodes) => merge(Rule::One, nodes.iter().map(new).collect()),
            Node::AndNot(kept, removed) => {
                Kind::AndNot { kept: new(kept).into(), removed: new(removed).into() }
            }
        };
        let archived = if let Node::Input(input) = node { inputs[*input].remote() } else { None };
        Self { at: None, kind, archived }
    }

    /// Moves to the first position at or after `from` where the result can have bits, or to [`END`].
    #[inline]
    pub fn seek(&mut self, from: u64) -> Result<u64> {
        let at = match (self.at, &mut self.kind) {
            (Some(at), _) if at >= from => at,
            (_, Kind::Input(walk)) if self.archived.is_none() => walk.seek(from)?,
            _ => self.advance(from)?,
        };
        self.at = Some(at);
        Ok(at)
    }

    fn advance(&mut self, from: u64) -> Result<u64> {
        Ok(match &mut self.kind {
            Kind::Input(walk) => {
                check_cancel()?;
                walk.seek(from)?
            }
            Kind::Span(bits) | Kind::Within { bits, .. }
                if bits.is_empty() || from > split(*bits.end()).0 =>
            {
                END
            }
            Kind::Within { bits, inner } => {
                let at = inner.seek(from.max(split(*bits.start()).0))?;
                if at > split(*bits.end()).0 { END } else { at }
            }
            Kind::Span(bits) => from.max(split(*bits.start()).0),
            Kind::And { operands, last } => seek_all(operands, from, *last)?,
            Kind::Merge { rule, operands, frontier, last, has_archived } => {
                seek_enough(*rule, operands, frontier, from..=*last, *has_archived)?
            }
            Kind::AndNot { kept, .. } => kept.seek(from)?,
        })
    }

    /// The count of the result at `index`, which the cursor has reached. Where one input alone
    /// decides it, no bits are read.
    pub fn count(&mut self, index: u64) -> Result<u64> {
        match &mut self.kind {
            Kind::Input(walk) => return Ok(walk.count().into()),
            Kind::And { operands, .. } => {
                if let [Self { kind: Kind::Input(a), .. }, Self { kind: Kind::Input(b), .. }] =
                    &operands[..]
                {
                    return Ok(a.chunk()?.as_ref().count_shared(b.chunk()?.as_ref()).into());
                }
            }
            Kind::Merge { operands, frontier, .. } => {
                if let [only] = frontier.present() {
                    return operands[*only].count(index);
                }
            }
            Kind::AndNot { kept, removed } => {
                if removed.seek(index)? != index {
                    return kept.count(index);
                }
            }
            Kind::Within { bits, inner } if covers(bits, index) => return inner.count(index),
            Kind::Span(_) | Kind::Within { .. } => {}
        }
        Ok(self.evaluate(index)?.count())
    }

    /// The result at `index`, which the cursor has reached.
    pub fn evaluate(&mut self, index: u64) -> Result<Operand<'a>> {
        match &mut self.kind {
            Kind::Input(walk) => walk.chunk().map(Operand::Chunk),
            Kind::Span(bits) => Ok(Operand::span(bits, index)),
            Kind::Within { bits, inner } => {
                let mut result = inner.evaluate(index)?;
                if !covers(bits, index) {
                    result.apply(Op::And, Operand::span(bits, index));
                }
                Ok(result)
            }
            Kind::And { operands, .. } => {
                let mut result = operands[0].evaluate(index)?;
                for operand in &mut operands[1..] {
                    if result.is_known_empty() {
                        break;
                    }
                    result.apply(Op::And, operand.evaluate(index)?);
                }
                Ok(result)
            }
            Kind::Merge { rule, operands, frontier, .. } => {
                merge(*rule, operands, frontier.present(), index)
            }
            Kind::AndNot { kept, removed } => {
                let mut result = kept.evaluate(index)?;
                if !result.is_known_empty() && removed.seek(index)? == index {
                    result.apply(Op::AndNot, removed.evaluate(index)?);
                }
                Ok(result)
            }
        }
    }
}

/// The first position in `from..=last` that all the operands share.
fn seek_all(operands: &mut [Cursor<'_>], mut from: u64, last: u64) -> Result<u64> {
    while from <= last && !operands.is_empty() {
        let mut furthest = from;
        for operand in &mut *operands {
            furthest = operand.seek(furthest)?;
        }
        if operands[0].at == Some(furthest) {
            return Ok(furthest);
        }
        check_cancel()?;
        from = furthest;
    }
    Ok(END)
}

/// The first position among `positions` with enough operands for `rule`.
fn seek_enough(
    rule: Rule,
    operands: &mut [Cursor<'_>],
    frontier: &mut Frontier,
    positions: RangeInclusive<u64>,
    has_archived: bool,
) -> Result<u64> {
    let (mut from, last) = positions.into_inner();
    while from <= last {
        if has_archived {
            let moving = frontier.moving(from).iter();
            fetch_together(moving.filter_map(|&it| operands[it].archived), from)?;
        }
        let at = frontier.seek(from, |operand| operands[operand].seek(from))?;
        if rule.can_keep(frontier.present()) {
            return Ok(at);
        }
        check_cancel()?;
        // Until another operand joins them, these or fewer are all there are.
        from = frontier.next_arrival();
    }
    Ok(END)
}

/// Whether all of chunk `index` is in `bits`.
fn covers(bits: &RangeInclusive<u64>, index: u64) -> bool {
    clip(index, *bits.start(), *bits.end()) == (0, u16::MAX)
}

/// Whether the chosen operands are inputs with at most `most` bits in all at their position.
fn have_few_bits(operands: &[Cursor<'_>], chosen: &[usize], most: u64) -> bool {
    let take = |room: u64, &operand: &usize| match &operands[operand].kind {
        Kind::Input(walk) => room.checked_sub(walk.count().into()),
        _ => None,
    };
    chosen.iter().try_fold(most, take).is_some()
}

fn merge<'a>(
    rule: Rule,
    operands: &mut [Cursor<'a>],
    present: &[usize],
    index: u64,
) -> Result<Operand<'a>> {
    if let [only] = present {
        return operands[*only].evaluate(index);
    }
    let are_few = have_few_bits(operands, present, MAX_LISTED_BITS);
    if matches!(rule, Rule::Any) && !are_few {
        return union(operands, present, index);
    }
    let chunks = present.iter().map(|&operand| operands[operand].evaluate(index));
    match rule {
        Rule::Any => operand::merge_lists(chunks, |_| true),
        Rule::Odd if are_few => operand::merge_lists(chunks, |times| times % 2 == 1),
        Rule::Odd => operand::fold(Op::Xor, chunks),
        Rule::One if are_few => operand::merge_lists(chunks, |times| times == 1),
        Rule::One => operand::exactly_one(chunks),
        Rule::AtLeast(least) if are_few => operand::merge_lists(chunks, |times| times >= least),
        Rule::AtLeast(least) => tally::at_least(least, chunks),
        Rule::Streak(len) => {
            let rows = streak::rows(present, len);
            operand::fold(Op::Or, rows.map(|row| streaks_in(row, len, operands, index)))
        }
    }
}

/// Inputs go straight in: for a sparse one, making an [`Operand`] costs as much as its bits do.
fn union<'a>(operands: &mut [Cursor<'a>], present: &[usize], index: u64) -> Result<Operand<'a>> {
    let mut union = Pending::new(Op::Or, operands[present[0]].evaluate(index)?.into_dense());
    for &operand in &present[1..] {
        match &operands[operand].kind {
            Kind::Input(walk) => union.push_chunk(walk.chunk()?),
            _ => union.push(operands[operand].evaluate(index)?),
        }
    }
    Ok(Operand::Pending(union))
}

fn streaks_in<'a>(
    row: &[usize],
    len: usize,
    operands: &mut [Cursor<'a>],
    index: u64,
) -> Result<Operand<'a>> {
    let are_few = have_few_bits(operands, row, MAX_LISTED_STEP_BITS * row.len() as u64);
    let chunks = row.iter().map(|&operand| operands[operand].evaluate(index));
    if are_few { streak::in_lists(len, chunks) } else { streak::in_dense(len, chunks) }
}
