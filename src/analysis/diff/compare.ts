// Sends the same probes through both sides.

import type {Stop} from '../../dataplane/journey.ts';
import {type Assumption, isOpaque} from '../../dataplane/premises.ts';
import {objectName} from '../../model/cluster.ts';
import {type Both, both, WHENS} from './both.ts';
import {type Case, caseOf, serviceCalled} from './causes.ts';
import {type Changed, ChangedLines} from './changed-lines.ts';
import {contrastOf, type Kind} from './contrast.ts';
import {Counterparts} from './counterparts.ts';
import {Dice} from './dice.ts';
import {isContrived, type Probe, startsOf} from './probe.ts';
import {aimedProbes, strayProbes, usualProbes} from './probes.ts';
import type {Sides} from './sides.ts';
import {type Behaviour, behaviourOf, type FaultIn, walksOf} from './ways.ts';

/** In walks, so that the answer does not depend on the speed of the machine. */
const BUDGETS = {usual: 9000, aimed: 12_000, churn: 3000, stray: 1500};

const OF_PROBE: readonly string[] = ['way-in', 'tunnel-header', 'frame', 'entries'];

/** A made-up client or server may have no port or MAC, which is no gap in what is known of the switch. */
function isUnmodelled(assumption: Assumption): boolean {
  const {premise} = assumption;
  if (premise.about === 'switch-lacks') return !OF_PROBE.includes(premise.lack);
  return isOpaque(assumption) && !(premise.about === 'left-to-controller' && premise.resolves);
}

export class Comparison {
  readonly lines: ChangedLines;
  readonly aimedAt = new Set<Changed>();
  readonly services = new Set<string>();
  /** The nodes from which a probe met a program or device that is not modelled. */
  readonly opaqueOn = new Set<string>();
  /** The second side's starts of probes that break only by rules of which one side has no dump. */
  readonly suspects: Stop[] = [];
  probes = 0;
  private walks = 0;
  private readonly counterparts: Counterparts;
  private readonly unlevelled?: Counterparts;
  private readonly hasLoneRules: boolean;
  private readonly tried = new Map<string, Case | undefined>();

  constructor(
    readonly sides: Sides,
    private readonly faultIn: FaultIn,
  ) {
    this.counterparts = new Counterparts(sides);
    this.unlevelled = sides.unlevelled && new Counterparts(sides.unlevelled);
    this.hasLoneRules = sides.oneSided.some(({subject, when}) => subject === 'rules' && when === 1);
    this.lines = new ChangedLines(this.counterparts);
  }

  /** The probes that fare differently, in the order in which they were sent. */
  run(): Case[] {
    const [{sides}, dice] = [this, new Dice()];
    const aimed = (isChurn: boolean) =>
      aimedProbes(
        sides,
        this.lines.all.filter(each => each.isChurn === isChurn),
        dice,
        line => this.aimedAt.add(line),
      );
    this.send(usualProbes(sides), BUDGETS.usual);
    this.send(aimed(false), BUDGETS.aimed);
    this.send(aimed(true), BUDGETS.churn);
    this.send(strayProbes(sides, dice), BUDGETS.stray);
    return [...this.tried.values()].filter(found => found !== undefined);
  }

  /** Undefined if the probe fares alike on both sides. */
  examine(probe: Probe): Case | undefined {
    const starts = startsOf(this.counterparts, probe);
    if (!starts) return undefined;
    const key = JSON.stringify([starts[0].node.name, starts[0].arrival]);
    if (!this.tried.has(key)) {
      const walked = this.walk(this.counterparts, starts);
      this.count(walked);
      const contrast = contrastOf(this.counterparts, walked);
      const found = contrast && caseOf(this.counterparts, this.lines, probe, contrast);
      if (!contrast && this.hasLoneRules && !isContrived(probe) && this.unlevelledKind(probe) === 'broken')
        this.suspects.push(starts[1]);
      this.tried.set(key, found && this.holdsUnlevelled(found) ? found : undefined);
    }
    return this.tried.get(key);
  }

  private walk({sides}: Counterparts, starts: Both<Stop>): Both<Behaviour> {
    return both(when => behaviourOf(sides.topologies[when], starts[when], this.faultIn));
  }

  /** What a dump of one side shows may make up for what that side lacks elsewhere, as when rules move to nftables. */
  private holdsUnlevelled({probe, kind}: Case): boolean {
    const found = this.unlevelledKind(probe);
    return !found || found === kind;
  }

  /** Undefined if there is nothing more to walk. */
  private unlevelledKind(probe: Probe): Kind | 'alike' | undefined {
    const {unlevelled} = this;
    const starts = unlevelled && startsOf(unlevelled, probe);
    return starts && (contrastOf(unlevelled, this.walk(unlevelled, starts))?.kind ?? 'alike');
  }

  private send(probes: Iterable<Probe | undefined>, budget: number): void {
    const end = this.walks + budget;
    for (const probe of probes) {
      if (probe) this.examine(probe);
      if (++this.walks >= end) return;
    }
  }

  private count(walked: Both<Behaviour>): void {
    this.probes++;
    for (const when of WHENS) {
      const {start, ways, doubtful} = walked[when];
      const service = serviceCalled(this.sides, when, walked);
      if (service) this.services.add(objectName(service));
      const walks = [...ways, ...doubtful].flatMap(walksOf);
      this.walks += walks.length;
      if (walks.some(({assumptions}) => assumptions.some(isUnmodelled))) this.opaqueOn.add(start.node.name);
    }
  }
}
