//! A JSON value whose shape moves between Slurm releases: `90` or `{"set":true,"number":90}`, `"FAILED"` or `["FAILED"]`.

use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::model::Time;
use crate::read::values::present;

#[derive(Default)]
pub struct Loose {
    number: Option<i64>,
    /// A list is joined by commas.
    text: String,
}

impl Loose {
    pub fn text(&self) -> &str {
        present(&self.text)
    }

    /// The two largest 32-bit numbers mean "unset" and "unlimited".
    pub fn count(&self) -> Option<u32> {
        self.number.and_then(|number| u32::try_from(number).ok()).filter(|number| *number < u32::MAX - 1)
    }

    pub fn id(&self) -> Option<u64> {
        self.count().filter(|id| *id > 0).map(u64::from)
    }

    pub fn time(&self) -> Option<Time> {
        self.number.and_then(Time::from_epoch)
    }
}

#[derive(serde::Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum Key {
    Set,
    Infinite,
    Number,
    ReturnCode,
    #[serde(other)]
    Other,
}

struct LooseVisitor;

impl<'de> Visitor<'de> for LooseVisitor {
    type Value = Loose;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Loose, E> {
        Ok(Loose::default())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Loose, E> {
        Ok(Loose { number: Some(number), text: String::new() })
    }

    fn visit_u64<E>(self, number: u64) -> Result<Loose, E> {
        Ok(Loose { number: number.try_into().ok(), text: String::new() })
    }

    fn visit_f64<E: serde::de::Error>(self, number: f64) -> Result<Loose, E> {
        self.visit_i64(number as i64)
    }

    fn visit_bool<E: serde::de::Error>(self, value: bool) -> Result<Loose, E> {
        self.visit_i64(value.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Loose, E> {
        Ok(Loose { number: text.parse().ok(), text: text.to_owned() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Loose, A::Error> {
        let mut joined: Loose = items.next_element()?.unwrap_or_default();
        while let Some(item) = items.next_element::<Loose>()? {
            joined.text = joined.text + "," + &item.text;
        }
        Ok(joined)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Loose, A::Error> {
        let (mut value, mut meaningful) = (Loose::default(), true);
        while let Some(key) = fields.next_key()? {
            match key {
                Key::Set => meaningful &= fields.next_value::<bool>()?,
                Key::Infinite => meaningful &= !fields.next_value::<bool>()?,
                Key::Number | Key::ReturnCode => value = fields.next_value()?,
                Key::Other => fields.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(if meaningful { value } else { Loose::default() })
    }
}

impl<'de> Deserialize<'de> for Loose {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Loose, D::Error> {
        deserializer.deserialize_any(LooseVisitor)
    }
}
