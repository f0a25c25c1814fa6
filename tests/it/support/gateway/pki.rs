//! An authority and its certificates, laid out as a gateway finds its Secrets, and brokers that use them.

use std::{
    fs, io,
    net::{SocketAddr, TcpStream},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned, pki_types::CertificateDer,
};
use serde_json::{Value, json};

use super::{Gateway, amqp::Rabbit, redis::Redis};
use crate::support::{
    PATIENCE,
    process::{free_port, scratch},
};

pub const LOCAL: &str = "127.0.0.1";

pub struct Pki {
    dir: PathBuf,
    authority: CertifiedIssuer<'static, KeyPair>,
}

/// What a spec needs for producers to use TLS.
pub fn for_producers() -> Value {
    json!({"tls": {"secretName": "tls"}})
}

/// What it needs to use TLS with a client's certificate. Each Secret is named after its folder.
pub fn for_destination() -> Value {
    let tls = json!({"caSecretName": "destination-ca", "clientCertSecretName": "destination-client-cert"});
    json!({"destination": {"tls": tls}})
}

impl Pki {
    /// It has every Secret for TLS, and the folder `server` for the destination.
    pub fn create() -> Self {
        let name = format!("pki-{}", free_port());
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params.distinguished_name.push(DnType::CommonName, &name);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let pki = Self { dir: scratch(&name), authority };
        pki.write("destination-ca/ca.crt", &pki.authority.pem());
        for folder in ["tls", "destination-client-cert", "server"] {
            pki.issue(folder, &[LOCAL, "broker"]);
        }
        pki
    }

    pub fn issue(&self, folder: &str, names: &[&str]) -> CertificateDer<'static> {
        self.issue_until(folder, names, 2999)
    }

    pub fn issue_until(&self, folder: &str, names: &[&str], year: i32) -> CertificateDer<'static> {
        let names = Vec::from_iter(names.iter().map(|name| name.to_string()));
        let (mut params, key) =
            (CertificateParams::new(names).unwrap(), KeyPair::generate().unwrap());
        params.not_after = rcgen::date_time_ymd(year, 1, 1);
        // Python refuses a certificate without it.
        params.use_authority_key_identifier_extension = true;
        let certificate = params.signed_by(&key, &self.authority).unwrap();
        self.write(&format!("{folder}/tls.crt"), &certificate.pem());
        self.write(&format!("{folder}/tls.key"), &key.serialize_pem());
        self.write(&format!("{folder}/haproxy.pem"), &(certificate.pem() + &key.serialize_pem()));
        certificate.into()
    }

    pub fn path(&self, file: &str) -> String {
        self.dir.join(file).display().to_string()
    }

    pub fn ca_file(&self) -> String {
        self.path("destination-ca/ca.crt")
    }

    pub fn write(&self, file: &str, text: &str) {
        let file = self.dir.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file.with_extension("new"), text).unwrap();
        fs::rename(file.with_extension("new"), file).unwrap();
    }

    pub fn gateway(&self, protocol: &str, port: u16, spec: Value) -> Gateway {
        Gateway::with_flags(protocol, port, json!({"spec": spec}), &["--secrets", &self.path("")])
    }

    /// A connection whose handshake is done, with a server that has a certificate for `LOCAL`.
    pub fn connect(&self, to: SocketAddr) -> io::Result<StreamOwned<ClientConnection, TcpStream>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.authority.der().clone()).unwrap();
        let config = ClientConfig::builder_with_provider(overdraft::runtime::tls_provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut tls = ClientConnection::new(Arc::new(config), LOCAL.try_into().unwrap()).unwrap();
        let mut tcp = TcpStream::connect_timeout(&to, Duration::from_secs(1))?;
        tcp.set_read_timeout(Some(PATIENCE))?;
        tls.complete_io(&mut tcp)?;
        Ok(StreamOwned::new(tls, tcp))
    }

    pub fn certificate_at(&self, server: SocketAddr) -> Option<CertificateDer<'static>> {
        Some(self.connect(server).ok()?.conn.peer_certificates()?[0].clone())
    }

    /// Also gives its port for TLS, where it asks for a client's certificate, as it does by default.
    pub fn redis(&self, address: &str) -> (Redis, u16) {
        let (port, ca) = (free_port(), self.ca_file());
        let [certificate, key] = ["server/tls.crt", "server/tls.key"].map(|it| self.path(it));
        let settings = format!(
            "tls-port {port}\ntls-cert-file {certificate:?}\ntls-key-file {key:?}\ntls-ca-cert-file {ca:?}\n"
        );
        (Redis::with_settings(address, &settings), port)
    }

    /// The same for RabbitMQ.
    pub fn rabbit(&self, address: &str) -> (Rabbit, u16) {
        let (port, ca) = (free_port(), self.ca_file());
        let [certificate, key] = ["server/tls.crt", "server/tls.key"].map(|it| self.path(it));
        let rabbit = Rabbit::with_settings(&format!(
            "listeners.ssl.default = {address}:{port}\nloopback_users = none\n\
             ssl_options.certfile = {certificate}\nssl_options.keyfile = {key}\n\
             ssl_options.cacertfile = {ca}\nssl_options.verify = verify_peer\n\
             ssl_options.fail_if_no_peer_cert = true\n"
        ));
        (rabbit, port)
    }
}
