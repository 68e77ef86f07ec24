"""Upgrades from the last release that had one package, by apt and dnf, in scratch folders.

tests/run-heavy builds the packages. The old ones are stand-ins that hold only the helper.
"""
import re
import shutil
import subprocess

from harness import BUILD

PACKAGES = BUILD / "packages"
HELPER = "usr/libexec/headroom/headroom-helper"


def sh(line, folder):
    return subprocess.run(line, shell=True, check=True, stdout=subprocess.PIPE, text=True, cwd=folder).stdout


def test_apt_keeps_the_helper_in_an_upgrade(tmp_path):
    for package in PACKAGES.glob("*.deb"):
        shutil.copy(package, tmp_path)
    (tmp_path / "sources.list").write_text(f"deb [trusted=yes] file:{tmp_path} ./\n")
    sh("dpkg-scanpackages . >Packages && mkdir -p lists/partial empty && cp /var/lib/dpkg/status .", tmp_path)
    apt = "apt-get -q -o APT::Install-Recommends=true -o APT::Sandbox::User=root " + " ".join(
        f"-o Dir::{key}={tmp_path / name}" for key, name in {
            "Etc::SourceList": "sources.list", "Etc::SourceParts": "empty", "State::Lists": "lists",
            "State::status": "status", "Cache": "empty"}.items())
    sh(f"{apt} update", tmp_path)

    def installed(command):
        return re.findall(r"(?m)^Inst (\S+)", sh(f"{apt} --simulate {command}", tmp_path))
    assert installed("install --no-install-recommends headroom") == ["headroom"]
    with open(tmp_path / "status", "a") as status:
        status.write("Package: headroom\nStatus: install ok installed\nArchitecture: amd64\nVersion: 0.1.0\n\n")
    for command in "upgrade --with-new-pkgs", "dist-upgrade", "install headroom":
        assert installed(command) == ["headroom", "headroom-helper"], command


def test_dnf_keeps_the_helper_in_an_upgrade_and_adds_none_to_a_fresh_install(tmp_path):
    def build(name, lines):
        (tmp_path / "spec").write_text(f"Name: {name}\nVersion: 0.1.0\nRelease: 1\nSummary: x\nLicense: MIT\n{lines}")
        sh(f"rpmbuild --quiet -bb -D '_topdir {tmp_path}' -D '_rpmdir {tmp_path / name}' spec", tmp_path)

    shutil.copytree(PACKAGES / "x86_64", tmp_path / "system")
    needs = set(sh("rpm -qp --requires system/*.rpm", tmp_path).splitlines())
    build("system", "".join(f"Provides: {need}\n" for need in needs if not re.search("headroom|rpmlib", need))
          + "%description\n%files\n")
    build("headroom", f"%description\n%install\ninstall -D /dev/null %buildroot/{HELPER}\n%files\n/{HELPER}\n")
    sh("createrepo_c system", tmp_path)
    for root, commands in ("fresh", ["install headroom"]), ("old", ["install headroom/*/*.rpm", "upgrade"]):
        for command in commands:
            sh(f"dnf -qy --installroot {tmp_path / root} --releasever 1 --nogpgcheck --setopt tsflags=noscripts "
               f"--setopt reposdir=/dev/null --repofrompath own,{tmp_path}/system {command}", tmp_path)
        assert sh(f"{root}/usr/bin/headroom --version", tmp_path).startswith("headroom ")
    assert sh("find fresh old -type f -perm -4000", tmp_path) == f"old/{HELPER}\n"
