// The neighbour table: ip neigh, also with -s and -j; arp, arp -a and /proc/net/arp.
import {parseAddress} from '../../base/address.ts';
import type {NodeState} from '../../model/node.ts';
import {ADDRESS, dialect, FIRST_WORD, IPV4, ipCommand, MAC, parseMac, startsWithAny} from '../dialect.ts';
import {printFields, textsOf} from '../json.ts';
import {after, wordsOf} from '../words.ts';

const STATES = 'PERMANENT|NOARP|REACHABLE|STALE|NONE|INCOMPLETE|DELAY|PROBE|FAILED';
const STATE = new RegExp(` (${STATES})\\b`);

function doubtNeighbours(node: NodeState): void {
  node.neighboursKnown = false;
}

export const ipNeigh = dialect({
  name: 'ip neigh',
  claims: new RegExp(String.raw`^${ADDRESS}\s+(?:dev \S+\s+)?(?:lladdr |router |used |ref |proxy\b|(?:${STATES})\b)`),
  command: /^ip(?: -\w+)* n(?:eigh\w*)?(?: (?:s|show|list|ls))?$/,
  printedBy: ipCommand('n|ne|nei|neigh|neighbou?r'),
  remnant: / lladdr \S| dev \S+ +[A-Z]+$/,
  mark: FIRST_WORD,
  json: {
    claims: item => 'dst' in item && 'state' in item && !('mac' in item),
    print: item => [`${item.dst}${printFields(item, 'dev lladdr')} ${textsOf(item.state)[0] ?? 'NONE'}`],
  },
  doubt: doubtNeighbours,
  open(node, source) {
    node.neighbours ??= [];
    node.neighboursKnown ||= !source.partial && !/ (?:dev|nud|proxy|get|to|vrf)\b|\d[.:]/.test(source.command);
    return (line, place) => {
      const words = wordsOf(line);
      const address = parseAddress(words[0]);
      const state = STATE.exec(line)?.[1];
      if (!address || !state) return words.includes('proxy');
      const device = after(words, 'dev') ?? after(wordsOf(source.command), 'dev');
      node.neighbours?.push({address, device, mac: parseMac(after(words, 'lladdr')), state, place});
      return true;
    };
  },
});

const SENTENCE = new RegExp(String.raw`^\S+ \((${IPV4})\) \S+ (?:${MAC}|<\S+>)`);
const ROW = new RegExp(
  String.raw`^(\S+)\s+(?:ether\s+${MAC}\s+[CMP]+|\(incomplete\)|0x\w+\s+0x\w\s+${MAC}\s+\S+)\s+\S+$`,
);

/** It tells a complete entry from an incomplete one, but not how fresh it is. */
export const arp = dialect({
  name: 'arp',
  claims: startsWithAny(SENTENCE, ROW, /Address\s+HWtype|IP address\s+HW type/),
  printedBy: /^arp\b|^cat \/proc\/net\/arp/,
  remnant: /\) at \S+ .*on \S+$|\sether\s+\S+\s+[CMP]+\s/,
  mark: /^\S+(?: \(\S+)?/,
  doubt: doubtNeighbours,
  open(node, source) {
    node.neighbours ??= [];
    node.neighboursKnown ||= !source.partial && !/ -\w*i|\d\./.test(source.command);
    return (line, place) => {
      const host = (SENTENCE.exec(line) ?? ROW.exec(line))?.[1];
      if (!host) return !/\d[.:]/.test(line);
      const address = parseAddress(host) ?? source.resolveHost(host);
      if (!address) return `"${host}" is a name, not an address; run arp with -n`;
      const words = wordsOf(line);
      const mac = words[2] === '0x0' ? undefined : words.map(parseMac).find(Boolean);
      const permanent = words.some(word => word === 'PERM' || word === 'CM' || word === '0x6');
      const state = permanent ? 'PERMANENT' : mac ? 'REACHABLE' : 'INCOMPLETE';
      node.neighbours?.push({address, device: words.at(-1), mac, state, place});
      return true;
    };
  },
});
