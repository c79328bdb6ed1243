#!/bin/sh
# Captures packet headers on this node, saves its network state, and packs both for `hopline explain`.
# Run it as root. It changes no rule, route or interface. Ctrl-C or a hangup ends the capture and keeps what it has.
#
# When hopline runs it ($driven), the two talk in lines that start with "hopline:", and the archive follows on standard
# output. The end of standard input means that hopline is gone: everything stops, and nothing is kept.

#SETTINGS#

now() { date -u +%Y-%m-%dT%H:%M:%SZ; }
nap() { sleep 0.1 2>/dev/null || sleep 1; }
json() { printf '"%s"' "$(printf %s "$1" | tr -c ' -~' ' ' | sed 's/[\\"]/\\&/g')"; }
die() { printf '%s\n' "$1" >&2; exit 2; }

# Some BusyBox shells would run their own, lesser `ip` ahead of the one in PATH.
installed() (
  IFS=:
  for folder in $PATH; do [ ! -x "$folder/$1" ] || { echo "$folder/$1"; exit; }; done
  command -v "$1"
)

# Turns to the namespace of that name and path, or with neither to the host's own.
enter() {
  space=${1:-} netns=${2:-}
  node=$host${space:+:$space} within=${space:+namespaces/$space/}
  names=$work/names${space:+-$space}
}

# each_namespace ROLES COMMAND: runs the command, with the role, for those of list_namespaces that still exist.
each_namespace() {
  while read -r role number name path <&4; do
    case " $1 " in *" $role "*) [ "$(inode "$path")" = "$number" ] || continue ;; *) continue ;; esac
    enter "$name" "$path"
    "$2" "$role"
  done 4<"$work/namespaces"
  enter
}

failed() {
  failure="{\"node\": $(json "$node"), \"command\": $(json "$1"), \"message\": $(json "$2")}"
  case $failures in *"$failure"*) return ;; esac
  failures="$failures${failures:+,}
    $failure"
}

last_error() { grep -v '^# Warning' "$work/error" | head -n 1 | grep . || echo 'it printed nothing, or took too long'; }

# The process IDs that list_daemons gave for 'NAME|NAME...'.
pids_of() { echo "$daemons" | sed -nE "s/^($1) //p"; }

# borrow COMMAND DAEMONS: prints what the command does in the first of their containers in which it succeeds.
borrow() {
  [ -z "$netns" ] && [ -n "$2" ] || return 1
  for lender in $(pids_of "$2" | grep -vx 0); do
    beside "$lender" $1 >"$work/lent" 2>/dev/null && cat "$work/lent" && return
  done
  return 1
}

# save FILE TEST COMMAND KERNEL_FUNCTION HEADING DAEMONS
save() {
  eval "$2" </dev/null >/dev/null 2>&1 || return 0
  tool=${3%% *} file=$out/$within$1 heading=${5:+$5$newline} culprit=
  printf %s "$heading" >"$file"
  if ! loaded "$4"; then :
  elif ! program=$(installed "$tool"); then
    culprit=$tool why='not installed'
  elif ! inside $patience sh -c "\"\$0\" ${3#* }" "$program" </dev/null >>"$file" 2>"$work/error"; then
    culprit=$3 why=$(last_error)
  elif [ -s "$work/error" ]; then
    grep -E "$legacy_warning" "$work/error" >>"$file"
  fi
  if [ -n "$culprit" ] && ! { printf %s "$heading" && borrow "$3" "$6"; } >"$file"; then
    failed "$culprit" "$why"
    rm -f "$file" # half a rule set would be taken for a whole one
  fi
  [ -s "$file" ] || rm -f "$file"
  [ ! -e "$work/abandoned" ] || exit 1
}

