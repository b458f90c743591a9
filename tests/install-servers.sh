#!/bin/sh
# As root on Debian, installs the real programs that the tests run, without starting any service.
# Elsewhere it prints the line that would, and those tests are skipped.
set -eu

packages="dovecot-imapd dovecot-lmtpd dovecot-sieve git openssl postfix postgresql spamc systemd"
packages="$packages chromium dovecot-pop3d thunderbird"

missing=""
for package in $packages; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done

if [ "$(id -u)" != 0 ] || [ ! -e /etc/debian_version ]; then
    echo "Tests against real servers are skipped. They need root, and on Debian:"
    echo "    apt-get install $packages"
    exit 0
fi
[ -n "$missing" ] || exit 0

policy=/usr/sbin/policy-rc.d
no_cluster=/etc/postgresql-common/createcluster.d/filterd-tests.conf
if [ -e "$policy" ]; then
    mv "$policy" "$policy.filterd"
    trap 'rm -f "$no_cluster"; mv "$policy.filterd" "$policy"' EXIT
else
    trap 'rm -f "$no_cluster" "$policy"' EXIT
fi
trap 'exit 130' INT TERM
printf '#!/bin/sh\nexit 101\n' >"$policy"
chmod +x "$policy"

# Nor may they start at the next boot.
units() { ls /etc/systemd/system/multi-user.target.wants 2>/dev/null || true; }
before=$(units)
apt-get update -qq
case "$missing" in *postfix*)
    echo "postfix postfix/main_mailer_type select No configuration" | debconf-set-selections ;;
esac
install() { DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"; }
case "$missing" in *postgresql*)
    # The tests make their own cluster, so the package is told to make none.
    install postgresql-common
    mkdir -p "$(dirname "$no_cluster")"
    echo "create_main_cluster = false" >"$no_cluster" ;;
esac
# shellcheck disable=SC2086
install $missing
for unit in $(units); do
    echo "$before" | grep -qxF "$unit" ||
        systemctl disable "$unit" 2>/dev/null || true
done
