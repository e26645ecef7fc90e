//! What a job holds or asks for, in total. Zero means that the source does not say.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resources {
    pub cpus: u32,
    pub nodes: u32,
    pub gpus: u32,
    pub billing: u32,
    pub memory_mb: u64,
}

impl Resources {
    /// Reads Slurm's `cpu=1,mem=16000M,node=1,gres/gpu=1`.
    pub fn from_tres(text: &str) -> Resources {
        let mut found = Resources::default();
        let mut typed_gpus = 0u32;
        let mut rest = text.as_bytes();
        while let Some(equals) = rest.iter().position(|&byte| byte == b'=') {
            let (name, tail) = (&rest[..equals], &rest[equals + 1..]);
            let length = tail.iter().position(|&byte| byte == b',').unwrap_or(tail.len());
            let value = &tail[..length];
            match name {
                b"cpu" => found.cpus = count(value),
                b"node" => found.nodes = count(value),
                b"billing" => found.billing = count(value),
                b"mem" => found.memory_mb = scaled(value, 2).unwrap_or(0) >> 20,
                b"gres/gpu" => found.gpus = count(value),
                _ if name.starts_with(b"gres/gpu:") => typed_gpus = typed_gpus.saturating_add(count(value)),
                _ => {}
            }
            rest = tail.get(length + 1..).unwrap_or_default();
        }
        // Typed and untyped entries count the same devices.
        found.gpus = found.gpus.max(typed_gpus);
        found
    }

    /// Reads `16000M` or `200gb`; a bare number is in megabytes.
    pub fn megabytes(text: &str) -> Option<u64> {
        scaled(text.as_bytes(), 2).map(|bytes| bytes >> 20)
    }

    /// Reads `32` or `1.50K`.
    pub fn count(text: &str) -> u32 {
        count(text.as_bytes())
    }

    pub fn or(self, other: Resources) -> Resources {
        fn pick<T: Default + PartialEq>(first: T, second: T) -> T {
            if first == T::default() { second } else { first }
        }
        Resources {
            cpus: pick(self.cpus, other.cpus),
            nodes: pick(self.nodes, other.nodes),
            gpus: pick(self.gpus, other.gpus),
            billing: pick(self.billing, other.billing),
            memory_mb: pick(self.memory_mb, other.memory_mb),
        }
    }
}

fn count(text: &[u8]) -> u32 {
    scaled(text, 0).and_then(|n| n.try_into().ok()).unwrap_or(0)
}

/// A number with an optional binary suffix. `bare` is the power of 1024 for a number without one.
fn scaled(text: &[u8], bare: u32) -> Option<u64> {
    let (mut number, mut divisor, mut rest) = (0u64, 0u64, text);
    while let [byte @ (b'0'..=b'9' | b'.'), tail @ ..] = rest {
        if *byte == b'.' {
            divisor = 1;
        } else {
            number = number.checked_mul(10)?.checked_add(u64::from(byte - b'0'))?;
            divisor = divisor.checked_mul(10)?;
        }
        rest = tail;
    }
    let power = match rest.first() {
        _ if rest.len() == text.len() => return None,
        None => bare,
        Some(unit) => b"BKMGTP".iter().position(|known| known.eq_ignore_ascii_case(unit))? as u32,
    };
    let value = number.checked_mul(1 << (10 * power))?;
    Some(if divisor > 1 { value / divisor } else { value })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_gpus_are_not_counted_twice() {
        let found = Resources::from_tres("billing=7,cpu=4,gres/gpu:a100=2,gres/gpu=2,mem=1.50G,node=1");
        assert_eq!(found, Resources { cpus: 4, nodes: 1, gpus: 2, billing: 7, memory_mb: 1536 });
    }

    #[test]
    fn a_cut_value_stays_unknown() {
        assert_eq!(Resources::from_tres("billing=1,cpu=12+").cpus, 0);
    }
}
