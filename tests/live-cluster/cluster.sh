# Starts munge, MariaDB, slurmdbd, slurmctld and two nodes. Every mount is private to the namespace.

eventually() {
    for _ in $(seq 240); do "$@" >/dev/null 2>&1 && return; sleep 0.5; done
    echo "gave up waiting for: $*" >&2
    tail -n 15 /var/log/slurm/*.log >&2
    return 1
}
as() { setpriv --reuid="$1" --regid="$1" --clear-groups env --chdir="/srv/$1" HOME="/srv/$1" USER="$1" "${@:2}"; }
job_shows() { scontrol show job "$1" | grep -q "$2"; }
accounting_is_current() { sdiag | grep -q 'DBD Agent queue size: 0'; }
start_slurmdbd() {
    slurmdbd -D >/dev/null 2>&1 &
    slurmdbd=$!
    eventually sacctmgr -n show cluster
}
# Each node is a process namespace, so that killing it takes slurmd and its jobs at once, like a power cut.
declare -A node
start_node() {
    unshare --pid --fork --mount-proc --kill-child bash -c 'slurmd -D -N "$0" & wait' "$1" >/dev/null 2>&1 &
    node[$1]=$!
    disown
}
# Leaves the ids of two users' jobs, which both lost their node, in $job and $other.
lose_a_node() {
    job=$(as u1 sbatch --parsable --exclude=n2 --wrap 'sleep 900')
    other=$(as u2 sbatch --parsable --exclude=n2 --no-requeue --wrap 'sleep 900')
    eventually job_shows "$job" JobState=RUNNING
    eventually job_shows "$other" JobState=RUNNING
    kill -KILL "${node[n1]}"
    eventually job_shows "$job" Restarts=1
    scontrol update JobId="$job" ExcNodeList=
    eventually job_shows "$job" JobState=RUNNING
    eventually bash -c "sacct -n -X -j $job -o NodeList | grep -q n2"
}

hostname head
ip link set lo up
# getaddrinfo ignores IPv4 while 127.0.0.1 is the only address.
ip address add 127.0.0.2/8 dev lo
for folder in /run /srv /etc/slurm /var/log /var/spool; do mount -t tmpfs -o mode=755 tmpfs "$folder"; done
echo '127.0.0.1 localhost head n1 n2' >hosts
for table in passwd group; do grep -E '^(root|slurm|munge|mysql|nobody|nogroup):' "/etc/$table" >"$table"; done
for number in 1 2; do
    echo "u$number:*:200$number:200$number::/srv/u$number:/bin/sh" >>passwd
    echo "u$number:*:200$number:" >>group
    install -d -o "200$number" "/srv/u$number"
done
for table in hosts passwd group; do mount --bind "$table" "/etc/$table"; done

install -d /run/munge /var/spool/n{1,2}
install -d -o slurm /var/log/slurm /var/spool/slurmctld
install -d -o mysql /run/mysqld /var/spool/mysql
mungekey --create --keyfile=/run/munge/key
munged --key-file=/run/munge/key --seed-file=/run/munge/seed --log-file=/run/munge/log

database=(--no-defaults --user=mysql --datadir=/var/spool/mysql --tmpdir=/run/mysqld --innodb-log-file-size=64M --innodb-use-native-aio=0)
mariadb-install-db "${database[@]}" --skip-test-db >/dev/null
mariadbd "${database[@]}" --skip-networking --socket=/run/mysqld/mysqld.sock --innodb-lock-wait-timeout=900 >/dev/null 2>&1 &
eventually mariadb-admin --no-defaults ping
mariadb --no-defaults -e 'CREATE USER slurm@localhost IDENTIFIED VIA unix_socket; GRANT ALL ON slurm_acct_db.* TO slurm@localhost'

cp slurm.conf /etc/slurm
touch /etc/slurm/cgroup.conf
printf '%s\n' DbdHost=head SlurmUser=slurm LogFile=/var/log/slurm/slurmdbd.log PidFile=/var/spool/slurmctld/dbd.pid \
    StorageType=accounting_storage/mysql StorageHost=localhost StorageUser=slurm >slurmdbd.conf
install -m 600 -o slurm slurmdbd.conf /etc/slurm
start_slurmdbd
sacctmgr -i add cluster live >/dev/null
slurmctld -D >/dev/null 2>&1 &
start_node n1
start_node n2
eventually bash -c '[ "$(sinfo -h -t idle -o %D)" = 2 ]'
