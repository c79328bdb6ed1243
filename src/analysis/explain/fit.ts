import {addressValue, type Ends, SIDES, type Side, sameEnd} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {isInside} from '../../correlate/hops/logged-hops.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {natOf, sideOf, stepsOf} from '../../dataplane/steps.ts';
import type {NatStep, TapStep, Walk} from '../../dataplane/walk.ts';
import type {WentTo} from './dispatch.ts';

/** What is known of a packet's passage through one node. */
export type Observed = {
  readonly before: Ends;
  readonly hops: readonly Sighting[];
  /** The packet as it certainly left the node, or was delivered, for each side. */
  readonly exit: Readonly<Record<Side, Ends | undefined>>;
  /** As it was seen further on, where other nodes may have changed it. */
  readonly later: readonly Ends[];
  /** `later` is the packet itself, not its answer turned round. */
  readonly seenLater: boolean;
  /** It did not end at this node. */
  readonly wentOn: boolean;
  /** Only a reset says so, which a rule of this node may have sent. */
  readonly mayHaveReset: boolean;
  readonly wentTo: WentTo;
};

/** The kernel may move any source port, so only a destination's is compared. */
export function gives(step: NatStep, ends: Ends): boolean {
  const side = sideOf(step);
  const [value, address] = [addressValue(ends[side]), step.after[side]];
  const inRange = step.lastAddress && addressValue(address) <= value && value <= addressValue(step.lastAddress);
  if (step.addressKnown && ends[side] !== address && !inRange) return false;
  if (side === 'src' || ends.dport === null) return true;
  return step.ports
    ? step.ports.from <= ends.dport && ends.dport <= step.ports.to
    : (step.after.dport ?? ends.dport) === ends.dport;
}

/** A switch and the host, or two zones of a switch, may each translate one end. These are all but the last. */
export function earlierNats(walk: Walk, side: Side): NatStep[] {
  const all = stepsOf(walk, 'nat').filter(step => sideOf(step) === side);
  return all.some(({by}) => by === 'flow') ? all.slice(0, -1) : [];
}

export const unchanged = (side: Side, a: Ends, b: Ends): boolean =>
  side === 'src' ? a.src === b.src : sameEnd(side, a, b);

/** A capture need not have made its bridge promiscuous, so the bridge's copy of a frame that it switches is optional. */
const tapsOf = memo(({steps}: Walk) =>
  steps.flatMap((step, index): TapStep[] => {
    const next = steps[index + 1];
    if (step.kind !== 'tap') return [];
    return [
      step.direction === 'in' && next?.kind === 'bridge' && next.bridge === step.interface
        ? {...step, optional: true}
        : step,
    ];
  }),
);

/** The walk's taps that come after every hop that was seen. `unseen` counts the hops that it has no tap for. */
export function align(walk: Walk, hops: readonly Sighting[]): {ahead: TapStep[]; unseen: number} {
  const taps = tapsOf(walk);
  const used = new Set<number>();
  let [last, unseen] = [-1, 0];
  for (const hop of hops.filter(each => !isInside(each))) {
    const fits = (tap: TapStep, index: number): boolean =>
      !used.has(index) && (hop.point.mixed || tap.interface === hop.point.interface) && !tap.envelope === !hop.tunnel;
    const exact = taps.findIndex((tap, index) => fits(tap, index) && tap.direction === hop.direction);
    const index = exact >= 0 ? exact : taps.findIndex(fits);
    if (index < 0) unseen++;
    else used.add(index);
    if (index > last && !taps[index].optional) last = index;
  }
  return {ahead: taps.slice(last + 1).filter(tap => !tap.optional), unseen};
}

/** The cost of a walk that the captures rule out. */
export const CONTRADICTION = 1000;
/** Chance costs at most 1, so walks whose costs are closer than this differ by chance alone. */
export const TIE = 1.01;
/** For each hop that was seen where the walk does not go. */
const UNFORESEEN_HOP = 10;
/** For each unusual reading of what the dumps leave open. */
const UNUSUAL = 15;
/** For an end that looks otherwise further on. That rules nothing out, as another node may have changed it. */
const DIFFERS_LATER: Readonly<Record<Side, number>> = {dst: 40, src: 20};
/** For a port drawn at random that came out as it was, which hardly ever happens. */
const SAME_RANDOM_PORT = 20;

/**
 * Lower is better. The captures decide first, then the usual reading of what the dumps leave open, then chance.
 * Only the first packet of a connection is `translated` by rules.
 */
export function costOf(walk: Walk, observed: Observed, translated: boolean): number {
  const {before, later, exit} = observed;
  let cost = 1 - walk.probability + UNFORESEEN_HOP * align(walk, observed.hops).unseen + UNUSUAL * walk.unusual;
  const {ending} = walk;
  if (ending.kind === 'dropped' && observed.wentOn && !(observed.mayHaveReset && ending.answer === 'tcp-reset'))
    cost += CONTRADICTION;
  if (stepsOf(walk, 'dispatch').some(({server}) => observed.wentTo(server.address) === false))
    cost += DIFFERS_LATER.dst;
  for (const side of translated ? SIDES : []) {
    const step = natOf(walk, side);
    const agrees = (ends: Ends): boolean => (step ? gives(step, ends) : unchanged(side, ends, before));
    const final = exit[side];
    const isMidway = (hop: Sighting): boolean => earlierNats(walk, side).some(earlier => gives(earlier, hop));
    const strange = observed.hops.some(hop => !unchanged(side, hop, before) && !agrees(hop) && !isMidway(hop));
    if (strange || (final && !agrees(final))) cost += CONTRADICTION;
    if (later.length > 0 && !later.some(agrees)) cost += DIFFERS_LATER[side];
    const randomPort = side === 'src' && step?.after.sport === null && before.sport !== null;
    if (randomPort && final?.sport === before.sport) cost += SAME_RANDOM_PORT;
  }
  return cost;
}
