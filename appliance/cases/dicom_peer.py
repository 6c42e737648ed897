"""An association with a DICOM peer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pydicom import uid
from pynetdicom import AE
from pynetdicom.association import Association

from appliance.errors import UserError
from appliance.settings.model import Peer

PLAIN = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
_TIMEOUT_S = 15


@contextmanager
def associated(
    title: str, peer: Peer, kind: str, contexts: Sequence[tuple[str, Sequence[str]]]
) -> Iterator[Association]:
    """Each context is a SOP class, and its transfer syntaxes."""
    if not peer.host:
        raise UserError(f"no {kind} is set up; give dicom.{kind} a host in --config")
    entity = AE(title)
    entity.connection_timeout = entity.acse_timeout = entity.dimse_timeout = _TIMEOUT_S
    for sop_class, syntaxes in contexts:
        entity.add_requested_context(sop_class, list(syntaxes))
    failure = UserError(
        f"the {kind} at {peer.host}:{peer.port} did not accept a connection; "
        "check its address and both AE titles"
    )
    try:
        association = entity.associate(peer.host, peer.port, ae_title=peer.title)
    except OSError as error:
        raise failure from error
    if not association.is_established:
        raise failure
    try:
        yield association
    finally:
        association.release()
