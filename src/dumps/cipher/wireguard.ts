// wg show, wg show dump, wg showconf, and wg-quick's files. Private and preshared keys are passed over.

import {basename} from 'node:path';
import {parseEndpoint, parsePrefix} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {devicesWith} from '../../model/addresses.ts';
import {type WireGuardDevice, type WireGuardPeer, wireGuardNames, wireGuardOf} from '../../model/ciphers.ts';
import type {NodeState} from '../../model/node.ts';
import {dialect, interfaceOf, type Source, startsWithAny} from '../dialect.ts';
import {wordsOf} from '../words.ts';

const KEY = String.raw`[A-Za-z\d+/]{43}=`;
const WHOLE_KEY = new RegExp(`^${KEY}$`);
const UNNAMED = 'nothing tells which WireGuard device this is; give the output of `wg show`';

/** People blank keys out, and two blanks are not the same key. */
const keyOf = (text: string): string | undefined => (WHOLE_KEY.test(text) && new Set(text).size > 8 ? text : undefined);
const numberOf = (text: string): number | undefined => (text === 'off' ? 0 : Number(text) || undefined);

/** Fills one device after another. Of two dumps of a device the first stands. */
class Devices {
  private device?: WireGuardDevice;
  private peer?: WireGuardPeer;

  constructor(
    private readonly node: NodeState,
    private readonly extent: WireGuardDevice['extent'],
  ) {}

  get name(): string | undefined {
    return this.device?.name;
  }

  begin(name: string, place: Place): void {
    const {node, extent} = this;
    this.device = {name, peers: [], extent, place};
    this.peer = undefined;
    if (wireGuardOf(node, name)) return;
    node.wireguard = [...(node.wireguard ?? []), this.device];
    if (node.interfaces.has(name) || extent !== 'file') interfaceOf(node, name, place).kind = 'wireguard';
  }

  beginPeer(place: Place): void {
    this.peer = {allowed: [], place};
    this.device?.peers.push(this.peer);
  }

  /** `field` is in lower case and without spaces, which makes it the same in every form. */
  set(field: string, value: string, place: Place): boolean | string {
    const {device, peer} = this;
    if (!device) return UNNAMED;
    if (field === 'publickey') (peer ?? device).publicKey = keyOf(value);
    else if (field === 'listeningport' || field === 'listenport') device.port = numberOf(value);
    else if (field === 'fwmark') device.fwmark = numberOf(value);
    else if (field === 'persistentkeepalive' && peer) peer.keepsAlive = !/^(?:off|0)$/.test(value);
    else if (field === 'endpoint' && peer && value !== '(none)') {
      const endpoint = parseEndpoint(value);
      peer.endpoint = endpoint && {...endpoint, place};
      // A file may give a host's name. In a listing, an endpoint that was blanked out is no missing one.
      if (!endpoint && device.extent === 'whole') device.extent = 'part';
    } else if (field === 'allowedips') {
      const prefixes = value.split(/[\s,]+/).flatMap(text => (/^(?:\(none\))?$/.test(text) ? [] : [parsePrefix(text)]));
      for (const prefix of prefixes) if (prefix) peer?.allowed.push({prefix, place});
      if (!peer || prefixes.includes(undefined)) return this.lose();
    }
    return true;
  }

  lose(): false {
    if (this.device) this.device.extent = 'part';
    return false;
  }
}

/** For the forms that do not name their device. */
function nameOf(node: NodeState, {command, lines}: Source, {file}: Place): string | undefined {
  const names = wireGuardNames(node);
  const address = lines.map(line => /^Address\s*=\s*([^\s,/]+)/i.exec(line)?.[1]).find(Boolean);
  return (
    /^wg(?:-quick)? (?:show|showconf|strip) (?!all\b)(\S+)/.exec(command)?.[1] ??
    /([^\s/]+)\.conf\b/.exec(command)?.[1] ??
    (address && devicesWith(node, address)[0]) ??
    /^(.+)\.conf$/.exec(basename(file))?.[1] ??
    (names.length === 1 ? names[0] : undefined)
  );
}

const SHOWN = /^([a-z][a-z ]*): *(.*)/;

