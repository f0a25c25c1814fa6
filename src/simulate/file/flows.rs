//! From a file's rows, in any order, to flows.

use super::{
    columns::Field,
    error::{FileError, LineFault},
    table::CsvTable,
};
use crate::{
    engine::{Class, Millis, amount_of, timestamp},
    report::figures::length,
    simulate::usage::{Usage, UsageFlow, longest_span},
};

const MAX_CU_SECONDS: f64 = 1e12;

/// One row. It is as large as a [`UsageFlow`], so that one can take the other's place in memory.
pub struct UsageRow {
    pub time: Millis,
    pub duration: Millis,
    /// CU or CU-seconds, as the header says.
    pub value: f64,
    pub workspace: u32,
    pub user: u32,
    pub class: Class,
    /// Where it is in the file.
    pub offset: u32,
}

impl UsageRow {
    fn blame(&self, table: &CsvTable<'_>, fault: LineFault) -> FileError {
        table.blame(self.offset as usize, fault)
    }
}

pub fn usage(
    mut entries: Vec<UsageRow>,
    workspaces: Vec<String>,
    users: Vec<String>,
    table: &CsvTable<'_>,
    timepoint: Millis,
) -> Result<Usage, FileError> {
    entries.sort_unstable_by_key(|entry| (entry.time, entry.offset));
    let limit = longest_span(timepoint);
    let start = check_span(&entries, table, limit)?;
    let judged = table.columns.measure == Field::CuSeconds;
    let mut caveats = Vec::new();
    if !judged {
        hold_rates(&mut entries, workspaces.len(), table)?;
        caveats.extend(hold_lone_rates(&mut entries, &workspaces, table, timepoint));
    }

    let mut end = start;
    let flows = entries.into_iter().map(|entry| {
        let cost = if judged { entry.value } else { entry.value * entry.duration as f64 / 1e3 };
        if cost > MAX_CU_SECONDS {
            return Err(entry.blame(table, LineFault::TooMuch));
        }
        if entry.duration > limit - (entry.time - start) {
            return Err(entry.blame(table, LineFault::DurationTooLong(limit / 86_400_000)));
        }
        let UsageRow { time, duration, workspace, user, class, .. } = entry;
        let micro_cu_seconds = amount_of(cost) as u64;
        let flow = UsageFlow { start: time, duration, micro_cu_seconds, workspace, user, class };
        end = end.max(flow.end());
        Ok(flow)
    });
    let flows = flows.collect::<Result<_, _>>()?;
    Ok(Usage { flows, judged, period: start..end, workspaces, users, coverage: None, caveats })
}

/// Returns the first time. Of two ends too far apart, the one further from the middle is the typo.
fn check_span(
    entries: &[UsageRow],
    table: &CsvTable<'_>,
    limit: Millis,
) -> Result<Millis, FileError> {
    let (Some(first), Some(last)) = (entries.first(), entries.last()) else {
        return Err(table.blame(table.header_offset, LineFault::NoRows));
    };
    if last.time - first.time <= limit {
        return Ok(first.time);
    }
    let middle = entries[(entries.len() - 1) / 2].time;
    let (stray, other) =
        if middle - first.time > last.time - middle { (first, last) } else { (last, first) };
    let fault = LineFault::SpanTooLong {
        time: timestamp(stray.time),
        other: timestamp(other.time),
        other_line: table.line(other.offset as usize),
        limit_days: limit / 86_400_000,
    };
    Err(stray.blame(table, fault))
}

/// Makes each rate last until the next of its workspace and class, and the last as long as the one
/// before.
fn hold_rates(
    entries: &mut [UsageRow],
    workspaces: usize,
    table: &CsvTable<'_>,
) -> Result<(), FileError> {
    let mut latest = vec![[None::<usize>; Class::ALL.len()]; workspaces];
    for index in 0..entries.len() {
        let entry = &entries[index];
        let series = &mut latest[entry.workspace as usize][entry.class as usize];
        let Some(before) = series.replace(index) else { continue };
        let step = entry.time - entries[before].time;
        if step == 0 {
            let line = table.line(entries[before].offset as usize);
            return Err(entry.blame(table, LineFault::RepeatedTime(line)));
        }
        (entries[before].duration, entries[index].duration) = (step, step);
    }
    Ok(())
}

/// A rate with no other before or after it lasts as long as the file's shortest, or else for a
/// timepoint. That is a guess, and often of a misspelt name, so the reader is told.
fn hold_lone_rates(
    entries: &mut [UsageRow],
    workspaces: &[String],
    table: &CsvTable<'_>,
    timepoint: Millis,
) -> Option<String> {
    let shortest = entries.iter().map(|entry| entry.duration).filter(|step| *step > 0).min();
    let duration = shortest.unwrap_or(timepoint);
    let mut lone: Vec<_> = entries.iter_mut().filter(|entry| entry.duration == 0).collect();
    lone.iter_mut().for_each(|entry| entry.duration = duration);
    let (first, others) = lone.split_first()?;
    Some(format!(
        "Line {} is the only {} rate of {:?}, and is taken to last {}.{}",
        table.line(first.offset as usize),
        first.class,
        workspaces[first.workspace as usize],
        length(duration as f64 / 60_000.0),
        if others.is_empty() { String::new() } else { format!(" So are {} more.", others.len()) },
    ))
}
