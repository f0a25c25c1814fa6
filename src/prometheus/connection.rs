//! How to authenticate to Prometheus. Every file is read for each query, so any of them may rotate.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use reqwest::{Certificate, Identity, RequestBuilder, header::HeaderName};

use super::Error;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Prometheus")]
pub struct Connection {
    /// A file that holds a bearer token
    #[arg(long = "prometheus-token-file", value_name = "FILE", conflicts_with = "username")]
    pub token_file: Option<PathBuf>,
    /// The user for basic authentication
    #[arg(long = "prometheus-username", value_name = "NAME", requires = "password_file")]
    pub username: Option<String>,
    /// A file that holds that user's password
    #[arg(long = "prometheus-password-file", value_name = "FILE", requires = "username")]
    pub password_file: Option<PathBuf>,
    /// The only CAs to trust, in PEM
    #[arg(long = "prometheus-ca-file", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// A client certificate, in PEM
    #[arg(long = "prometheus-cert-file", value_name = "FILE", requires = "key_file")]
    pub cert_file: Option<PathBuf>,
    /// The client certificate's key, in PEM
    #[arg(long = "prometheus-key-file", value_name = "FILE", requires = "cert_file")]
    pub key_file: Option<PathBuf>,
    /// A header to send, such as X-Scope-OrgID=platform
    #[arg(long = "prometheus-header", value_name = "NAME=VALUE", value_parser = pair)]
    pub headers: Vec<(String, String)>,
    /// A label that every series must have, such as cluster=eu-1
    #[arg(long = "prometheus-label", value_name = "NAME=VALUE", value_parser = pair)]
    pub labels: Vec<(String, String)>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// The contents of the TLS files: when they change, so must the HTTP client.
#[derive(PartialEq)]
pub(super) struct TlsFiles {
    ca: Option<String>,
    identity: Option<String>,
}

impl Connection {
    pub(super) fn tls_files(&self) -> Result<TlsFiles, Error> {
        let identity = self.cert_file.as_ref().zip(self.key_file.as_ref());
        Ok(TlsFiles {
            ca: self.ca_file.as_deref().map(read).transpose()?,
            identity: identity
                .map(|(cert, key)| Ok(read(cert)? + "\n" + &read(key)?))
                .transpose()?,
        })
    }

    pub(super) fn authorize(&self, mut request: RequestBuilder) -> Result<RequestBuilder, Error> {
        for (name, value) in &self.headers {
            let name = HeaderName::try_from(name)
                .map_err(|_| Error::Settings(format!("{name:?} is not the name of a header")))?;
            request = request.header(name, value);
        }
        if let Some(file) = &self.token_file {
            request = request.bearer_auth(read(file)?);
        }
        if let Some((user, file)) = self.username.as_ref().zip(self.password_file.as_ref()) {
            request = request.basic_auth(user, Some(read(file)?));
        }
        Ok(request)
    }
}

impl TlsFiles {
    pub(super) fn client(&self, gzip: bool) -> Result<reqwest::Client, reqwest::Error> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("overdraft/", env!("CARGO_PKG_VERSION")))
            // A redirect would turn the POST into a GET, and take custom headers to another host.
            .redirect(reqwest::redirect::Policy::none())
            .gzip(gzip)
            .connect_timeout(Duration::from_secs(5))
            .timeout(Duration::from_secs(60));
        if let Some(ca) = &self.ca {
            builder = builder.tls_certs_only(Certificate::from_pem_bundle(ca.as_bytes())?);
        }
        if let Some(identity) = &self.identity {
            builder = builder.identity(Identity::from_pem(identity.as_bytes())?);
        }
        builder.build()
    }
}

fn read(path: &Path) -> Result<String, Error> {
    std::fs::read_to_string(path)
        .map(|text| text.trim().to_owned())
        .map_err(|error| Error::Settings(format!("cannot read {}: {error}", path.display())))
}
