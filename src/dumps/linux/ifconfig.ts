// ifconfig of net-tools, old and new, and of BusyBox. The old form is translated, so fields are found by their shape.
// It hides further IPv4 addresses and devices that are down, so it never shows all of a node's addresses.
import type {Interface} from '../../model/node.ts';
import {dialect, FIRST_WORD, IPV4, interfaceOf, MAC, startsWithAny} from '../dialect.ts';
import {addAddress} from './interface-address.ts';
import {readIfconfigCounts} from './link-counters.ts';

const HEADER = /^([^\s/]{1,20}?)(?:: flags=\d+<|\s+(?:(?:Link|Lien) encap ?:|Encapsulamento do Link:|Linkcodering:))/;
const ANY_MAC = new RegExp(`(?<![\\w:])${MAC}(?![\\w:])`);
const EVERY_IPV4 = new RegExp(IPV4, 'g');

export const ifconfig = dialect({
  name: 'ifconfig',
  claims: startsWithAny(HEADER),
  printedBy: /^ifconfig/,
  details: /^(?:\s\s|\t|inet6? |ether |[RT]X |.* MTU:\d)/,
  mark: FIRST_WORD,
  block: HEADER,
  grammar: {isWhole: () => true, prints: /^\(IPIP /},
  open(node) {
    let device: Interface | undefined;
    return (line, place) => {
      const name = HEADER.exec(line)?.[1];
      if (name) device = interfaceOf(node, name.split(':')[0], place);
      if (!device) return false;
      const mtu = /\bmtu[ :](\d+)/i.exec(line);
      if (mtu) {
        device.mtu = Number(mtu[1]);
        device.up = /\bUP\b/.test(line);
        if (line.includes('PROMISC')) device.promiscuous = true;
      }
      device.mac ??= ANY_MAC.exec(line)?.[0].toLowerCase();
      readIfconfigCounts(device, line, place);
      if (line.includes('IPIP Tunnel')) device.tunnel ??= {kind: 'ipip'};
      if (!/\binet/.test(line)) return true;
      if (line.includes('inet6')) {
        const [, address, length] = /\s([\da-f]{0,4}:[\da-f:.]{2,44})(?:\/|\s+prefixlen )(\d+)/.exec(line) ?? [];
        return addAddress(device, `${address}/${length}`, place);
      }
      const found = line.match(EVERY_IPV4) ?? [];
      return addAddress(device, `${found[0]}/${line.includes('netmask') ? found[1] : found.at(-1)}`, place);
    };
  },
});
