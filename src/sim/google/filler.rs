//! The bulk of padded VMs. A resource stores a short placeholder, which becomes text only in a reply.

use std::sync::LazyLock;

use fastrand::Rng;

const OPEN: char = '⟦';
const CLOSE: char = '⟧';
/// Compute's limit on one metadata value.
const MAX_BYTES: usize = 256 << 10;
/// Far more text than gzip's window holds, so that a page compresses no better than a real one.
const LINES: usize = 4096;

#[derive(Clone, Copy)]
pub enum Filler {
    Script,
    SshKeys,
    Base64,
}

impl Filler {
    const ALL: [Self; 3] = [Self::Script, Self::SshKeys, Self::Base64];

    /// What stands for `bytes` of this text. Equal seeds give equal text.
    pub fn placeholder(self, bytes: usize, seed: usize) -> String {
        format!("{OPEN}{} {bytes} {}{CLOSE}", self.name(), seed % LINES)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Script => "script",
            Self::SshKeys => "ssh-keys",
            Self::Base64 => "base64",
        }
    }

    /// Appends the text as it stands in a JSON string. No line holds a character that needs escaping.
    fn write(self, bytes: usize, seed: usize, reply: &mut String) {
        static SCRIPT: LazyLock<Vec<String>> = LazyLock::new(|| lines(script_line));
        static SSH_KEYS: LazyLock<Vec<String>> = LazyLock::new(|| lines(ssh_key));
        static BASE64: LazyLock<Vec<String>> = LazyLock::new(|| lines(|random| noise(random, 256)));
        let (lines, separator, mut left) = match self {
            Self::Script => (&*SCRIPT, "\\n", bytes),
            Self::SshKeys => (&*SSH_KEYS, "\\n", bytes),
            Self::Base64 => (&*BASE64, "", bytes - bytes % 4),
        };
        for line in lines[seed % LINES..].iter().chain(lines.iter().cycle()) {
            if line.len() + separator.len() >= left {
                return reply.push_str(&line[..left.min(line.len())]);
            }
            reply.push_str(line);
            reply.push_str(separator);
            left -= line.len() + separator.len();
        }
    }
}

/// Replaces every placeholder in a reply's JSON text.
pub fn expand(stored: String) -> String {
    if !stored.contains(OPEN) {
        return stored;
    }
    let mut parts = stored.split(OPEN);
    let mut reply = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = expand_one(part, &mut reply).unwrap_or_else(|| {
            reply.push(OPEN);
            part
        });
        reply.push_str(rest);
    }
    reply
}

/// Writes the text for the placeholder with which `part` begins, and returns what follows it.
fn expand_one<'a>(part: &'a str, reply: &mut String) -> Option<&'a str> {
    let (placeholder, rest) = part.split_once(CLOSE)?;
    let (name, numbers) = placeholder.split_once(' ')?;
    let (bytes, seed) = numbers.split_once(' ')?;
    let filler = Filler::ALL.into_iter().find(|filler| filler.name() == name)?;
    filler.write(bytes.parse().ok().filter(|bytes| *bytes <= MAX_BYTES)?, seed.parse().ok()?, reply);
    Some(rest)
}

fn lines(line: fn(&mut Rng) -> String) -> Vec<String> {
    let mut random = Rng::with_seed(0);
    (0..LINES).map(|_| line(&mut random)).collect()
}

fn script_line(random: &mut Rng) -> String {
    let name = noise(random, 8).to_lowercase();
    match random.u8(..4) {
        0 => format!("apt-get install --yes --no-install-recommends lib{name}"),
        1 => format!("install -o root -g root -m 0644 /opt/release/{name}.conf /etc/{name}/main.conf"),
        2 => format!("echo '{} /opt/release/{name}.tar.gz' | sha256sum --check", noise(random, 64)),
        _ => format!("systemctl enable --now {name}.service || logger -t startup 'cannot start {name}'"),
    }
}

fn ssh_key(random: &mut Rng) -> String {
    let user = format!("user{}", random.u16(..));
    format!("{user}:ssh-rsa AAAAB3NzaC1yc2E{} {user}@example.com", noise(random, 356))
}

fn noise(random: &mut Rng, length: usize) -> String {
    (0..length).map(|_| random.alphanumeric()).collect()
}
