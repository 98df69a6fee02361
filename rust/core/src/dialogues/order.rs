//! The order of a log's rows. This is the one rule for it, for files, streams and Spark.
//!
//! A dialogue is ordered by turn number, then by time, then by position in the log. Times may be equal, or a
//! reply may be stamped by a slower clock. In those cases, the direction of the log's other dialogues (oldest
//! first or newest first) decides.

use std::cmp::Reverse;

use hashbrown::HashMap;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;

use crate::{Control, Result};

const HOUR: i64 = 3_600_000_000;
const DAY: i64 = 24 * HOUR;

/// What a row is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// A message from the user.
    Request,
    /// A message to the user.
    Reply,
    /// A whole turn, or an event.
    Neither,
}

/// What the rule knows of a row.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// Its turn number, its time in microseconds, and a number that settles ties.
    pub keys: [Option<i64>; 3],
    /// What it is.
    pub side: Side,
    /// Whether its time is only a time of day.
    pub is_undated: bool,
}

const TURN: usize = 0;
const TIME: usize = 1;

/// Rows in dialogue order.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Order {
    /// The rows, or `None` where they are in order already.
    pub rows: Option<Vec<u32>>,
    /// Where each dialogue starts among the ordered rows, and where the last one ends.
    pub offsets: Vec<u32>,
    /// How many requests were moved in front of a reply that has the same time and was logged before them.
    pub turned: usize,
    /// The rows that have only a time of day and were placed on a day other than 1 January 1970, each with
    /// its new time.
    pub dated: Vec<(u32, i64)>,
}

/// Which way rows run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Direction {
    Forwards,
    Backwards,
    Shuffled,
}

/// Groups rows by `id`, in order of first appearance, and orders each group.
pub fn order<'a>(
    height: usize,
    id: impl Fn(usize) -> &'a str + Sync,
    row: impl Fn(usize) -> Row + Sync,
    control: &Control,
) -> Result<Order> {
    let is_head = |&row: &u32| row == 0 || id(row as usize) != id(row as usize - 1);
    let mut runs: Vec<u32> = (0..height as u32).into_par_iter().filter(is_head).collect();
    let (dialogues, count) = number(&runs, id, control)?;
    runs.push(height as u32);
    let is_in_order = |run: &[u32]| {
        let missing = row(run[0] as usize).keys.map(|key| key.is_none());
        let is_plain = |row: &Row| row.side == Side::Neither && !row.is_undated;
        (run[0]..run[1]).map(|at| row(at as usize)).is_sorted_by(|a, b| {
            is_plain(a) && is_plain(b) && a.keys <= b.keys && b.keys.map(|key| key.is_none()) == missing
        })
    };
    if count == dialogues.len() && runs.par_windows(2).all(is_in_order) {
        return Ok(Order { offsets: runs, ..Order::default() });
    }

    let (mut rows, mut offsets) = grouped(&runs, &dialogues, count);
    let mut rest = &mut rows[..];
    let mut groups: Vec<_> =
        offsets.windows(2).filter_map(|range| rest.split_off_mut(..(range[1] - range[0]) as usize)).collect();
    control.check()?;
    let directions: Vec<_> = groups
        .par_iter()
        .map_init(Dialogue::default, |dialogue, group| dialogue.load(group, &row).direction())
        .collect();
    let log = direction_of_log(&directions);
    control.check()?;
    let arrange = |dialogue: &mut Dialogue, (group, own): (&mut &mut [u32], _)| {
        let dated = dialogue.load(group, &row).dated();
        dialogue.sort(own, log);
        dialogue.store(group);
        let (ties, turned) = dialogue.turn_ties();
        ((ties, turned), dated)
    };
    let (ties, dated): (Vec<_>, Vec<_>) =
        groups.par_iter_mut().zip(directions).map_init(Dialogue::default, arrange).unzip();
    // A tie is a request and a reply with the same time. If under a quarter of the log's ties have the reply
    // first, those replies are taken to be greetings and stay where they are.
    let (all, mut turned) = ties.iter().fold((0, 0), |sums, ties| (sums.0 + ties.0, sums.1 + ties.1));
    if turned * 4 < all {
        turned = 0;
    }
    let doubtful = groups.par_iter_mut().zip(ties).filter(|(_, ties)| turned > 0 && ties.1 > 0);
    doubtful.for_each_init(Dialogue::default, |dialogue, (group, _)| {
        dialogue.load(group, &row).turn_ties();
        dialogue.store(group);
    });
    let newest_first = |row: Row| row.keys[TURN].is_none().then_some(Reverse(row.keys[TIME]));
    if log == Direction::Backwards
        && (0..height).map(|at| newest_first(row(at))).is_sorted_by(|a, b| a.is_some() && a <= b)
    {
        // The whole log runs newest first, so reverse the order of the dialogues too.
        rows = groups.iter().rev().flat_map(|group| group.iter().copied()).collect();
        offsets = offsets.iter().rev().map(|start| height as u32 - start).collect();
    }
    Ok(Order { rows: (!rows.is_sorted()).then_some(rows), offsets, turned, dated: dated.concat() })
}

