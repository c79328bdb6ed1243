import {ones} from '../../../model/openflow/fields.ts';
import {type Action, type FlowPort, PORTS, type PortId, type TableId} from '../../../model/openflow/flow.ts';
import {changeSet, inSetOrder} from './action-set.ts';
import {change, decrementTtl} from './changes.ts';
import {ctRequest, passConntrack, withOriginalTuple} from './ct.ts';
import {bucketsFor} from './groups.ts';
import {Journal} from './journal.ts';
import {learnedFlow} from './learn.ts';
import {ovnReply} from './ovn-controller.ts';
import {known, read, withValues} from './packet.ts';
import type {DropReason, Entry, FlowEvent, Lookup, Packet, Passage, Surroundings} from './passage.ts';
import {outputPort, peerOf, portBits, portOf, samePort} from './ports.ts';
import {Search} from './search.ts';
import {acrossPatch, type Deferred, entering, inPortOf, realPacket, type State, write} from './state.ts';
import {comesAfter, firstTable, guessTable} from './tables.ts';

/** Open vSwitch's limits for one pass, from a port or a recirculation to the datapath's actions. */
const MOST_DEPTH = 64;
const MOST_RESUBMITS = 4096;
const MOST_STACK_BYTES = 65536;
/** Of all copies together. The datapaths give up far sooner on a loop through conntrack, each at a count of its own. */
const MOST_RECIRCULATIONS = 256;
/** A resubmit to a later table is free, so 64 levels can each have 254 tables: more than JavaScript's stack holds. */
const MOST_NESTED = 1000;

type Recirculation = {readonly state: State; readonly table: TableId; readonly by: Lookup};

/** Follows ofproto-dpif-xlate.c, which turns flows into what the datapath does. */
class Interpreter {
  readonly journal = new Journal();
  private readonly around: Surroundings;
  private readonly waiting: Recirculation[] = [];
  private state: State;
  /** A pass sees the flows that were learned before it began. */
  private teachers: readonly Lookup[] = [];
  /** Unlike the action set itself, this is not put back after a clone or a patch port. */
  private setHasGroup = false;
  private depth = 0;
  private nested = 0;
  private resubmits = 0;
  private halt: 'exit' | 'error' | undefined;

  constructor(entry: Entry, around: Surroundings) {
    this.around = around;
    this.state = entering(entry);
    this.pass(firstTable(entry.bridge.flows), 'entry', undefined);
    for (const [count, {state, table, by}] of this.waiting.entries()) {
      this.state = state;
      if (count < MOST_RECIRCULATIONS) this.pass(table, 'ct', by);
      else this.mayEnd('limit', by);
    }
  }

  private pass(table: TableId, how: Lookup['how'], caller: Lookup | undefined): void {
    const [events, waiting] = [this.journal.events.length, this.waiting.length];
    this.resubmits = 0;
    this.teachers = [...(this.around.earlier ?? []), ...this.journal.lookups].filter(({learned}) => learned);
    this.lookUp(table, how, caller);
    this.runActionSet();
    if (this.halt === 'error') {
      this.journal.undo(events);
      this.waiting.length = waiting;
    }
    this.halt = undefined;
  }

  private mayEnd(reason: DropReason, by: Lookup): void {
    this.journal.mayEnd(reason, by, realPacket(this.state));
  }

  private doubt(about: FlowEvent<'doubt'>['about'], text: string, by: Lookup): void {
    this.journal.tell({kind: 'doubt', about, text}, by, realPacket(this.state));
  }

  /** `key` is what is looked up, if that is not the packet. */
  private lookUp(table: TableId, how: Lookup['how'], caller: Lookup | undefined, key?: Packet): void {
    const {state} = this;
    const {bridge} = state;
    const search = new Search(this.around, state, table, key ?? state.packet, this.teachers);
    const {flow, clauses, rival} = search.find();
    if (!key) state.packet = search.packet;
    const by: Lookup = {
      bridge,
      table,
      flow,
      clauses,
      caller,
      how,
      packet: search.packet,
      after: state.last,
      writes: [],
    };
    this.journal.lookups.push(by);
    if (rival) this.journal.tell({kind: 'doubt', about: 'overlap', text: rival.matchText, rival}, by, by.packet);
    this.mayEnd(flow ? 'flow' : 'miss', by);
    this.runList(flow?.actions ?? [], by);
  }

