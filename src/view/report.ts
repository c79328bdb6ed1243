import type {Outcome} from '../analysis/explain/outcome.ts';
import type {Address, Ends} from '../base/address.ts';
import type {Packet, Traffic} from '../correlate/traffic.ts';
import type {Evidence} from '../input/evidence.ts';
import type {Member} from '../survey/member.ts';
import type {Found} from '../survey/survey.ts';
import type {CalledAs} from './cilium/timeline.ts';
import type {Course} from './course/course.ts';
import type {Dispatch} from './dispatch.ts';
import type {Finding, Translation} from './finding.ts';
import type {FrameComments} from './frame-comments.ts';
import type {PacketViews} from './packets.ts';
import type {RelayAnswer} from './relay.ts';
import type {Section} from './section.ts';

// What every output draws. Its text may come from captures and dumps, and is not yet printable.

/** `shown`: a capture or conntrack shows the result. `inferred`: only the rules say so. */
export type Rewrite = Translation & {
  readonly certainty: 'shown' | 'inferred';
  /** It was not `node` that did it, but another namespace of its host, of which there is no dump. */
  readonly inUnseenNamespace?: true;
};

export type Explanation = {
  readonly id: number;
  readonly protocol: string;
  /** As the client opened it, and after the last translation. */
  readonly original: Ends;
  readonly final: Ends;
  readonly outcome: Outcome;
  readonly request: Packet | null;
  readonly reply: Packet | null;
  readonly translations: readonly Rewrite[];
  readonly dispatches: readonly Dispatch[];
  readonly calledAs: readonly CalledAs[];
  /** The connection that a proxy opened for this one, and the id of the one that this was opened for. */
  readonly relay?: RelayAnswer;
  readonly frontId?: number;
  /** The cause first. */
  readonly findings: readonly Finding[];
  /** Microseconds from the request to its reply, at the first point that saw both. */
  readonly latency: number | null;
  readonly packetCount: number;
  readonly bytes: number;
  /** What the input leaves open, each with the command whose output would settle it. */
  readonly open: readonly string[];
  /** Built when asked for. */
  course(): Course;
  timeline(): Timeline;
};

/** `label` is a short word: "time", "loss", "end". */
export type CourseLine = {readonly label: string; readonly text: string};

export type Timeline = {
  /** "service default/web (ClusterIP)", "pod default/db"; undefined if the target has no name. */
  readonly targetName?: string;
  readonly clientName?: string;
  /** "11:02:54.120": when it was first seen. */
  readonly time?: string;
  /** "answered, handshake in 13.2 ms", "lost" */
  readonly verdict: string;
  /** "pod web-1 (172.30.78.3:8080) sees the client as 172.30.78.1" */
  readonly arrival?: string;
  readonly course: readonly CourseLine[];
  readonly sections: readonly Section[];
};

/** Connections that went the same way to the same end: one client and target, one outcome, the same findings. */
export type Story = {
  /** Equal for the same story in different reports. */
  readonly key: string;
  /** Ids, in order of time. */
  readonly members: readonly number[];
  /** One for each of `members`. */
  readonly figures: readonly Member[];
  readonly example: Explanation;
  readonly protocol: string;
  readonly protocolNumber: number;
  /** Only its destination holds for all. */
  readonly target: Ends;
  /** It is sent to a multicast group or to all. */
  readonly isForMany: boolean;
  /** But for the notes that only a connection which is shown gets. */
  readonly findings: readonly Found[];
  /** What it is, if it is only a network's upkeep: "IGMP", "health checks". */
  readonly chatter?: string;
  readonly hasFault: boolean;
  readonly outcome: Outcome;
  /** Microseconds. */
  readonly latency: Readonly<Record<'median' | 'p90' | 'p99' | 'max', number>> | null;
  /** Of those members that have one. */
  latencies(): number[];
  /** The ends of the member whose latency is `max`. */
  readonly slowest?: Ends;
  /** How many went to each server endpoint, most first. */
  readonly servers: readonly (readonly [endpoint: string, count: number])[];
};

export type Report = PacketViews & {
  /** What selected its connections; empty if they are all. */
  readonly filter: string;
  /** The same before any filter. */
  readonly whole?: Report;
  readonly evidence: Evidence;
  readonly traffic: Traffic;
  /** Faults first, then in order of time. */
  readonly stories: readonly Story[];
  /** Of all stories' members, in order of time. */
  readonly ids: readonly number[];
  /** Per node, the commands whose output is missing and would give a better answer. */
  readonly missing: readonly {readonly node: string; readonly commands: readonly string[]}[];
  /** Explains one connection in full, in about 0.1 ms. */
  connection(id: number): Explanation;
  /** Reads the captures again, with a comment on each frame of its connections; with `oneCopy`, on one of each packet. */
  frameComments(oneCopy: boolean): FrameComments;
  only(ids: readonly number[]): Report;
  /** The same report with only the connections that the filter selects. Throws a UserError for a wrong filter. */
  filtered(expression: string): Report;
  /** "pod default/web-1", "service default/web (ClusterIP)", "node worker1"; with `short`, the bare name. */
  nameOf(protocol: string, address: Address, port: number | null, short?: boolean, at?: string): string | undefined;
};
