// Cilium's maps and mode. The numbers of identities, endpoints, Services and slots change by themselves, and are no part of a line.

import {type Address, formatEndpoint, formatPrefix, inRange} from '../../../base/address.ts';
import {groupBy, memo} from '../../../base/maps.ts';
import {protocolName} from '../../../base/protocols.ts';
import type {Walk} from '../../../dataplane/walk.ts';
import {FIRST_LOCAL_IDENTITY, RESERVED_NAMES} from '../../../model/cilium/identities.ts';
import {endpointAt, frontendsAt} from '../../../model/cilium/lookup.ts';
import {type CiliumMode, modeOf} from '../../../model/cilium/mode.ts';
import {portWords} from '../../../model/cilium/policy-row.ts';
import type {
  CiliumEndpoint,
  CiliumState,
  Frontend,
  IpcacheEntry,
  PolicyRow,
  Slot,
  Table,
} from '../../../model/cilium/state.ts';
import {labelWords} from '../../../model/cilium-policy.ts';
import {type Both, both, other, type When} from '../both.ts';
import {type Aim, need} from '../needs.ts';
import {joined, type Line, type LineSource, type Reword, unmatched, withoutTwins} from './line.ts';

const labelsIn = ({identities}: CiliumState, id: number | undefined): readonly string[] | undefined =>
  id === undefined || id in RESERVED_NAMES ? undefined : identities.get(id)?.labels;

/** What an identity stands for, to compare and to show. */
function meaningOf(
  states: Both<CiliumState>,
  when: When,
  id?: number,
  given?: readonly string[],
): {key: string; text: string} {
  const labels = labelsIn(states[when], id) ?? given;
  const number = id === 0 ? 'anyone' : (RESERVED_NAMES[id ?? -1] ?? `identity ${id}`);
  const byLabels = id === undefined || states.every(({identities}) => identities.size > 0);
  const isNumbered = !labels || (id !== undefined && id in RESERVED_NAMES);
  return {
    key: byLabels && !isNumbered ? labels.toSorted().join() : number,
    text: isNumbered ? number : labelWords(labels),
  };
}

const aimAt = ({address, port, protocol}: Frontend): Aim => [
  ...(address === '0.0.0.0' || address === '::' ? need('daddrType', 'local') : need('daddr', address)),
  ...need('protocol', protocol || undefined),
  ...need('dport', port || undefined),
];

function frontendLines(row: Frontend): Line[] {
  const {address, port, protocol, internal, flags, slots, count = Infinity, place} = row;
  const list = `lb ${formatEndpoint(address, port)}${protocol ? `/${protocolName(protocol)}` : ''}${internal ? '/i' : ''}`;
  const told = (text: string, at: Line['place']): Line => ({place: at, list, text, key: text, aim: () => aimAt(row)});
  return [
    told(`${list} [${flags.join(', ')}]`, place),
    ...slots.flatMap(({slot, backend, place}) =>
      slot > count
        ? []
        : told(`${list} -> ${backend ? formatEndpoint(backend.address, backend.port) : 'no backend'}`, place),
    ),
  ];
}

const sameSlot = (a: Slot, b: Slot): boolean =>
  a.slot === b.slot && a.backend?.address === b.backend?.address && a.backend?.port === b.backend?.port;

const sameFrontend = (a: Frontend, b: Frontend): boolean =>
  a.count === b.count &&
  a.flags.join() === b.flags.join() &&
  a.slots.length === b.slots.length &&
  a.slots.every((slot, at) => sameSlot(slot, b.slots[at]));

function frontendChanges(states: Both<CiliumState>, reword?: Reword): Both<Line[]> {
  const tables = both(when => states[when].lb);
  const nameOf = ({address, port, protocol, internal}: Frontend) => `${address} ${port} ${protocol} ${internal}`;
  const rows = withoutTwins(
    both(when => tables[when]?.all ?? []),
    nameOf,
    sameFrontend,
    reword,
  );
  return changed(
    tables,
    both(when => rows[when].flatMap(frontendLines)),
    reword,
  );
}