/// The direction of at least 90% of the dialogues that show one, or `Shuffled` if there is no such direction.
fn direction_of_log(dialogues: &[Option<Direction>]) -> Direction {
    let shown = dialogues.iter().flatten();
    let is_usual =
        |way: &Direction| 10 * shown.clone().filter(|&own| own == way).count() >= 9 * shown.clone().count();
    [Direction::Forwards, Direction::Backwards].into_iter().find(is_usual).unwrap_or(Direction::Shuffled)
}

/// The rows of one dialogue, each with its position in the log.
#[derive(Default)]
struct Dialogue(Vec<(Row, u32)>);

impl Dialogue {
    fn load(&mut self, group: &[u32], row: impl Fn(usize) -> Row) -> &mut Self {
        self.0.clear();
        self.0.extend(group.iter().map(|&at| (row(at as usize), at)));
        // If any row of a dialogue lacks a sort key, that key is ignored for the whole dialogue.
        for key in 0..3 {
            if self.0.iter().any(|(row, _)| row.keys[key].is_none()) {
                self.0.iter_mut().for_each(|(row, _)| row.keys[key] = None);
            }
        }
        // A row with only a time of day takes the date of the row above it. If that puts the two 21 hours or
        // more apart, midnight lies between them: 00:10 after 23:50 is on the next day.
        let mut above = self.0.iter().find(|(row, _)| !row.is_undated).and_then(|(row, _)| row.keys[TIME]);
        for (row, _) in &mut self.0 {
            if let (true, Some(time), Some(above)) = (row.is_undated, &mut row.keys[TIME], above) {
                *time += above.div_euclid(DAY) * DAY;
                *time += (above - *time) / (21 * HOUR) * DAY;
            }
            above = row.keys[TIME];
        }
        self
    }

    fn store(&self, group: &mut [u32]) {
        group.iter_mut().zip(&self.0).for_each(|(at, (_, sorted))| *at = *sorted);
    }

    fn dated(&self) -> Vec<(u32, i64)> {
        let times = self
            .0
            .iter()
            .filter(|(row, _)| row.is_undated)
            .filter_map(|(row, at)| Some((*at, row.keys[TIME]?)));
        times.filter(|(_, time)| !(0..DAY).contains(time)).collect()
    }

    /// Which way the rows run, if they show it. Requests and replies may be stamped by different clocks, so
    /// each row is compared with the last of its own side.
    fn direction(&self) -> Option<Direction> {
        let (mut last, mut rises, mut falls) = ([None::<Row>; 3], false, false);
        for (row, _) in &self.0 {
            if let Some(before) = last[row.side as usize].replace(*row) {
                rises |= before.keys < row.keys;
                falls |= before.keys > row.keys;
            }
        }
        match (rises, falls) {
            (true, true) => Some(Direction::Shuffled),
            (true, false) => Some(Direction::Forwards),
            (false, true) => Some(Direction::Backwards),
            (false, false) => None,
        }
    }

    fn sort(&mut self, own: Option<Direction>, log: Direction) {
        let direction = own.unwrap_or(log);
        let has_keys = self.0[0].0.keys.iter().any(Option::is_some);
        if direction == Direction::Backwards && has_keys {
            self.0.reverse();
        }
        if self.0.is_sorted_by_key(|(row, _)| row.keys) {
            return;
        }
        let is_as_logged = direction == log && log != Direction::Shuffled && self.0[0].0.keys[TURN].is_none();
        let logged =
            (is_as_logged && self.0.iter().any(|(row, _)| row.side == Side::Reply)).then(|| self.0.clone());
        self.0.sort_by_key(|(row, _)| row.keys);
        // If sorting by time leaves more requests unanswered than the logged order does, a clock is wrong, so
        // keep the logged order.
        if let Some(logged) = logged.filter(|logged| unanswered(logged) < unanswered(&self.0)) {
            self.0 = logged;
        }
    }

