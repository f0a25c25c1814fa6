//! One self-contained HTML page for a run. It has no script, and loads nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Band, Summary, Timeline, panels, timeline::TimeSlice};
use crate::{
    engine::{Millis, Policy, timestamp},
    report::{
        Table,
        figures::{self, instant, length, number},
    },
};

const STYLE: &str = include_str!("style.css");
const MAX_TIME_LABELS: Millis = 8;

pub fn page(summary: &Summary, policy: &Policy, timeline: &Timeline, bands: &[Band]) -> String {
    let throttles = throttles(timeline);
    let width = length(timeline.width as f64 / 60_000.0);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Overdraft: " (summary.headline()) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { (summary.headline()) }
                    p { (summary.period()) }
                    dl { @for (name, fact) in summary.facts() { div { dt { (name) } dd { (fact) } } } }
                    @for caveat in &summary.caveats { p.caveat { (caveat) } }
                }
                main {
                    (stage_strip(timeline, &throttles))
                    @for chart in panels::charts(policy, timeline, bands) {
                        (chart.render(&throttles))
                        (time_axis(timeline))
                    }
                    (readouts(timeline, bands))
                }
                p.small {
                    "Each step is " (width) ". Workspaces show their average in it; lines and "
                    "stages show the highest. Point at a step for its figures."
                }
                .tables { @for (title, rows) in summary.tables() { (table(&title, &rows)) } }
            }
        }
    };
    page.into_string()
}

/// The name is also a class of the style sheet.
fn throttle_name(slice: &TimeSlice) -> Option<&'static str> {
    slice.throttle.map(|(stage, reason)| figures::throttle_name(stage, reason))
}

fn throttles(timeline: &Timeline) -> Markup {
    let runs = timeline.slices.chunk_by(|a, b| a.throttle == b.throttle);
    let runs = runs.scan(0, |x, run| Some((std::mem::replace(x, *x + run.len()), run)));
    html! {
        @for (x, run) in runs {
            @if let Some(name) = throttle_name(&run[0]) {
                rect class={"throttle " (name)} x=(x) width=(run.len()) height="1000" {}
            }
        }
    }
}

fn stage_strip(timeline: &Timeline, throttles: &Markup) -> Markup {
    let legend = [
        ("InteractiveDelay", "interactive work waits"),
        ("InteractiveRejected", "interactive work refused"),
        ("AllRejected", "all new work refused"),
        ("SurgeProtection", "surge protection"),
        ("WorkspaceLimit", "a workspace blocked"),
    ];
    let occurs = |name| timeline.slices.iter().any(|slice| throttle_name(slice) == Some(name));
    html! {
        figure {
            figcaption {
                h2 { "Stage" }
                ul.legend {
                    li { i.area.calm {} "not throttled" }
                    @for (name, meaning) in legend {
                        @if occurs(name) { li { i class={"area " (name)} {} (meaning) } }
                    }
                }
            }
            svg.strip viewBox={"0 0 " (timeline.slices.len()) " 1000"} preserveAspectRatio="none"
                role="img" aria-label="Stage" { (throttles) }
        }
    }
}

fn time_axis(timeline: &Timeline) -> Markup {
    const DAY: Millis = 1440;
    let span = timeline.start_of(timeline.slices.len()) - timeline.start;
    let minutes = [1, 5, 15, 30, 60, 180, 360, 720].into_iter();
    let minutes = minutes.chain([1, 2, 7, 14, 28, 56, 91, 182].map(|days| days * DAY));
    let step = minutes.map(|minutes| minutes * 60_000).find(|step| span / step < MAX_TIME_LABELS);
    let step = step.unwrap_or(365 * DAY * 60_000);
    let first = (timeline.start + step - 1) / step * step;
    let format = |time: Millis| match time % (DAY * 60_000) {
        0 if step > 28 * DAY * 60_000 => "%-d %b %Y",
        0 => "%a %-d %b",
        _ => "%H:%M",
    };
    html! {
        .times { @for time in (first..timeline.start + span).step_by(step as usize) {
            @let left = 100.0 * (time - timeline.start) as f64 / span as f64;
            span style=(format!("left:{left:.2}%")) { (timestamp(time).strftime(format(time))) }
        } }
    }
}

/// A column over all the charts for each slice, whose tooltip holds its figures.
fn readouts(timeline: &Timeline, bands: &[Band]) -> Markup {
    let readout = |(index, slice): (usize, &TimeSlice)| {
        let mut lines = vec![
            format!("{} UTC", instant(timestamp(timeline.start_of(index)))),
            throttle_name(slice).unwrap_or("NotOverloaded").to_owned(),
            format!("Smoothed: {} CU on F{}", number(slice.smoothed_cu), slice.sku_cu),
            format!("Windows: {} %", slice.percents.map(|it| number(it.ceil())).join(" %, ")),
            format!("Carry: {} CU-hours", number(slice.carry_cu_hours)),
        ];
        let busy = bands.iter().filter(|band| band.cu[index] > 0.0);
        lines.extend(busy.map(|band| format!("{}: {} CU", band.name, number(band.cu[index]))));
        lines.join("\n")
    };
    html! {
        .readouts { @for text in timeline.slices.iter().enumerate().map(readout) {
            b title=(text) {}
        } }
    }
}

fn table(title: &str, table: &Table) -> Markup {
    html! {
        section {
            h2 { (title) }
            table {
                tr { @for column in &table.columns { th.figure[column.is_figure()] { (column.title()) } } }
                @for row in &table.rows {
                    tr { @for (cell, column) in row.iter().zip(&table.columns) {
                        td.figure[column.is_figure()] { (cell) }
                    } }
                }
            }
        }
    }
}
