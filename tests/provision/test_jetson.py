"""What a Jetson needs, as far as files, Xvfb and apt can show it. `make test-arm` runs Arm code."""

import os
import subprocess
import zipfile
from dataclasses import replace

import pytest

from appliance.commissioning import causes
from appliance.errors import UserError
from appliance.overlay.connectors import BARE_X
from appliance.provision import packages, sandboxed_test, service, slots
from appliance.provision.arm_runtime import list_only_online_cores
from appliance.provision.box import Box
from appliance.provision.installing import InstallOptions, install
from appliance.provision.selftest import _try_monitor
from appliance.system import onnx_runtime
from tests.archives import tool
from tests.commissioning.trees import put
from tests.fakes import until
from tests.provision.releases import CHECKOUT, HERE, hollow_bundle, write_wheel


@pytest.fixture
def jetson(tmp_path, monkeypatch):
    """With no desktop. Whatever is put in the environment is undone."""
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "SDL_VIDEODRIVER"):
        monkeypatch.setenv(name, "")
        monkeypatch.delenv(name)
    put(root := tmp_path / "root", "etc", nv_tegra_release="# R36")
    monkeypatch.setenv("GASTROWATCH_ROOT", str(root))
    return root


def test_the_self_test_opens_the_monitor_on_our_own_x_server(jetson, settings):
    assert "Xorg is missing" in _try_monitor(settings)["monitor_fault"]
    put(jetson, "usr/bin", Xorg="")
    assert "ours is not running" in _try_monitor(settings)["monitor_fault"]
    for name in ("xauth", "xrandr"):
        tool(name)
    (folder := jetson / BARE_X).mkdir(parents=True)
    assert "ours is not running" in _try_monitor(settings)["monitor_fault"]  # as when it crashes
    for name in ("DISPLAY", "SDL_VIDEODRIVER"):
        os.environ.pop(name, None)
    display = f":{200 + os.getpid() % 10000}"
    command = ["sh", CHECKOUT / "provisioning/display", tool("Xvfb"), display]
    with subprocess.Popen(command, env=os.environ | {"RUNTIME_DIRECTORY": str(folder)}) as server:
        try:
            until(lambda: any(folder.glob("card0-*/status")), 60)
            stranger = subprocess.run(["xrandr", "--display", display], capture_output=True)
            assert stranger.returncode != 0
            assert _try_monitor(settings) == {"monitor": "opened", "monitor_fault": None}
            assert os.environ["DISPLAY"] == display
        finally:
            server.terminate()


def test_an_install_chooses_the_gpu_and_keeps_brltty_off_the_lamp(jetson, hollow, key, tmp_path):
    put(jetson, "usr/lib/udev/rules.d", **{"85-brltty.rules": ""})
    put(jetson, "etc/udev/rules.d")
    put(jetson, "sys/bus/usb/devices/1-2", idVendor="1a86", idProduct="7523")
    assert "brltty has claimed it" in causes.of_ch340(jetson).figure
    bundle = hollow_bundle(tmp_path / "bundle", key, "1.0.0", replace(HERE, name="jetpack6"))
    for wish, backend in ((None, "tensorrt"), ("cpu", "cpu"), (None, "cpu")):
        install(box := Box(jetson), bundle, InstallOptions(backend=wish))
        assert box.settings().inference.backend == backend
    assert "no ch341 driver" in causes.of_ch340(jetson).figure
    put(jetson, "sys/bus/usb/devices/1-2/1-2:1.0/ttyUSB0")
    assert causes.of_ch340(jetson) is None


def test_each_cause_of_a_dead_gpu_is_named(jetson):
    assert "not loaded" in causes.of_gpu(jetson).figure
    put(jetson, "sys/module/nvidia")
    assert "nvidia-modprobe" in causes.of_gpu(jetson).remedy
    put(jetson, "dev", **{"nvidia-uvm": ""})
    assert causes.of_gpu(jetson) is None


