//! What a command answers.

use crate::Error;

/// A command's answer, in the types of Redis's protocol.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reply {
    /// No value.
    Nil,
    /// A number.
    Integer(i64),
    /// A fixed word, such as `OK`.
    Status(&'static str),
    /// A byte string.
    Bulk(Vec<u8>),
    /// A refusal, such as `ERR syntax error`. Nothing changed, but for what a script wrote before
    /// it raised the error. It holds no line break.
    Error(Vec<u8>),
    /// A list.
    Array(Vec<Reply>),
    /// Yes or no, which RESP2 gives as 1 or 0.
    Boolean(bool),
    /// Names and values in turn, which RESP2 gives as a list.
    Map(Vec<Reply>),
    /// A status of a script's own. It holds no line break.
    Line(Vec<u8>),
    /// From a script: members, which RESP2 gives as a list.
    Set(Vec<Reply>),
    /// From a script: a floating-point number as text, which RESP2 gives as a byte string.
    Double(Vec<u8>),
    /// From a script: digits, which RESP2 gives as a byte string.
    BigNumber(Vec<u8>),
    /// From a script: text and its format, such as `txt`. RESP2 gives the text alone.
    Verbatim([u8; 3], Vec<u8>),
}

impl Reply {
    pub(crate) const OK: Self = Self::Status("OK");

    /// A count, length or offset. Only the library can make one too large for the protocol.
    pub(crate) fn unsigned(number: u64) -> Outcome {
        let number = i64::try_from(number);
        Ok(Self::Integer(number.map_err(|_| refusal("the answer does not fit a 64-bit integer"))?))
    }

    pub(crate) fn text(text: impl Into<Vec<u8>>) -> Self {
        Self::Bulk(text.into())
    }

    pub(crate) fn map<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Map(fields.into_iter().flat_map(|(name, value)| [Self::text(name), value]).collect())
    }

    /// What TIME answers.
    #[cfg(any(feature = "lua", feature = "server"))]
    pub(crate) fn time(since_1970: std::time::Duration) -> Self {
        let parts = [since_1970.as_secs(), since_1970.subsec_micros().into()];
        Self::Array(parts.map(|part| Self::text(part.to_string())).into())
    }

    /// About what it takes in memory.
    pub(crate) fn size_bytes(&self) -> u64 {
        let own = match self {
            Self::Nil | Self::Integer(_) | Self::Status(_) | Self::Boolean(_) => 0,
            Self::Bulk(bytes)
            | Self::Error(bytes)
            | Self::Line(bytes)
            | Self::Double(bytes)
            | Self::BigNumber(bytes)
            | Self::Verbatim(_, bytes) => bytes.len() as u64,
            Self::Array(items) | Self::Map(items) | Self::Set(items) => {
                items.iter().map(Self::size_bytes).sum()
            }
        };
        size_of::<Self>() as u64 + own
    }

    pub(super) fn flag(flag: bool) -> Outcome {
        Ok(Self::Integer(flag.into()))
    }
}

pub type Outcome<T = Reply> = Result<T, Failure>;

/// Why a command did not run.
#[derive(Debug)]
pub enum Failure {
    /// The text of an error reply. Commands refuse before they change anything.
    Refused(Vec<u8>),
    Database(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Database(error)
    }
}

impl Failure {
    /// The error reply, unless the fault lies with the database rather than with the command.
    pub fn into_reply(self) -> Result<Reply, Error> {
        match self {
            Self::Refused(text) => Ok(Reply::Error(text)),
            Self::Database(error) if is_mistake(&error) => refusal(error.to_string()).into_reply(),
            Self::Database(error) => Err(error),
        }
    }
}

/// Whether the fault is the command's, and not the database's.
pub fn is_mistake(error: &Error) -> bool {
    matches!(error, Error::Limit { .. } | Error::InvalidInput(_) | Error::Syntax { .. })
}

/// An `ERR` reply. Line breaks in the caller's text would end it early on the wire.
pub fn refusal(text: impl AsRef<[u8]>) -> Failure {
    let text = text.as_ref().iter().map(|&byte| if b"\r\n".contains(&byte) { b' ' } else { byte });
    Failure::Refused(b"ERR ".iter().copied().chain(text).collect())
}

pub fn syntax_error() -> Failure {
    refusal("syntax error")
}