  private runList(actions: readonly Action[], by: Lookup): void {
    for (const action of actions) if (this.halt || this.act(action, by) === 'stop') return;
  }

  private runSet(set: readonly Deferred[]): void {
    for (const {action, by} of inSetOrder(set)) if (this.halt || this.act(action, by) === 'stop') return;
  }

  private runActionSet(): void {
    const set = this.state.actionSet;
    this.state.actionSet = [];
    if (set.length > 0) this.runSet(set);
  }

  private isWithinLimits(by: Lookup): boolean {
    const isFull = (this.state.stack?.head.bytes ?? 0) >= MOST_STACK_BYTES || this.nested >= MOST_NESTED;
    if (this.depth < MOST_DEPTH && this.resubmits < MOST_RESUBMITS && !isFull) return true;
    this.halt = 'error';
    this.mayEnd('limit', by);
    return false;
  }

  private call(table: TableId, how: Lookup['how'], by: Lookup, key?: Packet): void {
    if (!this.isWithinLimits(by)) return;
    const deepens = Number(how === 'entry' || !comesAfter(by.bridge.flows, table, by.table));
    this.resubmits++;
    this.nested++;
    this.depth += deepens;
    this.lookUp(table, how, by, key);
    this.depth -= deepens;
    this.nested--;
  }

  /** `stop` ends the list that the action is in, but not those of its callers. */
  private act(action: Action, by: Lookup): 'stop' | undefined {
    const {state} = this;
    switch (action.kind) {
      case 'output':
        this.output(action.port, action, by);
        break;
      case 'output-field': {
        const {value, mask} = read(state.packet, action.from);
        if (mask) this.doubt('action', action.text, by);
        else if (value > ones(16)) this.mayEnd('no-port', by);
        else this.output(Number(value), action, by);
        break;
      }
      case 'controller':
        this.journal.tell({kind: 'controller', action, reply: ovnReply(action.userdata)}, by, realPacket(state));
        if (action.pause) this.doubt('pause', action.text, by);
        break;
      case 'write-actions':
      case 'clear-actions':
        this.setHasGroup = changeSet(state, action, by, this.setHasGroup);
        break;
      case 'group':
        return this.group(action, by);
      case 'resubmit':
        this.resubmit(action, by);
        break;
      case 'goto':
        this.call(action.table, 'resubmit', by);
        break;
      case 'clone':
        this.state = {...state};
        this.runList(action.actions, by);
        this.runActionSet();
        this.state = state;
        break;
      case 'ct':
        return this.conntrack(action, by);
      case 'dec-ttl':
        if (decrementTtl(state, {action, by})) break;
        this.mayEnd('ttl', by);
        return 'stop';
      case 'hash': {
        const chosen = this.around.draw(action.among, () => 1 / action.among.length);
        if (action.to) write(state, {action, by}, action.to, portBits(state.bridge, chosen));
        else this.output(chosen, action, by);
        break;
      }
      case 'exit':
        this.halt = 'exit';
        break;
      case 'learn':
        this.learn(action, by);
        break;
      case 'meter':
        this.doubt('meter', action.text, by);
        break;
      case 'unknown':
        this.doubt('action', action.text, by);
        break;
      case 'aside':
      case 'conjunction':
        break;
      default:
        change(state, action, by);
    }
    return undefined;
  }

  private resubmit(action: Action<'resubmit'>, by: Lookup): void {
    const {bridge, packet} = this.state;
    let key = action.withOriginal ? withOriginalTuple(packet) : undefined;
    if (action.withOriginal && !key) return;
    if (action.port !== undefined) {
      const number = typeof action.port === 'number' ? action.port : portOf(bridge, action.port)?.number;
      if (number === undefined) this.doubt('action', action.text, by);
      key = withValues(key ?? packet, {in_port: number});
    }
    const guessed = guessTable(by, action.table ?? by.table);
    if (guessed !== undefined) this.doubt('table', action.text, by);
    this.call(guessed ?? action.table ?? by.table, 'resubmit', by, key);
  }

  private learn(action: Action<'learn'>, by: Lookup): void {
    const {packet} = this.state;
    if (action.result) write(this.state, {action, by}, action.result, known(1));
    if (action.lessons && by.flow) by.learned = [...(by.learned ?? []), learnedFlow(action, by.flow, packet)];
    else this.doubt('learn', action.text, by);
    if (action.lessons?.some(({from}) => typeof from === 'object' && from.field === 'tp_src'))
      this.around.testsSourcePort?.({value: packet.get('tp_src')?.value ?? 0n, mask: ones(16)}, packet);
  }

