import type {Place} from '../../base/problem.ts';
import type {Action, Effect} from '../../model/rule.ts';
import {assume, leaveOpen, type Run} from '../engine/run.ts';
import type {Done, RuleStep} from '../walk.ts';
import {chooseTracking} from './conntrack.ts';
import {applyMark, markOf} from './marks.ts';

const EFFECTS: Readonly<Record<Effect['kind'], true>> = {
  mark: true,
  notrack: true,
  zone: true,
  ttl: true,
  tos: true,
  tproxy: true,
  changeSet: true,
  aside: true,
  unknown: true,
};

export const isEffect = (action: Action): action is Effect => action.kind in EFFECTS;

/** `credit` is to be told the rule's step, and the jumps that led to it. */
export type Applied = Done & {readonly credit?: (steps: readonly RuleStep[]) => void};

function changeTtl(run: Run, {value, relative}: Effect & {kind: 'ttl'}): number | undefined {
  const from = relative ? run.header.ttl : 0;
  if (from !== undefined) run.header = {...run.header, ttl: Math.min(255, Math.max(0, from + value))};
  return run.header.ttl;
}

function changeTos(run: Run, {clear, xor}: Effect & {kind: 'tos'}): number | undefined {
  const keepsDscpBits = (clear & 0xfc) !== 0xfc;
  if (run.header.tos === undefined && keepsDscpBits) assume(run, {about: 'tos-zero'});
  run.header = {...run.header, tos: (((run.header.tos ?? 0) & ~clear) ^ xor) & 0xff};
  return run.header.tos;
}

/** Does what the rule at `place`, in `chain`, does to a packet that goes on. */
export function apply(run: Run, effect: Effect, chain: string, place: Place): Applied {
  switch (effect.kind) {
    case 'mark':
      return {effect, credit: applyMark(run, effect), value: markOf(run, effect.target)};
    case 'notrack':
    case 'zone':
      chooseTracking(run, effect, place);
      return {effect};
    case 'ttl':
      return {effect, value: changeTtl(run, effect)};
    case 'tos':
      return {effect, value: changeTos(run, effect)};
    case 'tproxy': {
      const port = effect.to.port ?? run.header.dport;
      run.diverted = place;
      const listens = run.node.sockets?.some(({local, peer}) => local.port === port && peer.port === null);
      if (!listens) assume(run, {about: 'proxy-listens', port, listens});
      return {effect, value: port};
    }
    case 'changeSet':
    case 'aside':
      if (effect.kind === 'changeSet') run.changedSets = {...run.changedSets, [effect.name]: effect.adds};
      assume(run, {about: 'effect', chain, effect});
      return {effect};
    case 'unknown':
      run.blind = true;
      leaveOpen(run, {about: 'effect', chain, effect});
      return {effect};
  }
}
