%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}

Name:           headroom
Version:        0.2.0
Release:        1%{?dist}
Summary:        Job launcher that forecasts memory and run time
License:        MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc meson >= 0.56 scdoc libcsv-devel systemd-rpm-macros
BuildRequires:  pkgconfig(libcgroup) >= 0.41 pkgconfig(libseccomp) >= 2.5 pkgconfig(sqlite3) >= 3.26
BuildRequires:  pkgconfig(jansson) >= 2.13 pkgconfig(inih) pkgconfig(yaml-0.1) pkgconfig(zlib)
BuildRequires:  pkgconfig(libsystemd) >= 239
Requires(pre):  shadow-utils
Recommends:     systemd-libs
# Both packages replace the one that held the helper, so an upgrade installs both.
Obsoletes:      %{name} < 0.2.0

%description
Put in front of a command, headroom starts the job in its own cgroup, compares
its early trajectory with similar jobs, and adjusts limits or warns before an
out-of-memory kill or a walltime overrun.

%package helper
Summary:        Setuid helper that gives users' jobs their cgroups
Requires:       %{name}%{?_isa} = %{version}-%{release}
Obsoletes:      %{name} < 0.2.0

%description helper
The setuid helper that gives ordinary users' jobs their cgroups, under ceilings
that root sets, and the units that build and sweep the cgroup tree. A batch
system's hooks do not need it.

%package devel
Summary:        Headers for headroom's predictor library
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description devel
Headers, the static library and the pkg-config file for libheadroom.

%prep
%setup -q

%build
%{?set_build_flags}
meson setup build --prefix=%{_prefix} --libdir=%{_libdir} --libexecdir=%{_libexecdir} \
    -Dtests=false -Dsetuid=false -Dsystemd_unit_dir=%{_unitdir}
meson compile -C build

%install
DESTDIR=%{buildroot} meson install -C build

%pre
# The site's history belongs to this account. Nodes that share the history need the same id, so 469 is tried first.
if ! getent passwd headroom >/dev/null; then
  options="--system --no-create-home --home-dir / --shell /sbin/nologin"
  if getent group headroom >/dev/null; then options="$options --gid headroom"; fi
  if ! getent passwd 469 >/dev/null; then options="$options --uid 469"; fi
  useradd $options headroom
fi

%post helper
%{?systemd_post:%systemd_post headroom.service headroom-sweep.timer}

%preun helper
%{?systemd_preun:%systemd_preun headroom.service headroom-sweep.timer}
if [ "$1" = 0 ]; then %{_bindir}/headroom setup --undo || :; fi

%files
%license LICENSE
%doc README.md docs/*.md docs/internals
%{_bindir}/headroom
%dir %{_libexecdir}/headroom
%{_libexecdir}/headroom/headroom-hook
%{_libdir}/libheadroom.so.*
%{_datadir}/headroom
%{_unitdir}/headroom-book.service
%{_unitdir}/headroom-import.*
%{_datadir}/bash-completion/completions/headroom
%{_datadir}/zsh/site-functions/_headroom
%{_mandir}/man[157]/headroom*

%files helper
%attr(4755, root, root) %{_libexecdir}/headroom/headroom-helper
%{_unitdir}/headroom.service
%{_unitdir}/headroom-sweep.*
%{_mandir}/man8/headroom-helper.8*

%files devel
%{_includedir}/headroom
%{_libdir}/libheadroom.so
%{_libdir}/libheadroom.a
%{_libdir}/pkgconfig/headroom.pc