# find_agent DEVICES DAEMONS PROBE FORMER_TOOL IS_OPTIONAL: sets $lender to where the probe succeeds, $tool_there to its tool's
# name there, and $found to what it printed.
find_agent() {
  tool=${3%% *} why='not installed, here or in a container that may be entered'
  [ -n "$(pids_of "$2")" ] || ip -o link 2>/dev/null | grep -Eq "^[0-9]+: ($1)[:@]" || return 1
  for lender in $(pids_of "$2" | grep -vx 0) 0; do
    for tool_there in $tool $4; do
      found=$(beside "$lender" "$tool_there" ${3#* } 2>"$work/error") && return
      [ $? = 127 ] || why=$(last_error)
    done
  done
  [ -n "$5" ] || failed "$tool" "$why"
  return 1
}

# run_agent COMMAND SECRET: fills $file.
run_agent() {
  program=${1%% *}
  [ "$program" != "$tool" ] || program=$tool_there
  beside "$lender" "$program" ${1#* } >"$work/lent" || return
  sed -E "${2:+s/$2/\\1$hidden/g}" "$work/lent" >"$file"
}

# ask FILE COMMAND OTHER_COMMAND SECRET MAY_FAIL: fails only if the agent hangs.
ask() {
  file=$out/$1 asked_at=$(date +%s)
  run_agent "$2" "$4" 2>"$work/error"
  status=$?
  if [ ! -s "$file" ] && [ -n "$3" ] && run_agent "$3" "$4" 2>/dev/null; then status=0; fi
  [ -s "$file" ] || rm -f "$file"
  [ ! -e "$work/abandoned" ] || exit 1
  [ $status != 0 ] || return 0
  [ $(($(date +%s) - asked_at)) -lt "$hung_seconds" ] || { failed "$tool" "$why_hung"; return 1; }
  [ -n "$5" ] || failed "$2" "$(last_error)"
}

# ask_each FILE COMMAND: with {} as each line that the probe printed.
ask_each() {
  while read -r each; do
    [ -n "$each" ] || continue
    if printf '%s\n' "$each" | grep -Eq "$plain_name"; then
      ask "${1%"{}"*}$each${1#*"{}"}" "${2%"{}"*}$each${2#*"{}"}" '' '' '' || return
    else failed "${2%"{}"*}$each" "$why_name"; fi
  done <<EOF
$found
EOF
}

save_other() {
  mkdir -p "$out/$within" && save_namespace
}

save_state() {
  kernel_functions=$(list_functions "$functions_asked")
  daemons=$(list_daemons "$daemons_asked")
  save_namespace
  [ -z "$reads_agents" ] || save_agents
  each_namespace 'named passage home' save_other
  save_host
}

tell_of_namespaces() {
  sed -n 's/^absent 0 \(.*\)/hopline: \1 does not run on this node/p' "$work/namespaces"
  for role in surplus closed; do
    many=$(grep -c "^$role " "$work/namespaces") && eval "echo \"hopline: network namespaces left out: $many; \$why_$role\""
  done
}

# The connections that carry hopline's own stream, each as: address port address port.
own_streams() {
  [ -z "${SSH_CONNECTION:-}" ] || echo "$SSH_CONNECTION"
  [ -z "$stream_port" ] || PROC_ROOT=/proc ss -tn state established "sport = :$stream_port" 2>/dev/null |
    sed -n 's/::ffff://g; s/[][]//g; s/.* \([^ ]*\):\([0-9]*\)  *\([^ ]*\):\([0-9][0-9]*\) *$/\3 \4 \1 \2/p'
}

# Pods come and go, so the names behind a capture's interface numbers are noted all along.
note_names() {
  inside ip -o link 2>/dev/null | sed -n 's/^\([0-9]*\): \([^:@]*\)[:@].*/\1 \2/p' | sort -u - "$names" >"$work/new-names" &&
    mv "$work/new-names" "$names"
}

note_interfaces() {
  note_names
  each_namespace "$captured_roles" note_names
}

# capture [ROLE]: starts tcpdump in the namespace at hand. All of a named one's traffic is wanted, that on lo too.
capture() {
  mkdir -p "$out/$within" && : >"$names"
  devices= link_type= buffer_kib=2048 its_filter=$filter its_keeps=$filter_keeps
  [ "${1:-}" != named ] || its_filter=$own_filter its_keeps='"keeps": "unknown"'
  if [ -z "$space" ] && [ -n "$interfaces" ]; then devices=$interfaces
  elif [ -n "$has_cooked_v2" ]; then
    devices=any link_type='-y LINUX_SLL2' buffer_kib=4096
    [ -n "$space" ] || buffer_kib=32768
  else # an older `any` does not say which interface a frame crossed
    devices=$(inside ip -o link show up | sed -n 's/^[0-9]*: \([^:@]*\)[:@].*/\1/p')
  fi
  for device in $devices; do
    count=$((count + 1))
    printf '%s\n' "$space" "$device" "$its_filter" "$its_keeps" >"$work/$count.about"
    # -p, because a bridge in promiscuous mode forwards differently.
    ${netns:+nsenter "-n$netns"} tcpdump -n -p -i "$device" $link_type $immediate -B $buffer_kib -s "$snap_length" \
      -c $most_frames -w - -- "$its_filter" </dev/null >"$out/$within$device.pcap" 2>"$work/$count.log" 4<&- &
    echo $! >"$work/$count.pid"
  done
}

start_captures() {
  has_cooked_v2= immediate= count=0 most_frames=$((most_kib * 1024 / (snap_length + 16)))
  # Without this the kernel holds frames back for up to a second, and the last ones would be lost.
  if tcpdump -h 2>&1 | grep -q immediate-mode; then immediate=--immediate-mode; fi
  if tcpdump -i any -L 2>&1 | grep -q LINUX_SLL2; then has_cooked_v2=yes; fi
  capture
  each_namespace "$captured_roles" capture
  note_interfaces
  listening=
  for number in $(numbers); do
    until grep -qs 'listening on' "$work/$number.log"; do
      running "$number" || continue 2
      nap
    done
    listening=yes
  done
  [ -n "$listening" ] || die "$(complaint 1)"
}

# Why a tcpdump ended. One that was killed has no last words.
complaint() { grep -Ev "$tcpdump_routine" "$work/$1.log" | tail -n 3 | grep . || echo 'tcpdump ended without saying why'; }

numbers() { i=0; while [ $i -lt $count ]; do i=$((i + 1)); echo $i; done; }

# Forgets a process as soon as it has ended, since its number may go to another.
running() {
  [ -e "$work/$1.pid" ] && read -r pid <"$work/$1.pid" || return 1
  kill -0 "$pid" 2>/dev/null || { rm "$work/$1.pid"; return 1; }
}

stop_processes() {
  for pid in $(find "$work" -name "$1.pid" -exec cat {} +); do kill "$pid"; done 2>/dev/null
}

wait_for_stop() {
  second=$(date +%s)
  deadline=$((second + seconds))
  until [ -e "$work/stop" ] || [ "$second" -gt $deadline ]; do
    [ ! -e "$work/abandoned" ] || exit 1
    nap
    previous=$second second=$(date +%s)
    [ "$second" != "$previous" ] || continue
    note_interfaces
    for number in $(numbers); do running "$number"; done
    if [ "$(du -sk "$out" | cut -f 1)" -ge "$most_kib" ]; then
      cut_short='it reached the size limit'
      break
    fi
  done
}

stop_captures() {
  [ -n "$immediate" ] || sleep 2
  # A tcpdump that is behind would end with frames unread, and not count them as dropped. It sleeps once it has none.
  naps=0
  for number in $(numbers); do
    while running "$number" && grep -qs ') [RDT] ' "/proc/$pid/stat" && [ $naps -lt 100 ]; do nap; naps=$((naps + 1)); done
  done
  stop_processes '[0-9]*'
  for number in $(numbers); do while running "$number"; do nap; done; done
}

describe_captures() {
  separator=
  for number in $(numbers); do
    { read -r space; read -r name; read -r its_filter; read -r its_keeps; } <"$work/$number.about"
    enter "$space"
    log=$work/$number.log
    if ! grep -q 'listening on' "$log"; then
      failed "tcpdump -i $name" "$(complaint $number)"
      rm -f "$out/$within$name.pcap"
      continue
    fi
    early=
    if grep -Eqv "$tcpdump_routine" "$log" || ! grep -Eq 'packets? captured' "$log"; then early=$(complaint $number); fi
    if grep -q "^$most_frames packets captured" "$log"; then early='it reached the size limit'; fi
    dropped=$(sed -n 's/^\([0-9]*\) packets* dropped by kernel/\1/p' "$log")
    printf '%s\n    {"file": %s, "node": %s, "interface": %s,\n' "$separator" "$(json "$within$name.pcap")" "$(json "$node")" "$(json "$name")"
    [ -z "$its_filter" ] || printf '     "filter": {"expression": %s, %s},\n' "$(json "$its_filter")" "$its_keeps"
    [ -z "$dropped" ] || printf '     "droppedByKernel": %s,\n' "$dropped"
    [ -z "$early$cut_short" ] || printf '     "endedEarly": %s,\n' "$(json "${early:-$cut_short}")"
    [ "$name" != any ] || printf '     "interfaceNames": {%s},\n' \
      "$(sed 's/[\\"]/\\&/g; s/\(.*\) \(.*\)/"\1": "\2"/' "$names" | tr '\n' , | sed 's/,$//')"
    printf '     "started": "%s", "ended": "%s", "snapLength": %s}' "$started" "$ended" "$snap_length"
    separator=,
  done
}

describe_namespaces() {
  separator=
  while read -r _ number name path; do
    enter "$name"
    [ -d "$out/$within" ] || continue
    [ "$(inode "$path")" = "$number" ] || failed nsenter 'the namespace ended before its state was saved'
    printf '%s\n    {"node": %s, "host": %s, "name": %s, "folder": %s}' "$separator" "$(json "$node")" "$(json "$host")" \
      "$(json "$name")" "$(json "${within%/}")"
    separator=,
  done <"$work/namespaces"
  enter
}

write_manifest() {
  printf '{\n  "format": "hopline-collection", "version": 1, "started": "%s", "ended": "%s",\n' "$started" "$ended"
  printf '  "captures": ['
  describe_captures
  printf '\n  ],\n  "namespaces": ['
  describe_namespaces
  printf '\n  ],\n  "failures": [%s\n  ]\n}\n' "$failures"
}

clean_up() {
  stop_processes '*'
  rm -rf "$work" "$draft"
}

main() {
  set -fu
  umask 077
  export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin"
  command -v tcpdump >/dev/null || die 'tcpdump is not installed'
  newline='
'
  host=$(uname -n) failures= cut_short= patience=
  if timeout 1 true 2>/dev/null; then patience='timeout 60'; fi
  work=$(mktemp -d "${TMPDIR:-/tmp}/hopline.XXXXXX") || exit 2
  out=$work/node/$host
  enter
  draft=.${work##*/}.tar.gz
  trap clean_up EXIT
  trap ': >"$work/stop"' INT HUP TERM PIPE
  [ -z "$driven" ] || trap 'exit 1' HUP TERM PIPE
  mkdir -p "$out" || exit 2
  # No trap runs after SIGKILL.
  (trap '' HUP; while kill -0 $$; do sleep 1; done; rm -f "$work/guard.pid"; clean_up) </dev/null >/dev/null 2>&1 &
  echo $! >"$work/guard.pid"

  list_namespaces </dev/null >"$work/namespaces"
  if [ -n "$driven" ]; then
    sed 's/^/hopline: namespace /' "$work/namespaces"
    echo "hopline: name $node"
    own_streams | sed 's/^/hopline: stream /'
    "$(installed ip)" -d addr | sed 's/^/hopline: address /'
    echo 'hopline: ready'
    read -r filter && read -r filter_keeps || exit 1
    exec 3<&0
    (while read -r _; do : >"$work/stop"; done; rm "$work/reader.pid"; : >"$work/abandoned") <&3 >/dev/null 2>&1 &
    echo $! >"$work/reader.pid"
  else
    tell_of_namespaces
    set -- $(own_streams)
    [ $# != 4 ] || filter="not (tcp and host $1 and port $2 and port $4)${filter:+ and ($filter)}"
  fi

  start_captures
  started=$(now)
  echo "hopline: capturing for up to $seconds s"
  wait_for_stop
  ended=$(now)
  [ -n "$driven" ] || trap '' HUP # a terminal that goes sends several
  stop_captures
  note_interfaces
  save_state
  write_manifest >"$out/manifest.json"

  if [ -n "$driven" ]; then
    echo 'hopline: archive'
    tar -cf - -C "$work/node" "$node" | gzip -1
  else
    archive=hopline-$node-$(date -u +%Y%m%d-%H%M%S).tar.gz
    (set -C; tar -czf - -C "$work/node" "$node" >"$draft") || die "cannot write $archive"
    [ ! -e "$archive" ] || die "$archive exists already"
    mv "$draft" "$archive" || exit 2
    [ -z "${SUDO_UID:-}" ] || chown -h "$SUDO_UID" "$archive"
    echo "hopline: wrote $archive; copy it to your machine and run: hopline explain $archive"
  fi
}

# On one line, so that a shell that reads this from a pipe has all of it before it starts.
main; exit
