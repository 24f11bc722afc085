//! A pipelining client, for reading from a Redis.

use std::fmt;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::resp::{self, Answer, decimal, write_command};
use crate::{Error, Result};

/// Where a Redis is, and how to sign in to it.
#[derive(Clone)]
pub struct Remote {
    /// The host and the port.
    address: String,
    /// With TLS, the name that the certificate must have.
    tls_name: Option<String>,
    #[cfg_attr(not(feature = "tls"), allow(dead_code))]
    ca_file: Option<PathBuf>,
    database: u64,
    user: Option<String>,
    password: Option<Vec<u8>>,
    timeout: Duration,
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.tls_name.is_some() { "rediss" } else { "redis" };
        write!(f, "{scheme}://{}/{}", self.address, self.database)
    }
}

impl Remote {
    /// From `redis://[USER@]HOST[:PORT][/N]` or, with the feature `tls`, `rediss://`. It may be any node
    /// of a cluster. It does not connect yet.
    pub fn new(url: &str) -> Result<Self> {
        // No message repeats the URL, which may have a password in it.
        let malformed = || Error::invalid("a Redis is named as redis://[USER@]HOST[:PORT][/N]");
        let rest = match url.split_once("://") {
            Some(("redis", rest)) => rest,
            Some(("rediss", rest)) if cfg!(feature = "tls") => rest,
            Some(("rediss", _)) => {
                return Err(Error::of(
                    crate::ErrorKind::Unsupported,
                    "TLS (rediss://) is not supported by this build; install it with the feature tls",
                ));
            }
            _ => return Err(malformed()),
        };
        let (user, rest) = rest.rsplit_once('@').map_or((None, rest), |(u, rest)| (Some(u), rest));
        if user.is_some_and(|user| user.contains(':')) {
            return Err(Error::invalid(
                "a password does not belong in the URL, where others can see it; set REDISCLI_AUTH",
            ));
        }
        let (address, database) = rest.split_once('/').unwrap_or((rest, ""));
        let database = if database.is_empty() { Ok(0) } else { database.parse() };
        let has_port = |_: &_| !address.ends_with(']');
        let (host, port) = address.rsplit_once(':').filter(has_port).unwrap_or((address, "6379"));
        let port: u16 = port.parse().map_err(|_| malformed())?;
        if host.is_empty() || host.contains(['?', '#']) {
            return Err(malformed());
        }
        Ok(Self {
            address: format!("{host}:{port}"),
            tls_name: url.starts_with("rediss").then(|| host.into()),
            ca_file: None,
            database: database.map_err(|_| malformed())?,
            user: user.map(String::from),
            password: None,
            timeout: Duration::from_secs(30),
        })
    }

    /// The password. No error or `Debug` output shows it.
    pub fn password(self, password: impl AsRef<[u8]>) -> Self {
        Self { password: Some(password.as_ref().into()), ..self }
    }

    /// How long the server may stay silent. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// A PEM file of the authorities that TLS trusts, in place of the system's.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_file: Some(path.into()), ..self }
    }

    /// Another node of its cluster. One with no name of its own has a certificate for the cluster's.
    pub(crate) fn at(&self, ip: &str, port: u16, name: Option<&str>) -> Self {
        let own = self.address.rsplit_once(':').map_or("", |(host, _)| host);
        let address = match name.unwrap_or(ip) {
            "" => format!("{own}:{port}"),
            ip if ip.contains(':') => format!("[{ip}]:{port}"),
            host => format!("{host}:{port}"),
        };
        let tls_name = self.tls_name.as_deref().map(|own| name.unwrap_or(own).into());
        Self { address, tls_name, ..self.clone() }
    }

    pub(crate) fn connect(&self) -> Result<Client> {
        let stream =
            self.open().map_err(Error::io("connect to", Path::new(&format!("{self:?}"))))?;
        let mut client = Client {
            remote: self.clone(),
            stream: BufReader::with_capacity(64 << 10, stream),
            queued: Vec::new(),
        };
        if self.user.is_some() || self.password.is_some() {
            let user = self.user.as_ref().map(String::as_bytes);
            let password = self.password.as_deref().unwrap_or_default();
            client.queue(&Vec::from_iter([&b"AUTH"[..]].into_iter().chain(user).chain([password])));
            // The server's own words may quote the password.
            if let Answer::Error(_) = client.answer()? {
                let cause = "it refused the password, or has none";
                return Err(client.failure(io::Error::new(ErrorKind::PermissionDenied, cause)));
            }
        }
        if self.database != 0 {
            client.queue(&[b"SELECT", &decimal(self.database)]);
            client.bytes()?;
        }
        Ok(client)
    }

    fn open(&self) -> io::Result<Box<dyn Stream>> {
        let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
        for address in self.address.to_socket_addrs()? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, self.timeout));
        }
        let stream = outcome?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(self.timeout))?;
        stream.set_write_timeout(Some(self.timeout))?;
        #[cfg(feature = "tls")]
        if let Some(name) = &self.tls_name {
            return Ok(Box::new(super::tls::wrap(stream, name, self.ca_file.as_deref())?));
        }
        Ok(Box::new(stream))
    }
}

