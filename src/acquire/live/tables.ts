import {Points} from '../../capture/points.ts';
import {Correlator} from '../../correlate/correlator.ts';
import {tunnelPortsOf} from '../../input/gather.ts';
import type {Cluster} from '../../model/cluster.ts';
import {AddressBook} from '../../packet/address-book.ts';
import type {FrameRing} from './frame-ring.ts';
import {Intake} from './intake.ts';
import type {LiveSettings} from './source.ts';

const WINDOW_ROWS = 2 ** 17;
/** `interfaces` are those beyond the ones that are up. */
const MOST = {addresses: 2 ** 18, interfaces: 4096, secondsOutrun: 2 ** 16} as const;

/** What is known of the frames so far. Rows refer to addresses and interfaces by number, so these are forgotten only with all the rest. */
export class Tables {
  readonly correlator: Correlator;
  readonly intake: Intake;

  constructor({bpf, capture, interactive, warn}: LiveSettings, cluster: Cluster, ring: FrameRing) {
    const points = new Points({
      addresses: new AddressBook(),
      tunnelPorts: tunnelPortsOf(cluster),
      resolveHost: () => undefined,
      chunkBytes: 0,
      report: ({message}) => warn(message),
    });
    const options = {capacity: WINDOW_ROWS, loose: false, severalClocks: false, keepsAll: () => interactive};
    this.correlator = new Correlator(points, options);
    this.intake = new Intake(this.correlator, {filter: bpf, approximateTimes: capture === 'cap' || undefined}, ring);
  }

  /** What there is too much of, if anything. */
  excess(interfacesUp: number): string | undefined {
    const {points, outrun} = this.correlator.recorded([]);
    if (points.shared.addresses.size > MOST.addresses) return 'IPv6 addresses';
    if (Math.max(points.all.length, this.intake.captures.length) > interfacesUp + MOST.interfaces) return 'interfaces';
    return outrun.size > MOST.secondsOutrun ? 'bursts' : undefined;
  }

  /** Settles every frame that has come. */
  drain(): void {
    this.intake.feed(Number.POSITIVE_INFINITY);
    this.correlator.advance(Number.POSITIVE_INFINITY);
  }
}
