// Packet loss, put at a chosen place in a cluster, with the kernel's own count of what it cost.
import {TUNNEL_PORT} from './cluster.js';
import {curl, iperf, lookUp, redis, SERVERS} from './programs.js';

const VXLAN_HEADERS = {IPv4: 50, IPv6: 70};
const PING = 104; // the recorder's own, which must pass

/** Traffic in which the end `by` sends packets that are longer than `above`. Only those are dropped by rules. */
export const WORKLOADS = {
  exchanges: {
    server: SERVERS.redis,
    above: 500,
    run: lab => redis(lab, '-r', '40', 'echo', 'e'.repeat(600)),
  },
  transfer: {
    server: SERVERS.nginx,
    above: 500,
    run: (lab, by) =>
      curl(
        lab,
        ...(by === 'client'
          ? ['--upload-file', 'large', `http://${lab.authority}/uploads/`]
          : [`http://${lab.authority}/large`]),
      ),
  },
  pings: {above: PING, run: lab => lab.run('client', ['ping', '-nq', '-c60', '-i0.003', '-s600', lab.service])},
  lookups: {server: SERVERS.dnsmasq, above: PING, run: lookUp},
  stream: {
    above: 900,
    run: (lab, by) =>
      iperf(lab, '--udp', '-b', '4M', '-k', '120', '-l', '1000', ...(by === 'server' ? ['--reverse'] : [])),
  },
};

const MATCHES = {
  iptables: {
    random: '-m statistic --mode random --probability 0.08',
    nth: '-m statistic --mode nth --every 13 --packet 5',
    limit: '-m hashlimit --hashlimit-name flood --hashlimit-above 100/second --hashlimit-burst 15',
  },
  nft: {
    random: 'numgen random mod 100 lt 8',
    nth: 'numgen inc mod 13 == 5',
    limit: 'limit rate over 100/second burst 15 packets',
  },
};

/**
 * Where a fault lies on the way of the packets of `by`: in which namespace and hook, and before which of the points
 * that they pass.
 */
function locate(lab, {by, place}) {
  const path = by === 'client' ? lab.path : lab.path.toReversed();
  const [near, far, middle] = [path[0].node, path.at(-1).node, path.length / 2];
  const {host, hook, index} = {
    'first node': {host: near, hook: 'forward', index: 2},
    'first uplink': {host: near, index: middle - 1},
    router: {host: 'router', hook: 'forward', index: middle},
    'tunnel end': {host: far, hook: 'input', index: middle + 1},
    'second node': {host: far, hook: 'forward', index: path.length - 2},
    receiver: {host: by === 'client' ? 'server' : 'client', hook: 'input', index: path.length},
  }[place];
  return {host, hook, far, after: path[index - 1], before: path[index] ?? null};
}

function addRule(lab, {by, place, workload, tool, match}, {host, hook, far}) {
  const isTunnelled = lab.overlay === 'vxlan' && ['router', 'tunnel end'].includes(place);
  const least = WORKLOADS[workload].above + 1 + (isTunnelled ? VXLAN_HEADERS[lab.family] : 0);
  const server = host === 'client' ? lab.service : lab.server; // Only the client sees it before the DNAT.
  const side = isTunnelled || by === 'client' ? 'd' : 's';
  const address = isTunnelled ? lab.uplink(far.at(-1), 2) : server;
  if (tool === 'iptables') {
    const port = isTunnelled ? `-p udp --dport ${TUNNEL_PORT}` : '';
    const which = `-${side} ${address} ${port} -m length --length ${least}:65535`;
    lab.sh(host, `${lab.iptables} -A ${hook.toUpperCase()} ${which} ${MATCHES.iptables[match]} -j DROP`);
    return () => Number(/^\[(\d+):.*-j DROP/m.exec(lab.sh(host, `${lab.iptables}-save -c`))[1]);
  }
  const port = isTunnelled ? `udp dport ${TUNNEL_PORT}` : '';
  const which = `${lab.nft} ${side}addr ${address} ${port} meta length ge ${least}`;
  lab.sh(
    host,
    `nft 'add table inet guard; add chain inet guard thin { type filter hook ${hook} priority 10; }'
    nft add rule inet guard thin ${which} ${MATCHES.nft[match]} counter drop`,
  );
  return () => Number(/counter packets (\d+)/.exec(lab.sh(host, 'nft list table inet guard'))[1]);
}

function addQueue(lab, {host, far}) {
  const device = host === 'router' ? far : 'eth0';
  lab.sh(host, `tc qdisc add dev ${device} root tbf rate 2mbit burst 4k limit 12k`);
  return () => JSON.parse(lab.sh(host, `tc -s -j qdisc show dev ${device}`))[0].drops;
}

/** Puts the fault in place. `traffic` runs its workload until it has struck, and `dropped` reads its counter. */
export async function inject(lab, fault) {
  const where = locate(lab, fault);
  const dropped = fault.tool === 'tbf' ? addQueue(lab, where) : addRule(lab, fault, where);
  const {server, run} = WORKLOADS[fault.workload];
  await server?.(lab);
  const traffic = async () => {
    for (let tries = 0; dropped() === 0; tries++) {
      if (tries === 20) throw new Error('the fault never struck');
      await run(lab, fault.by);
    }
  };
  return {...fault, ...where, dropped, traffic};
}