/// The keys of one step of a `SCAN`, and where to go on unless it has ended.
type Page = (Vec<Vec<u8>>, Option<Vec<u8>>);

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub(crate) struct Client {
    remote: Remote,
    stream: BufReader<Box<dyn Stream>>,
    queued: Vec<u8>,
}

impl Client {
    /// The command is sent when an answer is next asked for.
    pub fn queue(&mut self, command: &[&[u8]]) {
        write_command(&mut self.queued, command).expect("writing to memory cannot fail");
    }

    /// The answer to the oldest command that has had none.
    pub fn answer(&mut self) -> Result<Answer> {
        let sent = self.stream.get_mut().write_all(&self.queued);
        self.queued.clear();
        sent.and_then(|()| Answer::read(&mut self.stream)).map_err(|cause| {
            self.failure(match cause.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                    let silence = format!("no answer in {:?}", self.remote.timeout);
                    io::Error::new(ErrorKind::TimedOut, silence)
                }
                _ => cause,
            })
        })
    }

    pub fn integer(&mut self) -> Result<i64> {
        match self.answer()? {
            Answer::Integer(number) => Ok(number),
            other => Err(self.unexpected(other)),
        }
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        match self.answer()? {
            Answer::Bytes(bytes) => Ok(bytes),
            other => Err(self.unexpected(other)),
        }
    }

    pub fn is_bitstrata(&mut self) -> Result<bool> {
        self.queue(&[b"INFO", b"server"]);
        if let Answer::Bytes(info) = self.answer()? {
            return Ok(String::from_utf8_lossy(&info).contains("server_name:bitstrata"));
        }
        // Only a bitstrata knows that this needs arguments, and it says so even if it is denied.
        self.queue(&[b"BS.ADD"]);
        Ok(matches!(self.answer()?, Answer::Error(text) if text.starts_with(b"ERR wrong number")))
    }

    pub fn scan(&mut self, cursor: &[u8], glob: &[u8]) -> Result<Page> {
        self.queue(&[b"SCAN", cursor, b"MATCH", glob, b"COUNT", b"512"]);
        let page = self.answer()?;
        let Answer::List(parts) = &page else { return Err(self.unexpected(page)) };
        let [Answer::Bytes(cursor), Answer::List(keys)] = &parts[..] else {
            return Err(self.unexpected(page));
        };
        let keys = keys.iter().map(|key| match key {
            Answer::Bytes(key) => Ok(key.clone()),
            other => Err(self.unexpected(other.clone())),
        });
        Ok((keys.collect::<Result<_>>()?, (cursor != b"0").then(|| cursor.clone())))
    }

    /// The error for a refusal, or for an answer of the wrong kind.
    pub fn unexpected(&self, answer: Answer) -> Error {
        self.failure(match answer {
            Answer::Error(text) if text.starts_with(b"NOAUTH") => {
                io::Error::new(ErrorKind::PermissionDenied, "it needs a password (REDISCLI_AUTH)")
            }
            Answer::Error(text) if text.starts_with(b"MOVED ") || text.starts_with(b"ASK ") => {
                io::Error::other(
                    "the cluster is moving its slots; run this again once it has settled",
                )
            }
            Answer::Error(text) => io::Error::other(format!("it says: {}", text.escape_ascii())),
            _ => resp::malformed(),
        })
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::io("read", Path::new(&format!("{:?}", self.remote)))(cause)
    }
}