  private conntrack(action: Action<'ct'>, by: Lookup): 'stop' | undefined {
    const {state} = this;
    for (const {kind, text} of action.exec) if (kind === 'unknown') this.doubt('action', text, by);
    const request = ctRequest(state, action, by);
    const result = this.around.conntrack(request);
    if (!result) {
      this.mayEnd('conntrack', by);
      this.halt = 'exit';
      return 'stop';
    }
    this.journal.tell({kind: 'ct', action, zone: request.zone, result}, by, request.packet);
    if (action.table !== undefined)
      this.waiting.push({state: {...state, packet: result, translated: new Map()}, table: action.table, by});
    passConntrack(state, result);
    return undefined;
  }

  private group({id, text}: Action<'group'>, caller: Lookup): 'stop' | undefined {
    if (!this.isWithinLimits(caller)) return undefined;
    const {state} = this;
    const {bridge, packet, translated, last} = state;
    const group = bridge.groups.get(id);
    // Open vSwitch deletes the flows that name a group along with it, so it is the dump that lacks this one.
    if (!group) {
      this.doubt('group', text, caller);
      this.mayEnd('no-group', caller);
      return 'stop';
    }
    this.mayEnd('no-bucket', caller);
    for (const {bucket, share} of bucketsFor(bridge, group, this.around.draw)) {
      if (this.halt) break;
      const by: Lookup = {
        bridge,
        table: caller.table,
        bucket: {group, bucket, share},
        caller,
        how: 'group',
        packet,
        after: last,
        writes: [],
      };
      this.journal.lookups.push(by);
      this.mayEnd('flow', by);
      this.depth++;
      this.runSet(bucket.actions.map(action => ({action, by})));
      this.depth--;
      // The stack and the action set are not put back.
      Object.assign(state, {packet, translated, last});
      if (this.halt === 'exit') this.halt = undefined;
    }
    return undefined;
  }

  private output(id: PortId, action: Action, by: Lookup): void {
    const {state} = this;
    const {bridge} = state;
    const from = inPortOf(state, state.packet);
    const packet = realPacket(state);
    if (id === PORTS.TABLE) this.call(firstTable(bridge.flows), 'resubmit', by);
    else if (id === PORTS.CONTROLLER) this.act({kind: 'controller', text: action.text, userdata: [], pause: false}, by);
    else if (id === PORTS.NORMAL) {
      this.mayEnd('nowhere', by);
      for (const each of this.around.normal(by, from, packet)) this.send(each.port, each.packet, by, 'normal');
    } else if (id === PORTS.FLOOD || id === PORTS.ALL) {
      this.mayEnd('nowhere', by);
      for (const port of bridge.ports)
        if (!samePort(port, from) && (id === PORTS.ALL || !port.noFlood)) this.send(port, packet, by, 'flood');
    } else {
      const port = outputPort(bridge, id, from);
      if (typeof port === 'string') this.mayEnd(port, by);
      else {
        if (!bridge.ports.includes(port) && port.number !== PORTS.LOCAL) this.doubt('port', String(id), by);
        this.send(port, packet, by);
      }
    }
  }

  private send(port: FlowPort, packet: Packet, by: Lookup, via?: FlowEvent<'output'>['via']): void {
    const {state} = this;
    const {bridge} = state;
    const peer = peerOf(this.around.bridges, port);
    if (!peer) {
      if (port.peer !== undefined) this.doubt('port', port.peer, by);
      this.journal.tell({kind: 'output', bridge, port, via}, by, packet);
      return;
    }
    this.journal.tell({kind: 'patch', bridge, port, to: peer.bridge, peer: peer.port}, by, packet);
    this.state = acrossPatch(state, {...peer, packet});
    this.call(firstTable(peer.bridge.flows), 'entry', by);
    this.runActionSet();
    // Neither an exit nor an error of the other bridge reaches this one.
    this.halt = undefined;
    this.state = state;
  }
}

/** Takes a packet through a node's bridges, along the one way that `around`'s answers choose. */
export const interpret = (entry: Entry, around: Surroundings): Passage =>
  new Interpreter(entry, around).journal.passage();
