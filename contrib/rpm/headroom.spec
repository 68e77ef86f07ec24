# git archive --prefix=headroom-0.1.0/ -o ~/rpmbuild/SOURCES/headroom-0.1.0.tar.gz HEAD
# rpmbuild -bb contrib/rpm/headroom.spec
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}

Name:           headroom
Version:        0.1.0
Release:        1%{?dist}
Summary:        Job launcher that forecasts memory and run time
License:        MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc meson scdoc libcsv-devel systemd-rpm-macros
BuildRequires:  pkgconfig(libcgroup) pkgconfig(libseccomp) pkgconfig(sqlite3) pkgconfig(jansson)
BuildRequires:  pkgconfig(inih) pkgconfig(yaml-0.1) pkgconfig(zlib) pkgconfig(libsystemd)
Recommends:     systemd-libs

%description
Put in front of a command, headroom starts the job in its own cgroup, compares
its early trajectory with similar jobs, and adjusts limits or warns before an
out-of-memory kill or a walltime overrun.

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
    -Dstatic_libraries=disabled -Dtests=false -Dsetuid=false -Dsystemd_unit_dir=%{_unitdir}
meson compile -C build

%install
meson install -C build --destdir %{buildroot}

%post
%{?systemd_post:%systemd_post headroom.service headroom-sweep.timer}

%preun
%{?systemd_preun:%systemd_preun headroom.service headroom-sweep.timer}
if [ "$1" = 0 ]; then %{_bindir}/headroom setup --undo || :; fi

%files
%license LICENSE
%doc README.md docs/*.md
%{_bindir}/headroom
%dir %{_libexecdir}/headroom
%attr(4755, root, root) %{_libexecdir}/headroom/headroom-helper
%{_libexecdir}/headroom/headroom-hook
%{_libdir}/libheadroom.so.*
%{_unitdir}/headroom*
%{_datadir}/headroom
%{_datadir}/bash-completion/completions/headroom
%{_datadir}/zsh/site-functions/_headroom
%{_mandir}/man?/headroom*

%files devel
%{_includedir}/headroom
%{_libdir}/libheadroom.so
%{_libdir}/libheadroom.a
%{_libdir}/pkgconfig/headroom.pc
