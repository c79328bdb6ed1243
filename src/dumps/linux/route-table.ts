// route, netstat -r and /proc/net/route. Headers come in any language, so rows are known by their shape.
import {parseAddress, parsePrefix} from '../../base/address.ts';
import {dialect, FIRST_WORD, IPV4, startsWithAny} from '../dialect.ts';
import {NETWORK_NAMES} from '../hosts.ts';
import {wordsOf} from '../words.ts';
import {addRoute, doubtRoutes, knowRoutes} from './routes.ts';

const FOUR_ROW = new RegExp(String.raw`^\S+\s+\S+\s+${IPV4}\s+[UGHRDMAC!]+\s+[\d-]+\s+[\d-]+\s+[\d-]+\s+\S+$`);
const SIX_ROW = /^\S{1,60}\/\d+\s+\S+\s+[UGHRDMAC!nef]+\s+-?\d+\s+\d+\s+\d+\s+\S+$/;
const PROC_ROW = /^\S+\s+[\dA-F]{8}\s+[\dA-F]{8}\s+[\dA-F]{4}(?:\s+-?\d+){3}\s+[\dA-F]{8}\s/;
const TITLE = /Kernel.IP|Table de routage IP|Tab(?:ela de Roteamento|la de rutas) IP|\S{2} IP(?:v6)? 路由表|カーネルIP/;

type Row = {target: string; gateway: string; rejects: boolean; metric: string; device: string};

export const routeTable = dialect({
  name: 'route',
  claims: startsWithAny(FOUR_ROW, SIX_ROW, PROC_ROW, TITLE, /Iface\s+Destination\s+Gateway/),
  printedBy: /^(?:route|netstat)\b|^cat \/proc\/net\/route/,
  details: /^\s*Destination\s|\birtt\b|\sGenmask\s/,
  remnant: /\s[UGHRDMAC!]+(?:\s+[\d-]+){3}\s+\S+$/,
  mark: FIRST_WORD,
  once: /^Kernel IP/,
  // Any line above the rows is the title or the column heads, in whatever language.
  isWhole: ([first = ''], above) => above === 'command' || !/\d\.\d|[\dA-F]{8}|\/\d/.test(first),
  doubt: doubtRoutes,
  open(node, source) {
    knowRoutes(node, source.partial ? 'some' : 'main');
    // netstat has the MSS where route has the metric.
    const hasMetric = !source.command.startsWith('netstat') && !source.lines.some(line => line.includes('irtt'));
    return (line, place) => {
      const row = readRow(line, hasMetric);
      if (!row) return !/\d[.:]/.test(line);
      const [network, mask] = row.target.replace(/[[\]]/g, '').split('/');
      const address = parseAddress(network) ?? NETWORK_NAMES.get(network) ?? source.resolveHost(network);
      const prefix = parsePrefix(`${address}/${mask}`);
      if (!prefix) return `"${network}" is a name, not an address; run route with -n`;
      const direct = ['0.0.0.0', '*', '-', '[::]', '::'].includes(row.gateway);
      const via = direct ? undefined : (parseAddress(row.gateway) ?? source.resolveHost(row.gateway) ?? row.gateway);
      const type = row.rejects ? 'unreachable' : row.device === '*' ? 'blackhole' : 'unicast';
      const nextHops = type === 'unicast' ? [{via, device: row.device, weight: 1}] : [];
      addRoute(node, {prefix, table: 'main', type, nextHops, metric: Number(row.metric) >>> 0, place}, source);
      return true;
    };
  },
});

function readRow(line: string, hasMetric: boolean): Row | undefined {
  const words = wordsOf(line);
  if (FOUR_ROW.test(line)) {
    const [network, gateway, mask, flags, metric, , , device] = words;
    const target = `${network}/${mask}`;
    return {target, gateway, rejects: flags.includes('!'), metric: hasMetric ? metric : '0', device};
  }
  if (SIX_ROW.test(line)) {
    const [target, gateway, flags, metric, , , device] = words;
    return {target, gateway, rejects: flags.includes('!'), metric, device};
  }
  if (!PROC_ROW.test(line)) return undefined;
  const [device, network, gateway, flags, , , metric, mask] = words;
  const dotted = (hex: string): string => Buffer.from(hex, 'hex').reverse().join('.');
  const rejects = (Number.parseInt(flags, 16) & 0x200) !== 0;
  return {target: `${dotted(network)}/${dotted(mask)}`, gateway: dotted(gateway), rejects, metric, device};
}
