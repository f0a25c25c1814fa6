//! Reading the mounted Secrets, and keeping the last good contents of each.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

use crate::{
    api::connection_factory::{ConnectionFactorySpec, SecretRole},
    runtime::tls_provider,
};

/// As much as a Secret holds.
const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}: the Secret {name:?} {flaw}", role.field())]
pub struct Error {
    role: SecretRole,
    name: String,
    flaw: Flaw,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
enum Flaw {
    #[error("does not exist, or has no key {0}")]
    Missing(&'static str),
    #[error("has a key {0} that cannot be read: {1}")]
    Unreadable(&'static str, io::ErrorKind),
    #[error("has a key {0} that does not hold {1}")]
    Malformed(&'static str, &'static str),
    #[error("has a tls.key that does not belong to the first certificate in tls.crt")]
    KeyMismatch,
    #[error("has a certificate or key that cannot be used: {0}")]
    Unusable(rustls::Error),
}

impl Error {
    /// The reason of a condition.
    pub fn reason(&self) -> &'static str {
        match self.flaw {
            Flaw::Missing(_) => "SecretMissing",
            _ => "SecretInvalid",
        }
    }
}

/// Not `Debug`, so that it cannot reach a log.
#[derive(PartialEq)]
pub struct Credentials {
    pub username: Option<String>,
    pub password: String,
}

/// `None` if the spec names no such Secret. An error only if it has never been good.
pub type Usable<T> = Result<Option<Arc<T>>, Error>;

pub struct Secrets {
    folder: PathBuf,
    pub certificate: Mounted<CertifiedKey>,
    pub destination_ca: Mounted<RootCertStore>,
    pub client_certificate: Mounted<CertifiedKey>,
    pub credentials: Mounted<Credentials>,
}

impl Secrets {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            certificate: Mounted::new(SecretRole::Certificate, certified_key),
            destination_ca: Mounted::new(SecretRole::DestinationCa, authorities),
            client_certificate: Mounted::new(SecretRole::ClientCertificate, certified_key),
            credentials: Mounted::new(SecretRole::Credentials, credentials),
        }
    }

    /// Says whether any has changed. It blocks, but Secrets are mounted from memory.
    pub fn read(&mut self, spec: &ConnectionFactorySpec) -> bool {
        self.certificate.read(&self.folder, spec)
            | self.destination_ca.read(&self.folder, spec)
            | self.client_certificate.read(&self.folder, spec)
            | self.credentials.read(&self.folder, spec)
    }

    /// What is wrong with the files as they are now, even if older ones still serve.
    pub fn error(&self) -> Option<&Error> {
        let Self { certificate, destination_ca, client_certificate, credentials, .. } = self;
        [&certificate.error, &destination_ca.error, &client_certificate.error, &credentials.error]
            .into_iter()
            .find_map(Option::as_ref)
    }
}

pub struct Mounted<T> {
    role: SecretRole,
    parse: fn(&Files) -> Result<T, Flaw>,
    /// The Secret's name and contents, when they were last read.
    seen: Option<(String, Files)>,
    last_good: Option<Arc<T>>,
    error: Option<Error>,
}

impl<T> Mounted<T> {
    fn new(role: SecretRole, parse: fn(&Files) -> Result<T, Flaw>) -> Self {
        Self { role, parse, seen: None, last_good: None, error: None }
    }

    pub fn usable(&self) -> Usable<T> {
        match (&self.last_good, &self.error) {
            (None, Some(error)) => Err(error.clone()),
            (last_good, _) => Ok(last_good.clone()),
        }
    }

    fn read(&mut self, folder: &Path, spec: &ConnectionFactorySpec) -> bool {
        let role = self.role;
        let found = spec.secret(role).map(|name| (name.to_owned(), Files::read(folder, role)));
        if found == self.seen {
            return false;
        }
        let parsed = found.as_ref().map(|(name, files)| {
            (self.parse)(files).map_err(|flaw| Error { role, name: name.clone(), flaw })
        });
        match parsed.transpose() {
            Ok(value) => {
                tracing::info!(field = role.field(), "followed a change of a Secret");
                (self.last_good, self.error) = (value.map(Arc::new), None);
            }
            Err(error) => {
                tracing::error!(keeps_the_last_good_one = self.last_good.is_some(), "{error}");
                self.error = Some(error);
            }
        }
        self.seen = found;
        true
    }
}

