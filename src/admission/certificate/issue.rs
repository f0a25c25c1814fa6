//! Makes a CA and a serving certificate. The CA's key is thrown away: the next one gets a new CA.

use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};

/// Allows for an API server whose clock is behind.
const BACKDATE: Duration = Duration::from_secs(3600);

/// The files of a TLS Secret, in PEM.
pub(super) fn issue(
    hosts: Vec<String>,
    lifetime: Duration,
) -> Result<[(&'static str, String); 3], rcgen::Error> {
    let now = SystemTime::now();
    let params = |name: &str, hosts: Vec<String>| {
        let mut params = CertificateParams::new(hosts)?;
        params.distinguished_name.push(DnType::CommonName, name);
        (params.not_before, params.not_after) = ((now - BACKDATE).into(), (now + lifetime).into());
        Ok::<_, rcgen::Error>(params)
    };

    let mut ca = params("Overdraft webhook CA", Vec::new())?;
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

    let mut serving = params("Overdraft webhook", hosts)?;
    serving.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    serving.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    let certificate = serving.signed_by(&key, &ca)?;
    Ok([("ca.crt", ca.pem()), ("tls.crt", certificate.pem()), ("tls.key", key.serialize_pem())])
}
