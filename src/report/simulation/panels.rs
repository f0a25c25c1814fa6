//! The charts of the page, from cause to effect: usage, the windows that it fills, the debt, and
//! the work that is held back.

use super::timeline::{Band, TimeSlice, Timeline};
use crate::{
    engine::{Policy, Stage},
    report::{
        chart::{Chart, ChartSeries},
        figures::length,
    },
};

pub fn charts(policy: &Policy, timeline: &Timeline, bands: &[Band]) -> Vec<Chart> {
    let slices = &timeline.slices;
    let mut charts = vec![usage(slices, bands), windows(slices, policy)];
    if slices.iter().any(|slice| slice.carry_cu_hours > 0.0) {
        charts.extend(carry(slices));
    }
    if slices.iter().any(|slice| slice.operations.delayed + slice.operations.rejected > 0) {
        charts.push(operations(slices));
    }
    charts
}

fn small(title: &'static str, note: &str, series: Vec<ChartSeries>) -> Chart {
    Chart { title, note: note.to_owned(), series, cut_off_at: f64::MAX, tall: false }
}

fn usage(slices: &[TimeSlice], bands: &[Band]) -> Chart {
    let stacked = bands.iter().enumerate().map(|(rank, band)| {
        let height = |index| bands[rank..].iter().map(|band| band.cu[index]).sum::<f64>();
        ChartSeries::new(&band.name, &format!("area band{rank}"), (0..slices.len()).map(height))
    });
    let lines = [
        ChartSeries::new("smoothed", "line ink", slices.iter().map(|slice| slice.smoothed_cu)),
        ChartSeries::new("SKU", "line limit", slices.iter().map(|slice| slice.sku_cu)),
    ];
    Chart { tall: true, ..small("Usage asked for", "CU", stacked.chain(lines).collect()) }
}

fn windows(slices: &[TimeSlice], policy: &Policy) -> Chart {
    let window = |index: usize| {
        let minutes = (policy.windows[index] as i64 * policy.timepoint) as f64 / 60_000.0;
        let style = format!("line {}", Stage::ALL[index + 1]);
        let percents = slices.iter().map(|slice| slice.percents[index]);
        ChartSeries::new(format!("next {}", length(minutes)), &style, percents)
    };
    let limit = ChartSeries::new("100 %", "line limit", slices.iter().map(|_| 100.0));
    let series = (0..3).map(window).chain([limit]).collect();
    let note = "percent; a line above 100 starts the stage of its colour";
    Chart { cut_off_at: 400.0, tall: true, ..small("Future capacity used", note, series) }
}

fn carry(slices: &[TimeSlice]) -> [Chart; 2] {
    let owed = ChartSeries::new("owed", "area owed", slices.iter().map(|it| it.carry_cu_hours));
    let added = ChartSeries::new("added", "area owed", slices.iter().map(|it| it.added_cu_hours));
    let paid = ChartSeries::new("paid", "area paid", slices.iter().map(|it| -it.paid_cu_hours));
    [
        small("Carry", "CU-hours", vec![owed]),
        small("Carry added and paid", "CU-hours in each step", vec![added, paid]),
    ]
}

fn operations(slices: &[TimeSlice]) -> Chart {
    let counts = || slices.iter().map(|slice| slice.operations);
    let held_back = counts().map(|it| (it.delayed + it.rejected) as f64);
    let series = vec![
        ChartSeries::new("delayed", "area InteractiveDelay", held_back),
        ChartSeries::new(
            "refused",
            "area InteractiveRejected",
            counts().map(|it| it.rejected as f64),
        ),
    ];
    small("Operations held back", "in each step", series)
}
