import {byWord} from '../words.ts';
import {BASIC_MATCHES} from './matches/basic.ts';
import {NODE_MATCHES} from './matches/node.ts';
import {PACKET_MATCHES} from './matches/packet.ts';
import {UNSEEN_MATCHES} from './matches/unseen.ts';
import {CHANGING_TARGETS} from './targets/changes.ts';
import {NAT_TARGETS} from './targets/nat.ts';
import {PLAIN_TARGETS} from './targets/plain.ts';

/** The most used come first, since a listing is tried against their wordings in this order. */
export const MATCH_BY_NAME = byWord({...BASIC_MATCHES, ...PACKET_MATCHES, ...NODE_MATCHES, ...UNSEEN_MATCHES});
export const MATCHES = [...new Set(MATCH_BY_NAME.values())];

export const TARGET_BY_NAME = byWord({...PLAIN_TARGETS, ...NAT_TARGETS, ...CHANGING_TARGETS});
