from contextlib import closing

from appliance.system.device_thread import DeviceThread
from appliance.system.workers import HUNG_S, Worker
from tests.fakes import until


def test_a_hang_shows_within_a_second_and_a_long_wait_for_work_never_does(release):
    def idle(worker):
        with worker.waiting():
            release.wait()

    def compute(worker):
        while not release.is_set():
            sum(range(1000))

    hung, waiting = Worker("lamp", lambda _: release.wait(), heavy=True), Worker("idle", idle)
    spinning, computing = Worker("pedal", compute), Worker("coding", compute, heavy=True)
    for worker in (computing, waiting, spinning, hung):
        worker.start()
    until(lambda: [computing.fault] and hung.fault)
    assert HUNG_S < 1
    assert (hung.fault, spinning.fault) == ("The lamp does not answer", "The pedal does not answer")
    assert waiting.fault is computing.fault is None


def test_a_device_that_raises_anything_is_a_fault_until_it_works_again():
    errors = [ValueError("ZQXNAME")]

    def serve(device):
        if errors:
            raise errors.pop()
        while device.rest(0.01):
            device.note_working()

    with closing(DeviceThread("pedal", "/dev/pedal", serve)) as device:
        assert until(lambda: device.fault) == "The pedal has failed (ValueError)"
        until(lambda: not device.fault)