const ipcacheLines = (states: Both<CiliumState>, when: When, rows: readonly IpcacheEntry[]): Line[] =>
  rows.map(({prefix, identity, tunnelEndpoint, place}) => {
    const {key, text} = meaningOf(states, when, identity);
    const [lead, behind] = [`ipcache ${formatPrefix(prefix)}`, tunnelEndpoint ? `, behind ${tunnelEndpoint}` : ''];
    return {
      place,
      list: 'ipcache',
      key: `${lead} ${key}${behind}`,
      text: `${lead} is ${text}${behind}`,
      aim: dice => need(dice.pick(['daddr', 'saddr'] as const), prefix),
      bearsOn: ({header: {src, dst}}) => [src, dst].some(address => address && inRange(prefix, address)),
    };
  });

function ipcacheChanges(states: Both<CiliumState>): Both<Line[]> {
  const tables = both(when => states[when].ipcache);
  const isAlike = (a: IpcacheEntry, b: IpcacheEntry): boolean =>
    a.prefix.length === b.prefix.length &&
    a.tunnelEndpoint === b.tunnelEndpoint &&
    meaningOf(states, 0, a.identity).key === meaningOf(states, 1, b.identity).key;
  const rows = withoutTwins(
    both(when => tables[when]?.all ?? []),
    ({prefix}) => prefix.low,
    isAlike,
  );
  return changed(
    tables,
    both(when => ipcacheLines(states, when, rows[when])),
  );
}

const prefixesOf = memo(({ipcache}: CiliumState) => groupBy(ipcache?.all ?? [], ({identity}) => identity));

function policyLine(states: Both<CiliumState>, when: When, endpoint: CiliumEndpoint, row: PolicyRow): Line {
  const {deny, direction, identity, labels, protocol, ports, proxyPort, auth, place} = row;
  const [subject, peer] = [
    meaningOf(states, when, endpoint.identity, endpoint.labels),
    meaningOf(states, when, identity, labels),
  ];
  const [own, far] = direction === 'ingress' ? (['dst', 'src'] as const) : (['src', 'dst'] as const);
  const verdict = `${deny ? 'Deny' : 'Allow'} ${direction} ${direction === 'ingress' ? 'from' : 'to'}`;
  const rest = `on ${portWords(row)}${proxyPort ? ', through the proxy' : ''}${auth ? `, with ${auth}` : ''}`;
  const peers =
    prefixesOf(states[when])
      .get(identity ?? -1)
      ?.map(({prefix}) => prefix) ?? [];
  const traitOf = (side: 'src' | 'dst') => (side === 'src' ? 'saddr' : 'daddr');
  const isPeer = (address: Address): boolean => !identity || !address || peers.some(each => inRange(each, address));
  return {
    place,
    list: `policy ${subject.key} ${direction}`,
    key: `${verdict} ${peer.key} ${rest}`,
    text: `policy of ${subject.text}: ${verdict} ${peer.text} ${rest}`,
    aim: dice => [
      ...need(traitOf(own), dice.pick(endpoint.addresses)),
      ...need(traitOf(far), dice.pick(peers)),
      ...need('protocol', protocol || undefined),
      ...need('dport', ports.to - ports.from < 65535 ? ports : undefined),
    ],
    bearsOn: ({header}: Walk) =>
      endpoint.addresses.includes(header[own]) &&
      isPeer(header[far]) &&
      (!protocol ||
        (protocol === header.protocol && (header.dport ?? 0) >= ports.from && (header.dport ?? 0) <= ports.to)),
  };
}

