//! Reading the gateway's file, and noticing that it has changed.

use std::{io, path::PathBuf};

use jiff::Timestamp;
use tokio::io::AsyncReadExt;

use crate::api::{
    InvalidSpec,
    connection_factory::{GatewayConfig, LONGEST_VALIDITY},
    from_yaml,
};

/// As much as a ConfigMap holds.
const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot use {}", path.display())]
pub struct Error {
    path: PathBuf,
    source: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is larger than 1 MiB")]
    TooLarge,
    #[error("{}", .0.without_snippet())]
    Syntax(Box<serde_saphyr::Error>),
    #[error(transparent)]
    Invalid(#[from] InvalidSpec),
}

/// Its contents are compared, because the kubelet replaces a mounted file by swapping a link above it.
pub struct ConfigFile {
    path: PathBuf,
    seen: Result<Vec<u8>, io::ErrorKind>,
}

impl ConfigFile {
    pub async fn open(path: PathBuf) -> Result<(Self, GatewayConfig), Error> {
        let mut file = Self { path, seen: Ok(Vec::new()) };
        let config = file.accept(file.read().await)?;
        Ok((file, config))
    }

    /// What the file says now, unless that is what it said last time.
    pub async fn change(&mut self) -> Option<Result<GatewayConfig, Error>> {
        let contents = self.read().await;
        (summary(&contents) != self.seen).then(|| self.accept(contents))
    }

    async fn read(&self) -> io::Result<Vec<u8>> {
        let mut contents = Vec::new();
        let file = tokio::fs::File::open(&self.path).await?;
        file.take(MAX_BYTES + 1).read_to_end(&mut contents).await?;
        Ok(contents)
    }

    fn accept(&mut self, contents: io::Result<Vec<u8>>) -> Result<GatewayConfig, Error> {
        self.seen = summary(&contents);
        let config =
            contents.map_err(Problem::from).and_then(|text| parse(&text, Timestamp::now()));
        config.map_err(|source| Error { path: self.path.clone(), source })
    }
}

fn summary(contents: &io::Result<Vec<u8>>) -> Result<Vec<u8>, io::ErrorKind> {
    contents.as_ref().cloned().map_err(io::Error::kind)
}

fn parse(text: &[u8], now: Timestamp) -> Result<GatewayConfig, Problem> {
    if text.len() as u64 > MAX_BYTES {
        return Err(Problem::TooLarge);
    }
    let lenient = serde_saphyr::from_slice::<GatewayConfig>(text).ok();
    let mut config = match lenient.filter(|config| config.generated) {
        Some(config) => config,
        None => from_yaml(text).map_err(|error| Problem::Syntax(error.into()))?,
    };
    config.spec.validate()?;
    config.expire_by(now + LONGEST_VALIDITY);
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_field_is_a_mistake_only_if_a_person_wrote_the_file() {
        let spec = "spec: {protocol: Http, destination: {host: web, port: 80, future: 1}}";
        let parse = |text: &str| parse(text.as_bytes(), Timestamp::UNIX_EPOCH);
        assert_eq!(parse(&format!("generated: true\n{spec}")).unwrap().spec.destination.port, 80);
        let error = parse(spec).unwrap_err().to_string();
        assert_eq!(error, "unknown field `future` in spec.destination at line 1");
    }

    #[test]
    fn arming_and_throttling_run_out_within_five_minutes_whatever_the_file_says() {
        let text = b"
            spec: {protocol: Http, destination: {host: web, port: 80}}
            armedUntil: 2999-01-01T00:00:00Z
            throttle: {expiresAt: 2999-01-01T00:00:00Z, delayMilliseconds: 0}";
        let config = parse(text, Timestamp::UNIX_EPOCH).unwrap();
        assert_eq!(config.armed_until.unwrap().as_second(), 300);
        assert_eq!(config.throttle.unwrap().expires_at.as_second(), 300);
    }
}
