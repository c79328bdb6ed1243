// Runs in a process of its own, because `cap` aborts when an interface disappears.
import {readFileSync} from 'node:fs';
import {createInterface} from 'node:readline';
import cap from 'cap';
import {LinkType} from '../../packet/link/links.ts';
import {INDEX_BYTES, type Notice, type Order} from './cap-messages.ts';
import type {Link} from './links.ts';
import {PcapWriter} from './pcap-writer.ts';
import {HEARTBEAT_MS, preciseNow} from './source.ts';

const LINK_TYPES: Record<string, number> = {
  ETHERNET: LinkType.Ethernet,
  RAW: LinkType.Raw,
  LINKTYPE_LINUX_SLL: LinkType.CookedV1,
};
const PRIVATE_LINK_TYPE = 147;
/** Left as it was inherited, so that writing blocks: `process.stdout` would queue without bound. */
const STANDARD_OUTPUT = 1;
/** `cap` fixes the snap length at 64 KiB, and the kernel gives every frame a slot of that size, however short it is. */
const SLOT_BYTES = 66_000;
const SLOTS = {ofAll: 2048, least: 32, most: 256} as const;

const output = new PcapWriter(STANDARD_OUTPUT, PRIVATE_LINK_TYPE, 65535);
const record = Buffer.alloc(INDEX_BYTES + 65535);
const frame = record.subarray(INDEX_BYTES);
const handles = new Map<number, Handle>();
let flushing = false;

function notify(notice: Notice): void {
  const bytes = Buffer.concat([Buffer.alloc(INDEX_BYTES), Buffer.from(JSON.stringify(notice))]);
  output.add(preciseNow(), bytes, bytes.length, bytes.length);
}

function flush(): void {
  flushing = false;
  for (const handle of handles.values()) handle.endBurst();
  output.flush();
}

/** Frames received and sent, as the interface counts them. */
function interfaceCount(name: string): number {
  const line = readFileSync('/proc/net/dev', 'latin1')
    .split('\n')
    .find(each => each.trimStart().startsWith(`${name}:`));
  const counts = line?.split(':')[1].trim().split(/ +/) ?? [];
  return Number(counts[1]) + Number(counts[9]) || 0;
}

class Handle {
  readonly capture = new cap.Cap();
  private burst = 0;
  /** What the interface's counter would read if nothing had been dropped. */
  private accounted: number;

  constructor(
    private readonly link: Link,
    private readonly order: Order,
    private readonly slots: number,
  ) {
    const {index, name, bridge} = link;
    const {bpf, snapLength} = order;
    // `cap` makes its device promiscuous, and such a bridge forwards differently. `any` has no such mode.
    const [device, filter] = bridge ? ['any', `ifindex ${index}${bpf && ` and (${bpf})`}`] : [name, bpf];
    const type = this.capture.open(device, filter, slots * SLOT_BYTES, frame);
    this.accounted = interfaceCount(name);
    notify({kind: 'opened', index, linkType: LINK_TYPES[type] ?? Number(/\d+$/.exec(type)?.[0] ?? PRIVATE_LINK_TYPE)});
    this.capture.on('packet', length => {
      this.burst++;
      record.writeUInt32LE(index);
      output.add(preciseNow(), record, INDEX_BYTES + Math.min(length, snapLength), INDEX_BYTES + length);
      if (!flushing) setImmediate(flush);
      flushing = true;
    });
  }

  /**
   * `cap` has no drop counter, but it reads until the buffer is empty: frames can have been dropped only if it read
   * as many in one go as the buffer holds. The interface's own counter then tells about how many.
   */
  endBurst(): void {
    const {index, name} = this.link;
    this.accounted += this.burst;
    if (this.burst >= this.slots) {
      const count = this.order.bpf ? 0 : Math.max(0, interfaceCount(name) - this.accounted);
      this.accounted += count;
      notify({kind: 'dropped', index, count});
    }
    this.burst = 0;
  }
}

function obey(order: Order): void {
  const wanted = new Set(order.links.map(link => link.index));
  for (const [index, handle] of handles) if (!wanted.has(index) && handles.delete(index)) handle.capture.close();
  const slots = Math.min(SLOTS.most, Math.max(SLOTS.least, Math.floor(SLOTS.ofAll / wanted.size)));
  for (const link of order.links.filter(({index}) => !handles.has(index))) {
    try {
      handles.set(link.index, new Handle(link, order, slots));
    } catch (error) {
      notify({kind: 'refused', index: link.index, message: (error as Error).message});
    }
  }
  beat();
}

function beat(): void {
  // After the next poll, so that what was waiting has been read.
  setImmediate(() => {
    flush();
    notify({kind: 'heartbeat'});
    output.flush();
  });
}

createInterface(process.stdin)
  .on('line', line => obey(JSON.parse(line)))
  .on('close', () => {
    flush();
    process.exit();
  });
setInterval(beat, HEARTBEAT_MS);
