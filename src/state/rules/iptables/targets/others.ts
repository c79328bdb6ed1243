import {unknownAction} from '../../steps.ts';
import type {TargetExtension, Wording} from '../extension.ts';

/** A target's words come last in a listing, and most begin with its name. */
const restFrom = (starts: string): Wording[] => [[new RegExp(`(?:${starts.replaceAll(' ', '|')}).*`), '']];

const HARMLESS = 'LOG NFLOG ULOG TRACE AUDIT LED IDLETIMER RATEEST TEE CHECKSUM TCPMSS TCPOPTSTRIP ECN CLASSIFY';

/** They log, count, or change something that no rule or route looks at. */
export const harmless: TargetExtension = {
  names: [...HARMLESS.split(' '), 'SECMARK', 'CONNSECMARK'],
  compile: () => [],
  listed: restFrom(`${HARMLESS} SECMARK CONNSECMARK nflog- led- timeout:`),
};

export const queue: TargetExtension = {
  names: ['NFQUEUE', 'QUEUE'],
  compile: () => [unknownAction('a program decides, through NFQUEUE, what happens to the packet')],
  listed: restFrom('NFQUEUE'),
};

const unmodelled = (names: string, tables?: string[], starts = names): TargetExtension => ({
  names: names.split(' '),
  tables,
  compile: (_, name) => [unknownAction(`the target ${name} is not modelled`)],
  listed: restFrom(starts),
});

export const unmodelledTargets = [
  unmodelled('TTL HL TOS DSCP', ['mangle']),
  unmodelled('DNPT SNPT', ['mangle'], 'DNPT SNPT src-pfx'),
  unmodelled('NETMAP', ['nat'], 'to:'),
  unmodelled('SET', undefined, 'add-set del-set map-set'),
  unmodelled('SYNPROXY HMARK CLUSTERIP'),
];
