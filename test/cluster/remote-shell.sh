#!/bin/sh
# Stands in for ssh: runs a command in the network namespace of a test's host, under that host's name.
# The second host gets an empty folder over the run's, so that it shares no files with the first.
while [ "${1#-}" != "$1" ]; do shift; done
host=$1
shift
[ "${host##*.}" = 1 ] && hide=true || hide="mount -t tmpfs tmpfs '$TEST_FIRST_HOSTS_FOLDER'"
exec ip netns exec "$TEST_NAMESPACES-${host##*.}" unshare --uts sh -c "hostname $host && $hide && $*"
