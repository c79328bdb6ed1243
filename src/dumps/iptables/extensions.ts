import {BASIC_MATCHES} from './matches/basic.ts';
import {NODE_MATCHES} from './matches/node.ts';
import {PACKET_MATCHES} from './matches/packet.ts';
import {UNSEEN_MATCHES} from './matches/unseen.ts';
import {CHANGING_TARGETS} from './targets/changes.ts';
import {NAT_TARGETS} from './targets/nat.ts';
import {PLAIN_TARGETS} from './targets/plain.ts';

/** The most used come first, since a listing is tried against their wordings in this order. */
export const MATCHES = [...BASIC_MATCHES, ...PACKET_MATCHES, ...NODE_MATCHES, ...UNSEEN_MATCHES];

const byName = <Extension extends {names: readonly string[]}>(list: readonly Extension[]): Map<string, Extension> =>
  new Map(list.flatMap(extension => extension.names.map(name => [name, extension] as const)));

export const MATCH_BY_NAME = byName(MATCHES);
export const TARGET_BY_NAME = byName([...PLAIN_TARGETS, ...NAT_TARGETS, ...CHANGING_TARGETS]);
