"""Writes a Cargo, Go, npm and Python registry into the current folder, to be served at the address given."""

import base64
import hashlib
import io
import json
import sys
import tarfile
import zipfile
from pathlib import Path

URL = sys.argv[1]


def append(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab") as file:
        file.write(content if isinstance(content, bytes) else content.encode())


def tarball(folder, files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def cargo(version, value):
    manifest = f'[package]\nname = "dep"\nversion = "{version}"\nedition = "2021"'
    crate = tarball(f"dep-{version}", {"Cargo.toml": manifest, "src/lib.rs": f"pub const VALUE: u32 = {value};"})
    append(f"cargo/files/dep/{version}/download", crate)
    entry = {"name": "dep", "vers": version, "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    append("cargo/3/d/dep", json.dumps(entry) + "\n")


def go(version, value):
    module, stem = "module dep.test/dep\n", f"go/dep.test/dep/@v/v{version}"
    files = {"go.mod": module, "dep.go": f"package dep\nconst VALUE = {value}"}
    append(f"{stem}.zip", zipped({f"dep.test/dep@v{version}/{name}": text for name, text in files.items()}))
    append(f"{stem}.mod", module)
    append(f"{stem}.info", json.dumps({"Version": f"v{version}"}))


def npm(version, value):
    manifest = {"name": "dep", "version": version}
    package = tarball("package", {"package.json": json.dumps(manifest), "index.js": f"exports.VALUE = {value}"})
    append(f"npm/dep-{version}.tgz", package)
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode()
    return {**manifest, "dist": {"tarball": f"{URL}/npm/dep-{version}.tgz", "integrity": integrity}}


def python(version, value):
    info, name = f"dep-{version}.dist-info", f"dep-{version}-py3-none-any.whl"
    files = {
        "dep.py": f"VALUE = {value}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: dep\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    append(f"python/dep/{name}", zipped(files))
    append("python/dep/index.html", f'<a href="{name}">{name}</a>\n')


VERSIONS = {"1.0.0": 10, "1.1.0": 11}
for publish in cargo, go, python:
    for release in VERSIONS.items():
        publish(*release)
append("cargo/config.json", json.dumps({"dl": f"{URL}/cargo/files"}))
releases = {version: npm(version, value) for version, value in VERSIONS.items()}
append("npm/dep", json.dumps({"name": "dep", "dist-tags": {"latest": "1.1.0"}, "versions": releases}))