export const wgShow = dialect({
  name: 'wg show',
  claims: startsWithAny(
    /interface: [\w.=+-]{1,15}$/,
    `peer: ${KEY}`,
    /(?:listening port|allowed ips|latest handshake): /,
  ),
  command: /^wg(?: show(?: all)?)?$/,
  printedBy: /^wg\b/,
  details:
    /^\s*(?:(?:public|private|preshared) key|peer|fwmark|endpoint|transfer|persistent keepalive):|^\s*[\da-f:.]+\/\d+,?(?: |$)/,
  remnant: /^(?:peer|endpoint|allowed ips):/,
  mark: /^interface: \S+/,
  block: /^(?:interface|peer): /,
  grammar: {marksOnly: true, prints: /^\((?:none|hidden)\)/},
  // A paste that shows a device's head is taken to show its peers, unless it says that lines are left out.
  isWhole: () => true,
  open(node, source) {
    const devices = new Devices(node, source.partial ? 'part' : 'whole');
    // Other programs print `interface:` too.
    const isWireGuard = source.lines.some(line => /^(?:(?:public|private) key|listening port|allowed ips):/.test(line));
    let last = '';
    return (line, place) => {
      const [, label, value] = SHOWN.exec(line) ?? [];
      if (!isWireGuard) return false;
      if (!label) return last === 'allowedips' ? devices.set(last, line, place) : devices.lose();
      last = label.replaceAll(' ', '');
      if (last === 'interface') devices.begin(value, place);
      if (last === 'peer') devices.beginPeer(place);
      return devices.set(last === 'peer' ? 'publickey' : last, value, place);
    };
  },
});

const ANY_KEY = String.raw`(?:\S{43}=|\(none\)|\(hidden\))`;
const DEVICE_ROW = new RegExp(String.raw`^(?:\S+\s+)?\S+\s+${ANY_KEY}\s+\d+\s+(?:off|0x[\da-f]+)$`);
const PEER_ROW = new RegExp(String.raw`^(?:\S+\s+)?${ANY_KEY}(?:\s+\S+){3}(?:\s+\d+){3}\s+(?:off|\d+)$`);

export const wgDump = dialect({
  name: 'wg show dump',
  claims: startsWithAny(DEVICE_ROW, PEER_ROW),
  printedBy: /^wg\b/,
  remnant: new RegExp(KEY),
  grammar: {marksOnly: true, prints: /^\((?:none|hidden)\)/},
  isWhole: () => true,
  open(node, source) {
    const devices = new Devices(node, source.partial ? 'part' : 'whole');
    return (line, place) => {
      const isDevice = DEVICE_ROW.test(line);
      if (!isDevice && !PEER_ROW.test(line)) return devices.lose();
      const fields = isDevice
        ? ['', 'publickey', 'listenport', 'fwmark']
        : ['publickey', '', 'endpoint', 'allowedips', '', '', '', 'persistentkeepalive'];
      const words = wordsOf(line);
      const name = words.length > fields.length ? words.shift() : (devices.name ?? nameOf(node, source, place));
      if (!name) return UNNAMED;
      if (name !== devices.name) devices.begin(name, place);
      if (!isDevice) devices.beginPeer(place);
      return fields.map((field, at) => devices.set(field, words[at], place)).every(result => result === true);
    };
  },
});

const SECTION = /^\[(Interface|Peer)]$/i;
const SETTING = /^(\w+)\s*=\s*([^#]*)/;

export const wgConf = dialect({
  name: 'wg showconf',
  claims: startsWithAny(SECTION, /(?:(?:Private|Public|Preshared)Key|AllowedIPs|ListenPort|PersistentKeepalive)\s*=/),
  printedBy: /^wg\b|\.conf\b/,
  details: /^\s*(?:Address|DNS|MTU|Table|FwMark|Endpoint|SaveConfig|(?:Pre|Post)(?:Up|Down))\s*=/i,
  holds: /^\s*(?:#|(?:Pre|Post)(?:Up|Down)\s*=)/,
  once: /^\[Interface]/,
  block: /^\[Peer]/,
  grammar: {marksOnly: true},
  isWhole: () => true,
  open(node, source) {
    const devices = new Devices(node, source.partial ? 'part' : 'file');
    // For a default route wg-quick picks a mark that the file does not name, and keeps it out of the tunnel by a rule.
    const hasDefault = source.lines.some(line => /^AllowedIPs.*\/0\b/.test(line));
    const picked = node.routingRules?.find(({not, mark, target}) => not && String(mark?.value) === target)?.mark;
    return (line, place) => {
      const section = SECTION.exec(line)?.[1].toLowerCase();
      const name = section === 'interface' && nameOf(node, source, place);
      if (name) devices.begin(name, place);
      if (name && hasDefault && picked) devices.set('fwmark', String(picked.value), place);
      if (section === 'peer') devices.beginPeer(place);
      const [, field, value] = SETTING.exec(line) ?? [];
      if (field) return devices.set(field.toLowerCase(), value.trim(), place);
      return !!section || line.startsWith('#') || devices.lose();
    };
  },
});
