// What Cilium's conntrack and NAT maps remember of each connection's translations.

import type {Ends} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import type {Tuple} from '../node.ts';
import {frontendAt, natEntries} from './lookup.ts';
import type {CiliumState, CtEntry} from './state.ts';

type Remembered = {readonly protocol: number; readonly before: Tuple; readonly after: Ends; readonly place: Place};

const clientKey = ({protocol, tuple, revNat}: CtEntry): string => `${protocol} ${tuple.src} ${tuple.sport} ${revNat}`;

/** An `SVC` entry names its backend by a number. Unless the answer skips this node, an `OUT` entry has the address too. */
function balanced(cilium: CiliumState): Remembered[] {
  const entries = cilium.ct?.all.filter(({related, revNat}) => !related && revNat > 0) ?? [];
  const onward = new Map(entries.filter(({kind}) => kind === 'OUT').map(entry => [clientKey(entry), entry.tuple]));
  const backends = new Map(cilium.backends?.all.map(backend => [backend.id, backend]));
  const byNumber = ({protocol, tuple, backendId}: CtEntry): Tuple | undefined => {
    const {address, port} = backends.get(backendId) ?? {};
    const slots = frontendAt(cilium.lb, {address: tuple.dst, port: tuple.dport, protocol})?.slots;
    const ports = new Set(slots?.flatMap(({backend}) => (backend && backend.address === address ? backend.port : [])));
    const dport = port ?? (ports.size === 1 ? [...ports][0] : undefined);
    return address && dport ? {...tuple, dst: address, dport} : undefined;
  };
  return entries.flatMap(entry => {
    const after = entry.kind === 'SVC' && (byNumber(entry) ?? onward.get(clientKey(entry)));
    return after ? {protocol: entry.protocol, before: entry.tuple, after, place: entry.place} : [];
  });
}

/** Where two are for one request, the later says more. */
export function rememberedBy(cilium: CiliumState): Remembered[] {
  const masked = (cilium.nat?.all ?? []).flatMap(({protocol, kind, tuple, to, place}) =>
    kind === 'OUT' && tuple.src !== to.address
      ? {protocol, before: tuple, after: {...tuple, src: to.address, sport: to.port}, place}
      : [],
  );
  const withSource = (entry: Remembered): Remembered => {
    const to = natEntries(cilium, entry.protocol, entry.after).find(({kind}) => kind === 'OUT')?.to;
    return to ? {...entry, after: {...entry.after, src: to.address, sport: to.port}} : entry;
  };
  return [...masked, ...balanced(cilium).map(withSource)];
}
