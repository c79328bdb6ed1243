// ovs-vsctl show, and its `list` of interfaces and ports.

import type {Ovs, OvsBridge, OvsPort} from '../../model/ovs.ts';
import {dialect, parseMac, startsWithAny} from '../dialect.ts';
import {atomOf, COLUMN, mapOf, setOf} from '../ovn/records.ts';
import {bridgeOf, keeping, type Line, type Listing, ovsCommand, ovsOf, portOf} from './listings.ts';

const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/.source;
const HEADING = /^(Bridge|Port|Interface) ("[^"]+"|[^\s":]+)$/;
const SETTING = /^([a-z_]+): (.*)$/;
const OTHER = startsWithAny(`${UUID}$`, /(?:Manager|Controller) "?[a-z]+:/);

type Described = Pick<OvsPort, 'tag' | 'trunks'>;

function describeInterface(port: OvsPort, column: string, value: string): void {
  if (column === 'type') port.type = atomOf(value) || 'system';
  else if (column === 'error') port.error = atomOf(value);
  else if (column === 'link_state') port.isDown = value === 'down';
  else if (column === 'mac_in_use') port.mac = parseMac(atomOf(value));
  else if (column === 'ofport' && Number(atomOf(value)) > 0) port.number = Number(atomOf(value));
  else if (column === 'external_ids') port.externalIds = new Map([...(port.externalIds ?? []), ...mapOf(value)]);
  else if (column === 'options') {
    port.options = mapOf(value);
    port.peer = port.options.get('peer');
  }
}

function describeVlans(port: Described, column: string, value: string): void {
  const numbers = setOf(value).map(Number);
  if (numbers.length === 0) return;
  if (column === 'tag') [port.tag] = numbers;
  else if (column === 'trunks') port.trunks = numbers;
}

export const vsctlShow = dialect({
  name: 'ovs-vsctl show',
  claims: startsWithAny(/(?:Bridge|Interface) (?:"[^"]+"|[^\s":]+)$/, /ovs_version: "/),
  details: new RegExp(`${OTHER.source}|^Port \\S+$|^\\s+[a-z_]+: \\S`),
  remnant: new RegExp(`${OTHER.source}|^Port \\S+$|^[a-z_]+: \\S+$`),
  command: ovsCommand('vsctl', 'show'),
  printedBy: /^ovs-vsctl /,
  grammar: {marksOnly: true},
  open(node) {
    const ovs = ovsOf(node);
    let bridge: OvsBridge | undefined;
    let group: {name: string; vlans: Described; members: OvsPort[]} | undefined;
    return (line, place) => {
      const [, heading, quoted] = HEADING.exec(line) ?? [];
      const [name = '', [, column, value] = []] = [atomOf(quoted), SETTING.exec(line) ?? []];
      if (heading === 'Bridge') [bridge, group] = [bridgeOf(ovs, name, place), undefined];
      else if (heading === 'Port') group = {name, vlans: {}, members: []};
      else if (heading) {
        const port = Object.assign(portOf(ovs, name, place, bridge), {type: 'system'}, group?.vlans);
        group ??= {name, vlans: {}, members: []};
        if (group.members.push(port) > 1) for (const member of group.members) member.bond = group.name;
      } else if (!column) return OTHER.test(line);
      else if (group?.members.length) describeInterface(group.members[group.members.length - 1], column, value);
      else if (group) describeVlans(group.vlans, column, value);
      else if (bridge && column === 'datapath_type') bridge.isUserspace = atomOf(value) === 'netdev';
      return true;
    };
  },
});

export const vsctlList = dialect({
  name: 'ovs-vsctl list',
  claims: startsWithAny(`_uuid *: ${UUID}$`, /(?:ofport|mac_in_use|admin_state) *: /),
  holds: /^[a-z_][a-z\d_]* *: (?!flags=)/,
  details: /^[a-z_][a-z\d_]* *: (?!flags=)/,
  remnant: /^[a-z_][a-z\d_]* +: /,
  command: ovsCommand('vsctl', 'list|find'),
  printedBy: /^ovs-vsctl /,
  grammar: {marksOnly: true},
  ...keeping('records', COLUMN, /^$/),
});

/** A column that comes again begins the next record. */
function recordsOf(lines: readonly Line[]): {readonly row: Map<string, string>; readonly first: Line}[] {
  const records: ReturnType<typeof recordsOf> = [];
  for (const line of lines) {
    const [, column, value = ''] = COLUMN.exec(line.text) as RegExpExecArray;
    if (records.at(-1)?.row.has(column) ?? true) records.push({row: new Map(), first: line});
    records[records.length - 1].row.set(column, value);
  }
  return records;
}

export function readRecords(ovs: Ovs, {lines, command}: Listing): void {
  for (const {row, first} of recordsOf(lines)) {
    const name = atomOf(row.get('name'));
    if (!name) continue;
    if (row.has('ofport') || row.has('mac_in_use') || / interface\b/i.test(command))
      for (const [column, value] of row) describeInterface(portOf(ovs, name, first.place), column, value);
    // A bond is no interface, and `show` has its VLANs.
    else if (row.has('tag') && setOf(row.get('interfaces')).length < 2) {
      const port = portOf(ovs, name, first.place);
      for (const [column, value] of row) describeVlans(port, column, value);
      describeInterface(port, 'external_ids', row.get('external_ids') ?? '');
    }
  }
}
