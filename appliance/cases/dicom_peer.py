"""An association with a DICOM peer."""

import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from pydicom import uid
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.events import EventHandlerType
from pynetdicom.pdu import A_ASSOCIATE_RJ

from appliance.cases.peer_tls import tls_context, why_not_connected
from appliance.errors import UserError
from appliance.settings.model import DicomSettings, Peer

PeerKind = Literal["pacs", "worklist"]
PLAIN = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
TIMEOUT_S = 15


@contextmanager
def associated(
    settings: DicomSettings,
    kind: PeerKind,
    contexts: Sequence[tuple[str, Sequence[str]]],
    handlers: Sequence[EventHandlerType] = (),
) -> Iterator[Association]:
    """Each context is a SOP class, and its transfer syntaxes."""
    peer: Peer = getattr(settings, kind)
    if not peer.host:
        raise UserError(f"no {kind} is set up; give dicom.{kind} a host in --config")
    entity = AE(settings.title)
    entity.connection_timeout = entity.acse_timeout = entity.dimse_timeout = TIMEOUT_S
    for sop_class, syntaxes in contexts:
        entity.add_requested_context(sop_class, list(syntaxes))
    tls = tls_context(settings) if peer.tls else None
    who = f"the {'PACS' if kind == 'pacs' else kind} at {peer.host}:{peer.port}"
    heard = set[type]()  # pynetdicom overlooks a rejection if the peer hangs up at once
    note_kind = evt.EVT_PDU_RECV, lambda event: heard.add(type(event.pdu))
    try:
        association = entity.associate(
            peer.host,
            peer.port,
            ae_title=peer.title,
            tls_args=(tls, peer.host) if tls else None,
            evt_handlers=[*handlers, note_kind],
        )
    except OSError as error:
        raise why_not_connected(who, error) from error
    if A_ASSOCIATE_RJ in heard:
        raise UserError(
            f"{who} did not accept a call from {settings.title} to {peer.title}; "
            "check both AE titles, and that it knows this box"
        )
    if association.rejected_contexts and not association.accepted_contexts:
        classes = ", ".join(dict.fromkeys(uid.UID(name).name for name, _ in contexts))
        raise UserError(f"{who} takes none of {classes}; have its keeper allow one")
    if not association.is_established:
        raise _why_unanswered(who, peer, tls)
    try:
        yield association
    finally:
        association.release()


def _why_unanswered(who: str, peer: Peer, tls: ssl.SSLContext | None) -> UserError:
    """pynetdicom only logs the cause, so the connection is tried once more."""
    try:
        with socket.create_connection((peer.host, peer.port), TIMEOUT_S) as connection:
            if tls:
                tls.wrap_socket(connection, server_hostname=peer.host).close()
    except OSError as error:
        return why_not_connected(who, error)
    wanted = "a certificate from this box" if tls else "tls = true"
    return UserError(f"{who} did not accept a DICOM call; check its port, and if it needs {wanted}")
