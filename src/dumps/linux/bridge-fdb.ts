// bridge fdb, also with -j.
import {parseAddress} from '../../base/address.ts';
import {dialect, FIRST_WORD, interfaceOf, MAC, parseMac} from '../dialect.ts';
import {printFields} from '../json.ts';
import {after, parseCount, wordsOf} from '../words.ts';

const ENTRY = new RegExp(String.raw`^(?:${MAC}|00:00:00:00) (?:dev|dst|vlan|master|self|permanent)\b`);

export const bridgeFdb = dialect({
  name: 'bridge fdb',
  claims: ENTRY,
  printedBy: /^bridge (?:-\S+ )*f/,
  remnant: / dst \S+ .*self\b| (?:self )?permanent$/,
  mark: FIRST_WORD,
  // Every device has these groups, which nobody quotes.
  isWhole: (lines, above) => above === 'command' || lines.some(line => /^(?:33:33|01:00:5e):/.test(line)),
  json: {
    claims: item => 'mac' in item,
    print: item => [`${item.mac}${printFields(item, 'ifname:dev dst port master')} self ${item.state}`],
  },
  doubt(node) {
    node.fdbKnown = false;
  },
  open(node, source) {
    node.fdb ??= [];
    node.fdbKnown ||= !source.partial && !/ (?:dev|br|brport|vlan|state|dynamic|get)\b/.test(source.command);
    return (line, place) => {
      const words = wordsOf(line);
      const mac = parseMac(words[0]);
      if (!mac || !ENTRY.test(line)) return ENTRY.test(line);
      const device = after(words, 'dev') ?? after(wordsOf(source.command), 'dev');
      const remote = parseAddress(after(words, 'dst') ?? '');
      if (words.includes('dst') && !remote) return false;
      const master = after(words, 'master');
      if (master) interfaceOf(node, master, place).kind = 'bridge';
      if (master && device && device !== master) interfaceOf(node, device, place).master ??= master;
      if (remote && device) {
        // Of all devices, only VXLAN has a destination in its forwarding entries.
        interfaceOf(node, device, place).tunnel ??= {kind: 'vxlan', port: parseCount(after(words, 'port'))};
      }
      const isMulticast = (Number.parseInt(mac.slice(0, 2), 16) & 1) === 1;
      const permanent = words.includes('permanent');
      if (!isMulticast || remote) node.fdb?.push({mac, device, remote, master, permanent, place});
      return true;
    };
  },
});
