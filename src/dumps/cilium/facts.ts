// What two dumps of one of Cilium's maps can differ in. The first is followed, and no longer proves anything absent.

import {formatPrefix} from '../../base/address.ts';
import type {CiliumState, Table} from '../../model/cilium/state.ts';
import type {Dialect} from '../dialect.ts';
import type {Fact, Subject} from '../facts.ts';
import {endpointMap} from './endpoints.ts';
import {ipcacheList} from './ipcache.ts';
import {lbList} from './load-balancer.ts';
import {policyMaps} from './policy.ts';

type Stated = Pick<Fact, 'key' | 'value' | 'place'>;

/** `tablesOf` names each table, since a dump may be of one endpoint's map alone. */
function subject<Row>(
  name: string,
  dialect: Dialect,
  tablesOf: (cilium: CiliumState) => Iterable<readonly [unknown, Table<Row> | undefined]>,
  factsOf: (row: Row) => Stated[],
): Subject {
  const tables = (cilium?: CiliumState) => (cilium ? [...tablesOf(cilium)] : []);
  return {
    name,
    dialects: [dialect],
    outcome: 'used',
    facts: ({cilium}) =>
      tables(cilium).flatMap(([id, table]) =>
        (table?.all ?? []).flatMap(factsOf).map(fact => {
          const key = `${id} ${fact.key}`;
          return {...fact, key, thing: key, scope: `${id}`};
        }),
      ),
    showsAll: ({cilium}) => tables(cilium).every(([, table]) => table?.whole),
    settle({cilium}, disputed) {
      const ids = new Set([...disputed.keys()].map(key => key.split(' ')[0]));
      for (const [id, table] of ids.size > 0 ? tables(cilium) : []) if (table && ids.has(`${id}`)) table.whole = false;
    },
  };
}

export const CILIUM_SUBJECTS: readonly Subject[] = [
  subject(
    "Cilium's lb map",
    lbList,
    ({lb}) => [['lb', lb]],
    ({address, port, protocol, internal, slots, place}) => {
      const key = `${address} ${port} ${protocol} ${internal}`;
      return [
        {key, place},
        ...slots.map(({backend, place}) => ({key: `${key} ${backend?.address} ${backend?.port}`, place})),
      ];
    },
  ),
  subject(
    "Cilium's ipcache",
    ipcacheList,
    ({ipcache}) => [['ipcache', ipcache]],
    ({prefix, identity, tunnelEndpoint, place}) => [
      {key: formatPrefix(prefix), value: `${identity} ${tunnelEndpoint}`, place},
    ],
  ),
  subject(
    "Cilium's map of endpoints",
    endpointMap,
    ({localAddresses}) => [['endpoints', localAddresses]],
    ({address, id, place}) => [{key: address, value: `${id}`, place}],
  ),
  {
    ...subject(
      'a policy map',
      policyMaps,
      ({policies}) => policies,
      ({direction, identity, protocol, ports, deny, place}) => [
        {key: `${direction} ${identity} ${protocol} ${ports.from} ${ports.to}`, value: `${deny}`, place},
      ],
    ),
    isCompared: ({excerpt}) =>
      !excerpt.lines.some(line => /DIRECTION\s+LABELS|^\s*(?:Allow|Deny)\s+\w+\s+[A-Za-z]/.test(line)),
  },
];