def test_the_self_test_has_the_services_sandbox_and_a_dark_monitor_fails_it(box, monkeypatch):
    put(box.root, f"etc/systemd/system/{service.UNIT}.d", **{"a.conf": "[Service]\nLimitNOFILE=77"})
    units, texts = box.root / service.TEMPORARY_UNITS, []

    def systemctl(_, action, *names):
        if action == "start":
            texts.append((units / names[0]).read_text())
            assert "/slots/a/shipped/provisioning/display" in (units / service.DISPLAY).read_text()
            (box.root / "run/gastrowatch-self-test.out").write_text(
                '{"monitor_fault": "it is dark"}'
            )
        return ""

    monkeypatch.setattr(service, "has_systemd", bool)
    monkeypatch.setattr(service, "systemctl", systemctl)
    with pytest.raises(UserError, match=r"self-test of 1\.0\.0: it is dark"):
        sandboxed_test.self_test(box, slots.running(box), "--again")
    own = (CHECKOUT / "systemd" / service.UNIT).read_text()
    sandbox = own[own.index("User=") : own.index("[Install]")]
    assert all(part in texts[0] for part in (sandbox, "LimitNOFILE=77", "self-test --json --again"))
    assert ("rm -rf" in texts[0], list(units.iterdir())) == (False, [])


def test_the_arm_runtime_is_made_to_list_only_online_cores(tmp_path):
    library = b"a\0/sys/devices/system/cpu/present\0b"
    wheel = write_wheel(tmp_path, "onnxruntime", "1", {"onnxruntime/a.so": library})
    list_only_online_cores(wheel)
    same = {name: zipfile.ZipFile(wheel).read(name) for name in zipfile.ZipFile(wheel).namelist()}
    assert same["onnxruntime/a.so"] == b"a\0/sys/devices/system/cpu/online\0\0b"
    files = {name: content for name, content in same.items() if "dist-info" not in name}
    fresh, record = (
        write_wheel(tmp_path / "b", "onnxruntime", "1", files),
        "onnxruntime-1.dist-info/RECORD",
    )
    assert set(same[record].split()) == set(zipfile.ZipFile(fresh).read(record).split())


def test_a_runtime_that_aborts_with_cores_offline_is_named(tmp_path, monkeypatch):
    put(tmp_path, "cores", offline="4-7")
    onnx_runtime.refuse_if_it_would_abort(tmp_path / "cores")
    (tmp_path / "onnxruntime.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(UserError, match=r"cores 4-7 are offline.*nvpmodel"):
        onnx_runtime.refuse_if_it_would_abort(tmp_path / "cores")


def test_packages_are_fetched_for_another_processor(tmp_path):
    index = []
    for name, more in (("base-files", ""), ("wanted", "Depends: needed\n"), ("needed", "")):
        fields = f"Package: {name}\nVersion: 1\nArchitecture: arm64\n{more}Description: a test\n"
        put(tmp_path, f"{name}/DEBIAN", control=f"{fields}Maintainer: none\n")
        put(tmp_path, f"{name}/usr/lib", **{"os-release": 'ID=ubuntu\nVERSION_ID="22.04"'})
        deb = tmp_path / f"{name}.deb"
        subprocess.run([tool("dpkg-deb"), "-b", tmp_path / name, deb], check=True)
        digest, size = packages.sha256(deb.read_bytes()), deb.stat().st_size
        index.append(f"{fields}Filename: ./{deb.name}\nSize: {size}\nSHA256: {digest}\n")
    (tmp_path / "Packages").write_text("\n".join(index))
    put(tmp_path, "apt", **{"sources.list": f"deb [trusted=yes] copy:{tmp_path} ./"})
    system = packages.fetch(["wanted"], tmp_path / "debs", "aarch64", tmp_path / "apt")
    assert system == "ubuntu 22.04"
    assert {"wanted_1_arm64.deb", "needed_1_arm64.deb"} <= {p.name for p in tmp_path.glob("debs/*")}