/** What only one side has of two lists. One that is cut short may have more. */
const changed = (tables: Both<Table<unknown> | undefined>, lines: Both<Line[]>, reword?: Reword): Both<Line[]> => {
  const found = unmatched(lines, ({key}) => key, reword);
  return both(when => (tables[other(when)]?.whole ? found[when] : []));
};

/** Each endpoint's map against that of the same pod, or else of one with its labels. Rows come and go with their peers. */
function policyChanges(states: Both<CiliumState>): Both<Line[]> {
  const keyOf = (when: When, {identity, labels}: CiliumEndpoint): string =>
    meaningOf(states, when, identity, labels).key;
  const alike = both(when => groupBy([...states[when].endpoints.values()], each => keyOf(when, each)));
  const present = both(
    when => new Set([...prefixesOf(states[when]).keys()].map(id => meaningOf(states, when, id).key)),
  );
  const lasts = (when: When, {identity = 0, labels}: PolicyRow): boolean =>
    identity in RESERVED_NAMES ||
    identity >= FIRST_LOCAL_IDENTITY ||
    !states[when].ipcache ||
    present.every(keys => keys.has(meaningOf(states, when, identity, labels).key));
  return both(when =>
    [...states[when].endpoints.values()].flatMap(endpoint => {
      const namesakes = alike[other(when)].get(keyOf(when, endpoint)) ?? [];
      const heir = endpointAt(states[other(when)], endpoint.addresses[0]);
      const partner = heir && (namesakes.includes(heir) || heir.id === endpoint.id) ? heir : namesakes[0];
      if (!partner) return [];
      const pair = both(each => (each === when ? endpoint : partner));
      const tables = both(each => states[each].policies.get(pair[each].id));
      const lines = both(each =>
        (tables[each]?.all ?? []).filter(row => lasts(each, row)).map(row => policyLine(states, each, pair[each], row)),
      );
      return changed(tables, lines)[when];
    }),
  );
}

/** Those that choose the way of a packet. */
const SETTINGS = {
  routing: 'routing',
  hostRouting: 'host routing',
  masquerade: 'masquerading',
  socketLb: 'socket load balancing',
  nodePort: 'node ports',
  lbMode: 'load balancer mode',
  noBackend: 'answer without a backend',
  externalClusterIp: 'ClusterIPs from outside',
  policyAudit: 'policy audit mode',
} as const satisfies Partial<Record<keyof CiliumMode, string>>;

const modeLines = (states: Both<CiliumState>, when: When): Line[] =>
  (Object.keys(SETTINGS) as (keyof typeof SETTINGS)[]).flatMap(name => {
    const shown = modeOf(states[other(when)])[name] && modeOf(states[when])[name];
    const text = `Cilium's ${SETTINGS[name]}: ${shown?.value}`;
    return shown ? {place: shown.place, list: 'cilium mode', key: text, text, bearsOn: () => true} : [];
  });

export const ciliumLines: LineSource = {
  changes([{cilium: before}, {cilium: after}], reword) {
    if (!before || !after) return [[], []];
    const states = [before, after] as const;
    return joined([
      frontendChanges(states, reword),
      policyChanges(states),
      // Each node has its own view of every address, so two nodes differ in all lines. `check` compares those.
      reword ? [[], []] : ipcacheChanges(states),
      unmatched(
        both(when => modeLines(states, when)),
        ({key}) => key,
      ),
    ]);
  },
  isOn: ({cilium}) => !!cilium?.lb?.all.length,
  anyAim: ({cilium}, dice) => (cilium?.lb?.all.length ? aimAt(dice.pick(cilium.lb.all)) : []),
  isClusterIp: ({cilium}, address) => frontendsAt(cilium?.lb, address).some(({flags}) => flags.includes('ClusterIP')),
  doors: ({cilium}) =>
    (cilium?.lb?.all ?? []).flatMap(row => {
      const aim = () => aimAt(row);
      return row.slots.flatMap(({backend}) => (backend ? {address: backend.address, port: backend.port, aim} : []));
    }),
};
