// Verdicts, and targets that leave the packet as it is or are not modelled.
import type {Action} from '../../../model/rule.ts';
import {COPY, unknownAction} from '../../rules/steps.ts';
import type {TargetExtension, Wording} from '../extension.ts';

const NOT_NAT = ['filter', 'mangle', 'raw', 'security'];

/** A target's words come last in a listing, and most begin with its name. */
const restFrom = (starts: string): Wording[] => [[new RegExp(`(?:${starts.replaceAll(' ', '|')}).*`), '']];

export const HARMLESS =
  'LOG NFLOG ULOG TRACE AUDIT LED IDLETIMER RATEEST CHECKSUM TCPMSS TCPOPTSTRIP ECN CLASSIFY SECMARK CONNSECMARK';

export const PLAIN_TARGETS: Record<string, TargetExtension> = {
  ACCEPT: {compile: () => [{kind: 'accept'}]},
  RETURN: {compile: () => [{kind: 'return'}]},
  DROP: {tables: NOT_NAT, compile: () => [{kind: 'drop'}]},
  REJECT: {
    tables: ['filter'],
    compile: options => [{kind: 'reject', with: options.get('reject-with') ?? 'icmp-port-unreachable'}],
    listed: [[/reject-with (\S+)/, '--reject-with $1']],
  },
  'NFQUEUE QUEUE': {compile: () => [{kind: 'queue'}], listed: restFrom('NFQUEUE')},
  SYNPROXY: {compile: () => [{kind: 'synproxy'}], listed: restFrom('SYNPROXY')},
  // They log, count, or change something that no rule or route looks at.
  [HARMLESS]: {compile: () => [], listed: restFrom(`${HARMLESS} nflog- led- timeout:`)},
  TEE: {compile: () => [COPY], listed: restFrom('TEE')},
  SET: {
    compile: options =>
      [...options].flatMap(([name, value]): Action | [] => {
        if (name === 'map-mark') return unknownAction('SET takes the mark from a set, which is not modelled');
        if (name !== 'add-set' && name !== 'del-set') return [];
        return {kind: 'changeSet', name: value.split(' ')[0], adds: name === 'add-set'};
      }),
    listed: [
      [/((?:add|del|map)-set) (\S+ \S+)/, '--$1 $2'],
      [/(exist|map-mark|map-prio|map-queue|timeout \d+)/, '--$1'],
    ],
  },
  'DNPT SNPT': {
    tables: ['mangle'],
    compile: (_, name) => [unknownAction(`${name} rewrites a prefix without conntrack, which is not modelled`)],
    listed: restFrom('DNPT SNPT src-pfx'),
  },
  CLUSTERIP: {
    compile: () => [unknownAction('no dump shows which node of its CLUSTERIP group takes this client')],
    listed: restFrom('CLUSTERIP'),
  },
};
