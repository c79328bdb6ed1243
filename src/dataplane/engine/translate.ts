// NAT by a plane that keeps its own connections, apart from netfilter's.

import {PORT_OF, type Side} from '../../base/address.ts';
import {hasPorts} from '../../base/protocols.ts';
import {sideOf} from '../steps.ts';
import type {Header, NatStep} from '../walk.ts';
import {type Run, record} from './run.ts';

type Translation = Omit<NatStep, 'kind' | 'before' | 'addressKnown' | 'via' | 'markedBy'> &
  Partial<Pick<NatStep, 'addressKnown'>>;

export const withAddress = (header: Header, side: Side, address: string, port: number | null): Header =>
  side === 'src' ? {...header, src: address, sport: port} : {...header, dst: address, dport: port};

/** Ends a run whose new destination is not the one that captures show. */
export function vetDestination(run: Run): void {
  const {header, options, inner} = run;
  if (run.brief) run.ending = 'settled';
  else if (!inner && options.acceptsDestination?.(header.dst, header.dport) === false) run.ending = 'unwanted';
}

/** Translates a first packet. If conntrack has not seen it yet, it will know only the result. */
export function translate(run: Run, translation: Translation): void {
  const {header: before, connection} = run;
  const {after} = translation;
  run.header = after;
  if (connection.state === undefined && !connection.flow)
    run.connection = {...connection, original: after, translated: after};
  record(run, {kind: 'nat', before, addressKnown: true, via: [], markedBy: [], ...translation});
}

/** Applies a translation of the first packet to a later one, or backwards to a reply. */
export function translateAgain(run: Run, of: NatStep): void {
  const bound = sideOf(of);
  const reply = run.connection.flow?.direction === 'reply';
  const side = reply === (bound === 'src') ? 'dst' : 'src';
  const model: Header = reply ? of.before : of.after;
  const before = run.header;
  const keepsPort = !hasPorts(before.protocol) || of.before[PORT_OF[bound]] === of.after[PORT_OF[bound]];
  run.header = withAddress(before, side, model[bound], keepsPort ? before[PORT_OF[side]] : model[PORT_OF[bound]]);
  record(run, {kind: 'rebind', hook: of.hook && run.hook, of, before, after: run.header});
}
