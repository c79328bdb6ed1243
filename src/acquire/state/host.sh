# What runs on this host, and which of its other network namespaces to read.

# `wg show` prints private keys if this says "never".
export WG_HIDE_KEYS=always
# The container engines of this host, not those that the user's shell points to.
case ${DOCKER_HOST:-} in unix://*) ;; *) export DOCKER_HOST=unix:///var/run/docker.sock ;; esac
unset DOCKER_CONTEXT CONTAINER_HOST CONTAINER_CONNECTION

# Runs a command in the namespace at the path $netns, or here if that is empty.
inside() { ${netns:+nsenter "-n$netns"} "$@"; }
briefly() { if timeout 1 true 2>/dev/null; then timeout 10 "$@"; else "$@"; fi; }
inode() { stat -L -c %i "$1" 2>/dev/null; }

# Whether the kernel has this function without loading a module. $kernel_functions is what list_functions printed.
loaded() { case $kernel_functions in *"$1"*) ;; *) false ;; esac; }

# list_functions 'NAME|NAME...': those that the kernel has; all of them if it does not tell.
list_functions() {
  if grep -q . /proc/kallsyms 2>/dev/null; then grep -oE " ($1)" /proc/kallsyms | sort -u | tr -d '\n'
  else printf %s "$1"; fi
}

# The folders in /proc of such processes in this network namespace.
processes() (
  set +f
  for comm in $(grep -lsxE "$1" /proc/[0-9]*/comm); do [ ! "${comm%comm}ns/net" -ef /proc/self/ns/net ] || echo "${comm%/comm}"; done
)

# To ask a daemon that does not run could start it.
runs() { [ -n "$(processes "$1")" ]; }

# list_daemons 'NAME|NAME...' prints NAME PID for each. PID is 0 unless the process is in a container whose tools may be run as
# root. Anyone can give a process a name, so that takes one which has CAP_SYS_ADMIN on this host already.
list_daemons() {
  for process in $(processes "$1"); do
    pid=0
    if [ "$process/ns/user" -ef /proc/self/ns/user ] && [ ! "$process/ns/mnt" -ef /proc/self/ns/mnt ] &&
      grep -qs '^CapPrm:.*[2367abef].....$' "$process/status"; then pid=${process#/proc/}; fi
    read -r name <"$process/comm" && echo "$name $pid"
  done 2>/dev/null
}

# beside PID COMMAND...: runs a command in that process's container, or here if PID is 0.
beside() {
  target=$1
  shift
  [ "$target" = 0 ] || set -- -i LC_ALL=C PATH="$PATH:/usr/local/bin:/usr/bin:/bin" nsenter -m -p -t "$target" -- "$@"
  ${patience:-} env "$@" </dev/null
}

has_docker() { command -v docker >/dev/null && runs 'dockerd.*'; }
has_podman() { command -v podman >/dev/null && [ -d /run/libpod ] && runs conmon; }

# These three print a line for each namespace: NAME PATH.
of_containers() {
  for engine in docker podman; do
    "has_$engine" || continue
    if [ $# = 0 ]; then briefly $engine ps -q; else echo "$1"; fi |
      briefly xargs -r $engine inspect --type container --format '{{.State.Pid}} {{.Name}}'
  done 2>/dev/null | sed -n 's|^\([1-9][0-9]*\) /*\(.*\)|\2 /proc/\1/ns/net|p'
}

mounted() (
  set +f
  for path in /var/run/docker/netns/* /var/run/netns/*; do
    name=${path##*/}
    case $name in *[!A-Za-z0-9_.-]*) name=$(printf %s "$name" | tr -c 'A-Za-z0-9_.-' _) ;; esac
    [ ! -e "$path" ] || printf '%s %s\n' "$name" "$path"
  done
)

# The name is the namespace's inode.
of_processes() (
  set +f
  stat -L -c '%i %n' /proc/[0-9]*/ns/net 2>/dev/null | sort -u -k 1,1
)

# The namespace of a container, one that `ip netns` lists, or with NAME=ADDRESS the one that has a pod's address.
find_namespace() {
  case $1 in
  *=*) { mounted; of_processes; } | while read -r _ netns; do
    if inside ip -o addr 2>/dev/null | grep -qF " ${1#*=}/"; then echo "${1%=*} $netns"; break; fi
  done ;;
  *) { of_containers "$1"; mounted | while read -r name path; do [ "$name" != "$1" ] || echo "$name $path"; done; } | head -n 1 ;;
  esac
}

# Prints ROLE INODE NAME PATH. Where no process lives, packets only pass through: such a namespace is a `passage`.
candidates() {
  for word in $wanted; do
    found=$(find_namespace "$word")
    if number=$(inode "${found#* }"); then echo "named $number $found"; else echo "absent 0 ${word%=*}"; fi
  done
  # Whoever starts hopline inside a namespace has chosen that one.
  [ /proc/1/ns/net -ef /proc/self/ns/net ] && [ "$most_namespaces" -gt 0 ] || return 0
  lived_in=" $(of_processes | cut -d ' ' -f 1 | tr '\n' ' ')"
  { of_containers; mounted; } | while read -r name path; do
    number=$(inode "$path") || continue
    case $lived_in in *" $number "*) role=home ;; *) role=passage ;; esac
    printf '%s\n' "$role $number $name $path"
  done
}

# Keeps each namespace once and each name once, and leaves out those that no packet can reach.
distinct() {
  seen=" $(inode /proc/self/ns/net) " names=' '
  while read -r role number name netns; do
    [ "$role" != absent ] || { echo "absent 0 $name"; continue; }
    case $seen in *" $number "*) continue ;; esac
    seen="$seen$number "
    if links=$(inside ip -o link show up 2>/dev/null); then
      case $role$links in named* | *' mtu '*' mtu '*) ;; *LOOPBACK* | "$role") continue ;; esac
    else
      # A plain file is left where a namespace was once mounted.
      [ "$(stat -L -c %d "$netns" 2>/dev/null)" = "$(stat -L -c %d /proc/self/ns/net)" ] || continue
      role=closed
    fi
    case $names in *" $name "*) name=$name-$number ;; esac
    names="$names$name "
    printf '%s\n' "$role $number $name $netns"
  done
}

# All that $wanted names, then the passages, then the homes. A role's namespaces are `surplus` if they do not all fit
# within $most_namespaces, since nothing tells which of them matter. `closed` ones could not be entered.
list_namespaces() (
  all=$(candidates | distinct) room=$most_namespaces
  echo "$all" | grep -E '^(named|absent|closed) '
  for role in passage home; do
    many=$(echo "$all" | grep -c "^$role ")
    if [ "$many" -le "$room" ]; then room=$((room - many)) as=$role; else as=surplus; fi
    echo "$all" | sed -n "s/^$role /$as /p"
  done
)
