// `list TABLE` of ovn-nbctl and ovn-sbctl. Nothing in the output names the table, so it is told by its columns.
import {parseAddress, parseEndpoint} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {protocolNumber} from '../../base/protocols.ts';
import type {Ovn} from '../../model/ovn/rows.ts';
import {parseBackends} from './listing.ts';
import {atomOf, mapOf, setOf} from './records.ts';

/** By column, as printed. */
export type Row = Readonly<Partial<Record<string, string>>>;

type Table = {readonly columns: readonly string[]; readonly add: (rows: Ovn, row: Row, place: Place) => void};

export const TABLES: readonly Table[] = [
  {
    columns: ['action', 'direction', 'match', 'priority', 'log'],
    add: ({acls}, row, place) =>
      acls.push({
        uuid: row._uuid,
        name: atomOf(row.name) || undefined,
        direction: row.direction === 'to-lport' ? 'to-lport' : 'from-lport',
        priority: Number(row.priority),
        match: atomOf(row.match) ?? '',
        action: atomOf(row.action) ?? '',
        tier: Number(row.tier ?? 0),
        isAfterBalancing: mapOf(row.options).get('apply-after-lb') === 'true',
        ids: mapOf(row.external_ids),
        place,
      }),
  },
  {
    columns: ['_uuid', 'vips', 'protocol'],
    add({vips}, row, place) {
      const shared = {uuid: row._uuid ?? '', name: atomOf(row.name) || undefined, ids: mapOf(row.external_ids), place};
      for (const [address, servers] of mapOf(row.vips)) {
        // Those of a template are names, which each chassis fills in.
        const [vip, backends] = [parseEndpoint(address), parseBackends(servers)];
        const protocol = vip?.port === null ? undefined : protocolNumber(atomOf(row.protocol) ?? 'tcp');
        if (vip && backends) vips.push({...shared, ...vip, protocol, backends});
      }
    },
  },
  {
    columns: ['external_ip', 'logical_ip', 'type'],
    add({nats}, row, place) {
      const [external, logical] = [parseAddress(atomOf(row.external_ip) ?? ''), atomOf(row.logical_ip)];
      if (external && logical)
        nats.push({type: row.type ?? '', external, logical, ids: mapOf(row.external_ids), place});
    },
  },
  {
    columns: ['acls', 'ports', 'name'],
    add: ({portGroups}, row, place) =>
      portGroups.push({name: atomOf(row.name) ?? '', acls: setOf(row.acls), ids: mapOf(row.external_ids), place}),
  },
  // A router's ports and NAT are taken from `show`, which has more than their UUIDs.
  {columns: ['nat', 'static_routes'], add: () => {}},
  {
    columns: ['addresses', 'name'],
    add({addressSets}, row, place) {
      // A logical port has these columns too.
      if (row.type === undefined)
        addressSets.push({name: atomOf(row.name) ?? '', members: setOf(row.addresses), place});
    },
  },
  {
    columns: ['_uuid', 'actions', 'match', 'pipeline', 'priority'],
    add({flows}, row, place) {
      const ids = mapOf(row.external_ids);
      flows.push({
        cookie: Number.parseInt(row._uuid?.slice(0, 8) ?? '', 16),
        stage: ids.get('stage-name') ?? '',
        priority: Number(row.priority),
        match: atomOf(row.match) ?? '',
        actions: atomOf(row.actions) ?? '',
        hint: ids.get('stage-hint'),
        place,
      });
    },
  },
];