    /// Moves a request in front of the replies that have the same time and were logged before it. It does so
    /// only if those replies would otherwise follow no request, and the request would have no reply.
    ///
    /// Returns how many timestamps a request shares with a reply, and how many requests were moved.
    fn turn_ties(&mut self) -> (usize, usize) {
        if self.0[0].0.keys[TIME].is_none() || self.0[0].0.keys[TURN].is_some() {
            return (0, 0);
        }
        let side = |rows: &[(Row, u32)], at: usize| rows.get(at).map(|(row, _)| row.side);
        let has = |tie: &[(Row, u32)], side| tie.iter().any(|(row, _)| row.side == side);
        let is_reply_first = |tie: &[(Row, u32)]| match tie {
            [replies @ .., (last, _)] if !replies.is_empty() => {
                last.side == Side::Request && replies.iter().all(|(row, _)| row.side == Side::Reply)
            }
            _ => false,
        };
        let mut ties: Vec<_> = self.0.chunk_by_mut(|a, b| a.0.keys[TIME] == b.0.keys[TIME]).collect();
        let shared = ties.iter().filter(|tie| has(tie, Side::Request) && has(tie, Side::Reply)).count();
        let (mut turned, mut start) = (0, 0);
        while start < ties.len() {
            let end = start + ties[start..].iter().take_while(|tie| is_reply_first(tie)).count();
            let before = start.checked_sub(1).and_then(|at| side(ties[at], ties[at].len() - 1));
            if before != Some(Side::Request)
                && ties.get(end).and_then(|tie| side(tie, 0)) != Some(Side::Reply)
            {
                ties[start..end].iter_mut().for_each(|tie| tie.rotate_right(1));
                turned += end - start;
            }
            start = end + 1;
        }
        (shared, turned)
    }
}

/// The requests that no reply follows.
fn unanswered(rows: &[(Row, u32)]) -> usize {
    let is_answered = |at: usize| rows.get(at + 1).is_some_and(|(next, _)| next.side == Side::Reply);
    (0..rows.len()).filter(|&at| rows[at].0.side == Side::Request && !is_answered(at)).count()
}

/// The row numbers grouped by dialogue, and the offset at which each dialogue starts.
fn grouped(runs: &[u32], dialogues: &[u32], count: usize) -> (Vec<u32>, Vec<u32>) {
    let mut offsets = vec![0; count + 1];
    runs.windows(2)
        .zip(dialogues)
        .for_each(|(run, &dialogue)| offsets[dialogue as usize + 1] += run[1] - run[0]);
    (1..=count).for_each(|dialogue| offsets[dialogue] += offsets[dialogue - 1]);
    let (mut rows, mut next) = (vec![0; offsets[count] as usize], offsets.clone());
    for (run, &dialogue) in runs.windows(2).zip(dialogues) {
        for row in run[0]..run[1] {
            rows[next[dialogue as usize] as usize] = row;
            next[dialogue as usize] += 1;
        }
    }
    (rows, offsets)
}

/// The number of the dialogue of each of some rows, and how many dialogues there are.
fn number<'a>(
    rows: &[u32],
    id: impl Fn(usize) -> &'a str + Sync,
    control: &Control,
) -> Result<(Vec<u32>, usize)> {
    let (mut numbers, mut dialogues, mut hashes) =
        (HashMap::new(), Vec::with_capacity(rows.len()), Vec::new());
    for rows in rows.chunks(1 << 16) {
        control.check()?;
        // A 128-bit hash stands for the id, so that a look-up does not have to fetch a far-off string.
        rows.par_iter().map(|&row| xxh3_128(id(row as usize).as_bytes())).collect_into_vec(&mut hashes);
        for &hash in &hashes {
            let unused = numbers.len() as u32;
            dialogues.push(*numbers.entry([hash as u64, (hash >> 64) as u64]).or_insert(unused));
        }
    }
    Ok((dialogues, numbers.len()))
}
