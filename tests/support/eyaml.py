"""Throwaway keys for eyaml."""

import base64
import datetime


def eyaml_keys():
    """A key pair's files, and a function that encrypts for it as `eyaml encrypt` does."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.hazmat.primitives.ciphers.algorithms import AES256
    from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

    key, day = rsa.generate_private_key(65537, 2048), datetime.datetime(2020, 1, 1)
    name = x509.Name([])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, day, day)
    certificate = builder.sign(key, hashes.SHA256())

    def encrypt(text):
        envelope = pkcs7.PKCS7EnvelopeBuilder().set_data(text.encode()).add_recipient(certificate)
        envelope = envelope.set_content_encryption_algorithm(AES256)
        sealed = envelope.encrypt(Encoding.DER, [pkcs7.PKCS7Options.Binary])
        return f"ENC[PKCS7,{base64.b64encode(sealed).decode()}]"

    private = key.private_bytes(
        Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    return {"private.pem": private, "public.pem": certificate.public_bytes(Encoding.PEM)}, encrypt
