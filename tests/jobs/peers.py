"""The hospital's systems, on loopback."""

import ipaddress
import json
import socket
import threading
import urllib.request
from contextlib import contextmanager, suppress

from cryptography import x509
from pynetdicom import AE

from appliance.console.tls import _self_signed
from appliance.jobs import outbox
from appliance.records.exam_model import RecordedExam
from appliance.settings.model import Peer
from tests.archives import answers, exam_in, free_port, listening, tool
from tests.fakes import until


def calling(settings, kind, port, title="PEER", tls=False, **more):
    peer = Peer(host="127.0.0.1", port=port, title=title, tls=tls)
    dicom = settings.dicom.model_copy(update={kind: peer, **more})
    return settings.model_copy(update={"dicom": dicom})


def sent(settings, exam_id, to="pacs", queue=True):
    """Its error, or None."""
    if queue:
        outbox.enqueue(settings, RecordedExam(**exam_in(settings.data_dir, exam_id)))
    return outbox.send_waiting(settings, to, due_only=False)[exam_id]


def certificate(path):
    """With its key, in one file."""
    path.write_bytes(_self_signed([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]))
    return str(path)


@contextmanager
def dicom_peer(contexts, *handlers):
    entity = AE("PEER")
    for sop_class, syntaxes in contexts.items():
        entity.add_supported_context(sop_class, syntaxes)
    server = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=list(handlers))
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()


@contextmanager
def orthanc(folder, **more):
    """Gives its DICOM port, and a way to ask its REST API."""
    port, web = free_port(), free_port()
    config = {"DicomAet": "PEER", "DicomPort": port, "HttpPort": web, "RemoteAccessAllowed": False}
    config |= dict.fromkeys(("StorageDirectory", "IndexDirectory"), str(folder / "orthanc"))
    (folder / "orthanc.json").write_text(json.dumps(config | more))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, method="GET"):
        with opener.open(
            urllib.request.Request(f"http://127.0.0.1:{web}/{path}", method=method)
        ) as answer:
            return json.load(answer)

    with listening([tool("/usr/sbin/Orthanc"), folder / "orthanc.json"], web):
        until(lambda: answers(port), 30)
        yield port, ask


@contextmanager
def cable(port, limits):
    """Passes each connection on, and cuts it once it has carried the next of `limits` in bytes."""

    def carry(source, sink, limit):
        with suppress(OSError):
            while limit > 0 and (chunk := source.recv(min(limit, 2**16))):
                sink.sendall(chunk)
                limit -= len(chunk)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def serve():
        for limit in limits:
            near, _ = server.accept()
            with near, socket.create_connection(("127.0.0.1", port)) as far:
                (back := threading.Thread(target=carry, args=(far, near, 10**9))).start()
                carry(near, far, limit)
                back.join()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()[1]
