//! Charts. Each is first laid out as plain shapes, which one routine then draws as SVG or as PNG.

mod axis;
mod layout;
mod subjects;

use std::sync::Once;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
pub use subjects::{fault_map, incident, job, restarts_over_time};

const FONT: &str = "sans-serif";
const WIDTH: i32 = 960;
/// PNGs are drawn at twice the size, to stay sharp on dense screens.
const PNG_SCALE: i32 = 2;

#[derive(Debug, thiserror::Error)]
#[error("the chart could not be drawn: {0}")]
pub struct Error(String);

type Point = (i32, i32);

enum Shape {
    Box {
        from: Point,
        to: Point,
        colour: RGBColor,
    },
    /// `at` is the middle of the text's left edge, centre or right edge.
    Text {
        at: Point,
        text: String,
        size: i32,
        colour: RGBColor,
        align: HPos,
    },
}

pub struct Chart {
    pub title: String,
    height: i32,
    shapes: Vec<Shape>,
}

/// The font is compiled in, since login nodes often have none.
fn font(size: i32) -> FontDesc<'static> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| drop(plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())));
    (FONT, size).into_font()
}

fn text_width(text: &str, size: i32) -> i32 {
    font(size).box_size(text).map_or(0, |(width, _)| width as i32)
}

impl Chart {
    fn draw<B: DrawingBackend>(&self, area: &DrawingArea<B, Shift>, scale: i32) -> Result<(), Error> {
        let scaled = |(x, y): Point| (x * scale, y * scale);
        let drawn = area.fill(&WHITE).and_then(|()| {
            self.shapes.iter().try_for_each(|shape| match shape {
                Shape::Box { from, to, colour } => {
                    area.draw(&Rectangle::new([scaled(*from), scaled(*to)], colour.filled()))
                }
                Shape::Text { at, text, size, colour, align } => {
                    let style = font(size * scale).color(colour).pos(Pos::new(*align, VPos::Center));
                    area.draw(&Text::new(text.as_str(), scaled(*at), style))
                }
            })
        });
        drawn.and_then(|()| area.present()).map_err(|error| Error(error.to_string()))
    }

    pub fn svg(&self) -> Result<String, Error> {
        let mut svg = String::new();
        self.draw(&SVGBackend::with_string(&mut svg, (WIDTH as u32, self.height as u32)).into_drawing_area(), 1)?;
        Ok(svg)
    }

    pub fn png(&self) -> Result<Vec<u8>, Error> {
        let (width, height) = ((WIDTH * PNG_SCALE) as u32, (self.height * PNG_SCALE) as u32);
        let mut pixels = vec![0; (width * height * 3) as usize];
        self.draw(&BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area(), PNG_SCALE)?;
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_filter(png::FilterType::Up);
        encoder
            .write_header()
            .and_then(|mut writer| writer.write_image_data(&pixels))
            .map_err(|error| Error(error.to_string()))?;
        Ok(file)
    }
}
