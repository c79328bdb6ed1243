import {ones} from '../../../model/openflow/fields.ts';
import {type Action, type FlowPort, PORTS, type PortId, type TableId} from '../../../model/openflow/flow.ts';
import {inSetOrder} from './action-set.ts';
import {change} from './changes.ts';
import {ctRequest, passConntrack, withOriginalTuple} from './ct.ts';
import {bucketsFor} from './groups.ts';
import {Journal} from './journal.ts';
import {ovnReply} from './ovn-controller.ts';
import {hasLayer, known, numberIn, read, sliceOf, without, withValues} from './packet.ts';
import type {DropReason, Entry, FlowEvent, Lookup, Packet, Passage, Surroundings} from './passage.ts';
import {peerOf, portOf, samePort} from './ports.ts';
import {Search} from './search.ts';
import {type Deferred, inPortOf, realPacket, type State, write} from './state.ts';
import {comesAfter, firstTable} from './tables.ts';

/** Open vSwitch's limits for one pass, from a port or a recirculation to the datapath's actions. */
const MOST_DEPTH = 64;
const MOST_RESUBMITS = 4096;
const MOST_STACK_BYTES = 65536;
/** Of all copies together. The datapaths give up far sooner on a loop through conntrack, each at a count of its own. */
const MOST_RECIRCULATIONS = 256;
/** A resubmit to a later table is free, so 64 levels can each have 254 tables: more than JavaScript's stack holds. */
const MOST_NESTED = 1000;

/** What a patch port does not carry over. */
const BRIDGE_METADATA = /^(?:xxreg|tun_|ct_|metadata$)/;

type Recirculation = {readonly state: State; readonly table: TableId; readonly by: Lookup};

function entering({bridge, port, packet}: Entry): State {
  const fields = withValues(packet, {in_port: port.number, actset_output: PORTS.UNSET});
  return {
    bridge,
    entered: port,
    packet: fields,
    translated: new Map(),
    last: undefined,
    stack: undefined,
    actionSet: [],
  };
}

/** Follows ofproto-dpif-xlate.c, which turns flows into what the datapath does. */
class Interpreter {
  readonly journal = new Journal();
  private readonly around: Surroundings;
  private readonly waiting: Recirculation[] = [];
  private state: State;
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
    const search = new Search(this.around, bridge, table, key ?? state.packet, inPortOf(state, key ?? state.packet));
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
        return this.decrementTtl(action, by);
      case 'check-length': {
        const length = numberIn(state.packet, 'frame_length');
        write(
          state,
          {action, by},
          action.to,
          length === undefined ? {value: 0n, mask: 1n} : known(Number(length > action.length)),
        );
        break;
      }
      case 'hash': {
        const chosen = this.around.draw(action.among, () => 1 / action.among.length);
        const number = typeof chosen === 'number' ? chosen : portOf(state.bridge, chosen)?.number;
        if (!action.to) this.output(chosen, action, by);
        else write(state, {action, by}, action.to, number === undefined ? {value: 0n, mask: ones(16)} : known(number));
        break;
      }
      case 'write-actions': {
        state.actionSet = [...state.actionSet, ...action.actions.map(each => ({action: each, by}))];
        const last = inSetOrder(state.actionSet).at(-1)?.action;
        const port = last?.kind === 'output' ? last.port : PORTS.UNSET;
        state.packet = withValues(state.packet, {
          actset_output: typeof port === 'number' ? port : portOf(state.bridge, port)?.number,
        });
        break;
      }
      case 'clear-actions':
        state.actionSet = [];
        state.packet = withValues(state.packet, {actset_output: PORTS.UNSET});
        break;
      case 'exit':
        this.halt = 'exit';
        break;
      case 'learn':
        if (action.result) write(state, {action, by}, action.result, known(1));
        this.doubt('learn', action.text, by);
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
    this.call(action.table ?? by.table, 'resubmit', by, key);
  }

  private decrementTtl(action: Action, by: Lookup): 'stop' | undefined {
    const {state} = this;
    const ttl = numberIn(state.packet, 'nw_ttl');
    if (!hasLayer(state.packet, 'ip')) return undefined;
    if (ttl !== undefined && ttl <= 1) {
      this.mayEnd('ttl', by);
      return 'stop';
    }
    write(state, {action, by}, sliceOf('nw_ttl'), ttl === undefined ? {value: 0n, mask: ones(8)} : known(ttl - 1));
    return undefined;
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
    } else
      this.outputTo(
        id === PORTS.IN_PORT ? (from.number ?? from.name ?? id) : id,
        id === PORTS.IN_PORT ? undefined : from,
        by,
      );
  }

  private outputTo(id: PortId, barred: FlowPort | undefined, by: Lookup): void {
    const {bridge} = this.state;
    const listed = portOf(bridge, id);
    const port = listed ?? (typeof id === 'number' ? {number: id} : {name: id});
    const areAllListed =
      bridge.ports.length > 0 && !bridge.hasUnlistedPorts && bridge.ports.every(each => each.number !== undefined);
    const mayExist = typeof id === 'string' || id === PORTS.LOCAL || (!areAllListed && id > 0 && id < PORTS.UNSET);
    if (barred && samePort(port, barred)) this.mayEnd('same-port', by);
    else if (!listed && !mayExist) this.mayEnd('no-port', by);
    else {
      if (!listed && id !== PORTS.LOCAL) this.doubt('port', String(id), by);
      this.send(port, realPacket(this.state), by);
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
    const seen = new Map(packet);
    for (const field of state.translated.keys()) seen.set(field, state.packet.get(field) ?? known(0));
    this.state = {...entering({...peer, packet: without(seen, BRIDGE_METADATA)}), translated: state.translated};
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
