// ip -br addr and ip -br link.
import {ADDRESS, dialect, FIRST_WORD, interfaceOf, MAC, parseMac} from '../dialect.ts';
import {wordsOf} from '../words.ts';
import {ADDRESS_COMMAND, addAddress, doubtAddresses} from './interface-address.ts';

const ROW = new RegExp(
  String.raw`^[^\s/:]{1,32}\s+(?:UP|DOWN|UNKNOWN|LOWERLAYERDOWN|DORMANT)(?:\s*$|\s+(?:${ADDRESS}|${MAC}|<))`,
);

export const ipBrief = dialect({
  name: 'ip -br',
  claims: ROW,
  printedBy: ADDRESS_COMMAND,
  remnant: /^\S+ +(?:UP|DOWN|UNKNOWN) /,
  mark: FIRST_WORD,
  isWhole: () => true,
  doubt: doubtAddresses,
  open(node, source) {
    let sawLoopback = false;
    return (line, place) => {
      if (!ROW.test(line)) return false;
      const [name, state, ...rest] = wordsOf(line);
      const device = interfaceOf(node, name.split('@')[0], place);
      const flags = /<(.*)>$/.exec(rest.at(-1) ?? '')?.[1].split(',');
      if (flags) {
        device.up = flags.includes('UP');
        if (!flags.includes('LOOPBACK')) device.mac ??= parseMac(rest[0]);
        return true;
      }
      // DOWN is also the state of a device that is up with no carrier.
      if (state !== 'DOWN') device.up = true;
      if (sawLoopback && !source.partial) node.allAddressesKnown = true;
      sawLoopback ||= rest.includes('127.0.0.1/8');
      const addresses = rest.join(' ').replace(/ peer [^\s/]+| metric \d+/g, '');
      return addresses === '' || wordsOf(addresses).every(address => addAddress(device, address, place));
    };
  },
});
