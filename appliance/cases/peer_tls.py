"""TLS with the hospital's systems, and words for a connection that fails."""

import ssl

from appliance.errors import UserError
from appliance.settings.model import TlsSettings


def tls_context(files: TlsSettings, serving: bool = False) -> ssl.SSLContext:
    """With no authority, the system's own are trusted."""
    purpose = ssl.Purpose.CLIENT_AUTH if serving else ssl.Purpose.SERVER_AUTH
    try:
        context = ssl.create_default_context(purpose, cafile=files.authority or None)
        if files.certificate:
            context.load_cert_chain(files.certificate, files.key or None, password="")
    except OSError as error:
        named = ", ".join(filter(None, (files.authority, files.certificate, files.key)))
        raise UserError(
            f"cannot use {named} for TLS: {error.strerror}; give PEM files with no password"
        ) from error
    # Python 3.13 began to refuse the certificates that many hospitals' own authorities issue.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def why_not_connected(who: str, error: OSError) -> UserError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return UserError(
            f"{who} has a certificate that is not trusted ({error.verify_message}); "
            "check its name, and give the certificate of its issuer as authority"
        )
    if isinstance(error, ssl.SSLError):
        return UserError(f"{who} did not accept TLS ({error.reason}); check that port's settings")
    return UserError(
        f"{who} did not accept a connection ({error.strerror or error}); "
        "check its address, and whether it expects TLS"
    )
