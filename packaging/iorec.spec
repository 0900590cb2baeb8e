# scripts/make-rpm lays out the files, and defines the macros that are not defined here.
# It runs on any distribution, so this uses no distribution's macros.

# Amazon Linux 2 has rpm 4.11, which cannot unpack zstd.
%global _binary_payload w6.gzdio
%global _buildhost localhost
%global _build_id_links none
%global __os_install_post %{nil}
%global debug_package %{nil}
%global use_source_date_epoch_as_buildtime 1
%global clamp_mtime_to_source_date_epoch 1

Name: %{package_name}
Version: %{package_version}
Release: %{package_release}
License: MIT OR Apache-2.0
Group: System/Monitoring
Recommends: ca-certificates
%if "%{package_name}" == "iorec"
Summary: Flight recorder for Linux storage
Recommends: tzdata
Conflicts: iorec-recorder
%else
Summary: Flight recorder for Linux storage, without the query program
Conflicts: iorec
%endif

%description
iorec records block I/O, writeback, throttling and file operations with eBPF
into rotating Parquet files. Afterwards ioquery, which is in the iorec package
and not in iorec-recorder, says where the time went and whose I/O it was.

It needs Linux 5.10 or later with BTF. The service is installed disabled.

%install
cp -a '%{tree}/.' '%{buildroot}'
mkdir -p '%{buildroot}/usr/share/iorec'

%post
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
fi

# Recordings are never removed: they may be all that is left of an incident.
%preun
if [ "$1" = 0 ] && command -v systemctl >/dev/null; then
  systemctl --quiet --no-reload disable iorec.service || :
  [ ! -d /run/systemd/system ] || systemctl stop iorec.service || :
fi

# An upgrade keeps recording until here.
%postun
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || :
  [ "$1" = 0 ] || systemctl try-restart iorec.service || :
fi

%files
%defattr(-,root,root,-)
%dir /etc/iorec
%config(noreplace) /etc/iorec/iorec.toml
/usr/bin/*
/usr/lib/systemd/system/iorec.service
/usr/share/bash-completion/completions/*
/usr/share/fish/vendor_completions.d/*
/usr/share/iorec
/usr/share/zsh/site-functions/*
%doc /usr/share/man/man1/*
%license /usr/share/doc/%{name}

%changelog
* %{day} %{packager} - %{version}-%{release}
- Package iorec %{version}.
