// The router under test. Few addresses and ports are in play, so that rules match often.

export const INTERFACES = ['eth0', 'eth1', 'wan0'];
export const PORTS = [53, 80, 443, 8080];
export const CLIENT_PORTS = [700, 20000, 40000, 40001];
export const MARKS = [1, 2, 3, 0x10, 0x4000, 0x80000000];
export const MASKS = [1, 3, 0x12, 0x4001, 0xfffffffe, 0xffffffff];
/** Tells the router's own test packets from the kernel's answers to them. */
export const OWN_TTL = 77;

export function networkOf(family) {
  const host = (subnet, number) => (family === 4 ? `10.0.${subnet}.${number}` : `fd00:0:0:${subnet}::${number}`);
  const prefix = (subnet, wider = 0) =>
    family === 4 ? `${host(subnet, 0)}/${24 - wider}` : `fd00:0:0:${subnet}::/${64 - wider}`;
  // eth1 has two subnets, and 8 and 9 lie behind gateways.
  const subnets = {eth0: [1], eth1: [2, 4], wan0: [3]};
  const own = [1, 2, 3, 4].map(subnet => host(subnet, 1));
  const others = [host(1, 5), host(1, 6), host(2, 5), host(3, 5), host(4, 5), host(8, 5), host(9, 5)];
  return {
    family,
    host,
    prefix,
    subnets,
    own,
    others,
    all: [...own, ...others],
    prefixes: [prefix(1), prefix(2), prefix(3), prefix(8), prefix(2, 1), prefix(8, 1)],
    ranges: [`${host(1, 1)}-${host(1, 5)}`, `${host(1, 6)}-${host(3, 5)}`],
    icmp: family === 4 ? 'icmp' : 'icmpv6',
    endpoint: (address, port) => (family === 4 ? `${address}:${port}` : `[${address}]:${port}`),
  };
}

function routingRule(dice, net, mayPassOver) {
  const selectors = [
    () => `fwmark ${dice.pick(MARKS)}`,
    () => dice.pick(MARKS.map(mark => `fwmark ${mark}/${mark}`)),
    () => `from ${dice.pick(net.prefixes)}`,
    () => `to ${dice.pick(net.prefixes)}`,
    () => `iif ${dice.pick([...INTERFACES, 'lo'])}`,
    () => `iif ${dice.pick(INTERFACES)} ipproto tcp dport ${dice.pick(PORTS)}`,
  ];
  const action = dice.percent(85) ? `lookup ${dice.pick([100, 101])}` : dice.pick(['blackhole', 'prohibit']);
  const suppress = mayPassOver && action.startsWith('lookup') && dice.percent(15) ? ' suppress_prefixlength 0' : '';
  return `${dice.percent(10) ? 'not ' : ''}${dice.pick(selectors)()} ${action}${suppress}`;
}

/** The input of `ip -batch`. */
export function linksAndRoutes({dice, net, iptablesOnly}) {
  const via = () => `via ${net.host(dice.pick([1, 2, 3, 4]), 9)}`;
  // In recent kernels, nftables' `fib` does not pass over IPv6 routes that are thrown or suppressed, as routing does.
  // The model has only routing's way, so the two are not tried together.
  const mayPassOver = net.family === 4 || iptablesOnly;
  const refusals = ['blackhole', 'unreachable', mayPassOver ? 'throw' : 'prohibit'];
  const route = (destination, table) =>
    dice.percent(85)
      ? `route replace ${destination} ${via()} table ${table}`
      : `route replace ${dice.pick(refusals)} ${destination} table ${table}`;
  return [
    'link set lo up',
    ...INTERFACES.flatMap(name => [
      `link set ${name} addrgenmode none`,
      `link set ${name} up`,
      ...net.subnets[name].map(
        subnet => `address add ${net.host(subnet, 1)}/${net.family === 4 ? 24 : '64 nodad'} dev ${name}`,
      ),
    ]),
    ...(dice.percent(90) ? [`route add default ${via()}`] : []),
    route(net.prefix(8), 'main'),
    ...[100, 101].flatMap(table => dice.some(['default', ...net.prefixes], 3).map(to => route(to, table))),
    ...dice.times(0, 3, at => `rule add priority ${100 + at} ${routingRule(dice, net, mayPassOver)}`),
  ];
}

export function randomFlow(dice, net) {
  const protocol = dice.pick([6, 6, 17, 17, net.family === 4 ? 1 : 58]);
  const ported = protocol === 6 || protocol === 17;
  const ports = {sport: ported ? dice.pick(CLIENT_PORTS) : null, dport: ported ? dice.pick(PORTS) : null};
  const dst = dice.pick(net.all);
  if (dice.percent(30)) {
    return {interface: null, protocol, src: dice.percent(50) ? '' : dice.pick(net.own), dst, ...ports, ttl: OWN_TTL};
  }
  const src = dice.pick(net.others.filter(address => address !== dst));
  return {
    interface: dice.pick(INTERFACES),
    protocol,
    src,
    dst,
    ...ports,
    ttl: dice.pick([1, 2, 30, 64, 64, 64, 64, 64]),
  };
}
