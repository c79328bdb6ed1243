// ovn-nbctl show.
import {parseAddress} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import type {LogicalPort} from '../../model/ovn/rows.ts';
import {type OvnListing, ovnCommand, UUID} from './listing.ts';

const DATAPATH = new RegExp(String.raw`^(switch|router) ${UUID} \(([^)]*)\)`);
const DETAIL = /^([a-z][a-z\d ()-]*): (.*)$/;

export const nbShow: OvnListing = {
  name: 'ovn-nbctl show',
  claims: DATAPATH,
  holds: /^ {4}(?:port|nat) \S|^ {8}[a-z][a-z\d ()-]*: /,
  printedBy: ovnCommand('show'),
  open({ports, nats}) {
    let owner: Pick<LogicalPort, 'of' | 'datapath'> | undefined;
    let port: LogicalPort | undefined;
    let nat: {readonly place: Place; readonly details: Map<string, string>} | undefined;

    function readDetail(key: string, value: string): void {
      if (port && /^(?:(?:dynamic )?addresses|networks)$/.test(key))
        port.addresses.push(...value.split(/[\s",[\]]+/).flatMap(word => parseAddress(word.split('/')[0]) ?? []));
      nat?.details.set(key, value.replaceAll('"', ''));
      // A NAT's type is printed last.
      if (!nat || key !== 'type') return;
      const [outer = '', logical, type = ''] = ['external ip', 'logical ip', 'type'].map(each =>
        nat?.details.get(each),
      );
      const external = parseAddress(outer);
      if (external && logical) nats.push({type, external, logical, router: owner?.datapath, place: nat.place});
    }

    return (line, place) => {
      const [, key, value] = DETAIL.exec(line) ?? [];
      if (key && !line.startsWith('port ')) {
        readDetail(key, value);
        return true;
      }
      const [, of, datapath] = DATAPATH.exec(line) ?? [];
      if (of) owner = {of: of as LogicalPort['of'], datapath};
      const [, part, name] = /^(port|nat) (\S+)/.exec(line) ?? [];
      port = part === 'port' && owner ? {...owner, name, addresses: [], place} : undefined;
      nat = part === 'nat' ? {place, details: new Map()} : undefined;
      if (port) ports.push(port);
      return !!(of ?? part);
    };
  },
};
