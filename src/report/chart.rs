//! Step charts over the slices of a run. Shapes are SVG that stretches with the page; labels are
//! HTML, which does not.

use std::fmt::Write;

use maud::{Markup, html};

use super::figures::number;

const HEIGHT: f64 = 1000.0;

pub struct ChartSeries {
    pub name: String,
    /// Classes of the style sheet: `area` or `line`, and a colour.
    pub style: String,
    /// One for each slice.
    pub values: Vec<f64>,
}

impl ChartSeries {
    pub fn new(name: impl Into<String>, style: &str, values: impl Iterator<Item = f64>) -> Self {
        Self { name: name.into(), style: style.to_owned(), values: values.collect() }
    }
}

pub struct Chart {
    pub title: &'static str,
    pub note: String,
    /// Areas hide those before them.
    pub series: Vec<ChartSeries>,
    /// Higher values run off the top, so that they cannot flatten the level that matters.
    pub cut_off_at: f64,
    pub tall: bool,
}

/// A round step, and the lowest and highest multiple of it that the axis needs.
struct Axis {
    step: f64,
    marks: std::ops::RangeInclusive<i32>,
}

impl Axis {
    fn covering(low: f64, high: f64, steps: f64) -> Self {
        let range = if high > low { high - low } else { 1.0 };
        let magnitude = 10f64.powf((range / steps).log10().floor());
        let round = [1.0, 2.0, 5.0].map(|factor| factor * magnitude);
        let step = round.into_iter().find(|step| *step >= range / steps);
        let step = step.unwrap_or(10.0 * magnitude);
        Self { step, marks: (low / step).floor() as i32..=((high / step).ceil() as i32).max(1) }
    }

    /// From 0 at the top to [`HEIGHT`] at the bottom.
    fn depth(&self, value: f64) -> f64 {
        let (bottom, top) = (f64::from(*self.marks.start()), f64::from(*self.marks.end()));
        (HEIGHT * (top - value / self.step) / (top - bottom)).round().max(-HEIGHT)
    }
}

impl Chart {
    /// `backdrop` is drawn behind the series, with one unit of x for each slice.
    pub fn render(&self, backdrop: &Markup) -> Markup {
        let values = || self.series.iter().flat_map(|series| series.values.iter().copied());
        let high = values().fold(0.0, f64::max).min(self.cut_off_at);
        let steps = if self.tall { 5.0 } else { 3.0 };
        let axis = Axis::covering(values().fold(0.0, f64::min), high, steps);
        let marks = || axis.marks.clone().map(|mark| f64::from(mark) * axis.step);
        let slices = self.series.first().map_or(1, |series| series.values.len());
        html! {
            figure {
                figcaption {
                    h2 { (self.title) " " small { (self.note) } }
                    ul.legend { @for series in &self.series {
                        li { i class=(series.style) {} (series.name) }
                    } }
                }
                .plot.tall[self.tall] {
                    svg viewBox={"0 0 " (slices) " " (HEIGHT)} preserveAspectRatio="none"
                        role="img" aria-label=(self.title) {
                        (backdrop)
                        @for value in marks() {
                            path.grid d={"M0 " (axis.depth(value)) "H" (slices)} {}
                        }
                        @for series in &self.series {
                            path class=(series.style) d=(outline(series, &axis)) {}
                        }
                    }
                    @for value in marks() {
                        span.y style={"top:" (axis.depth(value) / 10.0) "%"} {
                            (number(value.abs()))
                        }
                    }
                }
            }
        }
    }
}

fn outline(series: &ChartSeries, axis: &Axis) -> String {
    let is_area = series.style.starts_with("area");
    let floor = axis.depth(0.0);
    let depths: Vec<_> = series.values.iter().map(|value| axis.depth(*value)).collect();
    let mut path = format!("M0 {}", depths.first().filter(|_| !is_area).unwrap_or(&floor));
    for level in depths.chunk_by(|a, b| a == b) {
        let _ = write!(path, "V{}h{}", level[0], level.len());
    }
    if is_area {
        let _ = write!(path, "V{floor}z");
    }
    path
}
