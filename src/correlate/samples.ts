import type {Kept, KeptPackets} from './kept.ts';
import type {Summary} from './summary.ts';
import type {PacketWindow} from './window.ts';

type Sample = {readonly packet: Kept; readonly summary: Summary; readonly byClient: boolean};

const MOST_SAMPLES = 2048;

/** Packets of long connections, spread evenly over the captures, for timing the clocks. */
export class Samples {
  all: Sample[] = [];
  private every = 1;
  private untilNext = 1;

  constructor(private readonly kept: KeptPackets) {}

  offer(summary: Summary, byClient: boolean, window: PacketWindow, slot: number): void {
    if (--this.untilNext > 0) return;
    if (this.all.length === MOST_SAMPLES) {
      for (let index = 1; index < this.all.length; index += 2) this.kept.release(this.all[index].packet);
      this.all = this.all.filter((_, index) => index % 2 === 0);
      // Odd, so that strictly alternating directions are both sampled.
      this.every = this.every * 2 + 1;
    }
    this.untilNext = this.every;
    this.all.push({packet: this.kept.keep(window, slot), summary, byClient});
  }
}
