//! Lays charts out. Every label has a row or a tick of its own and is cut to fit it, so labels cannot collide.

use plotters::style::RGBColor;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::{Chart, Point, Shape, WIDTH, text_width};
use crate::model::{Period, Time, Zone};
use crate::render::text::harmless;

const MARGIN: i32 = 16;
const TEXT: i32 = 16;
const ROW: i32 = 24;
/// A run of seconds stays visible on an axis of weeks.
const LEAST_BAR: i32 = 4;
const INK: RGBColor = RGBColor(32, 36, 40);
const FAINT_INK: RGBColor = RGBColor(90, 98, 106);
const GRID: RGBColor = RGBColor(226, 229, 233);

/// A colour, and what it stands for in the legend.
pub type Paint = (RGBColor, &'static str);

pub struct Bar {
    pub period: Period,
    pub paint: Paint,
}

pub struct Lane {
    pub label: String,
    pub bars: Vec<Bar>,
    /// Stands to the right of the lane.
    pub note: String,
}

fn fitted(text: &str, size: i32, room: i32) -> String {
    let mut text = crate::render::words::shortened(&harmless(text), 160);
    while text_width(&text, size) > room && text.chars().count() > 2 {
        text = crate::render::words::shortened(&text, text.chars().count() - 1);
    }
    text
}

impl Chart {
    fn new(title: &str, period: Period, zone: Zone) -> Chart {
        let mut chart = Chart { title: title.to_owned(), height: 64, shapes: Vec::new() };
        chart.text((MARGIN, 22), fitted(title, 20, WIDTH - 2 * MARGIN), 20, INK, HPos::Left);
        chart.text(
            (MARGIN, 44),
            format!("{} to {}, {zone}", period.from.plain(zone), period.to.plain(zone)),
            TEXT - 1,
            FAINT_INK,
            HPos::Left,
        );
        chart
    }

    fn text(&mut self, at: Point, text: String, size: i32, colour: RGBColor, align: HPos) {
        self.shapes.extend((!text.is_empty()).then_some(Shape::Text { at, text, size, colour, align }));
    }

    fn fill(&mut self, from: Point, to: Point, colour: RGBColor) {
        self.shapes.push(Shape::Box { from, to, colour });
    }

    /// Draws the grid of a plot that starts at the present height.
    fn grid(&mut self, axis: &Axis, plot_height: i32) {
        let bottom = self.height + plot_height;
        for (x, label) in axis.ticks() {
            self.fill((x, self.height), (x + 1, bottom + 4), GRID);
            let half = text_width(&label, TEXT - 1) / 2;
            self.text((x.clamp(half + 2, WIDTH - half - 2), bottom + 16), label, TEXT - 1, FAINT_INK, HPos::Center);
        }
        self.fill((axis.left, bottom), (axis.right, bottom + 1), FAINT_INK);
    }

    fn legend(&mut self, paints: impl IntoIterator<Item = Paint>, footnote: &str) {
        let (mut x, mut y) = (MARGIN, self.height + 44);
        for (colour, name) in itertools::Itertools::unique_by(paints.into_iter(), |(_, name)| *name) {
            let width = 40 + text_width(name, TEXT);
            if x + width > WIDTH {
                (x, y) = (MARGIN, y + ROW);
            }
            self.fill((x, y - 7), (x + 14, y + 7), colour);
            self.text((x + 20, y), name.to_owned(), TEXT, INK, HPos::Left);
            x += width;
        }
        y += if footnote.is_empty() { 0 } else { ROW };
        self.text((MARGIN, y), fitted(footnote, TEXT - 1, WIDTH - 2 * MARGIN), TEXT - 1, FAINT_INK, HPos::Left);
        self.height = y + 20;
    }

    /// Bars on one time axis, a lane to a row. `mark` is a moment to draw a line at.
    pub(super) fn lanes(
        title: &str,
        zone: Zone,
        period: Period,
        lanes: &[Lane],
        mark: Option<Time>,
        footnote: &str,
    ) -> Chart {
        let mut chart = Chart::new(title, period, zone);
        let widest = |pick: fn(&Lane) -> &String, most: i32| {
            lanes.iter().map(|lane| text_width(&fitted(pick(lane), TEXT, most), TEXT)).max().unwrap_or(0)
        };
        let (labels, notes) = (widest(|lane| &lane.label, 220), widest(|lane| &lane.note, 300));
        let axis = Axis { period, zone, left: MARGIN + labels + 12, right: WIDTH - MARGIN - notes - 12 - LEAST_BAR };
        let (top, plot_height) = (chart.height, ROW * lanes.len() as i32);
        chart.grid(&axis, plot_height);
        for (middle, lane) in (0..).map(|index| top + index * ROW + ROW / 2).zip(lanes) {
            chart.text((axis.left - 12, middle), fitted(&lane.label, TEXT, 220), TEXT, INK, HPos::Right);
            chart.text(
                (axis.right + 12 + LEAST_BAR, middle),
                fitted(&lane.note, TEXT, 300),
                TEXT,
                FAINT_INK,
                HPos::Left,
            );
            let spans = lane
                .bars
                .iter()
                .filter(|bar| bar.period.overlaps(period))
                .map(|bar| (axis.x(bar.period.from), axis.x(bar.period.to), bar.paint.0));
            // Long bars go first, so that none covers a short one.
            for (from, to, colour) in
                itertools::Itertools::sorted_by_key(itertools::Itertools::dedup(spans), |(from, to, _)| from - to)
            {
                chart.fill((from, middle - 8), ((to - 1).max(from + LEAST_BAR), middle + 8), colour);
            }
        }
        if let Some(x) = mark.map(|at| axis.x(at)) {
            chart.fill((x, top - 4), (x + 1, top + plot_height), INK);
        }
        chart.height += plot_height;
        chart.legend(lanes.iter().flat_map(|lane| &lane.bars).map(|bar| bar.paint), footnote);
        chart
    }

    /// Stacked counts, a column to each step of time.
    pub(super) fn columns(title: &str, zone: Zone, period: Period, columns: &[(Period, Vec<(Paint, usize)>)]) -> Chart {
        const PLOT_HEIGHT: i32 = 200;
        let mut chart = Chart::new(title, period, zone);
        let tallest = columns
            .iter()
            .map(|(_, parts)| parts.iter().map(|(_, count)| count).sum::<usize>())
            .max()
            .unwrap_or(0)
            .max(1);
        let step = (0..)
            .flat_map(|power| [1, 2, 5].map(|digit| digit * 10usize.pow(power)))
            .find(|step| tallest <= step * 4)
            .unwrap_or(1);
        let ceiling = tallest.div_ceil(step) * step;
        let axis =
            Axis { period, zone, left: MARGIN + text_width(&ceiling.to_string(), TEXT) + 12, right: WIDTH - MARGIN };
        chart.height += 8;
        let bottom = chart.height + PLOT_HEIGHT;
        let y = |count: usize| bottom - (count * PLOT_HEIGHT as usize / ceiling) as i32;
        for count in (0..=ceiling).step_by(step) {
            chart.fill((axis.left, y(count)), (axis.right, y(count) + 1), GRID);
            chart.text((axis.left - 8, y(count)), count.to_string(), TEXT - 1, FAINT_INK, HPos::Right);
        }
        chart.grid(&axis, PLOT_HEIGHT);
        for (span, parts) in columns {
            let mut below = 0;
            for ((colour, _), count) in parts {
                chart.fill(
                    (axis.x(span.from) + 1, y(below + count).min(y(below) - 1)),
                    (axis.x(span.to) - 1, y(below)),
                    *colour,
                );
                below += count;
            }
        }
        chart.height = bottom;
        let paints = itertools::Itertools::sorted_by_key(
            columns.iter().flat_map(|(_, parts)| parts).map(|(paint, _)| *paint),
            |(_, name)| *name,
        );
        chart.legend(paints, "");
        chart
    }
}
