import {groupBy} from '../../../base/maps.ts';
import {
  type Flow,
  type FlowBridge,
  type FlowPort,
  isNamed,
  type TableId,
  type Test,
} from '../../../model/openflow/flow.ts';
import {known, merged, withValues, ZERO} from './packet.ts';
import type {Lookup, Packet, Surroundings} from './passage.ts';
import {portOf} from './ports.ts';
import {inPortOf, type State} from './state.ts';
import {candidatesFor, flowsOf} from './tables.ts';

/** `rival` matches as well as `flow` does and acts otherwise: OpenFlow leaves open which of them wins. */
export type Found = {readonly flow?: Flow; readonly clauses?: readonly Flow[]; readonly rival?: Flow};

type Oracle = Pick<Surroundings, 'holds' | 'testsSourcePort'>;

const byPriority = (a: Flow, b: Flow): number => b.priority - a.priority || a.place.line - b.place.line;

/** Of flows that OpenFlow does not rank, one that has counted packets is the likelier. */
function oneOf(found: readonly Found[]): Found {
  const chosen = found.find(({flow}) => flow?.packets) ?? found[0];
  const rival = found.find(({flow}) => flow?.actionsText !== chosen.flow?.actionsText)?.flow;
  return rival ? {...chosen, rival} : chosen;
}

/** One search of a table. */
export class Search {
  /** With what the answers to open matches have told of it. */
  packet: Packet;
  private readonly bridge: FlowBridge;
  private readonly flows: readonly Flow[];
  private readonly inPort: FlowPort;
  /** The newest first. */
  private readonly learned: readonly Flow[];

  constructor(
    private readonly around: Oracle,
    state: Pick<State, 'bridge' | 'entered'>,
    table: TableId,
    key: Packet,
    teachers: readonly Lookup[] = [],
  ) {
    this.bridge = state.bridge;
    this.flows = flowsOf(state.bridge.flows, table);
    this.packet = key;
    this.inPort = inPortOf(state, key);
    const learned = teachers.flatMap(({bridge, learned = []}) => (bridge === state.bridge ? learned : []));
    this.learned = learned.filter(flow => flow.table === table).reverse();
  }

  find(): Found {
    for (const level of this.levels()) {
      const plain = this.plainMatch(level);
      if (plain) return plain;
      const conjunctive = this.conjunctions(level).flatMap(([id, clauses]) => this.withConjunction(id, clauses) ?? []);
      if (conjunctive.length > 0) return oneOf(conjunctive);
    }
    return {};
  }

  /** The flows that may match, by falling priority. */
  private levels(): Flow[][] {
    const possible = [...this.learned, ...candidatesFor(this.flows, this.packet)].filter(flow => this.isPossible(flow));
    return [...groupBy(possible.sort(byPriority), flow => flow.priority).values()];
  }

  private plainMatch(level: readonly Flow[]): Found | undefined {
    const plain = level.filter(flow => !flow.isClause);
    const sure = plain.filter(flow => this.openTests(flow)?.length === 0);
    // What the dump has learned for the same match is replaced.
    const learned = this.learned.find(flow => sure.includes(flow));
    if (learned) return {flow: learned};
    if (sure.length > 0) return oneOf(sure.map(flow => ({flow})));
    const flow = plain.find(each => this.matches(each));
    return flow && {flow};
  }

  /** Those of which a flow of each clause matches. */
  private conjunctions(level: readonly Flow[]): [id: number, clauses: Flow[]][] {
    const parts = level.flatMap(flow =>
      flow.isClause ? flow.actions.flatMap(action => (action.kind === 'conjunction' ? {flow, ...action} : [])) : [],
    );
    const complete: [number, Flow[]][] = [];
    for (const [id, ofOne] of groupBy(parts, part => part.id)) {
      const byClause = [...groupBy(ofOne, part => part.clause)].sort(([a], [b]) => a - b);
      if (byClause.length < ofOne[0].clauses) continue;
      const chosen: Flow[] = [];
      for (const [, alternatives] of byClause) {
        const flows = alternatives.map(({flow}) => flow);
        const flow = flows.find(each => this.openTests(each)?.length === 0) ?? flows.find(each => this.matches(each));
        if (!flow) break;
        chosen.push(flow);
      }
      if (chosen.length === byClause.length) complete.push([id, chosen]);
    }
    return complete;
  }

  /** Open vSwitch searches again with `conj_id` set, and takes any flow that it then finds, at any priority. */
  private withConjunction(id: number, clauses: readonly Flow[]): Found | undefined {
    this.packet = withValues(this.packet, {conj_id: id});
    // In this search, a clause hides the lower flows that have the very same match.
    const hidden = new Set<string>();
    let found: Found | undefined;
    for (const level of this.levels()) {
      found = this.plainMatch(level.filter(flow => !hidden.has(flow.matchText)));
      if (found) break;
      for (const flow of level) if (flow.isClause) hidden.add(flow.matchText);
    }
    this.packet = withValues(this.packet, {conj_id: 0});
    return found?.flow?.matchText.includes('conj_id=') ? {...found, clauses} : found;
  }

  private isPossible({tests}: Flow): boolean {
    let port: Test | undefined;
    for (const test of tests) {
      if (test.kind === 'bits' && test.field === 'tp_src') port = test;
      else if (this.holds(test) === false) return false;
    }
    if (port?.kind !== 'bits') return true;
    this.around.testsSourcePort?.(port, this.packet);
    return this.holds(port) !== false;
  }

  /** Undefined if a test fails. */
  private openTests({tests}: Flow): Test[] | undefined {
    return tests.some(test => this.holds(test) === false) ? undefined : tests.filter(test => !this.holds(test));
  }

  private matches(flow: Flow): boolean {
    const tests = this.openTests(flow);
    if (!tests || (tests.length > 0 && !this.around.holds({bridge: this.bridge, flow, tests}))) return false;
    const packet = new Map(this.packet);
    for (const test of tests)
      if (test.kind === 'bits') packet.set(test.field, merged(packet.get(test.field), test.mask, known(test.value)));
    this.packet = packet;
    return true;
  }

  /** Undefined if nothing tells. */
  private holds(test: Test): boolean | undefined {
    if (test.kind === 'unknown') return undefined;
    const bits = this.packet.get(test.field);
    const {value, mask: unknown} = bits ?? ZERO;
    if (test.kind === 'port') {
      const port = test.field === 'in_port' ? this.inPort : portOf(this.bridge, Number(value));
      if (port?.name !== undefined) return isNamed(port, test.name);
      const number = portOf(this.bridge, test.name)?.number;
      return number === undefined || unknown ? undefined : BigInt(number) === value;
    }
    if (unknown === 0n) return (value & test.mask) === test.value && (!!bits || !test.field.startsWith('tun_metadata'));
    if ((value ^ test.value) & test.mask & ~unknown) return false;
    // The port that the packet came by has no known number, and this number is another's.
    if (test.field === 'in_port' && portOf(this.bridge, Number(test.value))) return false;
    return unknown & test.mask ? undefined : true;
  }
}
