import type {DropReason, FlowEvent, Lookup, Packet, Passage} from './passage.ts';

type Told<Event = FlowEvent> = Event extends FlowEvent ? Omit<Event, 'at' | 'packet' | 'by'> : never;

/** The controller answers the packet, or is not known: what it only logs or learns from goes its own way. */
const isTaken = (event: FlowEvent): boolean =>
  event.kind === 'output' || (event.kind === 'controller' && !event.action.pause && event.reply?.kind !== 'other');

/** What has happened to a packet and its copies so far. */
export class Journal {
  readonly lookups: Lookup[] = [];
  readonly events: FlowEvent[] = [];
  private deadEnd: FlowEvent<'drop'> | undefined;

  tell(event: Told, by: Lookup, packet: Packet): void {
    this.events.push({...event, by, packet, at: this.lookups.length});
  }

  /** If nothing more happens, the packet has ended here. */
  mayEnd(reason: DropReason, by: Lookup, packet: Packet): void {
    this.deadEnd = {kind: 'drop', reason, by, packet, at: this.lookups.length};
  }

  /** Takes back what was done since there were `count` events. */
  undo(count: number): void {
    for (const event of this.events.splice(count))
      if (event.kind === 'doubt' || event.kind === 'patch') this.events.push(event);
  }

  passage(): Passage {
    const {lookups, events, deadEnd} = this;
    return {lookups, events: !deadEnd || events.some(isTaken) ? events : [...events, deadEnd]};
  }
}