/// The contents of a Secret's keys.
#[derive(PartialEq)]
struct Files(BTreeMap<&'static str, Result<Vec<u8>, io::ErrorKind>>);

impl Files {
    fn read(folder: &Path, role: SecretRole) -> Self {
        let read = |key| {
            let mut contents = Vec::new();
            let file = File::open(folder.join(role.folder()).join(key))?;
            file.take(MAX_BYTES).read_to_end(&mut contents).map(|_| contents)
        };
        Self(role.keys().iter().map(|key| (*key, read(key).map_err(|it| it.kind()))).collect())
    }

    fn get(&self, key: &'static str) -> Result<&[u8], Flaw> {
        match self.0.get(key) {
            Some(Ok(contents)) => Ok(contents),
            None | Some(Err(io::ErrorKind::NotFound)) => Err(Flaw::Missing(key)),
            Some(Err(kind)) => Err(Flaw::Unreadable(key, *kind)),
        }
    }

    fn certificates(&self, key: &'static str) -> Result<Vec<CertificateDer<'static>>, Flaw> {
        let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(self.get(key)?).collect();
        all.ok().filter(|all| !all.is_empty()).ok_or(Flaw::Malformed(key, "certificates in PEM"))
    }

    /// Without the newline that `kubectl create secret --from-file` keeps.
    fn line(&self, key: &'static str) -> Result<String, Flaw> {
        let text = str::from_utf8(self.get(key)?).map_err(|_| Flaw::Malformed(key, "UTF-8"))?;
        Ok(text.trim_end_matches(['\r', '\n']).to_owned())
    }
}

fn certified_key(files: &Files) -> Result<CertifiedKey, Flaw> {
    let chain = files.certificates("tls.crt")?;
    let key = PrivateKeyDer::from_pem_slice(files.get("tls.key")?)
        .map_err(|_| Flaw::Malformed("tls.key", "an unencrypted private key in PEM"))?;
    CertifiedKey::from_der(chain, key, &tls_provider()).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => Flaw::KeyMismatch,
        error => Flaw::Unusable(error),
    })
}

fn authorities(files: &Files) -> Result<RootCertStore, Flaw> {
    let mut roots = RootCertStore::empty();
    for certificate in files.certificates("ca.crt")? {
        roots.add(certificate).map_err(Flaw::Unusable)?;
    }
    Ok(roots)
}

fn credentials(files: &Files) -> Result<Credentials, Flaw> {
    let username = match files.line("username") {
        Err(Flaw::Missing(_)) => None,
        username => Some(username?).filter(|username| !username.is_empty()),
    };
    Ok(Credentials { username, password: files.line("password")? })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn credentials_lose_a_newline_need_no_username_and_outlast_their_files() {
        let spec = "{protocol: Redis, destination: {host: r, port: 1, credentialsSecretName: it}}";
        let (spec, root) = (serde_saphyr::from_str(spec).unwrap(), tempfile::tempdir().unwrap());
        let folder = root.path().join("destination-credentials");
        let mut secrets = Secrets::new(root.path().into());
        let mut read = || {
            secrets.read(&spec);
            let login = secrets.credentials.usable().ok().flatten();
            let login = login.map(|it| (it.username.clone(), it.password.clone()));
            (login, secrets.error().map(Error::reason))
        };
        assert_eq!(read(), (None, Some("SecretMissing")));

        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("password"), " two words \r\n").unwrap();
        assert_eq!(read(), (Some((None, " two words ".into())), None));

        fs::write(folder.join("username"), "reader\n").unwrap();
        let login = Some((Some("reader".to_owned()), " two words ".to_owned()));
        assert_eq!(read(), (login.clone(), None));

        fs::remove_dir_all(&folder).unwrap();
        assert_eq!(read(), (login, Some("SecretMissing")));
    }
}
