import type {Inspection} from '../analysis/check/inspection.ts';
import type {Connection, Failure} from '../analysis/explain/connection.ts';
import type {Toll} from '../analysis/stream/figures.ts';
import type {Place} from '../base/problem.ts';
import type {Cause, Drop} from '../dataplane/drops.ts';
import type {Journey} from '../dataplane/journey.ts';
import type {Walk} from '../dataplane/walk.ts';
import type {NodeState} from '../model/node.ts';
import type {Topology} from '../model/topology/topology.ts';
import type {Ground} from './certainty.ts';

/** What a finding says. It states what it rests on, and `certainty.ts` works out how sure that makes it. */
export type Claim = {
  readonly node: string | null;
  readonly message: string;
  /** A function where working it out is costly: of a port scan's thousands of drops, few are shown. */
  readonly fix?: string | (() => string);
  readonly evidence?: readonly (Place | null | undefined)[];
  /** Its first evidence is this connection's own entry or log line, which others with the same cause do not share. */
  readonly citesOwnRecord?: boolean;
  readonly restsOn?: readonly (Ground | false | undefined)[];
  readonly isNote?: boolean;
  /** The dumps speak against it, so it gives way to a rule that may have done the same. */
  readonly mayBeRule?: boolean;
  /** As a cause, a `guess` gives way to any that is more, and one that tells only the `place` to a guess too. */
  readonly tells?: 'guess' | 'place';
};

/** A walk that ends in a drop, whichever command made it. */
export type Dropped<Of extends Cause = Cause> = {
  readonly topology: Topology;
  readonly state: NodeState;
  readonly walk: Walk;
  readonly drop: Drop<Of>;
  readonly isAnswer: boolean;
};

/** A journey that the dumps alone predict. With `request`, it is the answer to that one. */
export type Predicted = {readonly topology: Topology; readonly journey: Journey; readonly request?: Journey};

export type DropWords<Of extends Cause> = {
  /** Completes "The node drops the packet: …". */
  clause(drop: Drop<Of>, node: string): string;
  /** If it is given, the clause is the whole finding. */
  fix?(dropped: Dropped<Of>): string;
  /** Besides the drop itself. */
  restsOn?(dropped: Dropped<Of>): Ground | false;
};

/** The direct cause of a connection's trouble. */
export type Fault = {readonly code: string; readonly node: string | null};

type Test<Args extends unknown[]> = (...args: Args) => Claim | false | undefined;

/** All that there is to one code. Each test is for one kind of subject, and most codes have one or two. */
export type Definition = {
  readonly code: string;
  /** Where both would be reported, these are not: they are its consequences, or vaguer. Nor are the faults that they supersede. */
  readonly supersedes?: readonly string[];
  /** The ways for a walk to end that are this finding, for `explain`, `trace` and `check` alike. */
  readonly drops?: {readonly [Of in Cause]?: DropWords<Of>};
  readonly ofDrop?: Test<[Dropped]>;
  /** A captured packet that failed. It has one cause. */
  readonly ofFailure?: Test<[Failure, Connection]>;
  /** Asked of every connection, so it must turn a healthy one down by its summary alone. */
  readonly ofConnection?: Test<[Connection]>;
  /** Asked only of the connections that are shown. */
  readonly noteOn?: Test<[Connection]>;
  /** What brought a connection's fault about. It leads, and that fault follows it as a note. */
  readonly behindFault?: Test<[Connection, Fault]>;
  /** A note on what else is wrong and bears on that fault. Asked only of the connections that are shown. */
  readonly besideFault?: Test<[Connection, Fault]>;
  /** `trace`: a journey that ends in no drop. */
  readonly ofJourney?: Test<[Predicted]>;
  /** `check`. */
  readonly inState?: (inspection: Inspection) => Iterable<Claim>;
  /** It tells of the server that was called, so the same finding for another target is another cause. */
  readonly isAboutTarget?: boolean;
  /** What it cost the connections that have it, beyond their number: "2% of their packets". */
  readonly harm?: (toll: Toll) => string;
  /** The packet gets where it should all the same. */
  readonly letsPass?: boolean;
  /** The packet had been through all the node's rules when this stopped it. */
  readonly isPastRules?: boolean;
};
