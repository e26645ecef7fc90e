//! The pieces that the pages are made of.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::model::Evidence;
use crate::render::words;

/// The browser refuses any request, so a page stays silent even if something slipped into it.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub fn page(title: &str, links_home: bool, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                @if links_home { nav { a href="index.html" { "← Start of the report" } } }
                main { (body) }
                footer { "Made by jobtrace. " (words::UPPER_BOUND) }
                script { (PreEscaped(include_str!("tables.js"))) }
            }
        }
    };
    page.into_string() + "\n"
}

/// plotters escapes the text inside the SVG.
pub fn figure(title: &str, svg: &str, picture: Option<&str>) -> Markup {
    html! {
        figure {
            div.scroll role="img" aria-label=(title) { (PreEscaped(svg)) }
            @if let Some(name) = picture { figcaption { a href=(name) { "This chart as a PNG" } } }
        }
    }
}

pub fn text(text: impl AsRef<str>) -> Markup {
    html! { (text.as_ref()) }
}

/// A header that starts with `>` is a column of numbers. Nothing is drawn for no rows.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<Markup>>) -> Markup {
    let rows: Vec<_> = rows.into_iter().collect();
    html! {
        @if !rows.is_empty() {
            div.scroll {
                table.sortable {
                    thead { tr { @for title in header { th.number[title.starts_with('>')] { (title.trim_start_matches('>')) } } } }
                    tbody { @for row in rows { tr { @for (cell, title) in row.iter().zip(header) { td.number[title.starts_with('>')] { (cell) } } } } }
                }
            }
        }
    }
}

pub fn evidence(lines: &[Evidence]) -> Markup {
    html! { ul { @for line in lines { li { (line.says) " " span.faint { (line.source) ":" (line.line) } } } } }
}

pub fn figures(all: &[(String, &str)]) -> Markup {
    html! { div.figures { @for (value, name) in all { div { b { (value) } (name) } } } }
}

/// Says how many rows a table leaves out, and which command lists them.
pub fn left_out(total: usize, shown: usize, command: &str) -> Markup {
    html! { @if total > shown { p.faint { "The first " (shown) " of " (words::grouped(total as u64)) ". For all: " code { (command) } } } }
}
