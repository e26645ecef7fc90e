expect() {
    [ "$2" = "$3" ] && echo "ok: $1" && return
    printf 'FAILED: %s\n  got:      %s\n  expected: %s\n' "$1" "$2" "$3" >&2
    return 1
}
nightly() { jobtrace --db /srv/nightly.db "$@"; }

expect 'an idle cluster gives an empty digest' "$(nightly collect --since 2d)" ''

lose_a_node
as u1 jobtrace explain "$job"
expect 'an ordinary user gets the cause, the node and the other victim' \
    "$(as u1 jobtrace explain "$job" --json | jq -c '[.restarts[0] | .cause, .confidence, .nodes] + [.restart_count_is_exact, .incidents[0].killed]')" \
    "[\"node.unresponsive\",\"confirmed\",[\"n1\"],true,[\"$other\"]]"
expect 'the hours that both lost are counted' \
    "$(as u1 jobtrace explain "$job" --json | jq '.lost_cpu_hours > 0 and .incidents[0].lost_cpu_hours > .lost_cpu_hours')" true
expect 'their own recent restarts' "$(as u1 jobtrace explain --json | jq -c 'map(.job)')" "[\"$job\"]"
expect 'live answers write nothing' "$(find /srv/u1 -mindepth 1 -not -name 'slurm-*.out')" ''
pinned=$(as u1 sbatch --parsable --nodelist=n1 --wrap true)
expect 'a job tied to the dead node is stuck on it' "$(as u1 jobtrace explain "$pinned" --json | jq -c '.stuck | [.cause, .nodes]')" '["node_unhealthy",["n1"]]'
expect 'and is listed without its id' "$(as u1 jobtrace explain | grep -c "^$pinned .*node_unhealthy")" 1
expect 'the digest names the node and the owners' "$(nightly collect | tr -d '\n' | grep -c 'on n1.*u1, *u2')" 1

kill "$slurmdbd"
wait "$slurmdbd" || true
scontrol requeue "$job"
as u2 sbatch --hold --wrap true >/dev/null
expect 'a collection during the outage fails' "$(nightly collect >/dev/null || echo $?)" 1
expect 'the controller alone still answers' "$(as u1 jobtrace explain "$pinned" --json | jq .stuck.cause)" '"node_unhealthy"'
expect 'explain falls back to the database' "$(nightly explain "$job" --json | jq '.restarts[0].cause')" '"node.unresponsive"'
eventually job_shows "$job" JobState=RUNNING
start_slurmdbd
eventually accounting_is_current
eventually bash -c "[ \$(sacct -D -n -X -j $job -o State | grep -c -e RUNNING -e REQUEUED) = 2 ]"
nightly collect --report /srv/report >/dev/null
expect 'nothing new, nothing said' "$(nightly collect)" ''

mkdir all
sacct -D -X -P -o ALL -j "$(seq -s, 1 10)" >all/sacct
sacctmgr -P show event >all/events
jobtrace --db all.db import all /var/log/slurm/slurmctld.log >/dev/null
for question in jobs incidents; do
    expect "collected $question equal one full import" "$(nightly $question --json)" "$(jobtrace --db all.db $question --json)"
done
expect 'the report was refreshed' "$(grep -c 'node-n1' /srv/report/index.html | sed 's/^[1-9].*/yes/')" yes

chmod 644 /srv/nightly.db
nightly collect &
expect 'another user reads during a collection' "$(as u2 jobtrace --db /srv/nightly.db jobs --restarted --json | jq -c 'map(.restart_count)')" '[2]'
wait $!

line=$(as u1 jobtrace --db '/srv/u1/100% odd/db' schedule cron --report /srv/u1/report | tail -n 1 | cut -d' ' -f6- | sed 's/\\%/%/g')
expect 'the cron line runs from an empty environment' "$(as u1 env -i /bin/sh -c "$line" | grep -c 'new incidents on live')" 1
jobtrace --db '/srv/100% $odd "db"' schedule systemd | awk '/^# ~.*jobtrace\./ { n = split($2, path, "/"); file = path[n] } file { print > file }'
expect 'the systemd units verify' "$(systemd-analyze verify ./jobtrace.service ./jobtrace.timer 2>&1 | grep jobtrace || true)" ''
