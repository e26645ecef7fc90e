//! Conclusions as text, JSON, HTML, charts and tables for export.

mod advice;
pub mod chart;
pub mod export;
mod figures;
pub mod html;
pub mod json;
mod mask;
pub mod text;
mod timeline;
mod words;

pub use mask::Mask;
pub use words::count;
